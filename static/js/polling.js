// Elements that poll. They rest in a hidden tab, and a refusal must not become a toast every time.
import { on } from "./dom.js";

on("htmx:beforeRequest", "[data-poll]", (_, event) => {
  if (document.hidden) event.preventDefault();
});

document.addEventListener("htmx:beforeSwap", ({ detail }) => {
  const isPoll = detail.requestConfig?.elt.matches("[data-poll]");
  if (isPoll && detail.xhr.status !== 200) detail.shouldSwap = false;
});
