"""Checks of what a test plan holds (5.1).

Each check takes the `Evidence`, a result with its plan, and returns an `Assessment`: `met` if the software verified it,
`declared` if it rests on the tester's word, or `unmet(problem, plan key to change)`. `evidence.before_data` is true
when a plan is checked by itself, with nothing measured yet.

The *study's metrics* are those that it set out to measure, such as FNMR. A *measure* compares groups' values of one,
as the ratio does. A metric's *effect magnitude* is the smallest gap in it that the plan says would matter. To
*register* a plan is to store a dated copy of it.
"""

from collections.abc import Iterator
from datetime import date, timedelta

from evenmatch.catalogue.measures import MEASURES
from evenmatch.catalogue.metrics import metric_entry, metric_keys
from evenmatch.conformance import planned
from evenmatch.conformance.assessment import (
    AWAITS_DATA,
    NO_METRICS,
    NO_VARIABLES,
    Assessment,
    assess_statement,
    declared,
    met,
    unmet,
    worst,
)
from evenmatch.conformance.checks.common import is_lacking, missing_metric_shortfalls
from evenmatch.conformance.checks.demographics import has_planned_groups
from evenmatch.conformance.evidence import Evidence
from evenmatch.conformance.variables import study_variables
from evenmatch.conformance.wording import count_of, quoted_series, series
from evenmatch.plan.statements import Hypothesis

_TIME_ZONE_ALLOWANCE = timedelta(days=1)
"""A plan is dated in local time and an evaluation in UTC, so the plan may seem to be a day later."""
_SCORE_MEASURES = (*planned.measures_of_clause("6.9"), *planned.measures_of_clause("7.5"))
"""The measures that compare scores: the mean difference, and the Earth Mover's and Kolmogorov-Smirnov distances."""

_MEASURES_OF_TEST = {
    "pairwise_holm": planned.TWO_GROUP_MEASURES,
    "any_group": planned.STANDARD_SUMMARIES,
    "benchmark": ("ratio_to_benchmark",),
    "score_distribution": ("emd", "ks"),
    "regression": ("regression",),
}
"""For each statistical test that a plan can name, the measures that carry it out."""


def planned_in_time(evidence: Evidence) -> Assessment:
    """Check that the plan dates from before the first trial.

    The plan's date is the earlier of its registration and its key `approved`. The first trial's is the earlier of the
    first date in the data and the key `data.started`. The check is `met` only where a registration and the dates in the
    data prove it. Where it depends on a date typed in the plan, it is only `declared`. If the trials have no
    date, the plan must only not be later than the evaluation.
    """
    plan = evidence.plan
    registered = _day(evidence.registration.date) if evidence.registration else None
    plan_date = _earliest(registered, plan.approved.isoformat() if plan.approved else None)
    if plan_date is None:
        return unmet("The plan has no date.", "approved").followed_by("Give one, or register the plan.")
    if evidence.before_data:
        return declared(f"The plan dates from {plan_date}.")

    start_in_data = _first_day_in_data(evidence)
    started = _earliest(start_in_data, plan.data.started.isoformat() if plan.data.started else None)
    if started is None:
        evaluated = _day(evidence.results.provenance.created)
        if date.fromisoformat(plan_date) > date.fromisoformat(evaluated) + _TIME_ZONE_ALLOWANCE:
            return unmet(f"The plan dates from {plan_date}, after this evaluation.", "approved")
        return declared(f"The plan dates from {plan_date}, and the trials carry no date to hold that against.")

    if plan_date > started:
        return unmet(f"The plan dates from {plan_date}, after the first trial on {started}.", "approved")
    if registered and registered > started:
        return declared(
            f"The plan gives its own date as {plan_date}, but it was registered only on {registered}, after the first "
            f"trial on {started}.",
            "Nothing shows what it said before then.",
        )
    if registered and start_in_data:
        return met(f"The plan was registered on {registered}, and the first trial was on {started}.")
    return declared(f"The plan dates from {plan_date}, and the first trial was on {started}.")


def _first_day_in_data(evidence: Evidence) -> str | None:
    """Return the day of the first trial, if the data tell it."""
    first_trial = evidence.results.provenance.first_trial
    # Historical data were collected for another purpose, so their dates say nothing of when this test was run.
    if not first_trial or evidence.plan.data.origin == "historical":
        return None
    return _day(first_trial)


def _day(timestamp: str) -> str:
    """Return the day of an ISO 8601 timestamp. Days in that form sort as text in the order of time."""
    return timestamp[: len("YYYY-MM-DD")]


def _earliest(*days: str | None) -> str | None:
    """Return the earliest of the days that are known."""
    return min((day for day in days if day), default=None)


def aims_stated(evidence: Evidence) -> Assessment:
    """Check that the plan states its objectives and each of its hypotheses.

    A hypothesis may name only systems, variables and groups that the plan has.
    """
    assessments = [assess_statement(evidence.plan.objectives, "objectives")]
    for hypothesis in evidence.plan.hypotheses:
        assessments.append(assess_statement(hypothesis.statement, f"hypotheses.{hypothesis.id}.statement"))
        assessments.extend(_unknown_names(evidence, hypothesis))
    return worst(assessments)


def _unknown_names(evidence: Evidence, hypothesis: Hypothesis) -> Iterator[Assessment]:
    """Yield a shortfall for each system, variable or group that a hypothesis names and the plan lacks.

    Groups are checked only if the plan lists the variable's groups.
    """
    plan = evidence.plan
    known_names = {"system": tuple(plan.systems), "variable": tuple(plan.variable_names)}
    if hypothesis.variable and hypothesis.variable in plan.variable_names:
        groups = evidence.planned_groups(hypothesis.variable)
        if groups:
            known_names |= {"group": groups, "versus": groups}
    for field, names in known_names.items():
        name = getattr(hypothesis, field)
        if name is not None and name not in names:
            problem = f"Hypothesis {hypothesis.id!r} names {name!r}, which the plan lacks."
            yield unmet(problem, f"hypotheses.{hypothesis.id}.{field}")


def groups_planned(evidence: Evidence) -> Assessment:
    """Check that the plan has variables, and sets the groups of each."""
    return worst((has_planned_groups(variable) for variable in study_variables(evidence)), if_none=NO_VARIABLES)


def metrics_chosen(evidence: Evidence) -> Assessment:
    """Check that the plan names its metrics, and that its inputs give each of them."""
    metrics = evidence.plan.analysis.metrics
    if not metrics:
        return NO_METRICS
    lacking = [metric for metric in metrics if is_lacking(evidence, metric)]
    if lacking:
        return unmet(f"No system's inputs give {series(lacking)}.", "analysis.metrics")
    unknown = [metric for metric in metrics if not evidence.has_metric(metric)]
    if unknown:
        return AWAITS_DATA.followed_by(f"Only verify rows in a log can give {series(unknown)}.")
    return met(f"The plan names {series(metrics)}, and its inputs give each.")


def measures_chosen(evidence: Evidence) -> Assessment:
    """Check that the plan names measures that the study gives, and that at least one of them is the standard's."""
    measures = evidence.plan.analysis.measures
    if not measures:
        return unmet("The plan names no differential measures.", "analysis.measures")
    not_given = [measure for measure in measures if not _gives_measure(evidence, measure)]
    if not_given:
        return unmet(f"The plan names {series(not_given)}, which this study does not give.", "analysis.measures")
    # Regression is not in the catalogue of measures, and the standard has it in 6.8.
    if all(measure in MEASURES and not MEASURES[measure].in_standard for measure in measures):
        return unmet(f"The plan names only {series(measures)}, and no measure of the standard.", "analysis.measures")
    return met(f"The plan names {series(measures)}.")


def tests_chosen(evidence: Evidence) -> Assessment:
    """Check that the plan names its statistical tests, and that the study runs each of them."""
    tests = evidence.plan.analysis.tests
    if not tests:
        return unmet("The plan names no statistical tests.", "analysis.tests")
    not_run = []
    for test in tests:
        if not any(_gives_measure(evidence, measure) for measure in _MEASURES_OF_TEST[test]):
            not_run.append(test)
    if not_run:
        return unmet(f"The plan names {series(not_run)}, which this study does not run.", "analysis.tests")
    return met(f"The plan names {series(tests)}.")


def _gives_measure(evidence: Evidence, measure: str) -> bool:
    """Return whether a measure was computed or, before there are data, can be."""
    if evidence.before_data:
        return _can_give_measure(evidence, measure)
    if measure == "regression":
        return bool(evidence.results.regression_coefficients)
    return bool(evidence.differentials(measure))


def _can_give_measure(evidence: Evidence, measure: str) -> bool:
    """Return whether the plan has what a measure needs, so that an evaluation would compute it.

    A regression or a ratio to a benchmark needs its own entry in the plan. A measure of scores needs a system with
    scores, and `analysis.skip` must not list them. A difference or a ratio needs a metric other than a score. A summary
    of all groups, or a ratio to the overall value, needs a rate.
    """
    plan = evidence.plan
    if measure == "regression":
        return bool(plan.regressions)
    if measure == "ratio_to_benchmark":
        return bool(plan.benchmarks)
    if measure in _SCORE_MEASURES:
        has_scores = any(evidence.has_metric(metric) for metric in metric_keys("score"))
        return has_scores and "scores" not in plan.analysis.skip
    is_difference_or_ratio = MEASURES[measure].computed_from == "pair"
    if is_difference_or_ratio:
        return any(not planned.is_score(metric) for metric in evidence.metrics)
    return any(metric_entry(metric).kind == "rate" for metric in evidence.metrics)


def effects_stated(evidence: Evidence) -> Assessment:
    """Check that each of the study's metrics has an effect magnitude, and that a score's is a difference."""
    if not evidence.metrics:
        return unmet("The plan names no metric to give an effect magnitude for.", "effect", key_is_in_text=True)
    shortfalls = missing_metric_shortfalls(evidence, plan_section="effect")
    for metric, effect in evidence.plan.effect.items():
        if planned.is_score(metric) and effect.difference is None:
            problem = f"A ratio of scores means nothing, so {metric} needs a difference."
            shortfalls.append(unmet(problem, f"effect.{metric}.difference"))
    return worst(shortfalls, if_none=met(f"There is an effect magnitude for {series(evidence.metrics)}."))


def targets_stated(evidence: Evidence) -> Assessment:
    """Check that every group has a target number of people. A census, of everyone who uses the system, needs none."""
    plan = evidence.plan
    if plan.population == "census":
        return declared("The target is everyone who uses the system.")
    shortfalls = []
    for variable in plan.variable_names:
        if planned.smallest_target(plan, variable) is None:
            shortfalls.append(unmet(f"{variable!r} has no target size.", "sample_size.subjects_per_group"))
            continue
        labels = evidence.planned_groups(variable) or tuple(evidence.group_sizes[variable])
        without_target = [label for label in labels if planned.target_size(plan, variable, label) is None]
        if without_target:
            problem = f"{variable!r} has no target size for {quoted_series(without_target)}."
            shortfalls.append(unmet(problem, planned.target_key(plan, variable)))
    return worst(shortfalls, if_none=met("Every group has a target number of people."))


def cohorts_justified(evidence: Evidence) -> Assessment:
    """Check that the plan explains who is in the mated trials and in the non-mated ones, where the study has them."""
    design = evidence.plan.design
    # Of FMR, FNMR, FPIR and FNIR, false negatives come from mated trials, and false positives from non-mated ones.
    error_types = {metric_entry(metric).error_type for metric in planned.DECISION_RATES if evidence.has_metric(metric)}
    statements = []
    if "false_negative" in error_types:
        statements.append(assess_statement(design.mated_cohorts, "design.mated_cohorts"))
    if "false_positive" in error_types:
        statements.append(assess_statement(design.non_mated_cohorts, "design.non_mated_cohorts"))
    return worst(statements)


def confidence_and_power_stated(evidence: Evidence) -> Assessment:
    """Check that the plan sets its confidence and its power itself, and does not leave them to the defaults."""
    analysis = evidence.plan.analysis
    shortfalls = [
        unmet(f"The plan leaves the {key} to the default.", f"analysis.{key}")
        for key in ("confidence", "power")
        if key not in analysis.model_fields_set
    ]
    return worst(shortfalls, if_none=met(f"Alpha is {analysis.alpha:g} and beta is {1 - analysis.power:.3g}."))


def interval_widths_forecast(evidence: Evidence) -> Assessment:
    """Check that the plan says enough to forecast the width of the intervals, for every variable and metric."""
    if not evidence.metrics:
        return NO_METRICS
    plan = evidence.plan
    forecast = {(row.variable, row.metric) for row in evidence.results.forecast if row.half_width is not None}
    shortfalls = []
    for variable in plan.variable_names:
        for metric in evidence.metrics:
            if (variable, metric) not in forecast:
                plan_key = planned.key_lacking_for_forecast(plan, variable, metric)
                shortfalls.append(unmet(f"There is no forecast for {metric}.", plan_key))
    all_forecast = met("The expected width of each interval follows from the plan's sizes and expected values.")
    return worst(shortfalls, if_none=all_forecast)


def criteria_judged(evidence: Evidence) -> Assessment:
    """Check that something was measured for each of the plan's acceptance limits, whether or not the limit is kept."""
    rows = evidence.results.criteria
    # A ratio of some errors to none was measured too. It has a lower limit and no estimate.
    judged = {(row.metric, row.measure) for row in rows if row.estimate is not None or row.lower is not None}
    not_judged = [
        f"{criterion.metric} {criterion.measure}"
        for criterion in evidence.plan.criteria
        if (criterion.metric, criterion.measure) not in judged
    ]
    if not_judged:
        return unmet(f"Nothing was measured for the limit on {series(not_judged)}.", "criteria")
    return met(f"The criteria gave {count_of(len(rows), 'verdict')}, which have no bearing on conformance.")
