// What the graphs of a fleet read. A day of every port's samples is too much for a query, so these sum up each node.
import { fresh } from "./holds.js";
import { NAMES } from "./peers.js";
import { by, DEVICE, FLEET, metric, NODE, on, one, PATH, PEER, PORT, record, relabel } from "./promql.js";
import { WITH_PEERS } from "./results.js";
import { CABLED } from "./switches.js";
import { WORKLOADS } from "./workloads.js";

export const GRAPH_INTERVAL = "2m";
// The exporter reads some counters only once a minute.
const rateOf = (counter: string) => `rate(${metric(`${counter}_total`)}[4m])`;

const SUMMED = [
  "receive_bytes",
  "transmit_bytes",
  "receive_discards",
  "transmit_discards",
  "loss_events",
  "timeouts",
  "retries_exceeded",
  "physical_errors",
  "link_downs",
  "ecn_marked_packets",
  "cnp_sent",
  "cnp_handled",
  "receive_pause_frames",
  "transmit_pause_frames",
  "pause_storms",
  "transmit_wait_ticks",
] as const;
const PAUSES = ["receive_pause_seconds", "transmit_pause_seconds"] as const;
export type Counter = (typeof SUMMED)[number] | (typeof PAUSES)[number];

// Each vendor has its own name for a counter, and a port has only one of them.
const BY_PRIORITY = {
  receive_bytes: ["rx_prio_bytes", "rx_vlan_prio_bytes"],
  transmit_bytes: ["tx_prio_bytes", "tx_vlan_prio_bytes"],
  receive_discards: ["rx_prio_discards"],
  receive_pause_seconds: ["rx_prio_pause_seconds", "pfc_pri_rx_seconds"],
  transmit_pause_seconds: ["tx_prio_pause_seconds", "pfc_pri_tx_seconds"],
};
export type PriorityCounter = keyof typeof BY_PRIORITY;

/** Pauses are those of the most paused port. */
export const aggregateOf = (counter: string) => (counter.endsWith("_seconds") ? "max" : "sum");
export const nodeRate = (counter: Counter) => `instance:rdmawatch_${counter}:rate`;
export const priorityRate = (counter: string) => `priority:rdmawatch_${counter}:rate`;

const rateRecords = [
  ...[...SUMMED, ...PAUSES].map((counter) =>
    record(nodeRate(counter), `${aggregateOf(counter)} ${by(NODE)} (${rateOf(`port_${counter}`)})`),
  ),
  ...Object.entries(BY_PRIORITY).map(([counter, names]) =>
    record(
      priorityRate(counter),
      names
        .map((name) => `${aggregateOf(counter)} ${by(NODE, "priority")} (${rateOf(`ethtool_${name}`)}) > 0`)
        .join("\nor "),
    ),
  ),
];

export const NODE_USE = "instance:rdmawatch_workload_use:ratio";
export const RAIL_USE = "rail:rdmawatch_workload_use:ratio";
const used = `${WORKLOADS} * ${on(PORT)} group_left () avg ${by(PORT)} (${metric("port_utilization_ratio")})`;

const workloadRecords = [
  record(NODE_USE, `avg ${by(NODE, "workload")} (${used})`),
  record(RAIL_USE, `avg ${by(FLEET, "workload", "device")} (${used})`),
];

/** The mean over a node's paths to its peers. */
export const NODE_BANDWIDTH = "instance:rdmawatch_peer_bandwidth:mean";
export const NODE_ROUND_TRIP = "instance:rdmawatch_peer_round_trip:mean";
export const BETWEEN_SWITCHES = "switch:rdmawatch_expected_ratio:mean";
/** Up to this many nodes are drawn one by one. */
export const MESH_SIZE = 10;

const recent = (gauge: string, probes: string) =>
  `${metric(gauge, `probe=~"${probes}"`, WITH_PEERS)}\nand ${fresh(`probe=~"${probes}"`, WITH_PEERS)}`;

const PLACE = "device:rdmawatch_place:info";
const places = `group ${by(DEVICE, "place")} (
  ${relabel(CABLED, "place", "$1", "switch", "(.*)")} and ${on(FLEET)} count ${by(FLEET)} (${NAMES}) > ${MESH_SIZE}
  or ${on(DEVICE)} ${relabel(metric("port_up"), "place", "$1", "instance", "(.*)")}
)`;
const placesOfPeers = `${relabel(PLACE, "peer_place", "$1", "place", "(.*)")} * ${on(NODE)} group_left (peer) ${one(NODE, NAMES)}`;

export const meshRecords = [
  record(NODE_BANDWIDTH, `avg ${by(NODE, "probe")} (${recent("probe_bandwidth_bytes_per_second", "write|read")})`),
  record(NODE_ROUND_TRIP, `avg ${by(NODE)} (${recent("probe_median_round_trip_seconds", "latency")})`),
  record(PLACE, one(DEVICE, places)),
  // The peer's port is taken to be the one of the same name.
  record(
    BETWEEN_SWITCHES,
    `avg ${by(FLEET, "device", "place", "peer_place")} (
      min ${by(PATH)} (${recent("probe_expected_ratio", "write|read")})
      * ${on(DEVICE)} group_left (place) ${PLACE}
      * ${on(PEER, "device")} group_left (peer_place) (${placesOfPeers})
    )`,
  ),
];

export const graphRecords = [...rateRecords, ...workloadRecords];
