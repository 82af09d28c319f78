"""Measures that merge false matches with false non-matches, which the standard forbids (6.4.1, 6.5.1)."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from evenmatch._arrays import Floats
from evenmatch.errors import InputError

Measure = Literal["fdr", "ir", "garbe"]
MEASURES: tuple[Measure, ...] = ("fdr", "ir", "garbe")


def term(measure: Measure, rates: Floats) -> Floats:
    """One error type's term, over the groups on the last axis. NaN where it is undefined."""
    ordered = np.sort(rates, axis=-1)
    least, most = ordered[..., 0], ordered[..., -1]
    if measure == "fdr":
        return np.asarray(most - least)
    if measure == "ir":
        return _quotient(most, least)
    groups = ordered.shape[-1]
    below = np.arange(1, groups)
    gaps = (np.diff(ordered, axis=-1) * below * (groups - below)).sum(axis=-1)
    return _quotient(gaps, (groups - 1) * ordered.sum(axis=-1))


@dataclass(frozen=True)
class Terms:
    """A measure's two terms, for one system or for an array of them."""

    measure: Measure
    false_match: Floats
    false_non_match: Floats

    @classmethod
    def of(cls, measure: Measure, fmr: Floats, fnmr: Floats) -> "Terms":
        return cls(measure, term(measure, fmr), term(measure, fnmr))

    def _parts(self, weight: float) -> tuple[Floats, Floats]:
        scale = np.log if self.measure == "ir" else np.asarray
        return weight * scale(self.false_match), (1 - weight) * scale(self.false_non_match)

    def unevenness(self, weight: float) -> Floats:
        """The measure turned so that 0 is even and more is worse."""
        first, second = self._parts(weight)
        return first + second

    def value(self, weight: float) -> Floats:
        if self.measure == "ir":
            return np.exp(self.unevenness(weight))
        return 1 - self.unevenness(weight) if self.measure == "fdr" else self.unevenness(weight)

    def false_match_share(self, weight: float) -> Floats:
        return _quotient(self._parts(weight)[0], self.unevenness(weight))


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
    return _checked("fdr", fmr, fnmr, weight)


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
    return _checked("ir", fmr, fnmr, weight)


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
    return _checked("garbe", fmr, fnmr, weight)


def check_weight(weight: float) -> None:
    if not 0 <= weight <= 1:
        raise InputError(f"The weight must be from 0 to 1, not {weight}.")


def _checked(measure: Measure, fmr: Sequence[float], fnmr: Sequence[float], weight: float) -> float:
    check_weight(weight)
    first, second = np.asarray(fmr, dtype=float), np.asarray(fnmr, dtype=float)
    for name, rates in (("fmr", first), ("fnmr", second)):
        if rates.ndim != 1 or len(rates) < 2 or not np.all((rates >= 0) & (rates <= 1)):
            raise InputError(f"`{name}` must be two or more rates from 0 to 1, not {rates.tolist()}.")
    return float(Terms.of(measure, first, second).value(weight))


def rank_agreement(first: Floats, second: Floats) -> float:
    """Kendall's tau-b over the positions where both are defined. NaN where either is constant.

    Concordant less discordant pairs, over the geometric mean of the numbers of pairs that each side does not tie.

    References:
        Kendall, M. G. (1938). A new measure of rank correlation. Biometrika 30(1/2), 81-93.
    """
    both = ~(np.isnan(first) | np.isnan(second))
    # Rounding keeps float noise from breaking ties.
    x, y = np.round(first[both], 13), np.round(second[both], 13)
    if len(np.unique(x)) < 2 or len(np.unique(y)) < 2:
        return float("nan")
    from scipy.stats import kendalltau

    return float(kendalltau(x, y, method="asymptotic" if len(x) > 2 else "auto").statistic)


def chance_rates(errors: Floats, trials: Floats, effect: float, draws: int, rng: np.random.Generator) -> Floats:
    """Draws of the groups' rates, were they all equal to the pooled rate. `effect` is the design effect."""
    sizes = np.maximum(1, np.round(trials / effect)).astype(np.int64)
    return rng.binomial(sizes, errors.sum() / trials.sum(), (draws, len(sizes))) / sizes


def _quotient(above: Floats, below: Floats) -> Floats:
    with np.errstate(over="ignore"):
        result: Floats = np.divide(above, below, out=np.full(np.shape(below), np.nan), where=below > 0)
    return np.where(np.isinf(result), np.nan, result)
