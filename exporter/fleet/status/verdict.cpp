#include <fmt/format.h>

#include <algorithm>

#include "exporter/fleet/compare/software.h"
#include "exporter/fleet/congestion/incidents.h"
#include "exporter/fleet/localise/localise.h"
#include "exporter/fleet/status/fleet_report.h"
#include "exporter/render/off_or_blind.h"
#include "probes/common/base/text.h"

namespace rdmawatch::fleet {
namespace {

std::vector<FindingGroup> grouped_findings(const Survey& survey, std::span<const Suspect> suspects) {
  std::map<std::pair<int, std::string_view>, FindingGroup> groups;
  for (const NodeAnswer& node : survey.nodes) {
    for (const Finding& finding : node.status.findings) {
      const auto lists_it = [&](const Suspect& suspect) {
        return congestion::accounts_for(suspect, node.name, finding);
      };
      if (std::ranges::any_of(suspects, lists_it) || (survey.job && finding.cause == Cause::job_stalled))
        continue;
      auto& [example, nodes] = groups[{-static_cast<int>(finding.severity), finding.cause_name()}];
      if (nodes.empty()) example = finding;
      if (nodes.empty() || nodes.back() != node.name) nodes.push_back(node.name);
    }
  }
  std::vector<FindingGroup> list;
  list.reserve(groups.size());
  for (auto& [key, group] : groups) list.push_back(std::move(group));
  return list;
}

Health fleet_health(const Survey& survey, const Verdict& verdict) {
  const auto count = [&survey](Health health) {
    return std::ranges::count(survey.nodes, health,
                              [](const NodeAnswer& node) { return node.status.health; });
  };
  if (count(Health::critical) > 0) return Health::critical;
  if (count(Health::warning) > 0 || !verdict.suspects.empty() || (survey.job && survey.job->has_stalled()))
    return Health::warning;
  return count(Health::unknown) == 0 ? Health::ok : Health::unknown;
}

}  // namespace

std::vector<Suspect> suspects_in(const Survey& survey) {
  std::vector<Suspect> all =
      congestion::with_incidents(survey.nodes, survey.evidence, localise::localise(survey.evidence));
  std::ranges::move(slow_software(survey.nodes), std::back_inserter(all));
  return all;
}

Verdict judge(const Survey& survey, std::vector<Suspect> found) {
  Verdict verdict{.suspects = std::move(found),
                  .settings = odd_settings(survey.nodes),
                  .cables = odd_cables(survey.nodes)};
  if (survey.job) {
    std::erase_if(verdict.suspects, [&survey](const Suspect& suspect) { return !touches(suspect, survey); });
    verdict.ports =
        worst_first(survey, verdict.suspects, verdict.job.emplace(judge_job(survey, verdict.suspects)));
  }
  verdict.findings = grouped_findings(survey, verdict.suspects);
  std::size_t answered = 0;
  for (const NodeAnswer& node : survey.nodes) {
    if (!node.problem.empty()) {
      verdict.silent[node.problem].push_back(node.name);
      continue;
    }
    ++answered;
    for (const std::string& off : render::off_or_blind(node.status)) verdict.off[off].push_back(node.name);
    for (const std::string& problem : node.path_problems) verdict.path_gaps[problem].push_back(node.name);
    if (!node.probes_paths && node.path_problems.empty())
      verdict.path_gaps["none are probed"].push_back(node.name);
  }
  verdict.status = fleet_health(survey, verdict);
  const std::size_t suspects = verdict.suspects.size();
  verdict.headline =
      fmt::format("{} of {} nodes answered, {} with findings; {} suspect{}", answered, survey.nodes.size(),
                  std::ranges::count_if(survey.nodes,
                                        [](const NodeAnswer& node) { return !node.status.findings.empty(); }),
                  suspects == 0 ? "no" : std::to_string(suspects), suspects > 1 ? "s" : "");
  if (survey.job)
    verdict.headline =
        fmt::format("{} uses {}{}; {}", printable(survey.job->name), counted(verdict.ports.size(), "port"),
                    survey.job->has_stalled() ? " and has stalled" : "", verdict.headline);
  return verdict;
}

}  // namespace rdmawatch::fleet
