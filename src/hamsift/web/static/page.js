// Keys and dropping a file. Every page also works without this script.
"use strict";

const rows = [...document.querySelectorAll("[data-row]")];
let current = null;

function choose(row, focus) {
  current?.classList.remove("current");
  current = row;
  row?.classList.toggle("current", row.tagName === "LI");
  if (focus) row?.focus();
}

choose(rows[0], false);
for (const row of rows) row.addEventListener("focusin", () => choose(row, false));

document.addEventListener("keydown", (event) => {
  const typing = event.target.matches("input, textarea, select");
  if (typing || event.ctrlKey || event.metaKey || event.altKey) return;
  const step = { j: 1, k: -1 }[event.key];
  const selector = `[data-key="${CSS.escape(event.key)}"]`;
  const target =
    current?.querySelector(selector) ?? document.querySelector(`${selector}:not([data-row] *)`);
  if (step) {
    choose(rows[rows.indexOf(current) + step] ?? current, true);
  } else if (target && !event.repeat) {
    event.preventDefault();
    target.matches("input") ? target.focus() : target.click();
  }
});

const box = document.querySelector("[data-drop]");
box?.addEventListener("dragover", (event) => event.preventDefault());
box?.addEventListener("drop", (event) => {
  if (!event.dataTransfer.files.length) return;
  event.preventDefault();
  const one = new DataTransfer();
  one.items.add(event.dataTransfer.files[0]);
  box.elements.file.files = one.files;
  box.requestSubmit();
});
