#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "exporter/model/probe_results.h"
#include "probes/active/paths/evidence.h"
#include "probes/passive/netdev/settings.h"

namespace rdmawatch {

struct DeviceState {
  std::string name;
  // The latest reading, or null if the device has never answered. Unless has_figures(), only the device's
  // identity is valid.
  std::shared_ptr<const host::DeviceReading> reading;
  bool fresh = false;
  // The next three fields describe the read in progress while the reading is not fresh.
  Duration blocked_for{};      // since the card last returned a value
  Duration waited_for_rtnl{};  // how much of blocked_for may be a wait for the kernel's RTNL lock
  Duration late_for{};         // since the start of the current run of late reads
  std::string lasting_id;
  bool old_figures = false;  // the read is late, so the last complete reading is used

  bool has_figures() const { return fresh || old_figures; }
  bool waits_for_rtnl() const { return waited_for_rtnl * 2 > blocked_for; }
};

struct HostState {
  std::vector<DeviceState> devices;  // by name
  host::HostReading whole;
  bool all_listed = true;  // if not, there may be more devices
};

// A peer's port that one of ours is paired with.
struct Counterpart {
  std::string board;
  host::Settings settings;
  // The next two fields describe the port's probes of its other peers, excluding this node.
  bool fails_with_others = false;
  std::optional<TimePoint> reached_others;  // all of those peers have answered since this time
  bool is_given = false;  // the user named the pair, so no probe need show that the two are connected
};

// One of the peers that this node probes.
struct PeerState {
  std::string name;
  std::string address;
  bool reachable = false;  // its control channel answered when last asked
  std::string problem;
  int matched_ports = 0;
  int unmatched_ports = 0;                     // active local ports that have no counterpart there
  std::map<PortId, Counterpart> counterparts;  // by local port; only those that are up and report settings
};

struct PeerOverview {
  bool enabled = false;
  int listed = 0;
  bool discovery_ok = true;
  std::vector<PeerState> chosen;
  std::optional<bool> bulk;  // whether bandwidth to them is probed; an older node does not say
};

// A card whose probe has outlived its deadline inside a driver call.
struct StuckProbe {
  std::string device;
  Duration blocked_for{};
};

// Lets the rules separate a port's queue pair failures that probes caused from those of jobs.
struct ProbeLosses {
  double queue_pairs = 0;  // upper bound on the probes' failed queue pairs since start-up
  bool probing = false;    // a probe is running, so the count may lag
};

// Everything known at one moment. Metrics, the status page and `check` all render one of these.
struct Snapshot {
  std::string node;
  TimePoint taken;
  WallTime wall;
  HostState host;
  std::vector<ProbeSeries> probes;  // by key
  std::vector<StuckProbe> stuck_probes;
  PeerOverview peers;
  std::vector<paths::PairEvidence> paths;  // by port and peer
  std::map<PortId, ProbeLosses> probe_losses;
  std::map<PortId, TimePoint> last_reached;      // when another node's latency probe last reached the port
  std::map<std::string, TimePoint> bulk_probed;  // by card: until when its counters show a bulk probe
  bool probes_enabled = false;
  bool on_demand = false;          // taken by a one-off `check`; no more data will follow
  std::optional<Duration> uptime;  // absent for a captured host
  std::string memory_problem;      // why the state file could not be read or written
};

}  // namespace rdmawatch
