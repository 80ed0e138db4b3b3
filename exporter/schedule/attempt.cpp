#include "exporter/schedule/attempt.h"

#include <algorithm>

#include "exporter/schedule/plan.h"
#include "probes/peer/session.h"

namespace rdmawatch::schedule {
namespace {

using namespace std::chrono_literals;

// Nobody else waits on a loopback probe, so it can queue behind every other card.
constexpr Duration kLoopbackTurnWait = 30s;
// The most that the three control messages of a peer probe can take.
constexpr Duration kControlTime = 25s;

// Retransmissions look like other traffic at both ends, though only one may count the loss. Throwing
// such results away would hide the very faults that cause them.
Attempt<void> check_undisturbed(const peer::Aftermath& near, const peer::Aftermath& far) {
  const auto lost = [](const CounterRise& rise) { return rise.loss > 0; };
  const bool lossy = std::ranges::any_of(near.counters, lost) || std::ranges::any_of(far.counters, lost);
  const auto spoiled = [lossy](const peer::Aftermath& end) {
    return end.disturbed || (end.crowded && !lossy);
  };
  if (spoiled(near)) return fail(Reason::disturbed, "other traffic used the card meanwhile");
  if (spoiled(far)) return fail(Reason::disturbed, "other traffic used the peer's card meanwhile");
  return {};
}

class Runner {
 public:
  Runner(Station& station, const Job& job, const std::stop_token& stop)
      : station_(station),
        job_(job),
        settings_(station.settings.get()),
        context_{station.world.library, station.world.clock, stop},
        workload_(workload_of(job.probe, *settings_)),
        timing_(timing_of(job.probe, *settings_)) {}

  Attempt<Trial> run() {
    auto views = find_active(station_.world.readings.latest(), job_.ports);
    RDMAWATCH_TRY(views);
    ports_ = std::move(*views);
    // Soft-RoCE is so slow that a full window would wait longer than a retransmission's time-out.
    if (ports_.front().device->software && is_large(job_.probe)) workload_ = shallow(workload_);
    auto outcome = job_.peer != nullptr ? run_with_peer() : run_in_loopback();
    const auto near = turn_ ? turn_->finish(outcome ? outcome->run.efforts : std::vector<traffic::Effort>())
                            : peer::Aftermath{};
    RDMAWATCH_TRY(outcome);
    // Other traffic can slow or starve a probe, but it neither damages data nor makes a verb fail.
    const auto& measurement = outcome->run.measurement;
    const Reason reason = measurement ? Reason::none : measurement.error().reason;
    if (reason != Reason::data_mismatch && reason != Reason::verbs_error)
      RDMAWATCH_TRY(check_undisturbed(near, outcome->aftermath.value_or(peer::Aftermath{})));
    return conclude(*outcome, near);
  }

 private:
  bool bulk() const { return job_.probe != Probe::latency; }

  Attempt<void> take_turn(Duration wait) {
    if (!bulk() || turn_) return {};
    auto turn = station_.gate.admit(
        job_.ports, wait, timing_.deadline() + (job_.peer != nullptr ? kControlTime : 2s), context_.stop);
    RDMAWATCH_TRY(turn);
    turn_ = std::move(*turn);
    return {};
  }

  Attempt<peer::RemoteRun> run_in_loopback() {
    RDMAWATCH_TRY(take_turn(kLoopbackTurnWait));
    std::vector<traffic::Placement> placements;
    placements.reserve(ports_.size());
    for (const PortView& port : ports_) placements.push_back(port.placement(*settings_));
    return peer::RemoteRun{.run = traffic::run_loopback(context_, placements, workload_, timing_)};
  }

  Attempt<peer::RemoteRun> run_with_peer() {
    const Peer& peer = *job_.peer;
    if (peer.failure) return tl::unexpected(*peer.failure);
    peer::SessionPlan plan{.workload = workload_, .timing = timing_, .bulk = bulk()};
    for (const PortView& port : ports_)
      plan.pairs.push_back({port.placement(*settings_), peer.counterparts.at(port.id())});
    if (bulk()) RDMAWATCH_TRY(station_.gate.check_idle(job_.ports));
    // Every probe takes the two hosts' turns in the same order, so two that cross cannot hold one each.
    if (station_.instance < peer.description->instance) RDMAWATCH_TRY(take_turn(peer::kTurnWait));
    auto session = peer::Session::open(context_, *peer.channel, std::move(plan));
    RDMAWATCH_TRY(session);
    RDMAWATCH_TRY(take_turn(peer::kTurnWait));
    return (*session)->run();
  }

  std::optional<Bandwidth> expected(const peer::RemoteRun& outcome) const {
    if (!is_large(job_.probe)) return std::nullopt;
    std::vector<ceiling::Capacity> own;
    own.reserve(ports_.size());
    for (const PortView& port : ports_)
      own.push_back(port.capacity(*settings_, outcome.run.measurement->path_mtu));
    const ceiling::Capacity near = ceiling::together(own);
    if (job_.peer == nullptr) return ceiling::expected_loopback(near);
    // Two local ports may lead to one remote port, whose wire then counts once.
    std::map<PortId, ceiling::Capacity> distinct;
    for (std::size_t index = 0; index < ports_.size(); ++index) {
      distinct[job_.peer->counterparts.at(job_.ports[index])] = outcome.capacities[index];
    }
    std::vector<ceiling::Capacity> theirs;
    theirs.reserve(distinct.size());
    for (const auto& [port, capacity] : distinct) theirs.push_back(capacity);
    const ceiling::Capacity far = ceiling::together(theirs);
    return job_.probe == Probe::read ? ceiling::expected_between(far, near)
                                     : ceiling::expected_between(near, far);
  }

  Trial conclude(const peer::RemoteRun& outcome, const peer::Aftermath& near) const {
    const auto& measurement = outcome.run.measurement;
    Trial trial = trial_of(station_, job_, measurement ? Failure{} : measurement.error());
    std::optional<Figures> figures;
    if (measurement && bulk()) {
      figures = {.bandwidth = measurement->bandwidth(),
                 .messages_per_second = measurement->messages_per_second(),
                 .expected = expected(outcome),
                 .path_mtu = measurement->path_mtu};
    } else if (measurement) {
      trial.round_trips = measurement->round_trips;
      std::ranges::sort(trial.round_trips);
      figures = {.median_round_trip = trial.round_trips.at(trial.round_trips.size() / 2),
                 .path_mtu = measurement->path_mtu};
    }
    for (std::size_t index = 0; index < trial.by_port.size(); ++index) {
      ProbeResult& result = trial.by_port[index];
      result.figures = figures;
      if (bulk()) result.counters = near.counters[index];
      if (outcome.aftermath) {
        result.remote = {job_.peer->counterparts.at(job_.ports[index]), outcome.capacities[index],
                         outcome.aftermath->counters[index]};
      }
    }
    return trial;
  }

  Station& station_;
  const Job& job_;
  std::shared_ptr<const Settings> settings_;
  traffic::Context context_;
  traffic::Workload workload_;
  traffic::Timing timing_;
  std::vector<PortView> ports_;
  std::unique_ptr<Turn> turn_;
};

}  // namespace

Trial trial_of(const Station& station, const Job& job, const Failure& failure) {
  const ProbeResult result{.ended = station.world.clock.now(),
                           .wall = station.world.clock.wall(),
                           .reason = failure.reason,
                           .detail = failure.detail};
  return {.by_port = std::vector(job.ports.size(), result)};
}

Trial attempt(Station& station, const Job& job, const std::stop_token& stop) {
  auto trial = Runner(station, job, stop).run();
  return trial ? std::move(*trial) : trial_of(station, job, trial.error());
}

Duration longest_attempt(const Job& job, const Settings& settings) {
  return timing_of(job.probe, settings).deadline() +
         std::max(kLoopbackTurnWait, kControlTime + peer::kTurnWait) + 5s;
}

}  // namespace rdmawatch::schedule
