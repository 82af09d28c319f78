"""The change of an error rate between periods, and an alarm that may be looked at every period.

A change is the ratio of two rates, now over before, by `stats.mover`. People return, so the two are correlated::

    r = sum_i R_i1 R_i2 / sqrt(max(D_1 X_1 (1 - p1), S2_1) max(D_2 X_2 (1 - p2), S2_2))

At look t = 1, 2, ... after the baseline, the last k periods are compared with all before them, for each k of 1, 2, 4
and 8 up to t. The alarm is raised when a change's one-sided lower limit exceeds 1, at the tail probability::

    a = alpha H / ((t + H - 1)(t + H)) / (number of k) / (series watched);  H = 12

These add up to alpha over all looks, half of it by look H. By Bonferroni's inequality the bound then holds for ever
and under any dependence. For the alarm, a sum of j periods has an unseen cluster of w / sqrt(j): with the whole of w
it is nearly blind at ten errors a period. That factor was tuned by simulation. It, the correlation and this way of
spending alpha are our own, and have not been published.
"""

import math
from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from evenmatch._arrays import Floats, Ints
from evenmatch.stats import mover
from evenmatch.stats.estimate import Interval
from evenmatch.stats.rates import Design, PairSums, Rate
from evenmatch.stats.standardised import SubjectCounts

WINDOWS = (1, 2, 4, 8)
_HALF_SPENT = 12


def look_tail(alpha: float, look: int, series: int) -> float:
    """The tail probability a of each comparison at one look, which counts from 1.

    >>> [round(look_tail(0.05, look, 1), 8) for look in (1, 4, 24)]
    [0.00384615, 0.00083333, 0.00011905]
    """
    spent = alpha * _HALF_SPENT / ((look + _HALF_SPENT - 1) * (look + _HALF_SPENT))
    return spent / sum(window <= look for window in WINDOWS) / series


@dataclass(frozen=True)
class Change:
    """One rate, now over before."""

    now: Rate
    before: Rate
    correlation: float

    @property
    def value(self) -> float:
        if self.before.errors:
            return self.now.value / self.before.value
        return math.inf if self.now.errors and self.before.trials else math.nan

    def limits(self, alpha: float) -> Interval:
        if not (self.now.trials and self.before.trials):
            return Interval(0.0, math.inf)
        return mover.ratio(self.now, self.before, alpha, self.correlation)


@dataclass(frozen=True)
class RatioChange:
    """The change of the ratio of two groups' rates, which is the ratio of their own changes."""

    group: Change
    versus: Change

    @property
    def value(self) -> float:
        """NaN unless all four rates have errors."""
        known = all(change.now.errors and change.before.errors for change in (self.group, self.versus))
        return self.group.value / self.versus.value if known else math.nan

    def limits(self, alpha: float) -> Interval:
        """The two changes' own margins, added in quadrature on the log scale."""
        if math.isnan(self.value):
            return Interval(0.0, math.inf)
        with np.errstate(divide="ignore", over="ignore"):
            (down, up), (other_down, other_up) = (
                np.log(np.array(change.limits(alpha)) / change.value) for change in (self.group, self.versus)
            )
            lower, upper = self.value * np.exp([-math.hypot(down, other_up), math.hypot(up, other_down)])
        return Interval(float(lower), float(upper))


@dataclass(frozen=True)
class Look:
    """One group at the end of one period."""

    latest: Change
    """That period over all before it."""
    windows: Mapping[int, Change]
    """For the alarm, by k. Empty in the baseline."""


@dataclass(frozen=True)
class _Periods:
    """The sum of some consecutive periods, over one list of people."""

    count: int
    trials: Ints
    errors: Ints
    squares: Floats | None
    """For pairs, Q and Sxx."""
    independent: bool

    def plus(self, counts: SubjectCounts | None, people: Ints) -> "_Periods":
        trials, errors, squares = self.trials.copy(), self.errors.copy(), self.squares
        if counts is not None:
            rows = np.searchsorted(people, counts.subjects)
            trials[rows] += counts.trials
            errors[rows] += counts.errors
            if squares is not None and counts.pairs:
                squares = squares + np.array([counts.pairs.trials_squared, counts.pairs.errors_squared or 0.0])
        return _Periods(self.count + 1, trials, errors, squares, self.independent)

    def after(self, earlier: "_Periods") -> "_Periods":
        squares = None if self.squares is None or earlier.squares is None else self.squares - earlier.squares
        trials, errors = self.trials - earlier.trials, self.errors - earlier.errors
        return _Periods(self.count - earlier.count, trials, errors, squares, self.independent)

    @property
    def _pairs(self) -> PairSums | None:
        return None if self.squares is None else PairSums(*self.squares.tolist())

    def rate(self, published: bool) -> Rate:
        return self._rate(published=True) if published else self._plain

    def _rate(self, published: bool) -> Rate:
        if self.independent:
            ends = 1 if self.squares is None else 2
            return Rate.independent(int(self.errors.sum()) // ends, int(self.trials.sum()) // ends)
        return Rate.from_subjects(self.trials, self.errors, self._pairs, published=published)

    @cached_property
    def _plain(self) -> Rate:
        return self._rate(published=False)

    @cached_property
    def _residuals(self) -> Floats:
        return self.errors - self._plain.value * self.trials

    @cached_property
    def alarm_rate(self) -> Rate:
        rate = self._plain
        if self.count == 1 or self.independent or rate.degenerate or self.trials.max() == 1:
            return rate
        squares = self._residuals**2
        second, fourth = float(squares.sum()), float(squares @ squares)
        return Rate.from_design(
            rate.errors, rate.trials, rate.subjects, effect=rate.design_effect,
            cluster=Design.of(self.trials, self._pairs).cluster / math.sqrt(self.count), freedom=rate.freedom,
            error_freedom=rate.freedom if fourth < 1e-12 else min(rate.freedom, max(3.0, second**2 / fourth)),
        )  # fmt: skip

    @cached_property
    def _variance(self) -> float:
        rate = self._plain
        return max(rate.design_effect * rate.errors * (1 - rate.value), float(self._residuals @ self._residuals))

    def correlation(self, other: "_Periods") -> float:
        if self.independent or not (self._plain.trials and other._plain.trials):
            return 0.0
        spread = math.sqrt(self._variance * other._variance)
        return min(1.0, max(-1.0, float(self._residuals @ other._residuals) / spread)) if spread else 0.0


def looks(periods: Sequence[SubjectCounts | None], baseline: int, *, published: bool = False) -> Iterator[Look]:
    """One group's changes at each period from the second on. None of them depends on a later period.

    Args:
        periods: Its counts in the order of time, with None where it has no trials. It has trials in at least one.
        baseline: How many periods come before the first look.
        published: Leave out the allowance for an unseen cluster of errors, except from the alarm, which needs it.
    """
    present = [counts for counts in periods if counts is not None]
    people = np.unique(np.concatenate([counts.subjects for counts in present]))
    zeros = np.zeros(len(people), np.int64)
    empty = _Periods(0, zeros, zeros, np.zeros(2) if present[0].pairs else None, present[0].independent)
    sums = deque([empty.plus(periods[0], people)], maxlen=max(WINDOWS))
    for counts in periods[1:]:
        total = sums[-1].plus(counts, people)
        latest = total.after(sums[-1])
        windows = {}
        for window in WINDOWS:
            if window <= total.count - baseline:
                now, before = total.after(sums[-window]), sums[-window]
                windows[window] = Change(now.alarm_rate, before.alarm_rate, now.correlation(before))
        yield Look(Change(latest.rate(published), sums[-1].rate(published), latest.correlation(sums[-1])), windows)
        sums.append(total)


def raised(windows: Mapping[int, Change | RatioChange], tail: float) -> int | None:
    """The k whose change is furthest past 1, if any is past it. A rate must rise; a ratio may move either way."""
    excess = {}
    for window, change in windows.items():
        if isinstance(change, RatioChange):
            lower, upper = change.limits(2 * tail)
            excess[window] = max(lower, 1 / upper)
        elif change.value > 1:
            excess[window] = change.limits(2 * tail).lower
    return max((window for window in excess if excess[window] > 1), key=excess.__getitem__, default=None)
