#include "exporter/rules/history/history.h"

#include <algorithm>

#include "exporter/rules/history/inventory.h"

namespace rdmawatch::diagnosis {
namespace {

bool is_listed(const HostState& host, const std::string& name) {
  return std::ranges::count(host.devices, name, &DeviceState::name) > 0;
}

}  // namespace

History::Renames History::follow_names(const std::vector<DeviceState>& devices) {
  const auto is_in_place = [&devices](const auto& known) {
    const auto holder = std::ranges::find(devices, known.first, &DeviceState::name);
    return holder != devices.end() && holder->lasting_id == known.second.lasting_id();
  };
  Renames renames;
  std::vector<decltype(devices_)::node_type> moving;
  for (const DeviceState& device : devices) {
    const auto own = devices_.find(device.name);
    if (device.lasting_id.empty() || (own != devices_.end() && is_in_place(*own))) continue;
    const auto elsewhere = std::ranges::find_if(devices_, [&](const auto& known) {
      return known.second.lasting_id() == device.lasting_id && !is_in_place(known);
    });
    // An unknown card under a known name has replaced the old card, and inherits its history.
    if (elsewhere == devices_.end()) continue;
    renames[elsewhere->first] = device.name;
    moving.emplace_back(devices_.extract(elsewhere)).key() = device.name;
  }
  for (auto& moved : moving) {
    auto displaced = devices_.extract(moved.key());
    devices_.insert(std::move(moved));
    if (!displaced || displaced.mapped().lasting_id().empty()) continue;
    renames[displaced.key()] = displaced.mapped().lasting_id();
    displaced.key() = displaced.mapped().lasting_id();
    devices_.insert(std::move(displaced));
  }
  return renames;
}

void History::restore(const NodeMemory& memory) {
  watched_until_ = memory.written;
  for (const DeviceMemory& device : memory.devices) devices_[device.name] = {device, memory.past.findings};
  workloads_.restore(memory.past.workloads, memory.written);
}

std::vector<DeviceMemory> History::memory() const {
  std::vector<DeviceMemory> all;
  all.reserve(devices_.size());
  for (const auto& [name, device] : devices_) all.push_back(device.memory(name));
  return all;
}

// Drops the vanished device that `newcomer` replaces. A card moved to another slot, or in a migrated virtual
// machine, has a new PCI address and may have a new name.
void History::drop_replaced(const std::string& newcomer, const HostState& host) {
  const DeviceHistory& added = devices_.at(newcomer);
  const auto purpose = [](const DeviceHistory& device) {
    const PortMemory& port = device.ports().begin()->second.memory();
    return std::pair(port.ethernet, port.master.synthetic);
  };
  auto replaced = devices_.end();
  for (auto old = devices_.begin(); old != devices_.end(); ++old) {
    const host::DeviceReading& last = old->second.last();
    if (old->second.has_worked() && last.taken < added.first_seen() && !is_listed(host, old->first) &&
        !is_elsewhere(host.whole, last.pci_address) && purpose(old->second) == purpose(added) &&
        std::ranges::count(host.whole.unbound, last.pci_address, &host::UnboundFunction::address) == 0 &&
        (replaced == devices_.end() || last.guid == added.last().guid))
      replaced = old;
  }
  if (replaced != devices_.end()) devices_.erase(replaced);
}

History::Renames History::record(const Snapshot& snapshot, const Thresholds& thresholds) {
  constexpr std::size_t kMostUnused = 64;
  const HostState& host = snapshot.host;
  Renames renames = follow_names(host.devices);
  const auto record_probes = [&] {
    for (const ProbeSeries& series : snapshot.probes) {
      if (const auto known = devices_.find(series.key.port.device); known != devices_.end())
        known->second.record_probe(series);
    }
  };
  record_probes();
  const std::size_t known_before = devices_.size();
  for (const DeviceState& device : host.devices) {
    if (!device.reading || !device.has_figures()) continue;
    if (device.reading->listed_only) {
      devices_.erase(device.name);
      continue;
    }
    const auto known = devices_.find(device.name);
    if (known == devices_.end() || known->second.last().name != device.name) {
      // A RoCE LAG bond replaces its members' RDMA devices with a single device.
      std::erase_if(devices_, [&](const auto& old) {
        return old.second.last().card == device.reading->card && !is_listed(host, old.first) &&
               old.second.last().name != device.name;
      });
    }
    DeviceHistory& history = devices_[device.name];
    const bool had_worked = history.has_worked();
    history.record(device, snapshot, thresholds);
    if (!had_worked && history.has_worked()) drop_replaced(device.name, host);
  }
  if (devices_.size() > known_before) record_probes();
  if (devices_.size() > host.devices.size() + kMostUnused)
    std::erase_if(devices_,
                  [&](const auto& old) { return !old.second.has_worked() && !is_listed(host, old.first); });
  record_outages(snapshot, thresholds);
  workloads_.record(snapshot, devices_);
  return renames;
}

std::vector<std::string> History::forget(const std::function<bool(std::string_view device)>& unwanted) {
  std::vector<std::string> keys;
  for (const auto& [key, device] : devices_) {
    if (unwanted(device.last().name)) keys.push_back(key);
  }
  for (const std::string& key : keys) devices_.erase(key);
  return keys;
}

void History::record_outages(const Snapshot& snapshot, const Thresholds& thresholds) {
  std::erase_if(outages_, [&](const auto& entry) {
    return snapshot.taken - entry.second.last_seen > thresholds.probe_age;
  });
  for (const ProbeSeries& series : snapshot.probes) {
    if (series.key.probe != Probe::latency || !series.last_run) continue;
    const TimePoint ended = series.last_run->ended;
    if (series.last_run->outcome() == Outcome::failed) {
      Outage& outage = outages_[{series.key.port, series.key.peer}];
      outage.over = false;
      outage.last_seen = ended;
    } else if (!outages_.empty()) {
      const auto outage = outages_.find({series.key.port, series.key.peer});
      if (outage != outages_.end() && !outage->second.over) outage->second = {true, ended, ended};
    }
  }
}

TimePoint History::recovered(const PortId& port, const std::string& peer) const {
  const auto outage = outages_.empty() ? outages_.end() : outages_.find({port, peer});
  return outage == outages_.end() ? TimePoint::min() : outage->second.recovered;
}

}  // namespace rdmawatch::diagnosis
