import { availabilityHistory, availabilityRules } from "./availability.js";
import { busyAlerts, driftRules, lightHistory } from "./busy.js";
import { linkRecords, pathAlerts } from "./fabric.js";
import { holdRecords } from "./holds.js";
import { pcieRules } from "./pcie.js";
import { peerAlerts, peerRecords } from "./peers.js";
import { regressionHistory, regressionRules } from "./regression.js";
import { cableRecord, switchAlerts } from "./switches.js";
import { congestionAlerts, dropAlerts } from "./traffic.js";

// Groups run side by side; the rules of one run in order.
export const groups = [
  {
    name: "rdmawatch-availability",
    interval: "1m",
    rules: [...holdRecords, cableRecord, ...availabilityRules, ...switchAlerts, ...peerRecords, ...peerAlerts],
  },
  {
    name: "rdmawatch-traffic",
    interval: "1m",
    rules: [...linkRecords, ...pathAlerts, ...dropAlerts, ...congestionAlerts, ...busyAlerts],
  },
  { name: "rdmawatch-pcie", interval: "1m", rules: pcieRules },
  { name: "rdmawatch-regression", interval: "2m", rules: regressionRules },
  { name: "rdmawatch-drift", interval: "2m", rules: driftRules },
  // `leastHours` counts this group's samples, so its interval must stay an hour.
  { name: "rdmawatch-history", interval: "1h", rules: [...regressionHistory, ...availabilityHistory, ...lightHistory] },
];
