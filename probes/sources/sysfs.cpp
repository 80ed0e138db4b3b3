// A device's ports and counter files, and what sysfs says of their netdevs.

#include <fmt/format.h>
#include <net/if.h>

#include <algorithm>

#include "probes/host/identity.h"
#include "probes/host/kernel_net.h"
#include "probes/host/netdev.h"
#include "probes/host/quirks.h"
#include "probes/host/rate.h"
#include "probes/host/roce_mtu.h"
#include "probes/host/signal_metrics.h"
#include "probes/host/subnet_names.h"
#include "probes/sources/source.h"

namespace rdmawatch::host {
namespace {

// "4: ACTIVE"
std::optional<int> leading_number(const std::string& text) {
  return parse_integer<int>(trim(std::string_view(text).substr(0, text.find(':'))));
}

// Not the `carrier` file, which spins on the RTNL lock. Older captures have only that one.
std::optional<bool> read_carrier(const Folder& netdev) {
  const auto state = netdev.read("operstate");
  if (state) return *state != "down" && *state != "lowerlayerdown" && *state != "notpresent";
  const auto carrier = state.error() == ENOENT ? netdev.integer("carrier") : std::nullopt;
  return carrier ? std::optional(*carrier != 0) : std::nullopt;
}

// The GUID is the lower half of the first GID. A port has no LID until a subnet manager gives it one.
void read_addresses(const Folder& at, PortReading& port) {
  constexpr std::size_t kGidLength = 39;
  std::string gid = at.text("gids/0");
  std::erase(gid.erase(0, gid.size() == kGidLength ? kGidLength / 2 : gid.size()), ':');
  const auto guid = parse_integer<std::uint64_t>(gid, 16);
  port.guid = guid > 0U ? guid_text(*guid) : "";
  const auto lid = at.integer("lid");
  port.lid = lid > 0 && lid <= kLastUnicastLid ? lid : std::nullopt;
}

class SysfsReader final : public SourceReader {
 public:
  ReadResult read(const ReadRequest& request) override {
    request_ = &request;
    if (!files_) files_.emplace(request.host.recorder());
    const bool full = request.depth == Depth::full;
    const bool described =
        !described_ || request.reconfigured || (full && request.now - *described_ >= kDescriptionLifetime);
    if (described) describe();
    auto device = std::make_shared<DeviceReading>(description_);
    device->taken = request.now;
    const std::vector<int> numbers = list_ports();
    // Counters first: firmware that hangs shows there, while a port's state may only wait for RTNL.
    std::vector<std::string> unreadable;
    const bool counts_for_its_port = offer_counters(numbers, unreadable);
    device->unreadable_counters = static_cast<int>(unreadable.size());

    ReadResult result{.device = device};
    own_counters_.commit(request.now, {.driver = device->driver,
                                       .device_was_reset = own_counters_.saw_reset(),
                                       .signals = counts_for_its_port ? &result.tallies[numbers[0]] : nullptr,
                                       .counters = full ? &result.counters[kNoPort] : nullptr});
    for (const int number : numbers) {
      PortReading& port = device->ports.emplace_back(read_port(number, full || described));
      commit(port, result.tallies[number], full ? &result.counters[number] : nullptr);
    }
    conclude(unreadable, result);
    return result;
  }

 private:
  struct PortFiles {
    std::array<CounterBank, 3> folders{CounterBank(CounterOrigin::standard),
                                       CounterBank(CounterOrigin::extended),
                                       CounterBank(CounterOrigin::hardware)};
    CounterBank netdev_bytes{CounterOrigin::netdev};
    PortReading described;
  };

  const Host& host() const { return request_->host; }
  Folder folder(std::string_view relative) { return files_->folder(fmt::format("{}{}", path_, relative)); }

  void describe() {
    path_ = fmt::format("{}/class/infiniband/{}", host().options().sysfs, request_->device->name);
    files_->list_again();
    const Folder own(path_, host().recorder());
    description_ = identify(host(), request_->device->name);
    description_.firmware = printable(own.text("fw_ver"));
    description_.board_id = printable(own.text("board_id"));
    description_.hca_type = printable(own.text("hca_type"));
    const Folder function(path_ + "/device", host().recorder());
    for (const char* file : {"vendor", "device", "subsystem_device"}) {
      if (const auto id = function.integer(file))
        description_.model += fmt::format("{}{:04x}", description_.model.empty() ? "" : ":", *id);
    }
    described_ = request_->now;
  }

  std::vector<int> list_ports() {
    std::vector<int> numbers;
    const Folder ports = folder("/ports");
    for (const Folder::Entry& entry : ports.all_entries()) {
      const auto number = parse_integer<int>(entry.name);
      if (number && std::to_string(*number) == entry.name) numbers.push_back(*number);
    }
    std::ranges::sort(numbers);
    switchdev_ = drop_representors(folder(""), numbers);
    return numbers;
  }

  // Returns whether the device's own counters stand for its only port, as efa's do on older kernels.
  bool offer_counters(const std::vector<int>& numbers, std::vector<std::string>& unreadable) {
    const auto offer = [&](CounterBank& bank, const Folder& from) {
      bank.read_files(from, request_->depth, request_->now, unreadable);
      return static_cast<bool>(from);
    };
    const bool has_own = offer(own_counters_, folder("/hw_counters"));
    bool port_has_own = false;
    for (const int number : numbers) {
      auto& [standard, extended, hardware] = ports_[number].folders;
      offer(standard, folder(fmt::format("/ports/{}/counters", number)));
      offer(extended, folder(fmt::format("/ports/{}/counters_ext", number)));
      port_has_own = offer(hardware, folder(fmt::format("/ports/{}/hw_counters", number)));
    }
    return has_own && numbers.size() == 1 && !port_has_own;
  }

  // Each of the three files queries the port anew, so a brief reading takes only the state while that stays.
  PortReading read_port(int number, bool whole) {
    PortReading& port = ports_[number].described;
    {
      const RtnlWait wait(*request_, queries_ports_under_rtnl(description_));
      const Folder at = folder(fmt::format("/ports/{}", number));
      const auto state = leading_number(at.text("state"));
      if (!whole && state && state == port.state) return port;
      // New firmware comes with a link that goes down.
      if (port.state && state != port.state) described_.reset();
      const bool addressed = state == port.state && described_ != request_->now;
      port = {.number = number,
              .state = state,
              .physical_state = leading_number(at.text("phys_state")),
              .guid = std::move(port.guid),
              .lid = port.lid};
      const std::string layer = at.text("link_layer");
      if (layer == "InfiniBand") port.link_layer = LinkLayer::infiniband;
      if (layer == "Ethernet") port.link_layer = LinkLayer::ethernet;
      parse_rate(at.text("rate"), port);
      if (!addressed && port.link_layer == LinkLayer::infiniband) read_addresses(at, port);
    }
    // A VF's netdev is its guest's, and asking it can block in firmware.
    if (!description_.listed_only) read_netdev(port);
    return port;
  }

  void read_netdev(PortReading& port) {
    const RtnlWait wait(*request_);
    Netdev netdev{
        .name = find_netdev(host(), *files_, description_.name, port, switchdev_ ? 0 : port.number - 1)};
    if (netdev.name.empty()) return;
    const Folder at = host().sysfs("class/net/" + netdev.name, *files_);
    if (host().live() &&
        !kernel::is_same_netdev(netdev.name, at.integer("ifindex").value_or(0), at.text("address"))) {
      port.foreign_netdev = netdev.name;
      if (!at) return;
    }
    netdev.mtu = at.integer("mtu");
    if (const auto flags = at.integer<unsigned>("flags")) netdev.admin_up = (*flags & IFF_UP) != 0;
    netdev.carrier = netdev.admin_up == false ? false : read_carrier(at);
    netdev.vlan = at.text("uevent").find("DEVTYPE=vlan") != std::string::npos;
    netdev.ipoib_mode = printable(at.text("mode"));
    if (port.link_layer == LinkLayer::ethernet && netdev.mtu) port.mtu = roce_mtu(*netdev.mtu);
    port.netdev = std::move(netdev);
  }

  void commit(PortReading& port, SignalTally& tally, std::vector<Counter>* counters) {
    PortFiles& files = ports_[port.number];
    const CounterBank::Output output{
        .driver = description_.driver,
        .device_was_reset = std::ranges::any_of(files.folders, &CounterBank::saw_reset),
        .signals = &tally,
        .counters = counters,
        .saturated = &port.saturated};
    if (counters != nullptr) counters->reserve(64);
    for (CounterBank& bank : files.folders) bank.commit(request_->now, output);
    if (!description_.software || !port.netdev) return;
    const Folder statistics = host().sysfs(fmt::format("class/net/{}/statistics", port.netdev->name));
    for (const char* file : {"rx_bytes", "tx_bytes"})
      files.netdev_bytes.track(file).first.offered = statistics.integer<std::uint64_t>(file);
    files.netdev_bytes.commit(request_->now, {.signals = &tally});
  }

  void conclude(const std::vector<std::string>& unreadable, ReadResult& result) {
    const std::vector<PortReading>& ports = result.device->ports;
    result.success =
        !ports.empty() && std::ranges::count(ports, std::optional<int>(), &PortReading::state) == 0;
    if (result.success == false) {
      // It may be half registered.
      described_.reset();
      result.problems.push_back(
          {"state", fmt::format("cannot read the state of its ports under {}/ports", path_)});
    }
    if (unreadable.empty()) return;
    result.problems.push_back(
        {"counters", fmt::format("{} of its counters cannot be read and are left out; the first is {}",
                                 unreadable.size(), unreadable.front())});
  }

  const ReadRequest* request_ = nullptr;  // during a read
  std::string path_;
  std::optional<OpenFiles> files_;
  bool switchdev_ = false;
  std::optional<TimePoint> described_;
  DeviceReading description_;
  std::map<int, PortFiles> ports_;
  CounterBank own_counters_{CounterOrigin::hardware};
};

using enum MetricType;

// clang-format off
constexpr Metric kPorts[] = {
  {"rdmawatch_device_model_info", gauge, "device model", "Always 1, for a card with no board_id. `model` is its PCI vendor, device and subsystem ids."},
  {"rdmawatch_unreadable_counters", gauge, "device", "Counter files that were garbled or refused, if any were."},
  {"rdmawatch_port_info", gauge, "device port link_layer speed lanes netdev", "Always 1."},
  {"rdmawatch_port_address_info", gauge, "device port guid lid", "Always 1, for an InfiniBand port. `lid` is decimal, and empty until it has one."},
  {"rdmawatch_port_up", gauge, "device port", "1 if the port is active."},
  {"rdmawatch_port_state", gauge, "device port", "1 down, 2 waiting for a subnet manager, 3 armed, 4 active."},
  {"rdmawatch_port_physical_state", gauge, "device port", "2 polling, 3 disabled, 5 link up, 6 recovering."},
  {"rdmawatch_port_rate_bytes_per_second", gauge, "device port",
   "Data rate after encoding: QDR is 32 Gb/s. It means nothing on a port that is down, or on a software device."},
  {"rdmawatch_port_mtu_bytes", gauge, "device port", "The RoCE MTU that the netdev's allows."},
  {"rdmawatch_port_saturated", gauge, "device port name", "1 for each counter that is stuck at its maximum."},
  {"rdmawatch_netdev_mtu_bytes", gauge, "device port netdev", "The netdev's MTU."},
  {"rdmawatch_netdev_up", gauge, "device port netdev", "1 if it is administratively up."},
  {"rdmawatch_netdev_carrier", gauge, "device port netdev", "1 if it has a carrier."},
  {"rdmawatch_netdev_ipoib_info", gauge, "device port netdev mode", "Always 1. `mode` is datagram or connected."},
};
// clang-format on

consteval const Metric& port_metric(std::string_view name) { return declared(kPorts, name); }

void write_port(std::string_view device, const PortReading& reading, Samples& out) {
  const std::string port = std::to_string(reading.number);
  constexpr std::array kLayers{"unknown", "InfiniBand", "Ethernet"};
  out.add(port_metric("port_info"),
          {device, port, kLayers.at(static_cast<std::size_t>(reading.link_layer)), reading.speed,
           reading.lanes ? std::to_string(*reading.lanes) : "", reading.netdev ? reading.netdev->name : ""},
          1);
  if (!reading.guid.empty())
    out.add(port_metric("port_address_info"),
            {device, port, reading.guid, reading.lid ? std::to_string(*reading.lid) : ""}, 1);
  if (reading.state) out.add(port_metric("port_up"), {device, port}, reading.active());
  out.add(port_metric("port_state"), {device, port}, reading.state);
  out.add(port_metric("port_physical_state"), {device, port}, reading.physical_state);
  out.add(port_metric("port_rate_bytes_per_second"), {device, port}, reading.rate);
  out.add(port_metric("port_mtu_bytes"), {device, port}, reading.mtu);
  for (const std::string& name : reading.saturated)
    out.add(port_metric("port_saturated"), {device, port, name}, 1);
  const std::span<const Metric> signals = signal_metrics();
  for (std::size_t signal = 0; signal < signals.size(); ++signal) {
    out.add(signals[signal], {device, port}, reading.signals[static_cast<Signal>(signal)]);
  }
  if (!reading.netdev) return;
  const Netdev& netdev = *reading.netdev;
  out.add(port_metric("netdev_mtu_bytes"), {device, port, netdev.name}, netdev.mtu);
  out.add(port_metric("netdev_up"), {device, port, netdev.name}, netdev.admin_up);
  out.add(port_metric("netdev_carrier"), {device, port, netdev.name}, netdev.carrier);
  if (!netdev.ipoib_mode.empty()) {
    out.add(port_metric("netdev_ipoib_info"), {device, port, netdev.name, netdev.ipoib_mode}, 1);
  }
}

void write_ports(const HostReading& /*host*/, const DeviceReading& device, Samples& out) {
  if (device.board_id.empty() && !device.model.empty())
    out.add(port_metric("device_model_info"), {device.name, device.model}, 1);
  if (device.unreadable_counters > 0)
    out.add(port_metric("unreadable_counters"), {device.name}, device.unreadable_counters);
  for (const PortReading& port : device.ports) write_port(device.name, port, out);
}

}  // namespace

SourceCode sysfs_source() {
  return {.open = make_reader<SysfsReader>,
          .metrics = {{"Ports and their netdevs", "", kPorts},
                      {"Traffic and trouble, on any vendor",
                       "Each adds up the counters that name it under \"Feeds\" below. Build dashboards and "
                       "alerts on these.",
                       signal_metrics()}},
          .write_device = write_ports};
}

}  // namespace rdmawatch::host
