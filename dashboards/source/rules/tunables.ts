// Numbers that the Helm chart can change with no Node.js. A rule holds a mark for each: the plain rules get the
// default there, and the chart puts in what its values say.
import type { AlertName } from "../settings.js";

interface Tunable {
  default: string;
  /** The exporter's key that gives it, unless its alert has a `threshold` in the values. */
  key?: string;
  /** `seconds` and `range` are times, as a number and as PromQL's. Go's templates need a `decimal` to compare with. */
  form?: "decimal" | "seconds" | "range";
  factor?: number;
}

export const tunables: Record<string, Tunable> = {};

function mark(name: string, tunable: Tunable) {
  tunables[name] = tunable;
  return `<<${name}>>`;
}

/** An alert's main threshold. `exporters` is the threshold of the exporter's that means the same. */
export const thresholdOf = (alert: AlertName, value: number, exporters?: string) =>
  mark(alert, { default: `${value}`, key: exporters && `thresholds.${exporters}` });

/** What only follows the exporter's configuration. */
export const configured = (key: string, value: number | string, form?: Tunable["form"], factor?: number) =>
  mark([key, form, factor].filter(Boolean).join(":"), { default: `${value}`, key, form, factor });

export const withDefaults = (text: string) =>
  text.replace(/<<([\w.:]+)>>/g, (whole, name: string) => tunables[name]?.default ?? whole);
