"""The tables of transactions and of the people who were tested.

A transaction is one person's try at enrolling or at giving a sample. A factor is a circumstance of the test, such as
the device. It is confounded with a variable if some groups met some of its values more than others did.

A *log* is the input that records transactions, and an *exception* is an event noted there, such as needing help. The
*subject table* is the input that lists people with their demographics. A *subject-aware* interval allows for the
correlation among one person's trials. A *differential* is a comparison of groups.
"""

from typing import Literal

from evenmatch.catalogue.outcomes import CoveredStage
from evenmatch.catalogue.reasons import Reason
from evenmatch.result.base import GroupValue, Row, Span, Tables

Role = Literal["all", "probe", "reference", "gallery", "capture"]
"""The part that people had in the trials. `capture` is being in a transaction log, and `all` is having any part."""


class DurationRow(GroupValue):
    """How long one kind of transaction takes, for everyone or for one group."""

    metric: str
    """`enrol_duration` or `acquire_duration`."""
    subjects: int
    """People with a timed transaction."""
    trials: int
    """Timed transactions, failed ones included."""
    mean: float | None
    """In seconds, like the other figures."""
    sd: float | None = None
    """The standard deviation of single durations."""
    median: float | None
    """Interpolated between the two nearest durations."""
    p95: float | None
    """The 95th percentile, interpolated likewise."""
    lower: float | None
    """The lower limit of the subject-aware interval of the mean."""
    upper: float | None
    """Its upper limit."""
    median_lower: float | None = None
    """The lower limit of the subject-aware interval of the median."""
    median_upper: float | None = None
    """Its upper limit. Null where the data are too few to give one."""
    p95_lower: float | None = None
    """The lower limit of the subject-aware interval of the 95th percentile."""
    p95_upper: float | None = None
    """Its upper limit. Null where the data are too few to give one."""
    withheld: bool = False
    """The group enters no differential."""
    reason: Reason | None = None
    note: str | None = None
    """Why a figure is missing or withheld, and what was left out."""

    @property
    def figures(self) -> dict[str, Span]:
        """The mean, the median and the 95th percentile with their intervals, each by its name as a metric."""
        return {
            self.metric: Span(self.mean, self.lower, self.upper),
            f"{self.metric}:median": Span(self.median, self.median_lower, self.median_upper),
            f"{self.metric}:p95": Span(self.p95, self.p95_lower, self.p95_upper),
        }


class FunnelRow(Row):
    """How many people were lost at each step from taking part to being matched."""

    key = ("system", "variable", "group")
    system: str
    """The system's name."""
    variable: str | None
    """Null in the overall row."""
    group: str | None
    """Null in the overall row."""
    took_part: int
    """People in the log. The other counts add up to this."""
    opted_out: int
    """People with an exception that the plan counts as opting out."""
    not_enrolled: int
    """Of the rest, people whose every enrolment failed."""
    not_acquired: int
    """Of the rest, people whose every acquisition failed."""
    not_live: int = 0
    """Of the rest, people whom every liveness check refused."""
    not_matched: int | None
    """Of the rest, people whose every mated trial failed. Null where the system has no mated trials."""
    unfinished: int = 0
    """Of the rest, people who never tried the last step that the data cover."""
    served: int = 0
    """The rest: people who passed the last step at least once."""


class StageRow(Row):
    """A stage at which a system's inputs can show that a person was turned away.

    `false_reject`, `frr` and `gfrr` count the failures of these stages only, so they are compared only between systems
    that have the same stages.
    """

    key = ("system", "stage")
    system: str
    """The system's name."""
    stage: CoveredStage
    """Enrolment, acquisition, the liveness check or the comparison."""


class PopulationRow(Row):
    """How many people and samples there were in one role, in all or in one group."""

    key = ("system", "role", "variable", "group")
    system: str | None
    """Null in the rows that count everyone who took part in any system's trials."""
    role: Role
    """The part that these people had. `capture` is a row in a transaction log."""
    variable: str | None
    """Null in the overall row."""
    group: str | None
    """Null in the overall row."""
    subjects: int
    """Distinct people."""
    samples: int | None = None
    """Distinct samples. Null where the input names none."""


class DemographicChangeRow(Row):
    """How many people's value of a variable changed between collections."""

    key = ("variable",)
    variable: str
    """The variable's name."""
    subjects: int
    """People whose value changed."""


class BalanceRow(Row):
    """How many people of one group had one value of a factor."""

    key = ("system", "variable", "factor", "group", "level")
    system: str | None
    """Null for a column of the subject table."""
    variable: str
    """The variable's name."""
    factor: str
    """`device`, `site`, `operator`, `date`, a condition of the plan, `method`, `VARIABLE_method`, `form`,
    `form_version`, or another variable that is confounded with this one."""
    group: str
    """A group of the variable."""
    level: str
    """A value of the factor. Many dates are shown as periods, and the rarest of many values as `(other)`."""
    subjects: int
    """The group's people who had this value."""
    share: float
    """Their share of the group. A person with several values counts in equal parts for each."""


class ConfoundingRow(Row):
    """Whether a factor goes with a variable, so that a gap between its groups may be due to the factor."""

    key = ("system", "variable", "factor")
    system: str | None
    """Null for a column of the subject table."""
    variable: str
    """The variable's name."""
    factor: str
    """As in `balance`."""
    between_variables: bool = False
    """The factor is another variable, and not a circumstance of the test."""
    by_trials: bool = False
    """The imbalance shows only in how often the groups met each level. The figures are then of their trials, and
    `p_adjusted` is Bonferroni's."""
    levels: int = 0
    """How many different values the factor has."""
    cramers_v: float | None
    """Cramér's V over people, less what chance gives: 0 is balanced, and 1 fully confounded."""
    group: str | None = None
    """The group whose conditions stand out most."""
    gap: float | None = None
    """The share of that group that would need another value for it to be like the rest."""
    level: str | None = None
    """The value of the factor that this group has most in excess of the others."""
    share: float | None = None
    """The share of the group that had that value."""
    others_share: float | None = None
    """The same share among the other groups."""
    p_value: float | None
    """For the hypothesis that values were given to people regardless of group."""
    p_adjusted: float | None = None
    """Holm's, over all circumstances, or over all pairs of variables."""
    confounded: bool
    """`p_adjusted` is below alpha, and `gap` is at least 0.1."""
    note: str | None = None
    """What stands out, or why there is no test."""


class ScenarioTables(Tables):
    """The tables of transactions and of the people who were tested."""

    durations: list[DurationRow] = []
    """How long transactions take (6.7)."""
    stages: list[StageRow] = []
    """The stages that each system's inputs cover."""
    funnel: list[FunnelRow] = []
    """People, each counted at the first step that lost them."""
    population: list[PopulationRow] = []
    """People and samples by role and group (7.3)."""
    demographic_changes: list[DemographicChangeRow] = []
    """People whose value changed between collections. Empty where the data cannot show that."""
    balance: list[BalanceRow] = []
    """How devices, sites, operators and dates are spread over the groups (6.10.2)."""
    confounding: list[ConfoundingRow] = []
    """Whether any of them, or another variable, goes with a variable. Past 200 pairs of variables, only those that
    are confounded are listed."""
