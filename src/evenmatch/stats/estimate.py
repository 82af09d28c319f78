"""What rates, means and quantiles have in common: a value, and confidence limits at any tail probability."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from functools import cache
from operator import attrgetter
from typing import Literal, NamedTuple, Protocol, Self

import numpy as np
from numpy.typing import ArrayLike

from evenmatch._arrays import Bools, Floats, Index


class Estimates(Protocol):
    """An array of estimates. A `tail` is one probability, or an array that broadcasts against them."""

    @property
    def value(self) -> Floats:
        """The point estimates."""

    def lower(self, tail: ArrayLike) -> Floats:
        """Return the limits that the true values lie below with the probability `tail`."""

    def upper(self, tail: ArrayLike) -> Floats:
        """Return the limits that the true values lie above with the probability `tail`."""

    def for_gaps(self) -> "Estimates":
        """Return the estimates with the limits from which a gap between them is built, which may be narrower."""

    def __getitem__(self, index: Index) -> Self:
        """Return some of the estimates."""


class GroupEstimates(Estimates, Protocol):
    """Rates, means or quantiles that were each estimated from one group's trials."""

    @property
    def subjects(self) -> Floats:
        """The number of people behind each estimate."""

    @property
    def degenerate(self) -> Bools:
        """Whether nothing is known of how people vary: there are no trials, or one person is in all of them."""

    @property
    def trial_sd(self) -> Floats:
        """The standard errors if trials were independent."""

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        """Return the estimates of all the parts, one after another, in one dimension."""


@dataclass(frozen=True)
class AlignedArrays:
    """The base of dataclasses whose fields all have one shape, with an item for each estimate."""

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        """Return the estimates of all the parts, one after another, in one dimension."""
        arrays_of_parts = map(attrgetter(*cls._field_names()), parts)
        return cls(*[np.concatenate(arrays, axis=None) for arrays in zip(*arrays_of_parts, strict=True)])

    def __getitem__(self, index: Index) -> Self:
        return type(self)(*[np.asarray(getattr(self, name)[index]) for name in self._field_names()])

    @classmethod
    @cache
    def _field_names(cls) -> tuple[str, ...]:
        return tuple(field.name for field in fields(cls))


class Interval(NamedTuple):
    """A confidence interval. Either limit may be infinite."""

    lower: float
    upper: float

    def against(self, least: float, most: float) -> Literal["pass", "fail", "inconclusive"]:
        """Judge the interval against the allowed range, which runs from `least` to `most`.

        The verdict is "pass" if the interval lies wholly inside that range, "fail" if it lies wholly outside, and
        otherwise "inconclusive".
        """
        if least <= self.lower and self.upper <= most:
            return "pass"
        if self.lower > most or self.upper < least:
            return "fail"
        return "inconclusive"


class Intervals(NamedTuple):
    """The confidence intervals of an array of estimates."""

    lower: Floats
    upper: Floats

    def each(self) -> list[Interval]:
        """Return the intervals one by one, as plain numbers."""
        return list(map(Interval, np.ravel(self.lower).tolist(), np.ravel(self.upper).tolist()))


def intervals(estimates: Estimates, alpha: float | Floats) -> Intervals:
    """Return the two-sided confidence intervals of some estimates, with `alpha / 2` in each tail."""
    return Intervals(estimates.lower(alpha / 2), estimates.upper(alpha / 2))
