// Keeps the pending list current. A row on screen is never redrawn, so nothing in it is lost.
import { each, on } from "./dom.js";

// Long enough that a click aimed before the rows moved does not decide a different one.
const SHIFT_MILLISECONDS = 600;
const inWords = new Intl.RelativeTimeFormat("en");
// A poll that was already on its way may still list these.
const decidedHere = new Set();

const list = () => document.getElementById("decisions");
const rowOf = (id) => document.getElementById(`decision-${id}`);
const hasNote = (row) => [...row.querySelectorAll("textarea")].some((note) => note.value);
const isInUse = (row) => row.matches(":focus-within, :has(:checked)") || hasNote(row);

function hasSelectedText(row) {
  const selection = getSelection();
  return !selection.isCollapsed && selection.containsNode(row, true);
}

function remove(row) {
  // Not to a neighbour: the next key press was meant for this row.
  if (row.matches(":focus-within")) list().focus({ preventScroll: true });
  row.remove();
}

function markAsGone(row) {
  row.querySelector('[form="selected"]')?.remove();
  for (const button of row.querySelectorAll(".answer button")) button.disabled = true;
  row.querySelector(".gone")?.removeAttribute("hidden");
}

function retire(row, isPending) {
  const isBeingDecided = row.querySelector(".htmx-request");
  if (isBeingDecided || hasSelectedText(row) || (isPending ? isInUse(row) : hasNote(row))) {
    if (!isPending) markAsGone(row);
  } else {
    remove(row);
  }
}

function insert(row) {
  const older = [...list().children].find((other) => +other.dataset.id < +row.dataset.id);
  list().insertBefore(row, older ?? null);
  htmx.process(row);
}

let shiftTimer;

/** Changes the list. If that moves the row under the pointer, its buttons rest for a moment. */
function shifting(change) {
  const shown = list();
  const hovered = shown.querySelector(".decision:hover");
  const top = hovered?.getBoundingClientRect().top;
  change();
  if (!hovered || hovered.getBoundingClientRect().top === top) return;
  shown.toggleAttribute("data-shifting", true);
  clearTimeout(shiftTimer);
  shiftTimer = setTimeout(() => shown.removeAttribute("data-shifting"), SHIFT_MILLISECONDS);
}

function merge({ content, dataset }) {
  const pending = new Set(dataset.pending.split(" "));
  for (const row of [...list().children]) {
    if (!content.getElementById(row.id)) retire(row, pending.has(row.dataset.id));
  }
  for (const row of content.querySelectorAll(".decision")) {
    if (!rowOf(row.dataset.id) && !decidedHere.has(+row.dataset.id)) insert(row);
  }
  const [end, newEnd] = [document, content].map((root) => root.getElementById("inbox-end"));
  if (!end.matches(":focus-within")) end.replaceWith(newEnd);
}
each("#inbox-poll template", (template) => shifting(() => merge(template)));

document.addEventListener("decided", ({ detail, target }) => {
  for (const id of detail.ids) decidedHere.add(id);
  for (const row of detail.ids.map(rowOf).filter(Boolean)) {
    const neighbour = row.nextElementSibling ?? row.previousElementSibling;
    if (row.matches(":focus-within")) (neighbour ?? list()).focus({ preventScroll: true });
    shifting(() => row.remove());
  }
  if (target.id === "selected" && !list().querySelector('[form="selected"]:checked')) {
    target.reset();
    list().focus({ preventScroll: true });
  }
});

on("click", "[data-remove-row]", (button) => remove(button.closest(".decision")));
each('.answer [aria-invalid="true"]', (field) => field.focus());

on("htmx:afterRequest", "#inbox-poll", () => {
  for (const time of list().querySelectorAll(".about time")) {
    const minutes = Math.round((new Date(time.dateTime) - Date.now()) / 60_000);
    const text = inWords.format(minutes, "minute");
    if (minutes && Math.abs(minutes) < 90 && time.textContent !== text) time.textContent = text;
  }
});
