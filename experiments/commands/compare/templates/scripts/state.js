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

function isSame(value, typed) {
  const [one, other] = [Number(value), Number(typed)];
  return value.toLowerCase() === typed || (value !== "" && Math.abs(one - other) <= 1e-6 * Math.abs(other));
}

// A word such as scale=1 or shaping=rnd must be what was typed to train. Any other must occur in the name or the agent's.
// With a task's slug, it is about that task's variant, and otherwise about any that goes by this name.
function matches(label, slug) {
  const variants = (data.variants[slug] ?? Object.values(data.variants).flat()).filter((each) => nameOf(each.label) === nameOf(label));
  const words = state.filter.toLowerCase().split(/\s+/).filter(Boolean);
  return !words.length || variants.some(({ settings, choices }) => {
    const name = [label, nameOf(label), settings["agent.name"]].join(" ").toLowerCase();
    return words.every((word) => {
      const [, key, typed] = word.match(/^(.+?)=(.+)$/) ?? [];
      if (!key) return name.includes(word);
      const parts = typed.replace(/^\[|\]$/g, "").split(",");
      if (Object.hasOwn(choices, key)) {
        const has = (part) => choices[key].some((choice) => choice?.toLowerCase() === part);
        return typed.startsWith("[") ? parts.every(has) : parts.some(has);
      }
      // The page holds paths without their folders.
      const isValue = (value) => [typed, ...parts].some((part) => isSame(value, part) || isSame(value.replace(/.*\//, ""), part.replace(/.*\//, "")));
      const isIt = ([full, value]) => `.${full.toLowerCase()}`.endsWith(`.${key}`) && isValue(value);
      return name.split(/[\s()]+/).includes(word) || Object.entries(settings).some(isIt);
    });
  });
}

function isShown(label, slug) {
  return !state.hidden.has(nameOf(label)) && matches(label, slug);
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
