"""What the study could have detected, at the sizes that it reached (7.4.2).

The result has a row for each pair of groups, and for each group against a benchmark. It gives the smallest gap that the
study would have found with the planned power, starting from a baseline value of the metric. The tables here sum up many
such rows as a range from the least to the greatest.

- `view` holds the result's tables (`view.results`) and look-ups into them.
- A *withheld* group has figures but enters no comparison, for instance because it has too few people.
- `footnotes.cite` records a row's notes for printing under the table, and returns their numbers for the row's cell.
- A row's `versus` is the second group, or None against a benchmark. Its `difference` is None if no gap was detectable.
- A row is `contradicted` if the data contradict the value that the plan expected, so that the observed one is the
  baseline.
- A *minor* metric is a score, a percentile of a duration, or a metric that the plan does not list. The rest are *main*.
"""

from collections.abc import Iterable, Sequence

from evenmatch.catalogue.metrics import metric_entry, metric_order
from evenmatch.findings.index import SystemMetric
from evenmatch.findings.metric_kinds import is_percentile, is_score
from evenmatch.report.document import (
    EMPTY_SECTION,
    Block,
    Column,
    Fold,
    Section,
    Table,
    Text,
    banded,
    folded_if_long,
    number_columns,
)
from evenmatch.report.sections.layout import Footnotes, under_label
from evenmatch.report.topics import topic
from evenmatch.report.view import View
from evenmatch.report.wording import NumberFormat, count, number, paragraph, stated_percent, value_format
from evenmatch.result.base import grouped
from evenmatch.result.power import DetectableRow

_MOST_ROWS_BY_VARIABLE = 20
_RANGE_COLUMNS = number_columns(
    "Starting from",
    "Detectable difference",
    "Detectable ratio",
    "Power for the gap that matters",
    "People a group needed for it",
)
"""The columns that `_range_cells` fills."""


def detectable_section(view: View) -> Section:
    """Return the section on the smallest detectable gaps, with the minor metrics and withheld groups folded away."""
    if not view.results.detectable:
        return EMPTY_SECTION
    introduction = (
        f"These are the smallest gaps that the study had a chance of {stated_percent(view.analysis.power)} "
        "to find, at the sizes that it reached and allowing for the number of comparisons. Smaller gaps "
        "may exist unseen. A gap starts from the plan’s expected value, or from the observed one where "
        "the plan has none or the data contradict it. Ranges run over pairs of groups. Each outcome’s table of pairs "
        "has the figure for each pair, and the workbook and results.json have them all."
    )
    by_metric = sorted(view.system_metrics, key=lambda key: metric_order(key.metric))
    main = [key for key in by_metric if not _is_minor(view, key.metric)]
    minor = [key for key in by_metric if _is_minor(view, key.metric)]
    details = [_minor_metrics_table(view, minor), _withheld_groups_table(view, main)]
    blocks: list[Block] = [
        Text(introduction),
        folded_if_long(_main_table(view, main)),
        Fold("Detectable gaps of other outcomes, and of withheld groups", details),
    ]
    return Section("What the study could have detected", blocks, clause="7.4.2", topics=[topic("detectable")])


def _main_table(view: View, system_metrics: Sequence[SystemMetric]) -> Table:
    """Return the table with a row for each system in each metric, and another if the metric has a benchmark.

    Where there is room, each variable has rows of its own.
    """
    compared = {key: [row for row in _detectable_rows(view, key) if not row.withheld] for key in system_metrics}
    kinds_of_row = {(*key, row.variable, row.versus is None) for key, rows in compared.items() for row in rows}
    by_variable = len(kinds_of_row) <= _MOST_ROWS_BY_VARIABLE
    footnotes = Footnotes()
    parts = []
    for metric, keys in grouped(system_metrics, lambda key: key.metric).items():
        table_rows = []
        for key in keys:
            system_rows = []
            alike = grouped(compared[key], lambda row: (row.variable if by_variable else "", row.versus is None))
            for (variable, against_benchmark), rows in alike.items():
                label = paragraph(variable, "(benchmark)" if against_benchmark else "")
                notes = [row.note for row in rows if row.difference is None or row.contradicted]
                system_rows.append([label, count(len(rows)), *_range_cells(rows), footnotes.cite(*notes)])
            table_rows += under_label(view.system_label(key.system), system_rows)
        parts.append((metric_entry(metric).title, table_rows))
    return Table(
        "The smallest detectable gaps",
        ["System", "Variable" if by_variable else "", *number_columns("Pairs"), *_RANGE_COLUMNS, "Note"],
        banded(parts),
        footnotes.texts,
        topics=[topic("detectable", metric, system) for system, metric in system_metrics],
    )


def _minor_metrics_table(view: View, system_metrics: Sequence[SystemMetric]) -> Table:
    """Return the table with one row for each minor metric, over the pairs of all its systems and variables."""
    table_rows = []
    for metric, rows in _rows_by_metric(view, system_metrics).items():
        pairs = [row for row in rows if row.versus and not row.withheld]
        if pairs:
            table_rows.append([metric_entry(metric).title, count(len(pairs)), *_range_cells(pairs)])
    columns: list[Column | str] = ["Outcome", *number_columns("Pairs"), *_RANGE_COLUMNS]
    return Table("The smallest detectable gaps in the other outcomes, over all systems", columns, table_rows)


def _withheld_groups_table(view: View, system_metrics: Sequence[SystemMetric]) -> Table:
    """Return the table with a row for each comparison that was not made because a group had too few people."""
    table_rows = []
    for metric, rows in _rows_by_metric(view, system_metrics).items():
        withheld = [row for row in rows if row.withheld and row.difference is not None]
        by_pair = grouped(withheld, lambda row: (row.variable, f"{row.group} against {row.versus or 'the benchmark'}"))
        metric_rows = [[groups, *_range_cells(of_systems)] for (_, groups), of_systems in by_pair.items()]
        table_rows += under_label(metric_entry(metric).short, metric_rows)
    caption = "What the withheld groups could have shown in the planned outcomes, over all systems"
    return Table(caption, ["Outcome", "Groups", *_RANGE_COLUMNS], table_rows)


def _is_minor(view: View, metric: str) -> bool:
    """Return whether a metric is a score, one that the plan does not name, or a percentile of one that it names."""
    if metric in view.named_metrics:
        return False
    return is_score(metric) or is_percentile(metric) or view.is_exploratory(metric)


def _rows_by_metric(view: View, system_metrics: Sequence[SystemMetric]) -> dict[str, list[DetectableRow]]:
    """Return each metric's rows for all of its systems and variables."""
    return grouped((row for key in system_metrics for row in _detectable_rows(view, key)), lambda row: row.metric)


def _detectable_rows(view: View, system_metric: SystemMetric) -> list[DetectableRow]:
    """Return a metric's rows for all of its variables."""
    rows = []
    for variable in view.variables(system_metric):
        rows += view.detectable(system_metric, variable)
    return rows


def _range_cells(rows: Sequence[DetectableRow]) -> list[str]:
    """Return the range of each figure over these rows of one metric."""
    metric = rows[0].metric
    return [
        _range_text((row.baseline for row in rows), value_format(metric)),
        _range_text((row.difference for row in rows), value_format(metric, "difference")) or "none",
        _range_text((row.ratio for row in rows), number),
        _range_text((row.power for row in rows), _power_text),
        _range_text((row.required_subjects for row in rows), _whole_people),
    ]


def _range_text(values: Iterable[float | None], show: NumberFormat) -> str:
    """Return "least to greatest", or one value if both look the same, or "" if no value is known."""
    known = [value for value in values if value is not None]
    if not known:
        return ""
    least = show(min(known))
    greatest = show(max(known))
    return least if least == greatest else f"{least} to {greatest}"


def _power_text(power: float | None) -> str:
    """Return a power in per cent, but never as 100%, since no study is certain to find a gap."""
    return ">99%" if (power or 0) > 0.99 else f"{power:.0%}"


def _whole_people(people: float | None) -> str:
    return count(round(people or 0))
