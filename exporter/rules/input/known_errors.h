#pragma once

#include <span>
#include <string_view>

#include "exporter/model/finding.h"
#include "exporter/rules/input/reported.h"

namespace rdmawatch::diagnosis {

inline constexpr std::string_view kSecurityGroupAdvice =
    "On EFA, first check that the security group allows all traffic to and from itself, by its id, and that "
    "both instances are in one availability zone. If traffic had been flowing, look at the other end and its "
    "process.";

// How much one line of a log proves.
enum class LineWeight {
  cause,    // it names what is wrong
  suspect,  // healthy hosts print it too, so it counts only if the application could not start
  symptom,  // it has many causes, so it counts only if no line names one
  routine
};

// A message of libibverbs, or of a library or application that uses it.
struct KnownError {
  LineWeight weight;
  Cause cause;
  std::string_view printed;  // a regular expression, in lower case
  std::string_view summary;  // here and in the advice, {0} stands for the expression's first group
  std::string_view advice;
};

// The first row that matches a line wins, and of the rows that a log has, the first leads.
std::span<const KnownError> known_errors();

// A warning that quotes the line, and names the cards and peers of all lines like it.
Finding finding_from(const Complaint& complaint, Cause cause, std::string summary, std::string advice);

}  // namespace rdmawatch::diagnosis
