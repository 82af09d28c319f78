"""The change of an error rate between periods, and an alarm that may be looked at after every period.

A change is the ratio of two rates, now over before, with a MOVER interval (`stats.mover`). People return from one
period to the next, so the two rates are correlated. Let a rate p have X errors and the design effect D. Person i's
residual R_i is their errors minus p times their trials, and S2 is the sum of the squared residuals. The correlation
is::

    r = sum_i R_i1 R_i2 / sqrt(max(D_1 X_1 (1 - p1), S2_1) max(D_2 X_2 (1 - p2), S2_2))

The first periods are the *baseline*, and the end of each later period is a *look*. At look t = 1, 2, ..., a *window* of
the last k periods is compared with all the periods before them, for each k of 1, 2, 4 and 8 that is at most t. A
*series* is one thing that is watched: a group's rate, or the ratio of two groups' rates. The alarm is raised when a
change's one-sided lower limit exceeds 1, at the tail probability::

    a = alpha H / ((t + H - 1)(t + H)) / (number of windows) / (series watched);  H = 12

These probabilities add up to alpha over all looks, and half of alpha is spent by look H. By Bonferroni's inequality,
alpha then bounds the chance of a false alarm over any number of looks and under any dependence.

The interval of a rate (`stats.rates`) allows for an *unseen cluster* of w errors that the sample may have missed. For
the alarm, a sum of j periods allows for only w / sqrt(j), because with the whole of w the alarm misses nearly every
change at ten errors a period. That factor was tuned by simulation. The factor, the correlation and this way of spending
alpha are our own, and have not been published.
"""

import math
from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from evenmatch._arrays import Floats, Ints
from evenmatch.stats import scalar_mover as mover
from evenmatch.stats.estimate import Interval
from evenmatch.stats.rates import PairSums, SubjectCounts, people_per_trial
from evenmatch.stats.scalar_rates import Rate, RateDesign, freedom_of_errors

WINDOWS = (1, 2, 4, 8)
"""The numbers of latest periods that the alarm compares with all before them."""
_LOOKS_FOR_HALF_OF_ALPHA = 12
"""H in the formula above."""


def look_tail(alpha: float, look: int, series: int) -> float:
    """Return the tail probability of each comparison at one look. Looks count from 1.

    `series` is the number of series that are watched, among which `alpha` is shared equally.

    >>> [round(look_tail(0.05, look, 1), 8) for look in (1, 4, 24)]
    [0.00384615, 0.00083333, 0.00011905]
    """
    horizon = _LOOKS_FOR_HALF_OF_ALPHA
    spent_at_look = alpha * horizon / ((look + horizon - 1) * (look + horizon))
    windows = [window for window in WINDOWS if window <= look]
    return spent_at_look / len(windows) / series


@dataclass(frozen=True)
class Change:
    """The change of one rate: its value now over its value before."""

    now: Rate
    before: Rate
    correlation: float

    @property
    def value(self) -> float:
        """The ratio. Infinite for a rise from no errors, and NaN where it is undefined."""
        if self.before.errors:
            return self.now.value / self.before.value
        if self.now.errors and self.before.trials:
            return math.inf
        return math.nan

    def limits(self, alpha: float) -> Interval:
        """Return the ratio's interval, which runs from 0 to infinity if either rate has no trials."""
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
        """The ratio of the two changes. NaN unless all four rates have errors."""
        rates = (self.group.now, self.group.before, self.versus.now, self.versus.before)
        if all(rate.errors for rate in rates):
            return self.group.value / self.versus.value
        return math.nan

    def limits(self, alpha: float) -> Interval:
        """Return the interval, from the two changes' margins added in quadrature on the log scale.

        It runs from 0 to infinity unless all four rates have errors.
        """
        if math.isnan(self.value):
            return Interval(0.0, math.inf)
        with np.errstate(divide="ignore", over="ignore"):
            group_down, group_up = np.log(np.array(self.group.limits(alpha)) / self.group.value)
            versus_down, versus_up = np.log(np.array(self.versus.limits(alpha)) / self.versus.value)
            down = math.hypot(group_down, versus_up)
            up = math.hypot(group_up, versus_down)
            lower, upper = self.value * np.exp([-down, up])
        return Interval(float(lower), float(upper))


@dataclass(frozen=True)
class Look:
    """One group's changes at the end of one period."""

    latest: Change
    """The rate in that period over the rate in all the periods before it."""
    windows: Mapping[int, Change]
    """The changes that the alarm watches, by the number of periods in the window. Empty during the baseline."""


@dataclass(frozen=True)
class _PeriodSum:
    """One group's counts, added up over some consecutive periods."""

    periods: int
    people: Ints
    """The ascending subject numbers of everyone who has trials in any period, even a period outside this sum."""
    trials: Ints
    """The trials of each of `people`."""
    errors: Ints
    pair_squares: Floats | None
    """For non-mated trials, two sums over pairs of people: of their squared trials, and of their squared errors. The
    squares are taken within each period. None where each trial belongs to one person."""
    independent: bool
    """Whether the input has no subject ids, so that the trials are taken as independent."""
    lump: int
    """The number of errors that one event is known to bring at once."""

    @classmethod
    def empty(cls, periods: Sequence[SubjectCounts]) -> "_PeriodSum":
        """Return a sum of no periods, with a place for everyone in `periods`, so that any of those can be added."""
        people = np.unique(np.concatenate([counts.subjects for counts in periods]))
        zeros = np.zeros(len(people), np.int64)
        trials_are_of_pairs = periods[0].pairs is not None
        return cls(
            periods=0,
            people=people,
            trials=zeros,
            errors=zeros,
            pair_squares=np.zeros(2) if trials_are_of_pairs else None,
            independent=periods[0].independent,
            lump=periods[0].lump,
        )

    def plus(self, counts: SubjectCounts | None) -> "_PeriodSum":
        """Return the sum with one more period, whose `counts` are None if the group has no trials in it."""
        trials = self.trials.copy()
        errors = self.errors.copy()
        pair_squares = self.pair_squares
        if counts is not None:
            positions = np.searchsorted(self.people, counts.subjects)
            trials[positions] += counts.trials
            errors[positions] += counts.errors
            if pair_squares is not None and counts.pairs is not None:
                # The squared errors are None where they are unknown. Taking them as 0 widens the interval.
                added = np.array([counts.pairs.trials_squared, counts.pairs.errors_squared or 0.0])
                pair_squares = pair_squares + added
        return replace(self, periods=self.periods + 1, trials=trials, errors=errors, pair_squares=pair_squares)

    def minus(self, earlier: "_PeriodSum") -> "_PeriodSum":
        """Return the sum of the periods that come after an `earlier` sum with the same start."""
        pair_squares = None
        if self.pair_squares is not None and earlier.pair_squares is not None:
            pair_squares = self.pair_squares - earlier.pair_squares
        trials = self.trials - earlier.trials
        errors = self.errors - earlier.errors
        periods = self.periods - earlier.periods
        return replace(self, periods=periods, trials=trials, errors=errors, pair_squares=pair_squares)

    def rate(self, published: bool) -> Rate:
        """Return the rate over these periods. `published` leaves out the unseen cluster."""
        return self._make_rate(published=True) if published else self._usual_rate

    @cached_property
    def alarm_rate(self) -> Rate:
        """The rate that the alarm uses, whose unseen cluster is divided by the square root of the number of periods.

        It is the usual rate for a single period, and wherever the usual rate has no unseen cluster: if nobody has two
        trials, or if the rate is `degenerate` (it has no trials, or one person is in all of them).
        """
        rate = self._usual_rate
        if self.periods == 1 or self.independent or rate.degenerate or self.trials.max() == 1:
            return rate
        squares = self._residuals**2
        return Rate.from_design(
            rate.errors,
            rate.trials,
            rate.subjects,
            effect=rate.design_effect,
            cluster=max(RateDesign.of(self.trials, self._pairs).cluster, self.lump) / math.sqrt(self.periods),
            freedom=rate.freedom,
            error_freedom=freedom_of_errors(rate.freedom, s2=float(squares.sum()), s4=float(squares @ squares)),
        )

    def correlation(self, other: "_PeriodSum") -> float:
        """Return r, the correlation of this sum's rate with the rate of `other`, a sum of different periods.

        It comes from the people who have trials in both. It is 0 for independent trials, or if a sum has no trials.
        """
        if self.independent or not (self._usual_rate.trials and other._usual_rate.trials):
            return 0.0
        scale = math.sqrt(self._variance * other._variance)
        if not scale:
            return 0.0
        return min(1.0, max(-1.0, float(self._residuals @ other._residuals) / scale))

    @property
    def _pairs(self) -> PairSums | None:
        """`pair_squares`, in the form that `stats.rates` takes."""
        return None if self.pair_squares is None else PairSums(*self.pair_squares.tolist())

    def _make_rate(self, published: bool) -> Rate:
        """Work out the rate anew, with or without the unseen cluster."""
        if self.independent:
            times_counted = people_per_trial(self._pairs)
            return Rate.independent(int(self.errors.sum()) // times_counted, int(self.trials.sum()) // times_counted)
        return Rate.from_subjects(self.trials, self.errors, self._pairs, published=published, lump=self.lump)

    @cached_property
    def _usual_rate(self) -> Rate:
        """The rate with the whole unseen cluster."""
        return self._make_rate(published=False)

    @cached_property
    def _residuals(self) -> Floats:
        """R_i, each person's errors minus those expected of their trials at the rate."""
        return self.errors - self._usual_rate.value * self.trials

    @cached_property
    def _variance(self) -> float:
        """The variance of the number of errors, and at least the sum of the squared residuals."""
        return max(self._usual_rate.variance_of_errors, float(self._residuals @ self._residuals))


def looks(periods: Sequence[SubjectCounts | None], baseline: int, *, published: bool = False) -> Iterator[Look]:
    """Yield one group's changes at each period from the second on. None of them depends on a later period.

    Args:
        periods: The group's trials and errors by person in each period, in the order of time. None stands for a period
            in which the group has no trials. At least one period must have some.
        baseline: How many periods come before the first look.
        published: Leave out the allowance for an unseen cluster of errors, except from the alarm, which needs it.
    """
    empty = _PeriodSum.empty([counts for counts in periods if counts is not None])
    # running_totals[-k] is the sum of all but the latest k periods.
    running_totals = deque([empty.plus(periods[0])], maxlen=max(WINDOWS))
    for counts in periods[1:]:
        previous_total = running_totals[-1]
        total = previous_total.plus(counts)

        windows = {}
        for window in WINDOWS:
            if window <= total.periods - baseline:
                before = running_totals[-window]
                now = total.minus(before)
                windows[window] = Change(now.alarm_rate, before.alarm_rate, now.correlation(before))

        latest = total.minus(previous_total)
        change = Change(latest.rate(published), previous_total.rate(published), latest.correlation(previous_total))
        yield Look(change, windows)
        running_totals.append(total)


def alarm_window(windows: Mapping[int, Change | RatioChange], tail: float) -> int | None:
    """Return the length of the window that raises the alarm most clearly, or None if no window raises it.

    `windows` holds each change by its window's number of periods. A rate raises the alarm if the lower limit of its
    change, at the one-sided probability `tail`, is above 1. A ratio between groups raises it too if the upper limit is
    below 1. The clearest window is the one whose limit is furthest from 1, as a factor.
    """
    # For each window, the smallest factor of change that the interval allows.
    least_changes = {}
    for window, change in windows.items():
        if isinstance(change, RatioChange):
            lower, upper = change.limits(2 * tail)
            least_changes[window] = max(lower, 1 / upper)
        elif change.value > 1:
            least_changes[window] = change.limits(2 * tail).lower
    alarming = [window for window, least_change in least_changes.items() if least_change > 1]
    return max(alarming, key=lambda window: least_changes[window], default=None)
