// What all panels share, and those that are not tables.
import * as common from "@grafana/grafana-foundation-sdk/common";
import * as dashboard from "@grafana/grafana-foundation-sdk/dashboard";
import * as prometheus from "@grafana/grafana-foundation-sdk/prometheus";
import * as stat from "@grafana/grafana-foundation-sdk/stat";
import * as statetimeline from "@grafana/grafana-foundation-sdk/statetimeline";
import type * as table from "@grafana/grafana-foundation-sdk/table";
import * as timeseries from "@grafana/grafana-foundation-sdk/timeseries";

import { GRAPH_INTERVAL } from "../rules/graphs.js";

export const DATASOURCE = { type: "prometheus", uid: "${datasource}" };

/** Grafana's own "pps" would print 0.3 packets a second as "300 mp/s". */
export const PER_SECOND = "count:/s";
export type Unit = typeof PER_SECOND | "bps" | "s" | "percentunit" | "sci" | "dBm" | "celsius" | "none";
export type Panel = stat.PanelBuilder | table.PanelBuilder | timeseries.PanelBuilder | statetimeline.PanelBuilder;
/** A colour, and the value from which it applies; the first has none. */
export type Colours = [string, ...[number, string][]];
export type Words = Record<number, string>;

// A tile with no data takes the first colour, so that one must say nothing.
export const OF_EXPECTED: Colours = ["text", [0, "red"], [0.5, "orange"], [0.8, "green"]];
export const anyIs = (colour: string): Colours => ["text", [0, "green"], [1, colour]];

export interface About {
  title: string;
  description: string;
  unit: Unit;
}

const letter = (index: number) => String.fromCharCode(65 + index);

// The exporter reads these only every 30 or 60 s, so a rate over a single minute would swing with its reads.
// Grafana makes $__rate_interval at least four times a query's least step.
const READ_SELDOM = /rate\(rdmawatch_(ethtool_|port_\w*(pause_|discards|physical_errors|transmit_wait))/;

export function query(expr: string, index = 0) {
  const built = new prometheus.DataqueryBuilder()
    .datasource(DATASOURCE)
    .refId(letter(index))
    .expr(expr.replace(/\s*\n\s*/g, " "));
  if (expr.includes("[$__interval]")) return built.interval(GRAPH_INTERVAL);
  return READ_SELDOM.test(expr) ? built.interval("1m") : built;
}

export function described<T extends Panel>(panel: T, { title, description, unit }: About, height: number): T {
  panel
    .title(title)
    .description(description.replace(/\s*\n\s*/g, " "))
    .unit(unit)
    .datasource(DATASOURCE)
    .height(height);
  if (unit === "sci") panel.decimals(1);
  return panel;
}

export const thresholds = ([first, ...rest]: Colours) =>
  new dashboard.ThresholdsConfigBuilder()
    .mode(dashboard.ThresholdsMode.Absolute)
    .steps([{ value: null, color: first }, ...rest.map(([value, color]) => ({ value, color }))]);

export const mapping = (words: Words, colours: Words = {}): dashboard.ValueMapping[] => [
  {
    type: dashboard.MappingType.ValueToText,
    options: Object.fromEntries(Object.entries(words).map(([key, text]) => [key, { text, color: colours[+key] }])),
  },
];

export const number = (about: About & { expr: string; colours?: Colours }) =>
  described(new stat.PanelBuilder(), about, 3)
    .withTarget(query(about.expr).instant())
    .reduceOptions(new common.ReduceDataOptionsBuilder().calcs(["lastNotNull"]))
    .graphMode(common.BigValueGraphMode.None)
    .thresholds(thresholds(about.colours ?? ["text"]));

const legend = (shown: boolean) =>
  new common.VizLegendOptionsBuilder()
    .showLegend(shown)
    .displayMode(common.LegendDisplayMode.List)
    .placement(common.LegendPlacement.Bottom);

// A query's cost grows with its steps, and this gives a day one every 5 minutes.
const MOST_STEPS = 300;

interface Graph extends About {
  /** Legends, and their queries. */
  lines: Record<string, string>;
  /** The same, drawn dashed. */
  limits?: Record<string, string>;
  empty?: string;
  /** For counts, whose lines would hide each other. */
  stacked?: boolean;
}

export function graph(about: Graph) {
  const panel = described(new timeseries.PanelBuilder(), about, 8)
    .maxDataPoints(MOST_STEPS)
    .showPoints(common.VisibilityMode.Never)
    .legend(legend(true))
    .tooltip(
      new common.VizTooltipOptionsBuilder().mode(common.TooltipDisplayMode.Multi).sort(common.SortOrder.Descending),
    );
  if (about.empty) panel.noValue(about.empty);
  if (about.stacked)
    panel.fillOpacity(60).stacking(new common.StackingConfigBuilder().mode(common.StackingMode.Normal));
  if (about.unit === "sci") {
    panel.scaleDistribution(new common.ScaleDistributionConfigBuilder().type(common.ScaleDistribution.Log).log(10));
  } else if (about.unit !== "dBm" && about.unit !== "celsius") {
    panel.min(0);
  }
  // A line that stays at zero would otherwise get an axis of up to 100, which is 10000%.
  if (about.unit === "percentunit" || about.unit === PER_SECOND || about.unit === "none")
    panel.axisSoftMax(about.unit === "percentunit" ? 0.05 : 1);
  const lines = Object.entries(about.lines);
  [...lines, ...Object.entries(about.limits ?? {})].forEach(([name, expr], index) => {
    panel.withTarget(query(expr, index).range().legendFormat(name));
    if (index < lines.length) return;
    panel.overrideByQuery(letter(index), [{ id: "custom.lineStyle", value: { fill: "dash", dash: [10, 10] } }]);
  });
  return panel;
}

export const SEVERITIES: Words = { 1: "info", 2: "warning", 3: "critical" };

/** `rows` maps names to queries whose values are those of SEVERITIES. */
export function timeline(about: About & { rows: Record<string, string>; empty: string }) {
  const panel = described(new statetimeline.PanelBuilder(), about, 9)
    .maxDataPoints(MOST_STEPS)
    .noValue(about.empty)
    .colorScheme(new dashboard.FieldColorBuilder().mode(dashboard.FieldColorModeId.Fixed).fixedColor("transparent"))
    .mappings(mapping(SEVERITIES, { 1: "blue", 2: "orange", 3: "red" }))
    .mergeValues(true)
    .legend(legend(false));
  Object.entries(about.rows).forEach(([name, expr], index) =>
    panel.withTarget(query(expr, index).range().legendFormat(name)),
  );
  return panel;
}
