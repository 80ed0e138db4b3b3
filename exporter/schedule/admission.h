#pragma once

#include "exporter/schedule/station.h"
#include "probes/peer/responder.h"

namespace rdmawatch::schedule {

// Lets peers' probes in by the same rules as this node's own.
std::shared_ptr<peer::Host> admission_for(std::shared_ptr<Station> station);

}  // namespace rdmawatch::schedule
