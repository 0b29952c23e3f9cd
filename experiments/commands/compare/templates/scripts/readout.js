// The values under the pointer, or at the keyboard's position. Places are in pixels within a panel's plot.

const tip = document.getElementById("tip");

function clearReadout() {
  tip.replaceChildren();
  for (const mark of document.querySelectorAll(".cursor, .ring")) mark.remove();
}

function short(value) {
  return value.toLocaleString("en", Math.abs(value) >= 1000 ? { maximumFractionDigits: 0 } : { maximumSignificantDigits: 4 });
}

function nearest(items, distanceOf) {
  return items.reduce((one, other) => (distanceOf(other) < distanceOf(one) ? other : one), items[0]);
}

function pixelOf(panel, axis, value) {
  return panel.view.origin()[axis === "x" ? 0 : 1] + panel.view.scale(axis)(value);
}

function valueAt(panel, left) {
  return panel.view.scale("x").invert(left - panel.view.origin()[0]);
}

// What can be read in a panel: the x of each point of its curves, or its marks.
function stopsOf(panel) {
  if (panel.figure.kind !== "points") {
    const [from, to] = panel.view.scale("x").domain();
    const xs = new Set(panel.rows.flatMap((row) => row.xs));
    return [...xs].filter((x) => from <= x && x <= to).sort((a, b) => a - b);
  }
  const leaves = (node) => (node.items ? node.items.flatMap(leaves) : [node]);
  const marks = leaves(panel.view.scenegraph().root).filter(
    ({ datum, mark }) => datum?.tip && ["symbol", "rect"].includes(mark.marktype),
  );
  // Of the marks for one row, the last drawn stands for it: the tick, and not the interval's bar.
  const byRow = new Map(marks.map((mark) => [JSON.stringify([mark.datum.label, mark.datum.seed]), mark]));
  return panel.rows.map((row) => byRow.get(JSON.stringify([row.label, row.seed]))).filter(Boolean);
}

function stopNear(panel, left, top) {
  if (panel.figure.kind !== "points") return nearest(stopsOf(panel), (x) => Math.abs(pixelOf(panel, "x", x) - left));
  const [x, y] = [left - panel.view.origin()[0], top - panel.view.origin()[1]];
  // In a ranking, the row under the pointer counts, however far along it its marks are.
  const rows = panel.figure.name === "scores" && panel.view.scale("y");
  const away = ({ datum, bounds: { x1, x2, y1, y2 } }) => {
    const down = rows ? 1000 * Math.abs(y - rows(datum.label) - rows.step() / 2) : Math.abs(y - (y1 + y2) / 2);
    return rows ? down + Math.abs(x - (x1 + x2) / 2) : Math.hypot(x - (x1 + x2) / 2, down);
  };
  return nearest(stopsOf(panel), away);
}

function read(panel, stop, top) {
  clearReadout();
  panel.stop = stop;
  if (stop === undefined) return;
  if (panel.figure.kind === "points") readPoint(panel, stop);
  else readCurves(panel, stop, top);
}

function readPoint(panel, { datum, bounds }) {
  const [left, top] = panel.view.origin();
  const [x, y] = [left + bounds.x1, top + bounds.y1];
  addMark(panel, "ring", x - 3, y - 3, bounds.width() + 6, bounds.height() + 6);
  tip.append(element("b", {}, swatch(colours.get(datum.label)), datum.label), element("div", {}, datum.tip));
  placeTip(panel, x + bounds.width() / 2, y + bounds.height());
}

function readCurves(panel, x, top) {
  const { figure } = panel;
  const along = figures.filter((each) => each === figure || (each.slug === figure.slug && each.kind === "steps" && figure.kind === "steps"));
  for (const each of along.flatMap(({ panels }) => panels).filter(({ view }) => view)) {
    const left = pixelOf(each, "x", x) - each.view.origin()[0];
    if (left >= 0 && left <= each.view.width() + 1) addMark(each, "cursor", pixelOf(each, "x", x), each.view.origin()[1], 1, each.view.height());
  }

  // A curve that has no point at this step gives its nearest, and says so. One that has ended gives none.
  let points = panel.rows
    .filter((row) => row.xs[0] <= x && x <= row.xs.at(-1))
    .map((row) => ({ row, i: nearest([...row.xs.keys()], (i) => Math.abs(row.xs[i] - x)) }));
  const pointed = top !== undefined && panel.rows[0].role !== "share";
  const closest = pointed && nearest(points, ({ row, i }) => Math.abs(pixelOf(panel, "y", row.ys[i]) - top));
  const seedsOf = (closest || points.at(-1))?.row.label;
  points = points.filter(({ row }) => row.role !== "seed" || row.label === seedsOf);

  const heading = figure.kind === "steps" ? `${panel.plot.title} at step ${short(x)}` : `Runs that reach ${short(x)}`;
  const lines = points.map((point) => lineOf(point, x, point === closest));
  tip.append(element("b", {}, heading), element("table", {}, ...lines));
  placeTip(panel, pixelOf(panel, "x", x), top ?? 0);
}

function lineOf({ row, i }, x, isClosest) {
  const { ys, lows, highs } = row.logged;
  const isShare = row.role === "share";
  const name = isShare ? row.part : [row.seed ? `seed ${row.seed}` : row.label, row.part].filter(Boolean).join(", ");
  const format = isShare ? (share) => `${(100 * share).toFixed(1)}%` : short;
  const remarks = [
    lows.length && `[${format(lows[i])}, ${format(highs[i])}]`,
    state.smoothing > 0 && row.ys[i] !== ys[i] && `smoothed ${format(row.ys[i])}`,
    row.xs[i] !== x && `at ${short(row.xs[i])}`,
  ];
  return element(
    "tr",
    { className: isClosest ? "nearest" : "" },
    element("td", { className: row.role }, !row.seed && swatch(row.colour ?? colours.get(row.label)), name),
    element("td", {}, format(ys[i])),
    element("td", { className: "quiet" }, remarks.filter(Boolean).join(" ")),
  );
}

function addMark(panel, className, left, top, width, height) {
  const style = `left: ${left}px; top: ${top}px; width: ${width}px; height: ${height}px`;
  return panel.area.appendChild(element("div", { className, style }));
}

// Beside the place if there is room, and otherwise below the plot, where a finger does not hide it.
function placeTip(panel, left, top) {
  const box = panel.area.getBoundingClientRect();
  const room = document.documentElement.clientWidth - 8;
  const x = box.left + left;
  const beside = [x + 16, x - 16 - tip.offsetWidth].find((edge) => edge >= 8 && edge + tip.offsetWidth <= room);
  const below = panel.figure.kind === "points" ? top + 16 : box.height;
  const y = Math.min(box.top + (beside === undefined ? below : top + 12), innerHeight - tip.offsetHeight - 8);
  tip.style.left = `${scrollX + (beside ?? Math.max(8, Math.min(x - tip.offsetWidth / 2, room - tip.offsetWidth)))}px`;
  tip.style.top = `${scrollY + y}px`;
}
