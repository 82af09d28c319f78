"""From a 1:1 system's tallies of trials and of errors to its rates: in all, by level, and at other thresholds.

The tallies keep non-mated trials, which have two people, apart from *single-person* trials: mated ones and attacks.
For the latter `TrialCounts` has four columns for each person: mated with a score, mated and failed, attack with a
score, and attack that failed. A tally of errors has the same form.

- A *tally* is something that is counted in a *pass* over the input. Requesting one returns a `PendingTally`, whose
  `.tally` is filled once the pass has run. *Attempts* are all the trials, whatever their outcome.
- An analysis states its `Needs`, and the counts that meet them are its `Breakdowns`. `ByLevel` is a need for counts at
  each *level* of some conditions, such as each site. `AtThresholds` is a need for a `Curve`: each person's errors at
  several thresholds. *Nearby* rates are those at the thresholds on either side of the operating one.
- A `Rule` is one threshold for everyone, or a `GroupRule` with a threshold for each group.
- A `Split` holds a metric's counts for each group of a variable. IAPAR is the share of presentation attacks that match.
"""

import math
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from evenmatch._arrays import Ints
from evenmatch._sorting import distinct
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
    in_level_order,
)
from evenmatch.analysis.study import ConditionLevels
from evenmatch.analysis.thresholds import on_own_scale
from evenmatch.analysis.verification.false_matches import (
    FEWEST_REMEMBERED_SPLITS,
    FalseMatches,
    NonMatedCounts,
    RepeatedFalseMatches,
)
from evenmatch.catalogue.metrics import metric_entry
from evenmatch.catalogue.outcomes import SPECIES
from evenmatch.read.people.population import Population
from evenmatch.tally.edges import Neighbour, neighbouring_thresholds
from evenmatch.tally.grid import GridErrors
from evenmatch.tally.passes import FirstPass, Passes, PendingTally
from evenmatch.tally.people import ATTACK_SCORED, MATED_SCORED, ErrorCounts, Strata, TrialCounts
from evenmatch.tally.profiles import pack_variables
from evenmatch.tally.rules import GroupRule, Rule, threshold_range
from evenmatch.tally.tables import AttackCounts, AttackErrorCounts

_ATTEMPT_COLUMNS = 4


class TrialsAndErrors(NamedTuple):
    """The trials of one rate and the errors among them, as aligned arrays."""

    trials: Ints
    errors: Ints


def single_person_rates(
    attempts: Ints, false_non_matches: Ints, attacks_matched: Ints, count_failures: bool
) -> dict[str, TrialsAndErrors]:
    """Return each person's trials and errors for every rate whose trials have one person, by the rate's name.

    `attempts` has a row for each person, with the four columns that the module describes. `false_non_matches` and
    `attacks_matched` count errors among the trials that have a score. They have an item for each person.

    With `count_failures`, a failed comparison is a trial that did not match. Otherwise FNMR leaves it out. An attack
    without a score was stopped, and always counts.
    """
    scored, failed, scored_attacks, failed_attacks = attempts.T
    counted_failed = failed if count_failures else 0
    return {
        "fnmr": TrialsAndErrors(scored + counted_failed, false_non_matches + counted_failed),
        "comparison_failure": TrialsAndErrors(scored + failed, failed),
        "false_reject": TrialsAndErrors(scored + failed, false_non_matches + failed),
        "iapar": TrialsAndErrors(scored_attacks + failed_attacks, attacks_matched),
    }


@dataclass(frozen=True)
class TrialOutcomes:
    """A tally of trials and the tally of the errors among them. If they are by level, both number the levels alike."""

    system: str
    population: Population
    count_failures: bool
    """Whether a comparison that gave no score counts as a non-match, and is not left out."""
    attempts: TrialCounts
    errors: TrialCounts
    non_mated: NonMatedCounts
    """The non-mated trials of `attempts`. Listing their pairs is costly, so it is done once for all thresholds."""
    lumps: tuple[int, int] = (1, 1)
    """The `lump` of the single-person rates' counts, and that of FMR's."""
    remembered_splits: int = FEWEST_REMEMBERED_SPLITS
    """As in `FalseMatches`."""

    @cached_property
    def false_matches(self) -> FalseMatches:
        """The non-mated trials with their errors."""
        errors = NonMatedCounts(self.errors.pairs)
        return FalseMatches(self.population, self.non_mated, errors, self.lumps[1], self.remembered_splits)

    @cached_property
    def attempts_by_subject(self) -> Ints:
        """The four columns of single-person trials, with a row for each subject."""
        return self._by_subject(self.attempts)

    @cached_property
    def errors_by_subject(self) -> Ints:
        """The errors among `attempts_by_subject`."""
        return self._by_subject(self.errors)

    def _by_subject(self, counts: TrialCounts) -> Ints:
        """Return the single-person trials of a tally that is not by level, with a row for each subject."""
        keys, of_keys = counts.singles.items()
        table = np.zeros(len(self.population) * _ATTEMPT_COLUMNS, np.int64)
        table[keys] = of_keys
        return table.reshape(-1, _ATTEMPT_COLUMNS)

    def metrics(self) -> dict[str, Metric]:
        """Return every rate that 1:1 trials can give, by name."""
        fmr = self.false_matches
        details = PairDetails(fmr.trials.pairs, fmr.errors.pairs, fmr.split_without)
        metrics = {"fmr": Metric(self.system, "fmr", fmr.overall, fmr.split, pairs=details)}
        rates = self._single_person_rates(self.attempts_by_subject, self.errors_by_subject)
        for name, (trials, errors) in rates.items():
            metrics[name] = single_person_metric(self.system, name, self.population, trials, errors, self.lumps[0])
        return metrics

    def scored_trials(self) -> tuple[Metric, Metric]:
        """Return each person's mated trials that have a score, and then their non-mated trials that have one.

        They come as `Metric` objects so that they can be split by any variable. Their `errors` mean nothing.
        """
        mated = self.attempts_by_subject[:, MATED_SCORED]
        non_mated = self.false_matches
        # `failed_pairs` exists only where failed comparisons are among the non-mated trials, and must be taken out.
        if self.attempts.failed_pairs is not None and self.attempts.failed_non_mated:
            with_score = NonMatedCounts(self.attempts.pairs, left_out=self.attempts.failed_pairs)
            non_mated = replace(non_mated, trials=with_score)
        return (
            single_person_metric(self.system, "mated_score", self.population, trials=mated, errors=mated),
            Metric(self.system, "non_mated_score", non_mated.overall, non_mated.split),
        )

    def by_level(self, need: ByLevel) -> dict[str, dict[int, Split]]:
        """Return each rate's counts by level, as `[metric name][level number]`. Levels without trials are left out.

        A need that has a grouping gets only FMR. A need without one gets the single-person rates too.
        """
        if not len(self.attempts.levels):  # The need is by species, and no trial was an attack.
            return {"fmr": {}}
        splits = self.false_matches.splits_by_level(need.grouping, level_count=len(self.attempts.levels.numbers))
        by_metric = {"fmr": {number: split for number, split in enumerate(splits) if len(split.pool.subjects)}}
        if need.grouping is None:
            # The tally's own keys are `(level * len(population) + subject) * _ATTEMPT_COLUMNS + column`.
            tally_keys, _ = self.attempts.singles.items()
            keys = distinct(tally_keys // _ATTEMPT_COLUMNS)
            rates = self._single_person_rates(self.attempts.by_person(keys), self.errors.by_person(keys))
            for name, (trials, errors) in rates.items():
                by_metric[name] = single_person_levels(keys, trials, errors, self.population, self.lumps[0])
        return by_metric

    def _single_person_rates(self, attempts: Ints, errors: Ints) -> dict[str, TrialsAndErrors]:
        """Return the single-person rates, from the four columns of some people's trials and of their errors."""
        return single_person_rates(attempts, errors[:, MATED_SCORED], errors[:, ATTACK_SCORED], self.count_failures)


@dataclass(frozen=True)
class CountedTrials:
    """A 1:1 system's trials after the first round of counts, with the `passes` that can count more of them."""

    passes: Passes
    first_pass: FirstPass
    outcomes: TrialOutcomes
    metrics: Mapping[str, Metric]
    """The metrics that the result reports, by name."""
    has_scores: bool
    """False if the system gives only decisions, so that no other threshold can be tried."""
    sign: float
    """-1 if the system gives distances, which were negated so that higher is more alike. Otherwise 1."""
    conditions: ConditionLevels
    """The conditions that the trials record, each with the order of its levels."""
    has_decided_attacks: bool = False
    """Whether some attacks have only a decision, so that IAPAR is known at no other threshold."""

    def moves_with_threshold(self, metric: str) -> bool:
        """Return whether a metric can be given at other thresholds."""
        entry = metric_entry(metric)
        return entry.by_threshold and not (entry.trial_kind == "attack" and self.has_decided_attacks)


class LevelRequest(NamedTuple):
    """The request for the trials of all needs by level that have the same conditions. They share one tally."""

    needs: Sequence[ByLevel]
    strata: Strata
    """The conditions to count by, and the variables within whose groups non-mated trials are counted."""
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
    """Request the tallies for those of the needs that are not met in `known` already.

    Every need that is met has an entry for FMR, so that is the entry which is looked for.
    """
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
    errors_by_level = [request_level_errors(passes, request, trials.first_pass.rule) for request in by_level]
    return PendingBreakdowns(by_level, errors_by_level, at_thresholds, nearby)


def collect_breakdowns(trials: CountedTrials, pending: PendingBreakdowns) -> Breakdowns:
    """Return the breakdowns that some requested tallies give, once they have been counted."""
    breakdowns = level_breakdowns(trials, pending.by_level, pending.errors_by_level)
    for need, grid_errors in pending.at_thresholds.items():
        breakdowns = breakdowns.merged_with(curve_breakdowns(trials, need, grid_errors.tally))
    return breakdowns.merged_with(_nearby_breakdowns(trials, pending.nearby))


def request_levels(passes: Passes, needs: Iterable[ByLevel], recorded: Collection[str]) -> list[LevelRequest]:
    """Request the trials by level, with one request for all the needs that have the same conditions.

    `recorded` names the conditions that the trials have. A need for any other condition is skipped.
    """
    needs_by_conditions = defaultdict(list)
    for need in dict.fromkeys(needs):
        if all(name in recorded for name in need.conditions):
            needs_by_conditions[need.conditions].append(need)
    requests = []
    for conditions, needs_of_request in needs_by_conditions.items():
        groupings = [need.grouping for need in needs_of_request if need.grouping]
        strata = Strata(conditions, pack_variables(groupings, passes.layout.subjects))
        attempts: PendingTally[TrialCounts]
        if SPECIES in conditions:
            attempts = passes.request(partial(AttackCounts, passes.layout, strata), needs_scores=False)
        else:
            attempts = passes.request_attempts(strata)
        requests.append(LevelRequest(needs_of_request, strata, attempts))
    return requests


def request_level_errors(passes: Passes, request: LevelRequest, rule: Rule) -> PendingTally[ErrorCounts]:
    """Request the errors under `rule` among the trials of a request by level. Only attacks are counted by species."""
    if SPECIES in request.strata.conditions:
        return passes.request(partial(AttackErrorCounts, passes.layout, rule, request.strata), threshold_range(rule))
    return passes.request_errors(rule, request.strata)


def level_breakdowns(
    trials: CountedTrials, requests: Sequence[LevelRequest], error_tallies: Sequence[PendingTally[ErrorCounts]]
) -> Breakdowns:
    """Return the rates by level, from the counted trials of each request and the errors among them."""
    by_level = {}
    too_many_levels = []
    for request, errors in zip(requests, error_tallies, strict=True):
        attempts = request.attempts.tally
        conditions = attempts.levels.conditions
        if attempts.overflowed:  # The pass met too many levels, and gave up counting them.
            too_many_levels.append(conditions)
            continue
        outcomes = replace(
            trials.outcomes,
            attempts=attempts,
            errors=errors.tally.counts.numbered_like(attempts),
            non_mated=NonMatedCounts(attempts.pairs),
        )
        levels_by_number = list(attempts.levels.numbers)
        if isinstance(attempts, AttackCounts):
            levels_by_number = attempts.levels_as_spelled()
        orders = [trials.conditions.get(name) for name in conditions]
        for need in request.needs:
            for name, splits in outcomes.by_level(need).items():
                if name in trials.metrics:
                    by_level[name, need] = in_level_order(splits, levels_by_number, orders)
    return Breakdowns(by_level=by_level, too_many_levels=too_many_levels)


def _request_nearby(passes: Passes, first_pass: FirstPass) -> list[NearbyRequest]:
    """Request the errors at the thresholds to either side of the operating one."""
    rule = first_pass.rule
    operating = rule.thresholds if isinstance(rule, GroupRule) else rule
    requests = []
    for side, moved in neighbouring_thresholds(operating, first_pass.grid).items():
        if np.min(moved) < first_pass.loosest_known:
            continue
        moved_rule = replace(rule, thresholds=np.asarray(moved)) if isinstance(rule, GroupRule) else float(moved)
        requests.append(NearbyRequest(side, moved_rule, passes.request_errors(moved_rule)))
    return requests


def _nearby_breakdowns(trials: CountedTrials, requests: Sequence[NearbyRequest]) -> Breakdowns:
    """Return each rate that depends on the threshold, at the neighbouring thresholds whose errors have been counted."""
    nearby = defaultdict(list)
    for side, rule, errors in requests:
        # Each split at these thresholds is wanted only once.
        moved_metrics = replace(trials.outcomes, errors=errors.tally.counts, remembered_splits=1).metrics()
        # With a threshold for each group, there is no one threshold to report.
        threshold = math.nan if isinstance(rule, GroupRule) else on_own_scale(rule, trials.sign)
        for name in trials.metrics:
            if trials.moves_with_threshold(name):
                nearby[name].append(NearbyRate(side, threshold, moved_metrics[name]))
    return Breakdowns(nearby=dict(nearby))


def curve_breakdowns(trials: CountedTrials, need: AtThresholds, grid_errors: GridErrors) -> Breakdowns:
    """Return the curves of FMR, FNMR and, if it is reported, IAPAR.

    Each threshold of `need` must be one of `grid_errors.thresholds`, or else the operating threshold.
    """
    maker = _CurveMaker(trials, need, grid_errors)
    curves: dict[tuple[str, AtThresholds], CurvesByVariable] = {("fmr", need): maker.fmr_curves}
    for name in ("fnmr", "iapar"):
        if name in trials.metrics and trials.moves_with_threshold(name):
            curves[name, need] = partial(maker.single_person_curves, name)
    return Breakdowns(curves=curves)


class _CurveMaker:
    """Makes the curves of a variable's groups only when they are asked for, so that not all need be held in memory."""

    def __init__(self, trials: CountedTrials, need: AtThresholds, grid_errors: GridErrors) -> None:
        self._trials = trials
        self._grid_errors = grid_errors
        self._thresholds = np.array(need.thresholds)
        self._subject_count = len(trials.outcomes.population)
        self._single_person_errors: dict[str, Ints] = {}

    def fmr_curves(self, variable: str | None) -> dict[str, Curve]:
        """Return the curve of false matches within each group of a variable, or among everyone."""
        false_matches = self._trials.outcomes.false_matches
        split = false_matches.split(variable)
        at_operating = np.zeros(self._subject_count, np.int64)
        at_operating[split.pool.subjects] = split.pool.errors
        errors = self._at_thresholds(self._grid_errors.false_matches(variable), at_operating, split.pool.trials)
        return self._repeats.curves(split, false_matches.group_codes(variable), errors)

    def single_person_curves(self, name: str, variable: str | None) -> dict[str, Curve]:
        """Return the curve of FNMR or IAPAR for each group of a variable, or for everyone."""
        if name not in self._single_person_errors:
            self._single_person_errors[name] = self._errors_of_rate(name)
        return single_person_curves(self._trials.metrics[name], self._single_person_errors[name], variable)

    @cached_property
    def _repeats(self) -> RepeatedFalseMatches:
        """The pairs with several false matches, which an interval needs, from the high scores that a pass kept."""
        tail = self._trials.passes.tail
        assert tail is not None
        return RepeatedFalseMatches(tail, self._thresholds, self._subject_count)

    def _errors_of_rate(self, name: str) -> Ints:
        """Return the errors of FNMR or IAPAR, with a row for each subject and a column for each threshold."""
        outcomes = self._trials.outcomes
        if name == "iapar":
            on_grid, at_operating = self._grid_errors.attacks_matched(), outcomes.errors_by_subject[:, ATTACK_SCORED]
        else:
            on_grid, at_operating = self._grid_errors.false_non_matches(), outcomes.errors_by_subject[:, MATED_SCORED]
        # These errors are the trials without a score, which no threshold changes.
        none = np.zeros_like(at_operating)
        trials, failures = single_person_rates(outcomes.attempts_by_subject, none, none, outcomes.count_failures)[name]
        errors = self._at_thresholds(on_grid, at_operating, trials)
        errors += failures.astype(errors.dtype)[:, None]
        return errors

    def _at_thresholds(self, on_grid: Ints, at_operating: Ints, trials: Ints) -> Ints:
        """Return the errors with a row for each subject and a column for each of the need's thresholds.

        `on_grid` has a column for each threshold of the tally's grid. The operating threshold need not be on that grid,
        so its column is filled from `at_operating`, each subject's errors there. A `GroupRule` has no such column,
        since it is not one threshold for everyone.

        The table is copied several times, so its integers are only as wide as the people's `trials` need.
        """
        grid, rule = self._grid_errors.thresholds, self._trials.first_pass.rule
        steps = np.searchsorted(grid, self._thresholds).clip(max=len(grid) - 1)
        narrow_type = np.min_scalar_type(-1 - int(trials.max(initial=0)))  # A negative number makes it signed.
        errors: Ints = np.empty((self._subject_count, len(steps)), narrow_type, order="F")
        for column, (threshold, step) in enumerate(zip(self._thresholds.tolist(), steps.tolist(), strict=True)):
            is_operating = not isinstance(rule, GroupRule) and threshold == rule
            errors[:, column] = at_operating if is_operating else on_grid[:, step]
        return errors
