"""The tables of error rates and their differentials.

A differential, or gap, is a measure of how a metric differs between groups, such as the ratio of two groups' rates. A
subject-aware interval allows for the fact that one person's trials are alike. The standard's own interval (6.10.1)
takes all trials as independent, and is given beside it in the columns that begin with `trial_`.

- A *variable* is a demographic attribute, such as sex. Its *pool* is the trials of all its groups together.
- A group is *withheld* if it is kept out of the differentials, usually for having fewer people than the plan's
  `analysis.min_subjects`.
- The *effect magnitude* is the smallest gap that the test plan says would matter.
- A *finding* is a significant differential, or a result beyond one of the plan's limits.
- A system that varies its threshold by group gives each person a *label* of its own, such as an estimated sex, which
  may differ from the group that the tester recorded.
"""

from typing import Annotated, Literal

from pydantic import Field

from evenmatch.catalogue.reasons import Reason
from evenmatch.result.base import GroupValue, Row, Span, Tables

Remainder = Literal["reversed", "still_there", "smaller", "mostly_accounted_for", "cannot_tell"]
"""What is left of a gap once the groups are given the same mix of a condition or of another variable."""


class Counted(Row):
    """The base of rows that give an error rate with its counts and its interval."""

    subjects: int
    """People in these trials."""
    trials: int
    errors: int
    estimate: float | None
    """Errors over trials, as a fraction."""
    lower: float | None
    """The subject-aware interval."""
    upper: float | None


class ThresholdRow(Row):
    """The threshold at which a system decides, or one of several if it varies them by group."""

    key = ("system", "system_group")
    system: str
    system_group: str | None = None
    """The system's own label, where it varies its threshold."""
    value: float
    """On the system's own scale. A score equal to it matches."""
    target: float | None = None
    achieved: float | None = None
    """The rate of `metric` at this threshold, on the trials that it was set on."""
    metric: Literal["fmr", "fpir"]
    direction: Literal["similarity", "distance"]
    note: str | None = None


class RateRow(GroupValue):
    """An error rate of one system, for everyone, for one group or for a variable's pool."""

    subjects: int | None
    """People in these trials. The three counts are null only for published rates that came without them."""
    trials: int | None
    """Transactions for `frr`, `gfrr`, `far`, `fter` and `ftar`; people for an exception; searches for a 1:N rate;
    samples for `template_failure`; and otherwise attempts, of which each retry is one."""
    errors: int | None
    estimate: float | None
    """Errors over trials, as a fraction."""
    lower: float | None
    """The subject-aware interval."""
    upper: float | None
    trial_lower: float | None = None
    """The standard's interval (6.10.1), which takes trials as independent."""
    trial_upper: float | None = None
    design_effect: float | None = None
    """How many times the variance of independent trials the errors show."""
    trials_per_subject: float | None = None
    """The trials that a typical trial's subject has."""
    trials_per_pair: float | None = None
    """For non-mated trials, the trials that a typical trial's pair of people has."""
    withheld: bool = False
    """The group enters no differential."""
    independent: bool = False
    """The interval takes trials as independent, since nothing says whose they are."""
    reason: Reason | None = None
    note: str | None = None

    @property
    def figures(self) -> dict[str, Span]:
        """The rate with its interval, by the name of its metric. Rows of scores and durations have this too."""
        return {self.metric: Span(self.estimate, self.lower, self.upper)}


class CrossGroupRow(Counted):
    """The FMR of probes from one group against references from the same group or another."""

    key = ("system", "variable", "probe_group", "reference_group")
    system: str
    variable: str
    probe_group: str
    reference_group: str
    note: str | None = None


class SweepRow(GroupValue):
    """An error rate at one of a range of thresholds."""

    key = (*GroupValue.key, "threshold")
    threshold: float
    trials: int
    errors: int
    estimate: float | None
    lower: float | None = None
    """The subject-aware interval, which holds at each threshold and not at all at once."""
    upper: float | None = None


class Gap(Row):
    """The base of rows about one measure of a gap: between `group` and `versus`, of `group`, or among all groups."""

    system: str
    variable: str | None
    metric: str
    measure: str
    group: str | None = None
    versus: str | None = None


GAP_KEY = ("system", "variable", "metric", "measure", "group", "versus")
"""The columns that say which gap a row is about."""


class SweepDifferentialRow(Gap):
    """A differential at one of a range of thresholds."""

    key = (*GAP_KEY, "threshold")
    threshold: float
    estimate: float | None
    note: str | None = None


class DifferentialRow(Gap):
    """One measure of a gap between groups, with its interval and its test."""

    key = GAP_KEY
    estimate: float | None = None
    """`group` minus or over `versus`, an order that never depends on the data."""
    lower: float | None = None
    """The subject-aware interval, not adjusted for multiple comparisons."""
    upper: float | None = None
    magnitude: float | None = None
    """Between two groups, the absolute difference or the larger value over the smaller (6.4.3)."""
    higher: str | None = None
    """The group with the larger value."""
    trial_lower: float | None = None
    """The standard's interval (6.10.1). No verdict rests on it."""
    trial_upper: float | None = None
    p_value: float | None = None
    p_adjusted: float | None = None
    """By Holm's method, among rows that differ only in their groups."""
    significant: bool | None = None
    """Whether `p_adjusted` is below alpha. Null for `ratio_to_all_trials`, which only criteria judge."""
    operational: Literal["within", "exceeds", "inconclusive"] | None = None
    """The interval against the plan's effect magnitude."""
    more_subjects: int | None = None
    """Where that is inconclusive, about how many more people in each group would settle it."""
    chance_median: float | None = None
    """The median that equal groups would show by chance."""
    chance_p95: float | None = None
    ceiling: float | None = None
    """The most that a ratio to overall or to all trials can be, given the group's share of the trials."""
    trial_statistic: float | None = None
    """For scores, Z or the Kolmogorov-Smirnov statistic with trials taken as independent (7.5)."""
    trial_p_value: float | None = None
    independent: bool = False
    """The interval takes trials as independent, since nothing says whose they are."""
    reason: Reason | None = None
    note: str | None = None


class ZeroRuleRow(Row):
    """Max over geomean under one rule for replacing a rate of 0, which a geometric mean cannot take."""

    key = ("system", "variable", "metric", "rule")
    system: str
    variable: str
    metric: str
    rule: str
    estimate: float | None
    """None if what stands in for a rate of 0 would be the largest rate."""
    note: str
    reason: Reason | None = None
    """Why there is no estimate."""


class RobustnessRow(Gap):
    """Whether one finding survives one check, such as a stricter threshold."""

    key = (*GAP_KEY, "finding", "check")
    finding: Literal["significant", "failed"]
    """What is put to the test: a significant differential, or a result beyond a limit of the plan."""
    check: (
        Literal["korn_graubard", "looser_threshold", "stricter_threshold", "without_top_subjects", "without_suspects"]
        | Annotated[str, Field(pattern="^adjusted:")]
    )
    """One of five fixed checks, or `adjusted:NAME` for a condition or variable."""
    estimate: float | None
    lower: float | None
    upper: float | None
    survives: bool
    remainder: Remainder | None = None
    """For an adjusted check of a gap: what is left of it."""
    note: str | None = None


class TreatmentRow(Counted):
    """An error rate of a system that varies its threshold, split by the label that the system gave."""

    key = ("system", "system_group", "mislabelled", "metric")
    system: str
    system_group: str | None
    """The trials that were decided at this label's threshold. Null in the rows that split by `mislabelled`."""
    mislabelled: bool | None
    """The trials whose system label differs from (true) or agrees with (false) the tester's."""
    metric: str
    note: str | None = None


class LabelAgreementRow(Row):
    """How many people the tester put in one group and the system gave one label."""

    key = ("system", "variable", "group", "system_group")
    system: str
    variable: str
    group: str
    system_group: str
    subjects: int


class RateTables(Tables):
    """The tables of error rates and their differentials."""

    thresholds: list[ThresholdRow] = []
    """Each system's operating point."""
    rates: list[RateRow] = []
    """Every error rate, overall, by group and for each variable's pool."""
    cross_group: list[CrossGroupRow] = []
    """FMR for each pairing of groups. Symmetric where pairs have no order."""
    differentials: list[DifferentialRow] = []
    """Every measure of a gap between groups."""
    zero_rules: list[ZeroRuleRow] = []
    """Max over geomean under each zero rule, where a group has no errors (6.5.2)."""
    sweep: list[SweepRow] = []
    """Exact counts across a range of thresholds (7.4.4)."""
    sweep_differentials: list[SweepDifferentialRow] = []
    """Differentials at those thresholds."""
    robustness: list[RobustnessRow] = []
    """Whether each finding survives another interval, another threshold and the loss of a few people."""
    treatment: list[TreatmentRow] = []
    """Error rates of a system that varies its threshold, by its own labels (7.4.5)."""
    label_agreement: list[LabelAgreementRow] = []
    """People by the tester's label and the system's."""
