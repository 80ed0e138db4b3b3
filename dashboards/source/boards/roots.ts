import { PARTS } from "../rules/congestion.js";
import { relabel } from "../rules/promql.js";
import { PORT } from "./columns.js";
import { list } from "./tables.js";

type Select = (name: string, ...matchers: string[]) => string;

export const atAnyTime = (series: string) => `max_over_time(${series}[$__range])`;

/** The ports that caused congestion in the time range. `only` is a clause that narrows them. */
export function rootsOfCongestion(select: Select, only = "") {
  const seconds = `60 * count_over_time(${select(PARTS, 'blame!="fabric"')}[$__range:1m]) ${only}`;
  return list({
    title: "Roots of congestion",
    description: `The 20 ports that held others up for longest in this time range. A slow receiver pauses its switch,
      and the target of incast is sent more than its link carries.`,
    unit: "s",
    expr: `topk(20, ${relabel(relabel(seconds, "root", "slow receiver"), "root", "incast", "blame", "peer")})`,
    columns: ["root", ...PORT],
    value: { name: "Lasted", worst: "highest", colours: ["orange"] },
    empty: "None",
  });
}
