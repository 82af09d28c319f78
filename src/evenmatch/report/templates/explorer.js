
// The explorer, in which a reader moves the threshold and sees each group's rates change. It looks figures up and
// formats them, and computes no statistic. renderers/explorer.py makes its data, and `element` is in sorting.js.
//
// A "position" is an index into a system's thresholds. A row's `at[position]` holds its estimate, the lower and upper
// limits of its interval, and its count of errors. A row's `limits` are the plan's criteria that apply to it.
const NONE = "–";
const TONES = { pass: "good", fail: "bad", inconclusive: "unsure" };

// Format a number with `digits` significant digits, or as a whole number if it has more digits than that.
function number(value, digits = 3) {
  if (value === null) return NONE;
  if (value === 0) return "0";
  const precision = Math.abs(value) < 10 ** digits
    ? { minimumSignificantDigits: digits, maximumSignificantDigits: digits }
    : { maximumFractionDigits: 0 };
  return value.toLocaleString("en-US", { ...precision, roundingMode: "halfEven" }).replace("-", "−");
}
// Return a function that formats a value times `factor`, followed by a unit.
const scaled = (factor, unit) => (value) => (value === null ? NONE : number(value * factor) + unit);
const percent = scaled(100, "%");
// Format a count, or a number that the plan states, without rounding it.
const stated = (value) => value.toLocaleString("en-US", { maximumSignificantDigits: 10 });

// Format an interval with the function `show`. A limit that is null is unbounded.
function interval(lower, upper, show) {
  if (lower === null) return upper === null ? NONE : `${show(upper)} or less`;
  return upper === null ? `${show(lower)} or more` : `${show(lower)} to ${show(upper)}`;
}

// Return a cell that shows `text` and sorts by `value`.
function numberCell(value, text, className = "") {
  const cell = element("td", `number ${className}`, text);
  cell.dataset.value = value ?? "";
  return cell;
}

// Return the cell that lists a row's criteria. Their verdicts are shown only at the evaluated threshold.
function limitCell(row, factor, unit, evaluated) {
  const lines = row.limits.map((limit) => element(
    "div", "", limit.advised ? "should be " : "",
    `at most ${stated(limit.most * factor)}${unit}${limit.either ? " either way" : ""} `,
    evaluated ? element("span", `mark ${TONES[limit.verdict]}`, limit.verdict) : "",
    evaluated && limit.note ? element("div", "why", limit.note) : "",
  ));
  return element("td", "name limit", ...lines);
}

// Return a round upper end for the scale of the rates. It takes in every criterion, and the intervals as far as 2.5
// times the highest estimate, so that one small group's wide interval cannot squeeze the others.
function scaleEnd(rows, position) {
  const highest = (index) => Math.max(0, ...rows.map((row) => row.at[position]?.[index] ?? 0));
  const limits = rows.flatMap((row) => row.limits.map((limit) => limit.most));
  const highestEstimate = highest(0);
  const highestUpper = highest(2);
  const reach = Math.min(highestUpper, 2.5 * highestEstimate) || highestUpper;
  const most = Math.max(reach, ...limits) || 1;
  const power = 10 ** Math.floor(Math.log10(most));
  return Math.min(1, power * [2, 5, 10].find((step) => step * power > most || step === 10));
}

// Return the cell that draws a rate, its interval and its criteria on a scale from 0 to `end`.
function rangeCell(row, [estimate, lower, upper], end) {
  const place = (value) => 100 * Math.min(1, value / end);
  const track = element("div", "track");
  const mark = (className, from, to) => {
    const made = track.appendChild(element("i", className));
    made.style.left = `${place(from)}%`;
    if (to !== undefined) made.style.width = `${place(to) - place(from)}%`;
  };
  if (lower !== null && upper !== null) mark("span", lower, upper);
  if (estimate !== null) mark("dot", estimate);
  row.limits.forEach((limit) => mark("bound", limit.most));
  return element("td", "range", track);
}

// Return an empty table as `node`, the function `fill` that fills it for a position, and whether the slider `moves`
// its figures. `cellsOf` makes the cells that follow a row's name.
function liveTable(caption, titles, rows, cellsOf, beforeFilling) {
  const body = element("tbody", "", ...rows.map(() => element("tr")));
  const lines = [...body.rows];
  const table = element("table", "", element("thead", "", element("tr", "", ...titles)), body);
  table.setAttribute("aria-label", caption);
  titles.forEach((title) => (title.scope = "col"));
  makeSortable(table);
  const scroll = element("div", "scroll", table);
  scroll.tabIndex = 0;
  const node = element("figure", "table", element("figcaption", "", element("b", "", caption)), scroll);
  const fill = (position) => {
    node.hidden = !rows.some((row) => position in row.at);
    beforeFilling?.(position);
    rows.forEach((row, index) => {
      const name = element("td", "name", row.name, row.remark ? element("small", "", row.remark) : "");
      lines[index].replaceChildren(name, ...cellsOf(row, row.at[position] ?? [null, null, null, null], position));
    });
    if (table.querySelector("th[aria-sort]")) sortRows(table);
  };
  return { node, fill, moves: rows.some((row) => Object.keys(row.at).length > 1) };
}

// Return one metric's table of rates, and its table of gaps or null. `by` is what the figures are adjusted for, or
// null. `evaluated` is the position of the evaluated threshold, and `level` the confidence level as text.
function tablesOf({ title, short, unit, rates, gaps }, by, evaluated, level) {
  const head = (className, ...text) => element("th", className, ...text);
  const adjusted = by === null ? "" : `, adjusted for ${by}`;
  const limited = (rows, cell) => (rows.some((row) => row.limits.length) ? [cell] : []);
  const ends = element("div", "ends", element("span", "", "0"), element("span"));
  let end = 1;
  const rescale = (position) => {
    end = scaleEnd(rates, position);
    ends.lastChild.textContent = `${stated(100 * end)}%`;
  };
  const rateTable = liveTable(
    title + adjusted,
    [
      head("name", "Group"), head("number", "Rate"), head("number", `${level} interval`),
      head("number", "Errors per 10,000"), ...(by === null ? [head("number wide", `Errors in ${unit}`)] : []),
      head("range", ends), ...limited(rates, head("name", "Criterion")),
    ],
    rates,
    (row, [estimate, lower, upper, errors], position) => [
      numberCell(estimate, percent(estimate)), numberCell(lower, interval(lower, upper, percent), "limits"),
      numberCell(estimate, scaled(10000, "")(estimate)),
      ...(by === null ? [numberCell(errors, errors === null ? NONE : `${stated(errors)} in ${stated(row.trials)}`, "wide")] : []),
      rangeCell(row, [estimate, lower, upper], end),
      ...limited(rates, limitCell(row, 100, "%", position === evaluated)),
    ],
    rescale,
  );
  const gapTable = liveTable(
    `Gaps in ${short}${adjusted}`,
    [head("name", "Comparison"), head("number", "Value"), head("number", `${level} interval`), ...limited(gaps, head("name", "Criterion"))],
    gaps,
    (row, [estimate, lower, upper], position) => {
      const [factor, unit] = row.points ? [100, " pp"] : [1, ""];
      const show = scaled(factor, unit);
      return [
        numberCell(estimate, show(estimate)), numberCell(lower, interval(lower, upper, show), "limits"),
        ...limited(gaps, limitCell(row, factor, unit, position === evaluated)),
      ];
    },
  );
  return [rateTable, gaps.length ? gapTable : null];
}

// Connect the controls to the tables, and show the first system.
function explore(section, data) {
  const [system, variable, basis, slider, shown, status, reset, tables] =
    ["system", "variable", "basis", "threshold", "shown", "status", "reset", "tables"]
      .map((name) => document.getElementById(`explorer-${name}`));
  const chosenSystem = () => data.systems[system.selectedIndex];
  const chosenVariable = () => chosenSystem().variables[variable.selectedIndex];
  const chosenView = () => chosenVariable().views[basis.selectedIndex];
  let live = [];

  // Fill a list with names, keeping the choice if it is among them. A list with nothing to choose is hidden.
  function offer(select, names) {
    const before = select.value;
    select.replaceChildren(...names.map((name) => new Option(name, name)));
    select.selectedIndex = Math.max(0, names.indexOf(before));
    select.parentElement.hidden = names.length < 2 && select !== variable;
  }

  // Show the figures at the slider's threshold, and say how it stands to the evaluated one.
  function move() {
    const { thresholds, evaluated, distance } = chosenSystem();
    const position = slider.valueAsNumber;
    const known = thresholds.filter((value) => value !== null);
    // Use as many digits as it takes to tell the thresholds apart.
    let digits = 4;
    while (digits < 17 && new Set(known.map((value) => number(value, digits))).size < known.length) digits++;
    const named = (at) => (thresholds[at] === null ? "as evaluated" : number(thresholds[at], digits));
    shown.textContent = named(position);
    slider.setAttribute("aria-valuetext", named(position));
    const away = position !== evaluated;
    const evaluatedThreshold = thresholds[evaluated];
    const byGroup = evaluatedThreshold === null;
    let message = byGroup ? "As evaluated, with the system’s own thresholds." : "This is the evaluated threshold.";
    if (away) {
      const higher = thresholds[position] > evaluatedThreshold;
      const stricter = distance ? !higher : higher;
      const side = stricter ? "stricter" : "looser";
      message = `Not the evaluated threshold: ${byGroup ? "one threshold for everyone" : `${side} than ${named(evaluated)}`}.`
        + " Findings and verdicts do not apply here.";
    } else if (chosenView().by !== null) {
      message += " Adjusted figures exist only here, and verdicts rest on the crude ones."
        + " Adjusting for something that the group affects can hide a real gap.";
    }
    if (status.textContent !== message) status.textContent = message;
    section.classList.toggle("away", away);
    reset.disabled = !away;
    live.forEach((table) => table.fill(position));
  }

  // Build the tables of the chosen figures, crude or adjusted.
  function pickView() {
    const { by, tables: metrics } = chosenView();
    const { thresholds, evaluated } = chosenSystem();
    slider.disabled = by !== null || thresholds.length < 2;
    if (slider.disabled) slider.value = evaluated;
    const pairs = metrics.map((table) => tablesOf(table, by, evaluated, data.level));
    live = [...pairs.map(([rates]) => rates), ...pairs.map(([, gaps]) => gaps)].filter(Boolean);
    live.sort((a, b) => b.moves - a.moves); // What the slider changes stays near it.
    tables.replaceChildren(...live.map((table) => table.node));
    move();
  }

  // Offer the crude and adjusted figures that the chosen variable has, and show them.
  function pickVariable() {
    offer(basis, chosenVariable().views.map(({ by }) => (by === null ? "Crude" : `Adjusted for ${by}`)));
    pickView();
  }

  // Set the slider and the variables for the chosen system, and show its figures.
  function pickSystem() {
    slider.max = chosenSystem().thresholds.length - 1;
    slider.value = chosenSystem().evaluated;
    offer(variable, chosenSystem().variables.map(({ name }) => name));
    pickVariable();
  }

  system.addEventListener("change", pickSystem);
  variable.addEventListener("change", pickVariable);
  basis.addEventListener("change", pickView);
  slider.addEventListener("input", move);
  reset.addEventListener("click", () => {
    slider.value = chosenSystem().evaluated;
    slider.focus();
    move();
  });
  offer(system, data.systems.map(({ name }) => name));
  pickSystem();
  document.querySelectorAll(".scripted").forEach((part) => (part.hidden = false));
}

if (document.getElementById("explorer")) {
  explore(document.getElementById("explorer"), JSON.parse(document.getElementById("explorer-data").textContent));
}
