"use strict";
// Sorting a table by a click on a column's title.
//
// A "band" is a row that heads a block of rows, and a "summary" is a row that sums up others. Neither ever moves, and
// no row leaves its block. A cell with `data-ditto` is blank in the report's order, as it repeats the label above.

// Return a new element with these children.
// Text only ever reaches the page as text nodes, so no label can become markup.
function element(tag, className, ...children) {
  const made = document.createElement(tag);
  if (className) made.className = className;
  made.append(...children);
  return made;
}

const collator = new Intl.Collator("en", { numeric: true });

// A number within a text. What stands before it may make it an open end, as in "<45" or "over 60".
const BELOW = /[<≤]=?|\b(?:under|below|less than|up to|at most)/;
const ABOVE = />(?!=)|\b(?:over|above|more than)/;
const NEITHER = /≥|>=|\b(?:at least|about)/;
// A dash that follows a letter or a digit is no minus sign, as in "18-25" and "S-01".
const SIGN = /(?<![\p{L}\d%])-|(?<!\S)\+/u;
const WHOLE_PART = /\d{1,3}(?:,\d{3})+(?!\d)|\d+|(?<![\p{L}\d.])(?=\.\d)/u;
const EXPONENT = /e[-+]?\d+(?![\p{L}\d])/u;
const NUMBER = new RegExp(
  `(?:(?:(?<below>${BELOW.source})|(?<above>${ABOVE.source})|${NEITHER.source})\\s*)?(?<sign>${SIGN.source})?`
    + `(?<digits>(?:${WHOLE_PART.source})(?:\\.\\d+)?(?:${EXPONENT.source})?)`,
  "giu",
);
// A text whose first number has several dots, as a clause, a version or a date may.
const DOTTED = /^\D*\d+\.\d+\.\d/;
// The numbers of the notes under a table, as in "none [2]".
const FOOTNOTES = /\s\[[\d, ]+\]/g;

// Return the text that a cell sorts by. Its smaller second line does not count, nor its notes, nor a link after it.
function sortText(cell) {
  const given = cell.dataset.value ?? cell.dataset.ditto;
  if (given !== undefined) return given;
  const copy = cell.cloneNode(true);
  copy.querySelectorAll("small, .cited").forEach((aside) => aside.remove());
  const text = copy.textContent.trim();
  return cell.classList.contains("number") ? text.replace(FOOTNOTES, "") : text;
}

// Split a text into parts, each of some `words` and the `number` that follows them. A number's `lean` is -1 where the
// text means something under it, and 1 where it means something over it.
function sortParts(text) {
  const plain = text.replaceAll("−", "-");
  const parts = [];
  let end = 0;
  for (const found of plain.matchAll(NUMBER)) {
    const { below, above, sign, digits } = found.groups;
    let lean = 0;
    if (below) lean = -1;
    if (above) lean = 1;
    const number = Number((sign ?? "") + digits.replaceAll(",", ""));
    parts.push({ words: plain.slice(end, found.index).trim(), number, lean });
    end = found.index + found[0].length;
  }
  parts.push({ words: plain.slice(end).trim(), number: -Infinity, lean: 0 });
  return parts;
}

// Compare two texts that `sortParts` has split.
function compareParts(first, second) {
  for (let index = 0; index < Math.min(first.length, second.length); index++) {
    const [a, b] = [first[index], second[index]];
    const order = collator.compare(a.words, b.words) || a.number - b.number || a.lean - b.lean;
    if (order) return order;
  }
  return first.length - second.length;
}

// Return what each row sorts by in one column, as a map from the row to its `parts` and whether it `isMissing`.
function sortKeys(rows, column) {
  const texts = rows.map((row) => sortText(row.cells[column]));
  // Among clauses such as 7.4.3, the dot of 6.10 is no decimal point either.
  const isDotted = texts.some((text) => DOTTED.test(text));
  const keys = new Map();
  rows.forEach((row, index) => {
    const text = texts[index];
    const parts = sortParts(isDotted ? text.replaceAll(".", " ") : text);
    let isMissing = text === "" || text === "–";
    if (row.cells[column].classList.contains("number")) {
      isMissing = parts.length === 1;
      if (!isMissing) parts[0].words = "";
    }
    keys.set(row, { parts, isMissing });
  });
  return keys;
}

// Return a table's rows as they stand when sorted by a column. `sign` is 1 for ascending, and -1 for descending.
// Missing values go last either way.
function sortedRows(rows, column, sign) {
  const moving = [];
  const blockOf = new Map();
  let block = 0;
  for (const row of rows) {
    if (row.matches(".band")) block += 1;
    if (row.matches(".band, .summary")) continue;
    moving.push(row);
    blockOf.set(row, block);
  }
  const keys = sortKeys(moving, column);
  moving.sort((first, second) => {
    const [a, b] = [keys.get(first), keys.get(second)];
    const byBlock = blockOf.get(first) - blockOf.get(second);
    return byBlock || a.isMissing - b.isMissing || sign * compareParts(a.parts, b.parts);
  });
  return rows.map((row) => (keys.has(row) ? moving.shift() : row));
}

// Sort a table by the column whose title has `aria-sort`, or put it back in the report's order if none has.
function sortRows(table) {
  const body = table.tBodies[0];
  const title = table.querySelector("th[aria-sort]");
  const sign = title?.getAttribute("aria-sort") === "descending" ? -1 : 1;
  body.reportOrder ??= [...body.rows];
  body.append(...(title ? sortedRows(body.reportOrder, title.cellIndex, sign) : body.reportOrder));
  for (const cell of body.querySelectorAll("[data-ditto]")) {
    cell.textContent = title ? cell.dataset.ditto : "";
  }
}

// Make each title a button that goes round from ascending to descending to the report's order.
// `afterSorting` is called with the column's index and its direction, which is undefined for the report's order.
function makeSortable(table, afterSorting) {
  if (table.querySelectorAll("tbody tr:not(.band, .summary)").length < 2) return;
  for (const title of table.querySelectorAll("thead th:not(.range)")) {
    const button = element("button", "sort", ...title.childNodes);
    button.addEventListener("click", () => {
      const next = { null: "ascending", ascending: "descending" }[title.getAttribute("aria-sort")];
      table.querySelector("th[aria-sort]")?.removeAttribute("aria-sort");
      if (next) title.setAttribute("aria-sort", next);
      sortRows(table);
      afterSorting?.(title.cellIndex, next);
    });
    title.append(button);
  }
}

document.querySelectorAll("table").forEach((table) => makeSortable(table));
