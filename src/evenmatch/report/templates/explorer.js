
// The controls of the explorer, in which a reader moves the threshold and sees each group's rates change.
// renderers/explorer.py makes its data, and its tables are in explorer_tables.js.
//
// What the reader has chosen is one object, the "choice". It has the indices of the `system`, the `variable`, the
// `view` (crude or adjusted) and the slider's `position`. Its `sorts` maps a table's title to a column and a direction.
const ADJUSTED_STATUS = "Adjusted figures exist only here, and verdicts rest on the crude ones.";
const LANDMARKS = {
  evaluated: { symbol: "▲", words: "Evaluated" },
  interval: { symbol: "◆", words: "Advised" },
  estimate: { symbol: "◇", words: "By estimates" },
};

// The choice is kept for as long as the browser's tab is open. It stays out of the address and the history, which the
// report's links need. A browser may refuse to store it, and the explorer then only forgets it.
const STORAGE_KEY = `evenmatch explorer ${location.pathname}`;

// Keep a choice for the report that has this `stamp`.
function storeChoice(stamp, choice) {
  try {
    sessionStorage.setItem(STORAGE_KEY, JSON.stringify({ stamp, ...choice, sorts: [...choice.sorts] }));
  } catch {
    // There is no storage.
  }
}

// Return the choice that was kept, or null if there is none, if it is another report's, or if it is not a valid one.
function storedChoice(stamp, systems) {
  const isIndex = (value, list) => Number.isInteger(value) && value >= 0 && value < list.length;
  const isSort = (sort) => Number.isInteger(sort.column) && ["ascending", "descending"].includes(sort.direction);
  try {
    const stored = JSON.parse(sessionStorage.getItem(STORAGE_KEY));
    const { system, variable, view, position } = stored;
    const sorts = new Map(stored.sorts);
    if (stored.stamp !== stamp || !isIndex(system, systems) || ![...sorts.values()].every(isSort)) return null;
    const { variables, stops, evaluated } = systems[system];
    if (!isIndex(variable, variables) || !isIndex(view, variables[variable].views)) return null;
    if (!isIndex(position, stops) || (view !== 0 && position !== evaluated)) return null;
    return { system, variable, view, position, sorts };
  } catch {
    return null;
  }
}

// Fill a list with names, and select one. A list with nothing to choose is hidden, except that of the variables.
function offer(select, names, index) {
  select.replaceChildren(...names.map((name) => new Option(name, name)));
  select.selectedIndex = index;
  select.parentElement.hidden = names.length < 2 && select.id !== "explorer-variable";
}

// Connect the controls to the tables, and show the choice that was kept, or else the leading finding.
function explore(section, dataText) {
  const data = JSON.parse(dataText);
  const part = (name) => document.getElementById(`explorer-${name}`);
  const slider = part("threshold");
  const stamp = `${data.created} ${dataText.length}`;
  const opening = { ...data.opening, position: data.systems[data.opening.system].evaluated, sorts: new Map() };
  const choice = storedChoice(stamp, data.systems) ?? opening;
  const chosenSystem = () => data.systems[choice.system];
  const chosenVariable = () => chosenSystem().variables[choice.variable];
  let tables = [];

  // Show the figures of the chosen view and threshold. Nothing changes its size or its place.
  function showFigures() {
    const { stops, evaluated } = chosenSystem();
    const stop = stops[choice.position];
    const adjustedStatus = `${stops[evaluated].status} ${ADJUSTED_STATUS}`;
    const statuses = stops.map(({ status }) => status);
    if (chosenVariable().views.length > 1) statuses.push(adjustedStatus);
    const status = choice.view === 0 ? stop.status : adjustedStatus;
    if (part("status").textContent !== status) part("status").replaceChildren(oneOf(status, statuses));

    part("basis").selectedIndex = choice.view;
    part("shown").replaceChildren(oneOf(stop.name, stops.map(({ name }) => name)));
    slider.value = choice.position;
    slider.disabled = choice.view !== 0 || stops.length < 2;
    slider.setAttribute("aria-valuetext", stop.name);
    for (const button of part("landmarks").children) {
      button.setAttribute("aria-pressed", Number(button.value) === choice.position);
    }
    section.classList.toggle("away", choice.position !== evaluated);
    tables.forEach((table) => table.fill(choice.view, choice.position));
    storeChoice(stamp, choice);
  }

  // Let a table be sorted, and sort it as the table with its title last was.
  function keepSorted({ table, title }) {
    makeSortable(table, (column, direction) => {
      if (direction) choice.sorts.set(title, { column, direction });
      else choice.sorts.delete(title);
      storeChoice(stamp, choice);
    });
    const sort = choice.sorts.get(title);
    const sortedTitle = sort && table.tHead.rows[0].cells[sort.column];
    if (sortedTitle?.querySelector("button")) sortedTitle.setAttribute("aria-sort", sort.direction);
  }

  // Build the tables of the chosen variable, and show their figures.
  function showVariable() {
    const [system, variable] = [chosenSystem(), chosenVariable()];
    offer(part("variable"), system.variables.map(({ name }) => name), choice.variable);
    offer(part("basis"), variable.views.map(({ by }) => (by === null ? "Crude" : `Adjusted for ${by}`)), choice.view);
    // A list may cut a long name short, so the names are given again in full.
    part("subject").textContent = data.systems.length > 1 ? `${system.name}: ${variable.name}` : variable.name;
    part("status").replaceChildren();
    tables = [];
    variable.views[0].tables.forEach((metric, index) => {
      tables.push(new LiveTable(system, variable, index, "rates", data.level));
      if (metric.gaps.length) tables.push(new LiveTable(system, variable, index, "gaps", data.level));
    });
    tables.forEach(keepSorted);
    part("tables").replaceChildren(...tables.map((table) => table.node));
    showFigures();
  }

  // Go to an advised threshold, and to the variable by which the advice has figures.
  function showAdvice(position) {
    const variable = chosenSystem().advised_by ?? choice.variable;
    const isOtherVariable = variable !== choice.variable;
    Object.assign(choice, { variable, view: 0, position });
    if (!isOtherVariable) return showFigures();
    showVariable();
    // The tables are new ones, so a reader who is far down among them starts at the first.
    if (section.getBoundingClientRect().top < 0) section.scrollIntoView();
  }

  // Mark a threshold under the slider, and return a button that goes there.
  function addLandmark(kind, position, name, goThere) {
    const { symbol, words } = LANDMARKS[kind];
    const tick = part("ticks").appendChild(element("i", kind, symbol));
    tick.style.left = `${(100 * position) / Math.max(1, chosenSystem().stops.length - 1)}%`;
    const key = element("i", kind, symbol);
    key.setAttribute("aria-hidden", "true");
    const button = part("landmarks").appendChild(element("button", "", key, ` ${words} ${name}`));
    button.value = position;
    button.addEventListener("click", goThere);
    return button;
  }

  // Set the slider up for the chosen system, and show its tables.
  function showSystem() {
    const { stops, evaluated, advised, amendments } = chosenSystem();
    slider.max = stops.length - 1;
    part("dial").classList.toggle("fixed", stops.length < 2);
    part("ticks").replaceChildren();
    part("landmarks").replaceChildren();
    const reset = addLandmark("evaluated", evaluated, chosenSystem().evaluated_name, () => {
      choice.position = evaluated;
      showFigures();
    });
    reset.id = "explorer-reset";
    for (const { basis, position, name } of advised) addLandmark(basis, position, name, () => showAdvice(position));
    part("amendments").textContent = amendments;
    part("amendments").hidden = !amendments;
    showVariable();
  }

  // Choose a system and a variable by their names, and keep the adjustment if they have it.
  function choose(system, variableName) {
    const { by } = chosenVariable().views[choice.view];
    if (system !== choice.system) choice.position = data.systems[system].evaluated;
    choice.system = system;
    choice.variable = Math.max(0, chosenSystem().variables.findIndex(({ name }) => name === variableName));
    choice.view = Math.max(0, chosenVariable().views.findIndex((view) => view.by === by));
    showSystem();
  }

  part("system").addEventListener("change", () => choose(part("system").selectedIndex, chosenVariable().name));
  part("variable").addEventListener("change", () => choose(choice.system, part("variable").value));
  part("basis").addEventListener("change", () => {
    Object.assign(choice, { view: part("basis").selectedIndex, position: chosenSystem().evaluated });
    showFigures();
  });
  slider.addEventListener("input", () => {
    choice.position = slider.valueAsNumber;
    showFigures();
  });
  offer(part("system"), data.systems.map(({ name }) => name), choice.system);
  showSystem();
  document.querySelectorAll(".scripted").forEach((scripted) => (scripted.hidden = false));
}

if (document.getElementById("explorer")) {
  explore(document.getElementById("explorer"), document.getElementById("explorer-data").textContent);
}
