// Menus, dialogs and toasts.
import { create, each, focusProblem, on } from "./dom.js";

const TOAST_MILLISECONDS = 5000;
const toasts = document.getElementById("toasts");

on("click", ".menu :is(a, button)", (item) => item.closest(".menu").hidePopover());

each("#dialog dialog", (dialog) => {
  dialog.showModal();
  focusProblem(dialog);
  dialog.addEventListener("close", () => {
    // Removed, not hidden, because it may hold a secret that is shown once.
    dialog.remove();
    if (dialog.querySelector("[data-refresh-on-close]")) location.reload();
  });
});
on("click", "[data-close-dialog]", (button) => button.closest("dialog").close());

function raiseToasts() {
  // Showing a popover again puts it above any dialog that has opened since.
  toasts.togglePopover(false);
  toasts.togglePopover(true);
}

each(".toast", (toast) => {
  // A preview that is refused at every key press says so once.
  const earlier = toast.previousElementSibling;
  if (earlier?.textContent === toast.textContent) earlier.remove();
  raiseToasts();
  if (!toast.matches(".error, .warning")) setTimeout(() => toast.remove(), TOAST_MILLISECONDS);
});
on("click", "[data-dismiss]", (button) => button.closest(".toast").remove());

function clearToasts(event) {
  if (event.target.matches("[data-quiet]")) return;
  // A write brings its own result, which earlier ones would only crowd or contradict.
  const isWrite = event.detail.requestConfig.verb === "post";
  for (const toast of toasts.querySelectorAll(isWrite ? ".toast" : ".error")) toast.remove();
}
document.addEventListener("htmx:beforeRequest", clearToasts);

for (const type of ["htmx:sendError", "htmx:responseError"]) {
  document.addEventListener(type, (event) => {
    if (event.target.matches("[data-quiet]")) return;
    const textContent = "The server cannot be reached. What you typed is still here; try again.";
    toasts.append(create("div", { className: "toast error", textContent }));
    raiseToasts();
  });
}

let shownPath = location.pathname;
document.addEventListener("htmx:pushedIntoHistory", () => {
  if (location.pathname !== shownPath) scrollTo(0, 0);
  shownPath = location.pathname;
});
