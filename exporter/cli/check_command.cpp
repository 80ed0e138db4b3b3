#include <fmt/format.h>

#include <algorithm>

#include "exporter/cli/commands.h"
#include "exporter/cli/remote_exporter.h"
#include "exporter/config/keys.h"
#include "exporter/gate/gate.h"
#include "exporter/report/report.h"
#include "exporter/service/observer.h"
#include "probes/base/bounded.h"
#include "probes/base/text.h"

namespace rdmawatch::cli {
namespace {

using namespace std::chrono_literals;

struct CheckedStatus {
  std::string json;
  GatePolicy gate;  // this command's own
};

// The exporter's verdict, and what this command's own expectations add to it.
Result<CheckedStatus> judge_remote(const config::Origin& origin, const CheckOptions& options) {
  config::Origin own{.file = origin.file};
  for (const auto& key : config::keys()) {
    const auto given = origin.flags.find(key.name);
    if (given == origin.flags.end()) continue;
    if (key.name.starts_with("expect.") || key.name.starts_with("gate.")) {
      own.flags.insert(*given);
    } else if (key.name != "probe.enabled") {
      complain(key.flag + " has no effect with --url: the exporter reads and probes by its own settings");
    }
  }
  const auto text =
      RemoteExporter::at(options.url, options.http_config_file).and_then(&RemoteExporter::status);
  const auto status = text.and_then(report::read_status);
  RDMAWATCH_TRY(status);
  // The file's entries are chosen by that node's name, not by this one's.
  own.flags["node.name"] = {(*status)["node"].text()};
  const auto config = config::load(own);
  RDMAWATCH_TRY(config);
  const Expectations& expectations = config->probing.expectations;
  auto json = report::with_expectations(*text, expectations, config->thresholds,
                                        gate::ports_down_in(options.last_line));
  RDMAWATCH_TRY(json);
  return CheckedStatus{std::move(*json), expectations.gate};
}

// Whether the device, or a source that it needs, may only be late.
bool is_late(const DeviceState& device, Duration stall) {
  if (!device.fresh) return device.blocked_for <= stall;
  return std::ranges::any_of(device.reading->sources,
                             [](const host::SourceState& source) { return !source.current; });
}

service::Observation watch_counters(service::Observer& observer, Duration window) {
  Clock& clock = system_clock();
  show_progress("Watching the counters for " + format_duration(window));
  std::optional<TimePoint> end;
  while (true) {
    const bool last = end && clock.now() >= *end;
    service::Observation seen = observer.observe();
    // A device that has not answered gets long enough to be called stalled.
    const bool undecided = std::ranges::any_of(seen.snapshot.host.devices,
                                               [&](const DeviceState& device) {
                                                 return is_late(device, observer.config()->thresholds.stall);
                                               }) ||
                           std::ranges::any_of(seen.snapshot.host.whole.sources,
                                               [](const host::SourceState& source) { return !source.taken; });
    if (seen.snapshot.host.devices.empty()) return seen;
    if (last && (!undecided || clock.now() > *end + observer.config()->thresholds.stall)) return seen;
    if (!end) end = clock.now() + window;
    clock.sleep_for(last ? 500ms : std::min<Duration>(500ms, *end - clock.now()), {});
  }
}

Result<CheckedStatus> measure_status(const config::Origin& origin, const CheckOptions& options,
                                     verbs::Library& library) {
  const auto window = bounded::duration(100ms, 1h)(options.window);
  if (!window) return error("--window: " + window.error());
  auto config = config::load(origin).and_then(config::with_silences);
  RDMAWATCH_TRY(config);
  // The report says all that the log would.
  log::configure(config->log_level == log::Level::debug ? log::Level::debug : log::Level::error,
                 config->log_format);
  config->probing.quiet = *window;
  // Twice in the window, so that a rise shows.
  config->reading.switch_interval = std::max<Duration>(*window / 2, 1s);
  config->probing.budget = 1;
  config->probing.expectations.expect_back(gate::ports_down_in(options.last_line));
  config->probing.on_demand = true;
  // Nothing seen in this one round may have aged out of the report by its end.
  config->thresholds.hold = config->thresholds.probe_age = 24h;

  service::Observer observer(*config, library, system_clock());
  schedule::ProbeContext& context = *observer.context();
  const schedule::PeerSettings& peers = config->probing.peers;
  const bool with_peers = config->probing.enabled && !peers.sources.empty();
  if (with_peers) RDMAWATCH_TRY(context.keyring->load(peers.secret_file));
  service::Observation seen = watch_counters(observer, *window);
  if (with_peers) {
    show_progress("Asking the peers");
    context.mesh.refresh(context.describe(), peers, {});
  }
  if (config->probing.enabled) {
    observer.scheduler().run_round(seen.snapshot.host, [](const ProbeKey& key) {
      show_progress(fmt::format("Probing {}: {}, {}", key.port.name(), name_of(key.probe), key.peer));
    });
    seen = observer.observe();
  }
  return CheckedStatus{report::status_json(seen.snapshot, seen.diagnosis)};
}

int pass_the_gate(const gate::Verdict& verdict) {
  fmt::print("{}\n", verdict.line);
  return static_cast<int>(verdict.decision);
}

}  // namespace

int complain_at_the_gate(std::string_view message) {
  complain(message);
  return pass_the_gate(gate::unknown_because(message));
}

int check(const config::Origin& origin, const CheckOptions& options, verbs::Library& library) {
  const auto status =
      options.url.empty() ? measure_status(origin, options, library) : judge_remote(origin, options);
  show_progress("");
  if (options.gate) {
    const auto document =
        status.and_then([](const CheckedStatus& seen) { return report::read_status(seen.json); });
    return document
               ? pass_the_gate(gate::judge(*document, status->gate, gate::ports_down_in(options.last_line)))
               : complain_at_the_gate(document.error());
  }
  const auto verdict = status.and_then([&](const CheckedStatus& seen) {
    return report::check_report(seen.json, wants_colour(), options.detail);
  });
  if (!verdict) return complain(verdict.error(), static_cast<int>(diagnosis::Status::unknown));
  fmt::print("{}\n", trim(options.json ? status->json : verdict->text));
  return static_cast<int>(verdict->status);
}

}  // namespace rdmawatch::cli
