#pragma once

#include <charconv>
#include <cstdint>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "probes/common/base/result.h"

namespace rdmawatch {

std::string_view trim(std::string_view text);
std::string lower(std::string_view text);
std::vector<std::string_view> split(std::string_view text, char separator);
// Split at LF, or at CR if there is no LF. The CR of a CRLF stays, for trim().
std::vector<std::string_view> lines_of(std::string_view text);

// Strips the byte order mark from a user's text. Invalid UTF-8 is kept, since a secret or a path must not
// change; printable() cleans text for display. The caller prefixes the error with the file's name.
Result<std::string> utf8_text(std::string bytes);

// Returns valid UTF-8 with no control characters or bidirectional overrides, so that untrusted text cannot
// control a terminal, or forge or reorder a log line. Each bad byte becomes U+FFFD.
std::string printable(std::string_view text);
// Removes the bidirectional controls that printable() would replace. Editors may add them to a user's text.
std::string without_reordering(std::string_view text);

// Like printable(), but appends each bad byte's hex value, so that distinct names stay distinct.
std::string printable_name(std::string_view text);

// Printable, shortened and in quotes, for naming a value in a message.
std::string quote(std::string_view text);

// "1 node", "2 nodes"
std::string counted(std::uint64_t count, std::string_view noun);

// With commas between them, and "..." in place of all but the first eight.
std::string join_first_few(const std::set<std::string>& names);

std::string to_hex(std::span<const unsigned char> bytes);

// A thread-safe strerror().
std::string errno_text(int number);

// Takes a finite, non-negative number off the front of `text`.
std::optional<double> take_number(std::string_view& text);

// Fails unless the whole of `text` is an integer.
template <typename T>
std::optional<T> parse_integer(std::string_view text, int base = 10) {
  T value{};
  const auto [end, failure] = std::from_chars(text.data(), text.data() + text.size(), value, base);
  if (failure != std::errc() || end != text.data() + text.size()) return std::nullopt;
  return value;
}

}  // namespace rdmawatch
