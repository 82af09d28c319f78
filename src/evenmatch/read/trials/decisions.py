"""Whether a system's own decisions, logged beside its scores, show that its threshold varies by group.

ISO/IEC 19795-10 calls that differential treatment (7.4.5).

One threshold accounts for some trials if all the accepted scores lie to one side of all the rejected ones. The lowest
and highest score of each decision are enough to tell, so only those are kept, for each person.
"""

from collections.abc import Iterator
from typing import Self

import numpy as np

from evenmatch._arrays import Floats, Ints
from evenmatch.plan.labels import MISSING
from evenmatch.read.people.population import Population
from evenmatch.read.trials.model import ATTACK, Trials

_SCORES, _NEGATED_SCORES = 0, 1
_REJECTED, _ACCEPTED = 0, 1


class DecisionBounds:
    """Keeps each person's lowest and highest score, by decision, and separately as a probe and as a reference."""

    def __init__(self, people: int) -> None:
        self._people = people
        self._minima: Floats | None = None
        """Of shape (2, 2, 2, people): probe or reference, scores or negated scores, rejected or accepted, and person.
        The minimum of the negated scores stands for the maximum. It is None until a batch has decisions."""

    def add(self, batch: Trials) -> None:
        """Update the bounds with a batch, if it has both scores and decisions (1 accepted, 0 rejected, -1 none)."""
        if batch.scores_and_decisions is None:
            return
        if self._minima is None:
            self._minima = np.full((2, 2, 2, self._people), np.inf)
        scores, decisions = batch.scores_and_decisions
        # An attack may be refused by another check than the threshold.
        rows = np.flatnonzero((decisions >= 0) & np.isfinite(scores) & (batch.kind != ATTACK))
        scores = scores[rows]
        for minima, people in zip(self._minima, (batch.probe, batch.reference), strict=True):
            # One flat index for the decision and the person is quicker than two.
            cells = decisions[rows].astype(np.intp) * self._people + people[rows]
            np.minimum.at(minima[_SCORES].reshape(-1), cells, scores)
            np.minimum.at(minima[_NEGATED_SCORES].reshape(-1), cells, -scores)

    def merge(self, other: Self) -> None:
        """Take in what another thread or worker kept."""
        if other._minima is None:
            return
        self._minima = other._minima.copy() if self._minima is None else np.minimum(self._minima, other._minima)

    def warnings(self, population: Population) -> Iterator[str]:
        """Yield a warning if a threshold for each group accounts for the decisions, and a single threshold does not.

        The groups may be those of the probes or those of the references. If several variables account for the
        decisions, only the one with the fewest groups is named.
        """
        if self._minima is None:
            return
        for name, grouping in sorted(population.groupings.items(), key=lambda item: len(item[1].labels)):
            # `codes` has each person's group, as a position in `labels`. `MISSING` labels those who have no value.
            has_group = np.array([label != MISSING for label in grouping.labels])[grouping.codes]
            groups = grouping.codes[has_group]
            all_in_one_group = np.zeros_like(groups)
            for side_minima in self._minima:
                minima = side_minima[..., has_group]
                if _has_thresholds(minima, groups) and not _has_thresholds(minima, all_in_one_group):
                    yield (
                        "No single threshold accounts for the system's own decisions, and one for each group of "
                        f"{name} does. So the system seems to vary its threshold by group, which is differential "
                        "treatment (7.4.5). If it does, state those thresholds in threshold.by_group."
                    )
                    return


def _has_thresholds(minima: Floats, groups: Ints) -> bool:
    """Return whether in every group the accepted scores are all above the rejected ones, or in every group all below.

    `minima` is indexed by sign, decision and person, and `groups` has each person's group number. An accepted and a
    rejected score may be equal, through rounding.
    """
    lowest_rejected = _group_minima(minima[_SCORES, _REJECTED], groups)
    lowest_accepted = _group_minima(minima[_SCORES, _ACCEPTED], groups)
    highest_rejected = -_group_minima(minima[_NEGATED_SCORES, _REJECTED], groups)
    highest_accepted = -_group_minima(minima[_NEGATED_SCORES, _ACCEPTED], groups)
    return bool((highest_rejected <= lowest_accepted).all() or (highest_accepted <= lowest_rejected).all())


def _group_minima(values: Floats, groups: Ints) -> Floats:
    """Return the least of its people's values for each group."""
    minima = np.full(int(groups.max(initial=0)) + 1, np.inf)
    np.minimum.at(minima, groups, values)
    return minima
