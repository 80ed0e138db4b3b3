#include "loadgen/commands.h"

#include <fmt/format.h>
#include <unistd.h>

#include "loadgen/driver.h"
#include "loadgen/report.h"
#include "loadgen/server.h"
#include "probes/base/text.h"
#include "probes/http/server.h"

namespace rdmawatch::load {
namespace {

using namespace std::chrono_literals;

template <typename Report>
void print_report(const World& world, Format format, const Report& report) {
  fmt::print(world.out, "{}", format == Format::text ? as_text(report) : as_data(report, format));
  std::fflush(world.out);
}

// One line on a terminal that is written over, and nothing elsewhere.
class ProgressLine {
 public:
  explicit ProgressLine(std::FILE* stream) : stream_(isatty(fileno(stream)) != 0 ? stream : nullptr) {}

  void begin(Duration length) {
    ++measurement_;
    length_ = length;
    shown_ = {};
  }

  void show(const traffic::Workload& workload, const Tally& so_far) {
    const Tally lately{so_far.messages - shown_.messages, so_far.bytes - shown_.bytes,
                       so_far.time - shown_.time};
    if (stream_ == nullptr || lately.time < std::min<Duration>(500ms, length_ / 2)) return;
    shown_ = so_far;
    fmt::print(stream_, "\r{}{} of {}: {:.1f} of {:.1f} s, {}, {} messages\x1b[K",
               measurement_ > 1 ? fmt::format("[{}] ", measurement_) : "", name(workload.operation),
               format_size(workload.size), to_seconds(std::min(so_far.time, length_)), to_seconds(length_),
               format_bandwidth(lately.bandwidth()), format_message_rate(lately.per_second(lately.messages)));
  }

  void clear() const {
    if (stream_ != nullptr) fmt::print(stream_, "\r\x1b[K");
  }

 private:
  std::FILE* stream_;
  int measurement_ = 0;
  Duration length_{};
  Tally shown_;
};

// What run, sweep and tune have in common.
class Client {
 public:
  Client(const Options& options, const World& world, Duration usual)
      : options_(options),
        world_(world),
        timing_(choose_timing(options, usual)),
        machine_(options.reading),
        progress_(world.err),
        rig_{world.library,
             world.clock,
             machine_,
             options,
             {},
             world.interrupt,
             [this](const traffic::Workload& workload, const Tally& so_far) {
               progress_.show(workload, so_far);
             }} {}

  // A workload for each size. Contradictions are named before any device or peer is asked.
  Result<std::vector<traffic::Workload>> prepare(const std::vector<std::uint32_t>& sizes) {
    for (const std::uint32_t size : sizes) RDMAWATCH_TRY(choose_workload(options_.wishes, size, false, 1));
    if (!options_.peers.empty() && options_.secret_file.empty()) {
      return error("a peer needs --peer.secret-file, with the same secret as there");
    }
    if (options_.peers.empty() && options_.peer_device)
      return error("--peer.device needs a PEER; name the server");
    const auto here = machine_.survey(options_.devices);
    RDMAWATCH_TRY(here);
    auto destinations = find_destinations(options_, *here, world_.dial, world_.interrupt);
    RDMAWATCH_TRY(destinations);
    rig_.destinations = std::move(*destinations);
    const bool software = here->ports.at(rig_.destinations[0].ports[0].first).device->software;
    std::vector<traffic::Workload> workloads;
    for (const std::uint32_t size : sizes) {
      const auto workload = choose_workload(options_.wishes, size, software, rig_.streams());
      RDMAWATCH_TRY(workload);
      RDMAWATCH_TRY(check_pace(*workload, timing_));
      workloads.push_back(*workload);
    }
    return workloads;
  }

  Trial operator()(const traffic::Workload& workload) {
    progress_.begin(timing_.warmup + timing_.duration);
    return run_trial(rig_, workload, timing_);
  }

  template <typename Report>
  void print(const Report& report) const {
    progress_.clear();
    print_report(world_, options_.format, report);
  }

  int exit_code(const std::optional<Trial>& last) const {
    if (!last) return 0;
    if (!last->failure) return last->interrupted ? kInterrupted : 0;
    progress_.clear();
    const Reason reason = last->failure->reason;
    const int code = reason == Reason::stopped                ? kInterrupted
                     : outcome_of(reason) == Outcome::skipped ? kRefused
                                                              : kFailed;
    return complain(
        world_, last->failure->detail + (last->errors.empty() ? "" : "; meanwhile: " + as_text(last->errors)),
        code);
  }

 private:
  const Options& options_;
  const World& world_;
  traffic::Timing timing_;
  Machine machine_;
  ProgressLine progress_;
  Rig rig_;
};

}  // namespace

int complain(const World& world, std::string_view message, int code) {
  fmt::print(world.err, "rdmawatch-load: {}\n", printable(message));
  return code;
}

int run_command(const Options& options, const World& world) {
  Client client(options, world, 5s);
  const auto workloads =
      client.prepare({options.wishes.size.value_or(options.wishes.latency ? 8 : 64U << 10U)});
  if (!workloads) return complain(world, workloads.error());
  const Trial trial = client(workloads->front());
  if (!trial.failure) client.print(trial);
  return client.exit_code(trial);
}

int sweep_command(const Options& options, const World& world) {
  if (options.sweep_from > options.sweep_to) return complain(world, "--from is larger than --to");
  Client client(options, world, 500ms);
  const auto workloads = client.prepare(sweep_sizes(options.sweep_from, options.sweep_to));
  if (!workloads) return complain(world, workloads.error());
  const Sweep sweep = run_sweep(*workloads, std::ref(client));
  client.print(sweep);
  return client.exit_code(sweep.ended_by);
}

int tune_command(const Options& options, const World& world) {
  Client client(options, world, 100ms);
  const auto workloads = client.prepare({options.wishes.size.value_or(32)});
  if (!workloads) return complain(world, workloads.error());
  const Tuning tuning = run_tuning(workloads->front(), options.wishes, options.rounds, std::ref(client));
  if (tuning.contenders.empty() && !tuning.ended_by) {
    return complain(world, "the flags fix every setting, so there is nothing to search; leave some out");
  }
  client.print(tuning);
  return client.exit_code(tuning.ended_by);
}

int serve_command(const Options& options, const World& world) {
  constexpr std::size_t kLargestRequest = 512U << 10U;
  if (options.secret_file.empty()) {
    return complain(world,
                    "serve lends memory to its clients, so it needs --peer.secret-file; make one with "
                    "`openssl rand -hex 32`, and give the clients the same");
  }
  // Sessions may still be ending on threads of their own when the process does, so this is never freed.
  struct Kept {
    Kept(Options given, World around)
        : options(std::move(given)),
          world(std::move(around)),
          machine(options.reading),
          ledger(world.clock, [this](const Entry& entry) { print_report(world, options.format, entry); }) {}

    Options options;
    World world;
    Machine machine;
    Ledger ledger;
    std::unique_ptr<peer::Responder> responder;
    std::unique_ptr<http::Server> listener;
  };
  static Kept* kept = nullptr;
  kept = new Kept(options, world);
  auto responder = make_responder(kept->options, kept->machine, kept->ledger, world.library, world.clock);
  if (!responder) return complain(world, responder.error());
  kept->responder = std::move(*responder);
  auto listener = http::Server::start({options.listen, kLargestRequest},
                                      std::bind_front(&peer::Responder::handle, kept->responder.get()));
  if (!listener) return complain(world, listener.error() + "; choose another with --peer.listen-address");
  kept->listener = std::move(*listener);
  fmt::print(world.err, "rdmawatch-load is listening on {}\n", kept->listener->address().text());
  while (!world.interrupt.stop_requested()) {
    world.clock.sleep_for(1s, world.interrupt);
    kept->responder->expire();
    kept->ledger.tick();
  }
  return 0;
}

}  // namespace rdmawatch::load
