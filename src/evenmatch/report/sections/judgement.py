"""Acceptance criteria, and conformance with the standard."""

from collections import Counter
from collections.abc import Sequence

from evenmatch.report.claims.decisions import Judgement, higher_first, judgements, worst_verdict
from evenmatch.report.document import (
    Block,
    Cell,
    Column,
    Fold,
    Section,
    Stacked,
    Table,
    Text,
    banded,
    folded_if_long,
    numbers,
)
from evenmatch.report.sections.parts import EVERYONE, Footnotes
from evenmatch.report.sentences.decisions import conformance_sentence, rule_and_scope
from evenmatch.report.verdicts import mark
from evenmatch.report.view import Span, View
from evenmatch.report.wording import capital, count, interval, value_format, with_interval
from evenmatch.result.rates import Gap
from evenmatch.result.verdicts import ConformanceRow, CriterionRow

MOST_RESULTS = 24
_STATUSES = ("met", "declared", "deviation", "unmet", "not_applicable")


def _higher_first(row: CriterionRow) -> tuple[str, Span]:
    names, span = higher_first(row)
    return " over ".join(names) or ("all groups" if row.variable else EVERYONE), span


def _criterion_row(view: View, row: CriterionRow, notes: Footnotes) -> list[Cell]:
    who, span = _higher_first(row)
    show = value_format(row.metric, row.measure)
    gap = Gap(
        system=row.system,
        variable=row.variable,
        metric=row.metric,
        measure=row.measure,
        group=row.group,
        versus=row.versus,
    )
    checks = view.checks(gap, "failed") if row.verdict == "fail" else []
    return [
        *(row.variable or "", who, show(span.estimate), interval(span.lower, span.upper, show)),
        *(mark(row.verdict), row.point_verdict, count(row.more_subjects) if row.more_subjects else ""),
        *(f"{sum(check.survives for check in checks)} of {len(checks)}" if checks else "", notes(row.note)),
    ]


def _overview_row(view: View, one: Judgement) -> list[Cell]:
    counts, row = Counter(row.verdict for row in one.rows), one.deciding
    start: list[Cell] = [view.named(one.system), capital(rule_and_scope(view, one)), mark(one.verdict)]
    if one.rule.condition:
        return [*start, *[""] * 4, row.note or ""]
    who, span = _higher_first(row)
    return [
        *(*start, worst_verdict([row.point_verdict for row in one.rows])),
        *(count(counts[name]) for name in ("pass", "inconclusive", "fail")),
        Stacked(
            who + f" ({row.variable})" * bool(row.variable), with_interval(*span, value_format(row.metric, row.measure))
        ),
    ]


def criteria_section(view: View) -> Section:
    rules = judgements(view)
    if not rules:
        return Section("", [])
    intro = Text(
        "These limits are the plan’s own; the standard sets none. A result passes when its whole "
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
        ],
        [_overview_row(view, one) for one in rules],
        name="criteria in detail",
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
    columns: list[Column | str] = [
        *numbers("Estimate", f"{view.level} interval"),
        "Verdict",
        "By the estimate alone",
        *numbers("More people a group to settle it", "Checks survived"),
    ]
    caption = (
        "The results that do not plainly pass; results.json has all" if many else "Every result that a criterion covers"
    )
    table = Table(caption, ["Variable", "Group", *columns, "Note"], lines, notes.texts)
    return Section("Acceptance criteria", [intro, folded_if_long(overview), folded_if_long(table, MOST_RESULTS)])


def _grounds(row: ConformanceRow) -> Cell:
    named = set(row.detail.replace(",", " ").replace(". ", " ").rstrip(".").split())
    if row.field is None or named.issuperset(row.field.split(", ")):
        return row.detail
    return Stacked(row.detail, f"Plan field: {row.field}")


def _requirements(caption: str, rows: Sequence[ConformanceRow]) -> Table:
    cells: list[list[Cell]] = [
        [
            row.id,
            row.level,
            row.requirement,
            mark(row.status),
            _grounds(row),
        ]
        for row in rows
    ]
    return Table(caption, ["Id", "Level", Column("Requirement", "prose"), "Status", Column("Grounds", "prose")], cells)


def conformance_section(view: View) -> Section:
    rows = view.results.conformance
    if not rows:
        return Section("", [])
    counts: Counter[tuple[str, str]] = Counter((row.level, row.status) for row in rows)
    tally = [[level, *(count(counts[level, status]) for status in _STATUSES)] for level in ("shall", "should", "may")]
    gaps = [row for row in rows if row.status in ("unmet", "deviation")]
    # A plan cannot yet tell what will not apply from what waits for the data.
    later = " or awaiting data" if view.results.provenance.kind == "plan" else ""
    titles = [capital(name.replace("_", " ")) + later * (name == "not_applicable") for name in _STATUSES]
    blocks: list[Block] = [
        Text(
            f"{conformance_sentence(view)} “Met” was computed, or checked against the data or the plan’s entries. "
            "“Declared” is the tester’s word, "
            "which software cannot verify. A deviation is disclosed, but still does not conform. "
            "Conformance is about how the evaluation was done and reported, not about how well the system "
            "did, and this table is no certificate."
        ),
        Table(
            "Requirements of clauses 5 to 7",
            ["Level", *numbers(*titles)],
            tally,
        ),
        _requirements(
            "The gaps, and the plan field that closes each",
            sorted(gaps, key=lambda row: row.level != "shall"),
        ),
        Fold(
            "Requirements that are met or declared",
            [
                _requirements(
                    "Requirements that are met or declared",
                    [row for row in rows if row.status in ("met", "declared")],
                )
            ],
        ),
    ]
    idle = [row for row in rows if row.status == "not_applicable"]
    table = Table(
        "Requirements that do not apply" + ", or that await the data" * bool(later),
        ["Id", Column("Requirement", "prose"), Column("Why not", "prose")],
        [[row.id, row.requirement, row.detail] for row in idle],
    )
    return Section("Conformance", [*blocks, Fold(table.caption, [table])])
