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

    a = alpha H / ((t + H - 1)(t + H)) / (number of windows) / (series watched at that look);  H = 12

These probabilities add up to alpha over all looks, and half of alpha is spent by look H. By Bonferroni's inequality,
alpha then bounds the chance of a false alarm over any number of looks and under any dependence.

The limits of a rate (`stats.rates`) allow for an *unseen cluster* of w' errors that the sample may have missed. For
the alarm, a sum of j periods allows for only w' / sqrt(j), because with the whole of w' the alarm misses nearly every
change at ten errors a period. That factor was tuned by simulation. The factor, the correlation and this way of spending
alpha are our own, and have not been published.

For non-mated trials, the sums of squares over pairs of people are known only within each period. Added up, they fall
short where the same pairs return. That makes the variance larger, which is safe, but it makes the unseen cluster and
the allowance for hubs smaller. So those two take the largest Q that several periods can have, `(sum_t sqrt(Q_t))^2`,
which is exact if the same pairs return in the same proportions.
"""

import math
from collections import deque
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from evenmatch._arrays import Floats, Index, Ints
from evenmatch._sorting import distinct
from evenmatch.stats import mover
from evenmatch.stats.estimate import Intervals
from evenmatch.stats.rates import RateDesigns, Rates, SubjectCounts, people_per_trial

WINDOWS = (1, 2, 4, 8)
"""The numbers of latest periods that the alarm compares with all before them."""
_LOOKS_FOR_HALF_OF_ALPHA = 12
"""H in the formula above."""


def look_tails(alpha: float, looks: ArrayLike, series: ArrayLike) -> Floats:
    """Return the tail probability of each comparison at some looks, which count from 1.

    `series` is the number of series that are watched at each look, among which its part of `alpha` is shared equally.

    >>> look_tails(0.05, [1, 4, 24], 1).round(8).tolist()
    [0.00384615, 0.00083333, 0.00011905]
    """
    horizon, look = _LOOKS_FOR_HALF_OF_ALPHA, np.asarray(looks, np.float64)
    spent_at_look = alpha * horizon / ((look + horizon - 1) * (look + horizon))
    window_count = np.searchsorted(WINDOWS, look, side="right")
    return np.asarray(spent_at_look / window_count / np.asarray(series))


@dataclass(frozen=True)
class Changes:
    """The changes of some rates: their values now over their values before. All three fields have one shape."""

    now: Rates
    before: Rates
    correlation: Floats

    def __getitem__(self, index: Index) -> "Changes":
        return Changes(self.now[index], self.before[index], self.correlation[index])

    @cached_property
    @np.errstate(divide="ignore", invalid="ignore")
    def value(self) -> Floats:
        """The ratios. One is infinite for a rise from no errors, and NaN where it is undefined."""
        return np.asarray(self.now.value / self.before.value)

    def limits(self, alpha: float | Floats) -> Intervals:
        """Return the ratios' intervals. One runs from 0 to infinity if either rate has no trials."""
        return mover.ratio(self.now, self.before, alpha, self.correlation)


class SeriesChanges(NamedTuple):
    """The changes of some series, with their limits. The first axis has an item for each series."""

    value: Floats
    lower: Floats
    upper: Floats

    @classmethod
    def of_rates(cls, changes: Changes, alpha: float | Floats) -> "SeriesChanges":
        """Return the changes of the groups' own rates."""
        return cls(changes.value, *changes.limits(alpha))

    @np.errstate(divide="ignore", invalid="ignore", over="ignore")
    def of_ratios(self, groups: Ints, versus: Ints) -> "SeriesChanges":
        """Return the changes of the ratios of the rates at the positions `groups` to those at `versus`.

        The change of a ratio is the ratio of the two rates' own changes, and its margins are theirs, added in
        quadrature on the log scale. Unless all four rates have errors it is NaN, with the limits 0 and infinity.
        """
        has_errors = np.isfinite(self.value) & (self.value > 0)
        is_known = has_errors[groups] & has_errors[versus]
        down, up = np.log(self.lower / self.value), np.log(self.upper / self.value)
        value = self.value[groups] / self.value[versus]
        lower = value * np.exp(-np.hypot(down[groups], up[versus]))
        upper = value * np.exp(np.hypot(up[groups], down[versus]))
        return SeriesChanges(
            np.where(is_known, value, np.nan), np.where(is_known, lower, 0.0), np.where(is_known, upper, np.inf)
        )


@np.errstate(divide="ignore")
def alarm_windows(windows: SeriesChanges, both_ways: bool) -> Ints:
    """Return the position in `WINDOWS` of the window that raises each alarm most clearly, or -1 where none does.

    The last axis of `windows` has an item for each of `WINDOWS`. A window raises the alarm if its lower limit is above
    1 or, with `both_ways`, if its upper limit is below 1. The clearest is the one whose limit is furthest from 1, as a
    factor.
    """
    least_changes = np.maximum(windows.lower, 1 / windows.upper) if both_ways else windows.lower
    return np.asarray(np.where(least_changes.max(axis=-1) > 1, least_changes.argmax(axis=-1), -1))


class Looks(NamedTuple):
    """Some groups' changes at the end of each period. None of them depends on a later period."""

    latest: Changes
    """By group and period, the rate in that period over the rate in all the periods before it."""
    windows: Changes
    """By group, period and window, the changes that the alarm watches. A window that would reach into the baseline
    has no trials."""


def looks(groups: Sequence[Sequence[SubjectCounts | None]], baseline: int) -> Looks:
    """Return the changes of one metric's groups at each period. Nothing comes before the first period.

    Args:
        groups: For each group, its trials and errors by person in each period, in the order of time. None stands for a
            period in which the group has no trials. Each group must have trials in some period.
        baseline: How many periods come before the first look.
    """
    example = next(counts for counts in groups[0] if counts is not None)
    compared = [_compare_windows(periods, baseline) for periods in groups]
    now, before, products = (np.array(of_groups) for of_groups in zip(*compared, strict=True))

    # The first window is the latest period alone.
    latest = _changes(now[:, :, 0], before[:, :, 0], products[:, :, 0], example, for_alarm=False)
    is_in_baseline = np.arange(len(groups[0])) < baseline
    at_looks = np.where(is_in_baseline[:, None, None], 0.0, now)
    return Looks(latest, _changes(at_looks, before, products, example, for_alarm=True))


_FIGURES = ("periods", "trials", "errors", "people", "most", "m2", "m4", "s2", "s4", "q", "sxx", "root_q")
"""What a rate's limits need to know of some periods. The symbols are those of `stats.rates`. `most` is the most trials
that one person has, and `root_q` the sum of the square roots of each period's Q."""


@dataclass(frozen=True)
class _PeriodSum:
    """One group's counts, added up over some consecutive periods."""

    periods: int
    trials: Floats
    """The trials of each person who has any in some period, even a period outside this sum."""
    errors: Floats
    pair_sums: Floats
    """The sums over these periods of Q, of Sxx and of the square root of Q. They are 0 for single-subject trials."""

    def plus(self, counts: SubjectCounts | None, people: Ints) -> "_PeriodSum":
        """Return the sum with one more period, whose `counts` are None if the group has no trials in it.

        `people` holds the ascending subject numbers of those in `trials`.
        """
        trials, errors, pair_sums = self.trials.copy(), self.errors.copy(), self.pair_sums.copy()
        if counts is not None:
            positions = np.searchsorted(people, counts.subjects)
            trials[positions] += counts.trials
            errors[positions] += counts.errors
            if counts.pairs is not None:
                # The squared errors are None where they are unknown. Taking them as 0 widens the interval.
                trials_squared = counts.pairs.trials_squared
                pair_sums += (trials_squared, counts.pairs.errors_squared or 0.0, math.sqrt(trials_squared))
        return _PeriodSum(self.periods + 1, trials, errors, pair_sums)

    def minus(self, earlier: "_PeriodSum") -> "_PeriodSum":
        """Return the sum of the periods that come after an `earlier` sum with the same start."""
        return _PeriodSum(
            self.periods - earlier.periods,
            self.trials - earlier.trials,
            self.errors - earlier.errors,
            self.pair_sums - earlier.pair_sums,
        )

    @cached_property
    def residuals(self) -> Floats:
        """R_i, each person's errors minus those expected of their trials at the rate."""
        return np.asarray(self.errors - self.trials * (self.errors.sum() / max(self.trials.sum(), 1)))

    @cached_property
    def figures(self) -> Floats:
        """The `_FIGURES`, in their order. A trial of a pair is counted for both of its people."""
        squared_trials, squared_residuals = np.square(self.trials), np.square(self.residuals)
        totals = (self.periods, self.trials.sum(), self.errors.sum(), np.count_nonzero(self.trials), self.trials.max())
        of_trials = (squared_trials.sum(), np.square(squared_trials).sum())
        of_residuals = (squared_residuals.sum(), np.square(squared_residuals).sum())
        return np.array([*totals, *of_trials, *of_residuals, *self.pair_sums])


def _compare_windows(periods: Sequence[SubjectCounts | None], baseline: int) -> tuple[Floats, Floats, Floats]:
    """Return the figures of one group's windows, those of the periods before each, and the sums of `R_i1 R_i2`.

    The arrays are by period and window. They hold zeros for a window of several periods that would reach into the
    baseline.
    """
    people = distinct(np.concatenate([counts.subjects for counts in periods if counts is not None]))
    now, before = np.zeros((2, len(periods), len(WINDOWS), len(_FIGURES)))
    products = np.zeros((len(periods), len(WINDOWS)))
    total = _PeriodSum(0, trials=np.zeros(len(people)), errors=np.zeros(len(people)), pair_sums=np.zeros(3))
    # earlier_totals[-k] is the sum of all but the latest k periods.
    earlier_totals: deque[_PeriodSum] = deque(maxlen=max(WINDOWS))
    for index, counts in enumerate(periods):
        earlier_totals.append(total)
        total = total.plus(counts, people)
        for position, length in enumerate(WINDOWS):
            if length == 1 or length <= total.periods - baseline:
                earlier = earlier_totals[-length]
                window = total.minus(earlier)
                now[index, position] = window.figures
                before[index, position] = earlier.figures
                products[index, position] = (window.residuals * earlier.residuals).sum()
    return now, before, products


@np.errstate(divide="ignore", invalid="ignore")
def _changes(now: Floats, before: Floats, products: Floats, example: SubjectCounts, for_alarm: bool) -> Changes:
    """Return the changes from sums of periods whose `_FIGURES` lie along the last axis.

    `products` holds the sums of `R_i1 R_i2`, and `example` is any of the counts, which says what kind the trials are.
    """
    rates, variances = [], []
    for stacked in (now, before):
        figures = dict(zip(_FIGURES, np.moveaxis(stacked, -1, 0), strict=True))
        rates.append(_rates(figures, example, for_alarm))
        variances.append(np.maximum(rates[-1].variance_of_errors, figures["s2"]))
    scale = np.sqrt(variances[0] * variances[1])
    is_known = (scale > 0) & (not example.independent)
    return Changes(rates[0], rates[1], np.where(is_known, np.clip(products / scale, -1, 1), 0.0))


def _rates(figures: Mapping[str, Floats], example: SubjectCounts, for_alarm: bool) -> Rates:
    """Return the rates that have these figures. `for_alarm` shrinks the unseen cluster of a sum of several periods."""
    times_counted = people_per_trial(example.pairs)
    trials, errors = figures["trials"] / times_counted, figures["errors"] / times_counted
    if example.independent:
        return Rates.independent(errors, trials)

    def designs_with(pair_trials_squared: Floats) -> RateDesigns:
        return RateDesigns.from_sums(
            trials,
            second=figures["m2"],
            fourth=figures["m4"],
            most=figures["most"],
            subjects=figures["people"],
            pair_trials_squared=pair_trials_squared if example.pairs else None,
            lump=example.lump,
        )

    # No pair has more trials than either of its people, so Q is also at most half of M2.
    largest_q = np.minimum(np.square(figures["root_q"]), figures["m2"] / 2)
    if_pairs_return = designs_with(largest_q)
    cluster = if_pairs_return.gap_cluster
    if for_alarm:
        cluster = cluster / np.sqrt(figures["periods"])
    return Rates.from_sums(
        replace(designs_with(figures["q"]), gap_cluster=cluster, hub_factor=if_pairs_return.hub_factor),
        errors,
        second=figures["s2"],
        fourth=figures["s4"],
        pair_trials_squared=figures["q"],
        pair_errors_squared=figures["sxx"],
    )
