"""The trials that a threshold of interest could make errors, kept so that later questions need no further pass."""

import math
from dataclasses import dataclass, replace
from typing import Self

from evenmatch.read.trials.model import Block, Trials
from evenmatch.tally.batches import Chunk, concatenated
from evenmatch.tally.pilot import Pilot
from evenmatch.tally.pool import Pool
from evenmatch.tally.request import Layout, Part
from evenmatch.tally.threshold import Cut, allowed_errors, cut


@dataclass(frozen=True)
class Span:
    """Non-mated trials and attacks are kept from `floor` up to `top`, and mated trials below `ceiling`."""

    floor: float
    ceiling: float
    top: float = math.inf
    """Finite only where a target allows too many false matches to keep. The span then serves to find the threshold."""

    @classmethod
    def around(cls, pilot: Pilot, target: float, layout: Layout) -> "Span":
        """One that should hold the threshold for a target."""
        sample = pilot.pool
        if not len(sample):
            return cls(-math.inf, math.inf)
        expected = target * len(sample)
        room = layout.limits.tail_rows / max(1.0, layout.rows / len(sample))
        # As wide as chance demands, and up to a factor of 3 where there is room, since a sample may lean.
        chance = 6 * math.sqrt(expected) + 12
        loosest = math.ceil(expected + max(chance, min(2 * expected, room / 6)))
        strictest = math.floor(expected - max(chance, min(2 * expected / 3, room / 6)))
        floor = float(sample[-loosest]) if loosest < len(sample) else -math.inf
        stricter = sample[sample > sample[-strictest]] if strictest > 0 else sample[:0]
        high = float(stricter[0]) if len(stricter) else math.inf
        return cls(floor, high) if loosest < 0.8 * room else cls(floor, -math.inf, high)

    def widened(self, pilot: Pilot, floor: float, ceiling: float, rows: float, layout: Layout) -> "Span":
        """Out to these scores, as far as it then keeps no more than about so many trials of each kind."""
        if self.top < math.inf:
            return self
        non_mated, mated = pilot.non_mated, pilot.mated
        if (most := int(len(non_mated) * rows / max(1, layout.rows))) < len(non_mated):
            floor = max(floor, math.nextafter(float(non_mated[-1 - most]), math.inf))
        if (most := int(len(mated) * rows / max(1.0, layout.rows * pilot.mated_share))) < len(mated):
            ceiling = min(ceiling, float(mated[most]))
        return replace(self, floor=min(self.floor, floor), ceiling=max(self.ceiling, ceiling))


class Tail(Part):
    def __init__(self, layout: Layout, span: Span, pool: Pool | None) -> None:
        """Given a pool, it also keeps what a target needs to know of the trials outside the span."""
        self.span, self._pool, self._most, self.floor = span, pool, layout.limits.tail_rows, span.floor
        self._batches: tuple[list[Trials], list[Trials]] = [], []
        """Those that may match wrongly, and the mated ones."""
        self._rows = [0, 0]
        self._pool_size = self._above = 0
        self._next_above = math.inf

    def add_batch(self, batch: Trials | Block) -> None:
        if self._pool is not None:
            self._pool_size += self._pool.size(batch)

    def add(self, chunk: Chunk) -> None:
        for trials in filter(len, (chunk.non_mated, chunk.attacks)):
            high = trials.where(trials.score >= self.span.floor)
            if self._pool is not None and (above := high.score >= self.span.top).any():
                scores = high.score[above & self._pool.holds(high)]
                self._above += len(scores)
                self._next_above, high = float(scores.min(initial=self._next_above)), high.where(~above)
            self._keep(0, [high], len(high))
        low = chunk.mated.where(chunk.mated.score < self.span.ceiling)
        self._keep(1, [low], len(low))

    def merge(self, other: Self) -> None:
        for side in range(2):
            self._keep(side, other._batches[side], other._rows[side])
        self._pool_size += other._pool_size
        self._above += other._above
        self._next_above = min(self._next_above, other._next_above)

    @property
    def lowest(self) -> float:
        """Every non-mated trial that reaches this score was kept."""
        return self.span.floor if self._rows[0] <= self._most and self.span.top == math.inf else math.inf

    def covers(self, loosest: float, strictest: float) -> bool:
        """Whether it holds every error at any threshold from the one to the other."""
        return self.lowest <= loosest and strictest <= self.span.ceiling and max(self._rows) <= self._most

    def trials(self) -> list[Trials]:
        """The non-mated trials with the attacks, and the mated trials."""
        for batches in self._batches:
            batches[:] = batches if len(batches) == 1 else [concatenated(batches)]
        return [batches[0] for batches in self._batches]

    def threshold(self, target: float) -> Cut | None:
        """None if the span missed it."""
        assert self._pool is not None
        high = self.trials()[0]
        scores = high.score[self._pool.holds(high)]
        allowed = allowed_errors(target, self._pool_size) - self._above
        return cut(scores, allowed, next_above=self._next_above) if 0 <= allowed < len(scores) else None

    def _keep(self, side: int, batches: list[Trials], rows: int) -> None:
        # Past the limit none are kept, so that the outcome does not depend on their order.
        self._rows[side] += rows
        if self._rows[side] > self._most:
            self._batches[side].clear()
        elif rows:
            self._batches[side].extend(batches)
