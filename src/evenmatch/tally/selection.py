"""Finding the threshold for a target where the kept tail missed it, by narrowing a window of the floats."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any, Self

import numpy as np

from evenmatch._arrays import Floats, Ints
from evenmatch.read.trials.model import Source
from evenmatch.tally.counters import SparseCounter
from evenmatch.tally.runner import Runner
from evenmatch.tally.threshold import Cut, allowed_errors, cut

_BITS = 20
_LOWEST, _HIGHEST = -(1 << 63), (1 << 63) - 1


def select(
    runner: Runner, source: Source[Any], scores_of: Callable[[Any], Floats], target: float, most: int
) -> Cut | None:
    """The threshold, whatever the size and order of the source, in as many passes as it takes (at most four).

    `scores_of` gives a batch's scores in the pool, with -inf for a trial that never matches. None if none can match.
    Up to `most` distinct scores are held.
    """
    low, high = _LOWEST, _HIGHEST
    while True:
        window = runner.fold(source, partial(_Window, scores_of, low, high, most), "Finding the threshold")
        allowed = allowed_errors(target, window.trials) - window.above
        if not window.trials:
            return None
        if window.distinct is not None:
            keys, counts = window.distinct.items()
            found = cut(_scores(keys), allowed, counts, window.next_above)
            return found if found.resolved or keys[-1] > _keys(np.array([-np.inf]))[0] else None
        step = int(np.searchsorted(np.cumsum(window.counts[::-1]), allowed, side="right"))
        low += (len(window.counts) - 1 - step) << window.shift
        high = low + (1 << window.shift) - 1


class _Window:
    """The scores in a range of the floats: as a histogram of their bit patterns, and one by one while they are few."""

    def __init__(self, scores_of: Callable[[Any], Floats], low: int, high: int, most: int) -> None:
        self._scores_of, self._low, self._high, self._most = scores_of, low, high, most
        self.shift = max(0, (high - low).bit_length() - _BITS)
        self.counts = np.zeros(1 << _BITS, np.int64)
        self.distinct: SparseCounter | None = SparseCounter()
        self.trials = self.above = 0
        self.next_above = math.inf

    def add(self, batch: Any) -> None:
        scores = self._scores_of(batch)
        keys = _keys(scores)
        above = keys > self._high
        self.trials += len(keys)
        self.above += int(np.count_nonzero(above))
        self.next_above = float(scores[above].min(initial=self.next_above))
        inside = keys[(keys >= self._low) & ~above]
        np.add.at(self.counts, (inside >> self.shift) - (self._low >> self.shift), 1)
        if self.distinct is not None:
            self.distinct.add(inside)
            self.distinct = self.distinct if len(self.distinct) <= self._most else None

    def merge(self, other: Self) -> None:
        self.counts += other.counts
        self.trials += other.trials
        self.above += other.above
        self.next_above = min(self.next_above, other.next_above)
        if self.distinct is None or other.distinct is None:
            self.distinct = None
        else:
            self.distinct.add(*other.distinct.items())


def _keys(scores: Floats) -> Ints:
    """Integers in the order of the scores. Adding 0 turns -0.0 into 0.0."""
    bits = (scores + 0.0).view(np.int64)
    return bits ^ ((bits >> 63) & _HIGHEST)


def _scores(keys: Ints) -> Floats:
    return (keys ^ ((keys >> 63) & _HIGHEST)).view(np.float64)
