"""What an effect plot shows: the fitted outcome along one variable, and the observed one in bins.

A fitted point is the model's mean prediction if everyone had one value of the variable, and kept their other variables
as they are. Where the variable interacts with a categorical one, its *moderator*, each of the moderator's groups has a
curve of its own.

A `Model` is a sequence of terms, each a product of factors. A `Covariate` is one variable of the people in the
regression: each person's group as a position in its `labels` and, if it is continuous, each person's value.
"""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy.special import expit, logit

from evenmatch._arrays import Floats, Ints
from evenmatch.analysis.regression.design import (
    Covariate,
    Covariates,
    design_matrix,
    factors_of,
    is_categorical,
    variables_of,
)
from evenmatch.plan.regression import Model, model_name
from evenmatch.result.base import finite
from evenmatch.result.regression import EffectRow, ObservedRow
from evenmatch.stats.estimate import Estimates, intervals
from evenmatch.stats.regression import Fit, rates_from_log_odds

CURVE_POINTS = 25
MOST_BINS = 10
MOST_CURVES = 6
"""A variable with more groups than this is not taken as a moderator."""
MOST_AVERAGED = 5000
"""A curve is averaged over at most this many people, evenly spaced in the population."""


class _AxisPosition(NamedTuple):
    """A place along a plot's variable: a group of a categorical one, or a value of a continuous one."""

    group: str | None = None
    value: float | None = None


@dataclass(frozen=True)
class EffectPlots:
    """The effect plots of one fitted model."""

    model: Model
    fit: Fit
    covariates: Covariates
    person_count: int
    observe: Callable[[Ints], Estimates]
    """Takes the positions of some of those people, and returns the outcome that they had."""
    alpha: float
    min_subjects: int
    """The fewest people that a bin of observed outcomes should have."""

    def rows(self, variable: str, key_columns: Mapping[str, Any]) -> Iterator[EffectRow | ObservedRow]:
        """Yield the fitted and observed points of one variable's plot. `key_columns` go into every row."""
        design = design_matrix(self.model, self.covariates, self.person_count).matrix
        sampled_people = np.arange(0, self.person_count, math.ceil(self.person_count / MOST_AVERAGED))
        sample = {name: covariate.take(sampled_people) for name, covariate in self.covariates.items()}
        columns = {**key_columns, "variable": variable}

        moderator = self._moderator(variable)
        if moderator is None:
            everyone = np.arange(self.person_count)
            yield from self._fitted_rows(variable, everyone, sample, design, columns)
            yield from self._observed_rows(variable, everyone, columns)
            return
        for code, label in enumerate(moderator.labels):
            members = np.flatnonzero(moderator.codes == code)
            sample_in_group = {**sample, moderator.name: sample[moderator.name].at_group(code)}
            curve_columns = {**columns, "by": moderator.name, "by_group": label}
            yield from self._fitted_rows(variable, members, sample_in_group, design, curve_columns)
            yield from self._observed_rows(variable, members, curve_columns)

    def _is_in_groups(self, variable: str) -> bool:
        """Return whether the model takes a variable only in groups, and nowhere as a number."""
        factors = [factor for factor in factors_of(self.model) if factor.variable == variable]
        return all(is_categorical(factor, self.covariates[variable]) for factor in factors)

    def _moderator(self, variable: str) -> Covariate | None:
        """Return the first categorical variable with few groups that this one interacts with, if there is any."""
        for term in self.model:
            names = variables_of(term)
            if variable not in names:
                continue
            for other in names:
                if (
                    other != variable
                    and self._is_in_groups(other)
                    and len(self.covariates[other].labels) <= MOST_CURVES
                ):
                    return self.covariates[other]
        return None

    def _fitted_rows(
        self, variable: str, members: Ints, sample: Covariates, design: Floats, columns: Mapping[str, Any]
    ) -> Iterator[EffectRow]:
        """Yield the points of one fitted curve.

        Args:
            variable: The variable along the curve.
            members: The positions of the people whose range of that variable the curve covers.
            sample: The variables of the people over whom predictions are averaged.
            design: The design matrix that was fitted.
            columns: What goes into every row.
        """
        # People who are alike in the model's other variables have the same prediction, so one stands for them all.
        others = [name for name in variables_of(factors_of(self.model)) if name != variable]
        people, shares = self._distinct_people([sample[name] for name in others], len(sample[variable].codes))
        distinct = {name: sample[name].take(people) for name in others}

        positions, means, gradients = [], [], []
        for position, moved in self._positions_on_curve(variable, members, sample[variable]):
            moved_design = design_matrix(self.model, {**distinct, variable: moved.take(people)}, len(people)).matrix
            mean, gradient = self._mean_prediction(moved_design, shares)
            positions.append(position)
            means.append(mean)
            gradients.append(gradient)

        # The interval is by the delta method. For a rate, it is worked out on the log odds of the mean.
        margins = np.outer([-1, 1], self.fit.infer(design, np.array(gradients)).half_widths(self.alpha))
        lowers, uppers = expit(logit(means) + margins) if self.fit.logistic else np.array(means) + margins
        for position, estimate, lower, upper in zip(positions, means, lowers.tolist(), uppers.tolist(), strict=True):
            yield EffectRow(
                **columns,
                group=position.group,
                value=position.value,
                estimate=estimate,
                lower=lower,
                upper=upper,
                model=model_name(self.model),
            )

    def _distinct_people(self, covariates: Sequence[Covariate], person_count: int) -> tuple[Ints, Floats]:
        """Return one person for each combination of these variables that occurs, and its share of the people."""
        combinations = np.zeros(person_count, np.intp)
        for covariate in covariates:
            codes = covariate.codes
            if covariate.values is not None and not self._is_in_groups(covariate.name):
                codes = np.unique(covariate.values, return_inverse=True)[1]
            combinations = np.unique(combinations * (codes.max() + 1) + codes, return_inverse=True)[1]
        _, people, counts = np.unique(combinations, return_index=True, return_counts=True)
        return people, counts / person_count

    def _positions_on_curve(
        self, variable: str, members: Ints, sampled: Covariate
    ) -> Iterator[tuple[_AxisPosition, Covariate]]:
        """Yield each position along a curve, with the `sampled` variable as it would be if everyone were there."""
        covariate = self.covariates[variable]
        if covariate.values is None or self._is_in_groups(variable):
            for code, label in enumerate(covariate.labels):
                yield _AxisPosition(group=label), sampled.at_group(code)
            return
        # The curve runs from the 1st to the 99th percentile. Beyond them it would rest on a person or two.
        first, last = np.quantile(covariate.values[members], [0.01, 0.99])
        for value in np.unique(np.linspace(first, last, CURVE_POINTS)).tolist():
            yield _AxisPosition(value=value), sampled.at_value(value)

    def _mean_prediction(self, moved_design: Floats, shares: Floats) -> tuple[float, Floats]:
        """Return the mean prediction for the rows of `moved_design`, which stand for these `shares` of the people.

        Return also its gradient by the coefficients or, for a rate, the gradient of its log odds.
        """
        linear_predictions = moved_design @ self.fit.coefficients
        if not self.fit.logistic:
            return float(shares @ linear_predictions), shares @ moved_design
        rates = rates_from_log_odds(linear_predictions)
        mean = float(shares @ rates)
        gradient_of_mean = (shares * rates * (1 - rates)) @ moved_design
        return mean, gradient_of_mean / (mean * (1 - mean))

    def _observed_rows(self, variable: str, members: Ints, columns: Mapping[str, Any]) -> Iterator[ObservedRow]:
        """Yield the outcome that the people at the positions `members` had, in each group or bin of a variable."""
        for position, people in self._bins(variable, members):
            observed = self.observe(people)
            lower, upper = map(float, intervals(observed, self.alpha))
            yield ObservedRow(
                **columns,
                group=position.group,
                value=position.value,
                subjects=len(people),
                estimate=float(observed.value),
                lower=finite(lower),
                upper=finite(upper),
            )

    def _bins(self, variable: str, members: Ints) -> Iterator[tuple[_AxisPosition, Ints]]:
        """Yield each group or bin of a variable that has any of the `members`, with those who are in it.

        There are about `MOST_BINS` bins at most, with about equally many people. Each has at least `min_subjects`
        people, unless all the members are fewer than that. A bin is plotted at the mean of its values.
        """
        covariate = self.covariates[variable]
        if covariate.values is None or self._is_in_groups(variable):
            for code, label in enumerate(covariate.labels):
                in_group = members[covariate.codes[members] == code]
                if len(in_group):
                    yield _AxisPosition(group=label), in_group
            return

        ascending = members[np.argsort(covariate.values[members], kind="stable")]
        values = covariate.values[ascending]
        bin_size = max(self.min_subjects, len(values) // MOST_BINS, 2)
        smallest_last_bin = max(self.min_subjects, bin_size // 2, 2)
        start = 0
        while start < len(values):
            # A bin takes in everyone who ties with its last person, and the remainder if that is too few for a bin.
            last_value = values[min(start + bin_size, len(values)) - 1]
            end = int(np.searchsorted(values, last_value, side="right"))
            if len(values) - end < smallest_last_bin:
                end = len(values)
            yield _AxisPosition(value=float(values[start:end].mean())), np.sort(ascending[start:end])
            start = end
