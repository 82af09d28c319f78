"""The tables that help to decide on a system: threshold-free accuracy, advice on thresholds, and projections.

*Advice* is the loosest threshold at which every group meets a limit of the test plan. A *projection* is an error rate
worked out for a *deployment*: the real users and gallery, as the plan describes them. An interval "counts people" if it
allows for the correlation among one person's trials.
"""

from typing import Literal

from evenmatch.catalogue.reasons import Reason
from evenmatch.result.base import GroupValue, Row, Tables

Basis = Literal["estimate", "interval", "per_group"]
"""How advice judges that a group meets a limit: by its estimate, its upper limit, or at a threshold of its own."""


class Estimated(GroupValue):
    """The base of rows that give a group's estimate and interval, without counts."""

    estimate: float | None = None
    lower: float | None = None
    """An interval that counts people."""
    upper: float | None = None
    reason: Reason | None = None
    """Why a number is missing, or the group is set apart."""
    note: str | None = None


class AccuracyRow(Estimated):
    """A figure that sums up all thresholds, such as the EER, for everyone or for one group."""

    metric: str
    """`eer`, `auc`, `min_dcf`, `cllr`, or `fnmr_at_fmr:` and that FMR."""
    withheld: bool = False
    """The group is left out of `accuracy_spread`."""


class AccuracySpreadRow(Row):
    """How far a threshold-free figure, or an error rate at the threshold, spreads across a variable's groups."""

    key = ("system", "variable", "metric")
    system: str
    variable: str
    metric: str
    """A metric of the table `accuracy`, or `fmr`, `fnmr`, `fpir` or `fnir` at the operating threshold."""
    groups: int
    """How many groups are not withheld."""
    sd: float
    """The standard deviation of their estimates, with one less than their number as the divisor."""
    max_over_min: float | None
    """The largest estimate over the smallest. Null if that is 0."""


class AdviceRow(Estimated):
    """An error rate at the loosest threshold at which every group meets a limit."""

    key = ("system", "variable", "basis", "group", "metric")
    basis: Basis
    """Every group meets the limit by its estimate, by its upper limit, or by its estimate at a threshold of its own."""
    threshold: float | None = None
    """On the system's own scale. Null where none will do: the rows are then everyone's, and those of the groups that
    stand in the way."""
    limit: float | None = None
    """The plan's limit, in the rows of the metric that it limits."""


class ProjectionRow(Estimated):
    """An error rate as it is projected for a deployment's own users.

    An FPIR for the plan's gallery may have both limits and no estimate, or only an upper limit. `reason` says why.
    """

    share: float | None = None
    """The group's stated share of the users."""
    expected_errors: float | None = None
    """In the plan's number of attempts, of which a group makes its share. Null without an estimate."""
    expected_errors_lower: float | None = None
    """The same at the rate's limits."""
    expected_errors_upper: float | None = None
    from_gallery: bool = False
    """An FPIR for the plan's gallery, worked out from 1:1 comparisons."""


class RepresentationRow(Row):
    """One group's share of the people tested, beside its share of the deployment's users."""

    key = ("system", "variable", "group")
    system: str
    variable: str
    group: str
    subjects: int
    """The group's people who were tested."""
    sample_share: float
    """Their share of the tested people who have a value."""
    stated_share: float
    """The group's share of the deployment's users."""
    departs: bool
    """The two shares differ by more than a factor of 1.25, and by more than drawing users at random would explain."""


class DecideTables(Tables):
    """The tables that help to decide on a system."""

    accuracy: list[AccuracyRow] = []
    """EER, AUC and other threshold-free figures by group. They are not differentials of the standard."""
    accuracy_spread: list[AccuracySpreadRow] = []
    """How far those figures, and the error rates at the threshold, spread across groups. No interval and no test."""
    advice: list[AdviceRow] = []
    """The loosest thresholds at which every group meets a limit, and the rates there."""
    projections: list[ProjectionRow] = []
    """Rates for a deployment's own mix of people and gallery. Projected, not measured."""
    representation: list[RepresentationRow] = []
    """The sample's mix of groups against the deployment's (6.10.2)."""
