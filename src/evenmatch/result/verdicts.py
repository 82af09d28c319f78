"""Tables that judge a study against its plan and the standard."""

from typing import Literal

from evenmatch.result.base import Row, Tables, Verdict

Status = Literal["met", "declared", "deviation", "unmet", "not_applicable"]


class CriterionRow(Row):
    key = ("system", "variable", "group", "versus", "metric", "measure", "limit")
    system: str
    variable: str | None
    group: str | None
    versus: str | None
    metric: str
    measure: str
    limit: float
    estimate: float | None
    lower: float | None
    upper: float | None
    verdict: Verdict
    """From the whole interval."""
    point_verdict: Verdict
    """From the estimate alone."""
    more_subjects: int | None = None
    """Where the verdict is inconclusive, about how many more people in each group would settle it."""
    note: str | None = None


class ConformanceRow(Row):
    key = ("id",)
    id: str
    clause: str
    level: Literal["shall", "should", "may"]
    requirement: str
    status: Status
    detail: str
    field: str | None = None
    """The plan field that closes a gap."""


class HypothesisRow(Row):
    key = ("system", "id")
    system: str
    id: str
    statement: str
    outcome: Literal["supported", "refuted", "inconclusive"]
    detail: str


class DepartureRow(Row):
    key = ("source", "field")
    source: Literal["plan", "data"]
    """`plan`: changed since it was registered. `data`: not as the plan says."""
    field: str
    planned: str | None
    found: str | None
    reason: str | None = None
    """The tester's explanation."""


class VerdictTables(Tables):
    criteria: list[CriterionRow] = []
    """The plan's acceptance criteria."""
    conformance: list[ConformanceRow] = []
    """Each requirement of clauses 5 to 7."""
    hypotheses: list[HypothesisRow] = []
    """The plan's hypotheses against the findings."""
    departures: list[DepartureRow] = []
    """Detected departures from the plan (7.1)."""
