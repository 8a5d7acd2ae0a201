// The second half of a double click does nothing, whatever has come to lie under the pointer: the
// next row of a list, a button in a new dialog or page, or one that a dialog was covering.

const PAUSE_MILLISECONDS = 600;
const NEARBY_PIXELS = 16;
// A box that saves itself is as good as a button.
const BUTTON = 'button, form[hx-trigger="change"] [type="checkbox"]';

// The last press on a button or link. Stored, because it may have loaded this page.
let last = JSON.parse(sessionStorage.getItem("last-press"));
let lastKey;

function remember(press) {
  last = press;
  sessionStorage.setItem("last-press", JSON.stringify(press));
}

// A click that a key makes is always at the same place.
const placeOf = ({ detail, type, clientX: x, clientY: y }) =>
  type === "click" && !detail ? { x: -100, y: -100 } : { x, y };

function isInPlace(event) {
  const { x, y } = placeOf(event);
  return Math.hypot(x - last.x, y - last.y) <= NEARBY_PIXELS;
}

function onPress(event) {
  const isLink = Boolean(event.target.closest("a[href]"));
  const isSecond = last && isInPlace(event) && Date.now() - last.at < PAUSE_MILLISECONDS;
  // Following one link after another, as through the pages of a list, does no harm.
  if (isSecond && !(isLink && last.isLink)) {
    event.preventDefault();
    event.stopImmediatePropagation();
  } else if (event.type === "click") {
    const isAction = isLink || event.target.closest(BUTTON);
    remember(isAction && { ...placeOf(event), at: Date.now(), isLink, key: lastKey });
  }
}
for (const type of ["mousedown", "click"]) addEventListener(type, onPress, { capture: true });

// A slow reply moves things long after the first click, just as an impatient second one comes.
function prolong() {
  if (last) remember({ ...last, at: Date.now() });
}
prolong();
document.addEventListener("htmx:afterSwap", ({ detail }) => {
  if (!detail.requestConfig?.elt.matches("[data-quiet]")) prolong();
});

// Moving away, typing or another key shows that the next press is meant.
const release = () => last && remember(null);
addEventListener("pointermove", (event) => last?.x >= 0 && !isInPlace(event) && release());
addEventListener("input", ({ isTrusted, target }) => {
  if (isTrusted && !target.matches(BUTTON)) release();
});
addEventListener(
  "keydown",
  ({ key }) => {
    if (key !== last?.key) release();
    lastKey = key;
  },
  { capture: true },
);
