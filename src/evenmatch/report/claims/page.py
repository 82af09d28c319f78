"""Every claim of an evaluation's first page."""

from collections.abc import Sequence
from dataclasses import dataclass

from evenmatch.catalogue.reasons import Reason
from evenmatch.report.claims import decisions, explanations
from evenmatch.report.claims.gaps import Finding, Findings, all_findings, ranked
from evenmatch.report.claims.left_out import Outlier, outliers, why_wide
from evenmatch.report.claims.misread import Sign, signs
from evenmatch.report.view import MISSING, Outcome, View, grouped
from evenmatch.report.wording import is_rate
from evenmatch.result.explain import SubgroupRow


@dataclass(frozen=True)
class Claims:
    signs: Sequence[Sign]
    outcomes: Sequence[Findings]
    uneven: Sequence[Findings]
    """The outcomes with a significant gap, most pressing first."""
    outliers: Sequence[Outlier]
    through_left_out: Sequence[Finding]
    """Variables whose only gap lies between the compared groups and the others."""
    withheld: dict[Reason, list[tuple[str, str]]]
    """Each variable and group that some outcome does not compare, by the reason."""
    wide: dict[Reason, list[Outcome]]
    """The overall rates whose interval spans nearly everything, by the reason."""
    confounding: Sequence[explanations.Confounding]
    adjusted: Sequence[explanations.AdjustedGap]
    levels: Sequence[explanations.WorstLevel]
    alarms: Sequence[explanations.Alarm]
    leads: Sequence[SubgroupRow]
    criteria: Sequence[decisions.Judgement]
    advice: Sequence[decisions.Advice]


def _outliers(view: View, findings: Sequence[Finding]) -> list[Outlier]:
    """The widest first. People who are left out of several variables are named once."""
    found = (outlier for one in findings for outlier in outliers(view, one.outcome, one.variable))
    same = grouped(found, lambda one: (one.outcome, one.group == MISSING, one.value.subjects, one.value.estimate))
    return sorted((rows[0] for rows in same.values()), key=lambda one: one.others / (one.value.estimate or 1))


def claims_of(view: View) -> Claims:
    outcomes = all_findings(view)
    findings = [finding for one in outcomes for finding in one.by_variable]
    took_part = {(one.variable, group) for one in findings for group, value in one.groups.items() if value.trials}
    withheld: dict[Reason, dict[tuple[str, str], None]] = {}
    for finding in findings:
        for group, value in finding.groups.items():
            empty = not value.trials and (group == MISSING or (finding.variable, group) not in took_part)
            if value.withheld and value.reason and not empty:
                withheld.setdefault(value.reason, {})[finding.variable, group] = None
    wide: dict[Reason, list[Outcome]] = {}
    for one in outcomes:
        if one.overall and is_rate(one.outcome.metric) and (reason := why_wide(one.overall)):
            wide.setdefault(reason, []).append(one.outcome)
    return Claims(
        signs=signs(view),
        outcomes=outcomes,
        uneven=ranked(view, outcomes),
        outliers=_outliers(view, findings),
        through_left_out=[one for one in findings if one.through_left_out and not one.significant],
        withheld={reason: list(groups) for reason, groups in withheld.items()},
        wide=wide,
        confounding=explanations.confounding(view),
        adjusted=explanations.adjusted_gaps(view),
        levels=explanations.worst_levels(view),
        alarms=explanations.alarms(view),
        leads=list(explanations.subgroup_leads(view, findings)),
        criteria=decisions.judgements(view),
        advice=list(decisions.advice(view)),
    )
