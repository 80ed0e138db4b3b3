// Template text for summaries. A figure that is not the alert's own value is looked up for active alerts only,
// so it costs nothing on a healthy fleet and a missing one cannot keep an alert from firing.
import { type Labels, NODE } from "./promql.js";

export const label = (name: string) => `{{ $labels.${name} }}`;
export const THE_NODE = label("instance");
export const THE_DEVICE = `${THE_NODE} ${label("device")}`;
export const THE_PORT = `${THE_DEVICE}:${label("port")}`;
/** As much of node, device and port as the alert has. */
export const THE_SUBJECT = `${THE_NODE}{{ with $labels.device }} {{ . }}{{ end }}{{ with $labels.port }}:{{ . }}{{ end }}`;

const formats = {
  count: 'printf "%.0f"',
  number: "humanize",
  share: "humanizePercentage",
  time: "humanizeDuration",
  tiny: 'printf "%.0e"',
};
type Format = keyof typeof formats;

export const value = (format: Format) => `{{ $value | ${formats[format]} }}`;

/** Each `@` in `expr` stands for matchers on the alert's own values of `labels`. */
function lookUp(expr: string, labels: Labels): string {
  const matchers = labels.map((name, index) => `${name}=%[${index + 1}]q`).join(",");
  const values = labels.map((name) => `$labels.${name}`).join(" ");
  return `printf \`${expr.replaceAll("@", matchers)}\` ${values} | query`;
}

export const figure = (expr: string, labels: Labels, format: Format) =>
  `{{ with ${lookUp(expr, labels)} }}{{ . | first | value | ${formats[format]} }}{{ else }}?{{ end }}`;

export const bandwidthOr = (expr: string, labels: Labels, otherwise: string) =>
  `{{ with ${lookUp(`8 * ${expr}`, labels)} }}{{ . | first | value | humanize }}b/s{{ else }}${otherwise}{{ end }}`;
export const bandwidth = (expr: string, labels: Labels) => bandwidthOr(expr, labels, "?");

/** Lists one label of the series that `expr` finds. */
export const names = (expr: string, name: string, labels: Labels = NODE) =>
  `{{ range $i, $s := ${lookUp(`group by (${name}) (${expr})`, labels)} | sortByLabel "${name}" }}` +
  `{{ if $i }}, {{ end }}{{ $s | label "${name}" }}{{ else }}?{{ end }}`;

/** A gauge's last value, which outlasts a restart of the exporter. */
export const last = (name: string, ...matchers: string[]) =>
  `last_over_time(${name}{${["@", ...matchers].join(",")}}[1h])`;
