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

// Every word of the filter must occur in the name. A word such as scale=1 must not go on, as in scale=10.
function matches(label) {
  const name = label.toLowerCase();
  const words = state.filter.toLowerCase().split(/\s+/);
  const settings = name.split(/[\s()]+/);
  return words.every((word) => (/=./.test(word) ? settings.some((each) => each.endsWith(word)) : name.includes(word)));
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
