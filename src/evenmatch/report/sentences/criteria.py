"""Sentences on acceptance criteria and conformance in the terms of the tables. `grounds.py` has a buyer's words.

- `view` holds the result's tables (`view.results`), look-ups into them, and what was concluded from them
  (`view.findings`).
- A *metric* is what is measured for each group, such as FNMR. A *measure* is a way to compare the groups' values, such
  as the ratio or the Gini.
- A criterion either limits a figure, or makes a demand on the study itself (`rule.condition`).
- A `CriterionVerdict` is one criterion applied to one system.
"""

from collections.abc import Sequence

from evenmatch.catalogue.measures import MEASURES
from evenmatch.catalogue.metrics import metric_entry
from evenmatch.catalogue.outcomes import SPECIES
from evenmatch.findings.criteria import AcceptanceRule, CriterionVerdict
from evenmatch.findings.metric_kinds import is_duration, is_rate
from evenmatch.plan.labels import MISSING
from evenmatch.report.view import View
from evenmatch.report.wording import (
    listed,
    measure_name,
    paragraph,
    percent,
    stated,
    stated_percent,
    with_interval,
)
from evenmatch.result.verdicts import CriterionRow

CONDITION_WORDS = {
    "one_threshold": "one threshold for everyone",
    "kinds": "the required kinds of variable are studied",
    "gallery_share": "a test gallery near the operational size",
}
"""The demands that a criterion can make on the study itself, by their codes."""


def rule_words(rule: AcceptanceRule) -> str:
    """Say what a criterion demands, such as "FNMR at most 3%"."""
    words = CONDITION_WORDS[rule.condition] if rule.condition else _limit_words(rule)
    return f"{words} (recommended)" if rule.level == "should" else words


def _limit_words(rule: AcceptanceRule) -> str:
    """Say what a criterion that limits a figure demands, such as "no group’s FNMR over 2 times another’s"."""
    metric = metric_entry(rule.metric)
    limit = limit_with_unit(rule)
    match rule.measure:
        case "rate":
            return f"{metric.label} at most {limit}"
        case "difference":
            return f"no two groups’ {metric.short} more than {limit} apart"
        case "ratio":
            return f"no group’s {metric.short} over {limit} times another’s"
        case "ratio_to_overall":
            # Where a trial has two people, as in FMR, this ratio's divisor leaves out the pairs from different groups.
            overall = "that of all same-group pairs" if metric.has_two_people else "overall"
            return f"no group’s {metric.short} over {limit} times {overall}"
        case "ratio_to_all_trials":
            return f"no group’s {metric.short} over {limit} times that of all trials"
        case "ratio_to_system":
            return f"{metric.short} at most {limit} times that of “{rule.versus_system}”"
    return f"{measure_name(rule.measure)} of {metric.short} at most {limit}"


def limit_with_unit(rule: AcceptanceRule) -> str:
    """Show a criterion's limit: a rate in percent, a gap between rates per 10,000, and a duration in seconds."""
    measure = MEASURES[rule.measure]
    if measure.in_metric_units and is_rate(rule.metric):
        is_the_rate_itself = measure.computed_from == "value"
        return stated_percent(rule.limit) if is_the_rate_itself else f"{stated(rule.limit * 10_000)} per 10,000"
    if measure.in_metric_units and is_duration(rule.metric):
        return f"{stated(rule.limit)} s"
    return stated(rule.limit)


def each_words(conditions: Sequence[str]) -> str:
    """Return the words that follow a criterion which holds at each level of some conditions, or "" with none."""
    names = ["species of attack" if name == SPECIES else name for name in conditions]
    return f", and for each {' and each '.join(names)}" if names else ""


def rule_and_scope(criterion: CriterionVerdict) -> str:
    """Say what a criterion demands and, if it covers only part of the study, which part."""
    words = rule_words(criterion.rule)
    if criterion.is_partial and criterion.variables:
        words += f", by {listed(criterion.variables, most=4)}"
    elif criterion.is_partial:
        words += ", for everyone together"
    return words + each_words(criterion.conditions)


def refusals_beside(criterion: CriterionVerdict) -> str:
    """Give the rates that stand beside a verdict on FNMR because they count what it leaves out, or "" with none."""
    sentences = []
    if criterion.guard:
        rate = percent(criterion.guard.estimate)
        sentences.append(f"With the comparisons that gave no score counted, everyone’s FNMR is {rate}.")
    if criterion.frr:
        rate = with_interval(criterion.frr.estimate, criterion.frr.lower, criterion.frr.upper, percent)
        sentences.append(f"FNMR leaves out attempts that reached no comparison: the FRR per transaction is {rate}.")
    return paragraph(*sentences)


def level_words(row: CriterionRow) -> str:
    """Name the level of a condition that a result is about, such as "phone “A”". It is "" for all the trials."""
    if row.by is None:
        return ""
    condition = "species" if row.by == SPECIES else row.by
    if row.by_level is None:
        return f"each {condition}"
    if row.by_level == MISSING:
        return f"an unknown {condition}"
    return f"{condition} “{row.by_level}”"


def conformance_sentence(view: View) -> str:
    """Count the standard's mandatory requirements by their status."""
    counts = view.findings.requirement_counts
    return (
        f"Of {counts.total()} “shall” requirements that apply: {counts['met']} met, {counts['declared']} "
        f"declared by the tester, {counts['deviation']} disclosed as deviations, {counts['unmet']} unmet."
    )
