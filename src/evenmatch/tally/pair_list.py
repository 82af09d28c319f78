"""The number of non-mated trials, or of false matches, of each pair of people, once counting is over.

The interval of a false match rate needs the sum of the squares of these counts, because the trials of one pair are
correlated. The list is made in `pairs.py`. This class is kept apart so that it can be imported without loading Numba.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from evenmatch._arrays import Bools, Floats, Ints


@dataclass(frozen=True)
class CountedPairs:
    """Ordered pairs of subjects, each with its number of trials or of errors, as aligned arrays."""

    probe: Ints
    reference: Ints
    count: Ints
    reverse: Ints
    """The count of the same two people with their roles swapped."""
    sampled: bool
    """Whether the list holds only a random sample of the pairs."""
    level: Ints
    """For counts that are broken down by conditions, such as the site, the number of each row's level (its site). A
    pair has a row for each level. All 0 where there are no conditions."""

    @cached_property
    def squares(self) -> Floats:
        """Each row's part of the square of its unordered pair's count.

        If the two orders have the counts a and b, their rows hold a(a + b) and b(a + b), which add up to (a + b)².
        """
        return self.count.astype(np.float64) * (self.count + self.reverse)

    @cached_property
    def totals(self) -> tuple[float, float]:
        """The sum of all the counts, and that of `squares`."""
        return float(self.count.sum()), float(self.squares.sum())

    def where(self, is_chosen: Bools) -> "CountedPairs":
        """Return some of the pairs. `is_chosen` has an item for each row."""
        rows = np.flatnonzero(is_chosen)
        return CountedPairs(
            self.probe[rows], self.reference[rows], self.count[rows], self.reverse[rows], self.sampled, self.level[rows]
        )

    def involves(self, people: Bools) -> Bools:
        """Return which pairs have at least one of some people, who are marked by subject number."""
        return np.asarray(people.take(self.probe) | people.take(self.reference))

    def within(self, group_of_subject: Ints, group_count: int, level_count: int) -> tuple[Floats, Floats]:
        """Return the sum of the counts, and of `squares`, over the pairs whose two people are in one group.

        Both arrays have an item for each level and group, at `level * group_count + group`.
        """
        if group_count == level_count == 1:
            total, squares_total = self.totals
            return np.array([total]), np.array([squares_total])
        narrow_groups = group_of_subject.astype(np.min_scalar_type(group_count))
        probe_group = narrow_groups.take(self.probe)
        rows = np.flatnonzero(probe_group == narrow_groups.take(self.reference))
        cells = probe_group.take(rows).astype(np.intp)
        if level_count > 1:
            cells += self.level.take(rows) * group_count
        totals = np.bincount(cells, self.count.take(rows), level_count * group_count)
        squares = np.bincount(cells, self.squares.take(rows), level_count * group_count)
        return totals.astype(np.float64), squares.astype(np.float64)
