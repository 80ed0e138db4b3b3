#include <fmt/format.h>

#include <algorithm>
#include <numeric>

#include "exporter/metrics/sections.h"

namespace rdmawatch::metrics {
namespace {

using enum Type;
using host::DeviceReading;

// clang-format off
constexpr Metric kPorts[] = {
  {"rdmawatch_devices", gauge, "", "RDMA devices that the patterns select; 0 on a host with none."},
  {"rdmawatch_device_info", gauge, "device driver card pci_address firmware board_id hca_type function",
   "Always 1. Functions of one card share `card`. `function` is physical, virtual or software."},
  {"rdmawatch_collector_success", gauge, "collector device",
   "Whether sysfs, ethtool, pcie or interrupts could be read. A device that does not answer has 0 for each."},
  {"rdmawatch_device_blocked_seconds", gauge, "device", "How long a device that does not answer has been silent."},
  {"rdmawatch_unreadable_counters", gauge, "device", "Counter files that were garbled or refused, if any were."},
  {"rdmawatch_port_info", gauge, "device port link_layer speed lanes netdev", "Always 1."},
  {"rdmawatch_port_up", gauge, "device port", "1 if the port is active."},
  {"rdmawatch_port_state", gauge, "device port", "1 down, 2 waiting for a subnet manager, 3 armed, 4 active."},
  {"rdmawatch_port_physical_state", gauge, "device port", "2 polling, 3 disabled, 5 link up, 6 recovering."},
  {"rdmawatch_port_rate_bytes_per_second", gauge, "device port",
   "Data rate after encoding: QDR is 32 Gb/s. It means nothing on a port that is down, or on a software device."},
  {"rdmawatch_port_mtu_bytes", gauge, "device port", "The RoCE MTU that the netdev's allows."},
  {"rdmawatch_port_saturated", gauge, "device port name", "1 for each counter that is stuck at its maximum."},
};

// In the order of host::Signal.
constexpr Metric kSignals[] = {
  {"rdmawatch_port_receive_bytes_total", counter, "device port", "RDMA bytes received by this function."},
  {"rdmawatch_port_transmit_bytes_total", counter, "device port", "RDMA bytes sent by this function."},
  {"rdmawatch_port_receive_packets_total", counter, "device port", "RDMA packets received by this function."},
  {"rdmawatch_port_transmit_packets_total", counter, "device port", "RDMA packets sent by this function."},
  {"rdmawatch_port_wire_receive_bytes_total", counter, "device port", "All bytes received, VFs and TCP included."},
  {"rdmawatch_port_wire_transmit_bytes_total", counter, "device port", "All bytes sent, VFs and TCP included."},
  {"rdmawatch_port_loss_events_total", counter, "device port", "Sequence errors, timeouts and retransmissions."},
  {"rdmawatch_port_receive_discards_total", counter, "device port", "Inbound packets that the port dropped."},
  {"rdmawatch_port_transmit_discards_total", counter, "device port", "Outbound packets that the port dropped."},
  {"rdmawatch_port_ecn_marked_packets_total", counter, "device port", "Packets received with an ECN mark."},
  {"rdmawatch_port_cnp_sent_total", counter, "device port", "Congestion notifications sent."},
  {"rdmawatch_port_cnp_handled_total", counter, "device port", "Congestion notifications acted on."},
  {"rdmawatch_port_transmit_wait_ticks_total", counter, "device port", "Ticks with data to send and no credit."},
  {"rdmawatch_port_receive_pause_seconds_total", counter, "device port",
   "Time paused by the other end, on the most paused priority."},
  {"rdmawatch_port_transmit_pause_seconds_total", counter, "device port",
   "Time spent pausing the other end, on the most paused priority."},
  {"rdmawatch_port_receive_pause_frames_total", counter, "device port", "Pause frames received."},
  {"rdmawatch_port_transmit_pause_frames_total", counter, "device port", "Pause frames sent."},
  {"rdmawatch_port_pause_storms_total", counter, "device port", "Times the card reported unbroken pausing."},
  {"rdmawatch_port_physical_errors_total", counter, "device port", "Symbol, CRC and uncorrected FEC errors."},
  {"rdmawatch_port_link_downs_total", counter, "device port", "Times the link went down."},
  {"rdmawatch_port_pcie_stalled_seconds_total", counter, "device port",
   "Seconds in which the card waited on PCIe over 30% of the time; reads and writes count apart."},
  {"rdmawatch_port_pcie_signal_errors_total", counter, "device port", "PCIe signal integrity errors."},
};
static_assert(std::size(kSignals) == static_cast<std::size_t>(host::Signal::count));

constexpr Metric kNetdevs[] = {
  {"rdmawatch_netdev_mtu_bytes", gauge, "device port netdev", "The netdev's MTU."},
  {"rdmawatch_netdev_up", gauge, "device port netdev", "1 if it is administratively up."},
  {"rdmawatch_netdev_carrier", gauge, "device port netdev", "1 if it has a carrier."},
  {"rdmawatch_netdev_ipoib_info", gauge, "device port netdev mode", "Always 1. `mode` is datagram or connected."},
  {"rdmawatch_netdev_settings_info", gauge, "device port netdev pfc? pause? fec? adaptive_moderation? dscp?",
   "Always 1. `pfc` lists the lossless priorities, or is off. `dscp` reads like 0-7:0,8-15:1, code points first."},
  {"rdmawatch_netdev_pfc_enabled", gauge, "device port netdev priority", "1 for each priority that has PFC on."},
  {"rdmawatch_netdev_buffer_bytes", gauge, "device port netdev buffer", "The size of each port buffer in use."},
  {"rdmawatch_netdev_moderation_seconds", gauge, "device port netdev direction", "How long an interrupt may be held back."},
  {"rdmawatch_netdev_moderation_frames", gauge, "device port netdev direction", "How many frames an interrupt may be held back for."},
};

// No label is called severity: alert rules set that one, which would make the three types collide.
constexpr Metric kPcie[] = {
  {"rdmawatch_pcie_link_info", gauge, "device link lower upper lower_capable upper_capable",
   "Always 1. The addresses of the link's two ends, and what each supports: 5x16 is Gen5 with 16 lanes."},
  {"rdmawatch_pcie_link_transfers_per_second", gauge, "device link", "The speed of a lane: Gen3 is 8e9."},
  {"rdmawatch_pcie_link_max_transfers_per_second", gauge, "device link", "The most that both ends support."},
  {"rdmawatch_pcie_link_lanes", gauge, "device link", "The width in use."},
  {"rdmawatch_pcie_link_max_lanes", gauge, "device link", "The most that both ends support."},
  {"rdmawatch_pcie_errors_total", counter, "device link type",
   "AER errors at both ends of the link: correctable, nonfatal or fatal."},
  {"rdmawatch_pcie_acs_redirect", gauge, "device link", "1 if the upper end sends peer-to-peer traffic up to the root."},
  {"rdmawatch_pcie_max_payload_bytes", gauge, "device", "The card's MPS."},
  {"rdmawatch_pcie_max_read_request_bytes", gauge, "device", "The card's MRRS."},
  {"rdmawatch_pcie_relaxed_ordering", gauge, "device", "1 if the card may use relaxed ordering."},
  {"rdmawatch_pcie_config_denied", gauge, "device", "1 while the four above are missing for lack of CAP_SYS_ADMIN."},
  {"rdmawatch_pcie_numa_node", gauge, "device", "The card's NUMA node."},
};

constexpr Metric kInterrupts[] = {
  {"rdmawatch_interrupts_total", counter, "device", "Interrupts on the function's completion vectors."},
  {"rdmawatch_interrupts_remote_numa_total", counter, "device", "Those served by CPUs of another NUMA node."},
  {"rdmawatch_interrupts_by_cpu_total", counter, "device cpu", "Those served by each of the four CPUs that served most."},
  {"rdmawatch_interrupt_vectors", gauge, "device", "Completion vectors."},
  {"rdmawatch_interrupt_cpus", gauge, "device", "CPUs that have served any."},
};
// clang-format on

constexpr std::size_t kBusiestCpus = 4;

consteval const Metric& port_metric(std::string_view name) { return declared(kPorts, name); }
consteval const Metric& netdev_metric(std::string_view name) { return declared(kNetdevs, name); }
consteval const Metric& pcie_metric(std::string_view name) { return declared(kPcie, name); }
consteval const Metric& interrupt_metric(std::string_view name) { return declared(kInterrupts, name); }

std::string describe_dscp(const std::array<std::uint8_t, 64>& priorities) {
  std::vector<std::string> runs;
  for (std::size_t first = 0, last = 0; first < priorities.size(); first = ++last) {
    while (last + 1 < priorities.size() && priorities[last + 1] == priorities[first]) ++last;
    runs.push_back(first == last ? fmt::format("{}:{}", first, priorities[first])
                                 : fmt::format("{}-{}:{}", first, last, priorities[first]));
  }
  return fmt::format("{}", fmt::join(runs, ","));
}

void write_link_settings(std::string_view device, std::string_view port, const host::LinkSettings& link,
                         Writer& out) {
  std::string pfc = link.pfc_priorities == 0 ? "off" : "";
  for (unsigned priority = 0; priority < 8; ++priority) {
    if ((link.pfc_priorities.value_or(0) >> priority & 1U) == 0) continue;
    pfc += (pfc.empty() ? "" : ",") + std::to_string(priority);
    out.add(netdev_metric("netdev_pfc_enabled"), {device, port, link.netdev, std::to_string(priority)}, 1);
  }
  constexpr std::array kPause{"off", "receive", "transmit", "both"};
  const std::string_view pause =
      link.receive_pause && link.transmit_pause
          ? kPause.at((*link.receive_pause ? 1 : 0) + (*link.transmit_pause ? 2 : 0))
          : "";
  const std::string dscp = link.dscp_priority ? describe_dscp(*link.dscp_priority) : "";
  if (pfc.size() + pause.size() + link.fec.size() + link.adaptive_moderation.size() + dscp.size() > 0) {
    out.add(netdev_metric("netdev_settings_info"),
            {device, port, link.netdev, pfc, pause, link.fec, link.adaptive_moderation, dscp}, 1);
  }
  for (std::size_t buffer = 0; buffer < link.buffer_bytes.size(); ++buffer) {
    if (link.buffer_bytes[buffer] == 0) continue;
    out.add(netdev_metric("netdev_buffer_bytes"), {device, port, link.netdev, std::to_string(buffer)},
            link.buffer_bytes[buffer]);
  }
  const auto moderation = [&](std::string_view direction, const auto& microseconds, const auto& frames) {
    if (microseconds) {
      out.add(netdev_metric("netdev_moderation_seconds"), {device, port, link.netdev, direction},
              *microseconds / 1e6);
    }
    out.add(netdev_metric("netdev_moderation_frames"), {device, port, link.netdev, direction}, frames);
  };
  moderation("receive", link.receive_moderation_microseconds, link.receive_moderation_frames);
  moderation("transmit", link.transmit_moderation_microseconds, link.transmit_moderation_frames);
}

void write_port(std::string_view device, const host::PortReading& reading, Writer& out) {
  const std::string port = std::to_string(reading.number);
  constexpr std::array kLayers{"unknown", "InfiniBand", "Ethernet"};
  out.add(port_metric("port_info"),
          {device, port, kLayers.at(static_cast<std::size_t>(reading.link_layer)), reading.speed,
           reading.lanes ? std::to_string(*reading.lanes) : "", reading.netdev ? reading.netdev->name : ""},
          1);
  if (reading.state) out.add(port_metric("port_up"), {device, port}, reading.active());
  out.add(port_metric("port_state"), {device, port}, reading.state);
  out.add(port_metric("port_physical_state"), {device, port}, reading.physical_state);
  out.add(port_metric("port_rate_bytes_per_second"), {device, port}, reading.rate);
  out.add(port_metric("port_mtu_bytes"), {device, port}, reading.mtu);
  for (const std::string& name : reading.saturated)
    out.add(port_metric("port_saturated"), {device, port, name}, 1);
  for (std::size_t signal = 0; signal < std::size(kSignals); ++signal) {
    out.add(kSignals[signal], {device, port}, reading.signals[static_cast<host::Signal>(signal)]);
  }
  if (!reading.netdev) return;
  const host::Netdev& netdev = *reading.netdev;
  out.add(netdev_metric("netdev_mtu_bytes"), {device, port, netdev.name}, netdev.mtu);
  out.add(netdev_metric("netdev_up"), {device, port, netdev.name}, netdev.admin_up);
  out.add(netdev_metric("netdev_carrier"), {device, port, netdev.name}, netdev.carrier);
  if (!netdev.ipoib_mode.empty()) {
    out.add(netdev_metric("netdev_ipoib_info"), {device, port, netdev.name, netdev.ipoib_mode}, 1);
  }
  for (const host::LinkSettings& link : netdev.links) write_link_settings(device, port, link, out);
}

double transfers_per_second(int generation) {
  constexpr std::array kSpeeds{2.5e9, 5e9, 8e9, 16e9, 32e9, 64e9, 128e9};
  return kSpeeds.at(std::clamp<std::size_t>(generation, 1, kSpeeds.size()) - 1);
}

void write_pcie_link(std::string_view device, std::string_view number, const host::PcieLink& link,
                     Writer& out) {
  const host::PcieFunction upper = link.upper.value_or(host::PcieFunction());
  const auto capable = [](const host::PcieFunction& end) {
    return end.capable ? fmt::format("{}x{}", end.capable->generation, end.capable->lanes) : "";
  };
  out.add(pcie_metric("pcie_link_info"),
          {device, number, link.lower.address, upper.address, capable(link.lower), capable(upper)}, 1);
  if (link.current) {
    out.add(pcie_metric("pcie_link_transfers_per_second"), {device, number},
            transfers_per_second(link.current->generation));
    out.add(pcie_metric("pcie_link_lanes"), {device, number}, link.current->lanes);
  }
  if (link.lower.capable) {
    const host::PcieLinkState other = upper.capable.value_or(*link.lower.capable);
    out.add(pcie_metric("pcie_link_max_transfers_per_second"), {device, number},
            transfers_per_second(std::min(link.lower.capable->generation, other.generation)));
    out.add(pcie_metric("pcie_link_max_lanes"), {device, number},
            std::min(link.lower.capable->lanes, other.lanes));
  }
  if (link.lower.aer || upper.aer) {
    const auto errors = [&](std::string_view type, std::uint64_t host::AerCounts::* count) {
      out.add(pcie_metric("pcie_errors_total"), {device, number, type},
              static_cast<double>(link.lower.aer.value_or(host::AerCounts()).*count +
                                  upper.aer.value_or(host::AerCounts()).*count));
    };
    errors("correctable", &host::AerCounts::correctable);
    errors("nonfatal", &host::AerCounts::nonfatal);
    errors("fatal", &host::AerCounts::fatal);
  }
  out.add(pcie_metric("pcie_acs_redirect"), {device, number}, upper.acs_redirect);
}

void write_pcie(std::string_view device, const host::PcieReading& pcie, Writer& out) {
  out.add(pcie_metric("pcie_numa_node"), {device}, pcie.numa_node);
  if (pcie.config_denied) out.add(pcie_metric("pcie_config_denied"), {device}, 1);
  if (pcie.links.empty()) return;
  const host::PcieFunction& card = pcie.links.front().lower;
  out.add(pcie_metric("pcie_max_payload_bytes"), {device}, card.mps);
  out.add(pcie_metric("pcie_max_read_request_bytes"), {device}, card.mrrs);
  out.add(pcie_metric("pcie_relaxed_ordering"), {device}, card.relaxed_ordering);
  for (std::size_t link = 0; link < pcie.links.size(); ++link)
    write_pcie_link(device, std::to_string(link), pcie.links[link], out);
}

void write_interrupts(std::string_view device, const host::InterruptReading& reading, Writer& out) {
  out.add(interrupt_metric("interrupts_total"), {device}, reading.total);
  out.add(interrupt_metric("interrupts_remote_numa_total"), {device}, reading.remote_numa);
  out.add(interrupt_metric("interrupt_vectors"), {device}, reading.vectors);
  out.add(interrupt_metric("interrupt_cpus"), {device}, reading.serving_cpus);
  std::vector<std::size_t> cpus(reading.by_cpu.size());
  std::iota(cpus.begin(), cpus.end(), 0);
  std::ranges::sort(cpus, {}, [&reading](std::size_t cpu) { return std::pair(-reading.by_cpu[cpu], cpu); });
  cpus.resize(std::min(cpus.size(), kBusiestCpus));
  for (const std::size_t cpu : cpus) {
    if (reading.by_cpu[cpu] == 0) break;
    out.add(interrupt_metric("interrupts_by_cpu_total"), {device, std::to_string(cpu)}, reading.by_cpu[cpu]);
  }
}

void write_identity(const DeviceReading& device, Writer& out) {
  const bool is_virtual = device.listed_only || (device.pcie && device.pcie->virtual_function);
  const std::string_view function = is_virtual ? "virtual" : "physical";
  out.add(port_metric("device_info"),
          {device.name, device.driver, device.card, device.pcie ? device.pcie->address : "", device.firmware,
           device.board_id, device.hca_type, device.software ? "software" : function},
          1);
}

void write_device(const DeviceState& state, Writer& out) {
  constexpr std::array kCollectors{"sysfs", "ethtool", "pcie", "interrupts"};
  static_assert(kCollectors.size() == static_cast<std::size_t>(host::Collector::count));
  if (!state.fresh)
    out.add(port_metric("device_blocked_seconds"), {state.name}, to_seconds(state.blocked_for));
  if (!state.reading) return out.add(port_metric("collector_success"), {kCollectors[0], state.name}, 0);
  const DeviceReading& device = *state.reading;
  write_identity(device, out);
  for (std::size_t collector = 0; collector < kCollectors.size(); ++collector) {
    if (const auto success = device.collected[collector]) {
      out.add(port_metric("collector_success"), {kCollectors[collector], state.name},
              *success && state.fresh);
    }
  }
  if (!state.fresh) return;
  if (device.unreadable_counters > 0)
    out.add(port_metric("unreadable_counters"), {device.name}, device.unreadable_counters);
  for (const host::PortReading& port : device.ports) write_port(device.name, port, out);
  if (device.pcie) write_pcie(device.name, *device.pcie, out);
  if (device.interrupts) write_interrupts(device.name, *device.interrupts, out);
}

}  // namespace

std::span<const Metric> port_metrics() { return kPorts; }
std::span<const Metric> signal_metrics() { return kSignals; }
std::span<const Metric> netdev_metrics() { return kNetdevs; }
std::span<const Metric> pcie_metrics() { return kPcie; }
std::span<const Metric> interrupt_metrics() { return kInterrupts; }

void write_host(const HostState& host, Writer& out) {
  out.add(port_metric("devices"), {}, static_cast<double>(host.devices.size()));
  for (const DeviceState& device : host.devices) write_device(device, out);
}

}  // namespace rdmawatch::metrics
