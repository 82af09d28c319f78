"""What rates, means and quantiles share: a value, and limits at any tail probability."""

from typing import Literal, NamedTuple, Protocol


class Estimate(Protocol):
    @property
    def value(self) -> float: ...

    @property
    def subjects(self) -> int: ...

    @property
    def degenerate(self) -> bool:
        """There are no trials, or one person is in all of them."""

    @property
    def trial_sd(self) -> float:
        """The standard error if trials were independent."""

    def lower(self, tail: float) -> float: ...

    def upper(self, tail: float) -> float: ...


class Interval(NamedTuple):
    lower: float
    upper: float

    def against(self, least: float, most: float) -> Literal["pass", "fail", "inconclusive"]:
        """Whether it lies wholly inside an allowed range, wholly outside it, or neither."""
        if least <= self.lower and self.upper <= most:
            return "pass"
        return "fail" if self.lower > most or self.upper < least else "inconclusive"


def interval(estimate: Estimate, alpha: float) -> Interval:
    return Interval(estimate.lower(alpha / 2), estimate.upper(alpha / 2))
