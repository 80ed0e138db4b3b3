#include "probes/http/server.h"

#include <civetweb.h>
#include <fmt/format.h>

#include <mutex>
#include <span>

#include "probes/base/clock.h"
#include "probes/base/log.h"
#include "probes/base/text.h"

namespace rdmawatch::http {
namespace {

// CivetWeb gives each connection a thread. With these, a hundred idle clients delay an honest one by
// one time-out at most.
constexpr const char* kThreads = "64";
constexpr std::chrono::milliseconds kRequestTime(3000);

class CivetServer final : public Server {
 public:
  CivetServer(ServerOptions options, Handler handler)
      : options_(std::move(options)), handler_(std::move(handler)) {}

  Result<void> listen() {
    const Address& address = options_.address;
    const bool ipv6 = mg_check_feature(MG_FEATURES_IPV6) != 0;
    if (address.host.find(':') != std::string::npos && !ipv6) {
      return error(fmt::format("cannot listen on {}: this build's CivetWeb has no IPv6; give an IPv4 address",
                               address.text()));
    }
    const std::string ports = address.host.empty() ? std::to_string(address.port) : address.text();
    const std::string timeout = std::to_string(kRequestTime.count());
    std::array<const char*, 13> settings{"listening_ports",
                                         ports.c_str(),
                                         "num_threads",
                                         kThreads,
                                         "request_timeout_ms",
                                         timeout.c_str(),
                                         "max_request_size",
                                         "8192",
                                         "tcp_nodelay",
                                         "1",
                                         "enable_keep_alive",
                                         "no",
                                         nullptr};
    const mg_callbacks callbacks{.begin_request = on_request, .log_message = on_log};
    context_.reset(mg_start(&callbacks, this, settings.data()));
    if (!context_) {
      const std::scoped_lock lock(mutex_);
      return error(fmt::format("cannot listen on {}: {}", address.text(), first_complaint_));
    }
    mg_server_port bound{};
    mg_get_server_ports(context_.get(), 1, &bound);
    options_.address.port = bound.port;
    return {};
  }

  Address address() const override { return options_.address; }

 private:
  static CivetServer& owner_of(const mg_connection* connection) {
    return *static_cast<CivetServer*>(mg_get_user_data(mg_get_context(connection)));
  }

  static int on_log(const mg_connection* connection, const char* message) noexcept {
    CivetServer& server = owner_of(connection);
    log::debug(message);
    const std::scoped_lock lock(server.mutex_);
    if (server.first_complaint_.empty()) server.first_complaint_ = message;
    return 1;
  }

  static int on_request(mg_connection* connection) noexcept {
    try {
      const Response response = owner_of(connection).answer(connection);
      send_response(connection, response);
      return response.status;
    } catch (const std::exception& failure) {
      log::error(std::string("cannot answer a request: ") + failure.what());
      mg_send_http_error(connection, 500, "%s", "See the log.");
      return 500;
    }
  }

  Response answer(mg_connection* connection) const {
    const mg_request_info& info = *mg_get_request_info(connection);
    Request request{.method = info.request_method, .path = info.local_uri == nullptr ? "" : info.local_uri};
    for (const mg_header& header : std::span(info.http_headers, info.num_headers)) {
      request.headers[lower(header.name)] = header.value;
    }
    if (request.headers.contains("transfer-encoding")) return plain_text(411, "Send a Content-Length.");
    if (std::cmp_greater(info.content_length, options_.largest_body)) {
      return plain_text(413,
                        fmt::format("A request's body may have {} bytes at most.", options_.largest_body));
    }
    // CivetWeb's time-out is for each read, so a dripping client is read a byte at a time against our own.
    const TimePoint deadline = system_clock().now() + kRequestTime;
    for (char byte = 0; std::ssize(request.body) < info.content_length; request.body += byte) {
      if (mg_read(connection, &byte, 1) != 1 || system_clock().now() > deadline) {
        return plain_text(408, "The request's body did not arrive in time.");
      }
    }
    return handler_(request);
  }

  static void send_response(mg_connection* connection, const Response& response) {
    std::string head =
        fmt::format("HTTP/1.1 {} {}\r\ncontent-length: {}\r\nconnection: close\r\n", response.status,
                    mg_get_response_code_text(connection, response.status), response.body.size());
    for (const auto& [name, value] : response.headers) head += fmt::format("{}: {}\r\n", name, value);
    head += "x-content-type-options: nosniff\r\n\r\n";
    mg_write(connection, head.data(), head.size());
    if (std::string_view(mg_get_request_info(connection)->request_method) != "HEAD") {
      mg_write(connection, response.body.data(), response.body.size());
    }
  }

  ServerOptions options_;
  Handler handler_;
  std::mutex mutex_;
  std::string first_complaint_;
  // Last, so that its threads end before what they use.
  std::unique_ptr<mg_context, void (*)(mg_context*)> context_{nullptr, mg_stop};
};

}  // namespace

Result<std::unique_ptr<Server>> Server::start(const ServerOptions& options, Handler handler) {
  static std::once_flag once;
  std::call_once(once, [] { mg_init_library(0); });
  auto server = std::make_unique<CivetServer>(options, std::move(handler));
  RDMAWATCH_TRY(server->listen());
  return server;
}

}  // namespace rdmawatch::http
