#include "exporter/snapshot/expectations.h"

namespace rdmawatch {
namespace {

template <typename T>
std::optional<T> last_stated(const std::vector<PortExpectation>& entries, const PortId& id,
                             std::optional<T> PortExpectation::* field, std::optional<T> value) {
  for (const PortExpectation& entry : entries) {
    if (entry.device == id.device && entry.port.value_or(id.port) == id.port && entry.*field)
      value = entry.*field;
  }
  return value;
}

}  // namespace

std::optional<Bandwidth> Expectations::rate_of(const PortId& id) const {
  return last_stated(by_port, id, &PortExpectation::rate, rate);
}

std::optional<bool> Expectations::up_of(const PortId& id) const {
  return last_stated(by_port, id, &PortExpectation::up, {});
}

}  // namespace rdmawatch
