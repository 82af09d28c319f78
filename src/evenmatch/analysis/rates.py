"""The rows of an error rate: its value for everyone and for each group, and every differential of it.

There are three kinds of differential. Two groups are compared by a difference and a ratio (see `differentials`). One
group is compared with a *whole* that it is part of, such as the pool of all groups. And a *summary*, such as the
largest rate over the smallest, describes all the groups at once.

- `Counts` holds each person's trials and errors. A non-mated trial is of a *pair* of people, and counts for both.
- A `Split` holds the counts of each group of one variable, and of their *pool*: all the groups' trials together. For
  pairs, the pool has only the pairs within a group.
- A group is *withheld* if it enters no differential, as when it has fewer than `analysis.min_subjects` people. The
  other groups are *eligible*.
- A `Family` makes the rows of one system, metric and variable, and adjusts their p-values together by Holm's method.
- A rate's interval is Korn and Graubard's, which allows for the clustering of trials by person (see `stats.rates`). The
  columns `trial_lower` and `trial_upper` hold the standard's normal interval, which takes trials as independent.
  `trial_sd` is the standard error for that one.
"""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np

from evenmatch.analysis.complements import complement_rates
from evenmatch.analysis.differentials import (
    Family,
    benchmark_rows,
    overall_differentials,
    pair_rows,
    ratio_cautions,
    reason_code,
    why_withheld,
)
from evenmatch.analysis.metric import Counts, Metric, Split
from evenmatch.analysis.shared_people import correlations_of_gaps, residual_correlations
from evenmatch.analysis.summaries import GroupsToSummarise, Simulations, summaries_of_families, zero_rule_rows
from evenmatch.analysis.threads import background_threads, for_each_variable
from evenmatch.plan.model import Plan
from evenmatch.result.base import Row, joined
from evenmatch.result.rates import DifferentialRow, RateRow
from evenmatch.stats import mover
from evenmatch.stats.estimate import Interval, intervals
from evenmatch.stats.rates import Rates

_FEW_EFFECTIVE_SUBJECTS = 20
"""A rate of pairs gets a note if its degrees of freedom, the effective number of people less one, are below this."""


def uses_published_interval(plan: Plan) -> bool:
    """Return whether the plan asks for Korn and Graubard's interval as published.

    By default the interval also allows for a cluster of errors that the sample missed, which is our own addition.
    """
    return plan.analysis.interval == "korn_graubard"


def with_analysis(plan: Plan, **settings: Any) -> Plan:
    """Return a copy of the plan with some settings of its `analysis` changed."""
    return plan.model_copy(update={"analysis": plan.analysis.model_copy(update=settings)})


def rates_of(plan: Plan, groups: Sequence[Counts]) -> Rates:
    """Return the rate of each of some counts of one metric, with the kind of interval that the plan asks for."""
    rates = Rates.of_groups(groups, uses_published_interval(plan))
    subjects = rates.subjects.copy()
    for position, counts in enumerate(groups):
        if counts.stated_subjects is not None:
            subjects[position] = counts.stated_subjects
    return replace(rates, subjects=subjects)


def rates_by_label(plan: Plan, groups: Mapping[str, Counts]) -> dict[str, Rates]:
    """Return each group's rate by its label, as an array without dimensions."""
    rates = rates_of(plan, list(groups.values()))
    return {label: rates[position] for position, label in enumerate(groups)}


def columns_of_rates(plan: Plan, groups: Sequence[Counts], rates: Rates | None = None) -> list[dict[str, Any]]:
    """Return, for each of some counts of one metric, the columns that every row of a rate has, with its note.

    Give `rates` if they are already worked out.
    """
    rates = rates or rates_of(plan, groups)
    limits = intervals(rates, plan.analysis.alpha).each()
    totals = np.column_stack((rates.subjects, rates.trials, rates.errors)).astype(np.int64).tolist()
    degenerate, freedom = rates.degenerate.tolist(), rates.freedom.tolist()
    columns = []
    for position, counts in enumerate(groups):
        subjects, trials, errors = totals[position]
        row: dict[str, Any] = {"subjects": subjects, "trials": trials, "errors": errors}
        if trials:
            lower, upper = limits[position]
            note = _rate_note(counts, degenerate[position], freedom[position])
            row |= {"estimate": errors / trials, "lower": lower, "upper": upper, "note": note}
        else:
            note = "There are no such trials, so there is no rate."
            row |= {"estimate": None, "lower": None, "upper": None, "note": note}
        columns.append(row)
    return columns


def _rate_note(counts: Counts, degenerate: bool, freedom: float) -> str | None:
    """Return what a reader should know about the interval of a rate that has trials."""
    if counts.pairs is None:
        return interval_caution(degenerate, counts.independent)
    return interval_caution(degenerate, counts.independent, freedom, counts.pairs.errors_squared is not None)


def interval_caution(
    degenerate: bool, independent: bool, freedom: float | None = None, pairs_kept: bool = True
) -> str | None:
    """Return a warning about the interval of a rate that has trials, or None if none is needed.

    Args:
        degenerate: Whether one person is in every trial.
        independent: Whether the input has no subject ids.
        freedom: For trials of pairs, the interval's degrees of freedom.
        pairs_kept: For trials of pairs, whether the pairs that have errors were few enough to be listed.
    """
    if degenerate:
        return "The trials rest on too few people to show how people vary, so the interval rules nothing out."
    if independent:
        return "The trials name nobody, so the interval takes them as independent."
    cautions = []
    if freedom is not None and freedom < _FEW_EFFECTIVE_SUBJECTS:
        cautions.append("A few people take part in most of these pairs, which makes the interval wider.")
    if not pairs_kept:
        cautions.append(
            "Too many pairs have errors to keep them apart, which makes the interval wider than it need be."
        )
    return joined(*cautions)


def interval_cautions(rates: Rates, independent: bool, pairs_kept: bool) -> list[str | None]:
    """Return the `interval_caution` of each of very many rates of pairs, among which only a few cautions differ."""
    caution = cache(partial(interval_caution, independent=independent, pairs_kept=pairs_kept))
    # All that matters of the degrees of freedom is whether they are few.
    freedom = np.where(rates.freedom < _FEW_EFFECTIVE_SUBJECTS, 0.0, np.inf).tolist()
    return [
        caution(degenerate, freedom=own) for degenerate, own in zip(rates.degenerate.tolist(), freedom, strict=True)
    ]


@dataclass(frozen=True)
class RateComparison:
    """The rates from which a family's differentials are worked out. It holds no counts by person, and so is small."""

    family: Family
    rates: Mapping[str, Rates]
    """Each group's rate, by its label."""
    eligible: Mapping[str, Rates]
    """The rates of the groups that are not withheld."""
    rests: Mapping[str, Rates]
    """For each measure of a group against a whole, the rate of the whole's other trials for each eligible group."""

    @classmethod
    def of(
        cls, family: Family, split: Split, overall: Counts | None = None, rates: Mapping[str, Rates] | None = None
    ) -> "RateComparison":
        """Return the comparison of the groups of a split.

        Args:
            family: The system, metric and variable.
            split: The counts of each group, and of their pool.
            overall: For trials of pairs, the counts of all trials, including the pairs across groups. If it is given,
                each group gets a `ratio_to_all_trials`. For other trials it is ignored: all trials are then the pool,
                and that ratio is given only if the plan asks for it.
            rates: Each group's rate by its label, if they are already worked out.
        """
        rates = rates or rates_by_label(family.plan, split.groups)
        eligible = {label: rates[label] for label in family.eligible(rates)}
        if not eligible:
            return cls(family, rates, eligible, rests={})
        parts = [split.groups[label] for label in eligible]
        if split.shares_people:
            of_gaps = correlations_of_gaps(split, family.pairs(eligible), list(eligible))
            family = replace(family, correlations=of_gaps, correlation_matrix=residual_correlations(parts))
        trials_are_of_pairs = split.pool.pairs is not None
        rests = {}
        if family.wants("ratio_to_overall"):
            rests["ratio_to_overall"] = complement_rates(split.pool, parts)
        if trials_are_of_pairs and overall is not None:
            rests["ratio_to_all_trials"] = complement_rates(overall, parts)
        elif not trials_are_of_pairs and family.plan.asks_for("ratio_to_all_trials", family.metric):
            rests["ratio_to_all_trials"] = rests.get("ratio_to_overall") or complement_rates(split.pool, parts)
        return cls(family, rates, eligible, rests)


def rows_of_metrics(metrics: Sequence[tuple[Plan, Metric]], resample: bool) -> list[list[Row]]:
    """Return every row of each of some rates: overall, and then by each variable.

    The rates are worked out together, so their plans must have one confidence level. For `resample`, see
    `rate_differentials`.
    """
    rows: list[list[Row]] = []
    comparisons: list[RateComparison] = []
    metric_of_comparison: list[int] = []
    for number, (plan, metric) in enumerate(metrics):
        of_rates, of_variables = _rates_and_comparisons(plan, metric)
        rows.append(of_rates)
        comparisons += of_variables
        metric_of_comparison += [number] * len(of_variables)

    differentials = rate_differentials(comparisons, resample)
    for number, comparison, gaps in zip(metric_of_comparison, comparisons, differentials, strict=True):
        rows[number] += gaps
        if comparison.eligible:
            eligible = Rates.joined(list(comparison.eligible.values()))
            rows[number] += zero_rule_rows(comparison.family, list(comparison.eligible), eligible)
    return rows


def _rates_and_comparisons(plan: Plan, metric: Metric) -> tuple[list[Row], list[RateComparison]]:
    """Return the rows of a metric that compare no groups, and the comparison of each variable's groups."""
    family_of = partial(Family, plan, metric.system, metric.name, independent=metric.overall.independent)
    overall = rates_of(plan, [metric.overall])
    rows: list[Row] = list(_rate_rows(plan, metric, None, {None: metric.overall}, overall))
    rows += overall_differentials(family_of(variable=None), overall[0])

    def of_variable(variable: str) -> tuple[list[RateRow], RateComparison]:
        split = metric.split(variable)
        counts: dict[str | None, Counts] = {None: split.pool}
        counts.update(split.groups.items())
        rates = rates_of(plan, list(counts.values()))
        rate_rows = list(_rate_rows(plan, metric, variable, counts, rates))
        by_label = {label: rates[position] for position, label in enumerate(split.groups, start=1)}
        return rate_rows, RateComparison.of(family_of(variable), split, metric.overall, by_label)

    comparisons = []
    for rate_rows, comparison in for_each_variable(of_variable, plan.variable_names, len(metric.overall.subjects)):
        rows += rate_rows
        comparisons.append(comparison)
    return rows, comparisons


def _rate_rows(
    plan: Plan, metric: Metric, variable: str | None, groups: Mapping[str | None, Counts], rates: Rates
) -> Iterator[RateRow]:
    """Yield the rows of the table `rates` for some groups, given their counts by label and their rates in that order.

    The label None is that of the variable's pool, or of the overall row if `variable` is None as well.
    """
    all_columns = columns_of_rates(plan, list(groups.values()), rates)
    trial_margins = (plan.analysis.z * rates.trial_sd).tolist()
    for position, (group, counts) in enumerate(groups.items()):
        columns, rate = all_columns[position], rates[position]
        withheld = None if group is None else why_withheld(plan, group, rate)
        columns["note"] = joined(withheld or columns["note"], metric.note)
        if columns["trials"]:
            columns["trial_lower"] = columns["estimate"] - trial_margins[position]
            columns["trial_upper"] = columns["estimate"] + trial_margins[position]
            # A rate is `degenerate` if one person is in every trial, so that how people vary is unknown.
            columns["design_effect"] = None if rate.degenerate else float(rate.design_effect)
            columns |= counts.repetition_columns()
        yield RateRow(
            system=metric.system,
            variable=variable,
            group=group,
            metric=metric.name,
            withheld=bool(withheld),
            independent=counts.independent,
            reason=reason_code(withheld, rate),
            **columns,
        )


def rate_differentials(comparisons: Sequence[RateComparison], resample: bool = True) -> list[list[DifferentialRow]]:
    """Return, for each comparison, every differential of its rates, with adjusted p-values.

    `resample` says whether to simulate, for each summary, its chance level (its median and 95th percentile among groups
    that do not differ) and its interval with trials taken as independent.
    """
    families = [(comparison.family, comparison.eligible) for comparison in comparisons]
    to_summarise = {}
    for number, comparison in enumerate(comparisons):
        eligible = comparison.eligible
        if len(eligible) > 1:
            left_out = [label for label, rate in comparison.rates.items() if rate.trials and label not in eligible]
            to_summarise[number] = GroupsToSummarise(comparison.family, Rates.joined(list(eligible.values())), left_out)
    with background_threads() as pool:
        simulations = Simulations(pool, list(to_summarise.values()) if resample else [])
        between = pair_rows(families)
        to_wholes, to_benchmark = _ratio_to_whole_rows(comparisons), benchmark_rows(families)
        with_pairs = [groups._replace(between=between[number]) for number, groups in to_summarise.items()]
        summaries = dict(zip(to_summarise, summaries_of_families(with_pairs, simulations), strict=True))
    return [
        comparison.family.with_holm(
            between[number] + to_wholes[number] + to_benchmark[number] + summaries.get(number, [])
        )
        for number, comparison in enumerate(comparisons)
    ]


class _AgainstWhole(NamedTuple):
    """The figures of a group's rate against that of a whole that includes the group, as plain numbers."""

    rate: float
    whole_rate: float
    share: float
    """The group's share of the whole's trials."""
    trial_sd: float
    p_value: float
    """That of the test of the group against the rest of the whole."""


@np.errstate(divide="ignore", invalid="ignore")
def _ratio_to_whole_rows(comparisons: Sequence[RateComparison]) -> list[list[DifferentialRow]]:
    """Return, for each comparison, the rows of each group's rate over the rate of a whole that includes the group.

    With s the group's share of the trials, and `rest` the rate of the whole's other trials, the ratio is
    `rate / (s rate + (1 - s) rest)`.
    """
    rows: list[list[DifferentialRow]] = [[] for _ in comparisons]
    compared = []
    rest_parts = []
    for number, comparison in enumerate(comparisons):
        for measure, rests in comparison.rests.items():
            compared += [(number, measure, label) for label in comparison.eligible]
            rest_parts.append(rests)
    if not compared:
        return rows

    group = Rates.joined([comparisons[number].eligible[label] for number, _, label in compared])
    rest = Rates.joined(rest_parts)
    shares = group.trials / (group.trials + rest.trials)
    whole_rates = (group.errors + rest.errors) / (group.trials + rest.trials)
    correlations = np.array([comparisons[number].family.correlation(label, None) for number, _, label in compared])
    limits = mover.ratio_to_pool(group, rest, shares, comparisons[0].family.alpha, correlations).each()
    # By the delta method.
    trial_sds = (1 - shares) * np.hypot(rest.value * group.trial_sd, group.value * rest.trial_sd) / whole_rates**2
    p_values = mover.difference_p_values(group, rest, correlations)
    figures = np.column_stack((group.value, whole_rates, shares, trial_sds, p_values)).tolist()
    cautions = ratio_cautions(group)

    for position, (number, measure, label) in enumerate(compared):
        family, against = comparisons[number].family, _AgainstWhole(*figures[position])
        rows[number].append(_ratio_to_whole_row(family, measure, label, against, limits[position], cautions[position]))
    return rows


def _ratio_to_whole_row(
    family: Family, measure: str, label: str, against: _AgainstWhole, limits: Interval, caution: str | None
) -> DifferentialRow:
    """Return the row of one group's rate over the rate of a whole."""
    # The ratio is largest when the group has all the errors.
    ceiling = 1 / against.share
    row = partial(family.row, measure, group=label, ceiling=ceiling)
    if against.share == 1:
        note = "This group has all the trials of the pool, so there is nothing to compare it with."
        estimate = 1.0 if against.whole_rate else math.nan
        return row(estimate, Interval(1.0, 1.0), trial_sd=0.0, p_value=1.0, note=note, reason="too_few_groups")
    if not against.whole_rate:
        note = "The pool has no errors, so the ratio is undefined."
        return row(math.nan, limits, trial_sd=math.nan, p_value=1.0, note=note, reason="no_errors")

    # The plan's effect magnitude is the smallest gap that matters in practice.
    effect_limit = family.plan.effect_limit(family.metric, measure)
    ceiling_note = None
    if effect_limit and effect_limit >= ceiling:
        ceiling_note = (
            "This group has so many of the trials that its ratio to overall cannot exceed the effect magnitude."
        )
    # Where the group has all the errors, rounding could put the estimate a little past its ceiling.
    estimate = min(max(against.rate / against.whole_rate, limits.lower), limits.upper)
    return row(estimate, limits, against.trial_sd, against.p_value, note=joined(caution, ceiling_note))
