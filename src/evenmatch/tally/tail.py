"""Keeping the trials that a threshold of interest could make errors, so that later questions need no further pass.

Errors lie in the *tails* of the distributions: the highest non-mated scores and the lowest mated ones. They are few
enough to hold in memory during a *pass*, which is one reading of all the trials. From them come the exact threshold for
a target FMR, and the errors at that and at nearby thresholds.

The *pilot* is a sample of the scores that was drawn beforehand, with each of its arrays in ascending order. The *pool*
is the set of non-mated trials on which a target FMR is to be met. The *layout* gives the rough number of trials
(`rows`) and the most that each tail may keep (`limits.tail_rows`).
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from evenmatch.read.trials.model import Block, Trials
from evenmatch.tally.batches import Chunk, concatenated
from evenmatch.tally.pilot import PilotSample
from evenmatch.tally.request import TallyLayout, TallyPart
from evenmatch.tally.target import TargetPool
from evenmatch.tally.threshold import TargetThreshold, allowed_errors, loosest_threshold


@dataclass(frozen=True)
class TailSpan:
    """Which trials to keep: non-mated ones and attacks from `floor` up to `top`, and mated ones below `ceiling`.

    They include every error at any threshold from the floor to the ceiling.
    """

    floor: float
    ceiling: float
    """Minus infinity keeps no mated trials, and plus infinity keeps them all."""
    top: float = math.inf
    """Finite only where a target FMR allows more false matches than can be kept. The span is then a band of non-mated
    scores around the threshold. It serves to find that threshold, but not to count errors."""

    @classmethod
    def around(cls, pilot: PilotSample, target: float, layout: TallyLayout) -> "TailSpan":
        """Return a span in which, judging by the pilot sample, the threshold for a target FMR will lie.

        The threshold is expected at the rank `target * sample size` from the top of the sample. The span reaches to
        either side of that rank by at least six Poisson standard deviations plus 12. If all the trials above its lower
        end would fill over 80% of the tail's room, it is given a `top`, and keeps no mated trials. If the pilot has
        no scores of the pool, the span keeps every trial.
        """
        sample = pilot.pool
        if not len(sample):
            return cls(floor=-math.inf, ceiling=math.inf)

        # A rank counts the sample's scores from its highest. `room` is the tail's limit, scaled down to the sample.
        expected_rank = target * len(sample)
        room = layout.limits.tail_rows / max(1.0, layout.rows / len(sample))
        chance_margin = 6 * math.sqrt(expected_rank) + 12
        # The sample may be biased, so where there is room the margin grows to a factor of 3 either way.
        loosest_rank = math.ceil(expected_rank + max(chance_margin, min(2 * expected_rank, room / 6)))
        strictest_rank = math.floor(expected_rank - max(chance_margin, min(2 * expected_rank / 3, room / 6)))

        loosest = float(sample[-loosest_rank]) if loosest_rank < len(sample) else -math.inf
        strictest = math.inf
        if strictest_rank > 0:
            higher_scores = sample[sample > sample[-strictest_rank]]
            if len(higher_scores):
                strictest = float(higher_scores[0])
        if loosest_rank < 0.8 * room:
            return cls(floor=loosest, ceiling=strictest)
        return cls(floor=loosest, ceiling=-math.inf, top=strictest)

    def widened(self, pilot: PilotSample, floor: float, ceiling: float, rows: float, layout: TallyLayout) -> "TailSpan":
        """Return this span with its floor lowered towards `floor`, and its ceiling raised towards `ceiling`.

        Each moves only until, judging by the pilot, its tail would hold about `rows` trials. The span never narrows,
        and one with a `top` is returned as it is.
        """
        if self.top < math.inf:
            return self
        affordable_non_mated = int(len(pilot.non_mated) * rows / max(1, layout.rows))
        if affordable_non_mated < len(pilot.non_mated):
            first_too_many = float(pilot.non_mated[-1 - affordable_non_mated])
            floor = max(floor, math.nextafter(first_too_many, math.inf))
        affordable_mated = int(len(pilot.mated) * rows / max(1.0, layout.rows * pilot.mated_share))
        if affordable_mated < len(pilot.mated):
            ceiling = min(ceiling, float(pilot.mated[affordable_mated]))
        return replace(self, floor=min(self.floor, floor), ceiling=max(self.ceiling, ceiling))


class _KeptTrials:
    """Batches of trials, up to `most_rows` in all.

    Past that limit all of them are dropped, so that what is kept does not depend on the order of the batches.
    """

    def __init__(self, most_rows: int) -> None:
        self._most_rows = most_rows
        self.batches: list[Trials] = []
        self.rows = 0
        """How many trials were offered, whether or not they are kept."""

    @property
    def complete(self) -> bool:
        """Whether every trial that was offered is kept."""
        return self.rows <= self._most_rows

    def add(self, batches: Sequence[Trials], rows: int) -> None:
        """Offer some batches. `rows` is their number of trials, plus any that their earlier holder had to drop."""
        self.rows += rows
        if not self.complete:
            self.batches.clear()
        elif rows:
            self.batches.extend(batch.with_sample_keys() for batch in batches)

    def as_one_batch(self) -> Trials:
        """Return the kept trials. They are joined on the first call, and stay so."""
        if len(self.batches) != 1:
            self.batches = [concatenated(self.batches)]
        return self.batches[0]


class Tail(TallyPart):
    """A tally that keeps the trials in a span, with the keys of their samples if the trials name any."""

    def __init__(self, layout: TallyLayout, span: TailSpan, pool: TargetPool | None) -> None:
        """Start with no trials. `pool` is None unless the threshold for a target FMR is to be found.

        With a pool, the tally also counts the pool's trials, and those of them above the span's `top`.
        """
        self.span = span
        self.floor = span.floor
        """Tells the pass that it may leave out the trials of a `Block` (a matrix of scores) that score below this."""
        self._high = _KeptTrials(layout.limits.tail_rows)
        """The non-mated trials and attacks with high scores."""
        self._low = _KeptTrials(layout.limits.tail_rows)
        """The mated trials with low scores."""
        self._pool = pool
        self._pool_size = 0
        self._trials_above_top = 0
        self._lowest_above_top = math.inf

    def add_batch(self, batch: Trials | Block) -> None:
        """Count the batch's trials that are in the target's pool."""
        if self._pool is not None:
            self._pool_size += self._pool.size(batch)

    def add(self, chunk: Chunk) -> None:
        """Keep the chunk's trials that lie in the span."""
        for trials in (chunk.non_mated_from(self.floor), chunk.attacks.where(chunk.attacks.score >= self.floor)):
            if len(trials):
                high = self._drop_above_top(trials)
                self._high.add([high], len(high))
        low = chunk.mated.where(chunk.mated.score < self.span.ceiling)
        self._low.add([low], len(low))

    def merge(self, other: Self) -> None:
        self._high.add(other._high.batches, other._high.rows)
        self._low.add(other._low.batches, other._low.rows)
        self._pool_size += other._pool_size
        self._trials_above_top += other._trials_above_top
        self._lowest_above_top = min(self._lowest_above_top, other._lowest_above_top)

    @property
    def lowest(self) -> float:
        """The score at and above which every non-mated trial was kept. Infinite if some high scores were dropped."""
        if self._high.complete and self.span.top == math.inf:
            return self.span.floor
        return math.inf

    @property
    def highest(self) -> float:
        """The score below which every mated trial was kept. Minus infinity if some low scores were dropped."""
        return self.span.ceiling if self._low.complete else -math.inf

    def covers(self, loosest: float, strictest: float) -> bool:
        """Return whether the kept trials include every error at any threshold from `loosest` to `strictest`."""
        complete = self._high.complete and self._low.complete
        return complete and self.lowest <= loosest and strictest <= self.span.ceiling

    def trials(self) -> list[Trials]:
        """Return two batches: the kept non-mated trials and attacks, and then the kept mated trials."""
        return [self._high.as_one_batch(), self._low.as_one_batch()]

    def threshold(self, target: float) -> TargetThreshold | None:
        """Return the exact threshold for a target FMR, or None if it does not lie among the kept trials."""
        assert self._pool is not None
        high = self._high.as_one_batch()
        scores = high.score[self._pool.holds(high)]  # Only the trials that are in the pool.
        allowed = allowed_errors(target, self._pool_size) - self._trials_above_top
        if not 0 <= allowed < len(scores) or not np.isfinite(scores).any():
            return None
        return loosest_threshold(scores, allowed, next_above=self._lowest_above_top)

    def _drop_above_top(self, trials: Trials) -> Trials:
        """Return the trials that score below the span's top.

        Of the dropped trials that are in the pool, the number and the lowest score are recorded for `threshold`.
        """
        if self._pool is None:
            return trials
        above = trials.score >= self.span.top
        if not above.any():
            return trials
        scores = trials.score[above & self._pool.holds(trials)]
        self._trials_above_top += len(scores)
        self._lowest_above_top = float(scores.min(initial=self._lowest_above_top))
        return trials.where(~above)
