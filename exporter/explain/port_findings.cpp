// Findings on the other pasted ports: those that are down, flap, or differ from similar ports.

#include <fmt/format.h>

#include "exporter/explain/answer.h"
#include "probes/common/base/text.h"
#include "probes/passive/netdev/settings.h"

namespace rdmawatch::explain {
namespace {

constexpr long kMostFindings = 16;

diagnosis::PastedDevice device_of(const PastedPort& port) {
  host::PortReading reading = port.reading;
  // Only InfiniBand has states between down and active.
  if (reading.link_layer == LinkLayer::unknown) reading.link_layer = LinkLayer::infiniband;
  diagnosis::PastedDevice device = device_with(reading, name_of(port), "");
  device.reading.firmware = port.firmware;
  device.reading.board_id = port.model;
  return device;
}

// False if the rules raise no finding of this cause, or the limit on such findings is reached.
bool judge_port(const PastedPort& port, const diagnosis::PastedDevice& device, Cause cause,
                CeilingAnswer& answer, const diagnosis::Thresholds& thresholds = kThresholds) {
  if (std::ranges::count(answer.findings, cause, &Finding::cause) >= kMostFindings) return false;
  for (Finding& finding : diagnosis::judge_pasted(device, thresholds)) {
    if (finding.cause != cause) continue;
    place(finding, &port);
    answer.findings.push_back(std::move(finding));
    return true;
  }
  return false;
}

// Ports that have the same job, as far as one tool's output shows.
auto kind_of_port(const PastedPort& port) {
  return std::tuple(port.tool, port.host, port.reading.link_layer, port.model);
}

void name_down_ports(const Question& question, const Paste& paste, CeilingAnswer& answer) {
  const PortChoice& ports = question.ports;
  std::map<decltype(kind_of_port(PastedPort())), int> up;
  for (const PastedPort* port : ports.active) ++up[kind_of_port(*port)];
  auto down = ports.down;
  std::ranges::stable_sort(down, std::greater(), [](const PastedPort* port) { return port->reading.state; });
  std::set<std::string> named;
  for (const PastedPort* port : down) {
    const bool waits = port->reading.state > 1 || port->reading.physical_state == 5;
    const bool all_down = ports.active.empty() && !question.measured;
    // A card's second port, or a switch's spare one, is seldom cabled.
    const int alike =
        port->tool == "iblinkinfo" || paste.complaints.blames_software() ? 0 : up[kind_of_port(*port)];
    if (named.contains(name_of(*port)) || (!waits && !all_down && alike < 2)) continue;
    diagnosis::PastedDevice device = device_of(*port);
    device.facts.down = {port->tool, !ports.active.empty(), waits || all_down ? 0 : alike};
    if (!judge_port(*port, device, Cause::port_down, answer)) break;
    named.insert(name_of(*port));
  }
  std::set<std::string> rest;
  for (const PastedPort& port : paste.ports) {
    if (port.down() && port.use == PortUse::fabric && !named.contains(name_of(port)))
      rest.insert(name_of(port) + (port.reading.state > 1 ? " (initializing)" : ""));
  }
  if (!rest.empty())
    answer.observations.push_back(fmt::format("Not up, and perhaps not in use: {}.", join_first_few(rest)));
}

void follow_ports(const Paste& paste, CeilingAnswer& answer) {
  // Listings are far apart and miss most changes, so one return is enough.
  diagnosis::Thresholds once = kThresholds;
  once.flaps = 1;
  long judged = 0;
  for (const PastedPort& port : paste.ports) {
    const bool went_down = port.reading.signals[host::Signal::link_downs] > 0;
    if ((!went_down && (!port.was_down || port.down())) || ++judged > kMostFindings) continue;
    const bool came_back = port.was_down && !port.down();
    if (went_down &&
        judge_port(port, device_of(port), Cause::link_flapping, answer, came_back ? once : kThresholds)) {
      answer.findings.back().evidence.push_back(fmt::format(
          "{} shows it going down and up again, and last as {}.", port.tool, port.down() ? "down" : "up"));
    } else {
      answer.observations.push_back(fmt::format("{} shows {} {}.", port.tool, name_of(port),
                                                came_back ? "down and then up" : "up and then down"));
    }
  }
}

void expect_rate_of(const PastedPort& port, Bandwidth rate, std::string why, CeilingAnswer& answer) {
  diagnosis::PastedDevice device = device_of(port);
  device.expected_rate = rate;
  device.facts.why_rate_is_expected = std::move(why);
  judge_port(port, device, Cause::link_below_expected, answer);
}

void judge_planes(const std::vector<const PastedPort*>& planes, CeilingAnswer& answer) {
  std::set<std::string> down;
  std::optional<Bandwidth> each;
  for (const PastedPort* plane : planes) {
    if (plane->down()) {
      down.insert(name_of(*plane));
    } else {
      each = std::max(each, plane->reading.rate);
    }
  }
  if (down.empty() || !each) return;
  PastedPort link{
      .tool = planes.front()->tool, .device = planes.front()->device, .host = planes.front()->host};
  link.reading.rate = *each * static_cast<double>(planes.size() - std::min(down.size(), planes.size() - 1));
  expect_rate_of(
      link, *each * static_cast<double>(planes.size()),
      fmt::format("Its ports are the planes of one link, and these are not up: {}.", join_first_few(down)),
      answer);
}

void describe_management_ports(const Paste& paste, CeilingAnswer& answer) {
  std::map<PortUse, std::set<std::string>> names;
  std::map<std::tuple<std::string, std::string, std::string>, std::vector<const PastedPort*>> links;
  for (const PastedPort& port : paste.ports) {
    if (port.use != PortUse::fabric) names[port.use].insert(port.device);
    if (port.use == PortUse::plane) links[{port.host, port.tool, port.device}].push_back(&port);
  }
  for (const auto& [use, devices] : names)
    answer.observations.push_back(fmt::format(
        "{}, so they are not rails and give no ceiling: {}.",
        use == PortUse::plane
            ? "The ports of an smi device are the planes of another device's link and carry no RDMA"
            : "Four 100G InfiniBand functions of one card manage an HGX board's NVSwitches and reach no "
              "other node",
        join_first_few(devices)));
  for (const auto& [link, planes] : links) judge_planes(planes, answer);
}

// A few slower ports are another network. A single one among many is a rail that came up slowly.
void find_slow_rail(const PortChoice& ports, CeilingAnswer& answer) {
  constexpr std::size_t kLeastRails = 3;
  std::map<decltype(kind_of_port(PastedPort())), std::map<Bandwidth, std::vector<const PastedPort*>>> kinds;
  for (const PastedPort* port : ports.active) {
    if (port->reading.rate && !port->model.empty())
      kinds[kind_of_port(*port)][*port->reading.rate].push_back(port);
  }
  for (const auto& [kind, by_rate] : kinds) {
    const auto& [fast, rails] = *by_rate.rbegin();
    const auto& slow = by_rate.begin()->second;
    if (by_rate.size() == 2 && slow.size() == 1 && rails.size() >= kLeastRails &&
        !answer.has(Cause::link_below_expected))
      expect_rate_of(*slow.front(), fast,
                     fmt::format("{} ports of the same model run at that rate.", rails.size()), answer);
  }
}

void compare_namesakes(std::span<const PastedPort* const> ports, CeilingAnswer& answer) {
  const PastedPort& first = *ports.front();
  diagnosis::PastedDevice device = device_of(first);
  for (const PastedPort* other : ports.subspan(1)) {
    if (other->reading.link_layer != first.reading.link_layer) {
      answer.observations.push_back(fmt::format(
          "One of {} and {} is InfiniBand and the other Ethernet, so they cannot reach each other.",
          name_of(first), name_of(*other)));
      continue;
    }
    const host::DeviceReading far = device_of(*other).reading;
    device.others[other->host] = {host::board_of(far), host::settings_of(far, far.ports.front())};
    const auto [slow, fast] =
        std::ranges::minmax({&first, other}, {}, [](const PastedPort* port) { return port->reading.rate; });
    if (slow->reading.rate && slow->reading.rate < fast->reading.rate && slow->model == fast->model &&
        !answer.has(Cause::link_below_expected))
      expect_rate_of(*slow, *fast->reading.rate, name_of(*fast) + " runs at that rate.", answer);
  }
  judge_port(first, device, Cause::settings_differ, answer);
}

void compare_hosts(const PortChoice& ports, CeilingAnswer& answer) {
  constexpr std::size_t kMostCompared = 32;
  std::map<std::tuple<std::string, std::string, int>, std::vector<const PastedPort*>> namesakes;
  for (const PastedPort* port : ports.active) {
    if (!port->host.empty() && namesakes.size() < kMostCompared)
      namesakes[{port->tool, port->device, port->reading.number}].push_back(port);
  }
  for (const auto& [name, all] : namesakes) {
    if (all.size() > 1) compare_namesakes(std::span(all).first(std::min(all.size(), kMostCompared)), answer);
  }
}

}  // namespace

void add_port_findings(const Question& question, const Paste& paste, CeilingAnswer& answer) {
  name_down_ports(question, paste, answer);
  follow_ports(paste, answer);
  describe_management_ports(paste, answer);
  // iblinkinfo marks slow links anywhere in the fabric, and the path may cross them.
  for (const PastedPort* port : question.ports.active) {
    if (port->reading.possible_rate && !answer.has(Cause::link_below_expected))
      judge_port(*port, device_of(*port), Cause::link_below_expected, answer);
  }
  find_slow_rail(question.ports, answer);
  compare_hosts(question.ports, answer);
}

}  // namespace rdmawatch::explain
