"""The tables of the HTML report's explorer, with their figures at each threshold. `explorer.py` chooses them.

A *position* is an index into a system's thresholds. Each rate and gap holds its figures by position, under "at".
Adjusted figures, the intervals of gaps and the verdicts exist only at the evaluated position.

- A *gap* is a differential between groups in one *measure*, such as the ratio of two groups' rates.
- A *crude* figure is as it was measured. An *adjusted* one gives every group the same mix of `by`, such as the site.
- A *view* is a variable's tables with crude figures, or with those of one adjustment. Every view has the same tables
  and rows in the same order, so that nothing moves when a reader changes the view.
- A node's "limits" are those of the plan's acceptance criteria, and not the limits of an interval.
- A `Node` is a dictionary that is sent as JSON, and `clean` makes a user's text safe to show.
"""

from collections.abc import Callable, Iterable, Sequence
from operator import attrgetter
from typing import Any, NamedTuple, TypeVar

from evenmatch.catalogue.measures import MEASURES
from evenmatch.catalogue.metrics import metric_entry
from evenmatch.catalogue.reasons import REASONS
from evenmatch.findings.criteria import AcceptanceRule
from evenmatch.findings.index import SystemMetric, reversed_span, span_of
from evenmatch.report.labels.tables import LongTable
from evenmatch.report.renderers.outline import Node, clean
from evenmatch.report.sentences.amendments import AMENDED, amendments_of
from evenmatch.report.sentences.criteria import level_words
from evenmatch.report.view import View
from evenmatch.report.wording import EVERYONE, listed, paragraph, percent, system_name
from evenmatch.result.base import Span, grouped
from evenmatch.result.explain import AdjustedDifferentialRow, AdjustedRateRow
from evenmatch.result.rates import DifferentialRow, Gap, RateRow, SweepDifferentialRow, SweepRow
from evenmatch.result.verdicts import CriterionRow

_MOST_PAIRS = 28
"""With more pairs of groups than this, a variable's table of gaps has only the pair of its finding."""
_STANDARD_RATIOS = {key for key, entry in MEASURES.items() if entry.is_ratio and entry.in_standard and entry.limitable}

_Point = TypeVar("_Point", SweepRow, SweepDifferentialRow)
_AnyRow = TypeVar("_AnyRow")
_Figures = list[float | None]
"""An estimate and its lower and upper limits, and for a crude rate also its count of errors, if that is known."""


class TableKey(NamedTuple):
    """What one table of the explorer is about. The variable None is everyone."""

    system: str
    variable: str | None
    metric: str


class Positions(NamedTuple):
    """The positions of a system's thresholds, and the position of the one at which it was evaluated."""

    of_threshold: dict[float | None, int]
    evaluated: int


class _RowKey(NamedTuple):
    """What one row of a table is about. A group's own rate has the measure "rate"."""

    measure: str
    group: str | None
    versus: str | None = None
    versus_system: str | None = None

    def swapped(self) -> "_RowKey":
        """Return the key of the same gap between two groups, with the other group first."""
        return self._replace(group=self.versus, versus=self.group)


class ExplorerTables:
    """Holds the rows of a result by the explorer's tables, and copies them into nodes."""

    def __init__(self, view: View) -> None:
        results = view.results
        self._view = view
        # A row with a variable and no group is of all the variable's groups together, which the explorer does not show.
        self._rates = _by_table(row for row in results.rates if row.trials and (row.group or not row.variable))
        self._swept = _swept_tables(view)
        self._adjusted_rates = _by_table(results.adjusted_rates)
        self._gaps = _by_table(results.differentials)
        self._adjusted_gaps = _by_table(results.adjusted_differentials)
        self._findings = _by_table(view.findings.table)
        advice = [row for row in results.advice if row.basis != "per_group" and row.estimate is not None]
        # Unlike the other tables, the advice has everyone's rate under its variable.
        advice = [row if row.group else row.model_copy(update={"variable": None}) for row in advice]
        self._advised_rates = _by_table(advice)
        self._criteria = _by_table(row for row in results.criteria if _is_about_a_row(row))
        self._unpassed_levels = _by_table(row for row in results.criteria if row.by and row.verdict != "pass")
        self._amended = {
            (criterion.system, criterion.rule)
            for criterion in view.findings.criteria
            if amendments_of(criterion, results.amendments)
        }

    def worth_showing(self) -> list[TableKey]:
        """Return the tables of rates that have a sweep, advice, adjusted figures, a finding or a criterion."""
        reasons = (self._swept, self._advised_rates, self._adjusted_rates, self._findings, self._criteria)
        return [table for table in self._rates if any(table in tables for tables in reasons)]

    def has_rates(self, table: TableKey) -> bool:
        """Return whether a table would have any row, be it only everyone's."""
        return any(part in self._rates for part in _with_everyone(table))

    def is_swept(self, table: TableKey) -> bool:
        """Return whether a table has rates at other thresholds than the evaluated one."""
        return any(part in self._swept or part in self._advised_rates for part in _with_everyone(table))

    def adjustments(self, tables: Sequence[TableKey]) -> list[str]:
        """Return what any of these tables is adjusted for."""
        return list(dict.fromkeys(row.by for table in tables for row in self._adjusted_rates.get(table, [])))

    def views(self, tables: Sequence[TableKey], positions: Positions) -> list[Node]:
        """Return the crude view of one variable's tables, and then a view for each thing that was adjusted for."""
        views: list[Node] = [{"by": None, "tables": [self._crude_table(table, positions) for table in tables]}]
        for by in self.adjustments(tables):
            adjusted = [self._adjusted_table(table, by, positions.evaluated) for table in tables]
            views.append({"by": clean(by), "tables": adjusted})
        return views

    def _rate_rows(self, table: TableKey) -> list[RateRow]:
        """Return the evaluated rates of a table's groups, and then everyone's."""
        return [rate for part in _with_everyone(table) for rate in self._rates.get(part, [])]

    def _gap_keys(self, table: TableKey) -> list[_RowKey]:
        """Return the gaps between groups that a table shows: the standard's ratios, and those that a criterion limits.

        A pair of groups is in the order of its finding, or else has first the group whose evaluated rate is higher.
        The pair of the finding comes before all other gaps.
        """
        if table.variable is None:
            return []
        measures = _STANDARD_RATIOS | {criterion.measure for criterion in self._criteria.get(table, [])}
        pairs = self._view.pairs(SystemMetric(table.system, table.metric), table.variable)
        higher_first: set[tuple[str | None, str | None]] = {(pair.higher, pair.lower) for pair in pairs}
        found = {(row.group, row.versus) for row in self._findings.get(table, []) if row.versus}

        of_finding, of_pairs, others = [], [], []
        for gap in self._gaps.get(table, []):
            if gap.measure not in measures or not MEASURES[gap.measure].compares_groups:
                continue
            key = _row_key(gap)
            if gap.versus is None:
                others.append(key)
            elif (gap.group, gap.versus) in found:
                of_finding.append(key)
            elif (gap.versus, gap.group) in found:
                of_finding.append(key.swapped())
            else:
                of_pairs.append(key.swapped() if (gap.versus, gap.group) in higher_first else key)
        if len({(key.group, key.versus) for key in [*of_finding, *of_pairs]}) > _MOST_PAIRS:
            of_pairs = []
        return [*of_finding, *of_pairs, *others]

    def _gates(self, table: TableKey) -> dict[_RowKey, CriterionRow]:
        """Return a table's ratios to another system, which only the criteria of a release gate hold."""
        criteria = [criterion for part in _with_everyone(table) for criterion in self._criteria.get(part, [])]
        return {_row_key(criterion): criterion for criterion in criteria if criterion.versus_system}

    def _crude_table(self, table: TableKey, positions: Positions) -> Node:
        """Return a metric's rates and gaps, with its long and short names and what its trials are."""
        limits = self._criterion_limits(table)
        metric = metric_entry(table.metric)
        return {
            "title": clean(metric.title),
            "short": clean(metric.short),
            "unit": metric.unit,
            "rates": self._crude_rates(table, positions, limits),
            "gaps": self._crude_gaps(table, positions, limits),
        }

    def _crude_rates(self, table: TableKey, positions: Positions, limits: dict[_RowKey, list[Node]]) -> list[Node]:
        """Return the rows of a table's rates. At an advised threshold that the sweep lacks, they are the advice's."""
        parts = _with_everyone(table)
        swept: dict[tuple[Any, ...], list[SweepRow]] = {}
        for part in parts:
            swept |= _curves(self._view.sweep, part, _group_key)
        advised = grouped((row for part in parts for row in self._advised_rates.get(part, [])), _group_key)
        nodes = []
        for rate in self._rate_rows(table):
            at: dict[int, _Figures] = {}
            for point in swept.get(_group_key(rate), []):
                at[positions.of_threshold[point.threshold]] = [*_figures(span_of(point)), point.errors]
            # At the evaluated threshold, the main table's rate is used unless the sweep has one with an interval.
            if positions.evaluated not in at or at[positions.evaluated][1] is None:
                at[positions.evaluated] = [*_figures(span_of(rate)), rate.errors]
            notes = {}
            for advice in advised.get(_group_key(rate), []):
                position = positions.of_threshold[advice.threshold]
                # The note of everyone's row says how the advice counts, where that differs from the sweep.
                if position not in at and advice.note and rate.group is None:
                    notes[position] = clean(advice.note)
                at.setdefault(position, _figures(span_of(advice)))
            nodes.append(
                {
                    "name": clean(rate.group or EVERYONE),
                    "is_summary": rate.group is None,
                    "trials": rate.trials,
                    "at": at,
                    "notes": notes,
                    "remark": _crude_remark(rate),
                    "limits": limits.get(_RowKey("rate", rate.group), []),
                }
            )
        return nodes

    def _crude_gaps(self, table: TableKey, positions: Positions, limits: dict[_RowKey, list[Node]]) -> list[Node]:
        """Return the rows of a table's gaps between groups, and then those of its ratios to another system."""
        evaluated = grouped(self._gaps.get(table, []), _row_key)
        curves = _curves(self._view.sweep_differentials, table, attrgetter("measure", "group", "versus"))
        swept = {_RowKey(*key): curve for key, curve in curves.items()}
        nodes = []
        for key in self._gap_keys(table):
            at = {}
            is_in_order = key in swept
            for point in _in_either_order(swept, key):
                span = Span(point.estimate, None, None)  # The gaps of a sweep have no interval.
                if not is_in_order:
                    span = reversed_span(span, key.measure)
                at[positions.of_threshold[point.threshold]] = _figures(span)
            for gap in _in_either_order(evaluated, key):
                at[positions.evaluated] = _gap_figures(gap, key)
            nodes.append(_gap_node(key, at, _in_either_order(limits, key)))
        for key, criterion in self._gates(table).items():
            nodes.append(_gap_node(key, {positions.evaluated: _figures(span_of(criterion))}, limits[key]))
        return nodes

    def _adjusted_table(self, table: TableKey, by: str, evaluated: int) -> Node | None:
        """Return the figures of a table's rows as adjusted for `by`, or None if the metric is not adjusted for it."""
        adjusted_rates = {rate.group: rate for rate in self._adjusted_rates.get(table, []) if rate.by == by}
        if not adjusted_rates:
            return None
        rates: list[Node] = []
        for crude in self._rate_rows(table):
            rate = adjusted_rates.get(crude.group) if crude.group else None
            if rate is None:
                rates.append({"at": {}, "remark": _crude_remark(crude)})
            else:
                rates.append({"at": {evaluated: _figures(span_of(rate))}, "remark": _adjusted_remark(rate)})

        adjusted_gaps = grouped((gap for gap in self._adjusted_gaps.get(table, []) if gap.by == by), _row_key)
        gaps = []
        for key in [*self._gap_keys(table), *self._gates(table)]:
            found = _in_either_order(adjusted_gaps, key)
            gaps.append({"at": {evaluated: _gap_figures(found[0], key)} if found else {}})
        return {"rates": rates, "gaps": gaps}

    def _criterion_limits(self, table: TableKey) -> dict[_RowKey, list[Node]]:
        """Return the criteria's limits on each row of a table, with their verdicts."""
        limits: dict[_RowKey, list[Node]] = {}
        for part in _with_everyone(table):
            for criterion in self._criteria.get(part, []):
                is_amended = (criterion.system, AcceptanceRule.of(criterion)) in self._amended
                limit = {
                    "most": criterion.limit,
                    "verdict": criterion.verdict,
                    "either": MEASURES[criterion.measure].computed_from == "pair",  # It holds in both directions.
                    "recommended": criterion.level == "should",
                    "flag": AMENDED if is_amended else "",
                    "note": clean(self._verdict_note(part, criterion)),
                }
                limits.setdefault(_row_key(criterion), []).append(limit)
        return limits

    def _verdict_note(self, table: TableKey, criterion: CriterionRow) -> str:
        """Return what a verdict leaves out: the refused attempts, and the levels at which its limit does not pass."""
        # A note that holds for every group is given once, in everyone's row.
        note = criterion.note if criterion.variable is None or criterion.reason == "unscored" else None
        levels = [
            level_words(row)
            for row in self._unpassed_levels.get(table, [])
            if (_row_key(row), row.limit) == (_row_key(criterion), criterion.limit)
        ]
        return paragraph(note or "", f"It does not pass for {listed(levels, most=3)}." if levels else "")


def _by_table(rows: Iterable[_AnyRow]) -> dict[TableKey, list[_AnyRow]]:
    """Group any rows that have a system, a variable and a metric by those three."""

    def key(row: Any) -> tuple[str, str | None, str]:
        return row.system, row.variable, row.metric

    return {TableKey(*table): table_rows for table, table_rows in grouped(rows, key).items()}


def _swept_tables(view: View) -> set[TableKey]:
    """Return the tables that have rates in the sweep."""
    tables: set[TableKey] = set()
    for system in view.systems:
        for variable, rows in view.sweep.stored(system).items():
            tables.update(TableKey(system, variable, metric) for metric in {row.metric for row in rows})
    return tables


def _curves(
    sweep: LongTable[_Point], table: TableKey, curve_of: Callable[[_Point], tuple[Any, ...]]
) -> dict[tuple[Any, ...], list[_Point]]:
    """Return the stored points of a table's curves, each curve under the key that it has with labels.

    Only numbers are read from the points, so just the first of each curve is labelled.
    """
    points = [point for point in sweep.stored(table.system).get(table.variable, []) if point.metric == table.metric]
    curves = grouped(points, curve_of).values()
    firsts = sweep.labelled(curve[0] for curve in curves)
    return {curve_of(first): curve for first, curve in zip(firsts, curves, strict=True)}


def _is_about_a_row(criterion: CriterionRow) -> bool:
    """Return whether a verdict is on the figure of a group, of everyone, or of a summary of a variable's groups."""
    # A `rule` is a demand on the study itself, and `by` is a condition, whose levels the explorer does not show.
    if criterion.rule or criterion.by:
        return False
    if criterion.group is not None:
        return True
    return MEASURES[criterion.measure].compares_groups == (criterion.variable is not None)


def _with_everyone(table: TableKey) -> list[TableKey]:
    """Return the keys under which a table's rows are held: its own, and that of everyone's row."""
    return [table] if table.variable is None else [table, table._replace(variable=None)]


def _group_key(row: Any) -> tuple[str | None, str | None]:
    return row.variable, row.group


def _row_key(row: Gap | CriterionRow) -> _RowKey:
    versus_system = row.versus_system if isinstance(row, CriterionRow) else None
    return _RowKey(row.measure, row.group, row.versus, versus_system)


def _in_either_order(rows: dict[_RowKey, list[_AnyRow]], key: _RowKey) -> list[_AnyRow]:
    """Return the rows about a gap, whichever of its two groups they name first."""
    if key.versus is not None and key not in rows:
        return rows.get(key.swapped(), [])
    return rows.get(key, [])


def _figures(span: Span) -> _Figures:
    """Return an estimate and the ends of its interval, to seven digits to keep the page small."""
    return [None if value is None else float(f"{value:.7g}") for value in span]


def _gap_figures(gap: DifferentialRow | AdjustedDifferentialRow, key: _RowKey) -> _Figures:
    """Return a gap's figures with its groups in the order of `key`."""
    span = span_of(gap)
    return _figures(span if gap.group == key.group else reversed_span(span, key.measure))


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


def _gap_node(key: _RowKey, at: dict[int, _Figures], limits: list[Node]) -> Node:
    """Return the row of a gap. If "points" is true, it is shown in percentage points."""
    measure = MEASURES[key.measure]
    if key.versus_system:
        whose = f"“{key.group}”" if key.group else EVERYONE
        name = f"{whose}, ratio to {system_name(key.versus_system)}"
    elif measure.computed_from == "pair":
        # `parity` is the measure's value where there is no gap: 1 for a ratio, and 0 for a difference.
        name = f"“{key.group}” {'over' if measure.parity else 'minus'} “{key.versus}”"
    elif key.group:
        name = f"“{key.group}”, {measure.name}"
    else:
        name = f"All groups, {measure.name}"
    return {
        "name": clean(name),
        "is_summary": key.group is None,
        "points": measure.in_metric_units,
        "at": at,
        "limits": limits,
    }
