// Which alert explains which, so that one fault is one notification.
import type { AlertName } from "../settings.js";
import { DEVICE, type Labels, NODE, PORT } from "./promql.js";

const RELATIVE: AlertName[] = [
  "RdmaBandwidthRegression",
  "RdmaMessageRateRegression",
  "RdmaLatencyRegression",
  "RdmaFleetOutlier",
];
const SLOW: AlertName[] = [...RELATIVE, "RdmaUnexplainedSlowness"];
const DROPS: AlertName[] = ["RdmaReceiveDiscards", "RdmaTransmitDiscards", "RdmaPacketLoss"];
const CONGESTION: AlertName[] = ["RdmaEcnMarks", "RdmaCnpThrottling", "RdmaTransmitWait", "RdmaPaused"];
const PROBES: AlertName[] = ["RdmaProbeFailing", "RdmaProbesStale", "RdmaPeerUnreachable", "RdmaLargeTransferCollapse"];
const SEEN_BY_PEERS: AlertName[] = ["RdmaNodeUnreachable", "RdmaNodeSlow"];
const PCIE_BOUND: AlertName[] = ["RdmaTrafficPcieBound", "RdmaProbePcieBound"];
const LINK: AlertName[] = ["RdmaLinkSlow", "RdmaLinkFlapping", "RdmaPhysicalErrors", "RdmaPauseStorm"];

const explains = (causes: AlertName[], effects: AlertName[], same: Labels) => ({
  source_matchers: [`alertname=~"${causes.join("|")}"`],
  target_matchers: [`alertname=~"${effects.join("|")}"`],
  equal: [...same],
});

// An inhibited alert still inhibits, so no two rules may point at each other.
export const inhibitions = [
  explains(["RdmaExporterDown", "RdmaPortDown", "RdmaDeviceStalled", "RdmaPauseStorm"], SEEN_BY_PEERS, NODE),
  explains(["RdmaPortDown"], [...LINK, ...DROPS, ...CONGESTION, ...PROBES, ...SLOW], PORT),
  explains(["RdmaDeviceStalled"], ["RdmaPortDown", ...PROBES, ...SLOW], DEVICE),
  explains(["RdmaNodeUnreachable"], ["RdmaPeerUnreachable", "RdmaNodeSlow"], NODE),
  explains(["RdmaNodeSlow"], [...SLOW, "RdmaLargeTransferCollapse"], NODE),
  explains(["RdmaPauseStorm"], [...DROPS, ...CONGESTION, ...PROBES], PORT),
  explains(["RdmaPhysicalErrors", "RdmaLinkFlapping", "RdmaReceiveDiscards"], ["RdmaPacketLoss"], PORT),
  explains(["RdmaLargeTransferCollapse"], ["RdmaReceiveDiscards", "RdmaPacketLoss"], PORT),
  explains([...LINK, ...DROPS, "RdmaPaused", "RdmaLargeTransferCollapse"], SLOW, PORT),
  explains(["RdmaPcieLinkDegraded", "RdmaPcieStalled"], [...PCIE_BOUND, ...SLOW], DEVICE),
  explains(["RdmaTrafficPcieBound"], ["RdmaProbePcieBound"], DEVICE),
  explains(["RdmaUnexplainedSlowness"], ["RdmaBandwidthRegression", "RdmaFleetOutlier"], PORT),
  explains(["RdmaBandwidthRegression"], ["RdmaFleetOutlier"], PORT),
];
