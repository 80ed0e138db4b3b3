#include "probes/common/base/text.h"

#include <fmt/format.h>
#include <utf8proc.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <system_error>

namespace rdmawatch {
namespace {

// Bidirectional embeddings, overrides and isolates, which would also reorder the text that follows a name.
bool reorders(utf8proc_int32_t code) {
  return (code >= 0x202a && code <= 0x202e) || (code >= 0x2066 && code <= 0x2069);
}

// The length of the printable UTF-8 character that starts `bytes`, or 0.
std::size_t printable_length(std::string_view bytes) {
  utf8proc_int32_t code = 0;
  const auto length =
      utf8proc_iterate(reinterpret_cast<const utf8proc_uint8_t*>(bytes.data()), std::ssize(bytes), &code);
  const bool control = code < 0x20 || (code >= 0x7f && code < 0xa0);
  return length < 0 || control || reorders(code) ? 0 : length;
}

}  // namespace

std::string_view trim(std::string_view text) {
  constexpr std::string_view kSpace = " \t\r\n\v\f";
  const auto first = text.find_first_not_of(kSpace);
  if (first == std::string_view::npos) return {};
  return text.substr(first, text.find_last_not_of(kSpace) - first + 1);
}

std::string lower(std::string_view text) {
  std::string result(text);
  for (char& letter : result) {
    if (letter >= 'A' && letter <= 'Z') letter = static_cast<char>(letter - 'A' + 'a');
  }
  return result;
}

std::vector<std::string_view> split(std::string_view text, char separator) {
  std::vector<std::string_view> parts;
  for (auto at = text.find(separator); at != std::string_view::npos; at = text.find(separator)) {
    parts.push_back(text.substr(0, at));
    text.remove_prefix(at + 1);
  }
  parts.push_back(text);
  return parts;
}

std::vector<std::string_view> lines_of(std::string_view text) {
  return split(text, text.find('\n') == std::string_view::npos ? '\r' : '\n');
}

Result<std::string> utf8_text(std::string bytes) {
  constexpr std::string_view kByteOrderMark = "\ufeff";
  if (bytes.starts_with("\xff\xfe") || bytes.starts_with("\xfe\xff"))
    return error("is UTF-16; save it as UTF-8");
  if (bytes.starts_with(kByteOrderMark)) bytes.erase(0, kByteOrderMark.size());
  return bytes;
}

std::string printable(std::string_view text) {
  std::string result;
  result.reserve(text.size());
  while (!text.empty()) {
    const std::size_t length = printable_length(text);
    result += length > 0 ? text.substr(0, length) : "\ufffd";
    text.remove_prefix(length > 0 ? length : 1);
  }
  return result;
}

std::string without_reordering(std::string_view text) {
  std::string result;
  while (!text.empty()) {
    utf8proc_int32_t code = 0;
    const auto length = std::max<utf8proc_ssize_t>(
        utf8proc_iterate(reinterpret_cast<const utf8proc_uint8_t*>(text.data()), std::ssize(text), &code), 1);
    if (!reorders(code)) result += text.substr(0, length);
    text.remove_prefix(length);
  }
  return result;
}

std::string printable_name(std::string_view text) {
  constexpr std::string_view kMark = "\ufffd";
  std::string result;
  while (!text.empty()) {
    const std::size_t length = text.starts_with(kMark) ? 0 : printable_length(text);
    const std::array byte{static_cast<unsigned char>(text.front())};
    result += length > 0 ? std::string(text.substr(0, length)) : std::string(kMark) + to_hex(byte);
    text.remove_prefix(length > 0 ? length : 1);
  }
  return result;
}

std::string quote(std::string_view text) {
  constexpr std::size_t kLongest = 200;
  return '"' + printable(text.substr(0, kLongest)) + (text.size() > kLongest ? "...\"" : "\"");
}

std::string counted(std::uint64_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

std::string join_first_few(const std::set<std::string>& names) {
  constexpr std::size_t kMost = 8;
  const std::vector<std::string> first(
      names.begin(), std::next(names.begin(), std::ptrdiff_t(std::min(kMost, names.size()))));
  return fmt::format("{}{}", fmt::join(first, ", "), names.size() > kMost ? ", ..." : "");
}

std::string to_hex(std::span<const unsigned char> bytes) {
  constexpr std::string_view kDigits = "0123456789abcdef";
  std::string text;
  for (const unsigned char byte : bytes) {
    text += kDigits[byte >> 4U];
    text += kDigits[byte & 15U];
  }
  return text;
}

std::optional<double> take_number(std::string_view& text) {
  double value = 0;
  const auto [end, failure] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (failure != std::errc() || !std::isfinite(value) || value < 0) return std::nullopt;
  text.remove_prefix(end - text.data());
  return value;
}

std::string errno_text(int number) { return std::generic_category().message(number); }

}  // namespace rdmawatch
