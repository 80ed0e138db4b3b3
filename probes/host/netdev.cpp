#include "probes/host/netdev.h"

#include <fmt/format.h>
#include <net/if.h>

#include <algorithm>

#include "probes/host/kernel_net.h"

namespace rdmawatch::host {
namespace {

constexpr std::size_t kLargestDump = 8 << 20;
constexpr std::size_t kLongestCounterName = 128;

bool is_netdev_name(std::string_view name) {
  return !name.empty() && name.size() < IFNAMSIZ && name != "." && name != ".." &&
         name.find('/') == std::string_view::npos && printable(name) == name;
}

Folder netdev_folder(const Host& host, const std::string& name) { return host.sysfs("class/net/" + name); }

// The netdevs stacked directly below ("lower_") or above ("upper_") one.
std::vector<std::string> neighbours(const Host& host, const std::string& name, std::string_view side) {
  const Folder folder = netdev_folder(host, name);
  std::vector<std::string> names;
  for (const Folder::Entry& entry : folder.entries(side)) names.push_back(entry.name.substr(side.size()));
  if (names.empty() && side == "lower_") {
    const std::string members = folder.text("bonding/slaves");
    for (const std::string_view member : split(members, ' ')) names.emplace_back(member);
  }
  std::erase_if(names, [](const std::string& found) { return !is_netdev_name(found); });
  return names;
}

// Every netdev reached on one side, the first included, and whether the stack ends there.
std::map<std::string, bool> stack_of(const Host& host, const std::string& name, std::string_view side) {
  std::map<std::string, bool> reached;
  for (std::vector<std::string> waiting{name}; !waiting.empty();) {
    const auto [entry, added] = reached.try_emplace(waiting.back());
    waiting.pop_back();
    if (!added) continue;
    const auto next = neighbours(host, entry->first, side);
    entry->second = next.empty();
    waiting.insert(waiting.end(), next.begin(), next.end());
  }
  return reached;
}

// Lines of "name: value". A name may hold colons itself, and a value may too if `last` is false.
template <typename Visit>
void visit_lines(std::string_view text, bool last, Visit visit) {
  if (text.starts_with("\xef\xbb\xbf")) text.remove_prefix(3);
  const char line_end = text.find('\n') == std::string_view::npos ? '\r' : '\n';
  for (const std::string_view line : split(text, line_end)) {
    const auto colon = last ? line.rfind(':') : line.find(':');
    if (colon != std::string_view::npos) visit(trim(line.substr(0, colon)), trim(line.substr(colon + 1)));
  }
}

Settings stored_settings(const Host& host, const std::string& file) {
  Settings settings;
  if (host.options().ethtool_folder.empty()) return settings;
  visit_lines(
      Folder(host.options().ethtool_folder, nullptr).read_all(file.c_str(), kLargestDump).value_or(""), false,
      [&settings](std::string_view key, std::string_view value) { settings.emplace(key, value); });
  return settings;
}

void record(const Host& host, const std::string& file, const Settings& settings) {
  if (host.recorder() == nullptr || settings.empty()) return;
  std::string text;
  for (const auto& [key, value] : settings) text += fmt::format("{}: {}\n", key, value);
  host.recorder()->ethtool(file, text);
}

LinkSettings parse_settings(const std::string& netdev, Settings settings) {
  const auto number = [&settings](const char* key) { return parse_integer<std::uint32_t>(settings[key]); };
  LinkSettings link{.netdev = netdev,
                    .pfc_priorities = parse_integer<std::uint8_t>(settings["pfc_mask"]),
                    .receive_moderation_microseconds = number("rx_usecs"),
                    .transmit_moderation_microseconds = number("tx_usecs"),
                    .receive_moderation_frames = number("rx_frames"),
                    .transmit_moderation_frames = number("tx_frames"),
                    .adaptive_moderation = printable(settings["adaptive"]),
                    .fec = printable(settings["fec"])};
  if (const auto on = number("rx_pause")) link.receive_pause = *on != 0;
  if (const auto on = number("tx_pause")) link.transmit_pause = *on != 0;
  if (const auto mbps = number("fastest_mbps")) link.fastest_supported = Bandwidth::from_gbps(*mbps / 1e3);
  if (const std::string& digits = settings["dscp_priorities"];
      digits.size() == 64 && digits.find_first_not_of("01234567") == std::string::npos) {
    std::ranges::transform(digits, link.dscp_priority.emplace().begin(),
                           [](char digit) { return digit - '0'; });
  }
  for (const std::string_view word : split(settings["buffer_bytes"], ' ')) {
    if (const auto bytes = parse_integer<std::uint32_t>(word)) link.buffer_bytes.push_back(*bytes);
  }
  return link;
}

// On a bond, pause protects traffic only if it is on for every member.
void summarise_links(Netdev& netdev) {
  for (const LinkSettings& link : netdev.links) {
    if (link.pfc_priorities)
      netdev.pfc_priorities = netdev.pfc_priorities.value_or(0xff) & *link.pfc_priorities;
    if (link.receive_pause && link.transmit_pause) {
      netdev.global_pause =
          netdev.global_pause.value_or(true) && (*link.receive_pause || *link.transmit_pause);
    }
    if (!netdev.dscp_priority) netdev.dscp_priority = link.dscp_priority;
    if (!netdev.fastest_supported) netdev.fastest_supported = link.fastest_supported;
  }
}

void note_ethtool(DeviceReading& device, const Result<void>& result) {
  auto& collected = device.collected[static_cast<std::size_t>(Collector::ethtool)];
  collected = collected.value_or(true) && result.has_value();
  if (!result) device.problems.push_back({"ethtool", result.error()});
}

}  // namespace

std::string find_netdev(const Host& host, OpenFiles& files, const std::string& device,
                        const PortReading& port, int index) {
  const std::string base = "class/infiniband/" + device;
  if (port.link_layer != LinkLayer::infiniband) {
    std::string name =
        host.sysfs(fmt::format("{}/ports/{}/gid_attrs/ndevs", base, port.number), files).text("0");
    if (name.empty()) name = host.sysfs(base, files).text("parent");
    if (is_netdev_name(name)) return name;
  }
  // IPoIB, iWARP, and a RoCE port that has no GID while it is down.
  const auto candidates = host.sysfs(base + "/device/net").entries();
  for (const Folder::Entry& entry : candidates) {
    const Folder folder = host.sysfs(fmt::format("{}/device/net/{}", base, entry.name));
    // Old kernels have the number in dev_id alone. Newer ones log a complaint if that is read needlessly.
    int own = folder.integer("dev_port").value_or(0);
    if (own == 0) own = folder.integer("dev_id").value_or(0);
    // Partition children and switchdev representors hang off the same function.
    if (own == index && is_netdev_name(entry.name) && !folder.has("parent") &&
        (candidates.size() == 1 || folder.text("phys_port_name").find("pf") == std::string::npos)) {
      return entry.name;
    }
  }
  return {};
}

bool is_per_queue(std::string_view name) {
  if (name.starts_with('[')) return true;
  const auto digit = name.find_first_of("0123456789");
  if (digit == std::string_view::npos) return false;
  const std::string_view before = name.substr(0, digit);
  constexpr std::array<std::string_view, 14> kMarks{
      "rx", "tx", "ch", "rx-", "tx-", "q", "rxq", "txq", "rxq_", "txq_", "queue", "queue_", "queue-", "ring"};
  return std::ranges::any_of(kMarks, [before](std::string_view mark) {
    if (!before.ends_with(mark)) return false;
    const std::string_view rest = before.substr(0, before.size() - mark.size());
    return rest.empty() || rest.back() == '_' || rest.back() == '-';
  });
}

bool NetdevReader::reads_ethtool() const {
  return host_.options().ethtool && (asks_kernel() ? reachable_ : !host_.options().ethtool_folder.empty());
}

std::optional<Netdev> NetdevReader::read(bool with_settings, DeviceReading& device) {
  Netdev netdev{.name = name_};
  bool present = false;
  {
    const Folder folder = host_.sysfs("class/net/" + name_, files_);
    present = static_cast<bool>(folder);
    netdev.mtu = folder.integer("mtu");
    if (const auto flags = folder.integer<unsigned>("flags")) netdev.admin_up = (*flags & IFF_UP) != 0;
    // The kernel refuses to tell the carrier of a netdev that is down.
    if (const auto carrier = netdev.admin_up == false ? 0 : folder.integer("carrier"))
      netdev.carrier = *carrier != 0;
    netdev.vlan = folder.text("uevent").find("DEVTYPE=vlan") != std::string::npos;
    netdev.ipoib_mode = printable(folder.text("mode"));
    reachable_ = host_.live() &&
                 kernel::is_same_netdev(name_, folder.integer("ifindex").value_or(0), folder.text("address"));
  }
  if (host_.live() && !reachable_) {
    const std::string message = fmt::format(
        "{} is in another network namespace, so its ethtool counters and addresses are unknown; in a "
        "container, use the host's network",
        name_);
    if (host_.options().ethtool && asks_kernel()) note_ethtool(device, error(message));
    if (!present) return std::nullopt;
  }
  read_addresses(netdev);
  if (!reads_ethtool()) return netdev;

  if (with_settings) {
    settings_.clear();
    rate_.reset();
  }
  for (const auto& [member, cabled] : stack_of(host_, name_, "lower_")) {
    if (!cabled) continue;
    if (!settings_.contains(member)) {
      Settings settings =
          asks_kernel() ? kernel::link_settings(member) : stored_settings(host_, member + ".settings");
      record(host_, member + ".settings", settings);
      if (const auto mbps = parse_integer<std::uint32_t>(settings["speed_mbps"]); mbps > 0U)
        rate_ = std::max(rate_.value_or(Bandwidth()), Bandwidth::from_gbps(*mbps / 1e3));
      settings_[member] = parse_settings(member, std::move(settings));
    }
    netdev.links.push_back(settings_[member]);
  }
  return netdev;
}

void NetdevReader::read_addresses(Netdev& netdev) const {
  const std::string file = name_ + ".addresses";
  if (!host_.live()) {
    const std::string stored = stored_settings(host_, file)["addresses"];
    for (const std::string_view address : split(stored, ' ')) {
      if (!address.empty()) netdev.addresses.push_back(printable(address));
    }
  } else if (reachable_) {
    std::vector<int> indexes;
    for (const auto& [upper, top] : stack_of(host_, name_, "upper_")) {
      indexes.push_back(netdev_folder(host_, upper).integer("ifindex").value_or(0));
    }
    netdev.addresses = kernel::addresses(indexes);
  }
  record(host_, file, {{"addresses", fmt::format("{}", fmt::join(netdev.addresses, " "))}});
}

void NetdevReader::read_counters(Netdev& netdev, DeviceReading& device) {
  for (LinkSettings& link : netdev.links) {
    const auto result = read_statistics(link, device.driver.starts_with("mlx5"));
    // A dump is seldom kept for IPoIB, whose counters say nothing about RDMA.
    if (result || netdev.ipoib_mode.empty() || asks_kernel()) note_ethtool(device, result);
  }
  summarise_links(netdev);
}

Result<void> NetdevReader::read_statistics(LinkSettings& link, bool mlx5) {
  CounterBank& bank = banks_.try_emplace(link.netdev, CounterOrigin::ethtool, link.netdev).first->second;
  const bool queues_wanted = !host_.options().ethtool_include.empty();
  std::string dump = "NIC statistics:\n";
  bool any = false;
  bool by_priority = false;
  bool global_pause = false;
  unsigned paused_priorities = 0;
  const StatisticVisitor offer = [&](std::string_view name, std::uint64_t value) {
    any = true;
    if (host_.recorder() != nullptr) dump += fmt::format("     {}: {}\n", name, value);
    const bool per_queue = is_per_queue(name);
    if (name.empty() || name.size() > kLongestCounterName ||
        (per_queue && !(queues_wanted && host_.ethtool_includes(name)))) {
      return;
    }
    // Some drivers list one name twice.
    constexpr int kMostRepeats = 64;
    std::string distinct;
    for (int repeat = 2; repeat <= kMostRepeats; ++repeat) {
      const auto [tracked, added] = bank.track(distinct.empty() ? name : distinct);
      if (added) {
        tracked.shown = !host_.ethtool_excludes(name);
        tracked.always_shown = host_.ethtool_includes(name);
      }
      if (tracked.offered) {
        distinct = fmt::format("{} ({})", name, repeat);
        continue;
      }
      tracked.offered = value;
      by_priority |= tracked.counter.name == "rx_prio#_bytes";
      global_pause |= name == "rx_global_pause" || name == "rx_global_pause_duration";
      if (tracked.counter.name == "rx_prio#_pause" && tracked.counter.priority >= 0)
        paused_priorities |= 1U << tracked.counter.priority;
      break;
    }
  };

  const std::string file = link.netdev + ".txt";
  if (asks_kernel()) {
    if (const auto done = kernel::visit_statistics(link.netdev, offer); !done) {
      return error(
          fmt::format("cannot read the ethtool counters of {}: {}", link.netdev, errno_text(done.error())));
    }
  } else {
    const Folder folder(host_.options().ethtool_folder, nullptr);
    const auto text = folder.read_all(file.c_str(), kLargestDump);
    visit_lines(text ? std::string_view(*text) : "", true,
                [&offer](std::string_view name, std::string_view value) {
                  if (const auto number = parse_integer<std::uint64_t>(value)) offer(name, *number);
                });
    if (!text || (!any && trim(*text) != trim(dump))) {
      return error(fmt::format("cannot read {}: {}; it should hold the output of `ethtool -S {}`",
                               quote(folder.path() + '/' + file),
                               text ? "no counters found" : errno_text(text.error()), link.netdev));
    }
  }
  if (host_.recorder() != nullptr) host_.recorder()->ethtool(file, dump);

  // mlx5 lists pause counters only for the kinds of pause that are on, so a bare dump tells the settings.
  if (mlx5 && by_priority) {
    if (!link.pfc_priorities) link.pfc_priorities = static_cast<std::uint8_t>(paused_priorities);
    if (!link.receive_pause) link.receive_pause = link.transmit_pause = global_pause;
  }
  return {};
}

}  // namespace rdmawatch::host
