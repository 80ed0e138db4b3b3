// Graphs add up the chosen ports, and tables name the worst, so that this works for one port or all.
import { settings } from "../settings.js";
import { board, scope } from "./board.js";
import { graph, list, type Unit } from "./panels.js";

const { metric, rate } = scope("device");
const total = (name: string) => `sum(${rate(`${name}_total`)})`;

const worst = (title: string, what: string, unit: Unit, counter: string) =>
  list({
    title,
    description: `The 10 ports with the most ${what} now.`,
    unit,
    expr: `topk(10, ${rate(`port_${counter}_total`)} > 0)`,
    columns: ["instance", "device", "port"],
    value: { name: "rate", worst: "highest" },
    empty: "None",
  }).height(8);

// Each vendor has its own name for a counter, and a port has only one of them.
const byPriority = (aggregate: string, ...names: string[]) =>
  `${aggregate} by (priority) (${names.map((name) => rate(`ethtool_${name}_total`)).join(" or ")})`;

const traffic = (title: string, side: "rx" | "tx") =>
  graph({
    title,
    description: "All traffic on the wire. RDMA should be on a priority that has PFC on.",
    unit: "bps",
    lines: { "priority {{priority}}": `8 * ${byPriority("sum", `${side}_prio_bytes`, `${side}_vlan_prio_bytes`)} > 0` },
  });

const pauses = (title: string, meaning: string, side: "rx" | "tx", direction: string) =>
  graph({
    title,
    description: `The share of time on the most paused port. ${meaning} "Any" includes global pauses.`,
    unit: "percentunit",
    lines: {
      "priority {{priority}}": byPriority("max", `${side}_prio_pause_seconds`, `pfc_pri_${side}_seconds`),
      any: `max(${rate(`port_${direction}_pause_seconds_total`)})`,
    },
    limits: { alert: `${settings.congestion.pauseShare} * group(${metric("port_up")})` },
  });

const drops = [
  graph({
    title: "Discards",
    description: "Packets that the ports dropped, mostly for lack of buffer.",
    unit: "pps",
    lines: { arriving: total("port_receive_discards"), outgoing: total("port_transmit_discards") },
  }),
  graph({
    title: "Loss",
    description: "Sequence errors, timeouts and retransmissions: packets lost anywhere on the path.",
    unit: "cps",
    lines: {
      "loss events": total("port_loss_events"),
      "of those, timeouts": total("port_timeouts"),
      "out of retries": total("port_retries_exceeded"),
    },
  }),
  graph({
    title: "Physical errors",
    description: "Symbol, CRC and uncorrected FEC errors, and times a link went down.",
    unit: "cps",
    lines: { errors: total("port_physical_errors"), "link downs": total("port_link_downs") },
  }),
];

const priorities = [
  graph({
    title: "Discards by priority",
    description: "Arriving packets dropped for lack of buffer. A lossless priority should have none.",
    unit: "pps",
    lines: { "priority {{priority}}": `${byPriority("sum", "rx_prio_discards")} > 0` },
  }),
  list({
    title: "Lossless priorities",
    description: "How many ports have each set of PFC priorities. An odd one out is misconfigured.",
    unit: "none",
    expr: `count by (pfc) (${metric("netdev_settings_info", 'pfc!=""')})`,
    columns: ["pfc"],
    value: { name: "ports", worst: "highest" },
  }).height(8),
];

const signals = [
  graph({
    title: "ECN and CNP",
    description: "Marks that arrive, notifications sent in answer, and those acted on. Some are normal under load.",
    unit: "pps",
    lines: {
      "ECN marks": total("port_ecn_marked_packets"),
      "CNPs sent": total("port_cnp_sent"),
      "CNPs handled": total("port_cnp_handled"),
    },
  }),
  graph({
    title: "Pause frames",
    description: "Frames of all priorities, and the times a card reported unbroken pausing.",
    unit: "cps",
    lines: {
      received: total("port_receive_pause_frames"),
      sent: total("port_transmit_pause_frames"),
      storms: total("port_pause_storms"),
    },
  }),
  graph({
    title: "Waiting for credit",
    description: "InfiniBand's port_xmit_wait: ticks with data to send and no credit.",
    unit: "cps",
    lines: { ticks: total("port_transmit_wait_ticks") },
  }),
];

export const congestion = board("congestion", {
  description: "Where packets are dropped or held back, by priority.",
  variables: { device: scope().metric("port_info") },
  rows: {
    Drops: [
      drops,
      [
        worst("Most discards", "discards of arriving packets", "pps", "receive_discards"),
        worst("Most loss", "loss events", "cps", "loss_events"),
        worst("Most physical errors", "physical errors", "cps", "physical_errors"),
      ],
    ],
    "By priority": [
      [traffic("Received by priority", "rx"), traffic("Sent by priority", "tx")],
      [
        pauses("Paused by the switch", "The fabric or a receiver is full.", "rx", "receive"),
        pauses("Pausing the switch", "The host takes data too slowly.", "tx", "transmit"),
      ],
      priorities,
    ],
    Congestion: [
      signals,
      [
        worst("Most ECN marks", "marked packets", "pps", "ecn_marked_packets"),
        worst("Most paused", "time paused by the switch", "percentunit", "receive_pause_seconds"),
        worst("Most pausing", "time spent pausing the switch", "percentunit", "transmit_pause_seconds"),
        worst("Most waiting", "ticks of port_xmit_wait", "cps", "transmit_wait_ticks"),
      ],
    ],
  },
});
