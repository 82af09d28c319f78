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

from collections.abc import Mapping, Sequence
from itertools import product

from evenmatch.catalogue.metrics import metric_entry
from evenmatch.findings.index import SystemMetric
from evenmatch.report.document import (
    Block,
    Cell,
    Ditto,
    Fold,
    Notice,
    Section,
    SummaryRow,
    Table,
    Text,
    banded,
    folded_if_long,
    number_columns,
)
from evenmatch.report.sections.explanation import (
    of_system,
)
from evenmatch.report.sections.layout import Footnotes
from evenmatch.report.sentences.advice import advice_paragraph
from evenmatch.report.topics import topic
from evenmatch.report.view import View
from evenmatch.report.wording import EVERYONE, bare_percent, capital, interval, systems_named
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
    """Return the section with each system's advice in words, and with tables that set the systems together.

    For a brief, the table has only the threshold that is shown to meet the limit, and only if it has few rows.
    """
    blocks: list[Block] = []
    systems_by_metrics: dict[tuple[str, ...], list[str]] = {}
    # The threshold is given with every digit, so that a reader can use the very same one.
    for text, alike in grouped(view.findings.advice, lambda advice: advice_paragraph(view, advice, show=repr)).items():
        whose = f"{capital(systems_named([advice.system for advice in alike]))}: " if len(view.systems) > 1 else ""
        blocks.append(Text(whose + text, topics=[topic("advice", advice.metric, advice.system) for advice in alike]))
    for advice in view.findings.advice:
        # A system's rows have the limited rate first, and the cost as a second metric only if a threshold was found.
        metrics = tuple(dict.fromkeys(row.metric for row in view.rows(view.results.advice, advice.system)))
        if len(metrics) > 1:
            systems_by_metrics.setdefault(metrics, []).append(advice.system)

    notice = [Notice(_ABOUT_THRESHOLDS_BY_GROUP, "notice")]
    if not any(row.basis == "per_group" for row in view.results.advice):
        notice = []
    if len(view.findings.advice) == 1 and not brief:
        for metrics, systems in systems_by_metrics.items():
            blocks.append(folded_if_long(_advice_table(view, systems, metrics, list(_BASIS_TITLES))))
        blocks += notice
    else:
        # With several systems, the thresholds that are not advised would crowd out those that are.
        not_advised = []
        for metrics, systems in systems_by_metrics.items():
            blocks.append(folded_if_long(_advice_table(view, systems, metrics, ["interval"], brief)))
            not_advised.append(_advice_table(view, systems, metrics, ["estimate", "per_group"]))
        if not brief:
            blocks.append(Fold("Thresholds by the estimates alone, and by group", [*not_advised, *notice]))
    return Section("Which threshold meets the limit", blocks, topics=[topic("advice")])


def _advice_table(
    view: View, systems: Sequence[str], metrics: Sequence[str], bases: Sequence[Basis], brief: bool = False
) -> Table:
    """Return the table of these systems' thresholds on these bases. `metrics` are the limited rate and the cost."""
    footnotes = Footnotes()
    parts = []
    for system, basis in product(systems, bases):
        rows = [row for row in view.rows(view.results.advice, system) if row.basis == basis]
        rows_by_group = grouped(rows, lambda row: row.group)
        if all(row.threshold is None for row in rows) or (brief and len(rows_by_group) > _MOST_ROWS_IN_A_BRIEF):
            continue
        table_rows = []
        for index, group_rows in enumerate(rows_by_group.values()):
            # A threshold that all groups share is printed only in the first row.
            show_threshold = index == 0 or basis == "per_group"
            table_rows.append(_group_row(view, group_rows, show_threshold, footnotes))
        parts.append((of_system(view, system, _BASIS_TITLES[basis]), table_rows))

    limited_rate, cost_rate = [metric_entry(metric).label for metric in metrics]
    limits = f"{view.confidence_label} interval"
    numeric_columns = number_columns("Threshold", f"{limited_rate}, %", limits, f"{cost_rate}, %", limits, "Change, pp")
    remark = f"The change is in {cost_rate}, from the evaluated threshold, in percentage points."
    return Table(
        f"{'Thresholds' if 'interval' in bases else 'Other thresholds'} that meet the limit, and what they cost",
        ["Group", *numeric_columns, "Note"],
        banded(parts),
        notes=[remark, *footnotes.texts],
        name="advice",
    )


def _group_row(view: View, rows: Sequence[AdviceRow], show_threshold: bool, footnotes: Footnotes) -> list[Cell]:
    """Return one group's row. `rows` has its limited rate and then, if there is a threshold, its cost."""
    limited = rows[0]
    threshold: Cell = ""
    if limited.threshold is not None:
        threshold = repr(limited.threshold) if show_threshold else Ditto(repr(limited.threshold))
    cells: list[Cell] = [
        EVERYONE if limited.group is None else limited.group,
        threshold,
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
    cells.append(footnotes.cite(*(row.note for row in rows)))
    return SummaryRow(cells) if limited.group is None else cells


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
