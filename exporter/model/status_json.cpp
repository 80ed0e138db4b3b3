#include "exporter/model/json.h"
#include "exporter/model/past_fields.h"

namespace rdmawatch {
namespace {

// Absent for a name that a later version has added.
template <typename Enum>
std::optional<Enum> by_name(std::string_view name, Enum last) {
  for (int index = 0; index <= static_cast<int>(last); ++index) {
    if (name_of(static_cast<Enum>(index)) == name) return static_cast<Enum>(index);
  }
  return std::nullopt;
}

// `last` is the enum's highest value. A name that is not known leaves `value` as it is.
template <typename Enum>
void enum_field(auto& io, const char* key, Enum& value, Enum last) {
  std::string name(name_of(value));
  io(key, name);
  value = by_name(name, last).value_or(value);
}

void role_field(auto& io, std::optional<Role>& role) {
  std::string name(role ? name_of(*role) : "");
  io.if_set("role", name);
  // A role that a later version has added is not rdma, so its port must not take the node out.
  if (!name.empty()) role = by_name(name, kRoles.back()).value_or(Role::front_end);
}

}  // namespace

namespace codec {

void fields(auto& io, CableName& cable) {
  io("switch", cable.switch_name);
  io("switch_port", cable.switch_port);
  io("module_serial", cable.module_serial);
}

void fields(auto& io, Silenced& silenced) {
  enum_field(io, "severity", silenced.severity, Severity::critical);
  io("reason", silenced.by.reason);
  io("until_seconds", silenced.by.until);
}

void fields(auto& io, Finding& finding) {
  std::string cause(finding.cause_name());
  io.required("cause", cause);
  finding.cause = cause_named(cause);
  if (finding.cause == Cause::unlisted) finding.unlisted_cause = cause;
  std::string severity(name_of(finding.severity));
  io.required("severity", severity);
  const auto known_severity = by_name(severity, Severity::critical);
  finding.severity = known_severity.value_or(Severity::info);
  io("device", finding.device);
  io.or_null("port", finding.port);
  io("peer", finding.peer);
  io("summary", finding.summary);
  io("evidence", finding.evidence);
  io("advice", finding.advice);
  std::string blame(name_of(finding.blame()));
  io("blame", blame);
  finding.blamed = by_name(blame, Blame::peer).value_or(Blame::unknown);
  io.if_set("settings", finding.settings);
  if (finding.times_in_a_week != 1) io.if_set("times_in_a_week", finding.times_in_a_week);
  io.if_set("may_be_spare", finding.may_be_spare);
  io.if_set("blind", finding.blind);
  // An unknown severity can be neither acted on nor assumed harmless.
  finding.blind |= !known_severity;
  io("silenced", finding.silenced);
  io.if_set("workloads", finding.workloads);
  io.if_set("cables", finding.cables);
  io("age_seconds", finding.age);
  // If the field is missing, as in version 0.2.0, assume that the fault has lasted long enough to act on.
  auto lasted = finding.lasted < Duration::max() ? std::optional(finding.lasted) : std::nullopt;
  io("lasted_seconds", lasted);
  finding.lasted = lasted.value_or(Duration::max());
  role_field(io, finding.role);
}

void fields(auto& io, NodePort& port) {
  io("node", port.node);
  fields(io, port.port);
}

// Only ever written.
void fields(auto& io, Suspect& suspect) {
  std::string kind(suspect.kind);
  std::string device = suspect.port ? suspect.port->device : "";
  auto port = suspect.port ? std::optional(suspect.port->port) : std::nullopt;
  std::string cause(suspect.cause);
  io("kind", kind);
  io.if_set("cause", cause);
  io("summary", suspect.summary);
  io.if_set("advice", suspect.advice);
  io("hops", suspect.hops);
  io("node", suspect.node);
  io("device", device);
  io.or_null("port", port);
  io("affected", suspect.affected);
  io("switches", suspect.switches);
  io("switch_port", suspect.switch_port);
  enum_field(io, "severity", suspect.severity, Health::unknown);
  io("causes", suspect.causes);
  io.if_set("other_roots", suspect.other_roots);
  io.if_set("victims", suspect.victims);
  io.if_set("workloads", suspect.workloads);
}

void fields(auto& io, ProbeStatus& probe) {
  io("probe", probe.probe);
  io("peer", probe.peer);
  enum_field(io, "result", probe.result, Outcome::failed);
  io("age_seconds", probe.age);
  io("outdated", probe.outdated);
  io.if_set("reason", probe.reason);
  io.if_set("detail", probe.detail);
  io("path_mtu", probe.path_mtu);
  io("round_trip_seconds", probe.round_trip);
  io("bytes_per_second", probe.rate);
  io("messages_per_second", probe.messages_per_second);
  io("expected_bytes_per_second", probe.expected);
  io("share_of_expected", probe.share_of_expected);
  io.if_set("above_bound", probe.above_bound);
  io("slow", probe.slow);
  io.if_set("since_skipped", probe.since_skipped);
}

void fields(auto& io, PcieLinkStatus& link) {
  io("lower", link.lower);
  io("narrowest", link.narrowest);
  io.if_set("link", link.link);
  io.if_set("lower_supports", link.lower_supports);
  io.if_set("upper", link.upper);
  io.if_set("upper_supports", link.upper_supports);
}

void fields(auto& io, SmallMessageStatus& limit) {
  std::uint32_t size = kSmallMessage;
  io("posting", limit.posting);
  io("size_bytes", size);
  io("pcie_transactions", limit.pcie_transactions);
  io("pcie_limit_per_second", limit.pcie_limit_per_second);
  io("measured_per_second", limit.measured_per_second);
  io("at_pcie_limit", limit.at_pcie_limit);
}

void fields(auto& io, host::Limits& limits) {
  io("low", limits.low);
  io("high", limits.high);
}

void fields(auto& io, host::Module::Lane& lane) {
  io("lane", lane.number);
  io("receive_watts", lane.received);
  io("transmit_watts", lane.sent);
}

void fields(auto& io, ModuleStatus& status) {
  io("vendor", status.module.vendor);
  io("part", status.module.part);
  io("serial", status.module.serial);
  io("age_seconds", status.age);
  io.if_set("netdev", status.netdev);
  io("temperature_celsius", status.module.celsius);
  io("temperature_limits_celsius", status.module.celsius_limits);
  io("receive_limits_watts", status.module.receive_limits);
  io("transmit_limits_watts", status.module.send_limits);
  io.if_set("lanes", status.module.lanes);
}

void fields(auto& io, NeighborStatus& neighbor) {
  io.if_set("netdev", neighbor.netdev);
  io.if_set("switch", neighbor.switch_name);
  io.if_set("switch_id", neighbor.switch_id);
  io.if_set("switch_port", neighbor.switch_port);
  io.if_set("problem", neighbor.problem);
  io("physical_errors", neighbor.physical_errors);
}

void fields(auto& io, host::GidEntry& gid) {
  io("index", gid.index);
  io("address", gid.address);
  io("roce_version", gid.roce_version);
  io("netdev", gid.netdev);
}

void fields(auto& io, WorkloadStatus& workload) {
  fields(io, workload.id);
  io("queue_pairs", workload.queue_pairs);
}

void fields(auto& io, GpuStatus& gpu) {
  io("gpu", gpu.gpu);
  io("distance", gpu.distance);
  io.if_set("link", gpu.link);
  io.if_set("supports", gpu.supports);
  io("acs_redirect", gpu.acs_redirect);
}

void fields(auto& io, host::TrafficClass& chosen) {
  io("traffic_class", chosen.traffic_class);
  io("service_level", chosen.service_level);
  io("priority", chosen.priority);
  io("reason", chosen.reason);
}

void fields(auto& io, PathStatus& path) {
  io("peer", path.peer);
  io("flows", path.flows);
  io("packets", path.packets);
  io("lost", path.lost);
  io.if_set("lost_earlier", path.lost_earlier);
  io("slow_flows", path.slow_flows);
  io.if_set("sprayed", path.sprayed);
  io.if_set("problem", path.problem);
}

void fields(auto& io, PortStatus& port) {
  fields(io, port.id);
  io("answering", port.answering);
  io("age_seconds", port.age);
  io.if_set("unused", port.unused);
  role_field(io, port.role);
  io("like_group", port.like_group);
  io("up", port.up);
  io.if_set("state", port.state);
  io.if_set("link", port.link);
  io.if_set("link_layer", port.link_layer);
  io.if_set("netdev", port.netdev);
  io("card", port.card);
  io("software", port.software);
  io.if_set("driver", port.driver);
  io.if_set("board", port.board);
  io.if_set("firmware", port.firmware);
  io.if_set("kernel", port.versions.kernel);
  io.if_set("driver_version", port.versions.driver);
  io.if_set("verbs_version", port.versions.verbs);
  io.if_set("bios", port.versions.bios);
  io.if_set("machine", port.versions.machine);
  io("temperature_celsius", port.celsius);
  io.if_set("pcie", port.pcie);
  io("pcie_mps", port.pcie_mps);
  io("pcie_mps_assumed", port.pcie_mps_assumed);
  io("numa_node", port.numa_node);
  io.if_set("pcie_path", port.pcie_path);
  io("rate_bytes_per_second", port.rate);
  io("configured_rate_bytes_per_second", port.configured_rate);
  io("mtu", port.mtu);
  io("mtu_assumed", port.mtu_assumed);
  io("wire_ceiling_bytes_per_second", port.wire_ceiling);
  io("pcie_ceiling_bytes_per_second", port.pcie_ceiling);
  io("gpu_ceiling_bytes_per_second", port.gpu_ceiling);
  io("expected_bytes_per_second", port.expected);
  io.if_set("limit", port.limit);
  io("receive_bytes_per_second", port.traffic.receive);
  io("transmit_bytes_per_second", port.traffic.transmit);
  io("receive_wire_share", port.wire_share.receive);
  io("transmit_wire_share", port.wire_share.transmit);
  io("receive_peak_bytes_per_second", port.peak.receive);
  io("transmit_peak_bytes_per_second", port.peak.transmit);
  io("pcie_bound_share", port.pcie_bound_share);
  io("marked_share", port.marked_share);
  io("wait_share", port.wait_share);
  io("receive_pause_share", port.pause_share.receive);
  io("transmit_pause_share", port.pause_share.transmit);
  io("errors_per_second", port.errors_per_second);
  io("raw_error_rate", port.raw_error_rate);
  TextMap settings;
  for (const host::Setting& setting : std::exchange(port.settings, {}))
    settings[setting.name] = setting.value;
  io.if_set("settings", settings);
  for (const auto& [name, value] : settings) port.settings.push_back({name, value});
  io.if_set("small_messages", port.small_messages);
  io.if_set("modules", port.modules);
  io.if_set("neighbors", port.neighbors);
  io.if_set("guid", port.guid);
  io("lid", port.lid);
  io("gids", port.gids);
  io("workloads", port.workloads);
  io.if_set("unnamed_queue_pairs", port.unnamed_queue_pairs);
  io.if_set("counting_queue_pairs", port.counting_queue_pairs);
  io.if_set("gpus", port.gpus);
  io("probe_class", port.probe_class);
  io.if_set("paths", port.paths);
  io("probes", port.probes);
}

void fields(auto& io, CardStatus& card) {
  io("card", card.card);
  io("devices", card.devices);
  io("wire_ceiling_bytes_per_second", card.wire_ceiling);
  io("pcie_ceiling_bytes_per_second", card.pcie_ceiling);
  io("receive_pcie_share", card.pcie_share.receive);
  io("transmit_pcie_share", card.pcie_share.transmit);
}

void fields(auto& io, PeerState& peer) {
  io("name", peer.name);
  io("address", peer.address);
  io("reachable", peer.reachable);
  io("matched_ports", peer.matched_ports);
  io("unmatched_ports", peer.unmatched_ports);
  io.if_set("problem", peer.problem);
}

void fields(auto& io, PeerOverview& peers) {
  io("enabled", peers.enabled);
  io("listed", peers.listed);
  io("discovery_ok", peers.discovery_ok);
  io("chosen", peers.chosen);
  io("bulk", peers.bulk);
}

void fields(auto& io, host::HiddenFunction& function) {
  io("address", function.address);
  io("virtual", function.virtual_function);
}

void fields(auto& io, GatePolicy& gate) {
  io("severity", gate.severity);
  io("also", gate.also);
  io("ignore", gate.ignore);
  io("after_seconds", gate.after);
}

void fields(auto& io, Status& status) {
  std::string health(name_of(status.health));
  io.required("status", health);
  status.health = by_name(health, Health::unknown).value_or(Health::unknown);
  io("node", status.node);
  io("time_seconds", status.time);
  io.required("findings", status.findings);
  io.required("ports", status.ports);
  io("cards", status.cards);
  io.if_set("workloads", status.workloads);
  io("silent_devices", status.silent_devices);
  io("peers", status.peers);
  io("uptime_seconds", status.uptime);
  io("ports_steady_seconds", status.ports_steady_for);
  io.if_set("memory_problem", status.memory_problem);
  io.if_set("hidden_functions", status.hidden_functions);
  io.if_set("lacking", status.lacking);
  io("probes_enabled", status.probes_enabled);
  io.if_set("unused_ports", status.unused_ports);
  io.if_set("silences", status.silences);
  auto gate = status.gate.empty() && !status.gate.after ? std::nullopt : std::optional(status.gate);
  io("gate", gate);
  status.gate = gate.value_or(GatePolicy());
}

}  // namespace codec

std::string status_json(Status status) { return codec::dump(codec::to_json(std::move(status))); }

Result<Status> read_status(std::string_view json) {
  // Ten times what 8 ports with 64 peers each would need.
  constexpr std::size_t kMostValues = 500'000;
  return codec::read_document<Status>(json, kMostValues).map_error([](const std::string& why) {
    return "this is not rdmawatch's status, or cannot be read: " + why;
  });
}

nlohmann::ordered_json finding_json(const Finding& finding) { return codec::to_json(finding); }

nlohmann::ordered_json suspect_json(const Suspect& suspect) { return codec::to_json(suspect); }

}  // namespace rdmawatch
