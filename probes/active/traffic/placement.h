#pragma once

#include <memory>
#include <optional>

#include "probes/active/verbs/held_ports.h"
#include "probes/common/base/port_id.h"

namespace rdmawatch::host {
class SubnetRoutes;
}

namespace rdmawatch::traffic {

class GpuMemory;

// A local port, and how to use it.
struct Placement {
  PortId port;
  verbs::PathOptions path;
  std::optional<int> numa_node;
  bool software = false;      // Soft-RoCE answers in milliseconds, so it gets a longer ack timeout
  int completion_vector = 0;  // taken modulo the adapter's number of vectors
  bool label_picks_port =
      false;  // the driver is known to derive a UD or UC packet's UDP port from its flow label
  std::shared_ptr<host::SubnetRoutes> subnet;  // null unless InfiniBand's routes may be traced
  std::shared_ptr<GpuMemory> gpu;              // null for buffers in host memory
  bool data_direct = false;                  // the ceiling assumes that the card reaches `gpu` by Data Direct
  bool bonded = false;                       // a RoCE LAG, whose card chooses among several cables
  std::shared_ptr<verbs::HeldPorts> holder;  // null unless the port is to stay open for a standing session

  Attempt<std::shared_ptr<const verbs::OpenPort>> open(verbs::Library& library) const {
    return holder ? holder->open(port, path) : verbs::open_port(library, port, path);
  }
};

}  // namespace rdmawatch::traffic
