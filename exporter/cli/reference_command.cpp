#include "exporter/cli/commands.h"
#include "exporter/model/causes.h"
#include "exporter/node/config/keys.h"
#include "exporter/node/metrics/exposition.h"
#include "probes/common/base/json_fields.h"

namespace rdmawatch::cli {
namespace {

using codec::Json;

Json words_of(std::string_view text) {
  auto words = split(text, ' ');
  std::erase(words, "");
  return words;
}

// What the cause's alerts inhibit: each effect, with the scope.
Json effects_of(const diagnosis::CauseSpec& spec) {
  constexpr std::array kScopes{"path", "port", "card", "node"};
  Json effects = Json::array();
  const auto add = [&](std::optional<diagnosis::Scope> scope, Cause effect) {
    if (scope) effects.push_back({name_of(effect), kScopes.at(static_cast<std::size_t>(*scope))});
  };
  add(spec.explains_slowness, Cause::below_ceiling);
  for (const diagnosis::CauseSpec& other : diagnosis::all_causes()) {
    add(spec.supersedes.scope_of(other.cause), other.cause);
    add(spec.hides.scope_of(other.cause), other.cause);
  }
  return effects;
}

}  // namespace

int print_reference() {
  constexpr std::array kTypes{"counter", "gauge", "histogram"};
  Json json;
  for (const Metric& metric : metrics::all_metrics())
    json["metrics"].push_back({{"name", metric.name},
                               {"type", kTypes.at(static_cast<std::size_t>(metric.type))},
                               {"labels", words_of(metric.labels)}});
  for (const auto& key : config::keys()) json["keys"].push_back(key.name);
  for (const auto& key : config::port_keys()) json["keys"].push_back("ports[]." + key.name);
  for (const auto& key : config::silence_keys()) json["keys"].push_back("silences[]." + key.name);
  for (const diagnosis::CauseSpec& spec : diagnosis::all_causes())
    json["causes"][std::string(spec.name)] = {{"alerts", words_of(spec.alerts)},
                                              {"effects", effects_of(spec)}};
  for (const Probe probe : all_probes()) json["probes"].push_back(name_of(probe));
  for (int reason = 0; reason <= static_cast<int>(Reason::protocol); ++reason)
    json["reasons"].push_back(name_of(static_cast<Reason>(reason)));
  for (const auto& [name, value] : diagnosis::threshold_values({}))
    json["thresholds"][std::string(name)] = value;
  fmt::print("{}", codec::dump(json));
  return 0;
}

}  // namespace rdmawatch::cli
