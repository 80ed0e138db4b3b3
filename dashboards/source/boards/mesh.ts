import { board, scope } from "./board.js";
import { anyIs, graph, histogram, list, matrix, number, OF_EXPECTED, type Unit } from "./panels.js";

const nodes = scope();
const { metric, rate, current } = scope("device", "peer");
const PEERS = 'peer!="loopback"';
const PATH = ["instance", "device", "port", "peer"];

const reachable = scope("peer").metric("peer_reachable");
const ofExpected = current("probe_expected_ratio", PEERS);
const bandwidth = (probe: string) => `8 * ${current("probe_bandwidth_bytes_per_second", PEERS, `probe=~"${probe}"`)}`;
const roundTrip = current("probe_median_round_trip_seconds", PEERS);
const failing = `${current("probe_success", PEERS, 'probe="latency"')} == 0`;

const totals = [
  number({
    title: "Paths",
    description: "Pairs of a local port and a peer that are probed.",
    unit: "none",
    expr: `count(${metric("probe_last_attempt_timestamp_seconds", PEERS)}) or vector(0)`,
  }),
  number({
    title: "Paths that fail",
    description: "Paths whose last latency probe failed.",
    unit: "none",
    expr: `count(${failing}) or vector(0)`,
    colours: anyIs("red"),
  }),
  number({
    title: "Control channels down",
    description: "Pairs of a node and a peer whose TCP connection fails.",
    unit: "none",
    expr: `count(${reachable} == 0) or vector(0)`,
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
    expr: `topk(20, count by (peer, cause) (group by (instance, peer, cause) (${scope("peer").metric("finding")})))`,
    columns: ["peer", "cause"],
    value: { name: "nodes", worst: "highest", colours: ["orange", [2, "red"]] },
    empty: "None",
  }),
  list({
    title: "Probes that fail",
    description: "Up to 100 paths whose last attempt failed, and why.",
    unit: "none",
    expr: `topk(100, count by (${PATH.join(", ")}, reason) (${metric("probe_problem_info", PEERS, 'result="failed"')}))`,
    columns: [...PATH, "reason"],
    value: { name: "probes", worst: "highest" },
    empty: "None",
  }),
];

const fabric = [
  list({
    title: "Links in doubt",
    description: `Links between switches, by the address at their far end, and how many ports' bad paths cross each.
      The top one is the likeliest.`,
    unit: "none",
    expr: `topk(20, count by (link, symptom) (${scope("device").metric("path_suspect_link")}))`,
    columns: ["link", "symptom"],
    value: { name: "ports", worst: "highest", colours: ["orange", [2, "red"]] },
    empty: "None",
  }),
  list({
    title: "Path probes lost",
    description: "The 20 pairs of a port and a peer that lose the greatest share, over all their paths.",
    unit: "percentunit",
    expr: `topk(20, ${rate("path_probes_lost_total")} / (${rate("path_probes_total")} > 0))`,
    columns: PATH,
    value: { name: "lost", worst: "highest" },
  }),
];

const spread = (title: string, what: string, unit: Unit, expr: string) =>
  graph({
    title,
    description: `${what} over all chosen paths.`,
    unit,
    lines: { highest: `max(${expr})`, median: `quantile(0.5, ${expr})`, lowest: `min(${expr})` },
  });

const bandwidthPanels = [
  [
    matrix({
      title: "Share of expected, node by peer",
      description: `The 60 slowest pairs, each by its slowest port. A red row is the node's fault and a red column
        the peer's. Each node probes only a few peers, so most cells are empty.`,
      unit: "percentunit",
      expr: `bottomk(60, min by (instance, peer) (${ofExpected}))`,
      rows: "instance",
      columns: "peer",
      colours: OF_EXPECTED,
    }),
  ],
  [
    spread("Writes", "Large writes to peers", "bps", bandwidth("write")),
    spread("Reads", "Large reads from peers", "bps", bandwidth("read")),
  ],
  [
    list({
      title: "Slowest paths",
      description: "The 20 lowest figures of large writes and reads.",
      unit: "bps",
      expr: `bottomk(20, ${bandwidth("write|read")})`,
      columns: [...PATH, "probe"],
      value: { name: "bandwidth", worst: "lowest" },
    }),
    list({
      title: "Large reads against small ones",
      description: "Far under 100%, long bursts overflow a buffer on the path: look at flow control.",
      unit: "percentunit",
      expr: `bottomk(20, ${bandwidth("read")} / ignoring (probe) (${bandwidth("read_small")}))`,
      columns: PATH,
      value: { name: "large over small", worst: "lowest", colours: OF_EXPECTED },
    }),
  ],
];

const latency = [
  spread("Round trip", "The median round trip of each path,", "s", roundTrip),
  histogram({
    title: "Round trips",
    description: "Every round trip of the latency probe. At a thousand nodes, choose some of them first.",
    unit: "s",
    expr: `sum by (le) (${rate("probe_round_trip_seconds_bucket", PEERS)})`,
  }),
  list({
    title: "Longest round trips",
    description: "The 20 paths with the highest median.",
    unit: "s",
    expr: `topk(20, ${roundTrip})`,
    columns: PATH,
    value: { name: "round trip", worst: "highest" },
  }).height(8),
];

export const mesh = board("mesh", {
  description: "Bandwidth and latency between peers.",
  variables: { device: nodes.metric("port_info"), peer: nodes.metric("peer_reachable") },
  rows: { Reachability: [totals, where], Fabric: [fabric], Bandwidth: bandwidthPanels, Latency: [latency] },
});
