#include "exporter/rules/diagnoser.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "exporter/model/causes.h"
#include "exporter/rules/causes/rules.h"
#include "exporter/rules/input/cables_and_workloads.h"
#include "exporter/rules/silencing.h"
#include "probes/common/base/log.h"

namespace rdmawatch::diagnosis {
namespace {

bool within(Scope scope, const Finding& a, const Finding& b, const Diagnosis& diagnosis) {
  if (scope == Scope::node) return true;
  if (scope == Scope::card) {
    const CardAssessment* card = diagnosis.card_of(a.device);
    return card && card == diagnosis.card_of(b.device);
  }
  return a.port && a.port == b.port && a.device == b.device && (scope == Scope::port || a.peer == b.peer);
}

bool supersedes(const Finding& raised, const Finding& held, const Diagnosis& diagnosis) {
  const auto scope = spec_of(raised.cause).supersedes.scope_of(held.cause);
  return scope && within(*scope, raised, held, diagnosis);
}

// An explained slow probe becomes evidence for the finding that explains it.
void fold_explained(const RuleInput& input, Diagnosis& diagnosis) {
  Findings& findings = diagnosis.findings;
  for (auto slow = findings.begin(); slow != findings.end();) {
    auto reason = findings.end();
    if (slow->cause == Cause::below_ceiling) {
      const bool in_loopback =
          slow->peer.empty() && std::ranges::any_of(input.ports, [&](const PortView& view) {
            return view.id().device == slow->device && view.id().port == slow->port &&
                   view.health.loopback.health == PathState::slow;
          });
      reason = std::ranges::find_if(findings, [&](const Finding& other) {
        const auto scope = slowness_explained_by(other);
        // Nothing on the wire can slow loopback.
        return scope && (!in_loopback || scope >= Scope::card) && within(*scope, other, *slow, diagnosis);
      });
    }
    if (reason == findings.end()) {
      ++slow;
      continue;
    }
    reason->evidence.push_back(std::move(slow->summary));
    slow = findings.erase(slow);
  }
}

Health overall_health(const Inventory& inventory, const Findings& findings) {
  const Severity worst = findings.empty() ? Severity::info : findings.front().severity;
  if (worst == Severity::critical) return Health::critical;
  if (worst == Severity::warning) return Health::warning;
  const bool has_no_port = std::ranges::count(inventory.ports, Role::rdma, &KnownPort::role) == 0;
  return has_no_port || std::ranges::any_of(findings, &Finding::blind) ? Health::unknown : Health::ok;
}

// Whether the finding's device was read again. A port that cannot be read must not count as recovered.
bool was_seen_again(const Finding& finding, const Findings& raised, const HostState& host) {
  return host.all_listed && std::ranges::none_of(raised, [&finding](const Finding& other) {
           return (other.cause == Cause::not_watched || other.cause == Cause::device_stalled) &&
                  !other.device.empty() && (finding.device.empty() || other.device == finding.device);
         });
}

// An outage that is over stays in the report, but must not drain the node or page anyone.
void remark_on_age(Finding& finding, bool is_over, Duration hold) {
  const Severity most = spec_of(finding.cause).once_over;
  const bool over = is_over && finding.severity > most;
  if (over) finding.severity = most;
  if (is_over) finding.blind = false;
  // Counters rise in bursts, so a short gap is not worth mentioning.
  if (over || finding.age >= std::chrono::seconds(10))
    finding.evidence.push_back(fmt::format("{}Last seen {:.0f} s ago; it clears after {} without evidence.",
                                           over ? "It is over. " : "", to_seconds(finding.age),
                                           format_duration(hold)));
}

// A rank that was killed has left its node, so the fleet needs ended runs to explain a stall.
std::vector<WorkloadRun> recent_workloads(const RuleInput& input) {
  constexpr std::size_t kMostEnded = 4;
  if (!input.snapshot.host.whole.use) return {};
  std::vector<WorkloadRun> runs = input.history.workloads().running();
  const std::span<const WorkloadRun> ended = input.history.workloads().ended();
  std::ranges::copy(ended.last(std::min(ended.size(), kMostEnded)), std::back_inserter(runs));
  return runs;
}

bool is_own(Blame blame) { return blame == Blame::host || blame == Blame::link; }

auto key_of(const Finding& finding) {
  return std::tuple(finding.device, finding.port, finding.cause, finding.peer);
}

}  // namespace

void Diagnoser::restore(const NodeMemory& memory) {
  history_.restore(memory);
  journal_.restore(memory);
}

NodeMemory Diagnoser::memory() const {
  NodeMemory memory{.devices = history_.memory(), .past = journal_.past()};
  memory.past.workloads = history_.workloads().all();
  memory.past.complete_from = std::max(memory.past.complete_from, history_.workloads().forgotten_until());
  return memory;
}

Diagnosis Diagnoser::update(const Snapshot& snapshot, const Expectations& stated,
                            const Thresholds& thresholds) {
  follow_renames(history_.record(snapshot, thresholds));
  Expectations expectations = stated;
  expectations.silences = resolve_silences(snapshot, stated);
  RuleInput input(snapshot, history_, expectations, thresholds);
  Findings raised = run_rules(input);

  Diagnosis diagnosis;
  for (CardView& card : input.cards) diagnosis.cards.push_back(std::move(card.assessment));
  std::erase_if(held_, [&](const auto& entry) {
    return std::ranges::any_of(
        raised, [&](const Finding& finding) { return supersedes(finding, entry.second.finding, diagnosis); });
  });
  hold(raised, snapshot.taken, thresholds.hold);
  for (auto& [key, held] : held_) {
    Finding& finding = diagnosis.findings.emplace_back(held.finding);
    finding.age = snapshot.taken - held.seen;
    finding.lasted = std::max(finding.lasted, held.seen - held.since);
    held.over =
        held.over || (finding.age > Duration::zero() && was_seen_again(finding, raised, snapshot.host));
    add_ended_workloads(input, finding);
    remark_on_age(finding, held.over, thresholds.hold);
  }
  fold_explained(input, diagnosis);
  diagnosis.silences = silences_in_force(expectations.silences, snapshot.wall, diagnosis.findings);
  apply_silences(diagnosis.silences, diagnosis.findings);
  journal_.record(input, diagnosis.findings);
  diagnosis.workloads = recent_workloads(input);
  diagnosis.gate = expectations.gate;
  std::ranges::sort(diagnosis.findings, [](const Finding& a, const Finding& b) {
    return a.severity != b.severity ? a.severity > b.severity : key_of(a) < key_of(b);
  });
  for (const PortExpectation& entry : expectations.by_port) {
    diagnosis.unused.insert({entry.device, entry.port.value_or(1)});
  }
  for (PortView& view : input.ports) {
    diagnosis.unused.insert(view.id());
    diagnosis.ports.push_back(std::move(view.assessment));
  }
  std::erase_if(diagnosis.unused, [&](const PortId& id) { return !input.unused(id); });
  diagnosis.inventory = std::move(input.inventory);
  diagnosis.ports_steady_for = steady_for(diagnosis.inventory, snapshot.taken);
  diagnosis.status = overall_health(diagnosis.inventory, diagnosis.findings);
  log_changes(diagnosis.findings);
  return diagnosis;
}

// A silence that matches no device is kept unchanged, since its device may have been missing since start-up.
std::vector<Silence> Diagnoser::resolve_silences(const Snapshot& snapshot, const Expectations& expectations) {
  if (expectations.silences.empty()) {
    idle_silences_.clear();
    return {};
  }
  const SilenceTargets targets(snapshot.host, history_, expectations);
  std::vector<Silence> all;
  std::set<std::string> idle;
  for (const Silence& silence : expectations.silences) {
    const std::vector<Silence> resolved = targets.resolve(silence);
    if (silence.until <= snapshot.wall) {
      idle.insert(describe(silence) + " has ended");
    } else if (resolved.empty()) {
      idle.insert(describe(silence) + " matches no device, port or netdev that this node is known to have");
    }
    if (resolved.empty()) all.push_back(silence);
    all.insert(all.end(), resolved.begin(), resolved.end());
  }
  for (const std::string& line : idle) {
    if (!idle_silences_.contains(line)) log::warning(line);
  }
  idle_silences_ = std::move(idle);
  return all;
}

void Diagnoser::forget(const std::function<bool(std::string_view device)>& unwanted) {
  const std::vector<std::string> keys = history_.forget(unwanted);
  std::erase_if(held_, [&](const auto& entry) {
    const std::string& device = entry.second.finding.device;
    return !device.empty() && (unwanted(device) || std::ranges::count(keys, device) > 0);
  });
}

void Diagnoser::follow_renames(const History::Renames& renames) {
  if (renames.empty()) return;
  for (auto& [key, held] : std::exchange(held_, {})) {
    Finding& finding = held.finding;
    if (const auto renamed = renames.find(finding.device); renamed != renames.end()) {
      finding.evidence.push_back(fmt::format("This was seen while the device was named {}.", finding.device));
      finding.device = renamed->second;
    }
    held_.emplace(key_of(finding), std::move(held));
  }
}

void Diagnoser::hold(const Findings& raised, TimePoint now, Duration length) {
  const auto has_lapsed = [&](const Held& held) {
    return !held.finding.held || !spec_of(held.finding.cause).held || now - held.seen >= length;
  };
  const TimePoint last_time = std::exchange(updated_, now);
  std::set<Key> taken;
  for (const Finding& finding : raised) {
    Key key = key_of(finding);
    if (!taken.insert(key).second) continue;
    TimePoint since = now;
    if (const auto old = held_.find(key); old != held_.end()) {
      const Held& before = old->second;
      const Severity once_over = spec_of(finding.cause).once_over;
      // Keep the higher severity until its hold expires, so that an alert does not flip between severities.
      if (!has_lapsed(before) && std::min(before.finding.severity, once_over) > finding.severity) continue;
      // A counter finding continues across gaps, but a state that was seen to end restarts its clock.
      const bool goes_on = before.seen == last_time ||
                           (!has_lapsed(before) && (!before.over || once_over == Severity::critical));
      if (goes_on && before.finding.severity >= finding.severity &&
          is_own(before.finding.blame()) == is_own(finding.blame()))
        since = before.since;
    }
    held_.insert_or_assign(std::move(key), Held{finding, now, since});
  }
  std::erase_if(held_,
                [&](const auto& entry) { return !taken.contains(entry.first) && has_lapsed(entry.second); });
}

Duration Diagnoser::steady_for(const Inventory& inventory, TimePoint now) {
  std::vector<PortId> up;
  for (const KnownPort& port : inventory.ports) {
    if (port.may_be_up()) up.push_back(port.id);
  }
  if (std::exchange(ports_up_, up) != up) ports_changed_ = now;
  return now - ports_changed_;
}

void Diagnoser::log_changes(const std::vector<Finding>& findings) {
  std::map<Key, Severity> current;
  for (const Finding& finding : findings) {
    const auto entry = current.emplace(key_of(finding), finding.severity).first;
    if (const auto old = logged_.find(entry->first); old != logged_.end() && old->second == finding.severity)
      continue;
    const auto write = finding.severity == Severity::info ? log::info : log::warning;
    write(fmt::format("finding {} ({}) started: {}", name_of(finding.cause), name_of(finding.severity),
                      finding.summary));
  }
  for (const auto& [key, severity] : logged_) {
    if (current.contains(key)) continue;
    const auto& [device, port, cause, peer] = key;
    const std::string subject = port ? PortId{device, *port}.name() : device;
    log::info(fmt::format("finding {} ended{}{}{}{}", name_of(cause), subject.empty() ? "" : " on ", subject,
                          peer.empty() ? "" : " with ", peer));
  }
  logged_ = std::move(current);
}

}  // namespace rdmawatch::diagnosis
