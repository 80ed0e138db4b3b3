#include "probes/traffic/engine.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>

namespace rdmawatch::traffic {
namespace {

using namespace std::chrono_literals;

// A healthy adapter completes something far more often than this, so it never meets the nap. A dead
// path would otherwise cost a whole core until the deadline.
constexpr Duration kSpinFor = 1ms;
constexpr Duration kNap = 50us;
constexpr std::size_t kMostRoundTrips = 1U << 20U;

struct SendQueue {
  ibv_qp* pair = nullptr;
  std::vector<ibv_send_wr> requests;  // a ring, built once
  std::vector<ibv_sge> pieces;
  std::uint32_t next = 0;
  std::uint32_t in_flight = 0;
};

// What stopped the loop. It is put into words afterwards, since that allocates.
struct Fault {
  enum class Kind { none, post, poll, completion, deadline, stopped } kind = Kind::none;
  int code = 0;
};

// One port's queues.
class Lane {
 public:
  explicit Lane(const Endpoint& endpoint)
      : endpoint_(&endpoint), workload_(endpoint.workload()), queues_(workload_.queue_pairs) {
    for (std::size_t index = 0; index < queues_.size(); ++index) {
      SendQueue& queue = queues_[index];
      queue.pair = endpoint.queue_pair(index);
      queue.requests.resize(workload_.depth);
      queue.pieces.resize(workload_.depth);
      endpoint.build_requests(index, queue.requests, queue.pieces);
    }
  }

  // Posts whole batches only, so that the last request in flight is always a signaled one.
  Fault fill() {
    const std::uint32_t batch = std::max(workload_.post_list, workload_.signal_every);
    for (SendQueue& queue : queues_) {
      for (; queue.in_flight + batch <= workload_.depth; queue.in_flight += batch, posted_ += batch) {
        for (const std::uint32_t end = queue.next + batch; queue.next < end;
             queue.next += workload_.post_list) {
          ibv_send_wr* refused = nullptr;
          if (const int number = ibv_post_send(queue.pair, &queue.requests[queue.next], &refused);
              number != 0) {
            return {Fault::Kind::post, number};
          }
        }
        if (queue.next == workload_.depth) queue.next = 0;
      }
    }
    return {};
  }

  Fault reap(std::span<ibv_wc> entries) {
    const int count =
        ibv_poll_cq(endpoint_->completions(), static_cast<int>(workload_.poll_batch), entries.data());
    if (count < 0) return {Fault::Kind::poll, EIO};
    for (const ibv_wc& entry : entries.first(count)) {
      if (entry.status != IBV_WC_SUCCESS) return {Fault::Kind::completion, entry.status};
      queues_[entry.wr_id].in_flight -= workload_.signal_every;
      completed_ += workload_.signal_every;
    }
    return {};
  }

  const Endpoint& endpoint() const { return *endpoint_; }
  std::uint64_t posted() const { return posted_; }
  std::uint64_t completed() const { return completed_; }

 private:
  const Endpoint* endpoint_;
  Workload workload_;
  std::vector<SendQueue> queues_;
  std::uint64_t posted_ = 0;
  std::uint64_t completed_ = 0;
};

struct Phase {
  Duration duration;
  std::uint64_t least_transfers = 0;
  Duration longest{};
  std::vector<Duration>* round_trips = nullptr;
};

class Engine {
 public:
  Engine(std::span<const Endpoint> initiators, Clock& clock, std::stop_token stop, Duration allowed)
      : lanes_(initiators.begin(), initiators.end()),
        clock_(clock),
        stop_(std::move(stop)),
        started_(clock.now()),
        last_completion_(started_),
        deadline_(started_ + allowed) {}

  // Keeps the queues full for the phase, then lets them drain.
  Attempt<Measurement> run(const Phase& phase) {
    const std::uint64_t before = completed_;
    const TimePoint start = clock_.now();
    TimePoint sent = start;
    for (bool posting = true; posting || completed_ < posted_;) {
      const std::uint64_t known = completed_;
      if (const Fault fault = step(posting); fault.kind != Fault::Kind::none) return explain(fault);
      const TimePoint now = clock_.now();
      if (completed_ > known) {
        last_completion_ = now;
        if (phase.round_trips != nullptr && phase.round_trips->size() < phase.round_trips->capacity()) {
          phase.round_trips->push_back(now - std::exchange(sent, now));
        }
      } else if (now - last_completion_ > kSpinFor) {
        clock_.sleep_for(kNap, {});
      }
      if (stop_.stop_requested()) return explain({Fault::Kind::stopped});
      if (now > deadline_) return explain({Fault::Kind::deadline});
      posting = now - start < phase.duration ||
                (posted_ - before < phase.least_transfers && now - start < phase.longest);
    }
    const std::uint64_t messages = completed_ - before;
    return Measurement{.messages = messages,
                       .bytes = messages * lanes_.front().endpoint().workload().size,
                       .elapsed = std::max(last_completion_ - start, Duration(1)),
                       .path_mtu = lanes_.front().endpoint().route().mtu};
  }

  std::vector<Effort> efforts() const {
    std::vector<Effort> efforts;
    efforts.reserve(lanes_.size());
    for (const Lane& lane : lanes_) {
      efforts.push_back(
          {lane.posted(), lane.posted() * lane.endpoint().workload().size, last_completion_ - started_});
    }
    return efforts;
  }

 private:
  Fault step(bool posting) {
    std::uint64_t posted = 0;
    std::uint64_t completed = 0;
    for (Lane& lane : lanes_) {
      current_ = &lane;
      if (const Fault fault = posting ? lane.fill() : Fault{}; fault.kind != Fault::Kind::none) return fault;
      if (const Fault fault = lane.reap(entries_); fault.kind != Fault::Kind::none) return fault;
      posted += lane.posted();
      completed += lane.completed();
    }
    posted_ = posted;
    completed_ = completed;
    return {};
  }

  tl::unexpected<Failure> explain(const Fault& fault) const {
    const std::string where = current_->endpoint().port().name();
    switch (fault.kind) {
      case Fault::Kind::post:
        return verbs::verb_failed(where, "ibv_post_send", fault.code);
      case Fault::Kind::poll:
        return verbs::verb_failed(where, "ibv_poll_cq", fault.code);
      case Fault::Kind::completion:
        return fail(
            fault.code == IBV_WC_RETRY_EXC_ERR || fault.code == IBV_WC_RNR_RETRY_EXC_ERR
                ? Reason::retries_exceeded
                : Reason::verbs_error,
            fmt::format("{}: {} after {} transfers", where,
                        ibv_wc_status_str(static_cast<ibv_wc_status>(fault.code)), current_->completed()));
      case Fault::Kind::deadline:
        return fail(Reason::timeout, fmt::format("{} of {} transfers completed in {}", completed_, posted_,
                                                 format_duration(deadline_ - started_)));
      default:
        return fail(Reason::stopped, "told to stop");
    }
  }

  std::vector<Lane> lanes_;
  std::array<ibv_wc, kLargestPollBatch> entries_{};
  Clock& clock_;
  std::stop_token stop_;
  TimePoint started_;
  TimePoint last_completion_;
  TimePoint deadline_;
  const Lane* current_ = nullptr;
  std::uint64_t posted_ = 0;
  std::uint64_t completed_ = 0;
};

Attempt<Measurement> warm_and_measure(Engine& engine, std::span<const Endpoint> initiators,
                                      const Timing& timing) {
  std::vector<Duration> round_trips;
  if (initiators.front().workload().time_each) {
    round_trips.reserve(timing.duration > Duration::zero() ? kMostRoundTrips : timing.least_transfers);
  }
  RDMAWATCH_TRY(engine.run({.duration = timing.warmup}));
  auto measurement = engine.run({timing.duration, timing.least_transfers, timing.longest, &round_trips});
  RDMAWATCH_TRY(measurement);
  measurement->round_trips = std::move(round_trips);
  for (const Endpoint& initiator : initiators) {
    if (!initiator.data_intact()) {
      return fail(Reason::data_mismatch,
                  initiator.port().name() + ": the data that was read is not what was sent");
    }
  }
  return measurement;
}

}  // namespace

Run drive(std::span<const Endpoint> initiators, const Timing& timing, Clock& clock,
          const std::stop_token& stop) {
  Engine engine(initiators, clock, stop, timing.deadline());
  auto measurement = warm_and_measure(engine, initiators, timing);
  return {std::move(measurement), engine.efforts()};
}

}  // namespace rdmawatch::traffic
