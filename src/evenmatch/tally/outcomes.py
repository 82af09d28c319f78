"""Who took part in 1:1 trials, and whose trials were decided wrongly."""

from collections.abc import Sequence
from typing import Self

import numpy as np

from evenmatch._arrays import Bools
from evenmatch.read.trials.model import Block, Trials
from evenmatch.tally.pairs import PairCounts
from evenmatch.tally.profiles import Profiles


class Attempts:
    """The trials of each subject, which no threshold changes."""

    def __init__(self, packs: Sequence[Profiles], count_failures: bool) -> None:
        self.count_failures = count_failures
        self.mated = np.zeros(len(packs[0].codes), np.int64)
        """Failed ones included."""
        self.failed = np.zeros_like(self.mated)
        self.non_mated = PairCounts(packs)
        """Failed ones included only if they count as non-matches."""
        self.failed_pairs = PairCounts(packs) if count_failures else None
        """Those of `non_mated` that failed."""
        self.failed_non_mated = 0

    def add(self, trials: Trials | Block) -> None:
        if isinstance(trials, Block):
            self.non_mated.add_block(trials)
            return
        failed, counted = np.isnan(trials.score), ~trials.mated
        np.add.at(self.mated, trials.probe[np.flatnonzero(trials.mated)], 1)
        if failed.any():
            np.add.at(self.failed, trials.probe[failed & trials.mated], 1)
            self.failed_non_mated += int(np.count_nonzero(failed & counted))
            if self.failed_pairs is not None:
                self.failed_pairs.add(trials.probe, trials.reference, failed & counted)
            else:
                counted &= ~failed
        self.non_mated.add(trials.probe, trials.reference, counted)

    def merge(self, other: Self) -> None:
        self.mated += other.mated
        self.failed += other.failed
        self.non_mated.merge(other.non_mated)
        if self.failed_pairs is not None and other.failed_pairs is not None:
            self.failed_pairs.merge(other.failed_pairs)
        self.failed_non_mated += other.failed_non_mated


class Errors:
    """Wrong decisions. A failed comparison is neither a match nor a non-match here."""

    def __init__(self, packs: Sequence[Profiles]) -> None:
        self.false_non_matches = np.zeros(len(packs[0].codes), np.int64)
        self.false_matches = PairCounts(packs, errors=True)

    def add(self, trials: Trials, matched: Bools, rejected: Bools) -> None:
        np.add.at(self.false_non_matches, trials.probe[np.flatnonzero(rejected & trials.mated)], 1)
        self.false_matches.add(trials.probe, trials.reference, matched > trials.mated)

    def decide(self, trials: Trials, threshold: float | np.ndarray) -> None:
        self.add(trials, trials.score >= threshold, trials.score < threshold)

    def merge(self, other: Self) -> None:
        self.false_non_matches += other.false_non_matches
        self.false_matches.merge(other.false_matches)
