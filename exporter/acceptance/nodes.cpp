#include "exporter/acceptance/nodes.h"

#include <algorithm>

namespace rdmawatch::acceptance {

const peer::PortState* TestedNode::port(const PortId& id) const {
  const auto found = std::ranges::find(ports, id, &peer::PortState::id);
  return found != ports.end() ? &*found : nullptr;
}

bool TestedNode::offers(const PortId& id) const {
  const peer::PortState* state = port(id);
  return state != nullptr && !state->refusal;
}

}  // namespace rdmawatch::acceptance
