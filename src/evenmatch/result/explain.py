"""Tables that explain a gap: by condition, adjusted, by subgroup and over time."""

from evenmatch.catalogue.reasons import Reason
from evenmatch.result.base import Row, Tables
from evenmatch.result.rates import GAP_KEY, Counted, Gap


class StratumRow(Counted):
    key = ("system", "variable", "group", "metric", "by", "level")
    system: str
    variable: str | None
    """Null for everyone."""
    group: str | None
    metric: str
    by: str
    """Conditions or variables, joined by `+`."""
    level: str
    """Their values."""
    note: str | None = None


class AdjustedRateRow(Row):
    key = ("system", "variable", "group", "metric", "by")
    system: str
    variable: str
    group: str
    metric: str
    by: str
    """What it is standardised over, joined by `+`."""
    estimate: float | None
    lower: float | None
    upper: float | None
    share_kept: float
    """The share of the group's trials in the strata that were kept."""
    reason: Reason | None = None
    note: str | None = None


class AdjustedDifferentialRow(Gap):
    key = (*GAP_KEY, "by")
    by: str
    """What it is standardised over, joined by `+`."""
    estimate: float | None = None
    lower: float | None = None
    upper: float | None = None
    p_value: float | None = None
    p_adjusted: float | None = None
    """By Holm's method, among rows that differ only in their groups."""
    significant: bool | None = None
    reason: Reason | None = None
    note: str | None = None


class SubgroupRow(Row):
    key = ("system", "metric", "rank")
    system: str
    metric: str
    rank: int
    """From 1, the worst served."""
    description: str
    """Such as `sex = F and age > 61`."""
    subjects: int
    trials: int
    errors: int
    estimate: float | None
    p_value: float | None
    """From shuffling attributes among people and searching again."""
    note: str | None = None


class PeriodRow(Counted):
    key = ("system", "variable", "group", "metric", "period")
    system: str
    variable: str | None
    """Null for everyone."""
    group: str | None
    metric: str
    period: str
    """Such as `2026-04-07`, `2026-W14`, `2026-04`, `2026-Q2` or `2026`."""
    note: str | None = None


class ChangeRow(Row):
    key = ("system", "variable", "group", "versus", "metric", "period")
    system: str
    variable: str | None
    group: str | None
    versus: str | None
    """Null for the change of the group's own rate."""
    metric: str
    period: str
    """The period that is compared with all before it."""
    estimate: float | None
    """Now over before."""
    lower: float | None
    upper: float | None
    alarm: bool
    """Whether the latest 1, 2, 4 or 8 periods are worse than chance explains, allowing for every look."""
    note: str | None = None


class ExplainTables(Tables):
    strata: list[StratumRow] = []
    """Rates at each level of a condition, for everyone and by group."""
    adjusted_rates: list[AdjustedRateRow] = []
    """Rates standardised over conditions or other variables (6.10.2)."""
    adjusted_differentials: list[AdjustedDifferentialRow] = []
    """The gaps between those rates."""
    subgroups: list[SubgroupRow] = []
    """The worst-served combinations of attributes, as leads for a planned study."""
    periods: list[PeriodRow] = []
    """Rates by period."""
    changes: list[ChangeRow] = []
    """Each period against all before it, and the alarm."""
