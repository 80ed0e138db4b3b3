#include <map>

#include "exporter/diagnosis/rules.h"

namespace rdmawatch::diagnosis::rules {
namespace {

void rdma_path_dead(const PortView& view, const PathHealth& judged, Findings& findings) {
  const PathComparison& all = view.health;
  const bool every = all.every_peer(Health::dead);
  Finding& finding =
      raise(findings, Cause::peer_unreachable, every ? Severity::critical : Severity::warning, view.id(),
            fmt::format("The RDMA path from {} to {} fails, although the control channel works.", view.name,
                        judged.path->peer));
  finding.peer = judged.path->peer;
  finding.evidence.push_back(describe_result(judged.probe, *judged.path));
  if (all.peers.size() > 1)
    finding.evidence.push_back(fmt::format("{} of this port's {} peers cannot be reached.",
                                           all.count(Health::dead), all.peers.size()));
  all.add_loopback(finding);
  finding.advice = fmt::format("{} {}",
                               every ? "Every peer fails, so start at this port and its switch port."
                               : all.peers.size() > 1 ? "Other peers answer, so start at that peer."
                                                      : "The fault may be at either end or between.",
                               view.port.link_layer == LinkLayer::ethernet
                                   ? "Check routes, VLANs and any filter on UDP port 4791."
                                   : "Check partition keys and the subnet manager's routes.");
}

// One channel serves every port, so this concerns the peer as a whole.
void control_channels(const RuleInput& input, Findings& findings) {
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
         "no firewall blocks its TCP port."});
  };
  for (const PeerState& peer : input.snapshot.peers.chosen) {
    // Without a problem it has not been asked yet.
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
    for (const PathHealth& judged : view.health.peers) {
      if (judged.health == Health::dead && !input.unused(view.id())) rdma_path_dead(view, judged, findings);
    }
  }
  control_channels(input, findings);
}

}  // namespace rdmawatch::diagnosis::rules
