"""The tables of systems compared with each other.

A system is on the Pareto front if no other is both more accurate and more even across groups. An aggregate is a measure
that merges the gaps in false matches and in false non-matches into one number, which the standard does not allow.

The aggregates are the Fairness Discrepancy Rate (`fdr`), the Inequity Rate (`ir`) and the Gini Aggregation Rate for
Biometric Equitability (`garbe`). *Evenness* is how equally the groups are served, as measured by the Gini coefficient
of their error rates. A *degenerate* system accepts everyone, rejects everyone or is no better than chance, and so is
even for no good reason.
"""

from typing import Literal

from evenmatch.catalogue.reasons import Reason
from evenmatch.result.base import Row, Tables

Aggregate = Literal["fdr", "ir", "garbe"]
FrontMeasure = Literal["gini", "garbe"]
Degeneracy = Literal["accepts_everyone", "rejects_everyone", "no_better_than_chance"]


class SystemRow(Row):
    """One system's overall rate, beside how evenly that rate falls on the groups of a variable."""

    key = ("system", "variable", "metric")
    system: str
    """The system."""
    variable: str
    """The variable whose groups the Gini compares."""
    metric: str
    """The error rate."""
    estimate: float | None
    """The overall rate. From a table with neither counts nor an overall figure, the mean over groups."""
    lower: float | None = None
    """The lower limit of the overall rate."""
    upper: float | None = None
    """The upper limit of the overall rate."""
    gini: float | None
    """The Gini of the rate, over the groups on which the systems are compared."""
    gini_lower: float | None = None
    """The lower limit of the Gini."""
    gini_upper: float | None = None
    """The upper limit of the Gini."""
    worst_group: str | None = None
    """The group with the highest rate. Null where all are equal."""
    worst_estimate: float | None = None
    """The highest rate of any group."""
    pareto: bool
    """No other system beats it on `estimate` or `gini` without losing on the other."""
    degenerate: Degeneracy | None = None
    """Why the system's evenness means nothing. Such a system is on no front."""
    ranked_by: str | None = None
    """The metric that the row's figures are taken from, if that is not `metric`. Systems are ranked in FNMR with their
    refusals counted as errors, so that none gains by refusing."""
    reason: Reason | None = None
    """A code for why there is no Gini. Where a group's rate cannot be used, it is that group's reason."""
    note: str | None = None
    """Why a figure is missing, or how it was made."""


class FrontStepRow(Row):
    """What is lost in accuracy and gained in evenness from one system on a Pareto front to the next."""

    key = ("variable", "metric", "measure", "system", "next")
    variable: str
    """The variable."""
    metric: str
    """The error rate on the front's one axis."""
    measure: FrontMeasure
    """The measure on its other axis. `garbe` is outside the standard."""
    system: str
    """A system on the front. Of several at one point, the first by name."""
    next: str
    """Its neighbour on the front, which is less accurate and more even."""
    estimate_change: float
    """How much the overall rate rises."""
    measure_change: float
    """How much the measure changes: always below 0."""


class SystemDifferenceRow(Row):
    """A paired comparison of two systems that faced the same people."""

    key = ("system", "versus", "variable", "group", "metric", "measure")
    system: str
    """The system that comes first in the plan."""
    versus: str
    """The system that it is compared with."""
    variable: str | None
    """Null for the overall rate."""
    group: str | None
    """Null for the overall rate and for `gini_difference`."""
    metric: str
    """The error rate."""
    measure: Literal["difference", "ratio", "gini_difference"]
    """The difference or ratio of the two rates, or the difference of their Ginis."""
    estimate: float | None
    """`system` minus or over `versus`."""
    lower: float | None
    """The lower limit of the paired interval, not adjusted for multiple comparisons."""
    upper: float | None
    """Its upper limit."""
    correlation: float | None = None
    """How far the two estimates move together because the same people are behind both."""
    p_value: float | None = None
    """One less the confidence whose interval ends exactly at no gap."""
    p_adjusted: float | None = None
    """By Holm's method, among rows that share a variable, a metric and a measure."""
    better: str | None = None
    """The system with the lower value, where `p_adjusted` is below alpha."""
    reason: Reason | None = None
    """Why a significantly lower system is not called better, where it may owe its lead to refusing."""
    note: str | None = None
    """Why a figure is missing, or what limits the comparison."""


class SystemRatioRow(Row):
    """A system's rate over that of the system against which a criterion holds it."""

    key = ("system", "versus_system", "variable", "group", "metric")
    system: str
    """The system that is judged."""
    versus_system: str
    """The system whose rate is the divisor."""
    variable: str | None
    """Null for the overall rate."""
    group: str | None
    """Null for the overall rate."""
    metric: str
    """The error rate."""
    estimate: float | None
    """The ratio. Null where `versus_system` has no errors."""
    lower: float | None
    """The lower limit of the paired interval."""
    upper: float | None
    """Its upper limit. Null where it is infinite."""
    correlation: float | None = None
    """How far the two rates move together because the same people are behind both."""
    left_out: int = 0
    """The attempts that the system's rate leaves out: those that it refused, and the other's trials that it lacks."""
    guard_estimate: float | None = None
    """Where it left some out, the ratio with such attempts counted as errors of either system."""
    guard_lower: float | None = None
    """The lower limit of that ratio."""
    guard_upper: float | None = None
    """Its upper limit, which must be within the criterion's limit too for a pass."""
    lenient_lower: float | None = None
    """`lower`, were `versus_system` wrong on every attempt that it left out beyond the system's own share. It must be
    beyond the criterion's limit too for a failure."""


class AggregateRow(Row):
    """One aggregate of one system, with its two terms."""

    key = ("system", "variable", "measure", "weight")
    system: str
    """The system."""
    variable: str
    """The variable."""
    measure: Aggregate
    """Fairness Discrepancy Rate (1 is even), Inequity Rate (1 is even) or GARBE (0 is even)."""
    weight: float
    """The weight of the false-match term."""
    estimate: float | None
    """The measure."""
    false_match_term: float | None = None
    """The range, the largest over the smallest, or the Gini of the groups' FMRs."""
    false_non_match_term: float | None = None
    """The same for FNMR."""
    false_match_share: float | None = None
    """The share of the distance from evenness that false matches contribute. For `ir`, in logarithms."""
    chance_median: float | None = None
    """The median that equal groups of these sizes would show by chance. Needs counts."""
    pareto: bool | None = None
    """For `garbe` among several systems: on the front of overall FNMR against GARBE."""
    note: str | None = None
    """That the measure is outside the standard, and why it is undefined where it is."""


class AggregateAuditRow(Row):
    """How an aggregate spreads across the systems at one weight."""

    key = ("variable", "measure", "weight")
    variable: str
    """The variable."""
    measure: Aggregate
    """The aggregate."""
    weight: float
    """The weight of the false-match term: 0 to 1 in tenths, and the chosen one."""
    systems: int
    """Systems for which it is defined, degenerate ones apart. The other figures are across these."""
    undefined: int
    """Systems for which it is undefined."""
    minimum: float | None = None
    """The least value."""
    lower_quartile: float | None = None
    """The 25th percentile."""
    median: float | None = None
    """The median."""
    upper_quartile: float | None = None
    """The 75th percentile."""
    maximum: float | None = None
    """The greatest value."""
    false_match_share: float | None = None
    """The median share that false matches contribute."""
    rank_agreement: float | None = None
    """Kendall's tau-b between the ranking at this weight and that at the chosen weight."""
    note: str | None = None
    """Why a figure is missing."""


class AggregateAgreementRow(Row):
    """How far an aggregate ranks the systems as another measure does."""

    key = ("variable", "measure", "versus")
    variable: str
    """The variable."""
    measure: Aggregate
    """The aggregate, at the chosen weight."""
    versus: Literal["ir", "garbe", "false_match_term", "false_non_match_term", "fnmr"]
    """Another aggregate, one of the measure's own terms, or the overall FNMR."""
    systems: int
    """Systems for which both are defined, degenerate ones apart."""
    estimate: float | None
    """Kendall's tau-b between the two rankings, each from best to worst: 1 is the same order."""
    note: str | None = None
    """Why the figure is missing."""


class ComparisonTables(Tables):
    """The tables of systems compared with each other."""

    systems: list[SystemRow] = []
    """Each system's overall rate beside its evenness, and whether it is on the Pareto front."""
    front_steps: list[FrontStepRow] = []
    """What each step along a front gives up and gains."""
    system_differences: list[SystemDifferenceRow] = []
    """Paired comparisons of the systems of one evaluation."""
    system_ratios: list[SystemRatioRow] = []
    """The ratios behind the criteria on `ratio_to_system`."""
    aggregates: list[AggregateRow] = []
    """Measures that merge false matches with false non-matches. On request, and outside the standard."""
    aggregate_audit: list[AggregateAuditRow] = []
    """How each aggregate spreads across the systems and moves with its weight."""
    aggregate_agreement: list[AggregateAgreementRow] = []
    """How far the aggregates agree in ranking the systems."""
