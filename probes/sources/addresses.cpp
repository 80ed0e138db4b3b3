// The IP addresses of each port's netdev and of its VLANs, by which peers' ports are paired, and its
// place in a bond.

#include <fmt/format.h>

#include <algorithm>
#include <tuple>

#include "probes/host/kernel_net.h"
#include "probes/host/netdev.h"
#include "probes/sources/source.h"

namespace rdmawatch::host {
namespace {

bool has_own_netdev(const PortReading& port) { return port.netdev && port.foreign_netdev.empty(); }

std::vector<std::string> addresses_of(const Host& host, const std::string& netdev) {
  KernelAnswer answer = ask_or_replay(host, netdev + ".addresses", host.live(), [&] {
    std::vector<int> indexes;
    for (const auto& [upper, top] : stack_of(host, netdev, "upper_"))
      indexes.push_back(host.sysfs("class/net/" + upper).integer("ifindex").value_or(0));
    return KernelAnswer{{"addresses", fmt::format("{}", fmt::join(kernel::addresses(indexes), " "))}};
  });
  std::vector<std::string> addresses;
  for (const std::string_view address : split(answer["addresses"], ' ')) {
    if (!address.empty()) addresses.push_back(printable(address));
  }
  return addresses;
}

class AddressReader final : public SourceReader {
 public:
  ReadResult read(const ReadRequest& request) override {
    std::map<int, std::pair<std::vector<std::string>, BondRole>> by_port;
    for (const PortReading& port : request.device->ports) {
      if (!has_own_netdev(port)) continue;
      by_port[port.number] = {addresses_of(request.host, port.netdev->name),
                              bond_role_of(request.host, *request.device, port)};
    }
    return {.add_to_device = [by_port = std::move(by_port)](DeviceReading& device) mutable {
      for (PortReading& port : device.ports) {
        if (has_own_netdev(port))
          std::tie(port.netdev->addresses, port.netdev->bond_role) = by_port[port.number];
      }
    }};
  }
};

}  // namespace

SourceCode address_source() {
  return {.open = make_reader<AddressReader>, .covers = [](const DeviceReading& device) {
            return std::ranges::any_of(device.ports, has_own_netdev);
          }};
}

}  // namespace rdmawatch::host
