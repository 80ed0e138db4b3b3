// Stands in for Grafana's state timeline, which is not in its Apache-licensed packages.
import { dateTimeFormat } from "@grafana/data";

import { theme } from "./frames.js";

const [NAMES, AXIS, TICKS] = [300, 24, 8];

/** Each run of one value, as [start, end, value]. */
function runsOf([times, values]) {
  const runs = [];
  times.values.forEach((time, index) => {
    const [last, value] = [runs.at(-1), values.values[index]];
    if (last?.[1] === time && last[2] === value) last[1] += times.config.interval;
    else runs.push([time, time + times.config.interval, value]);
  });
  return runs;
}

export function Timeline({ frames, width, height, timeRange: { from, to } }) {
  const x = (time) => NAMES + ((width - NAMES) * (Math.min(time, to) - from)) / (to - from);
  const pitch = (height - AXIS) / frames.length;
  const ticks = Array.from({ length: TICKS }, (_, index) => +from + (index * (to - from)) / TICKS);
  return (
    <svg width={width} height={height} fill={theme.colors.text.primary} fontSize={12}>
      {frames.map(({ fields }, row) => (
        <g key={row} transform={`translate(0 ${row * pitch})`}>
          <text x={NAMES - 8} y={pitch / 2 + 4} textAnchor="end">
            {fields[1].config.displayNameFromDS}
          </text>
          {runsOf(fields).map(([start, end, value]) => (
            <rect
              key={start}
              x={x(start)}
              width={x(end) - x(start)}
              height={0.9 * pitch}
              fill={fields[1].display(value).color}
            />
          ))}
        </g>
      ))}
      {ticks.map((time) => (
        <text key={time} x={x(time)} y={height - 6} textAnchor="middle">
          {dateTimeFormat(time, { format: "HH:mm", timeZone: "utc" })}
        </text>
      ))}
    </svg>
  );
}
