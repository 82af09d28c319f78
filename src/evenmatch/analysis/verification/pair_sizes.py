"""Looking up how many trials, or errors, any two people have with each other, whichever was the probe."""

import numpy as np

from evenmatch._arrays import Floats, Ints
from evenmatch.tally.counters import sum_by_key, values_at
from evenmatch.tally.pair_list import CountedPairs


def pair_keys(first: Ints, second: Ints, subject_count: int) -> Ints:
    """Return a number for each pair of subjects that does not depend on their order. `divmod` gives them back."""
    return np.asarray(np.minimum(first, second).astype(np.int64) * subject_count + np.maximum(first, second))


class PairSizes:
    """The count of each unordered pair of people, from a list that may be a random sample of the pairs."""

    def __init__(self, listed: CountedPairs, subject_count: int) -> None:
        self._subject_count = subject_count
        self._is_sample = listed.sampled
        # The list is in the order of these keys.
        self._keys, self.counts = sum_by_key(pair_keys(listed.probe, listed.reference, subject_count), listed.count)

    def of(self, first: Ints, second: Ints) -> Ints:
        """Return the count of each of some pairs.

        For a pair that a sample lacks, it is estimated from each of the two people's mean count with their partners.
        That is exact where everyone has equally many samples, or every pair has one trial.
        """
        counts = values_at(self._keys, self.counts, pair_keys(first, second, self._subject_count))
        if not self._is_sample or not len(self.counts):
            return counts
        relative = self._relative_counts()
        estimates = np.rint(self.counts.mean() * relative[first] * relative[second]).astype(np.int64)
        return np.where(counts > 0, counts, estimates.clip(min=1))

    def _relative_counts(self) -> Floats:
        """Return each subject's mean count with a partner, over that of all pairs. It is 1 if they have no pair."""
        people = np.concatenate(np.divmod(self._keys, self._subject_count))
        partners = np.bincount(people, minlength=self._subject_count)
        sums = np.bincount(people, np.tile(self.counts, 2), self._subject_count)
        return np.where(partners > 0, sums / np.maximum(1, partners) / self.counts.mean(), 1.0)
