#include "exporter/service/observer.h"

namespace rdmawatch::service {
namespace {

schedule::Readings readings_from(const std::shared_ptr<monitor::HostMonitor>& monitor) {
  return {.latest = [monitor] { return monitor->latest(); },
          .read_now =
              [monitor](const std::vector<std::string>& devices) {
                return monitor->read_devices(devices, Duration::zero(), std::chrono::seconds(2));
              }};
}

// A responder that listens on one address is known by that one only.
schedule::Network network_for(const http::Address& responder) {
  if (!responder.is_numeric() || responder.host == "0.0.0.0" || responder.host == "::") return {};
  return {.own_addresses = [host = responder.host] { return std::vector{host}; }};
}

}  // namespace

Observer::Observer(const config::Config& config, verbs::Library& library, Clock& clock)
    : config_(config),
      clock_(clock),
      monitor_(std::make_shared<monitor::HostMonitor>(config.reading, clock)),
      context_(std::make_shared<schedule::ProbeContext>(
          schedule::Dependencies{.library = library,
                                 .clock = clock,
                                 .readings = readings_from(monitor_),
                                 .network = network_for(config.peer_address),
                                 .peer_port = config.peer_address.port},
          config.probing)),
      scheduler_(context_) {}

Observation Observer::observe(Duration max_age) {
  const auto config = config_.get();
  Observation seen{
      .snapshot = {.node = config->probing.node, .host = monitor_->read(max_age, config->scrape_deadline)}};
  const std::scoped_lock lock(mutex_);
  scheduler_.complete(seen.snapshot);
  seen.snapshot.taken = clock_.now();
  seen.snapshot.wall = clock_.wall();
  seen.diagnosis = diagnoser_.update(seen.snapshot, config->probing.expectations, config->thresholds);
  return seen;
}

void Observer::reconfigure(const config::Config& config) {
  const std::scoped_lock lock(mutex_);
  if (config.reading != config_.get()->reading) {
    monitor_->reconfigure(config.reading);
    // A device that is now filtered out has not vanished.
    diagnoser_ = {};
  }
  context_->settings.set(config.probing);
  config_.set(config);
}

}  // namespace rdmawatch::service
