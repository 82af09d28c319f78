"""The rate of everyone but one group, for each group in turn. A ratio to overall compares a group with that rest.

`Counts` holds each person's trials and errors. A non-mated trial is of a *pair* of people, and counts for both.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from evenmatch._arrays import Floats, Ints
from evenmatch.analysis.metric import Counts
from evenmatch.stats.rates import RateDesigns, Rates
from evenmatch.stats.runs import Runs

_MOST_CELLS = 1 << 16
"""Parts are taken a few at a time, so that their table by kind of person has at most about this many cells."""


class _PowerSums(NamedTuple):
    """The sums over people from which a rate's interval is worked out.

    Person i has M_i trials, X_i errors and the residual `R_i = X_i - p M_i`, where p is the rate. In order, the fields
    are the number of people, sum M_i, sum X_i, max M_i, sum M_i^2, sum M_i^4, sum R_i^2 and sum R_i^4.
    """

    subjects: Floats
    trials: Floats
    errors: Floats
    most_trials: Floats
    trials_squared: Floats
    trials_fourth: Floats
    residuals_squared: Floats
    residuals_fourth: Floats


class _Kinds(NamedTuple):
    """The distinct combinations of trials and errors that people have."""

    trials: Floats
    errors: Floats
    people: Ints
    """How many people are of each kind."""
    keys: Ints
    """A number for each kind, ascending."""
    key_of_person: Ints

    @classmethod
    def of(cls, counts: Counts) -> "_Kinds":
        """Return the kinds of the people in some counts."""
        stride = int(counts.errors.max(initial=0)) + 1
        key_of_person = counts.trials.astype(np.int64, copy=False) * stride + counts.errors
        keys, people = np.unique(key_of_person, return_counts=True)
        trials, errors = np.divmod(keys, stride)
        return cls(trials.astype(np.float64), errors.astype(np.float64), people, keys, key_of_person)

    def people_among(self, rows: Ints) -> Ints:
        """Return how many of some people, given by position, are of each kind."""
        up_to_kind = np.sort(self.key_of_person[rows]).searchsorted(self.keys, side="right")
        up_to_kind[1:] -= up_to_kind[:-1].copy()
        return up_to_kind


def complement_rates(whole: Counts, parts: Sequence[Counts]) -> Rates:
    """Return, for each of `parts`, the rate of the trials that are in `whole` and not in that part.

    Each part's trials must be among those of `whole`. For trials of pairs, a part has the pairs within one group, so
    its people stay in the complement with their pairs across groups. There is at least one part.

    For speed, people who have the same numbers of trials and of errors are one *kind*, and each kind is summed once
    with a weight. The work for a part then grows with the number of its own people, and not with that of everyone.
    """
    if whole.independent:
        errors = [whole.total_errors - part.total_errors for part in parts]
        return Rates.independent(errors, [whole.total_trials - part.total_trials for part in parts])

    kinds = _Kinds.of(whole)
    at_once = max(1, _MOST_CELLS // max(1, len(kinds.people)))
    batches = [_power_sums(whole, kinds, parts[start : start + at_once]) for start in range(0, len(parts), at_once)]
    sums = _PowerSums(*np.concatenate(batches, axis=1))
    rest_trials = sums.trials / whole.people_per_trial
    rest_errors = sums.errors / whole.people_per_trial
    pair_trials_squared, pair_errors_squared = _complement_pair_sums(whole, parts, rest_trials)
    designs = RateDesigns.from_sums(
        rest_trials,
        second=sums.trials_squared,
        fourth=sums.trials_fourth,
        most=sums.most_trials,
        pair_trials_squared=None if whole.pairs is None else pair_trials_squared,
        subjects=sums.subjects,
        lump=whole.lump,
    )
    return Rates.from_sums(
        designs,
        rest_errors,
        second=sums.residuals_squared,
        fourth=sums.residuals_fourth,
        pair_trials_squared=pair_trials_squared,
        pair_errors_squared=pair_errors_squared,
    )


def _power_sums(whole: Counts, kinds: _Kinds, parts: Sequence[Counts]) -> _PowerSums:
    """Return the sums for the complement of each part.

    A part's people are taken out of their kinds, and each is put back alone, with what is *left* of their trials.
    """
    of_parts = Runs([len(part.subjects) for part in parts])
    row_of_subject = np.empty(int(whole.subjects.max(initial=0)) + 1, np.intp)
    row_of_subject[whole.subjects] = np.arange(len(whole.subjects))
    rows_of_parts = [row_of_subject[part.subjects] for part in parts]
    rows = np.concatenate(rows_of_parts)
    left_trials = (whole.trials[rows] - np.concatenate([part.trials for part in parts])).astype(np.float64)
    left_errors = (whole.errors[rows] - np.concatenate([part.errors for part in parts])) * (left_trials > 0)

    # This table has a row for each part and a column for each kind.
    inside = np.array([kinds.people_among(rows_of_part) for rows_of_part in rows_of_parts])
    outside = np.where(kinds.trials > 0, kinds.people - inside, 0.0)

    def total(of_kinds: Floats, of_left: Floats) -> Floats:
        return np.asarray((outside * of_kinds).sum(axis=1) + of_parts.sums(of_left))

    trials, errors = total(kinds.trials, left_trials), total(kinds.errors, left_errors)
    rates = errors / np.maximum(trials, 1)
    residuals_of_kinds = np.square(kinds.errors - rates[:, None] * kinds.trials)
    residuals_of_left = np.square(left_errors - rates.repeat(of_parts.lengths) * left_trials)
    most_outside = np.where(outside > 0, kinds.trials, 0.0).max(axis=1, initial=0)
    return _PowerSums(
        subjects=outside.sum(axis=1) + of_parts.sums(left_trials > 0),
        trials=trials,
        errors=errors,
        most_trials=np.maximum(most_outside, of_parts.largest(left_trials)),
        trials_squared=total(kinds.trials**2, left_trials**2),
        trials_fourth=total(np.square(kinds.trials**2), np.square(left_trials**2)),
        residuals_squared=total(residuals_of_kinds, residuals_of_left),
        residuals_fourth=total(residuals_of_kinds**2, residuals_of_left**2),
    )


def _complement_pair_sums(whole: Counts, parts: Sequence[Counts], rest_trials: Floats) -> tuple[Floats, Floats]:
    """Return, for the complement of each part in `whole`, two sums over pairs: of squared trials, and squared errors.

    `rest_trials` is the number of trials in each complement. Both sums are 0 if the trials are not of pairs. The second
    is also 0 if too many pairs had errors to be listed.
    """
    trials_squared = np.zeros(len(parts))
    errors_squared = np.zeros(len(parts))
    for index, part in enumerate(parts):
        if whole.pairs and part.pairs:
            # With very many pairs these sums are estimated from a sample, so their difference could fall below the
            # number of trials, which a sum of squared counts never does.
            trials_squared[index] = max(rest_trials[index], whole.pairs.trials_squared - part.pairs.trials_squared)
            if whole.pairs.errors_squared is not None and part.pairs.errors_squared is not None:
                errors_squared[index] = whole.pairs.errors_squared - part.pairs.errors_squared
    return trials_squared, errors_squared
