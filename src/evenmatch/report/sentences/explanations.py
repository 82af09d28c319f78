"""Sentences that help to explain a gap between groups: its confounders, its adjusted size, and where and when it arose.

None of them says that one thing causes another. A variable that is confounded with something is said to *go with* it.

- `view` holds the result's tables (`view.results`), look-ups into them, and what was concluded from them
  (`view.findings`). `view.confidence_label` is the confidence level as text, such as "95%".
- A *crude* figure is as it was measured. An *adjusted* figure, or one *in like conditions*, is standardised so that
  every group has the same mix of some condition or other variable, such as the site.
- A *condition* is a circumstance of the trials, such as the site, and its *levels* are its values.
- An *alarm* is raised in a period in which a rate, or the ratio of two groups' rates, is worse than in the earlier
  periods by more than chance explains.
- A `Finding` is what the tests say of one metric of one system by one demographic variable.
- A `RemainingGap` is a significant gap after one adjustment, and `by` names what that adjustment holds equal.
- A `ChangeRow` is a rate in one period over the same rate in all earlier periods. With `versus` set, it is the change
  in the ratio of two groups' rates.
"""

from collections.abc import Sequence

from evenmatch.catalogue.measures import MEASURES
from evenmatch.catalogue.metrics import metric_entry
from evenmatch.catalogue.outcomes import SPECIES
from evenmatch.findings.conditions import Alarm, WorstLevel
from evenmatch.findings.confounding import HiddenGap, RemainingGap
from evenmatch.findings.gaps import Finding
from evenmatch.findings.index import span_of
from evenmatch.report.view import View
from evenmatch.report.wording import (
    capital,
    interval,
    lay_value,
    listed,
    measure_name,
    number,
    paragraph,
    people,
    per_10000,
    value_format,
)
from evenmatch.result.base import Span
from evenmatch.result.explain import ChangeRow, SubgroupRow

REMAINDER_WORDS = {
    "reversed": "reversed",
    "still_there": "still there",
    "smaller": "still there, but smaller",
    "mostly_accounted_for": "mostly accounted for",
    "cannot_tell": "these data cannot tell",
}
"""What is left of a gap in like conditions, by its code in the tables."""
WEAKLY_SHOWN = "only weakly shown"
"""What is said of an adjusted gap whose interval excludes no gap, but which fails the test that it needs to survive."""
ADJUSTING_CAVEAT = "Adjusting for something that the group affects, such as image quality, can hide a real gap."
_MOST_ADJUSTMENTS = 2
_MOST_PLACES = 2


def at_same(view: View, by: str) -> str:
    """Say what an adjustment holds equal, such as "at the same site" or "among people of the same sex".

    `by` is one name, or several joined by "+". The second wording is used if all are categorical demographic variables.
    """
    names = view.results.parts_of(by)
    variables = view.plan.variables if view.plan else {}
    of_people = {name for name, spec in variables.items() if not (spec.continuous or spec.is_circumstance(name))}
    if of_people.issuperset(names):
        return f"among people of the same {listed(names)}"
    return f"at the same {listed(names)}"


def remainder_words(remaining: RemainingGap) -> str:
    """Say in a few words what an adjustment leaves of a gap."""
    return WEAKLY_SHOWN if remaining.is_marginal else REMAINDER_WORDS[remaining.remainder]


def _ratio_phrase(view: View, ratio: Span) -> str:
    """Give a ratio with its interval, such as "2.00 times (95% interval 1.50 to 2.70)", or the interval alone."""
    limits = f"{view.confidence_label} interval {interval(ratio.lower, ratio.upper)}"
    if ratio.estimate is None:
        return f"a ratio with a {limits}"
    return f"{number(ratio.estimate)} times ({limits})"


def remaining_gap_sentence(view: View, finding: Finding, remaining: RemainingGap) -> str:
    """Say what one adjustment leaves of a finding's gap, with the adjusted figure.

    An adjusted gap without an interval could not be estimated, because the groups hardly overlap in what is held equal.
    """
    span = remaining.span
    if span.lower is None:
        held_equal = listed(remaining.held_equal)
        return (
            f"These data cannot tell {finding.variable} from {held_equal}: too few people of "
            f"different groups have the same {held_equal}."
        )

    measure = MEASURES[remaining.measure]
    is_summary = measure.computed_from == "summary"  # One figure for all the groups, such as the Gini.
    if is_summary or measure.in_metric_units:  # A difference is in the metric's units, and a ratio is not.
        show = value_format(finding.system_metric.metric, remaining.measure)
        limits = interval(span.lower, span.upper, show)
        name = "unevenness" if is_summary else measure_name(remaining.measure)
        figure = f"{name} {show(span.estimate)} ({view.confidence_label} interval {limits})"
    else:
        figure = _ratio_phrase(view, span)

    opening = capital(at_same(view, remaining.by))
    if remaining.is_marginal:
        return f"{opening}, the gap is {WEAKLY_SHOWN}: {figure}. To survive, it must pass a stricter test than that."
    if remaining.remainder == "cannot_tell":
        if remaining.is_below_crude:
            return f"{opening}, the gap is smaller, and these data cannot tell whether any is left: {figure}."
        return f"{opening}, these data cannot tell what is left of the gap: {figure}."
    sentence = f"{opening}, the gap is {REMAINDER_WORDS[remaining.remainder]}: {figure}."
    # The leading pair is the two groups of the crude gap, and `lower` names the one with the lower crude value.
    if remaining.remainder == "reversed" and finding.leading_pair:
        return f"{sentence} Like for like, it is “{finding.leading_pair.lower}” that fares worse."
    return sentence


def what_else_differed(view: View, finding: Finding) -> list[str]:
    """Return what else a finding's groups differ in, starting with the conditions that may account for its gap.

    An intersection that only repeats one of its variables differs in whatever that variable does.
    """
    names = [name for by in finding.lost_conditions for name in view.results.parts_of(by)]
    names += finding.differed_in
    for other in view.findings.of(finding.system_metric).by_variable:
        if other.variable == finding.explained_by:
            names += what_else_differed(view, other)
    return list(dict.fromkeys(names))


def who_differed(view: View, finding: Finding) -> str:
    """Return "the groups", or "some groups" where a public edition cannot tell which of several differed."""
    has_others = finding.suppressed or len(finding.groups) > 2
    return "some groups" if view.public and has_others and not finding.is_confounded else "the groups"


def passed_over_sentence(view: View, finding: Finding) -> str:
    """Tell of a group that fared worse than the one that a finding names, if something else may explain that."""
    if finding.passed_over is None:
        return ""
    pair, lost = finding.passed_over
    ratio = pair.span("ratio").estimate
    size = f", with {number(ratio, 2)} times the figure of “{pair.lower}”" if ratio else ""
    conditions = dict.fromkeys(name for by in lost for name in view.results.parts_of(by))
    cause = listed(list(conditions)) or "suspect identities"
    return f"Group “{pair.higher}” fared worse still{size}, but that gap is confounded with {cause}."


def confounding_beside(view: View, finding: Finding) -> str:
    """Return the sentences that stand beside a finding: its variable's confounders, and its gap after adjustment."""
    sentences = []
    if finding.confounders:
        goes_with = f"In these data {finding.variable} goes with {listed(finding.confounders, most=4)}"
        if finding.remaining_gaps:
            sentences.append(f"{goes_with}.")
        else:
            pronoun = "that" if len(finding.confounders) == 1 else "those"
            sentences.append(f"{goes_with}, so the gap may belong to {pronoun} instead.")
        if view.public and finding.row and finding.row.unchecked:
            sentences.append("That was not checked." if len(finding.confounders) == 1 else "Not all were checked.")
    adjustments = finding.remaining_gaps[:_MOST_ADJUSTMENTS]
    if adjustments and len(adjustments[0].held_equal) > 1:
        adjustments = adjustments[:1]  # Adjusting for several things at once makes the single adjustments needless.
    sentences += [remaining_gap_sentence(view, finding, remaining) for remaining in adjustments]
    return paragraph(*sentences)


def other_confounding(view: View, findings_shown: Sequence[Finding]) -> str:
    """Say which things are confounded in the data, except pairs with the variable of one of `findings_shown`."""
    variables_shown = {finding.variable for finding in findings_shown}
    pairs = [
        f"{row.variable} goes with {row.factor}"
        for row in view.findings.confounding
        if row.variable not in variables_shown and row.factor not in variables_shown
    ]
    if not pairs:
        return ""
    sentence = f"In these data {listed(pairs, most=4)}. A gap by one may belong to the other, or be hidden by it."
    if view.findings.adjusting_would_help:
        return f"{sentence} The tester can ask for a comparison of like with like."
    return sentence


def hidden_gap_sentences(view: View, gap: HiddenGap) -> str:
    """Describe a gap that is significant after adjustment, although the crude figures do not show it."""
    entry = metric_entry(gap.system_metric.metric)  # Its harm is a phrase such as "wrongly rejected more often".
    return (
        f"{capital(at_same(view, gap.by))}, group “{gap.higher}” ({gap.variable}) is {entry.harm} than “{gap.lower}”: "
        f"{_ratio_phrase(view, gap.ratio)}. As measured, the {entry.plain_figure} does not show this gap."
    )


def worst_level_sentence(level: WorstLevel) -> str:
    """Name the level of a condition, such as one site, at which everyone's rate is clearly above the rest."""
    row = level.row
    first_seen = f", first seen in {level.first_seen}" if level.first_seen else ""
    where = "for the kind" if row.by == SPECIES else f"at {row.by}"
    return (
        f"The {metric_entry(row.metric).plain_figure} stands out {where} “{row.level}”{first_seen}: "
        f"{lay_value(row.metric, row.estimate)}, against {per_10000(level.elsewhere)} elsewhere."
    )


def _series_name(change: ChangeRow) -> str:
    """Name whose rate a change is about: everyone, one group, or one group against another."""
    groups = [f"“{group}”" for group in (change.group, change.versus) if group]
    if not groups:
        return "everyone"
    return f"{' against '.join(groups)} ({change.variable})"


def place_name(rise: ChangeRow) -> str:
    """Name the condition and level at which a rate rose, such as lane “3”."""
    # In the row of a place, `variable` is the condition and `group` is its level.
    return f"{rise.variable} “{rise.group}”"


def alarm_sentences(view: View, alarm: Alarm) -> str:
    """Describe the alarms in one metric: what rose and when, where it rose most, and for whom else."""
    sentences = [_rise_sentence(view, alarm.leading)]
    for rise in alarm.places[:_MOST_PLACES]:
        sentences.append(
            f"In {rise.period} everyone’s rate rose clearly more at {place_name(rise)} than elsewhere, to "
            f"{_ratio_phrase(view, span_of(rise))}."
        )
    if alarm.others:
        others = [f"{_series_name(other)} since {other.since or other.period}" for other in alarm.others]
        sentences.append(f"Alarms also for others, who may be partly the same people: {listed(others, most=4)}.")
    return paragraph(*sentences)


def _rise_sentence(view: View, change: ChangeRow) -> str:
    """Say whose rate raised an alarm, in which periods, and by how much it rose.

    An alarm may rest on several periods together, from `since` to `period`. Their rise is then `change_since`.
    """
    series = f"the {metric_entry(change.metric).plain_figure} of {_series_name(change)}"
    if change.versus:
        series = f"the ratio of {series}"
    if change.since in (None, change.period):
        when = f"in {change.period}"
        size = _ratio_phrase(view, span_of(change)) if change.estimate else ""
    else:
        when = f"over {change.since} to {change.period}"
        size = f"{number(change.change_since)} times" if change.change_since else ""
    if not size:
        return f"Alarm: {series} rose {when}."
    return f"Alarm: {series} rose {when}, to {size} its earlier level."


def held_out_sentence(view: View, subgroup: SubgroupRow) -> str:
    """Give the split-half check of the search for badly served subgroups, or "" if it was not made.

    The search is repeated on half of the people, and the subgroup that it picks is measured in the other half.
    """
    if subgroup.held_out_ratio is None:
        return ""
    picked = "it" if subgroup.held_out_description == subgroup.description else f"“{subgroup.held_out_description}”"
    ratio = _ratio_phrase(view, Span(subgroup.held_out_ratio, subgroup.held_out_lower, subgroup.held_out_upper))
    return f"A search of half the people picked {picked}, which in the other half has {ratio} the rate of the rest."


def subgroup_lead_sentences(view: View, subgroup: SubgroupRow) -> str:
    """Describe the combination of attributes that a search found worst served, as a hint for a later study."""
    sentences = [
        f"Something like the subgroup “{subgroup.description}” "
        f"({people(subgroup.subjects)}) is {metric_entry(subgroup.metric).harm}, "
        "beyond what chance and the search explain.",
        held_out_sentence(view, subgroup),
    ]
    if view.findings.confounding_by_system.get(subgroup.system):
        sentences.append("The search does not allow for what goes with those attributes.")
    return paragraph(*sentences)
