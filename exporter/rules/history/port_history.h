#pragma once

#include <array>
#include <deque>
#include <optional>
#include <string>

#include "exporter/model/snapshot.h"
#include "exporter/model/thresholds.h"
#include "exporter/rules/history/job_failures.h"
#include "exporter/rules/history/memory.h"
#include "exporter/rules/history/rise.h"

// What the rules remember of one port: its counters' increases, its link downs and its best rate.
namespace rdmawatch::diagnosis {

class PortHistory {
 public:
  PortHistory() = default;
  // `was_slow`: the node was kept out of service because the link was below its best rate.
  PortHistory(PortMemory memory, bool was_slow);

  void record(const host::DeviceReading& device, const host::PortReading& port, const Snapshot& snapshot,
              const Thresholds& thresholds);
  void record_probe(const ProbeSeries& series);
  // Call when the device has been re-registered: its counters restart, and earlier probe results no longer
  // apply.
  void restart(TimePoint taken);

  // Absent if the port lacks the counter, or has been read only once.
  std::optional<Rise> rise(host::Signal signal) const;
  Rise rise(JobFailure kind) const { return failure_window_.rise(static_cast<std::size_t>(kind)); }
  // The increase for one lane or priority. Absent in the same cases as for a signal.
  std::optional<Rise> rise(host::Breakdown whole, std::size_t part) const;
  // The reason that the driver gave when the link was last seen down.
  const std::string& down_reason() const { return down_reason_; }
  // Link downs within the last `stretch`: the hardware's count or the observed state changes, whichever is
  // more. `seconds` is not set.
  Rise link_downs(Duration stretch) const;
  // Whether the port has been up since this process started. memory() also covers earlier runs.
  bool seen_up() const { return seen_up_; }
  const PortMemory& memory() const { return memory_; }
  // Whether the traffic in the window includes bulk probes, which run only on an idle port.
  bool was_probed() const {
    return last_bulk_probe_ && to_seconds(*taken_ - *last_bulk_probe_) < window_seconds();
  }
  std::optional<Bandwidth> best_rate() const { return best_rate_; }
  // When the state or the rate was last seen to change.
  TimePoint changed() const { return changed_; }
  double window_seconds() const { return failure_window_.seconds(); }

 private:
  struct Down {
    TimePoint at;
    double counted = 0;
    double seen = 0;
  };

  void record_counts(const host::PortReading& port, bool stayed_up, TimePoint taken, Duration length);
  void record_details(const host::PortReading& port, const ProbeLosses& own, bool stayed_up, TimePoint taken,
                      Duration length);
  void record_use(const host::DeviceReading& device, const host::PortReading& port, const Snapshot& snapshot,
                  Duration window);

  PortMemory memory_;
  std::optional<TimePoint> last_bulk_probe_;
  std::optional<TimePoint> taken_;
  host::Signals signals_;
  bool active_ = false;
  std::optional<Bandwidth> rate_;
  bool seen_up_ = false;
  std::optional<Bandwidth> best_rate_;
  TimePoint changed_ = TimePoint::min();
  Carried received_;  // this and sent_: total traffic while the port was up
  Carried sent_;
  std::array<CountWindow, static_cast<std::size_t>(host::Signal::count)> signal_windows_;
  std::array<CountWindow, static_cast<std::size_t>(host::Breakdown::count) * host::kParts> breakdown_windows_;
  std::deque<Down> downs_;
  std::string down_reason_;
  JobFailures failures_;
  Window failure_window_{static_cast<std::size_t>(JobFailure::count)};
};

}  // namespace rdmawatch::diagnosis
