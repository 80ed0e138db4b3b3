#pragma once

#include <optional>

#include "probes/base/port_id.h"
#include "probes/verbs/route.h"

namespace rdmawatch::traffic {

// A local port, and how to use it.
struct Placement {
  PortId port;
  verbs::PathOptions path;
  std::optional<int> numa_node;
  bool software = false;      // Soft-RoCE answers in milliseconds, so it gets longer before a retransmission
  int completion_vector = 0;  // taken modulo what the adapter has
  bool label_picks_port =
      false;  // the driver is known to take an unreliable packet's UDP port from its flow label
};

}  // namespace rdmawatch::traffic
