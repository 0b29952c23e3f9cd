"use strict";
const data = JSON.parse(document.getElementById("data").textContent);
const figure = (value, digits = 4) => String(Number(value.toPrecision(digits)));

function add(parent, tag, text = "") {
  const child = parent.appendChild(document.createElement(tag));
  child.textContent = text;
  return child;
}

// Videos side by side under one scrubber. `plot` gives each a strip for every named series of rewards.
function showVideos(id, videos) {
  const box = document.getElementById(id);
  const [button, scrubber, clock] = box.querySelector(".scrubber").children;
  const longest = Math.max(...videos.map((video) => video.length));
  const blank = videos.find((video) => video.sheet)?.sheet;
  let timer = null;
  const cards = videos.map((video) => {
    const card = add(box.querySelector(".cards"), "figure");
    card.style.order = video.sheet ? 0 : 1;
    add(card, "figcaption", `${video.name}, ${video.length} steps`);
    const canvas = blank && Object.assign(add(card, "canvas"), { width: blank.width, height: blank.height });
    const image = video.sheet && Object.assign(new Image(), { src: video.sheet.address, onload: draw });
    canvas?.setAttribute("role", "img");
    canvas?.setAttribute("aria-label", image ? `A video of ${video.name}` : "No video");
    if (canvas && !image) Object.assign(canvas.getContext("2d"), { font: "20px sans-serif" }).fillText("No video", 16, 32);
    return { video, canvas, image, strips: add(card, "div"), series: [] };
  });

  function draw() {
    clock.value = `step ${scrubber.value}`;
    for (const { video, canvas, image, series } of cards) {
      const step = Math.min(scrubber.valueAsNumber, video.length);
      if (image?.complete) {
        const { steps, width, height, across } = video.sheet;
        const frame = steps.findLastIndex((each) => each <= step);
        const corner = [(frame % across) * width, Math.floor(frame / across) * height];
        canvas.getContext("2d").drawImage(image, ...corner, width, height, 0, 0, width, height);
      }
      for (const { rewards, now, mark } of series) {
        now.textContent = step ? figure(rewards[step - 1], 3) : "";
        mark.setAttribute("d", `M${step},0V1`);
      }
    }
  }

  function plot(names, rewardsByVideo) {
    const ends = (row, pick) => rewardsByVideo.reduce((end, all) => all[row].reduce((a, b) => pick(a, b), end), 0);
    const ranges = names.map((_, row) => [ends(row, Math.min), ends(row, Math.max)]);
    cards.forEach((card, index) => {
      card.strips.replaceChildren();
      card.series = rewardsByVideo[index].map((rewards, row) => {
        const [label, [low, high]] = [add(card.strips, "small"), ranges[row]];
        const y = (value) => (1 - (value - low) / (high - low || 1)).toFixed(3);
        const line = Array.from(rewards, (value, step) => `${step},${y(value)} ${step + 1},${y(value)}`).join(" ");
        add(label, "span", names[row]);
        card.strips.insertAdjacentHTML(
          "beforeend",
          `<svg viewBox="0 0 ${longest} 1" preserveAspectRatio="none" aria-hidden="true">
          <path d="M0,${y(0)}H${longest}" stroke="#c3cad3"/><polyline points="${line}" stroke="#2468b4"/><path stroke="#d6604d"/></svg>`,
        );
        return { rewards, now: add(label, "span"), mark: card.strips.lastChild.lastChild };
      });
    });
    draw();
  }

  function play(on) {
    clearInterval(timer);
    button.textContent = on ? "Pause" : "Play";
    const stride = Math.ceil(longest / 250);
    const next = () => {
      scrubber.value = scrubber.valueAsNumber >= longest ? 0 : scrubber.valueAsNumber + stride;
      draw();
    };
    timer = on ? setInterval(next, Math.max(40, Math.min(400, 10000 / longest))) : null;
  }

  scrubber.max = longest;
  scrubber.value = 0;
  scrubber.addEventListener("input", () => (play(false), draw()));
  button.addEventListener("click", () => play(timer === null));
  draw();
  return plot;
}

if (document.getElementById("witness")) showVideos("witness", data.witness);
