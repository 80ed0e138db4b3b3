#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "probes/base/result.h"

namespace rdmawatch::explain {

inline constexpr std::size_t kLargestInput = 16 << 20;
inline constexpr std::size_t kMostLines = 500'000;

// A line without what pasting adds or changes: it is in lower case with single spaces, and has no
// indentation, quoting marks or colour codes. It is never empty.
struct Line {
  int number = 0;
  std::string text;

  bool has(std::string_view part) const { return text.find(part) != std::string::npos; }
  // What follows the first `marker`; empty if there is none.
  std::string_view after(std::string_view marker) const;
  // The value, if the line is "key: value".
  std::optional<std::string_view> value_of(std::string_view key) const;
};

Result<std::vector<Line>> split_lines(std::string_view text);

std::string_view first_word(std::string_view text);
// The finite, non-negative number that `text` is, or starts with.
std::optional<double> number(std::string_view text);
std::optional<double> leading_number(std::string_view text);
std::optional<int> leading_integer(std::string_view text);

}  // namespace rdmawatch::explain
