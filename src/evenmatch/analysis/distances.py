"""Earth Mover's Distance (EMD) and the Kolmogorov-Smirnov distance (KS) between groups' scores (6.9, 7.5).

The distances come from histograms, whose bins may hide part of them. Where that could exceed `TOLERANCE`, the caller
splits the bins at fault and counts again. A row's interval is costly, so it is made only once the bins are final.

The distances themselves use thousands of *fine* bins. Their intervals come from a multiplier bootstrap of the groups'
cumulative distribution functions (CDFs) on fewer, *coarse* bins. For that, people are dealt into *folds*, and each fold
has a histogram (see `stats.distance_intervals`). A `Family` chooses the pairs of groups to compare, and makes the rows.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from evenmatch._arrays import Floats
from evenmatch.analysis.differentials import Family
from evenmatch.analysis.histograms import GroupScores
from evenmatch.result.rates import DifferentialRow
from evenmatch.stats.distance_intervals import EMD, KS, SampledCdf, distance_intervals
from evenmatch.stats.distributions import CdfGap, earth_movers, kolmogorov_smirnov, trial_ks_p_values
from evenmatch.stats.estimate import Interval

TOLERANCE = 0.001
"""The largest error that binning may cause: in KS, and in EMD as a multiple of the two groups' pooled SD."""


@dataclass(frozen=True)
class Distances:
    """The distances between some pairs of groups. Each array has a row for each pair, with the columns EMD and KS."""

    pairs: Sequence[tuple[str, str]]
    """The labels, as `(group, versus)`."""
    values: Floats
    shortfalls: Floats
    """How much too low binning may have made a value, where that is more than the tolerance, and otherwise 0."""
    trial_p_values: Floats
    """For each pair, the p-value of KS if trials were independent."""
    cdfs: Mapping[str, SampledCdf]
    """The CDF of each group that is in a pair."""


def measure_distances(
    labels: Sequence[str], groups: GroupScores, pairs: Sequence[tuple[str, str]], too_wide_by: Floats
) -> Distances:
    """Return the distances between some pairs of the groups that have these `labels`.

    `too_wide_by` has an item for each fine bin. Where a distance may be off by more than the tolerance, each item is
    raised to the most that its bin could add to the distance, as a multiple of the tolerance.
    """
    position_of = {label: position for position, label in enumerate(labels)}
    positions = np.array([[position_of[label] for label in pair] for pair in pairs], np.intp).reshape(-1, 2)
    trials, sds = groups.means.trials[positions], groups.means.sd[positions]
    pooled_sds = np.sqrt((trials * np.square(sds)).sum(axis=1) / trials.sum(axis=1))

    values, shortfalls = np.zeros((2, len(pairs), 2))
    for row, (first, second) in enumerate(positions.tolist()):
        gap = CdfGap(groups.histograms[first], groups.histograms[second])
        emd, ks = earth_movers(gap), kolmogorov_smirnov(gap)
        # The bins' errors add up in EMD, which is an area. In KS only the largest of them counts.
        for column, distance, error_bound, tolerance in (
            (EMD, emd, emd.binning_error.sum(), TOLERANCE * pooled_sds[row]),
            (KS, ks, ks.binning_error.max(), TOLERANCE),
        ):
            values[row, column] = distance.value
            if error_bound > tolerance > 0:
                shortfalls[row, column] = error_bound
                too_wide_by[gap.bins] = np.maximum(too_wide_by[gap.bins], distance.binning_error / tolerance)

    cdfs = {labels[position]: _sampled_cdf(groups, position) for position in np.unique(positions).tolist()}
    return Distances(pairs, values, shortfalls, trial_ks_p_values(values[:, KS], *trials.T), cdfs)


def distance_rows(family: Family, distances: Distances, centres: Floats) -> list[DifferentialRow]:
    """Return the row of each distance: its interval, its p-value, and its usual size between groups that are alike.

    `centres` are the mean scores of the coarse bins, on which the intervals are worked out.
    """
    if not distances.pairs:
        return []
    seed = family.plan.analysis.seed
    uncertainty = distance_intervals(distances.cdfs, distances.pairs, distances.values, centres, family.alpha, seed)
    figures = np.stack((distances.values, distances.shortfalls, *uncertainty), axis=-1).tolist()

    rows = []
    for column, measure in ((EMD, "emd"), (KS, "ks")):
        for position, (group, versus) in enumerate(distances.pairs):
            value, shortfall, lower, upper, p_value, chance_median, chance_p95 = figures[position][column]
            columns: dict[str, Any] = {}
            if column == KS:
                columns = {"trial_statistic": value, "trial_p_value": float(distances.trial_p_values[position])}
            row = family.row(
                measure,
                value,
                Interval(lower, upper),
                trial_sd=math.nan,  # A distance has no interval that takes trials as independent.
                p_value=p_value,
                note=f"The histograms' bins may leave this up to {shortfall:.2g} too low." if shortfall else None,
                group=group,
                versus=versus,
                magnitude=value,
                chance_median=chance_median,
                chance_p95=chance_p95,
                **columns,
            )
            rows.append(row)
    return family.with_holm(rows)


def _sampled_cdf(groups: GroupScores, position: int) -> SampledCdf:
    """Return the CDF of the group at this position, with the parts of its error.

    The parts come from the folds of people or, if the input has no subject ids, from trials taken as independent.
    """
    counts, folds = groups.counts[position], groups.folds[position]
    if counts.independent:
        # A non-mated trial was counted once for each of its two people.
        return SampledCdf.independent(folds.sum(axis=0) // counts.people_per_trial)
    return SampledCdf.from_folds(folds, float(groups.means.freedom[position]), pairs=counts.pairs is not None)
