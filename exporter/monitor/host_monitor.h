#pragma once

#include <memory>
#include <string>
#include <vector>

#include "exporter/snapshot/snapshot.h"
#include "probes/host/options.h"

namespace rdmawatch::monitor {

// Reads the host's devices on demand, each on its own thread, so that one stuck device blinds no
// other. Thread-safe.
class HostMonitor {
 public:
  HostMonitor(host::ReadOptions options, Clock& clock);
  HostMonitor(const HostMonitor&) = delete;
  HostMonitor& operator=(const HostMonitor&) = delete;
  // Returns quickly even if a device is stuck.
  ~HostMonitor();

  void reconfigure(host::ReadOptions options);

  // Lists the devices, asks for a new reading of each whose last is older than `max_age` (zero: one
  // that starts after this call), and waits up to `deadline` of real time. It does not wait for a
  // device that has already been stuck for that long.
  HostState read(Duration max_age, Duration deadline);
  // The same for just these devices, of those that read() last listed. The readings may be brief
  // (host::Depth): good for state and Signals, not for metrics.
  HostState read_devices(const std::vector<std::string>& names, Duration max_age, Duration deadline);
  // Reads nothing. A reading, which may be brief, counts as fresh for a second.
  HostState latest() const;

 private:
  class Devices;
  std::unique_ptr<Devices> devices_;
};

}  // namespace rdmawatch::monitor
