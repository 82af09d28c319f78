"""From a model's terms to its design matrix, and who and what a regression must leave out.

A *model* is a sum of *terms*, and a term is a product of *factors*. A factor is one variable: as it is, as a power, as
its logarithm, or in its bins. A categorical factor has a column for each group but its baseline. A continuous one has
a single column, measured from its mean, so that the other terms describe a typical person.
"""

import itertools
import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from evenmatch._arrays import Bools, Floats, Ints
from evenmatch.plan.labels import MISSING
from evenmatch.plan.regression import Factor, Model, Term
from evenmatch.read.people.population import Grouping
from evenmatch.stats.regression import FitError

MAX_COEFFICIENTS = 250


@dataclass(frozen=True)
class Covariate:
    """One variable of the people in a regression."""

    name: str
    labels: tuple[str, ...]
    """The groups, or bins, that have any of these people."""
    codes: Ints
    """Each person's position in `labels`."""
    values: Floats | None
    """Each person's value of a continuous variable. None for a categorical one."""
    baseline: int
    """The position in `labels` of the group that has no coefficient of its own."""
    mean: float = math.nan
    """The mean of the values, from which they are measured."""
    log_mean: float = math.nan
    """The mean of their logarithms. NaN unless all are above 0."""

    @classmethod
    def of(cls, grouping: Grouping, people: Ints, baseline: str | None) -> "Covariate":
        """Return the variable for these `people`, who are numbers in the population.

        If none of them is in the group `baseline`, the largest group becomes the baseline.
        """
        present, codes = np.unique(grouping.codes[people], return_inverse=True)
        labels = tuple(grouping.labels[code] for code in present)
        baseline_code = labels.index(baseline) if baseline in labels else int(np.bincount(codes).argmax())
        if grouping.values is None:
            return cls(grouping.name, labels, codes, values=None, baseline=baseline_code)
        values = grouping.values[people]
        log_mean = float(np.log(values).mean()) if values.min() > 0 else math.nan
        return cls(grouping.name, labels, codes, values, baseline_code, mean=float(values.mean()), log_mean=log_mean)

    def take(self, rows: Ints) -> "Covariate":
        """Return the variable of only some of the people, with the same groups, baseline and means."""
        return replace(self, codes=self.codes[rows], values=None if self.values is None else self.values[rows])

    def at_value(self, value: float) -> "Covariate":
        """Return the variable as if everyone had this value. Their bin is that of the person whose value is nearest."""
        assert self.values is not None
        nearest_person = np.abs(self.values - value).argmin()
        in_nearest_bin = self.at_group(int(self.codes[nearest_person]))
        return replace(in_nearest_bin, values=np.full(len(self.codes), value))

    def at_group(self, code: int) -> "Covariate":
        """Return the variable as if everyone were in the group at this position in `labels`."""
        return replace(self, codes=np.full(len(self.codes), code))


Covariates = Mapping[str, Covariate]
"""The variables of a regression, by name."""


def factors_of(model: Model) -> list[Factor]:
    """Return the factors of all a model's terms, in order and with repeats."""
    return list(itertools.chain.from_iterable(model))


def variables_of(factors: Iterable[Factor]) -> list[str]:
    """Return the names of these factors' variables, in order and without repeats."""
    return list(dict.fromkeys(factor.variable for factor in factors))


def is_categorical(factor: Factor, variable: Covariate | Grouping) -> bool:
    """Return whether a factor is categorical: its variable has no numeric values, or the factor asks for its bins."""
    return variable.values is None or factor.form == "bins"


def usable_people(
    people: Ints, factors: Sequence[Factor], groupings: Mapping[str, Grouping], min_subjects: int
) -> tuple[Bools, list[str]]:
    """Return a mask of the `people` who enter a regression on these factors, and notes on those who are left out.

    A person is left out who lacks a variable's value, or is in a group of fewer than `min_subjects` people. `people`
    are numbers in the population, and a variable's `Grouping` has the group of everyone in the population.
    """
    keep = np.ones(len(people), bool)
    notes = []
    for name in variables_of(factors):
        grouping = groupings[name]
        if MISSING in grouping.labels:
            missing = keep & (grouping.codes[people] == grouping.labels.index(MISSING))
            if missing.any():
                notes.append(f"Left out: {missing.sum():,} with no value of {name}.")
            keep &= ~missing

    categorical = variables_of(factor for factor in factors if is_categorical(factor, groupings[factor.variable]))
    # Dropping one group can leave another variable's group too small, so repeat until nobody is dropped.
    anyone_dropped = True
    while anyone_dropped:
        anyone_dropped = False
        for name in categorical:
            grouping = groupings[name]
            codes = grouping.codes[people]
            sizes = np.bincount(codes[keep], minlength=len(grouping.labels))
            thin_groups = np.flatnonzero((sizes > 0) & (sizes < min_subjects))
            if len(thin_groups):
                labels = ", ".join(grouping.labels[code] for code in thin_groups)
                notes.append(
                    f"Left out: {sizes[thin_groups].sum():,} in groups of {grouping.name} with fewer than "
                    f"{min_subjects} people ({labels})."
                )
                keep &= ~np.isin(codes, thin_groups)
                anyone_dropped = True
    return keep, notes


def refuse_unsupported(model: Model, covariates: Covariates, min_subjects: int) -> None:
    """Raise `FitError` for terms that make no sense for these variables, or that rest on too few people."""
    coefficient_count = 1  # The intercept.
    for term in model:
        for factor in term:
            _refuse_factor(factor, covariates[factor.variable])
        coefficient_count += _column_count(term, covariates)
        if coefficient_count > MAX_COEFFICIENTS:
            raise FitError(f"It has more than {MAX_COEFFICIENTS} coefficients. Merge groups or drop a term.")
        categorical = _categorical_covariates(term, covariates)
        if len(categorical) > 1:
            _refuse_thin_interaction(categorical, min_subjects)


def _refuse_factor(factor: Factor, covariate: Covariate) -> None:
    """Raise `FitError` if a factor's form makes no sense for its variable."""
    if covariate.values is None and (factor.form == "log" or factor.power > 1):
        raise FitError(f"{factor} needs a continuous variable. Give {covariate.name} `bins` or `quantiles`.")
    if factor.form == "log" and np.isnan(covariate.log_mean):
        raise FitError(f"{factor} needs values above 0, and {covariate.name} has others.")
    if is_categorical(factor, covariate) and len(covariate.labels) < 2:
        raise FitError(f"Everyone in the regression is in one group of {covariate.name}.")


def _refuse_thin_interaction(crossed: Sequence[Covariate], min_subjects: int) -> None:
    """Raise `FitError` if any combination of these variables' groups has too few people, and name the smallest."""
    shape = [len(covariate.labels) for covariate in crossed]
    cells = np.ravel_multi_index([covariate.codes for covariate in crossed], shape)
    sizes = np.bincount(cells, minlength=math.prod(shape))
    if sizes.min() >= min_subjects:
        return
    thinnest = zip(crossed, np.unravel_index(sizes.argmin(), shape), strict=True)
    description = " and ".join(f"{covariate.name} {covariate.labels[code]}" for covariate, code in thinnest)
    raise FitError(
        f"The interaction needs {min_subjects} people in every combination of groups, and {description} has "
        f"{sizes.min()}. Merge groups or drop the interaction."
    )


def _categorical_covariates(term: Term, covariates: Covariates) -> list[Covariate]:
    """Return the variables that a term takes in groups."""
    return [covariates[factor.variable] for factor in term if is_categorical(factor, covariates[factor.variable])]


def _column_count(term: Term, covariates: Covariates) -> int:
    """Return how many columns a term has: one for each combination of groups that are not baselines."""
    return math.prod(len(covariate.labels) - 1 for covariate in _categorical_covariates(term, covariates))


class DesignMatrix(NamedTuple):
    """A model's design matrix, with the name of each column's coefficient."""

    names: list[str]
    matrix: Floats
    """A row for each person and a column for each coefficient, the intercept first."""


def design_matrix(model: Model, covariates: Covariates, person_count: int) -> DesignMatrix:
    """Return the design matrix of a model, with a row for each person.

    A term has a column for each product of one column from each of its factors.
    """
    names = ["(intercept)"]
    blocks: list[Floats | Bools] = [np.ones((person_count, 1))]
    for term in model:
        by_factor = [_factor_columns(factor, covariates[factor.variable]) for factor in term]
        names += map(":".join, itertools.product(*(factor_names for factor_names, _ in by_factor)))
        block = by_factor[0][1]
        for _, columns in by_factor[1:]:
            block = (block[:, :, None] * columns[:, None, :]).reshape(person_count, -1)
        blocks.append(block)
    return DesignMatrix(names, np.hstack(blocks, dtype=np.float64))


def _factor_columns(factor: Factor, covariate: Covariate) -> tuple[list[str], Floats | Bools]:
    """Return a factor's names and columns: an indicator of each group but the baseline, or its centred values."""
    name = str(factor)
    if is_categorical(factor, covariate):
        codes = [code for code in range(len(covariate.labels)) if code != covariate.baseline]
        return [f"{name}[{covariate.labels[code]}]" for code in codes], covariate.codes[:, None] == np.array(codes)
    assert covariate.values is not None
    if factor.form == "log":
        return [name], np.log(covariate.values[:, None]) - covariate.log_mean
    with np.errstate(over="ignore"):
        return [name], (covariate.values[:, None] - covariate.mean) ** factor.power


def origin_notes(model: Model, covariates: Covariates) -> list[str | None]:
    """Return a sentence for each column of the design matrix, which says what its coefficient is measured from."""
    intercept_note = "Every variable at its mean or in its baseline group." if model else None
    notes = [intercept_note]
    for term in model:
        origins = [_origin(factor, covariates[factor.variable]) for factor in term]
        notes += [f"Measured from {' and '.join(origins)}."] * _column_count(term, covariates)
    return notes


def _origin(factor: Factor, covariate: Covariate) -> str:
    """Return a variable's name with its baseline group, its mean or, for a logarithm, its geometric mean."""
    if is_categorical(factor, covariate):
        return f"“{covariate.name}” at “{covariate.labels[covariate.baseline]}”"
    centre = np.exp(covariate.log_mean) if factor.form == "log" else covariate.mean
    return f"“{covariate.name}” at {centre:.6g}"
