import { availabilityHistory, availabilityRules, staleAlert } from "./availability.js";
import { busyAlerts, driftRules, lightHistory } from "./busy.js";
import { congestionAlerts, congestionRecords } from "./congestion.js";
import { linkRecords, pathAlerts } from "./fabric.js";
import { GRAPH_INTERVAL, graphRecords, meshRecords } from "./graphs.js";
import { holdRecords } from "./holds.js";
import { hardwareRecord, outlierRules } from "./outlier.js";
import { pauseAlerts, stormRecords } from "./pauses.js";
import { pcieRules, urgentPcieAlerts } from "./pcie.js";
import { peerAlerts, peerRecords } from "./peers.js";
import { regressionAlerts, regressionRecords } from "./regression.js";
import { resultHistory, resultRecords } from "./results.js";
import { rolloutRules } from "./rollout.js";
import { cableRecord, switchAlerts } from "./switches.js";
import { dropAlerts, markAlerts } from "./traffic.js";
import { versionRecords } from "./versions.js";
import { workloadRecord } from "./workloads.js";

// Groups run side by side; the rules of one run in order. A rule's cost is that of the series that it selects, so
// each runs no more often than its `for` needs. Past 4m, a record would expire before its next evaluation.
export const groups = [
  {
    name: "rdmawatch-availability",
    interval: "1m",
    rules: [...holdRecords, cableRecord, ...availabilityRules, ...switchAlerts, ...peerRecords, ...peerAlerts],
  },
  {
    name: "rdmawatch-incidents",
    interval: "1m",
    rules: [
      workloadRecord,
      ...linkRecords,
      ...stormRecords,
      ...congestionRecords,
      ...congestionAlerts,
      ...pathAlerts,
      ...pauseAlerts,
      ...busyAlerts,
      ...urgentPcieAlerts,
    ],
  },
  { name: "rdmawatch-traffic", interval: "3m", rules: [...dropAlerts, ...markAlerts] },
  { name: "rdmawatch-pcie", interval: "3m", rules: pcieRules },
  {
    name: "rdmawatch-regression",
    interval: "4m",
    rules: [
      ...resultRecords,
      ...regressionRecords,
      hardwareRecord,
      ...versionRecords,
      ...rolloutRules,
      ...regressionAlerts,
      ...outlierRules,
    ],
  },
  { name: "rdmawatch-drift", interval: "4m", rules: [...driftRules, staleAlert] },
  { name: "rdmawatch-graphs", interval: GRAPH_INTERVAL, rules: graphRecords },
  { name: "rdmawatch-mesh", interval: "4m", rules: meshRecords },
  // `leastHours` counts this group's samples, so its interval must stay an hour.
  { name: "rdmawatch-history", interval: "1h", rules: [...resultHistory, ...availabilityHistory, ...lightHistory] },
];
