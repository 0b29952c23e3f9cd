// What a mouse, a finger and the keys do on a panel.

const LEAST_DRAG = 12; // pixels

function listen(panel) {
  const { area, figure } = panel;
  const on = (type, act) => area.addEventListener(type, (event) => panel.view && act(event));
  const place = (event) => {
    const box = area.getBoundingClientRect();
    return [event.clientX - box.left, event.clientY - box.top];
  };
  const readAt = (event) => read(panel, stopNear(panel, ...place(event)), place(event)[1]);
  let drag = null;
  let byMouse = true;

  on("pointerdown", (event) => {
    readAt(event);
    byMouse = event.pointerType === "mouse";
    if (figure.kind !== "steps" || !byMouse || event.button !== 0) return;
    drag = { from: place(event)[0], mark: addMark(panel, "selection", 0, 0, 0, 0) };
    area.setPointerCapture(event.pointerId);
  });
  on("pointermove", (event) => {
    readAt(event);
    if (!drag) return;
    const [left, right] = extent([drag.from, place(event)[0]]);
    drag.mark.style = `left: ${left}px; width: ${right - left}px; top: 0; height: ${panel.view.height()}px`;
  });
  on("pointerup", (event) => {
    if (!drag) return;
    const [left, right] = extent([drag.from, place(event)[0]]);
    drag.mark.remove();
    drag = null;
    const [first, last] = panel.view.scale("x").domain();
    const step = (pixel) => Math.round(Math.min(last, Math.max(first, valueAt(panel, pixel))));
    if (right - left >= LEAST_DRAG) setZoom(figure.slug, step(left), step(right));
  });
  on("pointerleave", (event) => event.pointerType === "mouse" && clearReadout());
  on("dblclick", () => figure.kind === "steps" && setZoom(figure.slug, -Infinity, Infinity));
  on("click", () => byMouse && openPoint(panel));
  on("keydown", (event) => {
    const stops = stopsOf(panel);
    const at = stops.indexOf(panel.stop);
    const moves = { ArrowLeft: at - 1, ArrowUp: at - 1, ArrowRight: at + 1, ArrowDown: at + 1, Home: 0, End: Infinity };
    if (event.key in moves) read(panel, stops[Math.max(0, Math.min(stops.length - 1, moves[event.key]))]);
    else if (event.key === "Enter") openPoint(panel);
    else return event.key === "Escape" || event.key === "Tab" ? clearReadout() : undefined;
    event.preventDefault();
  });
}

function openPoint({ figure, stop }) {
  const variant = data.variants[figure.slug]?.find(({ label }) => label === stop?.datum?.label);
  if (variant) openSeeds(figure.slug, variant, variant.seeds.find(({ seed }) => seed === stop.datum.seed));
}

document.addEventListener("pointerdown", (event) => event.target.closest(".plot") || clearReadout());
