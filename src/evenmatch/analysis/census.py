"""Who is in the study, who took part in which role (7.3), and under what conditions (6.10.2).

A *role* is a way to appear in a system's data: as a `probe`, as a `reference`, in the `gallery`, or in a log of
`capture`. A system's *facts* are rows of `subject`, `fact` and `value`, such as (7, "probe_sample", "a.jpg"). The
*ledger* counts the input rows that were used, and those set aside for each reason. A population is *anonymous* if the
input has no subject ids. The checks of *balance* test whether the groups met the same conditions, such as sites.
"""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple, get_args

import numpy as np

from evenmatch._arrays import Bools, Ints
from evenmatch.analysis.balance import balance_rows
from evenmatch.analysis.study import Measurements, Study, ledger_rows
from evenmatch.read.people.population import Population
from evenmatch.read.trials.facts import distinct_facts
from evenmatch.result.base import Row
from evenmatch.result.scenario import DemographicChangeRow, PopulationRow, Role
from evenmatch.result.study import GroupRow, NoteRow, nameless_notice

_SAMPLE_FACTS = {"probe": "probe_sample", "reference": "reference_sample", "gallery": "reference_sample"}
"""For each role that has samples, the `fact` of the rows whose `value` is the id of such a sample."""


class GroupSums(NamedTuple):
    """Some named sums over the people of one group. Without a variable they are over everyone."""

    variable: str | None
    group: str | None
    sums: dict[str, int]


def group_rows(study: Study) -> Iterator[Row]:
    """Yield the ledger of the subject table, the size of each group, and the warnings from reading the people.

    Without subject ids, also yield a notice that says so.
    """
    population = study.population
    yield from ledger_rows(system=None, ledger=population.ledger)
    for name in study.plan.person_variable_names:
        grouping = population.groupings[name]
        sizes = np.bincount(grouping.codes, minlength=len(grouping.labels))
        for index, label in enumerate(grouping.labels):
            # Only the groups of a continuous variable, which are its bins, have bounds.
            lower, upper = grouping.bounds[index] if grouping.bounds else (None, None)
            yield GroupRow(variable=name, group=label, subjects=sizes[index], lower_edge=lower, upper_edge=upper)
    if population.anonymous:
        yield nameless_notice()
    for text in dict.fromkeys((*population.notes, *study.inputs.notes)):
        yield NoteRow(system=None, text=text)


def census_rows(study: Study, systems: Sequence[Measurements]) -> Iterator[Row]:
    """Yield how many people of each group took part, in all and by system and role, and the checks of balance.

    Also yield how many people's value of each variable changed between collections, where the subject table shows that.
    Without subject ids, yield nothing.
    """
    population = study.population
    if population.anonymous:
        return
    took_part = np.zeros(len(population), dtype=bool)
    for system in systems:
        for people in system.roles.values():
            took_part |= people
    yield from _population_rows(population, system=None, role="all", per_person={"subjects": took_part})
    for system in systems:
        for role in get_args(Role):
            if role in system.roles:
                per_person: dict[str, Bools | Ints] = {"subjects": system.roles[role]}
                samples = _samples_per_person(population, system, role)
                if samples is not None:
                    per_person["samples"] = samples
                yield from _population_rows(population, system.system, role, per_person)
    for variable, changed in (population.changed or {}).items():
        yield DemographicChangeRow(variable=variable, subjects=changed)
    yield from balance_rows(study, systems, took_part)


def group_counts(population: Population, per_person: Mapping[str, Bools | Ints]) -> Iterator[GroupSums]:
    """Yield the sum of each array of `per_person`: over everyone, and then over each group of each variable.

    The arrays are indexed by subject number. The sum of a boolean array is a number of people.
    """
    yield GroupSums(variable=None, group=None, sums={name: int(values.sum()) for name, values in per_person.items()})
    for variable, grouping in population.groupings.items():
        sums = {name: np.bincount(grouping.codes, values, len(grouping.labels)) for name, values in per_person.items()}
        for code, label in enumerate(grouping.labels):
            yield GroupSums(variable, label, {name: int(values[code]) for name, values in sums.items()})


def _population_rows(
    population: Population, system: str | None, role: Role, per_person: Mapping[str, Bools | Ints]
) -> Iterator[PopulationRow]:
    """Yield the rows of one role, given what each person adds to the columns `subjects` and `samples`."""
    for variable, group, sums in group_counts(population, per_person):
        yield PopulationRow(system=system, role=role, variable=variable, group=group, **sums)


def _samples_per_person(population: Population, system: Measurements, role: str) -> Ints | None:
    """Return each person's number of distinct samples in a role, or None if the input names none."""
    if role not in _SAMPLE_FACTS or not system.facts:
        return None
    samples = [facts.filter(fact=_SAMPLE_FACTS[role]).drop("fact") for facts in system.facts]
    subjects = distinct_facts(samples)["subject"].to_numpy()
    return np.bincount(subjects, minlength=len(population)) if len(subjects) else None
