"use strict";
// Sorting the report's tables by a click on a column's title.

// Return a new element with these children.
// Text only ever reaches the page as text nodes, so no label can become markup.
function element(tag, className, ...children) {
  const made = document.createElement(tag);
  if (className) made.className = className;
  made.append(...children);
  return made;
}

const collator = new Intl.Collator("en", { numeric: true });

// Return what a cell sorts by: its number in a column of numbers, and otherwise its text. Null goes last.
function sortValue(cell) {
  if (!cell.classList.contains("number")) return cell.textContent.trim() || null;
  const text = cell.dataset.value ?? cell.firstChild?.textContent ?? "";
  const found = text.replaceAll(",", "").replaceAll("−", "-").match(/-?\d+(\.\d+)?(e[-+]?\d+)?/);
  return found ? Number(found[0]) : null;
}

// Sort a table by the column whose title has `aria-sort`, or put it back in the report's order if none has.
// A "band" is a row that heads a block of rows. Each block is sorted by itself, under its band.
function sortRows(table) {
  const body = table.tBodies[0];
  const title = table.querySelector("th[aria-sort]");
  const sign = title?.getAttribute("aria-sort") === "descending" ? -1 : 1;
  body.reportOrder ??= [...body.rows];
  let band = 0;
  const rows = body.reportOrder.map((row) => {
    const isBand = row.classList.contains("band");
    if (isBand) band += 1;
    return { row, band, isBand, value: title && !isBand ? sortValue(row.cells[title.cellIndex]) : null };
  });
  const byValue = (a, b) => {
    if (a === null || b === null) return (a === null) - (b === null);
    return sign * (typeof a === "number" ? a - b : collator.compare(a, b));
  };
  rows.sort((a, b) => a.band - b.band || b.isBand - a.isBand || byValue(a.value, b.value));
  body.append(...rows.map(({ row }) => row));
}

// Make each title a button that goes round from ascending to descending to the report's order.
function makeSortable(table) {
  if (table.tBodies[0].rows.length < 2) return;
  for (const title of table.querySelectorAll("thead th:not(.range)")) {
    const button = element("button", "sort", ...title.childNodes);
    button.addEventListener("click", () => {
      const next = { null: "ascending", ascending: "descending" }[title.getAttribute("aria-sort")];
      table.querySelector("th[aria-sort]")?.removeAttribute("aria-sort");
      if (next) title.setAttribute("aria-sort", next);
      sortRows(table);
    });
    title.append(button);
  }
}

document.querySelectorAll("table").forEach(makeSortable);
