#include "probes/active/ceiling/capacity.h"

#include <algorithm>
#include <initializer_list>

#include "probes/passive/host/quirks.h"
#include "probes/passive/host/roce_mtu.h"

namespace rdmawatch::ceiling {
namespace {

constexpr int kPortDown = 1;
constexpr int kUsualNetdevMtu = 1500;

std::optional<Bandwidth> least(std::initializer_list<std::optional<Bandwidth>> rates) {
  std::optional<Bandwidth> result;
  for (const auto& rate : rates) {
    if (rate && (!result || *rate < *result)) result = rate;
  }
  return result;
}

// Discards a packet size that no hardware could have.
std::optional<int> plausible(std::optional<int> size) {
  return size && *size >= 128 && *size <= 4096 ? size : std::nullopt;
}

// In a virtual machine, only the lack of a PCIe link shows it.
bool is_virtual_function(const host::DeviceReading& device) {
  return device.pcie && (device.pcie->virtual_function ||
                         (!device.pcie->links.empty() && !device.pcie->links.front().current));
}

Framing framing_of(const host::PortReading& port) {
  if (port.link_layer == LinkLayer::infiniband) return Framing::infiniband;
  const auto ipv6 = [](const std::string& address) { return address.find(':') != std::string::npos; };
  const bool only_ipv6 =
      port.netdev && !port.netdev->addresses.empty() && std::ranges::all_of(port.netdev->addresses, ipv6);
  return only_ipv6 ? Framing::roce_v2_ipv6 : Framing::roce_v2;
}

}  // namespace

std::optional<Bandwidth> line_rate(const host::DeviceReading& device, const host::PortReading& port,
                                   std::optional<Bandwidth> configured) {
  if (!host::states_its_capacity(device)) return configured;
  // A port with no link still reports a rate, which is only the driver's default.
  if (port.state == kPortDown) return std::nullopt;
  return port.rate > Bandwidth() ? port.rate : configured;
}

std::optional<Wire> wire_of(const host::DeviceReading& device, const host::PortReading& port,
                            std::optional<Bandwidth> configured, std::optional<int> path_mtu) {
  auto rate = line_rate(device, port, configured);
  if (!rate) return std::nullopt;
  // A virtual function shows its card's rate, and not the limit that it was given.
  if (is_virtual_function(device)) rate = least({rate, configured});
  const bool ethernet = port.link_layer == LinkLayer::ethernet;
  auto mtu = plausible(path_mtu) ? path_mtu : plausible(port.mtu);
  if (!mtu && ethernet && port.netdev && port.netdev->mtu) mtu = host::roce_mtu(*port.netdev->mtu);
  return Wire{.rate = *rate,
              .framing = framing_of(port),
              .mtu = mtu.value_or(ethernet ? host::roce_mtu(kUsualNetdevMtu) : kLargestMtu),
              .vlan = port.netdev && port.netdev->vlan,
              .mtu_assumed = !mtu};
}

std::optional<PciePath> path_of(const host::PcieReading& reading) {
  std::optional<PciePath> path;
  for (std::size_t index = 0; index < reading.links.size(); ++index) {
    if (index > 0 && reading.emulated_bridges) break;
    const auto& state = reading.links[index].current;
    if (!state || !valid(*state)) continue;
    // Switches never merge packets, so the card's sizes hold all the way up.
    const auto mps = plausible(reading.links[0].lower.mps);
    const auto mrrs = plausible(reading.links[0].lower.mrrs);
    const Pcie link{*state, mps.value_or(kAssumedMps), mrrs.value_or(kAssumedMrrs), !mps};
    if (!path) {
      path = PciePath{index == 0 ? std::optional(link) : std::nullopt, link, index};
    } else if (packet_rate(link).expected < packet_rate(path->narrowest).expected) {
      path->narrowest = link;
      path->narrowest_index = index;
    }
  }
  return path;
}

std::optional<PciePath> path_of(const host::DeviceReading& device) {
  return device.pcie && host::states_its_capacity(device) ? path_of(*device.pcie) : std::nullopt;
}

Setup setup_of(const host::DeviceReading& device, const host::PortReading& port,
               std::optional<Bandwidth> configured, std::optional<int> path_mtu) {
  Setup setup{.wire = wire_of(device, port, configured, path_mtu)};
  if (const auto path = path_of(device)) setup.pcie = path->narrowest;
  return setup;
}

Capacity capacity_of(const host::DeviceReading& device, const host::PortReading& port,
                     std::optional<Bandwidth> configured, std::optional<int> path_mtu) {
  const Setup setup = setup_of(device, port, configured, path_mtu);
  Capacity capacity;
  if (setup.wire) capacity.wire = wire_ceiling(*setup.wire).expected;
  if (setup.pcie) {
    capacity.pcie_send = pcie_ceiling(*setup.pcie, Direction::send).expected;
    capacity.pcie_receive = pcie_ceiling(*setup.pcie, Direction::receive).expected;
    capacity.pcie_both = pcie_ceiling(*setup.pcie, Direction::both).expected;
  }
  return capacity;
}

Capacity bound_of(Capacity expected) {
  constexpr double kWire = 1.02;
  constexpr double kPcie = 1.25;
  if (expected.wire) expected.wire = *expected.wire * kWire;
  for (auto* pcie : {&expected.pcie_send, &expected.pcie_receive, &expected.pcie_both}) {
    if (*pcie) *pcie = **pcie * kPcie;
  }
  return expected;
}

Capacity together(std::span<const Capacity> ports) {
  Capacity card;
  for (const Capacity& port : ports) {
    if (port.wire) card.wire = card.wire.value_or(Bandwidth()) + *port.wire;
    card.pcie_send = least({card.pcie_send, port.pcie_send});
    card.pcie_receive = least({card.pcie_receive, port.pcie_receive});
    card.pcie_both = least({card.pcie_both, port.pcie_both});
  }
  return card;
}

std::optional<Bandwidth> expected_loopback(const Capacity& port) {
  return least({port.wire, port.pcie_both});
}

std::optional<Bandwidth> expected_between(const Capacity& sender, const Capacity& receiver) {
  // PCIe alone says little about a transfer over a wire of unknown speed.
  if (!sender.wire && !receiver.wire) return std::nullopt;
  return least({sender.wire, receiver.wire, sender.pcie_send, receiver.pcie_receive});
}

std::optional<host::PcieLinkState> state_if_degraded(const host::PcieReading& path,
                                                     const host::PcieLink& link) {
  if (path.emulated_bridges || !link.current || !link.lower.capable || !link.upper || !link.upper->capable)
    return {};
  const host::PcieLinkState common = common_link(*link.lower.capable, *link.upper->capable);
  if (common_link(common, *link.current) == common) return std::nullopt;
  return common;
}

}  // namespace rdmawatch::ceiling
