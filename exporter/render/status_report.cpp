#include "exporter/render/status_report.h"

#include <algorithm>

#include "exporter/render/off_or_blind.h"
#include "exporter/render/port_tables.h"
#include "probes/common/base/text.h"

namespace rdmawatch::render {
namespace {

using Notes = std::vector<std::string>;

// A report that is ok because nothing could be measured has to say so.
void note_skipped_probes(const Status& status, Notes& notes) {
  std::map<std::string, std::pair<int, std::string>> skips;
  for (const PortStatus& port : status.ports) {
    for (const ProbeStatus& probe : port.probes) {
      if (!port.is_up() || probe.result != Outcome::skipped) continue;
      auto& [count, first] = skips[probe.reason];
      if (count++ == 0) first = port.id.name() + (probe.detail.empty() ? "" : ": " + probe.detail);
    }
  }
  for (const auto& [reason, skip] : skips)
    notes.push_back(skip.first == 1 ? fmt::format("1 probe was skipped ({}), on {}", reason, skip.second)
                                    : fmt::format("{} probes were skipped ({}), the first on {}", skip.first,
                                                  reason, skip.second));
  for (const PeerState& peer : status.peers.chosen) {
    if (peer.reachable && peer.matched_ports == 0)
      notes.push_back(fmt::format("No port of {} matches one of ours, so it was not probed.", peer.name));
  }
}

// Notes on port data that is missing or unreliable, or that was learnt.
void note_port_caveats(const Status& status, Notes& notes) {
  std::map<std::string, std::vector<std::string>> by_problem;
  for (const PortStatus& port : status.ports) {
    const std::string name = port.id.name();
    if (std::ranges::any_of(port.probes, &ProbeStatus::above_bound))
      notes.push_back(name +
                      " measured more than its link can carry: it is a bond, or its rate is stated too low.");
    for (const NeighborStatus& end : port.neighbors) {
      if (end.problem.empty() || !port.is_up()) continue;
      const char* unknown = end.switch_name.empty() ? "The switch is" : "The switch's errors are";
      by_problem[fmt::format("{} not known, since {}", unknown, end.problem)].push_back(name);
    }
    // The class matters only on the way to a peer.
    if (const auto& chosen = port.probe_class;
        chosen &&
        std::ranges::any_of(port.probes, [](const ProbeStatus& probe) { return probe.peer != kLoopback; }))
      by_problem[fmt::format("Probes have traffic class {} and priority {}, because {}",
                             chosen->traffic_class, chosen->priority, chosen->reason)]
          .push_back(name);
    if (port.counting_queue_pairs)
      by_problem["Queue pairs are still being counted, so there may be more workloads"].push_back(name);
  }
  for (const auto& [problem, ports] : by_problem)
    notes.push_back(fmt::format("{}: {}.", problem, fmt::join(ports, ", ")));
}

void note_bypassed_uplinks(const Status& status, Notes& notes) {
  std::map<std::string, std::vector<std::string>> ports_by_note;
  for (const PortStatus& port : status.ports) {
    if (port.gpu_ceiling && port.expected && port.expected < port.wire_ceiling)
      ports_by_note[fmt::format("probes use host memory, and so test only {} of the wire. Traffic to a GPU "
                                "takes another way, and can reach {}",
                                percent(*port.expected / *port.wire_ceiling),
                                format_bandwidth(*std::min(port.gpu_ceiling, port.wire_ceiling)))]
          .push_back(port.id.name());
  }
  for (const auto& [note, ports] : ports_by_note)
    notes.push_back(fmt::format("On {}, {}.", fmt::join(ports, ", "), note));
}

void note_node_caveats(const Status& status, Notes& notes) {
  if (const auto hidden =
          std::ranges::count_if(status.hidden_functions, &host::HiddenFunction::virtual_function))
    notes.push_back(fmt::format(
        "Virtual functions that pods or virtual machines have, and that are not watched: {}.", hidden));
  if (!status.memory_problem.empty())
    notes.push_back(fmt::format("The node's memory: {}.", status.memory_problem));
  if (!status.silent_devices.empty()) {
    notes.push_back(fmt::format("No answer in time from {}; the kernel log may say why.",
                                fmt::join(status.silent_devices, ", ")));
  } else if (status.ports.empty()) {
    notes.emplace_back(
        "No RDMA port was found. Check that the driver is loaded, and the device filters and --path.sysfs.");
  }
}

// Findings that differ only in their subject, as on a host with eight like cards, share a card.
std::vector<Card> finding_cards(const Status& status) {
  std::vector<Findings> groups;
  std::map<std::tuple<Severity, std::string_view, std::string_view, Blame>, std::size_t> places;
  for (const Finding& finding : status.findings) {
    const auto [place, added] = places.try_emplace(
        {finding.severity, finding.cause_name(), finding.advice, finding.blame()}, groups.size());
    if (added) groups.emplace_back();
    groups[place->second].push_back(finding);
  }
  std::vector<Card> cards(groups.size());
  std::ranges::transform(groups, cards.begin(), [](const Findings& group) { return card_of(group); });
  return cards;
}

// "3 findings (1 critical, 2 info)"
std::string count_findings(const Status& status) {
  if (status.findings.empty()) return "no findings";
  std::vector<std::string> parts;
  for (const Severity severity : {Severity::critical, Severity::warning, Severity::info}) {
    const auto count = std::ranges::count_if(status.findings, [severity](const Finding& one) {
      return one.severity == severity && !one.silenced;
    });
    if (count > 0) parts.push_back(fmt::format("{} {}", count, name_of(severity)));
  }
  if (const long count = status.count_silenced(); count > 0)
    parts.push_back(fmt::format("{} silenced", count));
  return fmt::format("{} ({})", counted(status.findings.size(), "finding"), fmt::join(parts, ", "));
}

}  // namespace

Document status_document(const Status& status, bool detail) {
  Document document{status.node,
                    status.health,
                    fmt::format("{}{}{}, {}", status.ports_up_text(), status.node.empty() ? "" : " on ",
                                status.node, count_findings(status)),
                    {{.title = "Ports", .table = overview(status)}}};
  if (detail) {
    for (const auto table_of : {probe_table, gid_table, module_table, workload_table, gpu_table})
      document.sections.push_back({.table = table_of(status.ports)});
  }
  Notes notes;
  note_skipped_probes(status, notes);
  note_port_caveats(status, notes);
  note_bypassed_uplinks(status, notes);
  note_node_caveats(status, notes);
  Section& noted = document.sections.emplace_back();
  for (std::string& note : notes) noted.lines.push_back({"Note", std::move(note)});
  document.sections.push_back({.title = "Findings", .cards = finding_cards(status)});
  Section& off = document.sections.emplace_back(Section{.title = kOffOrBlind});
  for (std::string& line : off_or_blind(status)) off.lines.push_back({kBullet, std::move(line)});
  return document;
}

std::string check_report(const Status& status, bool colour, bool detail) {
  return as_text(status_document(status, detail), colour);
}

}  // namespace rdmawatch::render
