// Turns Prometheus's answers into a panel's data frames, with Grafana's transformations, overrides and units.
import * as data from "@grafana/data";
import { lastValueFrom } from "rxjs";

export const theme = data.createTheme();

data.standardTransformersRegistry.setInit(() => {
  const byId = new Map(Object.values(data.standardTransformers).map((each) => [each.id, each]));
  return [...byId].map(([id, transformation]) => ({ id, name: id, transformation }));
});

const STANDARD = ["unit", "min", "max", "decimals", "noValue", "links", "color", "mappings", "thresholds"];
const CUSTOM = ["width", "minWidth", "cellOptions", "showPoints", "lineStyle", "scaleDistribution", "axisSoftMax"];
const registry = new data.FieldConfigOptionsRegistry(() =>
  [...STANDARD, ...CUSTOM, "drawStyle", "lineWidth", "align", "fillOpacity", "stacking"].map((path) => {
    const isCustom = !STANDARD.includes(path);
    const shouldApply = (field) => field.type === "number" || !["min", "max"].includes(path);
    return {
      id: isCustom ? `custom.${path}` : path,
      name: path,
      path,
      isCustom,
      process: (value) => value,
      shouldApply,
    };
  }),
);

const DEFAULTS = {
  timeseries: { color: { mode: "palette-classic" }, custom: { drawStyle: "line", lineWidth: 1 } },
  table: { color: { mode: "thresholds" }, custom: { align: "auto" } },
  stat: { color: { mode: "thresholds" } },
};

function tableFrame(target, rows) {
  const labels = [...new Set(rows.flatMap((row) => Object.keys(row.metric)))].sort();
  const fields = labels.map((name) => ({ name, type: "string", values: rows.map((row) => row.metric[name] ?? "") }));
  const value = { name: "Value", type: "number", values: rows.map((row) => Number(row.value[1])) };
  return data.createDataFrame({ refId: target.refId, fields: [...fields, value] });
}

function seriesFrame(target, row, step) {
  const points = row.values ?? [row.value];
  const displayNameFromDS = target.legendFormat?.replace(/\{\{(\w+)\}\}/g, (_, name) => row.metric[name] ?? "");
  const fields = [
    { name: "Time", type: "time", config: { interval: 1000 * step }, values: points.map(([time]) => 1000 * time) },
    { name: "Value", type: "number", config: { displayNameFromDS }, values: points.map(([, value]) => Number(value)) },
  ];
  return data.createDataFrame({ refId: target.refId, fields });
}

/** Only what a link takes from its table's row. */
const replaceVariables = (text, { __dataContext: context } = {}) =>
  text.replace(/\$\{__data\.fields\.(\w+):percentencode\}/g, (_, name) =>
    encodeURIComponent(data.getFieldDisplayValuesProxy(context.value)[name]?.text),
  );

export async function framesOf(panel) {
  const answered = panel.targets.flatMap((target) => {
    if (target.format === "table") return target.rows.length > 0 ? [tableFrame(target, target.rows)] : [];
    return target.rows.map((row) => seriesFrame(target, row, target.step));
  });
  const frames = await lastValueFrom(data.transformDataFrame(panel.transformations ?? [], answered));
  const { defaults, overrides } = structuredClone(panel.fieldConfig);
  if (defaults.thresholds) defaults.thresholds.steps[0].value = -Infinity;
  const usual = DEFAULTS[panel.type] ?? {};
  const fieldConfig = {
    defaults: { ...usual, ...defaults, custom: { ...usual.custom, ...defaults.custom } },
    overrides,
  };
  return data.applyFieldOverrides({
    data: frames,
    fieldConfig,
    fieldConfigRegistry: registry,
    replaceVariables,
    theme,
    timeZone: "utc",
  });
}
