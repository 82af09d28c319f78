"""The systems of one evaluation against each other, person by person.

For each rate that two systems have, there is their difference and their ratio, overall and in each group, and the
difference of their Ginis. The intervals allow for both systems having faced the same people (`stats.paired`). A system
is called `better` where its value is lower after Holm's adjustment. `allowing_for_thresholds` then takes that back
where chance in setting the two thresholds could explain the lead.

`Counts` holds a rate's trials and errors by person. It is `independent` if the trials have no subject ids, and has
`pairs` if each trial has two people. A *withheld* group is left out of comparisons, as for having too few people.
"""

import math
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from functools import partial
from itertools import combinations
from typing import NamedTuple

import numpy as np

from evenmatch.analysis.differentials import why_withheld
from evenmatch.analysis.metric import Counts, Metric
from evenmatch.analysis.rates import rate_of
from evenmatch.catalogue.metrics import metric_entry
from evenmatch.plan.model import Plan
from evenmatch.result.base import finite, grouped, joined
from evenmatch.result.comparison import SystemDifferenceRow
from evenmatch.result.model import Results
from evenmatch.stats import scalar_mover as mover
from evenmatch.stats.paired import PairedGini, PairedRates
from evenmatch.stats.scalar_rates import Rate, RateDesign

MAX_SYSTEMS_FOR_ALL_PAIRS = 12
"""With more systems than this, each is compared only with the first."""
_UNPAIRED = "The trials name nobody, so the interval is not paired and takes them as independent."
_THRESHOLD_DOUBT = "This gap may be chance, since the thresholds rest on too few false positives to be equally strict."

_RowMaker = Callable[..., SystemDifferenceRow]
"""Makes a row whose two systems, variable and metric are already filled in."""


class _CountedRate(NamedTuple):
    """A rate, with the counts by person that it comes from."""

    counts: Counts
    rate: Rate


def paired_rates(first: Counts, second: Counts, published: bool = False) -> PairedRates:
    """Return the same rate of two systems, with the correlation of the two estimates.

    With `published`, the intervals are Korn and Graubard's, without our allowance for an unseen cluster of errors.
    """
    return _correlate(_CountedRate(first, first.rate(published)), _CountedRate(second, second.rate(published)))


def _correlate(first: _CountedRate, second: _CountedRate) -> PairedRates:
    """Return two systems' rates with the correlation of the two estimates.

    It comes from `sum_i R_i1 R_i2` over the people whom both systems tried, where the residual R_i is person i's errors
    less those expected at the system's rate. It is 0 if either system has no subject ids or no trials.
    """
    if first.counts.independent or second.counts.independent or not (first.rate.trials and second.rate.trials):
        return PairedRates(first.rate, second.rate)
    _, in_first, in_second = np.intersect1d(
        first.counts.subjects, second.counts.subjects, assume_unique=True, return_indices=True
    )
    first_residuals = first.counts.errors - first.rate.value * first.counts.trials
    second_residuals = second.counts.errors - second.rate.value * second.counts.trials
    products = float(first_residuals[in_first] @ second_residuals[in_second])
    # The size of one more cluster of errors than was seen, which the interval allows for (see `stats.rates`).
    cluster = max(RateDesign.of(counts.trials, counts.pairs).cluster for counts in (first.counts, second.counts))
    cluster = max(cluster, first.counts.lump, second.counts.lump)
    pair_bound = _bound_on_pair_products(first.counts, second.counts)
    return PairedRates.from_residuals(first.rate, second.rate, products, cluster, pair_bound)


def _bound_on_pair_products(first: Counts, second: Counts) -> float | None:
    """Return the Cauchy-Schwarz bound on the sum, over pairs of people, of the product of two systems' errors.

    It is None where a trial has only one person. It is infinite where either system had too many pairs with errors to
    keep the sum of their squares.
    """
    if first.pairs is None or second.pairs is None:
        return None
    if first.pairs.errors_squared is None or second.pairs.errors_squared is None:
        return math.inf
    return math.sqrt(first.pairs.errors_squared * second.pairs.errors_squared)


def paired_rows(plan: Plan, metrics: Sequence[Metric], degenerate: Collection[str]) -> Iterator[SystemDifferenceRow]:
    """Yield the comparisons of one metric between systems, given each system's counts of it.

    The `degenerate` systems do not tell people apart, and are never called better.
    """
    systems = [metric.system for metric in metrics]
    if len(systems) <= MAX_SYSTEMS_FOR_ALL_PAIRS:
        compared = list(combinations(systems, 2))
    else:
        compared = [(systems[0], other) for other in systems[1:]]
    note = _UNPAIRED if metrics[0].overall.independent else None

    for variable in (None, *plan.variable_names):  # None is everyone.
        rates = {metric.system: _comparable_rates(plan, metric, variable) for metric in metrics}
        rows: list[SystemDifferenceRow] = []
        for system, versus in compared:
            make_row = partial(
                SystemDifferenceRow, system=system, versus=versus, variable=variable, metric=metrics[0].name
            )
            rows += _rows_of_two_systems(make_row, rates[system], rates[versus], plan.analysis.alpha, note)
        for same_measure in grouped(rows, lambda row: row.measure).values():
            yield from _with_verdicts(same_measure, plan.analysis.alpha, degenerate)


def _comparable_rates(plan: Plan, metric: Metric, variable: str | None) -> dict[str | None, _CountedRate]:
    """Return the rate of each group that is not withheld. With no variable, return everyone's, under None."""
    groups = {None: metric.overall} if variable is None else metric.split(variable).groups
    rates: dict[str | None, _CountedRate] = {}
    for label, counts in groups.items():
        rate = rate_of(plan, counts)
        if not why_withheld(plan, label, rate):
            rates[label] = _CountedRate(counts, rate)
    return rates


def _rows_of_two_systems(
    make_row: _RowMaker,
    first: Mapping[str | None, _CountedRate],
    second: Mapping[str | None, _CountedRate],
    alpha: float,
    note: str | None,
) -> Iterator[SystemDifferenceRow]:
    """Yield the difference and the ratio in each group that both systems have, and then the difference of Ginis."""
    shared = {label: _correlate(first[label], second[label]) for label in first if label in second}
    for label, rates in shared.items():
        make_group_row = partial(make_row, group=label, correlation=rates.correlation, p_value=rates.p_value())
        yield _difference_row(make_group_row, rates, alpha, note)
        yield _ratio_row(make_group_row, rates, alpha, note)
    if len(shared) > 1:
        if len(shared) < max(len(first), len(second)):
            note = joined(note, f"Over the {len(shared)} groups that are withheld for neither system.")
        yield _gini_row(make_row, PairedGini(list(shared.values())), alpha, note)


def _difference_row(make_row: _RowMaker, rates: PairedRates, alpha: float, note: str | None) -> SystemDifferenceRow:
    """Return the row of the first system's rate minus the second's."""
    lower, upper = rates.difference(alpha)
    difference = rates.first.value - rates.second.value
    return make_row(measure="difference", estimate=difference, lower=lower, upper=upper, note=note)


def _ratio_row(make_row: _RowMaker, rates: PairedRates, alpha: float, note: str | None) -> SystemDifferenceRow:
    """Return the row of the first system's rate over the second's."""
    lower, upper = rates.ratio(alpha)
    if rates.second.value:
        ratio = rates.first.value / rates.second.value
        if math.isinf(upper):
            note = joined(note, "The upper limit is infinite.")
    else:
        ratio = None
        note = joined(note, "A ratio over 0 has no estimate and no upper limit.")
    return make_row(measure="ratio", estimate=ratio, lower=finite(lower), upper=finite(upper), note=note)


def _gini_row(make_row: _RowMaker, ginis: PairedGini, alpha: float, note: str | None) -> SystemDifferenceRow:
    """Return the row of the first system's Gini minus the second's."""
    lower, upper = ginis.interval(alpha)
    if math.isnan(ginis.value):
        note = joined(note, "A system has no errors, so its Gini is undefined.")
    return make_row(
        group=None,
        measure="gini_difference",
        estimate=finite(ginis.value),
        lower=lower,
        upper=upper,
        correlation=ginis.correlation,
        p_value=ginis.p_value(),
        note=note,
    )


def _with_verdicts(
    rows: Sequence[SystemDifferenceRow], alpha: float, degenerate: Collection[str]
) -> Iterator[SystemDifferenceRow]:
    """Yield the rows of one variable and measure with Holm's adjusted p-value, and with the `better` system if any.

    A `degenerate` system is not called better, even if its value is significantly lower.
    """
    adjusted_p_values = mover.holm([row.p_value or 0.0 for row in rows])
    for row, p_adjusted in zip(rows, adjusted_p_values, strict=True):
        better = None
        note = None
        if p_adjusted < alpha:
            parity = 1 if row.measure == "ratio" else 0  # The value that means no gap.
            with_lower_value = row.versus if (row.lower or 0) > parity else row.system
            if with_lower_value in degenerate:
                note = "The lower value is that of a system that does not tell people apart."
            else:
                better = with_lower_value
        elif (row.p_value or 0.0) < alpha:
            note = f"Taken alone this gap would stand out, but as one of {len(rows)} it may be chance."
        yield row.model_copy(update={"p_adjusted": p_adjusted, "better": better, "note": joined(row.note, note)})


def allowing_for_thresholds(results: Results, rows: Sequence[SystemDifferenceRow]) -> Iterator[SystemDifferenceRow]:
    """Yield the same rows, with no system called better by a lead that chance in the thresholds could explain.

    The difference of two rates decides, and their ratio follows it.
    """

    def compared_rates(row: SystemDifferenceRow) -> tuple[str | None, ...]:
        return row.system, row.versus, row.metric, row.variable, row.group

    allowance = _ThresholdAllowance(results, rows)
    leads = [row for row in rows if row.measure == "difference" and row.better]
    in_doubt = {compared_rates(row) for row in leads if allowance.could_explain(row)}
    for row in rows:
        if row.better and row.measure != "gini_difference" and compared_rates(row) in in_doubt:
            yield row.model_copy(update={"better": None, "note": joined(row.note, _THRESHOLD_DOUBT)})
        else:
            yield row


def _swept_metric(metric: str) -> str:
    """Return the metric whose sweep shows how this one moves with the threshold. Refusals do not move with it."""
    return "fnmr" if metric in ("fnmr_with_failures", "false_reject") else metric


class _ThresholdAllowance:
    """Tells which leads in false negatives could come from chance in setting two systems' thresholds.

    A *lead* is the amount by which the winner's rate is below the loser's. Two thresholds that were set to give one FMR
    on a sample give different true FMRs, by a factor of up to the confidence limit of the two FMRs' ratio.

    The *sweep*, which has the rates at some 30 other thresholds, shows how far the winner's false negatives would rise
    if its FMR were cut by that factor, and how far the loser's would fall if its FMR were raised by it. The larger of
    the two shifts is the *allowance*. A lead is in doubt if it is below `sqrt(margin^2 + allowance^2)`, where the
    margin is the lead's own margin of error. This allowance is ours and unpublished.
    """

    def __init__(self, results: Results, rows: Sequence[SystemDifferenceRow]) -> None:
        # By system, the thresholds that were set on the data to meet a target, and that let in some false positives.
        self._thresholds = {row.system: row for row in results.thresholds if row.target is not None and row.achieved}
        self._overall_ratios = {
            (row.system, row.versus, row.metric): row for row in rows if row.variable is None and row.measure == "ratio"
        }
        # By system, metric, variable and group: the rate at the operating threshold, and at each one of the sweep.
        self._rates = {(row.system, row.metric, row.variable, row.group): row.estimate or 0.0 for row in results.rates}
        self._sweeps: dict[tuple[str | None, ...], dict[float, float]] = defaultdict(dict)
        for point in results.sweep:
            sweep = self._sweeps[point.system, point.metric, point.variable, point.group]
            sweep[point.threshold] = point.estimate or 0.0

    def could_explain(self, row: SystemDifferenceRow) -> bool:
        """Return whether chance in the thresholds could explain the better system's lead, in the row of a difference.

        It can only for a false negative rate, and only if both thresholds were set on the data for the same target.
        """
        if metric_entry(_swept_metric(row.metric)).error_type != "false_negative":
            return False
        first = self._thresholds.get(row.system)
        second = self._thresholds.get(row.versus)
        if first is None or second is None or first.target != second.target:
            return False
        false_positive_ratio = self._overall_ratios.get((row.system, row.versus, first.metric))
        if not (false_positive_ratio and false_positive_ratio.lower and false_positive_ratio.upper):
            return False

        # The winner may truly allow up to `looser_by` times the loser's false positives.
        if row.better == row.system:
            winner, loser = row.system, row.versus
            looser_by = false_positive_ratio.upper
        else:
            winner, loser = row.versus, row.system
            looser_by = 1 / false_positive_ratio.lower
        allowance = max(self._shift(row, winner, 1 / looser_by), self._shift(row, loser, looser_by))
        lead = abs(row.estimate or 0)
        least_lead = min(abs(row.lower or 0), abs(row.upper or 0))
        margin = lead - least_lead
        return lead < math.hypot(margin, allowance)

    def _shift(self, row: SystemDifferenceRow, system: str, factor: float) -> float:
        """Return how far a system's rate in this row moves if it allows `factor` times the false positives.

        The rate is interpolated along the sweep, against the logarithm of the overall false positive rate. Without a
        sweep it is taken to move in proportion to that rate, which is steeper than real curves are.
        """
        threshold = self._thresholds[system]
        metric = _swept_metric(row.metric)
        false_negatives = self._sweeps[system, metric, row.variable, row.group]
        false_positives = self._sweeps[system, threshold.metric, None, None]  # Of everyone: no variable, no group.
        curve = sorted(
            (math.log(rate), false_negatives[swept])
            for swept, rate in false_positives.items()
            if rate and swept in false_negatives
        )
        if not curve:
            return self._rates.get((system, metric, row.variable, row.group), 0.0) * (max(factor, 1 / factor) - 1)
        log_false_positive_rates, false_negative_rates = np.array(curve).T
        achieved = threshold.achieved or 0.0
        now, moved = np.interp(np.log([achieved, achieved * factor]), log_false_positive_rates, false_negative_rates)
        return float(abs(moved - now))
