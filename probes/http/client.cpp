#include "probes/http/client.h"

#include <fmt/format.h>
#include <netdb.h>
#include <poll.h>
#include <sys/socket.h>

#include <array>
#include <memory>

#include "probes/base/file.h"
#include "probes/base/text.h"
#include "probes/base/units.h"

namespace rdmawatch::http {
namespace {

using namespace std::chrono_literals;

// Long enough for one lost SYN to be sent again.
constexpr Duration kConnectTime = 2500ms;

Result<void> await(const Fd& socket, short event, TimePoint deadline, const std::stop_token& stop) {
  while (!stop.stop_requested()) {
    if (system_clock().now() > deadline) return error("no answer in time");
    pollfd watched{socket.get(), event, 0};
    if (poll(&watched, 1, 100) > 0) return {};
  }
  return error("told to stop");
}

Result<Fd> dial(const std::string& ip, int port, TimePoint deadline, const std::stop_token& stop) {
  const addrinfo hints{.ai_flags = AI_NUMERICHOST, .ai_socktype = SOCK_STREAM};
  addrinfo* found = nullptr;
  if (getaddrinfo(ip.c_str(), std::to_string(port).c_str(), &hints, &found) != 0)
    return error("not an IP address");
  const std::unique_ptr<addrinfo, void (*)(addrinfo*)> owner(found, freeaddrinfo);
  Fd socket(::socket(found->ai_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
  if (!socket || (connect(socket.get(), found->ai_addr, found->ai_addrlen) != 0 && errno != EINPROGRESS)) {
    return error(errno_text(errno));
  }
  RDMAWATCH_TRY(await(socket, POLLOUT, std::min(deadline, system_clock().now() + kConnectTime), stop));
  int failure = 0;
  socklen_t length = sizeof failure;
  getsockopt(socket.get(), SOL_SOCKET, SO_ERROR, &failure, &length);
  if (failure != 0) return error(errno_text(failure));
  return socket;
}

// Absent until all of it has arrived.
std::optional<Result<Response>> parse_response(std::string_view text, bool closed) {
  const auto not_http = [] { return error("the answer is not HTTP, or was cut short"); };
  const auto head_end = text.find("\r\n\r\n");
  if (head_end == std::string_view::npos)
    return closed ? std::optional<Result<Response>>(not_http()) : std::nullopt;
  const auto status =
      text.starts_with("HTTP/1.") && head_end >= 12 ? parse_integer<int>(text.substr(9, 3)) : std::nullopt;
  if (!status) return not_http();
  Response response{.status = *status};
  for (const std::string_view line : split(text.substr(0, head_end), '\n')) {
    const auto colon = line.find(':');
    if (colon != std::string_view::npos)
      response.headers[lower(line.substr(0, colon))] = trim(line.substr(colon + 1));
  }
  const std::string_view body = text.substr(head_end + 4);
  const auto length = parse_integer<std::size_t>(response.headers.get("content-length"));
  if (length ? body.size() < *length : !closed)
    return closed ? std::optional<Result<Response>>(not_http()) : std::nullopt;
  response.body = body.substr(0, length.value_or(body.size()));
  return response;
}

Result<Response> converse(const Fd& socket, std::string_view output, TimePoint deadline,
                          const RequestLimits& limits) {
  while (!output.empty()) {
    RDMAWATCH_TRY(await(socket, POLLOUT, deadline, limits.stop));
    const ssize_t sent = send(socket.get(), output.data(), output.size(), MSG_NOSIGNAL);
    if (sent < 0 && errno != EAGAIN) return error(errno_text(errno));
    output.remove_prefix(std::max<ssize_t>(sent, 0));
  }
  std::string input;
  std::array<char, 16384> block{};
  while (true) {
    RDMAWATCH_TRY(await(socket, POLLIN, deadline, limits.stop));
    const ssize_t count = recv(socket.get(), block.data(), block.size(), 0);
    if (count < 0 && errno != EAGAIN) return error(errno_text(errno));
    input.append(block.data(), std::max<ssize_t>(count, 0));
    if (input.size() > limits.largest_response)
      return error("the answer is over " + format_size(limits.largest_response));
    if (auto response = parse_response(input, count == 0)) return std::move(*response);
  }
}

}  // namespace

Result<Response> exchange(const Address& server, const std::vector<std::string>& ips, const Request& request,
                          const RequestLimits& limits) {
  const TimePoint deadline = system_clock().now() + limits.time;
  Result<Fd> socket = error("it has no IP address");
  for (const std::string& ip : ips) {
    if (!socket) socket = dial(ip, server.port, deadline, limits.stop);
  }
  if (!socket) return error(fmt::format("cannot connect to {}: {}", server.text(), socket.error()));
  // HTTP/1.0 rules out a chunked answer.
  std::string output = fmt::format("{} {} HTTP/1.0\r\nhost: {}\r\ncontent-length: {}\r\n", request.method,
                                   request.path, server.text(), request.body.size());
  for (const auto& [name, value] : request.headers) output += fmt::format("{}: {}\r\n", name, value);
  return converse(*socket, output + "\r\n" + request.body, deadline, limits)
      .map_error([&](const std::string& why) { return fmt::format("{}: {}", server.text(), why); });
}

}  // namespace rdmawatch::http
