"""Tallies of the input itself: its rows and samples, signs that it was misread, and who met which conditions.

A *tally* is filled in one reading of the trials. It sees each batch whole (`add_batch`), and then cut into chunks
(`add`), and it can `merge` in the tally of another thread. A batch is either `Trials`, with a row for each trial, or a
`Block`, which is a matrix of non-mated scores. Setting `floor` to infinity spares a tally the chunks of blocks.

A *condition* is a circumstance of a trial, such as its site, and a *level* is one of its values. *Facts* are rows of
`subject`, `fact` and `value`, which say such things as "subject 7 has the probe sample a.jpg".
"""

import math
from collections import Counter
from collections.abc import Sequence
from typing import Self

import numpy as np
import polars as pl

from evenmatch._arrays import Ints
from evenmatch.read.trials.decisions import DecisionBounds
from evenmatch.read.trials.facts import distinct_facts
from evenmatch.read.trials.model import ATTACK, MATED, NON_MATED, Block, Levels, Trials
from evenmatch.read.trials.spot_check import SpotCheck
from evenmatch.tally.batches import Chunk
from evenmatch.tally.counters import LevelCounter
from evenmatch.tally.levels import LevelIndex
from evenmatch.tally.request import TallyLayout, TallyPart
from evenmatch.tally.sanity import ScoreCheck

_MOST_LEVELS = 1_000_000
_LEAST_WAITING_FACTS = 1_000_000
"""Repeated facts are not looked for until more than this many new rows have gathered."""


class InputRecord(TallyPart):
    """A tally of what the report says about a system's input, and of what its checks need."""

    floor = math.inf  # It needs none of a block's trials one by one.

    def __init__(self, subjects: int) -> None:
        self.rows = 0
        """The number of trials that were used."""
        self.set_aside: Counter[str] = Counter()
        """The number of rows that were read but not used, for each reason."""
        self.decisions = DecisionBounds(subjects)
        """For an input with both scores and the system's own decisions, the bounds that they put on its threshold."""
        self.spot_check = SpotCheck()
        """All the trials among a few people, in which to look for repeated rows."""
        self.sanity = ScoreCheck()
        """The mean and the extreme scores, which show distances taken for similarities, and codes taken for scores."""
        self.facts: list[pl.DataFrame] = []
        """The facts on which samples each person gave, in several frames. The same row may be in more than one."""

    def add_batch(self, batch: Trials | Block) -> None:
        """Note the batch's size and, unless it is a block, its rows set aside, decisions, spot check and facts."""
        self.rows += len(batch)
        if isinstance(batch, Trials):
            self.set_aside.update(batch.set_aside)
            self.sanity.non_mated.explained += batch.explained_failures
            self.decisions.add(batch)
            self.spot_check.add(batch.spot_check)
            if batch.facts is not None:
                self._keep_facts([batch.facts])

    def add(self, chunk: Chunk) -> None:
        """Note the means and the extremes of the scores, and count the comparisons that failed."""
        self.sanity.add(chunk.rows.score[chunk.is_non_mated], mated=False)
        self.sanity.add(chunk.mated.score, mated=True)
        self.sanity.add_attacks(chunk.attacks.score)
        self.sanity.mated.failed += int(np.count_nonzero(chunk.failed.kind == MATED))
        self.sanity.non_mated.failed += int(np.count_nonzero(chunk.failed.kind == NON_MATED))

    def merge(self, other: Self) -> None:
        self.rows += other.rows
        self.set_aside.update(other.set_aside)
        self.sanity.merge(other.sanity)
        self.decisions.merge(other.decisions)
        self.spot_check.merge(other.spot_check)
        self._keep_facts(other.facts)

    def _keep_facts(self, frames: list[pl.DataFrame]) -> None:
        """Append more frames of facts. Once the later frames outgrow the first, join all and drop repeated rows."""
        self.facts += frames
        if len(self.facts) < 2:
            return
        waiting_rows = sum(len(frame) for frame in self.facts[1:])
        if waiting_rows > max(len(self.facts[0]), _LEAST_WAITING_FACTS):
            self.facts = [distinct_facts(self.facts)]


class LevelPresence(TallyPart):
    """A tally of which people had a trial at each level of one condition. Attacks do not count."""

    floor = math.inf  # It needs none of a block's trials one by one.

    def __init__(self, layout: TallyLayout, condition: str, by_reference: bool = False) -> None:
        """A trial counts for its probe's subject or, with `by_reference`, for its reference's."""
        self._levels = LevelIndex((condition,))
        self._by_reference = by_reference
        self._counter = LevelCounter(stride=layout.subjects, dense_cells=layout.dense_cells())
        """The number of trials of each level and subject, under the key `level * stride + subject`."""

    @property
    def overflowed(self) -> bool:
        """Whether the condition has too many levels, so that counting was given up."""
        return len(self._levels) > _MOST_LEVELS

    def add_batch(self, batch: Trials | Block) -> None:
        """Note each trial's person and level."""
        if not len(batch) or self.overflowed:
            return
        if isinstance(batch, Trials) and batch.kind.max() == ATTACK:  # No kind of trial has a higher code.
            batch = batch.where(batch.kind != ATTACK)
        (condition,) = self._levels.conditions
        subject = batch.reference if self._by_reference else batch.probe
        if isinstance(batch, Block):
            column = batch.levels_at(np.arange(len(batch.probe))[:, None], np.arange(len(batch.reference)))[condition]
            subject = np.broadcast_to(subject if self._by_reference else subject[:, None], column.codes.shape).ravel()
            column = Levels(column.codes.ravel(), column.labels)
        else:
            column = batch.conditions[condition]
        level = self._levels.of({condition: column})  # Each trial's level, as a number.
        self._counter.make_room(len(self._levels))
        self._counter.add(level * self._counter.stride + subject)

    def merge(self, other: Self) -> None:
        # The two tallies met the levels in different orders, so the other's are given this one's numbers.
        levels = self._levels.number(other._levels.numbers)
        self._counter.make_room(len(self._levels))
        self._counter.merge(other._counter, levels)

    def rows(self) -> tuple[Ints, Ints, Sequence[str | None]]:
        """Return `(subjects, levels, labels)`, which say who had a trial at which level.

        The first two are aligned arrays, with an entry for each subject and level that occur together. A level is a
        position in `labels`, in which None stands for the trials that have no value.
        """
        keys, _ = self._counter.items()
        level, subject = np.divmod(keys, self._counter.stride)
        return subject, level, [label for (label,) in self._levels.numbers]
