#pragma once

#include <optional>
#include <string>
#include <vector>

#include "exporter/diagnosis/finding.h"
#include "exporter/explain/question.h"

namespace rdmawatch::explain {

enum class Verdict { at_ceiling, below_ceiling, above_bound };

// One way of moving a small message.
struct Way {
  std::string name;
  ceiling::OperationCost cost;
  bool in_use = false;
};

struct Change {
  std::string what;
  Bandwidth gives;
};

struct Answer {
  std::optional<ceiling::Ceiling> ceiling;
  std::optional<Bandwidth> bound;  // absent in loopback over an unknown PCIe link
  std::optional<Verdict> verdict;
  std::vector<Way> ways;
  std::vector<Change> changes;  // the largest gain first
  std::vector<Finding> findings;
  std::vector<std::string> notes;
};

Answer answer_to(const Question& question, const Paste& paste);

// The parts of an answer.

// With the question's way of posting and path, on `setup`.
std::optional<ceiling::Ceiling> ceiling_for(const Question& question, const ceiling::Setup& setup);
// The rate that the link should have come up at, if that is more than it did.
std::optional<Bandwidth> missed_rate(const Question& question);
std::optional<Change> repaired_path(const Question& question);
std::optional<Change> better_slot(const Question& question);
std::optional<Change> larger_mtu(const Question& question);

void add_counter_findings(const Question& question, const Paste& paste, Answer& answer);
void add_findings(const Question& question, Answer& answer);

std::string text_report(const Question& question, const Answer& answer);
std::string json_report(const Question& question, const Answer& answer);

std::string format_percent(double share);

inline constexpr std::string_view kFlowControlAdvice =
    "Look at flow control on the path: turn on PFC for the priority in use, or global pause, on both hosts "
    "and every switch port between them. If a direct cable cures it, the switch is the cause.";

}  // namespace rdmawatch::explain
