"""The keys that help to decide: threshold-free accuracy, threshold advice and projections."""

from pydantic import Field

from evenmatch.plan.base import Probability, Section


class Accuracy(Section):
    """Threshold-free accuracy by group. These figures are not differentials of the standard (6.3, 7.4.4)."""

    fmrs: tuple[Probability, ...] = (0.01, 0.001, 0.0001)
    """Give each group's FNMR at these FMRs of its own."""
    prior: Probability = 0.01
    """The prior of a mated trial in `min_dcf`, which has equal costs and is normalised."""
    llr: bool = False
    """The scores are natural-log likelihood ratios, which gives `cllr`."""


class Advice(Section):
    """Which threshold keeps every group within a limit."""

    variable: str
    """The variable whose groups must each meet the limit."""
    fmr: Probability | None = None
    """The limit, for 1:1 systems."""
    fpir: Probability | None = None
    """The limit, for 1:N systems."""


class Deployment(Section):
    """The people who will use the system, for projected rates."""

    variable: str
    """The variable whose groups are given."""
    shares: dict[str, float] = {}
    """Each group's share of the users."""
    attempts: int | None = Field(None, ge=1)
    """How many attempts to expect errors in."""
    gallery: dict[str, int] = {}
    """The people of each group who will be enrolled, for a projected FPIR."""


class DecideKeys(Section):
    accuracy: Accuracy = Field(default_factory=Accuracy)
    """Settings of the threshold-free figures."""
    advice: Advice | None = None
    """Threshold advice."""
    deployment: Deployment | None = None
    """A projection to a deployment."""
