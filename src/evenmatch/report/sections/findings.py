"""The section "Findings": each metric's gaps in plain words, whether they survive, the hypotheses and the warnings.

It words the same findings as the first page, but has room for all of them.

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

from evenmatch.catalogue.metrics import metric_entry
from evenmatch.catalogue.reasons import REASONS, Reason
from evenmatch.findings.gaps import Finding
from evenmatch.findings.index import SystemMetric, adjustment_of, seen_from
from evenmatch.findings.metrics import MetricFindings
from evenmatch.findings.suspects import WITHOUT_SUSPECTS
from evenmatch.plan.statements import is_stated
from evenmatch.report.document import (
    Block,
    Bullets,
    Card,
    Cell,
    Column,
    Facts,
    Fold,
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
from evenmatch.report.sections.layout import Footnotes, per_system_blocks
from evenmatch.report.sections.selection import MOST_SYSTEMS_TABLED
from evenmatch.report.sections.suspects import suspects_section
from evenmatch.report.sentences import gaps, study
from evenmatch.report.sentences.explanations import ADJUSTING_CAVEAT
from evenmatch.report.sentences.standing import lead_sentence
from evenmatch.report.verdicts import mark
from evenmatch.report.view import View
from evenmatch.report.wording import (
    first_few,
    interval,
    lay_format,
    lay_value,
    listed,
    measure_name,
    paragraph,
    quoted,
    value_format,
)
from evenmatch.result.base import grouped
from evenmatch.result.rates import RobustnessRow

_MOST_CARDS = 5
_MOST_SYSTEMS_WITH_MANY_CARDS = 2
_MOST_CAVEATS = 3
_MOST_OUTLIERS = 12
_MOST_WARNINGS = 6
_LONGEST_UNFOLDED_ROBUSTNESS_TABLE = 30

_INTRODUCTION = (
    "A gap is established if it is statistically significant once all the study’s tests are counted, and remains both "
    "without suspect identities and when the groups are compared under the same conditions and on the same dates, "
    "wherever they differed in those. It is confounded if it is as significant but cannot be shown to remain. Anything "
    "else that stands out is a lead."
)


def findings_section(view: View) -> Section:
    """Return the section with each system's findings, their robustness, the hypotheses, and the warnings."""
    introduction = [_INTRODUCTION]
    if any(adjustment_of(check) is not None for check in view.results.robustness):
        introduction.append(ADJUSTING_CAVEAT)
    robustness = folded_if_long(_robustness_table(view), _LONGEST_UNFOLDED_ROBUSTNESS_TABLE)
    blocks: list[Block] = [
        Text(paragraph(*introduction), "aside"),
        *per_system_blocks(view, view.systems[:MOST_SYSTEMS_TABLED], lambda system: _system_blocks(view, system)),
        Section("Do the findings survive?", [robustness]),
        suspects_section(view),
        Section("Hypotheses and conclusions", list(_hypothesis_blocks(view)), clause="7.4.2"),
        Section("Warnings and notes", list(_warning_blocks(view))),
    ]
    return Section("Findings", blocks)


def _system_blocks(view: View, system: str) -> Iterator[Block]:
    """Yield the findings of one system, after the gallery that its search results hold for."""
    if gallery := study.gallery_sentence(view, system):
        yield Notice(gallery, "note")
    for metric_findings in view.findings.metrics:
        if metric_findings.system_metric.system == system:
            yield from _metric_blocks(view, metric_findings)


def _metric_blocks(view: View, metric_findings: MetricFindings) -> Iterator[Block]:
    """Yield what a metric means, the cards of its gaps, and remarks on the variables and groups without one."""
    yield Text(metric_entry(metric_findings.system_metric.metric).title, "heading")
    yield Text(_metric_introduction(view, metric_findings))
    yield from _card_blocks(view, metric_findings)
    if leads := [f"Lead: {lead_sentence(view, lead)}" for lead in metric_findings.significant if lead.is_lead]:
        yield Bullets(leads)

    remarks = []
    if metric_findings.without_gap:
        remarks.append(gaps.no_gap_sentences(metric_findings))
    remarks += _baseline_caveats(metric_findings.by_variable)
    remarks += _left_out_sentences(view, metric_findings)
    if remarks:
        yield Text(paragraph(*remarks))


def _metric_introduction(view: View, metric_findings: MetricFindings) -> str:
    """Say what a metric means, what it is for everyone, and what the plan says that a gap in it does to people."""
    metric = metric_findings.system_metric.metric
    sentences = [metric_entry(metric).meaning]
    overall = metric_findings.overall
    if overall is not None and overall.estimate is not None:
        figure = lay_value(metric, overall.estimate)
        if overall.lower is not None:
            figure += (
                f" ({view.confidence_label} interval {interval(overall.lower, overall.upper, lay_format(metric))})"
            )
        sentences.append(f"Over everyone: {figure}.")
    consequence = view.plan.application.consequences.get(metric) if view.plan else None
    if is_stated(consequence) and metric_findings.gaps:
        sentences.append(f"What a gap means here: {consequence}")
    if metric_findings.exploratory:
        sentences.append(gaps.EXPLORATORY_CAVEAT)
    return paragraph(*sentences)


def _card_blocks(view: View, metric_findings: MetricFindings) -> Iterator[Block]:
    """Yield the cards of a metric's first few gaps.

    The cards of the other gaps are folded away. If the metric is exploratory, those gaps are only named.
    """
    findings = metric_findings.gaps
    has_room = not metric_findings.exploratory and len(view.systems) <= _MOST_SYSTEMS_WITH_MANY_CARDS
    most = _MOST_CARDS if has_room else 1
    for finding in findings[:most]:
        yield _card(view, finding)

    others = findings[most:]
    if not others:
        return
    name = metric_entry(metric_findings.system_metric.metric).name
    title = f"The {name} also differs by {listed([finding.variable for finding in others], most=5)}"
    if metric_findings.exploratory:
        yield Text(f"{title}.")
    else:
        yield Fold(title, [_card(view, finding) for finding in others])


def _card(view: View, finding: Finding) -> Card:
    """Return a finding's card, with whether its gap matters and with small print on the other pairs."""
    aside = gaps.other_pairs_sentences(finding)
    return gaps.finding_card(view, finding, more=gaps.importance_sentences(view, finding), aside=aside)


def _baseline_caveats(findings: Sequence[Finding]) -> list[str]:
    """Say of the first few variables that their groups were compared with just one, and name any others."""
    needing_it = [finding for finding in findings if finding.sole_baseline is not None]
    sentences = [gaps.baseline_caveat(finding) for finding in needing_it[:_MOST_CAVEATS]]
    other_variables = [finding.variable for finding in needing_it[_MOST_CAVEATS:]]
    if other_variables:
        sentences.append(f"So too by {listed(other_variables)}.")
    return sentences


def _left_out_sentences(view: View, metric_findings: MetricFindings) -> list[str]:
    """Name the variables and groups that enter no comparison in a metric, with the reasons.

    Such a group is called *withheld*, and may for instance have too few people. Further sentences point out any
    withheld group whose figure is far above the rest, and any gap that is due to withheld groups.
    """
    findings = metric_findings.by_variable
    not_compared: dict[Reason, list[str]] = {}
    withheld: dict[Reason, list[str]] = {}
    for finding in findings:
        if not finding.compared:
            not_compared.setdefault(finding.why_not_compared[0], []).append(finding.variable)
        for group in view.withheld_groups(finding.system_metric, finding.variable):
            if reason := finding.groups[group].reason:
                withheld.setdefault(reason, []).append(group)

    sentences = []
    for reason, variables in not_compared.items():
        sentences.append(f"No two groups were compared by {listed(variables)}, because {REASONS[reason]}.")
    for reason, groups in withheld.items():
        sentences.append(f"Withheld from every comparison, because {REASONS[reason]}: {quoted(groups, most=24)}.")
    outliers = [study.outlier_sentence(outlier) for outlier in metric_findings.outliers]
    sentences += first_few(outliers, _MOST_OUTLIERS, where="the table of groups")
    for finding in findings:
        if finding.rests_on_withheld_groups:
            sentences.append(study.gap_through_withheld_sentences(view, finding))
    return sentences


def _robustness_table(view: View) -> Table:
    """Return the table of the fixed robustness checks, with a row for each result and a column for each check.

    A *result* is a significant gap, or a figure that fails an acceptance criterion (its `finding` is "failed"). The
    table lists the gaps that the cards are about, all the failures, and any other gap that does not survive a check.
    """
    on_cards: set[RobustnessRow] = set()
    for metric_findings in view.findings.metrics_with_gap:
        for finding in metric_findings.gaps:
            on_cards.update(finding.checks)

    def is_listed(checks: Sequence[RobustnessRow]) -> bool:
        if checks[0] in on_cards or checks[0].finding == "failed":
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
        " over ".join(groups) or "all groups",
        measure,
        *(cells.get(name, "") for name in gaps.CHECK_WORDS),
        footnotes.cite(*(check.note for check in checks)),
    ]


def _hypothesis_blocks(view: View) -> Iterator[Block]:
    """Yield the table of the plan's hypotheses, and the tester's statements on how each variable could mislead."""
    columns: list[Column | str] = ["Id", "System", Column("Hypothesis", "prose"), "Outcome", Column("Grounds", "prose")]
    rows = [
        [row.id, view.system_label(row.system), row.statement, mark(row.outcome), row.detail]
        for row in view.results.hypotheses
    ]
    yield folded_if_long(Table("The plan’s hypotheses against the findings", columns, rows))
    if view.plan is None:
        return
    statements = [
        (f"How {name} could mislead", Prose(variable.inferential_errors))
        for name, variable in view.plan.variables.items()
        if is_stated(variable.inferential_errors)
    ]
    yield Facts(statements)


def _warning_blocks(view: View) -> Iterator[Block]:
    """Yield every warning and note, and the notices that the first page has no room for. Long lists are folded."""
    warnings = study.notes_at_level(view, "warning")
    for warning in warnings[:_MOST_WARNINGS]:
        yield Notice(warning)
    if len(warnings) > _MOST_WARNINGS:
        yield Fold(f"{len(warnings) - _MOST_WARNINGS} more warnings", [Bullets(warnings[_MOST_WARNINGS:])])

    notes = [*study.notices(view)[study.MOST_NOTICES :], *study.notes_at_level(view, "note")]
    if len(notes) > _MOST_WARNINGS:
        yield Fold("Notes on the data", [Bullets(notes)])
    else:
        yield Bullets(notes)
