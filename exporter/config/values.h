#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "probes/base/log.h"
#include "probes/base/units.h"
#include "probes/http/address.h"

// From the text of one setting to its value. An error says what is allowed; the caller says where.
namespace rdmawatch::config {

template <typename T>
using Parser = std::function<Result<T>(std::string_view)>;

Result<std::string> any_text(std::string_view text);
Result<std::string> label_text(std::string_view text);
Result<std::string> pattern(std::string_view text);
Result<bool> boolean(std::string_view text);
Result<log::Level> log_level(std::string_view text);
Result<log::Format> log_format(std::string_view text);
Result<http::Address> peer_address(std::string_view text);

Parser<int> integer(int least, int most);          // decimal, or hexadecimal after 0x
Parser<double> number(double least, double most);  // "0.1", or "10%"
Parser<Duration> duration(Duration least, Duration most);

}  // namespace rdmawatch::config
