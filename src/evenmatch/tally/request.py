"""One pass: the tallies that it fills, all from the same chunks."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Self

from evenmatch.read.trials.model import Block, Trials
from evenmatch.tally.batches import Chunk, chunks
from evenmatch.tally.limits import Limits
from evenmatch.tally.profiles import Profiles


@dataclass(frozen=True)
class Layout:
    """What every tally of a system needs to know."""

    packs: Sequence[Profiles]
    count_failures: bool
    """Whether a failed comparison is a non-match, or else left out."""
    rows: int
    """About how many trials there are."""
    limits: Limits

    @property
    def subjects(self) -> int:
        return len(self.packs[0].codes)

    @property
    def size(self) -> int:
        """About how many bytes the tallies of one pass take."""
        cells = (self.subjects * (2 * own.count + 34 * own.kinds.pattern_count) for own in self.packs)
        return sum(4 * min(each, 2 * self.dense_cells()) for each in cells)

    def dense_cells(self, share: float = 1.0) -> int:
        """The largest array that is worth sweeping for this share of the trials."""
        return min(self.limits.dense_cells, max(1 << 20, int(4 * share * self.rows)))


class Part:
    """One thing to count. What it keeps must not depend on the order or size of the chunks."""

    floor = -math.inf
    """Chunks may leave out a block's trials that score lower. If it is infinite, no chunk of a block comes."""

    def add_batch(self, batch: Trials | Block) -> None:
        """Called before the batch's chunks."""

    def add(self, chunk: Chunk) -> None:
        pass

    def merge(self, other: Self) -> None:
        raise NotImplementedError


Request = Sequence[Callable[[], Part]]
"""What makes each part, empty. It can be pickled, for a cluster."""


class Pass:
    def __init__(self, request: Request) -> None:
        self.parts = [start() for start in request]

    def add(self, batch: Trials | Block) -> None:
        if isinstance(batch, Block) and batch.score.shape != (len(batch.probe), len(batch.reference)):
            raise IndexError("a block's scores do not fit its subjects")
        for part in self.parts:
            part.add_batch(batch)
        if parts := [part for part in self.parts if part.floor < math.inf or isinstance(batch, Trials)]:
            for chunk in chunks(batch, min(part.floor for part in parts)):
                for part in parts:
                    part.add(chunk)

    def merge(self, other: Self) -> None:
        for own, theirs in zip(self.parts, other.parts, strict=True):
            own.merge(theirs)
