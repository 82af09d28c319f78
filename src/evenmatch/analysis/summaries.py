"""The rows of the summaries of a rate, such as the Gini, which each describe all the groups of a variable at once."""

import math
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import Executor
from typing import NamedTuple, get_args

import numpy as np

from evenmatch._arrays import Floats
from evenmatch.analysis.differentials import Family, listed_groups
from evenmatch.analysis.threads import background_threads, result_of
from evenmatch.catalogue.measures import MEASURES, OUTSIDE_STANDARD, SUMMARIES, MeasureEntry
from evenmatch.catalogue.reasons import Reason
from evenmatch.plan.analysis import ZeroRule
from evenmatch.plan.model import Plan
from evenmatch.result.base import finite, grouped, joined
from evenmatch.result.rates import DifferentialRow, ZeroRuleRow
from evenmatch.stats import summaries
from evenmatch.stats.equal_rates import equal_group_draws, equal_rates_p_values
from evenmatch.stats.estimate import Interval
from evenmatch.stats.rates import Rates

_GROUPS_SIMULATED_AT_ONCE = 64
STAND_IN_IS_LARGEST = (
    "What the zero rule puts in place of a rate of 0 would be the largest rate, so that a group without errors would "
    "count as the worst. There is therefore no estimate."
)


def summaries_asked(plan: Plan, metric: str) -> list[MeasureEntry]:
    """Return the summary measures to compute for a rate: the usual ones, and any others that the plan names."""
    return [MEASURES[key] for key in SUMMARIES if not MEASURES[key].on_request or plan.asks_for(key, metric)]


class GroupsToSummarise(NamedTuple):
    """Some groups' rates, with what else their summaries need."""

    family: Family
    rates: Rates
    left_out: Sequence[str] = ()
    """The withheld groups that have trials, for a note."""
    between: Sequence[DifferentialRow] = ()
    """The rows that compare these groups pair by pair, if there are any. Two groups then take their p-value from
    those, which saves a search."""


class _ByChance(NamedTuple):
    """A summary's chance level, and its standard error if trials were independent. They are NaN unless simulated."""

    median: float = math.nan
    p95: float = math.nan
    trial_sd: float = math.nan


class _Figures(NamedTuple):
    """One summary of one family's rates."""

    estimate: float
    limits: Interval
    p_value: float


class Simulations:
    """The simulations behind some families' summaries, which run in the background until their results are wanted.

    NumPy draws random numbers without Python's lock, and each family has a generator of its own.
    """

    def __init__(self, pool: Executor, families: Sequence[GroupsToSummarise]) -> None:
        self._families = families
        self._batches: list[list[int]] = []
        for (group_count, _), numbers in _by_shape(families).items():
            size = math.ceil(_GROUPS_SIMULATED_AT_ONCE / group_count)
            self._batches += [numbers[start : start + size] for start in range(0, len(numbers), size)]
        self._futures = [pool.submit(self._simulate, batch) for batch in self._batches]

    def results(self) -> dict[int, dict[str, _ByChance]]:
        """Return the figures of each family that has an error, by its position and then by measure."""
        by_chance = {}
        # The calling thread takes the batches that have not begun, from the last backwards.
        for batch, future in zip(reversed(self._batches), reversed(self._futures), strict=True):
            by_chance.update(self._simulate(batch) if future.cancel() else result_of(future))
        return by_chance

    def _simulate(self, batch: Sequence[int]) -> dict[int, dict[str, _ByChance]]:
        return dict(zip(batch, _by_chance([self._families[number] for number in batch]), strict=True))


def summary_rows(family: Family, rates: Rates, left_out: Sequence[str], resample: bool) -> list[DifferentialRow]:
    """Return the rows of one family's summaries. For many families, `summaries_of_families` is quicker.

    For `resample`, see `rate_differentials`.
    """
    families = [GroupsToSummarise(family, rates, left_out)]
    with background_threads() as pool:
        return summaries_of_families(families, Simulations(pool, families if resample else []))[0]


def summaries_of_families(
    families: Sequence[GroupsToSummarise], simulations: Simulations
) -> list[list[DifferentialRow]]:
    """Return, for each family, a row for each summary of its rates, such as the Gini.

    A family's rows have one p-value, that of the test that the rates are equal. `simulations` are of the same families,
    or of none.

    If no group has an error, the rows have no estimate. If only some have none, a summary that needs logarithms takes
    a small stand-in for each rate of 0, such as 1 over the group's trials. The plan's `zero_rule` chooses it.
    There is no estimate if a stand-in would be the largest rate.
    """
    families = [_as_if_independent(groups) for groups in families]
    figures: dict[int, dict[str, _Figures]] = {}
    for (_, measures), numbers in _by_shape(families).items():
        figures.update(zip(numbers, _figures([families[number] for number in numbers], measures), strict=True))
    by_chance = simulations.results()
    return [
        list(_rows(groups, figures.get(number), by_chance.get(number, {}))) for number, groups in enumerate(families)
    ]


def _by_shape(families: Sequence[GroupsToSummarise]) -> dict[tuple[int, tuple[str, ...]], list[int]]:
    """Return the positions of the families that have an error, by their number of groups and their measures.

    Families that agree in both are worked out as one array.
    """

    def shape_of(number: int) -> tuple[int, tuple[str, ...]]:
        family = families[number].family
        return len(families[number].rates.value), tuple(entry.key for entry in _summaries_of(family))

    return grouped([number for number, groups in enumerate(families) if groups.rates.value.any()], shape_of)


def _summaries_of(family: Family) -> list[MeasureEntry]:
    """Return the summary measures that a family is to have."""
    return [entry for entry in summaries_asked(family.plan, family.metric) if family.wants(entry.key)]


def _as_if_independent(groups: GroupsToSummarise) -> GroupsToSummarise:
    """Return the groups with their limits widened to allow for any people whom they share."""
    correlations = groups.family.correlation_matrix
    if correlations is None:
        return groups
    return groups._replace(rates=summaries.widened_for_correlations(groups.rates, correlations))


def _zero_replacements(groups: GroupsToSummarise) -> Floats:
    """Return what stands in for each group's rate if that is 0."""
    return summaries.zero_replacements(groups.rates.trials, groups.family.plan.analysis.zero_rule)


def _figures(families: Sequence[GroupsToSummarise], measures: Sequence[str]) -> list[dict[str, _Figures]]:
    """Return each family's figures by measure. The families have equally many groups, and each has some errors."""
    figures: list[dict[str, _Figures]] = [{} for _ in families]
    if not measures:
        return figures
    in_a_row = Rates.joined([groups.rates for groups in families])
    rates = in_a_row[np.arange(len(in_a_row.value)).reshape(len(families), -1)]
    zeros = np.array([_zero_replacements(groups) for groups in families])
    alphas = [groups.family.alpha for groups in families]

    p_values = np.full(len(families), np.nan)
    if rates.value.shape[1] == 2:
        p_values = np.array([groups.between[0].p_value if groups.between else None for groups in families], np.float64)
    is_untested = np.isnan(p_values)
    if is_untested.any():
        p_values[is_untested] = equal_rates_p_values(rates[is_untested])

    for measure in measures:
        summary = summaries.summary_of(measure)
        estimates, limits = (
            summary.estimate(rates.value, zeros).tolist(),
            summary.intervals(rates, alphas, zeros).each(),
        )
        for of_family, of_measure in zip(figures, map(_Figures, estimates, limits, p_values.tolist()), strict=True):
            of_family[measure] = of_measure
    return figures


def _rows(
    groups: GroupsToSummarise, figures: Mapping[str, _Figures] | None, by_chance: Mapping[str, _ByChance]
) -> Iterator[DifferentialRow]:
    """Yield the rows of one family's summaries. `figures` is None if no group has an error."""
    family, rates = groups.family, groups.rates
    left_out_note = f"Leaves out the withheld {listed_groups(groups.left_out)}." if groups.left_out else None
    for entry in _summaries_of(family):
        note = joined(None if entry.in_standard else OUTSIDE_STANDARD, left_out_note)
        if figures is None:
            note = joined(note, "No group has an error, so this is undefined.")
            widest = Interval(entry.least, entry.most)
            yield family.row(entry.key, math.nan, widest, trial_sd=math.nan, p_value=1.0, note=note, reason="no_errors")
            continue
        estimate, limits, p_value = figures[entry.key]
        chance_median, chance_p95, trial_sd = by_chance.get(entry.key, _ByChance())
        reason, why = _about_zeros(summaries.summary_of(entry.key), rates.value, estimate)
        if reason == "stand_in_largest":
            # Many draws then have no value either, and the others would overstate what chance does.
            chance_median = chance_p95 = math.nan
        yield family.row(
            entry.key,
            estimate=estimate,
            limits=limits,
            trial_sd=trial_sd,
            p_value=p_value,
            chance_median=finite(chance_median),
            chance_p95=finite(chance_p95),
            note=joined(note, why),
            reason=reason,
        )


def _by_chance(families: Sequence[GroupsToSummarise]) -> list[dict[str, _ByChance]]:
    """Return what simulation says of each family's summaries. The families have one shape, and each has some errors."""
    families = [_as_if_independent(groups) for groups in families]
    zeros = np.array([_zero_replacements(groups) for groups in families])[:, None, :]
    # Simulated rates by family, draw and group: of groups that do not differ, and of these groups' trials resampled.
    # Sums over a few groups are far quicker if each group's draws lie together in memory.
    if_equal, resampled = np.empty((2, zeros.shape[-1], len(families), summaries.RESAMPLES)).transpose(0, 2, 3, 1)
    for number, groups in enumerate(families):
        seed = groups.family.plan.analysis.seed
        if_equal[number] = equal_group_draws(groups.rates, summaries.RESAMPLES, seed)
        resampled[number] = summaries.resampled_trials(groups.rates, seed)

    simulated: list[dict[str, _ByChance]] = [{} for _ in families]
    for entry in _summaries_of(families[0].family):
        summary = summaries.summary_of(entry.key)
        levels = summaries.chance_level(summary.estimate(if_equal, zeros))
        errors = summaries.trial_sd(summary.estimate(resampled, zeros))
        for of_family, figures in zip(simulated, np.column_stack((levels, errors)).tolist(), strict=True):
            of_family[entry.key] = _ByChance(*figures)
    return simulated


def _about_zeros(summary: summaries.Summary, values: Floats, estimate: float) -> tuple[Reason | None, str | None]:
    """Return what rates of 0 did to a summary's estimate, as a code and as a note."""
    if summary.replaces_zeros and math.isnan(estimate):
        return "stand_in_largest", STAND_IN_IS_LARGEST
    if summary.replaces_zeros and not values.all():
        return "zero_replaced", "A rate of 0 was replaced by the zero rule."
    if math.isnan(estimate):
        return "zero_rate", "A group has no errors, so this has only a lower limit."
    return None, None


def zero_rule_rows(family: Family, labels: Sequence[str], rates: Rates) -> Iterator[ZeroRuleRow]:
    """Yield the largest rate over the geometric mean under each zero rule, if some but not all of the rates are 0.

    A *zero rule* says what replaces a rate of 0 in N trials: 1 / N, the one-sided 95% upper bound, or 3 / N.
    """
    values = rates.value
    if values.all() or not values.any():
        return
    for rule in get_args(ZeroRule):
        replacements = summaries.zero_replacements(rates.trials, rule)
        replaced = [
            f"{replacement:.3g} for “{label}”"
            for label, value, replacement in zip(labels, values, replacements, strict=True)
            if not value
        ]
        estimate = finite(float(summaries.max_over_geomean(values, replacements)))
        note = joined(f"In place of 0: {'; '.join(replaced)}.", STAND_IN_IS_LARGEST if estimate is None else None)
        yield ZeroRuleRow(
            system=family.system,
            variable=family.variable_name,
            metric=family.metric,
            rule=rule,
            estimate=estimate,
            note=note or "",
            reason="stand_in_largest" if estimate is None else None,
        )
