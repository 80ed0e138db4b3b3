#include "exporter/service/service.h"

#include <algorithm>

#include "exporter/schedule/answering.h"

namespace rdmawatch::service {

using namespace std::chrono_literals;

Service::Service(const config::Config& config, verbs::Library& library, Clock& clock)
    : clock_(clock), observer_(config, library, clock), last_watch_(clock.now()) {}

Result<Service*> Service::start(const config::Config& config, verbs::Library& library, Clock& clock) {
  std::unique_ptr<Service> service(new Service(config, library, clock));
  Service* const self = service.get();
  if (!config.probing.peers.secret_file.empty()) {
    RDMAWATCH_TRY(service->start_responder(library));
    service->peer_keeper_.emplace("peers", [self](const std::stop_token& stop) { self->keep_peers(stop); });
  }
  service->watcher_.emplace("watch", [self](const std::stop_token& stop) { self->watch(stop); });
  return service.release();
}

Result<void> Service::start_responder(verbs::Library& library) {
  const auto& context = observer_.context();
  RDMAWATCH_TRY(context->keyring->load(config()->probing.peers.secret_file));
  responder_ =
      std::make_unique<peer::Responder>(schedule::answering_for(context), context->keyring, library, clock_);
  auto server = http::Server::start({config()->peer_address, peer::kLargestMessage},
                                    [this](const http::Request& request) {
                                      // Until then it would describe a host with no ports, and peers would
                                      // drop their series.
                                      while (!ready_ && healthy()) clock_.sleep_for(20ms, {});
                                      return responder_->handle(request);
                                    });
  if (!server) return error(server.error() + "; choose another with --peer.listen-address");
  peer_server_ = std::move(*server);
  log::info("answering peers on " + peer_server_->address().text());
  return {};
}

void Service::watch(const std::stop_token& stop) {
  for (TimePoint due; !stop.stop_requested(); clock_.sleep_for(500ms, stop)) {
    if (responder_) responder_->expire();
    if (clock_.now() < due) continue;
    // Several times in a quiet period, so that a job is noticed well before a probe is due.
    const Duration period = std::clamp<Duration>(config()->probing.quiet_period() / 3, 500ms, 5s);
    const Observation seen = observer_.observe(period / 2);
    observer_.context()->admission.observe(seen.snapshot.host);
    observer_.scheduler().follow(seen.snapshot.host);
    last_watch_ = clock_.now();
    due = clock_.now() + period;
    ready_ = true;
  }
}

void Service::keep_peers(const std::stop_token& stop) {
  schedule::ProbeContext& context = *observer_.context();
  std::shared_ptr<const schedule::Settings> used;
  for (TimePoint due; !stop.stop_requested(); clock_.sleep_for(500ms, stop)) {
    const auto settings = context.settings.get();
    if (!ready_ || (settings == used && clock_.now() < due)) continue;
    // A mounted Secret changes without a signal.
    if (const auto loaded = context.keyring->load(settings->peers.secret_file); !loaded) {
      problems_.report("secret", loaded.error(), loaded.error() + "; keeping the last secret");
    } else {
      problems_.resolve("secret", "the secret file can be read again");
    }
    schedule::PeerSettings peers = settings->peers;
    if (!settings->enabled) peers.sources = {};
    context.mesh.refresh(context.describe(), peers, stop);
    used = settings;
    due = clock_.now() + settings->latency_interval();
  }
}

bool Service::healthy() const {
  // A stuck device does not stop the watcher, and a restart would not cure it.
  return clock_.now() - last_watch_.load() < 30s + 2 * config()->scrape_deadline &&
         !(peer_keeper_ && peer_keeper_->finished());
}

Result<void> Service::apply(const config::Origin& origin) {
  auto next = config::load(origin);
  RDMAWATCH_TRY(next);
  const auto current = config();
  const std::string& secret = next->probing.peers.secret_file;
  if (next->web_address != current->web_address || next->peer_address != current->peer_address ||
      next->web_config_file != current->web_config_file ||
      secret.empty() != current->probing.peers.secret_file.empty()) {
    return error("a new listen address or web.config_file, or turning peers on or off, needs a restart");
  }
  if (!secret.empty()) RDMAWATCH_TRY(observer_.context()->keyring->load(secret));
  log::configure(next->log_level, next->log_format);
  observer_.reconfigure(*next);
  return {};
}

void Service::reload(const config::Origin& origin) {
  const auto applied = apply(origin);
  reload_succeeded_ = applied.has_value();
  if (applied) {
    log::info("reloaded the configuration");
  } else {
    log::error("keeping the old configuration: " + applied.error());
  }
}

void Service::stop(TimePoint deadline) {
  watcher_->request_stop();
  if (peer_keeper_) peer_keeper_->request_stop();
  observer_.scheduler().stop(deadline);
}

}  // namespace rdmawatch::service
