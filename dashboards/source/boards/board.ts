// What the dashboards share: variables, links and layout.
import * as dashboard from "@grafana/grafana-foundation-sdk/dashboard";

import { FRESH_SECONDS } from "../rules/holds.js";
import { type Colours, DATASOURCE, type Panel, SEVERITIES, type Words } from "./panels.js";

/** Selectors that obey `job` and the given variables. One that ends in `?` also passes series without that label. */
export function scope(...variables: string[]) {
  const filters = ["job", ...variables].map((name) =>
    name.endsWith("?") ? `${name.slice(0, -1)}=~"($${name.slice(0, -1)})?"` : `${name}=~"$${name}"`,
  );
  const select = (name: string, ...matchers: string[]) => `${name}{${[...filters, ...matchers].join(", ")}}`;
  const metric = (name: string, ...matchers: string[]) => select(`rdmawatch_${name}`, ...matchers);
  const rate = (name: string, ...matchers: string[]) => `rate(${metric(name, ...matchers)}[$__rate_interval])`;
  // So that a graph's long step skips no burst.
  const mean = (name: string, ...matchers: string[]) => `avg_over_time(${select(name, ...matchers)}[$__interval])`;
  // The exporter keeps a probe's last figure for as long as jobs hold the next probe back.
  const current = (name: string, ...matchers: string[]) =>
    `(${metric(name, ...matchers)} and ${metric("probe_last_run_timestamp_seconds", ...matchers)} > time() - ${FRESH_SECONDS})`;
  // An older exporter gives no blame.
  const findings = (matcher: string) =>
    `(${metric("finding_blame", matcher)} or ignoring (blame) ${metric("finding", matcher)})`;
  return { select, metric, rate, mean, current, findings };
}

/** Zero only while `seen` has series, so that a tile with no data does not look healthy. */
export const count = (expr: string, seen: string) => `count(${expr}) or 0 * count(${seen})`;

/** Turns a label into a value to sort by: 3 critical, 2 warning, 1 info. */
export const bySeverity = (select: (matcher: string) => string) =>
  ["critical", "warning", "info"].map((name, index) => `${3 - index} * ${select(`severity="${name}"`)}`).join(" or ");

/** Sorts those rows of `bySeverity` that `roots` selects before others of their severity. */
export const rootsFirst = (rows: string, roots: string) => `0.5 + ((${rows}) and ${roots}) or ${rows}`;

export const SEVERITY = {
  name: "Severity",
  worst: "highest" as const,
  colours: ["blue", [2, "orange"], [3, "red"]] as Colours,
  words: Object.fromEntries(
    Object.entries(SEVERITIES).flatMap(([level, word]) => [
      [level, word],
      [+level + 0.5, word],
    ]),
  ) as Words,
};

const ALL = { text: "All", value: "$__all" };

function variable(name: string, source: string, all: boolean) {
  const query = `label_values(${source}, ${name})`;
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
  /** Variables after `job`, each with the selector that lists its values. */
  variables: Record<string, string>;
  /** The variable of which one value is shown at a time. */
  subject?: string;
  annotations?: dashboard.AnnotationQueryBuilder[];
  /** Each row's title, and its lines of panels. Panels of a line share its width. */
  rows: Record<string, Panel[][]>;
}

export const NODES = { instance: scope().metric("build_info") };
const BOARDS = { fleet: "Fleet", job: "Job", port: "Port", congestion: "Congestion and drops", mesh: "Mesh" };

export type BoardName = keyof typeof BOARDS;

export function board(name: BoardName, about: Board): dashboard.Dashboard {
  const built = new dashboard.DashboardBuilder(`RDMA / ${BOARDS[name]}`)
    .uid(`rdmawatch-${name}`)
    .description(about.description)
    .tags(["rdmawatch"])
    .readonly()
    .tooltip(dashboard.DashboardCursorSync.Crosshair)
    .time({ from: about.subject ? "now-24h" : "now-1h", to: "now" })
    .refresh("1m")
    .annotations(about.annotations ?? [])
    .variables([
      new dashboard.DatasourceVariableBuilder("datasource").label("Data source").type("prometheus"),
      variable("job", "rdmawatch_build_info", true),
      ...Object.entries(about.variables).map(([own, source]) => variable(own, source, own !== about.subject)),
    ]);
  for (const [other, title] of Object.entries(BOARDS)) {
    if (other === name) continue;
    // Port has no "All" for nodes, so it is not handed one, and Job has no choice of nodes.
    const variables = other === "port" || other === "job" || name === "job" ? "" : "&${instance:queryparam}";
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
