"""The mean and the quantiles of weighted durations, with intervals that are clustered by person.

They are those of `stats.means`, from each person's weighted sums. The weights are scaled to add up to Kish's effective
number of values. As in `stats.reweighting`, the differences between strata count as noise, so a gap's interval is
cautious.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from evenmatch._arrays import Floats, Ints
from evenmatch.stats.means import Means, Quantiles
from evenmatch.stats.rates import Rates


def weighted_mean(values: Floats, people: Ints, weights: Floats) -> Means:
    """Return the mean of some values under positive weights. `people` says whose each value is."""
    scaled = weights * weights.sum() / (weights @ weights)
    sums = np.bincount(people, scaled * values).astype(np.float64)
    return Means.from_subjects(np.bincount(people, scaled), sums, scaled @ np.square(values))


def weighted_quantiles(values: Floats, people: Ints, weights: Floats, shares: Sequence[float]) -> Quantiles:
    """Return the quantiles that have these `shares` of the weight below them.

    The limits are read from n evenly spaced quantiles, where n is the effective number of values.
    """
    count = round(float(weights.sum() ** 2 / (weights @ weights)))
    scaled = weights * count / weights.sum()
    order = np.argsort(values)
    midpoints = np.cumsum(scaled[order]) - scaled[order] / 2
    by_rank = np.interp(np.arange(count) + 0.5, midpoints, values[order])
    plain = Quantiles.from_values(by_rank, np.arange(count), shares)
    # Values that equal a quantile can be counted as below it or as above. The larger design effect is kept.
    below = []
    for is_below in (np.less_equal, np.less):
        below.append([np.bincount(people, scaled * is_below(values, quantile)) for quantile in plain.value])
    both_ways = Rates.from_subjects(np.bincount(people, scaled), np.array(below))
    clustered = both_ways[both_ways.design_effect.argmax(axis=0), np.arange(len(shares))]
    share_below = replace(clustered, errors=plain.share_below.errors, trials=plain.share_below.trials)
    return replace(plain, share_below=share_below)
