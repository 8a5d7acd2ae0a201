// An upload keeps only a file's name, but its folders say what it is, so they are sent beside it.
import { create, on } from "./dom.js";

const TOOLING_FOLDER = /\/(\.git|\.venv|node_modules|__pycache__)\//;

const pickersOf = (form) => [...form.querySelectorAll('input[type="file"]')];
const pathOf = (file) => file.webkitRelativePath || file.name;

function chosenIn(form) {
  const files = pickersOf(form).flatMap((picker) => [...picker.files]);
  return files.filter((file) => !TOOLING_FOLDER.test(pathOf(file)));
}

function problemWith(files, { mostFiles, mostBytes }) {
  if (files.length > mostFiles) return `That is over ${(+mostFiles).toLocaleString("en")} files.`;
  const bytes = files.reduce((sum, file) => sum + file.size, 0);
  return bytes > mostBytes ? `That is over ${mostBytes / 2 ** 20} MB.` : "";
}

// One choice at a time, so that the report is always of what the form shows.
on(
  "change",
  '[data-import] input[type="file"]',
  (picker) => {
    for (const other of pickersOf(picker.form)) if (other !== picker) other.value = "";
    picker.form.querySelector("[data-report]").replaceChildren();
  },
  { capture: true },
);

on("htmx:configRequest", "[data-import]", (form, event) => {
  if (event.target !== form) return;
  const files = chosenIn(form);
  const problem = problemWith(files, form.dataset);
  if (problem) {
    event.preventDefault();
    const textContent = `${problem} Choose a smaller folder, or import it in parts.`;
    const notice = create("p", { className: "notice", textContent });
    form.querySelector("[data-report]").replaceChildren(notice);
    return;
  }
  const { formData } = event.detail;
  formData.delete("files");
  for (const file of files) formData.append("files", file);
  formData.set("paths", JSON.stringify(files.map(pathOf)));
});
