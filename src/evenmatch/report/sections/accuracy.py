"""Threshold-free accuracy by group, such as the equal error rate (EER) and the area under the ROC curve (AUC).

These figures are outside the standard and make no finding, so they have a section of their own.

- `view` holds the result's tables (`view.results`) and look-ups into them.
  `view.confidence_label` is the confidence level as text, such as "95%".
- An *intersection* is a variable that crosses others, such as sex with age. A *plain* variable is one that is not an
  intersection, and `plan.variables` holds only those.
- `footnotes.cite` records a row's notes for printing under the table, and returns their numbers for the row's cell.
"""

import math
from collections.abc import Mapping, Sequence

from evenmatch.catalogue.metrics import base_metric, metric_detail, metric_entry
from evenmatch.plan.model import Plan
from evenmatch.report.document import (
    EMPTY_SECTION,
    Block,
    Cell,
    Notice,
    Section,
    Stacked,
    SummaryRow,
    Table,
    Text,
    banded,
    number_columns,
)
from evenmatch.report.sections.layout import Footnotes, group_row
from evenmatch.report.view import View
from evenmatch.report.wording import (
    NO_VALUE,
    NumberFormat,
    bare_percent,
    interval,
    listed,
    number,
    stated,
    stated_percent,
)
from evenmatch.result.base import grouped
from evenmatch.result.decide import AccuracyRow, AccuracySpreadRow

_MOST_GROUPS = 40
"""Of a variable with more groups than this, only the spread across the groups is shown."""
_OUTSIDE_THE_STANDARD = (
    "These are not measures of ISO/IEC 19795-10, and make no finding. Each group gets a threshold of its own, "
    "or none, so groups can look alike here and still fare differently at the one in use (6.3, 7.4.4)."
)


def _auc_text(auc: float | None) -> str:
    """Return an AUC with 4 to 7 decimals: enough to show two significant digits of 1 − AUC.

    Only a perfect separation is shown as 1. Any other value is rounded down rather than up to it.
    """
    if auc is None:
        return NO_VALUE
    if auc == 1:
        return "1.0000"
    decimals_wanted = 1 - math.floor(math.log10(1 - auc))
    decimals = min(7, max(4, decimals_wanted))
    largest_under_one = 1 - 10**-decimals
    return f"{min(auc, largest_under_one):.{decimals}f}"


_PLAIN_NUMBER_FORMATS: Mapping[str, NumberFormat] = {"auc": _auc_text, "min_dcf": number, "cllr": number}
"""How to show the figures that are not error rates. All others are shown in per cent."""


def accuracy_section(view: View) -> Section:
    """Return the section with a table for each system. It is empty if no such figure could be worked out."""
    plan = view.plan
    if plan is None or all(row.estimate is None for row in view.results.accuracy):
        return EMPTY_SECTION
    rows_by_system = grouped(view.results.accuracy, lambda row: row.system)
    tables = [_accuracy_table(view, plan, system, rows) for system, rows in rows_by_system.items()]
    blocks: list[Block] = [Notice(_OUTSIDE_THE_STANDARD, "note"), *tables, Text(_legend(view, plan), "aside")]
    return Section("Threshold-free accuracy, outside the standard", blocks, in_annex=True)


def _accuracy_table(view: View, plan: Plan, system: str, rows: Sequence[AccuracyRow]) -> Table:
    """Return one system's table: everyone, and then each plain variable's groups with the spread across them."""
    metrics = list(dict.fromkeys(row.metric for row in rows))
    rows_by_variable = grouped(rows, lambda row: row.variable)
    spreads = view.rows(view.results.accuracy_spread, system)
    footnotes = Footnotes()
    parts = []
    for variable in (None, *plan.variables):  # None stands for everyone.
        table_rows = _group_rows(rows_by_variable.get(variable, []), footnotes)
        spread_by_metric = {row.metric: row for row in spreads if row.variable == variable and row.metric in metrics}
        if spread_by_metric:
            table_rows.append(_spread_row(spread_by_metric, metrics))
        parts.append((variable or "", table_rows))
    return Table(
        f"Threshold-free accuracy by group, with {view.confidence_label} intervals{view.caption_suffix(system)}",
        ["Group", *number_columns(*map(_column_title, metrics)), "Note"],
        banded(parts),
        notes=footnotes.texts,
        name=f"accuracy {view.system_label(system)}",
    )


def _column_title(metric: str) -> str:
    """Return the title of a metric's column, with its FMR if it has one, as the key "fnmr_at_fmr:0.001" does."""
    title = metric_entry(base_metric(metric)).short
    fmr = metric_detail(metric)
    if fmr:
        title += f" {stated_percent(float(fmr))}"
    if metric not in _PLAIN_NUMBER_FORMATS:
        title += ", %"
    return title


def _group_rows(rows: Sequence[AccuracyRow], footnotes: Footnotes) -> list[list[Cell]]:
    """Return a row for each group of one variable, with a cell for each metric. Too many groups give no rows."""
    by_group = grouped(rows, lambda row: row.group)
    if len(by_group) > _MOST_GROUPS:
        return []
    table_rows = []
    for group, metric_rows in by_group.items():
        cells: list[Cell] = []
        for row in metric_rows:
            show = _PLAIN_NUMBER_FORMATS.get(row.metric, bare_percent)
            cells.append(Stacked(show(row.estimate), interval(row.lower, row.upper, show)))
        cells.append(footnotes.cite(*(row.note for row in metric_rows)))
        table_rows.append(group_row(group, cells))
    return table_rows


def _spread_row(spread_by_metric: Mapping[str, AccuracySpreadRow], metrics: Sequence[str]) -> list[Cell]:
    """Return the row with each metric's standard deviation across groups, and its largest value over its smallest."""
    cells: list[Cell] = [Stacked("Standard deviation", "largest over smallest")]
    for metric in metrics:
        spread = spread_by_metric.get(metric)
        if spread is None:
            cells.append(NO_VALUE)
        else:
            deviation = number(spread.sd) if metric in _PLAIN_NUMBER_FORMATS else bare_percent(spread.sd)
            cells.append(Stacked(deviation, number(spread.max_over_min)))
    return SummaryRow([*cells, ""])


def _legend(view: View, plan: Plan) -> str:
    """Return the paragraph that says what each figure means, and which variables' groups the tables leave out."""
    rows = view.results.accuracy
    base_metrics = dict.fromkeys(base_metric(row.metric) for row in rows)
    sentences = [f"{entry.short}: {entry.meaning}" for entry in map(metric_entry, base_metrics)]
    settings = plan.accuracy
    sentences += [
        f"minDCF takes a prior of {stated(settings.prior)}, and costs of {stated(settings.cost_miss)} for a false "
        f"non-match and {stated(settings.cost_false_alarm)} for a false match. It reads low with few errors.",
        "The spread has no interval, and chance alone gives some.",
    ]

    left_out = []
    for variable in plan.variable_names:
        groups = {row.group for row in rows if row.variable == variable}
        if variable not in plan.variables or len(groups) > _MOST_GROUPS:
            left_out.append(variable)
    if left_out:
        sentences.append(f"The table “accuracy” of results.json also has the groups of {listed(left_out)}.")
    return " ".join(sentences)
