"""The data of the HTML report's explorer, in which a reader moves the threshold and sees each group's rates change.

Every figure is copied from the result, and none is computed. `templates/explorer.js` reads the data, which nest so:

    systems -> variables -> views (crude, or adjusted for something) -> tables (one to a metric) -> rates and gaps

A system has a list of thresholds: those of its sweep, and the one at which it was evaluated. An index into that list is
a position. Each rate and gap holds its figures by position, under "at". Adjusted figures, the intervals of gaps and the
verdicts exist only at the evaluated position.

- The *sweep* is the result's table of rates at a range of thresholds.
- A *gap* is a differential between groups in one *measure*, such as the ratio of two groups' rates.
- A *crude* figure is as it was measured. An *adjusted* one gives every group the same mix of `by`, such as the site.
- A node's "limits" are those of the plan's acceptance criteria, and not the limits of an interval.
- A `Node` is a dictionary that is sent as JSON, and `clean` makes a user's text safe to show.
"""

from collections.abc import Collection, Iterable, Sequence
from typing import Any, NamedTuple, TypeVar

from evenmatch.catalogue.measures import MEASURES
from evenmatch.catalogue.metrics import metric_entry, metric_order
from evenmatch.catalogue.reasons import REASONS
from evenmatch.report.renderers.outline import Node, clean
from evenmatch.report.sentences.criteria import level_words
from evenmatch.report.view import View
from evenmatch.report.wording import EVERYONE, listed, paragraph, percent
from evenmatch.result.base import grouped
from evenmatch.result.explain import AdjustedRateRow
from evenmatch.result.model import Results
from evenmatch.result.rates import Gap, RateRow
from evenmatch.result.verdicts import CriterionRow

MOST_FIGURES = 200_000
"""The most rates by threshold, over all systems. Beyond it variables are left out, those with most groups first."""
_MOST_PAIRS = 28
"""With more pairs of groups than this, a variable's table of gaps leaves out the pairs."""

_AnyRow = TypeVar("_AnyRow")
_Figures = list[float | None]
"""An estimate and its lower and upper limits, and for a crude rate also its count of errors."""


class _TableKey(NamedTuple):
    """What one table of the explorer is about. The variable None is everyone."""

    system: str
    variable: str | None
    metric: str


class _GapKey(NamedTuple):
    """What one row of a table is about. A group's own rate has the measure "rate"."""

    measure: str
    group: str | None
    versus: str | None


class _Positions(NamedTuple):
    """The positions of a system's thresholds, and the position of the one at which it was evaluated."""

    of_threshold: dict[float | None, int]
    evaluated: int


def explorer_data(view: View) -> Node | None:
    """Return the data of the explorer, or None if the result has neither a sweep nor an adjusted rate."""
    builder = _ExplorerBuilder(view.results)
    systems = [builder.system_node(system) for system in view.systems if system in builder.tables_by_system]
    if not systems:
        return None
    return {
        "level": view.confidence_label,
        "systems": systems,
        "left_out": [clean(variable) for variable in builder.left_out],
    }


class _ExplorerBuilder:
    """Holds the rows of a result by the explorer's tables, and copies them into its nodes."""

    def __init__(self, results: Results) -> None:
        self._thresholds = grouped(results.thresholds, lambda row: row.system)
        self._rates = _by_table(results.rates)
        self._swept_rates = _by_table(results.sweep)
        self._adjusted_rates = _by_table(results.adjusted_rates)
        self._gaps = _by_table(results.differentials)
        self._swept_gaps = _by_table(results.sweep_differentials)
        self._adjusted_gaps = _by_table(results.adjusted_differentials)
        # A criterion with a `rule` is a demand on the study itself, and limits no figure. One with `by` is judged
        # at a level of a condition, which the explorer does not show.
        self._criteria = _by_table(row for row in results.criteria if row.rule is None and row.by is None)
        self._unpassed_levels = _by_table(row for row in results.criteria if row.by and row.verdict != "pass")
        explorable = dict.fromkeys([*self._swept_rates, *self._adjusted_rates])
        self.tables_by_system = grouped(explorable, lambda table: table.system)
        """The tables that have a sweep or adjusted rates."""
        self.left_out = self._variables_too_large()
        """The variables that are left out for their size."""

    def _variables_too_large(self) -> list[str]:
        """Return the variables that would take the sweep beyond `MOST_FIGURES` rows, adding the smallest first."""
        sizes: dict[str | None, int] = {}
        for table, rows in self._swept_rates.items():
            sizes[table.variable] = sizes.get(table.variable, 0) + len(rows)
        total = 0
        too_large = []
        for variable in sorted(sizes, key=lambda variable: sizes[variable]):
            total += sizes[variable]
            if total > MOST_FIGURES and variable is not None:
                too_large.append(variable)
        return too_large

    def system_node(self, system: str) -> Node:
        """Return a system's thresholds and variables."""
        tables = self.tables_by_system[system]
        threshold_rows = self._thresholds.get(system, [])
        # A system that varies its threshold by group, or gave only decisions, has no single threshold. Its evaluated
        # threshold is then None. An evaluated threshold that is not in the sweep takes the first position.
        has_one_threshold = len(threshold_rows) == 1 and threshold_rows[0].system_group is None
        evaluated = threshold_rows[0].value if has_one_threshold else None
        swept = {row.threshold for table in tables for row in self._swept_rates.get(table, [])}
        thresholds: list[float | None] = [*sorted(swept)]
        if evaluated not in thresholds:
            thresholds.insert(0, evaluated)
        position_of = {threshold: position for position, threshold in enumerate(thresholds)}
        positions = _Positions(position_of, position_of[evaluated])

        metrics = sorted({table.metric for table in tables}, key=metric_order)
        variables = list(dict.fromkeys(table.variable for table in tables if table.variable not in self.left_out))
        if len(variables) > 1 and None in variables:
            variables.remove(None)  # Every variable's table has a row for everyone.
        return {
            "name": clean(system),
            "thresholds": thresholds,
            "evaluated": positions.evaluated,
            # Whether its scores are distances, which match at or below the threshold.
            "distance": any(row.direction == "distance" for row in threshold_rows),
            "variables": [self._variable_node(system, variable, metrics, positions) for variable in variables],
        }

    def _variable_node(self, system: str, variable: str | None, metrics: Sequence[str], positions: _Positions) -> Node:
        """Return a variable's views: its crude tables, and then its tables for each thing that was adjusted for."""
        tables = [_TableKey(system, variable, metric) for metric in metrics]
        crude = [self._crude_table(table, positions) for table in tables if table in self._rates]
        views: list[Node] = [{"by": None, "tables": crude}]
        adjustments = dict.fromkeys(row.by for table in tables for row in self._adjusted_rates.get(table, []))
        for by in adjustments:
            adjusted = [self._adjusted_table(table, by, positions.evaluated) for table in tables]
            views.append({"by": clean(by), "tables": [node for node in adjusted if node["rates"]]})
        return {"name": clean(variable or EVERYONE), "views": views}

    def _crude_table(self, table: _TableKey, positions: _Positions) -> Node:
        """Return a table with each group's rate and then everyone's, and with the gaps between the groups."""
        rates = self._crude_rates(table, positions)
        if table.variable is not None:
            rates += self._crude_rates(table._replace(variable=None), positions)

        limits = self._criterion_limits(table)
        swept = grouped(self._swept_gaps.get(table, []), _gap_key)
        gaps = []
        for gap in _gaps_to_show(self._gaps.get(table, []), limited_measures={key.measure for key in limits}):
            at = {positions.of_threshold[point.threshold]: _figures(point) for point in swept.get(_gap_key(gap), [])}
            at[positions.evaluated] = _figures(gap)
            gaps.append(_gap_node(gap, at, limits.get(_gap_key(gap), [])))
        return _table_node(table, rates, gaps)

    def _crude_rates(self, table: _TableKey, positions: _Positions) -> list[Node]:
        """Return the rates of a variable's groups that have trials, or for the variable None everyone's rate."""
        limits = self._criterion_limits(table)
        swept = grouped(self._swept_rates.get(table, []), lambda row: row.group)
        nodes = []
        for rate in self._rates.get(table, []):
            is_pool = rate.variable is not None and rate.group is None  # All of the variable's groups together.
            if not rate.trials or is_pool:
                continue
            points = {positions.of_threshold[point.threshold]: point for point in swept.get(rate.group, [])}
            at = {position: [*_figures(point), point.errors] for position, point in points.items()}
            # At the evaluated threshold, the main table's rate is used unless the sweep has one with an interval.
            if positions.evaluated not in points or points[positions.evaluated].lower is None:
                at[positions.evaluated] = [*_figures(rate), rate.errors]
            nodes.append(
                {
                    "name": clean(rate.group or EVERYONE),
                    "trials": rate.trials,
                    "at": at,
                    "remark": _crude_remark(rate),
                    "limits": limits.get(_GapKey("rate", rate.group, versus=None), []),
                }
            )
        return nodes

    def _adjusted_table(self, table: _TableKey, by: str, evaluated: int) -> Node:
        """Return a table of the rates and gaps that are adjusted for `by`. No criterion applies to them."""
        rates: list[Node] = [
            {
                "name": clean(rate.group),
                "trials": None,
                "at": {evaluated: _figures(rate)},
                "limits": [],
                "remark": _adjusted_remark(rate),
            }
            for rate in self._adjusted_rates.get(table, [])
            if rate.by == by
        ]
        adjusted_gaps = [gap for gap in self._adjusted_gaps.get(table, []) if gap.by == by]
        gaps = [_gap_node(gap, {evaluated: _figures(gap)}, limits=[]) for gap in _gaps_to_show(adjusted_gaps)]
        return _table_node(table, rates, gaps)

    def _criterion_limits(self, table: _TableKey) -> dict[_GapKey, list[Node]]:
        """Return the criteria's limits on each row of a table, with their verdicts."""
        limits: dict[_GapKey, list[Node]] = {}
        for criterion in self._criteria.get(table, []):
            limit = {
                "most": criterion.limit,
                "verdict": criterion.verdict,
                "either": MEASURES[criterion.measure].computed_from == "pair",  # It holds in both directions.
                "advised": criterion.level == "should",
                "note": clean(self._verdict_note(table, criterion)),
            }
            limits.setdefault(_gap_key(criterion), []).append(limit)
        return limits

    def _verdict_note(self, table: _TableKey, criterion: CriterionRow) -> str:
        """Return what a verdict leaves out: the refused attempts, and the levels at which its limit does not pass."""
        # A note that holds for every group is given once, in everyone's row.
        note = criterion.note if criterion.variable is None or criterion.reason == "unscored" else None
        levels = [
            level_words(row)
            for row in self._unpassed_levels.get(table, [])
            if (_gap_key(row), row.limit) == (_gap_key(criterion), criterion.limit)
        ]
        return paragraph(note or "", f"It does not pass for {listed(levels, most=3)}." if levels else "")


def _by_table(rows: Iterable[_AnyRow]) -> dict[_TableKey, list[_AnyRow]]:
    """Group any rows that have a system, a variable and a metric by those three."""

    def key(row: Any) -> tuple[str, str | None, str]:
        return row.system, row.variable, row.metric

    return {_TableKey(*table): table_rows for table, table_rows in grouped(rows, key).items()}


def _gap_key(row: Gap | CriterionRow) -> _GapKey:
    return _GapKey(row.measure, row.group, row.versus)


def _figures(row: object) -> _Figures:
    """Return a row's estimate and the ends of its interval, to seven digits to keep the page small.

    The gaps of a sweep have no interval, so both ends are None.
    """
    values = [getattr(row, field, None) for field in ("estimate", "lower", "upper")]
    return [float(f"{value:.7g}") if isinstance(value, float) else value for value in values]


def _crude_remark(rate: RateRow) -> str:
    """Say why a group is not compared, if it is not."""
    if not rate.withheld:
        return ""
    return f"not compared: {REASONS[rate.reason]}" if rate.reason else "not compared"


def _adjusted_remark(rate: AdjustedRateRow) -> str:
    """Say why a group has no adjusted rate, or that the rate rests on only some of its trials."""
    if rate.reason:
        return REASONS[rate.reason]
    return f"from {percent(rate.share_kept)} of its trials" if rate.share_kept < 1 else ""


def _gaps_to_show(gaps: Sequence[Gap], limited_measures: Collection[str] = ()) -> list[Gap]:
    """Return the gaps whose measure is one of the standard's ratios, or is in `limited_measures`.

    `limited_measures` are those that a criterion limits. If there are too many pairs of groups, all gaps between two
    groups are left out.
    """
    ratios = {entry.key for entry in MEASURES.values() if entry.is_ratio and entry.in_standard and entry.limitable}
    chosen = [gap for gap in gaps if gap.measure in ratios or gap.measure in limited_measures]
    # A measure that is computed from a "pair" compares one `group` with another, `versus`.
    pairs = {(gap.group, gap.versus) for gap in chosen if MEASURES[gap.measure].computed_from == "pair"}
    if len(pairs) <= _MOST_PAIRS:
        return chosen
    return [gap for gap in chosen if MEASURES[gap.measure].computed_from != "pair"]


def _gap_node(gap: Gap, at: dict[int, _Figures], limits: list[Node]) -> Node:
    """Return the row of a gap. If "points" is true, it is shown in percentage points."""
    measure = MEASURES[gap.measure]
    if measure.computed_from == "pair":
        # `parity` is the measure's value where there is no gap: 1 for a ratio, and 0 for a difference.
        name = f"“{gap.group}” {'over' if measure.parity else 'minus'} “{gap.versus}”"
    elif gap.group:
        name = f"“{gap.group}”, {measure.name}"
    else:
        name = f"All groups, {measure.name}"
    return {"name": clean(name), "points": measure.in_metric_units, "at": at, "limits": limits}


def _table_node(table: _TableKey, rates: list[Node], gaps: list[Node]) -> Node:
    """Return a table of rates and gaps, with its metric's long and short names, and what its trials are."""
    metric = metric_entry(table.metric)
    return {
        "title": clean(metric.title),
        "short": clean(metric.short),
        "unit": metric.unit,
        "rates": rates,
        "gaps": gaps,
    }
