// Pauses on one port, and storms of them.
import { settings } from "../settings.js";
import { alert, plainAlert, SILENCED, unlessKnown } from "./alert.js";
import { STUCK } from "./explained.js";
import { by, finding, FLEET, metric, NODE, on, PORT, rate, record, relabel } from "./promql.js";
import { figure, someNodes, THE_PORT, value } from "./summary.js";
import { thresholdOf } from "./tunables.js";
import { reachedBy } from "./workloads.js";

const { congestion } = settings;

export const PAUSE_LIMIT = thresholdOf("RdmaPaused", congestion.pauseShare, "pause_share");

export const paused = (window: string, share: string) =>
  ["receive", "transmit"]
    .map((direction) =>
      relabel(`${rate(`port_${direction}_pause_seconds_total`, window)} >= ${share}`, "direction", direction),
    )
    .join("\nor ");

export const blaming = (cause: string, blame: string, ...matchers: string[]) =>
  metric("finding_blame", `cause="${cause}"`, `blame=~"${blame}"`, ...matchers);

/** Ports where the exporter sees only flow control at work, as under an all-to-all. */
export const AT_WORK = `(${finding("congestion", 'severity="info"')}
  unless ${on(PORT)} ${finding("congestion", 'severity!="info"')})`;

/** A silence turns a finding into info, but the root still explains its victims. */
export const silencedRoots = (cause: string) =>
  `(${blaming(cause, "host|peer", 'severity="info"')} and ${on(NODE, "cause")} ${SILENCED})`;

// A storm's root is critical unless it is silenced.
const stormRoots = `last_over_time(${blaming("pause_storm", "host")}[${congestion.window}])`;
const stuck = `group ${by(PORT)} (${blaming("pause_storm", "fabric", 'severity!="info"')})`;
const rootless = `(${stuck} unless ${reachedBy(stormRoots, stuck)})`;

// One stuck port with no root keeps its own alert.
const stuckRecord = record(
  STUCK,
  `${relabel(reachedBy(stormRoots, stuck), "root", "known")}
  or ${relabel(`${rootless}\nand ${on(FLEET)} count ${by(FLEET)} (${rootless}) > 1`, "root", "unknown")}`,
);

const pauseShare = (direction: string) =>
  figure(`max(rate(rdmawatch_port_${direction}_pause_seconds_total{@}[${congestion.stormWindow}]))`, PORT, "share");

// The exporter calls it congestion while data still flows, as to a receiver that is only slow.
const storming = unlessKnown(
  "RdmaPauseStorm",
  `group ${by(PORT)} (
    (${paused(congestion.stormWindow, thresholdOf("RdmaPauseStorm", congestion.stormShare, "pause_storm_share"))})
    unless ${on(PORT)} ${finding("congestion")}
    or increase(${metric("port_pause_storms_total")}[${congestion.countedStormWindow}]) > 0
  )`,
);

const STORMING = "port:rdmawatch_in_storm:info";
export const stormRecords = [stuckRecord, record(STORMING, storming)];

export const pauseAlerts = [
  alert(
    "RdmaPaused",
    "congestion",
    `${THE_PORT} {{ if eq $labels.direction "receive" }}is paused by{{ else }}pauses{{ end }} the switch
    ${value("share")} of the time.`,
    `(${paused(congestion.window, PAUSE_LIMIT)})\nunless ${on(PORT)} ${AT_WORK}`,
  ),
  plainAlert(
    "RdmaPauseStorm",
    "pause_storm",
    `{{ if $labels.instance }}${THE_PORT} is in a pause storm: it is paused ${pauseShare("receive")} of the time,
    and pauses the switch ${pauseShare("transmit")}.{{ else }}A pause storm that no watched host sends has stopped
    ${value("count")} ports, on ${someNodes(`${STUCK}{@,root="unknown"}`, FLEET)}.{{ end }}`,
    `${STORMING}
    or count ${by(FLEET)} (
      ${STORMING}
      and ${on(PORT)} ${STUCK}{root="unknown"}
    )`,
  ),
];
