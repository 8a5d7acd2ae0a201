// The controls of a profile that depend on one another. The server checks the same rules.
import { create, each, on } from "./dom.js";

function candidate([value, text]) {
  const label = create("label");
  label.append(create("input", { type: "checkbox", name: "candidate_models", value }), text);
  return label;
}

on("change", "#id_default_agent", ({ form, value: agent }) => {
  const models = JSON.parse(document.getElementById("models-by-agent").textContent)[agent];
  form.fixed_model.replaceChildren(...models.map(([id, label]) => new Option(label, id)));
  document.getElementById("id_candidate_models")?.replaceChildren(...models.slice(1).map(candidate));
  form.execution_mode.disabled = agent !== "claude";
  if (form.execution_mode.disabled) form.execution_mode.value = "normal";
});

on("change", "#id_model_policy", ({ form, value: policy }) => {
  form.fixed_model.disabled = policy !== "fixed";
});

const PROMPT_CONTROLS = '#id_persona, [id^="id_instructions"], [id*="base_prompt"], .records';

on("input", PROMPT_CONTROLS, (control) => {
  control.closest("form").dispatchEvent(new Event("prompt-changed"));
});

on("click", "[data-close-trial]", ({ form }) => {
  form.querySelector("#trial").remove();
  form.querySelector("#save").classList.add("primary");
  form.querySelector('[name="try"]').focus();
});

// A new profile's form is below the list, so take the person there.
each('#profile-form[action*="selected=new"]:not([data-dirty]) #id_name', (name) => name.focus());
