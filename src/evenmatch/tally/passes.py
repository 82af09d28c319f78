"""The passes over a 1:1 system's trials. A *pass* reads all the trials once, and often one pass is enough.

A *tally* is an object that counts one thing, such as each person's errors. Tallies are first *requested*, and then all
filled in the same pass. Two ideas keep the number of passes low:

- A *pilot* is a small sample of the scores, drawn before the first pass. It places the edges of the histograms and the
  thresholds of the *sweep*, which is the table of error rates at some 30 thresholds, its *grid*. It also says roughly
  where the threshold for a target FMR will lie. A pilot is *fair* if it was drawn from all the trials. Otherwise it
  comes from a few stretches of the input, and may be biased by the order of the rows.
- The *tail* is the trials that a threshold of interest could make errors: the high non-mated scores and the low mated
  ones. The first pass keeps them, so that a later request for errors seldom has to read the input again.

A `Rule` is the operating threshold: one number, or a `GroupRule` with a threshold for each demographic label that the
system gives to people. A `TargetRate` is an FMR whose threshold has yet to be found, on the non-mated trials that the
*pool* selects. `Strata` ask for counts to be broken down by conditions, such as the site. The *layout* holds the
people's groups, the rough number of trials and the limits on memory. A `Source` is a way of reading the trials, and a
`Runner` makes a pass over one, on this machine or on a cluster.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Generic, NamedTuple, TypeVar

import numpy as np

from evenmatch._arrays import Floats
from evenmatch.read.trials.model import Source, without_facts
from evenmatch.tally.batches import CHUNK
from evenmatch.tally.drawn import DrawnByTable
from evenmatch.tally.edges import neighbouring_thresholds, sweep_grid
from evenmatch.tally.grid import GridErrors
from evenmatch.tally.people import ErrorCounts, Strata, TrialCounts
from evenmatch.tally.pilot import PilotSample, PilotTally, fair_pilot, quick_pilot
from evenmatch.tally.pilot_bias import pilot_was_biased
from evenmatch.tally.record import InputRecord
from evenmatch.tally.request import PassTally, TallyLayout, TallyPart
from evenmatch.tally.rules import GroupRule, LabelReader, Rule, TargetRate, threshold_range
from evenmatch.tally.runner import InMemory, Runner
from evenmatch.tally.scales import Scales
from evenmatch.tally.scores import ScoreTally
from evenmatch.tally.sources import TrialSources, starts_of
from evenmatch.tally.tail import Tail, TailSpan
from evenmatch.tally.target import TargetPool, search_for_threshold
from evenmatch.tally.threshold import TargetThreshold, allowed_errors, loosest_threshold

PartT = TypeVar("PartT", bound=TallyPart)
_LARGEST_USABLE_THRESHOLD = 1e300
"""A guessed threshold of this size or more is not used, since arithmetic on it could overflow."""


class PendingTally(Generic[PartT]):
    """A tally that has been requested. It is in `tally` once the pending requests have been run."""

    tally: PartT

    def __init__(
        self,
        make_empty: Callable[[], PartT],
        error_range: tuple[float, float] | None,
        needs_scores: bool,
        needs_samples: bool,
    ) -> None:
        self.make_empty = make_empty
        """Makes the empty tally that each thread or worker starts from."""
        self.error_range = error_range
        """For a tally that counts only errors, the loosest and the strictest threshold at which it counts them. It can
        be filled from the tail if that covers this range. None for a tally that needs every trial."""
        self.needs_scores = needs_scores
        """False if it needs no non-mated score, so that the blocks of embeddings need not be scored for it."""
        self.needs_samples = needs_samples
        """True if a later pass must read which samples the trials compare. The tail has only their keys."""


@dataclass(frozen=True)
class FirstPassScope:
    """What the first pass is to count, and which later requests it is to keep a tail for."""

    goal: Rule | TargetRate
    """The threshold that the plan gives, or the FMR that one is to be found for."""
    sweep: bool
    """Whether to count each person's errors at the sweep's thresholds."""
    histograms: bool
    """Whether to count each group's histograms of scores."""
    nearby_thresholds: bool
    """Whether errors may later be requested at the thresholds to either side of the operating one."""
    strict_thresholds: bool
    """Whether errors may later be requested at any threshold at which false matches are rare."""
    suspects: bool = False
    """Whether the tail is to keep the scores in which suspect identities are looked for."""


@dataclass(frozen=True)
class FirstPass:
    """What the first pass found."""

    record: InputRecord
    """The numbers of rows that were used and left out, each person's samples, and checks for misread scores."""
    drawn: DrawnByTable
    """A sample of each table's rows, on which its reading is checked."""
    attempts: TrialCounts
    """Each person's numbers of trials, whatever their scores."""
    rule: Rule
    """The operating threshold, or one for each group. It is infinite, so that nothing matches, if `has_threshold` is
    false."""
    pilot: PilotSample | None
    """The pilot sample, or None where none was needed. It is always a fair one if the mated scores are lower on average
    than the non-mated ones, since it then serves to check whether the scores are really distances."""
    grid: Floats
    """The thresholds of the sweep, without the operating one."""
    sweep_errors: GridErrors | None
    histograms: ScoreTally | None
    """None if they were not asked for, or if some trials were decided without a score, which they would leave out."""
    loosest_known: float
    """The loosest threshold at which errors can be counted. It is minus infinity unless some trials were decided
    without a score, since those may score anywhere below the operating threshold and their class's lowest score."""
    admits_every_score: bool
    """Whether a target is met even if every non-mated trial that has a score matches."""
    resolved: bool
    """False where no observed score is strict enough for the target."""
    has_threshold: bool
    """False where no threshold could be set for a target, for want of non-mated scores."""


class _PilotTallies(NamedTuple):
    """The sweep's thresholds, and the request for the counts whose thresholds and edges come from a pilot."""

    grid: Floats
    pending: PendingTally[GridErrors] | PendingTally[ScoreTally] | None
    has_histograms: bool

    @property
    def sweep_errors(self) -> GridErrors | None:
        """The errors at the sweep's thresholds, once they are counted. None if they were not requested."""
        tally = None if self.pending is None else self.pending.tally
        return tally if isinstance(tally, GridErrors) else None

    @property
    def histograms(self) -> ScoreTally | None:
        """The histograms, once they are counted. None if they are not wanted."""
        if self.pending is None or not self.has_histograms:
            return None
        tally = self.pending.tally
        return tally.histograms if isinstance(tally, GridErrors) else tally


class Passes:
    """Takes requests for tallies of one system's trials, and counts all that are pending together."""

    def __init__(self, runner: Runner, sources: TrialSources, layout: TallyLayout, pool: TargetPool) -> None:
        """`pool` says on which non-mated trials a target FMR is to be met."""
        self.layout = layout
        self.tail: Tail | None = None
        """Set by the first pass."""
        self._runner = runner
        self._pool = pool
        self._pending: list[PendingTally[Any]] = []
        # Only embeddings have these two shortcuts: the mated trials alone, and all the trials without their scores.
        self._mated_source = sources.mated
        self._unscored_source = sources.unscored
        self._starts = sources.starts
        self._foreseen_errors: dict[Rule, PendingTally[ErrorCounts]] = {}
        """The errors that the first pass counted in case they should be requested."""
        self._fair_sample: PilotSample | None = None
        """A sample of all the trials, if the first pass draws one."""
        # Only the first pass notes which samples each person gave (the "facts"), so later passes read the files without
        # them, which is quicker. A small input is held in memory, and serves every pass.
        self._file_source = without_facts(sources.trials)
        self._first_source = sources.trials if sources.held is None else sources.held
        self._later_source = self._file_source if sources.held is None else sources.held
        self._file_source_with_samples = without_facts(sources.trials, with_samples=True)

    def request(
        self,
        make_empty: Callable[[], PartT],
        error_range: tuple[float, float] | None = None,
        needs_scores: bool = True,
        needs_samples: bool = False,
    ) -> PendingTally[PartT]:
        """Request any tally. The arguments are described in `PendingTally`."""
        pending = PendingTally(make_empty, error_range, needs_scores, needs_samples)
        self._pending.append(pending)
        return pending

    def request_attempts(self, strata: Strata | None = None) -> PendingTally[TrialCounts]:
        """Request each person's number of trials: in total or, given `strata`, at each level of their conditions."""
        return self.request(partial(TrialCounts, self.layout, strata), needs_scores=False)

    def request_errors(self, rule: Rule, strata: Strata | None = None) -> PendingTally[ErrorCounts]:
        """Request each person's errors under a rule: in total or, given `strata`, at each level of their conditions."""
        if strata is None and rule in self._foreseen_errors:
            return self._foreseen_errors[rule]
        return self.request(partial(ErrorCounts, self.layout, rule, strata), threshold_range(rule))

    def request_grid_errors(self, thresholds: Floats) -> PendingTally[GridErrors]:
        """Request each person's errors at each of some ascending thresholds."""
        error_range = float(thresholds[0]), float(thresholds[-1])
        return self.request(partial(GridErrors, self.layout, thresholds), error_range)

    def run_first(self, scope: FirstPassScope, keep_held: bool) -> FirstPass:
        """Make the pass that counts the trials and settles the threshold, with whatever else is pending.

        The input is read again if the pilot proves to have been biased, or if the tail does not hold a target's
        threshold. A small input may have been read into memory beforehand. Unless `keep_held` is true, that copy is
        dropped afterwards, and later passes read the files.
        """
        goal = scope.goal
        if isinstance(goal, GroupRule):
            self._read_labels_as_conditions(goal)
        needs_edges = scope.sweep or scope.histograms
        pilot = None
        if needs_edges or scope.nearby_thresholds or scope.suspects or isinstance(goal, TargetRate):
            pilot = self._draw_pilot(needs_edges)

        record = self.request(partial(InputRecord, self.layout.subjects))
        drawn = self.request(DrawnByTable)
        attempts = self.request_attempts()
        sampled = None
        if pilot is not None and not pilot.fair and self._mated_source is None and pilot.lacks_lower_tail:
            # The check for a list that was cut off will want a fair sample, which would cost a pass of its own.
            sampled = self.request(partial(PilotTally, self._pool, self.layout.limits.pilot_rows))
        pilot_tallies = self._count_with_tail(scope, pilot)
        if sampled is not None:
            self._fair_sample = sampled.tally.sample(fair=True)
        sanity = record.tally.sanity
        if (
            pilot is not None
            and not pilot.fair
            and not sanity.decided
            and pilot_was_biased(pilot, attempts.tally, pilot_tallies.histograms, pilot_tallies.sweep_errors)
        ):
            del pilot_tallies  # There may be no room for two sets.
            pilot = self._draw_fair_pilot()
            pilot_tallies = self._count_with_tail(scope, pilot)
        elif (pilot is None or not pilot.fair) and sanity.reversed:
            # The check of the scores' direction needs a sample that it can trust.
            pilot = self._draw_fair_pilot()

        target_threshold: TargetThreshold | None = None
        rule: Rule
        if isinstance(goal, TargetRate):
            target_threshold = self._find_threshold(goal)
            rule = math.inf if target_threshold is None else target_threshold.value
        else:
            rule = goal

        loosest_known = -math.inf
        if sanity.decided:
            lowest_scores = [sums.lowest for sums in (sanity.mated, sanity.non_mated) if sums.decided]
            loosest_known = min(max(lowest_scores), threshold_range(rule)[0])
            pilot_tallies = pilot_tallies._replace(has_histograms=False)

        if not keep_held:
            self._first_source = self._later_source = self._file_source
        return FirstPass(
            record=record.tally,
            drawn=drawn.tally,
            attempts=attempts.tally,
            rule=rule,
            pilot=pilot,
            grid=pilot_tallies.grid[pilot_tallies.grid >= loosest_known],
            sweep_errors=pilot_tallies.sweep_errors,
            histograms=pilot_tallies.histograms,
            loosest_known=loosest_known,
            admits_every_score=target_threshold is not None and target_threshold.admits_every_score,
            resolved=target_threshold is None or target_threshold.resolved,
            has_threshold=target_threshold is not None or not isinstance(goal, TargetRate),
        )

    def fair_sample(self, first_pass: FirstPass) -> PilotSample:
        """Return a sample that is drawn from all the trials. It costs a pass, unless the first pass has one."""
        if first_pass.pilot is not None and first_pass.pilot.fair:
            return first_pass.pilot
        return self._draw_fair_pilot()

    def count_histograms(self, scales: Scales) -> ScoreTally:
        """Count each group's histograms of scores on these edges, with whatever else is pending."""
        # At an infinite threshold the errors are just the mated trials, so the tail serves if it has them all.
        error_range = (math.inf, math.inf) if scales.only_mated else None
        histograms = self.request(
            partial(ScoreTally, self.layout, scales), error_range, needs_scores=not scales.only_mated
        )
        self.run_pending()
        return histograms.tally

    def run_pending(self) -> None:
        """Count the pending tallies: from the kept tail where it holds their errors, and the rest in one pass."""
        from_tail, from_input = [], []
        for pending in self._take_pending():
            if self.tail is not None and pending.error_range is not None and self.tail.covers(*pending.error_range):
                from_tail.append(pending)
            else:
                from_input.append(pending)
        if from_tail:
            # The tail is in this process's memory, so it is counted here even if the runner uses a cluster.
            self._count(self._runner.here, self._tail_source(), from_tail, "Counting errors")
        if from_input:
            source = self._later_source
            if any(pending.needs_samples for pending in from_input):
                if source is self._file_source:  # Trials that are held in memory have their samples.
                    source = self._file_source_with_samples
            elif self._unscored_source is not None and not any(pending.needs_scores for pending in from_input):
                source = self._unscored_source
            self._count(self._runner, source, from_input, "Counting again")

    def _count_with_tail(self, scope: FirstPassScope, pilot: PilotSample | None) -> _PilotTallies:
        """Make a pass for the pending requests, for the tallies that a pilot places, and for the tail."""
        self.tail = None
        pilot_tallies = self._request_pilot_tallies(scope, pilot)
        pool = self._pool if isinstance(scope.goal, TargetRate) else None
        span = self._tail_span(scope, pilot, pilot_tallies.grid)
        tail = self.request(partial(Tail, self.layout, span, pool))
        if pilot is not None and scope.nearby_thresholds and not isinstance(scope.goal, GroupRule):
            for operating in _expected_thresholds(scope.goal, pilot).tolist():
                self._foresee_errors_beside(operating, pilot_tallies.grid, span)
        self._count(self._runner, self._first_source, self._take_pending(), "Counting")
        self.tail = tail.tally
        return pilot_tallies

    def _foresee_errors_beside(self, operating: float, grid: Floats, span: TailSpan) -> None:
        """Request the errors at the neighbours of a threshold that lie outside the tail, and so would cost a pass."""
        for threshold in map(float, neighbouring_thresholds(operating, grid).values()):
            if span.top == math.inf and not span.floor <= threshold <= span.ceiling:
                self._foreseen_errors[threshold] = self.request_errors(threshold)

    def _take_pending(self) -> list[PendingTally[Any]]:
        """Return the pending requests, and start a new list."""
        pending = self._pending
        self._pending = []
        return pending

    def _count(self, runner: Runner, source: Source[Any], requests: Sequence[PendingTally[Any]], label: str) -> None:
        """Make one pass over a source, and give each request its tally. `label` is shown with the progress."""
        make_empty = partial(PassTally, [request.make_empty for request in requests])
        counted = runner.run_pass(source, make_empty, label, size=self.layout.tally_bytes)
        for request, tally in zip(requests, counted.parts, strict=True):
            request.tally = tally

    def _tail_source(self) -> Source[Any]:
        """Return the kept tail as a source, in parts that several threads can share."""
        assert self.tail is not None
        parts = []
        for trials in self.tail.trials():
            for start in range(0, len(trials), CHUNK):
                parts.append([trials.take(slice(start, start + CHUNK))])
        return Source(InMemory(), parts, self._first_source.name, rows=sum(map(len, self.tail.trials())))

    def _read_labels_as_conditions(self, rule: GroupRule) -> None:
        """Make the sources add two conditions to each trial, so that errors can be broken down by them.

        One is the demographic label that the system gave, which picks the trial's threshold. The other says whether
        that label differs from the tester's record of the person. The source without scores is no longer used.
        """

        def with_labels(source: Source[Any]) -> Source[Any]:
            return replace(source, reader=LabelReader(source.reader, rule))

        self._first_source = with_labels(self._first_source)
        is_held = self._later_source is not self._file_source
        self._file_source = with_labels(self._file_source)
        self._later_source = with_labels(self._later_source) if is_held else self._file_source
        self._file_source_with_samples = with_labels(self._file_source_with_samples)
        self._unscored_source = None

    def _find_threshold(self, target: TargetRate) -> TargetThreshold | None:
        """Return the exact threshold for a target FMR, from the tail or else by further passes.

        Return None if no trial of the pool has a score.
        """
        assert self.tail is not None
        from_tail = self.tail.threshold(target.rate)
        if from_tail is not None:
            return from_tail
        most_scores = self.layout.limits.distinct_scores
        return search_for_threshold(self._runner, self._later_source, self._pool.scores, target.rate, most_scores)

    def _draw_pilot(self, needs_mated: bool) -> PilotSample:
        """Draw a quick pilot from a few stretches of the input, or a fair one if the quick one will not serve.

        It must have trials of the pool and, if `needs_mated`, mated trials. The mated scores of embeddings are cheap to
        compute, and so are always sampled from all the mated trials.
        """
        rows = self.layout.limits.pilot_rows
        if self._later_source.rows is not None and self._later_source.rows <= rows:
            return self._draw_fair_pilot()
        pilot = quick_pilot(self._runner, self._starts or starts_of(self._later_source, rows), self._pool, rows)
        self._starts = None
        if self._mated_source is None:
            # Files often hold the mated trials first, or last.
            if pilot.in_order_of_score or (needs_mated and not len(pilot.mated)):
                return self._draw_fair_pilot()
        else:
            mated = fair_pilot(self._runner, self._mated_source, self._pool, rows).mated
            pilot = replace(pilot, mated=mated, mated_share=len(mated) / max(1, self.layout.rows))
        if not np.isfinite(pilot.pool).any():
            return self._draw_fair_pilot()
        return pilot

    def _draw_fair_pilot(self) -> PilotSample:
        """Draw a pilot from all the trials, which costs a pass unless the first pass has sampled them."""
        if self._fair_sample is not None:
            return self._fair_sample
        return fair_pilot(self._runner, self._later_source, self._pool, self.layout.limits.pilot_rows)

    def _request_pilot_tallies(self, scope: FirstPassScope, pilot: PilotSample | None) -> _PilotTallies:
        """Place the sweep's thresholds and the histograms' edges by a pilot, and request those that are in scope."""
        if pilot is None:
            return _PilotTallies(grid=np.empty(0), pending=None, has_histograms=False)
        operating = _expected_thresholds(scope.goal, pilot)
        grid = sweep_grid(pilot.mated, pilot.non_mated, operating)
        swept = np.union1d(grid, operating) if scope.sweep else np.empty(0)
        scales = Scales.for_samples(pilot.mated, pilot.non_mated, swept, self.layout) if scope.histograms else None
        if len(swept):
            return _PilotTallies(grid, self.request(partial(GridErrors, self.layout, swept, scales)), scope.histograms)
        pending = None if scales is None else self.request(partial(ScoreTally, self.layout, scales))
        return _PilotTallies(grid, pending, scope.histograms)

    def _tail_span(self, scope: FirstPassScope, pilot: PilotSample | None, grid: Floats) -> TailSpan:
        """Return the range of scores whose trials the first pass is to keep as its tail.

        It starts as the errors at the given thresholds, or as a range around the pilot's guess at a target's threshold.
        It is then widened towards the other thresholds that `scope` says may be asked about, as far as memory allows.
        A span keeps the non-mated trials from its `floor` upwards, and the mated trials below its `ceiling`.
        """
        goal = scope.goal
        layout = self.layout
        limits = layout.limits
        if isinstance(goal, TargetRate):
            assert pilot is not None
            span = TailSpan.around(pilot, goal.rate, layout)
        else:
            span = TailSpan(*threshold_range(goal))
        if pilot is None:
            return span
        if scope.suspects:
            span = span.widened(pilot, floor=-math.inf, ceiling=math.inf, rows=limits.pilot_rows / 4, layout=layout)
        if scope.nearby_thresholds and len(grid) > 1:
            operating = _expected_thresholds(goal, pilot)
            if len(operating):
                loosest, strictest = _two_steps_around(grid, operating)
                span = span.widened(pilot, floor=loosest, ceiling=strictest, rows=limits.tail_rows / 2, layout=layout)
        if scope.strict_thresholds:
            # Infinite ends leave memory as the only bound.
            return span.widened(pilot, floor=-math.inf, ceiling=math.inf, rows=limits.tail_rows / 2, layout=layout)
        if scope.sweep and len(grid):
            # Knowing which pairs of people have false matches makes the sweep's intervals a little narrower. The gain
            # is small, so fewer trials are kept for it. A ceiling of minus infinity leaves the mated side as it is.
            rows = limits.pilot_rows if layout.rows <= limits.pilot_rows else limits.pilot_rows / 4
            return span.widened(pilot, floor=float(grid[0]), ceiling=-math.inf, rows=rows, layout=layout)
        return span


def _expected_thresholds(goal: Rule | TargetRate, pilot: PilotSample) -> Floats:
    """Return the operating thresholds as an array: the given threshold, or those of a `GroupRule`.

    For a target FMR, it holds the threshold that meets the target in the pilot. It is empty if the pilot has no usable
    one.
    """
    if isinstance(goal, GroupRule):
        return goal.thresholds
    if not isinstance(goal, TargetRate):
        return np.array([goal])
    if not len(pilot.pool):
        return np.empty(0)
    guess = loosest_threshold(pilot.pool, allowed_errors(goal.rate, len(pilot.pool))).value
    return np.array([guess]) if abs(guess) < _LARGEST_USABLE_THRESHOLD else np.empty(0)


def _two_steps_around(grid: Floats, operating: Floats) -> tuple[float, float]:
    """Return a threshold of the grid two steps below the lowest operating one, and one two steps above the highest.

    Where the grid ends sooner, that threshold is minus or plus infinity. One step would not do, since a target's
    threshold is only a guess before the first pass.
    """
    low = np.searchsorted(grid, operating.min())
    high = np.searchsorted(grid, operating.max())
    loosest = float(grid[low - 2]) if low >= 2 else -math.inf
    strictest = float(grid[high + 2]) if high + 2 < len(grid) else math.inf
    return loosest, strictest
