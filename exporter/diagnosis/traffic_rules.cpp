// What happens to packets on the wire: errors, drops and congestion.

#include <fmt/format.h>

#include <algorithm>

#include "exporter/diagnosis/rules.h"

namespace rdmawatch::diagnosis {
namespace {

using host::Signal;

// Shares of a trickle, or of an instant, are noise.
constexpr double kLeastMarksPerSecond = 100;
constexpr double kLeastWaitTicksPerSecond = 1e5;
constexpr double kLeastSeconds = 1;

// Where packets are not counted, bytes give the fewest that there can have been.
double packets(const PortView& view, Signal counted, Signal bytes) {
  return std::max(view.rise(counted).amount, view.rise(bytes).amount / 4096);
}

double received(const PortView& view) {
  return packets(view, Signal::receive_packets, Signal::receive_bytes);
}
double sent(const PortView& view) { return packets(view, Signal::transmit_packets, Signal::transmit_bytes); }

bool drops_matter(const Thresholds& thresholds, const Rise& drops, double of_packets) {
  return rises_at(drops, thresholds.drops_per_minute) && drops.amount >= of_packets * thresholds.drop_share;
}

void add_rise(Finding& finding, const PortView& view, Signal signal, std::string_view what) {
  if (const Rise rise = view.rise(signal); rise.amount > 0)
    finding.evidence.push_back(format_rise(rise, what) + '.');
}

void add_packets(Finding& finding, const Rise& drops, double of_packets) {
  if (of_packets > drops.amount)
    finding.evidence.push_back(
        fmt::format("That is one for every {} packets.", format_count(of_packets / drops.amount)));
}

void physical_errors(const RuleInput& input, const PortView& view, Findings& findings) {
  const Rise errors = view.rise(Signal::physical_errors);
  if (!rises_at(errors, input.thresholds.physical_errors_per_minute)) return;
  Finding& finding = raise(findings, Cause::physical_errors, Severity::warning, view.id(),
                           fmt::format("{} receives damaged data: {}.", view.id().name(),
                                       format_rise(errors, "symbol, CRC or uncorrected FEC errors")));
  finding.evidence.emplace_back("Errors that FEC corrected are not counted.");
  if (const auto rate = view.assessment.line_rate)
    finding.evidence.push_back(
        fmt::format("That is {:.0e} errors for each bit.", errors.per_second() / (rate->gbps() * 1e9)));
  finding.advice =
      "Clean and reseat the cable at both ends, then swap the cable and the transceivers one at a time. "
      "Check "
      "that both ends use the same FEC mode.";
}

void receive_discards(const RuleInput& input, const PortView& view, Findings& findings) {
  const Rise discards = view.rise(Signal::receive_discards);
  if (!drops_matter(input.thresholds, discards, received(view))) return;
  Finding& finding = raise(findings, Cause::receive_discards, Severity::warning, view.id(),
                           fmt::format("The receive buffer of {} overflows: it discarded {}.",
                                       view.id().name(), format_rise(discards, "packets")));
  add_packets(finding, discards, received(view));
  // Discards say that a buffer filled, not whose fault that is. Only PCIe evidence points at the host.
  const auto wire = view.assessment.capacity.wire;
  const auto pcie = view.assessment.pcie();
  std::string_view first;
  if (const Rise stalls = view.rise(Signal::pcie_stalls); stalls.amount > 0) {
    finding.evidence.push_back(
        fmt::format("The card also waits on PCIe: {}.", format_rise(stalls, "stall events")));
    first = "The host does not drain the card fast enough: check NUMA placement and memory load. ";
  } else if (wire && pcie && *pcie < *wire * input.thresholds.pcie_share) {
    finding.evidence.push_back(fmt::format("The wire delivers {} and PCIe takes only {}.",
                                           format_bandwidth(*wire), format_bandwidth(*pcie)));
    first = "Bursts at line rate outrun this card's PCIe link, so it needs flow control. ";
  } else {
    finding.evidence.emplace_back("Nothing points at the host: discards alone do not show that it is slow.");
  }
  finding.advice = fmt::format("{}{}", first, flow_control_advice(input, view));
}

// Rounds are minutes apart, so a probe's own loss stands until that probe runs again.
void packet_loss(const RuleInput& input, const PortView& view, Findings& findings) {
  const Rise loss = view.rise(Signal::loss);
  const double all = sent(view) + received(view);
  double in_probe = 0;
  std::string probe;
  for (const Path& path : view.paths) {
    for (const Probe kind : all_probes()) {
      const ProbeResult* result = path[kind];
      // A path that is dead retransmits too, but that is another finding.
      if (!result || !result->figures || result->counters.loss <= in_probe) continue;
      in_probe = *result->counters.loss;
      probe = format_probe(kind, path);
    }
  }
  const bool now = drops_matter(input.thresholds, loss, all);
  if (!now && in_probe < std::max(2.0, input.thresholds.drops_per_minute)) return;
  constexpr std::string_view kWhat = "sequence errors, timeouts and retransmissions";
  Finding& finding =
      raise(findings, Cause::packet_loss, Severity::warning, view.id(),
            fmt::format("{} loses packets: {}.", view.id().name(),
                        now ? format_rise(loss, kWhat)
                            : fmt::format("{} {} in one probe", format_count(in_probe), kWhat)));
  if (now) add_packets(finding, loss, all);
  if (in_probe > 0)
    finding.evidence.push_back(
        fmt::format("{} of them came during the last {}.", format_count(in_probe), probe));
  for (const Path& path : view.paths) {
    if (const ProbeResult* latency = path[Probe::latency]; latency && latency->outcome() == Outcome::failed)
      finding.evidence.push_back(
          fmt::format("The {} fails, and its retries count here too.", format_probe(Probe::latency, path)));
  }
  if (const auto discards = view.history.rise(Signal::receive_discards); !discards) {
    finding.evidence.emplace_back(
        "This port has no count of discards, so where the packets go is not known.");
  } else if (discards->amount > 0) {
    finding.evidence.push_back(fmt::format("This port discarded {}.", format_rise(*discards, "packets")));
  } else {
    finding.evidence.emplace_back(
        "This port has discarded nothing lately, so its own buffer is not the cause.");
  }
  add_rise(finding, view, Signal::physical_errors, "physical errors");
  if (rises_at(view.rise(Signal::physical_errors), input.thresholds.physical_errors_per_minute)) {
    finding.advice = "The link damages packets, which is enough to explain this: repair it first.";
  } else {
    finding.advice = flow_control_advice(input, view);
  }
}

// A sender that outruns its receiver is rightly paused, and our own probes are such senders.
double paused_by_probes(const RuleInput& input, const PortView& view) {
  double seconds = 0;
  for (const Path& path : view.paths) {
    for (const ProbeResult* result : path.results) {
      if (result && result->figures &&
          to_seconds(view.device.taken - result->ended) < view.history.window_seconds() &&
          share_of_expected(*result).value_or(1) >= input.thresholds.peer_share)
        seconds += result->counters.pause_seconds.value_or(0);
    }
  }
  return seconds;
}

bool pauses(const RuleInput& input, const PortView& view, Findings& findings) {
  const Rise by_switch = view.rise(Signal::receive_pause_seconds);
  const Rise by_port = view.rise(Signal::transmit_pause_seconds);
  const bool storm_counted = view.rise(Signal::pause_storms).recent;
  if (!by_switch.recent && !by_port.recent && !storm_counted) return false;
  const auto share_of = [&, own = paused_by_probes(input, view)](const Rise& rise) {
    return rise.recent && rise.seconds >= kLeastSeconds
               ? std::clamp((rise.amount - own) / rise.seconds, 0.0, 1.0)
               : 0;
  };
  // Vendors count storms of either direction, so the pause times decide.
  const bool outgoing = share_of(by_port) >= share_of(by_switch);
  const double share = share_of(outgoing ? by_port : by_switch);
  const bool storm = storm_counted || (share > 0 && share >= input.thresholds.pause_storm_share);
  if (!storm && (share == 0 || share < input.thresholds.pause_share)) return false;

  const std::string name = view.id().name();
  std::string summary =
      fmt::format("{} {} {} of the time.", name, outgoing ? "pauses the switch" : "is paused by the switch",
                  format_share(share));
  if (storm_counted)
    summary = fmt::format("{} is caught in unbroken pauses: {}.", name,
                          format_rise(view.rise(Signal::pause_storms), "pause storm events"));
  Finding& finding = raise(findings, storm ? Cause::pause_storm : Cause::congestion,
                           storm ? Severity::critical : Severity::warning, view.id(), std::move(summary));
  finding.evidence.push_back(
      fmt::format("In {:.1f} s it was paused for {:.2f} s and paused the switch for {:.2f} s.",
                  view.history.window_seconds(), by_switch.amount, by_port.amount));
  add_rise(finding, view, Signal::pcie_stalls, "PCIe stall events");
  if (outgoing) {
    finding.advice =
        storm ? "This host has stopped taking data, and its pauses spread through the fabric. Drain "
                "it, look in the kernel log, and turn on the switch's PFC watchdog."
              : "This host takes data more slowly than it arrives. Check the PCIe findings, NUMA "
                "placement and memory load.";
  } else {
    finding.advice =
        storm ? "The cause is beyond this port: follow the pause counters from switch to switch to "
                "the receiver that has stalled, and turn on the PFC watchdog."
              : "The congestion is in the fabric or at a receiver. Look for many senders to one port "
                "or an overloaded uplink, and check that ECN marks before PFC pauses.";
  }
  return true;
}

// Congestion control at work drops nothing and is no reason to drain a node, so these are info.
void congestion_signals(const RuleInput& input, const PortView& view, Findings& findings) {
  struct Source {
    Signal signal;
    bool inbound;
    std::string_view what;
  };
  constexpr std::array kSources{Source{Signal::ecn_marked, true, "ECN-marked packets"},
                                Source{Signal::cnp_sent, true, "CNPs sent"},
                                Source{Signal::cnp_handled, false, "CNPs handled"},
                                Source{Signal::transmit_wait, false, "ticks of port_xmit_wait"}};
  Finding* finding = nullptr;
  for (const auto& [signal, inbound, what] : kSources) {
    const Rise rise = view.rise(signal);
    const bool waiting = signal == Signal::transmit_wait;
    const double of_packets = inbound ? received(view) : sent(view);
    if (!rise.recent || rise.per_second() < (waiting ? kLeastWaitTicksPerSecond : kLeastMarksPerSecond) ||
        rise.amount <
            of_packets * (waiting ? input.thresholds.wait_ticks_per_packet : input.thresholds.marked_share))
      continue;
    if (!finding) {
      finding = &raise(findings, Cause::congestion, Severity::info, view.id(),
                       fmt::format("Traffic {} {} meets congestion: {}.", inbound ? "to" : "from",
                                   view.id().name(), format_rise(rise, what)));
      finding->advice =
          "Flow control is slowing the senders, as it should. If jobs are slow, look for many senders to one "
          "port, an overloaded uplink or uneven routing.";
    }
    finding->evidence.push_back(fmt::format("{} {} for {} packets {}.", format_count(rise.amount), what,
                                            format_count(of_packets), inbound ? "received" : "sent"));
  }
}

}  // namespace

std::string flow_control_advice(const RuleInput& input, const PortView& view) {
  if (view.port.link_layer != LinkLayer::ethernet)
    return "InfiniBand does not drop for lack of buffers unless a port stalls: look for physical errors and "
           "discards along the path (`ibqueryerrors`).";
  constexpr std::string_view kSwitches = "the drop counters and buffers of the switches on the path";
  const auto& netdev = view.port.netdev;
  if (!netdev || !netdev->pfc_priorities)
    return fmt::format(
        "Whether PFC is on could not be read. Check flow control (PFC and ECN) at both ends, and {}.",
        kSwitches);
  // The traffic class holds the DSCP in its upper six bits.
  const int priority = netdev->dscp_priority
                           ? netdev->dscp_priority->at((input.expectations.traffic_class >> 2) & 63) & 7
                           : input.expectations.service_level & 7;
  std::vector<int> lossless;
  for (int each = 0; each < 8; ++each) {
    if ((*netdev->pfc_priorities >> each) & 1) lossless.push_back(each);
  }
  if (std::ranges::find(lossless, priority) != lossless.end())
    return fmt::format(
        "PFC is on for priority {}, the one in use. Check that every switch on the path puts this "
        "traffic in that priority and has flow control and enough headroom for it.",
        priority);
  if (!lossless.empty())
    return fmt::format(
        "PFC is off for priority {}, the one in use, and on for {}. Give applications and probes "
        "the traffic class or service level that has flow control, and check {}.",
        priority, fmt::join(lossless, ", "), kSwitches);
  if (netdev->global_pause == true)
    return "PFC is off, but global pause is on. Check that every switch on the path has flow control on too, "
           "and look at its drop counters.";
  return fmt::format(
      "PFC is off on {}. Turn on flow control (PFC, with ECN) for priority {} at both ends and on "
      "every switch between, or check that a lossy fabric has ECN and deep enough buffers.",
      netdev->name, priority);
}

void judge_traffic(const RuleInput& input, const PortView& view, Findings& findings) {
  physical_errors(input, view, findings);
  receive_discards(input, view, findings);
  packet_loss(input, view, findings);
  if (!pauses(input, view, findings)) congestion_signals(input, view, findings);
}

}  // namespace rdmawatch::diagnosis
