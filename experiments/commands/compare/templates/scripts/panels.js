// Draws the panels one at a time, the nearest to the window first, so that a long page is usable at once.

const EMBED = { mode: "vega-lite", renderer: "svg", actions: false, tooltip: false, logLevel: 1 /* errors only */ };
const waiting = new Set();
let drawing = false;

function redraw(chosen = figures) {
  clearReadout();
  chosen.forEach(arrange);
  delete document.body.dataset.ready;
  if (!drawing) drawWaiting();
}

// A panel keeps its element and its old picture until the new one is ready, so that the page does not jump.
function arrange(figure) {
  const before = new Map(figure.panels.map((panel) => [panel.key, panel]));
  figure.panels = layOut(figure).map((next) => Object.assign(before.get(next.key) ?? newPanel(figure, next), next));
  for (const panel of before.values()) {
    if (figure.panels.includes(panel)) continue;
    waiting.delete(panel);
    panel.view?.finalize();
    panel.node.remove();
  }
  const grid = figure.node.querySelector(".panels");
  grid.style.setProperty("--columns", columnsOf(figure));
  figure.panels.forEach((panel, i) => {
    if (grid.children[i] !== panel.node) grid.insertBefore(panel.node, grid.children[i] ?? null);
    const startsRow = isApart(figure) && figure.plots.length > 1 && figure.panels[i - 1]?.label !== panel.label;
    panel.node.classList.toggle("first", startsRow);
    waiting.add(panel);
  });
  figure.node.querySelector(".view").textContent = describeView(figure);
  for (const button of figure.node.querySelectorAll(".downloads button")) button.disabled = !figure.panels.length;
}

function columnsOf(figure) {
  const most = figure.kind === "points" ? 2 : 3;
  return Math.min(most, isApart(figure) && figure.plots.length > 1 ? figure.plots.length : figure.panels.length) || 1;
}

// A plot's axes name it, except in a heat map, or among several searches.
function titleOf(figure, { plot, label }) {
  const unnamed = figure.name === "heat_map" || (figure.name === "trials" && figure.plots.length > 1);
  return label ?? (unnamed ? plot.title : null);
}

function newPanel(figure, next) {
  const ariaLabel = [next.plot.title, next.label, "chart. The arrow keys read its values."].filter(Boolean).join(", ");
  const area = element("div", { className: "plot", tabIndex: 0, role: "application", ariaLabel });
  const title = titleOf(figure, next);
  const heading = title !== null && element("h4", {}, next.label !== null && swatch(colours.get(next.label)), title);
  const panel = { figure, area, node: element("div", { className: "panel" }, heading, area) };
  listen(panel);
  return panel;
}

async function drawWaiting() {
  drawing = true;
  try {
    while (waiting.size) {
      const panel = [...waiting].reduce((one, other) => (distance(other) < distance(one) ? other : one));
      waiting.delete(panel);
      await draw(panel);
      await new Promise((resolve) => setTimeout(resolve));
    }
  } finally {
    drawing = false;
  }
  document.body.dataset.ready = "true";
}

function distance(panel) {
  const { top, bottom } = panel.node.getBoundingClientRect();
  return Math.max(0, top - innerHeight, -bottom);
}

async function draw(panel) {
  const size = { width: panel.area.clientWidth, padding: { left: 0, top: 0, right: 0, bottom: 4 }, autosize: { type: "fit-x", contains: "padding" } };
  const spec = { ...specOf(panel.figure, panel), ...size, config: data.theme };
  const picture = element("div", { ariaHidden: "true" });
  const { view } = await vegaEmbed(picture, spec, EMBED);
  panel.view?.finalize();
  panel.view = view;
  panel.area.replaceChildren(picture);
}
