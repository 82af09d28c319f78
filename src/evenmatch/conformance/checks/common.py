"""The parts that many conformance checks are built from.

A *check* takes the `Evidence` of a study, which is its result and its test plan. It returns an `Assessment`: a status,
such as `met` or `unmet`, with an explanation. A *shortfall* is an assessment that is `unmet`, or is a `deviation`,
which means unmet and disclosed. It names the *plan key*, such as `analysis.metrics`, that the tester must change.

The *study's metrics*, or *planned* metrics, are those that it set out to measure, and any others are *exploratory*. A
*breakdown* is one metric of one system by one variable.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from operator import attrgetter

from evenmatch.catalogue.metrics import metric_entry
from evenmatch.conformance.assessment import NO_METRICS, Assessment, assess_statement, met, plan_lacks, unmet, worst
from evenmatch.conformance.evidence import Breakdown, Evidence
from evenmatch.conformance.planned import plan_key_of_metric
from evenmatch.conformance.wording import metric_name, series
from evenmatch.plan.statements import is_answer

Check = Callable[[Evidence], Assessment]


def plan_states(plan_key: str, *, may_say_none: bool = False) -> Check:
    """Return a check that the plan has a real statement under a key, and not a blank or a placeholder such as "TODO".

    A bare "none" is accepted only with `may_say_none`.
    """

    def check(evidence: Evidence) -> Assessment:
        text = attrgetter(plan_key)(evidence.plan)
        return assess_statement(text, plan_key, may_say_none=may_say_none)

    return check


def all_of(*checks: Check) -> Check:
    """Return a check that gives the worst of what these checks find."""
    return lambda evidence: worst(check(evidence) for check in checks)


def of_planned_metrics(check: Check) -> Check:
    """Wrap a check that covers only the study's metrics, so that it also names the exploratory ones as not covered."""

    def check_with_caveat(evidence: Evidence) -> Assessment:
        assessment = check(evidence)
        if not evidence.exploratory_metrics:
            return assessment
        exploratory = series(metric_name(metric) for metric in evidence.exploratory_metrics)
        return assessment.followed_by(f"Not covered, being exploratory: {exploratory}.")

    return check_with_caveat


def is_lacking(evidence: Evidence, metric: str) -> bool:
    """Return whether no system gives a metric or, before there are data, the plan shows that none can.

    A log that uses evenmatch's own words may hold whole attempts to be verified without its plan saying so. Until it is
    read, a rate that such rows give is not taken to be lacking.
    """
    if evidence.has_metric(metric):
        return False
    entry = metric_entry(metric)
    may_be_logged = entry.kind == "rate" and not {"verify_log", "impostors", "attacks"}.isdisjoint(entry.inputs)
    if not (evidence.before_data and may_be_logged):
        return True
    for system in evidence.plan.systems.values():
        if system.transactions and system.transactions.only_stage in (None, "verify") and not system.searches:
            return False
    return True


def of_measured_metrics(check: Check) -> Check:
    """Wrap a check so that it is unmet if one of the study's metrics has no data, and names the exploratory metrics."""

    def check_all_measured(evidence: Evidence) -> Assessment:
        assessments = [check(evidence)]
        unmeasured = [metric_name(metric) for metric in evidence.metrics if is_lacking(evidence, metric)]
        if unmeasured:
            assessments.append(unmet(f"No system's inputs give {series(unmeasured)}.", "analysis.metrics"))
        return worst(assessments)

    return of_planned_metrics(check_all_measured)


def allowing_for_disclosure(evidence: Evidence, requirement_id: str, assessment: Assessment) -> Assessment:
    """Return the assessment unchanged or, if it is unmet and the plan discloses that, as a deviation.

    The plan discloses it with an entry in `deviations` for the requirement's id. If the data were collected for another
    purpose ("historical"), an entry in `data.inferential_errors` on the wrong conclusions that may follow also serves.
    """
    plan = evidence.plan
    has_deviation = any(entry.field == requirement_id and is_answer(entry.reason) for entry in plan.deviations or ())
    has_warning = plan.data.origin == "historical" and plan.data.inferential_error(requirement_id) is not None
    if assessment.status == "unmet" and (has_deviation or has_warning):
        return assessment.as_deviation()
    return assessment


def missing_metric_shortfalls(evidence: Evidence, plan_section: str) -> list[Assessment]:
    """Return a shortfall for each of the study's metrics that has no real entry in one section of the plan.

    `plan_section` is the plan key of a section that is keyed by metric, such as `effect`. A placeholder such as "TODO"
    is not a real entry.
    """
    entries: Mapping[str, object] = attrgetter(plan_section)(evidence.plan)
    shortfalls = []
    for metric in evidence.metrics:
        entry = entries.get(metric)
        plan_key = plan_key_of_metric(plan_section, metric)
        if entry is None:
            shortfalls.append(plan_lacks(plan_key))
        elif isinstance(entry, str):
            statement = assess_statement(entry, plan_key)
            if statement.falls_short:
                shortfalls.append(statement)
    return shortfalls


def breakdown_shortfall(problem: str, breakdowns: Iterable[Breakdown], plan_key: str) -> Assessment:
    """Return an `unmet` assessment that lists some breakdowns. `problem` is the words before the list."""
    names = series(f"{metric} of {system!r} by {variable!r}" for system, variable, metric in breakdowns)
    return unmet(f"{problem}: {names}.", plan_key)


def assess_values_by_group(evidence: Evidence, metrics: Sequence[str], detail_if_met: str) -> Assessment:
    """Assess whether every measured breakdown of these metrics has values by group. With no metrics, it is unmet."""
    if not metrics:
        return NO_METRICS
    empty = [breakdown for breakdown in evidence.breakdowns(*metrics) if not evidence.group_values(breakdown)]
    if empty:
        return breakdown_shortfall("There are no values by group", empty, "variables")
    return met(detail_if_met)
