#include <algorithm>

#include "exporter/diagnosis/rules.h"

namespace rdmawatch::diagnosis::rules {
namespace {

// The mean of both directions, as a share of the line rate.
std::optional<double> load_of(const PortView& view) {
  const BothWays<double>& use = view.assessment.wire_use;
  if (!use.receive || !use.transmit || view.history.window_seconds() < kLeastComparableSeconds)
    return std::nullopt;
  return (*use.receive + *use.transmit) / 2;
}

void judge_balance(const RuleInput& input, std::vector<const PortView*> rails, Findings& findings) {
  std::erase_if(rails, [](const PortView* view) { return !load_of(*view); });
  if (rails.size() < 3) return;
  std::ranges::sort(rails, {}, [](const PortView* view) { return load_of(*view); });
  // The lower median, so that a job on half of the rails makes no other rail odd.
  const PortView& middle = *rails[(rails.size() - 1) / 2];
  const double usual = *load_of(middle);
  const double least = input.thresholds.balance_share;
  // Rails that do not agree with each other carry several jobs, or probes.
  const auto agreeing = std::ranges::count_if(rails, [&](const PortView* view) {
    return *load_of(*view) >= usual * least && *load_of(*view) * least <= usual && !view->was_probed();
  });
  if (usual < kLeastJobShare || 2 * agreeing <= std::ssize(rails)) return;
  for (const PortView* view : rails) {
    const double share = *load_of(*view) / usual;
    if (share >= least) break;
    Finding& finding = raise(
        findings, Cause::rail_imbalance, Severity::info, view->id(),
        share < 0.02 ? fmt::format("{} carries nothing, while like ports are busy.", view->name)
                     : fmt::format("{} carries {} of what like ports do.", view->name, format_share(share)));
    finding.evidence.push_back(fmt::format("{} of {} like ports carry about {}, as a mean of both ways.",
                                           agreeing, rails.size(),
                                           format_bandwidth(*middle.assessment.line_rate * usual)));
    finding.advice =
        "That is fine if the job does not use all GPUs alike. Otherwise check that the job may use this rail "
        "(NCCL_IB_HCA, and its GID), then its other findings, and the same rail on the job's other nodes.";
  }
}

}  // namespace

void rail_imbalance(const RuleInput& input, Findings& findings) {
  for (const auto& rails : input.siblings) judge_balance(input, rails, findings);
}

}  // namespace rdmawatch::diagnosis::rules
