#include "exporter/node/config/keys.h"

#include <fmt/format.h>

#include <algorithm>

#include "exporter/node/config/values.h"
#include "probes/active/ceiling/names.h"
#include "probes/active/peer/test_messages.h"
#include "probes/common/base/bounded.h"
#include "probes/common/http/host_list.h"
#include "probes/passive/sources.h"

namespace rdmawatch::config {
namespace {

using namespace std::chrono_literals;
using Expect = Expectations;
using Path = verbs::PathOptions;
using Peers = schedule::PeerSettings;
using bounded::duration;
using bounded::integer;
using bounded::number;
using schedule::PortSettings;
using Probing = schedule::Settings;
using Reading = host::ReadOptions;

// Parses a value into the member that the chain of member pointers leads to.
template <typename Parse, typename... Members>
auto into(const Parse& parse, Members... members) {
  return [=, read = std::decay_t<const Parse&>(parse)](auto& target, std::string_view text) -> Result<void> {
    auto value = read(text);
    RDMAWATCH_TRY(value);
    auto& field = (target.*....*members);
    if constexpr (requires { field = std::move(*value); }) {
      field = std::move(*value);
    } else {
      field.push_back(std::move(*value));
    }
    return {};
  };
}

template <typename Parse, typename... Members>
auto probing(const Parse& parse, Members... members) {
  return into(parse, &Config::probing, members...);
}

template <typename Parse, typename Member>
auto reading(const Parse& parse, Member member) {
  return into(parse, &Config::reading, member);
}

Result<void> match_nodes(NodeEntry& entry, std::string_view text) {
  constexpr std::size_t kMostNames = 1'000'000;
  const auto patterns = node_patterns(text);
  RDMAWATCH_TRY(patterns);
  *entry.names_listed += patterns->size();
  if (*entry.names_listed > kMostNames)
    return error(
        fmt::format("the file's lists come to over {} nodes; use * in place of long ranges", kMostNames));
  entry.here = entry.here == true || std::ranges::any_of(*patterns, [&entry](const std::string& pattern) {
                 return matches_node(pattern, entry.node);
               });
  return {};
}

Result<void> add_devices(SilenceEntry& entry, std::string_view text) {
  auto names = label_text(text);
  RDMAWATCH_TRY(names);
  std::ranges::replace(*names, ',', ' ');
  for (const std::string_view name : split(*names, ' ')) {
    if (!name.empty()) entry.devices.emplace_back(name);
  }
  return {};
}

std::vector<Key<Config>> service_keys() {
  return {
      {"web.listen_address", "--web.listen-address", ":14791", "Where metrics and the status page are served",
       into(http::parse_listen_address, &Config::web_address)},
      {"web.config_file", "--web.config.file", "",
       "TLS and passwords, in the format of Prometheus's exporters",
       into(any_text, &Config::web_config_file)},
      {"web.command_names", "--web.command-names", "with a password or client certificate",
       "Publish the commands of processes that hold queue pairs, also to anyone who can connect",
       into(boolean, &Config::command_names), Shape::switch_on},
      {"node.name", "--node.name", "the host name", "What peers call this node",
       probing(label_text, &Probing::node)},
      {"log.level", "--log.level", "info", "debug, info, warn or error", into(log_level, &Config::log_level)},
      {"log.format", "--log.format", "text", "text or json", into(log_format, &Config::log_format)},
      {"scrape.deadline", "--scrape.deadline", "1s", "How long a scrape waits for a device",
       into(duration(10ms, 1min), &Config::scrape_deadline)},
      {"compat.node_exporter", "--compat.node-exporter", "false",
       "Also publish node_exporter's node_infiniband_* metrics",
       into(boolean, &Config::metrics, &metrics::Options::node_exporter_names), Shape::switch_on},
  };
}

std::vector<Key<Config>> reading_keys() {
  return {
      {"path.sysfs", "--path.sysfs", "/sys", "Where the host's sysfs is", reading(any_text, &Reading::sysfs)},
      {"path.procfs", "--path.procfs", "/proc", "Where the host's procfs is",
       reading(any_text, &Reading::procfs)},
      {"path.ethtool", "--path.ethtool", "",
       "Read NETDEV.txt, as `ethtool -S` prints it, from this folder and not from the kernel",
       reading(any_text, &Reading::ethtool_folder)},
      {"path.pcie_settings", "--path.pcie-settings", "",
       "What `rdmawatch save-pcie` wrote, for the PCIe registers that only root can read",
       reading(any_text, &Reading::pcie_settings_file)},
      {"path.gathered", "--path.gathered", "",
       "The folder in which `rdmawatch gather` keeps what only privilege can read",
       reading(any_text, &Reading::gathered_folder)},
      {"path.pod_logs", "--path.pod-logs", "/var/log/pods",
       "The kubelet's folder of logs, whose listing names the pods", reading(any_text, &Reading::pod_logs)},
      {"path.wanted_routes", "--path.wanted-routes", "",
       "The file in which the exporter tells `rdmawatch gather` which InfiniBand routes to trace",
       reading(any_text, &Reading::wanted_routes_file)},
      {"device.include", "--device.include", "", "Read only devices that match this regular expression",
       reading(pattern, &Reading::device_include)},
      {"device.exclude", "--device.exclude", "", "Never open devices that match this regular expression",
       reading(pattern, &Reading::device_exclude)},
      {"collector.ethtool.include", "--collector.ethtool.include", "",
       "Also publish ethtool counters that match this regular expression",
       reading(pattern, &Reading::ethtool_include)},
      {"collector.ethtool.exclude", "--collector.ethtool.exclude", "",
       "Leave out ethtool counters that match this regular expression",
       reading(pattern, &Reading::ethtool_exclude)},
      {"collector.vf_counters", "--collector.vf-counters", "false",
       "Read the counters of virtual functions, each a firmware query",
       reading(boolean, &Reading::vf_counters), Shape::switch_on},
      {"collector.ib_switch.enabled", "--collector.ib-switch", "false",
       "Ask each InfiniBand port's switch for its name and errors, and trace bad paths",
       reading(boolean, &Reading::ask_switches), Shape::switch_on},
      {"collector.ib_switch.interval", "--collector.ib-switch.interval", "1m",
       "Between two questions to a switch", reading(duration(1s, 1h), &Reading::switch_interval)},
  };
}

std::vector<Key<Config>> source_switches() {
  std::vector<Key<Config>> section;
  for (const host::Source& source : host::all_sources()) {
    if (source.config_key.empty()) continue;
    const auto turn = [name = std::string(source.name)](Config& config, std::string_view text) {
      return boolean(text).map([&](bool on) {
        config.reading.sources_off.erase(name);
        if (!on) config.reading.sources_off.insert(name);
      });
    };
    section.push_back({std::string(source.config_key), host::disable_flag(source.name), "true",
                       fmt::format("Read {}", source.reads), turn, Shape::switch_off});
  }
  return section;
}

std::vector<Key<Config>> probe_keys() {
  return {
      {"probe.enabled", "--no-probes", "true", "Send and answer probes", probing(boolean, &Probing::enabled),
       Shape::switch_off},
      {"probe.interval", "--probe.interval", "5m",
       "Between bulk rounds; latency runs every 15s, or at this if it is shorter",
       probing(duration(100ms, 24h), &Probing::interval)},
      {"probe.duration", "--probe.duration", "20ms", "The length of one measurement",
       probing(duration(1ms, 30s), &Probing::duration)},
      {"probe.budget", "--probe.budget", "0.2%",
       "The share of a port's time for bulk probes; there is no default once a duration or a shorter "
       "interval is set",
       probing(number(1e-6, 1), &Probing::budget)},
      {"probe.inhibit_file", "--probe.inhibit-file", "", "No bulk probes while this file exists",
       probing(any_text, &Probing::inhibit_file)},
      {"probe.busy_share", "", "10%", "A card is busy once other traffic takes this share of a port",
       probing(number(1e-4, 1), &Probing::busy_share)},
      {"probe.quiet_period", "", "30s",
       "How long a card must not have been busy; the interval, if that is shorter",
       probing(duration(1s, 24h), &Probing::quiet)},
      {"probe.gid_index", "--probe.gid-index", "chosen", "The GID to use",
       probing(integer(0, 255), &Probing::path, &Path::gid_index)},
      {"probe.traffic_class", "--probe.traffic-class", "0",
       "RoCE traffic class: DSCP x 4; 0 learns it, and 2 means DSCP 0",
       probing(integer(0, 255), &Probing::path, &Path::traffic_class)},
      {"probe.service_level", "--probe.service-level", "0", "InfiniBand service level, or VLAN priority",
       probing(integer(0, 15), &Probing::path, &Path::service_level)},
      {"probe.partition", "--probe.partition", "the port's first", "InfiniBand P_Key, like 0x8001",
       probing(verbs::parse_partition, &Probing::path, &Path::partition)},
      {"expect.ports", "--expect-ports", "", "How many ports must be up",
       probing(integer(0, 4096), &Probing::expectations, &Expect::ports)},
      {"expect.rate", "--expect-rate", "", "The rate that each port must have, like 400Gb/s or NDR",
       probing(ceiling::parse_link_rate, &Probing::expectations, &Expect::rate)},
      {"expect.firmware", "--expect-firmware", "", "A firmware version that cards may have",
       probing(label_text, &Probing::expectations, &Expect::settings, &ExpectedSettings::firmware),
       Shape::list},
      {"expect.mtu", "--expect-mtu", "",
       "The MTU that each port must have: RDMA's, like 4096, or the interface's, like 9000",
       probing(rdma_mtu, &Probing::expectations, &Expect::settings, &ExpectedSettings::mtu)},
      {"expect.pfc", "--expect-pfc", "",
       "The priorities on which each RoCE port must have PFC, like 3, or off",
       [](Config& config, std::string_view text) {
         return add_priorities(text, config.probing.expectations.settings.pfc);
       },
       Shape::list},
  };
}

// The posting parameters of one kind of probe, under the keys that `rdmawatch-load tune` prints.
std::vector<Key<Config>> posting_keys(const std::string& kind, traffic::Workload Probing::* workload) {
  using traffic::Moderation;
  using traffic::Workload;
  const Workload usual = Probing().*workload;
  const auto count = [](int least, int most) {
    return [=](std::string_view text) {
      return integer(least, most)(text).map([](int value) { return static_cast<std::uint16_t>(value); });
    };
  };
  const auto counted = [&](const char* name, std::uint32_t Workload::* field, int most, const char* help) {
    return Key<Config>{kind + name, "", std::to_string(usual.*field), help,
                       probing(count(1, most), workload, field)};
  };
  std::vector<Key<Config>> section{
      counted("queue_pairs", &Workload::queue_pairs, 16, "On each port"),
      counted("depth", &Workload::depth, 1024, "Requests in flight on each queue pair"),
      counted("post_list", &Workload::post_list, 1024, "Requests handed over in one call"),
      counted("signal_every", &Workload::signal_every, 1024, "Requests for each completion"),
      counted("poll_batch", &Workload::poll_batch, traffic::kLargestPollBatch,
              "Completions taken in one poll"),
      {kind + "wait", "", "poll", "poll, events or hybrid",
       probing(traffic::parse_waiting, workload, &Workload::waiting)},
      {kind + "moderation_count", "", "0", "Completions for each event; 0 for no moderation",
       probing(count(0, 65535), workload, &Workload::moderation, &Moderation::count)},
      {kind + "moderation_microseconds", "", "0", "The longest that an event is held back",
       probing(count(0, 65535), workload, &Workload::moderation, &Moderation::microseconds)}};
  if (usual.inline_data) {
    section.push_back({kind + "inline", "", "true", "Put the payload in the request",
                       probing(boolean, workload, &Workload::inline_data)});
  }
  return section;
}

std::vector<Key<Config>> peer_keys() {
  const auto addresses = [](std::vector<http::Address> peer::Sources::* member) {
    return [member](Config& config, std::string_view text) -> Result<void> {
      const auto more = peer_addresses(text);
      RDMAWATCH_TRY(more);
      std::vector<http::Address>& list = config.probing.peers.sources.*member;
      if (list.size() + more->size() > http::kLongestHostList)
        return error(fmt::format("the lists name over {} hosts", http::kLongestHostList));
      list.insert(list.end(), more->begin(), more->end());
      return {};
    };
  };
  return {
      {"peer.secret_file", "--peer.secret-file", "",
       "The shared secret; turns on the responder and peer probes",
       probing(any_text, &Probing::peers, &Peers::secret_file)},
      {"peer.listen_address", "--peer.listen-address", ":14792", "Where the responder listens",
       into(http::parse_listen_address, &Config::peer_address)},
      {"peer.hosts", "--peer", "", "Peers, as host[:port] or like a,b or gpu[01-16]",
       addresses(&peer::Sources::hosts), Shape::list},
      {"peer.dns", "--peer.dns", "", "A DNS name[:port] of which every address is a peer",
       addresses(&peer::Sources::dns_names), Shape::list},
      {"peer.files", "--peer.file", "", "A list of peers in Prometheus's file_sd format",
       probing(any_text, &Probing::peers, &Peers::sources, &peer::Sources::files), Shape::list},
      {"peer.count", "--peer.count", "3", "How many peers this node probes",
       probing(integer(1, 64), &Probing::peers, &Peers::count)},
      {"peer.group", "--peer.group", "", "Only nodes of the same group probe each other",
       probing(label_text, &Probing::peers, &Peers::group)},
      {"peer.bulk", "--no-peer.bulk", "true", "Send and answer peer probes other than latency",
       probing(boolean, &Probing::peers, &Peers::bulk), Shape::switch_off},
      {"peer.paths", "--no-peer.paths", "true", "Send and answer path probes, and trace their routes",
       probing(boolean, &Probing::peers, &Peers::paths), Shape::switch_off},
      {"peer.tests", "--peer.tests", "as peer.bulk", "true or false: take part in `fleet test`",
       probing(boolean, &Probing::peers, &Peers::tests)},
      {"peer.test_size", "--peer.test-size", "1MiB", "The largest message that `fleet test` may ask for",
       probing(bounded::size(4096, peer::kLargestTestSize), &Probing::peers, &Peers::test_size)},
      {"peer.test_time", "--peer.test-time", "1h", "How long `fleet test` may load each port in a day",
       probing(duration(1s, 24h), &Probing::peers, &Peers::test_time)},
  };
}

std::vector<Key<Config>> verdict_keys() {
  const auto causes = [](std::vector<std::string> GatePolicy::* list) {
    return [list](Config& config, std::string_view text) -> Result<void> {
      for (const std::string_view word : split(text, ','))
        RDMAWATCH_TRY(probing(cause_name, &Probing::expectations, &Expect::gate, list)(config, word));
      return {};
    };
  };
  return {
      {"gate.severity", "--gate.severity", "critical",
       "From which severity a fault of the host or its link takes the node out: warning or critical",
       probing(gate_severity, &Probing::expectations, &Expect::gate, &GatePolicy::severity)},
      {"gate.also", "--gate.also", "",
       "A cause that takes the node out even as a warning, unless it is blamed on the fabric or a peer",
       causes(&GatePolicy::also), Shape::list},
      {"gate.ignore", "--gate.ignore", "", "A cause that never takes the node out",
       causes(&GatePolicy::ignore), Shape::list},
      {"gate.after", "--gate.after", "1m",
       "How long a fault must last to take the node out; 0s decides at once, after a boot too",
       probing(duration(0s, 24h), &Probing::expectations, &Expect::gate, &GatePolicy::after)},
      {"path.state", "--path.state", "", "The folder of the node's memory, which `check` only reads",
       into(any_text, &Config::state_folder)},
      {"path.silences", "--path.silences", "silences.yml beside the configuration",
       "A file with further `silences`, which is followed without a signal",
       into(any_text, &Config::silences_file)},
  };
}

std::vector<Key<Config>> threshold_section() {
  const diagnosis::Thresholds defaults;
  std::vector<Key<Config>> section;
  for (const diagnosis::ThresholdKey& key : diagnosis::threshold_keys()) {
    const std::string name = fmt::format("thresholds.{}", key.name);
    if (const auto* field = std::get_if<double diagnosis::Thresholds::*>(&key.field)) {
      section.push_back({name, "", fmt::format("{:g}", defaults.**field), std::string(key.help),
                         into(number(key.least, key.most), &Config::thresholds, *field)});
    } else {
      const auto time = std::get<Duration diagnosis::Thresholds::*>(key.field);
      section.push_back(
          {name, "", format_duration(defaults.*time), std::string(key.help),
           into(duration(from_seconds(key.least), from_seconds(key.most)), &Config::thresholds, time)});
    }
  }
  return section;
}

}  // namespace

std::span<const Key<Config>> keys() {
  static const auto all = [] {
    std::vector<Key<Config>> joined;
    for (const auto& section :
         {service_keys(), reading_keys(), source_switches(), probe_keys(),
          posting_keys("probe.message_rate.", &Probing::message_rate),
          posting_keys("probe.large.", &Probing::large), peer_keys(), verdict_keys(), threshold_section()}) {
      joined.insert(joined.end(), section.begin(), section.end());
    }
    return joined;
  }();
  return all;
}

std::span<const Key<PortEntry>> port_keys() {
  const auto own = [](const auto& parse, auto member) { return into(parse, &PortEntry::settings, member); };
  static const std::vector<Key<PortEntry>> all{
      {"device", "", "", "The device's name; required", own(label_text, &PortSettings::device)},
      {"port", "", "every port", "The port's number", own(integer(1, 255), &PortSettings::port)},
      {"nodes", "", "every node", "The nodes that it is for, like `gpu[01-16]` or `storage-*`", match_nodes,
       Shape::list},
      {"rate", "", "expect.rate", "The rate that it must have",
       into(ceiling::parse_link_rate, &PortEntry::expectation, &PortExpectation::rate)},
      {"firmware", "", "expect.firmware", "For this card",
       into(label_text, &PortEntry::expectation, &PortExpectation::settings, &ExpectedSettings::firmware),
       Shape::list},
      {"mtu", "", "expect.mtu", "For this port",
       into(rdma_mtu, &PortEntry::expectation, &PortExpectation::settings, &ExpectedSettings::mtu)},
      {"pfc", "", "expect.pfc", "For this port",
       [](PortEntry& entry, std::string_view text) {
         return add_priorities(text, entry.expectation.settings.pfc);
       },
       Shape::list},
      {"up", "", "", "true: it must be up; false: it is unused",
       into(boolean, &PortEntry::expectation, &PortExpectation::up)},
      {"role", "", "learnt", "rdma, front_end, management or spare; only rdma can take the node out",
       into(port_role, &PortEntry::expectation, &PortExpectation::role)},
      {"fabric", "", "", "It is paired and compared only with ports of the same fabric",
       own(label_text, &PortSettings::fabric)},
      {"rail", "", "", "It is paired only with peers' ports of the same rail",
       own(label_text, &PortSettings::rail)},
      {"gid_index", "", "probe.gid_index", "For this port", own(integer(0, 255), &PortSettings::gid_index)},
      {"traffic_class", "", "probe.traffic_class", "For this port",
       own(integer(0, 255), &PortSettings::traffic_class)},
      {"service_level", "", "probe.service_level", "For this port",
       own(integer(0, 15), &PortSettings::service_level)},
      {"partition", "", "probe.partition", "For this port",
       own(verbs::parse_partition, &PortSettings::partition)},
  };
  return all;
}

std::span<const Key<SilenceEntry>> silence_keys() {
  const auto own = [](const auto& parse, auto member) { return into(parse, &SilenceEntry::silence, member); };
  static const std::vector<Key<SilenceEntry>> all{
      {"node", "", "", "The node's name, or several as in `ports`; required", match_nodes, Shape::list},
      {"device", "", "the whole node",
       "A device, a port like `mlx5_3:1`, or a netdev; or several, or a pattern like `mlx5_*`", add_devices,
       Shape::list},
      {"port", "", "every port", "The port's number", own(integer(1, 255), &Silence::port)},
      {"cause", "", "", "The finding's cause; required", own(cause_name, &Silence::cause)},
      {"reason", "", "", "Why, for those who see it; required", own(label_text, &Silence::reason)},
      {"until", "", "", "When it ends, like `2027-01-05` or `2027-01-05T14:00:00Z`; required",
       own(point_in_time, &Silence::until)},
  };
  return all;
}

}  // namespace rdmawatch::config
