"""Where people are lost, from taking part to being matched."""

from collections.abc import Iterator

import numpy as np

from evenmatch._arrays import Bools, Ints
from evenmatch.analysis.census import group_counts
from evenmatch.analysis.study import Measured
from evenmatch.read.people.population import Population
from evenmatch.result.scenario import FunnelRow

_STEPS = {
    "not_enrolled": ("fter",),
    "not_acquired": ("ftar",),
    "not_matched": ("false_reject", "fnmr", "fnir"),
}
"""Each step, and the rates that can tell of it, best first."""


def funnel_rows(population: Population, measured: Measured, took_part: Bools, opted_out: Bools) -> Iterator[FunnelRow]:
    """Each person is counted once: at the first step where they tried and never succeeded, or at the end."""
    metrics = {metric.name: metric.overall for metric in measured.metrics if len(metric.overall.subjects)}
    people = {"took_part": took_part, "opted_out": opted_out}
    left = took_part & ~opted_out
    passed = np.ones(len(population), dtype=bool)
    for step, names in _STEPS.items():
        if counts := next((metrics[name] for name in names if name in metrics), None):
            passed = _marked(population, counts.subjects[counts.errors < counts.trials])
            people[step] = left & _marked(population, counts.subjects) & ~passed
            left = left & ~people[step]
    people |= {"unfinished": left & ~passed, "served": left & passed}
    absent = {"not_enrolled": 0, "not_acquired": 0, "not_matched": None}
    for variable, group, counts_by_step in group_counts(population, people):
        yield FunnelRow.model_validate(
            {"system": measured.system, "variable": variable, "group": group} | absent | counts_by_step
        )


def _marked(population: Population, subjects: Ints) -> Bools:
    marks = np.zeros(len(population), dtype=bool)
    marks[subjects] = True
    return marks
