#pragma once

#include <optional>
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
// An RDMA MTU, or an interface's, which gives the largest that fits it.
Result<int> rdma_mtu(std::string_view text);
// "3", "3,4" or "off".
Result<void> add_priorities(std::string_view text, std::optional<std::uint8_t>& mask);
Result<log::Level> log_level(std::string_view text);
Result<log::Format> log_format(std::string_view text);
Result<std::vector<http::Address>> peer_addresses(std::string_view text);

}  // namespace rdmawatch::config
