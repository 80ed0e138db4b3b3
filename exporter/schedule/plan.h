#pragma once

#include "exporter/schedule/settings.h"
#include "exporter/snapshot/probe_results.h"
#include "probes/traffic/workload.h"

namespace rdmawatch::schedule {

traffic::Workload workload_of(Probe probe, const Settings& settings);
traffic::Timing timing_of(Probe probe, const Settings& settings);

}  // namespace rdmawatch::schedule
