"""Earth Mover's Distance and Kolmogorov-Smirnov between two groups' scores (6.9, 7.5).

Values come from fine histograms. Uncertainty comes from coarse ones, kept for each fold of subjects: random
multiples of the folds' residuals show how far chance moves the gap between two distribution functions.

That is a multiplier bootstrap. The interval that we build on it is our own and unpublished.

References:
    Ramdas, A., García Trillos, N. and Cuturi, M. (2015). On Wasserstein two sample testing and related families of
    nonparametric tests. arXiv:1509.02237.
"""

import math
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

import numpy as np
from scipy.special import chdtr, kolmogorov

from evenmatch._arrays import Bools, Floats, Ints
from evenmatch.stats.estimate import Interval
from evenmatch.stats.roots import rough_root

DRAWS = 1000


@dataclass(frozen=True)
class Histogram:
    """Bin k holds the values from `edges[k]` up to, and without, `edges[k + 1]`. The outer edges are finite."""

    edges: Floats
    counts: Ints
    excess: Floats
    """The sum of each bin's values above its lower edge."""

    @property
    def shares(self) -> Floats:
        return np.asarray(self.counts / self.counts.sum())


class Distance(NamedTuple):
    value: float
    binning_error: Floats
    """For each bin, the most that the unknown order of its values could add to the distance."""


def earth_movers(x: Histogram, y: Histogram) -> Distance:
    """The area between two distribution functions, `integral |F - G|`. Exact in each bin where they do not cross."""
    widths, before, after = np.diff(x.edges), *_gaps(x, y)
    # Inside a bin, the area under a distribution function follows from the sum of its values.
    area = after * widths - x.excess / x.counts.sum() + y.excess / y.counts.sum()
    overshoot = np.minimum(before + x.shares, y.shares - before).clip(0)
    return Distance(float(np.abs(area).sum()), np.where(_mixed(x, y), 2 * overshoot * widths, 0.0))


def kolmogorov_smirnov(x: Histogram, y: Histogram) -> Distance:
    """The largest gap between two distribution functions, `max |F - G|`."""
    before, after = _gaps(x, y)
    value = float(np.abs(after).max())
    reach = np.maximum(before + x.shares, y.shares - before)
    return Distance(value, np.where(_mixed(x, y) & (x.counts > 0) & (y.counts > 0), reach - value, 0.0).clip(0))


def trial_ks_p_value(distance: float, x_trials: int, y_trials: int) -> float:
    """The tail of Kolmogorov's distribution at `D sqrt(m n / (m + n))`, which takes trials as independent."""
    return float(kolmogorov(distance * math.sqrt(x_trials * y_trials / (x_trials + y_trials))))


def _gaps(x: Histogram, y: Histogram) -> tuple[Floats, Floats]:
    after = np.cumsum(x.counts) / x.counts.sum() - np.cumsum(y.counts) / y.counts.sum()
    return np.concatenate(([0.0], after[:-1])), after


def _mixed(x: Histogram, y: Histogram) -> Bools:
    """The bins that may hold more than one value."""
    return (x.excess > 0) | (y.excess > 0)


@dataclass(frozen=True)
class SampledCdf:
    """A cumulative distribution function on coarse bins, and bootstrap draws of its sampling error."""

    curve: Floats
    draws: Floats
    freedom: float

    @classmethod
    def from_folds(cls, folds: Ints, rng: np.random.Generator, pairs: bool = False) -> "SampledCdf":
        """From counts by fold and bin. With `pairs`, a trial is in the folds of both of its subjects."""
        below = np.cumsum(folds, axis=1, dtype=np.float64)
        weights = below[:, -1] / below[:, -1].sum()
        curve = below.sum(axis=0) / below[:, -1].sum()
        residuals = (below - np.outer(below[:, -1], curve)) * (2 if pairs else 1) / below[:, -1].sum()
        leverage = min(float(weights @ weights) * (2 if pairs else 1), 1 - 1e-9)
        draws = rng.standard_normal((DRAWS, len(folds))) @ residuals / math.sqrt(1 - leverage)
        return cls(curve, draws, max(1.0, float((weights @ weights) ** 2 / np.sum(weights**4)) - 1))

    @classmethod
    def independent(cls, counts: Ints, rng: np.random.Generator) -> "SampledCdf":
        """From the counts by bin of trials that share no one: a Brownian bridge."""
        trials = int(counts.sum())
        curve = np.cumsum(counts) / trials
        walk = np.cumsum(rng.standard_normal((DRAWS, len(counts))) * np.sqrt(counts), axis=1) / trials
        return cls(curve, walk - np.outer(walk[:, -1], curve), max(1.0, trials - 1.0))


def _norm(gap: Floats, centres: Floats | None) -> Floats:
    return np.asarray(np.abs(gap).max(axis=-1) if centres is None else np.abs(gap[..., :-1]) @ np.diff(centres))


def chance_level(x: SampledCdf, y: SampledCdf, centres: Floats | None) -> tuple[float, float]:
    """About the median and 95th percentile of the distance between groups that are alike. For display, not a test."""
    median, high = np.percentile(_norm(x.draws - y.draws, centres), [50, 95])
    return float(median), float(high)


def uncertainty(
    value: float, x: SampledCdf, y: SampledCdf, centres: Floats | None, alpha: float
) -> tuple[Interval, float]:
    """The interval and p-value of EMD (given the coarse bins' mean values) or of KS (without them).

    Both are norms of the gap, so by the triangle inequality neither is off by more than the norm of the error.
    """
    errors = _norm(x.draws - y.draws, centres)
    # Like is compared with like: the errors were drawn on the coarse bins.
    seen = min(value, float(_norm(x.curve - y.curve, centres)))
    scale = float(errors.max())
    if scale <= 0:
        return Interval(seen, value), float(seen <= 0)
    x_variance, y_variance = float(np.square(x.draws).sum()), float(np.square(y.draws).sum())
    freedom = (x_variance + y_variance) ** 2 / (x_variance**2 / x.freedom + y_variance**2 / y.freedom)

    def beyond(distance: float) -> float:
        # The errors' scale is itself estimated, so each draw is spread as Student's t spreads a normal.
        return float(chdtr(freedom, freedom * np.square(errors / distance)).mean()) if distance > 0 else 1.0

    @cache
    def excess(step: float) -> float:
        return math.log(max(beyond(rough * math.exp(step)), 1e-300) / alpha)

    # With few degrees of freedom the margin lies far above the draws' own quantile.
    rough = float(np.quantile(errors, 1 - alpha)) or scale
    margin = rough * math.exp(rough_root(excess, -0.1, 0.3 if excess(0.3) < 0 else 8, 1e-4))
    most = 1.0 if centres is None else math.inf
    return Interval(max(0.0, seen - margin), min(most, value + margin)), beyond(seen)
