// Every threshold and selector of the rules. After a change, run `./run dashboards`.
// What the exporter judges too comes from its defaults; put a number in place of one that you have configured.
import { thresholds } from "./diagnosis.js";

export const settings = {
  /** Where docs/ is: the package's copy, or where you publish it. Runbook links add `/alerts.md#...` or `/diagnosis.md#...`. */
  docsUrl: "file:///usr/share/doc/rdmawatch/docs",
  /** For the links from alerts to dashboards. */
  grafanaUrl: "http://localhost:3000",
  /** Picks rdmawatch's scrape targets. */
  selector: 'job=~".*rdmawatch.*"',
  /** Labels that tell fleets apart. Add `cluster` if one Prometheus holds several. */
  fleetLabels: ["job"],

  /** The exporter's `--probe.interval`, and how many peers it probes. They say how old a result may be. */
  probeIntervalMinutes: 5,
  peers: 3,

  baseline: {
    /** Keep this within Prometheus's retention, which is 15 days unless set. */
    window: "14d",
    /** Hours with a result that a port needs before it is judged. */
    leastHours: 8,
    /** The baseline is this quantile of the hourly figures, counted from the bad end. */
    quantile: 0.75,
  },
  regression: {
    /** Bandwidth and message rate may fall to this share of the baseline. */
    rateShare: 0.9,
    /** On a noisy port they may fall `ranges + earlyRanges / hours` interquartile ranges under the lower quartile. */
    spread: { ranges: 3, earlyRanges: 24, recent: "3d" },
    /** A fall to this share counts however noisy the port is. */
    alwaysShare: 0.7,
    /** The limit while there is a baseline but too few results to know the spread, as after an upgrade of the rules. */
    unknownSpreadShare: 0.8,
    /** This many bad results in a row fire, if they are this far apart. */
    results: 3,
    apartMinutes: 12,
    /** Once firing, a result is good only this far back from the limit to the baseline. */
    recovery: 0.25,
    /** How long a port's traffic must peak under its other rails', and on how many of a job's nodes that is the rail. */
    traffic: { minutes: 25, railNodes: 3 },
    /** Latency may rise by this factor, and always by these seconds: a new peer may be two switches further. */
    latencyFactor: 1.5,
    latencySlackSeconds: { loopback: 1e-6, peers: 5e-6 },
    /** Latency is not judged on a port that uses more of its line rate than this. */
    idleShare: 0.1,
    /** A result is left out if the other end holds it under this share of the port's own ceiling. */
    slowerPeerShare: 0.9,
  },
  outlier: { share: 0.8, leastPorts: 10 },
  rollout: {
    /** A version is slow if the median of its nodes is under this share of the best version's, or of their baselines. */
    share: 0.9,
    leastNodes: 5,
    /** This share of its nodes must be slow, or this share must have fallen when it came. */
    slowShare: 0.9,
    fallenShare: 0.8,
    /** Versions that this share of the slow nodes have are named together. */
    tieShare: 0.9,
    /** A port under this share of the other slow ports has a fault of its own. */
    ownFaultShare: 0.85,
  },

  /** A value is odd if at most this share of the fleet's namesake ports have it, and one other is usual. */
  oddSetting: { share: 0.1, usualShare: 0.8, leastPorts: 10 },
  /** A lane's light may fall to this share (2 dB) of what it mostly had in this window. */
  light: { share: 0.63, window: "7d", darkWatts: thresholds.dark_lane },
  signal: { rawErrorRate: thresholds.raw_error_rate },
  balance: { share: thresholds.balance_share, leastLoad: thresholds.least_job_share },

  /** How long a port's state and rate are remembered, and the share of that rate it must come up at. */
  link: {
    memory: "7d",
    rateShare: thresholds.rate_share,
    flaps: thresholds.flaps,
    flapWindow: `${thresholds.flap_window / 60}m`,
    slowFlaps: thresholds.slow_flaps,
    slowFlapWindow: `${thresholds.slow_flap_window / 60}m`,
    /** A link that flaps slowly is mended once it has held for this long. */
    quiet: `${(thresholds.quiet_flap_windows * thresholds.flap_window) / 60}m`,
  },

  drops: {
    window: "10m",
    perMinute: thresholds.drops_per_minute,
    shareOfPackets: thresholds.drop_share,
    physicalPerMinute: thresholds.physical_errors_per_minute,
  },
  /** Events that are too many to ignore although they have stopped. Plugging a cable in makes only one step. */
  burst: { window: "30m", leastSteps: 3, errors: 1e4, drops: 1e5 },
  congestion: {
    window: "5m",
    markedShare: thresholds.marked_share,
    leastMarksPerSecond: thresholds.least_marks_per_second,
    waitTicksPerPacket: thresholds.wait_ticks_per_packet,
    leastWaitTicksPerSecond: thresholds.least_wait_ticks_per_second,
    pauseShare: thresholds.pause_share,
    stormShare: thresholds.pause_storm_share,
    stormWindow: "3m",
    /** Longer than the alert's `for`, since one storm that the card gave up on is enough. */
    countedStormWindow: "5m",
    /** With more nodes than this as roots of one cause, they share one alert. */
    mostRoots: 3,
    /** How long an incident's alert waits for the one that takes its place. */
    handover: "15m",
    /** How long incast explains loss. A burst of drops is judged for longer than it lasts. */
    lossHold: "20m",
  },
  pcie: {
    /** Throughput at this share of the PCIe ceiling is pinned... */
    pinnedShare: 0.9,
    /** ...and the wire has room if that ceiling is under this share of the wire's. */
    wireShare: thresholds.pcie_share,
    /** Traffic in bursts is bound if it is pinned for this share of the time. */
    boundShare: 0.2,
    trafficWindow: "5m",
    errorWindow: "10m",
    correctedPerMinute: thresholds.pcie_errors_per_minute,
  },

  /** A node is blamed once this many nodes, and over this share of those that probe it, report it. */
  blame: { leastReporters: thresholds.least_reporters, share: thresholds.reporter_share },
  /** A link is suspect once this many ports have put it first within the window. */
  suspectLink: { leastPorts: 2, window: "2m" },
  /** A switch is blamed once this share of its known ports fail, on this many nodes. */
  failingSwitch: { share: thresholds.failing_switch_share, leastNodes: thresholds.failing_switch_nodes },
  /** One rail with a round trip this recent, or this share of its bandwidth, shows that the node is not at fault. */
  workingRail: { seconds: 300, share: thresholds.peer_share },
  /** Probe intervals without any attempt, or without a result, that make a port's probes stale. */
  stale: { intervalsWithoutAttempt: 6, intervalsWithoutResult: 24 },
  /** How long an alert outlasts a silent exporter. */
  restartGrace: "15m",
  /** Nodes, named in the label `node`, that may reboot; and how long after its exporter's start one is back. */
  reboot: { cordoned: "kube_node_spec_unschedulable == 1", settleMinutes: 15 },

  /** Each alert's severity and `for`. A `for` longer than the rule's window keeps one burst from firing it. */
  alerts: {
    RdmaBandwidthRegression: ["warning", "5m"],
    RdmaMessageRateRegression: ["warning", "5m"],
    RdmaLatencyRegression: ["warning", "5m"],
    RdmaFleetOutlier: ["warning", "1h"],
    RdmaSlowRollout: ["warning", "15m"],

    RdmaReceiveDiscards: ["warning", "15m"],
    RdmaTransmitDiscards: ["warning", "15m"],
    RdmaPacketLoss: ["warning", "15m"],
    RdmaPhysicalErrors: ["warning", "15m"],
    RdmaSwitchPortErrors: ["warning", "15m"],

    RdmaLinkSuspect: ["warning", "5m"],
    RdmaPathLoss: ["warning", "10m"],
    RdmaPathSlow: ["info", "15m"],

    RdmaTransportErrors: ["warning", "1m"],
    RdmaRailImbalance: ["info", "30m"],
    RdmaJobRailImbalance: ["warning", "15m"],
    RdmaLossyPriority: ["warning", "10m"],
    RdmaSettingsDiffer: ["warning", "15m"],
    RdmaOddNode: ["info", "1h"],
    RdmaGidUnusable: ["warning", "10m"],
    RdmaSignalDegraded: ["warning", "15m"],
    RdmaLightFalling: ["warning", "2h"],
    RdmaDriverFault: ["warning", "1m"],
    RdmaDriverFatal: ["critical", "1m"],

    // The incident must come before the alerts of its ports.
    RdmaCongestion: ["warning", "8m"],
    RdmaEcnMarks: ["info", "15m"],
    RdmaCnpThrottling: ["info", "15m"],
    RdmaTransmitWait: ["info", "15m"],
    RdmaPaused: ["warning", "10m"],
    RdmaPauseStorm: ["critical", "3m"],

    RdmaTrafficPcieBound: ["warning", "15m"],
    RdmaProbePcieBound: ["info", "30m"],
    RdmaPcieLinkDegraded: ["warning", "5m"],
    RdmaPcieStalled: ["warning", "15m"],
    RdmaPcieCorrectedErrors: ["warning", "15m"],
    RdmaPcieUncorrectedError: ["warning", "1m"],
    RdmaPcieFatalError: ["critical", "1m"],
    RdmaGpuDirectBlocked: ["warning", "10m"],
    RdmaGpuPathSlow: ["warning", "10m"],

    // A switch's alerts must not come after those of its ports.
    RdmaSwitchDown: ["critical", "1m"],
    RdmaSwitchErrors: ["warning", "1m"],
    RdmaPortDown: ["critical", "2m"],
    RdmaLinkSlow: ["warning", "5m"],
    RdmaLinkFlapping: ["warning", "1m"],
    RdmaDeviceStalled: ["critical", "2m"],
    RdmaExporterDown: ["critical", "3m"],
    RdmaExporterAbsent: ["warning", "10m"],
    RdmaConfigRefused: ["warning", "10m"],
    RdmaNotWatched: ["warning", "10m"],
    RdmaCriticalFinding: ["critical", "5m"],

    RdmaProbeFailing: ["warning", "10m"],
    RdmaDataCorruption: ["critical", "1m"],
    RdmaProbesCannotRun: ["warning", "30m"],
    RdmaProbesStale: ["warning", "30m"],
    RdmaPortUnprobed: ["info", "1h"],
    RdmaPeerDiscoveryFailing: ["warning", "30m"],

    // A node's own alerts come first, then its peers' joint verdict, and last what a single port sees.
    // A port takes up to 17 minutes to try each of three peers, so the last two wait longer than that.
    RdmaNodeUnreachable: ["critical", "5m"],
    RdmaRailUnreachable: ["critical", "6m"],
    RdmaNodeSlow: ["warning", "15m"],
    RdmaPeerUnreachable: ["warning", "10m"],
    RdmaLargeTransferCollapse: ["warning", "20m"],
    RdmaUnexplainedSlowness: ["warning", "20m"],
  },
} as const;

export type AlertName = keyof typeof settings.alerts;
