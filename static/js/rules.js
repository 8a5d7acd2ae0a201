// Building a rule, and trying a call.
import { on } from "./dom.js";

on("click", "[data-reveals]", (button) => {
  const field = document.getElementById(button.dataset.reveals);
  field.hidden = false;
  field.querySelector("input, textarea").focus();
  button.remove();
});

// Shift and Enter makes a new line.
on("keydown", "[data-enter-submits]", ({ form }, event) => {
  if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
  event.preventDefault();
  form.requestSubmit();
});

// A verdict must not seem to be about what has been typed since.
on("input", "#trial", (form) => form.querySelector("#verdict")?.remove());
