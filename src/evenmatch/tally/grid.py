"""Counting each person's errors at every threshold of a grid, for tables of error rates against the threshold.

A trial matches if its score reaches the threshold, so a higher threshold is *stricter* and a lower one *looser*. Trials
arrive in `Chunk`s, which hold the mated trials, the non-mated ones and the presentation attacks apart.

Demographic variables are counted in *packs* of several at once. The *pattern* of a pair of people says on which of a
pack's variables they agree, such as "same sex, different sites" (see `profiles.py`). A `LevelCounter` counts integer
keys, which here are the cells of a flattened table. It is *dense* if it is an array, and otherwise lists the keys that
occur.
"""

from typing import Self

import numpy as np

from evenmatch._arrays import Floats, Ints
from evenmatch.read.trials.model import Trials
from evenmatch.tally.batches import Chunk, kept_columns
from evenmatch.tally.counters import LevelCounter
from evenmatch.tally.profiles import index_of_pack
from evenmatch.tally.request import TallyLayout, TallyPart
from evenmatch.tally.scores import BinFinder


class GridErrors(TallyPart):
    """A tally of each person's errors at each of some ascending thresholds, which are the grid's *steps*.

    A trial is counted at one step only. A mated trial is counted at the loosest threshold that it fails to reach, and
    it is an error at every stricter one too. Any other trial is counted at the strictest threshold that it reaches,
    and it is an error at every looser one too. Running sums along the grid therefore give the errors at each step.

    The counters are flattened tables of step by subject. The step comes first because most trials fall at a few steps.
    Non-mated trials have a further axis between those two: the pattern of variables on which the two people agree.
    """

    def __init__(self, layout: TallyLayout, thresholds: Floats) -> None:
        self.thresholds = thresholds
        self.floor = float(thresholds[0])
        """A non-mated trial or an attack that scores below this matches at no threshold, and so is not needed."""
        self._packs = layout.packs
        self._subjects = layout.subjects
        self._bin_finder = BinFinder(thresholds, usual_scores=thresholds)
        """Its `bins_of` says how many of the thresholds each score reaches."""

        cells = layout.subjects * len(thresholds)
        dense_cells = layout.dense_cells()  # The most cells that a counter may have and still be dense.
        self._mated = LevelCounter(cells, dense_cells)
        self._attacks = LevelCounter(cells, dense_cells=0)  # Never dense.
        self._non_mated = [LevelCounter(cells * pack.kinds.pattern_count, dense_cells) for pack in layout.packs]

    def add(self, chunk: Chunk) -> None:
        """Count the trials that are errors at any of the thresholds."""
        mated = chunk.mated.where(chunk.mated.score < self.thresholds[-1])
        if len(mated):
            steps = self._bin_finder.bins_of(mated.score)
            self._mated.add(steps * np.int64(self._subjects) + mated.probe)

        if len(chunk.attacks):
            attacked, _, steps = self._matches(chunk.attacks)
            self._attacks.add(steps * self._subjects + attacked)

        probe, reference, steps = self._matches(chunk.non_mated)
        for pack, counter in zip(self._packs, self._non_mated, strict=True):
            # This is (step * pattern_count + pattern) * subjects, worked out in place to save copies.
            offsets = steps * pack.kinds.pattern_count
            offsets += pack.patterns_of(probe, reference)
            offsets *= self._subjects
            counter.add(offsets + probe)
            counter.add(offsets + reference)

    def merge(self, other: Self) -> None:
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

    def _matches(self, trials: Trials) -> tuple[Ints, Ints, Ints]:
        """Return aligned arrays of probe, reference and strictest step reached, for the trials that reach any step."""
        probe, reference, score = kept_columns(trials, trials.score >= self.floor)
        return probe, reference, self._bin_finder.bins_of(score) - np.int64(1)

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
