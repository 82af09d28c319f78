"""Whether a system's own decisions, logged beside its scores, show that its threshold varies by group (7.4.5)."""

from collections.abc import Iterator
from typing import Self

import numpy as np

from evenmatch._arrays import Floats, Ints
from evenmatch.read.people.population import MISSING, Population
from evenmatch.read.trials.model import ATTACK, Trials


class DecisionBounds:
    """Each person's least and greatest score among their rejected and their accepted trials, on either side."""

    def __init__(self, people: int) -> None:
        self._people = people
        self._least: Floats | None = None
        """By side, sign, decision and person. The least of the negated scores stands for the greatest."""

    def add(self, batch: Trials) -> None:
        if batch.logged is None:
            return
        if self._least is None:
            self._least = np.full((2, 2, 2, self._people), np.inf)
        scores, decisions = batch.logged
        # An attack may be refused by another check than the threshold.
        rows = np.flatnonzero((decisions >= 0) & ~np.isnan(scores) & (batch.kind != ATTACK))
        for of_side, people in zip(self._least, (batch.probe, batch.reference), strict=True):
            cells = decisions[rows].astype(np.intp) * self._people + people[rows]
            for least, sign in zip(of_side, (1, -1), strict=True):
                np.minimum.at(least.reshape(-1), cells, sign * scores[rows])

    def merge(self, other: Self) -> None:
        if other._least is not None:
            self._least = other._least.copy() if self._least is None else np.minimum(self._least, other._least)

    def warnings(self, population: Population) -> Iterator[str]:
        """At most one, for the variable with the fewest groups that accounts for the decisions."""
        if self._least is None:
            return
        for name, grouping in sorted(population.groupings.items(), key=lambda item: len(item[1].labels)):
            known = np.array([label != MISSING for label in grouping.labels])[grouping.codes]
            groups = grouping.codes[known]
            if any(_has_thresholds(own[..., known], groups) and not _has_thresholds(own[..., known], groups * 0)
                   for own in self._least):  # fmt: skip
                yield (
                    f"No single threshold accounts for the system's own decisions, and one for each group of {name} "
                    "does. So the system seems to vary its threshold by group, which is differential treatment "
                    "(7.4.5). If it does, state those thresholds in threshold.by_group."
                )
                return


def _has_thresholds(least: Floats, groups: Ints) -> bool:
    """Whether each group's accepted scores all lie to one side of its rejected ones. Rounding may make them meet."""
    of_group = np.full((4, int(groups.max(initial=0)) + 1), np.inf)
    for own, of_person in zip(of_group, least.reshape(4, -1), strict=True):
        np.minimum.at(own, groups, of_person)
    least_rejected, least_accepted, most_rejected, most_accepted = of_group * np.array([[1], [1], [-1], [-1]])
    return bool((most_rejected <= least_accepted).all() or (most_accepted <= least_rejected).all())
