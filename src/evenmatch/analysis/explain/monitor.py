"""Monitoring: error rates by period, such as by week, their changes, and an alarm when they get worse.

The first few periods are the *baseline*. Each later period is a *look*, at which every watched *series* may raise an
alarm. A series is one group's rate, which raises it by rising, or the ratio of two groups' rates, which raises it by
moving either way. A look tests several *windows*, the latest 1, 2, 4 or 8 periods, each against all the periods before
it (see `stats.changes`). All the series of a system share one alpha, and no later period changes an earlier alarm.

`needs` says what must be counted, and `watch_periods` makes the rows. Once a metric has an alarm, `alarm_needs` and
`alarm_rows` do the same for each level of each condition of capture, such as each device, to show where the rise is.

A `Stratification` cuts trials into *strata*, here by period, and into groups within each. A stratum is a tuple of
labels, such as `("2026-W14",)`. An *occasional* metric is reported only if the data hold such failures or trials.
"""

import math
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from evenmatch.analysis.differentials import Family
from evenmatch.analysis.explain.stratification import Stratification, Stratum, StratumCounts, some_of
from evenmatch.analysis.metric import EVERYONE, Counts, Metric
from evenmatch.analysis.needs import Breakdowns, Needs
from evenmatch.analysis.rates import rate_columns, uses_published_interval
from evenmatch.analysis.study import ConditionLevels, Measurements, Study
from evenmatch.catalogue.metrics import metric_entry
from evenmatch.plan.model import Plan
from evenmatch.read.people.population import MISSING
from evenmatch.read.trials.model import PERIOD
from evenmatch.result.base import Row, finite
from evenmatch.result.explain import ChangeRow, PeriodRow, StratumRow
from evenmatch.result.study import NoteRow
from evenmatch.stats import scalar_mover as mover
from evenmatch.stats.changes import Change, Look, RatioChange, alarm_window, look_tail, looks
from evenmatch.stats.scalar_rates import Rate

ENOUGH_ERRORS = 50
"""The errors that a period needs, for a doubling to be caught within a period or two."""
_MOST_FOLLOWED_LEVELS = 50
"""After an alarm, a condition with more levels than this is not broken down by period."""
_MOST_NAMED_GROUPS = 5


@dataclass(frozen=True)
class Watch:
    """One metric through the periods, for the groups of one variable or for everyone."""

    family: Family
    """Holds the plan, system, metric and variable, and decides which groups and pairs of groups are compared."""
    strata: StratumCounts
    """The counts by period and group."""
    periods: Sequence[str]
    baseline_length: int
    """How many of the periods are the baseline."""
    raises_alarms: bool = True
    """False for the levels of a condition in place of groups. They only show where an alarm's rise is."""

    @cached_property
    def _looks(self) -> dict[str, list[Look]]:
        """For each group, a `Look` at each period but the first, so that item i is about period i + 1.

        A look's `latest` holds the rate in that period (`now`) and in all the earlier ones (`before`). Its `windows`
        hold the same for the latest 1, 2, 4 and 8 periods, and are empty during the baseline.
        """
        by_period = [self.strata.get((period,), {}) for period in self.periods]
        if len(by_period) < 2:
            return {}
        published = uses_published_interval(self.family.plan)
        labels = dict.fromkeys(label for groups in by_period for label in groups)
        return {
            label: list(looks([groups.get(label) for groups in by_period], self.baseline_length, published=published))
            for label in labels
        }

    @cached_property
    def watched(self) -> Mapping[str, Rate]:
        """The baseline rate of each group that can raise an alarm, which takes enough people in the baseline.

        No later period changes which groups these are.
        """
        if not self.raises_alarms:
            return {}
        rates = {}
        for label, looks_of_group in self._looks.items():
            # This is the look at the first period after the baseline or, if the data end sooner, the last look.
            first_look = looks_of_group[: self.baseline_length][-1]
            rates[label] = first_look.latest.before
        return {label: rates[label] for label in self.family.eligible(rates)}

    @cached_property
    def _watched_pairs(self) -> list[tuple[str, str]]:
        """The `(group, versus)` pairs whose ratio can raise an alarm."""
        return self.family.pairs(self.watched) if self.family.variable and self.raises_alarms else []

    @property
    def series(self) -> int:
        """The number of series that it watches. A ratio counts twice, since it is watched both ways."""
        return len(self.watched) + 2 * len(self._watched_pairs)

    def period_rows(self) -> Iterator[PeriodRow]:
        """Yield each group's rate in each period."""
        for index, period in enumerate(self.periods):
            for label, counts in self.strata.get((period,), {}).items():
                columns = rate_columns(self.family.plan, counts)
                yield PeriodRow(**self._key_columns(label, period), baseline=index < self.baseline_length, **columns)

    def change_rows(self, series_count: int) -> Iterator[ChangeRow]:
        """Yield the change of each rate and each ratio in each period but the first.

        `series_count` is the number of the whole system's series, which share the alpha. A series without trials in a
        period gets a row only if it has an alarm.
        """
        for index in range(1, len(self.periods)):
            look_of = {label: by_period[index - 1] for label, by_period in self._looks.items()}
            for label, look in look_of.items():
                windows = look.windows if label in self.watched else {}
                row = self._change_row(label, index, look.latest, windows, series_count, versus=None)
                if look.latest.now.trials or row.alarm:
                    yield row
            for group, versus in self._watched_pairs:
                first, second = look_of[group], look_of[versus]
                latest = RatioChange(first.latest, second.latest)
                ratios = {size: RatioChange(change, second.windows[size]) for size, change in first.windows.items()}
                ratio_now = _ratio_columns(first.latest.now, second.latest.now, self.family.alpha)
                row = self._change_row(group, index, latest, ratios, series_count, versus=versus, **ratio_now)
                if ratio_now or row.alarm:
                    yield row

    def _key_columns(self, label: str, period: str) -> dict[str, Any]:
        """Return the columns that name a row's system, variable, group, metric and period."""
        family = self.family
        return {
            "system": family.system,
            "variable": family.variable,
            "group": label if family.variable else None,
            "metric": family.metric,
            "period": period,
        }

    def _change_row(
        self,
        label: str,
        index: int,
        latest: Change | RatioChange,
        windows: Mapping[int, Change | RatioChange],
        series_count: int,
        **columns: Any,
    ) -> ChangeRow:
        """Return the row of one series in the period at `index`, with its alarm if it raises one.

        Args:
            label: The group.
            index: The period's position in `periods`.
            latest: The change of that period against all before it.
            windows: The changes that can raise an alarm, by the number of periods in the window. Empty during the
                baseline, and if the series is not watched.
            series_count: The number of series that share the alpha.
            **columns: Any other columns of the row.
        """
        alpha = self.family.alpha
        window = None
        if windows:
            look_number = index - self.baseline_length + 1
            tail_probability = look_tail(alpha, look_number, series_count)
            # The number of periods in the window that raises the alarm, or None if none does.
            window = alarm_window(windows, tail_probability)
        if window is not None:
            stretch = "this period" if window == 1 else f"the last {window} periods"
            columns["since"] = self.periods[index - window + 1]
            columns["change_since"] = finite(windows[window].value)
            columns["note"] = f"Raised by {stretch}, against all before (k = {window})."
        elif not math.isfinite(latest.value):
            columns["note"] = "A rate of 0, or a lack of trials, leaves the change without an estimate."
        elif self.raises_alarms and not windows and index >= self.baseline_length and label != MISSING:
            columns["note"] = "Not watched, since the baseline has too few people of this group."
        lower, upper = (math.nan, math.nan) if math.isnan(latest.value) else latest.limits(alpha)
        return ChangeRow(
            **self._key_columns(label, self.periods[index]),
            estimate=finite(latest.value),
            lower=finite(lower),
            upper=finite(upper),
            alarm=window is not None,
            watched=bool(windows),
            **columns,
        )


def _ratio_columns(group: Rate, versus: Rate, alpha: float) -> dict[str, float | None]:
    """Return the ratio of two groups' rates in one period with its limits, or nothing if either has no trials."""
    if not (group.trials and versus.trials):
        return {}
    lower, upper = mover.ratio(group, versus, alpha)
    estimate = group.value / versus.value if versus.errors else None
    return {"ratio": estimate, "ratio_lower": finite(lower), "ratio_upper": finite(upper)}


@dataclass(frozen=True)
class Monitoring:
    """What watching one system's periods found. It is empty if the plan does not monitor."""

    rows: Sequence[Row] = ()
    periods: Sequence[str] = ()
    series_count: int = 1
    """The number of series that share the alarm's alpha."""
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

    watches = [Watch(family, by_period, periods, plan.monitor.baseline) for family, by_period in counted]
    baseline_metrics = _baseline_metrics(watches)
    series_count = max(1, sum(watch.series for watch in watches if watch.family.metric in baseline_metrics))
    rows: list[Row] = []
    for watch in watches:
        rows += watch.period_rows()
        rows += watch.change_rows(series_count)
    with_alarm = {row.metric for row in rows if isinstance(row, ChangeRow) and row.alarm}
    for text in _warnings(plan, periods, watches, has_undated=MISSING in periods_with_trials):
        rows.append(NoteRow(system=system, text=text))

    alarmed = [metric for metric in measurements.metrics if metric.name in with_alarm]
    by_condition = _conditions_to_follow(study, measurements, strata, len(periods)) if alarmed else {}
    return Monitoring(rows, periods, series_count, alarmed, by_condition)


def alarm_needs(monitoring: Monitoring) -> Needs:
    """Return the counts by condition and period that `alarm_rows` needs. There are none without an alarm."""
    # These counts are of everyone and not by group, so non-mated trials need no counts of their own.
    return Needs.merged(stratification.needs(for_pairs=False) for stratification in monitoring.by_condition.values())


def alarm_rows(plan: Plan, monitoring: Monitoring, breakdowns: Breakdowns) -> Iterator[Row]:
    """Yield the rates and changes by period of each metric that has an alarm, at each level of each condition."""
    for metric in monitoring.alarmed:
        assert plan.monitor is not None
        for condition, stratification in monitoring.by_condition.items():
            # The condition's levels take the place of a variable's groups.
            by_period: dict[Stratum, dict[str, Counts]] = {}
            for (level, period), groups in (stratification.counts(metric, breakdowns) or {}).items():
                by_period.setdefault((period,), {})[level] = groups[EVERYONE]
            family = Family(plan, metric.system, metric.name, condition)
            watch = Watch(family, by_period, monitoring.periods, plan.monitor.baseline, raises_alarms=False)
            yield from watch.period_rows()
            yield from watch.change_rows(monitoring.series_count)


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


def _baseline_metrics(watches: Sequence[Watch]) -> set[str]:
    """Return the metrics that would be reported if the data ended with the baseline.

    Only their series are counted in sharing out the alpha, so that a metric which first appears in a later period
    changes no earlier alarm. An occasional metric appears with the first failure. Until then it has no errors, or the
    very same counts as one of the usual metrics, and that is how it is recognised here.
    """
    usual = {}
    occasional = {}
    for watch in watches:
        rate = watch.watched.get(EVERYONE) if watch.family.variable is None else None
        if rate is None:
            continue
        entry = metric_entry(watch.family.metric)
        # Whether a system has the rates of transactions depends on its inputs, and not on any failure.
        if entry.occasional and not entry.of_whole_transactions:
            occasional[watch.family.metric] = rate.errors, rate.trials
        else:
            usual[watch.family.metric] = rate.errors, rate.trials
    distinct = {
        metric for metric, (errors, trials) in occasional.items() if errors and (errors, trials) not in usual.values()
    }
    return usual.keys() | distinct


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
    with_few_errors = _rates_with_few_errors(watches, ENOUGH_ERRORS * baseline_length)
    if with_few_errors:
        yield (
            f"A {plan.monitor.period} holds too few errors to see a doubling soon, fewer than {ENOUGH_ERRORS}, in the "
            f"{'; '.join(with_few_errors)}. There the lack of an alarm says little. A longer monitor.period helps."
        )


def _rates_with_few_errors(watches: Sequence[Watch], enough: int) -> list[str]:
    """Return a phrase for each metric that has a watched rate with fewer than `enough` errors in the baseline.

    The phrase is "FNMR" if everyone's rate has too few, and otherwise names the groups, as in "FNMR of sex F".
    """
    groups_by_metric: dict[str, list[str]] = {}
    too_few_overall = set()
    for watch in watches:
        metric, variable = watch.family.metric, watch.family.variable
        if variable and metric_entry(metric).occasional:
            continue  # Its groups would crowd out those of the main rates.
        for label, rate in watch.watched.items():
            if rate.errors >= enough:
                continue
            groups = groups_by_metric.setdefault(metric, [])
            if variable:
                groups.append(f"{variable} {label}")
            else:
                too_few_overall.add(metric)
    phrases = []
    for metric, groups in groups_by_metric.items():
        name = metric_entry(metric).short
        phrases.append(name if metric in too_few_overall else f"{name} of {some_of(groups, _MOST_NAMED_GROUPS)}")
    return phrases
