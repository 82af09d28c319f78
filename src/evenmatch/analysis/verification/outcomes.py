"""From a 1:1 system's tallies of trials and of errors to its rates: in all, by level, and at other thresholds.

The tallies keep non-mated trials, which have two people, apart from *single-person* trials: mated ones and attacks.
For the latter `TrialCounts` has four columns for each person: mated with a score, mated and failed, attack with a
score, and attack that failed. A tally of errors has the same form.
"""

import math
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from evenmatch._arrays import Ints
from evenmatch.analysis.metric import (
    Curve,
    Metric,
    PairDetails,
    Split,
    single_person_curves,
    single_person_levels,
    single_person_metric,
)
from evenmatch.analysis.needs import (
    AtThresholds,
    Breakdowns,
    ByLevel,
    CurvesByVariable,
    NearbyRate,
    Needs,
    Neighbour,
    in_level_order,
    neighbouring_thresholds,
)
from evenmatch.analysis.study import ConditionLevels
from evenmatch.analysis.thresholds import on_own_scale
from evenmatch.analysis.verification.false_matches import FalseMatches, NonMatedCounts, RepeatedFalseMatches
from evenmatch.catalogue.metrics import metric_entry
from evenmatch.read.people.population import Population
from evenmatch.tally.counters import values_at
from evenmatch.tally.grid import GridErrors
from evenmatch.tally.passes import FirstPass, Passes, PendingTally
from evenmatch.tally.people import ATTACK_SCORED, MATED_SCORED, ErrorCounts, Strata, TrialCounts
from evenmatch.tally.profiles import pack_variables
from evenmatch.tally.rules import GroupRule, Rule

_ATTEMPT_COLUMNS = 4


class TrialsAndErrors(NamedTuple):
    """The trials of one rate and the errors among them, as aligned arrays."""

    trials: Ints
    errors: Ints


def single_person_rates(
    attempts: Ints, false_non_matches: Ints, attacks_matched: Ints, count_failures: bool
) -> dict[str, TrialsAndErrors]:
    """Define each rate whose trials have one person. `attempts` has a row of the four columns for each person.

    With `count_failures`, a failed comparison is a trial that did not match. Otherwise FNMR and IAPAR leave it out.
    """
    scored, failed, scored_attacks, failed_attacks = attempts.T
    counted_failed = failed if count_failures else 0
    counted_failed_attacks = failed_attacks if count_failures else 0
    return {
        "fnmr": TrialsAndErrors(scored + counted_failed, false_non_matches + counted_failed),
        "comparison_failure": TrialsAndErrors(scored + failed, failed),
        "false_reject": TrialsAndErrors(scored + failed, false_non_matches + failed),
        "iapar": TrialsAndErrors(scored_attacks + counted_failed_attacks, attacks_matched),
    }


@dataclass(frozen=True)
class TrialOutcomes:
    """A tally of trials and the tally of the errors among them. If they are by level, both number the levels alike."""

    system: str
    population: Population
    count_failures: bool
    attempts: TrialCounts
    errors: TrialCounts
    non_mated: NonMatedCounts
    """The non-mated trials of `attempts`. They are costly to list, and the same at every threshold."""

    @cached_property
    def false_matches(self) -> FalseMatches:
        """The non-mated trials with their errors."""
        return FalseMatches(self.population, self.non_mated, NonMatedCounts(self.errors.pairs))

    @cached_property
    def attempts_by_subject(self) -> Ints:
        """The four columns of single-person trials, with a row for each subject."""
        return self.attempts.by_person(np.arange(len(self.population)))

    def metrics(self) -> dict[str, Metric]:
        """Return every rate that 1:1 trials can give, by name."""
        fmr = self.false_matches
        details = PairDetails(fmr.trials.pairs, fmr.errors.pairs, fmr.split_without)
        metrics = {"fmr": Metric(self.system, "fmr", fmr.overall, fmr.split, pairs=details)}
        for name, (trials, errors) in self._single_person_rates(np.arange(len(self.population))).items():
            metrics[name] = single_person_metric(self.system, name, self.population, trials, errors)
        return metrics

    def scored_trials(self) -> tuple[Metric, Metric]:
        """Return the mated and the non-mated trials that have a score. Only the trials of these metrics matter."""
        mated = self.attempts_by_subject[:, MATED_SCORED]
        non_mated = self.false_matches
        if self.attempts.failed_pairs is not None and self.attempts.failed_non_mated:
            with_score = NonMatedCounts(self.attempts.pairs, left_out=self.attempts.failed_pairs)
            non_mated = replace(non_mated, trials=with_score)
        return (
            single_person_metric(self.system, "mated_score", self.population, mated, mated),
            Metric(self.system, "non_mated_score", non_mated.overall, non_mated.split),
        )

    def by_level(self, need: ByLevel) -> dict[str, dict[int, Split]]:
        """Return, for each rate that the need applies to, its counts by the number of each level that has trials."""
        splits = self.false_matches.splits_by_level(need.grouping, len(self.attempts.levels.numbers))
        by_metric = {"fmr": {number: split for number, split in enumerate(splits) if len(split.pool.subjects)}}
        if need.grouping is None:
            keys = np.unique(self.attempts.singles.items()[0] // _ATTEMPT_COLUMNS)
            for name, (trials, errors) in self._single_person_rates(keys).items():
                by_metric[name] = single_person_levels(keys, trials, errors, self.population)
        return by_metric

    def _single_person_rates(self, keys: Ints) -> dict[str, TrialsAndErrors]:
        """Return the single-person rates at some keys, each of which is `level * len(population) + subject`."""
        errors = self.errors.by_person(keys)
        return single_person_rates(
            self.attempts.by_person(keys), errors[:, MATED_SCORED], errors[:, ATTACK_SCORED], self.count_failures
        )


@dataclass(frozen=True)
class CountedTrials:
    """A 1:1 system's trials after the first round, with what it takes to count more of them."""

    passes: Passes
    first_pass: FirstPass
    outcomes: TrialOutcomes
    metrics: Mapping[str, Metric]
    """Those that are reported, by name."""
    has_scores: bool
    """False if the system gives only decisions, so that no other threshold can be tried."""
    sign: float
    conditions: ConditionLevels
    """Those that the trials record."""


class LevelRequest(NamedTuple):
    """The request for the trials of all needs by level that have the same conditions. They share one tally."""

    needs: Sequence[ByLevel]
    strata: Strata
    attempts: PendingTally[TrialCounts]


class NearbyRequest(NamedTuple):
    """The request for the errors at a threshold next to the operating one."""

    side: Neighbour
    rule: Rule
    errors: PendingTally[ErrorCounts]


@dataclass(frozen=True)
class PendingBreakdowns:
    """The tallies that were requested to meet some needs."""

    by_level: Sequence[LevelRequest]
    errors_by_level: Sequence[PendingTally[ErrorCounts]]
    """One for each of `by_level`."""
    at_thresholds: Mapping[AtThresholds, PendingTally[GridErrors]]
    nearby: Sequence[NearbyRequest]


def request_breakdowns(trials: CountedTrials, needs: Needs, known: Breakdowns) -> PendingBreakdowns:
    """Request the tallies for those of the needs that are not met in `known` already."""
    passes = trials.passes
    at_thresholds = {}
    nearby = []
    if trials.has_scores:
        for need in needs.at_thresholds:
            if need.thresholds and ("fmr", need) not in known.curves:
                at_thresholds[need] = passes.request_grid_errors(np.array(need.thresholds))
        if needs.nearby:
            nearby = _request_nearby(passes, trials.first_pass)
    unmet = [need for need in needs.by_level if ("fmr", need) not in known.by_level]
    by_level = request_levels(passes, unmet, trials.conditions)
    errors_by_level = [passes.request_errors(trials.first_pass.rule, request.strata) for request in by_level]
    return PendingBreakdowns(by_level, errors_by_level, at_thresholds, nearby)


def collect_breakdowns(trials: CountedTrials, pending: PendingBreakdowns) -> Breakdowns:
    """Return the breakdowns that some requested tallies give, once they have been counted."""
    breakdowns = level_breakdowns(trials, pending.by_level, pending.errors_by_level)
    for need, grid_errors in pending.at_thresholds.items():
        breakdowns = breakdowns.merged_with(curve_breakdowns(trials, need, grid_errors.tally))
    return breakdowns.merged_with(_nearby_breakdowns(trials, pending.nearby))


def request_levels(passes: Passes, needs: Iterable[ByLevel], recorded: Collection[str]) -> list[LevelRequest]:
    """Request the trials by level, for each need whose conditions are all among those that the trials record."""
    by_conditions = defaultdict(list)
    for need in dict.fromkeys(needs):
        if all(name in recorded for name in need.conditions):
            by_conditions[need.conditions].append(need)
    requests = []
    for conditions, sharing in by_conditions.items():
        groupings = [need.grouping for need in sharing if need.grouping]
        strata = Strata(conditions, pack_variables(groupings, passes.layout.subjects))
        requests.append(LevelRequest(sharing, strata, passes.request_attempts(strata)))
    return requests


def level_breakdowns(
    trials: CountedTrials, requests: Sequence[LevelRequest], error_tallies: Sequence[PendingTally[ErrorCounts]]
) -> Breakdowns:
    """Return the rates by level, from the counted trials of each request and the errors among them."""
    by_level = {}
    too_many_levels = []
    for request, errors in zip(requests, error_tallies, strict=True):
        attempts = request.attempts.tally
        conditions = attempts.levels.conditions
        if attempts.overflowed:
            too_many_levels.append(conditions)
            continue
        outcomes = replace(
            trials.outcomes,
            attempts=attempts,
            errors=errors.tally.counts.numbered_like(attempts),
            non_mated=NonMatedCounts(attempts.pairs),
        )
        levels = list(attempts.levels.numbers)
        orders = [trials.conditions.get(name) for name in conditions]
        for need in request.needs:
            for name, splits in outcomes.by_level(need).items():
                if name in trials.metrics:
                    by_level[name, need] = in_level_order(splits, levels, orders)
    return Breakdowns(by_level=by_level, too_many_levels=too_many_levels)


def _request_nearby(passes: Passes, first_pass: FirstPass) -> list[NearbyRequest]:
    """Request the errors at the thresholds to either side of the operating one."""
    rule = first_pass.rule
    operating = rule.thresholds if isinstance(rule, GroupRule) else rule
    requests = []
    for side, moved in neighbouring_thresholds(operating, first_pass.grid).items():
        moved_rule = replace(rule, thresholds=np.asarray(moved)) if isinstance(rule, GroupRule) else float(moved)
        requests.append(NearbyRequest(side, moved_rule, passes.request_errors(moved_rule)))
    return requests


def _nearby_breakdowns(trials: CountedTrials, requests: Sequence[NearbyRequest]) -> Breakdowns:
    """Return each rate that the threshold moves, at the thresholds of some counted requests."""
    nearby = defaultdict(list)
    for side, rule, errors in requests:
        moved_metrics = replace(trials.outcomes, errors=errors.tally.counts).metrics()
        threshold = math.nan if isinstance(rule, GroupRule) else on_own_scale(rule, trials.sign)
        for name in trials.metrics:
            if metric_entry(name).by_threshold:
                nearby[name].append(NearbyRate(side, threshold, moved_metrics[name]))
    return Breakdowns(nearby=dict(nearby))


def curve_breakdowns(trials: CountedTrials, need: AtThresholds, grid_errors: GridErrors) -> Breakdowns:
    """Return the curves of FMR, FNMR and IAPAR. Each of the need's thresholds is the tally's or the operating one."""
    maker = _CurveMaker(trials, need, grid_errors)
    curves: dict[tuple[str, AtThresholds], CurvesByVariable] = {("fmr", need): maker.fmr_curves}
    for name in ("fnmr", "iapar"):
        if name in trials.metrics:
            curves[name, need] = partial(maker.single_person_curves, name)
    return Breakdowns(curves=curves)


class _CurveMaker:
    """Makes the curves of a variable's groups when they are asked for, so that many variables cost no memory."""

    def __init__(self, trials: CountedTrials, need: AtThresholds, grid_errors: GridErrors) -> None:
        self._trials = trials
        self._grid_errors = grid_errors
        self._thresholds = np.array(need.thresholds)
        self._everyone = np.arange(len(trials.outcomes.population))

    def fmr_curves(self, variable: str | None) -> dict[str, Curve]:
        """Return the curve of false matches within each group of a variable, or among everyone."""
        false_matches = self._trials.outcomes.false_matches
        at_operating = values_at(*false_matches.errors.within_groups(variable), self._everyone)
        errors = self._at_thresholds(self._grid_errors.false_matches(variable), at_operating)
        return self._repeats.curves(false_matches.split(variable), false_matches.group_codes(variable), errors)

    def single_person_curves(self, name: str, variable: str | None) -> dict[str, Curve]:
        """Return the curve of FNMR or IAPAR for each group of a variable, or for everyone."""
        return single_person_curves(self._trials.metrics[name], self._single_person_rates[name].errors.T, variable)

    @cached_property
    def _repeats(self) -> RepeatedFalseMatches:
        tail = self._trials.passes.tail
        assert tail is not None
        return RepeatedFalseMatches(tail, self._thresholds, len(self._everyone))

    @cached_property
    def _single_person_rates(self) -> dict[str, TrialsAndErrors]:
        """The single-person rates, whose errors have a row for each threshold and a column for each subject."""
        outcomes = self._trials.outcomes
        at_operating = outcomes.errors.by_person(self._everyone)
        attacks_matched = at_operating[:, ATTACK_SCORED]
        if "iapar" in self._trials.metrics:
            attacks_matched = self._at_thresholds(self._grid_errors.attacks_matched(), attacks_matched).T
        misses = self._at_thresholds(self._grid_errors.false_non_matches(), at_operating[:, MATED_SCORED]).T
        return single_person_rates(outcomes.attempts_by_subject, misses, attacks_matched, outcomes.count_failures)

    def _at_thresholds(self, on_grid: Ints, at_operating: Ints) -> Ints:
        """Return each subject's errors at the need's thresholds, from those on the grid and at the operating one."""
        grid = self._grid_errors.thresholds
        errors = on_grid[:, np.searchsorted(grid, self._thresholds).clip(max=len(grid) - 1)]
        rule = self._trials.first_pass.rule
        if not isinstance(rule, GroupRule):
            errors[:, self._thresholds == rule] = at_operating[:, None]
        return errors
