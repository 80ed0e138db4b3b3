#include "exporter/schedule/plan.h"

namespace rdmawatch::schedule {

traffic::Workload workload_of(Probe probe, const Settings& settings) {
  return spec_of(probe).workload({settings.message_rate, settings.large});
}

traffic::Workload shallow(traffic::Workload workload) {
  // Not one on each: Linux 6.1's rxe then resends healthy writes, perftest's too, and counts that as loss.
  workload.queue_pairs = workload.depth = 2;
  workload.post_list = workload.signal_every = 1;
  return workload;
}

traffic::Timing timing_of(Probe probe, const Settings& settings) {
  using namespace std::chrono_literals;
  if (!is_bulk(probe)) return {.warmup = 0s, .duration = 0s, .least_transfers = 32, .longest = 250ms};
  traffic::Timing timing{.least_transfers = is_large(probe) ? 32U : 256U};
  timing.duration = settings.duration.value_or(timing.duration);
  return timing;
}

}  // namespace rdmawatch::schedule
