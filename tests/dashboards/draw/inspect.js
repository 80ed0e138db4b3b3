// These run in the page.

/** The icon for each panel's description loads last. */
export function isDrawn() {
  const panels = [...document.querySelectorAll("[data-panel]")];
  return (
    panels.length > 0 && panels.every((panel) => panel.querySelector("[data-testid=title-items-container] svg path"))
  );
}

/** Lists what a reader of each panel would not be able to see or use. */
export function inspect() {
  const MOST_LINES = 12;
  const isCut = (element, frame) => {
    const text = document.createRange();
    text.selectNodeContents(element);
    const [own, cell] = [text, element].map((each) => each.getBoundingClientRect());
    return own.right > Math.min(cell.right, frame.right) + 1 || element.scrollWidth > element.clientWidth + 1;
  };
  return [...document.querySelectorAll("[data-panel]")].flatMap((panel) => {
    const frame = panel.getBoundingClientRect();
    const all = (selector) => [...panel.querySelectorAll(selector)];
    const lines = all('[data-testid^="data-testid VizLegend series"]').length;
    const problems = [
      ...all("h2, h2 *, [role=cell], [role=columnheader] button > div")
        .filter((element) => isCut(element, frame))
        .map((element) => `cuts off "${element.textContent}"`),
      ...all("a[href*=undefined]").map((link) => `links to ${link.getAttribute("href")}`),
      ...(lines > MOST_LINES ? [`has ${lines} lines`] : []),
      ...(panel.dataset.type === "timeseries" && lines === 0 ? ["has no line"] : []),
    ];
    return [...new Set(problems)].map((problem) => `${panel.dataset.panel} ${problem}`);
  });
}
