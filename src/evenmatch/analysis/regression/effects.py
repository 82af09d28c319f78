"""What an effect plot shows: the fitted outcome along one variable, and the observed one in bins."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import expit, logit

from evenmatch._arrays import Floats, Ints
from evenmatch.analysis.regression.design import Covariate, Covariates, design_matrix, is_categorical
from evenmatch.plan.regression import Model, model_name
from evenmatch.result.base import finite
from evenmatch.result.regression import EffectRow, ObservedRow
from evenmatch.stats.estimate import Estimate, interval
from evenmatch.stats.regression import Fit

CURVE_POINTS = 25
MOST_BINS = 10
MOST_CURVES = 6
MOST_AVERAGED = 5000
"""A curve is averaged over at most this many people, evenly spaced in the population."""


@dataclass(frozen=True)
class Effects:
    """The plots of one fitted model."""

    model: Model
    fit: Fit
    covariates: Covariates
    people: int
    observe: Callable[[Ints], Estimate]
    """The outcome among some of the people."""
    alpha: float
    least: int

    def rows(self, name: str, common: Mapping[str, Any]) -> Iterator[EffectRow | ObservedRow]:
        design = design_matrix(self.model, self.covariates, self.people)[1]
        by = self._moderator(name)
        averaged = np.arange(0, self.people, -(-self.people // MOST_AVERAGED))
        setting = {other: covariate.take(averaged) for other, covariate in self.covariates.items()}
        for code, label in enumerate(by.labels if by else [None]):
            rows = np.flatnonzero(by.codes == code) if by else np.arange(self.people)
            curve = {**common, "variable": name, "by": by.name if by else None, "by_group": label}
            fixed = {**setting, by.name: setting[by.name].at_group(code)} if by else setting
            for place, moved in self._places(name, rows, setting[name]):
                at = design_matrix(self.model, {**fixed, name: moved}, len(averaged))[1]
                yield EffectRow(**curve, **place, **self._predicted(design, at), model=model_name(self.model))
            for place, members in self._bins(name, rows):
                seen = self.observe(members)
                lower, upper = interval(seen, self.alpha)
                yield ObservedRow(
                    **curve, **place, subjects=len(members), estimate=seen.value,
                    lower=finite(lower), upper=finite(upper),
                )  # fmt: skip

    def _in_groups(self, name: str) -> bool:
        factors = (factor for term in self.model for factor in term if factor.variable == name)
        return all(is_categorical(factor, self.covariates[name]) for factor in factors)

    def _moderator(self, name: str) -> Covariate | None:
        """The first categorical variable that this one interacts with."""
        for term in self.model:
            names = [factor.variable for factor in term]
            for other in names if name in names else ():
                if other != name and self._in_groups(other) and len(self.covariates[other].labels) <= MOST_CURVES:
                    return self.covariates[other]
        return None

    def _places(self, name: str, rows: Ints, averaged: Covariate) -> Iterator[tuple[dict[str, Any], Covariate]]:
        covariate = self.covariates[name]
        if covariate.values is None or self._in_groups(name):
            for code, label in enumerate(covariate.labels):
                yield {"group": label}, averaged.at_group(code)
        else:
            # The ends are left off, where a curve would rest on a person or two.
            first, last = np.quantile(covariate.values[rows], [0.01, 0.99])
            for value in np.unique(np.linspace(first, last, CURVE_POINTS)).tolist():
                yield {"value": value}, averaged.at_value(value)

    def _predicted(self, design: Floats, at: Floats) -> dict[str, Any]:
        """The mean prediction for the people of `at`, with the delta method's limits."""
        linear = at @ self.fit.coefficients
        if not self.fit.logistic:
            mean, half_width = float(linear.mean()), self.fit.infer(design, at.mean(axis=0)).half_width(self.alpha)
            return {"estimate": mean, "lower": mean - half_width, "upper": mean + half_width}
        rates = np.clip(expit(linear), 1e-14, 1 - 1e-14)
        mean = float(rates.mean())
        gradient = (rates * (1 - rates)) @ at / len(at) / (mean * (1 - mean))
        half_width = self.fit.infer(design, gradient).half_width(self.alpha)
        return {"estimate": mean, "lower": expit(logit(mean) - half_width), "upper": expit(logit(mean) + half_width)}

    def _bins(self, name: str, rows: Ints) -> Iterator[tuple[dict[str, Any], Ints]]:
        """Bins of about equally many people, none thinner than a group may be."""
        covariate = self.covariates[name]
        if covariate.values is None or self._in_groups(name):
            for code, label in enumerate(covariate.labels):
                if len(members := rows[covariate.codes[rows] == code]):
                    yield {"group": label}, members
            return
        rows = rows[np.argsort(covariate.values[rows], kind="stable")]
        values, size, start = covariate.values[rows], max(self.least, len(rows) // MOST_BINS, 2), 0
        while start < len(rows):
            end = int(np.searchsorted(values, values[min(start + size, len(rows)) - 1], side="right"))
            if len(rows) - end < max(self.least, size // 2, 2):
                end = len(rows)
            yield {"value": float(values[start:end].mean())}, np.sort(rows[start:end])
            start = end
