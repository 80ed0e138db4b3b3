#include "exporter/rules/input/diagnosis.h"

#include <algorithm>

namespace rdmawatch::diagnosis {

std::optional<Bandwidth> one_way_pcie(const ceiling::Capacity& capacity) {
  if (!capacity.pcie_send || !capacity.pcie_receive)
    return std::max(capacity.pcie_send, capacity.pcie_receive);
  return std::min(capacity.pcie_send, capacity.pcie_receive);
}

std::optional<double> share_of_expected(const ProbeResult& result) {
  if (!result.figures || result.figures->expected <= Bandwidth()) return std::nullopt;
  return result.figures->bandwidth / *result.figures->expected;
}

bool PortAssessment::judges(const ProbeKey& key) const {
  return up && std::ranges::find(outdated, key) == outdated.end();
}

std::optional<Bandwidth> PortAssessment::pcie() const { return one_way_pcie(capacity); }

std::optional<Bandwidth> PortAssessment::ceiling() const {
  return pcie() ? std::min(capacity.wire, pcie()) : capacity.wire;
}

const PortAssessment* Diagnosis::port(const PortId& id) const {
  const auto found = std::ranges::find(ports, id, &PortAssessment::id);
  return found == ports.end() ? nullptr : &*found;
}

const CardAssessment* Diagnosis::card_of(std::string_view device) const {
  const auto found = std::ranges::find_if(cards, [&](const CardAssessment& card) {
    return std::ranges::find(card.devices, device) != card.devices.end();
  });
  return found == cards.end() ? nullptr : &*found;
}

}  // namespace rdmawatch::diagnosis
