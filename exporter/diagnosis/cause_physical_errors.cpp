#include "exporter/diagnosis/rules.h"

namespace rdmawatch::diagnosis::rules {

void physical_errors(const RuleInput& input, const PortView& view, Findings& findings) {
  const Rise errors = view.rise(Signal::physical_errors);
  if (!rises_at(errors, input.thresholds.physical_errors_per_minute)) return;
  Finding& finding = raise(findings, Cause::physical_errors, Severity::warning, view.id(),
                           fmt::format("{} receives damaged data: {}.", view.name,
                                       format_rise(errors, "symbol, CRC or uncorrected FEC errors")));
  add_pasted_counters(finding, view, Signal::physical_errors);
  finding.evidence.emplace_back("Errors that FEC corrected are not counted.");
  if (const auto rate = view.assessment.line_rate; rate && errors.seconds > 0)
    finding.evidence.push_back(
        fmt::format("That is {:.0e} errors for each bit.", errors.per_second() / (rate->gbps() * 1e9)));
  finding.advice =
      "Clean and reseat the cable at both ends, then swap the cable and the transceivers one at a time. "
      "Check that both ends use the same FEC mode.";
}

}  // namespace rdmawatch::diagnosis::rules
