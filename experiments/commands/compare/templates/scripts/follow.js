// While `watch=true` runs, the page asks a small script beside it for news, and then loads itself anew.

const IDLE = 2000; // milliseconds, between questions and after the reader's last move
let lastMove = 0;
for (const type of ["pointerdown", "pointermove", "keydown", "wheel"]) addEventListener(type, () => (lastMove = Date.now()));

window.onNews = (edition) => {
  if (edition === data.edition || dialog.open || Date.now() - lastMove < IDLE) return;
  const open = [...document.querySelectorAll("details[id][open]")].map(({ id }) => id);
  state.place = { top: scrollY, open, focus: document.activeElement === control("filter") };
  remember();
  location.reload();
};

if (data.edition) {
  setInterval(() => {
    const script = element("script", { src: `news.js?${Date.now()}` });
    script.onload = script.onerror = () => script.remove();
    document.head.append(script);
  }, IDLE);
}

if (state.place) {
  const { top, open, focus } = state.place;
  delete state.place;
  remember();
  for (const details of document.querySelectorAll("details[id]")) details.open = open.includes(details.id);
  if (focus) control("filter").focus({ preventScroll: true });
  // Charts change the page's height as they are drawn.
  const settle = () => {
    if (!lastMove) scrollTo(0, top);
    if (!("ready" in document.body.dataset)) setTimeout(settle, 50);
  };
  settle();
}
