"""Noticing scores that were misread: distances taken for similarities, or a code for failure taken for a score."""

from typing import Self

import numpy as np

from evenmatch._arrays import Floats

_NON_MATED, _MATED = range(2)


class ScoreCheck:
    """Keeps the mean mated score, the mean non-mated score and the extreme scores, as batches are added."""

    def __init__(self) -> None:
        self._counts = np.zeros(2)
        self._sums = np.zeros(2)
        self.extreme_scores: Floats = np.empty(0)
        """The two lowest and the two highest distinct scores, ascending. If a number such as -999 stands for a failed
        comparison, it shows here as an extreme that lies far from the next score."""

    @np.errstate(over="ignore", invalid="ignore")
    def add(self, scores: Floats, mated: bool) -> None:
        """Count some scores, which are all mated or all non-mated."""
        index = _MATED if mated else _NON_MATED
        self._counts[index] += len(scores)
        self._sums[index] += scores.sum()
        if len(self.extreme_scores) == 4:
            _, second_lowest, second_highest, _ = self.extreme_scores
            if scores.min(initial=np.inf) >= second_lowest and scores.max(initial=-np.inf) <= second_highest:
                return
            scores = scores[(scores < second_lowest) | (scores > second_highest)]
        self._update_ends(scores)

    @np.errstate(over="ignore", invalid="ignore")
    def merge(self, other: Self) -> None:
        """Take in what another tally has counted."""
        self._counts += other._counts
        self._sums += other._sums
        self._update_ends(other.extreme_scores)

    @property
    def reversed(self) -> bool:
        """Whether the mean mated score is below the mean non-mated score, as it is for distances.

        It is False if either kind of score is lacking, and True if a sum overflowed, since the means are then unknown.
        """
        if not self._counts.all():
            return False
        if not np.isfinite(self._sums).all():
            return True
        means = self._sums / self._counts
        return bool(means[_MATED] < means[_NON_MATED])

    def _update_ends(self, scores: Floats) -> None:
        """Make `extreme_scores` the two lowest and the two highest distinct values among itself and these scores."""
        distinct = np.unique(np.concatenate((self.extreme_scores, scores)))
        self.extreme_scores = np.delete(distinct, slice(2, -2))
