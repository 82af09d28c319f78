"""One metric through the periods: the rows of its rates, of their changes, and of any alarm.

The first few periods are the *baseline*. Each later period is a *look*, at which every watched *series* may raise an
alarm. A series is one group's rate, which raises it by rising, or the ratio of two groups' rates, which raises it by
moving either way. A look tests several *windows*, the latest 1, 2, 4 or 8 periods, each against all the periods before
it (see `stats.changes`). No row depends on a period after its own.
"""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from evenmatch._arrays import Floats, Ints
from evenmatch.analysis.differentials import Family
from evenmatch.analysis.explain.stratification import StratumCounts
from evenmatch.analysis.rates import columns_of_rates
from evenmatch.plan.labels import MISSING
from evenmatch.result.base import finite
from evenmatch.result.explain import ChangeRow, PeriodRow
from evenmatch.stats import mover
from evenmatch.stats.changes import WINDOWS, Looks, SeriesChanges, alarm_windows, look_tails, looks
from evenmatch.stats.rates import Rates


class _SeriesFigures(NamedTuple):
    """What the rows of some series hold. Each array is by series and period."""

    latest: SeriesChanges
    """The change of each period against all before it."""
    alarm_window: Ints
    """The position in `WINDOWS` of the window that would raise the alarm if the series is watched, or -1."""
    window_changes: Floats
    """The change of each window, along a third axis."""

    @classmethod
    def of(cls, latest: SeriesChanges, windows: SeriesChanges, both_ways: bool) -> "_SeriesFigures":
        """Return the figures of series with these changes. With `both_ways`, a fall raises the alarm too."""
        return cls(latest, alarm_windows(windows, both_ways), windows.value)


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
    onset: int = 0
    """The position of the first period that gets rows."""
    raises_alarms: bool = True
    """False for the levels of a condition in place of groups. They only show where an alarm's rise is."""

    @cached_property
    def _positions(self) -> dict[str, int]:
        """The position in `_looks` of each group that has trials in some period."""
        labels = dict.fromkeys(label for period in self.periods for label in self.strata.get((period,), {}))
        return {label: position for position, label in enumerate(labels)}

    @cached_property
    def _looks(self) -> Looks:
        """The changes by group and period."""
        by_period = [self.strata.get((period,), {}) for period in self.periods]
        return looks([[groups.get(label) for groups in by_period] for label in self._positions], self.baseline_length)

    def _eligible_before(self, index: int) -> dict[str, Rates]:
        """Return the rate before the period at `index` of each group that had enough people by then."""
        if not (self.raises_alarms and self._positions and index < len(self.periods)):
            return {}
        before = self._looks.latest.before
        rates = {label: before[position, index] for label, position in self._positions.items()}
        return {label: rates[label] for label in self.family.eligible(rates)}

    @cached_property
    def watched(self) -> Mapping[str, Rates]:
        """The baseline rate of each group that can raise an alarm, which takes enough people in the baseline."""
        return self._eligible_before(self.baseline_length)

    @cached_property
    def _pairs_by_period(self) -> list[list[tuple[str, str]]]:
        """The `(group, versus)` pairs whose ratio has a row in each period. After the baseline they are watched."""
        in_baseline = range(min(self.baseline_length, len(self.periods)))
        pairs = [self.family.pairs(self._eligible_before(index)) for index in in_baseline]
        return pairs + [self.family.pairs(self.watched)] * (len(self.periods) - len(pairs))

    @property
    def series(self) -> Ints:
        """The number of series that it watches in each period. A ratio counts twice, since it is watched both ways."""
        counts = np.array([len(self.watched) + 2 * len(pairs) for pairs in self._pairs_by_period], np.int64)
        counts[: max(self.onset, self.baseline_length)] = 0
        return counts

    def period_rows(self) -> Iterator[PeriodRow]:
        """Yield each group's rate in each period."""
        places, all_counts = [], []
        for index in range(self.onset, len(self.periods)):
            for label, counts in self.strata.get((self.periods[index],), {}).items():
                places.append((label, index))
                all_counts.append(counts)
        for (label, index), columns in zip(places, columns_of_rates(self.family.plan, all_counts), strict=True):
            yield PeriodRow(**self._key_columns(label, index), baseline=index < self.baseline_length, **columns)

    def change_rows(self, series_counts: Ints) -> Iterator[ChangeRow]:
        """Yield the change of each rate and each ratio in each period but the first.

        `series_counts` has, for each period, the number of the whole system's series, which share the alpha. A series
        without trials in a period gets a row only if it has an alarm.
        """
        indices = range(max(1, self.onset), len(self.periods))
        if not (indices and self._positions):
            return
        all_pairs = list(dict.fromkeys(pair for pairs in self._pairs_by_period for pair in pairs))
        pair_positions = {pair: position for position, pair in enumerate(all_pairs)}
        groups = np.array([self._positions[group] for group, _ in all_pairs], np.int64)
        versus_groups = np.array([self._positions[versus] for _, versus in all_pairs], np.int64)
        of_rates, of_ratios = self._figures(groups, versus_groups, series_counts)
        now = self._looks.latest.now
        ratios_now = _ratio_columns(now[groups], now[versus_groups], self.family.alpha)

        for index in indices:
            for label, position in self._positions.items():
                has_trials, may_be_watched = now.trials[position, index] > 0, label in self.watched
                if has_trials or (may_be_watched and of_rates.alarm_window[position, index] >= 0):
                    yield self._change_row(label, index, of_rates, position, may_be_watched, versus=None)
            for group, versus in self._pairs_by_period[index]:
                position = pair_positions[group, versus]
                ratio_now = ratios_now.get((position, index), {})
                if ratio_now or of_ratios.alarm_window[position, index] >= 0:
                    yield self._change_row(
                        group, index, of_ratios, position, may_be_watched=True, versus=versus, **ratio_now
                    )

    def _figures(self, groups: Ints, versus: Ints, series_counts: Ints) -> tuple[_SeriesFigures, _SeriesFigures]:
        """Return the figures of the groups' rates, and of the ratios of those at `groups` to those at `versus`."""
        alpha = self.family.alpha
        # No window of the baseline has trials, so its tail does not matter.
        look_numbers = np.maximum(1, np.arange(len(self.periods)) - self.baseline_length + 1)
        tails = look_tails(alpha, look_numbers, np.maximum(1, series_counts))
        latest = SeriesChanges.of_rates(self._looks.latest, alpha)
        windows = SeriesChanges.of_rates(self._looks.windows, 2 * tails[:, None])
        return (
            _SeriesFigures.of(latest, windows, both_ways=False),
            _SeriesFigures.of(latest.of_ratios(groups, versus), windows.of_ratios(groups, versus), both_ways=True),
        )

    def _key_columns(self, label: str, index: int) -> dict[str, Any]:
        """Return the columns that name a row's system, variable, group and metric, and the period at `index`."""
        family = self.family
        return {
            "system": family.system,
            "variable": family.variable,
            "group": label if family.variable else None,
            "metric": family.metric,
            "period": self.periods[index],
        }

    def _change_row(
        self, label: str, index: int, figures: _SeriesFigures, position: int, may_be_watched: bool, **columns: Any
    ) -> ChangeRow:
        """Return the row of one series in one period, with its alarm if it raises one.

        Args:
            label: The group.
            index: The period's position in `periods`.
            figures: The figures of all the rates, or of all the ratios.
            position: The position of the series among those.
            may_be_watched: Whether the series is watched once the baseline is over.
            **columns: Any other columns of the row.
        """
        is_look = index >= self.baseline_length
        is_watched = is_look and may_be_watched
        estimate, lower, upper = (float(values[position, index]) for values in figures.latest)
        window = int(figures.alarm_window[position, index])
        has_alarm = is_watched and window >= 0
        if has_alarm:
            length = WINDOWS[window]
            stretch = "this period" if length == 1 else f"the last {length} periods"
            columns["since"] = self.periods[index - length + 1]
            columns["change_since"] = finite(float(figures.window_changes[position, index, window]))
            columns["note"] = f"Raised by {stretch}, against all before (k = {length})."
        elif not math.isfinite(estimate):
            columns["note"] = "A rate of 0, or a lack of trials, leaves the change without an estimate."
        elif self.raises_alarms and is_look and not is_watched and label != MISSING:
            columns["note"] = "Not watched, since the baseline has too few people of this group."
        if math.isnan(estimate):
            lower = upper = math.nan
        return ChangeRow(
            **self._key_columns(label, index),
            estimate=finite(estimate),
            lower=finite(lower),
            upper=finite(upper),
            alarm=has_alarm,
            watched=is_watched,
            **columns,
        )


@np.errstate(divide="ignore", invalid="ignore")
def _ratio_columns(groups: Rates, versus: Rates, alpha: float) -> dict[tuple[int, int], dict[str, float | None]]:
    """Return the ratio of two groups' rates with its limits, by pair and period, wherever both have trials."""
    figures = np.stack([groups.value / versus.value, *mover.ratio(groups, versus, alpha)], axis=-1).tolist()
    columns = {}
    for position, index in np.argwhere((groups.trials > 0) & (versus.trials > 0)).tolist():
        ratio, lower, upper = map(finite, figures[position][index])
        columns[position, index] = {"ratio": ratio, "ratio_lower": lower, "ratio_upper": upper}
    return columns
