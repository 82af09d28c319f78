"""Checks that rates and differentials are the ones that the standard defines (6.2 to 6.9).

The figures are worked out again here from the table of rates, with formulas that do not use the package `stats`, so
that the check is independent of what it checks. A breakdown is one metric of one system by one variable.

Each check takes the `Evidence`, a result with its test plan, and returns an `Assessment` such as `met(...)` or
`unmet(problem, plan key to change)`. `RUN_AGAIN_KEY` stands for the plan key where the result itself is damaged.

A *differential* compares groups' values of a metric by some *measure*: `group` against `versus` for a difference or a
ratio, or all groups at once for a *summary* such as the Gini. The study *rests on* a measure if the plan's
`analysis.measures` lists it or is empty. The *zero rule* is the plan's way of replacing a rate of 0, which a geometric
mean cannot take.
"""

import math
import statistics
from collections.abc import Iterable, Sequence

from evenmatch.catalogue.metrics import metric_entry, metric_keys
from evenmatch.conformance.assessment import RUN_AGAIN_KEY, Assessment, deviation, met, not_applicable, unmet, worst
from evenmatch.conformance.checks.common import Check, assess_values_by_group, breakdown_shortfall
from evenmatch.conformance.evidence import Breakdown, Evidence, breakdown_of
from evenmatch.conformance.planned import LOG_RATES, SEARCH_RATES, uses_measure
from evenmatch.conformance.wording import count_of, quoted_series, series
from evenmatch.result.rates import DifferentialRow

TRANSACTION_METRICS = (*LOG_RATES, *metric_keys("duration"))
"""FtER, FtAR and the durations, which come from a *log* of enrolment and acquisition transactions."""
_FEW_ERRORS = 10
"""A ratio is reported as resting on few errors if either of its groups has fewer than this."""


def _agree(stored: float | None, expected: float | None) -> bool:
    """Return whether two figures are equal but for rounding, or are both undefined."""
    if stored is None or expected is None:
        return stored is None and expected is None
    return math.isclose(stored, expected, rel_tol=1e-9, abs_tol=1e-12)


# ---- Rates (6.2, 6.3, 6.6 and 6.7)


def fmr_within_groups(evidence: Evidence) -> Assessment:
    """Check that a group's FMR counts exactly the pairs in which both people are of that group.

    Its number of trials must equal that on the diagonal of the table `cross_group`, where that table has the group. It
    is also unmet if no group of a variable has any such pair.
    """
    same_group_trials = {
        (row.system, row.variable, row.probe_group): row.trials
        for row in evidence.results.cross_group
        if row.probe_group == row.reference_group
    }
    shortfalls = []
    for breakdown in evidence.breakdowns("fmr"):
        system, variable, _ = breakdown
        trials = {label: value.trials for label, value in evidence.group_values(breakdown).items()}
        if not any(trials.values()):
            shortfalls.append(
                unmet(f"{system!r} pairs nobody with their own group of {variable!r}.", f"systems.{system}")
            )
        elif any(count != same_group_trials.get((system, variable, label), count) for label, count in trials.items()):
            shortfalls.append(unmet(f"The FMR of {system!r} by {variable!r} counts other pairs too.", RUN_AGAIN_KEY))
    within_groups = met("A group's FMR counts the pairs with both people in it.", "Other pairs are shown apart.")
    return worst(shortfalls, if_none=within_groups)


def rates_count_errors(evidence: Evidence) -> Assessment:
    """Check that every rate is errors over trials, and so is not a rate of successes."""
    wrong = []
    for row in evidence.results.rates:
        expected = (row.errors or 0) / row.trials if row.trials else None
        if not _agree(row.estimate, expected):
            wrong.append(breakdown_of(row))
    if wrong:
        return breakdown_shortfall("A rate is not errors over trials", wrong, RUN_AGAIN_KEY)
    return met("Every rate is errors over trials.")


def both_search_rates(evidence: Evidence) -> Assessment:
    """Check that each 1:N system has both an FPIR, which needs a threshold, and an FNIR."""
    shortfalls = []
    for system in evidence.searching_systems:
        if evidence.plan.threshold_of(system) is None:
            problem = f"{system!r} has a rank and no threshold, so it has no FPIR."
            shortfalls.append(unmet(problem, "threshold", key_is_in_text=True))
        elif not evidence.before_data:
            for metric in SEARCH_RATES:
                if (system, metric) not in evidence.measured:
                    shortfalls.append(unmet(f"{system!r} has no searches that give {metric}.", f"systems.{system}"))
    return worst(shortfalls, if_none=met("FPIR and FNIR count searches, by the probe's group."))


def transactions_by_group(evidence: Evidence) -> Assessment:
    """Check that the logs give the failure rates and durations that the plan names, and that each is given by group."""
    planned_metrics = [metric for metric in evidence.results.planned_metrics if metric in TRANSACTION_METRICS]
    unmeasured = [metric for metric in planned_metrics if not evidence.has_metric(metric)]
    if unmeasured:
        return unmet(f"The logs do not give {series(unmeasured)}.", "analysis.metrics")
    measured = [breakdown.metric for breakdown in evidence.breakdowns(*TRANSACTION_METRICS)]
    if not measured:
        return not_applicable("The logs hold no outcomes and no durations.")
    return assess_values_by_group(evidence, TRANSACTION_METRICS, f"Given by group: {series(measured)}.")


# ---- Which measures are given


def computed(measures: Sequence[str], metrics: Sequence[str], *, least_groups: int = 2) -> Check:
    """Return a check that these metrics have all these measures, by every variable with enough groups to compare."""

    def check(evidence: Evidence) -> Assessment:
        comparable = [
            breakdown
            for breakdown in evidence.breakdowns(*metrics)
            if len(evidence.compared_values(breakdown)) >= least_groups
        ]
        if not comparable:
            return not_applicable(f"No variable has {least_groups} groups to compare on such a metric.")
        incomplete = []
        for breakdown in comparable:
            if not all(evidence.differentials_of(breakdown, measure) for measure in measures):
                incomplete.append(breakdown)
        if incomplete:
            return breakdown_shortfall("A measure is lacking", incomplete, RUN_AGAIN_KEY)
        compared_metrics = series(breakdown.metric for breakdown in comparable)
        return met(f"Given as {series(measures)}, for {compared_metrics}, each on its own.")

    return check


def error_kinds_kept_apart(evidence: Evidence) -> Assessment:
    """Check that no measure merges false positives with false negatives, as the aggregates FDR, IR and GARBE do."""
    plans_aggregates = evidence.before_data and evidence.plan.analysis.aggregate
    if evidence.results.aggregates or plans_aggregates:
        merged = deviation("FDR, Inequity Rate and GARBE merge the two.", "analysis.aggregate")
        return merged.followed_by("They are marked as outside the standard.")
    if evidence.before_data:
        return met("The plan asks for no merged measure.")
    return met("Every differential is of one metric.")


def standard_interval_given(*measures: str) -> Check:
    """Return a check that the differentials by these measures have the standard's own interval (6.10.1).

    That interval, `trial_lower` to `trial_upper`, treats trials as independent, and comes from propagation of errors or
    from a bootstrap. It is given beside the main interval, which allows for trials that share a person.
    """

    def check(evidence: Evidence) -> Assessment:
        rows = evidence.differentials(*measures)
        lacking = [breakdown_of(row) for row in rows if row.estimate is not None and row.trial_lower is None]
        if lacking:
            return breakdown_shortfall("The interval of 6.10.1 is lacking", lacking, RUN_AGAIN_KEY)
        return met("Each has the interval of 6.10.1 beside the one that counts people.")

    return check


def group_sizes_given(evidence: Evidence) -> Assessment:
    """Check that the result has the counts of the groups behind every differential."""
    uncounted = []
    for breakdown, labels in evidence.compared_groups.items():
        values = evidence.values.get(breakdown, {})
        if not values or not all(label in values and values[label].trials for label in labels):
            uncounted.append(breakdown)
    if uncounted:
        return breakdown_shortfall("A group has no counts", uncounted, RUN_AGAIN_KEY)
    return met("Each group's people, trials and value are given.")


def regressions_fitted(evidence: Evidence) -> Assessment:
    """Check that a model could be fitted for each of the plan's regressions."""
    regressions = evidence.plan.regressions
    # A row's `regression` is its number in the plan, from 1. The best of the models that were fitted is `selected`.
    fitted = {row.regression for row in evidence.results.regression_models if row.selected}
    unfitted = [str(number) for number in range(1, len(regressions) + 1) if number not in fitted]
    if unfitted:
        return unmet(f"No model of regression {series(unfitted)} could be fitted.", "regressions")
    return met(f"Models of {quoted_series(regression.metric for regression in regressions)} are ranked by AIC.")


# ---- Comparisons of two groups (6.4)


def _two_values(evidence: Evidence, row: DifferentialRow) -> tuple[float, float]:
    """Return the values of a differential's `group` and of its `versus`. One that the result lacks is NaN."""
    values = evidence.values.get(breakdown_of(row), {})

    def estimate_of(label: str | None) -> float:
        """Return one group's value, or NaN."""
        estimate = values[label].estimate if label in values else None
        return math.nan if estimate is None else estimate

    return estimate_of(row.group), estimate_of(row.versus)


def differences_as_defined(evidence: Evidence) -> Assessment:
    """Check that each difference is one group's value less the other's."""
    wrong = []
    for row in evidence.differentials("difference"):
        group_value, versus_value = _two_values(evidence, row)
        if not _agree(row.estimate, group_value - versus_value):
            wrong.append(breakdown_of(row))
    if wrong:
        return breakdown_shortfall("A difference does not follow from the rates", wrong, RUN_AGAIN_KEY)
    return met("Each difference follows from its two groups' values.")


def ratios_as_defined(evidence: Evidence) -> Assessment:
    """Check that each ratio's magnitude is the larger value over the smaller, and undefined if that is 0."""
    wrong = []
    for row in evidence.differentials("ratio"):
        values = _two_values(evidence, row)
        expected = max(values) / min(values) if min(values) else None
        if not _agree(row.magnitude, expected):
            wrong.append(breakdown_of(row))
    if wrong:
        return breakdown_shortfall("A ratio does not follow from the rates", wrong, RUN_AGAIN_KEY)
    return met("Each ratio's magnitude is the larger value over the smaller.")


def differences_read_with_scale(evidence: Evidence) -> Assessment:
    """Check that the plan also chooses ratios, if it chooses differences and two groups' FMR or FPIR differ tenfold.

    Such rates are tiny, so even a tenfold gap between two of them is a difference that looks like nothing.
    """
    rows = [
        row for row in evidence.differentials("difference") if metric_entry(row.metric).error_type == "false_positive"
    ]
    if not rows or not uses_measure(evidence.plan, "difference"):
        return not_applicable("The study does not rest on differences of false positives.")
    tenfold_count = 0
    for row in rows:
        smaller, larger = sorted(_two_values(evidence, row))
        if larger > 0 and larger >= 10 * smaller:
            tenfold_count += 1
    if tenfold_count and not uses_measure(evidence.plan, "ratio"):
        problem = f"Rates are tenfold apart in {count_of(tenfold_count, 'comparison')}, and the plan has no ratio."
        return unmet(problem, "analysis.measures")
    return met(
        f"Rates are tenfold apart in {tenfold_count:,} of {count_of(len(rows), 'comparison')}.", "Each has a ratio too."
    )


def ratios_read_with_counts(evidence: Evidence) -> Assessment:
    """Check that each ratio of rates has an interval, and say how many rest on only a few errors."""
    ratios = [row for row in evidence.planned_differentials("ratio") if metric_entry(row.metric).kind == "rate"]
    without_interval = [breakdown_of(row) for row in ratios if row.lower is None]
    if without_interval:
        return breakdown_shortfall("A ratio has no interval", without_interval, RUN_AGAIN_KEY)

    errors = {(row.system, row.variable, row.metric, row.group): row.errors or 0 for row in evidence.results.rates}
    with_few_errors = 0
    for row in ratios:
        fewest_errors = min(errors.get((*breakdown_of(row), label), 0) for label in (row.group, row.versus))
        if fewest_errors < _FEW_ERRORS:
            with_few_errors += 1
    return met(
        "Each has an interval.", f"{with_few_errors:,} of {len(ratios):,} rest on fewer than {_FEW_ERRORS} errors."
    )


# ---- Summaries of all groups (6.5)


def _summarised_rates(evidence: Evidence, summary: DifferentialRow) -> list[float]:
    """Return the rates of the groups that a summary is worked out from."""
    return [value.estimate or 0.0 for value in evidence.compared_values(breakdown_of(summary)).values()]


def breakdowns_with_replaced_zero(evidence: Evidence, summaries: Iterable[DifferentialRow]) -> list[Breakdown]:
    """Return the breakdowns in which the zero rule replaced a rate of 0, given some rows of max over geomean.

    Those are the rows that have an estimate although one of their groups has a rate of 0.
    """
    return [
        breakdown_of(row) for row in summaries if row.estimate is not None and 0 in _summarised_rates(evidence, row)
    ]


def replaced_zeros_shown(evidence: Evidence) -> Assessment:
    """Check that, wherever a rate of 0 was replaced, the result shows what each rule for replacing it would give."""
    shown = {breakdown_of(row) for row in evidence.results.zero_rules}
    replaced = breakdowns_with_replaced_zero(evidence, evidence.differentials("max_over_geomean"))
    not_shown = [breakdown for breakdown in replaced if breakdown not in shown]
    if not_shown:
        return breakdown_shortfall("A replaced rate is not shown", not_shown, RUN_AGAIN_KEY)
    return met(f"The rule is {evidence.plan.analysis.zero_rule}, and the result under each rule is given.")


def max_over_geomean_as_defined(evidence: Evidence) -> Assessment:
    """Check that max over geomean is the largest rate over the unweighted geometric mean of all the groups' rates.

    Where a rate is 0, it must be the figure that the table `zero_rules` has for the plan's zero rule.
    """
    zero_rule = evidence.plan.analysis.zero_rule
    under_zero_rule = {breakdown_of(row): row.estimate for row in evidence.results.zero_rules if row.rule == zero_rule}
    wrong = []
    for row in evidence.differentials("max_over_geomean"):
        rates = _summarised_rates(evidence, row)
        expected = under_zero_rule.get(breakdown_of(row))
        if len(rates) > 1 and 0 not in rates:
            expected = max(rates) / statistics.geometric_mean(rates)
        if not _agree(row.estimate, expected):
            wrong.append(breakdown_of(row))
    if wrong:
        return breakdown_shortfall("It does not follow from the rates", wrong, RUN_AGAIN_KEY)
    return met("Each follows from the groups' rates, unweighted.")


def gini_as_defined(evidence: Evidence) -> Assessment:
    """Check that each Gini follows from its groups' rates, with the standard's correction for few groups."""
    wrong = [
        breakdown_of(row)
        for row in evidence.differentials("gini")
        if not _agree(row.estimate, _gini(_summarised_rates(evidence, row)))
    ]
    if wrong:
        return breakdown_shortfall("It does not follow from the rates", wrong, RUN_AGAIN_KEY)
    return met("Each follows from the groups' rates, with the factor n/(n-1).")


def _gini(rates: Sequence[float]) -> float | None:
    """Return the Gini coefficient of n rates, times n/(n-1). It is None for a single rate, and if all are 0.

    That is the sum of |r_i - r_j| over all pairs i < j, divided by (n - 1) times the sum of the rates.
    """
    count = len(rates)
    if count < 2 or not any(rates):
        return None
    # In ascending order, a rate is added once for each of the `rank` rates before it, and subtracted once for each of
    # the `count - 1 - rank` rates after it.
    sum_of_differences = sum((2 * rank - count + 1) * rate for rank, rate in enumerate(sorted(rates)))
    return sum_of_differences / ((count - 1) * sum(rates))
