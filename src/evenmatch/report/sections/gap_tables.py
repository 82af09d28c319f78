"""The tables of the gaps between groups in one outcome: the standard's measures, their tests, and each pair of groups.

Most figures have two intervals. The one that is named by its confidence level (`view.confidence_label`) treats each
person's trials as a cluster, and every verdict rests on it. The "trial-level" one is the standard's (6.10.1), which
takes trials as independent.

- An `Outcome` is one metric, with the systems and variables to show.
- A *summary* is a measure of all a variable's groups in one figure, such as the Gini.
- The *planned effect* is the size of gap that the plan says matters. A row's `operational` says whether its interval
  exceeds that size, is within it, or is inconclusive.
- `footnotes.cite` records a row's notes for printing under the table, and returns their numbers for the row's cell.
- A `GroupPair` holds the gaps between two groups, by measure. Its `higher` and `lower` are the groups' names.
- The *clearest* pair is the one whose ratio has the highest lower limit.
"""

import math
from collections.abc import Sequence

from evenmatch.catalogue.measures import SUMMARIES
from evenmatch.catalogue.metrics import metric_entry
from evenmatch.catalogue.reasons import REASONS
from evenmatch.findings.gaps import Finding
from evenmatch.findings.index import GroupPair, SystemMetric
from evenmatch.findings.metric_kinds import is_rate
from evenmatch.findings.sensitivity import detection_limit
from evenmatch.report.document import Cell, Column, Mark, Stacked, Table, banded, number_columns
from evenmatch.report.sections.layout import Footnotes, two_line_cell, under_label
from evenmatch.report.sections.outcomes import Outcome
from evenmatch.report.sections.selection import listed_pairs
from evenmatch.report.sentences.gaps import detection_limit_phrase
from evenmatch.report.topics import Subject, Topic, topic
from evenmatch.report.verdicts import mark
from evenmatch.report.view import View
from evenmatch.report.wording import (
    NO_VALUE,
    NumberFormat,
    bare_percent,
    capital,
    interval,
    measure_name,
    number,
    p_value,
    paragraph,
    value_format,
    with_interval,
)
from evenmatch.result.base import grouped
from evenmatch.result.findings import FindingRow
from evenmatch.result.rates import DifferentialRow

_STANDING_MARKS = {
    "established": Mark("established", "bad"),
    "confounded": Mark("confounded", "unsure"),
    "lead": Mark("lead", "quiet"),
}
_BASIS_WORDS = {
    "like_conditions": "in like conditions",
    "thin_group": "in a group that is not compared",
    "subgroup": "in a subgroup",
}
"""Where a finding stood out, if not in the groups as they came."""
_MAY_BE_CHANCE = "The interval is of this pair alone. Its gap is not significant once the other pairs are counted."
_ZERO_RULE_WORDS = {
    "one_over_trials": "one over the trials",
    "upper_bound": "upper 95% bound",
    "rule_of_three": "three over the trials",
}


def standing_cell(row: FindingRow) -> Cell:
    """Return the cell that says how firm a finding is and, unless it is of the groups as they came, what it is of."""
    if row.basis == "groups":
        return _STANDING_MARKS[row.standing]
    return Stacked(row.standing, _BASIS_WORDS[row.basis])


def _findings(view: View, outcome: Outcome) -> list[Finding]:
    """Return what the tests say of each of the outcome's variables in each system, ordered by variable."""
    findings = [finding for key in outcome.measured for finding in view.findings.of(key).by_variable]
    return [finding for variable in outcome.variables for finding in findings if finding.variable == variable]


def _summary_measures(findings: Sequence[Finding]) -> list[str]:
    """Return the summaries that any of these findings has, in the order of the catalogue."""
    present = {row.measure for finding in findings for row in finding.summaries}
    return [measure for measure in SUMMARIES if measure in present]


def _topics(outcome: Outcome, only_findings: bool, *subjects: Subject) -> list[Topic]:
    """Return the topics of a table of gaps. One that has `only_findings` is evidence of no other variable or system."""
    topics = []
    for subject in subjects:
        if only_findings:
            topics += [topic(subject, row.metric, row.system, row.variable) for row in outcome.findings]
        else:
            topics += outcome.topics(subject)
    return topics


# The measures in brief


def measures_table(view: View, outcome: Outcome, only_findings: bool = False) -> Table:
    """Return the table with a row for each variable and system: what was found, the clearest pair, and the summaries.

    With `only_findings`, it has just the rows in which something stood out.
    """
    findings = _findings(view, outcome)
    measures = _summary_measures(findings)
    footnotes = Footnotes()
    rows = []
    for variable, of_systems in grouped(findings, lambda finding: finding.variable).items():
        variable_rows: list[list[Cell]] = []
        for finding in of_systems:
            system = finding.system_metric.system
            row = outcome.finding(system, variable)
            if row is None and only_findings:
                continue
            summary_of = {summary.measure: summary for summary in finding.summaries}
            variable_rows.append(
                [
                    view.system_label(system),
                    standing_cell(row) if row else _no_finding_cell(view, finding, footnotes),
                    *_clearest_pair_cells(finding, footnotes),
                    *(_summary_cell(summary_of.get(measure), finding, footnotes) for measure in measures),
                ]
            )
        rows += under_label(variable, variable_rows)

    scope = "the gaps that stood out" if only_findings else "gaps between groups"
    columns: list[Column | str] = ["Variable", "System", "Finding", "Clearest pair"]
    columns += number_columns("Its ratio", *(capital(measure_name(measure)) for measure in measures))
    return Table(
        f"{metric_entry(outcome.metric).title}: {scope}, with {view.confidence_label} intervals",
        columns,
        rows,
        notes=footnotes.texts,
        name=f"{'findings' if only_findings else 'summaries'} {outcome.metric}",
        topics=_topics(outcome, only_findings, "gaps", "summaries"),
    )


def _no_finding_cell(view: View, finding: Finding, footnotes: Footnotes) -> Cell:
    """Say that no gap was found and how large a one could have been missed, or else why no groups were compared."""
    if not finding.compared:
        reasons = [f"No two groups were compared, because {REASONS[reason]}." for reason in finding.why_not_compared]
        return paragraph("not compared", footnotes.cite(*reasons[:1]))
    citation = footnotes.cite("Some groups are suppressed, and may be served worse." if finding.suppressed else "")
    if finding.significant:
        return paragraph("stands out", citation)
    limit = detection_limit([finding], view.overall(finding.system_metric))
    missed = f"could miss {detection_limit_phrase(limit)}" if limit else "one may have been missed"
    return Stacked(paragraph("no gap found", citation), missed)


def _clearest_pair_cells(finding: Finding, footnotes: Footnotes) -> list[Cell]:
    """Return the cells of the pair that leads a finding, or else of the clearest: its groups, and their ratio."""
    pair = finding.leading_pair or max(finding.pairs, key=lambda pair: pair.gap_lower_limit, default=None)
    if pair is None:
        return [NO_VALUE, NO_VALUE]
    ratio = pair.span("ratio")
    may_be_chance = not pair.significant and (ratio.lower or 0) > 1
    citation = footnotes.cite(_MAY_BE_CHANCE if may_be_chance else "")
    return [Stacked(paragraph(pair.higher, citation), f"against {pair.lower}"), two_line_cell(ratio)]


def _summary_cell(summary: DifferentialRow | None, finding: Finding, footnotes: Footnotes) -> Cell:
    """Return a summary over its interval. One without an estimate cites the reason."""
    if summary is None or not finding.compared:
        return NO_VALUE
    if summary.estimate is None and summary.reason:
        return paragraph("none", footnotes.cite(f"There is no estimate, because {REASONS[summary.reason]}."))
    return two_line_cell(summary)


# The tests of the summaries


def summary_tests_table(view: View, outcome: Outcome) -> Table:
    """Return the table of what goes with the summaries: trial-level intervals, what chance gives, and the tests."""
    findings = [finding for finding in _findings(view, outcome) if finding.summaries and finding.compared]
    measures = _summary_measures(findings)
    footnotes = Footnotes()
    rows = []
    for variable, of_systems in grouped(findings, lambda finding: finding.variable).items():
        rows += under_label(variable, [_summary_tests_row(view, own, measures, footnotes) for own in of_systems])

    columns: list[Column | str] = ["Variable", "System"]
    for measure in measures:
        name = capital(measure_name(measure))
        columns += number_columns(f"{name}: trial level", f"{name}: by chance")
    legend = "“By chance” is the median / 95th percentile of what equal groups would show. * Significant."
    return Table(
        f"{metric_entry(outcome.metric).title}: tests of all groups together",
        [*columns, Column("p", "number"), "Planned effect", "Note"],
        rows,
        notes=[legend, *footnotes.texts],
        name=f"summary tests {outcome.metric}",
        topics=outcome.topics("summary_tests"),
    )


def _summary_tests_row(view: View, finding: Finding, measures: Sequence[str], footnotes: Footnotes) -> list[Cell]:
    """Return one system's row of `summary_tests_table` for one variable."""
    summary_of = {row.measure: row for row in finding.summaries}
    cells: list[Cell] = [view.system_label(finding.system_metric.system)]
    for measure in measures:
        row = summary_of.get(measure)
        if row is None:
            cells += [NO_VALUE, NO_VALUE]
        else:
            by_chance = "" if row.chance_median is None else f"{number(row.chance_median)} / {number(row.chance_p95)}"
            cells += [_margin(row.estimate, (row.trial_lower, row.trial_upper), number), by_chance]
    # The summaries of one variable share the test of whether any group differs.
    tested = min(finding.summaries, key=lambda row: (not row.significant, row.p_value is None))
    return [
        *cells,
        _p_value_cell(tested.p_value, bool(tested.significant)),
        _planned_effect_cell(finding.summaries),
        footnotes.cite(*(row.note for row in finding.summaries)),
    ]


def _margin(estimate: float | None, limits: tuple[float | None, float | None], show: NumberFormat) -> str:
    """Show a trial-level interval as the margin on either side of its estimate or, if it is uneven, by its limits."""
    lower, upper = limits
    if lower is None:
        return ""
    if estimate is not None and upper is not None and math.isclose(estimate - lower, upper - estimate, rel_tol=1e-6):
        return f"±{show(upper - estimate)}"
    return interval(lower, upper, show)


def _p_value_cell(value: float | None, is_significant: bool) -> Cell:
    """Return a p-value, with a star if its gap is significant."""
    return Mark(f"{p_value(value)} *", "bad") if is_significant else p_value(value)


def _planned_effect_cell(gaps: Sequence[DifferentialRow]) -> Cell:
    """Return how some measures of one gap compare with the planned effect, or "" if the plan states none.

    If the measures have different verdicts, each is given.
    """
    judged = [gap for gap in gaps if gap.operational]
    if len({gap.operational for gap in judged}) > 1:
        return "; ".join(f"{measure_name(gap.measure)} {gap.operational}" for gap in judged)
    return mark(judged[0].operational) if judged else ""


def zero_rules_table(view: View, outcome: Outcome) -> Table:
    """Return the table of the highest rate over the geometric mean, under each rule for replacing a rate of 0.

    A geometric mean cannot take a 0, so a *zero rule* puts a small rate in its place, such as one over the trials. The
    table has no rows if every group has errors.
    """
    replaced = []
    for system, metric in outcome.measured:
        of_system = view.rows(view.results.zero_rules, system)
        replaced += [row for row in of_system if row.metric == metric and row.variable in outcome.variables]
    rules = list(dict.fromkeys(row.rule for row in replaced))
    rows = []
    for (system, variable), under_each_rule in grouped(replaced, lambda row: (row.system, row.variable)).items():
        estimates = {row.rule: number(row.estimate) for row in under_each_rule}
        effect = next((row.note for row in under_each_rule if row.rule == view.analysis.zero_rule), None)
        rows.append([view.system_label(system), variable, *(estimates.get(rule, "") for rule in rules), effect or ""])

    titles = []
    for rule in rules:
        titles.append(
            capital(_ZERO_RULE_WORDS.get(rule, rule)) + (" (used)" if rule == view.analysis.zero_rule else "")
        )
    note = (
        "A geometric mean cannot take a zero, so a group without errors is given a small rate in this "
        "summary alone. That rate depends on the group’s number of trials. Where it would be the largest "
        "rate, there is no value."
    )
    return Table(
        f"{metric_entry(outcome.metric).title}: max over geomean under each zero rule",
        ["System", "Variable", *number_columns(*titles), Column("Effect of the rule that is used", "prose")],
        rows,
        [note],
        name=f"zero rules {outcome.metric}",
        topics=[topic("zero_rates", outcome.metric)],
    )


# Each pair of groups


def pairs_table(view: View, outcome: Outcome, only_findings: bool = False) -> Table:
    """Return the table of the difference and the ratio between each two groups, with their tests.

    With `only_findings`, it has a system's variable only if something stood out in it.
    """
    footnotes = Footnotes()
    parts = []
    for key in outcome.measured:
        for variable in outcome.variables:
            if only_findings and outcome.finding(key.system, variable) is None:
                continue
            title, pairs = listed_pairs(view, key, variable)
            if view.system_label(key.system):
                title = f"{key.system}, by {title}"
            parts.append((title, [_pair_row(view, key, variable, pair, footnotes) for pair in pairs]))

    unit = "pp" if is_rate(outcome.metric) else "s"
    columns: list[Column | str] = [
        Column("Higher / lower group", "prose"),
        *number_columns(f"Difference, {unit}", "Trial level", "Ratio", "Trial level", "Could detect", "p"),
        "Planned effect",
        "Note",
    ]
    legend = (
        "* Significant, with p adjusted by Holm’s method. “Could detect” is the smallest gap that the two groups’ "
        "sizes could dependably reveal. The workbook and results.json have every pair, its raw p, and the people who "
        "would settle an inconclusive verdict."
    )
    scope = "the pairs of groups where something stood out" if only_findings else "each pair of groups"
    return Table(
        f"{metric_entry(outcome.metric).title}: {scope}, with {view.confidence_label} intervals",
        columns,
        banded(parts),
        notes=[legend, *footnotes.texts],
        name=f"pairs {outcome.metric}",
        topics=_topics(outcome, only_findings, "gaps", "pairs"),
    )


def _pair_row(view: View, key: SystemMetric, variable: str, pair: GroupPair, footnotes: Footnotes) -> list[Cell]:
    """Return one pair's row of `pairs_table`."""
    cells: list[Cell] = [f"{pair.higher} / {pair.lower}"]
    for measure, show in (("difference", bare_percent if is_rate(key.metric) else number), ("ratio", number)):
        span = pair.span(measure)
        cells += [with_interval(*span, show), _margin(span.estimate, pair.trial_limits(measure), show)]
    gaps = list(pair.rows.values())
    return [
        *cells,
        _detectable_cell(view, key, variable, pair),
        _p_value_cell(pair.tested.p_adjusted, pair.significant),
        _planned_effect_cell(gaps),
        footnotes.cite(*(gap.note for gap in gaps)),
    ]


def _detectable_cell(view: View, key: SystemMetric, variable: str, pair: GroupPair) -> str:
    """Return the smallest gap that a pair could reveal, as a ratio or else as a difference. It is "" if unknown."""
    for row in view.detectable(key, variable):
        if {row.group, row.versus} == {pair.higher, pair.lower}:
            if row.difference is None:
                return "none"
            return (
                value_format(key.metric, "difference")(row.difference) if row.ratio is None else f"×{number(row.ratio)}"
            )
    return ""
