"""Where and since when errors are high: the level of a condition that stands out, and the alarms of monitoring.

A condition is something about a trial, such as its site or camera, and its levels are the values that it takes. A
series is something that is watched from period to period: one group's rate, or the ratio of two groups' rates.

A `StratumRow` is a rate at one `level` of the conditions that `by` names. A `PeriodRow` is a rate in one period, and a
`ChangeRow` is that rate over the rate of all earlier periods. After an alarm those two tables also have rows for each
condition, with the condition in the column `variable` and its level in the column `group`.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeVar

from evenmatch.findings.index import ResultIndex, SystemMetric, reversed_span, span_of
from evenmatch.plan.labels import MISSING
from evenmatch.result.base import grouped
from evenmatch.result.explain import ChangeRow, PeriodRow, StratumRow
from evenmatch.stats.screening import widened_lower_limit

LevelRow = TypeVar("LevelRow", StratumRow, ChangeRow)


def _levels_standing_out(rows: Sequence[LevelRow], trials: Sequence[int], alpha: float) -> list[LevelRow]:
    """Return the levels of a condition that stand out, from the highest estimate down.

    `trials` gives the trials behind each row. A level's lower limit is first widened for the number of levels, by
    Bonferroni's rule. The level stands out if the levels whose upper limits lie below that hold more than half of all
    the other levels' trials.
    """
    levels = list(zip(rows, trials, strict=True))
    total_trials = sum(trials)
    standing_out = []
    for row, level_trials in levels:
        lower_limit = widened_lower_limit(row.estimate, row.lower, alpha, len(rows))
        trials_below = sum(count for other, count in levels if other.upper is not None and other.upper < lower_limit)
        if 2 * trials_below > total_trials - level_trials:
            standing_out.append(row)
    return sorted(standing_out, key=lambda row: -(row.estimate or 0))


def _periods(index: ResultIndex, system: str, metric: str, condition: str) -> list[PeriodRow]:
    """Return a metric's rate in each period at each level of a condition."""
    rows = index.rows(index.results.periods, system)
    return [row for row in rows if row.metric == metric and row.variable == condition]


@dataclass(frozen=True)
class WorstLevel:
    """The level of a condition at which everyone's rate stands out."""

    row: StratumRow
    elsewhere: float
    """The rate over all the other levels."""
    first_seen: str | None
    """The first period that has this level, unless that is the first period of all."""

    @property
    def system_metric(self) -> SystemMetric:
        return SystemMetric(self.row.system, self.row.metric)


def find_worst_levels(index: ResultIndex) -> list[WorstLevel]:
    """Return, for each system, metric and condition, the worst of the levels that stand out, if any does.

    Strata that involve a demographic variable are passed over, and so is a combination of conditions of which one has a
    worst level by itself.
    """
    results = index.results
    variables = set(index.plan.variable_names) if index.plan else set()
    # A row without a `variable` is over everyone, but its `by` may still name a variable as well as conditions.
    strata = [row for row in results.strata if row.variable is None and variables.isdisjoint(results.parts_of(row.by))]
    worst_levels = {}
    for key, rows in grouped(strata, lambda row: (row.system, row.metric, row.by)).items():
        level = _worst_level(index, rows)
        if level is not None:
            worst_levels[key] = level

    def repeats_a_part(row: StratumRow) -> bool:
        # Where a site stands out, so does that site with any one camera. Naming the pair would blame the camera too.
        parts = results.parts_of(row.by)
        return len(parts) > 1 and any((row.system, row.metric, part) in worst_levels for part in parts)

    return [level for level in worst_levels.values() if not repeats_a_part(level.row)]


def _worst_level(index: ResultIndex, rows: Sequence[StratumRow]) -> WorstLevel | None:
    """Return the highest of one condition's levels that stands out, or None.

    It must not be the level of the missing values, must have `min_subjects` people, and must have a higher rate than
    all the other levels together.
    """
    total_errors = sum(row.errors for row in rows)
    total_trials = sum(row.trials for row in rows)
    for row in _levels_standing_out(rows, [row.trials for row in rows], index.analysis.alpha):
        elsewhere = (total_errors - row.errors) / (total_trials - row.trials)
        if row.subjects >= index.analysis.min_subjects and row.level != MISSING and (row.estimate or 0) > elsewhere:
            return WorstLevel(row, elsewhere, _first_seen(index, row))
    return None


def _first_seen(index: ResultIndex, level: StratumRow) -> str | None:
    """Return the first period that has this level, or None if it was there from the start or periods are unknown."""
    periods = _periods(index, level.system, level.metric, level.by)
    first = next((row.period for row in periods if row.group == level.level), None)
    if first and first != periods[0].period:
        return first
    return None


@dataclass(frozen=True)
class Alarm:
    """The alarms in one metric of one system. Each series counts once, at its first alarm."""

    leading: ChangeRow
    """The series whose rise has the highest lower limit. A group's own rate comes before any ratio."""
    others: Sequence[ChangeRow]
    """The other series that raised an alarm, in the same order."""
    places: Sequence[ChangeRow]
    """For each condition, the level at which everyone's rate rose clearly more than elsewhere in the same periods."""

    @property
    def system_metric(self) -> SystemMetric:
        return SystemMetric(self.leading.system, self.leading.metric)

    @property
    def first_period(self) -> str:
        """The earliest period in which any of the series raised an alarm."""
        return min(row.period for row in (self.leading, *self.others))


def find_alarms(index: ResultIndex) -> list[Alarm]:
    """Return the alarms of each system and metric that has any, starting with the clearest rise."""
    raised = sorted((row for row in index.results.changes if row.alarm), key=lambda row: row.period)
    by_series = grouped(raised, lambda row: (row.system, row.metric, row.variable, row.group, row.versus))
    first_alarms = [_as_a_rise(rows[0]) for rows in by_series.values()]
    # A row with a `versus` is of the ratio of two groups, and sorts after the rates themselves.
    first_alarms.sort(key=lambda row: (bool(row.versus), -(row.lower or 0)))
    by_metric = grouped(first_alarms, lambda row: (row.system, row.metric))
    return [Alarm(leading, others, _places(index, leading)) for leading, *others in by_metric.values()]


def _as_a_rise(row: ChangeRow) -> ChangeRow:
    """Return an alarm's row so that its change is a rise.

    A ratio of two groups raises the alarm by moving either way. If it fell, the groups are swapped and the change is
    inverted, so that `group` is the one that lost ground.
    """
    # `change_since` is over all the periods that raised the alarm, and `estimate` over this period alone.
    change = row.change_since if row.change_since is not None else row.estimate
    if row.versus is None or change is None or change >= 1:
        return row
    swapped = {
        "group": row.versus,
        "versus": row.group,
        "change_since": 1 / row.change_since if row.change_since else None,
        **reversed_span(span_of(row), "ratio")._asdict(),
    }
    return row.model_copy(update=swapped)


def _places(index: ResultIndex, alarm: ChangeRow) -> list[ChangeRow]:
    """Return, for each condition that has one, the level at which errors rose most in the periods of an alarm."""
    if index.plan is None:
        return []
    conditions = set(index.plan.condition_names) - set(index.plan.variable_names)
    first_period = alarm.since or alarm.period  # An alarm may rest on several periods, starting with `since`.
    changes = [
        row
        for row in index.rows(index.results.changes, alarm.system)
        if row.metric == alarm.metric and first_period <= row.period <= alarm.period
    ]
    places = []
    for condition, rows in grouped(changes, lambda row: row.variable).items():
        if condition is None or condition not in conditions:
            continue
        periods = _periods(index, alarm.system, alarm.metric, condition)
        place = _first_rise(rows, periods, index.analysis.alpha)
        if place is not None:
            places.append(place)
    return places


def _first_rise(changes: Sequence[ChangeRow], periods: Sequence[PeriodRow], alpha: float) -> ChangeRow | None:
    """Return the earliest change at one of a condition's levels that is a rise, and stands out from the other levels'.

    A rise has a lower limit above 1, after widening for the number of levels. `periods` gives each level's trials.
    """
    trials = {(row.group, row.period): row.trials for row in periods}
    for levels in grouped(changes, lambda row: row.period).values():
        level_trials = [trials[row.group, row.period] for row in levels]
        for row in _levels_standing_out(levels, level_trials, alpha):
            if widened_lower_limit(row.estimate, row.lower, alpha, len(levels)) > 1 and row.group != MISSING:
                return row
    return None
