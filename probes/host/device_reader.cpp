#include "probes/host/device_reader.h"

#include <fmt/format.h>

#include <algorithm>

#include "probes/host/counters.h"
#include "probes/host/netdev.h"
#include "probes/host/pcie.h"
#include "probes/host/quirks.h"
#include "probes/host/roce_mtu.h"

namespace rdmawatch::host {
namespace {

// How long names, settings and PCIe registers are trusted, unless a port changes first.
constexpr auto kDescriptionLifetime = std::chrono::minutes(1);

// "4: ACTIVE"
std::optional<int> leading_number(const std::string& text) {
  return parse_integer<int>(trim(std::string_view(text).substr(0, text.find(':'))));
}

// sysfs rounds an Ethernet rate to an InfiniBand one: older kernels say 100 Gb/s for anything over 40. On a
// bond it is the first member's, even while that is down.
void take_netdev_rate(std::optional<Bandwidth> rate, PortReading& port) {
  if (!rate || rate == port.rate) return;
  port.rate = rate;
  port.speed.clear();
  port.lanes.reset();
}

std::optional<bool>& collected(DeviceReading& device, Collector collector) {
  return device.collected[static_cast<std::size_t>(collector)];
}

DeviceReading locate(const std::string& name, const Folder& folder, const PciPlace& place,
                     Recorder* recorder) {
  return {.name = name,
          .card = place.function.empty() ? name : place.card(),
          .driver = printable(folder.link_name("device/driver")),
          .listed_only = place.card_visible || is_management_device(folder, recorder)};
}

struct Port {
  std::array<CounterBank, 3> folders{CounterBank(CounterOrigin::standard),
                                     CounterBank(CounterOrigin::extended),
                                     CounterBank(CounterOrigin::hardware)};
  CounterBank netdev_bytes{CounterOrigin::netdev};
  std::optional<NetdevReader> netdev;
  SignalTotals signals;
};

}  // namespace

void parse_rate(std::string_view text, PortReading& port) {
  constexpr double kFastestGbps = 1e5;
  constexpr int kMostLanes = 64;
  double gbps = 0;
  const auto [end, failure] = std::from_chars(text.data(), text.data() + text.size(), gbps);
  text.remove_prefix(end - text.data());
  if (failure != std::errc() || !text.starts_with(" Gb/s") || !(gbps >= 0 && gbps <= kFastestGbps)) return;
  port.nominal_rate = Bandwidth::from_gbps(gbps);
  if (const auto open = text.find('('); open != std::string_view::npos && text.ends_with(')')) {
    const auto words = split(text.substr(open + 1, text.size() - open - 2), ' ');
    port.lanes = parse_integer<int>(words[0].substr(0, words[0].find('X')));
    if (words.size() > 1) port.speed = printable(words[1]);
  }
  if (port.lanes < 1 || port.lanes > kMostLanes) port.lanes.reset();
  // Ethernet borrows these names for rates that it does carry.
  if (port.link_layer == LinkLayer::infiniband && port.lanes) {
    const bool unnamed_sdr = port.speed.empty() && gbps == 2.5 * *port.lanes;
    if (unnamed_sdr || port.speed == "SDR" || port.speed == "DDR" || port.speed == "QDR")
      gbps = gbps * 8 / 10;
    if (port.speed == "FDR") gbps = *port.lanes * 14.0625 * 64 / 66;
  }
  if (gbps > 0) port.rate = Bandwidth::from_gbps(gbps);
}

std::optional<DeviceReading> listing_of(const Host& host, const std::string& name) {
  if (host.options().vf_counters) return std::nullopt;
  const Folder folder = host.sysfs("class/infiniband/" + name);
  const PciPlace place = find_pci_place(folder, host.recorder());
  DeviceReading device = locate(name, folder, place, host.recorder());
  if (!device.listed_only) return std::nullopt;
  device.pcie = {.address = place.address(), .virtual_function = true};
  return device;
}

class DeviceReader::State {
 public:
  State(std::shared_ptr<const Host> host, std::string name)
      : host_(std::move(host)),
        name_(std::move(name)),
        path_("class/infiniband/" + name_),
        files_(host_->recorder()) {}

  const std::string& name() const { return name_; }

  bool adopt(const std::shared_ptr<const Host>& host) {
    if (host->options().sysfs != host_->options().sysfs) return false;
    for (auto& [number, port] : ports_) port.netdev.reset();
    described_.reset();
    host_ = host;
    return true;
  }

  DeviceReading read(TimePoint now, Depth depth) {
    std::vector<PortReading> ports = read_port_states();
    std::vector<std::pair<std::optional<int>, std::optional<Bandwidth>>> states;
    states.reserve(ports.size());
    for (const PortReading& port : ports) states.emplace_back(port.state, port.rate);
    const bool describe_again = !described_ || states != states_ ||
                                (depth == Depth::full && now - *described_ >= kDescriptionLifetime);
    if (describe_again) {
      describe();
      described_ = now;
      states_ = std::move(states);
    }

    DeviceReading device = description_;
    device.taken = now;
    device.ports = std::move(ports);
    const auto stateless = std::ranges::find(device.ports, std::optional<int>(), &PortReading::state);
    collected(device, Collector::sysfs) = !device.ports.empty() && stateless == device.ports.end();
    if (collected(device, Collector::sysfs) == false) {
      // It may be half registered.
      described_.reset();
      device.problems.push_back({"state", fmt::format("cannot read the state of its ports under {}/{}/ports",
                                                      host_->options().sysfs, path_)});
    }
    read_counters(device, depth, describe_again);
    if (depth == Depth::full || describe_again) {
      read_pcie(device);
      read_interrupts(device);
      description_.pcie = device.pcie;
      description_.interrupts = device.interrupts;
    }
    return device;
  }

 private:
  Folder folder(std::string_view relative) {
    return host_->sysfs(fmt::format("{}/{}", path_, relative), files_);
  }

  std::vector<PortReading> read_port_states() {
    std::vector<int> numbers;
    const auto entries = folder("ports").all_entries();
    for (const Folder::Entry& entry : entries) {
      const auto number = parse_integer<int>(entry.name);
      if (number && std::to_string(*number) == entry.name) numbers.push_back(*number);
    }
    std::ranges::sort(numbers);
    switchdev_ = drop_representors(host_->sysfs(path_, files_), numbers);
    std::vector<PortReading> ports;
    for (const int number : numbers) {
      const Folder at = folder(fmt::format("ports/{}", number));
      PortReading& port = ports.emplace_back(
          PortReading{number, leading_number(at.text("state")), leading_number(at.text("phys_state"))});
      const std::string layer = at.text("link_layer");
      if (layer == "InfiniBand") port.link_layer = LinkLayer::infiniband;
      if (layer == "Ethernet") port.link_layer = LinkLayer::ethernet;
      parse_rate(at.text("rate"), port);
    }
    return ports;
  }

  void describe() {
    files_.list_again();
    const Folder own = host_->sysfs(path_);
    place_ = find_pci_place(own, host_->recorder());
    description_ = locate(name_, own, place_, host_->recorder());
    description_.firmware = printable(own.text("fw_ver"));
    description_.board_id = printable(own.text("board_id"));
    description_.hca_type = printable(own.text("hca_type"));
    const std::string words = own.text("node_desc");
    const bool siw = words.starts_with("Software iWARP");
    description_.software = siw || words == "rxe" || (place_.function.empty() && own.has("parent"));
    if (description_.software) {
      description_.driver = siw ? "siw" : "rxe";
      description_.card = name_;
      description_.listed_only = false;
    }
    pcie_.reset();
  }

  void read_counters(DeviceReading& device, Depth depth, bool with_settings) {
    const bool brief = depth == Depth::brief;
    std::vector<std::string> unreadable;
    bool has_own = false;
    if (const Folder own = folder("hw_counters")) {
      has_own = true;
      own_counters_.read_files(own, brief, device.taken, unreadable);
    }
    // Older kernels keep efa's traffic counters under the device.
    const bool sole_port = has_own && device.ports.size() == 1 &&
                           !folder(fmt::format("ports/{}/hw_counters", device.ports[0].number));
    own_counters_.commit(device.taken,
                         {.driver = device.driver,
                          .device_was_reset = own_counters_.saw_reset(),
                          .signals = sole_port ? &ports_[device.ports[0].number].signals : nullptr,
                          .counters = brief ? nullptr : &device.counters});
    for (PortReading& reading : device.ports) {
      Port& port = ports_[reading.number];
      constexpr std::array kFolders{"counters", "counters_ext", "hw_counters"};
      for (std::size_t index = 0; index < kFolders.size(); ++index) {
        port.folders[index].read_files(folder(fmt::format("ports/{}/{}", reading.number, kFolders[index])),
                                       brief, device.taken, unreadable);
      }
      read_netdev(port, reading, device, with_settings);
      commit(port, reading, device, brief);
    }
    device.unreadable_counters = static_cast<int>(unreadable.size());
    if (!unreadable.empty()) {
      device.problems.push_back(
          {"counters", fmt::format("{} of its counters cannot be read and are left out; the first is {}",
                                   unreadable.size(), unreadable.front())});
    }
  }

  void read_netdev(Port& port, PortReading& reading, DeviceReading& device, bool with_settings) {
    const std::string name = find_netdev(*host_, files_, name_, reading, switchdev_ ? 0 : reading.number - 1);
    // A VF's netdev is its guest's, and asking it can block in firmware.
    if (name.empty() || device.listed_only) return;
    if (!port.netdev || port.netdev->name() != name) port.netdev.emplace(*host_, files_, name);
    reading.netdev = port.netdev->read(with_settings, device);
    if (!reading.netdev) return;
    port.netdev->read_counters(*reading.netdev, device);
    if (reading.link_layer == LinkLayer::ethernet) {
      if (reading.netdev->mtu) reading.mtu = roce_mtu(*reading.netdev->mtu);
      if (!device.software) take_netdev_rate(port.netdev->rate(), reading);
    }
    if (device.software) {
      const Folder statistics = host_->sysfs(fmt::format("class/net/{}/statistics", name));
      for (const char* file : {"rx_bytes", "tx_bytes"}) {
        port.netdev_bytes.track(file).first.offered = statistics.integer<std::uint64_t>(file);
      }
    }
  }

  static void commit(Port& port, PortReading& reading, const DeviceReading& device, bool brief) {
    CounterBank::Output output{.driver = device.driver,
                               .device_was_reset = std::ranges::any_of(port.folders, &CounterBank::saw_reset),
                               .signals = &port.signals,
                               .counters = brief ? nullptr : &reading.counters,
                               .saturated = &reading.saturated};
    if (!brief) reading.counters.reserve(64);
    for (CounterBank& bank : port.folders) bank.commit(device.taken, output);
    port.netdev_bytes.commit(device.taken, {.signals = &port.signals});
    if (port.netdev) {
      // IPoIB's Ethernet counters stand still, and a software device's wire is already counted.
      if (reading.link_layer == LinkLayer::infiniband || device.software) output.signals = nullptr;
      for (auto& [netdev, bank] : port.netdev->banks()) {
        output.device_was_reset = bank.saw_reset();
        bank.commit(device.taken, output);
      }
    }
    reading.signals = port.signals.finish();
  }

  void read_pcie(DeviceReading& device) {
    if (device.listed_only) device.pcie = {.address = place_.address(), .virtual_function = true};
    if (!host_->options().pcie || device.listed_only) return;
    if (!pcie_) {
      // A software device's data crosses its netdev's PCIe link.
      const bool by_netdev = device.software && !device.ports.empty() && device.ports[0].netdev;
      const PciPlace place =
          by_netdev
              ? find_pci_place(host_->sysfs("class/net/" + device.ports[0].netdev->name), host_->recorder())
              : place_;
      if (place.function.empty()) return;
      pcie_.emplace(place, host_->recorder(), host_->options().pcie_settings_file);
    }
    device.pcie = pcie_->read(files_);
    collected(device, Collector::pcie) = device.pcie->vendor_id.has_value();
    if (!device.pcie->vendor_id)
      device.problems.push_back({"pcie", "cannot read its PCI function " + device.pcie->address});
    if (device.pcie->config_denied) {
      device.problems.push_back(
          {"config",
           "PCIe payload sizes, relaxed ordering and ACS are unknown: reading them needs "
           "CAP_SYS_ADMIN, or --path.pcie-settings. Ceilings assume an MPS of 256 and an MRRS of 512",
           true});
    }
  }

  void read_interrupts(DeviceReading& device) {
    if (!host_->options().interrupts || place_.function.empty() || device.listed_only || device.software)
      return;
    // The running kernel's interrupts have nothing to do with a copied sysfs.
    if (!host_->live() && host_->options().procfs == ReadOptions().procfs) return;
    const auto table = host_->interrupts(device.taken);
    device.interrupts = table ? interrupts_.read(**table, place_.function, host_->recorder()) : std::nullopt;
    collected(device, Collector::interrupts) = table.has_value();
    if (!table) device.problems.push_back({"interrupts", table.error(), true});
  }

  std::shared_ptr<const Host> host_;
  std::string name_;
  std::string path_;
  OpenFiles files_;
  bool switchdev_ = false;
  std::optional<TimePoint> described_;
  std::vector<std::pair<std::optional<int>, std::optional<Bandwidth>>> states_;
  DeviceReading description_;
  PciPlace place_;
  std::map<int, Port> ports_;
  CounterBank own_counters_{CounterOrigin::hardware};
  std::optional<PcieReader> pcie_;
  InterruptCounter interrupts_;
};

DeviceReader::DeviceReader(std::shared_ptr<const Host> host, std::string name)
    : state_(std::make_unique<State>(std::move(host), std::move(name))) {}

DeviceReader::DeviceReader(const ReadOptions& options, std::string name)
    : DeviceReader(std::make_shared<Host>(options), std::move(name)) {}

DeviceReader::~DeviceReader() = default;

void DeviceReader::reconfigure(std::shared_ptr<const Host> host) {
  if (!state_->adopt(host)) state_ = std::make_unique<State>(std::move(host), state_->name());
}

DeviceReading DeviceReader::read(TimePoint now, Depth depth) { return state_->read(now, depth); }

}  // namespace rdmawatch::host
