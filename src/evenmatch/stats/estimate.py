"""What rates, means and quantiles have in common: a value, and confidence limits at any tail probability."""

from typing import Literal, NamedTuple, Protocol


class Estimate(Protocol):
    """A rate, a mean or a quantile that was estimated from one group's trials."""

    @property
    def value(self) -> float:
        """The point estimate."""

    @property
    def subjects(self) -> int:
        """The number of people whose trials the estimate comes from."""

    @property
    def degenerate(self) -> bool:
        """Whether nothing is known of how people vary: there are no trials, or one person is in all of them."""

    @property
    def trial_sd(self) -> float:
        """The standard error if trials were independent."""

    def lower(self, tail: float) -> float:
        """Return the limit that the true value lies below with the probability `tail`."""

    def upper(self, tail: float) -> float:
        """Return the limit that the true value lies above with the probability `tail`."""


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


def interval(estimate: Estimate, alpha: float) -> Interval:
    """Return the two-sided confidence interval of an estimate, with `alpha / 2` in each tail."""
    return Interval(estimate.lower(alpha / 2), estimate.upper(alpha / 2))
