#pragma once

#include <string>
#include <string_view>

#include "probes/base/log.h"
#include "probes/http/address.h"

// From the text of one setting to its value. An error says what is allowed; the caller says where.
namespace rdmawatch::config {

Result<std::string> any_text(std::string_view text);
Result<std::string> label_text(std::string_view text);
Result<std::string> pattern(std::string_view text);
Result<bool> boolean(std::string_view text);
Result<log::Level> log_level(std::string_view text);
Result<log::Format> log_format(std::string_view text);
Result<std::vector<http::Address>> peer_addresses(std::string_view text);

}  // namespace rdmawatch::config
