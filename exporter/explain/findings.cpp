// Findings about the set-up and the measurement. The live rules need a history and so cannot run on
// a paste, but these use their causes and thresholds.

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "exporter/explain/answer.h"
#include "probes/ceiling/capacity.h"

namespace rdmawatch::explain {
namespace {

// From here up, one queue pair on one core is enough to fill most links.
constexpr std::uint64_t kBulk = 32768;
constexpr std::size_t kMostOfAKind = 8;

Finding& raise(Answer& answer, Cause cause, Severity severity, std::string summary, std::string advice) {
  return answer.findings.emplace_back(Finding{
      .cause = cause, .severity = severity, .summary = std::move(summary), .advice = std::move(advice)});
}

void place(Finding& finding, const Port* port) {
  if (port == nullptr) return;
  finding.device = port->device;
  finding.port = port->number;
}

bool raised(const Answer& answer, Cause cause) {
  return std::ranges::count(answer.findings, cause, &Finding::cause) > 0;
}

std::string would_give(const Question& question, const Change& change) {
  return fmt::format("With {}, expect {}.", change.what, format_rate(question, change.gives));
}

std::string_view loss_advice(const Question& question) {
  if (question.layer != LinkLayer::infiniband) return kFlowControlAdvice;
  return "Look for errors and congestion on each link of the path (ibqueryerrors), and try a direct cable.";
}

void port_down(const Question& question, Answer& answer) {
  // Beside a working port, one that is down is simply unused.
  if (!question.ports.active.empty() || question.ports.down.empty() || question.measured) return;
  const Port* port = question.ports.down.front();
  place(raise(answer, Cause::port_down, Severity::critical,
              fmt::format("No port is up: {} says that {} is down.", port->tool, name_of(*port)),
              "Check the cable and the port at its other end."),
        port);
}

void link_below_expected(const Question& question, Answer& answer) {
  constexpr std::string_view kAdvice =
      "Check that the cable is rated for that speed, then the speeds that are enabled at both ends.";
  const auto add = [&](const Port* port, Bandwidth rate, Bandwidth wanted, std::string_view why) {
    Finding& finding = raise(answer, Cause::link_below_expected, Severity::warning,
                             fmt::format("The link came up at {}, slower than the {} that {}.",
                                         question.link_name(rate), question.link_name(wanted), why),
                             std::string(kAdvice));
    finding.evidence.push_back(fmt::format("It carries {} after encoding, and should carry {}.",
                                           format_bandwidth(rate), format_bandwidth(wanted)));
    place(finding, port);
  };
  const auto wanted = missed_rate(question);
  if (wanted)
    add(question.ports.port, question.setup.wire->rate, *wanted,
        question.flags.expect_rate ? "is expected" : "both its ends support");
  // iblinkinfo marks such links anywhere in the fabric, and the path may cross them.
  const Port* other = nullptr;
  for (const Port* port : question.ports.active) {
    if (other == nullptr && port->rate && port->could_be > port->rate) other = port;
  }
  if (other != nullptr && !wanted) add(other, *other->rate, *other->could_be, "both its ends support");
}

void mtu_small(const Question& question, Answer& answer) {
  const auto change = larger_mtu(question);
  if (!change || question.setup.wire->mtu_assumed) return;
  const double share = answer.ceiling->overall.expected / change->gives;
  if (share >= kThresholds.mtu_share) return;
  place(raise(answer, Cause::mtu_small, Severity::info,
              fmt::format("An MTU of {} costs {} of the bandwidth.", question.setup.wire->mtu,
                          format_percent(1 - share)),
              would_give(question, *change)),
        question.ports.with_mtu);
}

void pcie_link_degraded(const Question& question, Answer& answer) {
  std::vector<std::string> reported;
  for (const Card* card : question.cards.all) {
    for (const host::PcieLink& link : card->reading.links) {
      const auto state = ceiling::missed_state(card->reading, link);
      if (!state || reported.size() >= kMostOfAKind || std::ranges::count(reported, link.lower.address) > 0)
        continue;
      reported.push_back(link.lower.address);
      Finding& finding =
          raise(answer, Cause::pcie_link_degraded, Severity::warning,
                fmt::format("The PCIe link between {} and {} trained at {}, although both support {}.",
                            link.lower.address, link.upper->address, ceiling::pcie_name(*link.current),
                            ceiling::pcie_name(*state)),
                "Reseat the card and its riser, and check the slot's speed and bifurcation in the BIOS.");
      finding.device = card->address;
      finding.evidence.push_back(fmt::format("It is on the path from {} to memory.", name_of(*card)));
    }
  }
}

// Whether the card is known to support more than its link runs at.
bool outgrows_slot(const Card* card) {
  if (card == nullptr) return false;
  const host::PcieLink& own = card->reading.links.front();
  return card->tool_warned ||
         (own.lower.capable && ceiling::common_link(*own.lower.capable, *own.current) != own.lower.capable);
}

bool slot_known(const Card& card) {
  const host::PcieLink& own = card.reading.links.front();
  return own.upper && own.upper->capable;
}

void note_unknown_slot(const Question& question, Answer& answer) {
  const Card* card = question.card();
  if (!outgrows_slot(card) || slot_known(*card)) return;
  const host::PcieLink& own = card->reading.links.front();
  const std::string runs = ceiling::pcie_name(*own.current);
  answer.notes.push_back(
      (own.lower.capable
           ? fmt::format("The card supports {} and runs at {}.", ceiling::pcie_name(*own.lower.capable), runs)
           : fmt::format(
                 "mlnx_tune says to check the BIOS whenever a card supports more than it runs at, here {}.",
                 runs)) +
      " That is a fault only if the slot supports more too; the whole of sudo lspci -vv would show it.");
}

std::string slot_advice(const Question& question, const Answer& answer) {
  if (repaired_path(question)) return "Repair the degraded PCIe link first.";
  std::string_view state = "Nothing is broken.";
  if (answer.verdict == Verdict::below_ceiling) state = "That is a limit, not a fault.";
  // Lost lanes are a common fault, and look just like a narrow slot.
  if (const Card* card = question.card(); card != nullptr && !slot_known(*card)) {
    const host::PcieLink& own = card->reading.links.front();
    if (own.lower.capable && own.current->lanes < own.lower.capable->lanes) {
      state = "Check how many lanes the slot is wired for; if it has more, reseat the card.";
    }
  }
  const auto slot = better_slot(question);
  return fmt::format("{} {}", state, slot ? would_give(question, *slot) : "Only another card can do more.");
}

void pcie_limits(const Question& question, Answer& answer) {
  const auto& wires = answer.ceiling->wire;
  const auto& pcie = answer.ceiling->pcie;
  if (!wires || !pcie || pcie->expected >= wires->expected || question.loopback) return;
  const int ports = question.setup.ports;
  const Bandwidth wire = wires->expected * (1.0 / ports);
  const std::string link = ceiling::pcie_name(question.setup.pcie->link);
  const std::string advice = slot_advice(question, answer);
  const bool bound = pcie->expected < wire * (outgrows_slot(question.card()) ? 1 : kThresholds.pcie_share);
  if (!bound && ports == 1) return;
  Finding& finding =
      bound
          ? raise(answer, Cause::pcie_bound, Severity::info,
                  fmt::format("PCIe {} holds the card to {}, {} of the {} that a port's wire carries.", link,
                              format_bandwidth(pcie->expected), format_percent(pcie->expected / wire),
                              format_bandwidth(wire)),
                  advice)
          : raise(
                answer, Cause::pcie_shared, Severity::info,
                fmt::format(
                    "The {} ports share one PCIe {} link: together they reach {}, not the {} of their wires.",
                    ports, link, format_bandwidth(pcie->expected), format_bandwidth(wires->expected)),
                advice);
  if (question.card() != nullptr) finding.device = question.card()->address;
  if (!bound)
    finding.evidence.push_back(
        fmt::format("One port alone can reach {}.", format_bandwidth(std::min(wire, pcie->expected))));
  if (question.setup.pcie->mps_assumed)
    finding.evidence.emplace_back("A max payload of 256 B is assumed; 128 B would give about a tenth less.");
}

void large_transfer_collapse(const Question& question, Answer& answer) {
  if (!question.runs.collapse) return;
  const auto& [fast, slow] = *question.runs.collapse;
  Finding& finding = raise(
      answer, Cause::large_transfer_collapse, Severity::warning,
      fmt::format("Large {}s collapse: {} at {}, but {} at {}.", name_of(question.setup.operation),
                  format_bandwidth(fast.rate), format_size(fast.size), format_bandwidth(slow.rate),
                  format_size(slow.size)),
      question.loopback ? "This is loopback, so look at the host: NUMA placement, the IOMMU and huge pages."
                        : std::string(loss_advice(question)));
  finding.device = question.runs.run->device;
  finding.evidence.emplace_back("The smaller size shows that the card and its slot can carry more.");
  if (raised(answer, Cause::receive_discards)) {
    finding.evidence.emplace_back(
        "The port discarded packets meanwhile: long bursts overflow a buffer, and each loss is sent again.");
  }
}

// A slower link or slot whose ceiling is the measurement is a good lead.
void add_lookalikes(const Question& question, Finding& finding) {
  const auto matches = [&question](const ceiling::Setup& setup) {
    return std::abs(*question.measured / ceiling_for(question, setup).value().overall.expected - 1) < 0.04;
  };
  const auto links =
      question.layer == LinkLayer::ethernet
          ? std::vector<std::string_view>{"10GbE", "25GbE", "40GbE", "50GbE", "100GbE", "200GbE", "400GbE"}
          : std::vector<std::string_view>{"SDR", "DDR", "QDR", "FDR10", "FDR", "EDR", "HDR", "NDR"};
  for (const std::string_view name : links) {
    ceiling::Setup setup = question.setup;
    if (!setup.wire) break;
    setup.wire->rate = ceiling::parse_link(name).value().rate;
    if (matches(setup))
      finding.evidence.push_back(fmt::format(
          "It is just what {} carries: check the rate that each link on the path came up at.", name));
  }
  std::vector<std::string> slots;
  for (int generation = 2; generation <= 5; ++generation) {
    for (const int lanes : {4, 8, 16}) {
      ceiling::Setup setup = question.setup;
      setup.pcie = setup.pcie.value_or(ceiling::Pcie{});
      setup.pcie->link = {generation, lanes};
      if (matches(setup)) slots.push_back(ceiling::pcie_name(setup.pcie->link));
    }
  }
  if (!slots.empty())
    finding.evidence.push_back(fmt::format("It is just what PCIe {} carries: check the slots at both ends.",
                                           fmt::join(slots, " or ")));
}

void below_ceiling(const Question& question, Answer& answer) {
  if (answer.verdict != Verdict::below_ceiling) return;
  for (const Cause cause : {Cause::large_transfer_collapse, Cause::receive_discards, Cause::packet_loss,
                            Cause::physical_errors, Cause::pcie_stalled, Cause::pause_storm}) {
    if (raised(answer, cause)) return;
  }
  const Bandwidth expected = answer.ceiling->overall.expected;
  const double share = *question.measured / expected;
  const std::string figures = fmt::format("{} is {} of the {}", format_rate(question, *question.measured),
                                          format_percent(share), format_rate(question, expected));
  if (question.setup.size < kBulk) {
    raise(answer, Cause::below_ceiling, Severity::info,
          fmt::format("{} that {} allows, so {} bandwidth does not explain it.", figures,
                      answer.ceiling->limit == ceiling::Limit::wire ? "the wire" : "PCIe",
                      answer.ceiling->pcie ? "PCIe" : "the link's"),
          question.flags.inbound ? "The card's own packet rate is the likely limit. Only larger messages or "
                                   "another card will raise it."
                                 : "The card or the CPU is the likely limit. Try fewer transactions for each "
                                   "message (inline, unsignaled, in lists), "
                                   "and more queue pairs on more cores.");
    return;
  }
  Finding& finding = raise(answer, Cause::below_ceiling, Severity::warning,
                           figures + " expected, and nothing given explains it.", "");
  if (question.runs.run != nullptr) finding.device = question.runs.run->device;
  add_lookalikes(question, finding);
  if (question.runs.run != nullptr && question.runs.run->queue_pairs == 1 && expected.gbps() > 100) {
    finding.evidence.emplace_back("The run had one queue pair, which may not fill so fast a port: try -q 4.");
  }
  const bool like_loss = share < 0.25 && finding.evidence.empty() && !question.loopback;
  finding.advice = like_loss ? fmt::format(
                                   "A gap this wide usually comes from loss or congestion: paste a sweep "
                                   "(perftest -a), with ethtool -S before and after. {}",
                                   loss_advice(question))
                             : "Run the test in loopback at each end. If one is slow, check its slot, NUMA "
                               "placement and the IOMMU. If both are "
                               "fast, look at the path, with ethtool -S before and after the test.";
}

void posting_fills_pcie(const Question& question, Answer& answer) {
  if (answer.verdict != Verdict::at_ceiling || answer.ceiling->limit == ceiling::Limit::wire) return;
  const Way& used = *std::ranges::find(answer.ways, true, &Way::in_use);
  Finding& finding = raise(
      answer, Cause::pcie_bound, Severity::info,
      fmt::format("PCIe bandwidth explains {}: {} allows {} with this way of posting.",
                  format_rate(question, *question.measured), ceiling::pcie_name(question.setup.pcie->link),
                  format_rate(question, answer.ceiling->pcie->expected)),
      "Nothing is broken. Only a cheaper way of posting, or a faster slot, can do more.");
  finding.evidence.push_back(
      fmt::format("Each message of {} takes {:.0f} B of the link, in {:.3g} transactions.",
                  format_size(question.setup.size),
                  std::max(used.cost.bytes_to_card, used.cost.bytes_to_host), used.cost.transactions));
}

}  // namespace

void add_findings(const Question& question, Answer& answer) {
  port_down(question, answer);
  link_below_expected(question, answer);
  pcie_link_degraded(question, answer);
  note_unknown_slot(question, answer);
  large_transfer_collapse(question, answer);
  // Above the bound an input is wrong, and nothing follows from the ceiling.
  if (!answer.ceiling || answer.verdict == Verdict::above_bound) return;
  if (question.setup.size < kBulk) {
    posting_fills_pcie(question, answer);
  } else {
    pcie_limits(question, answer);
    mtu_small(question, answer);
  }
  below_ceiling(question, answer);
}

}  // namespace rdmawatch::explain
