"""Tables that help to decide: threshold-free accuracy, threshold advice and projections."""

from typing import Literal

from evenmatch.catalogue.reasons import Reason
from evenmatch.result.base import Row, Tables


class _Estimated(Row):
    system: str
    variable: str | None
    group: str | None
    """Null for everyone."""
    metric: str
    estimate: float | None
    lower: float | None
    upper: float | None
    reason: Reason | None = None
    note: str | None = None


class AccuracyRow(_Estimated):
    key = ("system", "variable", "group", "metric")


class AdviceRow(_Estimated):
    key = ("system", "variable", "basis", "group", "metric")
    basis: Literal["estimate", "interval", "per_group"]
    """Every group meets the limit by its estimate, by its upper limit, or at a threshold of its own."""
    threshold: float | None


class ProjectionRow(_Estimated):
    key = ("system", "variable", "group", "metric")
    expected_errors: float | None = None
    """In the plan's number of attempts."""


class DecideTables(Tables):
    accuracy: list[AccuracyRow] = []
    """EER, AUC and other threshold-free figures by group. They are not differentials of the standard."""
    advice: list[AdviceRow] = []
    """The loosest thresholds at which every group meets a limit, and the rates there."""
    projections: list[ProjectionRow] = []
    """Rates for a deployment's own mix of people and gallery. Projected, not measured."""
