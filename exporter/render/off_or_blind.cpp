#include "exporter/render/off_or_blind.h"

#include <fmt/format.h>

#include <algorithm>

namespace rdmawatch::render {
namespace {

struct GatheredSource {
  std::string_view name;
  std::string_view unread;
  std::string_view chart_value;
};

constexpr std::array kGathered{GatheredSource{"workloads", "jobs' names", "gather.workloads"},
                               GatheredSource{"modules", "transceivers", "gather.transceivers"},
                               GatheredSource{"kernel_log", "the kernel log", "gather.kernelLog"},
                               GatheredSource{"lldp", "Ethernet switches' names", "gather.lldp"},
                               GatheredSource{"ib_switch", "InfiniBand switches", "gather.ibSwitch"}};

std::optional<std::string> probes_that_are_off(const Status& status) {
  if (status.probes_enabled == false)
    return "Nothing is probed. Set `probe.enabled: true`, or the chart's `mode=privileged`.";
  if (!status.peers.enabled)
    return "No cable or switch is probed, since peers are off. Set `peer.secret_file` and `peer.hosts`, or "
           "the "
           "chart's `peers.enabled`.";
  if (status.peers.chosen.empty())
    return "No cable or switch is probed, since no peer was found. See `peer.hosts`.";
  if (status.peers.bulk == false)
    return "Bandwidth between nodes is not measured. Set `peer.bulk: true`, or the chart's `peers.bulk`.";
  return std::nullopt;
}

std::string needs_the_gatherer(const std::vector<std::string>& lacking) {
  std::vector<std::string_view> unread;
  std::vector<std::string_view> values;
  for (const std::string& name : lacking) {
    const auto* source = std::ranges::find(kGathered, name, &GatheredSource::name);
    unread.push_back(source != kGathered.end() ? source->unread : name);
    if (source != kGathered.end()) values.push_back(source->chart_value);
  }
  return fmt::format(
      "Not read, for want of privilege: {}. Run `systemctl enable --now rdmawatch-gather`, or set the "
      "chart's "
      "`{}`. Without --url, check as root.",
      fmt::join(unread, ", "), fmt::join(values, "`, `"));
}

}  // namespace

std::vector<std::string> off_or_blind(const Status& status) {
  if (status.ports.empty()) return {};
  const auto any_port = [&status](const auto& has) {
    return std::ranges::any_of(status.ports,
                               [&has](const PortStatus& port) { return port.is_up() && has(port); });
  };
  std::vector<std::string> off;
  if (auto probes = probes_that_are_off(status)) off.push_back(std::move(*probes));
  if (!status.lacking.empty()) off.push_back(needs_the_gatherer(status.lacking));
  if (std::ranges::count(status.lacking, "ib_switch") == 0 && any_port([](const PortStatus& port) {
        return port.link_layer == "InfiniBand" && port.neighbors.empty();
      })) {
    off.emplace_back(
        "InfiniBand's switches are not named, nor their errors read. Set `collector.ib_switch.enabled: "
        "true`, "
        "or the chart's `gather.ibSwitch`.");
  }
  if (any_port([](const PortStatus& port) {
        return port.pcie_mps_assumed == true ||
               std::ranges::any_of(port.gpus, [](const GpuStatus& gpu) { return !gpu.acs_redirect; });
      })) {
    off.emplace_back(
        "PCIe settings need CAP_SYS_ADMIN, so ceilings assume a payload of 256 bytes, and ACS that blocks "
        "GPUDirect is not seen. Pass --path.pcie-settings as the package does, or set the chart's "
        "`pcieSettings.enabled`.");
  }
  return off;
}

}  // namespace rdmawatch::render
