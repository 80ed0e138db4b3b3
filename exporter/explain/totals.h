#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>

// What can be said of counters with no rule and no clock.
namespace rdmawatch::explain {

using Values = std::map<std::string, std::uint64_t>;

struct FaultCounters {
  Values above_zero;
  bool has_errors = false;  // some counter of errors is there, at any value
  std::string meaning;      // sentences, each after a space
};

FaultCounters fault_counters(const Values& values, std::string_view tool);
// "a is 1, b is 2", with this verb.
std::string list_counters(const Values& values, std::string_view verb);
// A sentence, or nothing if no priority has had much traffic.
std::string describe_priorities_in_use(const Values& values, std::string_view label);

}  // namespace rdmawatch::explain
