"""Earth Mover's Distance (EMD) and the Kolmogorov-Smirnov distance (KS) between groups' scores (6.9, 7.5).

The distances come from histograms, whose bins may hide part of them. Where that could exceed `TOLERANCE`, the caller
splits the bins at fault and counts again. A row's interval is costly, so it is made only once the bins are final.

The distances themselves use thousands of *fine* bins. Their intervals come from a multiplier bootstrap of the groups'
cumulative distribution functions (CDFs) on fewer, *coarse* bins. For that, people are dealt into *folds*, and each fold
has a histogram (see `stats.distributions`). A `Family` chooses the pairs of groups to compare, and makes the rows.
"""

import math
import zlib
from collections.abc import Callable, Iterator, Mapping
from functools import lru_cache, partial
from typing import Any, NamedTuple

import numpy as np

from evenmatch._arrays import Floats
from evenmatch.analysis.differentials import Family
from evenmatch.analysis.histograms import GroupScores
from evenmatch.result.rates import DifferentialRow
from evenmatch.stats import distributions
from evenmatch.stats.distributions import Distance, SampledCdf
from evenmatch.stats.mover import MAX_GROUPS_FOR_ALL_PAIRS
from evenmatch.stats.rates import people_per_trial

TOLERANCE = 0.001
"""The largest error that binning may cause: in KS, and in EMD as a multiple of the two groups' pooled SD."""


class PendingDistance(NamedTuple):
    """One distance between two groups, whose row has not been made yet."""

    make_row: Callable[[], DifferentialRow]
    """Works out the interval and the test, and returns the row."""
    binning_excess: Floats | None
    """None if the binning error is within the tolerance. Otherwise, for each fine bin, the most that it could add to
    the distance, as a multiple of the tolerance."""


def distance_rows(family: Family, groups: Mapping[str, GroupScores], centres: Floats) -> Iterator[PendingDistance]:
    """Yield the EMD and then the KS of each pair of groups that is compared.

    `centres` are the mean scores of the coarse bins, on which the intervals are worked out.
    """
    pairs = family.pairs({label: group.mean for label, group in groups.items()})
    cdf_of = _sampled_cdfs(groups, family.plan.analysis.seed)

    def make_row(measure: str, value: float, group: str, versus: str, **columns: Any) -> DifferentialRow:
        """Return the row of a distance: its interval, its p-value, and its usual size between groups that are alike."""
        first, second = cdf_of(group), cdf_of(versus)
        # Given the bins' centres, these functions work on EMD. Given None they work on KS, which needs no scale.
        scale = centres if measure == "emd" else None
        limits, p_value = distributions.interval_and_p_value(value, first, second, scale, family.alpha)
        chance_median, chance_p95 = distributions.chance_level(first, second, scale)
        return family.row(
            measure,
            value,
            limits,
            trial_sd=math.nan,  # A distance has no interval that takes trials as independent.
            p_value=p_value,
            group=group,
            versus=versus,
            magnitude=value,
            chance_median=chance_median,
            chance_p95=chance_p95,
            **columns,
        )

    for group, versus in pairs:
        first, second = groups[group], groups[versus]
        trials = int(first.mean.trials), int(second.mean.trials)

        # The bins' errors add up in EMD, which is an area. In KS only the largest of them counts.
        emd = distributions.earth_movers(first.histogram, second.histogram)
        pooled_sd = math.sqrt(np.average([first.mean.sd**2, second.mean.sd**2], weights=trials))
        make_emd_row = partial(make_row, "emd", emd.value, group, versus)
        yield _pending_distance(
            make_emd_row, emd, error_bound=float(emd.binning_error.sum()), tolerance=TOLERANCE * pooled_sd
        )

        ks = distributions.kolmogorov_smirnov(first.histogram, second.histogram)
        trial_p_value = distributions.trial_ks_p_value(ks.value, *trials)
        make_ks_row = partial(
            make_row, "ks", ks.value, group, versus, trial_statistic=ks.value, trial_p_value=trial_p_value
        )
        yield _pending_distance(make_ks_row, ks, error_bound=float(ks.binning_error.max()), tolerance=TOLERANCE)


def _pending_distance(
    make_row: Callable[..., DifferentialRow], distance: Distance, error_bound: float, tolerance: float
) -> PendingDistance:
    """Return a distance whose row can be made later. Binning may have made it up to `error_bound` too low.

    If that is more than `tolerance`, the row gets a note, and `binning_excess` shows which bins are at fault.
    """
    if error_bound > tolerance > 0:
        note = f"The histograms' bins may leave this up to {error_bound:.2g} too low."
        return PendingDistance(partial(make_row, note=note), distance.binning_error / tolerance)
    return PendingDistance(make_row, None)


def _sampled_cdfs(groups: Mapping[str, GroupScores], seed: int) -> Callable[[str], SampledCdf]:
    """Return a function from a group's label to its distribution function with bootstrap draws.

    The draws are made when they are wanted and few are kept, since those of a thousand groups would take a gigabyte.
    """

    @lru_cache(MAX_GROUPS_FOR_ALL_PAIRS)
    def cdf_of(label: str) -> SampledCdf:
        # Each group has random numbers of its own, so that they do not depend on which other groups are compared.
        return _sampled_cdf(groups[label], np.random.default_rng([seed, zlib.crc32(label.encode())]))

    return cdf_of


def _sampled_cdf(group: GroupScores, rng: np.random.Generator) -> SampledCdf:
    """Return one group's CDF with bootstrap draws of its error.

    The draws come from the folds of people or, if the input has no subject ids, from trials taken as independent.
    """
    if group.counts.independent:
        # A non-mated trial was counted once for each of its two people.
        trials_by_bin = group.folds.sum(axis=0) // people_per_trial(group.counts.pairs)
        return SampledCdf.independent(trials_by_bin, rng)
    return SampledCdf.from_folds(group.folds, rng, float(group.mean.freedom), pairs=group.counts.pairs is not None)
