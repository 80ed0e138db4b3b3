// A job may have ended, so its tables and tiles tell of the whole time range.
import { PARTS } from "../rules/congestion.js";
import { DOUBTS, SUSPECT } from "../rules/fabric.js";
import { NODE_USE, RAIL_USE } from "../rules/graphs.js";
import { board, bySeverity, count, scope, SEVERITY } from "./board.js";
import { PORT } from "./columns.js";
import { anyIs, graph, number, timeline } from "./panels.js";
import { atAnyTime, rootsOfCongestion } from "./roots.js";
import { list } from "./tables.js";

const fleet = scope();
const own = scope("workload");

const nodeUse = own.mean(NODE_USE);
const ITS_NODES = atAnyTime(own.select(NODE_USE));

const lately = (series: string) => `max_over_time(${series}[$__interval])`;
/** Those of `series` that are of a node while the job is on it. */
const during = (series: string) => `(${series} and on (job, instance) ${nodeUse})`;
const ever = (expr: string) => `max_over_time(${expr}[$__range:$__interval])`;

const findings = (blame: string) =>
  during(`(${bySeverity((severity) => lately(fleet.metric("finding_blame", severity, blame)))})`);
const OWN_FAULTS = 'blame=~"host|link"';
const faults = during(lately(fleet.metric("finding_blame", 'severity!="info"', OWN_FAULTS)));
const suspects = `(${lately(fleet.select(SUSPECT))} and on (job, link, symptom) ${during(lately(fleet.select(DOUBTS)))})`;

const totals = [
  number({ title: "Nodes", description: "Nodes that it used.", unit: "none", expr: `count(${ITS_NODES})` }),
  number({
    title: "Mean use of its ports",
    description: "Of their line rate, while it ran.",
    unit: "percentunit",
    expr: `avg(avg_over_time(${own.select(RAIL_USE)}[$__range]))`,
  }),
  number({
    title: "Nodes with a fault",
    description: "Those with a fault of the host or its link while it ran there.",
    unit: "none",
    expr: count(`group by (job, instance) (${ever(faults)})`, atAnyTime(own.select(RAIL_USE))),
    colours: anyIs("orange"),
  }),
  number({
    title: "Suspect links",
    description: "Links between switches that were suspected by its nodes.",
    unit: "none",
    expr: count(ever(suspects), atAnyTime(own.select(RAIL_USE))),
    colours: anyIs("red"),
  }),
];

const use = [
  graph({
    title: "Its rails",
    description: "The share of its line rate that each device carries, as a mean of all nodes. They should agree.",
    unit: "percentunit",
    lines: { "{{device}}": `avg by (device) (${own.mean(RAIL_USE)})` },
  }),
  graph({
    title: "Its nodes",
    description: "The same as a mean of each node's ports: the median node, and the three that carried least.",
    unit: "percentunit",
    lines: {
      median: `quantile(0.5, ${nodeUse})`,
      "{{instance}}": `${nodeUse} and bottomk(3, avg_over_time(${own.select(NODE_USE)}[$__range] @ end()))`,
    },
  }),
];

const worstFaults = `topk(8, max by (instance, device, cause) (
  ${bySeverity((severity) => `max_over_time(${fleet.metric("finding_blame", severity, OWN_FAULTS)}[$__range] @ end())`)})
  and on (instance) max_over_time(${own.select(NODE_USE)}[$__range] @ end()))`;

const history = timeline({
  title: "Findings and suspects",
  description: `Suspect links, and the 8 worst faults of its hosts and their links. Findings that blame the fabric or
    a peer share one row for each cause.`,
  unit: "none",
  rows: {
    "link {{link}}: {{symptom}}": `2 * group by (link, symptom) ${suspects}`,
    "{{instance}} {{device}}: {{cause}}": `max by (instance, device, cause) ${findings(OWN_FAULTS)} and ${worstFaults}`,
    "{{blame}}: {{cause}}": `max by (blame, cause) ${findings('blame!~"host|link"')}`,
  },
  empty: "None",
});

// A root need not be the job's own: it holds up the ports of the same rail.
const congested = `on (job, device) (${atAnyTime(fleet.select(PARTS))} and on (job, instance) ${ITS_NODES})`;

const causes = [
  rootsOfCongestion(fleet.select, `and ${congested}`),
  list({
    title: "Findings",
    description: "What its nodes found while it ran there, with at most 10 of each cause and blame.",
    unit: "none",
    expr: `topk by (cause, blame) (10, max by (cause, blame, ${PORT.join(", ")}) (${ever(findings('blame!=""'))}))`,
    columns: ["cause", "blame", ...PORT],
    value: SEVERITY,
    empty: "None",
  }),
];

export const job = board("job", {
  description: "One Slurm job, or the pods of one namespace, over a time range.",
  variables: { workload: fleet.select(RAIL_USE) },
  subject: "workload",
  rows: { $workload: [totals, use], "What happened": [[history], causes] },
});
