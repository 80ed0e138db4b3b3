#pragma once

#include "exporter/schedule/probe_context.h"
#include "probes/peer/responder.h"

namespace rdmawatch::schedule {

// Lets peers' probes in by the same rules as this node's own.
std::shared_ptr<peer::PortOwner> answering_for(std::shared_ptr<ProbeContext> context);

}  // namespace rdmawatch::schedule
