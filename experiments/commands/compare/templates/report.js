// One chart at a time, from the top, so that a long report can be read while the rest is drawn.
for (const chart of document.querySelectorAll(".chart")) {
  const figure = chart.closest("figure");
  const spec = JSON.parse(figure.querySelector("script").textContent);
  const { view } = await vegaEmbed(chart, spec, { mode: "vega-lite", renderer: "svg", actions: false });
  for (const box of figure.querySelectorAll(".switches input")) {
    const apply = () => view.signal(box.name, box.checked).runAsync();
    box.addEventListener("change", apply);
    await apply();
  }
  await new Promise((resolve) => setTimeout(resolve));
}
document.body.dataset.ready = "true";
