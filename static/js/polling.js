// Elements that poll. `data-poll` can name a notice to show while the polls fail.
import { on } from "./dom.js";

// When nothing has changed and nobody has touched the page for a while, polls slow down.
const IDLE_AFTER_MILLISECONDS = 60_000;
const SLOW_MILLISECONDS = 9_500;

const lastSent = new WeakMap();
let activeAt = Date.now();

const isIdle = () => Date.now() - activeAt > IDLE_AFTER_MILLISECONDS;

for (const type of ["pointermove", "pointerdown", "keydown", "wheel"]) {
  document.addEventListener(type, () => (activeAt = Date.now()), { passive: true });
}

// A hidden tab does not poll, so it catches up as soon as it is shown.
document.addEventListener("visibilitychange", () => {
  activeAt = Date.now();
  for (const poller of document.querySelectorAll("[data-poll]")) htmx.trigger(poller, "shown");
});

// A poller can hold links and buttons, whose events pass through it.
function onPoll(type, handle) {
  on(type, "[data-poll]", (poller, event) => event.target === poller && handle(poller, event));
}

onPoll("htmx:beforeRequest", (poller, event) => {
  const isTooSoon = isIdle() && Date.now() - lastSent.get(poller) < SLOW_MILLISECONDS;
  if (document.hidden || isTooSoon) event.preventDefault();
  else lastSent.set(poller, Date.now());
});

function showNotice(poller, isFailing) {
  const notice = document.getElementById(poller.dataset.poll);
  if (notice) notice.hidden = !isFailing;
}

onPoll("htmx:sendError", (poller) => showNotice(poller, true));

// A refusal must not become a toast every time.
document.addEventListener("htmx:beforeSwap", ({ detail }) => {
  const poller = detail.requestConfig?.elt;
  if (!poller?.matches("[data-poll]")) return;
  showNotice(poller, detail.xhr.status >= 400);
  if (detail.xhr.status === 200) activeAt = Date.now();
  else detail.shouldSwap = false;
});
