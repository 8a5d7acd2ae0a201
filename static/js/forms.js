// Forms that know when they have unsaved changes, and when they cannot be saved.
import { create, each, focusProblem, on } from "./dom.js";

const UNSAVED = "form[data-dirty]:not([data-saving])";

on("input", "form[data-tracks-changes]", (form) => form.toggleAttribute("data-dirty", true));

for (const type of ["submit", "htmx:afterRequest"]) {
  document.addEventListener(type, ({ target, detail }) => {
    if (!target.matches("form[data-tracks-changes]")) return;
    // A save that succeeds is followed by a fresh page, which must not ask about discarding.
    target.toggleAttribute("data-saving", type === "submit" || detail.xhr.status === 200);
  });
}

document.addEventListener("htmx:beforeSwap", (event) => {
  const wouldDiscard = event.detail.target.querySelector(UNSAVED);
  if (wouldDiscard && !confirm("Discard your unsaved changes?")) event.preventDefault();
});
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
