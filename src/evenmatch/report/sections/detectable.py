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

from evenmatch.catalogue.metrics import metric_entry
from evenmatch.findings.index import SystemMetric
from evenmatch.findings.metric_kinds import is_percentile, is_score
from evenmatch.report.document import (
    EMPTY_SECTION,
    Column,
    Fold,
    Section,
    Table,
    Text,
    banded,
    folded_if_long,
    number_columns,
)
from evenmatch.report.sections.layout import Footnotes
from evenmatch.report.view import View
from evenmatch.report.wording import NumberFormat, count, number, stated_percent, value_format
from evenmatch.result.base import grouped
from evenmatch.result.power import DetectableRow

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
        "the plan has none or the data contradict it. "
        "Ranges run over a variable’s pairs of groups; results.json lists each pair."
    )
    details = [_minor_metrics_table(view), _withheld_groups_table(view)]
    return Section(
        "What the study could have detected",
        [
            Text(introduction),
            folded_if_long(_main_table(view), longest=60),
            Fold("Detectable gaps of other outcomes, and of withheld groups", details),
        ],
    )


def _main_table(view: View) -> Table:
    """Return the table with a row for each variable of each main metric, and another if it has a benchmark."""
    footnotes = Footnotes()
    parts = []
    for system_metric in view.system_metrics:
        compared = [row for row in _detectable_rows(view, system_metric) if not row.withheld]
        table_rows = []
        by_variable = grouped(compared, lambda row: (row.variable, row.versus is None))
        for (variable, against_benchmark), rows in by_variable.items():
            label = f"{variable} (benchmark)" if against_benchmark else variable
            notes = [row.note for row in rows if row.difference is None or row.contradicted]
            table_rows.append([label, count(len(rows)), *_range_cells(rows), footnotes.cite(*notes)])
        # A minor metric has no rows in this table, but its notes are printed beneath it with the others.
        if not _is_minor(view, system_metric.metric):
            parts.append((_title(view, system_metric), table_rows))
    columns: list[Column | str] = ["Variable", *number_columns("Pairs"), *_RANGE_COLUMNS, "Note"]
    return Table("The smallest detectable gaps", columns, banded(parts), footnotes.texts)


def _minor_metrics_table(view: View) -> Table:
    """Return the table with one row for each minor metric, over the pairs of all its variables."""
    table_rows = []
    for system_metric in view.system_metrics:
        if _is_minor(view, system_metric.metric):
            pairs = [row for row in _detectable_rows(view, system_metric) if row.versus and not row.withheld]
            if pairs:
                table_rows.append([_title(view, system_metric), count(len(pairs)), *_range_cells(pairs)])
    columns: list[Column | str] = ["Outcome", *number_columns("Pairs"), *_RANGE_COLUMNS]
    return Table("The smallest detectable gaps in the other outcomes", columns, table_rows)


def _withheld_groups_table(view: View) -> Table:
    """Return the table with a row for each comparison that was not made because a group had too few people."""
    parts = []
    for system_metric in view.system_metrics:
        table_rows = [
            [f"{row.group} against {row.versus or 'the benchmark'}", *_range_cells([row])]
            for row in _detectable_rows(view, system_metric)
            if row.withheld and row.difference is not None
        ]
        parts.append((_title(view, system_metric), table_rows))
    return Table("What the withheld groups could have shown", ["Groups", *_RANGE_COLUMNS], banded(parts))


def _is_minor(view: View, metric: str) -> bool:
    """Return whether a metric is a score, a percentile, or one that the plan does not name."""
    return is_score(metric) or is_percentile(metric) or view.is_exploratory(metric)


def _title(view: View, system_metric: SystemMetric) -> str:
    """Return a metric's title, with its system where there are several."""
    return metric_entry(system_metric.metric).title + view.caption_suffix(system_metric.system)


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
