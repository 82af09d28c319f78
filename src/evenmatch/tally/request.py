"""One pass over 1:1 trials, and the tallies that it fills.

A pass is asked for several *parts*, each of which counts one thing, such as errors or histograms. Every batch of
trials is cut into chunks once, and every part is given the same chunks.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Self

from evenmatch.read.trials.model import Block, Trials
from evenmatch.tally.batches import Chunk, chunks
from evenmatch.tally.limits import Limits
from evenmatch.tally.profiles import VariablePack

_BYTES_PER_CELL = 4
_CELLS_PER_PATTERN = 34
"""About how many counts a person has for each pattern of agreement with a partner, as along a sweep's thresholds."""
_ALWAYS_DENSE_CELLS = 1 << 20
"""An array of this size is cheap however few the trials are."""
_DENSE_CELLS_PER_TRIAL = 4


@dataclass(frozen=True)
class TallyLayout:
    """What every tally of one system needs to know before it counts."""

    packs: Sequence[VariablePack]
    """The variables, packed so that one count serves several of them."""
    count_failures: bool
    """Whether a failed comparison counts as a non-match. Otherwise it is left out."""
    rows: int
    """About how many trials there are."""
    limits: Limits

    @property
    def subjects(self) -> int:
        """The number of people in the population."""
        return len(self.packs[0].codes)

    @property
    def tally_bytes(self) -> int:
        """About how much memory the tallies of one pass take."""
        total = 0
        for profiles in self.packs:
            cells_per_subject = 2 * profiles.count + _CELLS_PER_PATTERN * profiles.kinds.pattern_count
            total += _BYTES_PER_CELL * min(self.subjects * cells_per_subject, 2 * self.dense_cells())
        return total

    def dense_cells(self, share: float = 1.0) -> int:
        """Return the size of the largest array that is worth using to count this share of the trials.

        A larger counter would be mostly zeros, and so lists only the keys that occur.
        """
        worthwhile = max(_ALWAYS_DENSE_CELLS, int(_DENSE_CELLS_PER_TRIAL * share * self.rows))
        return min(self.limits.dense_cells, worthwhile)


class TallyPart:
    """One thing that a pass counts. What it keeps must not depend on the order or the size of the chunks."""

    floor = -math.inf
    """The lowest score that matters to it. The chunks of a block may leave out trials that score lower, and if it is
    infinite the part gets no chunks of a block at all."""

    def add_batch(self, batch: Trials | Block) -> None:
        """Count what is needed of a whole batch. This is called before the batch's chunks are added."""

    def add(self, chunk: Chunk) -> None:
        """Count one chunk of trials."""

    def merge(self, other: Self) -> None:
        """Add the counts that another thread or worker made."""
        raise NotImplementedError


Request = Sequence[Callable[[], TallyPart]]
"""The functions that make each part, empty. They can be pickled, so that a cluster can call them."""


class PassTally:
    """All the parts that one pass fills, as a single tally."""

    def __init__(self, request: Request) -> None:
        self.parts = [make_part() for make_part in request]

    def add(self, batch: Trials | Block) -> None:
        """Give a batch, and then its chunks, to every part."""
        if isinstance(batch, Block) and batch.score.shape != (len(batch.probe), len(batch.reference)):
            raise IndexError("a block's scores do not fit its subjects")
        for part in self.parts:
            part.add_batch(batch)
        chunk_takers = [part for part in self.parts if part.floor < math.inf or isinstance(batch, Trials)]
        if not chunk_takers:
            return
        for chunk in chunks(batch, min(part.floor for part in chunk_takers)):
            for part in chunk_takers:
                part.add(chunk)

    def merge(self, other: Self) -> None:
        """Add the counts that another thread or worker made."""
        for part, other_part in zip(self.parts, other.parts, strict=True):
            part.merge(other_part)
