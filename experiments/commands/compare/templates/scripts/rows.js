// From a figure and the reader's choices to the rows and the specification of each panel.

function shownVariants(figure) {
  const present = new Set(figure.plots.flatMap((plot) => plot.rows.map((row) => row.label)));
  return figure.sheet.order.filter((label) => present.has(label) && isShown(label, figure.slug));
}

// The best of those shown, of which the last gives way to the leader's baseline.
function drawnVariants(figure) {
  const shown = shownVariants(figure);
  const drawn = shown.slice(0, figure.most ?? Infinity);
  const baseline = figure.sheet.baselines[drawn[0]];
  return shown.includes(baseline) && !drawn.includes(baseline) ? [...drawn.slice(0, -1), baseline] : drawn;
}

function isApart(figure) {
  return figure.apart || (figure.kind !== "points" && !state.overlay);
}

function layOut(figure) {
  const drawn = drawnVariants(figure);
  const groups = isApart(figure) ? drawn.map((label) => [label]) : [drawn];
  return groups.flatMap((labels) => {
    const label = isApart(figure) ? labels[0] : null;
    const panels = figure.plots.map((plot, index) => {
      const own = plot.rows.filter((row) => labels.includes(row.label));
      const rows = own.length ? [...behind(figure, plot, label), ...own] : [];
      return { key: JSON.stringify([index, label]), plot, label, rows: rows.flatMap((row) => asDrawn(figure, row)) };
    });
    return panels.filter((panel) => panel.rows.length);
  });
}

function behind(figure, plot, label) {
  const baseline = figure.comparable && label !== null && figure.sheet.baselines[label];
  const rows = plot.rows.filter((row) => row.label === baseline && row.role === "iqm" && isShown(baseline, figure.slug));
  return rows.map((row) => ({ ...row, lows: [], highs: [] }));
}

function asDrawn(figure, row) {
  if (figure.kind === "points") return [{ ...row }];
  if (row.role === "seed" && !state.seeds) return [];
  const [from, to] = zoomOf(figure) ?? [-Infinity, Infinity];
  // A point on either side of the range is kept, so that lines reach its edges.
  const kept = (_, i) => (row.xs[i + 1] ?? row.xs[i]) >= from && (row.xs[i - 1] ?? row.xs[i]) <= to;
  const smoothed = (values) => smooth(values, figure.kind === "steps" ? state.smoothing : 0).filter(kept);
  const [lows, highs] = state.intervals ? [row.lows, row.highs].map(smoothed) : [[], []];
  const logged = Object.fromEntries(["ys", "lows", "highs"].map((key) => [key, row[key].filter(kept)]));
  return [{ ...row, xs: row.xs.filter(kept), ys: smoothed(row.ys), lows, highs, logged }];
}

function zoomOf(figure) {
  return figure.kind === "steps" ? state.zoom.get(figure.slug) : undefined;
}

// An exponential moving average, corrected for its start, as in TensorBoard.
function smooth(values, weight) {
  let average = 0;
  return values.map((value, i) => {
    average = weight * average + (1 - weight) * value;
    return average / (1 - weight ** (i + 1));
  });
}

function extent(values) {
  return values.reduce(([low, high], value) => [Math.min(low, value), Math.max(high, value)], [Infinity, -Infinity]);
}

function specOf(figure, panel) {
  const spec = structuredClone(panel.plot.spec);
  spec.data = { values: panel.rows.map(({ logged, ...row }) => row) };
  const rows = figure.panels.flatMap((each) => each.rows);
  const { x, y, color } = spec.encoding;
  if (color?.field === "label") {
    const present = new Set(rows.map((row) => row.label));
    const domain = figure.sheet.order.filter((label) => present.has(label));
    color.scale = { domain, range: domain.map((label) => colours.get(label)) };
  } else if (color?.field === "part") {
    color.legend.values = panel.rows.map((row) => row.part);
  }
  if (spec.height.step) spec.height = spec.height.step * (y.scale.domain ?? drawnVariants(figure)).length;
  if (figure.kind === "points") return spec;

  const [first, last] = extent(rows.flatMap((row) => row.xs));
  const [from, to] = zoomOf(figure) ?? [first, last];
  if (first < last) x.scale.domain = [Number.isFinite(from) ? from : first, Number.isFinite(to) ? to : last];
  if (figure.comparable && isApart(figure)) {
    // Unseen points at the extremes give all panels one y axis.
    const values = extent(rows.flatMap((row) => [...row.ys, ...row.lows, ...row.highs])).map((value) => ({ y: value }));
    const encoding = { ...spec.layer.at(-1).encoding, x: null, size: null, color: { value: "white" } };
    spec.layer.push({ data: { values }, mark: { type: "circle", opacity: 0 }, encoding });
    spec.height = 190;
  }
  return spec;
}

// What the picture leaves out or alters, in words.
function describeView(figure) {
  const [shown, drawn] = [shownVariants(figure).length, drawnVariants(figure).length];
  return [
    !shown && "None of its variants is shown.",
    drawn < shown && `Only ${drawn} of ${shown} variants are drawn: the best, and a baseline. Filter or hide to see others.`,
    zoomOf(figure) && "Zoomed in.",
    figure.kind === "steps" && state.smoothing > 0 && `Smoothed with weight ${state.smoothing}.`,
  ].filter(Boolean).join(" ");
}
