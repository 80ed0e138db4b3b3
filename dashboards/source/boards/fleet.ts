// Every query here gives a bounded number of rows or lines, however large the fleet.
import { LIGHT_LEFT, RARE_SETTING } from "../rules/busy.js";
import { NODE_USE, nodeRate } from "../rules/graphs.js";
import { LIKE_PORTS } from "../rules/outlier.js";
import { NAMES } from "../rules/peers.js";
import { hourly, relabel } from "../rules/promql.js";
import { recorded } from "../rules/results.js";
import { settings } from "../settings.js";
import { board, bySeverity, count, NODES, rootsFirst, scope, SEVERITY } from "./board.js";
import { PORT } from "./columns.js";
import { anyIs, graph, number, OF_EXPECTED } from "./panels.js";
import { list } from "./tables.js";

const { select, metric, mean, current, findings } = scope("instance");
// An alert about a link, a switch or a version has no node.
const alerts = (...matchers: string[]) =>
  scope("instance?").select("ALERTS", 'alertname=~"Rdma.+"', 'alertstate="firing"', ...matchers);

const TARGETS = select("up", settings.selector);
const FAULTS = 'severity!="info"';
const tile = (title: string, description: string, expr: string, colour: string, seen = metric("status")) =>
  number({ title, description, unit: "none", expr: count(expr, seen), colours: anyIs(colour) });
const blamed = (blame: string, labels: string) =>
  `group by (${labels}) (${metric("finding_blame", `blame="${blame}"`, FAULTS)})`;

const totals = [
  number({ title: "Nodes", description: "Exporters that answer.", unit: "none", expr: `count(${metric("status")})` }),
  tile("No answer", "Targets that do not answer a scrape.", `${TARGETS} == 0`, "red", TARGETS),
  tile("Unknown", "Nodes that show no fault, but cannot be read in full.", `${metric("status")} == 3`, "purple"),
  tile("Warning", "Nodes whose worst finding is a warning.", `${metric("status")} == 1`, "orange"),
  tile("Critical", "Nodes with a critical finding.", `${metric("status")} == 2`, "red"),
  tile("Host faults", "Nodes with a fault of their own.", blamed("host", "job, instance"), "orange"),
  tile(
    "Link faults",
    "Ports with a fault of the cable, its optics or the switch port.",
    blamed("link", `job, ${PORT.join(", ")}`),
    "orange",
  ),
  tile(
    "Fabric faults",
    "Switches, and links between them, that have an alert. No data means that the rules are not loaded.",
    alerts('alertname=~"RdmaLinkSuspect|RdmaSwitch(Down|Errors)"'),
    "red",
    select(NAMES),
  ),
];

const ROOTS = "RdmaLinkSuspect|RdmaSwitch(Down|Errors)|RdmaCongestion|RdmaSlowRollout|RdmaNode(Unreachable|Slow)";

// The last of these that an alert has says where it is.
const placed = [
  ["cause", "$1"],
  ["version", "version $1"],
  ["link", "link $1"],
  ["switch", "switch $1"],
  ["device", "$1"],
].reduce(
  (expr, [label, text = ""]) => relabel(expr, "where", text, label, "(.+)"),
  rootsFirst(bySeverity(alerts), alerts(`alertname=~"${ROOTS}"`)),
);

const wrong = [
  list({
    title: "Alerts",
    description: `What is firing, inhibited or not, with at most 3 of each name. An alert about a switch, a link or a
      version has no node.`,
    unit: "none",
    expr: `topk by (alertname) (3, max by (alertname, instance, where) (${placed}))`,
    columns: ["alertname", "instance", "where"],
    value: SEVERITY,
    empty: "None is firing, or the rules are not loaded",
  }).height(13),
  list({
    title: "Findings",
    description: "At most 10 of each cause and blame. A node's status page has the evidence and what to do.",
    unit: "none",
    expr: `topk by (cause, blame) (10, max by (cause, blame, ${PORT.join(", ")}) (${rootsFirst(bySeverity(findings), metric("finding_blame", 'blame=~"host|link"'))}))`,
    columns: ["cause", "blame", ...PORT],
    value: SEVERITY,
    empty: "None",
  }).height(13),
];

const share = (name: string) => ({ name, worst: "lowest", colours: OF_EXPECTED }) as const;

const slowest = [
  list({
    title: "Against the ceiling",
    description: "The 20 recent large probes that reach the least of what wire and PCIe allow.",
    unit: "percentunit",
    expr: `bottomk(20, ${current("probe_expected_ratio", 'probe=~"write|read|all_ports"')})`,
    columns: [...PORT, "probe", "peer"],
    value: share("Of expected"),
  }),
  list({
    title: "Against the baseline",
    description: "The 20 bandwidth figures that are furthest under the port's own history.",
    unit: "percentunit",
    expr: `bottomk(20, ${select(recorded("bandwidth", "best"))} / ${hourly(select(recorded("bandwidth", "baseline")))})`,
    columns: [...PORT, "probe", "path"],
    value: share("Of baseline"),
    empty: `A baseline takes ${settings.baseline.leastHours} hours of probes`,
  }),
];

const limited = [
  list({
    title: "Against like hardware",
    description: "The 20 bandwidth figures that are furthest under the median of the same card, link and slot.",
    unit: "percentunit",
    expr: `bottomk(20, ${select(LIKE_PORTS)})`,
    columns: [...PORT, "probe", "path"],
    value: share("Of median"),
    empty: `This takes ${settings.outlier.leastPorts} like ports`,
  }),
  list({
    title: "Fullest PCIe links",
    description: "The 20 cards whose traffic is nearest the PCIe ceiling.",
    unit: "percentunit",
    expr: `topk(20, ${metric("card_pcie_utilization_ratio")})`,
    columns: ["instance", "device", "direction"],
    value: { name: "Of ceiling", worst: "highest", colours: ["green", [settings.pcie.pinnedShare, "orange"]] },
  }),
];

const untested = [
  list({
    title: "Longest without a probe",
    description: "The 20 ports whose last bandwidth probe is oldest. The lists above leave old figures out.",
    unit: "s",
    expr: `topk(20, time() - max by (${PORT.join(", ")}) (${metric("probe_last_run_timestamp_seconds", 'probe="write"')}))`,
    columns: PORT,
    value: { name: "Age", worst: "highest" },
  }),
];

const load = `avg by (job, ${PORT.join(", ")}) (${metric("port_utilization_ratio")})`;

const signals = [
  list({
    title: "Worst signals",
    description: "The 20 ports with the most bit errors before FEC, for each bit.",
    unit: "sci",
    expr: `topk(20, ${metric("port_raw_error_ratio")})`,
    columns: PORT,
    value: { name: "Error rate", worst: "highest", colours: ["green", [settings.signal.rawErrorRate, "orange"]] },
  }),
  list({
    title: "Falling light",
    description: `The 20 lanes that receive least of the light that they had within ${settings.light.window}.`,
    unit: "percentunit",
    expr: `bottomk(20, ${hourly(select(LIGHT_LEFT))})`,
    columns: [...PORT, "lane", "serial"],
    value: { name: "Of usual", worst: "lowest", colours: ["orange", [settings.light.share, "green"]] },
    empty: "Transceivers are read only with the gatherer",
  }),
];

const odd = [
  list({
    title: "Lightest rails",
    description: "On busy nodes, the 20 ports that carry least of what the node's median port does.",
    unit: "percentunit",
    expr: `bottomk(20, ${load} / on (job, instance) group_left ()
      (quantile by (job, instance) (0.5, ${load}) >= ${settings.balance.leastLoad}))`,
    columns: PORT,
    value: { name: "Of median", worst: "lowest", colours: ["blue", [settings.balance.share, "green"]] },
    empty: "No node is busy",
  }),
  list({
    title: "Rarest settings",
    description: "The 20 settings that fewest of a port's namesakes on the same model of card share.",
    unit: "percentunit",
    expr: `bottomk(20, ${select(RARE_SETTING)})`,
    columns: [...PORT, "setting", "value"],
    value: { name: "Have it", worst: "lowest", colours: ["orange", [settings.oddSetting.share, "blue"]] },
    empty: "Namesake ports are set up alike",
  }),
];

const worstOfNodes = `max by (job, instance) (${bySeverity((matcher) => metric("finding", matcher))})`;

const workloads = list({
  title: "Workloads",
  description: "Up to 50 that run now, each with the worst finding on its nodes.",
  unit: "none",
  expr: `topk(50, max by (workload) (0 * ${select(NODE_USE)} + on (job, instance) group_left () ${worstOfNodes}
    or 0 * ${select(NODE_USE)}))`,
  columns: ["workload"],
  value: {
    ...SEVERITY,
    colours: ["green", [1, "blue"], [2, "orange"], [3, "red"]],
    words: { 0: "ok", ...SEVERITY.words },
  },
  empty: "None is seen. That takes the gatherer",
});

const trends = [
  graph({
    title: "Traffic",
    description: "RDMA traffic of all ports together.",
    unit: "bps",
    lines: {
      received: `8 * sum(${mean(nodeRate("receive_bytes"))})`,
      sent: `8 * sum(${mean(nodeRate("transmit_bytes"))})`,
    },
  }),
  graph({
    title: "Findings by cause",
    description: "Warnings and worse. Many at once point at the fabric or at a rollout.",
    unit: "none",
    lines: { "{{cause}}": `count by (cause) (last_over_time(${metric("finding", FAULTS)}[$__interval]))` },
    empty: "None",
    stacked: true,
  }),
  workloads,
];

const versions = [
  list({
    title: "Firmware",
    description: "How many devices run each version.",
    unit: "none",
    expr: `count by (driver, board_id, firmware) (${metric("device_info", 'function!="virtual"')})`,
    columns: ["driver", "board_id", "firmware"],
    value: { name: "Devices", worst: "highest" },
  }),
];

export const fleet = board("fleet", {
  description: "What is wrong now, worst first.",
  variables: NODES,
  rows: {
    "Is anything wrong, where, and whose is it?": [totals, wrong],
    "Over time": [trends],
    "Slowest ports": [slowest, limited],
    "Before it fails": [signals, odd, [...untested, ...versions]],
  },
});
