#include "exporter/snapshot/expectations.h"

namespace rdmawatch {
namespace {

bool covers(const PortExpectation& entry, const PortId& id) {
  return entry.device == id.device && entry.port.value_or(id.port) == id.port;
}

template <typename T>
std::optional<T> last_stated(const std::vector<PortExpectation>& entries, const PortId& id,
                             std::optional<T> PortExpectation::* field, std::optional<T> value) {
  for (const PortExpectation& entry : entries) {
    if (covers(entry, id) && entry.*field) value = entry.*field;
  }
  return value;
}

}  // namespace

void Expectations::expect_back(std::span<const PortId> ids) {
  for (const PortId& id : ids)
    by_port.insert(by_port.begin(), {.device = id.device, .port = id.port, .up = true});
}

std::optional<Bandwidth> Expectations::rate_of(const PortId& id) const {
  return last_stated(by_port, id, &PortExpectation::rate, rate);
}

std::optional<bool> Expectations::up_of(const PortId& id) const {
  return last_stated(by_port, id, &PortExpectation::up, {});
}

bool Expectations::is_configured(const PortId& id) const {
  return up_of(id) == true || last_stated(by_port, id, &PortExpectation::in_fabric, {}) == true;
}

int Expectations::traffic_class_of(const PortId& id) const {
  return last_stated(by_port, id, &PortExpectation::traffic_class, {}).value_or(traffic_class);
}

int Expectations::service_level_of(const PortId& id) const {
  return last_stated(by_port, id, &PortExpectation::service_level, {}).value_or(service_level);
}

std::string Expectations::fabric_of(const PortId& id) const {
  return last_stated(by_port, id, &PortExpectation::fabric, {}).value_or("");
}

ExpectedSettings Expectations::settings_of(const PortId& id) const {
  ExpectedSettings stated = settings;
  for (const PortExpectation& entry : by_port) {
    if (!covers(entry, id)) continue;
    if (!entry.settings.firmware.empty()) stated.firmware = entry.settings.firmware;
    if (entry.settings.mtu) stated.mtu = entry.settings.mtu;
    if (entry.settings.pfc) stated.pfc = entry.settings.pfc;
  }
  return stated;
}

}  // namespace rdmawatch
