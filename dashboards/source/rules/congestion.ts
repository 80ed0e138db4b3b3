// One alert for each incident of congestion. The exporter's `blame` says which ports are roots and which are victims.
import { settings } from "../settings.js";
import { plainAlert, unlessKnown } from "./alert.js";
import { HELD_UP, IN_INCAST, IN_NOTIFIED_INCAST, SPREAD_TO } from "./explained.js";
import { DOUBTS, LINK, SUSPECT } from "./fabric.js";
import { AT_WORK, blaming, PAUSE_LIMIT, paused, silencedRoots } from "./pauses.js";
import { admitted } from "./peers.js";
import { by, finding, firing, FLEET, type Labels, metric, NODE, on, PORT, record, relabel } from "./promql.js";
import { figure, ifFound, names, someNodes, THE_PORT } from "./summary.js";
import { configured } from "./tunables.js";
import { reachedBy, workingWith, WORKLOADS } from "./workloads.js";

const { window, handover, mostRoots, pauseShare } = settings.congestion;

export const PARTS = "port:rdmawatch_congestion:info";
const INCIDENTS = "cause:rdmawatch_congestion:info";
const CAUSE = [...FLEET, "cause"];
const INCIDENT = [...PORT, "cause"];

const ROOTS = `${PARTS}{blame!="fabric"}`;
const VICTIMS = `${PARTS}{blame="fabric"}`;
const INCAST = `${PARTS}{blame="peer"}`;

const FINDINGS = blaming("congestion", "host|peer|fabric", 'severity="warning"');
const overLimit = `(${paused(window, PAUSE_LIMIT)})`;
const tolerated = `(
  (${paused(window, configured("thresholds.pause_share", pauseShare))})
  unless ${on(PORT)} ${overLimit}
)`;

// A finding counts for as long as RdmaPaused still sees its pauses, or that alert could come first.
const parts = `group ${by(PORT, "blame")} (
  ${FINDINGS}
  or ${on(PORT)} last_over_time(${FINDINGS}[${window}]) and ${on(PORT)} ${overLimit}
  unless ${on(PORT)} ${AT_WORK}
) unless ${on(PORT)} ${tolerated}`;

const DELAYED = `${DOUBTS}{symptom="delay"}`;
const sendingToIncast = `(${metric("finding", 'cause=~"path_loss|path_slow"')} and ${admitted(INCAST)})`;
const behindFullLink = `(${DELAYED} and ${on(LINK)} ${SUSPECT} unless ${on(LINK)} ${SPREAD_TO})`;
const STORMS = finding("pause_storm");

const withCause = relabel(relabel(ROOTS, "cause", "slow_receiver"), "cause", "incast", "blame", "peer");
const rootNodes = `count ${by(CAUSE)} (group ${by(NODE, "cause")} (${withCause}))`;
// Roots that share an alert go on sharing it as they get fewer.
const shared = `(
  ${rootNodes} > ${mostRoots}
  or ${rootNodes} and ${on(CAUSE)} ALERTS{alertname="RdmaCongestion", instance=""}
)`;
const unexplained = `${VICTIMS} unless ${reachedBy(ROOTS, VICTIMS)}\nunless ${on(PORT)} ${HELD_UP}`;

export const congestionRecords = [
  record(PARTS, unlessKnown("RdmaPaused", parts)),
  record(IN_INCAST, `group ${by(PORT)} (\n${INCAST}\nor ${workingWith(INCAST)}\nor ${sendingToIncast}\n)`),
  record(IN_NOTIFIED_INCAST, `${IN_INCAST} and ${on(FLEET)} ${firing("RdmaCongestion", CAUSE)}`),
  record(
    SPREAD_TO,
    `count ${by(LINK)} (
      ${reachedBy(`(${ROOTS} or ${STORMS} or ${silencedRoots("congestion")})`, DELAYED)}
      or ${DOUBTS} and ${on(PORT)} ${sendingToIncast}
    ) > count ${by(LINK)} (${DOUBTS}) / 2`,
  ),
  record(
    HELD_UP,
    `group ${by(PORT)} (${reachedBy(`(${STORMS} or ${silencedRoots("congestion")} or ${behindFullLink})`, VICTIMS)})`,
  ),
  record(
    INCIDENTS,
    `group ${by(INCIDENT)} (
      ${withCause} unless ${on(CAUSE)} ${shared}
      or ${shared}
      or ${relabel(`group ${by(FLEET)} (\n${unexplained}\n)`, "cause", "unknown")}
    )`,
  ),
];

// The alert outlasts its records, so the summary reads them as far back.
const lately = (matchers: string) => `last_over_time(${PARTS}{${matchers}}[${window}])`;
const victims = lately('@fleet,blame="fabric"');
const workloadsOf = (ports: string) => `(${WORKLOADS}{@fleet} and ${on(PORT)} ${ports})`;
const count = (ports: string, labels: Labels) =>
  figure(`count(group ${by(PORT)} (${ports})) or vector(0)`, labels, "count");

function effects(roots: string, labels: Labels) {
  const colleagues = `(${WORKLOADS}{@fleet} and on (workload) ${workloadsOf(roots)})`;
  const drivers = ` In use by ${names(workloadsOf(roots), "workload", labels)}.`;
  return `Other ports that suffer: ${count(`${victims} and on (device) ${roots} or ${victims} and ${on(PORT)} ${colleagues}`, labels)}.${ifFound(workloadsOf(roots), labels, drivers)}`;
}

function rooted(blame: string, ofOne: string, ofMany: string) {
  const roots = lately(`@fleet,blame="${blame}"`);
  return `{{ if $labels.instance }}${THE_PORT} ${ofOne}. ${effects(lately(`@,blame="${blame}"`), PORT)}{{ else }}${count(roots, FLEET)}
  ports ${ofMany}, on ${someNodes(roots, FLEET)}. ${effects(roots, FLEET)}{{ end }}`;
}

const rootless = `(${victims} unless on (device) ${lately('@fleet,blame!="fabric"')})`;
const SUMMARY = [
  '{{ if eq $labels.cause "slow_receiver" }}',
  rooted("host", "is a slow receiver, and holds up the fabric", "are slow receivers"),
  '{{ else if eq $labels.cause "incast" }}',
  rooted("peer", "is the target of incast: its senders offer more than its link carries", "are targets of incast"),
  "{{ else }}",
  `Congestion with no known root holds up ${someNodes(rootless, FLEET)}. Ports that suffer: ${count(rootless, FLEET)}.`,
  "{{ end }}",
].join("");

export const congestionAlerts = [
  plainAlert(
    "RdmaCongestion",
    "alerts.md#congestion",
    SUMMARY,
    // It goes on inhibiting until the victims' windows are empty, or until the alert that replaces it fires.
    `${INCIDENTS}
    or ${firing("RdmaCongestion", INCIDENT)} and (
      last_over_time(${INCIDENTS}[${window}])
      or last_over_time(${INCIDENTS}[${handover}])
      and ${on(FLEET)} ALERTS{alertname="RdmaCongestion", alertstate="pending"}
    )`,
  ),
];
