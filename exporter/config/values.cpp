#include "exporter/config/values.h"

#include <fmt/format.h>

#include "probes/base/pattern.h"
#include "probes/base/text.h"
#include "probes/http/host_list.h"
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

Result<std::vector<http::Address>> peer_addresses(std::string_view text) {
  return http::parse_host_list(text, peer::kDefaultPort);
}

}  // namespace rdmawatch::config
