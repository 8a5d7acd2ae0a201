// Keeps the table of what an autonomy level does in step with its slider.

document.addEventListener("input", ({ target }) => {
  if (target.name !== "autonomy_level") return;
  for (const cell of target.form.querySelectorAll("[data-effect-at-stop]")) {
    cell.textContent = cell.dataset.effectAtStop.split(" ")[target.value];
  }
});
