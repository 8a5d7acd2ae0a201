// Adding, moving and removing steps in a workflow's editor. The form sends them in page order.
import { each, on } from "./dom.js";

function updateButtons(editor) {
  const steps = [...editor.querySelector("ol").children];
  const button = (parent, action) => parent.querySelector(`[data-step="${action}"]`);
  button(editor, "add").disabled = steps.length >= Number(editor.dataset.mostSteps);
  for (const step of steps) {
    button(step, "up").disabled = step === steps[0];
    button(step, "down").disabled = step === steps.at(-1);
    button(step, "remove").disabled = steps.length === 1;
  }
}

each(".step-editor", updateButtons);

on("click", ".step-editor [data-step]", (button) => {
  const editor = button.closest(".step-editor");
  const list = editor.querySelector("ol");
  let step = button.closest("li");
  switch (button.dataset.step) {
    case "add":
      list.insertAdjacentHTML("beforeend", editor.dataset.blank);
      step = list.lastElementChild;
      htmx.process(step);
      break;
    case "up":
      step.after(step.previousElementSibling);
      break;
    case "down":
      step.before(step.nextElementSibling);
      break;
    case "remove": {
      if (step.querySelector("textarea").value.trim() && !confirm("Remove this step?")) return;
      const neighbour = step.nextElementSibling ?? step.previousElementSibling;
      step.remove();
      step = neighbour;
    }
  }
  updateButtons(editor);
  if (button.disabled || !step.contains(button)) step.querySelector("input").focus();
  editor.dispatchEvent(new Event("input", { bubbles: true }));
});
