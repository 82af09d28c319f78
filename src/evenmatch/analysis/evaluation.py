"""A whole evaluation, system by system."""

from collections.abc import Iterator

import numpy as np

from evenmatch.analysis.census import census_rows
from evenmatch.analysis.comparison.systems import comparison_rows
from evenmatch.analysis.rates import metric_rows
from evenmatch.analysis.regression.models import regression_rows
from evenmatch.analysis.study import Measured, Study, ledger_rows
from evenmatch.analysis.sweep import sweep_differential_rows
from evenmatch.analysis.verification import measure_verification
from evenmatch.result.base import Row
from evenmatch.result.results import Results
from evenmatch.result.study import NAMELESS, GroupRow, NoteRow


def analyse(study: Study, results: Results) -> list[Measured]:
    """Fill the tables that rest on the data."""
    plan = study.plan
    systems = [_measure(study, name) for name in plan.systems]
    results.add(_study_rows(study))
    for measured in systems:
        for metric in measured.metrics:
            results.add(metric_rows(plan, metric))
        results.add(measured.rows)
        results.add(regression_rows(study, measured))
    results.add(list(sweep_differential_rows(plan, results.sweep, results.rates, results.differentials)))
    results.add(census_rows(study, systems))
    results.add(list(comparison_rows(results, systems)))
    return systems


def _measure(study: Study, name: str) -> Measured:
    system, measured = study.plan.systems[name], Measured(name)
    if system.verifies:
        measure_verification(study, measured)
    elif system.searches:
        from evenmatch.analysis.identification.measure import measure_searches

        measure_searches(study, measured)
    if system.transactions:
        from evenmatch.analysis.transactions import measure_transactions

        measure_transactions(study, measured)
    return measured


def _study_rows(study: Study) -> Iterator[Row]:
    population = study.population
    yield from ledger_rows(None, population.ledger)
    for name in study.plan.variable_names:
        grouping = population.groupings[name]
        sizes = np.bincount(grouping.codes, minlength=len(grouping.labels))
        for index, label in enumerate(grouping.labels):
            lower, upper = grouping.bounds[index] if grouping.bounds else (None, None)
            yield GroupRow(variable=name, group=label, subjects=sizes[index], lower_edge=lower, upper_edge=upper)
    if population.anonymous:
        yield NoteRow(system=None, level="notice", text=NAMELESS)
    yield from (NoteRow(system=None, text=text) for text in dict.fromkeys((*population.notes, *study.inputs.notes)))
