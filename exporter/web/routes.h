#pragma once

#include <string>

#include "probes/http/server.h"

namespace rdmawatch::service {
class Service;
}

namespace rdmawatch::web {

// /metrics, /, /api/v1/status, /-/healthy and /-/ready.
http::Server::Handler routes(service::Service& service, std::string version);

}  // namespace rdmawatch::web
