"""The passes over a 1:1 system's trials: one where the pilot sample guessed well, more where it did not."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from evenmatch._arrays import Floats
from evenmatch.read.comparisons import without_facts
from evenmatch.read.trials import Block, Source, Trials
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


@dataclass
class Passes:
    """After `run`, `tally` holds the counts at `rule`, and histograms with an edge at each of `grid`."""

    runner: Runner
    source: Source[Trials | Block]
    packs: Sequence[Profiles]
    pool: Pool
    wanted: Fixed | Target
    sweep: bool
    fine: bool
    mated: Source[Trials] | None = None
    """The mated trials alone, where they are cheap to make and a glance would miss them."""
    resolved: bool = True
    """False where no observed score is strict enough for the target."""

    @cached_property
    def bare(self) -> Source[Trials | Block]:
        """For every pass but the one that counts."""
        return without_facts(self.source)

    @cached_property
    def pilot(self) -> Pilot:
        pilot = glance(self.runner, self.bare, self.pool)
        if self.mated is not None and not pilot.fair and (self.sweep or self.fine):
            pilot = replace(pilot, mated=survey(self.runner, self.mated, self.pool).mated)
        # Files often hold the mated trials first, or last.
        lacking = not len(pilot.pool) or ((self.sweep or self.fine) and not len(pilot.mated))
        return survey(self.runner, self.bare, self.pool) if lacking and not pilot.fair else pilot

    def fair_pilot(self) -> Pilot:
        if "pilot" not in vars(self) or not self.pilot.fair:
            self.pilot = survey(self.runner, self.bare, self.pool)
        return self.pilot

    @cached_property
    def grid(self) -> Floats:
        return sweep_grid(self.pilot.mated, self.pilot.non_mated, self._operating())

    def run(self) -> bool:
        """False if a target cannot be met for want of non-mated scores."""
        rule = self._attempt()
        if (self.sweep or self.fine) and not self.pilot.fair and self._pilot_leaned():
            self.fair_pilot()
            vars(self).pop("grid", None)
            rule = self._attempt(rule)
        if rule is None:
            return False
        self.rule: Fixed = rule
        return True

    def rescore(self, mated: Scale, non_mated: Scale) -> None:
        """Take the histograms again, with other edges."""
        start = partial(ScoreTally, self.packs, mated, non_mated, self.fine)
        self.tally.scores = self.runner.fold(self.bare, start, "Refining histograms")

    def _attempt(self, known: Fixed | None = None) -> Fixed | None:
        wanted = self.wanted if known is None else known
        if not isinstance(wanted, Target):
            self._count(wanted, self._histograms())
            return wanted
        found, histograms = None, self._histograms()
        band = Band.around(self.pilot.pool, wanted.rate, self.pool, self.source.rows)
        if band is not None:
            self._count(band, histograms)
            assert self.tally.waiting is not None
            if settled := self.tally.waiting.settle():
                found, waiting = settled
                self.resolved = found.resolved
                if found.value <= band.high:
                    self.tally.errors.decide(waiting, found.value)
                    return found.value
        found = found or select(self.runner, self.bare, self.pool.scores, wanted.rate)
        scores = self.tally.scores if band else None
        self._count(found.value if found else math.inf, None if band else histograms)
        self.tally.scores = scores or self.tally.scores
        self.resolved = (found or Cut(math.inf)).resolved
        return found.value if found else None

    def _count(self, rule: Rule, histograms: Callable[[], ScoreTally] | None) -> None:
        start = partial(ComparisonTally, self.packs, rule, self.pool.count_failures, histograms)
        self.tally: ComparisonTally = self.runner.fold(self.source, start, "Counting")

    def _histograms(self) -> Callable[[], ScoreTally] | None:
        if not (self.sweep or self.fine):
            return None
        edges = np.concatenate((self.grid, self._operating())) if self.sweep else np.empty(0)
        mated, non_mated = (
            Scale.for_sample(sample, edges, self.packs, self.fine)
            for sample in (self.pilot.mated, self.pilot.non_mated)
        )
        return partial(ScoreTally, self.packs, mated, non_mated, self.fine)

    def _operating(self) -> Floats:
        """The thresholds, or the pilot's guess at the one for a target."""
        if isinstance(self.wanted, Target):
            pool = self.pilot.pool
            guess = cut(pool, allowed_errors(self.wanted.rate, len(pool))).value if len(pool) else math.nan
            return np.array([guess] if abs(guess) < 1e300 else [])
        return self.wanted.thresholds if isinstance(self.wanted, GroupRule) else np.array([self.wanted])

    def _pilot_leaned(self) -> bool:
        scores = self.tally.scores
        assert scores is not None
        for kept, sample in ((scores.mated, self.pilot.mated), (scores.non_mated, self.pilot.non_mated)):
            counts = kept.of(None).counts
            expected = np.searchsorted(sample, kept.scale.bins.edges) / max(1, len(sample))
            if counts.any() and np.abs(np.cumsum(counts)[:-1] / counts.sum() - expected).max() > _MOST_LEAN:
                return True
        return False
