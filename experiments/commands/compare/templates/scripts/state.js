// The page's data, and what the reader has chosen. The files of this folder are joined into one module.

const data = JSON.parse(document.getElementById("data").textContent);
const colours = new Map(data.colours);
const names = new Map(data.names);

// A variant's label may differ from task to task. It is shown and hidden by this one name.
const nameOf = (label) => names.get(label) ?? label;

const state = {
  hidden: new Set(),
  filter: "",
  overlay: true,
  intervals: true,
  seeds: false,
  smoothing: 0,
  zoom: new Map(), // by sheet: [from, to], either of which may be infinite
};

// The choices go with the page's entry in the history, so that they are still there after a link and Back.
Object.assign(state, history.state);
const remember = () => history.replaceState(state, "");

// The settings of the variants that go by each name, in any task.
const settingsOf = Map.groupBy(Object.values(data.variants).flat(), ({ label }) => nameOf(label));

function isSame(value, typed) {
  const [one, other] = [Number(value), Number(typed)];
  return value.toLowerCase() === typed || (value !== "" && Math.abs(one - other) <= 1e-6 * Math.abs(other));
}

// A word such as scale=1 must be one of the variant's settings. Any other must occur in its name or its agent's.
function matches(label) {
  const variants = settingsOf.get(nameOf(label)) ?? [];
  const name = [label, nameOf(label), ...variants.map(({ settings }) => settings["agent.name"])].join(" ").toLowerCase();
  return state.filter.toLowerCase().split(/\s+/).every((word) => {
    const [, key, typed] = word.match(/^(.+?)=(.+)$/) ?? [];
    if (!key) return name.includes(word);
    const isIt = ([full, value]) => `.${full.toLowerCase()}`.endsWith(`.${key}`) && isSame(value, typed);
    return name.split(/[\s()]+/).includes(word) || variants.some(({ settings }) => Object.entries(settings).some(isIt));
  });
}

function isShown(label) {
  return !state.hidden.has(nameOf(label)) && matches(label);
}

// Children that are strings become text, so nothing that a user wrote is ever read as HTML.
function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children.filter(Boolean));
  return made;
}

function swatch(colour) {
  return element("i", { className: "swatch", style: `background: ${colour}` });
}

const figures = [...document.querySelectorAll("figure")].map((node) => {
  const slug = node.closest("section").dataset.sheet;
  const sheet = data.sheets[slug];
  return { ...sheet.figures.find(({ name }) => name === node.dataset.name), node, slug, sheet, panels: [] };
});
