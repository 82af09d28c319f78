"""The plan's regressions, for one system (6.8).

A regression explains one metric by demographic variables, with one row for each person. It is logistic for an error
rate, and linear for a mean score or duration. Several candidate models are fitted to the same people and ranked by
Akaike's information criterion (AIC).

A `Model` is a tuple of terms, and a term is a tuple of `Factor`s, each of which is one variable in some form, such as
its square. A `Covariate` holds one variable's values for the people in the fit.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from evenmatch._arrays import Bools, Floats, Ints
from evenmatch.analysis.regression.design import (
    Covariate,
    Covariates,
    design_matrix,
    factors_of,
    origin_notes,
    refuse_unsupported,
    usable_people,
    variables_of,
)
from evenmatch.analysis.regression.effects import EffectPlots
from evenmatch.analysis.study import Measurements, Study
from evenmatch.catalogue.metrics import metric_entry
from evenmatch.plan.model import Plan
from evenmatch.plan.regression import Factor, Model, Regression, model_name, parse_model
from evenmatch.read.people.population import Population
from evenmatch.result.base import Row, joined
from evenmatch.result.regression import CoefficientRow, ModelRow
from evenmatch.result.study import NoteRow
from evenmatch.stats.estimate import Estimates
from evenmatch.stats.means import Means
from evenmatch.stats.rates import Rates
from evenmatch.stats.regression import Fit, FitError, fit

_INTERCEPT_ONLY: Model = ()
EVENTS_PER_COEFFICIENT = 10
"""A logistic regression gets a warning if, per coefficient, fewer people than this had an error (or had a success)."""


@dataclass(frozen=True)
class ResponseVariable:
    """What a regression explains, with one value for each person."""

    people: Ints
    """The people's numbers in the population."""
    values: Floats | Ints
    """Each person's mean score or duration or, for a rate, their number of errors."""
    trials: Ints | None = None
    """For a rate, each person's number of trials. Otherwise None."""

    def take(self, rows: Ints | Bools) -> "ResponseVariable":
        """Return the response of only some of the people."""
        trials = None if self.trials is None else self.trials[rows]
        return ResponseVariable(self.people[rows], self.values[rows], trials)

    def observe(self, rows: Ints) -> Estimates:
        """Return the error rate of the people at these positions, or the mean of their means, with its interval."""
        values = self.values[rows]
        if self.trials is not None:
            return Rates.from_subjects(self.trials[rows], values.astype(np.int64))
        one_value_each = np.ones(len(rows), np.int64)
        sum_of_squares = float(values @ values)
        return Means.from_subjects(one_value_each, values.astype(float), sum_of_squares)


def regression_rows(study: Study, measurements: Measurements) -> Iterator[Row]:
    """Yield the rows of each of the plan's regressions for one system, or a note on why it was not fitted."""
    system = measurements.system
    for number, regression in enumerate(study.plan.regressions, start=1):
        response = _response(measurements, regression.metric)
        if response is None or not len(response.people):
            yield _not_fitted_note(study, system, number, f"no {regression.metric} was measured for this system")
        elif study.population.anonymous:
            yield _not_fitted_note(study, system, number, "the trials name no subjects")
        else:
            key_columns = {"system": system, "regression": number, "metric": regression.metric}
            yield from _rows_of_regression(study, regression, response, key_columns)


def _not_fitted_note(study: Study, system: str, number: int, reason: str) -> NoteRow:
    """Return the note that a regression was not fitted for a system."""
    # Among several systems it is ordinary for one to lack a metric.
    is_ordinary = len(study.plan.systems) > 1 and not study.population.anonymous
    text = f"Regression {number} was not fitted: {reason}."
    return NoteRow(system=system, text=text, level="note" if is_ordinary else "warning")


def _response(measurements: Measurements, metric: str) -> ResponseVariable | None:
    """Return each person's errors or mean for a metric, or None if the system does not have that metric."""
    if metric_entry(metric).kind == "rate":
        for rate in measurements.metrics:
            if rate.name == metric:
                return ResponseVariable(rate.overall.subjects, rate.overall.errors, rate.overall.trials)
        return None
    totals = measurements.totals.get(metric)
    if totals is None:
        return None
    people = np.flatnonzero(totals.counts)
    return ResponseVariable(people, totals.sums[people] / totals.counts[people])


def _rows_of_regression(
    study: Study, regression: Regression, response: ResponseVariable, key_columns: Mapping[str, Any]
) -> Iterator[Row]:
    """Fit every candidate model to the same people, and yield the models, their coefficients and the effect plots.

    `key_columns` name the system, the regression and the metric, and go into every row.
    """
    plan, groupings = study.plan, study.population.groupings
    min_subjects = plan.analysis.min_subjects
    models = _candidate_models(plan, study.population, regression)
    factors = []
    for model in models:
        factors += factors_of(model)

    keep, left_out_notes = usable_people(response.people, factors, groupings, min_subjects)
    response = response.take(keep)
    person_count = len(response.people)
    covariates = {}
    if person_count:
        for name in variables_of(factors):
            covariates[name] = Covariate.of(groupings[name], response.people, plan.baseline_of(name))

    fits: dict[Model, Fit] = {}
    failures: dict[Model, str] = {}
    for model in models:
        try:
            fits[model] = _fit_model(model, covariates, response, min_subjects)
        except FitError as error:
            failures[model] = f"Not fitted. {error}"

    aics = _ranked_aics(fits)
    family = "linear" if response.trials is None else "logistic"
    model_columns = {**key_columns, "family": family, "subjects": person_count}
    for model in aics:
        yield _model_row(model, fits[model], aics, response, left_out_notes, model_columns)
        yield from _coefficient_rows(model, fits[model], covariates, plan.analysis.alpha, key_columns)
    for model, failure in failures.items():
        # Who was left out is said on the selected model's row or, if no model was fitted, on each of these.
        note = failure if fits else joined(failure, *left_out_notes)
        yield ModelRow(**model_columns, model=model_name(model), note=note)

    # Each variable is plotted under the best model that has it.
    for name in covariates:
        best = next((model for model in aics if name in variables_of(factors_of(model))), None)
        if best is not None:
            plots = EffectPlots(
                best, fits[best], covariates, person_count, response.observe, plan.analysis.alpha, min_subjects
            )
            yield from plots.rows(name, key_columns)


def _candidate_models(plan: Plan, population: Population, regression: Regression) -> list[Model]:
    """Return the distinct models to fit, the first of which has only an intercept.

    Unless the plan lists the others, they are each variable alone, all together, and all together with the squares of
    the continuous ones.
    """
    models: list[Model] = [_INTERCEPT_ONLY]
    if regression.models:
        models += [parse_model(text) for text in regression.models]
    else:
        names = [name for name in plan.variables if name in population.groupings]
        main_effects: Model = tuple((Factor(name),) for name in names)
        continuous = [name for name in names if population.groupings[name].values is not None]
        squares: Model = tuple((Factor(name, power=2),) for name in continuous)
        models += [(term,) for term in main_effects]
        models += [main_effects, main_effects + squares]

    # Two models are the same if only the order of their terms or factors differs.
    distinct: dict[frozenset[frozenset[Factor]], Model] = {}
    for model in models:
        distinct.setdefault(frozenset(frozenset(term) for term in model), model)
    return list(distinct.values())


def _fit_model(model: Model, covariates: Covariates, response: ResponseVariable, min_subjects: int) -> Fit:
    """Return one model's fit, or raise `FitError` with the reason why there is none."""
    person_count = len(response.people)
    if person_count < min_subjects:
        raise FitError(f"{person_count} people are fewer than `min_subjects` ({min_subjects}).")
    refuse_unsupported(model, covariates, min_subjects)
    design = design_matrix(model, covariates, person_count)
    return fit(design.matrix, design.names, response.values, response.trials)


def _ranked_aics(fits: Mapping[Model, Fit]) -> dict[Model, float]:
    """Return each model's AIC, from the lowest, which is the best, to the highest.

    For a rate this is the quasi-AIC, `-2 ln L / dispersion + 2 k`, which allows for errors that cluster by person.
    """
    if not fits:
        return {}
    # One dispersion, that of the largest model, puts every candidate's AIC on the same scale.
    largest = max(fits.values(), key=lambda fitted: len(fitted.coefficients))
    aics = {model: fitted.aic(largest.dispersion) for model, fitted in fits.items()}
    return {model: aics[model] for model in sorted(aics, key=lambda model: aics[model])}


def _model_row(
    model: Model,
    fitted: Fit,
    ranked_aics: Mapping[Model, float],
    response: ResponseVariable,
    left_out_notes: Sequence[str],
    columns: Mapping[str, Any],
) -> ModelRow:
    """Return the row of a fitted model. The best one is `selected`, and its note says who was left out."""
    best = next(iter(ranked_aics))
    note = _few_errors_note(response, len(fitted.coefficients))
    if model == best:
        note = joined(*left_out_notes, note)
    return ModelRow(
        **columns,
        model=model_name(model),
        parameters=len(fitted.coefficients),
        aic=ranked_aics[model],
        delta_aic=ranked_aics[model] - ranked_aics[best],
        adjusted_r_squared=0.0 if model == _INTERCEPT_ONLY else fitted.adjusted_r_squared,
        selected=model == best,
        note=note,
    )


def _few_errors_note(response: ResponseVariable, parameters: int) -> str | None:
    """Return a warning if too few people had an error, or too few a success, for so many coefficients."""
    if response.trials is None:
        return None
    with_error = np.count_nonzero(response.values)
    with_success = np.count_nonzero(response.trials - response.values)
    if min(with_error, with_success) >= EVENTS_PER_COEFFICIENT * parameters:
        return None
    rarer = f"{with_error} had an error" if with_error <= with_success else f"{with_success} had a success"
    return (
        f"Of these people only {rarer}, under {EVENTS_PER_COEFFICIENT} for each coefficient, so the "
        "estimates and their intervals are rough."
    )


def _coefficient_rows(
    model: Model, fitted: Fit, covariates: Covariates, alpha: float, key_columns: Mapping[str, Any]
) -> Iterator[CoefficientRow]:
    """Yield each coefficient of a fitted model, with its robust interval and test."""
    # The fit has one residual for each person.
    design = design_matrix(model, covariates, person_count=len(fitted.hc3_residuals))
    origins = origin_notes(model, covariates)
    # `infer` gives the robust standard errors of `gradients @ coefficients`, so the identity gives each one's own.
    inference = fitted.infer(design.matrix, gradients=np.eye(len(design.names)))
    half_widths, p_values = inference.half_widths(alpha).tolist(), inference.p_values(fitted.coefficients).tolist()
    for index, name in enumerate(design.names):
        estimate = float(fitted.coefficients[index])
        yield CoefficientRow(
            **key_columns,
            model=model_name(model),
            term=name,
            estimate=estimate,
            lower=estimate - half_widths[index],
            upper=estimate + half_widths[index],
            p_value=p_values[index],
            note=origins[index],
        )
