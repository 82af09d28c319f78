"""The first round of counts for a 1:1 system: from its trials to FMR, FNMR and what goes with them (6.2.2, 6.3).

Nothing here reads the trials. The pipeline calls these functions in the order in which they stand, and runs the
passes in between: set up, request the tallies, check what the first pass found, and make the measurements.

- A *pass* is one reading of the trials, and a *tally* is something that it counts. Requesting a tally returns a
  `PendingTally`, whose `.tally` is filled once the pass has run. The *pilot* is a sample of the scores.
- A `Rule` is one threshold for everyone, or a `GroupRule`: a threshold for each demographic *label* that the system
  gives to people. A `TargetRate` is an FMR for which the threshold has yet to be found.
- A *condition* is a circumstance of a trial, such as the site, and its values are its *levels*. `ByLevel` asks for
  counts at each level, and `Breakdowns` holds such counts. The condition `LABEL` is a trial's label, `MISLABELLED` says
  whether that differs from the person's recorded group, and `PERIOD` is its period of time.
- A plan may *monitor* a system over time. A target FMR is then met on the periods of the *baseline* only.
- *Attempts* are all the trials, whatever their outcome. A *failed* comparison is one that gave no score.
"""

import math
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np
import polars as pl

from evenmatch._arrays import Bools
from evenmatch._waiting import meanwhile
from evenmatch.analysis import absent
from evenmatch.analysis.histograms import ScoreHistograms
from evenmatch.analysis.metric import Counts, Metric
from evenmatch.analysis.needs import AtThresholds, Breakdowns, ByLevel, Needs, too_many_levels_notes
from evenmatch.analysis.repeats import check_trial_rows, lumps_of_errors, repeat_notes
from evenmatch.analysis.sanity import check_trial_scores, direction_notes
from evenmatch.analysis.study import ConditionLevels, Measurements, Study, SystemScores, ledger_rows
from evenmatch.analysis.thresholds import OperatingPoint, sign_of, threshold_rows
from evenmatch.analysis.treatment import LabelCounts, group_rule, treatment_rows
from evenmatch.analysis.verification.false_matches import NonMatedCounts, cross_group_rows, splits_to_remember
from evenmatch.analysis.verification.outcomes import (
    CountedTrials,
    LevelRequest,
    TrialOutcomes,
    curve_breakdowns,
    level_breakdowns,
    request_level_errors,
    request_levels,
)
from evenmatch.catalogue.metrics import metric_entry
from evenmatch.catalogue.outcomes import SPECIES
from evenmatch.errors import InputError
from evenmatch.read.people.sample_groups import side_conditions
from evenmatch.read.trials.checked import table_checkers
from evenmatch.read.trials.model import PERIOD, Block, Source, Trials, bands_of
from evenmatch.result.base import Row
from evenmatch.result.study import NoteRow
from evenmatch.tally.passes import FirstPass, FirstPassScope, Passes, PendingTally
from evenmatch.tally.people import MATED_FAILED, MATED_SCORED, ErrorCounts
from evenmatch.tally.profiles import pack_variables
from evenmatch.tally.record import LevelPresence
from evenmatch.tally.request import TallyLayout
from evenmatch.tally.rules import LABEL, MISLABELLED, GroupRule, Rule, TargetRate
from evenmatch.tally.sources import TrialSources
from evenmatch.tally.tables import RowsByTable, TableRows
from evenmatch.tally.target import TargetPool

_BETWEEN_DECISIONS = 0.5
"""The threshold of a system that gives only decisions, which are read as scores of 1 and 0."""
_BY_LABEL = ByLevel(grouping=None, conditions=(LABEL,))
_BY_MISLABELLED = ByLevel(grouping=None, conditions=(MISLABELLED,))


@dataclass(frozen=True)
class TrialSetup:
    """All that is settled about a 1:1 system before its first pass."""

    system: str
    source: Source[Trials | Block]
    conditions: ConditionLevels
    """The conditions of all the system's inputs, including its log, each with the order of its levels."""
    sign: float
    """-1 if the system gives distances, which are negated so that higher is more alike. Otherwise 1."""
    pool: TargetPool
    """The non-mated trials on which a target FMR is to be met."""
    scope: FirstPassScope
    """What the first pass is to count. Its `goal` is the plan's threshold or target FMR."""
    passes: Passes


@dataclass(frozen=True)
class TrialTallies:
    """The requests of the first round that do not depend on the threshold."""

    by_level: Sequence[LevelRequest]
    conditions: Mapping[str, PendingTally[LevelPresence]]
    """Which people had a trial at each level, for each condition that is tested for being alike in all groups."""
    labels: PendingTally[LevelPresence] | None
    """Who was given each label, where thresholds vary by group."""
    tables: PendingTally[RowsByTable] | None
    """The rows of each input, where the source joins several."""


class ErrorTallies(NamedTuple):
    """The requests for the errors at the operating threshold."""

    overall: PendingTally[ErrorCounts]
    by_level: Sequence[PendingTally[ErrorCounts]]
    """One for each of `TrialTallies.by_level`."""


def set_up_trials(study: Study, name: str, sources: TrialSources, conditions: ConditionLevels) -> TrialSetup:
    """Work out from the plan how a system's trials are to be counted."""
    plan, population = study.plan, study.population
    system = plan.systems[name]
    sign = sign_of(system.direction) if system.has_scores else 1.0

    goal = _threshold_goal(study, name, sign)
    threshold = plan.threshold_of(name)
    # `threshold.within` names a variable. The target FMR is then met on the pairs within its groups.
    groups = population.groupings[threshold.within].codes if threshold and threshold.within else None
    pool = TargetPool(count_failures=system.counts_failures, groups=groups, periods=sources.trials.baseline)

    def includes(analysis: str) -> bool:
        return system.has_scores and analysis not in plan.analysis.skip

    advises_on_threshold = system.has_scores and plan.advice is not None
    scope = FirstPassScope(
        goal,
        sweep=includes("sweep"),
        histograms=(system.has_scores and plan.gives_accuracy) or advises_on_threshold,
        nearby_thresholds=includes("robustness"),
        strict_thresholds=advises_on_threshold,
        suspects=system.has_scores and not population.anonymous,
    )
    # Variables are packed together, so that one count of the trials serves several of them.
    packs = pack_variables(population.groupings.values(), len(population))
    layout = TallyLayout(packs, pool.count_failures, rows=sources.trials.rows or 0, limits=study.limits)
    passes = Passes(study.runner, sources, layout, pool)
    return TrialSetup(name, sources.trials, conditions, sign, pool, scope, passes)


def _threshold_goal(study: Study, system: str, sign: float) -> Rule | TargetRate:
    """Return the plan's threshold or thresholds, on the scale where higher is stricter, or else its target FMR.

    A system that gives only decisions has neither, and gets `_BETWEEN_DECISIONS`.
    """
    threshold = study.plan.threshold_of(system)
    if threshold and threshold.by_group:
        return group_rule(study, threshold.by_group, sign)
    if threshold and threshold.value is not None:
        return sign * threshold.value
    if threshold and threshold.target_fmr is not None:
        return TargetRate(threshold.target_fmr)
    return _BETWEEN_DECISIONS


def request_trial_tallies(study: Study, setup: TrialSetup, needs: Needs) -> TrialTallies:
    """Request the tallies that do not depend on the threshold: the trials by level, and who met each level.

    Besides `needs`, the report of the threshold needs the trials by label if the threshold varies by group, and by
    period if a target FMR is met on a baseline.
    """
    passes, goal = setup.passes, setup.scope.goal
    by_level = list(needs.by_level)
    if isinstance(goal, GroupRule):
        by_level += [_BY_LABEL, _BY_MISLABELLED]
    elif isinstance(goal, TargetRate) and setup.pool.periods is not None:
        by_level.append(_baseline_need(study, setup.system))
    level_requests = request_levels(passes, by_level, recorded=(*setup.source.conditions, LABEL, MISLABELLED))

    conditions = {
        name: passes.request(partial(LevelPresence, passes.layout, name))
        for name in _conditions_to_balance(study, setup)
    }
    labels = None
    if isinstance(goal, GroupRule):
        labels = passes.request(partial(LevelPresence, passes.layout, LABEL, by_reference=goal.side == "reference"))
    tables = None if setup.source.tables is None else passes.request(RowsByTable)
    return TrialTallies(level_requests, conditions, labels, tables)


def _baseline_need(study: Study, system: str) -> ByLevel:
    """Return the need for counts by period, from which the FMR in a monitored system's baseline is added up."""
    threshold = study.plan.threshold_of(system)
    grouping = study.population.groupings[threshold.within] if threshold and threshold.within else None
    return ByLevel(grouping, (PERIOD,))


def _conditions_to_balance(study: Study, setup: TrialSetup) -> list[str]:
    """Return the conditions in a table of comparisons that are to be tested for being alike in all groups (6.10.2).

    Periods, species and the bands of a continuous condition are left out, as are columns of the subject table. There
    are none without subject ids, nor for embeddings, whose conditions are taken from their table of samples.
    """
    system = study.plan.systems[setup.system]
    if not system.trial_tables or system.embeddings or study.population.anonymous:
        return []
    names = setup.source.conditions
    left_out = {PERIOD, SPECIES, *map(bands_of, names), *setup.source.subject_conditions}
    for variable in study.population.sample_groupings:
        left_out.update(side_conditions(variable))
    return [name for name in names if name not in left_out]


def request_error_tallies(passes: Passes, trial_tallies: TrialTallies, rule: Rule) -> ErrorTallies:
    """Request the errors under `rule`: overall, and at the same levels as each request for trials by level."""
    overall = passes.request_errors(rule)
    return ErrorTallies(overall, [request_level_errors(passes, request, rule) for request in trial_tallies.by_level])


def check_first_pass(study: Study, setup: TrialSetup, first_pass: FirstPass) -> None:
    """Raise an `InputError` if no trial could be used, if they seem misread, or if no threshold meets the target."""
    source = setup.source.name
    usable_rows, unusable_by_reason = first_pass.record.rows, first_pass.record.set_aside
    if not usable_rows:
        reasons = ", ".join(f"{rows:,} as {reason}" for reason, rows in unusable_by_reason.items())
        raise InputError(f"{source}: no trial is left (set aside: {reasons or 'none'}). Check the subject ids.")
    # The checks of the rows and of the scores work on long arrays, so they can use a second core.
    with meanwhile(partial(check_trial_rows, study, setup.system, first_pass.record.spot_check)):
        checkers = table_checkers(study.plan, setup.system, study.inputs, study.population, first_pass.drawn.tables)
        # A column that marks the failures tells them apart better than their score does.
        for checker in checkers:
            checker.check_failures()
        with meanwhile(partial(check_trial_scores, study.plan, setup.system, source, setup.passes, first_pass)):
            for checker in checkers:
                checker.check_reading()
    absent.check_list(study, setup.system, source, setup.passes, first_pass)
    for checker in checkers:
        checker.check_unexplained()
    if not first_pass.has_threshold:
        where = ""
        if setup.pool.groups is not None:
            where += " within a group"
        if setup.pool.periods is not None:
            where += " in the baseline"
        raise InputError(
            f"{source}: has too few non-mated scores{where} to set a threshold for a target FMR. "
            "Give the threshold as a value (threshold.value, or --threshold)."
        )
    if first_pass.rule == math.inf:
        raise InputError(
            f"{source}: many non-mated trials have the largest score that a float can hold, so no threshold meets "
            "the target. If that score means that a comparison failed, list it in failure_values."
        )


def measure_trials(
    study: Study, setup: TrialSetup, first_pass: FirstPass, trial_tallies: TrialTallies, error_tallies: ErrorTallies
) -> tuple[CountedTrials, Measurements]:
    """Turn the counted tallies into measurements. Also return the state from which a second round can count more."""
    name = setup.system
    system = study.plan.systems[name]
    attempts = first_pass.attempts
    outcomes = TrialOutcomes(
        system=name,
        population=study.population,
        count_failures=setup.pool.count_failures,
        attempts=attempts,
        errors=error_tallies.overall.tally.counts,
        non_mated=NonMatedCounts(attempts.pairs),
        lumps=lumps_of_errors(first_pass.record.spot_check),
        remembered_splits=splits_to_remember(len(study.plan.systems), len(study.population)),
    )
    tables = None if trial_tallies.tables is None else trial_tallies.tables.tally
    trials = CountedTrials(
        passes=setup.passes,
        first_pass=first_pass,
        outcomes=outcomes,
        metrics=_reported_metrics(study, outcomes),
        has_scores=system.has_scores,
        sign=setup.sign,
        conditions={condition: setup.conditions[condition] for condition in setup.source.conditions},
        has_decided_attacks=tables is not None and tables.has_decided_attacks,
    )

    breakdowns = level_breakdowns(trials, trial_tallies.by_level, error_tallies.by_level)
    sweep = None
    if first_pass.sweep_errors is not None:
        rule = first_pass.rule
        operating = rule.thresholds if isinstance(rule, GroupRule) else [rule]
        sweep = AtThresholds(tuple(np.union1d(first_pass.grid, operating).tolist()))
        breakdowns = breakdowns.merged_with(curve_breakdowns(trials, sweep, first_pass.sweep_errors))

    # Where embeddings are all compared with each other, neither side of a pair is the probe.
    ordered = system.embeddings is None or system.embeddings.trials not in ("all_pairs", "same_group")
    roles = _roles(outcomes)
    condition_facts, condition_notes = _condition_facts(name, trial_tallies.conditions)
    rows: list[Row] = [*_reading_notes(study, setup, first_pass), *_ledger_rows(study, first_pass, outcomes, tables)]
    rows += cross_group_rows(study.plan, name, outcomes.false_matches, ordered)
    rows += _no_mated_trial_notes(study, name, roles)
    rows += too_many_levels_notes(name, breakdowns, earlier=Breakdowns(), most_levels=study.limits.levels)
    rows += condition_notes
    if trial_tallies.labels is not None:
        label_counts = _label_counts(study, trials, breakdowns, trial_tallies.labels.tally)
        rows += treatment_rows(study, name, setup.sign, label_counts)
    elif system.has_scores:
        rows += threshold_rows(name, setup.sign, _operating_point(study, setup, trials, breakdowns))

    in_either_role = roles.probe | roles.reference
    return trials, Measurements(
        name,
        metrics=list(trials.metrics.values()),
        breakdowns=breakdowns,
        scores=SystemScores(setup.sign, sweep, _score_histograms(trials)),
        roles={
            "probe": roles.probe if ordered else in_either_role,
            "reference": roles.reference if ordered else in_either_role,
        },
        facts=[*first_pass.record.facts, *condition_facts],
        rows=rows,
    )


def _reported_metrics(study: Study, outcomes: TrialOutcomes) -> dict[str, Metric]:
    """Return the metrics that the result is to have, by name.

    FMR and FNMR are always reported, and IAPAR if there are presentation attacks. `comparison_failure` and
    `false_reject` are reported if the plan asks for them or any comparison failed, so that a system cannot look good by
    refusing hard samples.
    """
    metrics = outcomes.metrics()
    any_failed = bool(metrics["comparison_failure"].overall.errors.any() or outcomes.attempts.failed_non_mated)

    def is_reported(metric: Metric) -> bool:
        """Return whether to report a metric. An `occasional` one exists only where there are attacks or failures."""
        entry = metric_entry(metric.name)
        if not entry.occasional:
            return True
        if entry.trial_kind == "attack":
            return len(metric.overall.subjects) > 0
        return any_failed or study.asks_for_metric(metric.name)

    return {name: metric for name, metric in metrics.items() if is_reported(metric)}


def _score_histograms(trials: CountedTrials) -> ScoreHistograms | None:
    """Return the first pass's histograms of scores with the counts of their trials, or None if it made none."""
    if trials.first_pass.histograms is None:
        return None
    with_failures = (trials.metrics["fnmr"], trials.metrics["fmr"]) if trials.outcomes.count_failures else None
    return ScoreHistograms(trials.first_pass.histograms, trials.outcomes.scored_trials(), with_failures)


def _reading_notes(study: Study, setup: TrialSetup, first_pass: FirstPass) -> Iterator[NoteRow]:
    """Yield warnings about signs that the input was misread, or is not what the plan says."""
    name = setup.system
    record = first_pass.record
    pilot = first_pass.pilot
    system = study.plan.systems[name]
    if system.has_scores:
        # `reversed` compares the mean mated and non-mated scores. An outlier can reverse the means, so
        # `direction_notes` decides, by the ranks of the pilot's scores.
        if record.sanity.reversed and pilot is not None:
            yield from direction_notes(study.plan, name, setup.source.name, pilot.mated, pilot.non_mated)
        yield from absent.missing_score_notes(study.plan, name, record.sanity)
    yield from repeat_notes(study, name, record.spot_check)
    if not isinstance(first_pass.rule, GroupRule):
        # The system's own recorded decisions may show that it uses different thresholds for different groups.
        for text in record.decisions.warnings(study.population):
            yield NoteRow(system=name, text=text, code="hidden_thresholds")


def _ledger_rows(
    study: Study, first_pass: FirstPass, outcomes: TrialOutcomes, tables: RowsByTable | None
) -> Iterator[Row]:
    """Return the ledger: how many of each table's rows were used for the rates that it serves, and why others were not.

    `tables` is None if there is only one. A log is left out, since it has a ledger of its own.
    """
    rows_by_table: Mapping[str | None, TableRows]
    if tables is None:
        _, failed_mated, scored_attacks, failed_attacks = outcomes.attempts_by_subject.sum(axis=0).tolist()
        name = "comparisons" if study.plan.systems[outcomes.system].comparisons else "pairs"
        record, failed = first_pass.record, failed_mated + first_pass.attempts.failed_non_mated
        rows_by_table = {name: TableRows(record.rows, scored_attacks + failed_attacks, failed, record.set_aside)}
    else:
        rows_by_table = tables.tables

    ledger: dict[str, dict[str, int]] = {}
    for table in ("comparisons", "pairs", "impostors", "attacks"):
        if table not in rows_by_table:
            continue
        rows = rows_by_table[table]
        # Where failed comparisons count as non-matches they are used, and so are not listed apart.
        failed = 0 if outcomes.count_failures else rows.failed
        attacks = 0 if table == "attacks" else rows.attacks
        set_aside = dict(sorted((rows.set_aside + Counter(presentation_attack=attacks)).items()))
        ledger[table] = {"used": rows.trials - failed - attacks, "failed_comparison": failed, **set_aside}
    return ledger_rows(outcomes.system, ledger)


class _TrialRoles(NamedTuple):
    """Which subjects have a mated trial, which were a probe in any trial, and which a reference."""

    mated: Bools
    probe: Bools
    reference: Bools


def _roles(outcomes: TrialOutcomes) -> _TrialRoles:
    """Return who appeared in which role. A mated trial's subject is both its probe and its reference."""
    attempts = outcomes.attempts_by_subject
    mated = attempts[:, MATED_SCORED] + attempts[:, MATED_FAILED] > 0
    # An item for each person and role in the non-mated trials.
    subjects, is_reference, _, _ = outcomes.attempts.pairs.by_partner(variable=None)
    non_mated_probe = np.bincount(subjects, is_reference == 0, len(mated)) > 0
    non_mated_reference = np.bincount(subjects, is_reference == 1, len(mated)) > 0
    return _TrialRoles(mated, mated | non_mated_probe, mated | non_mated_reference)


def _no_mated_trial_notes(study: Study, system: str, roles: _TrialRoles) -> Iterator[NoteRow]:
    """Yield a warning, with its likeliest cause, if there are trials and none of them is mated."""
    settings = study.plan.systems[system]
    if roles.mated.any() or not roles.probe.any() or not (settings.comparisons or settings.embeddings):
        return  # Tables of impostors and of attacks are not expected to have any.
    if study.population.anonymous:
        cause = "Check the column that says which trials are mated."
    elif (roles.probe & roles.reference).any():
        cause = "If some should be mated, check that each id names a person and not a sample."
    else:
        cause = (
            "Nobody is both a probe and a reference, so the two sides probably name people in different ways, and "
            "mated trials were counted as non-mated. Give both sides the same ids, by subject_pattern or a sample "
            "table."
        )
    yield NoteRow(system=system, code="no_mated_trials", text=f"No trial is mated, so there is no FNMR. {cause}")


def _condition_facts(
    system: str, conditions: Mapping[str, PendingTally[LevelPresence]]
) -> tuple[list[pl.DataFrame], list[NoteRow]]:
    """Return which levels of each condition each person met, and a warning for each condition with too many levels.

    Each frame has the columns `subject`, `fact` (the condition's name) and `value` (the level).
    """
    facts, notes = [], []
    for condition, presence in conditions.items():
        if presence.tally.overflowed:
            text = f"The condition {condition} has over a million values, so its balance was not checked."
            notes.append(NoteRow(system=system, text=text))
            continue
        subjects, levels, labels = presence.tally.rows()
        values = pl.Series(labels, dtype=pl.String).gather(levels)
        facts.append(pl.DataFrame({"subject": subjects, "fact": condition, "value": values}).drop_nulls())
    return facts, notes


def _label_counts(study: Study, trials: CountedTrials, breakdowns: Breakdowns, presence: LevelPresence) -> LabelCounts:
    """Return FMR and FNMR by the label that picked the threshold. `presence` says who was given which label."""
    rule = trials.first_pass.rule
    assert isinstance(rule, GroupRule)
    label_count = len(rule.thresholds)
    # The levels of the condition LABEL are the labels' positions, as text.
    subjects, levels, positions = presence.rows()
    had_label = np.zeros((label_count, len(study.population)), bool)
    had_label[np.array(positions, np.intp)[levels], subjects] = True

    def counts_at(need: ByLevel, level: str) -> dict[str, Counts]:
        """Return the counts of FMR and FNMR at one level. They are empty if no trial had that level."""
        counts = {}
        for name, metric in trials.metrics.items():
            is_fmr_or_fnmr = metric_entry(name).error_type is not None
            if is_fmr_or_fnmr:
                split = breakdowns.by_level[name, need].get((level,))
                of_nobody = metric.overall.take(slice(0))
                counts[name] = split.pool if split else of_nobody
        return counts

    return LabelCounts(
        by_label=[counts_at(_BY_LABEL, str(position)) for position in range(label_count)],
        rightly_labelled=counts_at(_BY_MISLABELLED, "no"),
        mislabelled=counts_at(_BY_MISLABELLED, "yes"),
        had_label=had_label,
    )


def _operating_point(study: Study, setup: TrialSetup, trials: CountedTrials, breakdowns: Breakdowns) -> OperatingPoint:
    """Return the threshold, with the number of non-mated trials that it is judged on and their false matches.

    Those are all the non-mated trials, or the pairs within the groups of `threshold.within`. For the target FMR of a
    monitored system, they are only the trials of the baseline's periods.
    """
    threshold = study.plan.threshold_of(setup.system)
    first_pass = trials.first_pass
    fmr = trials.metrics["fmr"]
    assert threshold is not None and isinstance(first_pass.rule, float)
    target, baseline = threshold.target_fmr, setup.pool.periods
    pools = [fmr.split(threshold.within).pool if threshold.within else fmr.overall]
    if target and baseline is not None:
        by_period = breakdowns.by_level.get(("fmr", _baseline_need(study, setup.system)))
        if by_period:
            pools = [split.pool for (period,), split in by_period.items() if period in baseline]
    non_mated = sum(pool.total_trials for pool in pools)
    false_matches = sum(pool.total_errors for pool in pools)
    return OperatingPoint(
        metric="fmr",
        threshold=first_pass.rule,
        target=target,
        trials=non_mated,
        errors=false_matches,
        resolved=first_pass.resolved,  # False if no observed score is strict enough for the target.
        below_half_target=target is not None and false_matches < non_mated * target / 2,
    )
