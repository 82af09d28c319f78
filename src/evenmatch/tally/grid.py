"""Counting each person's errors at every threshold of a grid, for tables of error rates against the threshold.

A trial matches if its score reaches the threshold, so a higher threshold is *stricter* and a lower one *looser*. Trials
arrive in `Chunk`s, which tell mated trials, non-mated ones and presentation attacks apart, or as a `Block`, which is a
matrix of non-mated scores.

Demographic variables are counted in *packs* of several at once. The *pattern* of a pair of people says on which of a
pack's variables they agree, such as "same sex, different sites" (see `profiles.py`). A `LevelCounter` counts integer
keys, which here are the cells of a flattened table. It is *dense* if it is an array, and otherwise lists the keys that
occur.
"""

import math
from typing import Self

import numpy as np

from evenmatch._arrays import Floats, Ints
from evenmatch.read.trials.model import Block, Trials
from evenmatch.tally.batches import Chunk
from evenmatch.tally.counters import LevelCounter
from evenmatch.tally.profiles import index_of_pack
from evenmatch.tally.request import TallyLayout, TallyPart
from evenmatch.tally.scales import BinFinder, Scales
from evenmatch.tally.scores import ScoreTally, Steps


class GridErrors(TallyPart):
    """A tally of each person's errors at each of some ascending thresholds, which are the grid's *steps*.

    A trial is counted at one step only. A mated trial is counted at the loosest threshold that it fails to reach, and
    it is an error at every stricter one too. Any other trial is counted at the strictest threshold that it reaches,
    and it is an error at every looser one too. Running sums along the grid therefore give the errors at each step.

    The counters are flattened tables of step by subject. The step comes first because most trials fall at a few steps.
    Non-mated trials have a further axis between those two: the pattern of variables on which the two people agree.
    """

    floor = math.inf  # It takes a block whole.

    def __init__(self, layout: TallyLayout, thresholds: Floats, scales: Scales | None = None) -> None:
        """Start with no errors. Given `scales`, with an edge at each threshold, count those histograms too."""
        self.thresholds = thresholds
        self._packs = layout.packs
        self._subjects = layout.subjects
        self._bin_finder = BinFinder(thresholds, usual_scores=thresholds)
        """Its `bins_of` says how many of the thresholds each score reaches."""

        cells = layout.subjects * len(thresholds)
        dense_cells = layout.dense_cells()  # The most cells that a counter may have and still be dense.
        self._mated = LevelCounter(cells, dense_cells)
        self._attacks = LevelCounter(cells, dense_cells=0)  # Never dense.
        self._non_mated = [LevelCounter(cells * pack.kinds.pattern_count, dense_cells) for pack in layout.packs]
        steps = Steps(thresholds, self._non_mated)
        self.histograms = ScoreTally(layout, scales or Scales.of_thresholds(thresholds), steps)
        """The tally that finds each non-mated score's bin, and so also fills `_non_mated`."""

    def add_batch(self, batch: Trials | Block) -> None:
        """Count a block as a whole. All other trials come through `add`."""
        self.histograms.add_batch(batch)

    def add(self, chunk: Chunk) -> None:
        """Count the trials that are errors at any of the thresholds."""
        self.histograms.add(chunk)
        mated = chunk.mated.where(chunk.mated.score < self.thresholds[-1])
        self._mated.add(self._bin_finder.bins_of(mated.score) * np.int64(self._subjects) + mated.probe)
        attacks = chunk.attacks.where(chunk.attacks.score >= self.thresholds[0])
        last_steps = self._bin_finder.bins_of(attacks.score) - np.int64(1)
        self._attacks.add(last_steps * self._subjects + attacks.probe)

    def merge(self, other: Self) -> None:
        self.histograms.merge(other.histograms)
        self._mated.merge(other._mated)
        self._attacks.merge(other._attacks)
        for counter, other_counter in zip(self._non_mated, other._non_mated, strict=True):
            counter.merge(other_counter)

    def false_non_matches(self) -> Ints:
        """Return the mated trials that fail to match, with a row for each subject and a column for each threshold."""
        return self._by_step_and_subject(*self._mated.items()).cumsum(axis=0).T

    def attacks_matched(self) -> Ints:
        """Return the attacks that match, with a row for each subject and a column for each threshold."""
        return _matches_at_each_step(self._by_step_and_subject(*self._attacks.items()))

    def false_matches(self, variable: str | None) -> Ints:
        """Return the false matches, with a row for each subject and a column for each threshold.

        Given a variable, only trials between two people of the same group count. Each counts for both of its people.
        """
        index = index_of_pack(self._packs, variable)
        pair_kinds = self._packs[index].kinds
        counter = self._non_mated[index]
        # For each pattern, whether its two people are in the same group. All True if there is no variable.
        same_group = pair_kinds.agreeing(variable)
        if counter.dense is not None:
            by_pattern = counter.dense.counts().reshape(len(self.thresholds), -1, self._subjects)
            by_step = np.zeros((len(self.thresholds), self._subjects), np.int64)
            # A step at a time, so that the sums stay in the processor's cache.
            for sums, counts_by_pattern in zip(by_step, by_pattern, strict=True):
                counts_by_pattern[same_group].sum(axis=0, dtype=np.int64, out=sums)
            return _matches_at_each_step(by_step)
        keys, counts = counter.items()
        steps_and_patterns, subjects = np.divmod(keys, self._subjects)
        steps, patterns = np.divmod(steps_and_patterns, pair_kinds.pattern_count)
        wanted = same_group[patterns]
        cells = steps * self._subjects + subjects
        return _matches_at_each_step(self._by_step_and_subject(cells[wanted], counts[wanted]))

    def _by_step_and_subject(self, keys: Ints, counts: Ints) -> Ints:
        """Return counts with the keys `step * subjects + subject` as a table with a row for each step."""
        table = np.zeros(len(self.thresholds) * self._subjects, np.int64)
        np.add.at(table, keys, counts)
        return table.reshape(-1, self._subjects)


def _matches_at_each_step(by_strictest_step: Ints) -> Ints:
    """Turn counts of trials by the strictest step that they reach into counts of the matches at each step.

    The argument has a row for each step and a column for each subject, and is overwritten. The result is transposed,
    with a row for each subject.
    """
    for step in reversed(range(len(by_strictest_step) - 1)):
        by_strictest_step[step] += by_strictest_step[step + 1]
    return by_strictest_step.T
