"""Finding a target threshold in the same pass that counts the errors.

Outside a band of scores that should hold the threshold, every trial's decision is known. Only the trials inside wait.
"""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from evenmatch._arrays import Bools, Floats, Ints
from evenmatch.read.trials.model import Block, Trials
from evenmatch.tally.batches import chunks, concatenated
from evenmatch.tally.threshold import Cut, allowed_errors, cut

MAX_WAITING = 6_000_000


@dataclass(frozen=True)
class Pool:
    """The non-mated trials that a target is met on."""

    count_failures: bool
    groups: Ints | None = None
    """Each subject's group, if only pairs within a group count."""

    def holds(self, trials: Trials) -> Bools:
        held = ~trials.mated
        if not self.count_failures:
            held &= ~np.isnan(trials.score)
        if self.groups is not None:
            held &= self.groups[trials.probe] == self.groups[trials.reference]
        return held

    def size(self, batch: Trials | Block) -> int:
        if isinstance(batch, Trials):
            return int(np.count_nonzero(self.holds(batch)))
        if self.groups is None:
            return len(batch)
        width = int(self.groups.max()) + 1
        probe, reference = (np.bincount(self.groups[side], minlength=width) for side in (batch.probe, batch.reference))
        return int(probe @ reference)

    def scores(self, batch: Trials | Block) -> Floats:
        scores = np.concatenate([np.empty(0), *(trials.score[self.holds(trials)] for trials in chunks(batch))])
        return np.where(np.isnan(scores), -np.inf, scores)


@dataclass(frozen=True)
class Band:
    """The scores from `low` up to, and without, `high`."""

    low: float
    high: float
    target: float
    pool: Pool

    @classmethod
    def around(cls, sample: Floats, target: float, pool: Pool, rows: int | None) -> "Band | None":
        """A band for a sample of the pool's scores, ascending. None if ties would fill it past its limit."""
        if not len(sample):
            return cls(-math.inf, math.inf, target, pool)
        expected, scale = target * len(sample), max(1.0, (rows or 0) / len(sample))
        # As wide as chance demands, and up to a factor of 3 where there is room, since a sample may lean.
        chance = 6 * math.sqrt(expected) + 12
        room = MAX_WAITING / 6 / scale
        loosest = math.ceil(expected + max(chance, min(2 * expected, room)))
        strictest = math.floor(expected - max(chance, min(2 * expected / 3, room)))
        low = float(sample[-loosest]) if loosest < len(sample) else -math.inf
        stricter = sample[sample > sample[-strictest]] if strictest > 0 else sample[:0]
        high = float(stricter[0]) if len(stricter) else math.inf
        inside = int(np.searchsorted(sample, high) - np.searchsorted(sample, low))
        return cls(low, high, target, pool) if inside * scale <= MAX_WAITING else None


class Waiting:
    """The trials inside a band, and what the threshold needs to know of those outside it."""

    def __init__(self, band: Band) -> None:
        self.band = band
        self.trials = self._above = self._rows = 0
        self._next_above = math.inf
        self._inside: list[Trials] = []

    @property
    def overflowed(self) -> bool:
        return self._rows > MAX_WAITING

    def add(self, high: Trials, pool_size: int) -> None:
        """Take the trials of a batch that reach the band, and the size of the pool in the whole batch."""
        above = high.score >= self.band.high
        scores = high.score[above & self.band.pool.holds(high)]
        self._note(pool_size, len(scores), float(scores.min(initial=math.inf)), [high.where(~above)])

    def merge(self, other: Self) -> None:
        self._rows += other._rows if other.overflowed else 0
        self._note(other.trials, other._above, other._next_above, other._inside)

    def settle(self) -> tuple[Cut, Trials] | None:
        """The threshold and the trials that waited for it, or None if the band missed it."""
        inside = concatenated(self._inside)
        scores = inside.score[self.band.pool.holds(inside)]
        allowed = allowed_errors(self.band.target, self.trials) - self._above
        if self.overflowed or not 0 <= allowed < len(scores):
            return None
        return cut(scores, allowed, next_above=self._next_above), inside

    def _note(self, trials: int, above: int, next_above: float, inside: list[Trials]) -> None:
        self.trials += trials
        self._above += above
        self._next_above = min(self._next_above, next_above)
        self._rows += sum(map(len, inside))
        self._inside += inside
        if self.overflowed:
            self._inside = []
