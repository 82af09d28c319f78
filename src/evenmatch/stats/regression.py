"""Linear and logistic regression on one row per person, with robust intervals (ISO/IEC 19795-10, 6.8).

The coefficients are those of least squares, or of maximum likelihood by Newton's method. Their variance is the HC3
sandwich, `B (sum_i x_i x_i' e_i^2 / (1 - h_i)^2) B`, where B is the inverse of the information matrix, and person i has
the terms x_i, the residual e_i and the leverage h_i.

A `design` is a design matrix, with a row for each person and a column for each coefficient, the intercept first.

References:
    MacKinnon, J. G. and White, H. (1985). Some heteroskedasticity-consistent covariance matrix estimators with
    improved finite sample properties. Journal of Econometrics 29(3), 305-325.

    Satterthwaite, F. E. (1946). An approximate distribution of estimates of variance components. Biometrics Bulletin
    2(6), 110-114.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import expit, gammaln, logit, rel_entr, stdtr, stdtrit

from evenmatch._arrays import Floats, Ints
from evenmatch.stats.rates import LEAST_ERROR_FREEDOM

_MAX_LEVERAGE = 1 - 1e-6
"""A person with more leverage than this decides a coefficient alone, and their HC3 residual is undefined."""
_SMALLEST_RATE = 1e-14
"""Fitted rates are kept this far from 0 and 1."""
_MOST_NEWTON_STEPS = 30
_SETTLED_DEVIANCE = 1e-8
"""A logistic fit stops at the first step that changes its deviance by no more than this."""
_CONVERGED_STEP = 0.01
"""A logistic fit has converged if one more Newton step moves nobody's log odds by more than this."""
_LEAST_NEW_PART = 1e-6
"""A column is collinear if what the earlier columns leave unexplained is less than this share of its length."""
_LEAST_WEIGHT_NAMED = 1e-4
"""A message about a collinear column names the earlier columns that have more than this weight in it."""
_LEAST_STEP_SHARE_NAMED = 0.01
"""A message about separation names the terms whose Newton step is more than this share of the largest."""
_MAX_TERMS_NAMED = 6
_PEOPLE_AT_ONCE = 2048
"""Influences are worked out for this many people at a time, to bound the memory."""


class FitError(Exception):
    """These data cannot support this model. The message says why."""


class Inference(NamedTuple):
    """The standard errors of some estimates and their degrees of freedom, which give t intervals and t tests."""

    standard_error: Floats
    freedom: Floats

    def half_widths(self, alpha: float) -> Floats:
        """Return half the width of each interval."""
        return np.asarray(-stdtrit(self.freedom, alpha / 2) * self.standard_error)

    @np.errstate(divide="ignore", invalid="ignore")
    def p_values(self, estimates: Floats) -> Floats:
        """Return the two-sided p-value of each true value being 0, or 1 where the standard error is 0."""
        return np.where(self.standard_error > 0, 2 * stdtr(self.freedom, -np.abs(estimates) / self.standard_error), 1.0)


@dataclass(frozen=True)
class Fit:
    """A fitted regression."""

    coefficients: Floats
    log_likelihood: float
    adjusted_r_squared: float
    """R squared, adjusted for the number of coefficients. A logistic regression uses deviances for sums of squares."""
    dispersion: float
    """For a logistic regression, Pearson's statistic over its degrees of freedom, and at least 1. It is 1 for a linear
    regression, and where everyone has one trial."""
    inverse_information: Floats
    hc3_residuals: Floats
    """Each person's residual, enlarged for leverage: `e_i / (1 - h_i)`."""
    logistic: bool

    def aic(self, dispersion: float = 1.0) -> float:
        """Return Akaike's criterion, `-2 ln L / dispersion + 2 k`, for the likelihood L and k coefficients.

        Without the dispersion, which makes it QAIC, clustered errors would favour large models.
        """
        return -2 * self.log_likelihood / dispersion + 2 * len(self.coefficients)

    def infer(self, design: Floats, gradients: Floats) -> Inference:
        """Return the standard errors and degrees of freedom of the linear combinations `gradients @ coefficients`.

        `design` must be the matrix that was fitted, since the sandwich is a sum over its rows: for a row g of
        `gradients` the variance is `sum u_i^2`, with person i's influence `u_i = x_i' B g e_i / (1 - h_i)`.

        Where a few people make up most of that sum it is itself uncertain, so the degrees of freedom are
        Satterthwaite's, `(sum u_i^2)^2 / sum u_i^4`, kept between 3 and the residual degrees of freedom. With few
        errors the sandwich also runs low, so for a logistic regression the model-based variance is a floor.
        """
        directions = self.inverse_information @ gradients.T
        variance, fourth_powers = np.zeros((2, len(gradients)))
        for start in range(0, len(design), _PEOPLE_AT_ONCE):
            people = slice(start, start + _PEOPLE_AT_ONCE)
            squared_influences = np.square(self.hc3_residuals[people, None] * (design[people] @ directions))
            variance += squared_influences.sum(axis=0)
            fourth_powers += np.square(squared_influences).sum(axis=0)

        satterthwaite = np.divide(
            variance**2, fourth_powers, out=np.full_like(variance, np.inf), where=fourth_powers > 0
        )
        freedom = np.minimum(len(design) - len(self.coefficients), np.maximum(LEAST_ERROR_FREEDOM, satterthwaite))
        if self.logistic:
            model_variance = self.dispersion * (gradients.T * directions).sum(axis=0)
            variance = np.maximum(variance, model_variance)
        return Inference(standard_error=np.sqrt(variance), freedom=freedom)


class _Solution(NamedTuple):
    """The coefficients of a linear or logistic regression, with what the sandwich variance needs."""

    coefficients: Floats
    log_likelihood: float
    adjusted_r_squared: float
    weights: Floats
    """Each person's weight in the information matrix: 1, or the binomial variance of their errors."""
    residuals: Floats


def fit(design: Floats, names: Sequence[str], outcome: Floats | Ints, trials: Ints | None = None) -> Fit:
    """Fit a linear regression or, if `trials` are given, a logistic one.

    For a linear regression, `outcome` is each person's value. For a logistic one it is each person's number of errors
    in their `trials`. `names` are those of the design's columns, for messages.

    Raises `FitError` where the data cannot support the model: there are fewer than 2 k + 2 people for k coefficients,
    the terms are collinear, the outcome does not vary or is fitted exactly, the data are separated, or one person alone
    decides a coefficient.
    """
    people, parameters = design.shape
    if people < 2 * parameters + 2:
        raise FitError(f"{people} people are too few for {parameters} coefficients.")
    column_scales = _column_scales(design)
    scaled = design / column_scales
    # One QR decomposition shows collinear columns and, with the outcome as a last column, solves least squares.
    triangle = np.asarray(np.linalg.qr(np.column_stack((scaled, outcome)), mode="r"))
    _refuse_collinear(triangle[:-1, :-1], names, people)
    solution = _linear(scaled, outcome, triangle) if trials is None else _logistic(scaled, names, outcome, trials)

    inverse_information = np.linalg.inv(_information(scaled, solution.weights))
    leverage = solution.weights * np.einsum("ij,ij->i", scaled @ inverse_information, scaled)
    if leverage.max() > _MAX_LEVERAGE:
        raise FitError("One person alone decides a coefficient. Look for a wrong value, or drop a term.")
    dispersion = 1.0
    if trials is not None and trials.max() > 1:
        pearson_statistic = float(np.sum(solution.residuals**2 / solution.weights))
        dispersion = max(1.0, pearson_statistic / (people - parameters))
    return Fit(
        coefficients=solution.coefficients / column_scales,
        log_likelihood=solution.log_likelihood,
        adjusted_r_squared=solution.adjusted_r_squared,
        dispersion=dispersion,
        inverse_information=inverse_information / np.outer(column_scales, column_scales),
        hc3_residuals=solution.residuals / (1 - leverage),
        logistic=trials is not None,
    )


def rates_from_log_odds(log_odds: Floats) -> Floats:
    """Return the rates that a logistic regression predicts, kept just inside 0 and 1."""
    return np.asarray(np.clip(expit(log_odds), _SMALLEST_RATE, 1 - _SMALLEST_RATE))


def _column_scales(design: Floats) -> Floats:
    """Return the root mean square of each column, or 1 for a column of zeros. Dividing by it keeps the fit stable."""
    with np.errstate(over="ignore"):
        scales: Floats = np.sqrt(np.mean(np.square(design), axis=0))
    if not np.isfinite(scales).all():
        raise FitError("A variable's values are too large to be raised to this power.")
    scales[scales == 0] = 1
    return scales


def _information(design: Floats, weights: Floats) -> Floats:
    """Return the information matrix, `sum_i w_i x_i x_i'`."""
    weighted = design * np.sqrt(weights)[:, None]
    return np.asarray(weighted.T @ weighted)


def _refuse_collinear(triangle: Floats, names: Sequence[str], people: int) -> None:
    """Raise `FitError` if a column of a design is a linear combination of earlier ones, and say which.

    `triangle` is R of the design's QR decomposition, in which such a column has a 0 on the diagonal. The design's
    columns must be scaled to a root mean square of 1. The first, the intercept, is never named as a cause.
    """
    dependent = np.flatnonzero(np.abs(np.diag(triangle)) < _LEAST_NEW_PART * people**0.5)
    if not len(dependent):
        return
    column = dependent[0]
    weights = np.linalg.solve(triangle[:column, :column], triangle[:column, column])
    sources = [
        name for name, weight in zip(names[1:column], weights[1:], strict=True) if abs(weight) > _LEAST_WEIGHT_NAMED
    ]
    cause = f"follows from {_listed(sources)}" if sources else "is the same for everyone"
    raise FitError(f"The terms are collinear: {names[column]} {cause}. Drop it, or merge groups.")


def _linear(design: Floats, outcome: Floats | Ints, triangle: Floats) -> _Solution:
    """Return the solution by ordinary least squares, given R of the QR decomposition of the design and the outcome."""
    if np.ptp(outcome) <= 1e-12 * np.abs(outcome).max():
        raise FitError("Everyone has the same value, so there is nothing to explain.")
    people, parameters = design.shape
    coefficients = np.linalg.solve(triangle[:-1, :-1], triangle[:-1, -1])
    residuals = np.asarray(outcome - design @ coefficients, np.float64)
    variance = float(residuals @ residuals) / people
    unexplained = variance / float(np.var(outcome))
    if unexplained < 1e-12:
        raise FitError("The terms give every person's value exactly, so no uncertainty can be estimated.")
    return _Solution(
        coefficients,
        log_likelihood=-people / 2 * (math.log(2 * math.pi * variance) + 1),
        adjusted_r_squared=1 - unexplained * (people - 1) / (people - parameters),
        weights=np.ones(people),
        residuals=residuals,
    )


def _logistic(design: Floats, names: Sequence[str], errors: Floats | Ints, trials: Ints) -> _Solution:
    """Return the maximum-likelihood solution for each person's binomial count of errors."""
    pooled_rate = errors.sum() / trials.sum()
    if not 0 < pooled_rate < 1:
        raise FitError(f"{'No' if pooled_rate == 0 else 'Every'} trial is an error, so there is nothing to explain.")
    people, parameters = design.shape
    successes = trials - errors

    def deviance_at(predicted: Floats) -> float:
        return 2 * float(np.sum(rel_entr(errors, trials * predicted) + rel_entr(successes, trials * (1 - predicted))))

    # The search starts from each person's own rate, moved halfway to one half. No coefficients give those rates, so the
    # first step also has to reach their log odds.
    rates: Floats = (errors / trials + 0.5) / 2
    coefficients, log_odds_to_reach = np.zeros(parameters), logit(rates)
    deviance = math.inf
    for _ in range(_MOST_NEWTON_STEPS):
        weights = trials * rates * (1 - rates)
        gradient = (errors - trials * rates + weights * log_odds_to_reach) @ design
        coefficients += np.linalg.lstsq(_information(design, weights), gradient)[0]
        rates, log_odds_to_reach = rates_from_log_odds(design @ coefficients), 0.0
        previous_deviance, deviance = deviance, deviance_at(rates)
        if abs(previous_deviance - deviance) <= _SETTLED_DEVIANCE:
            break
    weights = trials * rates * (1 - rates)
    residuals = errors - trials * rates
    _refuse_separated(design, names, weights, residuals)

    log_orderings = gammaln(trials + 1) - gammaln(errors + 1) - gammaln(successes + 1)
    log_likelihood = float(np.sum(log_orderings + errors * np.log(rates) + successes * np.log1p(-rates)))
    null_deviance = deviance_at(pooled_rate)
    adjusted_r_squared = 0.0
    if null_deviance > 2e-9:
        adjusted_r_squared = 1 - (deviance / (people - parameters)) / (null_deviance / (people - 1))
    return _Solution(coefficients, log_likelihood, adjusted_r_squared, weights, residuals)


def _refuse_separated(design: Floats, names: Sequence[str], weights: Floats, residuals: Floats) -> None:
    """Raise `FitError` if a logistic fit has a coefficient that is running off to infinity.

    At a true maximum one more Newton step goes nowhere. With separated data the steps never shrink.
    """
    root_weights = np.sqrt(weights)
    step = np.linalg.lstsq(design * root_weights[:, None], residuals / root_weights)[0]
    if np.abs(design @ step).max() > _CONVERGED_STEP:
        is_moving = np.abs(step) > _LEAST_STEP_SHARE_NAMED * np.abs(step).max()
        terms = [name for name, moves in zip(names[1:], is_moving[1:], strict=True) if moves]
        raise FitError(
            f"The data are separated: {_listed(terms)} picks out people with no errors, or with only errors, "
            "so its coefficient would be infinite. Merge groups or drop the term."
        )


def _listed(names: Sequence[str]) -> str:
    """Return the first few names, separated by commas."""
    text = ", ".join(names[:_MAX_TERMS_NAMED])
    if len(names) > _MAX_TERMS_NAMED:
        text += " and others"
    return text
