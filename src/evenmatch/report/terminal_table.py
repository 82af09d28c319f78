"""The small table that a command prints: each group's rates with their intervals, and the summary measures.

It has a column for each system in each of the leading metrics, and a row for each group of the leading variables. If
the columns do not fit side by side, it has a second *part*. What does not fit at all is counted beneath it. `view`
holds the result's tables, look-ups into them, and the findings.
"""

import io
import math
from collections.abc import Sequence
from dataclasses import dataclass

from rich.cells import cell_len
from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

from evenmatch.catalogue.measures import MEASURES
from evenmatch.catalogue.metrics import MetricEntry, metric_entry
from evenmatch.errors import printable
from evenmatch.findings.coverage import lacking_by_system
from evenmatch.findings.index import HasInterval, SystemMetric
from evenmatch.findings.metric_kinds import is_rate
from evenmatch.report.view import View
from evenmatch.report.wording import EVERYONE, NO_VALUE, capital, counted, listed, paragraph, short_threshold

_MAIN_RATES = ("fnmr", "fmr", "fnir", "fpir")
_SUMMARY_MEASURES = ("max_over_geomean", "gini")
"""The standard's measures that sum up all the groups of a variable (6.5)."""
_MOST_ROWS = 18
"""The most rows in all the parts together, unless one variable needs more."""
_MOST_PARTS = 2
_MOST_GROUPS = 12
_MOST_THRESHOLDS = 6
_WIDEST_LABEL = 32
_SPACE_BETWEEN_COLUMNS = 2
_WITHHELD_MARK = "*"

_Row = list[str]


@dataclass(frozen=True)
class GroupTable:
    """The table as it is printed."""

    lines: list[str]
    note: str
    """What the figures are of, at which thresholds, and what the table leaves to the report."""


def group_table(view: View, width: int) -> GroupTable | None:
    """Return the table in lines of at most `width` characters, or None for a result without rates."""
    rates = [metric.system_metric for metric in view.findings.metrics if is_rate(metric.system_metric.metric)]
    if not rates:
        return None
    every_variable = _variables(view, rates)
    variables = every_variable[:1]
    parts = _parts(view, rates, variables, width)
    for variable in every_variable[1:]:
        rows = [_rows(view, columns, [*variables, variable]) for columns in parts]
        if sum(map(len, rows)) > _MOST_ROWS or any(_width(part) > width for part in rows):
            break
        variables.append(variable)

    lines: list[str] = []
    for columns in parts:
        if lines:
            lines.append("")
        lines += _laid_out(_titles(view, columns), _rows(view, columns, variables), width)
    shown = [column for columns in parts for column in columns]
    return GroupTable(lines, _note(view, shown, variables, len(every_variable) - len(variables)))


# ---- What is shown


def _variables(view: View, columns: Sequence[SystemMetric]) -> list[str]:
    """Return the variables of these columns: those with a gap by its rank, then the others, and intersections last."""
    variables = dict.fromkeys(variable for column in columns for variable in view.variables(column))
    with_gap = [gap.variable for gap in view.findings.gaps if gap.variable in variables]
    return list(dict.fromkeys([*with_gap, *sorted(variables, key=view.results.is_intersection)]))


def _parts(view: View, rates: Sequence[SystemMetric], variables: Sequence[str], width: int) -> list[list[SystemMetric]]:
    """Return the columns of each part: the rate of the leading gap, the main rates, and any others that fit."""

    def fits(columns: Sequence[SystemMetric]) -> bool:
        return _width(_rows(view, columns, variables)) <= width

    by_metric = _columns_by_metric(view, rates)
    with_gap = [gap.system_metric.metric for gap in view.findings.gaps]
    wanted = [*with_gap[:1], *_MAIN_RATES]
    parts: list[list[SystemMetric]] = []
    for metric in dict.fromkeys([*wanted, *with_gap, *by_metric]):
        columns = by_metric.get(metric, [])
        if parts and fits([*parts[-1], *columns]):
            parts[-1] += columns
        elif metric in wanted or not parts:
            for position, column in enumerate(columns):
                if position and fits([*parts[-1], column]):
                    parts[-1].append(column)
                elif len(parts) == _MOST_PARTS:
                    return parts
                else:
                    parts.append([column])
    return parts


def _columns_by_metric(view: View, rates: Sequence[SystemMetric]) -> dict[str, list[SystemMetric]]:
    """Return each metric's columns: one for each system that has it, or that lacks it beside others of its kind."""
    lacking = lacking_by_system(view, view.findings.vendors)
    by_metric = {}
    for metric in dict.fromkeys(column.metric for column in rates):
        columns = [SystemMetric(system, metric) for system in view.systems]
        by_metric[metric] = [column for column in columns if column in rates or metric in lacking[column.system]]
    return by_metric


def _groups(view: View, columns: Sequence[SystemMetric], variable: str) -> list[str]:
    """Return the groups of a variable that have a rate in any of these columns."""
    groups = []
    for column in columns:
        groups += [group for group, value in view.groups(column, variable).items() if value.estimate is not None]
    return list(dict.fromkeys(groups))


def _leading_groups(view: View, column: SystemMetric, variable: str, groups: Sequence[str]) -> list[str]:
    """Return the groups in their order. Of too many, keep those that a finding names and then the highest."""
    named = {name for row in view.findings.table if row.variable == variable for name in (row.group, row.versus)}

    def priority(group: str) -> tuple[bool, bool, float]:
        value = view.value(column, variable, group)
        if value is None:
            return group in named, False, 0
        return group in named, not value.withheld, value.estimate or 0

    kept = set(sorted(groups, key=priority, reverse=True)[:_MOST_GROUPS])
    return [group for group in groups if group in kept]


# ---- The cells


def _titles(view: View, columns: Sequence[SystemMetric]) -> _Row:
    """Return the title of each column, with its system's name on a line of its own."""
    titles = [""]
    for system, metric in columns:
        lines = [view.system_label(system), f"{metric_entry(metric).short}, %"]
        titles.append("\n".join(printable(line) for line in lines if line))
    return titles


def _rows(view: View, columns: Sequence[SystemMetric], variables: Sequence[str]) -> list[_Row]:
    """Return the row for everyone, and then each variable's name, groups and summary measures."""
    rows = [[EVERYONE, *(_rate_cell(view, column, None, None) for column in columns)]]
    for variable in variables:
        groups = _groups(view, columns, variable)
        if not groups:
            continue
        rows.append([capital(variable)])
        for group in _leading_groups(view, columns[0], variable, groups):
            rows.append([f"  {group}", *(_rate_cell(view, column, variable, group) for column in columns)])
        if len(groups) > _MOST_GROUPS:
            rows.append([f"  and {len(groups) - _MOST_GROUPS:,} more"])
        for measure in _SUMMARY_MEASURES:
            summaries = [next(iter(view.gaps(column, variable, measure)), None) for column in columns]
            if any(summary and summary.estimate is not None for summary in summaries):
                rows.append([f"  {MEASURES[measure].name}", *(_figure(summary, 1, 2) for summary in summaries)])
    return [[printable(cell) for cell in row] for row in rows]


def _rate_cell(view: View, column: SystemMetric, variable: str | None, group: str | None) -> str:
    """Show a rate in per cent, with a mark if its group enters no comparison."""
    value = view.value(column, variable, group)
    if variable is None and (column not in view.system_metrics or not view.findings.of(column).measured):
        return "not measured"
    if value is None or value.estimate is None:
        return NO_VALUE
    # A column has two decimals, or as many as show two digits of its least rate that is not 0.
    values = [view.overall(column), *(view.groups(column, variable).values() if variable else ())]
    least = min((100 * each.estimate for each in values if each and each.estimate), default=1)
    decimals = max(2, 1 - math.floor(math.log10(least)))
    return _figure(value, 100, decimals) + (_WITHHELD_MARK if group and value.withheld else "")


def _figure(value: HasInterval | None, scale: float, decimals: int) -> str:
    """Show an estimate with its interval, such as "2.10 (1.72–2.55)", after multiplying them by `scale`."""
    if value is None or value.estimate is None:
        return NO_VALUE
    estimate, lower, upper = (
        f"{scale * (number or 0):.{decimals}f}" for number in (value.estimate, value.lower, value.upper)
    )
    if value.lower is None:
        return estimate
    return f"{estimate} ({lower} or more)" if value.upper is None else f"{estimate} ({lower}–{upper})"


def _width(rows: Sequence[_Row]) -> int:
    """Return the width that these rows need. A long label is wrapped, and so are the columns' titles."""
    width = min(_WIDEST_LABEL, max(cell_len(row[0]) for row in rows))
    for position in range(1, len(rows[0])):
        width += _SPACE_BETWEEN_COLUMNS + max(cell_len(row[position]) for row in rows if len(row) > 1)
    return width


def _laid_out(titles: _Row, rows: Sequence[_Row], width: int) -> list[str]:
    """Return the lines of one part. A text that is too long for its column is wrapped, and none is cut."""
    spare = max(0, width - _width(rows)) // (len(titles) - 1)
    columns = [Column(overflow="fold", max_width=_WIDEST_LABEL)]
    for position, title in enumerate(titles[1:], 1):
        widest_figure = max(cell_len(row[position]) for row in rows if len(row) > 1)
        columns.append(Column(Text(title), overflow="fold", max_width=widest_figure + spare))
    table = Table(*columns, box=None, padding=(0, _SPACE_BETWEEN_COLUMNS, 0, 0), pad_edge=False)
    for row in rows:
        table.add_row(*map(Text, row))
    output = io.StringIO()
    Console(file=output, width=width, color_system=None, force_jupyter=False, legacy_windows=False).print(table)
    return [line.rstrip() for line in output.getvalue().splitlines()]


# ---- The note beneath


def _note(view: View, columns: Sequence[SystemMetric], variables: Sequence[str], more_variables: int) -> str:
    """Say what the figures are of, at which thresholds, and what the table leaves to the report."""
    metrics = [metric_entry(metric) for metric in dict.fromkeys(column.metric for column in columns)]
    meanings = [_gloss(entry) for entry in metrics]
    has_mark = any(cell.endswith(_WITHHELD_MARK) for row in _rows(view, columns, variables) for cell in row[1:])
    has_summary = any(view.gaps(column, variable, *_SUMMARY_MEASURES) for column in columns for variable in variables)
    systems = list(dict.fromkeys(column.system for column in columns))

    omitted = []
    if more_systems := len(view.systems) - len(systems):
        omitted.append(counted(more_systems, "more system"))
    if more_metrics := len({metric.system_metric.metric for metric in view.findings.metrics}) - len(metrics):
        omitted.append(counted(more_metrics, "more outcome"))
    if more_variables:
        omitted.append(counted(more_variables, "more grouping"))
    return paragraph(
        f"In brackets are {view.confidence_label} intervals.",
        *meanings,
        "Even groups have a max over geomean of 1 and a Gini of 0." if has_summary else "",
        f"A group with {_WITHHELD_MARK} enters no comparison." if has_mark else "",
        _thresholds(view, systems),
        f"The report has {listed(omitted)}." if omitted else "",
    )


def _gloss(entry: MetricEntry) -> str:
    """Spell out a column's abbreviation or, where its title is in words already, say what it counts."""
    if entry.short == entry.name:  # The title says it all.
        return ""
    if entry.short.islower() and entry.meaning:
        return f"{capital(entry.short)}: {entry.meaning}"
    return f"{entry.short}: {paragraph(entry.name, entry.basis)}."


def _thresholds(view: View, systems: Sequence[str]) -> str:
    """Give the thresholds of these systems, or "" if none has any."""
    values = []
    for system in systems:
        for row in view.rows(view.results.thresholds, system):
            # `system_group` is the system's own label for a group, where it varies its threshold by group.
            whose = ", ".join(name for name in (view.system_label(system), row.system_group) if name)
            values.append(paragraph(short_threshold(row.value), f"({whose})" if whose else ""))
    if not values:
        return ""
    return f"{'Threshold' if len(values) == 1 else 'Thresholds'}: {listed(values, most=_MOST_THRESHOLDS)}."
