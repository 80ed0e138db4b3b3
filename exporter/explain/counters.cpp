// Pairs the outputs of `ethtool -S` from before and after a test, for the rules to judge what rose.

#include <fmt/format.h>

#include <algorithm>
#include <functional>

#include "exporter/explain/answer.h"
#include "probes/host/catalog.h"

namespace rdmawatch::explain {
namespace {

constexpr std::size_t kMostNetdevs = 16;

void note_totals(const Counters& only, std::string_view label, CeilingAnswer& answer) {
  using enum host::Signal;
  const host::PortReading port = port_with(only.values);
  std::vector<std::string> faults;
  for (const host::Signal signal : {receive_discards, physical_errors, link_downs, pcie_signal_errors,
                                    pcie_stalls, pause_storms, receive_pause_frames, transmit_pause_frames}) {
    for (const host::Counter& counter : port.counters) {
      if (counter.raw > 0 && counter.spec->signal == signal)
        faults.push_back(fmt::format("{} is {}", counter.name, counter.raw));
    }
  }
  answer.notes.push_back(fmt::format(
      "{} was given once ({} counters; {}). Totals may be old, so paste it from before and after the test.",
      label, only.values.size(),
      faults.empty() ? "the port shows no errors, discards or pauses"
                     : fmt::format("{}", fmt::join(faults, ", "))));
}

// mlx5 has these counters only for priorities with PFC, and the global one only without any.
void add_pfc(const Counters& counters, Finding& finding) {
  std::vector<int> lossless;
  for (int priority = 0; priority < 8; ++priority) {
    if (counters.values.contains(fmt::format("rx_prio{}_pause", priority))) lossless.push_back(priority);
  }
  if (!lossless.empty()) {
    finding.evidence.push_back(fmt::format("PFC is on for priority {}: check that the traffic uses it.",
                                           fmt::join(lossless, " and ")));
  } else if (counters.values.contains("rx_global_pause")) {
    finding.evidence.emplace_back("PFC is off: no priority has pause counters.");
  }
}

void compare(const Question& question, const Counters& before, const Counters& after, std::string_view label,
             CeilingAnswer& answer) {
  std::map<std::string, std::uint64_t> rises;
  std::map<std::string, std::uint64_t> falls;
  std::size_t shared = 0;
  for (const auto& [name, value] : after.values) {
    const auto earlier = before.values.find(name);
    if (earlier == before.values.end()) continue;
    ++shared;
    if (value > earlier->second) rises[name] = value - earlier->second;
    if (value < earlier->second) falls[name] = value;
  }
  // A gauge or a narrow counter may well fall.
  for (const host::Counter& counter : port_with(falls).counters) {
    if (counter.spec->kind != host::Kind::total) falls.erase(counter.name);
  }
  if (shared * 2 < std::min(before.values.size(), after.values.size())) {
    answer.notes.push_back(
        fmt::format("The outputs of {} have different counters; paste the same netdev twice.", label));
    return;
  }
  if (falls.size() > rises.size()) {
    answer.notes.push_back(
        fmt::format("Counters fell between the outputs of {}, so they were not used. Give the earlier one "
                    "first, from the same netdev, with no reset in between.",
                    label));
    return;
  }
  diagnosis::PastedDevice device = device_with(port_with(rises), after.netdev, after.netdev);
  device.capacity = ceilings_for(question, answer);
  const Findings findings = diagnosis::judge_pasted(device, kThresholds);
  for (Finding finding : findings) {
    finding.device = after.netdev;
    finding.port.reset();
    if (finding.cause == Cause::receive_discards) add_pfc(after, finding);
    // A card that is given all that its link can carry has to wait.
    if (finding.cause == Cause::pcie_stalled && answer.verdict == CeilingVerdict::at_ceiling)
      finding.severity = Severity::info;
    answer.findings.push_back(std::move(finding));
  }
  if (findings.empty()) {
    answer.notes.push_back(
        fmt::format("Between the outputs of {}, {} of {} counters rose, and none points to a fault.", label,
                    rises.size(), shared));
  }
}

}  // namespace

void add_counter_findings(const Question& question, const Paste& paste, CeilingAnswer& answer) {
  std::map<std::string, std::vector<const Counters*>> by_netdev;
  for (const Counters& counters : paste.counters) by_netdev[counters.netdev].push_back(&counters);
  // The command is often pasted with only one of the two.
  if (paste.counters.size() == 2 && by_netdev.size() == 2 && by_netdev.contains("")) {
    by_netdev = {{by_netdev.rbegin()->first, {&paste.counters.front(), &paste.counters.back()}}};
  }
  const auto asked_for = [&question](const auto& entry) {
    return std::ranges::count(question.flags.devices, entry.first) > 0;
  };
  if (std::ranges::any_of(by_netdev, asked_for)) std::erase_if(by_netdev, std::not_fn(asked_for));
  if (by_netdev.size() > kMostNetdevs) {
    answer.notes.push_back(
        fmt::format("ethtool -S was given for {} netdevs; pick one with --device.", by_netdev.size()));
    return;
  }
  for (const auto& [netdev, outputs] : by_netdev) {
    const std::string label = netdev.empty() ? "ethtool -S" : "ethtool -S " + netdev;
    if (outputs.size() == 1) {
      note_totals(*outputs.front(), label, answer);
    } else {
      compare(question, *outputs.front(), *outputs.back(), label, answer);
    }
  }
}

}  // namespace rdmawatch::explain
