// Scores every policy at the weights on the page, as the audit's archive does.
function showWeights({ rows, floor, columns, span, matters }) {
  const OFF = -41, NOTCHES = 20; // A slider has so many notches for each factor of ten.
  const unpack = (text) => new Float32Array(Uint8Array.from(atob(text), (letter) => letter.charCodeAt(0)).buffer);
  const byId = (id) => document.getElementById(id);
  const scales = rows.map((row) => row.scale);
  const plot = showVideos("episodes", columns);
  for (const column of columns) [column.steps, column.along] = [column.steps?.map(unpack), column.along.map(unpack)];

  const sum = (values) => values.reduce((a, b) => a + b, 0);
  const floored = (paid, factors) =>
    Array.from(paid[0], (_, step) => Math.max(floor - sum(factors.map((factor, row) => factor * paid[row][step])), 0));

  // A term that fades is shown at its full scale, and may be left out of the sums.
  function price(column, shown, factors) {
    const pay = factors.map((factor, row) => factor * column.returns[row]);
    const added = floor === null ? [] : floored(column.steps, factors);
    const floorValue = sum(added.map((value, step) => value * column.steps[rows.length][step]));
    const value = sum(factors.map((factor, row) => factor * column.values[row])) + floorValue;
    return { ...shown.map((factor, row) => factor * column.returns[row]), floor: sum(added) / column.episodes, sum: sum(pay) + sum(added) / column.episodes, value };
  }

  function tell(priced) {
    const rivals = columns.map((_, index) => index).filter((index) => columns[index].keeps_limits);
    const top = (score) => rivals.reduce((a, b) => (score(b) > score(a) ? b : a), rivals[0] ?? 0);
    const [preferred, best] = [top((index) => priced[index].value), top((index) => columns[index].values[0])];
    const loss = columns[best].values[0] - columns[preferred].values[0];
    const isWorse = loss > matters * Math.max(span, loss);
    const these = rivals.length < columns.length ? "those that meet the constraints" : "these";
    const standing = !loss ? `the best of ${these}` : `${isWorse ? "clearly worse than" : "nearly as good as"} ${columns[best].name}`;
    byId("preference").textContent = `These weights prefer ${columns[preferred].name}, which is ${standing} at the task.`;
    byId("preference").hidden = columns.length < 2;
    byId("preference").className = `evidence ${isWorse ? "hurt" : ""}`;
    return preferred;
  }

  function write() {
    const changed = rows.map((row, index) => ({ ...row, now: scales[index] })).filter((row) => row.now !== row.scale);
    const words = changed.map((row) => row.word + row.now);
    const terms = changed.filter((row) => row.name !== null).map((row) => `  ${JSON.stringify(row.name)}: {scale: ${row.now}}`);
    const whole = scales[0] === rows[0].scale ? [] : [`reward: {objective_scale: ${scales[0]}}`];
    byId("changed").hidden = !changed.length;
    const isKept = (word) => word !== "audit.search_steps=0" && !changed.some((row) => word.startsWith(row.word));
    for (const name of ["audit", "train"]) {
      const kept = data[name].filter(([word]) => isKept(word)).map(([, quoted]) => quoted);
      byId(name).textContent = [data.program, ...kept, ...words].join(" ");
    }
    byId("yaml").textContent = [...whole, ...(terms.length ? ["shaping:", ...terms] : [])].join("\n");
  }

  function update(source) {
    const shown = rows.map((row, index) => scales[index] * row.rate);
    const factors = shown.map((factor, index) => (rows[index].fades && !byId("early").checked ? 0 : factor));
    const priced = columns.map((column) => price(column, shown, factors));
    const preferred = tell(priced);
    for (const cell of document.querySelectorAll("#pay td[data-row]")) {
      const [index, row] = [Number(cell.dataset.column), cell.dataset.row];
      cell.dataset.value = priced[index][row];
      cell.textContent = figure(priced[index][row]);
      if (row !== "value") add(cell, "small", figure(priced[index][row] / columns[index].mean_length, 3));
      cell.classList.toggle("preferred", index === preferred);
    }
    for (const { index, slider, field, unit } of controls) {
      const ratio = Math.abs(scales[index] / unit);
      if (source !== slider) slider.value = ratio ? Math.max(OFF + 1, Math.round(NOTCHES * Math.log10(ratio))) : OFF;
      if (source !== field) field.value = scales[index];
      slider.setAttribute("aria-valuetext", scales[index]);
    }
    const along = columns.map(({ along }) => [
      ...along.map((rewards, row) => rewards.map((value) => value * shown[row])),
      ...(floor === null ? [] : [floored(along, factors)]),
    ]);
    plot([...rows.map((row) => row.name ?? "objective"), ...(floor === null ? [] : ["floor"])], along);
    write();
  }

  const controls = Array.from(document.querySelectorAll(".weight"), (box) => {
    const [index, [slider, field]] = [Number(box.dataset.row), box.children];
    const unit = rows[index].scale || 1;
    slider.addEventListener("input", () => {
      const notch = slider.valueAsNumber;
      scales[index] = notch === OFF ? 0 : notch ? Number(figure(unit * 10 ** (notch / NOTCHES), 3)) : unit;
      update(slider);
    });
    field.addEventListener("input", () => {
      if (!Number.isFinite(field.valueAsNumber) || (!index && field.valueAsNumber < 0)) return;
      scales[index] = field.valueAsNumber;
      update(field);
    });
    // A number field would add 1, which is far too much for a small scale.
    field.addEventListener("keydown", (event) => {
      const notches = { ArrowUp: 1, ArrowDown: -1 }[event.key] * Math.sign(scales[index] || unit);
      if (!notches) return;
      event.preventDefault();
      scales[index] = Number(figure((scales[index] || unit / 100) * 10 ** (notches / NOTCHES), 3));
      update();
    });
    return { index, slider, field, unit };
  });
  for (const button of document.querySelectorAll(".buttons button")) {
    const given = JSON.parse(button.dataset.scales ?? "{}");
    button.addEventListener("click", () => {
      rows.forEach((row, index) => (scales[index] = index && Object.hasOwn(given, row.name) ? given[row.name] : row.scale));
      update();
    });
  }
  byId("early")?.addEventListener("change", () => update());
  addEventListener("pageshow", () => update());
  update();
}

if (data.table) showWeights(data.table);
document.body.dataset.ready = "";
