#include "exporter/diagnosis/silencing.h"

#include <fmt/chrono.h>
#include <fmt/format.h>

#include <algorithm>

#include "exporter/diagnosis/causes.h"

namespace rdmawatch::diagnosis {
namespace {

const Silence* silence_of(std::span<const Silence> silences, const Finding& finding) {
  const auto found = std::ranges::find_if(silences, [&finding](const Silence& silence) {
    return silence.covers(name_of(finding.cause), finding.device, finding.port);
  });
  return found == silences.end() ? nullptr : &*found;
}

void keep_the_longer(std::vector<Silence>& silences, const Silence& another) {
  const auto same = std::ranges::find_if(silences, [&another](const Silence& one) {
    return one.cause == another.cause && one.device == another.device && one.port == another.port;
  });
  if (same == silences.end()) {
    silences.push_back(another);
  } else if (same->until < another.until) {
    *same = another;
  }
}

void add_effects(std::vector<Silence>& silences, const Finding& finding, const Silence& silence) {
  const CauseSpec& cause = spec_of(finding.cause);
  for (const CauseSpec& effect : all_causes()) {
    const auto scope =
        std::max({cause.hides.scope_of(effect.cause), cause.supersedes.scope_of(effect.cause),
                  effect.cause == Cause::below_ceiling ? cause.explains_slowness : std::nullopt});
    // A silence names no peer, and no other fault accounts for wrong data.
    if (scope <= Scope::path || effect.cause == Cause::probe_failed ||
        (scope == Scope::port && !finding.port))
      continue;
    keep_the_longer(silences,
                    {std::string(effect.name), finding.device,
                     scope == Scope::port ? finding.port : std::nullopt, silence.reason, silence.until});
  }
}

}  // namespace

std::vector<Silence> silences_in_force(std::span<const Silence> stated, WallTime now,
                                       const Findings& findings) {
  std::vector<Silence> own;
  for (const Silence& silence : stated) {
    if (now < silence.until) keep_the_longer(own, silence);
  }
  std::vector<Silence> all = own;
  for (const Finding& finding : findings) {
    const Silence* silence = silence_of(own, finding);
    if (silence != nullptr && finding.severity != Severity::info && !finding.device.empty())
      add_effects(all, finding, *silence);
  }
  return all;
}

void apply_silences(std::span<const Silence> in_force, Findings& findings) {
  for (Finding& finding : findings) {
    const Silence* silence = silence_of(in_force, finding);
    if (silence == nullptr) continue;
    finding.silenced = {*silence, std::exchange(finding.severity, Severity::info)};
    finding.blind = false;
    finding.summary +=
        fmt::format(" Silenced until {:%F %R} UTC: {}",
                    fmt::gmtime(std::chrono::system_clock::to_time_t(silence->until)), silence->reason);
  }
}

}  // namespace rdmawatch::diagnosis
