"""Which values of a condition, such as the site or the day, each person had. A person is known by their number."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from evenmatch._arrays import Bools, Ints
from evenmatch._sorting import distinct
from evenmatch.stats.association import Spread


@dataclass(frozen=True)
class PeopleValues:
    """The distinct pairs of a person and a value, sorted. A log has millions, so they are held as numbers."""

    labels: pl.Series
    """The different values, sorted."""
    subjects: Ints
    codes: Ints
    """Each pair's value, as a position in `labels`."""

    @classmethod
    def of(cls, rows: pl.DataFrame) -> "PeopleValues":
        """Return the distinct pairs among some rows of `subject` and `value`."""
        labels, codes = numbered(rows["value"])
        return cls.of_codes(labels, rows["subject"].to_numpy(), codes)

    @classmethod
    def of_codes(cls, labels: pl.Series, subjects: Ints, codes: Ints) -> "PeopleValues":
        """Return the distinct pairs among some people and the positions of their values in `labels`."""
        bits = len(labels).bit_length()
        keys = distinct(subjects.astype(np.int64, copy=False) << bits | codes)
        return cls(labels, keys >> bits, keys & ((1 << bits) - 1))

    @cached_property
    def people(self) -> Ints:
        """The people who have a value, in ascending order."""
        return np.flatnonzero(np.bincount(self.subjects))

    @cached_property
    def spread(self) -> Spread:
        """How `people` are spread over `labels`, which is the same whatever variable is tested."""
        position_of_subject = np.zeros(self.people[-1] + 1, np.intp)
        position_of_subject[self.people] = np.arange(len(self.people))
        return Spread.of(position_of_subject[self.subjects], self.codes)

    def where(self, keep: Bools) -> "PeopleValues":
        """Return some of the pairs, without the labels that none of them has."""
        if keep.all():
            return self
        codes = self.codes[keep]
        is_used = np.bincount(codes, minlength=len(self.labels)) > 0
        return PeopleValues(self.labels.filter(is_used), self.subjects[keep], (np.cumsum(is_used) - 1)[codes])


def numbered(text: pl.Series) -> tuple[pl.Series, Ints]:
    """Return the different values of some text, sorted, and the position of each cell among them."""
    labels = text.unique().sort()
    return labels, text.cast(pl.Enum(labels)).to_physical().to_numpy()
