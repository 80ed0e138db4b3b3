#pragma once

#include <map>
#include <string>
#include <vector>

#include "probes/host/counters.h"
#include "probes/host/host.h"

namespace rdmawatch::host {

// The netdev behind a port; empty if it has none that this process can see. `index` counts the cabled
// ports of the PCI function from 0.
std::string find_netdev(const Host& host, OpenFiles& files, const std::string& device,
                        const PortReading& port, int index);

// Whether an ethtool counter belongs to one queue, in any driver's spelling.
bool is_per_queue(std::string_view name);

// Reads the netdev of one port, and through it the netdevs that have the cables.
class NetdevReader {
 public:
  NetdevReader(const Host& host, OpenFiles& files, std::string name)
      : host_(host), files_(files), name_(std::move(name)) {}

  const std::string& name() const { return name_; }

  // Settings cost firmware queries, so they are kept unless `with_settings`.
  std::optional<Netdev> read(bool with_settings, DeviceReading& device);
  // Of the fastest cabled netdev that has a link, as of the last settings.
  std::optional<Bandwidth> rate() const { return rate_; }
  // Offers the ethtool counters of the cabled netdevs that the last read found.
  void read_counters(Netdev& netdev, DeviceReading& device);
  std::map<std::string, CounterBank>& banks() { return banks_; }

 private:
  bool asks_kernel() const { return host_.live() && host_.options().ethtool_folder.empty(); }
  bool reads_ethtool() const;
  void read_addresses(Netdev& netdev) const;
  Result<void> read_statistics(LinkSettings& link, bool mlx5);

  const Host& host_;
  OpenFiles& files_;
  std::string name_;
  bool reachable_ = false;  // it is in this process's network namespace
  std::map<std::string, LinkSettings> settings_;
  std::optional<Bandwidth> rate_;
  std::map<std::string, CounterBank> banks_;
};

}  // namespace rdmawatch::host
