// A restart drops the exporter's figures, and the findings that come from them. These rules keep an alert that is
// firing from clearing until there is new evidence.
import { type AlertName, settings } from "../settings.js";
import { SILENCED } from "./alert.js";
import { by, firing, type Labels, metric, minutes, NODE, on, PATH, PORT, record, select } from "./promql.js";
import { configured } from "./tunables.js";

/** Bulk probes take the peers in turn, with a tenth of jitter. One more interval is slack. */
export const FRESH_SECONDS = (settings.peers + 1) * settings.probeIntervalMinutes * 60;

export const INTERVAL = configured("probe.interval", settings.probeIntervalMinutes * 60, "seconds");
const FRESH = `(${configured("peer.count", settings.peers)} + 1) * ${INTERVAL}`;

const SILENCE_END = metric("silence_end_timestamp_seconds");
const UNSEEN = "instance:rdmawatch_unseen:info";
// Alerts use this and not its record, which another group could read a minute late, and so clear them.
const IS_UNSEEN = `(max_over_time(${select("up")}[${settings.restartGrace}]) == 1
  unless ${on(NODE)} ${metric("build_info")})`;
// UNTESTED is a record, so this bridges its first evaluation.
const JUST_STARTED = `${select("process_start_time_seconds")} > time() - ${minutes(2)}`;
const UNTESTED = "port:rdmawatch_untested:info";

export const fresh = (...matchers: string[]) =>
  `${metric("probe_last_run_timestamp_seconds", ...matchers)} > time() - ${FRESH}`;

export const holdRecords = [
  record(UNSEEN, `group ${by(NODE)} ${IS_UNSEEN}`),
  record(
    SILENCED,
    `group ${by(PORT, "cause")} (
      ${SILENCE_END}
      or last_over_time(${SILENCE_END}[${settings.restartGrace}]) > time() and ${on(NODE)} ${UNSEEN}
    )`,
  ),
  // Up, but with no recent round (a job has the card), or with peers still to try since a restart.
  record(
    UNTESTED,
    `group ${by(PORT)} (
      (${metric("port_up")} == 1 and ${on(NODE)} ${metric("probes_enabled")} == 1)
      unless ${on(PORT)} ${fresh('probe="read"')}
      or
      (${metric("probe_last_attempt_timestamp_seconds")}
      and ${on(NODE)} ${select("process_start_time_seconds")} > time() - ${FRESH})
      unless ${on(PATH)} ${fresh('probe="read"')}
    )`,
  ),
];

/** `expr`, and what is firing on a node whose exporter has just gone silent. */
export const heldOverRestart = (name: AlertName, labels: Labels, expr: string) =>
  `group ${by(labels)} (
    ${expr}
  )
  or ${firing(name, labels)} and ${on(NODE)} ${IS_UNSEEN}`;

/** The same, and what is firing on a port that has not been probed again. */
export const heldUntilProbed = (name: AlertName, labels: Labels, expr: string) =>
  `${heldOverRestart(name, labels, expr)}
  or ${firing(name, labels)} and ${on(labels.filter((label) => PORT.includes(label)))} ${UNTESTED}
  or ${firing(name, labels)} and ${on(NODE)} ${JUST_STARTED}`;
