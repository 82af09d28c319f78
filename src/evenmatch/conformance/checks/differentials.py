"""Checks of what is reported with each differential (7.4.2 to 7.4.4), and of exceptions (7.6).

Each check takes the `Evidence`, a result with its test plan, and returns an `Assessment` such as `met(...)` or
`unmet(problem, plan key to change)`. `RUN_AGAIN_KEY` stands for the plan key where the result itself is damaged.

- A *differential*, or *gap*, compares two groups, all groups, or a group and a *benchmark*, which is a fixed value that
  the plan gives for a metric.
- A *breakdown* is one metric of one system by one variable.
- The *study's metrics* are those that it set out to measure.
- A metric's *effect magnitude* is the smallest gap that the plan says would matter.
- The result's table `sweep` holds the error rates at a range of thresholds, from which curves are drawn.
"""

from operator import attrgetter

from evenmatch.catalogue.metrics import is_exception, metric_detail, metric_entry
from evenmatch.conformance.assessment import (
    NO_METRICS,
    RUN_AGAIN_KEY,
    Assessment,
    assess_statement,
    declared,
    met,
    unmet,
    worst,
)
from evenmatch.conformance.checks.common import assess_values_by_group, breakdown_shortfall, is_lacking
from evenmatch.conformance.departures import deviation_reason
from evenmatch.conformance.evidence import Evidence, breakdown_of
from evenmatch.conformance.planned import DECISION_RATES, TWO_GROUP_MEASURES, target_key
from evenmatch.conformance.wording import metric_name, quoted_series, series
from evenmatch.plan.statements import is_answer

# ---- Differentials between groups (7.4.2)


def groups_named(evidence: Evidence) -> Assessment:
    """Check that every comparison of two groups names both."""
    rows = evidence.differentials(*TWO_GROUP_MEASURES)
    unnamed = [breakdown_of(row) for row in rows if row.group is None or row.versus is None]
    if unnamed:
        return breakdown_shortfall("A comparison does not name its groups", unnamed, RUN_AGAIN_KEY)
    return met("Each comparison names its groups.")


def missed_targets_explained(evidence: Evidence) -> Assessment:
    """Check that the plan's `deviations` give a reason for each variable that has a group below its target size."""
    plan = evidence.plan
    variables = list(evidence.short_groups)
    unexplained = [variable for variable in variables if deviation_reason(plan, target_key(plan, variable)) is None]
    if unexplained:
        return unmet(f"{quoted_series(unexplained)} fell short of the target, and no deviation says why.", "deviations")
    return declared(f"A deviation explains the sizes of {quoted_series(variables)}.")


def detectable_effects_given(evidence: Evidence) -> Assessment:
    """Check that the result says what gap the comparisons of the study's metrics could have detected."""
    # A row counts even if it has no detectable gap because the groups are too small. Its note then says so.
    # But it must have a `baseline`, the value from which that gap is measured.
    given = {breakdown_of(row) for row in evidence.results.detectable if row.baseline is not None}
    lacking = [
        breakdown
        for breakdown in evidence.breakdowns()
        if breakdown not in given and evidence.differentials_of(breakdown, *TWO_GROUP_MEASURES)
    ]
    if lacking:
        return breakdown_shortfall("There is no detectable effect", lacking, f"expected.{lacking[0].metric}")
    return met("Each comparison has its detectable effect.")


def group_values_given(evidence: Evidence) -> Assessment:
    """Check that each of the study's metrics is given for the groups of every variable."""
    return assess_values_by_group(evidence, evidence.metrics, "Each metric is given for each group.")


def given_as_planned(evidence: Evidence) -> Assessment:
    """Check that each of the study's metrics has differentials for every variable."""
    if not evidence.metrics:
        return NO_METRICS
    measures = (*TWO_GROUP_MEASURES, "ratio_to_benchmark")
    lacking = [breakdown for breakdown in evidence.breakdowns() if not evidence.differentials_of(breakdown, *measures)]
    if lacking:
        return breakdown_shortfall("Too few groups could be compared", lacking, "variables")
    return met("Each metric has its differentials for each variable.")


def intervals_given(evidence: Evidence) -> Assessment:
    """Check that every differential of a rate or of one of the study's metrics has an interval."""
    lacking = []
    for row in evidence.results.differentials:
        lacks_interval = row.estimate is not None and row.lower is None and row.upper is None
        # A percentile of a few durations may have no finite limits. That is a fault only if the study is about it.
        if lacks_interval and (row.metric in evidence.metrics or metric_entry(row.metric).kind == "rate"):
            lacking.append(breakdown_of(row))
    if lacking:
        return breakdown_shortfall("A differential has no interval", lacking, "analysis.min_subjects")
    return met(f"Each has a {evidence.plan.analysis.confidence * 100:g}% interval.")


def interval_method_given(evidence: Evidence) -> Assessment:
    """Check that the differentials have intervals, and say how those were made."""
    intervals = intervals_given(evidence)
    if intervals.falls_short:
        return intervals
    analysis = evidence.plan.analysis
    unit = "trials, since no people are named" if evidence.anonymous else "people"
    return met(f"The method is {analysis.interval!r}.", f"It counts {unit}, and the seed is {analysis.seed}.")


def significance_and_size_judged(evidence: Evidence) -> Assessment:
    """Check that each gap in the study's metrics is tested for significance and held against the effect magnitude."""
    if not evidence.metrics:
        return NO_METRICS
    shortfalls = []
    for breakdown in evidence.breakdowns():
        metric = breakdown.metric
        rows = evidence.differentials_of(breakdown, *TWO_GROUP_MEASURES)
        if any(row.significant is None for row in rows):
            shortfalls.append(unmet(f"A gap in {metric} was not tested.", RUN_AGAIN_KEY))
        # `operational` says how the interval lies against the effect magnitude. It is None if the plan gives none.
        if rows and all(row.operational is None for row in rows):
            shortfalls.append(unmet(f"Nothing says whether a gap in {metric} matters.", f"effect.{metric}"))
    names = series(metric_name(metric) for metric in evidence.metrics)
    both_judged = met(f"Each gap in {names} is tested against parity and held against the effect magnitude.")
    return worst(shortfalls, if_none=both_judged)


def hypotheses_judged(evidence: Evidence) -> Assessment:
    """Check that each hypothesis has an outcome, either computed or given by the tester."""
    ids_in_result = {row.id for row in evidence.results.hypotheses}
    assessments = []
    for hypothesis in evidence.plan.hypotheses:
        is_in_result = hypothesis.id in ids_in_result
        is_computed = hypothesis.expect is not None
        if is_in_result and is_computed:
            assessments.append(met("Outcomes follow from the findings."))
        elif is_in_result and hypothesis.outcome:
            assessments.append(declared(f"The tester judged {hypothesis.id!r}."))
        else:
            problem = f"Hypothesis {hypothesis.id!r} has no outcome."
            assessments.append(unmet(problem, f"hypotheses.{hypothesis.id}.outcome"))
    return worst(assessments)


# ---- Comparisons with a benchmark (7.4.3)


def benchmark_levels_given(evidence: Evidence) -> Assessment:
    """Check that each benchmark is for a metric that the study has, and has no placeholder as its `source`."""
    assessments = []
    for benchmark in evidence.plan.benchmarks:
        metric = benchmark.metric
        if is_lacking(evidence, metric):
            assessments.append(unmet(f"No system gives {metric}, so its benchmark is idle.", "benchmarks"))
        elif benchmark.source is not None and not is_answer(benchmark.source):
            assessments.append(assess_statement(benchmark.source, f"benchmarks.{metric}.source"))
        else:
            assessments.append(declared(f"The benchmark for {metric} is {benchmark.value:g}."))
    return worst(assessments)


def benchmarks_tested(evidence: Evidence) -> Assessment:
    """Check that something was tested against each benchmark, and say how."""
    tested = {row.metric for row in evidence.differentials("ratio_to_benchmark") if row.p_value is not None}
    untested = [benchmark.metric for benchmark in evidence.plan.benchmarks if benchmark.metric not in tested]
    if untested:
        return unmet(f"Nothing was tested against the benchmark for {series(untested)}.", "benchmarks")
    alpha = evidence.plan.analysis.alpha
    return met(f"The test is two-sided at alpha {alpha:g}, from each group's interval, with Holm's adjustment.")


# ---- Curves across thresholds (7.4.4)


def taken_at_operating_point(evidence: Evidence) -> Assessment:
    """Check that a system with curves also has the operating threshold at which its differentials are taken.

    A system for which the plan sets no threshold is passed over.
    """
    with_curves = set(evidence.swept_thresholds)
    with_threshold = {row.system for row in evidence.results.thresholds}
    lacking = sorted(system for system in with_curves - with_threshold if evidence.plan.threshold_of(system))
    if lacking:
        return unmet(f"{quoted_series(lacking)} has curves and no threshold.", RUN_AGAIN_KEY)
    return met("Differentials are taken at the operating threshold.", "Curves only illustrate them.")


def given_across_thresholds(evidence: Evidence) -> Assessment:
    """Check that a system whose rates are given across thresholds has its differentials there too."""
    results = evidence.results
    # `DECISION_RATES` are FMR, FNMR, FPIR and FNIR, the rates that have curves.
    swept = set(evidence.plan.person_variable_names)
    with_differentials = {
        row.system for row in results.differentials if row.variable in swept and row.metric in DECISION_RATES
    }
    not_swept = with_differentials - set(map(attrgetter("system"), results.sweep_differentials))
    lacking = [system for system in evidence.swept_thresholds if system in not_swept]
    if lacking:
        return unmet(f"{quoted_series(lacking)} has rates across thresholds, and no differentials.", RUN_AGAIN_KEY)
    counts = evidence.swept_thresholds
    return met(f"The rates of {quoted_series(counts)} are given at {min(counts.values()):,} thresholds or more.")


# ---- Exceptions, such as a person who needed help (7.6)


def exceptions_counted(evidence: Evidence) -> Assessment:
    """Check that a log of transactions records exceptions, and that the rate of each kind is given by group."""
    metrics = sorted({metric for _, metric in evidence.measured if is_exception(metric)})
    if not metrics:
        return unmet("No log records an exception.", "systems.NAME.transactions.exception")
    kinds = quoted_series(metric_detail(metric) for metric in metrics)
    return assess_values_by_group(evidence, metrics, f"Given by group: {kinds}.")
