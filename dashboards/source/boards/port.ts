import * as dashboard from "@grafana/grafana-foundation-sdk/dashboard";

import { hourly } from "../rules/promql.js";
import { type Figure, recorded } from "../rules/results.js";
import { settings } from "../settings.js";
import { board, bySeverity, NODES, scope, SEVERITY } from "./board.js";
import { DATASOURCE, graph, PER_SECOND, type Unit } from "./panels.js";
import { list } from "./tables.js";

const node = scope("instance");
const card = scope("instance", "device");
const { select, metric, rate, current } = scope("instance", "device", "port");

// A graph has one line for each port, which is the worst of its lanes, probes or peers.
const CARD = "{{device}}";
const PORT = `${CARD}:{{port}}`;
const highest = (expr: string) => `max by (device, port) (${expr})`;
const lowest = (expr: string) => `min by (device, port) (${expr})`;
// Like ports have the same limits, so one line stands for them all.
const shared = (expr: string, label: string) => `min by (${label}) (${expr})`;

const ceilings = { "{{limit}} ceiling": `8 * ${shared(metric("ceiling_bytes_per_second"), "limit")}` };

const state = [
  list({
    title: "Findings",
    description: "What holds on this node now. Its status page has the evidence and what to do.",
    unit: "none",
    expr: bySeverity(node.findings),
    columns: ["cause", "blame", "device", "port", "peer"],
    value: SEVERITY,
    empty: "No findings",
  }).height(10),
  list({
    title: "Ports",
    description: "Each port's link and firmware.",
    unit: "none",
    expr: `${metric("port_up")} * on (job, instance, device, port) group_left (speed, lanes, netdev)
      topk by (job, instance, device, port) (1, ${metric("port_info")}) * on (job, instance, device)
      group_left (firmware) topk by (job, instance, device) (1, ${card.metric("device_info")})`,
    columns: ["device", "port", "netdev", "speed", "lanes", "firmware"],
    value: { name: "State", worst: "lowest", colours: ["red", [1, "green"]], words: { 0: "down", 1: "up" } },
  }).height(10),
];

const LARGE = 'probe=~"write|read"';

const probes = (title: string, remark: string, peer: string) =>
  graph({
    title,
    description: `The slowest large write or read, and the lowest ceilings of the chosen ports. ${remark}
      A line ends once its probe has been held back for some rounds.`,
    unit: "bps",
    lines: { [PORT]: `8 * ${lowest(current("probe_bandwidth_bytes_per_second", LARGE, peer))}` },
    limits: ceilings,
  });

const traffic = (title: string, direction: string) =>
  graph({
    title,
    description: "All RDMA traffic. The ceilings are for payload, so traffic with its headers can pass the wire's.",
    unit: "bps",
    lines: { [PORT]: `8 * ${highest(rate(`port_${direction}_bytes_total`))}` },
    limits: ceilings,
  });

const againstCeilings = [
  [traffic("Received", "receive"), traffic("Sent", "transmit")],
  [
    probes("Probes in loopback", "Loopback skips the wire and crosses PCIe both ways.", 'peer="loopback"'),
    probes("Probes with peers", "Mesh names the peer.", 'peer!="loopback"'),
  ],
  [
    graph({
      title: "Share of expected",
      description: "The worst large probe over what it should reach, allowing for its direction and the other end.",
      unit: "percentunit",
      lines: { [PORT]: lowest(current("probe_expected_ratio")) },
    }),
    graph({
      title: "Link rate",
      description: "The data rate after encoding, and zero while the port is down.",
      unit: "bps",
      lines: { [PORT]: `8 * ${highest(`${metric("port_rate_bytes_per_second")} * ${metric("port_up")}`)}` },
    }),
    graph({
      title: "Probe runs",
      description: "Probes a second by result. Bulk probes are skipped while a job uses the card.",
      unit: PER_SECOND,
      lines: { "{{result}}": `sum by (result) (${rate("probe_runs_total")})` },
    }),
  ],
];

const ofEachPort = (title: string, description: string, unit: Unit, counter: string) =>
  graph({ title, description, unit, lines: { [PORT]: highest(rate(`port_${counter}_total`)) } });

const trouble = [
  [
    graph({
      title: "Rail balance",
      description: "Each port's traffic over its line rate, as a mean of both ways. One job's rails should agree.",
      unit: "percentunit",
      lines: { [PORT]: `avg by (device, port) (${metric("port_utilization_ratio")})` },
    }),
    ofEachPort("Pausing the switch", "The host takes data too slowly.", "percentunit", "transmit_pause_seconds"),
    ofEachPort("Paused by the switch", "The fabric or a receiver is full.", "percentunit", "receive_pause_seconds"),
  ],
  [
    ofEachPort("Discards", "Arriving packets that the port dropped.", PER_SECOND, "receive_discards"),
    ofEachPort("Loss", "Sequence errors, timeouts and retransmissions.", PER_SECOND, "loss_events"),
    ofEachPort("Physical errors", "Symbol, CRC and uncorrected FEC errors.", PER_SECOND, "physical_errors"),
  ],
];

// Zero has no logarithm, so a dark lane is drawn at -40 dBm.
const dBm = (watts: string) => `10 * log10(1000 * clamp_min(${watts}, 1e-7))`;

const signal = [
  graph({
    title: "Errors before FEC",
    description: "Bit errors for each bit. FEC corrects them, but a rising rate comes before a failing link.",
    unit: "sci",
    lines: { [PORT]: `${highest(metric("port_raw_error_ratio"))} > 0` },
  }),
  graph({
    title: "Light received",
    description: "The weakest lane, and the modules' own limit. Look at several days for a slow fall.",
    unit: "dBm",
    lines: { [PORT]: dBm(lowest(metric("module_receive_power_watts"))) },
    limits: { limit: dBm(`max(${metric("module_receive_power_limit_watts")})`) },
  }),
  graph({
    title: "Temperature",
    description: "Of each transceiver, and of the hottest card's chip.",
    unit: "celsius",
    lines: {
      [PORT]: highest(metric("module_temperature_celsius")),
      chip: `max(${card.metric("card_temperature_celsius")})`,
    },
  }),
];

function againstBaseline(name: Figure, title: string, worst: typeof lowest) {
  const baseline = hourly(select(recorded(name, "baseline")));
  return graph({
    title,
    description: "Each port's worst recent figure, in loopback or with its best peer, over its own baseline.",
    unit: "percentunit",
    empty: `A baseline takes ${settings.baseline.leastHours} hours of probes`,
    lines: { [PORT]: worst(`${select(recorded(name, "best"))} / ${baseline}`) },
  });
}

const linkRate = (max: string) =>
  `${card.metric(`pcie_link_${max}transfers_per_second`)} * ${card.metric(`pcie_link_${max}lanes`)}`;

const pcie = [
  graph({
    title: "PCIe use",
    description: "The traffic of all of a card's ports over its PCIe ceiling, in the fuller direction.",
    unit: "percentunit",
    lines: { [CARD]: highest(card.metric("card_pcie_utilization_ratio")) },
  }),
  graph({
    title: "PCIe links",
    description: "Speed times width of the worst link to the root, over what both its ends support.",
    unit: "percentunit",
    lines: { [CARD]: lowest(`${linkRate("")} / (${linkRate("max_")})`) },
  }),
  graph({
    title: "PCIe errors",
    description: "AER errors on the whole path to the root.",
    unit: PER_SECOND,
    lines: { [CARD]: `sum by (device) (${card.rate("pcie_errors_total")})` },
  }),
];

const host = [
  graph({
    title: "Small messages against PCIe's limits",
    description: "32-byte writes in loopback, and what PCIe allows for each way of posting. CPUs often give out first.",
    unit: PER_SECOND,
    lines: { [PORT]: lowest(current("probe_messages_per_second", 'probe="message_rate"', 'peer="loopback"')) },
    limits: { "{{posting}} limit": shared(metric("small_message_limit_per_second"), "posting") },
  }),
  graph({
    title: "Completion interrupts",
    description: "Interrupts a second, and the sum of those served on another NUMA node.",
    unit: PER_SECOND,
    lines: {
      [CARD]: highest(card.rate("interrupts_total")),
      remote: `sum(${card.rate("interrupts_remote_numa_total")})`,
    },
  }),
];

// A version that the device has not had in the day before, so that a long reboot hides no change.
const versions = (expr: string) => `group by (instance, device, firmware) (${expr})`;
const before = `${card.metric("device_info")}[1d] offset $__interval`;
const firmwareChanges = new dashboard.AnnotationQueryBuilder()
  .name("Firmware changes")
  .datasource(DATASOURCE)
  .enable(true)
  .iconColor("purple")
  .expr(
    `(${versions(card.metric("device_info"))} unless ${versions(`last_over_time(${before})`)}) ` +
      `and on (instance, device) last_over_time(${before})`,
  )
  .step("1m")
  .titleFormat("Firmware {{firmware}}")
  .textFormat(`{{instance}} ${CARD}`);

export const port = board("port", {
  description: "One node's ports against their ceilings and their own history.",
  subject: "instance",
  variables: { ...NODES, device: node.metric("port_info"), port: card.metric("port_info") },
  annotations: [firmwareChanges],
  rows: {
    State: [state],
    "Against the ceilings": againstCeilings,
    "Balance, pauses and drops": trouble,
    Signal: [signal],
    "Against the baseline": [
      [
        againstBaseline("bandwidth", "Bandwidth", lowest),
        againstBaseline("message_rate", "Message rate", lowest),
        againstBaseline("latency", "Round trip", highest),
      ],
    ],
    "PCIe and host": [pcie, host],
  },
});
