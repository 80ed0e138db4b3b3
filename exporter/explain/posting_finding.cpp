#include <fmt/format.h>

#include <algorithm>

#include "exporter/explain/answer.h"

namespace rdmawatch::explain {

void add_posting_finding(const Question& question, CeilingAnswer& answer) {
  if (!answer.verdict || question.setup.size >= kBulk) return;
  const ceiling::Ceiling& limits = *answer.ceiling;
  const std::string measured = format_rate(question, *question.measured);
  if (answer.verdict == CeilingVerdict::below_ceiling) {
    answer.findings.push_back(
        {.cause = Cause::below_ceiling,
         .summary = fmt::format("{} is {} of the {} that {} allows, so {} bandwidth does not explain it.",
                                measured, format_percent(*question.measured / limits.overall.expected),
                                format_rate(question, limits.overall.expected),
                                limits.limit == ceiling::Limit::wire ? "the wire" : "PCIe",
                                limits.pcie ? "PCIe" : "the link's"),
         .advice = question.flags.inbound
                       ? "The card's own packet rate is the likely limit. Only larger messages or another "
                         "card will raise it."
                       : "The card or the CPU is the likely limit. Try fewer transactions for each message "
                         "(inline, unsignaled, in lists), and more queue pairs on more cores."});
  } else if (answer.verdict == CeilingVerdict::at_ceiling && limits.limit != ceiling::Limit::wire) {
    const ceiling::OperationCost& cost = std::ranges::find(answer.ways, true, &Way::in_use)->cost;
    answer.findings.push_back(
        {.cause = Cause::pcie_bound,
         .summary = fmt::format("PCIe bandwidth explains {}: {} allows {} with this way of posting.",
                                measured, ceiling::pcie_name(question.setup.pcie->link),
                                format_rate(question, limits.pcie->expected)),
         .evidence = {fmt::format("Each message of {} takes {:.0f} B of the link, in {:.3g} transactions.",
                                  format_size(question.setup.size),
                                  std::max(cost.bytes_to_card, cost.bytes_to_host), cost.transactions)},
         .advice = "Nothing is broken. Only a cheaper way of posting, or a faster slot, can do more."});
  }
}

}  // namespace rdmawatch::explain
