"""Pairs of people with their counts, as a pass leaves them."""

from dataclasses import dataclass

import numpy as np

from evenmatch._arrays import Floats, Ints


@dataclass(frozen=True)
class PairList:
    """Ordered pairs of subjects."""

    probe: Ints
    reference: Ints
    count: Ints
    reverse: Ints
    """The count of the same two people the other way round."""
    sampled: bool
    level: Ints
    """All 0, unless the trials were counted by the levels of some conditions."""

    def squares(self, ordered: bool = False) -> Floats:
        """Terms that add up to the sum of the squared counts of unordered pairs, or of ordered ones."""
        return self.count.astype(np.float64) * (self.count if ordered else self.count + self.reverse)
