#include "exporter/rules/input/wording.h"
#include "probes/common/base/text.h"

namespace rdmawatch::diagnosis::rules {

void counter_saturated(const RuleInput& /*input*/, const PortView& view, Findings& findings) {
  const std::vector<std::string>& names = view.port.saturated;
  if (names.empty()) return;
  Finding& finding = raise(findings, Cause::counter_saturated, Severity::info, view.id(),
                           fmt::format("{} has {} stuck at the maximum, where new events go unseen.",
                                       view.name, counted(names.size(), "counter")));
  finding.evidence.push_back(fmt::format("Stuck: {}.", fmt::join(names, ", ")));
  finding.advice = "Reset the port's counters with `perfquery -R`; rdmawatch never resets one itself.";
}

}  // namespace rdmawatch::diagnosis::rules
