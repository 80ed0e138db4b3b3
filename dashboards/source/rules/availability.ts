// Is each port up and as fast as before, and is it still being watched?
import { causes, thresholds } from "../diagnosis.js";
import { settings } from "../settings.js";
import { alert, plainAlert } from "./alert.js";
import { heldOverRestart, heldUntilProbed, INTERVAL } from "./holds.js";
import { by, DEVICE, finding, firing, hourly, metric, NODE, on, PORT, record, relabel, select } from "./promql.js";
import {
  bandwidth,
  bandwidthOr,
  figure,
  label,
  last,
  names,
  THE_DEVICE,
  THE_NODE,
  THE_PORT,
  THE_SUBJECT,
  value,
} from "./summary.js";
import { linkAlert } from "./switches.js";
import { configured, thresholdOf } from "./tunables.js";

const { link, stale } = settings;
const FLAP_WINDOW = configured("thresholds.flap_window", link.flapWindow, "range");
const SLOW_FLAP_WINDOW = configured("thresholds.slow_flap_window", link.slowFlapWindow, "range");
const QUIET = configured("thresholds.flap_window", link.quiet, "range", thresholds.quiet_flap_windows);
const SLOW_FLAPS = configured("thresholds.slow_flaps", link.slowFlaps.toFixed(1), "decimal");

const USUAL_RATE = "port:rdmawatch_rate:usual";
const USUAL_PORTS = "instance:rdmawatch_ports_up:usual";

const UP = `${metric("port_up")} == 1`;
const UNUSED = `${on(PORT)} ${metric("port_unused")}`;
// Virtual functions come and go with the jobs.
const rates = `max ${by(PORT)} (${metric("port_rate_bytes_per_second")} and ${UP})
  unless ${on(DEVICE)} ${metric("device_info", 'function="virtual"')}`;
const RATE = "port:rdmawatch_rate:now";

export const availabilityHistory = [
  record("port:rdmawatch_rate:hourly", `max_over_time(${RATE}[1h])`),
  record(USUAL_RATE, `max_over_time(port:rdmawatch_rate:hourly[${link.memory}])`),
  record("instance:rdmawatch_ports_up:hourly", `count ${by(NODE)} (${RATE})`),
  record(USUAL_PORTS, `max_over_time(instance:rdmawatch_ports_up:hourly[${link.memory}])`),
];

const portsUp = figure("sum(rdmawatch_port_up{@}) or vector(0)", NODE, "count");
const wanted =
  `(max(${last("rdmawatch_port_configured_rate_bytes_per_second")}) or ` +
  `max(${hourly(`${USUAL_RATE}{@}`)} > ${RATE}{@}))`;

// Not every driver counts link downs. `increase` extrapolates, so rounding up could make one down two.
const downs = (window: string, least: string) =>
  `(
    max ${by(PORT)} (floor(increase(${metric("port_link_downs_total")}[${window}]))) >= ${least}
    or max ${by(PORT)} (resets(${metric("port_up")}[${window}])) >= ${least}
  )`;

const linkRules = [
  record(RATE, rates),
  ...linkAlert(
    "RdmaPortDown",
    "alerts.md#port-down",
    `{{ if $labels.device }}${THE_PORT} is down or missing{{ else }}${THE_NODE} has too few ports up{{ end }}.
    Ports up on the node: ${portsUp}.`,
    // A port that is missing while as many are up as before was only renamed. One that a pod has is not missing,
    // and one that it has handed back is only info.
    heldOverRestart(
      "RdmaPortDown",
      PORT,
      `(
        ${finding("port_down", 'severity="critical"')}
        or ${metric("port_up")} == 0 and ${on(PORT)} (${hourly(USUAL_RATE)} or ${firing("RdmaPortDown", PORT)})
        or (
          ${hourly(USUAL_RATE)} unless ${on(PORT)} ${metric("port_up")}
          unless ${on(DEVICE)} ${metric("device_blocked_seconds")}
        ) and ${on(NODE)} (
          ${metric("build_info")} unless ${on(NODE)} count ${by(NODE)} (${RATE}) >= ${hourly(USUAL_PORTS)}
          unless ${on(NODE)} ${metric("hidden_functions", 'function="physical"')}
        )
      ) unless ${UNUSED}
      unless ${on(PORT)} ${metric("port_role_info", 'role=~"front_end|management"')}
      unless ${on(PORT)} ${finding("port_down", 'severity="info"')}`,
    ),
  ),
  alert(
    "RdmaLinkSlow",
    "link_below_expected",
    `The link of ${THE_PORT} came up at ${bandwidth(last("rdmawatch_port_rate_bytes_per_second"), PORT)},
    below ${bandwidthOr(wanted, PORT, "what it or like ports of the node had")}.`,
    // A configured rate says what is intended, so history is not asked.
    heldOverRestart(
      "RdmaLinkSlow",
      PORT,
      `${finding("link_below_expected", 'severity="warning"')}
      or ${RATE} < ${thresholdOf("RdmaLinkSlow", link.rateShare, "rate_share")} * ${hourly(USUAL_RATE)}
      unless ${on(PORT)} ${metric("port_configured_rate_bytes_per_second")}
      unless ${UNUSED}`,
    ),
  ),
  ...linkAlert(
    "RdmaLinkFlapping",
    "link_flapping",
    `The link of ${THE_PORT} went down ${value("count")} times
    in {{ if ge $value ${SLOW_FLAPS} }}${SLOW_FLAP_WINDOW}{{ else }}${FLAP_WINDOW}{{ end }}.`,
    `(
      ${downs(SLOW_FLAP_WINDOW, SLOW_FLAPS)} and ${downs(QUIET, "1")}
      or ${downs(FLAP_WINDOW, thresholdOf("RdmaLinkFlapping", link.flaps, "flaps"))}
    ) unless ${UNUSED}`,
  ),
];

const blocked = (name: string) => `rdmawatch_${name}_blocked_seconds{@}`;

// The causes that have a critical alert of their own. An exporter that is newer than these rules may know more.
const paged = Object.entries(causes)
  .filter(([, { alerts }]) => alerts.some((name) => settings.alerts[name][0] === "critical"))
  .map(([cause]) => cause);

const exporterAlerts = [
  alert(
    "RdmaDeviceStalled",
    "device_stalled",
    `${THE_DEVICE} has not answered for ${figure(`max(${blocked("device")} or ${blocked("probe")})`, DEVICE, "time")}.`,
    heldOverRestart("RdmaDeviceStalled", DEVICE, finding("device_stalled", 'severity="critical"')),
  ),
  alert(
    "RdmaNotWatched",
    "not_watched",
    `${THE_SUBJECT} cannot be read in full, so a fault there would go unseen.`,
    `group ${by(PORT)} (${finding("not_watched")})`,
  ),
  alert(
    "RdmaCriticalFinding",
    "alerts.md#another-critical-finding",
    `${THE_SUBJECT} has the critical finding ${label("cause")}.`,
    `group ${by(PORT, "cause")} (${metric("finding", 'severity="critical"', `cause!~"${paged.join("|")}"`)})`,
  ),
  alert(
    "RdmaExporterDown",
    "alerts.md#exporter-down",
    `rdmawatch on ${THE_NODE} has not answered a scrape for ${settings.alerts.RdmaExporterDown[1]} or more.`,
    `max ${by(NODE)} (${select("up")}) == 0`,
  ),
  plainAlert(
    "RdmaExporterAbsent",
    "alerts.md#exporter-down",
    `No scrape target matches ${settings.selector}, so no other RDMA alert can fire.`,
    `absent(${select("up")})`,
  ),
  alert(
    "RdmaConfigRefused",
    "alerts.md#configuration-refused",
    `rdmawatch on ${THE_NODE} refused its new configuration and runs with the old one.`,
    `min ${by(NODE)} (${metric("config_last_reload_successful")}) == 0`,
  ),
];

const NEEDS_THE_OPERATOR = "no_permission|memlock_limit|no_address|no_driver|no_resources";
const GIVING_WAY = "port_busy|inhibited|disturbed|cpu_busy";
// The schedule working as it should, or a card that can never be probed.
const EXCUSES = `${GIVING_WAY}|unsupported|not_granted|${NEEDS_THE_OPERATOR}`;
const ROUND = ['probe="write"', 'peer="loopback"'];
const intervals = (count: number) => `${count} * ${INTERVAL}`;
const FAILURES = 'rdmawatch_probe_problem_info{@,result="failed"}';

const probeAlerts = [
  alert(
    "RdmaProbeFailing",
    "probe_failed",
    `Probes of ${THE_PORT} fail with ${names(FAILURES, "reason", PORT)}:
    ${figure("count(rdmawatch_probe_success{@} == 0)", PORT, "count")}
    of ${figure("count(rdmawatch_probe_success{@})", PORT, "count")}.`,
    heldOverRestart("RdmaProbeFailing", PORT, finding("probe_failed", 'severity="warning"')),
  ),
  alert(
    "RdmaDataCorruption",
    "probe_failed",
    `A probe of ${THE_PORT} delivered wrong data.`,
    heldUntilProbed("RdmaDataCorruption", PORT, finding("probe_failed", 'severity="critical"')),
  ),
  alert(
    "RdmaProbesCannotRun",
    "alerts.md#probes-that-do-not-run",
    `${THE_NODE} cannot probe ${value("count")} of its ports: ${label("reason")}.`,
    // A card that the device plugin keeps back, or a port that no peer matches, is a fault only if all are so.
    `count ${by(NODE, "reason")} (group ${by(PORT, "reason")} (
      ${metric("probe_problem_info", `reason=~"${NEEDS_THE_OPERATOR}"`)}
      or ${metric("probe_problem_info", 'reason="not_granted"')} and ${on(PORT)} ${finding("not_probed")}
      or ${relabel(finding("not_probed"), "reason", "no_matching_port")}
      and ${on(NODE)} max ${by(NODE)} (${metric("peer_matched_ports")}) == 0
      and ${on(NODE)} min ${by(NODE)} (${metric("peer_unmatched_ports")}) > 0
    ))`,
  ),
  alert(
    "RdmaPortUnprobed",
    "not_probed",
    `${THE_PORT} goes untested, since its probes are skipped:
    ${names('rdmawatch_probe_problem_info{@,result="skipped"}', "reason", PORT)}.`,
    `group ${by(PORT)} (${finding("not_probed")}) and ${on(PORT)} ${metric("probe_problem_info", `reason=~"${GIVING_WAY}"`)}`,
  ),
  alert(
    "RdmaPeerDiscoveryFailing",
    "alerts.md#probes-that-do-not-run",
    `${THE_NODE} cannot refresh its list of peers, and keeps the last ${figure(last("rdmawatch_peers_listed"), NODE, "count")}.`,
    `min ${by(NODE)} (${metric("peer_discovery_success")}) == 0`,
  ),
];

export const staleAlert = alert(
  "RdmaProbesStale",
  "alerts.md#probes-that-do-not-run",
  `${THE_PORT} has had no bandwidth probe for ${value("time")}, and no job is the reason.`,
  // A port whose probe has never run counts from the exporter's start.
  `(
      time() - max ${by(PORT)} (${metric("probe_last_attempt_timestamp_seconds")}) > ${intervals(stale.intervalsWithoutAttempt)}
      or time() - (
        max ${by(PORT)} (${metric("probe_last_run_timestamp_seconds", ...ROUND)})
        or group ${by(PORT)} (${metric("probe_problem_info", ...ROUND)})
        * ${on(NODE)} group_left () max ${by(NODE)} (${select("process_start_time_seconds")})
      ) > ${intervals(stale.intervalsWithoutResult)}
      unless ${on(PORT)} ${metric("probe_problem_info", ...ROUND, `reason=~"${EXCUSES}"`)}
    ) and ${on(PORT)} ${UP}
    and ${on(NODE)} ${metric("probes_enabled")} == 1
    unless ${UNUSED}`,
);

export const availabilityRules = [...linkRules, ...exporterAlerts, ...probeAlerts];
