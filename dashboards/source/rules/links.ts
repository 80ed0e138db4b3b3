// The dashboard that shows each alert.
import { type AlertName, settings } from "../settings.js";

// All others are about one node, and open it in Port.
const OF_THE_FLEET: Record<string, AlertName[]> = {
  fleet: [
    "RdmaSwitchDown",
    "RdmaSwitchErrors",
    "RdmaSlowRollout",
    "RdmaExporterDown",
    "RdmaExporterAbsent",
    "RdmaOddNode",
  ],
  congestion: [
    "RdmaCongestion",
    "RdmaPauseStorm",
    "RdmaEcnMarks",
    "RdmaCnpThrottling",
    "RdmaTransmitWait",
    "RdmaTransmitDiscards",
  ],
  mesh: [
    "RdmaLinkSuspect",
    "RdmaPathLoss",
    "RdmaPathSlow",
    "RdmaNodeUnreachable",
    "RdmaNodeSlow",
    "RdmaPeerUnreachable",
  ],
};

const ago = (hours: number) =>
  `{{ query "vector(1000 * (time() - ${3600 * hours}))" | first | value | printf "%.0f" }}`;

/** It ends when the notification is sent, since a dashboard's tables show the end of its time range. */
export function dashboardUrl(name: AlertName) {
  const [board] = Object.entries(OF_THE_FLEET).find(([, alerts]) => alerts.includes(name)) ?? [];
  const node = board ? "" : "&var-instance={{ $labels.instance | urlquery }}";
  return `${settings.grafanaUrl}/d/rdmawatch-${board ?? "port"}?from=${ago(6)}&to=${ago(0)}${node}`;
}
