#include "exporter/fleet/timeline/recall.h"

#include <fmt/format.h>

#include <algorithm>

namespace rdmawatch::timeline {
namespace {

using namespace std::chrono_literals;

// The node read its clock at some moment of the request, and gives whole seconds. So only what lies outside
// that span is an offset.
Duration clock_offset(WallTime theirs, const fleet::Reply& reply) {
  const Duration ahead = theirs - std::clamp(theirs, reply.asked - 1s, std::max(reply.answered, reply.asked));
  return std::chrono::round<std::chrono::seconds>(ahead);
}

void shift(NodePast& past, Duration offset) {
  past.complete_from += offset;
  for (Gap& gap : past.gaps) gap = {gap.start + offset, gap.end + offset, gap.rebooted};
  for (WorkloadRun& run : past.workloads) run.shift(offset);
  for (PastFinding& finding : past.findings) {
    finding.start += offset;
    if (finding.end) *finding.end += offset;
  }
}

bool overlaps(const auto& one, Period period) {
  return one.start <= period.to && std::optional(one.end).value_or(period.to) >= period.from;
}

// A stall names its own workloads. Any other finding concerns whoever used its port or card at the time.
bool concerns(const PastFinding& finding, const WorkloadRun& run, WallTime now) {
  if (!overlaps(finding, {run.start, run.end.value_or(now) + kFindingDelay})) return false;
  if (std::ranges::count(finding.workloads, run.id) > 0) return true;
  return finding.cause != name_of(Cause::job_stalled) &&
         (finding.device.empty() || std::ranges::any_of(run.ports, [&finding](const PortId& port) {
            return port.device == finding.device && (finding.port == 0 || port.port == finding.port);
          }));
}

void keep_only(const std::string& workload, WallTime now, RecalledNode& node) {
  constexpr std::size_t kMostSuggested = 4;
  NodePast& past = node.past;
  for (auto run = past.workloads.rbegin();
       run != past.workloads.rend() && node.other_workloads.size() < kMostSuggested; ++run)
    node.other_workloads.insert(run->id);
  std::erase_if(past.workloads, [&](const WorkloadRun& run) { return !job::is_named(run.id, workload); });
  std::erase_if(past.findings, [&](const PastFinding& finding) {
    return std::ranges::none_of(past.workloads,
                                [&](const WorkloadRun& run) { return concerns(finding, run, now); });
  });
}

std::vector<Repeater> repeaters_of(const RecalledNode& node, WallTime now) {
  struct Tally {
    Repeater repeater;
    WallTime until;
  };
  std::map<std::optional<PortId>, Tally> tallies;
  for (const PastFinding& finding : node.past.findings) {
    if (!finding.is_of_the_node() || severity_named(finding.severity) == Severity::info) continue;
    std::vector<std::optional<PortId>> subjects{std::nullopt};
    if (finding.port > 0) subjects.emplace_back(PortId{finding.device, finding.port});
    for (const auto& subject : subjects) {
      auto& [repeater, until] = tallies.try_emplace(subject, Tally{{node.name, subject}}).first->second;
      repeater.times += finding.start > until ? 1 : 0;
      repeater.causes.insert(finding.cause);
      repeater.last = finding.start;
      if (subject && !finding.parts.switch_name.empty())
        repeater.cable = finding.parts.switch_name + ' ' + finding.parts.switch_port;
      until = std::max(until, finding.end.value_or(now));
    }
  }
  int on_one_port = 1;
  std::vector<Repeater> found;
  // The node comes last, and only if it says more than its worst port.
  for (auto entry = tallies.rbegin(); entry != tallies.rend(); ++entry) {
    Repeater& repeater = entry->second.repeater;
    const int least = repeater.port ? 1 : on_one_port;
    on_one_port = std::max(on_one_port, repeater.times);
    if (repeater.times > least) found.push_back(std::move(repeater));
  }
  return found;
}

// Keeps the first, and then the worst and latest.
void thin_out(RecalledNode& node, std::size_t most) {
  std::vector<PastFinding>& findings = node.past.findings;
  if (findings.size() > most) {
    std::ranges::sort(findings.begin() + 1, findings.end(), std::greater(), [](const PastFinding& one) {
      return std::pair(severity_named(one.severity), one.start);
    });
    node.left_out = findings.size() - most;
    findings.resize(most);
  }
  findings.shrink_to_fit();
  node.past.workloads.shrink_to_fit();
}

}  // namespace

Recall recall(const fleet::Targets& targets, Period period, const std::string& workload) {
  constexpr std::size_t kMostFindings = 16'384;
  const std::size_t most_each =
      std::max<std::size_t>(kMostFindings / std::max<std::size_t>(targets.addresses.size(), 1), 8);
  Recall all{period, workload, std::vector<RecalledNode>(targets.addresses.size())};
  // A large fleet takes a while to ask.
  const auto age = std::chrono::ceil<std::chrono::seconds>(system_clock().wall() - period.from + 10min);
  targets.ask(
      "Asking", fmt::format("/api/v1/history?seconds={}", age.count()), [&](const fleet::Reply& reply) {
        RecalledNode& node = all.nodes[reply.index];
        auto document = reply.text.and_then(read_history);
        node.name = document && !document->node.empty() ? document->node : targets.name_of(reply.index);
        if (!document) {
          node.problem = document.error();
          return;
        }
        node.clock_ahead = clock_offset(document->now, reply);
        NodePast& past = node.past = std::move(document->past);
        shift(past, -node.clock_ahead);
        const auto is_outside = [period](const auto& one) { return !overlaps(one, period); };
        std::erase_if(past.gaps, is_outside);
        std::erase_if(past.findings, is_outside);
        std::erase_if(past.workloads, is_outside);
        std::ranges::stable_sort(past.findings, {}, &PastFinding::start);
        if (workload.empty()) {
          past.workloads.clear();
          node.repeaters = repeaters_of(node, period.to);
        } else {
          keep_only(workload, period.to, node);
        }
        thin_out(node, most_each);
      });
  return all;
}

}  // namespace rdmawatch::timeline
