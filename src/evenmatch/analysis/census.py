"""Who took part (7.3), and under what conditions (6.10.2)."""

from collections.abc import Iterator, Mapping, Sequence
from typing import get_args

import numpy as np
import polars as pl

from evenmatch._arrays import Bools, Ints
from evenmatch.analysis.balance import balance_rows
from evenmatch.analysis.study import Measured, Study
from evenmatch.read.people.population import Population
from evenmatch.result.base import Row
from evenmatch.result.scenario import DemographicChangeRow, PopulationRow, Role

_SAMPLES = {"probe": "probe_sample", "reference": "reference_sample", "gallery": "reference_sample"}


def census_rows(study: Study, measured: Sequence[Measured]) -> Iterator[Row]:
    population = study.population
    if population.anonymous:
        return
    everyone = np.zeros(len(population), dtype=bool)
    for system in measured:
        for people in system.roles.values():
            everyone |= people
    yield from _population_rows(population, None, "all", {"subjects": everyone})
    for system in measured:
        for role in get_args(Role):
            if role in system.roles:
                counts: dict[str, Bools | Ints] = {"subjects": system.roles[role]}
                counts |= _samples(population, system, role)
                yield from _population_rows(population, system.system, role, counts)
    for variable, changed in (population.changed or {}).items():
        yield DemographicChangeRow(variable=variable, subjects=changed)
    yield from balance_rows(study, measured, everyone)


def group_counts(
    population: Population, per_person: Mapping[str, Bools | Ints]
) -> Iterator[tuple[str | None, str | None, dict[str, int]]]:
    """Sums over everyone, then over each group of each variable."""
    yield None, None, {name: int(values.sum()) for name, values in per_person.items()}
    for variable, grouping in population.groupings.items():
        sums = {name: np.bincount(grouping.codes, values, len(grouping.labels)) for name, values in per_person.items()}
        for code, label in enumerate(grouping.labels):
            yield variable, label, {name: int(values[code]) for name, values in sums.items()}


def _population_rows(
    population: Population, system: str | None, role: Role, per_person: Mapping[str, Bools | Ints]
) -> Iterator[PopulationRow]:
    for variable, group, counts in group_counts(population, per_person):
        yield PopulationRow(system=system, role=role, variable=variable, group=group, **counts)


def _samples(population: Population, system: Measured, role: str) -> dict[str, Ints]:
    """Each person's distinct samples in a role, where the input names any."""
    if role not in _SAMPLES or not system.facts:
        return {}
    named = [facts.filter(fact=_SAMPLES[role]) for facts in system.facts]
    subjects = pl.concat(named, how="vertical_relaxed").unique()["subject"].to_numpy()
    return {"samples": np.bincount(subjects, minlength=len(population))} if len(subjects) else {}
