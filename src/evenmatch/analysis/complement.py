"""The rate of all trials but one group's."""

from dataclasses import replace

import numpy as np

from evenmatch.analysis.metric import Counts
from evenmatch.stats.rates import PairSums, Rate


class Complement:
    """Some trials, from which each of many groups' trials can be taken away."""

    def __init__(self, whole: Counts, published: bool = False) -> None:
        self._whole, self._published = whole, published

    def of(self, part: Counts) -> Rate:
        """The rate of the other trials. The part's people keep their pairs with people outside it."""
        whole = self._whole
        rows = np.searchsorted(whole.subjects, part.subjects)
        trials, errors = whole.trials.copy(), whole.errors.copy()
        trials[rows] -= part.trials
        errors[rows] -= part.errors
        pairs = _pairs_left(whole.pairs, part.pairs, trials.sum() / 2)
        return Counts.rate(replace(whole, trials=trials, errors=errors, pairs=pairs), self._published)


def _pairs_left(whole: PairSums | None, part: PairSums | None, trials: float) -> PairSums | None:
    if whole is None or part is None:
        return whole
    errors = None
    if whole.errors_squared is not None and part.errors_squared is not None:
        errors = whole.errors_squared - part.errors_squared
    # Among very many pairs the squared trials are estimated, and their difference may fall below its least value.
    return PairSums(max(trials, whole.trials_squared - part.trials_squared), errors)
