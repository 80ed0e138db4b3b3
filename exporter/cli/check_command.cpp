#include <fmt/format.h>

#include <algorithm>

#include "exporter/cli/commands.h"
#include "exporter/config/keys.h"
#include "exporter/report/report.h"
#include "exporter/service/observer.h"
#include "probes/base/bounded.h"
#include "probes/base/text.h"
#include "probes/http/client.h"

namespace rdmawatch::cli {
namespace {

using namespace std::chrono_literals;

Result<std::string> fetch_status(const std::string& url) {
  std::string_view rest = url;
  if (rest.starts_with("http://")) rest.remove_prefix(7);
  if (rest.find("://") != std::string_view::npos)
    return error(
        "--url: " + quote(url) +
        " does not start with http://; for an exporter behind TLS, run `check` on its node without --url");
  const auto address = http::parse_address(rest.substr(0, rest.find('/')), config::Config().web_address.port);
  if (!address) return error("--url: " + address.error());
  const auto ips = http::resolve(address->host);
  RDMAWATCH_TRY(ips);
  auto response = http::exchange(*address, *ips, {"GET", "/api/v1/status"}, {10s, 16U << 20U});
  RDMAWATCH_TRY(response);
  if (response->status == 401) {
    return error(address->text() +
                 " wants a password, which --url cannot give; run `check` on that node without it");
  }
  if (response->status != 200) {
    return error(
        fmt::format("{} answered HTTP {}; is it rdmawatch's web port?", address->text(), response->status));
  }
  return std::move(response->body);
}

// The exporter's verdict, and what this command's own expectations add to it.
Result<std::string> judge_remote(const config::Origin& origin, const std::string& url) {
  config::Origin own{.file = origin.file};
  for (const auto& key : config::keys()) {
    const auto given = origin.flags.find(key.name);
    if (given == origin.flags.end()) continue;
    if (key.name.starts_with("expect.")) {
      own.flags.insert(*given);
    } else if (key.name != "probe.enabled") {
      complain(key.flag + " has no effect with --url: the exporter reads and probes by its own settings");
    }
  }
  const auto config = config::load(own);
  RDMAWATCH_TRY(config);
  return fetch_status(url).and_then([&config](const std::string& status) {
    return report::with_expectations(status, config->probing.expectations, config->thresholds);
  });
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

Result<std::string> measure_status(const config::Origin& origin, const std::string& window_text,
                                   verbs::Library& library) {
  const auto window = bounded::duration(100ms, 1h)(window_text);
  if (!window) return error("--window: " + window.error());
  auto config = config::load(origin);
  RDMAWATCH_TRY(config);
  // The report says all that the log would.
  log::configure(config->log_level == log::Level::debug ? log::Level::debug : log::Level::error,
                 config->log_format);
  config->probing.quiet = *window;
  // Twice in the window, so that a rise shows.
  config->reading.switch_interval = std::max<Duration>(*window / 2, 1s);
  config->probing.budget = 1;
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
  return report::status_json(seen.snapshot, seen.diagnosis);
}

}  // namespace

int check(const config::Origin& origin, const CheckOptions& options, verbs::Library& library) {
  const auto status = options.url.empty() ? measure_status(origin, options.window, library)
                                          : judge_remote(origin, options.url);
  show_progress("");
  const auto verdict = status.and_then(
      [&](const std::string& json) { return report::check_report(json, wants_colour(), options.detail); });
  if (!verdict) return complain(verdict.error(), static_cast<int>(diagnosis::Status::unknown));
  fmt::print("{}\n", trim(options.json ? *status : verdict->text));
  return static_cast<int>(verdict->status);
}

}  // namespace rdmawatch::cli
