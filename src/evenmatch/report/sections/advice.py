"""Which threshold keeps every group within a limit, and what that threshold costs.

The limit is on one error rate, such as the FMR. The cost is the other error rate, such as the FNMR, at that threshold.
Each row of advice has one of three values of `basis`: "interval" for the one threshold at which every group's upper
confidence limit is within the limit, "estimate" for the one at which every group's estimate is, and "per_group" for a
separate threshold for each group.

- `view` holds the result's tables (`view.results`), look-ups into them, and what was concluded from them
  (`view.findings`). `view.confidence_label` is the confidence level as text, such as "95%".
- A *brief* is the short form of the report, of at most four pages.
- A *band* is a row across a table that titles the rows under it. `banded` makes the rows from (title, rows) pairs.
- `footnotes.cite` records a row's notes for printing under the table, and returns their numbers for the row's cell.
"""

from collections.abc import Iterator, Mapping, Sequence

from evenmatch.catalogue.metrics import metric_entry
from evenmatch.findings.index import SystemMetric
from evenmatch.report.document import Block, Cell, Notice, Section, Table, Text, banded, folded_if_long, number_columns
from evenmatch.report.sections.layout import Footnotes, under_system_heading
from evenmatch.report.sentences.advice import advice_paragraph
from evenmatch.report.view import View
from evenmatch.report.wording import EVERYONE, bare_percent, interval
from evenmatch.result.base import grouped
from evenmatch.result.decide import AdviceRow, Basis

_BASIS_TITLES: Mapping[Basis, str] = {
    "interval": "Shown to meet the limit",
    "estimate": "Meeting it by the estimates only",
    "per_group": "A threshold for each group, by the estimates (differential treatment)",
}
_MOST_ROWS_IN_A_BRIEF = 8
_ABOUT_THRESHOLDS_BY_GROUP = (
    "A threshold for each group would be differential treatment (7.4.5), and is shown for comparison only. It "
    "needs a label for every user, and someone who can choose their label can choose their threshold. A system "
    "that does this needs an evaluation of its own."
)


def advice_section(view: View, brief: bool = False) -> Section:
    """Return the section with each system's advice in words and in a table.

    For a brief, the table has only the threshold that is shown to meet the limit, and only if it has few rows.
    """
    blocks = []
    for advice in view.findings.advice:
        # The threshold is given with every digit, so that a reader can use the very same one.
        text = Text(advice_paragraph(view, advice, show=repr))
        blocks += under_system_heading(view, advice.system, [text, *_advice_table(view, advice.system, brief)])
    if not brief and any(row.basis == "per_group" for row in view.results.advice):
        blocks.append(Notice(_ABOUT_THRESHOLDS_BY_GROUP, "notice"))
    return Section("Which threshold meets the limit", blocks)


def _advice_table(view: View, system: str, brief: bool) -> Iterator[Block]:
    """Yield one system's table, unless no threshold was found on any basis and so there is no cost to show.

    The system's rows have the limited rate first, and the cost as a second metric only if a threshold was found.
    """
    rows = view.rows(view.results.advice, system)
    metrics = list(dict.fromkeys(row.metric for row in rows))
    if len(metrics) < 2:
        return

    footnotes = Footnotes()
    parts = []
    for basis, title in _BASIS_TITLES.items():
        rows_by_group = grouped((row for row in rows if row.basis == basis), lambda row: row.group)
        if brief and (basis != "interval" or len(rows_by_group) > _MOST_ROWS_IN_A_BRIEF):
            continue
        table_rows = []
        for index, group_rows in enumerate(rows_by_group.values()):
            # A threshold that all groups share is printed only in the first row.
            show_threshold = index == 0 or basis == "per_group"
            table_rows.append(_group_row(view, group_rows, show_threshold, footnotes))
        if any(group_rows[0].threshold is not None for group_rows in rows_by_group.values()):
            parts.append((title, table_rows))
        elif not brief:
            parts.append((f"{title}: no threshold", table_rows))

    limited_rate, cost_rate = [metric_entry(metric).label for metric in metrics]
    limits = f"{view.confidence_label} interval"
    numeric_columns = number_columns("Threshold", f"{limited_rate}, %", limits, f"{cost_rate}, %", limits, "Change, pp")
    remark = f"The change is in {cost_rate}, from the evaluated threshold, in percentage points."
    table = Table(
        f"Thresholds that meet the limit, and what they cost{view.caption_suffix(system)}",
        ["Group", *numeric_columns, "Note"],
        banded(parts),
        notes=[remark, *footnotes.texts],
        name=f"advice {view.system_label(system)}",
    )
    yield folded_if_long(table)


def _group_row(view: View, rows: Sequence[AdviceRow], show_threshold: bool, footnotes: Footnotes) -> list[Cell]:
    """Return one group's row. `rows` has its limited rate and then, if there is a threshold, its cost."""
    limited = rows[0]
    cells: list[Cell] = [
        EVERYONE if limited.group is None else limited.group,
        repr(limited.threshold) if show_threshold and limited.threshold is not None else "",
        bare_percent(limited.estimate),
        interval(limited.lower, limited.upper, bare_percent),
    ]
    if len(rows) > 1:
        cost = rows[1]
        cells += [
            bare_percent(cost.estimate),
            interval(cost.lower, cost.upper, bare_percent),
            _change_in_cost(view, cost),
        ]
    else:
        cells += ["", "", ""]
    return [*cells, footnotes.cite(*(row.note for row in rows))]


def _change_in_cost(view: View, cost: AdviceRow) -> str:
    """Return by how many percentage points a rate differs from the same rate at the threshold of the evaluation."""
    system_metric = SystemMetric(cost.system, cost.metric)
    if cost.group is None or cost.variable is None:
        evaluated = view.overall(system_metric)
    else:
        evaluated = view.value(system_metric, cost.variable, cost.group)
    if evaluated is None or evaluated.estimate is None or cost.estimate is None:
        return ""
    change = cost.estimate - evaluated.estimate
    return f"+{bare_percent(change)}" if change > 0 else bare_percent(change)
