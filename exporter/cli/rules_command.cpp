// Fills in the marks that dashboards/source/rules/tunables.ts leaves in the rules, as the Helm chart does.

#include <fmt/format.h>
#include <re2/re2.h>
#include <yaml-cpp/yaml.h>

#include <cfloat>
#include <cmath>

#include "exporter/cli/commands.h"
#include "probes/common/base/bounded.h"
#include "probes/common/base/text.h"

namespace rdmawatch::cli {
namespace {

// NOLINTNEXTLINE(modernize-avoid-c-arrays): the length is that of the generated file.
constexpr char kTemplate[] =
#include "rules_template.inc"
    ;

using Figures = std::map<std::string, double>;

Figures figures_of(const config::Config& config) {
  Figures figures{{"probe.interval", to_seconds(config.probing.interval)},
                  {"peer.count", config.probing.peers.count}};
  for (const auto& [name, value] : diagnosis::threshold_values(config.thresholds))
    figures[fmt::format("thresholds.{}", name)] = value;
  return figures;
}

Result<Figures> own_thresholds(const std::vector<std::string>& given, const YAML::Node& tunables) {
  std::set<std::string> alerts;
  for (const auto& tunable : tunables) {
    if (const auto name = tunable.first.as<std::string>(); name.starts_with("Rdma")) alerts.insert(name);
  }
  Figures figures;
  for (const std::string& setting : given) {
    const auto parts = split(setting, '=');
    const std::string alert(trim(parts.front()));
    if (!alerts.contains(alert))
      return error(fmt::format("--threshold: {} is no alert with a threshold; those are {}", quote(alert),
                               fmt::join(alerts, ", ")));
    const auto number = bounded::number(0, DBL_MAX)(parts.size() == 2 ? parts.back() : "");
    if (!number)
      return error(fmt::format("--threshold {}: write it like {}=20, 0.5 or 50%", quote(setting), alert));
    figures[alert] = *number;
  }
  return figures;
}

std::string in_form(double value, const YAML::Node& tunable) {
  value *= tunable["factor"].as<double>(1);
  const auto form = tunable["form"].as<std::string>("");
  if (form == "range") return fmt::format("{:.0f}s", std::ceil(value));
  return form == "decimal" ? fmt::format("{:f}", value) : fmt::format("{}", value);
}

void replace_all(std::string& text, const std::string& from, const std::string& to) {
  RE2::GlobalReplace(&text, RE2::QuoteMeta(from), to);
}

// It goes into YAML and into a template without quoting.
Result<void> set_url(std::string& rules, const std::string& shipped, std::string_view flag, std::string url) {
  if (url.empty()) return {};
  if (!RE2::FullMatch(url, R"((?:https?|file)://[!#-&(-\[\]-z|~]+)"))
    return error(fmt::format("{} {}: write it like https://example.org/grafana", flag, quote(url)));
  if (url.ends_with('/')) url.pop_back();
  replace_all(rules, shipped, url);
  return {};
}

Result<std::string> rules_for(const config::Config& config, const RulesOptions& options) {
  const std::string_view whole(static_cast<const char*>(kTemplate), sizeof kTemplate - 1);
  const std::size_t groups = whole.find("\ngroups:") + 1;
  const YAML::Node head = YAML::Load(std::string(whole.substr(0, groups)));
  const auto own = own_thresholds(options.thresholds, head["tunables"]);
  RDMAWATCH_TRY(own);
  const Figures configured = figures_of(config);
  const Figures defaults = figures_of({});
  std::string rules(whole.substr(groups));
  for (const auto& entry : head["tunables"]) {
    const auto name = entry.first.as<std::string>();
    const auto key = entry.second["key"].as<std::string>("");
    auto value = entry.second["default"].as<std::string>();
    if (!key.empty() && configured.at(key) != defaults.at(key))
      value = in_form(configured.at(key), entry.second);
    if (own->contains(name)) value = in_form(own->at(name), entry.second);
    replace_all(rules, fmt::format("<<{}>>", name), value);
  }
  RDMAWATCH_TRY(set_url(rules, head["grafanaUrl"].as<std::string>(), "--grafana-url", options.grafana_url));
  RDMAWATCH_TRY(set_url(rules, head["docsUrl"].as<std::string>(), "--docs-url", options.docs_url));
  return rules;
}

}  // namespace

int print_rules(const config::Origin& origin, const RulesOptions& options) {
  const auto rules = config::load(origin).and_then(
      [&options](const config::Config& config) { return rules_for(config, options); });
  if (!rules) return complain(rules.error(), 2);
  fmt::print("# Written by `rdmawatch rules`.\n{}", *rules);
  return std::fflush(stdout) == 0 ? 0 : complain("cannot write the rules: " + errno_text(errno));
}

}  // namespace rdmawatch::cli
