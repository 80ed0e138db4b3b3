#include "exporter/rules/input/known_errors.h"
#include "exporter/rules/input/wording.h"

#include "exporter/rules/input/completions.h"
#include "probes/passive/host/quirks.h"

namespace rdmawatch::diagnosis::rules {
namespace {

std::string advice_on_retries(const Complaint& error, const ApplicationLog& log, std::string_view usual) {
  if (log.port_down && log.port_down.first < error.first)
    return "The port went down before that, so look at its link first. Connections had worked until then, so "
           "the GID index is not the cause.";
  if (error.peers.size() != 1 || error.cards.size() < 2) return std::string(usual);
  return fmt::format(
      "Several cards failed, all towards {}. Check that port, and whether these cards can reach it: rails "
      "often have no route between them.",
      *error.peers.begin());
}

void add_completion(int number, const ApplicationLog& log, Findings& findings) {
  const Complaint& error = log.completions.at(number);
  const auto statuses = completion_statuses();
  const auto status = std::ranges::find(statuses, number, &CompletionStatus::number);
  const bool known = status != statuses.end();
  const std::string_view usual =
      known ? status->causes : "That status is rare. Look in the kernel log at both ends.";
  findings.push_back(
      finding_from(error, Cause::transport_errors,
                   fmt::format("{} failed with status {}{}.", error.tool, number,
                               known ? fmt::format(", {}", status->meaning) : ""),
                   number == kRetriesExceeded ? advice_on_retries(error, log, usual) : std::string(usual)));
}

}  // namespace

// One queue pair that fails ends a job, so neither count is weighed against the traffic.
void transport_errors(const RuleInput& input, const PortView& view, Findings& findings) {
  const Rise retries = view.history.rise(JobFailure::retries_exceeded);
  const Rise errors = view.history.rise(JobFailure::error_completions);
  const Rise timeouts = view.history.rise(JobFailure::timeouts);
  const bool failed = retries.recent || errors.recent;
  // In the few seconds of a `check`, one or two timeouts would exceed the per-minute threshold.
  if (!failed && (timeouts.amount < 3 || !rises_at(timeouts, input.thresholds.timeouts_per_minute))) return;
  // Without timeouts or exhausted retries, the other end answered and refused the request.
  const bool unanswered = retries.amount + timeouts.amount > 0;
  Finding& finding = raise(
      findings, Cause::transport_errors, unanswered ? Severity::warning : Severity::info, view.id(),
      !failed
          ? fmt::format("Queue pairs on {} get no answer: {}.", view.name, format_rise(timeouts, "timeouts"))
      : view.failed_queue_pairs() == 1
          ? fmt::format("A queue pair on {} has failed.", view.name)
          : fmt::format("Queue pairs on {} fail: {}.", view.name,
                        format_rise({view.failed_queue_pairs(), errors.seconds}, "errors")));
  for (const auto& [rise, what] : {std::pair{retries, "Requests that ran out of retries"},
                                   {errors, "Error completions that were not flushes"},
                                   {failed ? timeouts : Rise(), "Timeouts"}}) {
    if (rise.amount > 0) finding.evidence.push_back(fmt::format("{}: {}.", what, format_count(rise.amount)));
  }
  finding.evidence.push_back(
      fmt::format("Flushes at a job's end{} are not counted.",
                  input.snapshot.probes_enabled ? ", and rdmawatch's own probes," : ""));
  finding.advice =
      unanswered && host::is_behind_security_group(view.device) ? kSecurityGroupAdvice
      : unanswered
          ? "The other end did not answer. The job's log names it (NCCL: \"Got completion from peer\"). If "
            "its process had not ended, look at that node, then for a link that went down or dropped packets "
            "on the way."
          : "Nothing timed out, so look at the application first: a wrong key, address or length, no receive "
            "posted, or a "
            "process at the other end that has ended. Then look in the kernel log for IOMMU faults.";
}

void reported_transport_errors(const Reported& reported, Findings& findings) {
  const ApplicationLog& log = reported.log;
  // The first error leads, since one queue pair that fails brings down others.
  std::map<int, int> in_order;
  for (const auto& [status, error] : log.completions) in_order[error.first] = status;
  // Flushes only follow from other errors.
  const bool only_flushes =
      log.completions.size() == 1 && !log.port_down && !has(findings, Cause::transport_errors);
  for (const auto& [place, status] : in_order) {
    if (status != kFlushed || only_flushes) add_completion(status, log, findings);
  }
}

}  // namespace rdmawatch::diagnosis::rules
