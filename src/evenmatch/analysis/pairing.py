"""Matching two systems' counts person by person, and their false matches pair by pair.

Make a `GroupedSystem` of each system's counts in the same groups, and give two of them to `paired_rates`. The result
has the difference, the ratio and the p-value of every group (see `stats.paired`).

`Counts` holds a rate's trials and errors by person. A person's *residual* is their errors less those expected at their
group's rate.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from evenmatch._arrays import Floats, Ints
from evenmatch.analysis.metric import Counts, Metric
from evenmatch.stats.paired import PairedRates, ResidualSums
from evenmatch.stats.rates import PairSums, RateDesigns, Rates

_STRIDE = 1 << 32
"""Two numbers, such as a group's and a subject's, make the one key `first * _STRIDE + second`."""
_NO_GROUP = -1


class FalseMatchList(NamedTuple):
    """The false matches of each pair of people who have any, whichever of the two was the probe."""

    keys: Ints
    """The keys of the pairs, ascending. The lower subject number comes first."""
    errors: Ints

    @classmethod
    def of_pairs(cls, probes: Ints, references: Ints, errors: Ints) -> "FalseMatchList":
        """Return the list from aligned arrays, in which the same two people may come several times."""
        from evenmatch.tally.counters import sum_by_key  # It loads the compiled loops, which only 1:1 trials need.

        keys = np.minimum(probes, references).astype(np.int64) * _STRIDE + np.maximum(probes, references)
        return cls(*sum_by_key(keys, errors))

    @classmethod
    def of(cls, metric: Metric) -> "FalseMatchList | None":
        """Return a metric's list, or None if its trials are of one person or its false matches were too many."""
        listed = metric.pairs.with_errors if metric.pairs else None
        return None if listed is None else cls.of_pairs(listed.probe, listed.reference, listed.count)


class _KeyedValues(NamedTuple):
    """A number for each of some people or pairs, with their ascending keys and the positions of their groups."""

    keys: Ints
    groups: Ints
    values: Floats

    def products(self, other: "_KeyedValues", group_count: int) -> Floats:
        """Return, for each group, the sum of the products of the two values of every key that both have."""
        if not len(other.keys):
            return np.zeros(group_count)
        at = np.minimum(np.searchsorted(other.keys, self.keys), len(other.keys) - 1)
        products = np.where(other.keys[at] == self.keys, self.values * other.values[at], 0.0)
        return np.bincount(self.groups, products, group_count).astype(np.float64)


@dataclass(frozen=True)
class GroupedSystem:
    """One system's rate in each of some groups that share no people, with all that pairing it with another needs."""

    rates: Rates
    sums: ResidualSums
    residuals: _KeyedValues | None
    """None if the trials have no subject ids."""
    false_matches: _KeyedValues | None
    """The errors of the pairs within a group, or None where there is no list of them."""

    @classmethod
    def of(
        cls, groups: Sequence[Counts], false_matches: FalseMatchList | None = None, published: bool = False
    ) -> "GroupedSystem":
        """Return the system with these counts in each group. `published` is as in `Rates.of_groups`."""
        rates = Rates.of_groups(groups, published)
        positions = np.repeat(np.arange(len(groups)), [len(group.subjects) for group in groups])
        subjects = np.concatenate([group.subjects for group in groups]).astype(np.int64)
        trials = np.concatenate([group.trials for group in groups])
        residuals = np.concatenate([group.errors for group in groups]) - rates.value[positions] * trials

        designs = RateDesigns.of_groups(groups)
        pair_sums = [group.pairs or PairSums(0.0, 0.0) for group in groups]
        sums = ResidualSums(
            squares=np.bincount(positions, residuals**2, len(groups)).astype(np.float64),
            pair_trials_squared=np.array([pairs.trials_squared for pairs in pair_sums]),
            pair_errors_squared=np.array([pairs.errors_squared or 0.0 for pairs in pair_sums]),
            leverage=designs.leverage,
            cluster=designs.gap_cluster,
            lump=np.array([group.lump for group in groups], np.float64),
        )
        if any(group.independent for group in groups):
            return cls(rates, sums, residuals=None, false_matches=None)
        by_person = _KeyedValues(positions * _STRIDE + subjects, positions, residuals)
        by_pair = None if false_matches is None else _within_groups(false_matches, subjects, positions)
        return cls(rates, sums, by_person, by_pair)


def _within_groups(false_matches: FalseMatchList, subjects: Ints, groups: Ints) -> _KeyedValues:
    """Return the errors of the pairs whose two people are in one group, given the group of each of the `subjects`."""
    lower, higher = np.divmod(false_matches.keys, _STRIDE)
    group_of_subject = np.full(max(subjects.max(initial=0), higher.max(initial=0)) + 1, _NO_GROUP, np.int32)
    group_of_subject[subjects] = groups
    pair_groups = group_of_subject[lower]
    is_within = (pair_groups == group_of_subject[higher]) & (pair_groups != _NO_GROUP)
    errors = false_matches.errors[is_within].astype(np.float64)
    return _KeyedValues(false_matches.keys[is_within], pair_groups[is_within], errors)


def paired_rates(first: GroupedSystem, second: GroupedSystem) -> PairedRates:
    """Return two systems' rates in the same groups, with the correlation of the two estimates in each.

    Only the people whom both systems tried add to it. It is 0 if either system has no subject ids.
    """
    group_count = len(first.rates.trials)
    if first.residuals is None or second.residuals is None:
        return PairedRates(first.rates, second.rates, np.zeros(group_count))
    pair_products = None
    if first.false_matches is not None and second.false_matches is not None:
        pair_products = first.false_matches.products(second.false_matches, group_count)
    return PairedRates.from_sums(
        first.rates,
        second.rates,
        sums=(first.sums, second.sums),
        products=first.residuals.products(second.residuals, group_count),
        pair_products=pair_products,
    )
