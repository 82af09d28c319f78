
// The tables of the explorer. They look figures up and format them, and compute no statistic.
// renderers/explorer_tables.py makes their data, and `element` is in sorting.js.
//
// A "position" is an index into a system's thresholds. A row's `at[position]` holds its estimate, the lower and upper
// limits of its interval, and its count of errors. A row's `limits` are the plan's criteria that apply to it.
// A "view" is an index too: 0 for the crude figures, and then one for each adjustment.
//
// A table has the same size at every position and in every view, so that the page stays still. To that end, whatever
// can change keeps room for all that it may come to show.
const NONE = "–";
const TONES = { pass: "good", fail: "bad", inconclusive: "unsure" };

const THREE_DIGITS = new Intl.NumberFormat("en-US", {
  minimumSignificantDigits: 3, maximumSignificantDigits: 3, roundingMode: "halfEven",
});
const WHOLE = new Intl.NumberFormat("en-US", { maximumFractionDigits: 0, roundingMode: "halfEven" });
// This is for a count, or a number that the plan states, which must not be rounded.
const stated = new Intl.NumberFormat("en-US", { maximumSignificantDigits: 12 }).format;

// Format a number with three significant digits, or as a whole number if it has more digits than that.
function number(value) {
  if (value === 0) return "0";
  const size = Math.abs(value);
  let text = (size < 1000 ? THREE_DIGITS : WHOLE).format(value);
  if (size < 1e-6 || size >= 1e13) text = value.toExponential(2);
  return text.replaceAll("-", "−");
}

// Format a value times `factor`, followed by a unit.
function scaled(value, factor, unit) {
  return value === null ? NONE : number(value * factor) + unit;
}

// Format an interval. A limit that is null is unbounded. A narrow screen breaks the line where the text does.
function interval(lower, upper, factor, unit) {
  const [from, to] = [scaled(lower, factor, unit), scaled(upper, factor, unit)];
  if (lower === null) return upper === null ? NONE : `${to}\nor less`;
  return upper === null ? `${from}\nor more` : `${from} to\n${to}`;
}

// Return an invisible element that takes the room that this text would. The text is no part of the page's content.
function roomFor(text, className = "") {
  const room = element("span", `room ${className}`);
  room.dataset.text = text;
  return room;
}

// Return an element that shows `text`, and is as tall as the tallest of the `possible` texts.
function oneOf(text, possible) {
  const rooms = [...new Set(possible)].filter(Boolean).map((other) => roomFor(other));
  return element("span", "one-of", element("span", "", text), ...rooms);
}

// Return a row's figures at a position, with null for those that it lacks.
function figuresAt(row, position) {
  const [estimate = null, lower = null, upper = null, errors = null] = row.at[position] ?? [];
  return { estimate, lower, upper, errors };
}

// Return the columns of numbers in a table of rates. Given a row's figures and the row, a column's `text` is what its
// cell shows. The cell sorts by the figure that `sortsBy` names.
function rateColumns(level, unit) {
  return [
    { title: "Rate", sortsBy: "estimate", text: ({ estimate }) => scaled(estimate, 100, "%") },
    {
      title: `${level} interval`, sortsBy: "lower", className: "interval",
      text: ({ lower, upper }) => interval(lower, upper, 100, "%"),
    },
    { title: "Errors per 10,000", sortsBy: "estimate", text: ({ estimate }) => scaled(estimate, 10000, "") },
    {
      title: `Errors in ${unit}`, sortsBy: "errors", className: "wide",
      text: ({ errors }, row) => (errors === null ? NONE : `${stated(errors)} in ${stated(row.trials)}`),
    },
  ];
}

// Return the factor and the unit with which a gap is shown.
function gapUnit(row) {
  return row.points ? [100, " pp"] : [1, ""];
}

// Return the columns of numbers in a table of gaps.
function gapColumns(level) {
  return [
    { title: "Value", sortsBy: "estimate", text: ({ estimate }, row) => scaled(estimate, ...gapUnit(row)) },
    {
      title: `${level} interval`, sortsBy: "lower", className: "interval",
      text: ({ lower, upper }, row) => interval(lower, upper, ...gapUnit(row)),
    },
  ];
}

// Return an element without height that is as wide as a column's widest cell, at any position and in any view.
function widthOf(column, rowsByView) {
  const shapes = new Set();
  for (const rows of rowsByView.filter(Boolean)) {
    rows.forEach((row, index) => {
      for (const position of Object.keys(row.at)) {
        const text = column.text(figuresAt(row, position), rowsByView[0][index]);
        shapes.add(text.replaceAll("\n", " ").replace(/\d/g, "0")); // All digits are equally wide.
      }
    });
  }
  return roomFor([...shapes].join("\n"), "width");
}

// Return the cell that lists a row's criteria. No criterion applies to adjusted figures, and a verdict holds only at
// the evaluated threshold.
function limitCell(row, [factor, unit], { isCrude, hasVerdicts }) {
  const shownIf = (isShown, className, text) => (isShown ? element("span", className, text) : roomFor(text, className));
  const lines = row.limits.map((limit) => {
    const most = `at most ${stated(limit.most * factor)}${unit}${limit.either ? " either way" : ""}`;
    const line = element("div", "", shownIf(isCrude, "", limit.recommended ? `should be ${most}` : most), " ");
    line.append(shownIf(hasVerdicts, `mark ${TONES[limit.verdict]}`, limit.verdict));
    if (limit.flag) line.append(" ", shownIf(isCrude, "mark unsure", limit.flag));
    if (limit.note) line.append(shownIf(hasVerdicts, "why", limit.note));
    return line;
  });
  return element("td", "name limit", ...lines);
}

// Return a round upper end for the scale of the rates. It takes in every criterion, and the intervals as far as 2.5
// times the highest estimate, so that one small group's wide interval cannot squeeze the others.
function scaleEnd(figures, limits) {
  const highestEstimate = Math.max(0, ...figures.map(({ estimate }) => estimate));
  const highestUpper = Math.max(highestEstimate, ...figures.map(({ upper }) => upper));
  const reach = Math.min(highestUpper, 2.5 * highestEstimate) || highestUpper;
  const most = Math.max(reach, ...limits.map((limit) => limit.most)) || 1;
  const power = 10 ** Math.floor(Math.log10(most));
  return Math.min(1, power * [2, 5, 10].find((step) => step * power > most || step === 10));
}

// Return the cell that draws a rate, its interval and its criteria on a scale from 0 to `end`.
function rangeCell({ estimate, lower, upper }, limits, end) {
  const place = (value) => 100 * Math.min(1, value / end);
  const track = element("div", "track");
  const mark = (className, from, to) => {
    const made = track.appendChild(element("i", className));
    made.style.left = `${place(from)}%`;
    if (to !== undefined) made.style.width = `${place(to) - place(from)}%`;
  };
  if (lower !== null && upper !== null) mark("span", lower, upper);
  if (estimate !== null) mark("dot", estimate);
  limits.forEach((limit) => mark("bound", limit.most));
  return element("td", "range", track);
}

// One table of a metric's rates or gaps, which `fill` brings up to date with the controls.
class LiveTable {
  // `part` is "rates" or "gaps", and `index` says which of the variable's metrics it is.
  constructor(system, variable, index, part, level) {
    const metric = variable.views[0].tables[index];
    this.system = system;
    this.views = variable.views;
    this.isOfRates = part === "rates";
    this.title = this.isOfRates ? metric.title : `Gaps in ${metric.short}`;
    this.columns = this.isOfRates ? rateColumns(level, metric.unit) : gapColumns(level);
    this.rows = metric[part];
    // A view in which this metric is not adjusted has no rows.
    this.rowsByView = variable.views.map((view) => view.tables[index]?.[part]);
    this.moves = this.rows.some((row) => Object.keys(row.at).length > 1);
    this.hasLimits = this.rows.some((row) => row.limits.length);
    this.possibleNotes = [
      ...system.stops.map((_, position) => this.noteAt(0, position)),
      ...variable.views.map((_, view) => this.noteAt(view, system.evaluated)),
    ];
    this.layOut(part);
  }

  // Make the elements of the table, with empty rows.
  layOut(part) {
    const titles = [element("th", "name", this.isOfRates ? "Group" : "Comparison")];
    for (const column of this.columns) {
      titles.push(element("th", `number ${column.className ?? ""}`, widthOf(column, this.rowsByView), column.title));
    }
    this.scaleEnd = element("span");
    if (this.isOfRates) titles.push(element("th", "range", element("div", "ends", "0", this.scaleEnd)));
    if (this.hasLimits) titles.push(element("th", "name limit", "Criterion"));
    titles.forEach((title) => (title.scope = "col"));

    this.lines = this.rows.map((row) => element("tr", row.is_summary ? "summary" : ""));
    const head = element("thead", "", element("tr", "", ...titles));
    this.table = element("table", part, head, element("tbody", "", ...this.lines));
    this.note = element("small");
    const scroll = element("div", "scroll", this.table);
    scroll.tabIndex = 0;
    this.node = element("figure", "table", element("figcaption", "", element("b", "", this.title), this.note), scroll);
  }

  // Say which figures the table has in a view and at a position.
  noteAt(view, position) {
    const { by } = this.views[view];
    if (by !== null) return this.rowsByView[view] ? `Adjusted for ${by}.` : `Crude: these are not adjusted for ${by}.`;
    if (position === this.system.evaluated) return "As evaluated.";
    if (!this.moves) return "As evaluated: the slider does not change these.";
    const sentences = ["Not at the evaluated threshold."];
    const isAdvised = this.system.advised.some((advice) => advice.position === position);
    if (isAdvised && !this.rows.some((row) => !row.is_summary && position in row.at)) {
      const advisedBy = this.system.variables[this.system.advised_by];
      if (!this.isOfRates) sentences.push("The advice gives no gaps.");
      else if (advisedBy && advisedBy.views !== this.views) sentences.push(`The advice is only by ${advisedBy.name}.`);
    }
    sentences.push(...this.rows.map((row) => row.notes?.[position]).filter(Boolean));
    return sentences.join(" ");
  }

  // Show the figures of a view at a position. A table that has none there keeps its crude and evaluated ones.
  fill(view, position) {
    const isAway = position !== this.system.evaluated;
    const isCrude = view === 0 || !this.rowsByView[view];
    const rows = isCrude ? this.rows : this.rowsByView[view];
    const figures = rows.map((row) => figuresAt(row, this.moves ? position : this.system.evaluated));
    const end = scaleEnd(figures, isCrude ? this.rows.flatMap((row) => row.limits) : []);

    this.rows.forEach((row, index) => {
      const remarks = this.rowsByView.map((others) => others?.[index].remark);
      const remark = remarks.some(Boolean) ? element("small", "", oneOf(rows[index].remark, remarks)) : "";
      const cells = [element("td", "name", row.name, remark)];
      for (const column of this.columns) {
        const [first, second] = column.text(figures[index], row).split("\n");
        const cell = element("td", `number ${column.className ?? ""}`, first);
        if (second) cell.append(" ", element("span", "second", second));
        cell.dataset.value = figures[index][column.sortsBy] ?? "";
        cells.push(cell);
      }
      if (this.isOfRates) cells.push(rangeCell(figures[index], isCrude ? row.limits : [], end));
      if (this.hasLimits) {
        const unit = this.isOfRates ? [100, "%"] : gapUnit(row);
        cells.push(limitCell(row, unit, { isCrude, hasVerdicts: isCrude && !isAway }));
      }
      this.lines[index].replaceChildren(...cells);
    });

    this.scaleEnd.textContent = `${stated(100 * end)}%`;
    this.note.replaceChildren(oneOf(this.noteAt(view, position), this.possibleNotes));
    this.table.setAttribute("aria-label", isCrude ? this.title : `${this.title}, adjusted for ${this.views[view].by}`);
    this.node.classList.toggle("moved", isAway && this.moves);
    this.node.classList.toggle("unchanged", (isAway && !this.moves) || (view !== 0 && isCrude));
    if (this.table.querySelector("th[aria-sort]")) sortRows(this.table);
  }
}
