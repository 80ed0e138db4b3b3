#pragma once

#include <chrono>
#include <span>
#include <string_view>
#include <variant>
#include <vector>

#include "exporter/model/probe_results.h"
#include "probes/common/base/clock.h"
#include "probes/passive/host/readings.h"

namespace rdmawatch::diagnosis {

// threshold_keys() says what each one means; the comments here say why it has its default.
struct Thresholds {
  Duration window = std::chrono::minutes(1);
  Duration hold = std::chrono::minutes(2);
  Duration probe_age = std::chrono::minutes(30);  // several rounds, since busy ports skip some
  Duration stall = std::chrono::minutes(1);       // mlx5's command timeout; ours may queue behind a job's
  Duration flap_window = std::chrono::minutes(10);
  double flaps = 2;
  Duration slow_flap_window = std::chrono::hours(2);
  double slow_flaps = 4;  // more than a switch upgrade plus a reseated cable would cause
  Duration unprobed = std::chrono::hours(48);
  double rate_share = 0.95;  // FDR is sold as 56 Gb/s and carries 54.5
  double mtu_share = 0.95;   // RoCE at MTU 1024 reaches 94.4% of what it would at 4096
  double pcie_share = 0.93;  // above this, the model cannot tell whether wire or PCIe limits
  double pcie_errors_per_minute = 10;
  double pcie_stall_share = 0.25;
  double physical_errors_per_minute = 10;
  double drops_per_minute = 10;
  double drop_share = 1e-6;
  double marked_share = 0.01;  // some ECN marks and CNPs are normal under load
  double heavy_marked_share = 0.2;
  double wait_ticks_per_packet = 10;
  double wait_share = 0.5;    // a healthy all-to-all waits too, but less than it sends
  double pause_share = 0.03;  // the most lenient threshold in common use; the strictest is 0.1%
  double pause_storm_share = 0.8;
  double timeouts_per_minute = 10;  // each stalls a queue pair, and with it a whole collective
  double raw_error_rate = 1e-5;     // Reed-Solomon FEC gives out near 2e-4
  double balance_share = 0.8;
  double collapse_share = 0.5;
  double peer_share = kPeerShare;
  double loopback_share = kLoopbackShare;
  double interrupt_share = 0.9;  // drivers spread vectors over every CPU, so half are remote by default
};

// A device whose reads have been late for this long is slow. One late read may be the host's fault.
inline constexpr Duration kSlowAfter = std::chrono::seconds(5);

// A slowly flapping link counts as repaired once it has stayed up for this many flap windows.
inline constexpr int kQuietFlapWindows = 3;

// Ratios are noise at low traffic, so under these rates nothing counts as congestion.
inline constexpr double kLeastMarksPerSecond = 100;
inline constexpr double kLeastWaitTicksPerSecond = 1e5;

// A paused port that carries less than this share of its line rate is stalled, not just slow.
inline constexpr double kMostUseInAStorm = 0.001;
using host::kLeastJobShare;
// Traffic at this share of a ceiling is held by it.
inline constexpr double kPinnedShare = 0.9;
// A rate under this share of the usual one is a regression.
inline constexpr double kRegressionShare = 0.9;
// On a link that is up, a lane with less optical power than this, in watts, is unused.
inline constexpr double kDarkLane = 3e-6;

// A node is a suspect once this many nodes, and over this share of those that probe it, get no answer.
inline constexpr int kLeastReporters = 2;
inline constexpr double kReporterShare = 0.5;
// A switch is blamed instead of its ports once this share of them fail, on at least this many nodes.
inline constexpr double kFailingSwitchShare = 0.5;
inline constexpr int kFailingSwitchNodes = 3;

struct ThresholdKey {
  std::string_view name;
  std::variant<double Thresholds::*, Duration Thresholds::*> field;
  double least;  // seconds for a Duration
  double most;
  std::string_view help;
};

// The keys of the configuration's `thresholds` section.
std::span<const ThresholdKey> threshold_keys();

// The value of each threshold key, and the constants above that the alerts share. Times are in seconds.
std::vector<std::pair<std::string_view, double>> threshold_values(const Thresholds& thresholds);

}  // namespace rdmawatch::diagnosis
