// Sends the chosen files. Of a folder, it sends what may be imported, as one zip.
import { create, on } from "./dom.js";
import { zipOf } from "./import-folder.js";

const pickersOf = (form) => [...form.querySelectorAll('input[type="file"]')];
const chosen = new WeakMap();

function say(form, textContent) {
  const notice = create("p", { className: "notice", textContent });
  form.querySelector("[data-report]").replaceChildren(notice);
}

async function filesFrom(picker, { mostFiles, mostBytes }) {
  const choosing = JSON.parse(document.getElementById("choosing").textContent);
  let files = [...picker.files];
  if (picker.webkitdirectory && files.length) files = [await zipOf(files, choosing)];
  const bytes = files.reduce((sum, file) => sum + file.size, 0);
  if (files.length > mostFiles) throw new Error(`That is over ${mostFiles} files.`);
  if (bytes > mostBytes) throw new Error(`That is over ${mostBytes / 2 ** 20} MB.`);
  return files;
}

// One choice at a time, so that the report is always of what the form shows.
on("change", '[data-import] input[type="file"]', async (picker) => {
  const { form } = picker;
  for (const other of pickersOf(form)) if (other !== picker) other.value = "";
  const choice = { files: null };
  chosen.set(form, choice);
  say(form, "Looking through the files…");
  try {
    choice.files = await filesFrom(picker, form.dataset);
  } catch (error) {
    const advice = "Choose less, or run “agentsettings import”, which sends it in parts.";
    if (chosen.get(form) === choice) say(form, `${error.message} ${advice}`);
    return;
  }
  if (chosen.get(form) !== choice) return;
  form.querySelector("[data-report]").replaceChildren();
  form.dispatchEvent(new Event("chosen"));
});

on("htmx:configRequest", "[data-import]", (form, event) => {
  if (event.target !== form || !chosen.has(form)) return;
  const { files } = chosen.get(form);
  if (!files) return event.preventDefault();
  event.detail.formData.delete("files");
  for (const file of files) event.detail.formData.append("files", file);
});
