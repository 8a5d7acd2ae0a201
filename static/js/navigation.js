// On a phone the menu is a drawer. Left open, it would cover a screen that has become wide.

matchMedia("(width > 760px)").addEventListener("change", () => {
  document.getElementById("main-menu")?.togglePopover(false);
});
