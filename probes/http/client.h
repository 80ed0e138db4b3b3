#pragma once

#include <stop_token>

#include "probes/base/clock.h"
#include "probes/http/address.h"
#include "probes/http/message.h"

namespace rdmawatch::http {

struct RequestLimits {
  Duration time;
  std::size_t largest_response = 0;
  std::stop_token stop;
};

// One request on a new connection to the first of `ips` that accepts. CivetWeb's own client has no
// deadline for connecting and cannot be stopped, and a probe needs both.
Result<Response> exchange(const Address& server, const std::vector<std::string>& ips, const Request& request,
                          const RequestLimits& limits);

}  // namespace rdmawatch::http
