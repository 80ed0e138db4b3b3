#include "exporter/fleet/test/verdict.h"

#include <fmt/format.h>

#include <algorithm>

#include "exporter/fleet/localise/outages.h"
#include "exporter/fleet/test/faults.h"
#include "probes/common/base/text.h"

namespace rdmawatch::acceptance {
namespace {

std::map<End, PortSummary> summarise_ports(const Record& record) {
  std::map<End, PortSummary> ports;
  for (std::size_t index = 0; index < record.nodes.size(); ++index) {
    const TestedNode& node = record.nodes[index];
    for (const peer::PortState& port : node.ports) ports[{index, port.id}].ceiling = ceiling_of(port);
    if (!node.afterwards) continue;
    for (const peer::PortState& port : node.afterwards->ports) {
      if (node.port(port.id) != nullptr) ports[{index, port.id}].errors = port.errors;
    }
  }
  for (const Transfer& transfer : record.transfers) {
    if (transfer.stage != Stage::alone || transfer.result.failure) continue;
    PortSummary& near = ports[transfer.ends.first];
    PortSummary& far = ports[transfer.ends.second];
    if (const auto trip = transfer.result.round_trip) {
      for (PortSummary* port : {&near, &far})
        port->round_trip = std::min(port->round_trip.value_or(*trip), *trip);
    }
    if (!is_large(transfer.probe)) continue;
    auto& sent = (transfer.probe == Probe::read ? far : near).best.sent;
    auto& received = (transfer.probe == Probe::read ? near : far).best.received;
    sent = std::max(sent, transfer.result.rate);
    received = std::max(received, transfer.result.rate);
  }
  return ports;
}

localise::Evidence evidence_of(const Record& record) {
  localise::Evidence evidence;
  record.flows.add_to(evidence, record.nodes);
  for (const TestedNode& node : record.nodes) {
    for (const peer::PortState& port : node.ports) {
      if (port.cable)
        evidence.add_cable({node.name, port.id}, {port.cable->id, port.cable->name, port.cable->port});
    }
  }
  return evidence;
}

Finding loss_finding(const Suspect& suspect) {
  return test_finding(Cause::path_loss, suspect.port ? suspect.summary : "Path probes were lost there.",
                      "Look at the error counters and the light at both ends, then swap the cable.");
}

class VerdictBuilder {
 public:
  VerdictBuilder(const Record& record, const std::optional<Baseline>& baseline)
      : record_(record), baseline_(baseline), alone_(record), evidence_(evidence_of(record)) {
    for (std::size_t node = 0; node < record.nodes.size(); ++node) indices_[record.nodes[node].name] = node;
  }

  Verdict run() {
    verdict_.ports = summarise_ports(record_);
    faults_ = port_faults(alone_, verdict_.ports, baseline_);
    const std::vector<Suspect> located = localise::localise(evidence_);
    for (const Suspect& suspect : located) {
      if (suspect.port)
        faults_.try_emplace(end_of(suspect), PortFault{"loses packets"})
            .first->second.causes.push_back(loss_finding(suspect));
    }
    std::set<End> named;
    for (const auto& [end, fault] : faults_) named.insert(end);

    add_port_suspects();
    for (const Suspect& suspect : located) {
      if (!suspect.port) verdict_.suspects.emplace_back(suspect).causes = {loss_finding(suspect)};
    }
    std::ranges::move(shared_faults(alone_, named, located), std::back_inserter(verdict_.suspects));
    std::ranges::stable_partition(verdict_.suspects,
                                  [](const Suspect& one) { return one.severity == Health::critical; });
    add_silent_nodes();
    verdict_.untested = untested_in(alone_, named);
    add_notes();
    conclude();
    return std::move(verdict_);
  }

 private:
  End end_of(const Suspect& suspect) const {
    return {indices_.at(suspect.node), suspect.port.value_or(PortId())};
  }

  void add_port_suspects() {
    std::vector<Suspect> suspects;
    Health worst = Health::warning;
    for (const auto& [end, fault] : faults_) {
      const std::string& name = record_.nodes[end.node].name;
      Suspect suspect = end.port.device.empty() ? Suspect{.kind = "node", .summary = name, .node = name}
                                                : localise::suspect_port(evidence_, {name, end.port});
      suspect.summary += fmt::format(" {}.", fault.predicate);
      suspect.affected = {name};
      suspects.push_back(std::move(suspect));
      worst = std::max(worst, fault.severity);
    }
    localise::blame_shared_switches(evidence_, suspects);
    for (Suspect& suspect : suspects) {
      suspect.severity = worst;
      if (!suspect.node.empty()) {
        const auto fault = suspect.port ? faults_.find(end_of(suspect))
                                        : faults_.lower_bound({indices_.at(suspect.node), {"", 0}});
        suspect.severity = fault->second.severity;
        suspect.causes = fault->second.causes;
        for (Finding& cause : suspect.causes) {
          cause.device = fault->first.port.device;
          cause.port = suspect.port ? std::optional(suspect.port->port) : std::nullopt;
        }
      }
      verdict_.suspects.push_back(std::move(suspect));
    }
  }

  // If no node answers, the trouble is more likely on the machine that runs the test.
  void add_silent_nodes() {
    const auto is_silent = [](const TestedNode& node) {
      return node.problem && node.problem->reason == Reason::control_channel;
    };
    if (std::ranges::all_of(record_.nodes, is_silent)) return;
    for (const TestedNode& node : record_.nodes) {
      if (!is_silent(node)) continue;
      verdict_.suspects.push_back(
          {.kind = "node",
           .summary = fmt::format("{} does not answer: {}.", node.name, node.problem->detail),
           .node = node.name,
           .affected = {node.name},
           .severity = Health::unknown});
    }
  }

  void add_notes() {
    std::vector<PairResult> together = pair_results_of(record_, Stage::all_rails);
    if (const auto best = excuse_by_design(together, record_.plan))
      verdict_.notes.push_back(
          fmt::format("With all rails at once, even the best pair of nodes reaches {} of the ceilings, so "
                      "nodes are compared with it. That is normal "
                      "where cards share a PCIe uplink, as on A100 nodes; otherwise look at memory bandwidth "
                      "and the IOMMU.",
                      format_share(*best)));
    std::set<End> without_paths;
    for (const auto& [end, port_result] : alone_.port_results) {
      if (port_result.passed) without_paths.insert(end);
    }
    const std::set<End> passed = without_paths;
    for (const Transfer& transfer : record_.transfers) {
      if (transfer.packets.sent == 0) continue;
      without_paths.erase(transfer.ends.first);
      without_paths.erase(transfer.ends.second);
    }
    if (!without_paths.empty())
      verdict_.notes.push_back(fmt::format(
          "Ports that sent no path probes, so that a lossy link may go unnamed: {}.", without_paths.size()));
    if (!baseline_) return;
    const auto unknown = std::ranges::count_if(passed, [this](const End& end) {
      return !baseline_->ports.contains({record_.nodes[end.node].name, end.port});
    });
    if (unknown > 0)
      verdict_.notes.push_back(fmt::format("Ports that are not in the baseline: {}.", unknown));
    if (unknown < std::ssize(passed)) return;
    for (const End& end : passed)
      verdict_.untested.push_back(
          {end.node, end.port, Stage::alone, {Reason::unsupported, "the baseline is of other nodes"}});
  }

  void conclude() {
    for (auto& [end, port] : verdict_.ports) port.status = alone_.passed(end) ? Health::ok : Health::unknown;
    for (const Untested& untested : verdict_.untested) {
      for (const peer::PortState& port : record_.nodes[untested.node].ports) {
        if (untested.port.value_or(port.id) == port.id)
          verdict_.ports[{untested.node, port.id}].status = Health::unknown;
      }
    }
    for (const auto& [end, fault] : faults_) {
      if (!end.port.device.empty()) verdict_.ports[end].status = fault.severity;
    }
    const auto any_is = [this](Health status) {
      return std::ranges::count(verdict_.suspects, status, &Suspect::severity) > 0;
    };
    const bool whole = verdict_.untested.empty() && !record_.interrupted;
    verdict_.status = any_is(Health::critical)  ? Health::critical
                      : any_is(Health::warning) ? Health::warning
                      : whole                   ? Health::ok
                                                : Health::unknown;
    const std::size_t suspects = verdict_.suspects.size();
    const auto out = std::ranges::count_if(verdict_.untested, [](const Untested& one) { return !one.port; });
    verdict_.headline = fmt::format(
        "{}{} of {} ports passed, on {} of {} nodes; {} suspect{}; {} in {}",
        record_.interrupted ? "interrupted; " : "",
        std::ranges::count(verdict_.ports, Health::ok, [](const auto& entry) { return entry.second.status; }),
        verdict_.ports.size(), std::ssize(record_.nodes) - out, record_.nodes.size(),
        suspects == 0 ? "no" : std::to_string(suspects), suspects > 1 ? "s" : "",
        counted(record_.rounds, "round"), format_age(record_.elapsed));
  }

  const Record& record_;
  const std::optional<Baseline>& baseline_;
  FirstStage alone_;
  localise::Evidence evidence_;
  std::map<std::string, std::size_t> indices_;
  std::map<End, PortFault> faults_;
  Verdict verdict_;
};

}  // namespace

std::optional<double> PortSummary::share() const {
  if (!best.sent || !best.received || ceiling <= Bandwidth()) return std::nullopt;
  return std::min(*best.sent, *best.received) / *ceiling;
}

Verdict judge(const Record& record, const std::optional<Baseline>& baseline) {
  return VerdictBuilder(record, baseline).run();
}

}  // namespace rdmawatch::acceptance
