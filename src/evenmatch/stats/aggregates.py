"""Aggregate measures, which merge false matches with false non-matches.

ISO/IEC 19795-10 forbids that merging (6.4.1, 6.5.1), so they are outside the standard. There are three: the Fairness
Discrepancy Rate ("fdr"), the Inequity Rate ("ir") and GARBE ("garbe"). Each has two terms: A measures the spread of the
groups' FMRs, and B the spread of their FNMRs. A has a `weight` from 0 to 1, and B has `1 - weight`.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from evenmatch._arrays import Floats
from evenmatch.errors import InputError

AggregateMeasure = Literal["fdr", "ir", "garbe"]
AGGREGATE_MEASURES: tuple[AggregateMeasure, ...] = ("fdr", "ir", "garbe")
_RANKED_DECIMALS = 13
"""Values are rounded to this many decimals before they are ranked, so that float noise breaks no tie."""


@dataclass(frozen=True)
class AggregateTerms:
    """The two terms of an aggregate measure, for one system or for an array of them. NaN where one is undefined."""

    measure: AggregateMeasure
    false_match: Floats
    false_non_match: Floats

    @classmethod
    def of(cls, measure: AggregateMeasure, fmr: Floats, fnmr: Floats) -> "AggregateTerms":
        """Return the terms from the groups' rates, which lie along the last axis."""
        return cls(measure, _term(measure, fmr), _term(measure, fnmr))

    def value(self, weight: float) -> Floats:
        """Return the measure as its authors define it."""
        unevenness = self.unevenness(weight)
        if self.measure == "ir":
            return np.exp(unevenness)
        if self.measure == "fdr":
            return 1 - unevenness
        return unevenness

    def unevenness(self, weight: float) -> Floats:
        """Return the measure on a scale where 0 is even and more is worse: 1 - FDR, ln IR, or GARBE itself."""
        false_match, false_non_match = self._weighted(weight)
        return false_match + false_non_match

    def false_match_share(self, weight: float) -> Floats:
        """Return the share of the unevenness that is due to false matches."""
        false_match, _ = self._weighted(weight)
        return _finite_quotient(false_match, self.unevenness(weight))

    def _weighted(self, weight: float) -> tuple[Floats, Floats]:
        """Return both terms times their weights. The Inequity Rate is a product, so its terms are taken as logs."""
        if self.measure == "ir":
            return weight * np.log(self.false_match), (1 - weight) * np.log(self.false_non_match)
        return weight * self.false_match, (1 - weight) * self.false_non_match


def _term(measure: AggregateMeasure, rates: Floats) -> Floats:
    """Return the spread of the rates along the last axis: their range (FDR), max over min (IR) or Gini (GARBE)."""
    ascending = np.sort(rates, axis=-1)
    smallest, largest = ascending[..., 0], ascending[..., -1]
    if measure == "fdr":
        return np.asarray(largest - smallest)
    if measure == "ir":
        return _finite_quotient(largest, smallest)
    # The Gini of K rates is the sum of |p_i - p_j| over pairs, divided by (K - 1) sum(p). The step between two
    # neighbouring sorted rates is part of |p_i - p_j| for every pair with one group below the step and one above.
    groups = ascending.shape[-1]
    groups_below = np.arange(1, groups)
    sum_of_gaps = (np.diff(ascending, axis=-1) * groups_below * (groups - groups_below)).sum(axis=-1)
    return _finite_quotient(sum_of_gaps, (groups - 1) * ascending.sum(axis=-1))


def _finite_quotient(numerator: Floats, denominator: Floats) -> Floats:
    """Return the quotient, with NaN where the denominator is not positive or the quotient overflows."""
    undefined = np.full(np.shape(denominator), np.nan)
    with np.errstate(over="ignore"):
        quotient: Floats = np.divide(numerator, denominator, out=undefined, where=denominator > 0)
    return np.where(np.isinf(quotient), np.nan, quotient)


def fdr(fmr: Sequence[float], fnmr: Sequence[float], weight: float = 0.5) -> float:
    """Fairness Discrepancy Rate: `1 - (weight A + (1 - weight) B)`. Outside ISO/IEC 19795-10.

    A is the largest of the groups' FMRs minus the smallest, and B the same for FNMR. From 0 to 1; 1 is even.

    >>> round(fdr([0.001, 0.003], [0.02, 0.05]), 3)
    0.984

    References:
        de Freitas Pereira, T. and Marcel, S. (2021). Fairness in biometrics: a figure of merit to assess biometric
        verification systems. IEEE Transactions on Biometrics, Behavior, and Identity Science.
        doi:10.1109/TBIOM.2021.3102862.
    """
    return _checked_value("fdr", fmr, fnmr, weight)


def inequity_rate(fmr: Sequence[float], fnmr: Sequence[float], weight: float = 0.5) -> float:
    """Inequity Rate: `A ** weight * B ** (1 - weight)`. Outside ISO/IEC 19795-10.

    A is the largest of the groups' FMRs over the smallest, and B the same for FNMR. From 1, which is even,
    upwards. NaN where any rate is zero.

    >>> round(inequity_rate([0.001, 0.004], [0.02, 0.02]), 3)
    2.0

    References:
        Howard and Vemury (2022). Fairness, demographic differentials, and ISO 19795-10 updates. A talk of the DHS
        Science and Technology Directorate.
    """
    return _checked_value("ir", fmr, fnmr, weight)


def garbe(fmr: Sequence[float], fnmr: Sequence[float], weight: float = 0.5) -> float:
    """Gini Aggregation Rate for Biometric Equitability: `weight A + (1 - weight) B`. Outside ISO/IEC 19795-10.

    A is the Gini of the groups' FMRs, and B that of their FNMRs. From 0, which is even, to 1. NaN where either
    rate is zero in every group.

    >>> round(garbe([0.001, 0.003], [0.02, 0.02]), 3)
    0.25

    References:
        Howard and Vemury (2022). Fairness, demographic differentials, and ISO 19795-10 updates. A talk of the DHS
        Science and Technology Directorate.
    """
    return _checked_value("garbe", fmr, fnmr, weight)


def check_weight(weight: float) -> None:
    """Raise `InputError` unless the weight is from 0 to 1."""
    if not 0 <= weight <= 1:
        raise InputError(f"The weight must be from 0 to 1, not {weight}.")


def _checked_value(measure: AggregateMeasure, fmr: Sequence[float], fnmr: Sequence[float], weight: float) -> float:
    """Return a measure of rates that a user gave, or raise `InputError` if they or the weight make no sense."""
    check_weight(weight)
    fmrs = np.asarray(fmr, dtype=float)
    fnmrs = np.asarray(fnmr, dtype=float)
    for name, rates in (("fmr", fmrs), ("fnmr", fnmrs)):
        if rates.ndim != 1 or len(rates) < 2 or not np.all((rates >= 0) & (rates <= 1)):
            raise InputError(f"`{name}` must be two or more rates from 0 to 1, not {rates.tolist()}.")
    return float(AggregateTerms.of(measure, fmrs, fnmrs).value(weight))


def rank_agreement(first: Floats, second: Floats) -> float:
    """Return Kendall's tau-b over the positions where neither array is NaN. It is NaN if either array is constant.

    With C concordant pairs, D discordant ones, and U1 and U2 pairs that are not tied in the first and in the second
    array, it is `(C - D) / sqrt(U1 U2)`.

    References:
        Kendall, M. G. (1938). A new measure of rank correlation. Biometrika 30(1/2), 81-93.
    """
    both_defined = ~(np.isnan(first) | np.isnan(second))
    first = np.round(first[both_defined], _RANKED_DECIMALS)
    second = np.round(second[both_defined], _RANKED_DECIMALS)
    if len(np.unique(first)) < 2 or len(np.unique(second)) < 2:
        return float("nan")
    from scipy.stats import kendalltau  # Imported here because it is slow to load.

    # The method is that of SciPy's p-value, which is not used. The asymptotic one is quick, but needs three values.
    method = "asymptotic" if len(first) > 2 else "auto"
    return float(kendalltau(first, second, method=method).statistic)


def chance_rates(errors: Floats, trials: Floats, effect: float, draws: int, rng: np.random.Generator) -> Floats:
    """Return simulated rates of groups that all truly have the pooled rate, with a row for each draw.

    `errors` and `trials` have an entry for each group. Each simulated rate is `Binomial(n, pooled rate) / n`, where n
    is the group's trials divided by the design effect `effect`.
    """
    effective_trials = np.maximum(1, np.round(trials / effect)).astype(np.int64)
    pooled_rate = errors.sum() / trials.sum()
    return rng.binomial(effective_trials, pooled_rate, (draws, len(effective_trials))) / effective_trials
