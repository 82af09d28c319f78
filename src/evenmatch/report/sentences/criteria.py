"""Sentences on verdicts: what each acceptance criterion demands, what its verdict rests on, and conformance.

- `view` holds the result's tables (`view.results`), look-ups into them, and what was concluded from them
  (`view.findings`).
- A *metric* is what is measured for each group, such as FNMR. A *measure* is a way to compare the groups' values, such
  as the ratio or the Gini.
- A *crude* figure is as it was measured. An *adjusted* figure, or one *in like conditions*, is standardised so that
  every group has the same mix of some condition or other variable, such as the site.
- A criterion either limits a figure, or makes a demand on the study itself (`rule.condition`).
- A criterion covers several *results* (`CriterionRow`), such as each group's FNMR. A result passes if its whole
  interval is within the limit, fails if it is wholly beyond it, and is otherwise inconclusive, or *not settled*.
- A `CriterionVerdict` is one criterion applied to one system. Its verdict is the worst of its results' verdicts, and
  its `deciding` result is the highest of those that have that verdict.
"""

from collections import Counter
from collections.abc import Sequence

from evenmatch.catalogue.measures import MEASURES
from evenmatch.catalogue.metrics import metric_entry
from evenmatch.catalogue.outcomes import SPECIES
from evenmatch.catalogue.reasons import REASONS, Reason
from evenmatch.findings.criteria import AcceptanceRule, CriterionVerdict, higher_first
from evenmatch.findings.index import adjustment_of, seen_from
from evenmatch.findings.metric_kinds import is_duration, is_rate
from evenmatch.report.sentences.explanations import at_same
from evenmatch.report.view import View
from evenmatch.report.wording import (
    capital,
    counted,
    listed,
    measure_name,
    paragraph,
    people,
    percent,
    quoted,
    stated,
    stated_percent,
    value_format,
    with_interval,
)
from evenmatch.result.base import MISSING
from evenmatch.result.refusals import stages_in_words
from evenmatch.result.verdicts import CriterionRow

_CONDITION_WORDS = {
    "one_threshold": "one threshold for everyone",
    "kinds": "the required kinds of variable are studied",
    "gallery_share": "a test gallery near the operational size",
}
"""The demands that a criterion can make on the study itself, by their codes."""
_VERDICT_WORDS = {"fail": "failed", "inconclusive": "not settled", "pass": "passed"}


def rule_words(rule: AcceptanceRule) -> str:
    """Say what a criterion demands, such as "FNMR at most 3%"."""
    words = _CONDITION_WORDS[rule.condition] if rule.condition else _limit_words(rule)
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


def verdict_grounds(view: View, criterion: CriterionVerdict) -> str:
    """Say what a verdict rests on. The text is empty for a pass that needs no caveat.

    For a demand on the study that does not pass, the text is the note that the analysis left on it.
    """
    if criterion.rule.condition:
        return "" if criterion.verdict == "pass" else criterion.deciding.note or ""
    if criterion.verdict == "pass":
        grounds = _caveats_of_pass(criterion)
    elif criterion.verdict == "inconclusive":
        grounds = _why_inconclusive(criterion)
    else:
        grounds = _why_failed(view, criterion)
    return paragraph(grounds, refusals_beside(criterion))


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


def _whose_result(row: CriterionRow) -> str:
    """Name whom a result is about: a group, one group over another, all the groups of a variable, or everyone.

    The level of a condition follows, if the result has one.
    """
    groups = [f"“{group}”" for group in higher_first(row).groups]
    if groups:
        whose = f"{' over '.join(groups)} ({row.variable})"
    elif row.variable:
        whose = f"the groups by {row.variable}"
    else:
        return level_words(row) or "everyone"
    return f"{whose} with {level_words(row)}" if row.by else whose


def _whose_results(rows: Sequence[CriterionRow]) -> str:
    """List whom several results are about, each once."""
    return listed(list(dict.fromkeys(_whose_result(row) for row in rows)), most=3)


def _caveats_of_pass(criterion: CriterionVerdict) -> str:
    """Say what a pass does not show: the people whom it does not cover, and the comparisons that it did not test.

    A group `cannot_fail` if it has so many of the trials that its ratio to the overall rate cannot reach the limit.
    """
    sentences = []
    if criterion.untested_groups:
        sentences.append(f"This leaves out {quoted(criterion.untested_groups, most=3)}, with no such trials.")
    if criterion.often_missing and all(row.group != MISSING for row in criterion.rows):
        sentences.append(
            f"It says nothing of those with no value for {listed(criterion.often_missing, most=3, joiner='or')}."
        )
    if criterion.cannot_fail:
        groups = [_whose_result(row) for row in criterion.cannot_fail]
        sentences.append(f"With so many of the trials, {listed(groups, most=3)} could not have failed.")
    if criterion.baseline_only:
        variables = listed(criterion.baseline_only, most=3)
        sentences.append(f"By {variables}, groups were compared with one baseline and not with each other.")
    return paragraph(*sentences)


def _why_inconclusive(criterion: CriterionVerdict) -> str:
    """Give each reason why a criterion is not settled, with the groups that it holds for."""
    clauses = []
    for reason, rows in criterion.unsettled.items():
        if reason is None:  # Nothing is wrong with these results, except that their intervals include the limit.
            clauses.append(_includes_limit_clause(rows, is_only_reason=len(criterion.unsettled) == 1))
        elif reason == "not_measured" and criterion.lacking_stages:
            stages = stages_in_words(criterion.lacking_stages)
            clauses.append(f"failures at {stages} were not measured for this system, as they were for another")
        else:
            clauses.append(_reason_clause(reason, rows))
    sentence = f"Not settled, because {'; '.join(clauses)}."
    if "suppressed" in criterion.unsettled:
        return f"{sentence} A suppressed result may fail."
    return sentence


def _includes_limit_clause(rows: Sequence[CriterionRow], is_only_reason: bool) -> str:
    """Say whose intervals include the limit, and how many more people would settle the criterion if that is known."""
    clause = f"the interval includes the limit for {_whose_results(rows)}"
    # If the criterion is also unsettled for another reason, more people might not settle it.
    if not is_only_reason or not all(row.more_subjects for row in rows):
        return clause
    neediest = max(rows, key=lambda row: row.more_subjects or 0)
    where = "in each group" if neediest.variable else "in all"
    return f"{clause} (about {people(neediest.more_subjects or 0)} more {where} would settle it)"


def _reason_clause(reason: Reason, rows: Sequence[CriterionRow]) -> str:
    """Give one reason why some results have no verdict, with the groups and variables that it holds for.

    None are named for results that were not measured, or were suppressed from a copy for publishing.
    """
    if reason == "not_measured" and all(row.by for row in rows):
        return f"{REASONS[reason]} for {_whose_results(rows)}"
    if reason == "no_level":
        return f"some trials have {_whose_results(rows)}"
    if reason == "not_measured" and rows[0].versus_system:
        return "the data do not give this metric alike for both systems"
    if reason in ("suppressed", "not_measured", "other_threshold"):
        return REASONS[reason]
    if reason in ("unscored", "baseline_refused"):
        return f"{REASONS[reason]}, for {_whose_results(rows)}"
    places = []
    of_groups = [row for row in rows if row.group or (row.by and not row.variable)]
    if of_groups:
        places.append(f"for {_whose_results(of_groups)}")
    variables = list(dict.fromkeys(row.variable for row in rows if row.variable and not row.group))
    if variables:
        preposition = "by" if reason == "too_few_groups" else "in some group by"
        places.append(f"{preposition} {listed(variables, most=3)}")
    return paragraph(REASONS[reason], " and ".join(places))


def _why_failed(view: View, criterion: CriterionVerdict) -> str:
    """Give the highest result that fails, what it is in like conditions, and how many others are not settled."""
    row = criterion.deciding
    value = with_interval(*higher_first(row).span, value_format(row.metric, row.measure))
    failures = sum(1 for result in criterion.rows if result.verdict == "fail")
    among = f", the highest of {failures:,} results that fail" if failures > 1 else ""
    opening = f"It is {value} for {_whose_result(row)}{among}."
    if row.versus_system:
        opening = _worse_than_baseline(row, among)
    failing = [result for result in criterion.rows if result.verdict == "fail"]
    if row.lower is None and row.upper is None:  # A public edition has no figures by level.
        opening = f"It fails for {_whose_results(failing)}."
    sentences = [opening, _failure_in_like_conditions(view, criterion)]
    if criterion.suspects_check:
        sentences.append("Without the suspect identities it does not fail, so check those first.")
    levels = list(dict.fromkeys(level_words(result) for result in failing if result.by))
    if row.lower is not None and set(levels) - {level_words(row)}:
        sentences.append(f"It fails with {listed(levels, most=4)}.")
    unsettled = sum(len(rows) for rows in criterion.unsettled.values())
    if unsettled:
        sentences.append(f"Not settled: {counted(unsettled, 'other result')}.")
    return paragraph(*sentences)


def _worse_than_baseline(row: CriterionRow, among: str) -> str:
    """Say how many times another system's rate a failed result is. `among` says how many others fail."""
    show = value_format(row.metric, row.measure)
    times = f"at least {show(row.lower)}" if row.estimate is None else with_interval(*higher_first(row).span, show)
    return (
        f"{metric_entry(row.metric).short} of “{row.system}” is {times} times that of “{row.versus_system}” for "
        f"{_whose_result(row)}{among}; at most {stated(row.limit)} is allowed."
    )


def _failure_in_like_conditions(view: View, criterion: CriterionVerdict) -> str:
    """Give the adjusted figure of the result that fails a criterion, or "" if it was not adjusted.

    If the adjusted figure no longer fails, the sentence says that the verdict rests on the crude one.
    """
    check = criterion.adjusted_check
    if check is None:
        return ""
    row = criterion.deciding
    groups = higher_first(row).groups
    # The adjusted figure takes the two groups in the same order as the crude one.
    span = seen_from(groups[0] if groups else None, check)
    value = with_interval(*span, value_format(row.metric, row.measure))
    held_equal = adjustment_of(check) or ""  # Such as "site". An adjusted check always has one.
    sentence = f"{capital(at_same(view, held_equal))} it is {value}"
    return f"{sentence}." if check.survives else f"{sentence}; the verdict rests on the crude figure."


def criteria_sentence(criteria: Sequence[CriterionVerdict]) -> str:
    """Count the verdicts on the mandatory criteria, each criterion once for each system. With none, return ""."""
    verdicts: Counter[str] = Counter(criterion.verdict for criterion in criteria if criterion.rule.level == "shall")
    counts = [f"{verdicts[verdict]:,} {words}" for verdict, words in _VERDICT_WORDS.items() if verdicts[verdict]]
    return f"Criteria: {', '.join(counts)}." if counts else ""


def conformance_sentence(view: View) -> str:
    """Count the standard's mandatory requirements by their status."""
    counts = view.findings.requirement_counts
    return (
        f"Of {counts.total()} “shall” requirements that apply: {counts['met']} met, {counts['declared']} "
        f"declared by the tester, {counts['deviation']} disclosed as deviations, {counts['unmet']} unmet."
    )
