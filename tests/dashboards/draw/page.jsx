// Lays out one dashboard on Grafana's grid. The panels' insides are Grafana's components, and their wrappers are ours.
import "@fontsource/inter/latin-400.css";
import "@fontsource/inter/latin-500.css";

import { dateTime, getFieldDisplayValues, ThemeContext } from "@grafana/data";
import { BigValue, GlobalStyles, PanelChrome, Table, TimeSeries } from "@grafana/ui";
import { createRoot } from "react-dom/client";
import { BrowserRouter } from "react-router-dom";

import { framesOf, theme } from "./frames.js";
import { Timeline } from "./timeline.jsx";

const [MARGIN, GAP, ROW] = [16, 8, 38];

function Body({ panel: { type, options, fieldConfig }, frames, timeRange, ...size }) {
  if (frames.length === 0) {
    const text = fieldConfig.defaults.noValue ?? "No data";
    return <div style={{ ...size, display: "grid", placeItems: "center" }}>{text}</div>;
  }
  if (type === "table") return <Table {...size} data={frames[0]} initialSortBy={options.sortBy} cellHeight="sm" />;
  if (type === "state-timeline") return <Timeline {...size} {...{ frames, timeRange }} />;
  if (type === "timeseries")
    return <TimeSeries {...size} {...{ frames, timeRange, options }} legend={options.legend} timeZone="utc" />;
  const { reduceOptions } = options;
  const [value] = getFieldDisplayValues({ data: frames, reduceOptions, fieldConfig, theme, replaceVariables: String });
  return (
    <BigValue {...size} value={value.display} theme={theme} colorMode="value" textMode="value" justifyMode="center" />
  );
}

function Panel({ panel, ...rest }) {
  const { x, y, w, h } = panel.gridPos;
  const column = (window.innerWidth - 2 * MARGIN + GAP) / 24;
  const place = { position: "absolute", left: MARGIN + x * column, top: MARGIN + y * ROW };
  if (panel.type === "row") return <h5 style={{ ...place, marginTop: 6 }}>{panel.title}</h5>;
  const [description, padding] = [panel.description, panel.type === "table" ? "none" : "md"];
  return (
    <div style={place} data-panel={panel.title} data-type={panel.type}>
      <PanelChrome width={w * column - GAP} height={h * ROW - GAP} title={panel.title} {...{ description, padding }}>
        {(width, height) => <Body {...{ panel, width, height }} {...rest} />}
      </PanelChrome>
    </div>
  );
}

window.draw = async ({ panels, from, to }) => {
  const ends = { from: dateTime(1000 * from), to: dateTime(1000 * to) };
  const frames = await Promise.all(panels.map((panel) => (panel.targets ? framesOf(panel) : [])));
  await Promise.all(["400", "500"].map((weight) => document.fonts.load(`${weight} 14px Inter`)));
  const height = 2 * MARGIN + ROW * Math.max(...panels.map(({ gridPos }) => gridPos.y + gridPos.h));
  createRoot(document.querySelector("main")).render(
    <BrowserRouter>
      <ThemeContext.Provider value={theme}>
        <GlobalStyles />
        <div style={{ position: "relative", height }}>
          {panels.map((panel, index) => (
            <Panel key={panel.id} panel={panel} frames={frames[index]} timeRange={{ ...ends, raw: ends }} />
          ))}
        </div>
      </ThemeContext.Provider>
    </BrowserRouter>,
  );
  return height;
};
