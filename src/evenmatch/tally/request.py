"""One pass over 1:1 trials, and the tallies that it fills.

A *pass* reads all the trials once, in batches. A *tally* counts batches, and can merge in the counts that another
thread made. The tally of a pass is made up of several `TallyPart`s, each of which counts one thing, such as errors or
histograms.

A batch is either `Trials`, with a row for each trial, or a `Block`, which is a matrix of non-mated scores. Every batch
is cut once into `Chunk`s, which list the trials and tell their kinds apart, and every part is given the same chunks.

A `VariablePack` is some demographic variables that are counted together. A person's *profile* is their combination of
groups in those variables, and a pair's *pattern* says on which of them its two people agree (see `profiles.py`).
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
"""About how many counts a person has for each pattern. Most are their errors at each of some 30 thresholds."""
_ALWAYS_DENSE_CELLS = 1 << 20
"""An array of this size is cheap however few the trials are."""
_DENSE_CELLS_PER_TRIAL = 4
"""A larger array is worth using as long as it has at most this many cells for each trial that is counted in it."""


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
        for pack in self.packs:
            # A person has a count for each profile of partner, once as the probe and once as the reference.
            cells_per_subject = 2 * pack.count + _CELLS_PER_PATTERN * pack.kinds.pattern_count
            total += _BYTES_PER_CELL * min(self.subjects * cells_per_subject, 2 * self.dense_cells())
        return total

    def dense_cells(self, share: float = 1.0) -> int:
        """Return the most cells that a table of counts may have and still be stored as an array.

        `share` is the share of all the trials that the table will count. A larger table would be mostly zeros, and so
        is stored as a list of its cells that are not 0.
        """
        worthwhile = max(_ALWAYS_DENSE_CELLS, int(_DENSE_CELLS_PER_TRIAL * share * self.rows))
        return min(self.limits.dense_cells, worthwhile)


class TallyPart:
    """One thing that a pass counts. What it keeps must not depend on the order or the size of the chunks."""

    floor = -math.inf
    """The lowest score in a block that this part needs to be given through `add`. The chunks of a block may leave out
    trials that score lower. If the floor is plus infinity, the part gets no chunks of a block at all. The chunks of
    `Trials` are always complete."""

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
