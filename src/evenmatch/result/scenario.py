"""Tables of searches, transactions and the test population."""

from typing import Literal

from evenmatch.result.base import Row, Tables
from evenmatch.result.rates import Counted


class GalleryRow(Row):
    key = ("system", "variable", "group")
    system: str
    variable: str | None
    group: str | None
    references: int
    subjects: int


class RankRow(Row):
    key = ("system", "variable", "group", "rank")
    system: str
    variable: str | None
    group: str | None
    rank: int
    trials: int
    errors: int
    estimate: float | None


class FalseAlertRow(Counted):
    key = ("system", "variable", "probe_group", "candidate_group")
    system: str
    variable: str
    probe_group: str
    candidate_group: str
    """The group of the best candidate of a non-mated search that alerted."""


class DurationRow(Row):
    key = ("system", "variable", "group", "metric")
    system: str
    variable: str | None
    group: str | None
    metric: str
    subjects: int
    trials: int
    mean: float | None
    """In seconds, like the other figures."""
    median: float | None
    p95: float | None
    lower: float | None
    """The subject-aware interval of the mean."""
    upper: float | None
    withheld: bool = False
    note: str | None = None


class FunnelRow(Row):
    key = ("system", "variable", "group")
    system: str
    variable: str | None
    group: str | None
    took_part: int
    opted_out: int
    not_enrolled: int
    not_acquired: int
    not_matched: int | None
    """Null where the system has no mated trials."""


class PopulationRow(Row):
    key = ("system", "role", "variable", "group")
    system: str | None
    """Null in the rows that count everyone who took part in any system's trials."""
    role: Literal["all", "probe", "reference", "gallery", "capture"]
    variable: str | None
    group: str | None
    subjects: int
    samples: int | None = None
    """Null where the input names no samples."""


class DemographicChangeRow(Row):
    key = ("variable",)
    variable: str
    subjects: int


class BalanceRow(Row):
    key = ("system", "variable", "factor", "group", "level")
    system: str | None
    variable: str
    factor: str
    group: str
    level: str
    subjects: int
    share: float


class ConfoundingRow(Row):
    key = ("system", "variable", "factor")
    system: str | None
    variable: str
    factor: str
    cramers_v: float | None
    p_value: float | None
    confounded: bool
    note: str | None = None


class ScenarioTables(Tables):
    gallery: list[GalleryRow] = []
    """The gallery's size and make-up (6.2.3)."""
    ranks: list[RankRow] = []
    """FNIR at each rank."""
    false_alerts: list[FalseAlertRow] = []
    """Who is falsely matched to whom in 1:N searches."""
    durations: list[DurationRow] = []
    """How long transactions take (6.7)."""
    funnel: list[FunnelRow] = []
    """People, each counted at the first step that lost them."""
    population: list[PopulationRow] = []
    """People and samples by role and group (7.3)."""
    demographic_changes: list[DemographicChangeRow] = []
    """People whose value changed between collections. Empty where the data cannot show that."""
    balance: list[BalanceRow] = []
    """How devices, sites, operators and dates are spread over the groups (6.10.2)."""
    confounding: list[ConfoundingRow] = []
    """Whether any of them goes with a variable."""
