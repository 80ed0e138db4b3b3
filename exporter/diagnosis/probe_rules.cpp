// What the probes found, and where comparing them points.

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "exporter/diagnosis/rules.h"

namespace rdmawatch::diagnosis {
namespace {

bool on_control_channel(Reason reason) {
  return reason == Reason::control_channel || reason == Reason::authentication || reason == Reason::protocol;
}

bool got_no_answer(const ProbeResult* result) { return result && result->got_no_answer(); }

std::string describe(Probe probe, const Path& path) {
  const ProbeResult& result = *path[probe];
  const std::string start = "The " + format_probe(probe, path);
  if (!result.figures)
    return fmt::format("{} failed: {}{}{}.", start, name_of(result.reason), result.detail.empty() ? "" : ", ",
                       result.detail);
  if (!has_bandwidth(probe)) return start + " succeeded.";
  const std::string reached =
      fmt::format("{} reached {}", start, format_bandwidth(result.figures->bandwidth));
  const auto share = share_of_expected(result);
  // Loopback can pass the line rate many times over.
  if (!share || (path.loopback() && *share > 1)) return reached + '.';
  return fmt::format("{}, {} of the expected {}.", reached, format_share(*share),
                     format_bandwidth(*result.figures->expected));
}

void add_counters(const ProbeResult& result, Finding& finding) {
  const auto add = [&](const CounterRise& rise, std::string_view end) {
    if (rise.loss > 0.0)
      finding.evidence.push_back(
          fmt::format("Meanwhile {} counted {} loss events.", end, format_count(*rise.loss)));
    if (rise.discards > 0.0)
      finding.evidence.push_back(
          fmt::format("Meanwhile {} discarded {} packets.", end, format_count(*rise.discards)));
    if (rise.pause_seconds > 0.0)
      finding.evidence.push_back(fmt::format("Meanwhile {} saw {} of pauses.", end,
                                             format_duration(from_seconds(*rise.pause_seconds))));
  };
  add(result.counters, "this port");
  if (result.remote) add(result.remote->counters, "the peer's " + result.remote->port.name());
}

enum class Health { unknown, fine, slow, collapsed, dead };

struct Verdict {
  const Path* path = nullptr;
  Health health = Health::unknown;
  Probe probe = Probe::latency;    // the one that shows it
  Probe witness = Probe::latency;  // for a collapse, the smaller one that did well
};

// Compares a result with the smaller probes of its own round, which ran just before it. If one of those
// has run again since, a new round is under way and the two cannot be compared.
Verdict judge_result(const Thresholds& thresholds, const Path& path, Probe probe) {
  const ProbeResult& result = *path[probe];
  std::optional<Probe> witness;
  bool overtaken = false;
  for (const Probe smaller : all_probes()) {
    if (!runs_before(smaller, probe) || !is_bulk(smaller) || is_large(smaller) || !path[smaller] ||
        !path[smaller]->figures)
      continue;
    if (path[smaller]->ended > result.ended) {
      overtaken = true;
    } else if (has_bandwidth(probe)) {
      witness = smaller;
    }
  }
  if (got_no_answer(&result) && !path.loopback()) {
    if (witness) return {&path, Health::collapsed, probe, *witness};
    return {&path, overtaken ? Health::unknown : Health::dead, probe};
  }
  if (!result.figures) return {&path};
  const auto share = share_of_expected(result);
  if (share >= least_share(thresholds, path.peer)) return {&path, Health::fine, probe};
  // Writes run the other way, where the path may simply be slower.
  if (const ProbeResult* small = path[Probe::read_small];
      probe == Probe::read && !path.loopback() && small && small->figures &&
      result.figures->bandwidth < small->figures->bandwidth * thresholds.collapse_share)
    return {&path, witness == Probe::read_small ? Health::collapsed : Health::unknown, probe,
            Probe::read_small};
  return {&path, share ? Health::slow : Health::unknown, probe};
}

Verdict judge_path(const Thresholds& thresholds, const Path& path) {
  if (!path.loopback() && got_no_answer(path[Probe::latency])) return {&path, Health::dead};
  Verdict worst{&path};
  for (const Probe probe : all_probes()) {
    if (!is_bulk(probe) || !path[probe]) continue;
    const Verdict verdict = judge_result(thresholds, path, probe);
    const bool slower = verdict.health == Health::slow && worst.health == Health::slow &&
                        share_of_expected(*path[probe]) < share_of_expected(*path[worst.probe]);
    if (verdict.health > worst.health || slower) worst = verdict;
  }
  return worst;
}

// A port's verdicts side by side.
struct Comparison {
  Verdict loopback;
  std::vector<Verdict> peers;

  long count(Health health) const { return std::ranges::count(peers, health, &Verdict::health); }
  bool every_peer(Health health) const { return peers.size() > 1 && count(health) == std::ssize(peers); }
  void add_loopback(Finding& finding) const {
    if (loopback.health == Health::fine)
      finding.evidence.push_back(describe(loopback.probe, *loopback.path) + " Loopback is fine.");
  }
};

void probe_failed(const PortView& view, const Path& path, Findings& findings) {
  std::optional<Probe> worst;
  for (const Probe probe : all_probes()) {
    const ProbeResult* result = path[probe];
    if (!result || result->outcome() != Outcome::failed) continue;
    if (!path.loopback() && (got_no_answer(result) || on_control_channel(result->reason))) continue;
    if (!worst || result->reason == Reason::data_mismatch) worst = probe;
  }
  if (!worst) return;
  const bool corrupt = path[*worst]->reason == Reason::data_mismatch;
  Finding& finding =
      raise(findings, Cause::probe_failed, corrupt ? Severity::critical : Severity::warning, view.id(),
            fmt::format("On {} the {} {}.", view.id().name(), format_probe(*worst, path),
                        corrupt ? "delivered wrong data" : "failed"));
  if (!path.loopback()) finding.peer = path.peer;
  finding.evidence.push_back(describe(*worst, path));
  if (corrupt) {
    finding.advice =
        "Drain the node: data is damaged where no checksum covers it. Look for memory and PCIe errors "
        "in the kernel log at each end, and replace the card if there are none.";
  } else {
    finding.advice = fmt::format(
        "{}Look in the kernel log for driver, firmware or IOMMU errors, and repeat it with `rdmawatch-load "
        "run`.",
        path.loopback() ? "Loopback stays inside the card, so the cable and the switch are not the cause. "
                        : "");
  }
}

void rdma_path_dead(const PortView& view, const Comparison& all, const Verdict& verdict, Findings& findings) {
  const bool every = all.every_peer(Health::dead);
  Finding& finding =
      raise(findings, Cause::peer_unreachable, every ? Severity::critical : Severity::warning, view.id(),
            fmt::format("The RDMA path from {} to {} fails, although the control channel works.",
                        view.id().name(), verdict.path->peer));
  finding.peer = verdict.path->peer;
  finding.evidence.push_back(describe(verdict.probe, *verdict.path));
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

void collapse(const RuleInput& input, const PortView& view, const Comparison& all, const Verdict& verdict,
              Findings& findings) {
  const Path& path = *verdict.path;
  const ProbeResult& large = *path[verdict.probe];
  Finding& finding = raise(
      findings, Cause::large_transfer_collapse, Severity::warning, view.id(),
      large.figures ? fmt::format("Large reads from {} to {} collapse to {}, while small ones run at {}.",
                                  path.peer, view.id().name(), format_bandwidth(large.figures->bandwidth),
                                  format_bandwidth(path[verdict.witness]->figures->bandwidth))
                    : fmt::format("Large transfers between {} and {} fail, while small ones get through.",
                                  view.id().name(), path.peer));
  finding.peer = path.peer;
  finding.evidence.push_back(describe(verdict.probe, path));
  add_counters(large, finding);
  finding.evidence.push_back(describe(verdict.witness, path));
  if (verdict.probe == Probe::read && path[Probe::write])
    finding.evidence.push_back(describe(Probe::write, path));
  all.add_loopback(finding);
  finding.advice =
      fmt::format("{} {}",
                  verdict.witness == Probe::read_small
                      ? "Long bursts overflow a buffer: look at flow control on the path."
                      : "Only tiny packets pass: check that every switch on the path takes this port's MTU.",
                  flow_control_advice(input, view));
}

void below_ceiling(const PortView& view, const Comparison& all, Findings& findings) {
  const auto slow = [&](const Verdict& verdict, std::string_view with, std::string_view advice) -> Finding& {
    const ProbeResult& result = *(*verdict.path)[verdict.probe];
    Finding& finding = raise(
        findings, Cause::below_ceiling, Severity::warning, view.id(),
        fmt::format("{} reaches {} {}, {} of the expected {}.", view.id().name(),
                    format_bandwidth(result.figures->bandwidth), with,
                    format_share(*share_of_expected(result)), format_bandwidth(*result.figures->expected)));
    finding.evidence.push_back(describe(verdict.probe, *verdict.path));
    add_counters(result, finding);
    for (const Verdict& other : all.peers) {
      if (&other != &verdict && (other.health == Health::slow || other.health == Health::fine))
        finding.evidence.push_back(describe(other.probe, *other.path));
    }
    all.add_loopback(finding);
    finding.advice = advice;
    return finding;
  };
  if (all.loopback.health == Health::slow) {
    slow(all.loopback, "in loopback",
         "Loopback stays inside the card, so look at this host: NUMA placement, memory load, the IOMMU mode, "
         "relaxed ordering, and the card's temperature and firmware.");
  } else if (all.every_peer(Health::slow)) {
    const auto share = [](const Verdict& verdict) {
      return share_of_expected(*(*verdict.path)[verdict.probe]);
    };
    slow(*std::ranges::max_element(all.peers, {}, share),
         fmt::format("at best with its {} peers", all.peers.size()),
         all.loopback.health == Health::fine ? "Loopback is fine and every peer is slow, which points at "
                                               "this port, its cable or its switch port. "
                                               "Look for a rate limit at either end, then swap the cable."
                                             : "Every peer is slow, which points at this host, its cable or "
                                               "its switch port. Look for a rate limit "
                                               "at either end, then swap the cable.");
  } else {
    for (const Verdict& verdict : all.peers) {
      if (verdict.health != Health::slow) continue;
      slow(verdict, fmt::format("with {}", verdict.path->peer),
           all.count(Health::fine) > 0 ? "Other peers are fine, which points at that peer or the path to it. "
                                         "Run `rdmawatch check` there, "
                                         "and look at the switches between."
                                       : "No counter explains it, and one peer cannot show which end is "
                                         "slow. Probe a second peer, and "
                                         "look for a rate limit or other traffic on the path.")
          .peer = verdict.path->peer;
    }
  }
}

}  // namespace

std::string format_probe(Probe probe, const Path& path) {
  if (path.loopback()) return fmt::format("loopback {} probe", name_of(probe));
  return fmt::format("{} probe with {}", name_of(probe), path.peer);
}

bool loopback_is_slow(const RuleInput& input, const PortView& view) {
  return std::ranges::any_of(view.paths, [&](const Path& path) {
    return path.loopback() && judge_path(input.thresholds, path).health == Health::slow;
  });
}

void judge_probes(const RuleInput& input, const PortView& view, Findings& findings) {
  Comparison all;
  for (const Path& path : view.paths) {
    probe_failed(view, path, findings);
    const Verdict verdict = judge_path(input.thresholds, path);
    if (path.loopback()) {
      all.loopback = verdict;
    } else if (verdict.health != Health::unknown || (path[Probe::latency] && path[Probe::latency]->figures)) {
      all.peers.push_back(verdict);
    }
  }
  for (const Verdict& verdict : all.peers) {
    if (verdict.health == Health::dead) rdma_path_dead(view, all, verdict, findings);
    if (verdict.health == Health::collapsed) collapse(input, view, all, verdict, findings);
  }
  below_ceiling(view, all, findings);
}

// One channel serves every port, so this concerns the peer as a whole.
void judge_control_channels(const RuleInput& input, Findings& findings) {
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

}  // namespace rdmawatch::diagnosis
