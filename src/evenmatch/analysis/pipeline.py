"""A whole evaluation, step by step. This is the only module that decides when the trials are counted.

An input may have a billion rows, so no analysis reads it. An analysis says which counts it needs (see `needs`), and
makes its rows from the counts that it is given. The pipeline merges the needs of all analyses, and counts them in two
rounds:

1. `measure_system` counts a system's trials and errors, with every need that follows from the plan alone.
2. `_follow_up` serves the analyses that depend on what was found, such as the checks of robustness.

A *pass* is one reading of the input, and a *tally* is something that a pass counts. Tallies are first requested, and
`passes.run_pending()` then counts all that are waiting. A round does not always cost a pass. The first pass over 1:1
trials keeps the trials that would be errors at thresholds near the operating one, and later requests are met from
those where possible (see `tally.passes`). Searches and logs are held in memory once they have been read.

The readers may scan a table by themselves before any counting, as when they must find the people because there is no
subject table, or find the periods to monitor. docs/performance.md lists the passes.

A *log* is a table of transactions, such as attempts to enrol. `Breakdowns` are a system's counts by the levels of
conditions (such as each site) or at other thresholds. `Results` holds the tables of results.json, and `results.add`
appends each row to the table of its type.
"""

from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import partial
from operator import attrgetter
from typing import TYPE_CHECKING, get_args

from threadpoolctl import threadpool_limits

from evenmatch._arrays import Bools
from evenmatch.analysis import robustness, sample_census, sample_variables, scores, sweep
from evenmatch.analysis.census import census_rows, group_rows
from evenmatch.analysis.comparison.lacking import with_lacking_trials
from evenmatch.analysis.comparison.own_people import check_own_people
from evenmatch.analysis.comparison.systems import comparison_rows
from evenmatch.analysis.decide import accuracy, advice, projections
from evenmatch.analysis.events import event_breakdowns
from evenmatch.analysis.explain import adjusted, duration_rechecks, imbalance, monitor, rechecks, strata
from evenmatch.analysis.level_differentials import level_differential_rows
from evenmatch.analysis.needs import AtThresholds, Breakdowns, Needs, too_many_levels_notes
from evenmatch.analysis.overlaps import record_suppression
from evenmatch.analysis.public_figures import people_to_leave_out, public_figures
from evenmatch.analysis.rates import rows_of_metrics
from evenmatch.analysis.study import ConditionLevels, Measurements, Study
from evenmatch.analysis.suspects import Suspects, suspect_rows
from evenmatch.analysis.system_inputs import SystemInputs, open_inputs
from evenmatch.analysis.threads import background_threads, result_of
from evenmatch.analysis.unscored import guarded_differentials
from evenmatch.catalogue.metrics import METRICS
from evenmatch.catalogue.outcomes import CoveredStage
from evenmatch.plan.model import Plan
from evenmatch.read.searches.model import Searches
from evenmatch.result.base import Row, grouped
from evenmatch.result.model import Results
from evenmatch.result.rates import DifferentialRow, RateRow
from evenmatch.result.scenario import StageRow
from evenmatch.result.study import NoteRow
from evenmatch.tally.rules import TargetRate
from evenmatch.tally.sources import TrialSources

# The code for each kind of input, and for the analyses that a plan must ask for, is imported only where it is needed.
# This keeps start-up short: 1:1 trials alone bring the compiled counting loops, which are slow to load.
if TYPE_CHECKING:
    from evenmatch.analysis.identification.measure import CountedSearches
    from evenmatch.analysis.verification.measure import TrialSetup
    from evenmatch.analysis.verification.outcomes import CountedTrials

_MOST_HELD_INPUTS = 4
"""There is room to keep this many inputs of `limits.pilot_rows` rows in memory after their first pass, and the systems
share it equally. An input that is larger than its share is read again."""


@dataclass(frozen=True)
class MeasuredSystem:
    """A system after the first round: what was measured, and the state from which the second round can count more."""

    measurements: Measurements
    trials: "CountedTrials | None" = None
    """For a 1:1 system."""
    searches: "CountedSearches | None" = None
    """For a 1:N system."""
    suspects: Suspects | None = None
    """For a 1:1 system that has scores."""
    compared_scores: Sequence[scores.ComparedScores] = ()


def analyse(
    study: Study, results: Results, criteria: Callable[[Results], Iterable[Row]], may_be_published: bool = True
) -> list[Measurements]:
    """Fill the tables of `results` that rest on the data, and return what was measured of each system.

    `criteria` gives the verdicts on the plan's limits. They are needed midway, because a failed limit is a finding
    that the second round puts to the test.

    If the result `may_be_published`, the last step records what a public edition needs to protect small groups.
    """
    if study.plan.discard is not None:
        from evenmatch.analysis.discard import check_quality

        check_quality(study)
    # The statistics' matrices are so small that BLAS threads wait for each other longer than they work.
    with threadpool_limits(1, "blas"), background_threads() as background:
        systems, score_rows = [], scores.PendingScoreRows(background)
        for name in study.plan.systems:
            systems.append(measure_system(study, name))
            score_rows.add(systems[-1].compared_scores)
        systems = _taken_together(study, systems)
        measurements = [system.measurements for system in systems]
        # `accuracy.rows` is a generator, so all its work is done by the thread that lists it.
        accuracy_rows = [background.submit(list, accuracy.rows(study.plan, own)) for own in measurements]
        _add_main_tables(study, results, measurements, score_rows)
        results.add(list(criteria(results)))
        rates = grouped(results.rates, attrgetter("system"))
        differentials = grouped(results.differentials, attrgetter("system"))
        for system, figures in zip(systems, accuracy_rows, strict=True):
            name = system.measurements.system
            results.add(result_of(figures))
            _follow_up(study, results, system, rates.get(name, []), differentials.get(name, []))
        if may_be_published:
            _prepare_public_edition(study, results, systems, criteria)
    return measurements


def measure_systems(study: Study) -> list[MeasuredSystem]:
    """Run the first round for every system. It has every check of how the data were read, so `init` runs it too."""
    return _taken_together(study, [measure_system(study, name) for name in study.plan.systems])


def _taken_together(study: Study, systems: Sequence[MeasuredSystem]) -> list[MeasuredSystem]:
    """Return the systems after the steps of the first round that need all of them to have been measured."""
    check_own_people(study, [system.measurements for system in systems])
    measurements = with_lacking_trials(study, [system.measurements for system in systems])
    measurements = [sample_variables.with_sample_variables(study, own) for own in measurements]
    return [replace(system, measurements=own) for system, own in zip(systems, measurements, strict=True)]


def _prepare_public_edition(
    study: Study, results: Results, systems: Sequence[MeasuredSystem], criteria: Callable[[Results], Iterable[Row]]
) -> None:
    """Record which groups must be hidden and, if a few people cost a large group, the figures without those people."""
    measurements = [system.measurements for system in systems]
    record_suppression(study, measurements, results)
    left_out = people_to_leave_out(study, measurements, results)
    if left_out.any():
        measurements = [_with_pairs_counted(system, left_out) for system in systems]
        results.public_figures = public_figures(study, measurements, results, left_out, criteria)


def _with_pairs_counted(system: MeasuredSystem, left_out: Bools) -> Measurements:
    """Return a system's measurements, in a form from which these people's non-mated trials can be taken exactly.

    The list of each pair's trials serves for that. Where it is only a sample, one more pass counts their trials.
    """
    trials, measurements = system.trials, system.measurements
    if trials is None:
        return measurements
    false_matches = trials.outcomes.false_matches
    listed = false_matches.trials.pairs
    if listed is None or not listed.sampled or false_matches.errors.pairs is None:
        return measurements

    from evenmatch.analysis.verification.false_matches import NonMatedCounts
    from evenmatch.tally.left_out import TrialsOfSome

    theirs = trials.passes.request(partial(TrialsOfSome, trials.passes.layout, left_out), needs_scores=False)
    trials.passes.run_pending()
    others = replace(false_matches, trials=NonMatedCounts(false_matches.trials.counts, left_out=theirs.tally.pairs))
    metrics = []
    for metric in measurements.metrics:
        if metric.pairs is not None and metric.pairs.with_trials is listed:
            metrics.append(replace(metric, pairs=replace(metric.pairs, split_without=others.split_without)))
        else:
            metrics.append(metric)
    return replace(measurements, metrics=metrics)


def measure_system(study: Study, name: str, compare_scores: bool = True) -> MeasuredSystem:
    """Run the first round for one system: read its trials or searches, and then its log and its attempts.

    Without `compare_scores` the first pass is the same, but the groups' scores are not compared.
    """
    inputs = open_inputs(study, name)
    measurements = inputs.measurements
    _check_plan(study, measurements.conditions)
    needs = Needs.merged(
        [
            strata.needs(study, name, measurements.conditions),
            adjusted.needs(study, name, measurements.conditions),
            monitor.needs(study, name, measurements.conditions),
            sample_variables.needs(study, name),
        ]
    )

    trials = searches = None
    presences: sample_census.Presences = {}
    compared_scores: list[scores.ComparedScores] = []
    if inputs.trials is not None:
        setup = _set_up_trials(study, name, inputs.trials, measurements.conditions)
        presences = sample_census.request_presences(study, setup.passes)
        trials, trial_measurements = _measure_trials(study, setup, needs)
        measurements = measurements.merged_with(trial_measurements)
        if compare_scores and measurements.scores.histograms is not None and "scores" not in study.plan.analysis.skip:
            of_scores, compared_scores = scores.measure_scores(study, measurements, trials.passes.count_histograms)
            measurements = measurements.merged_with(of_scores)
    if inputs.searches is not None:
        searches, search_measurements = _measure_searches(study, name, inputs.searches)
        measurements = measurements.merged_with(search_measurements)
    measurements = _with_log_and_attempts(study, inputs, trials, measurements)
    measurements = replace(measurements, appearances=sample_census.appearances(study, name, inputs, presences))
    if study.plan.discard is not None:
        discard_rows = _measure_discard(study, inputs.trials, trials, measurements)
        measurements = measurements.merged_with(Measurements(name, rows=discard_rows))
    suspects = None
    if trials is not None and trials.has_scores:
        from evenmatch.analysis.verification.suspects import find_suspects
        from evenmatch.analysis.verification.without_suspects import rates_without

        suspects = find_suspects(trials)
        without = rates_without(study, measurements, suspects)
        measurements = measurements.merged_with(Measurements(name, suspects=without))

    # The needs of 1:1 trials were met during their passes. Rates of searches, attempts and templates remain.
    in_memory_breakdowns = event_breakdowns(study, measurements, needs)
    notes = too_many_levels_notes(name, in_memory_breakdowns, measurements.breakdowns, study.limits.levels)
    measurements = measurements.merged_with(Measurements(name, breakdowns=in_memory_breakdowns, rows=notes))
    return MeasuredSystem(measurements, trials, searches, suspects, compared_scores)


def _check_plan(study: Study, conditions: ConditionLevels) -> None:
    """Refuse a plan that cannot be carried out on these data, before time is spent on the trials."""
    adjusted.check_columns(study, conditions)
    if study.plan.subgroups is not None:
        from evenmatch.analysis.explain import subgroups

        subgroups.check_size(study)
    projections.check_groups(study)


def _set_up_trials(study: Study, name: str, sources: TrialSources, conditions: ConditionLevels) -> "TrialSetup":
    """Return how a 1:1 system's trials are to be counted.

    The import loads compiled code, which is slow. Meanwhile another thread reads the trials into memory, if they are a
    table of at most `limits.pilot_rows` rows, so that a small table is read only once. Otherwise it reads a sample.
    """
    with ThreadPoolExecutor(1) as executor:
        reading = executor.submit(sources.read_ahead, study.runner, study.limits.pilot_rows)
        from evenmatch.analysis.verification.measure import set_up_trials

    return set_up_trials(study, name, reading.result(), conditions)


def _measure_trials(study: Study, setup: "TrialSetup", needs: Needs) -> tuple["CountedTrials", Measurements]:
    """Count a 1:1 system's trials, settle its threshold, and count its errors there."""
    from evenmatch.analysis.verification import measure

    # The goal is the plan's threshold, or else the FMR for which a threshold is to be found.
    passes, goal = setup.passes, setup.scope.goal
    trial_tallies = measure.request_trial_tallies(study, setup, needs)
    error_tallies = None
    if not isinstance(goal, TargetRate):
        # The plan gives the threshold, so the first pass can count the errors too.
        error_tallies = measure.request_error_tallies(passes, trial_tallies, goal)

    first_pass = passes.run_first(setup.scope, keep_held=_has_room_to_hold(study, setup.source.rows))
    measure.check_first_pass(study, setup, first_pass)

    if error_tallies is None:
        threshold_found = first_pass.rule
        error_tallies = measure.request_error_tallies(passes, trial_tallies, threshold_found)
        passes.run_pending()
    return measure.measure_trials(study, setup, first_pass, trial_tallies, error_tallies)


def _has_room_to_hold(study: Study, rows: int | None) -> bool:
    """Return whether what is held of an input with so many rows is within one system's share of the room."""
    most_rows = study.limits.pilot_rows
    held_rows = most_rows if rows is None else min(rows, most_rows)
    return held_rows * len(study.plan.systems) <= _MOST_HELD_INPUTS * most_rows


def _measure_discard(
    study: Study, sources: TrialSources | None, trials: "CountedTrials | None", measurements: Measurements
) -> list[Row]:
    """Return a system's discard curves. One pass or two find the cuts, and one more counts the attempts by them."""
    from evenmatch.analysis import discard
    from evenmatch.tally.discard import DiscardCounts, find_cuts

    name = measurements.system
    if sources is None or trials is None or not discard.has_mated_trials(measurements):
        return [discard.no_curves_note(study, name)]
    source = discard.source_of_mated_trials(sources)
    cuts = find_cuts(study.runner, source, discard.SHARES, study.limits.distinct_scores)
    if cuts is None:
        return [discard.no_curves_note(study, name)]
    make_empty = partial(DiscardCounts, len(study.population), trials.first_pass.rule, cuts)
    counted = study.runner.run_pass(source, make_empty, "Counting by quality")
    return list(discard.rows(study, name, cuts, counted))


def _measure_searches(study: Study, name: str, searches: Searches) -> tuple["CountedSearches", Measurements]:
    """Read a 1:N system's candidate lists, for each search's best scores and then for the rank of its mate."""
    from evenmatch.analysis.identification import measure, outcomes
    from evenmatch.tally.searches import count_searches

    settings = outcomes.search_settings(study.plan, name)
    best_scores, ahead_of_mate, longest_list = count_searches(
        study.runner, searches, settings.by_reference, settings.depth, study.limits.pilot_rows
    )
    searched = outcomes.search_outcomes(study.population, settings, searches, best_scores, ahead_of_mate, longest_list)
    return measure.measure_searches(study, searched)


def _with_log_and_attempts(
    study: Study, inputs: SystemInputs, trials: "CountedTrials | None", measurements: Measurements
) -> Measurements:
    """Return a system's measurements with the rates of its log and of its attempts, its stages, and its funnel.

    Attempts are judged at the threshold, so they follow the trials. Reading those of a table takes one more pass.
    """
    name, log = measurements.system, inputs.log
    stages: set[CoveredStage] = set()
    if log is None or any(len(metric.overall.subjects) for metric in measurements.metrics):
        stages.add("compare")
    if log is not None:
        from evenmatch.analysis.transactions import measure_log

        measurements = measurements.merged_with(measure_log(study, name, log))
        stages |= log.stages
    is_asked = any(study.asks_for_metric(entry.key) for entry in METRICS.values() if entry.of_whole_transactions)
    if log is not None or inputs.attempt_tables or is_asked:
        from evenmatch.analysis.attempts.measure import with_attempts

        measurements = with_attempts(study, inputs, trials, measurements)
        if any(metric.name == "fnmr" and len(metric.overall.subjects) for metric in measurements.metrics):
            # The log may have given FNMR, though no trial is mated.
            kept = [row for row in measurements.rows if not isinstance(row, NoteRow) or row.code != "no_mated_trials"]
            measurements = replace(measurements, rows=kept)

    rows: list[Row] = [StageRow(system=name, stage=stage) for stage in get_args(CoveredStage) if stage in stages]
    if log is not None:
        from evenmatch.analysis.funnel import funnel_rows

        rows += funnel_rows(study, log, measurements)
    return measurements.merged_with(Measurements(name, rows=rows))


def _add_main_tables(
    study: Study, results: Results, systems: Sequence[Measurements], score_rows: scores.PendingScoreRows
) -> None:
    """Add the rates and differentials of every system, in all and by condition, and compare the systems."""
    plan = study.plan
    results.add(group_rows(study))
    metrics = [(plan, metric) for measurements in systems for metric in measurements.metrics]
    rows_of_each_metric = iter(rows_of_metrics(metrics, resample=True))
    score_rows_of = score_rows.by_system()
    for measurements in systems:
        for _ in measurements.metrics:
            results.add(next(rows_of_each_metric))
        results.add(score_rows_of.get(measurements.system, []))
        results.add(measurements.rows)
        results.add(suspect_rows(study, measurements))
        results.add(sweep.sweep_rows(plan, measurements))
        if plan.regressions:
            from evenmatch.analysis.regression.models import regression_rows

            results.add(regression_rows(study, measurements))
    results.add(sweep.sweep_differential_rows(plan, results.sweep, results.rates, results.differentials))
    results.add(census_rows(study, systems))
    results.add(sample_census.sample_census_rows(study, systems))
    results.add(sample_variables.scope_notes(study))
    results.add(list(comparison_rows(results, systems)))
    results.differentials = guarded_differentials(plan, results)
    for measurements in systems:
        results.add(strata.rows(study, measurements))
        results.add(level_differential_rows(study, measurements, results))


def _follow_up(
    study: Study, results: Results, system: MeasuredSystem, rates: list[RateRow], differentials: list[DifferentialRow]
) -> None:
    """Run the analyses of one system that rest on the main tables, and the second round of counts for them.

    `rates` and `differentials` are the system's own rows, so that no analysis need search those of all the systems.
    """
    plan, measurements = study.plan, system.measurements

    # These analyses have all their counts from the first round. The test of unequal use (whether the groups' trials
    # were spread alike over the levels of a condition) reads the table `strata`.
    results.confounding = imbalance.confounding_with_unequal_use(plan, results, measurements.system)
    results.add(adjusted.rows(study, measurements, differentials))
    results.add(accuracy.rate_spread_rows(measurements.system, rates))
    results.add(projections.rows(study, measurements, results.cross_group))

    # These analyses look at what was found, and say what else must be counted.
    found = results.model_copy(update={"rates": rates, "differentials": differentials})
    cases = robustness.cases_to_check(plan, found, measurements)
    adjustments = rechecks.adjustments_to_try(study, found, measurements)
    advice_thresholds = advice.thresholds_to_try(study, measurements)
    needs = [robustness.needs(cases), rechecks.needs(adjustments), advice.needs(advice_thresholds)]
    if plan.subgroups is not None:
        from evenmatch.analysis.explain import subgroups

        subgroup_searches, notes = subgroups.search(study, measurements)
        results.add(notes)
        needs.append(subgroups.needs(subgroup_searches))
    monitoring = monitor.watch_periods(study, measurements, results.strata)
    results.add(monitoring.rows)
    needs.append(monitor.alarm_needs(monitoring))

    further = count_further(study, system, Needs.merged(needs))
    breakdowns = measurements.breakdowns.merged_with(further)

    results.add(robustness.rows(study, cases, breakdowns))
    results.add(rechecks.rows(plan, adjustments, breakdowns))
    results.add(list(duration_rechecks.rows(study, found, measurements)))
    if plan.subgroups is not None:
        results.add(subgroups.rows(plan, subgroup_searches, breakdowns))
    results.add(monitor.alarm_rows(plan, monitoring, breakdowns))
    results.add(advice.rows(plan, measurements, advice_thresholds, breakdowns))
    if isinstance(advice_thresholds, AtThresholds):
        _sweep_advised_thresholds(plan, results, measurements, breakdowns, advice_thresholds)
    results.add(too_many_levels_notes(measurements.system, further, measurements.breakdowns, study.limits.levels))


def _sweep_advised_thresholds(
    plan: Plan, results: Results, measurements: Measurements, breakdowns: Breakdowns, tried: AtThresholds
) -> None:
    """Add a system's advised thresholds to its sweep, so that every variable has its rates and gaps there."""
    system = measurements.system
    swept = {row.threshold for row in results.sweep if row.system == system}
    shared = [row for row in results.advice if row.system == system and row.basis != "per_group"]
    advised = {row.threshold for row in shared if row.threshold is not None} - swept
    if not swept or not advised:
        return
    rates = list(sweep.rows_at(plan, measurements, breakdowns, tried, advised))
    gaps = sweep.sweep_differential_rows(plan, rates, results.rates, results.differentials)
    results.sweep = sweep.with_further_thresholds(results.sweep, rates)
    results.sweep_differentials = sweep.with_further_thresholds(results.sweep_differentials, gaps)


def count_further(study: Study, system: MeasuredSystem, needs: Needs) -> Breakdowns:
    """Return the breakdowns that `needs` asks for beyond those of the first round. It takes at most one pass."""
    further = Breakdowns()
    if system.trials is not None:
        from evenmatch.analysis.verification.outcomes import collect_breakdowns, request_breakdowns

        pending = request_breakdowns(system.trials, needs, system.measurements.breakdowns)
        system.trials.passes.run_pending()
        further = collect_breakdowns(system.trials, pending).of_metrics(system.measurements.metrics)
    if system.searches is not None:
        from evenmatch.analysis.identification.measure import search_breakdowns

        further = search_breakdowns(system.searches, needs)
    return further.merged_with(event_breakdowns(study, system.measurements, needs))
