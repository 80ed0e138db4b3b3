#include "probes/passive/switches/neighbor_source.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "probes/passive/netdev/netdev.h"

namespace rdmawatch::host {
namespace {

constexpr Metric kNeighbors[] = {{"rdmawatch_port_neighbor_info", MetricType::gauge,
                                  "device port switch switch_port",
                                  "1 for the switch port at the other end of each of the port's cables. It "
                                  "stays while the link is down."}};

}  // namespace

KernelAnswer neighbor_record(const std::string& cable, const Neighbor& neighbor) {
  KernelAnswer record{{"cable", printable(cable)},
                      {"switch", neighbor.switch_name},
                      {"switch_id", neighbor.switch_id},
                      {"switch_port", neighbor.switch_port},
                      {"problem", neighbor.problem}};
  if (const auto& errors = neighbor.errors)
    record.insert({{"errors", fmt::format("{:.0f}", errors->total)},
                   {"rise", fmt::format("{:.0f}", errors->rise)},
                   {"seconds", fmt::format("{:.0f}", errors->seconds)}});
  return record;
}

std::function<void(HostReading&)> take_neighbors(const Gathered& gathered) {
  std::map<std::string, Neighbor> neighbors;
  for (KernelAnswer& record : records_of(gathered.answer)) {
    if (!record.contains("cable")) continue;
    const auto count = [&record](const char* name) {
      return static_cast<double>(parse_integer<std::uint32_t>(record[name]).value_or(0));
    };
    Neighbor& neighbor = neighbors[record["cable"]] = {record["switch"], record["switch_id"],
                                                       record["switch_port"], record["problem"]};
    if (record.contains("errors")) neighbor.errors = {count("errors"), count("rise"), count("seconds")};
  }
  return [neighbors = std::move(neighbors)](HostReading& host) {
    host.neighbors.insert(neighbors.begin(), neighbors.end());
  };
}

bool has_port_of(const DeviceReading& device, LinkLayer layer) {
  return !device.listed_only && std::ranges::count(device.ports, layer, &PortReading::link_layer) > 0;
}

MetricGroup neighbor_metrics() {
  return {"Where the cable ends", "From LLDP, or from an InfiniBand switch.", kNeighbors};
}

void write_neighbors(const HostReading& host, const DeviceReading& device, LinkLayer layer, Samples& out) {
  for (const PortReading& port : device.ports) {
    if (port.link_layer != layer) continue;
    // Both members of a bond may report the same switch port.
    std::set<std::pair<std::string_view, std::string_view>> ends;
    for (const auto& [netdev, neighbor] : neighbors_of(host, device, port)) {
      if (!neighbor->switch_name.empty()) ends.emplace(neighbor->switch_name, neighbor->switch_port);
    }
    for (const auto& [name, far_port] : ends)
      out.add(kNeighbors[0], {device.name, std::to_string(port.number), name, far_port}, 1);
  }
}

}  // namespace rdmawatch::host
