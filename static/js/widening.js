// Asks before a change widens access, over whatever is open, so that Cancel loses no typing.
import { create, on } from "./dom.js";

// Long enough that the second half of a double click cannot answer.
const READING_MILLISECONDS = 600;
// A control that saves itself must go back to what is saved if its change does not go through.
const SAVES_ITSELF = 'form[hx-trigger="change"]';

function sendAgain({ elt, verb, path, formData }, answer) {
  htmx.ajax(verb, path, { source: elt, values: formData, headers: { "Accepted-Gains": answer } });
}

document.addEventListener("htmx:beforeOnLoad", (event) => {
  const { xhr, requestConfig } = event.detail;
  if (!xhr.getResponseHeader("Widens-Access")) return;
  event.preventDefault();
  if (document.getElementById("widening-title")) return;

  const dialog = create("div", { innerHTML: xhr.response }).querySelector("dialog");
  dialog.addEventListener("close", () => {
    dialog.remove();
    if (dialog.returnValue === "yes") {
      sendAgain(requestConfig, dialog.querySelector('[name="accepted_gains"]').value);
    } else if (requestConfig.elt.matches(SAVES_ITSELF)) {
      requestConfig.elt.reset();
    }
  });
  document.body.append(dialog);
  dialog.showModal();
  setTimeout(() => (dialog.querySelector('[value="yes"]').disabled = false), READING_MILLISECONDS);
});

on("htmx:afterRequest", SAVES_ITSELF, (form, { detail: { xhr } }) => {
  if (xhr.status !== 200 && !xhr.getResponseHeader("Widens-Access")) form.reset();
});
