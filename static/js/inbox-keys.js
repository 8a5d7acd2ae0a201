// Deciding by keyboard. A key acts only on the row that has the focus.

const TYPING = 'textarea, select, input:not([type="checkbox"])';

function move(row, step) {
  const rows = [...document.querySelectorAll("#decisions .decision")];
  const next = row ? rows[rows.indexOf(row) + step] : rows[0];
  next?.focus();
}

const ACTIONS = {
  j: (row) => move(row, 1),
  k: (row) => move(row, -1),
  n: (row) => row?.querySelector('[name="note"]')?.focus(),
  a: (row) => row?.querySelector('button[value="approve"]')?.click(),
  r: (row) => row?.querySelector('button[value="reject"]')?.click(),
  x: (row) => row?.querySelector('[form="selected"]')?.click(),
};

document.addEventListener("keydown", (event) => {
  const { key, target } = event;
  if (!document.getElementById("decisions") || event.ctrlKey || event.metaKey || event.altKey) return;
  const row = target.closest(".decision");
  if (target.matches(TYPING)) {
    if (key === "Escape") row?.focus();
  } else if (key in ACTIONS && (!event.repeat || "jk".includes(key))) {
    event.preventDefault();
    ACTIONS[key](row);
  }
});
