"""6.1 to 6.9: trials, thresholds and measures. Figures are worked out again here, from the table of rates."""

import math
import statistics
from collections.abc import Callable, Sequence

from evenmatch.catalogue.measures import MEASURES
from evenmatch.catalogue.metrics import metric_entry, metric_keys
from evenmatch.conformance.evidence import Evidence, Family
from evenmatch.conformance.planned import LOG_RATES, SEARCH_RATES, measures_by
from evenmatch.conformance.requirement import (
    DAMAGED,
    NO_METRICS,
    Check,
    Finding,
    deviation,
    for_families,
    met,
    not_applicable,
    unmet,
    worst,
)
from evenmatch.conformance.wording import counted, listed, series
from evenmatch.result.rates import DifferentialRow

TRANSACTION_METRICS = (*LOG_RATES, *metric_keys("duration"))
_FEW_ERRORS = 10


def family_of(row: DifferentialRow) -> Family:
    return row.system, row.variable or "", row.metric


def _same(found: float | None, expected: float | None) -> bool:
    if found is None or expected is None:
        return found is None and expected is None
    return math.isclose(found, expected, rel_tol=1e-9, abs_tol=1e-12)


def same_group_pairs(evidence: Evidence) -> Finding:
    within = {
        (r.system, r.variable, r.probe_group): r.trials
        for r in evidence.results.cross_group
        if r.probe_group == r.reference_group
    }
    findings = []
    for family in evidence.families("fmr"):
        system, variable, _ = family
        groups = evidence.groups(*family)
        if not any(value.trials for value in groups.values()):
            findings.append(
                unmet(f"{system!r} pairs nobody with their own group of {variable!r}.", f"systems.{system}")
            )
        elif any(
            value.trials != within.get((system, variable, label), value.trials) for label, value in groups.items()
        ):
            findings.append(unmet(f"The FMR of {system!r} by {variable!r} counts other pairs too.", DAMAGED))
    return worst(findings, met("A group's FMR counts the pairs with both people in it. Other pairs are shown apart."))


def errors_not_successes(evidence: Evidence) -> Finding:
    wrong = (
        (row.system, row.variable or "", row.metric)
        for row in evidence.results.rates
        if not _same(row.estimate, (row.errors or 0) / row.trials if row.trials else None)
    )
    return for_families(wrong, "A rate is not errors over trials", DAMAGED, "Every rate is errors over trials.")


def computed(measures: Sequence[str], metrics: Sequence[str], least_groups: int = 2) -> Check:
    """A check that every variable with enough groups has these measures of these metrics."""

    def check(evidence: Evidence) -> Finding:
        due = [family for family in evidence.families(*metrics) if len(evidence.compared(family)) >= least_groups]
        if not due:
            return not_applicable(f"No variable has {least_groups} groups to compare on such a metric.")
        lacking = (family for family in due if not all(evidence.gaps(*family, measure) for measure in measures))
        detail = f"Given as {series(measures)}, for {series(metric for _, _, metric in due)}, each on its own."
        return for_families(lacking, "A measure is lacking", DAMAGED, detail)

    return check


def kept_apart(evidence: Evidence) -> Finding:
    if evidence.results.aggregates or (evidence.planning and evidence.plan.analysis.aggregate):
        return deviation(
            "FDR, Inequity Rate and GARBE merge the two. They are marked as outside the standard.",
            "analysis.aggregate",
        )
    return met("The plan asks for no merged measure." if evidence.planning else "Every differential is of one metric.")


def _pair(evidence: Evidence, row: DifferentialRow) -> tuple[float, float]:
    values = evidence.values.get(family_of(row), {})
    first, second = (values[label].estimate if label in values else None for label in (row.group, row.versus))
    return math.nan if first is None else first, math.nan if second is None else second


def magnitudes_minded(evidence: Evidence) -> Finding:
    named = evidence.plan.analysis.measures
    differences = evidence.all_gaps("difference") if not named or "difference" in named else ()
    rows = (row for row in differences if metric_entry(row.metric).error == "false_positive")
    pairs = [sorted(_pair(evidence, row)) for row in rows]
    if not pairs:
        return not_applicable("The study does not rest on differences of false positives.")
    far = sum(high > 0 and high >= 10 * low for low, high in pairs)
    if far and named and "ratio" not in named:
        return unmet(
            f"Rates are tenfold apart in {counted(far, 'comparison')}, and the plan has no ratio.",
            "analysis.measures",
        )
    return met(f"Rates are tenfold apart in {far:,} of {counted(len(pairs), 'comparison')}. Each has a ratio too.")


def pairs_right(measure: str, column: str, formula: Callable[[float, float], float | None], detail: str) -> Check:
    """A check that a column of each comparison of two groups follows from their values."""

    def check(evidence: Evidence) -> Finding:
        rows = evidence.all_gaps(measure)
        wrong = (family_of(row) for row in rows if not _same(getattr(row, column), formula(*_pair(evidence, row))))
        return for_families(wrong, f"A {measure} does not follow from the rates", DAMAGED, detail)

    return check


def larger_over_smaller(*values: float) -> float | None:
    return max(values) / min(values) if min(values) else None


def small_counts_minded(evidence: Evidence) -> Finding:
    ratios = [row for row in evidence.relied_on("ratio") if metric_entry(row.metric).kind == "rate"]
    errors = {(row.system, row.variable, row.metric, row.group): row.errors or 0 for row in evidence.results.rates}
    few = sum(
        min(errors.get((*family_of(row), label), 0) for label in (row.group, row.versus)) < _FEW_ERRORS
        for row in ratios
    )
    wanting = (family_of(row) for row in ratios if row.lower is None)
    detail = f"Each has an interval. {few:,} of {len(ratios):,} rest on fewer than {_FEW_ERRORS} errors."
    return for_families(wanting, "A ratio has no interval", DAMAGED, detail)


def bootstrapped(*measures: str) -> Check:
    def check(evidence: Evidence) -> Finding:
        rows = evidence.all_gaps(*measures)
        wanting = (family_of(row) for row in rows if row.estimate is not None and row.trial_lower is None)
        detail = "Each has the interval of 6.10.1 beside the one that counts people."
        return for_families(wanting, "The interval of 6.10.1 is lacking", DAMAGED, detail)

    return check


def sizes_given(evidence: Evidence) -> Finding:
    def is_counted(row: DifferentialRow) -> bool:
        values = evidence.values.get(family_of(row), {})
        named = [label for label in (row.group, row.versus) if label is not None]
        return row.variable is None or (
            bool(values) and all(label in values and values[label].trials for label in named)
        )

    wanting = (family_of(row) for row in evidence.results.differentials if not is_counted(row))
    return for_families(wanting, "A group has no counts", DAMAGED, "Each group's people, trials and value are given.")


def _rates(evidence: Evidence, row: DifferentialRow) -> list[float]:
    return [value.estimate or 0.0 for value in evidence.compared(family_of(row)).values()]


def with_zero_rates(evidence: Evidence, relied_on: bool = False) -> list[Family]:
    """Where a zero rate was replaced."""
    rows = (evidence.relied_on if relied_on else evidence.all_gaps)("max_over_geomean")
    return [family_of(row) for row in rows if row.estimate is not None and not all(_rates(evidence, row))]


def zeros_replaced(evidence: Evidence) -> Finding:
    shown = {(row.system, row.variable, row.metric) for row in evidence.results.zero_rules}
    lacking = (family for family in with_zero_rates(evidence) if family not in shown)
    detail = f"The rule is {evidence.plan.analysis.zero_rule}, and the result under each rule is given."
    return for_families(lacking, "A replaced rate is not shown", DAMAGED, detail)


def over_geomean(rates: Sequence[float]) -> float:
    return max(rates) / statistics.geometric_mean(rates)


def gini(rates: Sequence[float]) -> float:
    size = len(rates)
    return sum((2 * rank - size + 1) * rate for rank, rate in enumerate(sorted(rates))) / ((size - 1) * sum(rates))


def summary_right(clause: str, formula: Callable[[Sequence[float]], float], detail: str) -> Check:
    """A check of the summary that a clause defines. One that is a ratio cannot take a rate of 0."""
    (measure,) = measures_by(clause)
    ratio = MEASURES[measure].parity == 1

    def check(evidence: Evidence) -> Finding:
        replaced = {
            (row.system, row.variable, row.metric): row.estimate
            for row in evidence.results.zero_rules
            if row.rule == evidence.plan.analysis.zero_rule and ratio
        }

        def expected(row: DifferentialRow) -> float | None:
            rates = _rates(evidence, row)
            usable = len(rates) > 1 and (all(rates) if ratio else any(rates))
            return formula(rates) if usable else replaced.get(family_of(row))

        wrong = (family_of(row) for row in evidence.all_gaps(measure) if not _same(row.estimate, expected(row)))
        return for_families(wrong, "It does not follow from the rates", DAMAGED, detail)

    return check


def both_search_rates(evidence: Evidence) -> Finding:
    gaps = []
    for name, system in evidence.plan.systems.items():
        if system.searches and evidence.plan.threshold_of(name) is None:
            gaps.append(unmet(f"{name!r} has a rank and no threshold, so it has no FPIR.", "threshold"))
        elif system.searches and not evidence.planning:
            lacking = [metric for metric in SEARCH_RATES if (name, metric) not in evidence.measured]
            gaps += [unmet(f"{name!r} has no searches that give {metric}.", f"systems.{name}") for metric in lacking]
    return worst(gaps, met("FPIR and FNIR count searches, by the probe's group."))


def transactions_by_group(evidence: Evidence) -> Finding:
    planned_metrics = [metric for metric in evidence.results.planned_metrics if metric in TRANSACTION_METRICS]
    if lacking := [metric for metric in planned_metrics if not evidence.has(metric)]:
        return unmet(f"The logs do not give {series(lacking)}.", "analysis.metrics")
    if not (due := [metric for _, _, metric in evidence.families(*TRANSACTION_METRICS)]):
        return not_applicable("The logs hold no outcomes and no durations.")
    return given_by_group(evidence, TRANSACTION_METRICS, f"Given by group: {series(due)}.")


def given_by_group(evidence: Evidence, metrics: Sequence[str], detail: str) -> Finding:
    wanting = (family for family in evidence.families(*metrics) if not evidence.groups(*family))
    return for_families(wanting, "There are no values by group", "variables", detail) if metrics else NO_METRICS


def regression_fitted(evidence: Evidence) -> Finding:
    fitted = {row.regression for row in evidence.results.regression_models if row.selected}
    if unfitted := [str(number + 1) for number in range(len(evidence.plan.regressions)) if number + 1 not in fitted]:
        return unmet(f"No model of regression {series(unfitted)} could be fitted.", "regressions")
    return met(f"Models of {listed(entry.metric for entry in evidence.plan.regressions)} are ranked by AIC.")
