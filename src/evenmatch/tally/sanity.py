"""Noticing scores that were misread, or that are not all there.

Distances may have been taken for similarities, a code for failure may have been taken for a score, and a list may hold
only its matches. A trial that was *decided without a score* has minus infinity if it did not match, and plus infinity
if it did. Such trials are counted here, and kept out of every statistic.
"""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from evenmatch._arrays import Floats

_EXTREMES = 12
"""How many distinct scores are kept at each end."""
_STRIDE = 127


@dataclass
class ScoreSums:
    """What is kept of one class of trials, mated or non-mated."""

    scored: int = 0
    failed: int = 0
    """The comparisons that gave neither a score nor a decision."""
    explained: int = 0
    """Those of the failed ones whose outcome says why. They are counted only for non-mated trials."""
    decided: int = 0
    """The trials that were decided without a score."""
    total: float = 0.0
    squares: float = 0.0
    lowest: float = math.inf

    @property
    def mean(self) -> float:
        """The mean score. There must be one."""
        return self.total / self.scored

    @property
    def sd(self) -> float:
        """Roughly the standard deviation of the scores. It is NaN if their squares overflowed."""
        return math.sqrt(abs(self.squares / self.scored - self.mean * self.mean))

    def merge(self, other: Self) -> None:
        """Take in what another tally has counted."""
        self.scored += other.scored
        self.failed += other.failed
        self.explained += other.explained
        self.decided += other.decided
        self.total += other.total
        self.squares += other.squares
        self.lowest = min(self.lowest, other.lowest)


class ScoreCheck:
    """Keeps the sums of the mated and of the non-mated scores, and the extreme scores, as batches are added."""

    def __init__(self) -> None:
        self.mated = ScoreSums()
        self.non_mated = ScoreSums()
        self.extreme_scores: Floats = np.empty(0)
        """The lowest few and the highest few distinct scores, ascending. If a number such as -999 stands for a failed
        comparison, it shows here as an extreme that lies far from the next score."""

    @np.errstate(over="ignore", invalid="ignore")
    def add(self, scores: Floats, mated: bool) -> None:
        """Count some scores, which are all mated or all non-mated."""
        sums = self.mated if mated else self.non_mated
        lowest, highest = scores.min(initial=np.inf), scores.max(initial=-np.inf)
        if lowest == -np.inf or highest == np.inf:
            real_scores = scores[np.isfinite(scores)]
            sums.decided += len(scores) - len(real_scores)
            self.add(real_scores, mated)
            return
        sums.scored += len(scores)
        sums.total += float(scores.sum())
        sums.squares += float(scores @ scores)
        sums.lowest = min(sums.lowest, float(lowest))
        self._note_extremes(scores, lowest, highest)

    def add_attacks(self, scores: Floats) -> None:
        """Note the extremes of the scores of some presentation attacks, which have no part in the sums."""
        self._note_extremes(scores[np.isfinite(scores)])

    def merge(self, other: Self) -> None:
        """Take in what another tally has counted."""
        self.mated.merge(other.mated)
        self.non_mated.merge(other.non_mated)
        self._note_extremes(other.extreme_scores)

    @property
    def lowest(self) -> float:
        """The lowest score of either class, or infinity if there is none."""
        return min(self.mated.lowest, self.non_mated.lowest)

    @property
    def decided(self) -> int:
        """The number of mated and non-mated trials that were decided without a score."""
        return self.mated.decided + self.non_mated.decided

    @property
    def reversed(self) -> bool:
        """Whether the mean mated score is below the mean non-mated score, as it is for distances.

        It is False if either kind of score is lacking, and True if a sum overflowed, since the means are then unknown.
        """
        if not (self.mated.scored and self.non_mated.scored):
            return False
        if not (math.isfinite(self.mated.total) and math.isfinite(self.non_mated.total)):
            return True
        return self.mated.mean < self.non_mated.mean

    def _note_extremes(self, scores: Floats, lowest: float = -math.inf, highest: float = math.inf) -> None:
        """Make `extreme_scores` the extremes of itself and these scores, which lie from `lowest` to `highest`."""
        if len(self.extreme_scores) == 2 * _EXTREMES:
            inner_low, inner_high = self.extreme_scores[_EXTREMES - 1 : _EXTREMES + 1]
            if lowest >= inner_low and highest <= inner_high:
                return
        if len(scores) > _STRIDE**2:
            # Once the extremes of a few are known, most of the others are ruled out, even if the scores are sorted.
            self._note_extremes(scores[::_STRIDE])
        if len(self.extreme_scores) == 2 * _EXTREMES:
            inner_low, inner_high = self.extreme_scores[_EXTREMES - 1 : _EXTREMES + 1]
            is_outer = (scores < inner_low) | (scores > inner_high)
            # Most scores may be at a bound, which is known already.
            scores = scores[is_outer & (scores != self.extreme_scores[0])]
        distinct = np.union1d(self.extreme_scores, scores)
        self.extreme_scores = np.delete(distinct, slice(_EXTREMES, -_EXTREMES))
