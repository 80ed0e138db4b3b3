// `ethtool -S` before and after a test: reading it, and what the difference says.

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <functional>

#include "exporter/explain/answer.h"
#include "probes/base/text.h"
#include "probes/host/catalog.h"

namespace rdmawatch::explain {
namespace {

using host::Signal;

constexpr std::size_t kMostNetdevs = 16;

const host::CounterSpec* spec_of(std::string name) {
  if (const auto* spec = host::find_counter(host::CounterOrigin::ethtool, name)) return spec;
  const auto digit = name.find_first_of("01234567");
  if (digit == std::string::npos) return nullptr;
  name[digit] = '#';
  return host::find_counter(host::CounterOrigin::ethtool, name);
}

// Other tools print "name: number" too, so a list needs its header or a name that only ethtool has.
bool starts_list(const std::string& name) {
  return name.starts_with("rx_") || name.starts_with("tx_") || spec_of(name) != nullptr;
}

// "ethtool -s eth0", perhaps behind a prompt.
std::optional<std::string> netdev_in(const Line& line) {
  if (!line.has("ethtool -s ") && !line.has("ethtool --statistics ")) return std::nullopt;
  const std::string_view name =
      first_word(line.after(line.has("ethtool -s ") ? "ethtool -s " : "--statistics "));
  return printable(name.substr(0, std::min<std::size_t>(name.find_first_of("|>;"), 32)));
}

struct Rise {
  double amount = 0;
  std::vector<std::string> counters;  // "rx_discards_phy rose by 12"
};

class Difference {
 public:
  // With no `before`, the totals.
  Difference(const Counters* before, const Counters& after) {
    for (const auto& [name, value] : after.values) {
      std::uint64_t earlier = 0;
      if (before != nullptr) {
        const auto found = before->values.find(name);
        if (found == before->values.end()) continue;
        earlier = found->second;
      }
      ++shared;
      const host::CounterSpec* spec = spec_of(name);
      if (value == earlier || (spec != nullptr && spec->kind != host::Kind::total && value < earlier))
        continue;
      ++(value > earlier ? rose : fell);
      if (value < earlier) continue;
      if (name == "rx_packets_phy" || name == "rx_packets")
        packets = std::max(packets, double(value - earlier));
      if (spec == nullptr || !spec->signal) continue;
      Rise& rise = views_[*spec->signal].at(spec->view);
      rise.amount += static_cast<double>(value - earlier);
      rise.counters.push_back(
          fmt::format("{} {} {}", name, before != nullptr ? "rose by" : "is", value - earlier));
    }
  }

  // Views count the same events, so only the highest is taken.
  Rise operator[](Signal signal) const {
    const auto found = views_.find(signal);
    return found == views_.end() ? Rise{} : *std::ranges::max_element(found->second, {}, &Rise::amount);
  }

  int shared = 0;
  int rose = 0;
  int fell = 0;
  double packets = 0;  // received

 private:
  std::map<Signal, std::array<Rise, host::kViews>> views_;
};

struct Rule {
  Signal signal;
  Cause cause;
  Severity severity;
  // A paste does not say how much time passed, so it is taken as about a minute.
  double least;
  std::string_view summary;
  std::string_view advice;  // empty: that for loss
};

constexpr std::array<Rule, 8> kRules{{
    {Signal::receive_discards, Cause::receive_discards, Severity::warning, kThresholds.drops_per_minute,
     "The port's receive buffer overflowed: it discarded {:.0f} packets.", ""},
    {Signal::physical_errors, Cause::physical_errors, Severity::warning,
     kThresholds.physical_errors_per_minute,
     "The port received damaged data: {:.0f} symbol, CRC or uncorrected FEC errors.",
     "Clean and reseat the cable, then swap the cable and the transceivers one at a time."},
    {Signal::link_downs, Cause::link_flapping, Severity::warning, kThresholds.flaps,
     "The link went down {:.0f} times.", "Reseat or swap the cable, and read the log of the switch port."},
    {Signal::pcie_signal_errors, Cause::pcie_errors, Severity::warning, kThresholds.pcie_errors_per_minute,
     "The card's PCIe link had {:.0f} signal errors.",
     "Reseat the card and its riser, then try another slot."},
    {Signal::pcie_stalls, Cause::pcie_stalled, Severity::warning, 2,
     "The card waited on PCIe for much of {:.0f} seconds.",
     "Unless the PCIe link was simply full, check NUMA placement, memory load, the IOMMU and relaxed "
     "ordering."},
    {Signal::pause_storms, Cause::pause_storm, Severity::critical, 1, "The port counted {:.0f} pause storms.",
     "Find the host that stopped draining its card, and turn on the switch's PFC watchdog."},
    {Signal::receive_pause_frames, Cause::congestion, Severity::info, 1000,
     "The other end sent {:.0f} pause frames.",
     "Flow control is working. If the rate is low, look for a slower or shared link further along the path."},
    {Signal::transmit_pause_frames, Cause::congestion, Severity::info, 1000,
     "The port sent {:.0f} pause frames.",
     "Flow control is working. This host takes data more slowly than it arrives, as when PCIe is the limit."},
}};

void explain_discards(const Counters& after, const Difference& difference, Finding& finding) {
  finding.evidence.emplace_back(
      difference[Signal::pcie_stalls].amount > 0
          ? "The card also waited on PCIe, so the host may not drain it fast enough."
          : "Discards alone do not show that the host is slow.");
  // mlx5 has these counters only for priorities with PFC, and the global one only without any.
  std::vector<int> lossless;
  for (int priority = 0; priority < 8; ++priority) {
    if (after.values.contains(fmt::format("rx_prio{}_pause", priority))) lossless.push_back(priority);
  }
  if (!lossless.empty()) {
    finding.evidence.push_back(fmt::format("PFC is on for priority {}: check that the traffic uses it.",
                                           fmt::join(lossless, " and ")));
  } else if (after.values.contains("rx_global_pause")) {
    finding.evidence.emplace_back("PFC is off: no priority has pause counters.");
  }
}

void note_totals(const Counters& only, std::string_view label, Answer& answer) {
  const Difference totals(nullptr, only);
  std::vector<std::string> faults;
  for (const Rule& rule : kRules) {
    const Rise rise = totals[rule.signal];
    faults.insert(faults.end(), rise.counters.begin(), rise.counters.end());
  }
  answer.notes.push_back(fmt::format(
      "{} was given once ({} counters; {}). Totals may be old, so paste it from before and after the test.",
      label, only.values.size(),
      faults.empty() ? "the port shows no errors, discards or pauses"
                     : fmt::format("{}", fmt::join(faults, ", "))));
}

void compare(const Question& question, const Counters& before, const Counters& after, std::string_view label,
             Answer& answer) {
  const Difference difference(&before, after);
  if (std::size_t(difference.shared) * 2 < std::min(before.values.size(), after.values.size())) {
    answer.notes.push_back(
        fmt::format("The outputs of {} have different counters; paste the same netdev twice.", label));
    return;
  }
  if (difference.fell > difference.rose) {
    answer.notes.push_back(
        fmt::format("Counters fell between the outputs of {}, so they were not used. Give the earlier one "
                    "first, from the same "
                    "netdev, with no reset in between.",
                    label));
    return;
  }
  const std::size_t found = answer.findings.size();
  for (const Rule& rule : kRules) {
    const Rise rise = difference[rule.signal];
    const bool discards = rule.cause == Cause::receive_discards;
    if (rise.amount < rule.least || (discards && rise.amount < difference.packets * kThresholds.drop_share))
      continue;
    Finding& finding = answer.findings.emplace_back(Finding{rule.cause, rule.severity, after.netdev});
    finding.summary = fmt::format(fmt::runtime(rule.summary), rise.amount);
    finding.evidence.push_back(fmt::format("{}.", fmt::join(rise.counters, ", ")));
    finding.advice = rule.advice.empty() ? kFlowControlAdvice : rule.advice;
    if (discards) explain_discards(after, difference, finding);
    // A card that is given all that its link can carry has to wait.
    if (rule.cause == Cause::pcie_stalled && question.measured && answer.verdict == Verdict::at_ceiling)
      finding.severity = Severity::info;
  }
  if (answer.findings.size() == found) {
    answer.notes.push_back(
        fmt::format("Between the outputs of {}, {} of {} counters rose, and none points to a fault.", label,
                    difference.rose, difference.shared));
  }
}

}  // namespace

void read_counters(std::span<const Line> lines, Paste& paste) {
  std::string netdev;
  bool fresh = true;  // the next counter starts another output
  bool in_list = false;
  for (const Line& line : lines) {
    const auto colon = line.text.rfind(':');
    const std::string_view text = line.text;
    const auto value = colon == std::string::npos
                           ? std::nullopt
                           : parse_integer<std::uint64_t>(trim(text.substr(colon + 1)));
    if (!value) {
      const auto named = netdev_in(line);
      if (named) netdev = *named;
      in_list = line.has("nic statistics");
      fresh |= in_list || named;
      continue;
    }
    const std::string name = printable(trim(text.substr(0, colon)));
    if (!in_list && !starts_list(name)) continue;
    in_list = true;
    if (fresh || paste.counters.back().values.contains(name)) paste.counters.push_back({netdev});
    fresh = false;
    paste.counters.back().values[name] = *value;
    if (paste.counters.size() > kMostItems) return;
  }
}

void add_counter_findings(const Question& question, const Paste& paste, Answer& answer) {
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
