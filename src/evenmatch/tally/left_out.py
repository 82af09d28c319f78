"""Counting the non-mated trials in which some chosen people took part, so that they can be left out of a rate.

This is needed only where the pairs of people were too many to list. A `Block` is a matrix of non-mated scores, and a
`Chunk` lists trials one by one.
"""

import math
from typing import Self

from evenmatch._arrays import Bools
from evenmatch.read.trials.model import NON_MATED, Block, Trials
from evenmatch.tally.batches import Chunk
from evenmatch.tally.people import PairCounts
from evenmatch.tally.request import TallyLayout, TallyPart


class TrialsOfSome(TallyPart):
    """A tally of the non-mated trials that have a chosen person on either side."""

    floor = math.inf

    def __init__(self, layout: TallyLayout, is_chosen: Bools) -> None:
        """Start with no trials. `is_chosen` is indexed by subject number."""
        self._is_chosen = is_chosen
        self._count_failures = layout.count_failures
        self.pairs = PairCounts(layout, layout.packs, by_level=False, only_errors=False)

    def add_batch(self, batch: Trials | Block) -> None:
        """Count the rows of a block's chosen probes, and then the rest of the columns of its chosen references."""
        if not isinstance(batch, Block):
            return
        chosen_probes, chosen_references = self._is_chosen[batch.probe], self._is_chosen[batch.reference]
        parts = (
            Block(batch.probe[chosen_probes], batch.reference, batch.score[chosen_probes]),
            Block(
                batch.probe[~chosen_probes],
                batch.reference[chosen_references],
                batch.score[:, chosen_references][~chosen_probes],
            ),
        )
        for part in parts:
            if len(part):
                self.pairs.add_block(part)

    def add(self, chunk: Chunk) -> None:
        """Count the trials of a chunk. Those without a score count only if failures count as non-matches."""
        self._add_pairs(chunk.non_mated)
        if self._count_failures and len(chunk.failed):
            self._add_pairs(chunk.failed.where(chunk.failed.kind == NON_MATED))

    def merge(self, other: Self) -> None:
        """Add another tally's counts."""
        self.pairs.merge(other.pairs)

    def _add_pairs(self, trials: Trials) -> None:
        """Count those of some non-mated trials that have a chosen person."""
        self.pairs.add(trials, keep=self._is_chosen.take(trials.probe) | self._is_chosen.take(trials.reference))
