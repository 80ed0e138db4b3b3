#include "exporter/fleet/status/job_verdict.h"

#include <algorithm>

#include "probes/common/base/text.h"
#include "probes/common/http/host_list.h"

namespace rdmawatch::fleet {
namespace {

struct NodeFinding {
  const NodeAnswer* node = nullptr;
  const Finding* finding = nullptr;
};

// Trouble with a peer outside the job, or a setting, says nothing about the job's traffic.
bool hurts_jobs(const Finding& finding, const Survey& survey) {
  constexpr std::array kHarmless{Cause::not_watched,       Cause::not_probed,      Cause::probe_failed,
                                 Cause::counter_saturated, Cause::settings_differ, Cause::signal_degraded};
  return finding.is_fault() && std::ranges::count(kHarmless, finding.cause) == 0 &&
         (finding.blame() != Blame::peer ||
          std::ranges::count(survey.nodes, finding.peer, &NodeAnswer::name) > 0);
}

bool is_at_the_port(const Finding& finding) {
  return finding.blame() == Blame::host || finding.blame() == Blame::link ||
         finding.cause == Cause::pause_storm;
}

// A port's own fault comes before what others see of it.
NodeFinding worst_finding(const Survey& survey) {
  NodeFinding worst;
  const auto weight = [](const Finding& one) { return std::pair(is_at_the_port(one), one.severity); };
  for (const NodeAnswer& node : survey.nodes) {
    for (const Finding& finding : node.status.findings) {
      if (hurts_jobs(finding, survey) &&
          (worst.finding == nullptr || weight(finding) > weight(*worst.finding)))
        worst = {&node, &finding};
    }
  }
  return worst;
}

std::string ports_text(const std::set<NodePort>& ports) {
  if (ports.size() == 1) return ports.begin()->node + ' ' + ports.begin()->port.name();
  std::set<std::string> nodes;
  for (const NodePort& port : ports) nodes.insert(port.node);
  return "a port of " + http::fold_host_list(std::vector(nodes.begin(), nodes.end()));
}

std::string first_reason(const render::NodesByReason& nodes) {
  return render::lines_by_reason(nodes).front().text;
}

std::map<std::string, double> light_nodes_of(const Survey& survey) {
  constexpr double kFarLess = 0.25;
  constexpr Bandwidth kLeastToCompare = Bandwidth::from_bytes_per_second(1e6);
  std::vector<std::pair<Bandwidth, std::string>> rates;
  for (const NodeAnswer& node : survey.nodes) {
    std::optional<Bandwidth> sum;
    for (const PortStatus& port : node.status.ports) {
      if (const auto rate = std::max(port.traffic.receive, port.traffic.transmit))
        sum = sum.value_or(Bandwidth()) + *rate;
    }
    if (sum) rates.emplace_back(*sum, node.name);
  }
  std::ranges::sort(rates);
  std::map<std::string, double> light;
  if (rates.size() < 3 || rates[rates.size() / 2].first < kLeastToCompare) return light;
  for (const auto& [rate, node] : rates) {
    if (const double share = rate / rates[rates.size() / 2].first; share < kFarLess) light[node] = share;
  }
  return light;
}

class JobJudge {
 public:
  JobJudge(const Survey& survey, const JobSurvey& job, std::span<const Suspect> suspects)
      : survey_(survey), job_(job), suspects_(suspects), worst_(worst_finding(survey)) {
    for (const NodeAnswer& node : survey.nodes) {
      if (!node.problem.empty()) {
        blind_[node.problem].push_back(node.name);
      } else if (node.status.health == Health::unknown) {
        blind_["it is not watched in full"].push_back(node.name);
      }
    }
  }

  JobVerdict run() {
    if (job_.has_stalled()) {
      judge_stall();
      return verdict_;
    }
    verdict_.light_nodes = light_nodes_of(survey_);
    if (!blame_the_network("The network hurts the job.")) clear_the_network();
    remark_on_traffic();
    return verdict_;
  }

 private:
  void decide(std::string_view verdict, std::string_view network, std::string line) {
    verdict_.verdict = verdict;
    verdict_.network = network;
    verdict_.lines.push_back(std::move(line));
  }

  bool has_a_dead_port() const {
    return worst_.finding != nullptr && is_at_the_port(*worst_.finding) &&
           worst_.finding->severity == Severity::critical;
  }

  // False if there is nothing to blame.
  bool blame_the_network(std::string line) {
    if (suspects_.empty() && worst_.finding == nullptr) return false;
    decide("hurt", "faulty", std::move(line));
    const bool by_suspect = !suspects_.empty() && !has_a_dead_port();
    verdict_.lines.push_back(by_suspect
                                 ? suspects_.front().summary
                                 : fmt::format("On {}: {}", worst_.node->name, worst_.finding->summary));
    const std::string& node = by_suspect                        ? suspects_.front().node
                              : is_at_the_port(*worst_.finding) ? worst_.node->name
                                                                : std::string();
    if (!node.empty()) verdict_.nodes.push_back(node);
    return true;
  }

  void clear_the_network() {
    std::size_t ports = 0;
    std::size_t nodes = 0;
    std::size_t probing = 0;
    for (const NodeAnswer& node : survey_.nodes) {
      ports += node.status.ports.size();
      nodes += node.status.ports.empty() ? 0 : 1;
      probing += !node.status.ports.empty() && node.probes_paths ? 1 : 0;
    }
    if (blind_.empty()) {
      decide("clean", "clean", "The network is clean for the job.");
    } else {
      decide("unknown", "unknown",
             fmt::format("It cannot be told whether the network hurts the job, which may run on {}.",
                         first_reason(blind_)));
    }
    verdict_.lines.push_back(fmt::format(
        "On its {} of {}, the links, errors, drops, congestion and PCIe paths show no fault. {}",
        counted(ports, "port"), counted(nodes, "node"),
        probing == nodes ? "Nor do the path probes from them."
        : probing == 0   ? "No path probes run, so links between switches were not checked."
                         : fmt::format("Nor do the path probes, which run on {} of those nodes.", probing)));
  }

  void remark_on_traffic() {
    if (!verdict_.light_nodes.empty()) {
      std::vector<std::string> nodes;
      nodes.reserve(verdict_.light_nodes.size());
      for (const auto& [node, share] : verdict_.light_nodes) nodes.push_back(node);
      verdict_.lines.push_back(
          fmt::format("Under a quarter of the traffic of its other nodes is on {}, which may be by design.",
                      http::fold_host_list(nodes)));
    }
    if (job_.runs.empty()) return;
    const auto last = job::last_traffic(job_.runs);
    const WorkloadRun& run = job_.runs.front().run;
    if (!last) {
      verdict_.lines.push_back(fmt::format("It has sent nothing since it was first seen, {} ago.",
                                           format_age(job_.now - run.start)));
    } else if (job_.now - *last > WorkloadRun::kSameMoment && run.was_sending) {
      verdict_.lines.push_back(
          fmt::format("It has sent nothing for {}. Given its earlier pauses, that is a stall after {}.",
                      format_age(job_.now - *last),
                      format_age(std::chrono::ceil<std::chrono::minutes>(run.stall_after()))));
    } else if (const PortStatus* shared = shared_port()) {
      verdict_.lines.push_back(fmt::format(
          "Other workloads use {} too, and their traffic would hide a stall.", shared->id.name()));
    }
  }

  const PortStatus* shared_port() const {
    for (const NodeAnswer& node : survey_.nodes) {
      for (const PortStatus& port : node.status.ports) {
        if (port.workloads && !std::ranges::all_of(*port.workloads, [this](const auto& one) {
              return job::is_named(one.id, job_.name);
            }))
          return &port;
      }
    }
    return nullptr;
  }

  // A receiver that posts no buffer holds its sender back just as a dead path does.
  bool waits_for_a_receive(const job::BrokenPath& path) const {
    return !path.failed && std::ranges::any_of(job_.runs, [&](const job::NodeRun& one) {
      const WorkloadEvent* event = one.run.event(WorkloadEvent::receiver_not_ready);
      return event != nullptr && event->time >= one.run.last_sent &&
             std::ranges::count(path.from, one.node, &NodePort::node) +
                     std::ranges::count(path.to, one.node, &NodePort::node) >
                 0;
    });
  }

  void blame_paths(const std::string& stalled) {
    const job::BrokenPath& path = verdict_.paths.front();
    decide(
        "hurt", "faulty",
        fmt::format("{}, on the path from {} to {}.", stalled, ports_text(path.from), ports_text(path.to)));
    std::string line =
        path.failed ? fmt::format("There, {} failed.", counted(path.connections, "queue pair"))
                    : fmt::format("The sender is {} ahead of its receiver.", counted(path.ahead, "packet"));
    if (verdict_.paths.size() > 1)
      line += fmt::format(" The same holds for {}.", counted(verdict_.paths.size() - 1, "more path"));
    verdict_.lines.push_back(std::move(line));
    if (!suspects_.empty()) verdict_.lines.push_back(suspects_.front().summary);
  }

  // Why some ends may not have been seen; empty if all were. The two ends that a missing rank leaves behind
  // look like one broken connection, so no path may be named then.
  std::string missing_ends() const {
    if (!job_.unread.empty())
      return fmt::format("Its queue pairs cannot be seen on {}.", first_reason(job_.unread));
    const WallTime since = job::last_traffic(job_.runs).value_or(job_.now) - WorkloadRun::kSameMoment;
    for (const auto& [node, run] : job_.runs) {
      if (const WorkloadEvent* ended = run.event(WorkloadEvent::process_ended);
          ended != nullptr && ended->time >= since)
        return fmt::format("On {}, {} and took its queue pairs with it.", node, ended->text);
    }
    return blind_.empty() ? "" : fmt::format("Some of its queue pairs may be on {}.", first_reason(blind_));
  }

  // Empty if both ends of every connection were seen.
  std::string doubt_about_the_ends() const {
    const job::EndComparison& ends = job_.ends;
    std::string missing = missing_ends();
    if (!ends.failed.empty())
      return fmt::format("Queue pairs on {} have failed. {}", ports_text(ends.failed),
                         missing.empty() ? "Their other ends were not found." : missing);
    const bool all_paired = ends.unpaired == 0 && ends.broken.empty() && !ends.still_moving;
    if (!missing.empty() && (!all_paired || !job_.unread.empty())) return missing;
    if (ends.still_moving)
      return "It still sends a little, so the ends of its queue pairs cannot be compared.";
    if (ends.unpaired > 0)
      return fmt::format("The ends of {} agree, but the other end of {} is on none of these nodes.",
                         counted(ends.equal, "connection"), counted(ends.unpaired, "queue pair"));
    if (all_paired && ends.equal == 0)
      return "Its queue pairs cannot be seen: the kernel lists no reliable connection of it, as with UCX's "
             "DEVX or EFA.";
    return {};
  }

  void judge_stall() {
    const std::string stalled =
        "The job has stalled for " + format_age(job_.now - job::last_traffic(job_.runs).value_or(job_.now));
    // Packets that a port never gets to send leave both ends equal, and a dead card takes processes with it.
    if (has_a_dead_port() && blame_the_network(stalled + ", for a fault at one of its ports.")) return;
    const job::NodeEvidence evidence = job::evidence_in(job_.runs);
    for (const job::Culprit& culprit : evidence.culprits) verdict_.nodes.push_back(culprit.node);
    if (evidence.culprits.empty() && missing_ends().empty()) {
      std::ranges::copy_if(job_.ends.broken, std::back_inserter(verdict_.paths),
                           [this](const job::BrokenPath& path) { return !waits_for_a_receive(path); });
      if (!verdict_.paths.empty()) return blame_paths(stalled);
    }
    const std::string doubt = doubt_about_the_ends();
    const bool clean = doubt.empty() && job_.ends.broken.empty();
    const std::string agreed =
        fmt::format("Both ends agree on {} of its connections, so no packet is missing.",
                    job_.ends.equal == 1 ? "the one" : fmt::format("all {}", job_.ends.equal));
    if (!evidence.culprits.empty()) {
      decide("stalled", clean ? "clean" : "unknown",
             fmt::format("{}: {}.", stalled, culprits_text(evidence.culprits)));
      verdict_.lines.push_back(clean ? "It is not the network. " + agreed
                                     : "That came as the traffic stopped, so look there before the network.");
    } else if (doubt.empty()) {
      decide("stalled", "clean", stalled + ", and it is not the network.");
      verdict_.lines.push_back(clean
                                   ? agreed
                                   : fmt::format("Its process on {} posts no receive for what is sent to it.",
                                                 ports_text(job_.ends.broken.front().to)));
    } else if (blame_the_network(stalled + ", and the network may be why.")) {
      verdict_.lines.push_back(doubt);
    } else {
      decide("stalled", "unknown", stalled + ", and it cannot be told whether the network is why.");
      verdict_.lines.push_back(doubt);
    }
    if (!evidence.of_most.empty()) {
      verdict_.lines.push_back(fmt::format("On most of its nodes, {}.", evidence.of_most));
    } else if (evidence.culprits.empty() && verdict_.verdict == "stalled") {
      verdict_.lines.emplace_back(
          "No node stands out. A long checkpoint looks the same; otherwise take its ranks' stack traces.");
    }
  }

  const Survey& survey_;
  const JobSurvey& job_;
  std::span<const Suspect> suspects_;
  NodeFinding worst_;
  render::NodesByReason blind_;
  JobVerdict verdict_;
};

}  // namespace

bool JobVerdict::names(const NodePort& port) const {
  return (verdict == "stalled" && std::ranges::count(nodes, port.node) > 0) ||
         light_nodes.contains(port.node) || std::ranges::any_of(paths, [&port](const auto& path) {
           return path.from.contains(port) || path.to.contains(port);
         });
}

JobVerdict judge_job(const Survey& survey, std::span<const Suspect> suspects) {
  return JobJudge(survey, survey.job.value(), suspects).run();
}

std::string culprits_text(std::span<const job::Culprit> culprits) {
  constexpr std::size_t kMostNamed = 3;
  std::vector<std::string> parts;
  for (const auto& [node, text] : culprits.first(std::min(culprits.size(), kMostNamed)))
    parts.push_back(fmt::format("on {}, {}", node, text));
  if (culprits.size() > kMostNamed)
    parts.push_back("and the like on " + counted(culprits.size() - kMostNamed, "more node"));
  return fmt::to_string(fmt::join(parts, "; "));
}

}  // namespace rdmawatch::fleet
