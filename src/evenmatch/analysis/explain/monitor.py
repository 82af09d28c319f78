"""Monitoring: error rates by period, such as by week, their changes, and an alarm when they get worse.

The first few periods are the *baseline*. In each later period, every watched *series* may raise an alarm. A series is
one group's rate or the ratio of two groups' rates, and a `Watch` holds those of one metric and variable. All the series
of a system share one alpha. No later period changes an earlier period's rows, so a metric has rows only from its
*onset*, the first period by whose end the data called for it.

`needs` says what must be counted, and `watch_periods` makes the rows. Once a metric has an alarm, `alarm_needs` and
`alarm_rows` do the same for each level of each condition of capture, such as each device, to show where the rise is.

A `Stratification` cuts trials into *strata*, here by period, and into groups within each. A stratum is a tuple of
labels, such as `("2026-W14",)`. An *occasional* metric is reported only if the data hold such failures or trials.
"""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from evenmatch._arrays import Ints
from evenmatch.analysis.differentials import Family
from evenmatch.analysis.explain.onsets import onsets
from evenmatch.analysis.explain.stratification import Stratification, Stratum, StratumCounts, some_of
from evenmatch.analysis.explain.watch import Watch
from evenmatch.analysis.metric import EVERYONE, Counts, Metric
from evenmatch.analysis.needs import Breakdowns, Needs
from evenmatch.analysis.study import ConditionLevels, Measurements, Study
from evenmatch.catalogue.metrics import metric_entry
from evenmatch.plan.labels import MISSING
from evenmatch.plan.model import Plan
from evenmatch.read.trials.model import PERIOD
from evenmatch.result.base import Row
from evenmatch.result.explain import ChangeRow, StratumRow
from evenmatch.result.study import NoteRow
from evenmatch.stats.rates import Rates

ENOUGH_ERRORS = 50
"""The errors that a period needs, for a doubling to be caught within a period or two."""
_LEAST_FREEDOM = 3
"""A rate with fewer degrees of freedom than this has limits too wide for any alarm but that of a huge rise."""
_MOST_FOLLOWED_LEVELS = 50
"""After an alarm, a condition with more levels than this is not broken down by period."""
_MOST_NAMED_GROUPS = 5


@dataclass(frozen=True)
class Monitoring:
    """What watching one system's periods found. It is empty if the plan does not monitor."""

    rows: Sequence[Row] = ()
    periods: Sequence[str] = ()
    onsets: Mapping[str, int] = field(default_factory=dict)
    """For each metric, the position in `periods` of its onset."""
    alarmed: Sequence[Metric] = ()
    """The metrics that have an alarm."""
    by_condition: Mapping[str, Stratification] = field(default_factory=dict)
    """By condition, the stratification by its levels and the periods. The alarmed metrics are broken down by each."""


def needs(study: Study, system: str, conditions: ConditionLevels) -> Needs:
    """Return what must be counted to watch the periods."""
    if study.plan.monitor is None:
        return Needs()
    has_non_mated_trials = not study.plan.systems[system].searches
    stratifications = _by_period(study, conditions).values()
    return Needs.merged(stratification.needs(for_pairs=has_non_mated_trials) for stratification in stratifications)


def watch_periods(study: Study, measurements: Measurements, strata: Sequence[StratumRow]) -> Monitoring:
    """Return every metric's rates, changes and alarms by period, with the conditions to break any alarm down by.

    `strata` is the result's table of rates by level of a condition. It is used only to count each condition's levels.
    """
    plan, system = study.plan, measurements.system
    if plan.monitor is None:
        return Monitoring()
    stratifications = _by_period(study, measurements.conditions)
    counted: list[tuple[Family, StratumCounts]] = []
    periods_with_trials = set()
    for metric in measurements.metrics:
        for variable, stratification in stratifications.items():
            by_period = stratification.counts(metric, measurements.breakdowns)
            if by_period:
                counted.append((Family(plan, system, metric.name, variable), by_period))
                periods_with_trials |= {period for (period,) in by_period}
    periods = []
    if counted:
        # The baseline starts at the first period of the input, even if none of that period's rows was used.
        periods = sorted({*periods_with_trials, *(measurements.conditions.get(PERIOD) or ())} - {MISSING})

    onset_of = onsets(study, {family.metric: counts for family, counts in counted if not family.variable}, periods)
    watches = []
    for family, by_period in counted:
        onset = onset_of.get(family.metric, 0)
        if onset < len(periods):
            watches.append(Watch(family, by_period, periods, plan.monitor.baseline, onset))
    series_counts: Ints = np.sum([watch.series for watch in watches], axis=0)
    rows: list[Row] = []
    for watch in watches:
        rows += watch.period_rows()
        rows += watch.change_rows(series_counts)
    with_alarm = {row.metric for row in rows if isinstance(row, ChangeRow) and row.alarm}
    for text in _warnings(plan, periods, watches, has_undated=MISSING in periods_with_trials):
        rows.append(NoteRow(system=system, text=text))
    for metric_name, onset in onset_of.items():
        if 0 < onset < len(periods):
            text = (
                f"The {metric_entry(metric_name).name} is monitored from {periods[onset]}. Until then it had no "
                "errors, or was the same as another rate."
            )
            rows.append(NoteRow(system=system, level="note", text=text))

    alarmed = [metric for metric in measurements.metrics if metric.name in with_alarm]
    by_condition = _conditions_to_follow(study, measurements, strata, len(periods)) if alarmed else {}
    return Monitoring(rows, periods, onset_of, alarmed, by_condition)


def alarm_needs(monitoring: Monitoring) -> Needs:
    """Return the counts by condition and period that `alarm_rows` needs. There are none without an alarm."""
    # These counts are of everyone and not by group, so non-mated trials need no counts of their own.
    return Needs.merged(stratification.needs(for_pairs=False) for stratification in monitoring.by_condition.values())


def alarm_rows(plan: Plan, monitoring: Monitoring, breakdowns: Breakdowns) -> Iterator[Row]:
    """Yield the rates and changes by period of each metric that has an alarm, at each level of each condition."""
    for metric in monitoring.alarmed:
        assert plan.monitor is not None
        onset = monitoring.onsets.get(metric.name, 0)
        for condition, stratification in monitoring.by_condition.items():
            # The condition's levels take the place of a variable's groups.
            by_period: dict[Stratum, dict[str, Counts]] = {}
            for (level, period), groups in (stratification.counts(metric, breakdowns) or {}).items():
                by_period.setdefault((period,), {})[level] = groups[EVERYONE]
            family = Family(plan, metric.system, metric.name, condition)
            watch = Watch(family, by_period, monitoring.periods, plan.monitor.baseline, onset, raises_alarms=False)
            yield from watch.period_rows()
            yield from watch.change_rows(watch.series)


def _by_period(study: Study, conditions: ConditionLevels) -> dict[str | None, Stratification]:
    """Return the stratification by period of each variable, and under None of everyone. Empty without dates."""
    stratifications = {}
    for variable in (None, *study.plan.variable_names):
        stratification = Stratification.of(study, conditions, variable, by=[PERIOD])
        if stratification is not None:
            stratifications[variable] = stratification
    return stratifications


def _conditions_to_follow(
    study: Study, measurements: Measurements, strata: Sequence[StratumRow], period_count: int
) -> dict[str, Stratification]:
    """Return the stratification by level and period of each condition that an alarm is to be broken down by.

    A condition qualifies if it is not also a variable, and has at least two levels but not too many.
    """
    plan = study.plan
    levels = {(row.by, row.level) for row in strata if row.system == measurements.system and row.variable is None}
    level_counts = Counter(by for by, _ in levels)
    # Each level is counted in each period and, for trials without a date, once more.
    most_levels = min(_MOST_FOLLOWED_LEVELS, study.limits.levels // (period_count + 1))
    stratifications = {}
    for name in plan.condition_names:
        if 1 < level_counts[name] <= most_levels and name not in plan.variable_names:
            stratification = Stratification.of(
                study, measurements.conditions, variable=None, by=[name, PERIOD], in_bands=False
            )
            if stratification is not None:
                stratifications[name] = stratification
    return stratifications


def _warnings(plan: Plan, periods: Sequence[str], watches: Sequence[Watch], has_undated: bool) -> Iterator[str]:
    """Yield the reasons why an alarm cannot be raised, or why the lack of one says little."""
    assert plan.monitor is not None
    baseline_length = plan.monitor.baseline
    if not periods:
        yield "Nothing is monitored, since this system’s data have no dates, or too many periods."
        return
    if has_undated:
        yield "Some trials have no date. They count in the overall rates, and in no period."
    if len(periods) <= baseline_length:
        yield (
            f"No alarm can be raised yet: the baseline takes {baseline_length} of the periods, and the data have "
            f"{len(periods)}. Add later data, or shorten monitor.baseline or monitor.period."
        )
        return
    with_few_errors = _watched_rates(watches, lambda rate: bool(rate.errors < ENOUGH_ERRORS * baseline_length))
    if with_few_errors:
        yield (
            f"A {plan.monitor.period} holds too few errors to see a doubling soon, fewer than {ENOUGH_ERRORS}, in the "
            f"{'; '.join(with_few_errors)}. There the lack of an alarm says little. A longer monitor.period helps."
        )
    with_few_people = _watched_rates(watches, lambda rate: bool(rate.freedom < _LEAST_FREEDOM))
    if with_few_people:
        yield (
            f"A few people have far more trials than the rest in the {'; '.join(with_few_people)}. There the lack of "
            "an alarm says little. If they are staff or test accounts, leave their rows out."
        )


def _watched_rates(watches: Sequence[Watch], is_weak: Callable[[Rates], bool]) -> list[str]:
    """Return a phrase for each metric that has a watched rate which `is_weak` in the baseline.

    The phrase is "FNMR" if everyone's rate is weak, and otherwise names the groups, as in "FNMR of sex F".
    """
    groups_by_metric: dict[str, list[str]] = {}
    weak_overall = set()
    for watch in watches:
        metric, variable = watch.family.metric, watch.family.variable
        if variable and metric_entry(metric).occasional:
            continue  # Its groups would crowd out those of the main rates.
        for label, rate in watch.watched.items():
            if not is_weak(rate):
                continue
            groups = groups_by_metric.setdefault(metric, [])
            if variable:
                groups.append(f"“{variable}” at “{label}”")
            else:
                weak_overall.add(metric)
    phrases = []
    for metric, groups in groups_by_metric.items():
        name = metric_entry(metric).short
        phrases.append(name if metric in weak_overall else f"{name} of {some_of(groups, _MOST_NAMED_GROUPS)}")
    return phrases
