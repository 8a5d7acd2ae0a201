// Adding and removing the rows of a list in a form. Either counts as typing in it.
import { on } from "./dom.js";

const edited = (element) => element.dispatchEvent(new Event("input", { bubbles: true }));

on("click", "[data-add-record]", (button) => {
  const record = button.nextElementSibling.content.firstElementChild.cloneNode(true);
  button.parentElement.before(record);
  record.querySelector("input").focus();
  edited(record);
});

on("click", "[data-remove-record]", (button) => {
  const records = button.closest(".records");
  button.closest(".record").remove();
  records.querySelector("[data-add-record]").focus();
  edited(records);
});
