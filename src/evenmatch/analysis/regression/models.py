"""The plan's regressions, for one system (6.8)."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from evenmatch._arrays import Bools, Floats, Ints
from evenmatch.analysis.metric import Counts
from evenmatch.analysis.regression.design import (
    Covariate,
    Covariates,
    design_matrix,
    origins,
    refuse_unsupported,
    usable,
)
from evenmatch.analysis.regression.effects import Effects
from evenmatch.analysis.study import Measured, Study
from evenmatch.catalogue.metrics import metric_entry
from evenmatch.plan.model import Plan
from evenmatch.plan.regression import Factor, Model, Regression, model_name, parse_model
from evenmatch.read.people.population import Population
from evenmatch.result.base import Row, joined
from evenmatch.result.regression import CoefficientRow, ModelRow
from evenmatch.result.study import NoteRow
from evenmatch.stats.estimate import Estimate
from evenmatch.stats.means import Mean
from evenmatch.stats.rates import Rate
from evenmatch.stats.regression import Fit, FitError, fit

EVENTS_PER_COEFFICIENT = 10


@dataclass(frozen=True)
class Outcome:
    """One value per person: their mean or, with `trials`, their errors."""

    people: Ints
    values: Floats | Ints
    trials: Ints | None = None

    def take(self, rows: Ints | Bools) -> "Outcome":
        return Outcome(self.people[rows], self.values[rows], None if self.trials is None else self.trials[rows])

    def observe(self, rows: Ints) -> Estimate:
        values = self.values[rows]
        if self.trials is not None:
            return Rate.from_subjects(self.trials[rows], values.astype(np.int64))
        return Mean.from_subjects(np.ones(len(rows), np.int64), values.astype(float), float(values @ values))


def regression_rows(study: Study, measured: Measured) -> Iterator[Row]:
    for number, regression in enumerate(study.plan.regressions, start=1):
        outcome = _outcome(measured, regression.metric)
        reason = None
        if outcome is None or not len(outcome.people):
            reason = f"no {regression.metric} was measured for this system"
        elif study.population.anonymous:
            reason = "the trials name no subjects"
        else:
            common = {"system": measured.system, "regression": number, "metric": regression.metric}
            yield from _on_one_thread(model_rows(study.plan, study.population, regression, outcome, common))
        if reason:
            # Among several systems it is ordinary for one to lack a metric.
            ordinary = len(study.plan.systems) > 1 and not study.population.anonymous
            text = f"Regression {number} was not fitted: {reason}."
            yield NoteRow(system=measured.system, text=text, level="note" if ordinary else "warning")


def _on_one_thread(rows: Iterator[Row]) -> list[Row]:
    """The matrices are so small that BLAS threads spend longer waiting for each other than working."""
    import scipy.linalg  # noqa: F401  # SciPy has a BLAS of its own, and only one that is loaded can be limited.

    with threadpool_limits(1, "blas"):
        return list(rows)


def _outcome(measured: Measured, metric: str) -> Outcome | None:
    if metric_entry(metric).kind == "rate":
        counts: Counts | None = next((each.overall for each in measured.metrics if each.name == metric), None)
        return Outcome(counts.subjects, counts.errors, counts.trials) if counts else None
    if (totals := measured.totals.get(metric)) is None:
        return None
    people = np.flatnonzero(totals.counts)
    return Outcome(people, totals.sums[people] / totals.counts[people])


def model_rows(
    plan: Plan, population: Population, regression: Regression, outcome: Outcome, common: Mapping[str, Any]
) -> Iterator[Row]:
    """Fit every candidate to the same people, and rank them."""
    least, alpha = plan.analysis.min_subjects, plan.analysis.alpha
    models = _candidates(plan, population, regression)
    factors = [factor for model in models for term in model for factor in term]
    keep, left_out = usable(outcome.people, factors, population.groupings, least)
    outcome, people = outcome.take(keep), int(keep.sum())
    covariates = {
        name: Covariate.of(population.groupings[name], outcome.people, plan.baseline_of(name))
        for name in dict.fromkeys(factor.variable for factor in factors if people)
    }
    fits: dict[Model, Fit] = {}
    reasons: dict[Model, str] = {}
    for model in models:
        try:
            fits[model] = _fit(model, covariates, outcome, least)
        except FitError as error:
            reasons[model] = f"Not fitted. {error}"

    # One dispersion, that of the largest model, puts every candidate's AIC on the same scale.
    dispersion = max(fits.values(), key=lambda found: len(found.coefficients)).dispersion if fits else 1.0
    ranked = sorted(fits, key=lambda model: fits[model].aic(dispersion))
    shared = {**common, "family": "linear" if outcome.trials is None else "logistic", "subjects": people}
    for model in ranked:
        found, best = fits[model], model == ranked[0]
        yield ModelRow(
            **shared, model=model_name(model), parameters=len(found.coefficients), aic=found.aic(dispersion),
            delta_aic=found.aic(dispersion) - fits[ranked[0]].aic(dispersion),
            adjusted_r_squared=found.adjusted_r_squared if model else 0.0, selected=best,
            note=joined(*(left_out if best else ()), _few_errors(outcome, len(found.coefficients))),
        )  # fmt: skip
        yield from _coefficient_rows(model, found, covariates, alpha, common)
    for model, reason in reasons.items():
        yield ModelRow(**shared, model=model_name(model), note=joined(reason, *(() if fits else left_out)))
    for name in covariates:
        for model in [model for model in ranked if any(f.variable == name for term in model for f in term)][:1]:
            effects = Effects(model, fits[model], covariates, people, outcome.observe, alpha, least)
            yield from effects.rows(name, common)


def _candidates(plan: Plan, population: Population, regression: Regression) -> list[Model]:
    if regression.models:
        models = [parse_model(text) for text in regression.models]
    else:
        alone: Model = tuple((Factor(name),) for name in plan.variables)
        continuous = [name for name in plan.variables if population.groupings[name].values is not None]
        squares: Model = tuple((Factor(name, power=2),) for name in continuous)
        models = [*((term,) for term in alone), alone, alone + squares]
    distinct: dict[frozenset[frozenset[Factor]], Model] = {}
    for model in [(), *models]:
        distinct.setdefault(frozenset(map(frozenset, model)), model)
    return list(distinct.values())


def _fit(model: Model, covariates: Covariates, outcome: Outcome, least: int) -> Fit:
    people = len(outcome.people)
    if people < least:
        raise FitError(f"{people} people are fewer than `min_subjects` ({least}).")
    refuse_unsupported(model, covariates, least)
    names, design = design_matrix(model, covariates, people)
    return fit(design, names, outcome.values, outcome.trials)


def _coefficient_rows(
    model: Model, found: Fit, covariates: Covariates, alpha: float, common: Mapping[str, Any]
) -> Iterator[CoefficientRow]:
    names, design = design_matrix(model, covariates, len(found.hc3_residuals))
    columns = zip(names, found.coefficients.tolist(), np.eye(len(names)), origins(model, covariates), strict=True)
    for name, estimate, gradient, origin in columns:
        inference = found.infer(design, gradient)
        half_width = inference.half_width(alpha)
        yield CoefficientRow(
            **common, model=model_name(model), term=name, estimate=estimate, lower=estimate - half_width,
            upper=estimate + half_width, p_value=inference.p_value(estimate), note=origin,
        )  # fmt: skip


def _few_errors(outcome: Outcome, parameters: int) -> str | None:
    if outcome.trials is None:
        return None
    erring, succeeding = np.count_nonzero(outcome.values), np.count_nonzero(outcome.trials - outcome.values)
    if min(erring, succeeding) >= EVENTS_PER_COEFFICIENT * parameters:
        return None
    rarer = f"{erring} had an error" if erring <= succeeding else f"{succeeding} had a success"
    return (
        f"Of these people only {rarer}, under {EVENTS_PER_COEFFICIENT} for each coefficient, so the "
        "estimates and their intervals are rough."
    )
