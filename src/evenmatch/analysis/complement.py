"""The rate of all trials but one group's."""

from collections.abc import Sequence

import numpy as np

from evenmatch._arrays import Floats, Ints
from evenmatch.analysis.metric import Counts
from evenmatch.stats.rates import Designs, Rate, Rates


def complements(whole: Counts, parts: Sequence[Counts], published: bool = False) -> list[Rate]:
    """For each part of some trials, the rate of the others. A part's people keep their pairs with people outside it.

    People with the same trials and errors are summed once, with a weight, so that a part costs its own people and
    not everyone's.
    """
    ends = 1 if whole.pairs is None else 2
    if whole.independent:
        errors, trials = int(whole.errors.sum()), int(whole.trials.sum())
        return [
            Rate.independent((errors - int(part.errors.sum())) // ends, (trials - int(part.trials.sum())) // ends)
            for part in parts
        ]
    if not parts:
        return []
    # A complex number sorts as a pair, and far faster than a row of two.
    cells, cell_of, people = np.unique(whole.trials + 1j * whole.errors, return_inverse=True, return_counts=True)
    sums = []
    for part in parts:
        rows = np.searchsorted(whole.subjects, part.subjects)
        sums.append(_power_sums(
            np.concatenate((cells.real, whole.trials[rows] - part.trials)),
            np.concatenate((cells.imag, whole.errors[rows] - part.errors)),
            np.concatenate((people - np.bincount(cell_of[rows], minlength=len(cells)), np.ones(len(rows), np.int64))),
        ))  # fmt: skip
    subjects, n, x, most, m2, m4, s2, s4 = np.array(sums).T
    q, sxx = _pair_sums(whole, parts, n / ends)
    designs = Designs.from_sums(n / ends, second=m2, fourth=m4, most=most, pair_trials_squared=q if ends > 1 else None)
    rates = Rates.from_sums(
        designs, x / ends, second=s2, fourth=s4, pair_trials_squared=q, pair_errors_squared=sxx, published=published
    )
    columns = rates.design_effect, rates.near_effect, rates.far_effect, rates.freedom, rates.degenerate
    return [
        Rate(*row)
        for row in zip(*(each.tolist() for each in (x / ends, n / ends, subjects.astype(int), *columns)), strict=True)
    ]


def _power_sums(trials: Floats, errors: Floats, people: Ints) -> tuple[float, ...]:
    """The subjects, the sums of M and X, the largest M, and M2, M4, S2 and S4, in the notation of `stats.rates`."""
    people = np.where(trials > 0, people, 0)
    total, wrong = float(people @ trials), float(people @ errors)
    squares, residuals = np.square(trials), np.square(errors - wrong / max(total, 1) * trials)
    moments = (float(people @ terms) for terms in (squares, np.square(squares), residuals, np.square(residuals)))
    return people.sum(), total, wrong, trials[people > 0].max(initial=0), *moments


def _pair_sums(whole: Counts, parts: Sequence[Counts], trials: Floats) -> tuple[Floats, Floats]:
    """Q and Sxx of each complement. 0 where there are no pairs, or those with errors were not kept."""
    q, sxx = np.zeros((2, len(parts)))
    for index, part in enumerate(parts):
        if whole.pairs and part.pairs:
            # Among very many pairs Q is estimated, and a difference of two may fall below its least value.
            q[index] = max(trials[index], whole.pairs.trials_squared - part.pairs.trials_squared)
            if whole.pairs.errors_squared is not None and part.pairs.errors_squared is not None:
                sxx[index] = whole.pairs.errors_squared - part.pairs.errors_squared
    return q, sxx
