#include "exporter/schedule/plan.h"

namespace rdmawatch::schedule {

using traffic::Operation;

traffic::Workload workload_of(Probe probe, const Settings& /*settings*/) {
  // One queue pair may not fill a 400G port. These keep 2 MiB in flight, which covers 40 us at that rate.
  constexpr traffic::Workload kLarge{.size = 128 * 1024, .queue_pairs = 4, .depth = 4};
  switch (probe) {
    case Probe::latency:
      return {.size = 8, .inline_data = true, .time_each = true};
    case Probe::message_rate:
      return {.size = 32, .depth = 256, .post_list = 32, .signal_every = 64, .inline_data = true};
    case Probe::message_rate_plain:
      return {.size = 32, .depth = 128};
    case Probe::read_small:
      // Only 64 KiB in flight, so that it passes a buffer that is too shallow for `read`.
      return {.operation = Operation::read, .size = 4096, .depth = 16};
    case Probe::read: {
      traffic::Workload workload = kLarge;
      workload.operation = Operation::read;
      return workload;
    }
    default:
      return kLarge;
  }
}

traffic::Workload shallow(traffic::Workload workload) {
  workload.depth = workload.post_list = workload.signal_every = 1;
  return workload;
}

traffic::Timing timing_of(Probe probe, const Settings& settings) {
  using namespace std::chrono_literals;
  if (probe == Probe::latency) return {.warmup = 0s, .duration = 0s, .least_transfers = 32, .longest = 250ms};
  traffic::Timing timing{.least_transfers = is_large(probe) ? 32U : 256U};
  timing.duration = settings.duration.value_or(timing.duration);
  return timing;
}

}  // namespace rdmawatch::schedule
