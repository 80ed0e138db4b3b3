// A port against its own history, and against like ports of the fleet.
import { type AlertName, settings } from "../settings.js";
import { alert } from "./alert.js";
import { fresh, heldUntilProbed } from "./holds.js";
import { BLAMED } from "./peers.js";
import { by, DEVICE, FLEET, hourly, metric, on, PATH, PEER, PORT, record, relabel } from "./promql.js";
import { bandwidth, figure, label, last, THE_PORT } from "./summary.js";
import { thresholdOf } from "./tunables.js";

const { baseline, regression, outlier } = settings;

// `path` is loopback or peers. No history names a peer, so none ends when the peers change.
const SERIES = [...PORT, "probe", "path"];
const HARDWARE = ["board_id", "speed", "lanes", "slot"];
const KIND = [...FLEET, ...HARDWARE, "probe", "path"];

export type Figure = "bandwidth" | "message_rate" | "latency";
export const recorded = (name: Figure, what: "best" | "hourly" | "baseline") => `port:rdmawatch_${name}:${what}`;
export const LIKE_PORTS = "port:rdmawatch_bandwidth:like_ports";
const PORT_HARDWARE = "port:rdmawatch_hardware:info";

type Selecting = (matchers: string) => string;

interface Measure {
  name: Figure;
  alert: AlertName;
  higherIsBetter: boolean;
  /** The results that say something about this port. */
  results: string;
  /** `now` gives the figure for some matchers, and `usual` names the baseline. */
  regressed: (now: Selecting, usual: string) => string;
  show: (expr: string) => string;
}

const recent = (name: string, ...matchers: string[]) =>
  `${metric(name, ...matchers)}\nand ${on(PATH, "probe")} ${fresh(...matchers)}`;
const fell = (name: AlertName) => (now: Selecting, usual: string) =>
  `${now("")} < ${thresholdOf(name, regression.rateShare)} * ${hourly(usual)}`;
const LARGE = 'probe=~"write|read"';

const measures: Measure[] = [
  {
    name: "bandwidth",
    alert: "RdmaBandwidthRegression",
    higherIsBetter: true,
    results: `${recent("probe_bandwidth_bytes_per_second", LARGE)}
      unless ${metric("probe_expected_bytes_per_second", LARGE, 'peer!="loopback"')} < ${on(PORT)} group_left ()
      ${regression.slowerPeerShare} * min ${by(PORT)} (${metric("ceiling_bytes_per_second")})`,
    regressed: fell("RdmaBandwidthRegression"),
    show: (expr) => bandwidth(expr, SERIES),
  },
  {
    name: "message_rate",
    alert: "RdmaMessageRateRegression",
    higherIsBetter: true,
    // With a peer it depends on the distance and on the other card.
    results: recent("probe_messages_per_second", 'probe=~"message_rate|message_rate_plain"', 'peer="loopback"'),
    regressed: fell("RdmaMessageRateRegression"),
    show: (expr) => `${figure(expr, SERIES, "number")} messages/s`,
  },
  {
    name: "latency",
    alert: "RdmaLatencyRegression",
    higherIsBetter: false,
    results: `${recent("probe_median_round_trip_seconds", 'probe="latency"')}
      unless ${on(PORT)} ${metric("port_utilization_ratio")} > ${regression.idleShare}`,
    regressed: (now, usual) =>
      Object.entries(regression.latencySlackSeconds)
        .map(([path, slack]) => {
          const before = hourly(`${usual}{path="${path}"}`);
          return `${now(`{path="${path}"}`)} > ${thresholdOf("RdmaLatencyRegression", regression.latencyFactor)} * ${before}\n> ${slack} + ${before}`;
        })
        .join("\nor "),
    show: (expr) => figure(expr, SERIES, "time"),
  },
];

// The best peer shows what this port can do; one slow peer is that peer's fault.
function best({ name, higherIsBetter, results }: Measure) {
  const own = `\n${results}\nunless ${on(PEER)} ${BLAMED}`;
  const withPath = relabel(relabel(own, "path", "peers"), "path", "loopback", "peer", "loopback");
  return record(recorded(name, "best"), `${higherIsBetter ? "max" : "min"} ${by(SERIES)} (${withPath}\n)`);
}

// Hours that count as a regression stay out of the history, so they cannot become the norm.
function history({ name, higherIsBetter, regressed }: Measure) {
  const median: Selecting = (matchers) => `quantile_over_time(0.5, ${recorded(name, "best")}${matchers}[1h])`;
  const hours = `${recorded(name, "hourly")}[${baseline.window}]`;
  return [
    record(
      recorded(name, "hourly"),
      `${median("")} unless (
        ${regressed(median, recorded(name, "baseline"))}
      )`,
    ),
    record(
      recorded(name, "baseline"),
      `quantile_over_time(${higherIsBetter ? baseline.quantile : 1 - baseline.quantile}, ${hours})
      and count_over_time(${hours}) >= ${baseline.leastHours}`,
    ),
  ];
}

const WHERE = `{{ if eq $labels.path "loopback" }}in loopback{{ else }}with its best peer{{ end }}`;
// A job can keep a port from being probed, and its alert firing, for days.
const lastBest = (name: Figure) => `last_over_time(${recorded(name, "best")}{@}[${baseline.window}])`;

function judge({ name, alert: alertName, regressed, show }: Measure) {
  const now: Selecting = (matchers) => recorded(name, "best") + matchers;
  return alert(
    alertName,
    "alerts.md#regression",
    `${THE_PORT}: ${label("probe")} ${WHERE} is ${show(lastBest(name))};
    its baseline is ${show(hourly(`${recorded(name, "baseline")}{@}`))}.`,
    heldUntilProbed(alertName, SERIES, regressed(now, recorded(name, "baseline"))),
  );
}

// topk leaves one series on the right of a join while an old pod's and a new pod's overlap.
const one = (labels: string[], expr: string) => `topk ${by(labels)} (1, ${expr})`;
const slots = relabel(metric("pcie_link_info", 'link="0"'), "slot", "$1", "upper_capable", "(.*)");
const withCard = (expr: string, name: string, card: string) =>
  `${expr}\n* ${on(DEVICE)} group_left (${name}) ${one(DEVICE, card)}`;
// Only NVIDIA's cards have a board_id.
const boards = `${relabel(metric("device_model_info"), "board_id", "$1", "model", "(.*)")}
  or ${on(DEVICE)} ${metric("device_info")}`;
const described = withCard(metric("port_info"), "board_id", boards);
const BANDWIDTH = recorded("bandwidth", "best");
const withHardware = `${BANDWIDTH} * ${on(PORT)} group_left (${HARDWARE.join(", ")}) ${PORT_HARDWARE}`;
const KIND_MEDIAN = "hardware:rdmawatch_bandwidth:median";

const fleet = [
  record(
    PORT_HARDWARE,
    `topk ${by(PORT)} (1, group ${by(PORT, ...HARDWARE)} (
      ${withCard(described, "slot", slots)}
      or ${on(PORT)} ${described}
    ))`,
  ),
  record(
    KIND_MEDIAN,
    `quantile ${by(KIND)} (0.5, ${withHardware})
    and count ${by(KIND)} (${withHardware}) >= ${outlier.leastPorts}`,
  ),
  // A ratio, so that the dashboards can rank by it.
  record(LIKE_PORTS, `max ${by(SERIES)} ((${withHardware})\n/ ${on(KIND)} group_left () ${KIND_MEDIAN})`),
  alert(
    "RdmaFleetOutlier",
    "alerts.md#outlier",
    `${THE_PORT}: ${label("probe")} ${WHERE} is ${bandwidth(lastBest("bandwidth"), SERIES)},
    ${figure(last(LIKE_PORTS), SERIES, "share")} of the median of like ports.`,
    heldUntilProbed("RdmaFleetOutlier", SERIES, `${LIKE_PORTS} < ${thresholdOf("RdmaFleetOutlier", outlier.share)}`),
  ),
];

export const regressionRules = [...measures.map(best), ...measures.map(judge), ...fleet];
export const regressionHistory = measures.flatMap(history);
