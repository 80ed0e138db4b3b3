#include "exporter/rules/history/device_history.h"

#include <fmt/format.h>

#include <algorithm>

#include "exporter/model/finding.h"

namespace rdmawatch::diagnosis {
namespace {

// A counter that fell was reset, which counts as no increase.
template <typename T>
double gain(T before, T after) {
  return after > before ? static_cast<double>(after - before) : 0;
}

}  // namespace

DeviceHistory::DeviceHistory(const DeviceMemory& device, const std::vector<PastFinding>& findings)
    : lasting_id_(device.lasting_id), described_(device) {
  const auto holding = [&](Cause cause, int port) {
    return std::ranges::find_if(findings, [&](const PastFinding& past) {
      return past.holds() && past.cause == name_of(cause) && past.device == device.name && past.port == port;
    });
  };
  const auto fault = holding(Cause::driver_fault, 0);
  had_failed_ = fault != findings.end() && fault->severity == name_of(Severity::critical);
  host::DeviceReading reading{.name = device.name,
                              .taken = TimePoint::min(),
                              .card = device.card,
                              .pci_address = device.pci_address,
                              .model = device.model,
                              .guid = device.guid};
  for (const PortMemory& port : std::exchange(described_.ports, {})) {
    const auto slow = holding(Cause::link_below_expected, port.number);
    ports_[port.number] = PortHistory(port, slow != findings.end() && slow->keeps_node_out);
    reading.ports.push_back({.number = port.number, .netdev = host::Netdev{port.netdev}});
  }
  last_ = std::make_shared<const host::DeviceReading>(std::move(reading));
}

DeviceMemory DeviceHistory::memory(const std::string& name) const {
  DeviceMemory device = described_;
  device.name = name;
  for (const auto& [number, port] : ports_) device.ports.push_back(port.memory());
  return device;
}

bool DeviceHistory::has_worked() const {
  return std::ranges::any_of(ports_, [](const auto& port) { return port.second.memory().worked; });
}

void DeviceHistory::record_probe(const ProbeSeries& series) {
  if (const auto port = ports_.find(series.key.port.port); port != ports_.end())
    port->second.record_probe(series);
}

void DeviceHistory::record(const DeviceState& device, const Snapshot& snapshot,
                           const Thresholds& thresholds) {
  const host::DeviceReading& reading = *device.reading;
  if (last_ && reading.taken <= last_->taken) return;
  if (!last_) {
    first_seen_ = reading.taken;
  } else if (last_->taken != TimePoint::min() && reading.totals_since != last_->totals_since) {
    for (auto& [number, port] : ports_) port.restart(reading.taken);
    last_interrupts_.reset();
    added_again_ = reading.taken;
  }
  for (const host::PortReading& port : reading.ports)
    ports_[port.number].record(reading, port, snapshot, thresholds);
  record_aer(reading, thresholds.window);
  record_interrupts(reading, snapshot.host.whole, thresholds.window);
  last_ = device.reading;
  lasting_id_ = device.lasting_id;
  described_ = {
      .lasting_id = device.lasting_id,
      .guid = reading.guid,
      .card = reading.card,
      .pci_address = reading.pci_address,
      .model = reading.model,
      .kind = fmt::format("{} {} {} {}", reading.driver, reading.board_id, reading.hca_type, reading.model),
      .links = reading.pcie ? reading.pcie->links.size() : described_.links,
      .manages_nvswitches = reading.pcie ? reading.pcie->manages_nvswitches : described_.manages_nvswitches};
}

void DeviceHistory::record_aer(const host::DeviceReading& reading, Duration length) {
  std::vector<double> increments(3 * aer_counts_.size());
  const auto take = [&](const host::PcieFunction& function) {
    if (!function.aer) return;
    const auto known =
        std::ranges::find_if(aer_counts_, [&](const auto& entry) { return entry.first == function.address; });
    if (known == aer_counts_.end()) {
      aer_counts_.emplace_back(function.address, *function.aer);
      increments.resize(3 * aer_counts_.size());
      return;
    }
    const host::AerCounts before = std::exchange(known->second, *function.aer);
    const std::size_t at = 3 * (known - aer_counts_.begin());
    increments[at] += gain(before.correctable, function.aer->correctable);
    increments[at + 1] += gain(before.nonfatal, function.aer->nonfatal);
    increments[at + 2] += gain(before.fatal, function.aer->fatal);
  };
  if (reading.pcie) {
    for (const host::PcieLink& link : reading.pcie->links) {
      take(link.lower);
      if (link.upper) take(*link.upper);
    }
  }
  aer_.advance(reading.taken, increments, length);
}

void DeviceHistory::record_interrupts(const host::DeviceReading& reading, const host::HostReading& whole,
                                      Duration length) {
  const auto earlier = std::exchange(last_interrupts_, std::nullopt);
  const bool is_new = std::exchange(interrupts_taken_, whole.interrupts.taken) != whole.interrupts.taken;
  const auto own = whole.interrupts.by_device.find(reading.name);
  if (is_new && !reading.software && own != whole.interrupts.by_device.end()) last_interrupts_ = own->second;
  std::vector<double> increments;
  if (earlier && last_interrupts_) {
    const host::InterruptReading& before = *earlier;
    const host::InterruptReading& after = *last_interrupts_;
    if (after.total > before.total && after.by_cpu.size() == before.by_cpu.size()) {
      increments = {after.total - before.total, gain(before.remote_numa, after.remote_numa)};
      for (std::size_t cpu = 0; cpu < after.by_cpu.size(); ++cpu)
        increments.push_back(gain(before.by_cpu[cpu], after.by_cpu[cpu]));
    }
  }
  interrupts_.advance(reading.taken, increments, length);
}

std::vector<AerRise> DeviceHistory::aer() const {
  std::vector<AerRise> rises;
  for (std::size_t i = 0; i < aer_counts_.size(); ++i) {
    const Rise correctable = aer_.rise(3 * i);
    const Rise nonfatal = aer_.rise(3 * i + 1);
    const Rise fatal = aer_.rise(3 * i + 2);
    if (correctable.amount + nonfatal.amount + fatal.amount > 0)
      rises.push_back({aer_counts_[i].first, correctable, nonfatal, fatal});
  }
  return rises;
}

InterruptRise DeviceHistory::interrupts() const {
  InterruptRise rise{interrupts_.rise(0), interrupts_.rise(1).amount};
  if (last_interrupts_) {
    rise.vectors = last_interrupts_->vectors;
    rise.host_cpus = last_interrupts_->host_cpus;
  }
  for (std::size_t cpu = 0; cpu + 2 < interrupts_.size(); ++cpu) {
    if (const double amount = interrupts_.rise(cpu + 2).amount; amount > rise.on_busiest_cpu) {
      rise.on_busiest_cpu = amount;
      rise.busiest_cpu = cpu;
    }
  }
  return rise;
}

}  // namespace rdmawatch::diagnosis
