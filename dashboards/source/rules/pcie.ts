import { type AlertName, settings } from "../settings.js";
import { alert } from "./alert.js";
import { heldOverRestart } from "./holds.js";
import { burst, by, DEVICE, finding, metric, on, PORT, rate, record } from "./promql.js";
import { bandwidth, figure, found, ifFound, label, last, names, THE_DEVICE, value } from "./summary.js";
import { configured, thresholdOf } from "./tunables.js";

const { pcie } = settings;
const PROBE_PINNED = thresholdOf("RdmaProbePcieBound", pcie.pinnedShare);
const CORRECTED = thresholdOf("RdmaPcieCorrectedErrors", pcie.correctedPerMinute, "pcie_errors_per_minute");
const LINK = [...DEVICE, "link"];

// A GPU's traffic may take a faster way than that to host memory.
const limited = (limit: string) => (limit === "pcie" ? 'limit=~"pcie|gpu"' : `limit="${limit}"`);
// A card's figures stand under its first device, and a port's under its own.
const ceiling = (limit: string) =>
  `max ${by(DEVICE)} (${metric("card_ceiling_bytes_per_second", limited(limit))}
  or ${metric("ceiling_bytes_per_second", limited(limit))})`;
const NARROW = "device:rdmawatch_pcie_ceiling:narrow";

const ceilingFigure = (limit: string) =>
  bandwidth(
    `max(${last("rdmawatch_card_ceiling_bytes_per_second", limited(limit))} or ` +
      `${last("rdmawatch_ceiling_bytes_per_second", limited(limit))})`,
    DEVICE,
  );
const CEILINGS = `PCIe ceiling of ${ceilingFigure("pcie")}, while its wires carry ${ceilingFigure("wire")}`;

// How far the worst link of the path falls short.
const trained = (name: string) =>
  figure(`min(${last(`rdmawatch_pcie_link_${name}`)} / ${last(`rdmawatch_pcie_link_max_${name}`)})`, DEVICE, "share");

const THE_GPU = `the GPU at ${names("rdmawatch_port_gpu_info{@}", "gpu", DEVICE)}`;

const TRAFFIC_PINNED = thresholdOf("RdmaTrafficPcieBound", pcie.pinnedShare);
const oftenPinned = (ratio: string) => `avg_over_time(${ratio}[${pcie.trafficWindow}]) >= ${pcie.boundShare}`;
const HOW_BOUND = ifFound(
  `max(${oftenPinned("rdmawatch_port_pcie_bound_ratio{@}")})`,
  DEVICE,
  `is held for ${found("share")} of the time at`,
  `is at ${value("share")} of`,
);
const RIGHT_SLOT = ifFound(
  `8 * max(${last("rdmawatch_port_best_slot_bytes_per_second")})`,
  DEVICE,
  ` The right slot would give ${found("number")}b/s.`,
);

const uncorrected = (name: AlertName, type: string) =>
  alert(
    name,
    "pcie_errors",
    `${THE_DEVICE}: PCIe link ${label("link")} logged ${value("count")} ${type} AER errors in ${pcie.errorWindow}.`,
    `max ${by(LINK)} (increase(${metric("pcie_errors_total", `type="${type}"`)}[${pcie.errorWindow}])) > 0`,
  );

export const pcieRules = [
  record(NARROW, `${ceiling("pcie")}\n< ${configured("thresholds.pcie_share", pcie.wireShare)} * ${ceiling("wire")}`),
  alert(
    "RdmaTrafficPcieBound",
    "alerts.md#pcie-bound",
    `Traffic on ${THE_DEVICE} ${HOW_BOUND} the ${CEILINGS}.${RIGHT_SLOT}`,
    `max ${by(DEVICE)} (avg_over_time(${metric("card_pcie_utilization_ratio")}[${pcie.trafficWindow}])) >= ${TRAFFIC_PINNED}
    and last_over_time(${NARROW}[${pcie.trafficWindow}])
    or max ${by(DEVICE)} (
      max ${by(PORT)} (max_over_time(${metric("port_peak_bytes_per_second")}[${pcie.trafficWindow}]))
      / max ${by(PORT)} (last_over_time(${metric("ceiling_bytes_per_second", limited("pcie"))}[${pcie.trafficWindow}])) >= ${TRAFFIC_PINNED}
      and ${on(PORT)} ${oftenPinned(metric("port_pcie_bound_ratio"))}
    ) and last_over_time(${NARROW}[${pcie.trafficWindow}])`,
  ),
  alert(
    "RdmaProbePcieBound",
    "alerts.md#pcie-bound",
    `Probes on ${THE_DEVICE} reach the ${CEILINGS}.`,
    // Loopback crosses PCIe both ways at once, so it has a ceiling of its own.
    heldOverRestart(
      "RdmaProbePcieBound",
      DEVICE,
      `max ${by(DEVICE)} (${metric("probe_bandwidth_bytes_per_second", 'peer!="loopback"')}) >= ${PROBE_PINNED} * ${NARROW}
      or ${metric("probe_expected_ratio", 'peer="loopback"')} >= ${PROBE_PINNED} and ${on(DEVICE)} ${NARROW}`,
    ),
  ),
  alert(
    "RdmaPcieStalled",
    "pcie_stalled",
    `${THE_DEVICE} waits on PCIe in
    ${figure(`max(rate(rdmawatch_port_pcie_stalled_seconds_total{@}[${pcie.errorWindow}]))`, DEVICE, "share")} of all seconds.`,
    heldOverRestart("RdmaPcieStalled", DEVICE, finding("pcie_stalled", 'severity="warning"')),
  ),
  alert(
    "RdmaPcieCorrectedErrors",
    "pcie_errors",
    `${THE_DEVICE}: PCIe link ${label("link")} logs ${value("number")} corrected AER errors a minute.`,
    `60 * ${rate("pcie_errors_total", pcie.errorWindow, LINK, 'type="correctable"')} >= ${CORRECTED}
    or ${burst("pcie_errors_total", settings.burst.errors, LINK, 'type="correctable"')}`,
  ),
  alert(
    "RdmaGpuDirectBlocked",
    "gpudirect_blocked",
    `${THE_DEVICE} has no direct way to ${THE_GPU}: ACS redirects it, or its memory cannot be registered.`,
    heldOverRestart("RdmaGpuDirectBlocked", DEVICE, finding("gpudirect_blocked")),
  ),
  alert(
    "RdmaGpuPathSlow",
    "gpu_path_slow",
    `A PCIe link between ${THE_DEVICE} and ${THE_GPU} trained with too few lanes.`,
    heldOverRestart("RdmaGpuPathSlow", DEVICE, finding("gpu_path_slow")),
  ),
  uncorrected("RdmaPcieUncorrectedError", "nonfatal"),
];

// The first must come before the alerts that it inhibits.
export const urgentPcieAlerts = [
  alert(
    "RdmaPcieLinkDegraded",
    "pcie_link_degraded",
    `${THE_DEVICE}: a PCIe link trained at ${trained("transfers_per_second")} of the speed
    and ${trained("lanes")} of the lanes that both its ends support.`,
    heldOverRestart("RdmaPcieLinkDegraded", DEVICE, finding("pcie_link_degraded", 'severity="warning"')),
  ),
  uncorrected("RdmaPcieFatalError", "fatal"),
];
