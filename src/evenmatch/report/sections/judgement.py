"""Acceptance criteria, and conformance with the standard."""

from collections import Counter
from collections.abc import Sequence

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
from evenmatch.report.verdicts import conformance_sentence, criteria_by_rule, mark, worst_verdict
from evenmatch.report.view import Span, View, turned
from evenmatch.report.wording import capital, count, interval, value_format, with_interval
from evenmatch.result.rates import Gap
from evenmatch.result.verdicts import ConformanceRow, CriterionRow

_STATUSES = ("met", "declared", "deviation", "unmet", "not_applicable")


def _higher_first(row: CriterionRow) -> tuple[str, Span]:
    span = Span(row.estimate, row.lower, row.upper)
    if row.group is None or row.versus is None:
        return row.group or ("all groups" if row.variable else EVERYONE), span
    if row.estimate is not None and row.estimate < (1 if row.measure == "ratio" else 0):
        return f"{row.versus} over {row.group}", turned(span, row.measure)
    return f"{row.group} over {row.versus}", span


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


def _overview_row(view: View, system: str, rule: str, rows: Sequence[CriterionRow]) -> list[Cell]:
    verdict, counts = worst_verdict(row.verdict for row in rows), Counter(row.verdict for row in rows)
    worst = max((row for row in rows if row.verdict == verdict), key=lambda row: _higher_first(row)[1].estimate or 0)
    who, span = _higher_first(worst)
    value = with_interval(*span, value_format(worst.metric, worst.measure))
    return [
        *(view.named(system), capital(rule), mark(verdict), worst_verdict(row.point_verdict for row in rows)),
        *(count(counts[name]) for name in ("pass", "inconclusive", "fail")),
        Stacked(who + f" ({worst.variable})" * bool(worst.variable), value),
    ]


def criteria_section(view: View) -> Section:
    rules = criteria_by_rule(view)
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
        [_overview_row(view, system, rule, rows) for (system, rule), rows in rules.items()],
    )
    notes = Footnotes()
    lines = banded(
        (capital(rule) + view.of(system), [_criterion_row(view, row, notes) for row in rows])
        for (system, rule), rows in rules.items()
    )
    columns: list[Column | str] = [
        *numbers("Estimate", f"{view.level} interval"),
        "Verdict",
        "By the estimate alone",
        *numbers("More people a group to settle it", "Checks survived"),
    ]
    table = Table("Every result that a criterion covers", ["Variable", "Group", *columns, "Note"], lines, notes.texts)
    return Section("Acceptance criteria", [intro, overview, folded_if_long(table, 24)])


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
    later = " or awaiting data" * (view.results.provenance.kind == "plan")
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
