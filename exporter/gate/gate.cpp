#include "exporter/gate/gate.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "probes/base/pattern.h"
#include "probes/base/text.h"

namespace rdmawatch::gate {
namespace {

using report::Node;

GatePolicy policy_of(const Node& stated) {
  GatePolicy policy{stated["severity"].text()};
  for (const Node& cause : stated["also"].items()) policy.also.push_back(cause.text());
  for (const Node& cause : stated["ignore"].items()) policy.ignore.push_back(cause.text());
  return policy;
}

bool is_fault(const Node& finding) {
  return finding["severity"].text() == "critical" || finding["severity"].text() == "warning";
}

bool takes_out(const Node& finding, const GatePolicy& policy, std::span<const PortId> were_down) {
  const std::string cause = finding["cause"].text();
  const std::string blame = finding["blame"].text();
  if (!is_fault(finding) || std::ranges::count(policy.ignore, cause) > 0) return false;
  const bool critical = finding["severity"].text() == "critical";
  if (critical && cause == "port_down" &&
      std::ranges::count(were_down, report::port_name(finding), &PortId::name) > 0)
    return true;
  if (std::ranges::count(policy.also, cause) > 0) return blame != "fabric" && blame != "peer";
  return (blame == "host" || blame == "link") && (critical || policy.severity == "warning");
}

// Version 0.1.0 gives no blame, so its faults can be neither acted on nor called harmless.
bool cannot_be_judged(const Node& finding) {
  return finding["blind"].flag() == true || (is_fault(finding) && finding["blame"].text().empty());
}

std::string fitted(std::string text) {
  // Slurm takes quotes apart, and a byte of a longer character could be cut off.
  std::ranges::replace_if(
      text, [](char letter) { return letter < ' ' || letter > '~' || letter == '"'; }, '?');
  return text.size() <= kLongestLine ? text : text.substr(0, kLongestLine - 3) + "...";
}

// As many as fit in `room`, each cause with its ports.
std::string listed(const std::vector<Node>& findings, std::size_t room) {
  constexpr std::size_t kRoomForTheRest = std::string_view(" and 99 more").size();
  std::vector<std::string> pieces;
  std::set<std::pair<std::string, std::string>> named;
  std::string open_cause;
  for (const Node& finding : findings) {
    const std::string cause = finding["cause"].text();
    const std::string subject = report::port_name(finding);
    if (!named.insert({cause, subject}).second) continue;
    const std::string start = (pieces.empty() ? "" : ", ") + cause;
    if (subject.empty()) {
      pieces.push_back(start + ": " + finding["summary"].text());
    } else {
      pieces.push_back((cause == open_cause ? " " : start + " on ") + subject);
    }
    open_cause = subject.empty() ? "" : cause;
  }
  std::string line = fmt::to_string(fmt::join(pieces, ""));
  std::size_t shown = pieces.size();
  if (line.size() <= room) return line;
  while (shown > 1 && line.size() + kRoomForTheRest > room) line.resize(line.size() - pieces[--shown].size());
  return shown == pieces.size() ? line : fmt::format("{} and {} more", line, pieces.size() - shown);
}

std::vector<Node> those_that(const Node& status, const std::function<bool(const Node&)>& hold) {
  std::vector<Node> findings = status["findings"].items();
  std::erase_if(findings, std::not_fn(hold));
  // Ports that are down come first, so that a later verdict can ask for them back.
  std::ranges::stable_sort(findings, {}, [](const Node& finding) {
    const std::string cause = finding["cause"].text();
    return std::tuple(cause != "port_down", finding["severity"].text() != "critical", cause,
                      finding["device"].text().empty());
  });
  return findings;
}

Verdict keep(const Node& status) {
  const std::vector<Node> ports = status["ports"].items();
  const auto up = std::ranges::count_if(ports, [](const Node& port) { return port["up"].flag() == true; });
  std::string line = fmt::format("keep: {} of {} port{} up", up, ports.size(), ports.size() == 1 ? "" : "s");
  if (const long silenced = report::count_silenced(status); silenced > 0)
    line += fmt::format(", {} silenced", silenced);
  if (const auto faults = those_that(status, is_fault); !faults.empty())
    line += ", despite " + faults.front()["cause"].text();
  return {Decision::keep, fitted(line)};
}

}  // namespace

Verdict judge(const Node& status, const GatePolicy& policy, std::span<const PortId> were_down) {
  const GatePolicy chosen = policy.empty() ? policy_of(status["gate"]) : policy;
  const auto own =
      those_that(status, [&](const Node& finding) { return takes_out(finding, chosen, were_down); });
  if (!own.empty())
    return {Decision::take_out, fitted(listed(own, kLongestLine)), own.front()["cause"].text()};
  if (const auto unseen = those_that(status, cannot_be_judged); !unseen.empty())
    return unknown_because(listed(unseen, kLongestLine - unknown_because("").line.size()));
  const std::string word = status["status"].text();
  if (word == "ok" || word == "warning" || word == "critical") return keep(status);
  return unknown_because(status["ports"].items().empty() ? "no RDMA port is seen"
                                                         : "a device does not answer");
}

Verdict unknown_because(std::string_view problem) {
  return {Decision::unknown, fitted(fmt::format("unknown: {}", problem))};
}

std::vector<PortId> ports_down_in(std::string_view text) {
  constexpr std::size_t kMostPorts = kLongestLine / 4;
  static const Pattern named = *Pattern::parse(R"(port_down on ((?:[\w.+-]+:\d{1,3}\b ?)+))");
  const auto found = named.groups_in(text);
  std::vector<PortId> ports;
  for (const std::string_view word : split(found.empty() ? "" : found[1], ' ')) {
    const auto parts = split(word, ':');
    if (parts.size() == 2 && ports.size() < kMostPorts)
      ports.push_back({std::string(parts[0]), parse_integer<int>(parts[1]).value_or(1)});
  }
  return ports;
}

}  // namespace rdmawatch::gate
