#include "exporter/rules/node_status.h"

#include <algorithm>
#include <cmath>

#include "probes/active/ceiling/names.h"
#include "probes/passive/gpu/gpu_path.h"
#include "probes/passive/netdev/netdev.h"

namespace rdmawatch::diagnosis {
namespace {

Duration whole_seconds(Duration age) {
  return std::chrono::round<std::chrono::seconds>(std::max(age, Duration::zero()));
}

std::string link_state_name(const std::optional<host::PcieLinkState>& link) {
  return link ? ceiling::pcie_name(*link) : "";
}

ProbeStatus probe_status(const Snapshot& snapshot, const ProbeSeries& series, const PortAssessment* port) {
  const ProbeResult& result = series.last_run ? *series.last_run : series.last;
  const bool judged = port != nullptr && port->judges(series.key);
  ProbeStatus probe{.probe = std::string(name_of(series.key.probe)),
                    .peer = series.key.peer,
                    .result = result.outcome(),
                    .age = whole_seconds(snapshot.taken - result.ended),
                    .outdated = series.last_run && !judged,
                    .reason = std::string(result.reason == Reason::none ? "" : name_of(result.reason)),
                    .detail = result.detail};
  if (series.last_run && series.last.outcome() == Outcome::skipped)
    probe.since_skipped = name_of(series.last.reason);
  if (!result.figures) return probe;
  const Figures& figures = *result.figures;
  probe.path_mtu = figures.path_mtu;
  probe.round_trip = figures.median_round_trip;
  if (!is_bulk(series.key.probe)) return probe;
  probe.rate = figures.bandwidth;
  probe.messages_per_second = figures.messages_per_second;
  probe.expected = figures.expected;
  probe.share_of_expected = share_of_expected(result);
  probe.above_bound = figures.above_bound;
  if (judged && probe.share_of_expected) probe.slow = std::ranges::count(port->slow, series.key) > 0;
  return probe;
}

void add_device(const host::DeviceReading& device, PortStatus& port) {
  port.card = device.card;
  port.software = device.software;
  port.driver = device.driver;
  port.board = host::board_of(device);
  port.firmware = device.firmware;
  port.celsius = device.celsius;
  const auto path = ceiling::path_of(device);
  if (!path) return;
  const host::PcieReading& pcie = *device.pcie;
  port.pcie = ceiling::pcie_name(path->narrowest.link);
  port.pcie_mps = path->narrowest.mps;
  port.pcie_mps_assumed = path->narrowest.mps_assumed;
  port.numa_node = pcie.numa_node;
  for (const host::PcieLink& link : pcie.links) {
    if (pcie.emulated_bridges && !port.pcie_path.empty()) break;
    port.pcie_path.push_back(
        {link.lower.address, link.upper ? link.upper->address : "",
         path->narrowest_index == port.pcie_path.size(), link_state_name(link.current),
         link_state_name(link.lower.capable),
         link.upper && !pcie.emulated_bridges ? link_state_name(link.upper->capable) : ""});
  }
}

void add_link(const host::PortReading& reading, PortStatus& port) {
  constexpr std::array kStates{"unknown", "down", "init", "armed", "active"};
  const int state = reading.state.value_or(0);
  port.up = reading.active();
  port.state = kStates.at(state >= 0 && state < std::ssize(kStates) ? state : 0);
  if (!reading.active() || port.software || !reading.rate) return;
  if (reading.link_layer == LinkLayer::infiniband && !reading.speed.empty() && reading.lanes) {
    port.link = *reading.lanes == 4 ? reading.speed : std::to_string(*reading.lanes) + "X " + reading.speed;
  } else {
    port.link = ceiling::link_name({reading.link_layer, *reading.rate});
  }
}

void add_assessment(const PortAssessment& assessed, PortStatus& port) {
  port.rate = assessed.line_rate;
  port.configured_rate = assessed.configured_rate;
  port.mtu = assessed.mtu;
  port.wire_ceiling = assessed.capacity.wire;
  port.pcie_ceiling = assessed.pcie();
  if (assessed.to_gpu) port.gpu_ceiling = one_way_pcie(*assessed.to_gpu);
  port.expected = assessed.ceiling();
  if (port.wire_ceiling) {
    const auto pcie = port.pcie_ceiling ? std::optional(ceiling::Estimate{*port.pcie_ceiling}) : std::nullopt;
    port.limit = ceiling::name(ceiling::combine(ceiling::Estimate{*port.wire_ceiling}, pcie)->limit);
  }
  port.traffic = assessed.traffic;
  port.wire_share = assessed.wire_use;
  port.peak = assessed.peak;
  port.pcie_bound_share = assessed.pcie_bound_share;
  port.pause_share = assessed.paused;
  port.marked_share = assessed.marked_share;
  port.wait_share = assessed.wait_share;
  port.errors_per_second = assessed.errors_per_second;
  port.raw_error_rate = assessed.raw_error_rate;
  port.settings = assessed.settings;
  for (const SmallMessageLimit& limit : assessed.small_messages)
    port.small_messages.push_back({std::string(limit.posting), limit.transactions,
                                   std::round(limit.messages_per_second), limit.measured,
                                   limit.measured ? std::optional(limit.explains_measured()) : std::nullopt});
}

// Adds the port's software, transceivers, switch neighbours, GPUs and workloads from the host-wide sources.
void add_surroundings(const Snapshot& snapshot, const host::DeviceReading& device,
                      const host::PortReading& reading, PortStatus& port) {
  const host::HostReading& whole = snapshot.host.whole;
  if (const auto own = whole.software.find(device.name); own != whole.software.end())
    port.versions = own->second;
  for (const auto& [netdev, module] : host::modules_of(whole, device, reading))
    port.modules.push_back({*module, netdev, whole_seconds(snapshot.taken - module->taken)});
  for (const auto& [netdev, end] : host::neighbors_of(whole, device, reading))
    port.neighbors.push_back({netdev, end->switch_name, end->switch_id, end->switch_port, end->problem,
                              end->errors ? std::optional(end->errors->total) : std::nullopt});
  for (const host::GpuPath& path : host::nearest_gpus(whole.gpus, device)) {
    GpuStatus& gpu =
        port.gpus.emplace_back(GpuStatus{path.gpu->pcie.address, std::string(name_of(path.distance))});
    if (const auto& links = path.gpu->pcie.links; !links.empty()) {
      gpu.link = link_state_name(links.front().current);
      gpu.supports = link_state_name(links.front().lower.capable);
    }
    if (const auto redirecting = path.redirecting_ports()) gpu.acs_redirect = !redirecting->empty();
  }
  if (!whole.use) return;
  port.workloads.emplace();
  const auto use = whole.use->find(port.id);
  if (use == whole.use->end()) return;
  for (const auto& [workload, count] : use->second.queue_pairs) port.workloads->push_back({workload, count});
  port.unnamed_queue_pairs = use->second.unnamed;
  port.counting_queue_pairs = use->second.counting;
}

PathStatus path_status(const paths::PairEvidence& pair) {
  PathStatus path{
      .peer = pair.peer, .problem = pair.problem, .sprayed = pair.routing == paths::Routing::sprayed};
  std::set<std::uint32_t> labels;
  for (const paths::FlowEvidence& flow : pair.flows) {
    labels.insert(flow.label);
    path.slow_flows += flow.slow_rounds > 1 ? 1 : 0;
    for (const paths::Length length : paths::kLengths) {
      const paths::Tally recent = flow.since(paths::kRecent, length);
      path.packets += recent.sent;
      path.lost += recent.lost;
      path.lost_earlier += flow.since(Duration::max(), length).lost - recent.lost;
    }
  }
  path.flows = labels.size();
  return path;
}

PortStatus port_status(const Snapshot& snapshot, const Diagnosis& diagnosis, const DeviceState& state,
                       const host::PortReading& reading) {
  const host::DeviceReading& device = *state.reading;
  PortStatus port{
      {state.name, reading.number}, state.has_figures(), whole_seconds(snapshot.taken - device.taken)};
  port.unused = diagnosis.unused.contains(port.id);
  if (const KnownPort* known = diagnosis.inventory.find(port.id)) {
    port.role = known->role;
    if (known->group >= 0) port.like_group = known->group;
  }
  add_device(device, port);
  if (port.answering) add_link(reading, port);
  if (reading.link_layer != LinkLayer::unknown)
    port.link_layer = reading.link_layer == LinkLayer::ethernet ? "Ethernet" : "InfiniBand";
  if (reading.netdev) port.netdev = reading.netdev->name;
  port.guid = reading.guid;
  port.lid = reading.lid;
  if (reading.gids) port.gids = reading.gids->entries;
  const PortAssessment* assessed = diagnosis.port(port.id);
  if (assessed != nullptr) add_assessment(*assessed, port);
  if (assessed != nullptr && snapshot.probes_enabled) port.probe_class = assessed->probe_class;
  if (assessed != nullptr && assessed->up) {
    if (const auto wire = ceiling::wire_of(device, reading, port.configured_rate, port.mtu)) {
      port.mtu = wire->mtu;
      port.mtu_assumed = wire->mtu_assumed;
    }
  }
  add_surroundings(snapshot, device, reading, port);
  for (const paths::PairEvidence& pair : snapshot.paths) {
    if (pair.port != port.id || (pair.sent_total == 0 && pair.problem.empty())) continue;
    port.paths.push_back(path_status(pair));
  }
  for (const ProbeSeries& series : snapshot.probes) {
    if (series.key.port == port.id) port.probes.push_back(probe_status(snapshot, series, assessed));
  }
  return port;
}

}  // namespace

Status status_of(const Snapshot& snapshot, const Diagnosis& diagnosis) {
  using std::chrono::floor;
  const host::HostReading& whole = snapshot.host.whole;
  Status status{.health = diagnosis.status,
                .node = snapshot.node,
                .time = snapshot.wall,
                .findings = diagnosis.findings,
                .workloads = diagnosis.workloads,
                .peers = snapshot.peers,
                .ports_steady_for = floor<std::chrono::seconds>(diagnosis.ports_steady_for),
                .memory_problem = snapshot.memory_problem,
                .hidden_functions = whole.hidden,
                .lacking = {whole.lacking.begin(), whole.lacking.end()},
                .probes_enabled = snapshot.probes_enabled,
                .unused_ports = {diagnosis.unused.begin(), diagnosis.unused.end()},
                .silences = diagnosis.silences,
                .gate = diagnosis.gate};
  if (snapshot.uptime) status.uptime = floor<std::chrono::seconds>(*snapshot.uptime);
  for (Finding& finding : status.findings) {
    finding.age = whole_seconds(finding.age);
    finding.lasted = floor<std::chrono::duration<long, std::deci>>(finding.lasted);
  }
  for (const DeviceState& device : snapshot.host.devices) {
    if (!device.has_figures()) status.silent_devices.push_back(device.name);
    if (!device.reading || device.reading->listed_only) continue;
    for (const host::PortReading& port : device.reading->ports)
      status.ports.push_back(port_status(snapshot, diagnosis, device, port));
  }
  for (const CardAssessment& card : diagnosis.cards)
    status.cards.push_back(
        {card.name, card.devices, card.capacity.wire, one_way_pcie(card.capacity), card.pcie_use});
  return status;
}

}  // namespace rdmawatch::diagnosis
