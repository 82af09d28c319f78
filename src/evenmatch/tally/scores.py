"""Histograms and sums of the scores by group, for comparing groups' scores and for accuracy at any threshold.

The mated and the non-mated scores are the two *classes*. Each class is counted on many *fine* bins, which give its
distribution. People are also divided at random into *folds*, and each fold's scores are counted again on a few *coarse*
bins. The differences between the folds give the distribution's uncertainty. A `Scale` is a set of fine and coarse
edges. A *centred* score is a score minus the scale's `centre`.

Demographic variables are counted in *packs* of several at once (see `profiles.py`). A person's *profile* is their
combination of groups in a pack's variables, and `pack.codes` holds each subject's. The *kind* of a pair says what
groups its two people share, and its *pattern* says only on which variables they agree. The kind of a mated trial is its
subject's profile. A group's histogram is the sum over its kinds.

Trials arrive as `Chunk`s, which tell the two classes apart, or as a `Block`, which is a matrix of non-mated scores.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np

from evenmatch._arrays import Bools, Floats, Ints
from evenmatch.read.trials.model import Block, Trials
from evenmatch.tally.batches import Chunk
from evenmatch.tally.counters import LevelCounter
from evenmatch.tally.kernel import FOLDS
from evenmatch.tally.profiles import index_of_pack
from evenmatch.tally.request import TallyLayout, TallyPart
from evenmatch.tally.scales import Scale, Scales
from evenmatch.tally.score_tables import Binning, PackTables

_LARGEST_SUMMED = 1e70
"""The largest score whose sums are usable. A regression takes fourth powers of the scores."""
_MANY_PACKS = 4
"""So many packs' tables outgrow the processor's cache, and it pays to sort the trials before they are counted."""


class Steps(NamedTuple):
    """The thresholds of a sweep, and the tables in which `GridErrors` wants each person's false matches at them."""

    thresholds: Floats
    counters: Sequence[LevelCounter]
    """One for each pack of variables."""


@dataclass(frozen=True)
class GroupHistogram:
    """One group's scores of one class."""

    counts: Ints
    """The number of scores in each fine bin."""
    excess: Floats
    """For each fine bin, the sum of how far its scores lie above its lower edge."""
    folds: Ints
    """Counts by fold (rows) and coarse bin (columns). A non-mated trial counts for both of its people."""


class ScoreClassTally:
    """A tally of the mated scores, or of the non-mated ones.

    They are counted on the `shared` scale. `scale` holds the class's own edges, which are among the shared ones.
    """

    def __init__(
        self, layout: TallyLayout, scale: Scale, shared: Scale, mated: bool, steps: Steps | None = None
    ) -> None:
        self.scale = scale
        self.shared = shared
        self.mated = mated
        self.lowest = np.inf
        """The lowest score so far. Like `highest`, it is infinite until there is a score."""
        self.highest = -np.inf
        self._packs = layout.packs
        self._binning = Binning(shared, scale, steps=np.empty(0) if steps is None else steps.thresholds)
        self._tables = [
            PackTables(
                pack, self._binning, mated, layout.rows, step_counts=None if steps is None else steps.counters[index]
            )
            for index, pack in enumerate(layout.packs)
        ]

    def add(self, trials: Trials, keep: Bools | None = None) -> None:
        """Count the trials that `keep` marks, or all of them. They are of this class, and have a score."""
        if keep is None:
            keep = np.ones(len(trials), np.bool_)
        if not keep.any():
            return
        if len(self._tables) >= _MANY_PACKS:
            trials, keep = self._in_order_of_bins(trials, keep)
        for tables in self._tables:
            lowest, highest = tables.add_rows(trials, keep)
            self._note_range(lowest, highest)

    def add_block(self, block: Block) -> None:
        """Count a matrix of non-mated scores."""
        self._note_range(float(block.score.min()), float(block.score.max()))
        for tables in self._tables:
            tables.add_block(block)

    def merge(self, other: Self) -> None:
        """Take in what another tally on the same scales has counted."""
        if other.lowest > other.highest:
            return  # It has no scores.
        for tables, other_tables in zip(self._tables, other._tables, strict=True):
            tables.merge(other_tables)
        self._note_range(other.lowest, other.highest)

    def _in_order_of_bins(self, trials: Trials, keep: Bools) -> tuple[Trials, Bools]:
        """Return some trials and their marks roughly sorted by score. Each table is then filled from end to end."""
        bins = self._binning.finder.bins_of(trials.score)
        order = np.argsort(bins.astype(np.uint16), kind="stable")  # NumPy sorts such short integers in linear time.
        people = trials.probe.take(order), trials.reference.take(order)
        return Trials(*people, trials.score.take(order), trials.kind.take(order)), keep.take(order)

    def _note_range(self, lowest: float, highest: float) -> None:
        self.lowest = min(self.lowest, lowest)
        self.highest = max(self.highest, highest)

    @property
    def summable(self) -> bool:
        """False if the scores are so large, or so close together, that floats cannot hold their sums of squares."""
        lowest = float(self.lowest)
        highest = float(self.highest)
        too_close = 0 < highest - lowest < 1 / _LARGEST_SUMMED
        return max(-lowest, highest) < _LARGEST_SUMMED and not too_close

    def totals(self, subjects: Ints, variable: str | None = None) -> Floats:
        """Return, for each of `subjects`, the sum of the centred scores of their trials.

        Given a `variable`, a non-mated trial counts only if both its people are in the same group of that variable.
        """
        index = index_of_pack(self._packs, variable)
        sums = self._tables[index].subject_sums[subjects]
        if self.mated:
            return np.asarray(sums[:, 0])
        return np.asarray(sums @ self._packs[index].kinds.agreeing(variable))

    def squares(self, variable: str | None, group_count: int) -> Floats:
        """Return the sum of the squares of the centred scores for each group of `variable`, or for everyone."""
        index = index_of_pack(self._packs, variable)
        pack, squares = self._packs[index], self._tables[index].squares.sum(axis=1)
        if variable is None:
            return np.array([squares.sum()])
        # A kind of pair whose people are in different groups has the group -1.
        group_of_kind = pack.groups[variable] if self.mated else pack.kinds.groups[variable]
        return np.bincount(group_of_kind + 1, squares, group_count + 1)[1:].astype(np.float64)

    def by_fold(self, subjects: Ints, amounts: Ints, variable: str | None) -> Ints:
        """Return, for each fold, the sum of `amounts` over its people. `amounts[i]` belongs to `subjects[i]`."""
        fold_of_subject = self._packs[index_of_pack(self._packs, variable)].folds
        return np.bincount(fold_of_subject[subjects], amounts, FOLDS).astype(np.int64)

    def on_shared_edges(self, variable: str | None, group: int = 0) -> GroupHistogram:
        """Return the histogram of one group of `variable`, or of all the trials if `variable` is None.

        The bins are those of `shared`. A non-mated trial is in a group's histogram if both its people are in the group.
        """
        index = index_of_pack(self._packs, variable)
        pack = self._packs[index]
        tables = self._tables[index]
        # Select the kinds that make up the histogram.
        if variable is None:
            kinds = np.arange(len(tables.squares))
        elif self.mated:
            kinds = np.flatnonzero(pack.groups[variable] == group)
        else:
            kinds = np.flatnonzero(pack.kinds.groups[variable] == group)

        counts, excess = _sum_of_rows(tables.histograms, kinds).T
        fold_counts = tables.fold_counts.counts().reshape(len(tables.squares), -1, FOLDS)
        by_bin_and_fold = _sum_of_rows(fold_counts, kinds)
        return GroupHistogram(counts.astype(np.int64), excess, by_bin_and_fold.T)


def _sum_of_rows(table: Ints | Floats, rows: Ints) -> Any:
    """Return the sum of some rows of a table, in 64 bits. They are added one by one, which spares a copy of them."""
    total = np.zeros(table.shape[1:], np.promote_types(table.dtype, np.int64))
    for row in rows.tolist():
        total += table[row]
    return total


class ScoreTally(TallyPart):
    """A tally of both classes of scores."""

    floor = math.inf
    """An infinite floor asks not to be given a block's trials through `add`, since `add_batch` counts them."""

    def __init__(self, layout: TallyLayout, scales: Scales, steps: Steps | None = None) -> None:
        """Start with no scores. Each threshold of `steps` must be an edge of the non-mated scale."""
        self.scales = scales
        mated_counted_on = scales.mated if scales.apart else scales.shared
        non_mated_counted_on = scales.non_mated if scales.apart else scales.shared
        self.mated = ScoreClassTally(layout, scales.mated, mated_counted_on, mated=True)
        self.non_mated = ScoreClassTally(layout, scales.non_mated, non_mated_counted_on, mated=False, steps=steps)

    def add_batch(self, batch: Trials | Block) -> None:
        """Count a block as a whole. All other trials come through `add`."""
        if isinstance(batch, Block) and len(batch) and not self.scales.only_mated:
            self.non_mated.add_block(batch)

    def add(self, chunk: Chunk) -> None:
        self.mated.add(chunk.mated)
        if not self.scales.only_mated:
            self.non_mated.add(chunk.rows, keep=chunk.is_non_mated)

    def merge(self, other: Self) -> None:
        self.mated.merge(other.mated)
        self.non_mated.merge(other.non_mated)
