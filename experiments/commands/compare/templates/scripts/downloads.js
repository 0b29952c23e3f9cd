// A figure as it is drawn, with its legend; and the data of all the variants shown, neither smoothed nor zoomed.

async function download(figure, format) {
  const href = format === "csv" ? URL.createObjectURL(new Blob([csvOf(figure)], { type: "text/csv" })) : await pictureOf(figure, format);
  element("a", { href, download: `${figure.slug}_${figure.name}.${format}` }).click();
}

async function pictureOf(figure, format) {
  const concat = figure.panels.map((panel) => {
    const spec = { ...specOf(figure, panel), width: figure.panels.length > 1 ? 300 : 660 };
    const { color } = spec.encoding;
    if (color?.field === "part") delete color.legend.values;
    const text = titleOf(figure, panel)?.match(/\S.{0,47}(?=\s|$)|\S{1,48}/gu);
    return text ? { ...spec, title: { text, fontSize: 12, frame: "group" } } : spec;
  });
  const title = { text: `${figure.sheet.title}: ${figure.title}`, subtitle: describeView(figure) };
  const resolve = { scale: { fill: "independent" } };
  const spec = { title, hconcat: [{ concat, columns: columnsOf(figure), resolve }, legendOf(figure)], padding: 12, config: data.theme };
  const { view, finalize } = await vegaEmbed(element("div"), spec, EMBED);
  const address = await view.toImageURL(format, format === "png" ? 2 : 1);
  finalize();
  return address;
}

function legendOf(figure) {
  const rows = figure.panels.flatMap((panel) => panel.rows);
  const drawn = new Set(figure.legend && !figure.apart ? rows.map((row) => row.label) : []);
  const hasBands = figure.kind === "points" || state.intervals;
  const entries = figure.entries.filter((entry) => ("label" in entry ? drawn.has(entry.label) : hasBands || entry.role !== "band"));
  if (rows.some((row) => row.role === "seed")) entries.push({ text: `${figure.kind === "points" ? "Dots" : "Thin lines"}: single seeds`, height: 19 });
  let height = 0;
  const values = entries.map((entry) => ({ ...entry, place: (height += entry.height) - entry.height + 7 }));
  return { ...data.legend, data: { values }, height };
}

function csvOf(figure) {
  const records = figure.plots.flatMap((plot) =>
    plot.rows.filter((row) => isShown(row.label, figure.slug)).flatMap((row) => recordsOf(figure, plot, row)),
  );
  const columns = [...new Set(records.flatMap((record) => Object.keys(record)))];
  const lines = [columns, ...records.map((record) => columns.map((column) => record[column]))];
  return lines.map((line) => `${line.map(cell).join(",")}\r\n`).join("");
}

function recordsOf(figure, plot, { label, role, seed, tip, ...row }) {
  const record = { plot: plot.title, variant: label, statistic: role, seed };
  if (figure.kind === "points") {
    return [{ ...record, ...Object.fromEntries(Object.entries(row).filter(([key]) => !key.startsWith("_"))) }];
  }
  const along = figure.kind === "steps" ? "env_step" : "normalised_score";
  return row.xs.map((x, i) => ({ ...record, term: row.part, [along]: x, value: row.ys[i], low: row.lows[i], high: row.highs[i] }));
}

// Spreadsheets run text that starts with one of these signs, unless a quote comes first.
function cell(value) {
  if (typeof value !== "string") return value ?? "";
  const isFormula = /^[=+\-@]/.test(value) && Number.isNaN(Number(value));
  return `"${isFormula ? "'" : ""}${value.replaceAll('"', '""')}"`;
}

for (const figure of figures) {
  for (const button of figure.node.querySelectorAll("[data-format]")) {
    button.addEventListener("click", () => download(figure, button.dataset.format));
  }
}
