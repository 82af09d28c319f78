"""Which threshold keeps every group within a limit, and what it costs."""

from collections.abc import Iterator, Mapping, Sequence

from evenmatch.catalogue.metrics import metric_entry
from evenmatch.catalogue.reasons import REASONS
from evenmatch.report.document import Block, Cell, Column, Notice, Section, Table, Text, banded, folded_if_long, numbers
from evenmatch.report.sections.parts import EVERYONE, Footnotes, each_system
from evenmatch.report.view import MISSING, Outcome, View, grouped
from evenmatch.report.wording import interval, listed, paragraph, percent, points, quoted, stated_percent
from evenmatch.result.decide import AdviceRow, Basis

_TITLES: Mapping[Basis, str] = {
    "interval": "Shown to meet the limit",
    "estimate": "Meeting it by the estimates only",
    "per_group": "A threshold for each group, by the estimates (differential treatment)",
}
_BRIEF_ROWS = 8


def _is_cost(row: AdviceRow) -> bool:
    return metric_entry(row.metric).error == "false_negative"


def _evaluated(view: View, row: AdviceRow) -> float | None:
    """The same rate at the threshold of the evaluation."""
    outcome = Outcome(row.system, row.metric)
    if row.group is None or row.variable is None:
        value = view.overall(outcome)
    else:
        value = view.groups(outcome, row.variable).get(row.group)
    return value.estimate if value else None


def _cost(view: View, rows: Sequence[AdviceRow]) -> str:
    costs = [row for row in rows if _is_cost(row) and row.group not in (None, MISSING) and row.estimate is not None]
    if not costs:
        return ""
    worst = max(costs, key=lambda row: row.estimate or 0)
    return (
        f"The highest {metric_entry(worst.metric).short} there is {percent(worst.estimate)}, for “{worst.group}”, "
        f"which has {percent(_evaluated(view, worst))} as evaluated."
    )


def _sentences(view: View, by_basis: Mapping[Basis, Sequence[AdviceRow]]) -> Iterator[str]:
    shown, estimated = by_basis["interval"], by_basis["estimate"]
    first = shown[0]
    if first.limit is None or (first.threshold is None and len(shown) == 1):
        yield f"There is no advice. {first.note}"
        return
    entry = metric_entry(first.metric)
    untested = [str(row.group) for row in estimated if row.limit and row.reason == "no_trials" and row.group != MISSING]
    whom = f"every {'tested group' if untested else 'group'} by {first.variable}"
    goal = f"the {entry.short} of {whom} at or below {stated_percent(first.limit)}"
    if first.threshold is not None:
        yield f"The loosest threshold that is shown to keep {goal} is {first.threshold!r}."
        yield _cost(view, shown)
        if view.anonymous:
            yield "That takes the trials as independent, since they name nobody. If they share people, it is too loose."
    else:
        blocked = grouped(shown[1:], lambda row: row.reason)
        causes = (
            f"for {quoted([str(row.group) for row in rows], 6)} {REASONS[reason]}"
            for reason, rows in blocked.items()
            if reason and reason != "not_measured"
        )
        because = listed(list(causes))
        yield f"These data cannot show that any threshold keeps {goal}{': ' if because else ''}{because}."
    if (threshold := estimated[0].threshold) is not None and threshold != first.threshold:
        yield paragraph(
            f"By the estimates alone, {threshold!r} would do.",
            _cost(view, estimated),
            "That leaves no margin for chance, so a group’s true rate may well be above the limit.",
        )
    if untested:
        yield f"This says nothing of {quoted(untested, 6)}, for want of {entry.unit}."


def _line(view: View, rows: Sequence[AdviceRow], notes: Footnotes, first: bool) -> list[Cell]:
    """One group's limited rate, and its cost if there is a threshold."""
    rate, *costs = rows
    named = rate.threshold is not None and (first or rate.basis == "per_group")
    cells: list[Cell] = [EVERYONE if rate.group is None else rate.group, repr(rate.threshold) if named else ""]
    for row in rows:
        cells += points(row.estimate), interval(row.lower, row.upper, points)
    if not costs:
        cells += "", "", ""
    elif (now := _evaluated(view, costs[0])) is None or costs[0].estimate is None:
        cells.append("")
    else:
        change = costs[0].estimate - now
        cells.append(f"+{points(change)}" if change > 0 else points(change))
    return [*cells, notes(*(row.note for row in rows))]


def _table(view: View, system: str, by_basis: Mapping[Basis, Sequence[AdviceRow]], brief: bool) -> Iterator[Block]:
    metrics = list(dict.fromkeys(row.metric for rows in by_basis.values() for row in rows))
    if len(metrics) < 2:
        return
    notes, parts = Footnotes(), []
    for basis, title in _TITLES.items():
        groups = grouped(by_basis.get(basis, ()), lambda row: row.group)
        if not brief or (basis == "interval" and len(groups) <= _BRIEF_ROWS):
            lines = [_line(view, rows, notes, first=not index) for index, rows in enumerate(groups.values())]
            found = any(rows[0].threshold is not None for rows in groups.values())
            parts.append((title if found else f"{title}: no threshold", lines if found or not brief else []))
    limited, cost = (metric_entry(metric).short for metric in metrics)
    limits = f"{view.level} interval"
    columns: list[Column | str] = [
        "Group",
        *numbers("Threshold", f"{limited}, %", limits, f"{cost}, %", limits, "Change, pp"),
        "Note",
    ]
    remark = f"The change is in {cost}, from the evaluated threshold, in percentage points."
    caption = f"Thresholds that meet the limit, and what they cost{view.of(system)}"
    name = f"advice {view.named(system)}"
    yield folded_if_long(Table(caption, columns, banded(parts), [remark, *notes.texts], name=name))


def _of_system(view: View, system: str, brief: bool) -> Iterator[Block]:
    by_basis = grouped(view.rows(view.results.advice, system), lambda row: row.basis)
    if by_basis:
        yield Text(paragraph(*_sentences(view, by_basis)))
        yield from _table(view, system, by_basis, brief)


def advice_section(view: View, brief: bool = False) -> Section:
    blocks = each_system(view, ((system, list(_of_system(view, system, brief))) for system in view.systems))
    if not brief and any(row.basis == "per_group" for row in view.results.advice):
        notice = Notice(
            "A threshold for each group would be differential treatment (7.4.5), and is shown for comparison only. It "
            "needs a label for every user, and someone who can choose their label can choose their threshold. A system "
            "that does this needs an evaluation of its own.",
            "notice",
        )
        blocks.append(notice)
    return Section("Which threshold meets the limit", blocks)
