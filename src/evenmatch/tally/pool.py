"""The non-mated trials that a target is met on."""

from dataclasses import dataclass

import numpy as np

from evenmatch._arrays import Bools, Floats, Ints
from evenmatch.read.trials.model import NON_MATED, PERIOD, Block, Trials
from evenmatch.tally.batches import chunks


@dataclass(frozen=True)
class Pool:
    count_failures: bool
    groups: Ints | None = None
    """Each subject's group, if only pairs within a group count."""
    periods: frozenset[str] | None = None
    """The baseline of a monitored system."""

    @property
    def restricted(self) -> bool:
        return self.groups is not None or self.periods is not None

    def holds(self, trials: Trials) -> Bools:
        held: Bools = trials.kind == NON_MATED
        if not self.count_failures:
            held &= ~np.isnan(trials.score)
        if self.groups is not None:
            held &= self.groups[trials.probe] == self.groups[trials.reference]
        if self.periods is not None and len(trials):
            period = trials.conditions[PERIOD]
            held &= np.array([*(label in self.periods for label in period.labels), False])[period.codes]
        return held

    def size(self, batch: Trials | Block) -> int:
        if isinstance(batch, Trials):
            return int(np.count_nonzero(self.holds(batch)))
        if self.periods is not None:
            return len(self.scores(batch))
        if self.groups is None:
            return len(batch)
        width = int(self.groups.max()) + 1
        probe, reference = (np.bincount(self.groups[side], minlength=width) for side in (batch.probe, batch.reference))
        return int(probe @ reference)

    def scores(self, batch: Trials | Block) -> Floats:
        """With minus infinity for a failed comparison."""
        parts = (trials for chunk in chunks(batch) for trials in (chunk.non_mated, chunk.failed))
        scores = np.concatenate([np.empty(0), *(trials.score[self.holds(trials)] for trials in parts)])
        return np.where(np.isnan(scores), -np.inf, scores)
