#pragma once

#include <algorithm>
#include <array>
#include <span>

#include "exporter/model/finding.h"
#include "exporter/model/snapshot.h"
#include "exporter/model/thresholds.h"

// What a port's probes say about each of its paths, for the rules that compare them.
namespace rdmawatch::diagnosis {

// The current probe results between one port and one peer, or in loopback.
struct Path {
  std::string_view peer;
  const Snapshot* snapshot = nullptr;
  bool has_worked = false;
  std::array<const ProbeResult*, static_cast<std::size_t>(Probe::end)> results{};

  const ProbeResult* operator[](Probe probe) const { return results.at(static_cast<std::size_t>(probe)); }
  bool loopback() const { return peer == kLoopback; }
};

// `lossy` looks like a collapse, but small transfers lose packets too.
enum class PathState { unknown, fine, slow, lossy, collapsed, dead };

struct PathHealth {
  const Path* path = nullptr;
  PathState health = PathState::unknown;
  Probe probe = Probe::latency;         // the probe that shows this state
  Probe passed_probe = Probe::latency;  // for a collapse, the smaller probe that did well
};

// A port's paths side by side.
struct PathComparison {
  PathHealth loopback;
  std::vector<PathHealth> peers;

  long count(PathState health) const { return std::ranges::count(peers, health, &PathHealth::health); }
  bool every_peer(PathState health) const { return peers.size() > 1 && count(health) == std::ssize(peers); }
  void add_loopback(Finding& finding) const;
};

// The result points into `paths`.
PathComparison compare_paths(std::span<const Path> paths, const Thresholds& thresholds);
// The share of expected under which a large probe is slow.
double least_share(const Thresholds& thresholds, std::string_view peer);
bool on_control_channel(Reason reason);

std::string format_probe(Probe probe, const Path& path);  // "write probe with node7"
std::string describe_result(Probe probe, const Path& path);
void add_probe_counters(const ProbeResult& result, Finding& finding);

}  // namespace rdmawatch::diagnosis
