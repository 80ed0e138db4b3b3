#include "exporter/schedule/plan.h"

namespace rdmawatch::schedule {

using traffic::Operation;

traffic::Workload workload_of(Probe probe, const Settings& settings) {
  switch (probe) {
    case Probe::latency:
      return {.size = 8, .inline_data = true, .time_each = true};
    case Probe::message_rate:
      return settings.message_rate;
    case Probe::message_rate_plain:
      return {.size = 32, .depth = 128};
    case Probe::read_small:
      // Only 64 KiB in flight, so that it passes a buffer that is too shallow for `read`.
      return {.operation = Operation::read, .size = 4096, .depth = 16};
    case Probe::read: {
      traffic::Workload workload = settings.large;
      workload.operation = Operation::read;
      return workload;
    }
    default:
      return settings.large;
  }
}

traffic::Workload shallow(traffic::Workload workload) {
  // Not one on each: Linux 6.1's rxe then resends healthy writes, perftest's too, and counts that as loss.
  workload.queue_pairs = workload.depth = 2;
  workload.post_list = workload.signal_every = 1;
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
