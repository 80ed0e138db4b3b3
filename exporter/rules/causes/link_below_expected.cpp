#include "exporter/rules/input/wording.h"

#include "exporter/rules/causes/rules.h"
#include "probes/passive/host/quirks.h"

namespace rdmawatch::diagnosis::rules {
namespace {

struct ReferenceRate {
  Bandwidth rate;
  Severity severity;
  std::string source;  // follows the rate in a sentence
};

std::optional<ReferenceRate> faster_than_link(const RuleInput& input, const PortView& view) {
  const auto faster = [&](std::optional<Bandwidth> other) {
    return other && !view.port.rate_is_rounded && *view.port.rate < *other * input.thresholds.rate_share;
  };
  // A configured rate overrides all other references, which is how an operator accepts a slower link.
  if (const auto configured = view.assessment.configured_rate) {
    if (!faster(configured)) return std::nullopt;
    return ReferenceRate{*configured, Severity::warning, "that is expected"};
  }
  if (faster(view.port.possible_rate))
    return ReferenceRate{*view.port.possible_rate, Severity::warning, "that both its ends support"};
  if (faster(view.history.best_rate()))
    return ReferenceRate{*view.history.best_rate(), Severity::warning, "that it had before"};

  int alike = 0;
  int outrun_by = 0;
  std::optional<Bandwidth> usual;
  const PortView* sibling = nullptr;
  for (const PortView& other : input.ports) {
    if (!other.port.active() || other.port.rate_is_rounded || !other.is_like(view)) continue;
    ++alike;
    if (!faster(other.port.rate)) continue;
    ++outrun_by;
    usual = std::min(usual.value_or(*other.port.rate), *other.port.rate);
    if (other.device.card == view.device.card || !view.device.board_id.empty() || !view.device.model.empty())
      sibling = &other;
  }
  if (2 * outrun_by > alike)
    return ReferenceRate{*usual, Severity::warning,
                         fmt::format("that {} of this host's {} like ports reach", outrun_by, alike)};
  if (sibling)
    return ReferenceRate{*sibling->port.rate, Severity::info,
                         fmt::format("that {} reaches on the same model of card", sibling->name)};
  if (view.port.netdev && faster(view.port.netdev->fastest_supported))
    return ReferenceRate{*view.port.netdev->fastest_supported, Severity::info, "that the card supports"};
  return std::nullopt;
}

Finding& raise_slow_link(const PortId& port, const std::string& name, Bandwidth rate,
                         const ReferenceRate& reference, Findings& findings) {
  Finding& finding =
      raise(findings, Cause::link_below_expected, reference.severity, port,
            fmt::format("The link of {} came up at {}, below the {} {}.", name, format_bandwidth(rate),
                        format_bandwidth(reference.rate), reference.source));
  finding.advice =
      "Check that the cable and both transceivers are rated for the higher speed, and that the switch port "
      "is set to it. If this rate is intended, state it with --expect-rate or in the configuration.";
  return finding;
}

// False if every plane is up, or the operator has accepted the rate that is left.
bool raise_dark_planes(const PortView& view, Findings& findings) {
  const host::PortReading& port = view.port;
  std::vector<std::string> dark;
  for (const host::Plane& plane : port.netdev ? port.netdev->planes : std::vector<host::Plane>()) {
    if (!plane.up) dark.push_back(plane.netdev);
  }
  if (dark.empty() || port.rate_is_rounded ||
      (view.assessment.configured_rate && port.rate >= view.assessment.configured_rate))
    return false;
  Finding& finding =
      raise(findings, Cause::link_below_expected, Severity::warning, view.id(),
            fmt::format("{} of the {} planes of {} {} no link: {}.", dark.size(), port.netdev->planes.size(),
                        view.name, dark.size() == 1 ? "has" : "have", fmt::join(dark, ", ")));
  finding.evidence.push_back(fmt::format("That leaves {} of {}.", format_bandwidth(*port.rate),
                                         format_bandwidth(*port.possible_rate)));
  finding.advice =
      "Check that plane's cable and switch port. If it is not meant to be used, state the rate with "
      "--expect-rate or in the configuration.";
  return true;
}

}  // namespace

void link_below_expected(const RuleInput& input, const PortView& view, Findings& findings) {
  const host::PortReading& port = view.port;
  if (!host::states_its_capacity(view.device) || !port.rate) return;
  if (raise_dark_planes(view, findings)) return;
  const auto reference = faster_than_link(input, view);
  if (!reference) return;
  Finding& finding = raise_slow_link(view.id(), view.name, *port.rate, *reference, findings);
  const std::string runs =
      port.link_layer == LinkLayer::infiniband && port.lanes && !port.speed.empty()
          ? fmt::format("{}X {}", *port.lanes, port.speed)
          : fmt::format("{} in place of {}", ceiling::link_name({port.link_layer, *port.rate}),
                        ceiling::link_name({port.link_layer, reference->rate}));
  finding.evidence.push_back(fmt::format("It runs at {}; rates here are after encoding.", runs));
  if (const auto ceiling = view.assessment.ceiling())
    finding.evidence.push_back(
        fmt::format("At this rate large transfers can reach {}.", format_bandwidth(*ceiling)));
  if (const std::string& why = input.reported.why_rate_is_expected; !why.empty())
    finding.evidence.push_back(why);
}

void unexpected_rate(const PortStatus& port, std::optional<Bandwidth> expected, const Thresholds& thresholds,
                     Findings& findings) {
  if (!port.software && port.rate && expected && *port.rate < *expected * thresholds.rate_share)
    raise_slow_link(port.id, port.id.name(), *port.rate, {*expected, Severity::warning, "that is expected"},
                    findings);
}

}  // namespace rdmawatch::diagnosis::rules
