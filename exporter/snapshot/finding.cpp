#include "exporter/snapshot/finding.h"

#include <array>

namespace rdmawatch {

std::string_view name_of(Cause cause) {
  constexpr auto kNames = std::to_array<std::string_view>({"port_down",
                                                           "link_flapping",
                                                           "link_below_expected",
                                                           "mtu_small",
                                                           "pcie_link_degraded",
                                                           "pcie_bound",
                                                           "pcie_shared",
                                                           "pcie_errors",
                                                           "pcie_stalled",
                                                           "physical_errors",
                                                           "receive_discards",
                                                           "packet_loss",
                                                           "congestion",
                                                           "pause_storm",
                                                           "large_transfer_collapse",
                                                           "below_ceiling",
                                                           "peer_unreachable",
                                                           "probe_failed",
                                                           "interrupts_misplaced",
                                                           "counter_saturated",
                                                           "device_stalled"});
  static_assert(kNames.size() == static_cast<std::size_t>(Cause::count));
  return kNames.at(static_cast<std::size_t>(cause));
}

std::string_view name_of(Severity severity) {
  constexpr std::array<std::string_view, 3> kNames{"info", "warning", "critical"};
  return kNames.at(static_cast<std::size_t>(severity));
}

}  // namespace rdmawatch
