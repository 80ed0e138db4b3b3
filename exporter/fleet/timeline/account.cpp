#include "exporter/fleet/timeline/account.h"

#include <algorithm>

#include "exporter/fleet/status/job_verdict.h"
#include "probes/common/base/text.h"
#include "probes/common/http/host_list.h"
#include "probes/passive/workloads/owners.h"

namespace rdmawatch::timeline {
namespace {

using namespace std::chrono_literals;

bool is_fault(const Event& event) { return event.severity > Severity::info; }

std::string event_text(const Event& event) {
  if (event.kind == Event::link || event.kind == Event::node) return event.text;
  return fmt::format("On {}: {}", http::fold_host_list(event.nodes), event.text);
}

// A request for "two weeks" need not be told that a node's memory ends a moment short of that.
bool remembers_less(const RecalledNode& node, WallTime needed) {
  return node.past.complete_from > needed + 1min;
}

// With a workload, the memory of nodes that never ran it does not matter.
bool is_partly_unknown(const Recall& recall, WallTime needed) {
  return std::ranges::any_of(recall.nodes, [&](const RecalledNode& node) {
    const bool matters = recall.workload.empty() || !node.past.workloads.empty();
    return !node.problem.empty() || (matters && remembers_less(node, needed));
  });
}

void add_limits(const Recall& recall, WallTime needed, Account& account) {
  for (const RecalledNode& node : recall.nodes) {
    const auto add = [&](const std::string& reason) { account.limits[reason].push_back(node.name); };
    if (!node.problem.empty()) {
      add("no answer: " + node.problem);
      continue;
    }
    // Rounded, so that nodes that started together share a line.
    if (remembers_less(node, needed))
      add("remembers all only from " +
          time_text(std::chrono::ceil<std::chrono::minutes>(node.past.complete_from)));
    if (std::chrono::abs(node.clock_ahead) >= 2s)
      add(fmt::format("its clock is {} {}, which the times allow for",
                      format_age(std::chrono::abs(node.clock_ahead)),
                      node.clock_ahead > 0s ? "ahead" : "behind"));
    if (node.left_out > 0) add("has more findings than are listed; ask fewer nodes, or for a shorter time");
  }
}

std::string no_such_workload(const Recall& recall) {
  constexpr std::size_t kMostListed = 10;
  std::set<std::string> others;
  std::size_t silent = 0;
  for (const RecalledNode& node : recall.nodes) {
    silent += node.problem.empty() ? 0 : 1;
    for (const host::WorkloadId& id : node.other_workloads) {
      if (others.size() < kMostListed) others.insert(host::workload_text(id));
    }
  }
  return fmt::format("no port has been used by {} since {} ({}); {}{}", quote(recall.workload),
                     time_text(recall.period.from), zone_text(recall.period.from),
                     others.empty() ? "no workload is remembered, and seeing them needs `rdmawatch gather`"
                                    : "there were " + join_first_few(others),
                     silent > 0 ? fmt::format(". Nodes that did not tell: {}", silent) : "");
}

// A port's own fault explains a link in doubt, and that explains the errors of queue pairs.
const Event* likeliest_cause(std::span<const Event> events, Period around) {
  const auto weight = [&around](const Event& event) {
    const bool is_down =
        event.kind == Event::gap || (event.is_of_the_node && event.severity == Severity::critical);
    return std::tuple(event.start >= around.from, is_down, event.kind == Event::link, event.is_of_the_node,
                      event.name != name_of(Cause::transport_errors));
  };
  const Event* best = nullptr;
  for (const Event& event : events) {
    if ((is_fault(event) || event.name == "rebooted") && event.start <= around.to &&
        event.end.value_or(around.to) >= around.from && (best == nullptr || weight(event) > weight(*best)))
      best = &event;
  }
  return best;
}

// A name can be used again, as by a job that is requeued. Its last attempt starts after all others have
// ended.
std::vector<job::NodeRun> last_attempt(std::vector<job::NodeRun> runs) {
  std::ranges::sort(runs, {}, [](const job::NodeRun& one) { return one.run.start; });
  auto first = runs.begin();
  WallTime until;
  for (auto next = runs.begin(); next != runs.end(); ++next) {
    if (next->run.start > until) first = next;
    until = std::max(until, next->run.end.value_or(WallTime::max()));
  }
  runs.erase(runs.begin(), first);
  return runs;
}

// What went wrong as the job's traffic stopped. False if nothing did.
bool explain_the_end(std::span<const job::NodeRun> runs, bool stalled, Account& account) {
  const auto silence = job::last_traffic(runs);
  if (!silence) return false;
  const Event* cause =
      likeliest_cause(account.events, {*silence - 2 * kFindingDelay, *silence + 2 * kFindingDelay});
  const bool unanswered = std::ranges::any_of(runs, [&](const job::NodeRun& one) {
    const WorkloadEvent* event = one.run.event(WorkloadEvent::no_answer);
    return event != nullptr && event->time >= *silence - WorkloadRun::kSameMoment;
  });
  const job::NodeEvidence evidence = job::evidence_in(runs);
  const bool is_new = cause != nullptr && cause->start >= *silence - 2 * kFindingDelay;
  // Queue pairs also fail when the process at their other end dies.
  const bool is_a_root = is_new && cause->name != name_of(Cause::transport_errors);
  if (!is_a_root && !evidence.culprits.empty() && (stalled || unanswered)) {
    account.network = "unknown";
    account.lines.push_back(
        fmt::format("A node is the likeliest cause: {}.", fleet::culprits_text(evidence.culprits)));
    for (const job::Culprit& culprit : evidence.culprits) account.nodes.push_back(culprit.node);
    return true;
  }
  if (cause == nullptr && unanswered) {
    account.network = "unknown";
    account.lines.emplace_back(
        "Its queue pairs ran out of retries as its traffic stopped, and no finding tells why.");
    return true;
  }
  if (cause == nullptr || (!is_new && !unanswered)) return false;
  const bool only_errors = cause->name == name_of(Cause::transport_errors);
  account.network = only_errors || cause->kind == Event::gap ? "unknown" : "faulty";
  account.lines.push_back(fmt::format("{} {}, from {}. {}",
                                      only_errors ? "No cause is known but" : "The likeliest cause is",
                                      cause->name, time_text(cause->start, *silence), event_text(*cause)));
  if (cause->is_of_the_node || cause->kind == Event::gap) account.nodes = cause->nodes;
  return true;
}

void judge_job(const Recall& recall, std::span<const job::NodeRun> runs, Account& account) {
  WallTime end;
  for (const job::NodeRun& one : runs) end = std::max(end, one.run.end.value_or(WallTime::max()));
  const bool over = end <= recall.period.to;
  const bool stalled =
      2 * std::ranges::count_if(runs, [](const auto& one) { return one.run.stalled; }) >= std::ssize(runs);
  const WallTime start = runs.front().run.start;
  const auto silence = job::last_traffic(runs);
  const bool stalled_then = stalled && silence && silence <= recall.period.to;
  account.lines.push_back(fmt::format("The job was on {} from {}{}{}.",
                                      counted(job::nodes_of(runs).size(), "node"), time_text(start),
                                      over ? " to " + time_text(end, start) : " on",
                                      stalled_then ? ", and stalled at " + time_text(*silence, start) : ""));
  if (stalled_then) account.status = std::max(account.status, Health::warning);
  if ((over || stalled_then) && explain_the_end(runs, stalled_then, account)) return;
  const auto faults = std::ranges::count_if(
      account.events, [](const Event& event) { return event.kind == Event::finding && is_fault(event); });
  const bool blind = is_partly_unknown(recall, std::max(start, recall.period.from)) ||
                     std::ranges::count(account.events, Event::gap, &Event::kind) > 0;
  account.network = faults > 0 ? "faulty" : blind ? "unknown" : "clean";
  account.lines.push_back(
      faults > 0 ? fmt::format("Its ports had {}{}.", counted(faults, "fault"),
                               over || stalled_then ? ", but none began as its traffic stopped" : "")
      : blind    ? "Its ports had no fault that is known, but some nodes cannot tell of all that time."
                 : "The network was clean: its ports had no fault in that time.");
}

}  // namespace

Result<Account> account_of(const Recall& recall) {
  Account account{.events = events_of(recall)};
  const std::vector<job::NodeRun> runs = last_attempt(runs_of(recall));
  if (!recall.workload.empty() && runs.empty()) return error(no_such_workload(recall));
  for (const Event& event : account.events)
    account.status = std::max(account.status, health_of(event.severity));
  for (const RecalledNode& node : recall.nodes)
    std::ranges::copy(node.repeaters, std::back_inserter(account.repeaters));
  std::ranges::stable_sort(account.repeaters, std::greater(), &Repeater::times);
  add_limits(recall, runs.empty() ? recall.period.from : std::max(recall.period.from, runs.front().run.start),
             account);
  if (!runs.empty()) judge_job(recall, runs, account);
  // One that was there before the period is not what came first in it.
  const auto first = std::ranges::find_if(account.events, [&](const Event& event) {
    return event.start >= recall.period.from &&
           (is_fault(event) || (event.kind == Event::node && event.name != "workload_ended"));
  });
  if (first != account.events.end()) {
    account.lines.push_back(
        fmt::format("First came {}, at {}. {}", first->name, time_text(first->start), event_text(*first)));
  } else if (runs.empty()) {
    account.lines.emplace_back("No fault began in this time on the nodes that remember it.");
  }
  const auto answered =
      std::ranges::count_if(recall.nodes, [](const RecalledNode& node) { return node.problem.empty(); });
  const bool blind =
      runs.empty() ? is_partly_unknown(recall, recall.period.from) : account.network == "unknown";
  if (account.status == Health::ok && blind) account.status = Health::unknown;
  account.headline = fmt::format(
      "{}{} to {} ({}); {} of {} answered", recall.workload.empty() ? "" : printable(recall.workload) + ", ",
      time_text(recall.period.from), time_text(recall.period.to, recall.period.from),
      zone_text(recall.period.to), answered, counted(recall.nodes.size(), "node"));
  return account;
}

}  // namespace rdmawatch::timeline
