// Where the fault is: one node that most of its peers complain about, or else the port that complains.
import { causes as table } from "../diagnosis.js";
import { type AlertName, settings } from "../settings.js";
import { alert, REBOOTING } from "./alert.js";
import { fresh, heldOverRestart, heldUntilProbed } from "./holds.js";
import { by, firing, metric, NODE, on, PATH, PEER, PORT, record, relabel, select } from "./promql.js";
import { bandwidth, figure, last, names, THE_NODE, THE_PORT } from "./summary.js";
import { configured } from "./tunables.js";

export const NAMES = "instance:rdmawatch_peer_name:info";
export const REPORTERS = "peer:rdmawatch_reporters:count";
export const BLAMED = "peer:rdmawatch_blamed:ratio";

const NAMED = [...NODE, "peer"];
const SYMPTOMS = { unreachable: "peer_unreachable", slow: "below_ceiling|large_transfer_collapse" };
type Symptom = keyof typeof SYMPTOMS;
const complaints = (causes: string, ...matchers: string[]) =>
  metric("finding", `cause=~"${causes}"`, 'severity!="info"', ...matchers);

const PINGS = ['probe="latency"', 'peer!="loopback"'];
// A peer that one rail reaches, or reaches at full speed, is not at fault as a whole.
const ON_ANOTHER_RAIL: Record<Symptom, string> = {
  unreachable: `${metric("probe_success", ...PINGS)} == 1
    and ${metric("probe_last_run_timestamp_seconds", ...PINGS)} > time() - ${settings.workingRail.seconds}`,
  slow: `min ${by(PATH)} (${metric("probe_expected_ratio", 'peer!="loopback"')}) >= ${configured("thresholds.peer_share", settings.workingRail.share)}`,
};

const reporters = (["unreachable", "slow"] as const).map((symptom) => {
  const complaining = complaints(SYMPTOMS[symptom], 'peer!=""');
  const count = `count ${by(PEER)} (
    group ${by(NAMED)} (${complaining})
    unless ${on(NAMED)} (
      ${ON_ANOTHER_RAIL[symptom]}
      unless ${on(PATH)} ${complaining}
    )
  )`;
  return relabel(count, "symptom", symptom);
});

export const peerRecords = [
  // The instance that last answered to each name. A dead node keeps its entry while it is a target.
  record(
    NAMES,
    `group ${by(NAMED)} (topk ${by(PEER)} (1, max ${by(NAMED)} (
      ${relabel(`timestamp(${metric("node_info")})`, "peer", "$1", "name", "(.+)")}
      or last_over_time(${NAMES}[1h]) and ${on(NODE)} last_over_time(${select("up")}[${settings.restartGrace}])
    )))`,
  ),
  // A fault that outlasts the reboot is told again, even while the node stays cordoned.
  record(
    REBOOTING,
    `group ${by(NODE)} (${NAMES} and on (peer) ${relabel(settings.reboot.cordoned, "peer", "$1", "node", "(.+)")})
    unless ${on(NODE)} ${select("process_start_time_seconds")} < time() - ${settings.reboot.settleMinutes * 60}`,
  ),
  record(REPORTERS, reporters.join("\nor ")),
  record(
    BLAMED,
    `(${REPORTERS} >= ${settings.blame.leastReporters})
    / ${on(PEER)} group_left () count ${by(PEER)} (group ${by(NAMED)} (${metric("peer_reachable")}))
    > ${settings.blame.share}`,
  ),
];

// The alert carries the blamed node's own `instance`, so that it groups and inhibits with that node's alerts.
function blamed(symptom: Symptom) {
  const verdict = `${BLAMED}{symptom="${symptom}"}`;
  return `${verdict} * ${on(PEER)} group_left (instance) ${NAMES}
    or ${relabel(`${verdict} unless ${on(PEER)} ${NAMES}`, "instance", "$1", "peer", "(.+)")}`;
}

const accusers = (symptom: Symptom) =>
  `${figure(last(REPORTERS, `symptom="${symptom}"`), PEER, "count")} of the
  ${figure(`count(group by (instance) (${last("rdmawatch_peer_reachable")}))`, PEER, "count")} nodes that probe it`;

// Their alerts would have stood for all that the peers say of the node.
const SILENCED_OUTAGE = `(${metric("finding", 'cause=~"port_down|device_stalled|pause_storm"', 'severity="info"')}
  and ${on(NODE, "cause")} ${metric("silence_end_timestamp_seconds")})`;
const OUTAGES: AlertName[] = ["RdmaPortDown", "RdmaDeviceStalled", "RdmaExporterDown"];
const ownFault = (cause: string) => `${complaints(cause)}\nunless ${on(PEER)} ${BLAMED}`;
/** What a peer says of its own device stands for the complaints about it, if the rail has that name here too. */
export const admitted = (findings: string, ...same: string[]) =>
  `${on(PEER, "device", ...same)} (
    group ${by(NODE, "device", ...same)} (${findings})
    * ${on(NODE)} group_left (peer) topk ${by(NODE)} (1, ${NAMES})
  )`;
const DEAD_RAIL = complaints("peer_unreachable", 'severity="critical"');
const slowing = Object.entries(table)
  .filter(([, { effects }]) => effects.some(([effect]) => effect === "below_ceiling"))
  .map(([cause]) => cause);
const SLOW_RAIL = complaints(["below_ceiling", ...slowing].join("|"), 'peer=""');
const PEER_IS_DOWN = `${on(PEER)} (${NAMES} and ${on(NODE)} (ALERTS{alertname=~"${OUTAGES.join("|")}"} or ${REBOOTING} or ${SILENCED_OUTAGE}))`;
const peersWith = (cause: string) => names(`rdmawatch_finding{@,cause="${cause}"}`, "peer", PORT);
const slowest = (name: string, probe: string, ...matchers: string[]) =>
  `min(${last(`rdmawatch_probe_${name}`, `probe=~"${probe}"`, ...matchers)})`;
const readRate = (probe: string) => bandwidth(slowest("bandwidth_bytes_per_second", probe, 'peer!="loopback"'), PORT);

export const peerAlerts = [
  alert(
    "RdmaNodeUnreachable",
    "alerts.md#where-the-fault-is",
    `${THE_NODE} cannot be reached by ${accusers("unreachable")}.`,
    `group ${by(NAMED)} (
      ${blamed("unreachable")}
    ) unless ${on(NODE)} ${SILENCED_OUTAGE}`,
  ),
  alert(
    "RdmaRailUnreachable",
    "peer_unreachable",
    `${THE_PORT} is up, and reaches none of its peers: ${peersWith("peer_unreachable")}.`,
    heldOverRestart(
      "RdmaRailUnreachable",
      PORT,
      `${DEAD_RAIL}
      unless ${on(PEER)} ${BLAMED}
      unless ${PEER_IS_DOWN}`,
    ),
  ),
  alert(
    "RdmaNodeSlow",
    "alerts.md#where-the-fault-is",
    `${THE_NODE} is slow for ${accusers("slow")}.`,
    // Once firing, it waits for a peer to try again and find nothing wrong.
    `group ${by(NAMED)} (
      ${blamed("slow")}
    ) unless ${on(NODE)} ${SILENCED_OUTAGE}
    or ${firing("RdmaNodeSlow", NAMED)} and ${on(PEER)} ${NAMES} unless ${on(PEER)} (
      ${fresh('probe="read"', 'peer!="loopback"')}
      unless ${on(NODE)} ${complaints(SYMPTOMS.slow)}
    )`,
  ),
  alert(
    "RdmaPeerUnreachable",
    "peer_unreachable",
    `{{ if $labels.device }}${THE_PORT} has no RDMA path{{ else }}${THE_NODE} has no control channel{{ end }}
    to ${peersWith("peer_unreachable")}, of ${figure(last("rdmawatch_peers_chosen"), NODE, "count")} peers.`,
    // Not if the peer has an outage of its own, nor a control channel (no device) that may use a dead port here.
    heldOverRestart(
      "RdmaPeerUnreachable",
      PORT,
      `${ownFault("peer_unreachable")}
      unless ${PEER_IS_DOWN}
      unless (
        ${complaints("peer_unreachable", 'severity="warning"')} and ${admitted(DEAD_RAIL)}
      )
      unless ${on(NODE, "device")} group ${by(NODE)} (ALERTS{alertname="RdmaPortDown"} or ${SILENCED_OUTAGE})`,
    ),
  ),
  alert(
    "RdmaLargeTransferCollapse",
    "large_transfer_collapse",
    `${THE_PORT}: large transfers with ${peersWith("large_transfer_collapse")} collapse.
    Large reads reach ${readRate("read")} and small ones ${readRate("read_small")}.`,
    heldUntilProbed("RdmaLargeTransferCollapse", PORT, ownFault("large_transfer_collapse")),
  ),
  alert(
    "RdmaUnexplainedSlowness",
    "below_ceiling",
    `${THE_PORT} reaches ${figure(slowest("expected_ratio", ".+"), PORT, "share")} of its expected bandwidth,
    and no counter explains it.`,
    heldUntilProbed("RdmaUnexplainedSlowness", PORT, `${ownFault("below_ceiling")}\nunless ${admitted(SLOW_RAIL)}`),
  ),
];
