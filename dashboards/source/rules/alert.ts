// An alert, less what an operator has said is known: a silenced cause, and a cordoned node that reboots.
import { causes } from "../diagnosis.js";
import { type AlertName, settings } from "../settings.js";
import { ALIKE, type Cause } from "./causes.js";
import { dashboardUrl } from "./links.js";
import { unlessExplained } from "./explained.js";
import { by, dedent, DEVICE, NODE, on, PORT, type Rule } from "./promql.js";

export const SILENCED = "cause:rdmawatch_silenced:info";
export const REBOOTING = "instance:rdmawatch_rebooting:info";

const ONLY_SILENCED: Partial<Record<Cause, AlertName[]>> = {
  below_ceiling: ["RdmaNodeSlow", "RdmaSlowRollout"],
  packet_loss: ["RdmaTransmitDiscards"],
  peer_unreachable: ["RdmaNodeUnreachable"],
  not_probed: ["RdmaProbesCannotRun"],
};

const causeOf = (name: AlertName) =>
  (Object.keys(causes) as Cause[]).find((cause) =>
    [...causes[cause].alerts, ...(ALIKE[cause] ?? []), ...(ONLY_SILENCED[cause] ?? [])].includes(name),
  );

export function unlessKnown(name: AlertName, expr: string): string {
  const lines = ["(", expr, `) unless ${on(NODE)} ${REBOOTING}`];
  const cause = causeOf(name);
  if (!cause) return lines.join("\n");
  const silenced = (...matchers: string[]) => `${SILENCED}{${[`cause="${cause}"`, ...matchers].join(", ")}}`;
  return [
    ...lines,
    // An alert about a card names no port.
    `unless ${on(PORT)} (${silenced()} or group ${by(DEVICE)} (${silenced()}))`,
    `unless ${on(DEVICE)} ${silenced('port=""')}`,
    `unless ${on(NODE)} ${silenced('device=""')}`,
  ].join("\n");
}

/** For what names no node, or has been through `unlessKnown`. `runbook` is a cause, or `alerts.md#section`. */
export function plainAlert(name: AlertName, runbook: string, summary: string, expr: string): Rule {
  const [severity, wait] = settings.alerts[name];
  const page = runbook.includes("#") ? runbook : `diagnosis.md#${runbook}`;
  return {
    alert: name,
    expr: dedent(unlessExplained(name, expr)),
    for: wait,
    labels: { severity },
    annotations: {
      summary: summary.replace(/\s*\n\s*/g, " "),
      runbook_url: `${settings.docsUrl}/${page}`,
      dashboard_url: dashboardUrl(name),
    },
  };
}

export const alert = (name: AlertName, runbook: string, summary: string, expr: string) =>
  plainAlert(name, runbook, summary, unlessKnown(name, expr));
