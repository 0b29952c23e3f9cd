// The toolbar and the zoom: each change goes into the state, and the page is then made to match it.

const toolbar = document.getElementById("toolbar");
const control = (name) => toolbar.querySelector(`[name=${name}]`);
const SWITCHES = ["overlay", "intervals", "seeds"];

function update(chosen = figures) {
  for (const node of document.querySelectorAll("[data-label]")) {
    const { label } = node.dataset;
    node.hidden = !matches(label, node.closest("section")?.dataset.sheet);
    node.classList.toggle("off", state.hidden.has(nameOf(label)));
    if (node.matches(".chip")) node.querySelector("input").checked = !state.hidden.has(label);
  }
  for (const name of SWITCHES) control(name).checked = state[name];
  control("filter").value = state.filter;
  control("smoothing").value = state.smoothing;
  control("unzoom").disabled = !state.zoom.size;
  for (const zoom of document.querySelectorAll(".zoom")) {
    const ends = state.zoom.get(zoom.closest("section").dataset.sheet) ?? [];
    zoom.querySelectorAll("input").forEach((input, i) => (input.value = Number.isFinite(ends[i]) ? ends[i] : ""));
  }
  countChips();
  remember();
  redraw(chosen);
}

// The bar has room for a line or two of variants, and offers the rest.
function countChips() {
  const [bar, more] = [toolbar.querySelector(".variants"), control("more")];
  const chips = [...bar.children].filter((chip) => !chip.hidden);
  const isOpen = bar.classList.contains("open");
  more.hidden = !isOpen && bar.scrollHeight <= bar.clientHeight + 2 && bar.scrollWidth <= bar.clientWidth + 2;
  more.textContent = isOpen ? "Fold" : `All ${chips.length}`;
  more.ariaLabel = isOpen ? "Fold the list" : `List all ${chips.length} variants`;
  more.ariaExpanded = isOpen;
}

function isolate(label) {
  state.hidden = new Set([...colours.keys()].map(nameOf).filter((name) => name !== nameOf(label)));
  if (!matches(label)) state.filter = "";
  update();
}

function setZoom(slug, from, to) {
  if (from < to && (Number.isFinite(from) || Number.isFinite(to))) state.zoom.set(slug, [from, to]);
  else state.zoom.delete(slug);
  update(figures.filter((figure) => figure.slug === slug && figure.kind === "steps"));
}

function onControl(name, type, change, chosen) {
  control(name).addEventListener(type, ({ target }) => {
    change(target);
    update(chosen);
  });
}

const curveFigures = figures.filter(({ kind }) => kind !== "points");
for (const name of SWITCHES) onControl(name, "change", (box) => (state[name] = box.checked), curveFigures);
onControl("smoothing", "input", (slider) => (state.smoothing = slider.valueAsNumber), curveFigures);
onControl("unzoom", "click", () => state.zoom.clear(), curveFigures);
onControl("filter", "input", (box) => (state.filter = box.value));
onControl("all", "click", () => Object.assign(state, { hidden: new Set(), filter: "" }));
control("more").addEventListener("click", () => {
  toolbar.querySelector(".variants").classList.toggle("open");
  countChips();
});
control("options").addEventListener("click", ({ target }) => (target.ariaExpanded = target.ariaExpanded !== "true"));

for (const chip of toolbar.querySelectorAll(".chip")) {
  const { label } = chip.dataset;
  chip.querySelector("button").addEventListener("click", () => isolate(label));
  chip.querySelector("input").addEventListener("change", ({ target }) => {
    state.hidden[target.checked ? "delete" : "add"](label);
    update();
  });
}

for (const zoom of document.querySelectorAll(".zoom")) {
  zoom.addEventListener("change", ({ target }) => {
    const [from, to] = [...zoom.querySelectorAll("input")].map((input) => input.valueAsNumber);
    const ends = [Number.isNaN(from) ? -Infinity : from, Number.isNaN(to) ? Infinity : to];
    // The end that was just typed holds, and an older one on its wrong side gives way.
    if (from >= to) target.name === "from" ? (ends[1] = Infinity) : (ends[0] = -Infinity);
    setZoom(zoom.closest("section").dataset.sheet, ...ends);
  });
}

let pageWidth = innerWidth;
addEventListener("resize", () => {
  if (innerWidth !== pageWidth) redraw(); // A phone's height changes as it scrolls.
  pageWidth = innerWidth;
  countChips();
});
update();
