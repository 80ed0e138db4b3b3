#include "exporter/fleet/timeline/events.h"

#include <fmt/format.h>

#include <algorithm>

#include "probes/common/base/text.h"

namespace rdmawatch::timeline {
namespace {

WallTime end_of(const Event& event) { return event.end.value_or(WallTime::max()); }

template <typename T>
void add_new(std::vector<T>& list, const std::vector<T>& more) {
  for (const T& item : more) {
    if (std::ranges::count(list, item) == 0) list.push_back(item);
  }
}

void absorb(Event& group, const Event& more) {
  constexpr std::size_t kMostWorkloads = 16;
  if (end_of(more) > end_of(group)) group.end = more.end;
  group.nodes.insert(group.nodes.end(), more.nodes.begin(), more.nodes.end());
  group.ports.insert(more.ports.begin(), more.ports.end());
  if (group.workloads.size() < kMostWorkloads) add_new(group.workloads, more.workloads);
}

void sort_nodes(Event& event) {
  std::ranges::sort(event.nodes);
  event.nodes.erase(std::ranges::unique(event.nodes).begin(), event.nodes.end());
}

// A node's own faults stay apart, since each needs its own repair.
std::vector<Event> grouped(std::vector<Event> single) {
  std::ranges::stable_sort(single, {}, &Event::start);
  std::vector<Event> groups;
  std::map<std::tuple<std::string, Severity, std::string>, std::size_t> latest;
  for (Event& event : single) {
    const auto [known, added] = latest.try_emplace(
        {event.name, event.severity, event.is_of_the_node ? event.nodes.front() : ""}, groups.size());
    const Duration together =
        event.kind == Event::node ? WorkloadRun::kSameMoment / 2 : WorkloadRun::kSameMoment;
    if (!added && event.start - groups[known->second].start <= together) {
      absorb(groups[known->second], event);
    } else {
      known->second = groups.size();
      groups.push_back(std::move(event));
    }
  }
  std::ranges::for_each(groups, sort_nodes);
  return groups;
}

Event event_of(const std::string& node, const PastFinding& past) {
  Event event{Event::finding, past.cause,     severity_named(past.severity), past.start, past.end, {node}, {},
              past.summary,   past.workloads, past.is_of_the_node()};
  if (!past.device.empty())
    event.ports.insert(past.port > 0 ? PortId{past.device, past.port}.name() : past.device);
  return event;
}

void add_run(const std::string& node, const WorkloadRun& run, Period period, std::vector<Event>& events) {
  Event whole{Event::workload,
              "workload",
              Severity::info,
              run.start,
              run.end,
              {node},
              {},
              "The job is on these nodes.",
              {run.id}};
  for (const PortId& port : run.ports) whole.ports.insert(port.name());
  events.push_back(std::move(whole));
  for (const WorkloadEvent& event : run.events) {
    // The end of the whole run is in the row above, and failed queue pairs are a finding.
    if ((event.kind == WorkloadEvent::process_ended && event.time == run.end) ||
        event.kind > WorkloadEvent::process_ended || event.time < period.from || event.time > period.to)
      continue;
    events.push_back({Event::node,
                      std::string(rdmawatch::name_of(event.kind)),
                      Severity::info,
                      event.time,
                      event.time,
                      {node},
                      {},
                      fmt::format("On {}, {}.", node, event.text)});
  }
  if (run.end && *run.end <= period.to)
    events.push_back({Event::node,
                      "workload_ended",
                      Severity::info,
                      *run.end,
                      run.end,
                      {node},
                      {},
                      "The job has left these nodes."});
}

// The ports that suspected one link, without a break.
struct Doubt {
  Event event;
  std::vector<const PastFinding*> voters;
  std::set<NodePort> ports;
};

std::vector<Doubt> doubts_in(const Recall& recall) {
  std::map<std::pair<std::string, std::string>,
           std::vector<std::pair<const RecalledNode*, const PastFinding*>>>
      votes;
  for (const RecalledNode& node : recall.nodes) {
    for (const PastFinding& past : node.past.findings) {
      for (const std::string& link : past.links) votes[{past.cause, link}].emplace_back(&node, &past);
    }
  }
  std::vector<Doubt> doubts;
  for (auto& [key, voters] : votes) {
    std::ranges::stable_sort(voters, {}, [](const auto& vote) { return vote.second->start; });
    for (const std::size_t first = doubts.size(); const auto& [node, past] : voters) {
      Event event = event_of(node->name, *past);
      if (doubts.size() > first && event.start <= end_of(doubts.back().event)) {
        absorb(doubts.back().event, event);
      } else {
        event.links = {key.second};
        doubts.push_back({std::move(event)});
      }
      doubts.back().voters.push_back(past);
      doubts.back().ports.insert({node->name, {past->device, past->port}});
    }
  }
  return doubts;
}

// One port sees too little to pick a link, and lists all that may explain its bad flows. The link that most
// ports list explains those ports.
std::vector<Event> links_in_doubt(const Recall& recall) {
  std::vector<Doubt> doubts = doubts_in(recall);
  std::ranges::stable_sort(doubts, std::greater(), [](const Doubt& doubt) { return doubt.ports.size(); });
  std::map<const PastFinding*, Doubt*> explained;
  std::vector<Doubt*> chosen;
  for (Doubt& doubt : doubts) {
    const auto known = explained.find(doubt.voters.front());
    if (known != explained.end() && known->second->voters == doubt.voters) {
      add_new(known->second->event.links, doubt.event.links);
    } else if (2 * std::ranges::count_if(doubt.voters,
                                         [&](const auto* past) { return explained.contains(past); }) <
               std::ssize(doubt.voters)) {
      for (const PastFinding* past : doubt.voters) explained.try_emplace(past, &doubt);
      chosen.push_back(&doubt);
    }
  }
  std::vector<Event> events;
  for (Doubt* doubt : chosen) {
    Event& event = events.emplace_back(std::move(doubt->event));
    event.text = fmt::format("The link into {} {}, by the path probes of {}.", fmt::join(event.links, " or "),
                             event.name == name_of(Cause::path_slow) ? "is slow" : "loses packets",
                             counted(doubt->ports.size(), "port"));
    event.kind = Event::link;
    event.name = "link_in_doubt";
    event.is_of_the_node = false;
    sort_nodes(event);
  }
  return events;
}

}  // namespace

std::string_view name_of(Event::Kind kind) {
  constexpr std::array kNames{"workload", "node", "finding", "link", "gap"};
  return kNames.at(kind);
}

std::vector<job::NodeRun> runs_of(const Recall& recall) {
  std::vector<job::NodeRun> runs;
  for (const RecalledNode& node : recall.nodes) {
    for (const WorkloadRun& run : node.past.workloads) runs.push_back({node.name, run});
  }
  return runs;
}

std::vector<Event> events_of(const Recall& recall) {
  std::vector<Event> single;
  for (const RecalledNode& node : recall.nodes) {
    for (const WorkloadRun& run : node.past.workloads) add_run(node.name, run, recall.period, single);
    for (const PastFinding& past : node.past.findings) single.push_back(event_of(node.name, past));
    for (const Gap& gap : node.past.gaps) {
      const auto is_beside = [&gap](const WorkloadRun& run) {
        return run.start <= gap.end && run.end.value_or(gap.end) >= gap.start;
      };
      if (recall.workload.empty() || std::ranges::any_of(node.past.workloads, is_beside))
        single.push_back({Event::gap,
                          gap.rebooted ? "rebooted" : "not_watched",
                          Severity::info,
                          gap.start,
                          gap.end,
                          {node.name},
                          {},
                          gap.rebooted ? "The node was down or rebooting." : "rdmawatch was not running."});
    }
  }
  std::vector<Event> events = links_in_doubt(recall);
  std::ranges::move(grouped(std::move(single)), std::back_inserter(events));
  std::ranges::stable_sort(events, {}, &Event::start);
  return events;
}

}  // namespace rdmawatch::timeline
