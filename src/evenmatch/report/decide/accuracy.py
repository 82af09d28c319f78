"""EER, AUC and the other threshold-free figures, in a part of their own."""

import math
from collections.abc import Iterator, Mapping, Sequence

from evenmatch.catalogue.metrics import metric_entry
from evenmatch.report.document import Block, Cell, Column, Fold, Notice, Section, Stacked, Table, Text, banded, numbers
from evenmatch.report.sections.parts import EVERYONE, Footnotes
from evenmatch.report.view import View, grouped
from evenmatch.report.wording import NONE, Format, interval, listed, number, paragraph, points, stated, stated_percent
from evenmatch.result.decide import AccuracyRow, AccuracySpreadRow

_MOST_GROUPS = 40
_MOST_UNFOLDED_SYSTEMS = 2


def _area(value: float | None) -> str:
    """With two digits of what it lacks of 1, so that only a perfect separation reads as 1."""
    if value is None:
        return NONE
    digits = 4 if value == 1 else min(7, max(4, 1 - math.floor(math.log10(1 - value))))
    return f"{value if value == 1 else min(value, 1 - 10**-digits):.{digits}f}"


_PLAIN_NUMBERS: Mapping[str, Format] = {"auc": _area, "min_dcf": number, "cllr": number}
"""The other figures are error rates, shown in per cent."""


def _title(metric: str) -> str:
    base, _, fmr = metric.partition(":")
    name = metric_entry(base).short + (f" {stated_percent(float(fmr))}" if fmr else "")
    return name if metric in _PLAIN_NUMBERS else f"{name}, %"


def _cell(row: AccuracyRow) -> Cell:
    show = _PLAIN_NUMBERS.get(row.metric, points)
    return Stacked(show(row.estimate), interval(row.lower, row.upper, show))


def _lines(
    rows: Sequence[AccuracyRow], spread: Sequence[AccuracySpreadRow], metrics: Sequence[str], notes: Footnotes
) -> Iterator[list[Cell]]:
    groups = grouped(rows, lambda row: row.group)
    for group, own in groups.items() if len(groups) <= _MOST_GROUPS else ():
        yield [EVERYONE if group is None else group, *map(_cell, own), notes(*(row.note for row in own))]
    if found := {row.metric: row for row in spread}:
        cells: list[Cell] = [
            Stacked((number if metric in _PLAIN_NUMBERS else points)(row.sd), number(row.max_over_min))
            if (row := found.get(metric))
            else NONE
            for metric in metrics
        ]
        yield [Stacked("Standard deviation", "largest over smallest"), *cells, ""]


def _table(view: View, system: str, rows: Sequence[AccuracyRow], shown: Sequence[str | None]) -> Table:
    metrics, notes = list(dict.fromkeys(row.metric for row in rows)), Footnotes()
    by_variable = grouped(rows, lambda row: row.variable)
    spread = grouped(view.rows(view.results.accuracy_spread, system), lambda row: row.variable)
    lines = banded(
        (variable or "", _lines(by_variable.get(variable, []), spread.get(variable or "", []), metrics, notes))
        for variable in shown
    )
    caption = f"Threshold-free accuracy by group, with {view.level} intervals{view.of(system)}"
    columns: list[Column | str] = ["Group", *numbers(*map(_title, metrics)), "Note"]
    return Table(caption, columns, lines, notes.texts, name=f"accuracy {view.named(system)}")


def accuracy_section(view: View) -> Section:
    results, plan = view.results, view.plan
    if plan is None or not any(row.estimate is not None for row in results.accuracy):
        return Section("", [])
    shown: list[str | None] = [None, *plan.variables]
    tables = [
        _table(view, system, rows, shown) for system, rows in grouped(results.accuracy, lambda row: row.system).items()
    ]
    sizes = grouped({(row.variable, row.group) for row in results.accuracy}, lambda cell: cell[0])
    left_out = [name for name in plan.variable_names if name not in shown or len(sizes.get(name, ())) > _MOST_GROUPS]
    meanings = (metric_entry(key) for key in dict.fromkeys(row.metric.partition(":")[0] for row in results.accuracy))
    legend = paragraph(
        *(f"{entry.short}: {entry.meaning}" for entry in meanings),
        f"minDCF takes equal costs and a prior of {stated(plan.accuracy.prior)}, and reads low with few errors.",
        "The spread has no interval, and chance alone gives some.",
        f"The table “accuracy” of results.json also has the groups of {listed(left_out)}." if left_out else "",
    )
    blocks: list[Block] = [
        Notice(
            "These are not measures of ISO/IEC 19795-10, and make no finding. Each group gets a threshold of its own, "
            "or none, so groups can look alike here and still fare differently at the one in use (6.3, 7.4.4).",
            "note",
        ),
        *tables[:_MOST_UNFOLDED_SYSTEMS],
        Fold("Threshold-free accuracy of the other systems", tables[_MOST_UNFOLDED_SYSTEMS:]),
        Text(legend, "aside"),
    ]
    return Section("Threshold-free accuracy, outside the standard", blocks)
