// Between the card and the host: the PCIe path and interrupts.

#include <fmt/format.h>

#include <algorithm>

#include "exporter/diagnosis/rules.h"
#include "probes/ceiling/capacity.h"
#include "probes/ceiling/names.h"

namespace rdmawatch::diagnosis {
namespace {

using ceiling::pcie_name;
using diagnosis::raise;
using host::PcieLinkState;
using host::Signal;

// Fewer interrupts than this cost nothing wherever they land.
constexpr double kBusyInterruptsPerSecond = 1000;

Finding& raise(Findings& findings, Cause cause, Severity severity, const CardView& card,
               std::string summary) {
  return findings.emplace_back(
      Finding{cause, severity, card.assessment.devices.front(), {}, {}, std::move(summary)});
}

bool falls_short(const PcieLinkState& link, const PcieLinkState& of) {
  return link.generation < of.generation || link.lanes < of.lanes;
}

bool degraded(const host::PcieReading& pcie) {
  return std::ranges::any_of(pcie.links,
                             [&](const auto& link) { return ceiling::missed_state(pcie, link).has_value(); });
}

void describe_links(const host::PcieReading& pcie, Finding& finding) {
  for (const host::PcieLink& link : pcie.links) {
    const bool own = &link == &pcie.links.front();
    if (!link.current || (pcie.emulated_bridges && !own)) continue;
    std::string line = fmt::format("The link above {} {} runs at {}", own ? "the card at" : "the switch at",
                                   link.lower.address, pcie_name(*link.current));
    if (link.lower.capable)
      line += fmt::format("; the {} supports {}", own ? "card" : "switch", pcie_name(*link.lower.capable));
    if (link.lower.capable && link.upper && link.upper->capable && !pcie.emulated_bridges)
      line += fmt::format(" and the slot {}", pcie_name(*link.upper->capable));
    finding.evidence.push_back(line + '.');
  }
}

void describe_path(const host::PcieReading& pcie, Finding& finding) {
  describe_links(pcie, finding);
  const auto mps = pcie.links.front().lower.mps;
  finding.evidence.push_back(
      mps ? fmt::format("The maximum payload size is {} bytes.", *mps)
          : "The maximum payload size cannot be read without CAP_SYS_ADMIN; 256 is assumed.");
}

void pcie_link_degraded(const CardView& card, Findings& findings) {
  const PortView& view = *card.active.front();
  const host::PcieReading& pcie = *view.device.pcie;
  const auto link = std::ranges::find_if(
      pcie.links, [&](const auto& each) { return ceiling::missed_state(pcie, each).has_value(); });
  if (link == pcie.links.end()) return;
  const bool own = link == pcie.links.begin();
  Finding& finding =
      raise(findings, Cause::pcie_link_degraded, Severity::warning, card,
            fmt::format("The PCIe link {} {} trained at {}, although both its ends support {}.",
                        own ? "of" : "between the host and the switch above", card.assessment.devices.front(),
                        pcie_name(*link->current), pcie_name(*ceiling::missed_state(pcie, *link))));
  describe_links(pcie, finding);
  host::PcieReading repaired = pcie;
  for (host::PcieLink& each : repaired.links) {
    if (const auto state = ceiling::missed_state(pcie, each)) each.current = state;
  }
  const auto now = view.assessment.pcie();
  const auto then = one_way_pcie(capacity_with(view, repaired));
  if (now && then && *then > *now)
    finding.evidence.push_back(fmt::format("The path to memory carries {} and should carry {}.",
                                           format_bandwidth(*now), format_bandwidth(*then)));
  finding.advice = fmt::format(
      "Reseat {}, and check the slot's link speed and bifurcation in the BIOS. Some slots are wired with "
      "fewer lanes than they report; the board's manual says which.",
      own ? "the card and its riser" : "the riser or cable that feeds the switch");
}

// The card's capacity on a path that gives it all it supports, if the present one does not.
std::optional<ceiling::Capacity> in_best_slot(const PortView& view) {
  const host::PcieReading& pcie = *view.device.pcie;
  const host::PcieLink& own = pcie.links.front();
  if (!own.current || !own.lower.capable || !falls_short(*own.current, *own.lower.capable))
    return std::nullopt;
  host::PcieReading moved = pcie;
  moved.links.resize(1);
  moved.links.front().current = own.lower.capable;
  return capacity_with(view, moved);
}

std::string slot_advice(const PortView& view, Bandwidth wire, std::string_view otherwise) {
  if (degraded(*view.device.pcie)) return "Repair the degraded PCIe link first.";
  const auto better = in_best_slot(view);
  const auto pcie = better ? one_way_pcie(*better) : std::nullopt;
  if (!pcie) return fmt::format("Nothing is broken. {}", otherwise);
  return fmt::format("Nothing is broken. A {} slot would give about {}.",
                     pcie_name(*view.device.pcie->links.front().lower.capable),
                     format_bandwidth(std::min(wire, *pcie)));
}

bool pcie_bound(const RuleInput& input, const PortView& view, Findings& findings) {
  const auto wire = view.assessment.capacity.wire;
  const auto pcie = view.assessment.pcie();
  if (!wire || !pcie || *pcie >= *wire) return false;
  if (*pcie >= *wire * input.thresholds.pcie_share && !in_best_slot(view)) return false;
  Finding& finding =
      raise(findings, Cause::pcie_bound, Severity::info, view.id(),
            fmt::format("PCIe holds {} to {}, {} of the {} that its wire carries.", view.id().name(),
                        format_bandwidth(*pcie), format_share(*pcie / *wire), format_bandwidth(*wire)));
  describe_path(*view.device.pcie, finding);
  finding.advice = slot_advice(view, *wire, "This is the limit of the card and its path to memory.");
  return true;
}

void pcie_shared(const CardView& card, Findings& findings) {
  const PortView& view = *card.active.front();
  const auto wire = card.assessment.capacity.wire;
  const auto pcie = one_way_pcie(card.assessment.capacity);
  // Virtual functions of one card may well share a single wire.
  if (card.active.size() < 2 || view.device.pcie->virtual_function || !wire || !pcie || *wire <= *pcie)
    return;
  Finding& finding =
      raise(findings, Cause::pcie_shared, Severity::info, card,
            fmt::format(
                "The {} ports of {} share one PCIe link: together they reach {}, not the {} of their wires.",
                card.active.size(), fmt::join(card.assessment.devices, " and "), format_bandwidth(*pcie),
                format_bandwidth(*wire)));
  for (const PortView* port : card.active) {
    if (const auto alone = port->assessment.ceiling())
      finding.evidence.push_back(
          fmt::format("{} alone can reach {}.", port->id().name(), format_bandwidth(*alone)));
  }
  describe_path(*view.device.pcie, finding);
  finding.advice =
      slot_advice(view, *wire, "For full rate on every port at once, give each port its own card.");
}

// The functions of a card report the same link, so their counts are not added up.
Rise highest(const CardView& card, Signal signal) {
  Rise most;
  for (const PortView* view : card.active) {
    if (const Rise rise = view->rise(signal); rise.amount > most.amount) most = rise;
  }
  return most;
}

void pcie_errors(const RuleInput& input, const CardView& card, Findings& findings) {
  struct Source {
    Severity severity;
    std::string text;
  };
  std::vector<Source> sources;
  std::vector<std::string> addresses;
  const double limit = input.thresholds.pcie_errors_per_minute;
  for (const PortView* view : card.active) {
    for (const AerRise& aer : view->device_history.aer()) {
      if (std::ranges::find(addresses, aer.address) != addresses.end()) continue;
      addresses.push_back(aer.address);
      const auto add = [&](Severity severity, const Rise& rise, std::string_view what) {
        sources.push_back({severity, fmt::format("{} logged {}", aer.address, format_rise(rise, what))});
      };
      if (aer.fatal.recent) add(Severity::critical, aer.fatal, "fatal errors");
      if (aer.nonfatal.recent) add(Severity::warning, aer.nonfatal, "uncorrected errors");
      if (rises_at(aer.correctable, limit)) add(Severity::warning, aer.correctable, "corrected errors");
    }
  }
  if (const Rise signal = highest(card, Signal::pcie_signal_errors); rises_at(signal, limit))
    sources.push_back({Severity::warning, "the card counted " + format_rise(signal, "signal errors")});
  if (sources.empty()) return;
  const Source& worst = *std::ranges::max_element(sources, {}, &Source::severity);
  Finding& finding =
      raise(findings, Cause::pcie_errors, worst.severity, card,
            fmt::format("The PCIe path of {} has errors: {}.", card.assessment.devices.front(), worst.text));
  for (const Source& source : sources) {
    if (&source != &worst) finding.evidence.push_back(fmt::format("Also, {}.", source.text));
  }
  if (const auto& pcie = card.active.front()->device.pcie) describe_links(*pcie, finding);
  finding.advice =
      "Reseat the card and its riser, then try another slot to tell the card from the board. The kernel log "
      "names each kind of error.";
}

void pcie_stalled(const RuleInput& input, const CardView& card, Findings& findings) {
  const Rise stalls = highest(card, Signal::pcie_stalls);
  if (!stalls.recent || stalls.seconds < 1 || stalls.per_second() < input.thresholds.pcie_stall_share) return;
  const BothWays<double>& use = card.assessment.pcie_use;
  const auto busiest = std::max(use.receive, use.transmit);
  // A card that is given all that its link can carry has to wait.
  const bool full = busiest >= input.thresholds.peer_share;
  Finding& finding =
      raise(findings, Cause::pcie_stalled, full ? Severity::info : Severity::warning, card,
            fmt::format("{} waited on PCIe in {} of recent seconds.", card.assessment.devices.front(),
                        format_share(std::min(1.0, stalls.per_second()))));
  finding.evidence.push_back(format_rise(stalls, "stall events") +
                             "; each is a second with over 30% of waiting.");
  if (busiest)
    finding.evidence.push_back(fmt::format("Traffic uses {} of the PCIe link.", format_share(*busiest)));
  if (const auto& pcie = card.active.front()->device.pcie; pcie && !pcie->links.empty()) {
    if (pcie->links.front().lower.relaxed_ordering == false)
      finding.evidence.emplace_back("Relaxed ordering is off.");
    for (const host::PcieLink& link : pcie->links) {
      if (link.upper && link.upper->acs_redirect == true)
        finding.evidence.push_back(
            fmt::format("ACS on {} sends peer-to-peer traffic through the root.", link.upper->address));
    }
  }
  finding.advice =
      full ? "The PCIe link is full, so this is expected. Only a faster slot or less traffic ends it."
           : "The host takes data more slowly than the link allows. Check that buffers are on the "
             "card's NUMA node, then memory load, the IOMMU mode, relaxed ordering and ACS.";
}

void interrupts_misplaced(const RuleInput& input, const PortView& view, Findings& findings) {
  if (!view.device.interrupts) return;
  const InterruptRise rise = view.device_history.interrupts();
  if (!rise.total.recent || rise.total.per_second() < kBusyInterruptsPerSecond) return;
  const double remote = rise.remote_numa / rise.total.amount;
  const double crowded = rise.on_busiest_cpu / rise.total.amount;
  const host::InterruptReading& interrupts = *view.device.interrupts;
  const bool far = remote >= input.thresholds.interrupt_share;
  if (!far &&
      (crowded < input.thresholds.interrupt_share || interrupts.vectors < 2 || interrupts.host_cpus < 2))
    return;
  const std::string& name = view.id().device;
  Finding& finding = findings.emplace_back(Finding{Cause::interrupts_misplaced, Severity::info, name});
  finding.summary = far ? fmt::format("{} of the completion interrupts of {} land on another NUMA node.",
                                      format_share(remote), name)
                        : fmt::format("{} of the completion interrupts of {} land on CPU {}.",
                                      format_share(crowded), name, rise.busiest_cpu);
  finding.evidence.push_back(
      fmt::format("{}, on {} vectors.", format_rise(rise.total, "interrupts"), interrupts.vectors));
  if (view.device.pcie && view.device.pcie->numa_node)
    finding.evidence.push_back(fmt::format("The card is on NUMA node {}.", *view.device.pcie->numa_node));
  finding.advice =
      "Spread the vectors over the CPUs of the card's NUMA node (/proc/irq/N/smp_affinity_list), and have "
      "the "
      "application spread its completion queues over the vectors.";
}

}  // namespace

void judge_card(const RuleInput& input, const CardView& card, Findings& findings) {
  if (card.active.empty()) return;
  const auto has_path = [](const PortView* view) {
    return view->device.pcie && !view->device.pcie->links.empty();
  };
  if (std::ranges::all_of(card.active, has_path)) {
    pcie_link_degraded(card, findings);
    bool each_fits = true;
    for (const PortView* view : card.active) each_fits = !pcie_bound(input, *view, findings) && each_fits;
    if (each_fits) pcie_shared(card, findings);
  }
  pcie_errors(input, card, findings);
  pcie_stalled(input, card, findings);
  for (const PortView* view : card.active) interrupts_misplaced(input, *view, findings);
}

}  // namespace rdmawatch::diagnosis
