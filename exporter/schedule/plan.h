#pragma once

#include <array>

#include "exporter/schedule/settings.h"
#include "exporter/snapshot/probe_results.h"
#include "probes/traffic/workload.h"

namespace rdmawatch::schedule {

// One port's round, the small probes first: they are what a large one is compared with.
inline constexpr std::array kBulkProbes{Probe::message_rate, Probe::message_rate_plain, Probe::read_small,
                                        Probe::write, Probe::read};

traffic::Workload workload_of(Probe probe, const Settings& settings);
// The same with one request in flight on each queue pair.
traffic::Workload shallow(traffic::Workload workload);
traffic::Timing timing_of(Probe probe, const Settings& settings);

}  // namespace rdmawatch::schedule
