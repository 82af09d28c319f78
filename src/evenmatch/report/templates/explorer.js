
// The explorer looks figures up and formats them. It computes no statistic.
const NONE = "–";
const TONES = { pass: "good", fail: "bad", inconclusive: "unsure" };

function number(value, digits = 3) {
  if (value === null) return NONE;
  if (value === 0) return "0";
  const precision = Math.abs(value) < 10 ** digits
    ? { minimumSignificantDigits: digits, maximumSignificantDigits: digits }
    : { maximumFractionDigits: 0 };
  return value.toLocaleString("en-US", { ...precision, roundingMode: "halfEven" }).replace("-", "−");
}
const scaled = (factor, unit) => (value) => (value === null ? NONE : number(value * factor) + unit);
const percent = scaled(100, "%");
const stated = (value) => value.toLocaleString("en-US", { maximumSignificantDigits: 10 });

function interval(lower, upper, show) {
  if (lower === null) return upper === null ? NONE : `${show(upper)} or less`;
  return upper === null ? `${show(lower)} or more` : `${show(lower)} to ${show(upper)}`;
}

function numberCell(value, text, className = "") {
  const cell = element("td", `number ${className}`, text);
  cell.dataset.value = value ?? "";
  return cell;
}

function limitCell(row, factor, unit, evaluated) {
  const lines = row.limits.map((limit) => element(
    "div", "", limit.advised ? "should be " : "",
    `at most ${stated(limit.most * factor)}${unit}${limit.either ? " either way" : ""} `,
    evaluated ? element("span", `mark ${TONES[limit.verdict]}`, limit.verdict) : "",
  ));
  return element("td", "name limit", ...lines);
}

// A round end for the scale, which one thin group's interval may not stretch.
function scaleEnd(rows, position) {
  const highest = (index) => Math.max(0, ...rows.map((row) => row.at[position]?.[index] ?? 0));
  const limits = rows.flatMap((row) => row.limits.map((limit) => limit.most));
  const most = Math.max(Math.min(highest(2), 2.5 * highest(0)) || highest(2), ...limits) || 1;
  const power = 10 ** Math.floor(Math.log10(most));
  return Math.min(1, power * [2, 5, 10].find((step) => step * power > most || step === 10));
}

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

// A table, and the function that fills it for a position.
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

function tablesOf({ title, short, rates, gaps }, by, evaluated, level) {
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
      head("number", "Errors per 10,000"), ...(by === null ? [head("number wide", "Errors in trials")] : []),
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

function explore(section, data) {
  const [system, variable, basis, slider, shown, status, reset, tables] =
    ["system", "variable", "basis", "threshold", "shown", "status", "reset", "tables"]
      .map((name) => document.getElementById(`explorer-${name}`));
  const chosenSystem = () => data.systems[system.selectedIndex];
  const chosenVariable = () => chosenSystem().variables[variable.selectedIndex];
  const chosenView = () => chosenVariable().views[basis.selectedIndex];
  let live = [];

  function offer(select, names) {
    const before = select.value;
    select.replaceChildren(...names.map((name) => new Option(name, name)));
    select.selectedIndex = Math.max(0, names.indexOf(before));
    select.parentElement.hidden = names.length < 2 && select !== variable;
  }

  function move() {
    const { thresholds, evaluated, distance } = chosenSystem();
    const position = slider.valueAsNumber;
    const known = thresholds.filter((value) => value !== null);
    let digits = 4;
    while (digits < 17 && new Set(known.map((value) => number(value, digits))).size < known.length) digits++;
    const named = (at) => (thresholds[at] === null ? "as evaluated" : number(thresholds[at], digits));
    shown.textContent = named(position);
    slider.setAttribute("aria-valuetext", named(position));
    const away = position !== evaluated;
    const own = thresholds[evaluated];
    let said = own === null ? "As evaluated, with the system’s own thresholds." : "This is the evaluated threshold.";
    if (away) {
      const side = thresholds[position] > own !== distance ? "stricter" : "looser";
      said = `Not the evaluated threshold: ${own === null ? "one threshold for everyone" : `${side} than ${named(evaluated)}`}.`
        + " Findings and verdicts do not apply here.";
    } else if (chosenView().by !== null) {
      said += " Adjusted figures exist only here, and verdicts rest on the crude ones."
        + " Adjusting for something that the group affects can hide a real gap.";
    }
    if (status.textContent !== said) status.textContent = said;
    section.classList.toggle("away", away);
    reset.disabled = !away;
    live.forEach((table) => table.fill(position));
  }

  function pickView() {
    const { by, tables: held } = chosenView();
    const { thresholds, evaluated } = chosenSystem();
    slider.disabled = by !== null || thresholds.length < 2;
    if (slider.disabled) slider.value = evaluated;
    const made = held.map((table) => tablesOf(table, by, evaluated, data.level));
    live = [...made.map((both) => both[0]), ...made.map((both) => both[1])].filter(Boolean);
    live.sort((a, b) => b.moves - a.moves); // What the slider changes stays near it.
    tables.replaceChildren(...live.map((table) => table.node));
    move();
  }

  function pickVariable() {
    offer(basis, chosenVariable().views.map(({ by }) => (by === null ? "Crude" : `Adjusted for ${by}`)));
    pickView();
  }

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
