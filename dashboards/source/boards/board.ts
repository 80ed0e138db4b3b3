// What the four dashboards share: variables, links and layout.
import * as dashboard from "@grafana/grafana-foundation-sdk/dashboard";

import { FRESH_SECONDS } from "../rules/holds.js";
import { type Colours, DATASOURCE, type Panel } from "./panels.js";

/** Selectors that obey `job`, `instance` and the given variables. */
export function scope(...variables: string[]) {
  const filters = ["job", "instance", ...variables].map((name) => `${name}=~"$${name}"`);
  const select = (name: string, ...matchers: string[]) => `${name}{${[...filters, ...matchers].join(", ")}}`;
  const metric = (name: string, ...matchers: string[]) => select(`rdmawatch_${name}`, ...matchers);
  const rate = (name: string, ...matchers: string[]) => `rate(${metric(name, ...matchers)}[$__rate_interval])`;
  // The exporter keeps a probe's last figure for as long as jobs hold the next probe back.
  const current = (name: string, ...matchers: string[]) =>
    `(${metric(name, ...matchers)} and ${metric("probe_last_run_timestamp_seconds", ...matchers)} > time() - ${FRESH_SECONDS})`;
  // An older exporter gives no blame.
  const findings = (matcher: string) =>
    `(${metric("finding_blame", matcher)} or ignoring (blame) ${metric("finding", matcher)})`;
  return { select, metric, rate, current, findings };
}

/** Turns a label into a value to sort by: 3 critical, 2 warning, 1 info. */
export const bySeverity = (select: (matcher: string) => string) =>
  ["critical", "warning", "info"].map((name, index) => `${3 - index} * ${select(`severity="${name}"`)}`).join(" or ");

export const SEVERITY = {
  name: "level",
  worst: "highest" as const,
  colours: ["blue", [2, "orange"], [3, "red"]] as Colours,
  words: { 1: "info", 2: "warning", 3: "critical" },
};

const ALL = { text: "All", value: "$__all" };

function variable(name: string, source: string, all: boolean, label = name) {
  const query = `label_values(${source}, ${label})`;
  const built = new dashboard.QueryVariableBuilder(name)
    .label(name.charAt(0).toUpperCase() + name.slice(1))
    .datasource(DATASOURCE)
    .query(query)
    .definition(query)
    .refresh(dashboard.VariableRefresh.OnTimeRangeChanged)
    .sort(dashboard.VariableSort.AlphabeticalAsc)
    .multi(true)
    .includeAll(all)
    .allValue(".+");
  return all ? built.current(ALL) : built;
}

interface Board {
  description: string;
  /** Variables after `job` and `instance`, each with the selector that lists its values, and its label if that is another. */
  variables?: Record<string, string | [string, string]>;
  /** Opens on one node, since every port gets its own lines. */
  oneNode?: boolean;
  annotations?: dashboard.AnnotationQueryBuilder[];
  /** Each row's title, and its lines of panels. Panels of a line share its width. */
  rows: Record<string, Panel[][]>;
}

const BOARDS = { fleet: "Fleet", port: "Port", congestion: "Congestion and drops", mesh: "Mesh" };

export function board(name: keyof typeof BOARDS, about: Board): dashboard.Dashboard {
  const built = new dashboard.DashboardBuilder(`RDMA / ${BOARDS[name]}`)
    .uid(`rdmawatch-${name}`)
    .description(about.description)
    .tags(["rdmawatch"])
    .readonly()
    .tooltip(dashboard.DashboardCursorSync.Crosshair)
    .time({ from: about.oneNode ? "now-24h" : "now-1h", to: "now" })
    .refresh("1m")
    .annotations(about.annotations ?? [])
    .variables([
      new dashboard.DatasourceVariableBuilder("datasource").label("Data source").type("prometheus"),
      variable("job", "rdmawatch_build_info", true),
      variable("instance", 'rdmawatch_build_info{job=~"$job"}', !about.oneNode),
      ...Object.entries(about.variables ?? {}).map(([own, source]) =>
        typeof source === "string" ? variable(own, source, true) : variable(own, source[0], true, source[1]),
      ),
    ]);
  for (const [other, title] of Object.entries(BOARDS)) {
    if (other === name) continue;
    // Port has no "All" for nodes, so it is not handed one.
    const variables = other === "port" ? "" : "&${instance:queryparam}";
    built.link(
      new dashboard.DashboardLinkBuilder(title)
        .type(dashboard.DashboardLinkType.Link)
        .icon("dashboard")
        .url(`/d/rdmawatch-${other}?\${datasource:queryparam}&\${job:queryparam}${variables}`)
        .keepTime(true),
    );
  }
  let id = 0;
  for (const [title, lines] of Object.entries(about.rows)) {
    built.withRow(new dashboard.RowBuilder(title).id(++id));
    for (const line of lines) for (const panel of line) built.withPanel(panel.id(++id).span(24 / line.length));
  }
  // Grafana 10.0's schema. Later versions migrate it when they load it.
  return { ...built.build(), schemaVersion: 38 };
}
