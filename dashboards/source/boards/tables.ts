// Panels that are tables.
import * as common from "@grafana/grafana-foundation-sdk/common";
import * as dashboard from "@grafana/grafana-foundation-sdk/dashboard";
import * as prometheus from "@grafana/grafana-foundation-sdk/prometheus";
import * as table from "@grafana/grafana-foundation-sdk/table";

import { type Column, COLUMNS } from "./columns.js";
import { type About, type Colours, described, mapping, query, thresholds, type Words } from "./panels.js";

const asTable = (expr: string) => query(expr).instant().format(prometheus.PromQueryFormat.Table);
const COLOURED = { id: "custom.cellOptions", value: { type: "color-background", mode: "basic" } };
const width = (pixels: number) => ({ id: "custom.width", value: pixels });

const cell = (column: Column) => `\${__data.fields.${COLUMNS[column][0]}:percentencode}`;
const KEEP = "${datasource:queryparam}&${job:queryparam}&${__url_time_range}";
const LINKS: Partial<Record<Column, [string, string]>> = {
  instance: ["Port", `var-instance=${cell("instance")}&var-device=$__all&var-port=$__all`],
  device: ["Port", `var-instance=${cell("instance")}&var-device=${cell("device")}&var-port=$__all`],
  workload: ["Job", `var-workload=${cell("workload")}`],
};

function propertiesOf(column: Column, all: Column[]): dashboard.DynamicConfigValue[] {
  const [, pixels] = COLUMNS[column];
  const [board, filters] = column === "device" && !all.includes("instance") ? [] : (LINKS[column] ?? []);
  const link = { title: `Open the ${board} dashboard`, url: `/d/rdmawatch-${board?.toLowerCase()}?${KEEP}&${filters}` };
  return [...(pixels ? [width(pixels)] : []), ...(board ? [{ id: "links", value: [link] }] : [])];
}

interface List extends About {
  expr: string;
  /** The labels to show, in order. */
  columns: Column[];
  /** The value comes first, so that no screen is too narrow for it. So does the worst row. */
  value: { name: string; worst: "lowest" | "highest"; colours?: Colours; words?: Words };
  empty?: string;
}

export function list({ columns, value, ...about }: List) {
  const headings = { Value: value.name, ...Object.fromEntries(columns.map((name) => [name, COLUMNS[name][0]])) };
  const names = Object.keys(headings);
  const panel = described(new table.PanelBuilder(), about, 8)
    .withTarget(asTable(about.expr))
    .minWidth(90)
    .withTransformation({ id: "filterFieldsByName", options: { include: { names } } })
    .withTransformation({
      id: "organize",
      options: { indexByName: Object.fromEntries(names.map((name, index) => [name, index])), renameByName: headings },
    })
    .sortBy([new common.TableSortByFieldStateBuilder().displayName(value.name).desc(value.worst === "highest")])
    // Without this a port's number would be given the panel's unit.
    .overrideByFieldType("string", [
      { id: "unit", value: "string" },
      { id: "noValue", value: "-" },
    ])
    .overrideByName(value.name, [
      width(Math.max(96, 7 * value.name.length + 44)),
      ...(value.colours ? [COLOURED] : []),
      ...(value.words ? [{ id: "mappings", value: mapping(value.words) }] : []),
    ]);
  if (about.empty) panel.noValue(about.empty);
  if (value.colours) panel.thresholds(thresholds(value.colours));
  for (const column of columns) {
    const properties = propertiesOf(column, columns);
    if (properties.length > 0) panel.overrideByName(COLUMNS[column][0], properties);
  }
  return panel;
}

interface Matrix extends About {
  expr: string;
  rows: string;
  columns: string;
  corner: string;
  colours: Colours;
}

const sorted = (field: string) => ({ id: "sortBy", options: { sort: [{ field }] } });

export function matrix({ rows, columns, corner, ...about }: Matrix) {
  const first = `${rows}\\${columns}`;
  return described(new table.PanelBuilder(), about, 12)
    .withTarget(asTable(about.expr))
    .withTransformation(sorted(columns))
    .withTransformation({
      id: "groupingToMatrix",
      options: { rowField: rows, columnField: columns, valueField: "Value", emptyValue: "null" },
    })
    .withTransformation(sorted(first))
    .withTransformation({ id: "organize", options: { renameByName: { [first]: corner } } })
    .minWidth(90)
    .thresholds(thresholds(about.colours))
    .mappings([
      {
        type: dashboard.MappingType.SpecialValue,
        options: { match: dashboard.SpecialValueMatch.Null, result: { text: " ", color: "transparent" } },
      },
    ])
    .overrideByFieldType("number", [COLOURED])
    .overrideByName(corner, [width(220)]);
}
