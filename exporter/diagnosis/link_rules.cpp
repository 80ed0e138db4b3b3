// Is each port there, up, steady and as fast as it should be?

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "exporter/diagnosis/rules.h"

namespace rdmawatch::diagnosis {
namespace {

using ceiling::kLargestMtu;

constexpr std::string_view kIfUnused =
    "If the port is no longer used, give it `up: false` in the configuration.";

// Why the port should be up, or nothing if it may simply be unused.
std::string_view reason_to_be_up(const RuleInput& input, const PortView& view) {
  if (input.expectations.up_of(view.id()) == true) return "the configuration expects it to be up";
  if (view.history.seen_up()) return "it was up before";
  const auto& netdev = view.port.netdev;
  if (netdev && netdev->admin_up == true && netdev->carrier == false && !netdev->addresses.empty())
    return "its interface is up and has an address";
  return {};
}

void port_down(const RuleInput& input, const PortView& view, Findings& findings) {
  if (!view.port.state || view.port.active()) return;
  const std::string_view reason = reason_to_be_up(input, view);
  if (reason.empty()) return;
  Finding& finding = raise(findings, Cause::port_down, Severity::critical, view.id(),
                           fmt::format("{} is down, although {}.", view.id().name(), reason));
  const auto& netdev = view.port.netdev;
  std::string_view advice = "Check the cable, both transceivers and the switch port.";
  if (view.port.link_layer == LinkLayer::infiniband && *view.port.state > 1) {
    finding.evidence.emplace_back("The physical link is up, but the port has not been made active.");
    advice = "Check that a subnet manager runs and reaches this port (`sminfo`).";
  } else if (netdev && netdev->admin_up == false) {
    finding.evidence.push_back(fmt::format("{} is administratively down.", netdev->name));
    advice = "Bring the interface up with `ip link set`, and find out what took it down.";
  } else if (view.port.link_layer == LinkLayer::infiniband && view.port.physical_state == 3) {
    finding.evidence.emplace_back("The port is disabled.");
    advice =
        "Enable it with `ibportstate`, or reseat the cable: a card disables a port whose module it rejects.";
  } else {
    finding.evidence.push_back(netdev ? fmt::format("{} has no carrier.", netdev->name)
                                      : "There is no physical link.");
  }
  finding.advice = fmt::format("{} {}", advice, kIfUnused);
}

void missing_devices(const RuleInput& input, Findings& findings) {
  const auto state_of = [&](const std::string& name) {
    const auto found = std::ranges::find(input.snapshot.host.devices, name, &DeviceState::name);
    return found == input.snapshot.host.devices.end() ? nullptr : &*found;
  };
  const auto missing = [&](const PortId& id, std::string_view reason) {
    Finding& finding = raise(findings, Cause::port_down, Severity::critical, id,
                             fmt::format("{} is missing, although {}.", id.name(), reason));
    finding.evidence.emplace_back("The kernel does not list it, or a device filter leaves it out.");
    finding.advice = fmt::format(
        "Look in the kernel log for a firmware or PCIe failure, and check that `lspci` lists the card and "
        "that its driver is loaded. {}",
        kIfUnused);
  };
  std::set<PortId> named;
  for (const auto& [name, device] : input.history.devices()) {
    if (state_of(name)) continue;
    for (const auto& [number, port] : device.ports()) {
      const PortId id{name, number};
      if (port.seen_up() && !input.unused(id) && named.insert(id).second) missing(id, "it was up before");
    }
  }
  for (const PortExpectation& entry : input.expectations.by_port) {
    const PortId id{entry.device, entry.port.value_or(1)};
    if (entry.up != true || input.unused(id)) continue;
    if (const DeviceState* state = state_of(id.device)) {
      if (!state->reading || !state->fresh) continue;
      const auto& ports = state->reading->ports;
      if (std::ranges::find(ports, id.port, &host::PortReading::number) != ports.end()) continue;
    }
    if (named.insert(id).second) missing(id, "the configuration expects it to be up");
  }
}

// Runs after the rules that name single ports, and speaks only if they leave some unaccounted for.
void too_few_ports(const RuleInput& input, Findings& findings) {
  if (!input.expectations.ports) return;
  std::vector<std::string> up;
  std::vector<std::string> down;
  for (const DeviceState& state : input.snapshot.host.devices) {
    if (!state.reading) return;
    if (state.reading->listed_only) continue;
    for (const host::PortReading& port : state.reading->ports)
      (port.active() ? up : down).push_back(PortId{state.name, port.number}.name());
  }
  const int wanted = *input.expectations.ports;
  if (std::ssize(up) + std::ranges::count(findings, Cause::port_down, &Finding::cause) >= wanted) return;
  Finding& finding = findings.emplace_back(Finding{Cause::port_down, Severity::critical});
  finding.summary = fmt::format("{} {} up, where {} should be.", up.size(),
                                up.size() == 1 ? "port is" : "ports are", wanted);
  if (!up.empty()) finding.evidence.push_back(fmt::format("Up: {}.", fmt::join(up, ", ")));
  if (!down.empty()) finding.evidence.push_back(fmt::format("Down: {}.", fmt::join(down, ", ")));
  if (std::ssize(up) + std::ssize(down) < wanted)
    finding.evidence.push_back(
        fmt::format("RDMA ports on this host, up or down: {}.", up.size() + down.size()));
  finding.advice =
      "For a port that is down, check the cable and the switch port. For one that is missing, check that "
      "`lspci` lists the card and that its driver is loaded.";
}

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
  for (const DeviceState& state : input.snapshot.host.devices) {
    if (!state.fresh) stalled(state.name, state.blocked_for, "A read of its counters");
  }
  for (const StuckProbe& probe : input.snapshot.stuck_probes)
    stalled(probe.device, probe.blocked_for, "A probe");
}

void link_flapping(const RuleInput& input, const PortView& view, Findings& findings) {
  const Rise downs = view.history.link_downs();
  if (!downs.recent || downs.amount < input.thresholds.flaps) return;
  Finding& finding =
      raise(findings, Cause::link_flapping, Severity::warning, view.id(),
            fmt::format("The link of {} went down {} times within {}.", view.id().name(),
                        format_count(downs.amount), format_duration(input.thresholds.flap_window)));
  finding.evidence.push_back(fmt::format("It is {} now.", view.port.active() ? "up" : "down"));
  if (const Rise errors = view.rise(host::Signal::physical_errors); errors.amount > 0)
    finding.evidence.push_back(format_rise(errors, "physical errors") + '.');
  finding.advice =
      "Unless the switch was being worked on, clean and reseat the cable at both ends, check the "
      "transceivers' temperature, and swap the cable if it goes on.";
}

struct ReferenceRate {
  Bandwidth rate;
  Severity severity;
  std::string source;  // follows the rate in a sentence
};

std::optional<ReferenceRate> faster_than_link(const RuleInput& input, const PortView& view) {
  const auto faster = [&](std::optional<Bandwidth> other) {
    return other && *view.port.rate < *other * input.thresholds.rate_share;
  };
  // A configured rate settles it either way, which is how an operator accepts a slower link.
  if (const auto configured = view.assessment.configured_rate) {
    if (!faster(configured)) return std::nullopt;
    return ReferenceRate{*configured, Severity::warning, "that is configured"};
  }
  if (faster(view.history.best_rate()))
    return ReferenceRate{*view.history.best_rate(), Severity::warning, "that it had before"};

  int alike = 0;
  int outrun_by = 0;
  std::optional<Bandwidth> usual;
  const PortView* sibling = nullptr;
  for (const PortView& other : input.ports) {
    if (!other.port.active() || other.port.link_layer != view.port.link_layer ||
        other.device.board_id != view.device.board_id || other.device.hca_type != view.device.hca_type ||
        other.device.driver != view.device.driver)
      continue;
    ++alike;
    if (!faster(other.port.rate)) continue;
    ++outrun_by;
    usual = std::min(usual.value_or(*other.port.rate), *other.port.rate);
    if (other.device.card == view.device.card || !view.device.board_id.empty()) sibling = &other;
  }
  if (2 * outrun_by > alike)
    return ReferenceRate{*usual, Severity::warning,
                         fmt::format("that {} of this host's {} like ports reach", outrun_by, alike)};
  if (sibling)
    return ReferenceRate{*sibling->port.rate, Severity::info,
                         fmt::format("that {} reaches on the same model of card", sibling->id().name())};
  if (view.port.netdev && faster(view.port.netdev->fastest_supported))
    return ReferenceRate{*view.port.netdev->fastest_supported, Severity::info, "that the card supports"};
  return std::nullopt;
}

void link_below_expected(const RuleInput& input, const PortView& view, Findings& findings) {
  if (view.device.software || !view.port.rate) return;
  const auto reference = faster_than_link(input, view);
  if (!reference) return;
  Finding& finding = raise(
      findings, Cause::link_below_expected, reference->severity, view.id(),
      fmt::format("The link of {} came up at {}, below the {} {}.", view.id().name(),
                  format_bandwidth(*view.port.rate), format_bandwidth(reference->rate), reference->source));
  if (view.port.link_layer == LinkLayer::infiniband && view.port.lanes && !view.port.speed.empty())
    finding.evidence.push_back(
        fmt::format("It runs at {}X {}; rates here are after encoding.", *view.port.lanes, view.port.speed));
  if (const auto ceiling = view.assessment.ceiling())
    finding.evidence.push_back(
        fmt::format("At this rate large transfers can reach {}.", format_bandwidth(*ceiling)));
  finding.advice =
      "Check that the cable and both transceivers are rated for the higher speed, and that the switch port "
      "is set to it. If this rate is intended, state it with --expect-rate or in the configuration.";
}

void mtu_small(const RuleInput& input, const PortView& view, Findings& findings) {
  const auto mtu = view.assessment.mtu;
  const auto ceiling = view.assessment.ceiling();
  if (view.device.software || !mtu || *mtu >= kLargestMtu || !ceiling) return;
  const auto best = PortAssessment{.capacity = capacity_with(view, kLargestMtu)}.ceiling();
  if (!best || *ceiling >= *best * input.thresholds.mtu_share) return;
  Finding& finding =
      raise(findings, Cause::mtu_small, Severity::info, view.id(),
            fmt::format("An RDMA MTU of {} holds {} to {}, where 4096 would give {}.", *mtu, view.id().name(),
                        format_bandwidth(*ceiling), format_bandwidth(*best)));
  finding.evidence.push_back(fmt::format("The extra headers cost {}.", format_share(1 - *ceiling / *best)));
  if (view.port.link_layer != LinkLayer::ethernet) {
    finding.advice = "Raise the MTU in the subnet manager's configuration.";
    return;
  }
  if (view.port.netdev && view.port.netdev->mtu)
    finding.evidence.push_back(
        fmt::format("{} has an MTU of {}.", view.port.netdev->name, *view.port.netdev->mtu));
  finding.advice = "Raise the MTU to 4200 or more on every switch on the path first, then on the hosts.";
}

void counter_saturated(const PortView& view, Findings& findings) {
  const std::vector<std::string>& names = view.port.saturated;
  if (names.empty()) return;
  Finding& finding =
      raise(findings, Cause::counter_saturated, Severity::info, view.id(),
            fmt::format("{} has {} counter{} stuck at the maximum, where new events go unseen.",
                        view.id().name(), names.size(), names.size() == 1 ? "" : "s"));
  finding.evidence.push_back(fmt::format("Stuck: {}.", fmt::join(names, ", ")));
  finding.advice = "Reset the port's counters with `perfquery -R`; rdmawatch never resets one itself.";
}

}  // namespace

void judge_presence(const RuleInput& input, Findings& findings) {
  for (const PortView& view : input.ports) {
    if (!input.unused(view.id())) port_down(input, view, findings);
  }
  missing_devices(input, findings);
  too_few_ports(input, findings);
  device_stalled(input, findings);
}

void judge_link(const RuleInput& input, const PortView& view, Findings& findings) {
  link_flapping(input, view, findings);
  if (!view.port.active()) return;
  link_below_expected(input, view, findings);
  mtu_small(input, view, findings);
  counter_saturated(view, findings);
}

}  // namespace rdmawatch::diagnosis
