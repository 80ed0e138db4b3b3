#pragma once

#include <functional>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include "exporter/rules/history/device_history.h"
#include "exporter/rules/history/workload_log.h"

// All the state that the diagnosis keeps. It turns counter totals into increases, so that the rules are
// stateless.
namespace rdmawatch::diagnosis {

// Tracks devices by hardware identity and not by name, since a driver reload can swap two names.
class History {
 public:
  using Renames = std::map<std::string, std::string>;  // from the old key of devices() to the new

  // Call it before the first record().
  void restore(const NodeMemory& memory);
  std::vector<DeviceMemory> memory() const;
  // When the previous run ended, if that is known.
  WallTime watched_until() const { return watched_until_; }

  Renames record(const Snapshot& snapshot, const Thresholds& thresholds);
  // Drops the devices whose last name `unwanted` accepts, and returns their keys.
  std::vector<std::string> forget(const std::function<bool(std::string_view device)>& unwanted);

  // Keyed by name, and includes vanished devices. A device whose name another card has taken is keyed by its
  // lasting id.
  const std::map<std::string, DeviceHistory>& devices() const { return devices_; }
  const WorkloadLog& workloads() const { return workloads_; }
  // When a path's latency probe last succeeded after failing. Results before that belong to the outage.
  TimePoint recovered(const PortId& port, const std::string& peer) const;

 private:
  struct Outage {
    bool over = false;
    TimePoint recovered = TimePoint::min();
    TimePoint last_seen;
  };

  Renames follow_names(const std::vector<DeviceState>& devices);
  void drop_replaced(const std::string& newcomer, const HostState& host);
  void record_outages(const Snapshot& snapshot, const Thresholds& thresholds);

  std::map<std::string, DeviceHistory> devices_;
  WorkloadLog workloads_;
  WallTime watched_until_;
  std::map<std::pair<PortId, std::string>, Outage> outages_;
};

}  // namespace rdmawatch::diagnosis
