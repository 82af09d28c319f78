"""The tables that explain a gap: rates by condition, adjusted rates, the worst subgroups, and changes over time.

A stratum is the trials at one level of a condition, such as one device. An adjusted, or standardised, rate is what a
group's rate would be if all groups had the same mix of strata.

A *gap* is a difference in error rates between groups, and the *crude* gap is the one before adjustment. A
*subject-aware* interval allows for the correlation among one person's trials. In monitoring over time, the *baseline*
is the first few periods, and each later period is a *look*: one more test for a change, which may raise an *alarm*.
"""

from evenmatch.catalogue.reasons import Reason
from evenmatch.result.base import GroupValue, Row, Tables
from evenmatch.result.rates import GAP_KEY, Counted, Gap, Remainder


class StratumRow(Counted, GroupValue):
    """An error rate at one level of a condition, for everyone or for one group."""

    key = (*GroupValue.key, "by", "level")
    by: str
    """Conditions or variables, joined by `+`."""
    level: str
    """Their values, joined likewise. `(missing)` holds the trials that lack one."""
    note: str | None = None
    """Why the interval says little."""


class StratumDifferentialRow(Gap):
    """One measure of the gap between groups, among the trials at one level of a condition."""

    key = (*GAP_KEY, "by", "level")
    by: str
    """The condition."""
    level: str
    """Its value. `(missing)` holds the trials that lack one."""
    estimate: float | None = None
    """`group` minus or over `versus`, `group` over the overall rate, or a summary of all groups."""
    lower: float | None = None
    """The lower limit of its subject-aware interval, not adjusted for multiple comparisons."""
    upper: float | None = None
    """The upper limit."""
    ceiling: float | None = None
    """The most that a ratio to overall or to all trials can be, given the group's share of the trials."""
    reason: Reason | None = None
    """Why there is no estimate."""
    note: str | None = None
    """What a reader should know of it."""


class AdjustedRateRow(Row):
    """A group's error rate at a mix of strata that is the same for all groups."""

    key = ("system", "variable", "group", "metric", "by")
    system: str
    """The system's name."""
    variable: str
    """The variable whose groups are given the same mix."""
    group: str
    """A group that enters differentials."""
    metric: str
    """The error rate."""
    by: str
    """What it is standardised over, joined by `+`."""
    estimate: float | None
    """The group's rate at the mix of strata that all groups share."""
    lower: float | None
    """The lower limit of its subject-aware interval."""
    upper: float | None
    """The upper limit."""
    share_kept: float
    """The share of the group's trials in the strata that were kept."""
    planned: bool = True
    """The plan asked for it. Otherwise it stands behind a check in `robustness`, and makes no finding."""
    reason: Reason | None = None
    """Why there is no estimate."""
    note: str | None = None
    """The strata that were left out."""


class AdjustedDifferentialRow(Gap):
    """One measure of the gap between adjusted rates."""

    key = (*GAP_KEY, "by")
    by: str
    """What it is standardised over, joined by `+`."""
    estimate: float | None = None
    """`group` minus or over `versus`, or a summary of all groups, from the adjusted rates."""
    lower: float | None = None
    """The lower limit of its subject-aware interval, not adjusted for multiple comparisons."""
    upper: float | None = None
    """The upper limit."""
    p_value: float | None = None
    """For the hypothesis that the adjusted rates are equal."""
    p_adjusted: float | None = None
    """By Holm's method, among rows that differ only in their groups."""
    significant: bool | None = None
    """`p_adjusted` is below alpha."""
    remainder: Remainder | None = None
    """Between two groups whose crude gap is significant: what is left of it."""
    reason: Reason | None = None
    """Why there is no estimate."""
    note: str | None = None
    """What a reader should know of it."""


class SubgroupRow(Row):
    """A combination of attributes that a search found to be badly served."""

    key = ("system", "metric", "rank")
    system: str
    """The system's name."""
    metric: str
    """The error rate."""
    rank: int
    """From 1, the subgroup whose excess of errors is hardest to put down to chance."""
    description: str
    """Such as `sex = F and age > 61`."""
    variables: str = ""
    """Those in the description, joined by `+`."""
    subjects: int
    """People in these trials."""
    trials: int
    """Their trials. A non-mated one counts where both people are in the subgroup."""
    errors: int
    """The errors among them."""
    estimate: float | None
    """Errors over trials. It overstates, since the subgroup was picked for it, and so has no interval."""
    p_value: float | None
    """From shuffling attributes among people and searching again, which allows for the search."""
    significant: bool = False
    """`p_value` is below alpha."""
    candidates: int = 0
    """How many subgroups were searched."""
    held_out_description: str | None = None
    """In rank 1: the subgroup that a search of half the people picks."""
    held_out_ratio: float | None = None
    """That subgroup's rate over everyone else's, in the other half."""
    held_out_lower: float | None = None
    """The lower limit of its subject-aware interval."""
    held_out_upper: float | None = None
    """The upper limit."""
    note: str | None = None
    """What limited the search."""


class PeriodRow(Counted, GroupValue):
    """An error rate in one period, for everyone or for one group."""

    key = (*GroupValue.key, "period")
    variable: str | None
    """Null for everyone. After an alarm also each condition, with its levels as the groups."""
    period: str
    """Such as `2026-04-07`, `2026-W14`, `2026-04`, `2026-Q2` or `2026`."""
    baseline: bool = False
    """The period is one of the baseline."""
    note: str | None = None
    """Why the interval says little."""


class ChangeRow(Row):
    """How a rate, or the ratio of two groups' rates, differs in one period from all the periods before it."""

    key = ("system", "variable", "group", "versus", "metric", "period")
    system: str
    """The system's name."""
    variable: str | None
    """Null for everyone. After an alarm also each condition, with its levels as the groups."""
    group: str | None
    """Null for everyone."""
    versus: str | None
    """Null for the change of the group's own rate. Otherwise the row is of the ratio of `group` to this one."""
    metric: str
    """The error rate."""
    period: str
    """The period that is compared with all before it."""
    estimate: float | None
    """Now over before."""
    lower: float | None
    """The lower limit of its subject-aware interval, which does not allow for repeated looks."""
    upper: float | None
    """The upper limit."""
    alarm: bool
    """Whether the latest 1, 2, 4 or 8 periods are worse than chance explains, allowing for every look. A ratio
    raises it by moving either way."""
    watched: bool = True
    """False in the baseline, for a group with too few people in it, and for a condition's level. It raises no alarm."""
    since: str | None = None
    """With an alarm: the first of the periods that raised it."""
    change_since: float | None = None
    """With an alarm: those periods over all before them. Null where there was no error before."""
    ratio: float | None = None
    """With `versus`: the group's rate over that one's, in this period alone."""
    ratio_lower: float | None = None
    """The lower limit of its subject-aware interval."""
    ratio_upper: float | None = None
    """The upper limit."""
    note: str | None = None
    """How many periods raised the alarm, or why a figure is missing."""


class ExplainTables(Tables):
    """The tables that explain a gap."""

    strata: list[StratumRow] = []
    """Rates at each level of a condition, for everyone and by group."""
    stratum_differentials: list[StratumDifferentialRow] = []
    """The gaps within each level of a condition, where a criterion limits them."""
    adjusted_rates: list[AdjustedRateRow] = []
    """Rates standardised over conditions or other variables (6.10.2)."""
    adjusted_differentials: list[AdjustedDifferentialRow] = []
    """The gaps between those rates: where the plan asks for them, and where confounding could hide one."""
    subgroups: list[SubgroupRow] = []
    """The worst-served combinations of attributes, as leads for a planned study."""
    periods: list[PeriodRow] = []
    """Rates by period."""
    changes: list[ChangeRow] = []
    """Each period against all before it, and the alarm."""
