"""The passes over a 1:1 system's trials: one where the pilot sample guessed well, more where it did not."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Generic, TypeVar

import numpy as np

from evenmatch._arrays import Floats
from evenmatch.read.trials.comparisons import without_facts
from evenmatch.read.trials.model import Source
from evenmatch.tally.batches import CHUNK
from evenmatch.tally.bins import sweep_grid
from evenmatch.tally.grid import GridErrors
from evenmatch.tally.people import Attempts, Errors, Strata
from evenmatch.tally.pilot import Pilot, fair_pilot, quick_pilot
from evenmatch.tally.pool import Pool
from evenmatch.tally.record import Record
from evenmatch.tally.request import Layout, Part, Pass
from evenmatch.tally.rules import GroupRule, LabelReader, Rule, Target, extent
from evenmatch.tally.runner import InMemory, Runner
from evenmatch.tally.scores import Scales, ScoreTally
from evenmatch.tally.selection import select
from evenmatch.tally.sources import Sources
from evenmatch.tally.tail import Span, Tail
from evenmatch.tally.threshold import Cut, allowed_errors, cut

P = TypeVar("P", bound=Part)
_MOST_LEAN = 0.1
"""The Kolmogorov-Smirnov distance between a pilot and all the scores past which the pilot is drawn again."""


class Asked(Generic[P]):
    """A tally that has been asked for. It is in `part` after the next `Passes.run`."""

    part: P

    def __init__(self, start: Callable[[], P], between: tuple[float, float] | None, scored: bool) -> None:
        self.start, self.between, self.scored = start, between, scored


@dataclass(frozen=True)
class Scope:
    """What the first pass is to prepare for."""

    wanted: Rule | Target
    sweep: bool
    histograms: bool
    nearby: bool
    """The thresholds on either side may be asked for."""
    far: bool
    """So may any threshold at which false matches are rare."""


@dataclass(frozen=True)
class Counted:
    """What the first pass found."""

    record: Record
    attempts: Attempts
    rule: Rule
    pilot: Pilot | None
    """A fair one if the scores may be the wrong way round. None where the counting needed none."""
    grid: Floats
    steps: GridErrors | None
    histograms: ScoreTally | None
    resolved: bool
    """False where no observed score is strict enough for the target."""
    met: bool
    """False where a target cannot be met for want of non-mated scores."""


class Passes:
    """Takes requests, and meets all that are waiting from the kept tail or else in one pass."""

    def __init__(self, runner: Runner, sources: Sources, layout: Layout, pool: Pool) -> None:
        self._runner, self.layout, self._pool = runner, layout, pool
        self._mated, self._unscored, self._unheld = sources.mated, sources.unscored, without_facts(sources.trials)
        self._source, self._again = sources.held or sources.trials, sources.held or self._unheld
        """For the first pass, and for any other."""
        self._waiting: list[Asked[Any]] = []
        self.tail: Tail | None = None

    def ask(self, start: Callable[[], P], between: tuple[float, float] | None = None, scored: bool = True) -> Asked[P]:
        """`between` says that only errors matter, at thresholds in that range. `scored`, that scores matter."""
        self._waiting.append(asked := Asked(start, between, scored))
        return asked

    def errors(self, rule: Rule, strata: Strata | None = None) -> Asked[Errors]:
        return self.ask(partial(Errors, self.layout, rule, strata), extent(rule))

    def attempts(self, strata: Strata | None = None) -> Asked[Attempts]:
        return self.ask(partial(Attempts, self.layout, strata), scored=False)

    def steps(self, thresholds: Floats) -> Asked[GridErrors]:
        return self.ask(partial(GridErrors, self.layout, thresholds), (float(thresholds[0]), float(thresholds[-1])))

    def histograms(self, scales: Scales) -> Asked[ScoreTally]:
        return self.ask(partial(ScoreTally, self.layout, scales))

    def run(self) -> None:
        waiting, self._waiting, tail = self._waiting, [], self.tail
        if tail and (kept := [asked for asked in waiting if asked.between and tail.covers(*asked.between)]):
            step = CHUNK
            parts = [[side.take(slice(at, at + step))] for side in tail.trials() for at in range(0, len(side), step)]
            self._fold(self._runner.here, Source(InMemory(), parts, self._source.name), kept, "Counting errors")
            waiting = [asked for asked in waiting if asked not in kept]
        if waiting:
            source = self._again if any(asked.scored for asked in waiting) else self._unscored or self._again
            self._fold(self._runner, source, waiting, "Counting again")

    def first(self, scope: Scope, keep_held: bool) -> Counted:
        """The pass that counts the trials and settles the threshold, with whatever else has been asked for."""
        wanted, limits = scope.wanted, self.layout.limits
        if isinstance(wanted, GroupRule):
            each = self._source, self._again, self._unheld
            self._source, self._again, self._unheld = (replace(s, reader=LabelReader(s.reader, wanted)) for s in each)
            self._unscored = None
        binned = scope.sweep or scope.histograms
        pilot = self._pilot(binned) if binned or scope.nearby or isinstance(wanted, Target) else None
        grid, steps, histograms = self._binned(scope, pilot)
        record, attempts = self.ask(partial(Record, self.layout.subjects)), self.attempts()
        pool = self._pool if isinstance(wanted, Target) else None
        tail = self.ask(partial(Tail, self.layout, self._span(scope, pilot, grid), pool))
        waiting, self._waiting = self._waiting, []
        self._fold(self._runner, self._source, waiting, "Counting")
        self.tail = tail.part

        found: Cut | None = None
        if isinstance(wanted, Target):
            found = self.tail.threshold(wanted.rate)
            found = found or select(self._runner, self._again, self._pool.scores, wanted.rate, limits.distinct_scores)
            wanted = found.value if found else math.inf
        unfair = pilot is None or not pilot.fair
        if unfair and pilot and _leaned(pilot, attempts.part, steps, histograms):
            pilot = self._fair_pilot()
            grid, steps, histograms = self._binned(scope, pilot)
            self.run()
        elif unfair and record.part.sanity.reversed:
            pilot = self._fair_pilot()
        if not keep_held:
            self._source = self._again = self._unheld
        return Counted(
            record.part, attempts.part, wanted, pilot, grid,
            steps.part if steps else None, histograms.part if histograms else None,
            resolved=found is None or found.resolved, met=found is not None or not isinstance(scope.wanted, Target),
        )  # fmt: skip

    def _fold(self, runner: Runner, source: Source[Any], waiting: Sequence[Asked[Any]], label: str) -> None:
        start = partial(Pass, [asked.start for asked in waiting])
        for asked, part in zip(waiting, runner.fold(source, start, label, self.layout.tally_bytes).parts, strict=True):
            asked.part = part

    def _pilot(self, binned: bool) -> Pilot:
        rows = self.layout.limits.pilot_rows
        pilot = quick_pilot(self._runner, self._again, self._pool, rows)
        if self._mated is not None and not pilot.fair:
            mated = fair_pilot(self._runner, self._mated, self._pool, rows).mated
            pilot = replace(pilot, mated=mated, mated_share=len(mated) / max(1, self.layout.rows))
        # Files often hold the mated trials first, or last.
        lacking = not len(pilot.pool) or (binned and not len(pilot.mated) and self._mated is None)
        return self._fair_pilot() if lacking and not pilot.fair else pilot

    def _fair_pilot(self) -> Pilot:
        return fair_pilot(self._runner, self._again, self._pool, self.layout.limits.pilot_rows)

    def _binned(
        self, scope: Scope, pilot: Pilot | None
    ) -> tuple[Floats, Asked[GridErrors] | None, Asked[ScoreTally] | None]:
        if pilot is None:
            return np.empty(0), None, None
        operating = _operating(scope.wanted, pilot)
        grid = sweep_grid(pilot.mated, pilot.non_mated, operating)
        edges = np.union1d(grid, operating) if scope.sweep else np.empty(0)
        scales = Scales.for_samples(pilot.mated, pilot.non_mated, edges, self.layout) if scope.histograms else None
        return grid, self.steps(edges) if len(edges) else None, self.histograms(scales) if scales else None

    def _span(self, scope: Scope, pilot: Pilot | None, grid: Floats) -> Span:
        wanted, layout, limits = scope.wanted, self.layout, self.layout.limits
        if isinstance(wanted, Target):
            assert pilot is not None
            span = Span.around(pilot, wanted.rate, layout)
        else:
            span = Span(*extent(wanted))
        if pilot is None:
            return span
        if scope.nearby and len(grid) > 1 and len(operating := _operating(wanted, pilot)):
            # Two thresholds of the grid to either side, since a target's threshold is only a guess so far.
            padded = np.concatenate(([-np.inf] * 2, grid, [np.inf] * 3))
            low, high = np.searchsorted(grid, (operating.min(), operating.max()))
            span = span.widened(pilot, float(padded[low]), float(padded[high + 4]), limits.tail_rows / 2, layout)
        if scope.far:
            return span.widened(pilot, -math.inf, math.inf, limits.tail_rows / 2, layout)
        if scope.sweep and len(grid):
            # The pairs with errors make the sweep's intervals a little narrower, which is worth only so much.
            rows = limits.pilot_rows if layout.rows <= limits.pilot_rows else limits.pilot_rows / 4
            return span.widened(pilot, float(grid[0]), -math.inf, rows, layout)
        return span


def _operating(wanted: Rule | Target, pilot: Pilot) -> Floats:
    """The thresholds, or the pilot's guess at the one for a target."""
    if isinstance(wanted, Target):
        pool = pilot.pool
        guess = cut(pool, allowed_errors(wanted.rate, len(pool))).value if len(pool) else math.nan
        return np.array([guess] if abs(guess) < 1e300 else [])
    return wanted.thresholds if isinstance(wanted, GroupRule) else np.array([wanted])


def _leaned(
    pilot: Pilot, attempts: Attempts, steps: Asked[GridErrors] | None, histograms: Asked[ScoreTally] | None
) -> bool:
    """Whether the share of scores below some edge is far from the pilot's."""
    if histograms is not None:
        edges = histograms.part.scales.shared.edges
        kinds = (kept.on_shared_edges(None).counts for kept in (histograms.part.mated, histograms.part.non_mated))
        shares = [np.cumsum(counts)[:-1] / counts.sum() if counts.any() else None for counts in kinds]
    elif steps is not None:
        edges, (mated, non_mated) = steps.part.thresholds, attempts.totals()
        shares = [
            steps.part.false_non_matches().sum(axis=0) / mated if mated else None,
            1 - steps.part.false_matches(None).sum(axis=0) / 2 / non_mated if non_mated else None,
        ]
    else:
        return False
    return any(
        found is not None and np.abs(found - np.searchsorted(sample, edges) / max(1, len(sample))).max() > _MOST_LEAN
        for found, sample in zip(shares, (pilot.mated, pilot.non_mated), strict=True)
    )
