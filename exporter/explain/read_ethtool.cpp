#include "exporter/explain/paste.h"
#include "probes/base/text.h"
#include "probes/host/counters.h"

namespace rdmawatch::explain {
namespace {

// Other tools print "name: number" too, so a list needs its header or a name that only ethtool has.
bool starts_list(const std::string& name) {
  return name.starts_with("rx_") || name.starts_with("tx_") ||
         host::CounterBank(host::CounterOrigin::ethtool).track(name).first.counter.spec != nullptr;
}

// "ethtool -s eth0", perhaps behind a prompt.
std::optional<std::string> netdev_in(const Line& line) {
  if (!line.has("ethtool -s ") && !line.has("ethtool --statistics ")) return std::nullopt;
  const std::string_view name =
      first_word(line.after(line.has("ethtool -s ") ? "ethtool -s " : "--statistics "));
  return printable(name.substr(0, std::min<std::size_t>(name.find_first_of("|>;"), 32)));
}

}  // namespace

host::PortReading port_with(const std::map<std::string, std::uint64_t>& ethtool) {
  host::PortReading port;
  host::CounterBank bank(host::CounterOrigin::ethtool);
  for (const auto& [name, value] : ethtool) {
    host::CounterBank::Tracked& tracked = bank.track(name).first;
    tracked.offered = value;
    if (const host::CounterSpec* spec = tracked.counter.spec)
      port.counters.push_back(
          {.origin = host::CounterOrigin::ethtool, .spec = spec, .name = name, .raw = value});
  }
  host::SignalTally tally;
  bank.commit({}, {.signals = &tally});
  host::SignalTotals totals;
  totals.take(tally);
  port.signals = totals.of(std::array<const host::SignalTally*, 1>{&tally});
  // A live port counts its packets in sysfs, so the catalog makes no signal of these.
  auto& packets = port.signals[host::Signal::receive_packets];
  for (const char* name : {"rx_packets_phy", "rx_packets"}) {
    if (ethtool.contains(name))
      packets = std::max(packets.value_or(0), static_cast<double>(ethtool.at(name)));
  }
  return port;
}

Result<void> read_ethtool(std::span<const Line> lines, Paste& paste) {
  std::string netdev;
  bool fresh = true;  // the next counter starts another output
  bool in_list = false;
  for (const Line& line : lines) {
    const auto colon = line.text.rfind(':');
    const std::string_view text = line.text;
    const auto value = colon == std::string::npos
                           ? std::nullopt
                           : parse_integer<std::uint64_t>(trim(text.substr(colon + 1)));
    if (!value) {
      const auto named = netdev_in(line);
      if (named) netdev = *named;
      in_list = line.has("nic statistics");
      fresh |= in_list || named;
      continue;
    }
    const std::string name = printable(trim(text.substr(0, colon)));
    if (!in_list && !starts_list(name)) continue;
    in_list = true;
    if (fresh || paste.counters.back().values.contains(name)) paste.counters.push_back({netdev});
    fresh = false;
    paste.counters.back().values[name] = *value;
    if (paste.counters.size() > kMostItems) break;
  }
  return {};
}

}  // namespace rdmawatch::explain
