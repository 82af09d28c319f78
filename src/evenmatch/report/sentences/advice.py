"""Sentences on which threshold keeps every group's false positives within a limit, and what that costs.

- `view` holds the result's tables (`view.results`) and look-ups into them.
- The *shown* threshold is the loosest at which the upper confidence limit of every group's rate is within the limit.
- The *estimated* threshold is the loosest at which every group's estimate is within the limit.
- The *cost* is the highest false negative rate of any group at the shown threshold, or at the estimated one if there is
  no shown threshold.
"""

from collections.abc import Callable

from evenmatch.catalogue.metrics import metric_entry
from evenmatch.catalogue.reasons import REASONS
from evenmatch.findings.advice import ThresholdAdvice
from evenmatch.findings.index import SystemMetric
from evenmatch.report.view import View
from evenmatch.report.wording import listed, paragraph, percent, quoted, short_threshold, stated_percent
from evenmatch.result.base import grouped


def advice_paragraph(view: View, advice: ThresholdAdvice, show: Callable[[float], str] = short_threshold) -> str:
    """Return the paragraph that gives one system's advised threshold and its cost, or says why there is none.

    The paragraph also gives the estimated threshold if it differs, and names the groups that have no trials. `show`
    turns a threshold into text.
    """
    if advice.why_declined:
        return f"There is no advice. {advice.why_declined}"
    goal = _goal_phrase(advice)
    cost = _cost_sentence(view, advice)

    by_estimates = ""
    if advice.estimated_threshold is not None and advice.estimated_threshold != advice.shown_threshold:
        by_estimates = f"By the estimates alone, which often mislead, {show(advice.estimated_threshold)} would do."
    untested = ""
    if advice.untested_groups:
        trial_name = metric_entry(advice.metric).unit  # Such as "impostor attempts".
        untested = f"This says nothing of {quoted(advice.untested_groups, most=4)}, for want of {trial_name}."

    if advice.shown_threshold is None:
        opening = f"No threshold can be shown to keep the {goal}{_obstacles_clause(advice)}."
        return paragraph(opening, by_estimates, cost, untested)
    opening = f"The loosest threshold shown to keep the {goal} is {show(advice.shown_threshold)}."
    anonymous = "The trials name nobody: if they share people, it is too loose." if view.anonymous else ""
    return paragraph(opening, cost, anonymous, by_estimates, untested)


def short_advice(view: View, advice: ThresholdAdvice) -> str:
    """Return the advice for the first page, which leaves the technical reason why there is none to the section."""
    if advice.why_declined:
        return f"No threshold can be advised for {metric_entry(advice.metric).plain}."
    return advice_paragraph(view, advice)


def _goal_phrase(advice: ThresholdAdvice) -> str:
    """Say what the threshold must achieve, such as "rate of false matches of every group by sex at or under 1%"."""
    groups = "every tested group" if advice.untested_groups else "every group"
    limit = f"at or under {stated_percent(advice.limit)}" if advice.limit else "within the limit"
    return f"{metric_entry(advice.metric).plain_figure} of {groups} by {advice.variable} {limit}"


def _cost_sentence(view: View, advice: ThresholdAdvice) -> str:
    """Give the highest false negative rate at the advised threshold, and that group's rate at the threshold in use."""
    cost = advice.cost
    if cost is None:
        return ""
    figure = metric_entry(cost.metric).plain_figure
    sentence = f"There, “{cost.group}” has the highest {figure}: {percent(cost.estimate)}"
    evaluated = view.value(SystemMetric(cost.system, cost.metric), advice.variable, cost.group)
    if evaluated is None:
        return f"{sentence}."
    return f"{sentence}, against {percent(evaluated.estimate)} as evaluated."


def _obstacles_clause(advice: ThresholdAdvice) -> str:
    """Say for which groups no threshold can be shown to meet the limit, in a clause that starts ", because"."""
    reasons = []
    # An obstacle is a group's row of advice, with a code for why the group cannot be shown to meet the limit.
    for reason, rows in grouped(advice.obstacles, lambda row: row.reason).items():
        if reason:
            reasons.append(f"{REASONS[reason]} for {quoted([row.group or '' for row in rows], most=4)}")
    return f", because {listed(reasons)}" if reasons else ""


def advice_pointer(metric: str) -> str:
    """Say that the plan could ask for advice on thresholds. `metric` is a false positive rate that did not pass."""
    return (
        f"A stricter threshold gives fewer {metric_entry(metric).plain}, at the cost of missing more genuine people. "
        "The tester can ask for the one at which every group meets a limit."
    )
