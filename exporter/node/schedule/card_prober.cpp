#include "exporter/node/schedule/card_prober.h"

#include <algorithm>

#include "exporter/node/schedule/path_prober.h"
#include "exporter/node/schedule/plan.h"
#include "probes/passive/host/quirks.h"

namespace rdmawatch::schedule {
namespace {

// A rate below this share of the previous rate is measured again before it can trigger an alert.
constexpr double kSuspiciousFall = 0.85;

int tries_for(const Job& job, Reason reason) {
  // No peer waits for a loopback probe, so it can afford to queue behind every other card.
  if (reason == Reason::host_busy) return job.peer == nullptr ? 18 : 3;
  return reason == Reason::cpu_busy ? 3 : 1;
}

// A peer that has never answered has no known ports. It gets only the latency probe, which reports the
// failure.
bool can_probe_peer(const Peer& peer, const std::vector<PortId>& ports, bool bulk) {
  if (!peer.description) return !bulk;
  return std::ranges::all_of(ports, [&](const PortId& port) { return peer.counterparts.contains(port); });
}

// Some EFAs are reported to drop their own reads and writes, and so may a security group. Neither is a fault
// of the card.
bool may_lack_loopback(const ProbeContext& context, const Job& job) {
  const auto view = find_port(context.dependencies.readings.latest(), job.ports.front());
  return job.peer == nullptr && view && host::is_behind_security_group(*view->device) &&
         !context.results.has_succeeded(job.key());
}

}  // namespace

CardProber::CardProber(std::shared_ptr<ProbeContext> context, std::string card, std::uint64_t seed)
    : context_(std::move(context)), card_(std::move(card)), random_(seed) {}

std::vector<CardProber::Task> CardProber::tasks() const {
  std::vector<Task> all;
  std::vector<PortId> active;
  for (const PortView& view : ports_of(context_->dependencies.readings.latest())) {
    if (view.device->card != card_) continue;
    if (view.port->active()) active.push_back(view.id());
    // A port that has never been up is unused, and gets no series.
    if (!view.port->active() && !context_->results.has({view.id()})) continue;
    all.push_back({Kind::latency, {view.id()}});
    all.push_back({Kind::bulk, {view.id()}});
  }
  if (active.size() > 1) all.emplace_back(Kind::bulk, std::move(active));
  return all;
}

Duration CardProber::random_share_of(Duration length, double least, double most) {
  return from_seconds(to_seconds(length) * std::uniform_real_distribution(least, most)(random_));
}

TimePoint CardProber::step(const std::stop_token& stop) {
  const auto settings = context_->settings.get();
  const Clock& clock = context_->dependencies.clock;
  const auto period = [&](const Task& task) {
    return task.first == Kind::bulk ? settings->interval : settings->latency_interval();
  };
  std::map<Task, Slot> slots;
  for (const Task& task : settings->enabled ? tasks() : std::vector<Task>()) {
    const auto known = slots_.find(task);
    // Schedule the first bulk round soon after the card can have been idle for the quiet period.
    const Duration first = task.first == Kind::bulk ? random_share_of(settings->quiet_period(), 1.1, 2)
                                                    : random_share_of(period(task), 0, 0.2);
    Slot slot = known != slots_.end() ? known->second : Slot{clock.now() + first, random_()};
    // A reload may have shortened the interval.
    slot.due = std::min(slot.due, clock.now() + 2 * period(task));
    use_gap(task, slot);
    slots[task] = slot;
  }
  slots_ = std::move(slots);
  std::erase_if(standing_, [&clock](const auto& entry) {
    return clock.now() - entry.second.used > peer::kStandingLease;
  });
  if (slots_.empty()) return TimePoint::max();

  auto& [task, slot] =
      *std::ranges::min_element(slots_, {}, [](const auto& entry) { return entry.second.due; });
  if (slot.due > clock.now()) return slot.due;
  run_task(task, slot.round++, stop);
  // Count from the end of the round, so that a slow round is never followed at once by the next.
  slot.due = clock.now() + random_share_of(period(task), 0.9, 1.1);
  slot.missed = was_missed(task);
  return clock.now();
}

bool CardProber::was_missed(const Task& task) const {
  if (task.first != Kind::bulk || task.second.size() > 1) return false;
  const auto last = context_->results.last({task.second.front(), std::string(kLoopback), Probe::read});
  return last && last->outcome() == Outcome::skipped && !context_->admission.check_idle(task.second);
}

// On a busy cluster a gap between jobs may be shorter than the interval, and the next one hours away.
void CardProber::use_gap(const Task& task, Slot& slot) {
  if (!slot.missed || !context_->admission.check_idle(task.second)) return;
  slot.missed = false;
  // A job's nodes all become idle at once, and would refuse each other's probes if they all started at once.
  const Duration delay = random_share_of(context_->settings.get()->quiet_period(), 0, 0.3);
  slot.due = std::min(slot.due, context_->dependencies.clock.now() + delay);
}

// Runs the latency probes that fall due during a bulk round. A round can take a minute on a bad path, and
// their sessions would lapse.
void CardProber::run_due_latency_probes(const std::stop_token& stop) {
  const Clock& clock = context_->dependencies.clock;
  const auto settings = context_->settings.get();
  if (context_->mesh.view()->peers.empty() || settings->interval <= settings->latency_interval()) return;
  for (auto& [task, slot] : slots_) {
    if (task.first != Kind::latency || slot.due > clock.now()) continue;
    run_task(task, slot.round++, stop);
    slot.due = clock.now() + random_share_of(settings->latency_interval(), 0.9, 1.1);
  }
}

void CardProber::run_all(const std::stop_token& stop, Progress progress) {
  progress_ = std::move(progress);
  for (const Task& task : tasks()) run_task(task, std::nullopt, stop);
}

void CardProber::run_task(const Task& task, std::optional<std::uint64_t> round, const std::stop_token& stop) {
  const bool bulk = task.first == Kind::bulk;
  const auto mesh = context_->mesh.view();
  std::vector<const Peer*> peers;
  for (const Peer& peer : mesh->peers) {
    if (can_probe_peer(peer, task.second, bulk) && (!bulk || context_->settings.get()->peers.bulk))
      peers.push_back(&peer);
  }
  if (bulk && round && !peers.empty()) peers = {peers[*round % peers.size()]};
  // Check the budget once per round, or the round's last probes would never get to run.
  const Attempt<void> allowed = bulk ? context_->admission.check_budget(task.second) : Attempt<void>();
  run_probes(task, nullptr, allowed, stop);
  for (const Peer* peer : peers) {
    run_probes(task, peer, allowed, stop);
    if (!round && !bulk) {
      constexpr Duration kLongestBurst = std::chrono::seconds(30);
      const TimePoint now = context_->dependencies.clock.now();
      activity_.set({task.second.front().device, now, now + kLongestBurst});
      run_path_session(*context_, task.second.front(), *peer, stop);
      activity_.set({});
    }
  }
}

void CardProber::run_probes(const Task& task, const Peer* peer, const Attempt<void>& allowed,
                            const std::stop_token& stop) {
  std::vector<Probe> probes;
  std::ranges::copy_if(all_probes(), std::back_inserter(probes), [&task](Probe probe) {
    return is_bulk(probe) == (task.first == Kind::bulk) &&
           spec_of(probe).whole_card == (task.second.size() > 1);
  });
  Attempt<void> open = allowed;
  // Rarely retry a path that may not exist: each try costs seconds and raises the port's loss counters.
  if (const auto port = unproven_port({Probe::latency, task.second, peer})) {
    const auto last = context_->results.last({*port, peer->state.name, Probe::latency});
    if (last && last->reason == Reason::no_path) {
      if (task.first == Kind::bulk)
        open = fail(last->reason, last->detail);
      else if (context_->dependencies.clock.now() - last->ended < 2 * context_->settings.get()->interval)
        return;
    }
  }
  const auto measure = [&](const Job& job) {
    return open ? confirmed(job, stop) : trial_of(*context_, job, open.error());
  };
  const auto record = [&](const Job& job, const Trial& trial) {
    if (stop.stop_requested()) return;
    for (std::size_t index = 0; index < job.ports.size(); ++index) {
      context_->results.record(job.key(index), trial.by_port[index], trial.round_trips);
    }
    // If the smallest messages fail, each further probe would only hold the bulk lock for seconds.
    const ProbeResult& result = trial.result();
    if (job.probe == probes.front() && (result.got_no_answer() || result.reason == Reason::control_channel ||
                                        (open && result.reason == Reason::no_path)))
      open = fail(result.reason, "not tried, since 32-byte writes failed: " + result.detail);
  };
  for (const Probe probe : probes) {
    if (stop.stop_requested()) return;
    const Job job{probe, task.second, peer};
    if (progress_) progress_(job.key());
    Trial trial = measure(job);
    // Repeat the smaller probe: if the path slowed or failed since, it would look as if only large transfers
    // suffer.
    if (const auto passed_probe = open ? smaller_probe_that_passed(job, trial.result()) : std::nullopt) {
      const Trial again = measure(*passed_probe);
      if (again.result().outcome() == Outcome::failed || has_fallen(again.result(), passed_probe->key())) {
        record(*passed_probe, again);
        trial = measure(job);
      }
    }
    record(job, trial);
  }
}

bool CardProber::has_fallen(const ProbeResult& result, const ProbeKey& from) const {
  const auto earlier = context_->results.last_figures(from);
  return earlier && result.figures && result.figures->bandwidth < earlier->bandwidth * kSuspiciousFall;
}

std::optional<Job> CardProber::smaller_probe_that_passed(const Job& job, const ProbeResult& result) const {
  if (job.peer == nullptr || job.ports.size() > 1 || !has_bandwidth(job.probe)) return std::nullopt;
  if (result.got_no_answer()) return Job{Probe::message_rate, job.ports, job.peer};
  const Job small{Probe::read_small, job.ports, job.peer};
  return job.probe == Probe::read && has_fallen(result, small.key()) ? std::optional(small) : std::nullopt;
}

std::optional<PortId> CardProber::unproven_port(const Job& job) const {
  if (job.peer == nullptr) return std::nullopt;
  const auto settings = context_->settings.get();
  for (const PortId& port : job.ports) {
    const auto worked = [&](Probe probe) {
      return context_->results.has_succeeded({port, job.peer->state.name, probe});
    };
    if (job.peer->guessed.contains(port) && !settings->expectations.is_configured(port) &&
        !context_->worked_before.get()->contains({port, job.peer->state.name}) &&
        std::ranges::none_of(all_probes(), worked))
      return port;
  }
  return std::nullopt;
}

Trial CardProber::confirmed(const Job& job, const std::stop_token& stop) {
  const Clock& clock = context_->dependencies.clock;
  const auto once = [&] {
    Trial trial;
    for (int tries = 0; tries == 0 || tries < tries_for(job, trial.result().reason); ++tries) {
      if (is_bulk(job.probe)) run_due_latency_probes(stop);
      activity_.set({job.ports.front().device, clock.now(),
                     clock.now() + longest_attempt(job, *context_->settings.get())});
      trial = attempt(*context_, job, stop, &standing_);
      activity_.set({});
    }
    return trial;
  };
  Trial first = once();
  if (first.result().got_no_answer() && unproven_port(job))
    return trial_of(
        *context_, job,
        {Reason::no_path, "the peer's port of the same name has never answered: " + first.result().detail});
  if (first.result().got_no_answer() && may_lack_loopback(*context_, job))
    return trial_of(*context_, job,
                    {Reason::unsupported, "this EFA has never answered itself: " + first.result().detail});
  // Corrupt data is a fault even if it happens only once.
  if (!looks_bad(job, first.result()) || first.result().reason == Reason::data_mismatch) return first;
  Trial second = once();
  const auto& before = first.result().figures;
  const auto& after = second.result().figures;
  // If the repeat was skipped, report the probe as skipped, since the bad result is unconfirmed.
  const bool first_is_better = before && (after ? before->bandwidth > after->bandwidth
                                                : second.result().outcome() == Outcome::failed &&
                                                      second.result().reason != Reason::data_mismatch);
  return first_is_better ? first : second;
}

bool CardProber::looks_bad(const Job& job, const ProbeResult& result) const {
  if (!result.figures) return result.outcome() == Outcome::failed;
  const auto settings = context_->settings.get();
  const Bandwidth measured = result.figures->bandwidth;
  const auto falls_short_of = [&](Probe probe) {
    return has_fallen(result, {job.key().port, job.key().peer, probe});
  };
  const double share = job.peer != nullptr ? settings->peer_share : settings->loopback_share;
  return falls_short_of(job.probe) || (is_large(job.probe) && falls_short_of(Probe::read_small)) ||
         (result.figures->expected && measured < *result.figures->expected * share);
}

std::optional<StuckProbe> CardProber::stuck() {
  const auto activity = activity_.get();
  const TimePoint now = context_->dependencies.clock.now();
  if (now <= activity->deadline) return std::nullopt;
  if (found_overdue_ <= activity->deadline) found_overdue_ = now;
  if (now - *found_overdue_ < std::chrono::seconds(1)) return std::nullopt;
  return StuckProbe{activity->device, now - activity->since};
}

}  // namespace rdmawatch::schedule
