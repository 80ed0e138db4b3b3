#include "exporter/fleet/fleet_report.h"
#include "exporter/fleet/picture.h"
#include "exporter/report/page_style.h"
#include "probes/http/host_list.h"

namespace rdmawatch::fleet {
namespace {

using report::html;
using report::Html;

constexpr std::string_view kPictureStyle = R"css(
svg line { stroke: var(--dim); stroke-opacity: .5; }
svg line.suspect { stroke: var(--critical); stroke-opacity: 1; stroke-width: 4; }
svg rect { fill: var(--card); stroke: var(--dim); }
svg .suspect rect { stroke: var(--critical); stroke-width: 4; }
svg text { fill: var(--text); font-size: 13px; text-anchor: middle; }
svg .sub { fill: var(--dim); font-size: 11px; }
)css";

Html titled(std::string_view title, const Html& body) {
  return body.source.empty() ? body : html("<h2>{}</h2>\n{}", title, body);
}

Html framed(const Html& body) { return body.source.empty() ? body : html("<article>{}</article>\n", body); }

Html labelled(std::string_view label, const std::string& text) {
  return text.empty() ? Html() : html("<p><b>{}</b> {}</p>", label, text);
}

Html lines_by_reason(const NodesByReason& nodes) {
  Html lines;
  for (const auto& [reason, names] : nodes)
    lines += html("<p>{}: {}</p>", http::fold_host_list(names), reason);
  return framed(lines);
}

Html card(std::string_view tone, std::string_view badge, std::string_view what, const std::string& where,
          const std::string& summary, const Html& more) {
  return html(
      "<article class=\"finding {0}\"><header><span class=\"badge {0}\">{1}</span><code>{2}</code>"
      "<span class=\"end dim\">{3}</span></header><p class=summary>{4}</p>{5}</article>\n",
      tone, badge, what, where, summary, more);
}

}  // namespace

std::string fleet_page(const Survey& survey, const Verdict& verdict) {
  Html suspects;
  for (const localise::Suspect& suspect : verdict.suspects)
    suspects += card("critical", "suspect", suspect.kind, http::fold_host_list(suspect.affected),
                     suspect.summary, {});
  Html findings;
  for (const auto& [example, node, nodes] : verdict.findings)
    findings += card(example.severity, example.severity, example.cause, http::fold_host_list(nodes),
                     node + ": " + example.summary,
                     html("{}<p><b>Next:</b> {}</p>", labelled("Concerns:", parties_text(example)),
                          report::with_code(example.advice)));
  Html settings;
  for (const OddSetting& setting : verdict.settings) settings += html("<p>{}</p>", odd_setting_text(setting));
  Html cables;
  for (const OddCable& cable : verdict.cables) cables += html("<p>{}</p>", odd_cable_text(cable));
  return html(
             "<!doctype html>\n<html lang=en><head><meta charset=utf-8>"
             "<meta name=viewport content=\"width=device-width, initial-scale=1\"><link rel=icon "
             "href=\"data:,\">"
             "<title>{0}: fleet · rdmawatch</title><style>{1}{2}</style></head>\n"
             "<body><header><h1>Fleet</h1><span class=\"badge {0}\" "
             "id=status>{0}</span><span>{3}</span></header>\n"
             "<main>{4}{5}{6}{7}{8}{9}{10}{11}</main></body></html>\n",
             name_of(verdict.status), Html{std::string(report::kPageStyle)}, Html{std::string(kPictureStyle)},
             verdict.headline, titled("Suspects", suspects),
             titled("Ports, the worst first", framed(report::table(port_table(verdict.ports)))),
             titled("Paths", framed(picture_of(survey.evidence, verdict.suspects))),
             titled("Findings", findings), titled("Settings that differ", framed(settings)),
             titled("Cables that differ", framed(cables)),
             titled("Paths not probed or not traced", lines_by_reason(verdict.path_gaps)),
             titled("No answer", lines_by_reason(verdict.silent)))
      .source;
}

}  // namespace rdmawatch::fleet
