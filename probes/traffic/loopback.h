#pragma once

#include <span>
#include <stop_token>

#include "probes/traffic/placement.h"
#include "probes/traffic/workload.h"

namespace rdmawatch::verbs {
class Library;
}

namespace rdmawatch::traffic {

// What a run needs from its caller.
struct Context {
  verbs::Library& library;
  Clock& clock;
  std::stop_token stop;
};

// Runs the workload from each port to itself, all at once. The devices are closed again on return.
Run run_loopback(const Context& context, std::span<const Placement> ports, const Workload& workload,
                 const Timing& timing);

}  // namespace rdmawatch::traffic
