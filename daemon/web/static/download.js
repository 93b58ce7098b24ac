// Save a table or a chart as a file.

import { zone } from "./clock.js";
import { h } from "./dom.js";
import { NONE } from "./format.js";

const CLOCK_TIME = /^\d{4}-\d\d-\d\d \d\d:\d\d/;
const FORMULA = /^ *[=+\-@\t\r\n]/;

/** `save` gets the button. */
export const downloadButton = (format, what, save) =>
  h(
    "button.download",
    {
      type: "button",
      "aria-label": `Download ${what} as ${format}`,
      onclick: ({ currentTarget }) => save(currentTarget),
    },
    `↓ ${format}`,
  );

/** The file is named after the monitor, and the chart or card, that `button` belongs to. */
export function saveFile(button, extension, href) {
  const monitor = button.closest("[data-title]")?.dataset.title;
  const named = button.closest(".figure")?.querySelector(".chart") ?? button.closest(".card");
  const words = [monitor, named?.getAttribute("aria-label")].filter(Boolean).join(" ");
  const name = words.replace(/[^\p{L}\p{N}]+/gu, "-").replace(/^-|-$/g, "");
  h("a", { href, download: `${name.slice(0, 120) || "plantwatch"}.${extension}` }).click();
}

/** A cell is a number, text or null. A column of times gets its zone named. */
export function saveCsv(button, headings, rows) {
  const lacksZone = (name, at) => !name.includes(zone) && rows.some((row) => CLOCK_TIME.test(row[at]));
  const named = headings.map((name, at) => (lacksZone(name, at) ? `${name} (${zone})` : name));
  const text = [named, ...rows].map((row) => `${row.map(csvCell).join(",")}\r\n`).join("");
  // Without the mark at its start, Excel does not take a file for UTF-8.
  const url = URL.createObjectURL(new Blob(["\ufeff", text], { type: "text/csv" }));
  saveFile(button, "csv", url);
  setTimeout(() => URL.revokeObjectURL(url), 60_000);
}

/** CSV cannot mark text as text, so what a spreadsheet would run gets an apostrophe before it. */
function csvCell(cell) {
  if (typeof cell !== "string") return cell ?? "";
  const text = FORMULA.test(cell) ? `'${cell}` : cell;
  return /[",\r\n]/.test(text) ? `"${text.replaceAll('"', '""')}"` : text;
}

/** A table as it is shown, with all its rows. `columns` are those of `table` in parts.js. */
export function saveTable(button, columns, rows) {
  const kept = columns.filter(([, , style]) => !/\b(end|picture)\b/.test(style));
  const cells = (row) => kept.map(([, cell, style]) => cellValue(h("td", cell(row)), /\b(number|bars)\b/.test(style)));
  saveCsv(
    button,
    kept.map(([heading], place) => h("th", heading || kept[place - 1]?.[0]).textContent),
    rows.map(cells),
  );
}

function cellValue(cell, isNumber) {
  for (const bar of cell.querySelectorAll(".bar")) bar.replaceWith(bar.dataset.share);
  for (const part of cell.querySelectorAll("small, div, .chip")) part.before("\n");
  const lines = cell.textContent.split("\n").map((line) => line.trim());
  const text = lines.filter(Boolean).join("; ");
  if (!text || text === NONE) return null;
  const value = Number(text.replaceAll(",", ""));
  return isNumber && Number.isFinite(value) ? value : text;
}
