#include <map>

#include "exporter/rules/input/known_errors.h"
#include "exporter/rules/input/wording.h"
#include "probes/passive/host/quirks.h"

namespace rdmawatch::diagnosis::rules {
namespace {

// How far the probes of one port got, either in loopback or with its peers.
struct Coverage {
  const PortView* view = nullptr;
  bool across = false;
  bool tested = false;                      // on some path, every probe that gives the verdict has run
  const ProbeSeries* skipped = nullptr;     // the most informative skipped probe
  std::optional<TimePoint> last_bandwidth;  // the last large probe or, if none has run, the first attempt
};

// Beside its rails a healthy node may have ports that can never be probed: a front end, or a card that the
// device plugin keeps back.
bool is_by_design(const PortView& view, Reason reason) {
  return reason == Reason::unsupported || reason == Reason::not_granted || reason == Reason::no_path ||
         (reason == Reason::no_address && view.port.link_layer == LinkLayer::ethernet);
}

bool is_by_design(const Coverage& coverage) {
  return coverage.skipped != nullptr ? is_by_design(*coverage.view, coverage.skipped->last.reason)
                                     : coverage.across;
}

Coverage coverage_of(const PortView& view, bool across) {
  Coverage coverage{&view, across};
  std::map<std::string_view, bool> by_peer;
  for (const ProbeSeries& series : view.series) {
    const Probe probe = series.key.probe;
    if ((series.key.peer != kLoopback) != across || spec_of(probe).whole_card ||
        (is_bulk(probe) && !is_large(probe)))
      continue;
    if (host::may_only_send(view.device) && is_large(probe) && series.last.reason == Reason::unsupported)
      continue;
    by_peer.try_emplace(series.key.peer, true).first->second &= series.last_run.has_value();
    if (series.last.outcome() == Outcome::skipped && (coverage.skipped == nullptr || is_by_design(coverage)))
      coverage.skipped = &series;
    if (is_large(probe))
      coverage.last_bandwidth =
          std::max(coverage.last_bandwidth,
                   std::optional(series.last_run ? series.last_run->ended : series.first_tried));
  }
  coverage.tested = std::ranges::any_of(by_peer, [](const auto& path) { return path.second; });
  return coverage;
}

std::string_view advice_for(Reason reason) {
  switch (reason) {
    case Reason::port_busy:
    case Reason::disturbed:
    case Reason::inhibited:
    case Reason::cpu_busy:
      return "Run `rdmawatch check` between jobs. With --no-probes it judges by the counters alone.";
    case Reason::declined:
    case Reason::host_busy:
    case Reason::budget_spent:
      return "Try again later, or with another peer.";
    case Reason::no_path:
    case Reason::none:
      return "Give the ports that should reach each other addresses, or the same `fabric` or `rail` in the "
             "configuration.";
    default:
      return "Fix that, or pass --no-probes to judge by the counters alone.";
  }
}

Finding& raise_unprobed(const Coverage& coverage, std::string_view how_long, Findings& findings) {
  const ProbeSeries* skipped = coverage.skipped;
  Finding& finding = raise(findings, Cause::not_probed, Severity::info, coverage.view->id(),
                           fmt::format("{} has not been tested {}{}.", coverage.view->name,
                                       coverage.across ? "with a peer" : "in loopback", how_long));
  finding.evidence.push_back(skipped != nullptr
                                 ? fmt::format("Its {} was skipped ({}): {}.",
                                               format_probe(skipped->key.probe, {skipped->key.peer}),
                                               name_of(skipped->last.reason), skipped->last.detail)
                             : coverage.across ? "No peer has a port that matches it."
                                               : "No probe of it has ended.");
  finding.advice = advice_for(skipped != nullptr ? skipped->last.reason
                              : coverage.across  ? Reason::none
                                                 : Reason::host_busy);
  if (skipped != nullptr && skipped->last.reason == Reason::no_path &&
      host::is_behind_security_group(coverage.view->device))
    finding.advice = kSecurityGroupAdvice;
  return finding;
}

// `check` cannot report a healthy node if the probes that the operator asked for did not run.
void judge_check(std::span<const Coverage> all, Findings& findings) {
  for (const Coverage& coverage : all) {
    const bool others_were = std::ranges::any_of(all, [&coverage](const Coverage& other) {
      return other.tested && (other.across || !coverage.across);
    });
    if (!coverage.tested && !(others_were && is_by_design(coverage)))
      raise_unprobed(coverage, "", findings).blind = true;
  }
}

// The exporter routinely skips probes for jobs, so only a set-up fault makes the node's health unknown.
void judge_exporter(const RuleInput& input, std::span<const Coverage> all, Findings& findings) {
  const auto reason_of = [](const Coverage& one) {
    return one.skipped != nullptr ? one.skipped->last.reason : Reason::none;
  };
  const bool none_granted = std::ranges::all_of(
      all, [&](const Coverage& one) { return one.across || reason_of(one) == Reason::not_granted; });
  const auto& peers = input.snapshot.peers.chosen;
  const bool none_matched = !peers.empty() && std::ranges::all_of(peers, [](const PeerState& peer) {
    return peer.reachable && peer.matched_ports == 0 && peer.unmatched_ports > 0;
  });
  for (const Coverage& coverage : all) {
    const Duration waited = input.snapshot.taken - coverage.last_bandwidth.value_or(input.snapshot.taken);
    if (coverage.across ? none_matched : none_granted || is_set_up_fault(reason_of(coverage))) {
      raise_unprobed(coverage, "", findings).blind = true;
    } else if (waited >= input.thresholds.unprobed && coverage.skipped != nullptr &&
               !is_by_design(coverage)) {
      raise_unprobed(coverage, " for " + format_age(waited), findings);
    }
  }
}

}  // namespace

void not_probed(const RuleInput& input, Findings& findings) {
  const Snapshot& snapshot = input.snapshot;
  if (!snapshot.probes_enabled) return;
  std::vector<Coverage> all;
  for (const CardView& card : input.cards) {
    for (const PortView* view : card.active) {
      all.push_back(coverage_of(*view, false));
      if (snapshot.peers.enabled) all.push_back(coverage_of(*view, true));
    }
  }
  if (!snapshot.on_demand) return judge_exporter(input, all, findings);
  judge_check(all, findings);
}

}  // namespace rdmawatch::diagnosis::rules
