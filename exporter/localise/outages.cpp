#include "exporter/localise/outages.h"

#include <fmt/format.h>

#include <algorithm>

namespace rdmawatch::localise {
namespace {

struct SwitchTally {
  std::string name;
  std::size_t ports = 0;
  std::set<NodePort> failing;
  std::set<std::string> nodes;
  bool named = false;

  bool is_to_blame() const { return nodes.size() >= 3 && 2 * failing.size() >= ports; }
};

}  // namespace

Suspect suspect_port(const Evidence& evidence, const NodePort& port) {
  Suspect suspect{
      .kind = "port", .summary = port.node + ' ' + port.port.name(), .node = port.node, .port = port.port};
  if (const SwitchPort* end = evidence.end_of(port)) {
    suspect.summary += fmt::format(" ({} port {})", end->switch_name, end->port);
    suspect.switches = {end->switch_name};
    suspect.switch_port = end->port;
  }
  return suspect;
}

std::vector<Suspect> outages_in(const Evidence& evidence) {
  std::vector<Suspect> suspects;
  for (const auto& [node, watchers] : evidence.watchers()) {
    const std::size_t unanswered = watchers.unanswered.size();
    if (unanswered < 2 || 2 * unanswered <= watchers.all.size()) continue;
    suspects.push_back({.kind = "node",
                        .summary = fmt::format("{} does not answer {} of the {} nodes that probe it.", node,
                                               unanswered, watchers.all.size()),
                        .node = node,
                        .affected = {watchers.unanswered.begin(), watchers.unanswered.end()}});
  }
  for (const NodePort& port : evidence.down_ports()) {
    Suspect& suspect = suspects.emplace_back(suspect_port(evidence, port));
    suspect.summary += " is down.";
    suspect.affected = {port.node};
  }
  return suspects;
}

void blame_shared_switches(const Evidence& evidence, std::vector<Suspect>& suspects) {
  std::map<std::string, SwitchTally> tallies;
  for (const auto& [port, end] : evidence.cables()) {
    SwitchTally& tally = tallies[end.switch_id];
    tally.name = end.switch_name;
    ++tally.ports;
  }
  const auto tally_of = [&](const Suspect& suspect) -> SwitchTally* {
    const SwitchPort* end = suspect.port ? evidence.end_of({suspect.node, *suspect.port}) : nullptr;
    return end != nullptr ? &tallies[end->switch_id] : nullptr;
  };
  for (const Suspect& suspect : suspects) {
    SwitchTally* tally = tally_of(suspect);
    if (tally == nullptr) continue;
    tally->failing.insert({suspect.node, *suspect.port});
    tally->nodes.insert(suspect.node);
  }
  for (Suspect& suspect : std::exchange(suspects, {})) {
    SwitchTally* tally = tally_of(suspect);
    const auto is_the_same_switch = [&suspect](const Suspect& named) {
      return suspect.kind == "switch" && named.kind == "switch" && !named.part &&
             named.switches == suspect.switches;
    };
    if (tally == nullptr || !tally->is_to_blame()) {
      if (std::ranges::none_of(suspects, is_the_same_switch)) suspects.push_back(std::move(suspect));
    } else if (!std::exchange(tally->named, true)) {
      suspects.push_back(
          {.kind = "switch",
           .summary = fmt::format("{} of the {} ports that are known on the switch {} are down or failing.",
                                  tally->failing.size(), tally->ports, tally->name),
           .affected = {tally->nodes.begin(), tally->nodes.end()},
           .switches = {tally->name}});
    }
  }
}

}  // namespace rdmawatch::localise
