// What every write carries: today's CSRF token, and an id by which the server knows a repeat.
import { create, on } from "./dom.js";

// A form or button keeps its id until it is edited or replaced.
let ids = new WeakMap();

function idOf(sender) {
  if (!ids.has(sender)) ids.set(sender, crypto.getRandomValues(new Uint32Array(4)).join("-"));
  return ids.get(sender);
}

for (const type of ["input", "change"]) {
  on(type, ":is(input, select, textarea)", ({ form }) => ids.delete(form), { capture: true });
}
// Going back to a form and sending it again is meant.
addEventListener("pageshow", ({ persisted }) => persisted && (ids = new WeakMap()));

// Signing in, in any tab, replaces the token that the page came with.
const csrfToken = () => document.cookie.match(/(?:^|; )csrftoken=(\w+)/)?.[1];

document.addEventListener("htmx:configRequest", ({ detail }) => {
  if (detail.verb !== "post") return;
  delete detail.parameters.csrfmiddlewaretoken;
  detail.headers["X-CSRFToken"] = csrfToken() ?? detail.headers["X-CSRFToken"];
  if (!detail.elt.matches("[data-quiet]")) detail.parameters.submission = idOf(detail.elt);
});

on("submit", 'form[method="post"]:not([hx-post])', (form) => {
  const { csrfmiddlewaretoken: token, submission } = form.elements;
  token.value = csrfToken() ?? token.value;
  submission?.remove();
  form.append(create("input", { type: "hidden", name: "submission", value: idOf(form) }));
});

// A slow form shows that it is under way. A repeat would only wait for it, and might give up first.
on("submit", "form:has([data-while-sending])", (form, event) => {
  const progress = form.querySelector("[data-while-sending]");
  if (!progress.hidden) event.preventDefault();
  progress.hidden = false;
  addEventListener("pagehide", () => (progress.hidden = true), { once: true });
});

// htmx would queue the repeat, and its reply would draw the page a second time.
on("htmx:confirm", ".htmx-request", (sender, event) => {
  if (event.target === sender && ids.has(sender)) event.preventDefault();
});
