#pragma once

#include <functional>
#include <map>
#include <memory>
#include <span>

#include "probes/base/worker.h"
#include "probes/peer/authentication.h"
#include "probes/peer/path_ends.h"

namespace rdmawatch::peer {

// Permission to use some ports, until it is destroyed. Indices follow the request's offers.
class Grant {
 public:
  virtual ~Grant() = default;
  virtual traffic::Placement placement(std::size_t index) const = 0;
  virtual ceiling::Capacity capacity(std::size_t index, int path_mtu) const = 0;
  virtual Interference finish(std::span<const traffic::Effort> efforts) = 0;
};

// A load generator's part in a session. Destroying it stops whatever it does with the endpoints.
class Load {
 public:
  virtual ~Load() = default;
  // The first call says that the caller's queue pairs are ready.
  virtual void renew(std::span<const traffic::Effort> so_far) = 0;
  virtual Attempt<LoadReport> finish(std::span<const traffic::Effort> efforts) = 0;
};

using LoadFactory =
    std::function<std::unique_ptr<Load>(const LoadRequest&, std::span<const traffic::Endpoint>)>;

// The program that a responder answers for. It is called from many threads.
class PortOwner {
 public:
  virtual ~PortOwner() = default;
  virtual Description describe() = 0;
  virtual bool answers_path_probes() { return false; }
  virtual Attempt<std::unique_ptr<Grant>> admit(const std::vector<PortId>& ports,
                                                const OpenRequest& request) = 0;
};

struct Limits {
  std::size_t buffer_bytes = 16U << 20U;  // over all ports of a session
  std::size_t ports = 8;
  std::size_t queue_pairs = 16;  // on each port
  Duration lease = std::chrono::seconds(60);
  int sessions = 32;
  // Also the most threads that one stuck device can swallow.
  int sessions_per_device = 8;
};

// The answering side of the control protocol. Without a LoadFactory it posts only echoes. Thread-safe.
class Responder {
 public:
  Responder(std::shared_ptr<PortOwner> owner, std::shared_ptr<const Keyring> keyring, verbs::Library& library,
            Clock& clock, const Limits& limits = {}, LoadFactory take_load = {});
  ~Responder();

  http::Response handle(const http::Request& request);
  // Ends the sessions whose callers have vanished. Call it about once a second; it does not block.
  void expire();

 private:
  struct Session;
  struct SessionCounts;

  Attempt<std::string> dispatch(const http::Request& request);
  Attempt<OpenReply> open(const OpenRequest& request);
  PathAnswer echo_paths(const OpenRequest& request, Session& session);
  Attempt<CloseReply> close(const CloseRequest& request);
  Attempt<CloseReply> renew(const CloseRequest& request);

  std::shared_ptr<PortOwner> owner_;
  std::shared_ptr<const Keyring> keyring_;
  verbs::Library& library_;
  Clock& clock_;
  Limits limits_;
  LoadFactory take_load_;
  ReplayGuard guard_;
  paths::Tracer tracer_{library_, clock_};
  std::shared_ptr<SessionCounts> counts_;
  std::mutex mutex_;
  std::map<std::string, std::shared_ptr<Session>> sessions_;
};

}  // namespace rdmawatch::peer
