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
from evenmatch.analysis.histograms import ClassScores, GroupScores
from evenmatch.result.rates import DifferentialRow
from evenmatch.stats.distance_intervals import EMD, KS, DistanceIntervals, SampledCdf, distance_intervals
from evenmatch.stats.distributions import CdfGap, earth_movers, kolmogorov_smirnov, trial_ks_p_values
from evenmatch.stats.estimate import Interval
from evenmatch.stats.means import Means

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
    """Each group's CDF, by its label."""
    centres: Floats
    """The mean scores of the coarse bins, on which the intervals are worked out."""


def measure_distances(
    family: Family,
    means: Mapping[str, Means],
    groups: Mapping[str, GroupScores],
    scores: ClassScores,
    of_pairs: bool,
    too_wide_by: Floats,
) -> Distances:
    """Return the distances between the pairs of groups that a family compares.

    Args:
        family: The family.
        means: Each group's mean, by its label.
        groups: The histograms of each group that is not withheld.
        scores: The class of scores that they come from.
        of_pairs: Whether each trial is of two people.
        too_wide_by: An item for each fine bin, which is changed in place. Where a distance may be off by more than the
            tolerance, it is raised to the most that its bin could add to the distance, as a multiple of the tolerance.
    """
    pairs = family.pairs(means)
    trials = np.array([[means[label].trials for label in pair] for pair in pairs]).reshape(-1, 2)
    sds = np.array([[means[label].sd for label in pair] for pair in pairs]).reshape(-1, 2)
    pooled_sds = np.sqrt((trials * np.square(sds)).sum(axis=1) / trials.sum(axis=1))

    values, shortfalls = np.zeros((2, len(pairs), 2))
    for row, (first, second) in enumerate(pairs):
        gap = CdfGap(groups[first].histogram, groups[second].histogram)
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

    cdfs = {}
    for label, group in groups.items():
        if family.independent:
            # A non-mated trial was counted once for each of its two people.
            cdfs[label] = SampledCdf.independent(group.folds.sum(axis=0) // (2 if of_pairs else 1))
        else:
            cdfs[label] = SampledCdf.from_folds(group.folds, float(means[label].freedom), of_pairs)
    return Distances(pairs, values, shortfalls, trial_ks_p_values(values[:, KS], *trials.T), cdfs, scores.coarse_means)


def uncertainty_of(family: Family, distances: Distances) -> DistanceIntervals:
    """Return the intervals of one family's distances, their p-values and their usual sizes between equal groups."""
    seed = family.plan.analysis.seed
    return distance_intervals(distances.cdfs, distances.pairs, distances.values, distances.centres, family.alpha, seed)


def distance_rows(family: Family, distances: Distances, uncertainty: DistanceIntervals) -> list[DifferentialRow]:
    """Return the rows of one family's distances."""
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
