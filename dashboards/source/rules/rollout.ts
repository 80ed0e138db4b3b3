// A version whose nodes are slower than like nodes with another, or than they were before it came.
import { settings } from "../settings.js";
import { plainAlert, unlessKnown } from "./alert.js";
import { IN_ROLLOUT } from "./explained.js";
import { HARDWARE, PORT_HARDWARE } from "./outlier.js";
import { by, DEVICE, FLEET, hourly, NODE, on, PORT, record, relabel, remembered } from "./promql.js";
import { GOOD_AT } from "./regression.js";
import { BAD_RESULTS, BANDWIDTH, latest, recorded, SERIES } from "./results.js";
import { figure, found, ifFound, lookUp, value } from "./summary.js";
import { thresholdOf } from "./tunables.js";
import { byVersion, changes, COMPONENTS, SOFTWARE, VERSION_LABELS } from "./versions.js";

const { rollout, regression } = settings;
const LIMIT = thresholdOf("RdmaSlowRollout", rollout.share);
// Single nodes scatter, so one counts as slow from halfway to the limit.
const HALFWAY = `(1 + ${LIMIT}) / 2`;

// Only the same probe on the same hardware is compared. A node has a score for each kind of port in it.
const MODEL = [...FLEET, "machine", ...HARDWARE];
const KIND = [...MODEL, "probe", "path"];
const NAMESAKES = [...KIND, "device", "port"];
const SCORED = [...KIND, "instance"];
const GROUP = [...KIND, "component", "version"];
const VERSION = [...FLEET, "component", "version"];
const NODE_SERIES = [...NODE, "probe", "path"];

const LATEST = "port:rdmawatch_bandwidth:latest";
const OF_NAMESAKES = "instance:rdmawatch_bandwidth:of_namesakes";
const OF_BASELINE = "instance:rdmawatch_bandwidth:of_baseline";
const SCORES = "instance:rdmawatch_version:score";
const MEDIANS = "version:rdmawatch_score:median";
const NODE_GOOD_AT = "instance:rdmawatch_good_result:timestamp_seconds";
const FELL_WITH = "instance:rdmawatch_fell_with_version:ratio";
const SLOW = "version:rdmawatch_slow:ratio";
const SUSPECTED = "instance:rdmawatch_slow_version:ratio";
const CHOSEN = "instance:rdmawatch_slow_rollout:info";
const FAR_SLOWER_FROM = "port:rdmawatch_far_slower:first_result";

const ofNode = (ratio: string) => `quantile ${by(SCORED, ...VERSION_LABELS)} (0.5, ${ratio})`;
const eachVersion = (scores: string) =>
  `min ${by(GROUP, "instance")} (\n${byVersion((component) => `${scores}{${component}!=""}`)}\n)`;
const nodes = (scores: string) => `count ${by(GROUP)} (${scores})`;
const median = (scores: string) =>
  `(quantile ${by(GROUP)} (0.5, ${scores}) and ${nodes(scores)} >= ${rollout.leastNodes})`;

const scoreRecords = [
  record(
    LATEST,
    `max ${by(SERIES)} (${latest(BANDWIDTH)}
    ) * ${on(PORT)} group_left (${HARDWARE.join(", ")}) ${PORT_HARDWARE}
    * ${on(DEVICE)} group_left (machine, ${VERSION_LABELS.join(", ")}) topk ${by(DEVICE)} (1, ${SOFTWARE})`,
  ),
  record(
    OF_NAMESAKES,
    ofNode(`${LATEST}\n/ ${on(NAMESAKES)} group_left () quantile ${by(NAMESAKES)} (0.5, ${LATEST})`),
  ),
  record(OF_BASELINE, ofNode(`${LATEST}\n/ ${on(SERIES)} group_left () ${hourly(recorded("bandwidth", "baseline"))}`)),
  record(SCORES, eachVersion(OF_NAMESAKES)),
  record(MEDIANS, median(SCORES)),
];

// A node stays with the versions that came with its fall, so that a later, harmless one is not blamed too.
const fallen = `(${eachVersion(OF_BASELINE)} < ${HALFWAY})`;
const stillFallen = `${fallen} and ${hourly(FELL_WITH)}`;
const fallRecords = [
  record(
    NODE_GOOD_AT,
    `max ${by(NODE_SERIES)} (${GOOD_AT}{${BANDWIDTH.matchers[0]}}) unless ${on(NODE_SERIES)} ${OF_BASELINE} < ${HALFWAY}
    or ${hourly(NODE_GOOD_AT)} and ${on(NODE)} ${SOFTWARE}`,
  ),
  record(
    FELL_WITH,
    `${stillFallen}
    or ${on(SCORED)} ${fallen} and (
      0 * ${SCORES} + ${on(VERSION, "instance")} group_left () max ${by(VERSION, "instance")} (${changes()})
      >= ${on(NODE_SERIES)} group_left () ${NODE_GOOD_AT}
    )`,
  ),
];

const ofBest = (scores: string) =>
  `${scores} / ${on(KIND, "component")} group_left () max ${by(KIND, "component")} (${MEDIANS})`;
// A version that has been named stays so until it is halfway back.
const slow = (ratio: string) => `(
  ${ratio} < ${LIMIT}
  or ${ratio} < ${HALFWAY} and ${on(GROUP)} ${hourly(SLOW)}
)`;
const slowerThanOthers = `${slow(ofBest(MEDIANS))}
  and ${nodes(`${ofBest(SCORES)} < ${HALFWAY}`)} >= ${rollout.slowShare} * ${nodes(SCORES)}`;
const slowerThanBefore = `${slow(median(FELL_WITH))}
  and ${nodes(FELL_WITH)} >= ${rollout.fallenShare} * ${nodes(`${SCORES} and ${on(SCORED)} ${OF_BASELINE}`)}`;

// Each node chooses the slow version that most nodes have. So that the alert keeps its labels, ties go by the order
// of the components, and near ties to the version that has the alert.
const ACTIVE = 'ALERTS{alertname="RdmaSlowRollout"}';
const order = Object.values(COMPONENTS).map((name, index) => relabel(`vector(${index / 100})`, "component", name));
const reach = `(count ${by(VERSION)} (${SUSPECTED}) - on (component) group_left () (\n${order.join("\nor ")}\n))`;
const namingRecords = [
  record(
    SLOW,
    `${relabel(slowerThanOthers, "against", "others")}
    or ${on(GROUP)} ${relabel(slowerThanBefore, "against", "baseline")}`,
  ),
  record(
    SUSPECTED,
    unlessKnown(
      "RdmaSlowRollout",
      `min ${by(VERSION, "instance")} (0 * ${SCORES} + ${on(GROUP)} group_left () min ${by(GROUP)} (${SLOW}))`,
    ),
  ),
  record(
    CHOSEN,
    `group ${by(VERSION, "instance")} (topk ${by(NODE)} (1, 0 * ${SUSPECTED} + ${on(VERSION)} group_left () (
      ${reach} / ${rollout.tieShare} and ${on(VERSION)} ${ACTIVE}
      or ${reach}
    )))`,
  ),
];

const tied = `count by (component, version) (${SUSPECTED}{@fleet} and on (instance) ${CHOSEN}{@}) >= ${rollout.tieShare} * scalar(count(${CHOSEN}{@}))`;
const others = `count(group by (instance) (${OF_NAMESAKES}{@fleet} and ${on(KIND)} ${SLOW}{@,against="others"}) unless on (instance) ${CHOSEN}{@})`;
const rolloutAlert = plainAlert(
  "RdmaSlowRollout",
  "alerts.md#a-slow-roll-out",
  `${value("count")} nodes with {{ range $i, $s := ${lookUp(tied, VERSION)} | sortByLabel "component" }}{{ if $i }} and
  {{ end }}{{ $s.Labels.component }} {{ $s.Labels.version }}{{ end }}
  are ${figure(`100 - 100 * min(${SLOW}{@})`, VERSION, "count")}% slower
  than ${ifFound(others, VERSION, `the other ${found("count")}`, "before")}.`,
  `count ${by(VERSION)} (${CHOSEN}) >= ${rollout.leastNodes}`,
);

// A port that is far slower than the rest keeps its own alerts, once it has been so for several results.
const AFFECTED = "port:rdmawatch_bandwidth:in_slow_rollout";
const farSlower = `group ${by(SERIES)} (
  ${AFFECTED} < ${on(NAMESAKES)} group_left ()
  ${rollout.ownFaultShare} * quantile ${by(NAMESAKES)} (0.5, ${AFFECTED})
)`;
const quietRecords = [
  record(AFFECTED, `${LATEST} and ${on(NODE)} (${CHOSEN} and ${on(VERSION)} ${ACTIVE}) and ${on(MODEL)} ${SLOW}`),
  record(
    FAR_SLOWER_FROM,
    `(${remembered(FAR_SLOWER_FROM)} or ${BAD_RESULTS} > 0) and ${farSlower}
    or 0 * ${remembered(FAR_SLOWER_FROM)}`,
  ),
  record(
    IN_ROLLOUT,
    `group ${by(PORT)} (${AFFECTED}) unless ${on(PORT)} (
      ${farSlower} unless ${BAD_RESULTS} < ${FAR_SLOWER_FROM} + ${regression.results - 1}
    )`,
  ),
];

export const rolloutRules = [...scoreRecords, ...fallRecords, ...namingRecords, rolloutAlert, ...quietRecords];
