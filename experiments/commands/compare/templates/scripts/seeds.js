// From a variant to its seeds, and from a seed to its folder, error, audit and settings.

const dialog = document.getElementById("seeds");

function openSeeds(slug, variant, chosen) {
  clearReadout();
  document.getElementById("seeds-title").replaceChildren(variant.label);
  const entries = variant.seeds.map((seed) => seedEntry(variant, seed, seed === chosen));
  document.getElementById("seed-list").replaceChildren(...entries);
  document.getElementById("chart-seeds").onclick = () => {
    dialog.close();
    state.seeds = true;
    isolate(variant.label);
    const curves = figures.find((figure) => figure.slug === slug && figure.name === "learning_curves");
    curves?.node.scrollIntoView();
    curves?.panels[0]?.area.focus({ preventScroll: true });
  };
  dialog.showModal();
  entries[variant.seeds.indexOf(chosen)]?.querySelector("summary").focus();
}

function seedEntry(variant, seed, open) {
  const part = (title, content, ...more) => (content ? [element("h4", {}, title), content, ...more] : []);
  const file = (name) => seed.link && element("a", { href: seed.link + name }, name);
  const marks = seed.marks.map((mark) => element("span", { className: "pill changed" }, mark));
  const settings = Object.entries({ ...variant.settings, ...seed.settings }).sort();
  return element(
    "details",
    { open },
    element("summary", {}, element("b", {}, `Seed ${seed.seed}`), element("span", {}, seed.score), ...marks),
    ...part("Folder", seed.link ? element("a", { href: seed.link }, seed.path) : element("code", {}, seed.path)),
    ...part("Error", seed.error && element("pre", {}, seed.error)),
    (seed.error + seed.log).includes("…/") && element("p", { className: "quiet" }, "“…/” stands for folders that this page leaves out. The run's own files have them."),
    ...part("The end of its log", seed.log && element("pre", {}, seed.log), file("log.txt")),
    ...part("Final evaluation", listOf(Object.entries(seed.facts))),
    ...part("Audit", seed.audit && element("p", {}, seed.audit, " ", file("audit.json"))),
    ...part("Settings", listOf(settings)),
  );
}

function listOf(entries) {
  const items = entries.flatMap(([key, value]) => [element("dt", {}, key), element("dd", {}, value)]);
  return items.length ? element("dl", {}, ...items) : null;
}

function openRun(path) {
  for (const [slug, variants] of Object.entries(data.variants)) {
    for (const variant of variants) {
      const seed = variant.seeds.find((each) => each.path === path);
      if (seed) return openSeeds(slug, variant, seed);
    }
  }
}

document.addEventListener("click", ({ target }) => {
  const { run, variant } = target.closest("[data-run], [data-variant]")?.dataset ?? {};
  if (run !== undefined) openRun(run);
  if (variant !== undefined) {
    const slug = target.closest("section").dataset.sheet;
    openSeeds(slug, data.variants[slug].find(({ label }) => label === variant));
  }
  const verdict = target.closest("a.verdict");
  if (verdict) document.getElementById(verdict.hash.slice(1)).open = true;
});
