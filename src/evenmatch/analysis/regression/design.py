"""From a model's terms to its design matrix."""

import itertools
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace

import numpy as np

from evenmatch._arrays import Bools, Floats, Ints
from evenmatch.plan.regression import Factor, Model, Term
from evenmatch.read.people.population import MISSING, Grouping
from evenmatch.stats.regression import FitError

MAX_COEFFICIENTS = 250


@dataclass(frozen=True)
class Covariate:
    """One variable of the people in a regression."""

    name: str
    labels: tuple[str, ...]
    codes: Ints
    values: Floats | None
    baseline: int
    """The group that has no coefficient of its own."""
    mean: float
    """What a continuous variable is measured from, so that the other terms describe a typical person."""
    log_mean: float

    @classmethod
    def of(cls, grouping: Grouping, people: Ints, baseline: str | None) -> "Covariate":
        present, codes = np.unique(grouping.codes[people], return_inverse=True)
        labels = tuple(grouping.labels[code] for code in present)
        first = labels.index(baseline) if baseline in labels else int(np.bincount(codes).argmax())
        if grouping.values is None:
            return cls(grouping.name, labels, codes, None, first, np.nan, np.nan)
        values = grouping.values[people]
        log_mean = float(np.log(values).mean()) if values.min() > 0 else np.nan
        return cls(grouping.name, labels, codes, values, first, float(values.mean()), log_mean)

    def take(self, rows: Ints) -> "Covariate":
        return replace(self, codes=self.codes[rows], values=None if self.values is None else self.values[rows])

    def at_value(self, value: float) -> "Covariate":
        """Everyone given this value, and with it the bin of the nearest person."""
        assert self.values is not None
        code = self.codes[np.abs(self.values - value).argmin()]
        return replace(self.at_group(int(code)), values=np.full(len(self.codes), value))

    def at_group(self, code: int) -> "Covariate":
        return replace(self, codes=np.full(len(self.codes), code))


Covariates = Mapping[str, Covariate]


def is_categorical(factor: Factor, variable: Covariate | Grouping) -> bool:
    return variable.values is None or factor.form == "bins"


def usable(
    people: Ints, factors: Iterable[Factor], groupings: Mapping[str, Grouping], least: int
) -> tuple[Bools, list[str]]:
    """Who enters the regression, and sentences on who does not."""
    keep, notes, factors = np.ones(len(people), bool), [], list(factors)
    for name in dict.fromkeys(factor.variable for factor in factors):
        grouping = groupings[name]
        if MISSING in grouping.labels:
            missing = keep & (grouping.codes[people] == grouping.labels.index(MISSING))
            if missing.any():
                notes.append(f"Left out: {missing.sum():,} with no value of {name}.")
            keep &= ~missing
    grouped = [factor.variable for factor in factors if is_categorical(factor, groupings[factor.variable])]
    before = -1
    while before != keep.sum():  # Leaving one group out can make another too thin.
        before = int(keep.sum())
        for grouping in (groupings[name] for name in dict.fromkeys(grouped)):
            codes = grouping.codes[people]
            sizes = np.bincount(codes[keep], minlength=len(grouping.labels))
            if len(thin := np.flatnonzero((sizes > 0) & (sizes < least))):
                named = ", ".join(grouping.labels[code] for code in thin)
                notes.append(
                    f"Left out: {sizes[thin].sum():,} in groups of {grouping.name} with fewer than {least} "
                    f"people ({named})."
                )
                keep &= ~np.isin(codes, thin)
    return keep, notes


def refuse_unsupported(model: Model, covariates: Covariates, least: int) -> None:
    """Raise `FitError` for terms that make no sense for these variables, or that rest on too few people."""
    width = 1
    for term in model:
        for factor in term:
            _refuse_factor(factor, covariates[factor.variable])
        crossed = [covariates[f.variable] for f in term if is_categorical(f, covariates[f.variable])]
        width += int(np.prod([len(covariate.labels) - 1.0 for covariate in crossed]))
        if width > MAX_COEFFICIENTS:
            raise FitError(f"It has more than {MAX_COEFFICIENTS} coefficients. Merge groups or drop a term.")
        if len(crossed) > 1:
            shape = [len(covariate.labels) for covariate in crossed]
            cells = np.ravel_multi_index([covariate.codes for covariate in crossed], shape)
            sizes = np.bincount(cells, minlength=int(np.prod(shape)))
            if sizes.min() < least:
                cell = zip(crossed, np.unravel_index(sizes.argmin(), shape), strict=True)
                named = " and ".join(f"{covariate.name} {covariate.labels[code]}" for covariate, code in cell)
                raise FitError(
                    f"The interaction needs {least} people in every combination of groups, and {named} has "
                    f"{sizes.min()}. Merge groups or drop the interaction."
                )


def _refuse_factor(factor: Factor, covariate: Covariate) -> None:
    if covariate.values is None and (factor.form == "log" or factor.power > 1):
        raise FitError(f"{factor} needs a continuous variable. Give {covariate.name} `bins` or `quantiles`.")
    if factor.form == "log" and np.isnan(covariate.log_mean):
        raise FitError(f"{factor} needs values above 0, and {covariate.name} has others.")
    if is_categorical(factor, covariate) and len(covariate.labels) < 2:
        raise FitError(f"Everyone in the regression is in one group of {covariate.name}.")


def design_matrix(model: Model, covariates: Covariates, people: int) -> tuple[list[str], Floats]:
    """The coefficients' names, and a column for each."""
    columns = [("(intercept)", np.ones(people))]
    for term in model:
        for parts in itertools.product(*(_columns(factor, covariates[factor.variable]) for factor in term)):
            columns.append((":".join(name for name, _ in parts), np.prod([x for _, x in parts], axis=0)))
    return [name for name, _ in columns], np.column_stack([column for _, column in columns])


def _columns(factor: Factor, covariate: Covariate) -> list[tuple[str, Floats]]:
    if covariate.values is None or factor.form == "bins":
        groups = [(code, label) for code, label in enumerate(covariate.labels) if code != covariate.baseline]
        return [(f"{factor}[{label}]", (covariate.codes == code).astype(float)) for code, label in groups]
    if factor.form == "log":
        return [(str(factor), np.log(covariate.values) - covariate.log_mean)]
    with np.errstate(over="ignore"):
        return [(str(factor), (covariate.values - covariate.mean) ** factor.power)]


def origins(model: Model, covariates: Covariates) -> list[str | None]:
    """For each column of the design matrix, what its term is measured from."""
    notes: list[str | None] = ["Every variable at its mean or in its baseline group." if model else None]
    for term in model:
        crossed = [covariates[f.variable] for f in term if is_categorical(f, covariates[f.variable])]
        notes += [_origin(term, covariates)] * int(np.prod([len(each.labels) - 1 for each in crossed]))
    return notes


def _origin(term: Term, covariates: Covariates) -> str:
    parts = []
    for factor in term:
        covariate = covariates[factor.variable]
        if is_categorical(factor, covariate):
            parts.append(f"{covariate.name} {covariate.labels[covariate.baseline]}")
        else:
            centre = np.exp(covariate.log_mean) if factor.form == "log" else covariate.mean
            parts.append(f"{covariate.name} {centre:.6g}")
    return f"Measured from {' and '.join(parts)}."
