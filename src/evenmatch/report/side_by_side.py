"""The table that papers print: a row for each group, the systems side by side, and the spread across the groups.

These tables are written as LaTeX only, since the report has the same figures with their intervals. A *withheld* group,
such as one with too few people, has figures but is not part of the spread.
"""

from collections.abc import Iterator, Sequence

from evenmatch.catalogue.metrics import metric_entry
from evenmatch.findings.index import SystemMetric
from evenmatch.report.document import Cell, Column, Table, banded
from evenmatch.report.view import View
from evenmatch.report.wording import (
    EVERYONE,
    NO_VALUE,
    NumberFormat,
    bare_percent,
    listed,
    number,
    short_threshold,
    stated,
    stated_percent,
    systems_named,
)
from evenmatch.result.base import grouped
from evenmatch.result.decide import AccuracyRow
from evenmatch.result.rates import RateRow

_WITH_FAILURES = "fnmr_with_failures"
_AT_THE_THRESHOLD = ("fmr", "fnmr", _WITH_FAILURES, "fpir", "fnir")
_THRESHOLD_FREE = ("eer", "min_dcf")
_MOST_COLUMNS = 10
_MOST_GROUPS = 200

_Figure = RateRow | AccuracyRow


def side_by_side_tables(view: View) -> Iterator[Table]:
    """Yield a table for each variable. Where that would be too wide, each metric gets tables of its own."""
    metrics = (*_AT_THE_THRESHOLD, *_THRESHOLD_FREE)
    rates = [row for row in view.results.rates if row.metric != _WITH_FAILURES]
    every_figure: list[_Figure] = [*rates, *_rates_with_failures(view), *view.results.accuracy]
    figures = [row for row in every_figure if row.metric in metrics and row.estimate is not None]
    by_variable = grouped(figures, lambda row: row.variable)
    of_everyone = by_variable.pop(None, [])
    for variable, rows in by_variable.items():
        of_groups = [row for row in rows if row.group is not None]
        columns = list(dict.fromkeys(SystemMetric(row.system, row.metric) for row in of_groups))
        columns.sort(key=lambda column: metrics.index(column.metric))
        if len(columns) <= _MOST_COLUMNS:
            yield _table(view, f"side by side {variable}", columns, of_everyone, of_groups)
            continue
        for metric, of_metric in grouped(columns, lambda column: column.metric).items():
            for start in range(0, len(of_metric), _MOST_COLUMNS):
                some = of_metric[start : start + _MOST_COLUMNS]
                yield _table(view, f"side by side {variable} {metric}", some, of_everyone, of_groups)


def _rates_with_failures(view: View) -> list[RateRow]:
    """Return each system's FNMR with its comparisons that gave no score, if any system has such comparisons."""
    if not any(view.refusals.guard(system) for system in view.systems):
        return []
    return [
        row.model_copy(update={"metric": _WITH_FAILURES})
        for row in view.results.rates
        if row.metric == view.refusals.source_of(row.system, _WITH_FAILURES)
    ]


def _table(
    view: View, name: str, columns: Sequence[SystemMetric], of_everyone: Sequence[_Figure], of_groups: Sequence[_Figure]
) -> Table:
    """Return one table, from the figures of everyone and those of one variable's groups."""
    variable = of_groups[0].variable if of_groups else None
    by_group = grouped(of_groups, lambda row: row.group or "")
    rows = [[EVERYONE, *_figure_cells(columns, of_everyone)]]
    for group, figures in list(by_group.items())[:_MOST_GROUPS]:
        rows.append([group, *_figure_cells(columns, figures)])

    spread_of = {(row.system, row.metric): row for row in view.results.accuracy_spread if row.variable == variable}
    deviations: list[Cell] = ["Standard deviation"]
    ratios: list[Cell] = ["Largest over smallest"]
    for column in columns:
        spread = spread_of.get((column.system, view.refusals.source_of(*column)))
        deviations.append(_format_of(column.metric)(spread.sd) if spread else NO_VALUE)
        ratios.append(number(spread.max_over_min) if spread else NO_VALUE)

    notes = _notes(view, columns)
    if any(row.withheld for row in of_groups):
        notes.append("* This group enters no comparison, and is not part of the spread.")
    if len(by_group) > _MOST_GROUPS:
        notes.append(f"Only the first {_MOST_GROUPS} of {len(by_group):,} groups are listed.")
    return Table(
        f"Error rates by {variable}",
        ["Group", *(_column(view, column) for column in columns)],
        banded([("", rows), ("Across the groups", [deviations, ratios] if spread_of else [])]),
        notes,
        name,
    )


def _format_of(metric: str) -> NumberFormat:
    """Return how a metric is shown: minDCF as it is, and the others in per cent."""
    return number if metric == "min_dcf" else bare_percent


def _column(view: View, column: SystemMetric) -> Column:
    """Return a column that is titled by its system under its metric, or by its metric if there is one system."""
    title = metric_entry(column.metric).short
    if column.metric != "min_dcf":
        title += " (%)"
    system = view.system_label(column.system)
    return Column(system, "number", above=title) if system else Column(title, "number")


def _figure_cells(columns: Sequence[SystemMetric], figures: Sequence[_Figure]) -> list[Cell]:
    """Return one group's cell in each column. A star marks a withheld group."""
    figure_of = {(row.system, row.metric): row for row in figures}
    cells: list[Cell] = []
    for column in columns:
        row = figure_of.get(column)
        if row is None:
            cells.append(NO_VALUE)
        else:
            cells.append(_format_of(column.metric)(row.estimate) + ("*" if row.withheld else ""))
    return cells


def _notes(view: View, columns: Sequence[SystemMetric]) -> list[str]:
    """Say at which thresholds and costs the columns hold, and what they leave out."""
    metrics = list(dict.fromkeys(column.metric for column in columns))
    at_threshold = [metric_entry(metric).short for metric in metrics if metric in _AT_THE_THRESHOLD]
    threshold_free = [metric_entry(metric).short for metric in metrics if metric in _THRESHOLD_FREE]
    thresholds = []
    for system in dict.fromkeys(column.system for column in columns):
        for row in view.rows(view.results.thresholds, system):
            owner = " and ".join(name for name in (view.system_label(system), row.system_group) if name)
            threshold = short_threshold(row.value) + (f" for {owner}" if owner else "")
            if row.target is not None:
                threshold += f" (set for an {metric_entry(row.metric).short} of {stated_percent(row.target)})"
            thresholds.append(threshold)

    notes = []
    if at_threshold and thresholds:
        notes.append(f"{listed(at_threshold)}: at the threshold in use, which is {listed(thresholds)}.")
    if threshold_free:
        notes.append(f"{listed(threshold_free)}: each group has a threshold of its own.")
    if "min_dcf" in metrics and view.plan:
        settings = view.plan.accuracy
        notes.append(
            f"minDCF has a prior of {stated(settings.prior)}, and costs of {stated(settings.cost_miss)} for a miss and "
            f"{stated(settings.cost_false_alarm)} for a false alarm."
        )
    refusing = [system for system in view.systems if view.refusals.guard(system)]
    if refusing and {"fnmr", *_THRESHOLD_FREE}.intersection(metrics):
        notes.append(
            f"Some comparisons of {systems_named(refusing)} gave no score. Only “FNMR with failures” counts them, so "
            "the other figures may look better than they are."
        )
    if "fmr" in metrics:
        notes.append("A group’s FMR counts the pairs within it, and everyone’s counts all pairs.")
    return notes
