"""Making the table `findings`: everything that stood out is gathered, and given its standing and its rank.

The rule is in `standing.py`. A `Finding` is what the tests say of one metric of one system by one variable. A *hidden*
gap shows only in like conditions, an *outlier* is a group that is too thin to compare and stands out all the same, and
a *subgroup* is a combination of attributes that a search picked.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from evenmatch.catalogue.metrics import metric_entry
from evenmatch.findings.confounding import HiddenGap, conditions_going_with, find_hidden_gaps, is_deciding
from evenmatch.findings.gaps import Finding
from evenmatch.findings.index import ResultIndex, SystemMetric
from evenmatch.findings.metric_kinds import original_of
from evenmatch.findings.metrics import MetricFindings, find_in_metric, reported_metrics
from evenmatch.findings.repeats import explaining_part
from evenmatch.findings.standing import Candidate, PageLevels, ranked, standing_of
from evenmatch.findings.suspects import WITHOUT_SUSPECTS, is_lost_without_suspects
from evenmatch.findings.vendors import verdict_rows
from evenmatch.result.base import grouped, joined
from evenmatch.result.explain import SubgroupRow
from evenmatch.result.findings import FindingRow, Standing
from evenmatch.result.model import Results


def add_findings(results: Results) -> None:
    """Fill a result's tables `findings` and `verdicts` in place, unless it was stored with them."""
    if not results.verdicts:
        results.verdicts = verdict_rows(results)
    if not results.has_findings:
        results.findings = findings_of(results)


def findings_of(results: Results) -> list[FindingRow]:
    """Work out the rows of the table `findings` from a result's other tables."""
    index = ResultIndex(results)
    levels = PageLevels(index)
    return finding_rows(index, examine_metrics(index, levels), levels)


def examine_metrics(index: ResultIndex, levels: PageLevels) -> list[MetricFindings]:
    """Return what the tests say of every metric of every system."""
    # A comparison of earlier results is about the systems, and reports no gaps within any one of them.
    if index.results.provenance.kind != "evaluation":
        return []
    metrics = []
    for system_metric in index.system_metrics:
        metric = find_in_metric(index, system_metric, levels.of(system_metric.metric))
        by_variable = [
            replace(finding, explained_by=explaining_part(index, finding, metric.by_variable))
            for finding in metric.by_variable
        ]
        metrics.append(replace(metric, by_variable=by_variable))
    return metrics


def finding_rows(index: ResultIndex, every_metric: Sequence[MetricFindings], levels: PageLevels) -> list[FindingRow]:
    """Return the rows of the table in the order of their ranks, with the firmest for each metric and variable."""
    metrics = reported_metrics(every_metric)
    findings = [finding for metric in metrics for finding in metric.by_variable]
    gaps = {(finding.system_metric, finding.variable): finding for finding in findings if finding.significant}
    candidates = [_gap_candidate(index, gap, _repeated_gaps(gap, gaps)) for gap in gaps.values()]
    candidates += [_hidden_candidate(index, gap, levels) for gap in find_hidden_gaps(index)]
    candidates += _thin_group_candidates(metrics)
    for subgroup in subgroup_leads(index):
        system_metric = SystemMetric(subgroup.system, subgroup.metric)
        note = "A search picked this subgroup, so its rate overstates."
        row = _row(system_metric, subgroup.variables, "lead", group=subgroup.description, basis="subgroup", note=note)
        candidates.append(Candidate(row, is_second_hand=True))

    by_key = grouped(candidates, lambda candidate: (candidate.row.system, candidate.row.metric, candidate.row.variable))
    kept = [min(alike, key=lambda candidate: candidate.row.standing == "lead") for alike in by_key.values()]
    return ranked(index, kept)


def subgroup_leads(index: ResultIndex) -> list[SubgroupRow]:
    """Return each metric's top subgroup if it is significant.

    A near-copy of FNMR or FMR would be one more search of the same errors, so it counts only if the plan names it.
    """
    leads = []
    for row in index.results.subgroups:
        counts = original_of(row.metric) == row.metric or row.metric in index.named_metrics
        if counts and row.rank == 1 and row.significant:
            leads.append(row)
    return leads


def _row(system_metric: SystemMetric, variable: str, standing: Standing, **columns: Any) -> FindingRow:
    """Return a row that has no rank yet."""
    system, metric = system_metric
    return FindingRow(system=system, variable=variable, metric=metric, standing=standing, rank=0, **columns)


def _repeated_gaps(gap: Finding, gaps: dict[tuple[SystemMetric, str], Finding]) -> list[Finding]:
    """Return the gaps that this one says again: that of the part which explains it, and that of its original rate."""
    system, metric = gap.system_metric
    repeated = []
    if gap.explained_by:
        repeated.append(gaps[gap.system_metric, gap.explained_by])
    original = gaps.get((SystemMetric(system, original_of(metric)), gap.variable))
    if original is not None and original is not gap and original.worst == gap.worst:
        repeated.append(original)
    return repeated


def _gap_candidate(index: ResultIndex, gap: Finding, repeated: Sequence[Finding]) -> Candidate:
    """Return the candidate for a gap that is significant within its variable.

    If a deciding check was not run for it, but was lost by one of the `repeated` gaps that it only says again, it is
    lost here too. Otherwise a confounded gap could come back as an established one under another name.
    """
    adjusted_for = {remaining.by for remaining in gap.remaining_gaps}
    lost = list(gap.lost_conditions)
    for other in repeated:
        lost += [by for by in other.lost_conditions if by not in adjusted_for and by not in lost]
    checks_without_suspects = [check for check in gap.checks if check.check == WITHOUT_SUSPECTS]
    rests_on_suspects = is_lost_without_suspects(
        checks_without_suspects or [check for other in repeated for check in other.checks]
    )
    standing = standing_of(gap.passes_level, [*lost, WITHOUT_SUSPECTS] if rests_on_suspects else lost)
    versus = gap.leading_pair.lower if gap.leading_pair and gap.worst else None
    unchecked = not set(gap.unadjusted_confounders) <= set(lost)
    row = _row(
        gap.system_metric,
        gap.variable,
        standing,
        group=gap.worst,
        versus=versus,
        unchecked=unchecked,
        rests_on_suspects=rests_on_suspects,
        note=_note(gap, lost, rests_on_suspects),
    )
    return Candidate(
        row,
        is_overruled=gap.overruled_by is not None,
        is_second_hand=gap.explained_by is not None or gap.worst is None,
        other_checks_lost=sum(not check.survives and not is_deciding(index, check) for check in gap.checks),
        lower_limit=gap.lower_limit,
    )


def _note(gap: Finding, lost: Sequence[str], rests_on_suspects: bool) -> str | None:
    """Return what else differed between a gap's groups, and which checks it lost or was not put to."""
    sentences = []
    if not gap.passes_level:
        sentences.append("It is significant within its variable, but not once all the study's tests are counted.")
    if rests_on_suspects:
        sentences.append("It does not survive without the suspect identities.")
    if gap.differed_in:
        sentences.append(f"The groups also differ in {', '.join(gap.differed_in)}.")
    without_overlap = [remaining.by for remaining in gap.remaining_gaps if remaining.span.lower is None]
    not_surviving = [remaining.by for remaining in gap.remaining_gaps if not remaining.persists]
    for by in dict.fromkeys([*lost, *not_surviving]):
        if by in without_overlap:
            sentences.append(f"The groups have no common strata of {by}.")
        else:
            sentences.append(f"It does not survive the adjustment for {by}.")
    if not_run := [confounder for confounder in gap.unadjusted_confounders if confounder not in lost]:
        sentences.append(f"The adjustment for {', '.join(not_run)} was not run.")
    elif not gap.checks:
        sentences.append("The checks of robustness were not run.")
    elif not rests_on_suspects and all(check.check != WITHOUT_SUSPECTS for check in gap.checks):
        sentences.append("It was not checked for suspect identities.")
    if gap.passed_over:
        pair, conditions = gap.passed_over
        cause = ", ".join(conditions) or "suspect identities"
        sentences.append(f"Group {pair.higher} fared worse still, but that is confounded with {cause}.")
    if gap.explained_by:
        sentences.append(f"It repeats the gap by {gap.explained_by}.")
    if gap.overruled_by:
        sentences.append(f"The {metric_entry(gap.overruled_by).name} does not bear out which group is served worst.")
    return joined(*sentences)


def _hidden_candidate(index: ResultIndex, gap: HiddenGap, levels: PageLevels) -> Candidate:
    """Return the candidate for a gap that shows only in like conditions.

    It is a lead, unless the plan asked for the adjustment and that holds equal every condition that the variable goes
    with. It must then meet the same bar as any other gap.
    """
    conditions = conditions_going_with(index, gap.system_metric.system, gap.variable)
    standing: Standing = "lead"
    if gap.planned and set(conditions) <= set(index.results.parts_of(gap.by)):
        standing = standing_of(gap.p_adjusted < levels.in_like_conditions(), lost_checks=())
    row = _row(
        gap.system_metric,
        gap.variable,
        standing,
        group=gap.higher,
        versus=gap.lower,
        basis="like_conditions",
        by=gap.by,
        note=f"It shows only after the adjustment for {gap.by}.",
    )
    return Candidate(row, lower_limit=gap.ratio.lower or 0.0)


def _thin_group_candidates(metrics: Sequence[MetricFindings]) -> Iterator[Candidate]:
    """Yield a lead for each outlier, and for each variable whose only gap is to the groups that enter no comparison."""
    for metric in metrics:
        for outlier in metric.outliers:
            note = "This group enters no comparison, and its figure is far above the rest."
            row = _row(
                metric.system_metric, outlier.variable, "lead", group=outlier.group, basis="thin_group", note=note
            )
            yield Candidate(row, lower_limit=(outlier.value.lower or 0.0) / outlier.others if outlier.others else 0.0)
        for finding in metric.by_variable:
            if finding.rests_on_withheld_groups:
                note = "The only gap lies between the groups that were compared and those that were not."
                row = _row(metric.system_metric, finding.variable, "lead", basis="thin_group", note=note)
                yield Candidate(row, is_second_hand=True)
