#pragma once

#include <atomic>

#include "exporter/service/observer.h"
#include "probes/http/server.h"
#include "probes/peer/responder.h"

namespace rdmawatch::service {

// The running exporter, less its web pages: it keeps watching, probing and answering peers whether or
// not anyone scrapes it.
class Service {
 public:
  // It lives until the process ends: a thread that is stuck in a driver may wake at any time.
  static Result<Service*> start(const config::Config& config, verbs::Library& library, Clock& clock);

  Observation observe() { return observer_.observe(std::chrono::seconds(1)); }
  std::shared_ptr<const config::Config> config() const { return observer_.config(); }
  bool ready() const { return ready_; }
  bool healthy() const;
  bool reload_succeeded() const { return reload_succeeded_; }

  // Keeps the old configuration if the new one is bad.
  void reload(const config::Origin& origin);
  // Ends the probes, giving them until `deadline`.
  void stop(TimePoint deadline);

 private:
  Service(const config::Config& config, verbs::Library& library, Clock& clock);
  Result<void> start_responder(verbs::Library& library);
  Result<void> apply(const config::Origin& origin);
  void watch(const std::stop_token& stop);
  void keep_peers(const std::stop_token& stop);

  Clock& clock_;
  Observer observer_;
  std::unique_ptr<peer::Responder> responder_;
  std::unique_ptr<http::Server> peer_server_;
  std::optional<Worker> watcher_;
  std::optional<Worker> peer_keeper_;
  std::atomic<bool> ready_ = false;
  std::atomic<bool> reload_succeeded_ = true;
  std::atomic<TimePoint> last_watch_;
  log::Problems problems_;
};

}  // namespace rdmawatch::service
