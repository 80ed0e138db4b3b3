#include "exporter/fleet/status/fleet_report.h"

#include <algorithm>

#include "exporter/fleet/status/picture.h"
#include "exporter/render/off_or_blind.h"
#include "probes/common/base/text.h"
#include "probes/common/http/host_list.h"

namespace rdmawatch::fleet {
namespace {

constexpr std::string_view kPictureStyle = R"css(
svg line { stroke: var(--dim); stroke-opacity: .5; }
svg line.suspect { stroke: var(--critical); stroke-opacity: 1; stroke-width: 4; }
svg rect { fill: var(--card); stroke: var(--dim); }
svg .suspect rect { stroke: var(--critical); stroke-width: 4; }
svg text { fill: var(--text); font-size: 13px; text-anchor: middle; }
svg .sub { fill: var(--dim); font-size: 11px; }
)css";

render::Document document_of(const Verdict& verdict, std::size_t most_ports, const render::Html& picture) {
  render::Section job;
  for (const std::string& line : verdict.job ? verdict.job->lines : std::vector<std::string>())
    job.lines.push_back({"", line});
  const auto shown = std::span(verdict.ports).first(std::min(verdict.ports.size(), most_ports));
  render::Section more_ports;
  if (!shown.empty() && shown.size() < verdict.ports.size())
    more_ports.lines.push_back({"", fmt::format("--json and --html list its {} too.",
                                                counted(verdict.ports.size() - shown.size(), "other port"))});
  render::Section findings{"Findings"};
  for (auto [example, nodes] : verdict.findings) {
    example.summary = nodes.front() + ": " + example.summary;
    findings.cards.push_back(render::card_of({&example, 1}, http::fold_host_list(nodes), true));
  }
  render::Section settings{"Settings that differ"};
  for (const OddSetting& setting : verdict.settings)
    settings.lines.push_back({"", odd_setting_text(setting)});
  render::Section cables{"Cables that differ"};
  for (const OddCable& cable : verdict.cables) cables.lines.push_back({"", odd_cable_text(cable)});
  return {"Fleet",
          verdict.status,
          verdict.headline,
          {job,
           {.title = "Suspects", .cards = render::cards_of(verdict.suspects)},
           {.title = "Ports, the worst first", .table = port_table(shown)},
           more_ports,
           {.title = "Paths", .html = picture},
           findings,
           settings,
           cables,
           {.title = "Paths not probed or not traced", .lines = render::lines_by_reason(verdict.path_gaps)},
           {.title = "No answer", .lines = render::lines_by_reason(verdict.silent)},
           {.title = render::kOffOrBlind, .lines = render::lines_by_reason(verdict.off)}},
          kPictureStyle};
}

}  // namespace

std::string fleet_text(const Verdict& verdict, bool colour) {
  constexpr std::ptrdiff_t kMostPorts = 32;
  const auto ports = std::min(std::ranges::count_if(verdict.ports, &RankedPort::matters), kMostPorts);
  return render::as_text(document_of(verdict, ports, {}), colour);
}

std::string fleet_page(const Survey& survey, const Verdict& verdict) {
  return render::as_html(
      document_of(verdict, verdict.ports.size(), picture_of(survey.evidence, verdict.suspects)));
}

}  // namespace rdmawatch::fleet
