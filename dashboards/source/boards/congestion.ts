// Graphs add up the chosen nodes, and tables name the worst ports, so that this works for one node or all.
import { aggregateOf, type Counter, nodeRate, type PriorityCounter, priorityRate } from "../rules/graphs.js";
import { settings } from "../settings.js";
import { board, NODES, scope } from "./board.js";
import { graph, PER_SECOND, type Unit } from "./panels.js";
import { rootsOfCongestion } from "./roots.js";
import { list } from "./tables.js";

const nodes = scope("instance");
const { metric, rate } = scope("instance", "device");
const total = (counter: Counter) => `${aggregateOf(counter)}(${nodes.mean(nodeRate(counter))})`;

const worst = (title: string, what: string, unit: Unit, counter: string) =>
  list({
    title,
    description: `The 10 ports with the most ${what} now.`,
    unit,
    expr: `topk(10, ${rate(`port_${counter}_total`)} > 0)`,
    columns: ["instance", "device", "port"],
    value: { name: "Rate", worst: "highest" },
    empty: "None",
  });

const byPriority = (counter: PriorityCounter) =>
  `${aggregateOf(counter)} by (priority) (${nodes.mean(priorityRate(counter))})`;

type Direction = "receive" | "transmit";

const traffic = (title: string, direction: Direction) =>
  graph({
    title,
    description: "All traffic on the wire. RDMA should be on a priority that has PFC on.",
    unit: "bps",
    lines: { "priority {{priority}}": `8 * ${byPriority(`${direction}_bytes`)}` },
  });

const pauses = (title: string, meaning: string, direction: Direction) =>
  graph({
    title,
    description: `The share of time on the most paused port. ${meaning} "Any" includes global pauses.`,
    unit: "percentunit",
    lines: {
      "priority {{priority}}": byPriority(`${direction}_pause_seconds`),
      any: total(`${direction}_pause_seconds`),
    },
    limits: { alert: `vector(${settings.congestion.pauseShare})` },
  });

const drops = [
  graph({
    title: "Discards",
    description: "Packets that the ports dropped, mostly for lack of buffer.",
    unit: PER_SECOND,
    lines: { arriving: total("receive_discards"), outgoing: total("transmit_discards") },
  }),
  graph({
    title: "Loss",
    description: "Sequence errors, timeouts and retransmissions: packets lost anywhere on the path.",
    unit: PER_SECOND,
    lines: {
      "loss events": total("loss_events"),
      "of those, timeouts": total("timeouts"),
      "out of retries": total("retries_exceeded"),
    },
  }),
  graph({
    title: "Physical errors",
    description: "Symbol, CRC and uncorrected FEC errors, and times a link went down.",
    unit: PER_SECOND,
    lines: { errors: total("physical_errors"), "link downs": total("link_downs") },
  }),
];

const priorities = [
  graph({
    title: "Discards by priority",
    description: "Arriving packets dropped for lack of buffer. A lossless priority should have none.",
    unit: PER_SECOND,
    lines: { "priority {{priority}}": byPriority("receive_discards") },
    empty: "None",
  }),
  list({
    title: "Lossless priorities",
    description: "How many ports have each set of PFC priorities. An odd one out is misconfigured.",
    unit: "none",
    expr: `count by (pfc) (${metric("netdev_settings_info", 'pfc!=""')})`,
    columns: ["pfc"],
    value: { name: "Ports", worst: "highest" },
  }),
];

const signals = [
  graph({
    title: "ECN and CNP",
    description: "Marks that arrive, notifications sent in answer, and those acted on. Some are normal under load.",
    unit: PER_SECOND,
    lines: {
      "ECN marks": total("ecn_marked_packets"),
      "CNPs sent": total("cnp_sent"),
      "CNPs handled": total("cnp_handled"),
    },
  }),
  graph({
    title: "Pause frames",
    description: "Frames of all priorities, and the times a card reported unbroken pausing.",
    unit: PER_SECOND,
    lines: {
      received: total("receive_pause_frames"),
      sent: total("transmit_pause_frames"),
      storms: total("pause_storms"),
    },
  }),
  graph({
    title: "Waiting for credit",
    description: "InfiniBand's port_xmit_wait: ticks with data to send and no credit.",
    unit: PER_SECOND,
    lines: { ticks: total("transmit_wait_ticks") },
  }),
];

export const congestion = board("congestion", {
  description: "Where packets are dropped or held back, by priority. The choice of devices holds for the tables.",
  variables: { ...NODES, device: nodes.metric("port_info") },
  rows: {
    Roots: [
      [
        rootsOfCongestion(nodes.select),
        worst("Most paused", "time paused by the switch", "percentunit", "receive_pause_seconds"),
      ],
    ],
    Drops: [
      drops,
      [
        worst("Most discards", "discards of arriving packets", PER_SECOND, "receive_discards"),
        worst("Most loss", "loss events", PER_SECOND, "loss_events"),
        worst("Most physical errors", "physical errors", PER_SECOND, "physical_errors"),
      ],
    ],
    "By priority": [
      [traffic("Received by priority", "receive"), traffic("Sent by priority", "transmit")],
      [
        pauses("Paused by the switch", "The fabric or a receiver is full.", "receive"),
        pauses("Pausing the switch", "The host takes data too slowly.", "transmit"),
      ],
      priorities,
    ],
    Congestion: [
      signals,
      [
        worst("Most ECN marks", "marked packets", PER_SECOND, "ecn_marked_packets"),
        worst("Most pausing", "time spent pausing the switch", "percentunit", "transmit_pause_seconds"),
        worst("Most waiting", "ticks of port_xmit_wait", PER_SECOND, "transmit_wait_ticks"),
      ],
    ],
  },
});
