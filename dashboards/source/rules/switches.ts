// Alerts about a link carry its switch, so that many on one switch can give way to one about the switch.
import { type AlertName, settings } from "../settings.js";
import { plainAlert, unlessKnown } from "./alert.js";
import { by, FLEET, metric, NODE, on, PORT, record, select } from "./promql.js";
import { label, value } from "./summary.js";
import { thresholdOf } from "./tunables.js";

const { leastNodes, share } = settings.failingSwitch;
export const CABLED = "port:rdmawatch_switch:info";
export const SWITCH = [...FLEET, "switch"];

const RECORDS = {
  RdmaPortDown: "port:rdmawatch_down:info",
  RdmaLinkFlapping: "port:rdmawatch_link_downs:count",
  RdmaPhysicalErrors: "port:rdmawatch_physical_errors:per_minute",
  RdmaSwitchPortErrors: "port:rdmawatch_far_errors:per_minute",
} satisfies Partial<Record<AlertName, string>>;
type LinkAlert = keyof typeof RECORDS;

export const ERRORS_OF_A_LINK: LinkAlert[] = ["RdmaLinkFlapping", "RdmaPhysicalErrors", "RdmaSwitchPortErrors"];

const ends = `group ${by(PORT, "switch")} (${metric("port_neighbor_info")})`;

// A bond to two switches has neither. An exporter that restarts while the link is down no longer knows.
export const cableRecord = record(
  CABLED,
  `${ends} and ${on(PORT)} count ${by(PORT)} (${ends}) == 1
  or ${on(PORT)} (${CABLED} unless ${on(PORT)} ${metric("port_up")} == 1) and ${on(NODE)} ${select("up")}`,
);

export const linkAlert = (name: LinkAlert, runbook: string, summary: string, expr: string) => [
  // What is known does not count against the switch either.
  record(RECORDS[name], unlessKnown(name, expr)),
  plainAlert(
    name,
    runbook,
    `${summary}{{ with $labels.switch }} Its cable leads to {{ . }}.{{ end }}`,
    `${RECORDS[name]} * ${on(PORT)} group_left (switch) ${CABLED}
    or ${on(PORT)} ${RECORDS[name]}`,
  ),
];

function portsWith(name: AlertName, ...alerts: LinkAlert[]) {
  const failing = `${CABLED} and ${on(PORT)} (${alerts.map((each) => RECORDS[each]).join(" or ")})`;
  return `count ${by(SWITCH)} (${failing}) >= ${thresholdOf(name, share)} * count ${by(SWITCH)} (${CABLED})
  and count ${by(SWITCH)} (group ${by(NODE, "switch")} (${failing})) >= ${leastNodes}`;
}

export const switchAlerts = [
  plainAlert(
    "RdmaSwitchDown",
    "alerts.md#a-failing-switch",
    `${value("count")} ports on the switch ${label("switch")} are down.`,
    portsWith("RdmaSwitchDown", "RdmaPortDown"),
  ),
  plainAlert(
    "RdmaSwitchErrors",
    "alerts.md#a-failing-switch",
    `${value("count")} links of the switch ${label("switch")} flap or carry damaged data.`,
    portsWith("RdmaSwitchErrors", ...ERRORS_OF_A_LINK),
  ),
];
