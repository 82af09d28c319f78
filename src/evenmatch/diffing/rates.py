"""The table `rate_changes`: each rate of the new result over the same rate of the old, with its interval and its test.

The two runs are taken as independent, each with the subject-aware interval that it stored. The tests form two
*families*, over all systems and metrics: the rates for everyone, and the rates of groups. Each has half of alpha, so
that the many groups do not swamp the few rates for everyone, and the chance of any false change is at most alpha.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from evenmatch._arrays import Floats
from evenmatch.catalogue.metrics import metric_order
from evenmatch.diffing.matching import Matching, Run
from evenmatch.diffing.refusals import buys_fewer_false_matches, extra_refusals
from evenmatch.diffing.thresholds import ThresholdChance, threshold_values
from evenmatch.result.base import finite, grouped
from evenmatch.result.diff import CHANGE_REASONS, ChangeReason, RateChangeRow
from evenmatch.result.rates import RateRow
from evenmatch.result.refusals import COMPARED_AT_SAME_STAGES
from evenmatch.stats import mover
from evenmatch.stats.rates import Rates
from evenmatch.stats.stored_rates import rates_from_intervals, with_added_errors, with_added_variance


class _RatePair(NamedTuple):
    """One rate as each result stored it. `metric` may count refusals where the stored row, having none, is FNMR."""

    metric: str
    old: RateRow
    new: RateRow

    @property
    def has_same_counts(self) -> bool:
        """Whether both results have the same errors in the same number of trials."""
        return (self.old.errors, self.old.trials) == (self.new.errors, self.new.trials)


def rate_change_rows(matching: Matching) -> list[RateChangeRow]:
    """Return a row for each rate that both results have, at the confidence level of the new one."""
    pairs = list(_rate_pairs(matching))
    reasons = [_why_not_tested(matching, pair) for pair in pairs]
    tested = iter(_tested_rows(matching, [pair for pair, reason in zip(pairs, reasons, strict=True) if not reason]))
    rows = []
    for pair, reason in zip(pairs, reasons, strict=True):
        if reason is None:
            rows.append(next(tested))
        else:
            note = f"It was not tested, because {CHANGE_REASONS[reason]}."
            rows.append(_plain_row(pair).model_copy(update={"reason": reason, "note": note}))
    return list(_without_bought_false_matches(matching, rows))


def _rate_pairs(matching: Matching) -> Iterator[_RatePair]:
    """Yield the rates that both results have, by system and then by metric, with everyone's first."""
    for system, old_name in matching.old_names.items():
        for metric in sorted(matching.shared_metrics(system), key=metric_order):
            old_rows = matching.old.rows(old_name, metric)
            for where, new in matching.new.rows(system, metric).items():
                if where in old_rows:
                    yield _RatePair(metric, old_rows[where], new)


def _why_not_tested(matching: Matching, pair: _RatePair) -> ChangeReason | None:
    """Return why two rates cannot be compared, or None if they can."""
    metric, old, new = pair
    if (new.variable, new.group) in matching.redefined_groups:
        return "other_meaning"
    if metric in COMPARED_AT_SAME_STAGES and not matching.has_same_stages(new.system):
        return "other_stages"
    if not (old.trials and new.trials):
        return "no_trials"
    if any(row.withheld or (row.lower, row.upper) == (0, 1) for row in (old, new)):
        return "withheld"
    return None


def _plain_row(pair: _RatePair) -> RateChangeRow:
    """Return the row of two rates, without their ratio or its test."""
    metric, old, new = pair
    return RateChangeRow(
        system=new.system, variable=new.variable, group=new.group, metric=metric, old=old.estimate, new=new.estimate
    )


def _tested_rows(matching: Matching, pairs: Sequence[_RatePair]) -> Iterator[RateChangeRow]:
    """Yield the row of each pair of rates, with its interval and its test."""
    if not pairs:
        return
    alpha = 1 - matching.new.results.provenance.confidence
    # Two runs at one threshold share whatever chance there was in setting it.
    moved = {
        system
        for system, old_name in matching.old_names.items()
        if threshold_values(matching.old, old_name) != threshold_values(matching.new, system)
    }
    has_moved = [pair.new.system in moved for pair in pairs]
    old = _rebuilt(matching.old, [pair.old for pair in pairs], has_moved)
    new = _rebuilt(matching.new, [pair.new for pair in pairs], has_moved)
    limits = mover.ratio(new, old, alpha).each()
    p_values = mover.difference_p_values(new, old)
    adjusted = _adjusted(pairs, p_values)
    adjusted_with_refusals = _adjusted(pairs, _p_values_with_refusals(matching, pairs, old, new, p_values))

    for position, pair in enumerate(pairs):
        old_rate, new_rate = float(old.value[position]), float(new.value[position])
        columns = {
            "estimate": new_rate / old_rate if old_rate else None,
            "lower": finite(limits[position].lower),
            "upper": finite(limits[position].upper),
            "p_value": float(p_values[position]),
            "p_adjusted": adjusted[position],
            "note": None if old_rate else "The old rate is 0, so there is no ratio.",
        }
        row = _plain_row(pair).model_copy(update=columns)
        if adjusted[position] >= alpha:
            yield row
        elif new_rate > old_rate:
            yield row.model_copy(update={"change": "worse"})
        elif adjusted_with_refusals[position] < alpha:
            yield row.model_copy(update={"change": "better"})
        else:
            yield _owed_to_refusals(row)


def _rebuilt(run: Run, rows: Sequence[RateRow], has_moved: Sequence[bool]) -> Rates:
    """Return the stored rates of one result. Those whose threshold `has_moved` allow for chance in setting it."""
    errors, trials, lower, upper = np.array([(row.errors, row.trials, row.lower, row.upper) for row in rows], float).T
    rates = rates_from_intervals(errors, trials, lower, upper, alpha=1 - run.results.provenance.confidence)
    chance = ThresholdChance(run)
    variances = [chance.variance(row) if moved else 0.0 for row, moved in zip(rows, has_moved, strict=True)]
    return with_added_variance(rates, variances)


def _p_values_with_refusals(
    matching: Matching, pairs: Sequence[_RatePair], old: Rates, new: Rates, p_values: Floats
) -> Floats:
    """Return the p-values, with that of each fall worked out again with the extra refusals counted as errors."""
    extra = np.array([extra_refusals(matching, *pair) for pair in pairs])
    doubtful = np.flatnonzero((extra > 0) & (new.value < old.value))
    guarded_p_values = p_values.copy()
    if len(doubtful):
        guarded, before = with_added_errors(new, extra)[doubtful], old[doubtful]
        again = np.where(guarded.value < before.value, mover.difference_p_values(guarded, before), 1.0)
        guarded_p_values[doubtful] = np.maximum(p_values[doubtful], again)
    return guarded_p_values


def _adjusted(pairs: Sequence[_RatePair], p_values: Floats) -> list[float]:
    """Return the p-values after Holm's adjustment within each family, and Bonferroni's between the two.

    A metric whose counts are the same in every row has nothing to test and is in no family. So the systems that were
    not run again do not make a change in another harder to show.
    """
    differing = {(pair.new.system, pair.metric) for pair in pairs if not pair.has_same_counts}
    members = [position for position, pair in enumerate(pairs) if (pair.new.system, pair.metric) in differing]
    adjusted = [1.0] * len(pairs)
    families = grouped(members, lambda position: pairs[position].new.variable is None)
    for family in families.values():
        for position, p_value in zip(family, mover.holm(p_values[family].tolist()), strict=True):
            adjusted[position] = min(1.0, len(families) * p_value)
    return adjusted


def _without_bought_false_matches(matching: Matching, rows: Sequence[RateChangeRow]) -> Iterator[RateChangeRow]:
    """Yield the same rows, with no fall in false matches called better if it came mainly by refusing."""
    rejecting_more = {
        row.system for row in rows if (row.metric, row.variable, row.change) == ("false_reject", None, "worse")
    }
    for row in rows:
        is_suspect = row.change == "better" and row.system in rejecting_more
        if is_suspect and buys_fewer_false_matches(matching, row.system, row.metric):
            yield _owed_to_refusals(row)
        else:
            yield row


def _owed_to_refusals(row: RateChangeRow) -> RateChangeRow:
    """Return the row of a rate that fell, marked as not being called better."""
    note = f"It is not called better, because {CHANGE_REASONS['refused']}."
    return row.model_copy(update={"change": None, "reason": "refused", "note": note})
