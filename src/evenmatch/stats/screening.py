"""Rough tests for picking out, from many estimates, the few that deserve a look.

They need only each group's totals, estimate and limits, and no counts by person. What they pick out is a hint for the
reader to follow up, and not a significant result.
"""

import math
from collections.abc import Sequence
from statistics import NormalDist


def widened_lower_limit(estimate: float | None, lower: float | None, alpha: float, comparisons: int) -> float:
    """Return the lower limit of a positive estimate, widened for its being one of several `comparisons`.

    `lower` is the limit of a two-sided interval at level `alpha`. Its distance from the estimate, on the log scale, is
    stretched to level `alpha / comparisons` (Bonferroni's rule). The result is 0 if either figure is 0 or missing.

    >>> round(widened_lower_limit(4.0, 2.0, alpha=0.05, comparisons=1), 2)
    2.0
    >>> round(widened_lower_limit(4.0, 2.0, alpha=0.05, comparisons=10), 2)
    1.48
    """
    if not estimate or not lower:
        return 0.0
    normal = NormalDist()
    widening = normal.inv_cdf(1 - alpha / 2 / comparisons) / normal.inv_cdf(1 - alpha / 2)
    return float(estimate * (lower / estimate) ** widening)


def binomial_surprise(errors: int, trials: int, rate: float) -> float:
    """Return how surprising this many errors are at `rate`, as minus the log of Chernoff's bound on their chance.

    The trials are taken to be independent. The result is `trials` times the Kullback-Leibler divergence of the observed
    rate from `rate`, so too few errors are surprising as well as too many.

    >>> binomial_surprise(5, 10, rate=0.5)
    0.0
    >>> round(binomial_surprise(10, 10, rate=0.5), 3)  # The chance is 1 in 1,024.
    6.931
    """
    observed_and_expected = [(errors, trials * rate), (trials - errors, trials * (1 - rate))]
    return sum(observed * math.log(observed / expected) for observed, expected in observed_and_expected if observed)


def design_effect_at(trials_per_subject: float, correlation: float) -> float:
    """Return the factor by which correlation among one person's trials inflates the variance of a rate.

    This is Kish's formula, 1 + (trials per subject - 1) * correlation.

    >>> design_effect_at(5, correlation=0.25)
    2.0
    """
    return 1 + (trials_per_subject - 1) * correlation


def pooled_correlation(
    trials: Sequence[int], design_effects: Sequence[float], trials_per_subject: Sequence[float]
) -> float:
    """Return the correlation among one person's errors that best explains the design effects of several groups.

    Each argument has one entry for each group. Kish's formula is solved for the correlation, with the groups weighted
    by their trials. The result is at most 1, and is 0 if nobody has more than one trial.

    >>> pooled_correlation([100, 300], design_effects=[2, 1.5], trials_per_subject=[5, 3])
    0.25
    """
    excess_variance = sum(weight * (effect - 1) for weight, effect in zip(trials, design_effects, strict=True))
    repeats = sum(weight * (size - 1) for weight, size in zip(trials, trials_per_subject, strict=True))
    if not repeats:
        return 0.0
    return min(1, excess_variance / repeats)
