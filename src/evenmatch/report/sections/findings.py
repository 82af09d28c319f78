"""The section "Findings": every gap and lead, whether they survive, the hypotheses and the warnings.

The first few gaps that the plan asks about get a card each, and every other finding gets a line in a table.

- `view` holds the result's tables (`view.results`), look-ups into them, and what was concluded from them
  (`view.findings`). `view.confidence_label` is the confidence level as text, such as "95%".
- A `Finding` is what the tests say of one metric of one system by one demographic variable. `MetricFindings` holds a
  metric's findings for all variables.
- A *card* is a box that presents one gap, with a headline, sentences, short verdicts (*marks*) and bars.
- A metric is *exploratory* if the plan lists its metrics and names this one nowhere.
- A *robustness check* works a result out again in another way, such as at a stricter threshold. The result *survives*
  if it still holds.
- The *fixed* checks are the five that are the same in every study. The others are adjustments for a confounder.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from evenmatch.catalogue.metrics import metric_entry
from evenmatch.findings.gaps import Finding
from evenmatch.findings.index import SystemMetric, adjustment_of, seen_from, span_of
from evenmatch.findings.suspects import WITHOUT_SUSPECTS
from evenmatch.plan.statements import is_stated
from evenmatch.report.document import (
    LONG_TABLE,
    Block,
    Bullets,
    Card,
    Cell,
    Column,
    Facts,
    Fold,
    Linked,
    Mark,
    Notice,
    Prose,
    Section,
    Table,
    Text,
    banded,
    folded_if_long,
    number_columns,
)
from evenmatch.report.sections.gap_tables import standing_cell
from evenmatch.report.sections.layout import Footnotes
from evenmatch.report.sections.suspects import suspects_section
from evenmatch.report.sentences import gaps, study
from evenmatch.report.sentences.explanations import ADJUSTING_CAVEAT, at_same
from evenmatch.report.topics import Subject, Topic, topic
from evenmatch.report.verdicts import mark
from evenmatch.report.view import View
from evenmatch.report.wording import (
    NO_VALUE,
    capital,
    counted,
    measure_name,
    paragraph,
    value_format,
    with_interval,
)
from evenmatch.result.base import grouped
from evenmatch.result.findings import Basis, FindingRow
from evenmatch.result.rates import RobustnessRow

_MOST_CARDS = 6
_MOST_WARNINGS_IN_BOXES = 3
_MOST_WARNINGS = 6
_MOST_NOTES = 6
_EVIDENCE_BY_BASIS: dict[Basis, Subject] = {
    "groups": "rates",
    "thin_group": "rates",
    "like_conditions": "adjusted",
    "subgroup": "subgroups",
}

_INTRODUCTION = (
    "A gap is established if it is statistically significant once all the study’s tests are counted, and remains both "
    "without suspect identities and when the groups are compared under the same conditions and on the same dates, "
    "wherever they differed in those. It is confounded if it is as significant but cannot be shown to remain. Anything "
    "else that stands out is a lead."
)


def findings_section(view: View) -> Section:
    """Return the section with every gap and lead, their robustness, the hypotheses, and the warnings."""
    introduction = [_INTRODUCTION]
    if any(adjustment_of(check) is not None for check in view.results.robustness):
        introduction.append(ADJUSTING_CAVEAT)
    planned_first = sorted(view.findings.gaps, key=lambda gap: gap.exploratory)
    on_cards = [gap for gap in planned_first if not gap.exploratory or gap is planned_first[0]][:_MOST_CARDS]
    rows_on_cards = {gap.row for gap in on_cards}
    others = [row for row in view.findings.table if row not in rows_on_cards]
    blocks: list[Block] = [
        Text(paragraph(*introduction), "aside"),
        *_nothing_found_blocks(view),
        *(_card(view, gap) for gap in on_cards),
        _findings_table(view, others[:LONG_TABLE], follows_cards=bool(on_cards)),
        Fold(f"{len(others) - LONG_TABLE:,} more findings", [_findings_table(view, others[LONG_TABLE:], True)]),
        Fold("Do the findings survive?", [_robustness_table(view)]),
        Section("Hypotheses and conclusions", list(_hypothesis_blocks(view)), "7.4.2", [topic("hypotheses")]),
        suspects_section(view),
        Section("Warnings and notes", list(_warning_blocks(view)), topics=[topic("findings", "warnings")]),
    ]
    return Section("Findings", blocks, topics=[topic("findings")])


def _nothing_found_blocks(view: View) -> Iterator[Block]:
    """Yield a paragraph that says so, if there is no gap."""
    if any(row.standing != "lead" for row in view.findings.table):
        return
    if any(metric.compared for metric in view.findings.metrics):
        text = (
            "No gap was established between the groups that were compared. That does not show that they are served "
            "equally: each outcome’s section says how large a gap the study could have missed."
        )
        yield Text(text, evidence=topic("detectable") if view.results.detectable else None)
    else:
        yield Text(f"No groups were compared, because {study.why_not_compared_clause(view.findings.metrics)}.")


def _card(view: View, finding: Finding) -> Card:
    """Return a finding's card, with whether its gap matters and with small print on the other pairs."""
    system, metric = finding.system_metric
    more = gaps.importance_sentences(view, finding)
    aside = gaps.other_pairs_sentences(finding)
    card = gaps.finding_card(view, finding, more=more, aside=aside, name_system=len(view.systems) > 1)
    return replace(card, evidence=topic("rates", metric, system, finding.variable))


def _findings_table(view: View, rows: Sequence[FindingRow], follows_cards: bool) -> Table:
    """Return the table with a line for each of these findings, which links to its evidence."""
    footnotes = Footnotes()
    table_rows: list[list[Cell]] = []
    for row in rows:
        outcome = capital(metric_entry(row.metric).plain)
        who = f"By {row.variable}, with no group shown to be served worst"
        if row.group is not None:
            others = "all groups together" if row.basis == "groups" else "the rest"
            who = f"{capital(row.variable)}: {row.group} against {row.versus or others}"
        if row.by:
            who += f", {at_same(view, row.by)}"
        table_rows.append(
            [
                standing_cell(row),
                view.system_label(row.system),
                f"{outcome} *" if view.is_exploratory(row.metric) else outcome,
                Linked(who, _evidence(row)),
                _ratio_text(view.findings.finding_of(row)),
                footnotes.cite(row.note),
            ]
        )
    legend = (
        ["* An exploratory outcome, which the plan does not name."]
        if any(view.is_exploratory(row.metric) for row in rows)
        else []
    )
    ratio = Column(f"Ratio ({view.confidence_label} interval)", "number")
    return Table(
        "The other gaps, and the leads" if follows_cards else "What stood out",
        ["Standing", "System", "Outcome", Column("Who fared worse", "prose"), ratio, "Note"],
        table_rows,
        [*legend, *footnotes.texts],
        name="findings",
        topics=[topic("findings", row.metric, row.system, row.variable) for row in rows],
    )


def _evidence(row: FindingRow) -> Topic:
    """Return the topic of the figures in which a finding shows."""
    subject = _EVIDENCE_BY_BASIS[row.basis]
    return topic(subject, row.metric, row.system, row.variable)


def _ratio_text(finding: Finding | None) -> str:
    """Show the ratio of a finding's worst served group to the other group, or else to the pool. It may have neither."""
    if finding is None or finding.worst is None:
        return NO_VALUE
    if finding.leading_pair:
        return with_interval(*finding.leading_pair.span("ratio"))
    if finding.gap_to_pool:
        return with_interval(*span_of(finding.gap_to_pool))
    return NO_VALUE


def _robustness_table(view: View) -> Table:
    """Return the table of the fixed robustness checks, with a row for each result and a column for each check.

    A *result* is a significant gap, or a figure that fails an acceptance criterion (its `finding` is "failed"). The
    table lists each gap's leading test, all the failures, and any other gap that does not survive a check.
    """
    leading: set[RobustnessRow] = set()
    for metric_findings in view.findings.metrics_with_gap:
        for finding in metric_findings.gaps:
            leading.update(finding.checks)

    def is_listed(checks: Sequence[RobustnessRow]) -> bool:
        if checks[0] in leading or checks[0].finding == "failed":
            return True
        # The difference of two groups is not listed, since it would only repeat the row of their ratio.
        return checks[0].measure != "difference" and not all(check.survives for check in checks)

    fixed_checks = [check for check in view.results.robustness if adjustment_of(check) is None]
    if not view.findings.suspects:  # The check would only repeat each figure, and its own section says so.
        fixed_checks = [check for check in fixed_checks if check.check != WITHOUT_SUSPECTS]
    by_metric = grouped(fixed_checks, lambda check: SystemMetric(check.system, check.metric))
    higher_groups = {
        (gap.system, gap.metric, gap.variable, gap.group, gap.versus): gap.higher for gap in view.results.differentials
    }
    footnotes = Footnotes()
    bands = []
    for system_metric in view.system_metrics:
        by_result = grouped(
            by_metric.get(system_metric, []),
            lambda check: (check.variable, check.group, check.versus, check.measure, check.finding),
        )
        rows = []
        for checks in by_result.values():
            if is_listed(checks):
                first = checks[0]
                higher = higher_groups.get((first.system, first.metric, first.variable, first.group, first.versus))
                rows.append(_robustness_row(checks, higher, footnotes))
        bands.append((metric_entry(system_metric.metric).title + view.caption_suffix(system_metric.system), rows))

    check_columns = number_columns(
        "Korn-Graubard interval",
        "Looser threshold",
        "Stricter threshold",
        "Without the most error-prone",
        "Without suspects",
    )
    scope = "Significant results that are not listed survive each of these checks that was made of them."
    return Table(
        "Does the finding survive? Whether it is still significant, or beyond its limit, with the estimate there",
        ["Variable", "Groups", "Measure", *check_columns, "Note"],
        banded(bands),
        [scope, *footnotes.texts],
        name="robustness",
    )


def _robustness_row(checks: Sequence[RobustnessRow], higher: str | None, footnotes: Footnotes) -> list[Cell]:
    """Return the row for the checks of one result. If it compares two groups, the one named `higher` comes first."""
    result = checks[0]
    groups = [group for group in (result.group, result.versus) if group is not None]
    if result.versus is not None and result.versus == higher:
        groups.reverse()
    measure = measure_name(result.measure)
    if result.finding == "failed":
        measure += ", beyond its limit"

    show = value_format(result.metric, result.measure)
    cells: dict[str, Cell] = {}
    for check in checks:
        estimate = show(seen_from(higher, check).estimate)  # It is inverted if that puts the higher group first.
        cells[check.check] = f"yes, {estimate}" if check.survives else Mark(f"no, {estimate}", "unsure")
    return [
        result.variable or "",
        " / ".join(groups) or "all groups",
        measure,
        *(cells.get(name, "") for name in gaps.CHECK_WORDS),
        footnotes.cite(*(check.note for check in checks)),
    ]


def _hypothesis_blocks(view: View) -> Iterator[Block]:
    """Yield the table of the plan's hypotheses, and the tester's statements on how each variable could mislead."""
    planned = {hypothesis.id: hypothesis for hypothesis in view.plan.hypotheses} if view.plan else {}
    parts = []
    for (identifier, statement), of_systems in grouped(
        view.results.hypotheses, lambda row: (row.id, row.statement)
    ).items():
        hypothesis = planned.get(identifier)
        rows: list[list[Cell]] = []
        for row in of_systems:
            grounds: Cell = row.detail
            if hypothesis and hypothesis.metric:
                grounds = Linked(row.detail, topic("rates", hypothesis.metric, row.system, hypothesis.variable))
            rows.append([view.system_label(row.system), mark(row.outcome), grounds])
        parts.append((f"{identifier}: {statement}", rows))
    columns: list[Column | str] = ["System", "Outcome", Column("Grounds", "prose")]
    yield folded_if_long(Table("The plan’s hypotheses against the findings", columns, banded(parts)))
    if view.plan is None:
        return
    statements = [
        (f"How {name} could mislead", Prose(variable.inferential_errors))
        for name, variable in view.plan.variables.items()
        if is_stated(variable.inferential_errors)
    ]
    yield Facts(statements)


def _warning_blocks(view: View) -> Iterator[Block]:
    """Yield every warning and note, and the notices that the first page has no room for. Long lists are folded.

    The body has only the first warning of each kind, since the others of that kind read much the same.
    """
    by_code = grouped((note for note in view.results.notes if note.level == "warning"), lambda note: note.code)
    first_of_each_kind = [study.note_texts(view, notes)[0] for notes in by_code.values()]
    warnings = list(dict.fromkeys(first_of_each_kind))[:_MOST_WARNINGS]
    others = [warning for warning in study.notes_at_level(view, "warning") if warning not in warnings]
    for warning in warnings[:_MOST_WARNINGS_IN_BOXES]:
        yield Notice(warning)
    yield Bullets([f"Warning: {warning}" for warning in warnings[_MOST_WARNINGS_IN_BOXES:]])
    yield Fold(counted(len(others), "more warning"), [Bullets(others)])

    notes = [*study.notices(view)[study.MOST_NOTICES :], *study.notes_at_level(view, "note")]
    if len(notes) > _MOST_NOTES:
        yield Fold("Notes on the data", [Bullets(notes)])
    else:
        yield Bullets(notes)
