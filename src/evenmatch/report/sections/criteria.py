"""The section on the plan's acceptance criteria."""

from collections import Counter
from collections.abc import Sequence

from evenmatch.catalogue.metrics import metric_entry
from evenmatch.plan.statements_text import is_stated
from evenmatch.report.claims.decisions import Judgement, higher_first, judgements, worst_verdict
from evenmatch.report.document import (
    Cell,
    Column,
    Section,
    Stacked,
    Table,
    Text,
    banded,
    folded_if_long,
    numbers,
)
from evenmatch.report.sections.parts import EVERYONE, Footnotes
from evenmatch.report.sentences.decisions import rule_and_scope
from evenmatch.report.verdicts import mark, survived
from evenmatch.report.view import Span, View
from evenmatch.report.wording import capital, count, interval, value_format, with_interval
from evenmatch.result.verdicts import CriterionRow

MOST_RESULTS = 24
_MORE_PEOPLE = Column("More people to settle it", "number")


def _higher_first(row: CriterionRow) -> tuple[str, Span]:
    names, span = higher_first(row)
    return " over ".join(names) or ("all groups" if row.variable else EVERYONE), span


def _more_people(rows: Sequence[CriterionRow]) -> Cell:
    """What would settle all of these results, where that is known of each."""
    if not rows or not all(row.more_subjects for row in rows):
        return ""
    overall, by_group = ([row.more_subjects or 0 for row in rows if bool(row.variable) == by] for by in (False, True))
    parts = [f"{max(more):,} {where}" for more, where in ((overall, "in all"), (by_group, "a group")) if more]
    return Stacked(*parts) if len(parts) > 1 else parts[0]


def _criterion_row(view: View, row: CriterionRow, notes: Footnotes) -> list[Cell]:
    who, span = _higher_first(row)
    show = value_format(row.metric, row.measure)
    return [
        *(row.variable or "", who, show(span.estimate), interval(span.lower, span.upper, show)),
        *(mark(row.verdict), row.point_verdict, _more_people([row])),
        *(survived(view.checks(row, "failed") if row.verdict == "fail" else []), notes(row.note)),
    ]


def _overview_row(view: View, one: Judgement) -> list[Cell]:
    counts, row = Counter(row.verdict for row in one.rows), one.deciding
    start: list[Cell] = [view.named(one.system), capital(rule_and_scope(view, one)), mark(one.verdict)]
    if one.rule.condition:
        return [*start, *[""] * 4, row.note or "", ""]
    who, span = _higher_first(row)
    value = with_interval(*span, value_format(row.metric, row.measure))
    return [
        *(*start, worst_verdict([row.point_verdict for row in one.rows])),
        *(count(counts[name]) for name in ("pass", "inconclusive", "fail")),
        Stacked(who + f" ({row.variable})" * bool(row.variable), value),
        _more_people([row for row in one.rows if row.verdict == one.verdict == "inconclusive"]),
    ]


def _on_more_people(rows: Sequence[CriterionRow]) -> list[str]:
    metrics = [metric_entry(row.metric) for row in rows if row.more_subjects]
    text = "“More people” takes the true values to be those observed, and each new person to have as many trials."
    pairs = " For a rate of pairs, pairing the same people more fully also narrows an interval."
    return [text + pairs * any(entry.paired for entry in metrics)] * bool(metrics)


def criteria_section(view: View) -> Section:
    rules = judgements(view)
    if not rules:
        return Section("", [])
    sources = dict.fromkeys(one.source for one in (view.plan.criteria if view.plan else ()) if is_stated(one.source))
    after = f", which gives as their source: {'; '.join(sources)}" if sources else ""
    intro = Text(
        f"The standard sets no limits. These are the plan’s{after.rstrip('.')}. A result passes when its whole "
        f"{view.level} interval is within the limit, and fails when the whole interval is beyond it. "
        "Otherwise it is inconclusive, and so is a withheld group. A criterion takes the worst verdict of "
        "its results."
    )
    overview = Table(
        "Each criterion, with the number of its results that have each verdict",
        [
            "System",
            Column("Criterion", "prose"),
            "Verdict",
            "By the estimate alone",
            *numbers("Pass", "Unsettled", "Fail"),
            Column("Deciding result", "prose"),
            _MORE_PEOPLE,
        ],
        [_overview_row(view, one) for one in rules],
        _on_more_people(view.results.criteria),
        "criteria in detail",
    )
    notes = Footnotes()
    many = len(view.results.criteria) > MOST_RESULTS
    lines = banded(
        (
            capital(rule_and_scope(view, one)) + view.of(one.system),
            [_criterion_row(view, row, notes) for row in one.rows if not many or row.verdict != "pass" or row.note],
        )
        for one in rules
        if not one.rule.condition
    )
    figures = numbers("Estimate", f"{view.level} interval")
    checks = [_MORE_PEOPLE, *numbers("Checks survived")]
    columns: list[Column | str] = ["Variable", "Group", *figures, "Verdict", "By the estimate alone", *checks, "Note"]
    caption = (
        "The results that do not plainly pass; results.json has all" if many else "Every result that a criterion covers"
    )
    table = Table(caption, columns, lines, notes.texts)
    return Section("Acceptance criteria", [intro, folded_if_long(overview), folded_if_long(table, MOST_RESULTS)])
