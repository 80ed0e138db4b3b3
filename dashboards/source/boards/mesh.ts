import { BETWEEN_SWITCHES, MESH_SIZE, NODE_BANDWIDTH, NODE_ROUND_TRIP } from "../rules/graphs.js";
import { board, count, NODES, scope } from "./board.js";
import { PATH } from "./columns.js";
import { anyIs, graph, number, OF_EXPECTED, type Unit } from "./panels.js";
import { list, matrix } from "./tables.js";

const nodes = scope("instance");
const { metric, rate, current } = scope("instance", "device", "peer");
const PEERS = 'peer!="loopback"';

const reachable = scope("instance", "peer").metric("peer_reachable");
const ofExpected = current("probe_expected_ratio", PEERS, 'probe=~"write|read"');
const bandwidth = (probe: string) => `8 * ${current("probe_bandwidth_bytes_per_second", PEERS, `probe=~"${probe}"`)}`;
const roundTrip = current("probe_median_round_trip_seconds", PEERS, 'probe="latency"');
const failing = `${current("probe_success", PEERS, 'probe="latency"')} == 0`;

const totals = [
  number({
    title: "Paths",
    description: "Pairs of a local port and a peer that are probed.",
    unit: "none",
    expr: `count(${metric("probe_last_attempt_timestamp_seconds", PEERS)})`,
  }),
  number({
    title: "Paths that fail",
    description: "Paths whose last latency probe failed.",
    unit: "none",
    expr: count(failing, metric("probe_success", PEERS, 'probe="latency"')),
    colours: anyIs("red"),
  }),
  number({
    title: "Control channels down",
    description: "Pairs of a node and a peer whose TCP connection fails.",
    unit: "none",
    expr: count(`${reachable} == 0`, reachable),
    colours: anyIs("orange"),
  }),
  number({
    title: "Slowest path",
    description: "The least share of its expected bandwidth that any path reaches.",
    unit: "percentunit",
    expr: `min(${ofExpected})`,
    colours: OF_EXPECTED,
  }),
];

const where = [
  list({
    title: "Most reported peers",
    description: "How many nodes find each peer slow or unreachable. Several point at the peer, one at the path.",
    unit: "none",
    expr: `topk(20, count by (peer, cause) (group by (instance, peer, cause) (${scope("instance", "peer").metric("finding", 'cause!~"path_.+"')})))`,
    columns: ["peer", "cause"],
    value: { name: "Nodes", worst: "highest", colours: ["orange", [2, "red"]] },
    empty: "None",
  }),
  list({
    title: "Probes that fail",
    description: "Up to 100 paths whose last attempt failed, and why.",
    unit: "none",
    expr: `topk(100, count by (${PATH.join(", ")}, reason) (${metric("probe_problem_info", PEERS, 'result="failed"')}))`,
    columns: [...PATH, "reason"],
    value: { name: "Probes", worst: "highest" },
    empty: "None",
  }),
];

const fabric = [
  list({
    title: "Links in doubt",
    description: `Links between switches, by the address at their far end, and how many ports' bad paths cross each.
      The top one is the likeliest.`,
    unit: "none",
    expr: `topk(20, count by (link, symptom) (${scope("instance", "device").metric("path_suspect_link")}))`,
    columns: ["link", "symptom"],
    value: { name: "Ports", worst: "highest", colours: ["orange", [2, "red"]] },
    empty: "None",
  }),
  list({
    title: "Path probes lost",
    description: "The 20 pairs of a port and a peer that lose the greatest share, over all their paths.",
    unit: "percentunit",
    expr: `topk(20, (${rate("path_probes_lost_total")} > 0) / ${rate("path_probes_total")})`,
    columns: PATH,
    value: { name: "Lost", worst: "highest" },
    empty: "None",
  }),
];

const spread = (title: string, what: string, unit: Unit, expr: string, worst: "min" | "max") =>
  graph({
    title,
    description: `${what}, as a mean over each node's paths. This obeys only the choice of nodes.`,
    unit,
    lines: { "median node": `quantile(0.5, ${expr})`, "worst node": `${worst}(${expr})` },
  });
const ofNodes = (probe: string) => `8 * ${nodes.select(NODE_BANDWIDTH, `probe="${probe}"`)}`;

// Switches of different rails carry no probes between them, so one rail is drawn.
const cells = scope("device").select(BETWEEN_SWITCHES);
const ofOneRail = `(${cells} and on (job, device) bottomk(1, min by (job, device) (${cells})))`;
const worstPlaces = `bottomk(${MESH_SIZE}, min by (place) (avg by (place) (${ofOneRail})
  or label_replace(avg by (peer_place) (${ofOneRail}), "place", "$1", "peer_place", "(.*)")))`;

const bandwidthPanels = [
  [
    matrix({
      title: "Share of expected between switches, on the worst rail",
      description: `The mean of all paths, for the ${MESH_SIZE} slowest switches of the chosen devices' worst rail. A red
        row and column is that switch's fault, and a single cell that of the links between two. Nodes stand in
        where no switch is known, and in a fleet of up to ${MESH_SIZE}.`,
      unit: "percentunit",
      expr: `label_join(${ofOneRail} and on (place) ${worstPlaces}
        and on (peer_place) label_replace(${worstPlaces}, "peer_place", "$1", "place", "(.*)"), "from", " ", "place", "device")`,
      rows: "from",
      columns: "peer_place",
      corner: "From \\ to",
      colours: OF_EXPECTED,
    }),
  ],
  [
    spread("Writes", "Large writes to peers", "bps", ofNodes("write"), "min"),
    spread("Reads", "Large reads from peers", "bps", ofNodes("read"), "min"),
  ],
  [
    list({
      title: "Slowest paths",
      description: "The 20 lowest figures of large writes and reads.",
      unit: "bps",
      expr: `bottomk(20, ${bandwidth("write|read")})`,
      columns: [...PATH, "probe"],
      value: { name: "Bandwidth", worst: "lowest" },
    }),
    list({
      title: "Large reads against small ones",
      description: "Far under 100%, long bursts overflow a buffer on the path: look at flow control.",
      unit: "percentunit",
      expr: `bottomk(20, ${bandwidth("read")} / ignoring (probe) (${bandwidth("read_small")}))`,
      columns: PATH,
      value: { name: "Large over small", worst: "lowest", colours: OF_EXPECTED },
    }),
  ],
];

const latency = [
  spread("Round trip", "The median round trip", "s", nodes.select(NODE_ROUND_TRIP), "max"),
  list({
    title: "Longest round trips",
    description: "The 20 paths with the highest median.",
    unit: "s",
    expr: `topk(20, ${roundTrip})`,
    columns: PATH,
    value: { name: "Round trip", worst: "highest" },
  }),
];

export const mesh = board("mesh", {
  description: "Bandwidth and latency between peers.",
  variables: { ...NODES, device: nodes.metric("port_info"), peer: nodes.metric("peer_reachable") },
  rows: { Paths: [totals, fabric, where], Bandwidth: bandwidthPanels, Latency: [latency] },
});
