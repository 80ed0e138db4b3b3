#pragma once

#include <map>
#include <span>

#include "exporter/schedule/settings.h"
#include "probes/host/readings.h"
#include "probes/traffic/workload.h"

namespace rdmawatch::schedule {

// How much of a port's time other traffic took between two readings, at the least, given what a probe
// put on it. Absent if the port counts no bytes or has no rate.
std::optional<Duration> foreign_time(const host::DeviceReading& device, const host::PortReading& before,
                                     const host::PortReading& after, const Settings& settings,
                                     const traffic::Effort& own = {});

// Follows production traffic on the ports of one card, VFs included. Not thread-safe.
class CardUse {
 public:
  // Counts what the device carried since its last reading.
  void observe(const std::shared_ptr<const host::DeviceReading>& reading, const Settings& settings);
  // Moves on to this reading without counting, because a probe ran in between.
  void skip_to(const std::shared_ptr<const host::DeviceReading>& reading);
  void mark_busy(TimePoint when, std::string why);

  Attempt<void> check_quiet(TimePoint now, const Settings& settings) const;

 private:
  struct Window {
    Duration length{};
    Duration used{};
  };

  std::map<std::string, std::shared_ptr<const host::DeviceReading>> last_;
  std::map<PortId, Window> windows_;
  std::optional<TimePoint> quiet_since_;
  std::string why_ = "the card has only just been found";
};

}  // namespace rdmawatch::schedule
