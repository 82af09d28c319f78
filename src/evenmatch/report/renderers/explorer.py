"""The data of the HTML report's explorer, in which a reader moves the threshold and sees each group's rates change.

Every figure is copied from the result, and none is computed. `templates/explorer.js` reads the data, which nest so:

    systems -> variables -> views (crude, or adjusted for something) -> tables (one to a metric) -> rates and gaps

This module chooses what can be explored, and what is shown first. `explorer_tables.py` makes the tables.

- The *sweep* is the result's table of rates at a range of thresholds.
- A system's slider has a *stop* for each threshold of its sweep, for the one at which it was evaluated, and for those
  that are advised. An index into the stops is a *position*.
- A `Node` is a dictionary that is sent as JSON, and `clean` makes a user's text safe to show.
"""

from collections import Counter
from collections.abc import Sequence

from evenmatch.catalogue.metrics import metric_entry, metric_order
from evenmatch.findings.advice import ThresholdAdvice
from evenmatch.report.renderers.explorer_tables import ExplorerTables, Positions, TableKey
from evenmatch.report.renderers.outline import Node, clean
from evenmatch.report.sentences.amendments import amendment_sentences
from evenmatch.report.view import View
from evenmatch.report.wording import EVERYONE, paragraph, short_threshold, stated_percent
from evenmatch.result.base import grouped

MOST_FIGURES = 200_000
"""The most rates by threshold, over all systems. Beyond it variables are left out, those with most groups first."""


def explorer_data(view: View) -> Node | None:
    """Return the data of the explorer, or None if the result has neither a sweep nor an adjusted rate."""
    if not view.sweep and not view.results.adjusted_rates:
        return None
    builder = _ExplorerBuilder(view)
    if not builder.systems:
        return None
    return {
        "created": clean(view.results.provenance.created),
        "level": view.confidence_label,
        "systems": [builder.system_node(system) for system in builder.systems],
        "opening": builder.opening(),
        "left_out": [clean(variable) for variable in builder.left_out],
    }


class _ExplorerBuilder:
    """Chooses the systems, variables and metrics of the explorer, and makes their nodes."""

    def __init__(self, view: View) -> None:
        self._view = view
        self._tables = ExplorerTables(view)
        self.left_out = self._variables_too_large()
        """The variables that are left out for their size."""
        shown = [table for table in self._tables.worth_showing() if table.variable not in self.left_out]
        self._tables_by_system = grouped(shown, lambda table: table.system)
        self.systems = [system for system in view.systems if system in self._tables_by_system]
        """The systems that have something to show."""
        is_shown = set(shown)
        showable = (row for row in view.findings.table if TableKey(row.system, row.variable, row.metric) in is_shown)
        self._leading = next(showable, None)

    def _variables_too_large(self) -> list[str]:
        """Return the variables that would take the sweep beyond `MOST_FIGURES` rows, adding the smallest first."""
        sizes: Counter[str | None] = Counter()
        for system in self._view.systems:
            sizes.update({variable: len(rows) for variable, rows in self._view.sweep.stored(system).items()})
        total = 0
        too_large = []
        for variable in sorted(sizes, key=lambda variable: sizes[variable]):
            total += sizes[variable]
            if total > MOST_FIGURES and variable is not None:
                too_large.append(variable)
        return too_large

    def opening(self) -> Node:
        """Return the indices of the system, variable and view of the leading finding, or the first of each."""
        finding = self._leading
        if finding is None:
            return {"system": 0, "variable": 0, "view": 0}
        # A gap that shows only in like conditions is in the view that is adjusted for them.
        views = [None, *self._tables.adjustments(self._tables_of(finding.system, finding.variable))]
        return {
            "system": self.systems.index(finding.system),
            "variable": self._variables(finding.system).index(finding.variable),
            "view": views.index(finding.by) if finding.by in views else 0,
        }

    def _variables(self, system: str) -> list[str | None]:
        """Return a system's variables. Each has a row for everyone, so None is among them only if it is alone."""
        variables = dict.fromkeys(table.variable for table in self._tables_by_system[system] if table.variable)
        return [*variables] if variables else [None]

    def _tables_of(self, system: str, variable: str | None) -> list[TableKey]:
        """Return a variable's tables: that of the leading finding, then those that the slider moves, then the rest."""
        metrics = {table.metric for table in self._tables_by_system[system]}
        leading = self._leading and TableKey(self._leading.system, self._leading.variable, self._leading.metric)

        def precedence(table: TableKey) -> tuple[object, ...]:
            return table != leading, not self._tables.is_swept(table), metric_order(table.metric)

        tables = [TableKey(system, variable, metric) for metric in metrics]
        return sorted((table for table in tables if self._tables.has_rates(table)), key=precedence)

    def system_node(self, system: str) -> Node:
        """Return a system's stops and variables."""
        view = self._view
        threshold_rows = view.rows(view.results.thresholds, system)
        # A system that varies its threshold by group, or gave only decisions, has no single threshold. Its evaluated
        # threshold is then None, and takes the first position.
        has_one_threshold = len(threshold_rows) == 1 and threshold_rows[0].system_group is None
        evaluated = threshold_rows[0].value if has_one_threshold else None
        advice = next((advice for advice in view.findings.advice if advice.system == system), None)
        advised = _advised_thresholds(advice)

        values = {row.threshold for row in view.sweep.all_stored(system)} | set(advised)
        thresholds: list[float | None] = [None, *sorted(values)]
        if evaluated is not None:
            thresholds = [*sorted({*values, evaluated})]
        position_of = {threshold: position for position, threshold in enumerate(thresholds)}
        positions = Positions(position_of, position_of[evaluated])

        is_distance = any(row.direction == "distance" for row in threshold_rows)
        names = _threshold_names(thresholds, in_full=list(advised))
        stops = []
        for threshold, name in zip(thresholds, names, strict=True):
            standing = _standing(threshold, evaluated, names[positions.evaluated], is_distance)
            if advice and threshold in advised:
                standing = paragraph(standing, _advice_sentence(advice, threshold))
            elif threshold != evaluated:
                standing = paragraph(standing, "Findings and verdicts do not apply here.")
            stops.append({"name": name, "status": clean(standing)})

        variables = self._variables(system)
        amendments = [row for row in view.results.amendments if row.system in (None, system)]
        return {
            "name": clean(system),
            "stops": stops,
            "evaluated": positions.evaluated,
            "evaluated_name": "" if evaluated is None else short_threshold(evaluated),
            "advised": [
                {"position": position_of[threshold], "basis": basis, "name": short_threshold(threshold)}
                for threshold, basis in advised.items()
            ],
            # The index of the variable by which the advice has figures.
            "advised_by": variables.index(advice.variable) if advice and advice.variable in variables else None,
            "amendments": clean(paragraph(*amendment_sentences(amendments))),
            "variables": [
                {
                    "name": clean(variable or EVERYONE),
                    "views": self._tables.views(self._tables_of(system, variable), positions),
                }
                for variable in variables
            ],
        }


def _advised_thresholds(advice: ThresholdAdvice | None) -> dict[float, str]:
    """Return each advised threshold with its basis: "interval", or "estimate" if it holds by the estimates only."""
    advised = {}
    if advice and advice.shown_threshold is not None:
        advised[advice.shown_threshold] = "interval"
    if advice and advice.estimated_threshold is not None:
        advised.setdefault(advice.estimated_threshold, "estimate")
    return advised


def _threshold_names(thresholds: Sequence[float | None], in_full: Sequence[float]) -> list[str]:
    """Return a name for each threshold. It has every digit for those `in_full`, and where fewer would not be unique."""
    uses = Counter(short_threshold(threshold) for threshold in thresholds if threshold is not None)
    names = []
    for threshold in thresholds:
        if threshold is None:
            names.append("as evaluated")
        elif threshold in in_full or uses[short_threshold(threshold)] > 1:
            names.append(repr(threshold))
        else:
            names.append(short_threshold(threshold))
    return names


def _standing(threshold: float | None, evaluated: float | None, evaluated_name: str, is_distance: bool) -> str:
    """Say how a threshold stands to the evaluated one. Distances match at or below a threshold."""
    if threshold is None:
        return "As evaluated, with the system’s own decisions."
    if threshold == evaluated:
        return "This is the evaluated threshold."
    if evaluated is None:
        return "Not the evaluated threshold: one threshold for everyone."
    is_stricter = threshold < evaluated if is_distance else threshold > evaluated
    return f"Not the evaluated threshold: {'stricter' if is_stricter else 'looser'} than {evaluated_name}."


def _advice_sentence(advice: ThresholdAdvice, threshold: float | None) -> str:
    """Say why a threshold is advised."""
    groups = "every tested group" if advice.untested_groups else "every group"
    limit = stated_percent(advice.limit) if advice.limit else "the limit"
    goal = f"the {metric_entry(advice.metric).short} of {groups} by {advice.variable} within {limit}"
    if threshold == advice.shown_threshold:
        return f"It is the loosest that is shown to keep {goal}."
    return f"By the estimates alone, which often mislead, it keeps {goal}."
