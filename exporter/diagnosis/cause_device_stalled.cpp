#include "exporter/diagnosis/rules.h"

namespace rdmawatch::diagnosis::rules {

void device_stalled(const RuleInput& input, Findings& findings) {
  const auto stalled = [&](const std::string& device, Duration blocked, std::string_view what) {
    if (blocked < input.thresholds.stall) return;
    const std::string time =
        format_duration(std::chrono::round<std::chrono::duration<long, std::deci>>(blocked));
    findings.push_back({Cause::device_stalled,
                        Severity::critical,
                        device,
                        {},
                        {},
                        fmt::format("{} has not answered for {}.", device, time),
                        {fmt::format("{} is blocked inside the driver.", what)},
                        "Look in the kernel log for firmware command timeouts. A blocked call cannot be "
                        "cancelled: drain the node, then reset the card or reboot."});
  };
  // Anyone can hold the kernel's RTNL lock, so waiting for it says nothing about the card.
  const auto& devices = input.snapshot.host.devices;
  for (const DeviceState& state : devices) {
    if (!state.fresh)
      stalled(state.name, state.blocked_for - state.waited_for_rtnl, "A read of its counters");
  }
  for (const StuckProbe& probe : input.snapshot.stuck_probes) {
    const auto state = std::ranges::find(devices, probe.device, &DeviceState::name);
    if (state == devices.end() || !state->waits_for_rtnl())
      stalled(probe.device, probe.blocked_for, "A probe");
  }
}

}  // namespace rdmawatch::diagnosis::rules
