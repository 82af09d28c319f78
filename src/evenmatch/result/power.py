"""The table of what a study could have detected (7.4.2)."""

from evenmatch.result.base import Row, Tables


class DetectableRow(Row):
    key = ("system", "variable", "metric", "group", "versus")
    system: str
    variable: str
    metric: str
    group: str
    versus: str
    baseline: float | None
    """The plan's expected value, or else the pooled one."""
    difference: float | None
    """The smallest gap above the baseline that these sizes detect with the planned power."""
    ratio: float | None
    power: float | None = None
    """The chance that these sizes detect the plan's effect magnitude."""
    required_subjects: int | None = None
    """People per group that the plan's effect magnitude needs."""
    note: str | None = None


class PowerTables(Tables):
    detectable: list[DetectableRow] = []
    """The smallest gap that each comparison could dependably reveal."""
