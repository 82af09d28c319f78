"""What it takes to notice scores that were misread: the wrong way round, or with a code for failure among them."""

from typing import Self

import numpy as np

from evenmatch._arrays import Floats


class Sanity:
    def __init__(self) -> None:
        self._counts, self._sums = np.zeros(2), np.zeros(2)
        """Of non-mated and of mated scores."""
        self.ends: Floats = np.empty(0)
        """The two lowest and the two highest distinct scores, ascending."""

    @np.errstate(over="ignore", invalid="ignore")
    def add(self, score: Floats, mated: bool) -> None:
        self._counts[int(mated)] += len(score)
        self._sums[int(mated)] += score.sum()
        if len(self.ends) == 4:
            if score.min(initial=np.inf) >= self.ends[1] and score.max(initial=-np.inf) <= self.ends[2]:
                return
            score = score[(score < self.ends[1]) | (score > self.ends[2])]
        self._widen(score)

    @np.errstate(over="ignore", invalid="ignore")
    def merge(self, other: Self) -> None:
        self._counts += other._counts
        self._sums += other._sums
        self._widen(other.ends)

    @property
    def reversed(self) -> bool:
        """Whether mated scores may be lower on average than non-mated ones."""
        if not self._counts.all():
            return False
        non_mated, mated = self._sums / self._counts
        # A sum that overflowed rules nothing out.
        return not np.isfinite(self._sums).all() or bool(mated < non_mated)

    def _widen(self, scores: Floats) -> None:
        distinct = np.unique(np.concatenate((self.ends, scores)))
        self.ends = np.delete(distinct, slice(2, -2))
