"""The exact threshold for a target error rate (6.3): an observed score, never interpolated, never splitting ties."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from fractions import Fraction
from functools import partial
from typing import Any, Self

import numpy as np

from evenmatch._arrays import Floats, Ints
from evenmatch.read.trials.model import Source
from evenmatch.tally.counters import SparseCounter
from evenmatch.tally.runner import Runner

MAX_DISTINCT_SCORES = 2_000_000
_BITS = 20
_LOWEST, _HIGHEST = -(1 << 63), (1 << 63) - 1


@dataclass(frozen=True)
class Cut:
    value: float
    resolved: bool = True
    """False if even the strictest score is too loose, and `value` is the next float past it."""


def allowed_errors(target: float, trials: int) -> int:
    """The most errors within a target, taken as the decimal that was written: 0.29 of 100 is 29."""
    return math.floor(Fraction(repr(target)) * trials)


def cut(scores: Floats, allowed: int, counts: Ints | None = None, next_above: float = math.inf) -> Cut:
    """The loosest score that at most `allowed` of the scores reach. There must be more scores than that.

    With `counts`, the scores are distinct and ascending. `next_above` is the lowest score beyond those given.
    """
    if counts is None:
        too_loose = np.partition(scores, len(scores) - allowed - 1)[len(scores) - allowed - 1]
    else:
        too_loose = scores[::-1][np.searchsorted(np.cumsum(counts[::-1]), allowed, side="right")]
    value = float(scores[scores > too_loose].min(initial=next_above))
    return Cut(value + 0.0) if value < math.inf else Cut(math.nextafter(float(too_loose), math.inf), resolved=False)


def select(runner: Runner, source: Source[Any], scores_of: Callable[[Any], Floats], target: float) -> Cut | None:
    """The threshold, whatever the size and order of the source, in as many passes as it takes (at most four).

    `scores_of` gives a batch's scores in the pool, with -inf for a trial that never matches. None if none can match.
    """
    low, high = _LOWEST, _HIGHEST
    while True:
        window = runner.fold(source, partial(_Window, scores_of, low, high), "Finding the threshold")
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

    def __init__(self, scores_of: Callable[[Any], Floats], low: int, high: int) -> None:
        self._scores_of, self._low, self._high = scores_of, low, high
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
            self.distinct = self.distinct if len(self.distinct) <= MAX_DISTINCT_SCORES else None

    def merge(self, other: Self) -> None:
        self.counts += other.counts
        self.trials += other.trials
        self.above += other.above
        self.next_above = min(self.next_above, other.next_above)
        if self.distinct is None or other.distinct is None:
            self.distinct = None
        else:
            self.distinct.merge(other.distinct)


def _keys(scores: Floats) -> Ints:
    """Integers in the order of the scores. Adding 0 turns -0.0 into 0.0."""
    bits = (scores + 0.0).view(np.int64)
    return bits ^ ((bits >> 63) & _HIGHEST)


def _scores(keys: Ints) -> Floats:
    return (keys ^ ((keys >> 63) & _HIGHEST)).view(np.float64)
