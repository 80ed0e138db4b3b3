#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "exporter/rules/history/port_history.h"

// What the rules remember of one device: its identity, ports, PCIe errors and interrupts.
namespace rdmawatch::diagnosis {

struct AerRise {
  std::string address;
  Rise correctable;
  Rise nonfatal;
  Rise fatal;
};

struct InterruptRise {
  Rise total;
  double remote_numa = 0;
  double on_busiest_cpu = 0;
  std::size_t busiest_cpu = 0;
  int vectors = 0;
  int host_cpus = 0;
};

class DeviceHistory {
 public:
  DeviceHistory() = default;
  DeviceHistory(const DeviceMemory& device, const std::vector<PastFinding>& findings);

  void record(const DeviceState& device, const Snapshot& snapshot, const Thresholds& thresholds);
  void record_probe(const ProbeSeries& series);

  DeviceMemory memory(const std::string& name) const;
  bool has_worked() const;
  // When the device was first read. TimePoint::min() if it is known from an earlier run.
  TimePoint first_seen() const { return first_seen_; }
  // When the driver was last seen to re-register the device.
  TimePoint added_again() const { return added_again_; }
  // The device had a fatal fault when the previous run ended.
  bool had_failed() const { return had_failed_; }
  // A reading restored from an earlier run holds only the device's identity.
  const host::DeviceReading& last() const { return *last_; }
  const std::string& lasting_id() const { return lasting_id_; }
  const std::map<int, PortHistory>& ports() const { return ports_; }
  // The PCIe functions between the device and the root whose AER counts rose.
  std::vector<AerRise> aer() const;
  InterruptRise interrupts() const;

 private:
  void record_aer(const host::DeviceReading& reading, Duration length);
  void record_interrupts(const host::DeviceReading& reading, const host::HostReading& whole, Duration length);

  std::shared_ptr<const host::DeviceReading> last_;
  std::string lasting_id_;
  DeviceMemory described_;  // without its name and ports
  TimePoint first_seen_ = TimePoint::min();
  TimePoint added_again_ = TimePoint::min();
  bool had_failed_ = false;
  std::map<int, PortHistory> ports_;
  std::vector<std::pair<std::string, host::AerCounts>> aer_counts_;
  Window aer_{0};         // three counts for each of aer_counts_
  Window interrupts_{2};  // the total, those on other NUMA nodes, then one count per CPU
  std::optional<host::InterruptReading> last_interrupts_;
  TimePoint interrupts_taken_ = TimePoint::min();
};

}  // namespace rdmawatch::diagnosis
