"""Counting mated attempts by their quality: the exact quantiles of quality, and each person's attempts between them.

A *tally* counts the batches of one *pass*, or reading of the trials, and can merge in what another thread or worker has
counted. A batch is either `Trials` or a `Block`, which holds only non-mated trials and so is ignored here.

The quantiles are found on *keys*: 64-bit integers that sort as the qualities do. If there are too many distinct keys to
hold, their last bits are dropped, which makes *bins*. The next pass then looks only inside the bins that hold a
quantile. So the result is exact, and the memory is bounded.
"""

from collections.abc import Sequence
from functools import partial
from typing import Any, Self

import numpy as np

from evenmatch._arrays import Floats, Ints
from evenmatch.read.trials.model import Block, Source, Trials
from evenmatch.tally.counters import SparseCounter
from evenmatch.tally.rules import Rule, thresholds_of
from evenmatch.tally.runner import Runner
from evenmatch.tally.target import ordered_keys, scores_of_keys
from evenmatch.tally.threshold import allowed_errors

MATCHED, UNMATCHED, UNSCORED = range(3)
"""How a mated attempt ended."""
_OUTCOMES = 3
_BITS_DROPPED_AT_ONCE = 4


def _mated_with_quality(batch: Trials | Block) -> tuple[Trials, Floats] | None:
    """Return a batch's mated trials and their qualities, with NaN for a missing one. A block gives None."""
    if isinstance(batch, Block):
        return None
    mated = batch.where(batch.mated)
    return mated, np.full(len(mated), np.nan) if mated.quality is None else mated.quality


class QualityCounts:
    """A tally of how often each quality occurs among the mated attempts, in about `most_bins` bins at most."""

    def __init__(self, most_bins: int, within: Ints | None = None, within_bits: int = 0) -> None:
        """Count only the keys that are in `within` once their last `within_bits` are dropped, or all if it is None."""
        self._most_bins = most_bins
        self._within = within
        self._within_bits = within_bits
        self.attempts = 0
        """All the mated attempts, whether or not they have a quality."""
        self.dropped_bits = 0
        self.bins = SparseCounter()

    def add(self, batch: Trials | Block) -> None:
        """Count the qualities of a batch's mated attempts."""
        found = _mated_with_quality(batch)
        if found is None:
            return
        _, quality = found
        self.attempts += len(quality)
        keys = ordered_keys(quality[~np.isnan(quality)])
        if self._within is not None:
            keys = keys[np.isin(keys >> self._within_bits, self._within)]
        self.bins.add(keys >> self.dropped_bits)
        self._keep_bins_few()

    def merge(self, other: Self) -> None:
        """Add what another thread or worker has counted."""
        self.attempts += other.attempts
        if other.dropped_bits > self.dropped_bits:
            self._drop_bits(other.dropped_bits - self.dropped_bits)
        bins, counts = other.bins.items()
        self.bins.add(bins >> (self.dropped_bits - other.dropped_bits), counts)
        self.bins.sort_in_backlog()
        self._keep_bins_few()

    def _keep_bins_few(self) -> None:
        while len(self.bins) > self._most_bins:
            self._drop_bits(_BITS_DROPPED_AT_ONCE)

    def _drop_bits(self, bits: int) -> None:
        """Join the bins that differ only in their last bits."""
        bins, counts = self.bins.items()
        self.dropped_bits += bits
        self.bins = SparseCounter()
        self.bins.add(bins >> bits, counts)
        self.bins.sort_in_backlog()


def find_cuts(runner: Runner, source: Source[Any], shares: Sequence[float], most_distinct: int) -> Floats | None:
    """Return, for each share, the highest quality below which lies at most that share of all the mated attempts.

    An attempt without a quality is below no cut. The result is None if no attempt has one. It takes one pass if there
    are at most `most_distinct` distinct qualities, and otherwise usually two.
    """
    # With this many bins, every pass can look at more bits than the last.
    most_bins = max(most_distinct, len(shares) << _BITS_DROPPED_AT_ONCE)
    tally = runner.run_pass(source, partial(QualityCounts, most_bins), "Ranking qualities")
    bins, counts = tally.bins.items()
    if not len(bins):
        return None
    # Each cut's rank, from 0, among the keys that the tally has counted.
    ranks = np.minimum([allowed_errors(share, tally.attempts) for share in shares], counts.sum() - 1)
    while True:
        below = np.cumsum(counts) - counts
        positions = np.searchsorted(below, ranks, side="right") - 1
        cut_bins, cut_bits = bins[positions], tally.dropped_bits
        if cut_bits == 0:
            return scores_of_keys(cut_bins)
        ranks_in_bin = ranks - below[positions]
        tally = runner.run_pass(source, partial(QualityCounts, most_bins, cut_bins, cut_bits), "Ranking qualities")
        bins, counts = tally.bins.items()
        first_in_bin = np.searchsorted(bins >> (cut_bits - tally.dropped_bits), cut_bins)
        ranks = (np.cumsum(counts) - counts)[first_in_bin] + ranks_in_bin


class DiscardCounts:
    """A tally of each person's mated attempts, by how they ended and by the first of some cuts that discards them."""

    def __init__(self, subjects: int, rule: Rule, cuts: Floats) -> None:
        """`subjects` is the number of people, `rule` the operating threshold, and `cuts` are ascending."""
        self._subjects = subjects
        self._rule = rule
        self._cuts = cuts
        self._counter = SparseCounter()
        self.without_quality = 0
        """The attempts that have no quality. No cut discards them."""

    def add(self, batch: Trials | Block) -> None:
        """Count a batch's mated attempts."""
        found = _mated_with_quality(batch)
        if found is None or not len(found[0]):
            return
        mated, quality = found
        self.without_quality += int(np.isnan(quality).sum())
        outcome = np.where(mated.score >= thresholds_of(self._rule, mated), MATCHED, UNMATCHED)
        outcome[np.isnan(mated.score)] = UNSCORED
        first_cut = np.searchsorted(self._cuts, quality, side="right")  # NaN sorts after every cut.
        self._counter.add((first_cut * self._subjects + mated.probe) * _OUTCOMES + outcome)

    def merge(self, other: Self) -> None:
        """Add what another thread or worker has counted."""
        self._counter.add(*other._counter.items())
        self.without_quality += other.without_quality

    def kept_by(self, cut: int | None) -> Ints:
        """Return the attempts that the cut at this position keeps, or all of them if it is None.

        The result has a row for each subject, and the columns `MATCHED`, `UNMATCHED` and `UNSCORED`.
        """
        keys, counts = self._counter.items()
        cells = self._subjects * _OUTCOMES
        start = 0 if cut is None else np.searchsorted(keys, (cut + 1) * cells)
        kept = np.bincount(keys[start:] % cells, counts[start:], minlength=cells)
        return kept.astype(np.int64).reshape(self._subjects, _OUTCOMES)
