"""Linear and logistic regression on one row per person, with robust intervals (6.8).

The variance is the HC3 sandwich, `B (sum_i x_i x_i' e_i^2 / (1 - h_i)^2) B`, where B is the inverse of the
information matrix, and person i has the terms x_i, the residual e_i and the leverage h_i.

References:
    MacKinnon, J. G. and White, H. (1985). Some heteroskedasticity-consistent covariance matrix estimators with
    improved finite sample properties. Journal of Econometrics 29(3), 305-325.

    Satterthwaite, F. E. (1946). An approximate distribution of estimates of variance components. Biometrics Bulletin
    2(6), 110-114.
"""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import expit, rel_entr, stdtr, stdtrit

from evenmatch._arrays import Floats, Ints


class FitError(Exception):
    """These data cannot support this model. The message says why."""


class Inference(NamedTuple):
    """A standard error and its degrees of freedom."""

    error: float
    freedom: float

    def half_width(self, alpha: float) -> float:
        """Half the width of the interval."""
        return -float(stdtrit(self.freedom, alpha / 2)) * self.error

    def p_value(self, estimate: float) -> float:
        return 2 * float(stdtr(self.freedom, -abs(estimate) / self.error)) if self.error > 0 else 1.0


@dataclass(frozen=True)
class Fit:
    coefficients: Floats
    log_likelihood: float
    adjusted_r_squared: float
    dispersion: float
    """For a rate, how many times the binomial variance people's errors show, and at least 1."""
    inverse_information: Floats
    scores: Floats
    """Each person's residual, enlarged for leverage as HC3 does."""
    logistic: bool

    def aic(self, dispersion: float = 1.0) -> float:
        """`-2 ln L / dispersion + 2 k`. Without that QAIC form, clustered errors would favour large models."""
        return -2 * self.log_likelihood / dispersion + 2 * len(self.coefficients)

    def infer(self, design: Floats, gradient: Floats) -> Inference:
        """The standard error of a combination of the coefficients.

        Where a few people decide the sandwich variance it is itself uncertain, and Satterthwaite's degrees of
        freedom widen the interval. With few errors it also runs low, so the model's variance is a floor.
        """
        direction = self.inverse_information @ gradient
        squares = np.square(self.scores * (design @ direction))
        variance, fourth = float(squares.sum()), float(np.square(squares).sum())
        most = len(design) - len(self.coefficients)
        freedom = min(most, max(3.0, variance**2 / fourth)) if fourth > 0 else most
        if self.logistic:
            variance = max(variance, self.dispersion * float(gradient @ direction))
        return Inference(variance**0.5, freedom)


def fit(design: Floats, names: Sequence[str], outcome: Floats | Ints, trials: Ints | None = None) -> Fit:
    """Least squares or, given each person's `trials`, the logistic regression of their errors."""
    people, parameters = design.shape
    if people < 2 * parameters + 2:
        raise FitError(f"{people} people are too few for {parameters} coefficients.")
    with np.errstate(over="ignore"):
        scale = np.sqrt(np.mean(np.square(design), axis=0))
    if not np.isfinite(scale).all():
        raise FitError("A variable's values are too large to be raised to this power.")
    scale[scale == 0] = 1
    scaled = design / scale
    _refuse_collinear(scaled, names)
    with warnings.catch_warnings():
        # statsmodels warns of separation, which is checked here and given as the reason.
        warnings.simplefilter("ignore")
        found = _linear(scaled, outcome) if trials is None else _logistic(scaled, names, outcome, trials)
    coefficients, log_likelihood, adjusted, weights, residuals = found
    inverse_information = np.linalg.inv(scaled.T @ (scaled * weights[:, None]))
    leverage = weights * np.einsum("ij,ij->i", scaled @ inverse_information, scaled)
    if leverage.max() > 1 - 1e-6:
        raise FitError("One person alone decides a coefficient. Look for a wrong value, or drop a term.")
    pearson = float(np.sum(residuals**2 / weights)) / (people - parameters)
    return Fit(
        coefficients / scale, log_likelihood, adjusted,
        dispersion=max(1.0, pearson) if trials is not None and trials.max() > 1 else 1.0,
        inverse_information=inverse_information / np.outer(scale, scale),
        scores=residuals / (1 - leverage), logistic=trials is not None,
    )  # fmt: skip


class _Solution(NamedTuple):
    coefficients: Floats
    log_likelihood: float
    adjusted_r_squared: float
    weights: Floats
    residuals: Floats


def _linear(design: Floats, outcome: Floats | Ints) -> _Solution:
    from statsmodels.regression.linear_model import OLS

    if np.ptp(outcome) <= 1e-12 * np.abs(outcome).max():
        raise FitError("Everyone has the same value, so there is nothing to explain.")
    found = OLS(outcome, design, hasconst=True).fit()
    if found.rsquared > 1 - 1e-12:
        raise FitError("The terms give every person's value exactly, so no uncertainty can be estimated.")
    return _Solution(found.params, found.llf, found.rsquared_adj, np.ones(len(design)), found.resid)


def _logistic(design: Floats, names: Sequence[str], errors: Floats | Ints, trials: Ints) -> _Solution:
    from statsmodels.genmod.families import Binomial
    from statsmodels.genmod.generalized_linear_model import GLM

    pooled = errors.sum() / trials.sum()
    if not 0 < pooled < 1:
        raise FitError(f"{'No' if pooled == 0 else 'Every'} trial is an error, so there is nothing to explain.")
    found = GLM(np.column_stack([errors, trials - errors]), design, family=Binomial()).fit(maxiter=30)
    rates = np.clip(expit(design @ found.params), 1e-14, 1 - 1e-14)
    weights, residuals = trials * rates * (1 - rates), errors - trials * rates
    # At a true maximum one more Newton step goes nowhere. With separated data the steps never shrink.
    root = np.sqrt(weights)
    step = np.linalg.lstsq(design * root[:, None], residuals / root)[0]
    if np.abs(design @ step).max() > 0.01:
        moving = np.abs(step) > 0.01 * np.abs(step).max()
        terms = [name for name, moves in zip(names[1:], moving[1:], strict=True) if moves]
        raise FitError(
            f"The data are separated: {_listed(terms)} picks out people with no errors, or with only errors, "
            "so its coefficient would be infinite. Merge groups or drop the term."
        )
    left, null = (
        float(np.sum(rel_entr(errors, trials * fitted) + rel_entr(trials - errors, trials * (1 - fitted))))
        for fitted in (rates, pooled)
    )
    adjusted = 1 - (left / found.df_resid) / (null / (len(design) - 1)) if null > 1e-9 else 0.0
    return _Solution(found.params, found.llf, adjusted, weights, residuals)


def _refuse_collinear(design: Floats, names: Sequence[str]) -> None:
    triangle = np.asarray(np.linalg.qr(design, mode="r"))
    dependent = np.flatnonzero(np.abs(np.diag(triangle)) < 1e-6 * len(design) ** 0.5)
    if len(dependent):
        column = dependent[0]
        weights = np.linalg.solve(triangle[:column, :column], triangle[:column, column])
        sources = [name for name, weight in zip(names[1:column], weights[1:], strict=True) if abs(weight) > 1e-4]
        cause = f"follows from {_listed(sources)}" if sources else "is the same for everyone"
        raise FitError(f"The terms are collinear: {names[column]} {cause}. Drop it, or merge groups.")


def _listed(names: Sequence[str]) -> str:
    return ", ".join(names[:6]) + (" and others" if len(names) > 6 else "")
