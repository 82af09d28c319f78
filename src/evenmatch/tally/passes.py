"""The passes over a 1:1 system's trials: one where the pilot sample guessed well, more where it did not."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from evenmatch._arrays import Floats
from evenmatch.read.trials.comparisons import without_facts
from evenmatch.read.trials.model import Block, Source, Trials
from evenmatch.tally.band import Band, Pool
from evenmatch.tally.bins import sweep_grid
from evenmatch.tally.comparisons import ComparisonTally, Rule
from evenmatch.tally.pilot import Pilot, glance, survey
from evenmatch.tally.profiles import Profiles
from evenmatch.tally.recheck import Fixed
from evenmatch.tally.runner import Runner
from evenmatch.tally.scores import Scale, ScoreTally
from evenmatch.tally.threshold import Cut, allowed_errors, cut, select
from evenmatch.tally.treatment import GroupRule

_MOST_LEAN = 0.1
"""The Kolmogorov-Smirnov distance between a pilot and all the scores past which the pilot is drawn again."""


@dataclass(frozen=True)
class Target:
    rate: float


@dataclass(frozen=True)
class Job:
    """What is to be counted, and how."""

    runner: Runner
    source: Source[Trials | Block]
    packs: Sequence[Profiles]
    pool: Pool
    wanted: Fixed | Target
    sweep: bool
    fine: bool
    mated: Source[Trials] | None = None
    """The mated trials alone, where they are cheap to make and a glance would miss them."""

    @cached_property
    def bare(self) -> Source[Trials | Block]:
        """For every pass but the one that counts."""
        return without_facts(self.source)

    def run(self) -> "Passes":
        binned, wanted = self.sweep or self.fine, self.wanted
        if isinstance(wanted, Target):
            passes = self._meet(wanted, self.first_pilot())
        else:
            passes = self._apply(wanted, self.first_pilot() if binned else None)
        if binned and passes.met and passes.pilot and not passes.pilot.fair and _leaned(passes.pilot, passes.scores):
            return replace(self._apply(passes.rule, self.fair_pilot()), resolved=passes.resolved)
        return passes

    def first_pilot(self) -> Pilot:
        binned = self.sweep or self.fine
        pilot = glance(self.runner, self.bare, self.pool)
        if self.mated is not None and not pilot.fair and binned:
            pilot = replace(pilot, mated=survey(self.runner, self.mated, self.pool).mated)
        # Files often hold the mated trials first, or last.
        lacking = not len(pilot.pool) or (binned and not len(pilot.mated))
        return self.fair_pilot() if lacking and not pilot.fair else pilot

    def fair_pilot(self) -> Pilot:
        return survey(self.runner, self.bare, self.pool)

    def grid(self, pilot: Pilot) -> Floats:
        return sweep_grid(pilot.mated, pilot.non_mated, self._operating(pilot))

    def rescore(self, mated: Scale, non_mated: Scale) -> ScoreTally:
        """The histograms again, with other edges."""
        start = partial(ScoreTally, self.packs, mated, non_mated, self.fine)
        return self.runner.fold(self.bare, start, "Refining histograms")

    def _apply(self, rule: Fixed, pilot: Pilot | None) -> "Passes":
        return Passes(self, self._count(rule, self._histograms(pilot)), rule, pilot)

    def _meet(self, target: Target, pilot: Pilot) -> "Passes":
        found, first, histograms = None, None, self._histograms(pilot)
        if band := Band.around(pilot.pool, target.rate, self.pool, self.source.rows):
            first = self._count(band, histograms)
            assert first.waiting is not None
            if settled := first.waiting.settle():
                found, waiting = settled
                if found.value <= band.high:
                    first.errors.decide(waiting, found.value)
                    return Passes(self, first, found.value, pilot, found.resolved)
        found = found or select(self.runner, self.bare, self.pool.scores, target.rate)
        chosen = found or Cut(math.inf)
        tally = self._count(chosen.value, None if first else histograms)
        if first:
            tally.scores = first.scores
        return Passes(self, tally, chosen.value, pilot, chosen.resolved, met=found is not None)

    def _count(self, rule: Rule, histograms: Callable[[], ScoreTally] | None) -> ComparisonTally:
        start = partial(ComparisonTally, self.packs, rule, self.pool.count_failures, histograms)
        return self.runner.fold(self.source, start, "Counting")

    def _histograms(self, pilot: Pilot | None) -> Callable[[], ScoreTally] | None:
        if pilot is None or not (self.sweep or self.fine):
            return None
        edges = np.concatenate((self.grid(pilot), self._operating(pilot))) if self.sweep else np.empty(0)
        mated, non_mated = (
            Scale.for_sample(sample, edges, self.packs, self.fine) for sample in (pilot.mated, pilot.non_mated)
        )
        return partial(ScoreTally, self.packs, mated, non_mated, self.fine)

    def _operating(self, pilot: Pilot) -> Floats:
        """The thresholds, or the pilot's guess at the one for a target."""
        if isinstance(self.wanted, Target):
            pool = pilot.pool
            guess = cut(pool, allowed_errors(self.wanted.rate, len(pool))).value if len(pool) else math.nan
            return np.array([guess] if abs(guess) < 1e300 else [])
        return self.wanted.thresholds if isinstance(self.wanted, GroupRule) else np.array([self.wanted])


@dataclass(frozen=True)
class Passes:
    """What a job found: the counts at `rule`, and histograms with an edge at each of `grid`."""

    job: Job
    tally: ComparisonTally
    rule: Fixed
    pilot: Pilot | None
    """None where the counting needed none."""
    resolved: bool = True
    """False where no observed score is strict enough for the target."""
    met: bool = True
    """False where a target cannot be met for want of non-mated scores."""

    @property
    def scores(self) -> ScoreTally:
        assert self.tally.scores is not None
        return self.tally.scores

    @cached_property
    def grid(self) -> Floats:
        return self.job.grid(self.pilot or self.job.first_pilot())

    def fair_pilot(self) -> Pilot:
        return self.pilot if self.pilot and self.pilot.fair else self.job.fair_pilot()


def _leaned(pilot: Pilot, scores: ScoreTally) -> bool:
    for kept, sample in ((scores.mated, pilot.mated), (scores.non_mated, pilot.non_mated)):
        counts = kept.counts(None)
        expected = np.searchsorted(sample, kept.scale.bins.edges) / max(1, len(sample))
        if counts.any() and np.abs(np.cumsum(counts)[:-1] / counts.sum() - expected).max() > _MOST_LEAN:
            return True
    return False
