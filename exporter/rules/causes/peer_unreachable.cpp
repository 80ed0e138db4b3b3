#include <map>

#include "exporter/rules/input/known_errors.h"
#include "exporter/rules/input/wording.h"
#include "probes/passive/host/quirks.h"

namespace rdmawatch::diagnosis::rules {
namespace {

std::string_view path_advice(const PortView& view) {
  if (host::is_behind_security_group(view.device)) return kSecurityGroupAdvice;
  return view.port.link_layer == LinkLayer::ethernet
             ? "Check routes, VLANs and any filter on UDP port 4791."
             : "Check partition keys and the subnet manager's routes.";
}

Finding& raise_dead_path(const PortView& view, std::string_view peer, Severity severity, Findings& findings) {
  Finding& finding = raise(
      findings, Cause::peer_unreachable, severity, view.id(),
      fmt::format("The RDMA path from {} to {} fails, although the control channel works.", view.name, peer));
  finding.peer = peer;
  return finding;
}

// A port that has never reached the peer's port of the same name may be a front-end or NVSwitch management
// port. It counts as a dead rail only if a similar port does reach a peer, or if it is an EFA, which is
// always a rail and whose security group blocks all of them alike.
void never_reached(const RuleInput& input, const PortView& view, Findings& findings) {
  const bool routable = view.port.link_layer != LinkLayer::ethernet ||
                        (view.port.netdev && !view.port.netdev->addresses.empty());
  const auto like = std::ranges::find_if(input.ports, [&view](const PortView& other) {
    return other.is_like(view) && other.port.rate == view.port.rate &&
           other.health.count(PathState::dead) < std::ssize(other.health.peers);
  });
  if (!routable || (like == input.ports.end() && !host::is_behind_security_group(view.device))) return;
  for (const ProbeSeries& series : view.series) {
    if (series.key.probe != Probe::latency || series.last.reason != Reason::no_path) continue;
    Finding& finding = raise_dead_path(view, series.key.peer, Severity::warning, findings);
    finding.evidence.push_back(
        like == input.ports.end()
            ? "It has never worked."
            : fmt::format("It has never worked, while {} does reach a peer.", like->name));
    finding.advice = fmt::format(
        "{} If the two ports are not meant to be connected, give each its `fabric` in the configuration.",
        path_advice(view));
  }
}

struct Placed {
  Blame blame;
  std::string_view evidence;
  std::string_view advice;
};

// A port that reaches no peer looks the same whether its own link is dead or the spines are.
Placed place_the_outage(const RuleInput& input, const PortView& view) {
  const Snapshot& snapshot = input.snapshot;
  // `check` asks the peers only once, before it probes, so accept their reports from the last minute.
  TimePoint began = snapshot.taken - (snapshot.on_demand ? std::chrono::minutes(1) : Duration::zero());
  for (const ProbeSeries& series : view.series) {
    if (series.key.probe == Probe::latency && series.key.peer != kLoopback)
      began = std::min(began, series.failing_since.value_or(began));
  }
  constexpr std::string_view kAskTheFleet = "Run `rdmawatch fleet status` on all nodes.";
  if (const auto reached = snapshot.last_reached.find(view.id());
      reached != snapshot.last_reached.end() &&
      reached->second > std::max(began, snapshot.taken - input.thresholds.window))
    return {Blame::fabric, "Another node still reaches this port, so its link works.", kAskTheFleet};
  long witnesses = 0;
  for (const PeerState& peer : snapshot.peers.chosen) {
    const auto far = peer.counterparts.find(view.id());
    if (far == peer.counterparts.end() ||
        std::ranges::count(view.health.peers, peer.name,
                           [](const PathHealth& one) { return one.path->peer; }) == 0)
      continue;
    if (far->second.fails_with_others)
      return {Blame::fabric, "Its peers cannot reach all of their other peers either.", kAskTheFleet};
    witnesses += far->second.reached_others > began ? 1 : 0;
  }
  if (witnesses == std::ssize(view.health.peers))
    return {Blame::link, "Its peers still reach all of their other peers.",
            "So start at this port and its switch port."};
  return {Blame::unknown, "Whether its peers reach each other is not known.", kAskTheFleet};
}

void rdma_path_dead(const RuleInput& input, const PortView& view, const PathHealth& judged,
                    Findings& findings) {
  const PathComparison& all = view.health;
  const bool every = all.every_peer(PathState::dead);
  const bool meant_to_work = judged.path->has_worked || input.expectations.is_configured(view.id());
  Finding& finding = raise_dead_path(
      view, judged.path->peer, every && meant_to_work ? Severity::critical : Severity::warning, findings);
  finding.evidence.push_back(describe_result(judged.probe, *judged.path));
  std::string_view advice = "The fault may be at either end or between.";
  if (all.peers.size() > 1) {
    finding.evidence.push_back(fmt::format("{} of this port's {} peers cannot be reached.",
                                           all.count(PathState::dead), all.peers.size()));
    finding.blamed = Blame::peer;
    advice = "Other peers answer, so start at that peer.";
  }
  if (every) {
    const Placed placed = place_the_outage(input, view);
    finding.blamed = placed.blame;
    finding.evidence.emplace_back(placed.evidence);
    finding.blind = meant_to_work && input.inventory.role_of(view.id().device, view.id().port) == Role::rdma;
    advice = placed.advice;
  }
  all.add_loopback(finding);
  finding.advice = host::is_behind_security_group(view.device)
                       ? fmt::format("{} {}", path_advice(view), advice)
                       : fmt::format("{} {}", advice, path_advice(view));
}

// One channel serves every port, so this concerns the peer as a whole.
void control_channels(const RuleInput& input, Findings& findings) {
  const bool every = std::ranges::none_of(input.snapshot.peers.chosen, &PeerState::reachable);
  const auto unreachable = [&](std::string_view peer, std::string evidence) {
    findings.push_back(
        {Cause::peer_unreachable,
         Severity::warning,
         {},
         {},
         std::string(peer),
         fmt::format("The control channel to {} fails, so the RDMA path to it is untested.", peer),
         {std::move(evidence)},
         "Check that rdmawatch runs there with the same secret and a compatible version, and that "
         "no firewall blocks its TCP port.",
         every ? Blame::unknown : Blame::peer});
  };
  for (const PeerState& peer : input.snapshot.peers.chosen) {
    // A peer that is unreachable without a problem has not been contacted yet.
    if (!peer.reachable && !peer.problem.empty())
      unreachable(peer.name, fmt::format("{}: {}.", peer.address, peer.problem));
  }
  std::map<std::string_view, const ProbeResult*> newest;
  for (const ProbeSeries& series : input.snapshot.probes) {
    if (!series.last_run || series.key.peer == kLoopback) continue;
    const ProbeResult*& known = newest[series.key.peer];
    if (!known || series.last_run->ended > known->ended) known = &*series.last_run;
  }
  for (const auto& [peer, result] : newest) {
    if (on_control_channel(result->reason) &&
        input.snapshot.taken - result->ended <= input.thresholds.probe_age)
      unreachable(peer,
                  fmt::format("The last probe failed: {}, {}.", name_of(result->reason), result->detail));
  }
}

}  // namespace

void peer_unreachable(const RuleInput& input, Findings& findings) {
  for (const PortView& view : input.ports) {
    if (input.unused(view.id())) continue;
    for (const PathHealth& judged : view.health.peers) {
      if (judged.health == PathState::dead) rdma_path_dead(input, view, judged, findings);
    }
    never_reached(input, view, findings);
  }
  control_channels(input, findings);
}

void reported_peer_unreachable(const Reported& reported, Findings& findings) {
  if (!reported.log.unconnected || has(findings, Cause::gid_unusable)) return;
  findings.push_back(finding_from(
      reported.log.unconnected, Cause::peer_unreachable, "A queue pair could not be connected.",
      "On RoCE, check the GID index at both ends, then that each can ping the other's address from its own. "
      "On InfiniBand, check that both ports are active and share a partition key."));
}

}  // namespace rdmawatch::diagnosis::rules
