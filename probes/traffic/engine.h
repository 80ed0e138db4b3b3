#pragma once

#include <span>
#include <stop_token>

#include "probes/traffic/endpoint.h"

namespace rdmawatch::traffic {

// Drives connected initiators at once from this thread: a warm-up, then the timed part, then a check
// of the data that was read. Its loop does not allocate, lock or log.
Run drive(std::span<const Endpoint> initiators, const Timing& timing, Clock& clock,
          const std::stop_token& stop);

}  // namespace rdmawatch::traffic
