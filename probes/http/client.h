#pragma once

#include <stop_token>

#include "probes/base/clock.h"
#include "probes/http/address.h"
#include "probes/http/message.h"

namespace rdmawatch::http {

struct RequestLimits {
  Duration time;
  std::size_t largest_response = 0;  // with its headers
  std::stop_token stop;
};

// One request in plain HTTP, on a new connection to the first of `ips` that accepts. It uses no proxy and
// follows no redirect.
Result<Response> exchange(const Address& server, const std::vector<std::string>& ips, const Request& request,
                          const RequestLimits& limits);

}  // namespace rdmawatch::http
