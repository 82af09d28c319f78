"""Rates whose trials are held whole: searches, transactions and templates."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np

from evenmatch._arrays import Bools, Ints
from evenmatch.analysis.metric import Metric, by_level, in_order, per_subject
from evenmatch.analysis.needs import ByLevel, Need
from evenmatch.analysis.study import Measured, Study
from evenmatch.read.trials.model import Levels
from evenmatch.tally.levels import LevelIndex

if TYPE_CHECKING:
    from evenmatch.read.embeddings.sources import Templates


@dataclass(frozen=True)
class Events:
    """Rows that each have one person."""

    name: str
    """The metric."""
    subjects: Ints
    trials: Bools
    """Which rows count."""
    errors: Bools
    conditions: Mapping[str, Levels] = field(default_factory=dict)
    per_person: bool = False
    """A person is one trial, and an error if any of their rows is."""

    def metric(self, study: Study, system: str) -> Metric:
        return per_subject(system, self.name, study.population, *self._sums(self.subjects, len(study.population)))

    def meet(self, study: Study, measured: Measured, metric: Metric, need: ByLevel) -> None:
        if need.grouping is not None or not self.conditions.keys() >= set(need.conditions):
            return
        index = LevelIndex(need.conditions)
        level = index.of(self.conditions) if need.conditions and len(self.subjects) else 0
        if len(index) > study.limits.levels:
            measured.note_too_many_levels(need.conditions, study.limits.levels)
            return
        rows, places = np.unique(level * len(study.population) + self.subjects.astype(np.int64), return_inverse=True)
        splits = by_level(rows, *self._sums(places, len(rows)), study.population)
        orders = [measured.conditions.get(name) for name in need.conditions]
        metric.levels[need] = in_order(splits, list(index.numbers), orders)

    def _sums(self, keys: Ints, size: int) -> tuple[Ints, Ints]:
        trials, errors = (np.bincount(keys[rows], minlength=size) for rows in (self.trials, self.trials & self.errors))
        return (trials.clip(max=1), errors.clip(max=1)) if self.per_person else (trials, errors)


class HeldRates:
    """Adds such rates to what was measured of a system, and meets their needs."""

    def __init__(self, study: Study, measured: Measured) -> None:
        self._study, self._measured = study, measured
        self._held: list[tuple[Events, Metric]] = []

    def add(self, events: Events) -> Metric:
        self._measured.metrics.append(metric := events.metric(self._study, self._measured.system))
        self._held.append((events, metric))
        return metric

    def add_templates(self, made: "Templates") -> None:
        if made.failed.any() or self._study.names("template_failure"):
            self.add(Events("template_failure", made.subjects, np.ones_like(made.failed), made.failed, made.conditions))

    def meet(self, needs: Sequence[Need]) -> None:
        for events, metric in self._held:
            for need in needs:
                if isinstance(need, ByLevel) and need not in metric.levels:
                    events.meet(self._study, self._measured, metric, need)

    measure = meet
