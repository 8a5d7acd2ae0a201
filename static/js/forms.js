// Forms that know when they have unsaved changes, and when they cannot be saved.
import { create, each, focusProblem, on } from "./dom.js";

const UNSAVED = "form[data-dirty]:not([data-leaving])";
const WRITE = "[hx-post]:not([data-quiet])";

on("input", "form[data-tracks-changes]", (form, { target }) => {
  if (target.matches("[hx-get]")) return; // A search or a view's choice, which is not saved.
  form.toggleAttribute("data-dirty", true);
  form.removeAttribute("data-leaving");
});

// A form is leaving once it has been sent, or its person has agreed to discard it.
function markAsLeaving(area, isLeaving) {
  for (const form of area.querySelectorAll("form[data-dirty]")) {
    form.toggleAttribute("data-leaving", isLeaving);
  }
}

/** Asks, if `area` holds unsaved changes in any form but `saved`. */
function mayDiscard(area, saved) {
  const wouldLose = [...area.querySelectorAll(UNSAVED)].some((form) => form !== saved);
  if (wouldLose && !confirm("Discard your unsaved changes?")) return false;
  markAsLeaving(area, true);
  return true;
}

// A write ends in a fresh page. Asking only then would be too late to call the write off.
on("htmx:beforeRequest", WRITE, (sender, event) => {
  if (event.target !== sender) return;
  const hasAsked = "Accepted-Gains" in event.detail.requestConfig.headers;
  if (hasAsked) markAsLeaving(document, true);
  else if (!mayDiscard(document, sender)) event.preventDefault();
});
on("htmx:afterRequest", WRITE, (sender, { target, detail }) => {
  if (target === sender && detail.xhr.status !== 200) markAsLeaving(document, false);
});

document.addEventListener("htmx:beforeSwap", (event) => {
  if (!mayDiscard(event.detail.target)) event.preventDefault();
});

// A browser lets `cancel` be refused only once in a row, so Esc is caught as a key too.
for (const type of ["keydown", "cancel"]) {
  const guard = (event) => {
    const dialog = [...document.querySelectorAll("dialog[open]")].at(-1);
    const wouldClose = dialog && (type === "cancel" || event.key === "Escape");
    if (wouldClose && event.cancelable && !mayDiscard(dialog)) event.preventDefault();
  };
  document.addEventListener(type, guard, { capture: true });
}

addEventListener("beforeunload", (event) => {
  if (document.querySelector(UNSAVED)) event.preventDefault();
});

each("form[data-tracks-changes]", focusProblem);

function updateSaveButtons() {
  for (const button of document.querySelectorAll("[data-save]")) {
    button.disabled = button.form.querySelector("[data-blocks-saving]") !== null;
  }
}
each("[data-save], .counter", updateSaveButtons);

function problemWithJson(text) {
  try {
    const value = JSON.parse(text);
    return value?.constructor === Object ? "" : "Must be a JSON object.";
  } catch (error) {
    return `Invalid JSON: ${error.message}`;
  }
}

on("input", "[data-json-object]", (editor) => {
  const problem = problemWithJson(editor.value);
  editor.closest(".field").querySelector(".field-error")?.remove();
  if (problem) {
    editor.after(create("p", { className: "field-error", role: "status", textContent: problem }));
  }
  editor.ariaInvalid = String(Boolean(problem));
  editor.toggleAttribute("data-blocks-saving", Boolean(problem));
  updateSaveButtons();
});

// A preview that could not be brought up to date would describe something else.
for (const type of ["htmx:beforeOnLoad", "htmx:sendError"]) {
  on(type, "[data-preview]", (preview, { target, detail }) => {
    if (target !== preview || detail.xhr.status === 200) return;
    const textContent = "The preview could not be loaded. It tries again at your next change.";
    preview.replaceChildren(create("p", { className: "panel-body muted", textContent }));
  });
}
