"""The rate of everyone but one group, for each group in turn. A ratio to overall compares a group with that rest.

`Counts` holds each person's trials and errors. A non-mated trial is of a *pair* of people, and counts for both.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from evenmatch._arrays import Floats, Ints
from evenmatch.analysis.metric import Counts
from evenmatch.stats.rates import RateDesigns, Rates


class _PowerSums(NamedTuple):
    """The sums over people from which a rate's interval is worked out.

    Person i has M_i trials, X_i errors and the residual `R_i = X_i - p M_i`, where p is the rate. In order, the fields
    are the number of people, sum M_i, sum X_i, max M_i, sum M_i^2, sum M_i^4, sum R_i^2 and sum R_i^4.
    """

    subjects: float
    trials: float
    errors: float
    most_trials: float
    trials_squared: float
    trials_fourth: float
    residuals_squared: float
    residuals_fourth: float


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

    # (trials, errors) is packed into a complex number, which `np.unique` sorts far faster than rows of two columns.
    kinds, kind_of_person, people_of_kind = np.unique(
        whole.trials + 1j * whole.errors, return_inverse=True, return_counts=True
    )
    sums_by_part = []
    for part in parts:
        # Take the part's people out of their kinds, and put each back alone, with what is left of their trials.
        rows = np.searchsorted(whole.subjects, part.subjects)
        people_outside_part = people_of_kind - np.bincount(kind_of_person[rows], minlength=len(kinds))
        sums_by_part.append(
            _power_sums(
                trials=np.concatenate((kinds.real, whole.trials[rows] - part.trials)),
                errors=np.concatenate((kinds.imag, whole.errors[rows] - part.errors)),
                people=np.concatenate((people_outside_part, np.ones(len(rows), np.int64))),
            )
        )
    sums = dict(zip(_PowerSums._fields, np.array(sums_by_part).T, strict=True))
    rest_trials = sums["trials"] / whole.people_per_trial
    rest_errors = sums["errors"] / whole.people_per_trial
    pair_trials_squared, pair_errors_squared = _complement_pair_sums(whole, parts, rest_trials)
    designs = RateDesigns.from_sums(
        rest_trials,
        second=sums["trials_squared"],
        fourth=sums["trials_fourth"],
        most=sums["most_trials"],
        pair_trials_squared=None if whole.pairs is None else pair_trials_squared,
        subjects=sums["subjects"],
        lump=whole.lump,
    )
    return Rates.from_sums(
        designs,
        rest_errors,
        second=sums["residuals_squared"],
        fourth=sums["residuals_fourth"],
        pair_trials_squared=pair_trials_squared,
        pair_errors_squared=pair_errors_squared,
    )


def _power_sums(trials: Floats, errors: Floats, people: Ints) -> _PowerSums:
    """Return the sums, given the trials and errors of each kind of person and how many people are of that kind."""
    people = np.where(trials > 0, people, 0)
    total_trials = float(people @ trials)
    total_errors = float(people @ errors)
    squared_trials = np.square(trials)
    squared_residuals = np.square(errors - total_errors / max(total_trials, 1) * trials)
    return _PowerSums(
        subjects=float(people.sum()),
        trials=total_trials,
        errors=total_errors,
        most_trials=trials[people > 0].max(initial=0),
        trials_squared=float(people @ squared_trials),
        trials_fourth=float(people @ np.square(squared_trials)),
        residuals_squared=float(people @ squared_residuals),
        residuals_fourth=float(people @ np.square(squared_residuals)),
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
