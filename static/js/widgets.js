// Small controls: sliders, copy buttons and suggestions.
import { create, each, on } from "./dom.js";

const MAX_SUGGESTIONS = 7;

function markStop(slider) {
  const stops = [...slider.nextElementSibling.children];
  stops.forEach((stop, index) => stop.classList.toggle("current", index === slider.valueAsNumber));
  slider.ariaValueText = stops[slider.valueAsNumber].textContent;
}
each(".slider input", markStop);
on("input", ".slider input", markStop);

on("click", "[data-copy]", async (button) => {
  const source = button.previousElementSibling;
  getSelection().selectAllChildren(source);
  try {
    await navigator.clipboard.writeText(source.textContent);
    button.textContent = "Copied";
  } catch {
    // Browsers offer the clipboard only over HTTPS and on localhost.
    button.textContent = "Press Ctrl+C";
  }
  setTimeout(() => (button.textContent = "Copy"), 2000);
});

each("[data-suggests-for]", (box) => {
  const input = document.getElementById(box.dataset.suggestsFor);
  const known = JSON.parse(box.firstElementChild.textContent);

  function offer() {
    const words = input.value.toLowerCase().split(/[\s,]+/);
    const last = words.at(-1);
    const isComplete = known.some((word) => word.toLowerCase() === last);
    const matches = known.filter((word) => {
      const folded = word.toLowerCase();
      return !words.includes(folded) && (isComplete || folded.includes(last));
    });
    const chip = (word) => {
      const onclick = () => accept(word, isComplete ? 0 : last.length);
      return create("button", { type: "button", className: "tag", textContent: word, onclick });
    };
    box.replaceChildren(...matches.slice(0, MAX_SUGGESTIONS).map(chip));
  }

  function accept(word, typedLength) {
    const kept = input.value.slice(0, input.value.length - typedLength).replace(/[\s,]+$/, "");
    input.value = kept ? `${kept}, ${word}` : word;
    input.focus();
    input.dispatchEvent(new Event("input", { bubbles: true }));
  }

  if (input.matches(":disabled")) return;
  input.addEventListener("input", offer);
  offer();
});
