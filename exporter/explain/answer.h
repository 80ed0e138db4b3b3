#pragma once

#include <optional>
#include <string>
#include <vector>

#include "exporter/diagnosis/pasted.h"
#include "exporter/explain/question.h"

namespace rdmawatch::explain {

enum class CeilingVerdict { at_ceiling, below_ceiling, above_bound };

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

struct CeilingAnswer {
  std::optional<ceiling::Ceiling> ceiling;
  std::optional<Bandwidth> bound;  // absent in loopback over an unknown PCIe link
  std::optional<CeilingVerdict> verdict;
  std::vector<Way> ways;
  std::vector<Change> changes;  // the largest gain first
  std::vector<Finding> findings;
  std::vector<std::string> notes;
};

CeilingAnswer answer_to(const Question& question, const Paste& paste);

// The parts of an answer.

// With the question's way of posting and path, on `setup`.
std::optional<ceiling::Ceiling> ceiling_for(const Question& question, const ceiling::Setup& setup);
// What --expect-rate says, after encoding.
std::optional<Bandwidth> expected_rate(const Question& question);
std::optional<Change> better_slot(const Question& question);
std::optional<Change> larger_mtu(const Question& question);

// From here up, one queue pair on one core is enough to fill most links.
inline constexpr std::uint64_t kBulk = 32768;

// A port that is up, for the rules. Either name may be empty.
diagnosis::PastedDevice device_with(host::PortReading port, const std::string& name, const std::string& card);
// Gives the rules the figures of this report, which allow for the operation, size and direction.
diagnosis::Reckoner ceilings_for(const Question& question, const CeilingAnswer& answer);

void add_counter_findings(const Question& question, const Paste& paste, CeilingAnswer& answer);
void add_findings(const Question& question, CeilingAnswer& answer);

// What the rules cannot know: the rest of the paste, the what-ifs, and what to paste next.
void add_remarks(const Question& question, CeilingAnswer& answer);
// No rule judges small messages, since PCIe gives them a limit but no expected rate.
void add_posting_finding(const Question& question, CeilingAnswer& answer);

std::string text_report(const Question& question, const CeilingAnswer& answer);
std::string json_report(const Question& question, const CeilingAnswer& answer);

std::string format_percent(double share);

}  // namespace rdmawatch::explain
