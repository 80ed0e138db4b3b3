#include "exporter/config/values.h"

#include <fmt/format.h>

#include "probes/base/pattern.h"
#include "probes/base/text.h"
#include "probes/peer/description.h"

namespace rdmawatch::config {
namespace {

template <typename T>
Result<T> one_of(std::string_view text, std::initializer_list<std::pair<std::string_view, T>> choices,
                 std::string_view allowed) {
  for (const auto& [name, value] : choices) {
    if (lower(trim(text)) == name) return value;
  }
  return error(fmt::format("{} is not {}", quote(text), allowed));
}

}  // namespace

Result<std::string> any_text(std::string_view text) { return std::string(text); }

Result<std::string> label_text(std::string_view text) {
  if (text.size() <= http::kLongestName && printable(text) == text) return std::string(trim(text));
  return error(
      fmt::format("{} is not a name of up to {} printable characters", quote(text), http::kLongestName));
}

Result<std::string> pattern(std::string_view text) {
  RDMAWATCH_TRY(Pattern::parse(text));
  return std::string(text);
}

Result<bool> boolean(std::string_view text) {
  return one_of<bool>(
      text, {{"true", true}, {"yes", true}, {"on", true}, {"false", false}, {"no", false}, {"off", false}},
      "true or false");
}

Result<log::Level> log_level(std::string_view text) {
  using enum log::Level;
  return one_of<log::Level>(
      text, {{"debug", debug}, {"info", info}, {"warn", warning}, {"warning", warning}, {"error", error}},
      "debug, info, warn or error");
}

Result<log::Format> log_format(std::string_view text) {
  return one_of<log::Format>(text, {{"text", log::Format::text}, {"json", log::Format::json}},
                             "text or json");
}

Result<http::Address> peer_address(std::string_view text) {
  return http::parse_address(text, peer::kDefaultPort);
}

Parser<int> integer(int least, int most) {
  return [=](std::string_view text) -> Result<int> {
    const std::string digits = lower(trim(text));
    const auto value =
        digits.starts_with("0x") ? parse_integer<int>(digits.substr(2), 16) : parse_integer<int>(digits);
    if (value && *value >= least && *value <= most) return *value;
    return error(fmt::format("{} is not a whole number from {} to {}", quote(text), least, most));
  };
}

Parser<double> number(double least, double most) {
  return [=](std::string_view text) -> Result<double> {
    const std::string_view digits = trim(text);
    double value = 0;
    const auto [end, failure] = std::from_chars(digits.data(), digits.data() + digits.size(), value);
    const std::string_view unit = trim(digits.substr(end - digits.data()));
    if (unit == "%") value /= 100;
    if (failure == std::errc() && (unit.empty() || unit == "%") && value >= least && value <= most)
      return value;
    return error(fmt::format("{} is not a number from {:g} to {:g}{}", quote(text), least, most,
                             most <= 1 ? "; a share is written like 0.1 or 10%" : ""));
  };
}

Parser<Duration> duration(Duration least, Duration most) {
  return [=](std::string_view text) -> Result<Duration> {
    auto value = parse_duration(text);
    if (!value || (*value >= least && *value <= most)) return value;
    return error(fmt::format("{} is not a time from {} to {}", quote(text), format_duration(least),
                             format_duration(most)));
  };
}

}  // namespace rdmawatch::config
