#include "exporter/rules/history/port_history.h"

#include <algorithm>

#include "probes/passive/netdev/netdev.h"

namespace rdmawatch::diagnosis {

using host::Signal;

// The best rate is forgotten on a restart unless `was_slow`, so a restart is how to accept a slower link.
PortHistory::PortHistory(PortMemory memory, bool was_slow) : memory_(std::move(memory)) {
  if (was_slow) best_rate_ = Bandwidth::from_gbps(memory_.best_gbps);
}

void PortHistory::record_counts(const host::PortReading& port, bool stayed_up, TimePoint taken,
                                Duration length) {
  const auto carry = [&](double& sum, Signal signal) {
    if (stayed_up) sum += port.signals.rise_since(signals_, signal).value_or(0);
  };
  carry(received_.bytes, Signal::receive_bytes);
  carry(received_.packets, Signal::receive_packets);
  carry(sent_.bytes, Signal::transmit_bytes);
  carry(sent_.packets, Signal::transmit_packets);
  for (std::size_t index = 0; index < signal_windows_.size(); ++index) {
    const auto signal = static_cast<Signal>(index);
    signal_windows_.at(index).record(
        {port.signals.taken(signal).value_or(taken), port.signals[signal], received_, sent_}, stayed_up,
        length);
  }
  for (std::size_t index = 0; index < breakdown_windows_.size(); ++index) {
    const auto total = port.breakdowns.at(index / host::kParts).at(index % host::kParts);
    breakdown_windows_.at(index).record({port.breakdowns_taken.value_or(taken), total, received_, sent_},
                                        stayed_up, length);
  }
}

void PortHistory::record_details(const host::PortReading& port, const ProbeLosses& own, bool stayed_up,
                                 TimePoint taken, Duration length) {
  const JobFailures::Counts failed = failures_.take(signals_, port.signals, own, taken);
  failure_window_.advance(
      taken, stayed_up ? std::vector(failed.begin(), failed.end()) : std::vector<double>(), length);
  if (active_ && !port.active()) down_reason_.clear();
  if (!port.netdev || port.active()) return;
  for (const host::LinkSettings& link : port.netdev->links) {
    if (!link.down_reason.empty()) down_reason_ = link.down_reason;
  }
}

void PortHistory::record_use(const host::DeviceReading& device, const host::PortReading& port,
                             const Snapshot& snapshot, Duration window) {
  memory_.number = port.number;
  memory_.ethernet = port.link_layer == LinkLayer::ethernet;
  memory_.worked |= port.active();
  if (port.active() && port.rate) memory_.best_gbps = std::max(memory_.best_gbps, port.rate->gbps());
  if (!port.foreign_netdev.empty()) {
    memory_.netdev_user = NetdevUser::pod;
  } else if (port.netdev) {
    memory_.netdev = port.netdev->name;
    // A recreated netdev has no master until the host has configured it.
    if (port.active() || !port.netdev->master.name.empty()) memory_.master = port.netdev->master;
    if (port.active() && !port.netdev->addresses.empty()) memory_.netdev_user = NetdevUser::host;
  }
  if (const auto modules = host::modules_of(snapshot.host.whole, device, port); !modules.empty())
    memory_.module_serial = modules.begin()->second->serial;
  // Over a short window, the traffic of a peer's probe could be mistaken for a job's.
  if (!port.rate || was_probed() || (!snapshot.on_demand && window_seconds() < to_seconds(window) / 2))
    return;
  for (const Signal signal : {Signal::receive_bytes, Signal::transmit_bytes})
    memory_.carried_rdma |=
        rise(signal).value_or(Rise()).per_second() > port.rate->bytes_per_second() * kLeastJobShare;
}

void PortHistory::record_probe(const ProbeSeries& series) {
  constexpr std::size_t kMostPeers = 64;
  const auto& [port, peer, probe] = series.key;
  if (is_bulk(probe) && series.last_run)
    last_bulk_probe_ = std::max(last_bulk_probe_, {series.last_run->ended});
  std::vector<std::string>& peers = memory_.peers;
  if (peer == kLoopback || !series.has_succeeded() || std::ranges::count(peers, peer) > 0) return;
  if (peers.size() >= kMostPeers) peers.erase(peers.begin());
  peers.push_back(peer);
}

void PortHistory::record(const host::DeviceReading& device, const host::PortReading& port,
                         const Snapshot& snapshot, const Thresholds& thresholds) {
  const TimePoint taken = device.taken;
  const auto losses = snapshot.probe_losses.find({device.name, port.number});
  const ProbeLosses own = losses == snapshot.probe_losses.end() ? ProbeLosses() : losses->second;
  // If the state could not be read, assume that it has not changed.
  const bool active = port.state ? port.active() : active_;
  const auto rate = port.rate_is_rounded ? std::nullopt : port.rate;
  // Errors and drops while a link trains or goes down say nothing about the link that is up now.
  record_counts(port, active && active_, taken, thresholds.window);
  record_details(port, own, active && active_, taken, thresholds.window);
  if (taken_) {
    const Down down{taken, port.signals.rise_since(signals_, Signal::link_downs).value_or(0),
                    active_ && !active ? 1.0 : 0.0};
    if (down.counted + down.seen > 0) downs_.push_back(down);
    if (down.counted > 0 || active != active_ || (rate && rate_ && rate != rate_)) changed_ = taken;
  }
  while (!downs_.empty() &&
         taken - downs_.front().at > std::max(thresholds.flap_window, thresholds.slow_flap_window))
    downs_.pop_front();

  taken_ = taken;
  signals_ = port.signals;
  active_ = active;
  if (rate) rate_ = rate;
  seen_up_ = seen_up_ || active;
  // A port that is down reports a meaningless rate.
  if (port.active()) best_rate_ = std::max(best_rate_, rate);
  record_use(device, port, snapshot, thresholds.window);
}

void PortHistory::restart(TimePoint taken) {
  signals_ = {};
  for (CountWindow& window : signal_windows_) window.restart();
  for (CountWindow& window : breakdown_windows_) window.restart();
  changed_ = taken;
}

std::optional<Rise> PortHistory::rise(Signal signal) const {
  return signal_windows_.at(static_cast<std::size_t>(signal)).rise();
}

std::optional<Rise> PortHistory::rise(host::Breakdown whole, std::size_t part) const {
  return breakdown_windows_.at(static_cast<std::size_t>(whole) * host::kParts + part).rise();
}

Rise PortHistory::link_downs(Duration stretch) const {
  Down sum;
  for (const Down& down : downs_) {
    if (*taken_ - down.at > stretch) continue;
    sum.counted += down.counted;
    sum.seen += down.seen;
  }
  return {.amount = std::max(sum.counted, sum.seen), .recent = !downs_.empty() && downs_.back().at == taken_};
}

}  // namespace rdmawatch::diagnosis
