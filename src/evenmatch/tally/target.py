"""Meeting a target FMR: which trials it is met on, and a search for its threshold that works for any input.

The *pool* is the set of non-mated trials on which the target is to be met. Usually the threshold is found among the
high scores that were kept from the first *pass*, or reading of all the trials (`tail.py`). The search here is for when
it is not. It narrows a window of scores, pass by pass, until the distinct scores in the window are few enough to hold.

The search works on *keys*: 64-bit integers that sort as the scores do, so that a window can be cut exactly. A pass is
made by `runner.run_pass`, which adds each batch to a `_Window` and merges those of its threads. A batch is either
`Trials`, with a row for each trial, or a `Block`, which is a matrix of non-mated scores.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, Self

import numpy as np

from evenmatch._arrays import Bools, Floats, Ints
from evenmatch.read.trials.model import NON_MATED, PERIOD, Block, Source, Trials
from evenmatch.tally.batches import chunks
from evenmatch.tally.counters import SparseCounter
from evenmatch.tally.runner import Runner
from evenmatch.tally.threshold import TargetThreshold, allowed_errors, loosest_threshold

_BITS_PER_PASS = 20
"""Each pass cuts the window into 2 to this power bins, so 64-bit scores take at most four passes."""
_LOWEST_KEY = -(1 << 63)
_HIGHEST_KEY = (1 << 63) - 1


@dataclass(frozen=True)
class TargetPool:
    """The non-mated trials on which a target FMR is to be met."""

    count_failures: bool
    """Whether trials without a score are included, as non-matches."""
    groups: Ints | None = None
    """Each subject's group, if only pairs within a group are included."""
    periods: frozenset[str] | None = None
    """For a system that is monitored over time, the labels of the first periods, which are its baseline. Only their
    trials are included. None includes every period."""

    @property
    def restricted(self) -> bool:
        """Whether some non-mated trials with a score are left out."""
        return self.groups is not None or self.periods is not None

    def holds(self, trials: Trials) -> Bools:
        """Return whether each trial is in the pool."""
        in_pool: Bools = trials.kind == NON_MATED
        if not self.count_failures:
            in_pool &= ~np.isnan(trials.score)
        if self.groups is not None:
            in_pool &= self.groups[trials.probe] == self.groups[trials.reference]
        if self.periods is not None and len(trials):
            period = trials.conditions[PERIOD]
            in_baseline = [label in self.periods for label in period.labels]
            in_baseline.append(False)  # For the code -1, of trials without a period.
            in_pool &= np.array(in_baseline)[period.codes]
        return in_pool

    def size(self, batch: Trials | Block) -> int:
        """Return how many of a batch's trials are in the pool."""
        if isinstance(batch, Trials):
            return int(np.count_nonzero(self.holds(batch)))
        if self.periods is not None:
            return len(self.scores(batch))
        # Every cell of a block is a non-mated trial with a score, so the rest can be counted from the subjects alone.
        if self.groups is None:
            return len(batch)
        group_count = int(self.groups.max()) + 1
        probes_by_group = np.bincount(self.groups[batch.probe], minlength=group_count)
        references_by_group = np.bincount(self.groups[batch.reference], minlength=group_count)
        return int(probes_by_group @ references_by_group)

    def scores(self, batch: Trials | Block) -> Floats:
        """Return the scores of a batch's trials that are in the pool, with minus infinity for a failed comparison."""
        parts: list[Floats] = [np.empty(0)]
        for chunk in chunks(batch):
            for trials in (chunk.non_mated, chunk.failed):
                parts.append(trials.score[self.holds(trials)])
        scores = np.concatenate(parts)
        return np.where(np.isnan(scores), -np.inf, scores)


def search_for_threshold(
    runner: Runner, source: Source[Any], scores_of: Callable[[Any], Floats], target: float, most_distinct: int
) -> TargetThreshold | None:
    """Return the exact threshold for a target, in at most four passes, or None if no trial has a score.

    `scores_of` gives the scores of a batch's trials that are in the pool, with minus infinity for a trial that never
    matches. At most `most_distinct` distinct scores are held at a time.
    """
    low = _LOWEST_KEY
    high = _HIGHEST_KEY
    while True:
        window = runner.run_pass(source, partial(_Window, scores_of, low, high, most_distinct), "Finding the threshold")
        if not window.trials:
            return None
        allowed_in_window = allowed_errors(target, window.trials) - window.trials_above
        if window.distinct is not None:
            # The window's distinct scores were few enough to hold, so the threshold can be read off them.
            keys, counts = window.distinct.items()
            threshold = loosest_threshold(
                scores_of_keys(keys), allowed_in_window, counts, next_above=window.lowest_above
            )
            (key_of_failure,) = ordered_keys(np.array([-np.inf]))
            only_failures = keys[-1] <= key_of_failure
            # A threshold is not `resolved` if it had to be put above the highest score.
            if only_failures and not threshold.resolved:
                return None
            return threshold

        # Narrow the window to the bin in which, counting from the top, the allowed errors run out.
        bins_from_top = int(np.searchsorted(np.cumsum(window.counts[::-1]), allowed_in_window, side="right"))
        low += (len(window.counts) - 1 - bins_from_top) << window.bin_bits
        high = low + (1 << window.bin_bits) - 1


class _Window:
    """A tally of the scores whose keys lie from `low` to `high` inclusive, and of how many scores lie above."""

    def __init__(self, scores_of: Callable[[Any], Floats], low: int, high: int, most_distinct: int) -> None:
        self._scores_of = scores_of
        self._low = low
        self._high = high
        self._most_distinct = most_distinct
        self.bin_bits = max(0, (high - low).bit_length() - _BITS_PER_PASS)
        """Each bin of `counts` spans 2 to this power keys."""
        self.counts = np.zeros(1 << _BITS_PER_PASS, np.int64)
        self.distinct: SparseCounter | None = SparseCounter()
        """The count of each key in the window, or None once they are too many."""
        self.trials = 0
        """All the trials of the pool, inside the window or not."""
        self.trials_above = 0
        self.lowest_above = math.inf
        """The lowest score above the window."""

    def add(self, batch: Any) -> None:
        """Count a batch's scores: those in the window by bin and by distinct key, and those above it in total."""
        scores = self._scores_of(batch)
        keys = ordered_keys(scores)
        above = keys > self._high
        self.trials += len(keys)
        self.trials_above += int(np.count_nonzero(above))
        self.lowest_above = float(scores[above].min(initial=self.lowest_above))

        inside = keys[(keys >= self._low) & ~above]
        np.add.at(self.counts, (inside >> self.bin_bits) - (self._low >> self.bin_bits), 1)
        if self.distinct is not None:
            self.distinct.add(inside)
            if len(self.distinct) > self._most_distinct:
                self.distinct = None

    def merge(self, other: Self) -> None:
        self.counts += other.counts
        self.trials += other.trials
        self.trials_above += other.trials_above
        self.lowest_above = min(self.lowest_above, other.lowest_above)
        if self.distinct is None or other.distinct is None:
            self.distinct = None
        else:
            self.distinct.add(*other.distinct.items())


def ordered_keys(scores: Floats) -> Ints:
    """Return an integer for each score, such that the integers sort as the scores do.

    The bits of positive floats already sort so. Those of negative floats sort backwards, so all but their sign bit
    are flipped.
    """
    bits = (scores + 0.0).view(np.int64)  # Adding 0 turns -0.0 into 0.0.
    return bits ^ ((bits >> 63) & _HIGHEST_KEY)


def scores_of_keys(keys: Ints) -> Floats:
    """Return the scores that `ordered_keys` turned into these keys."""
    return (keys ^ ((keys >> 63) & _HIGHEST_KEY)).view(np.float64)
