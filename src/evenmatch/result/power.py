"""The table of what a study could have detected (7.4.2).

Power is the chance that a study finds a gap that is really there. The effect magnitude is the smallest gap that the
plan says would matter.

A *benchmark* is a fixed value that the plan gives for a metric. A group is *withheld*, or "too thin", if it is kept out
of the comparisons, usually for having fewer people than the plan's `analysis.min_subjects`.
"""

from typing import Literal

from evenmatch.result.base import Row, Tables

BaselineSource = Literal["plan", "observed", "upper_limit", "benchmark"]


class DetectableRow(Row):
    """The smallest gap that one comparison could dependably reveal, and its power for the plan's effect magnitude."""

    key = ("system", "variable", "metric", "group", "versus")
    system: str
    """The system's name in the plan."""
    variable: str
    """The variable or intersection."""
    metric: str
    """The metric that is compared."""
    group: str
    """One side of the comparison."""
    versus: str | None
    """The other side. Null where the group is compared with the plan's benchmark."""
    baseline: float | None
    """The level from which the gap is measured."""
    baseline_source: BaselineSource | None = None
    """What that is: the plan's expected value, the observed value of all groups together, its upper limit where
    there are no errors, or the benchmark."""
    contradicted: float | None = None
    """The plan's expected value, where it lies outside the interval of the observed one and so was not used."""
    difference: float | None = None
    """The smallest gap above the baseline that these sizes detect with the planned power."""
    ratio: float | None = None
    """The same gap, as the larger value over the baseline. Null for scores, whose zero is arbitrary."""
    comparisons: int = 1
    """How many comparisons share the risk of a false alarm. The figures allow for them."""
    power: float | None = None
    """The chance that these sizes detect the plan's effect magnitude."""
    required_subjects: int | None = None
    """People per group that the plan's effect magnitude needs, with trials spread as they were here."""
    withheld: bool = False
    """The group was too thin to be compared. The row shows what its size could have revealed."""
    note: str | None = None
    """Why a figure is missing, and what had to be assumed."""


class PowerTables(Tables):
    """The table of what a study could have detected."""

    detectable: list[DetectableRow] = []
    """The smallest gap that each comparison could dependably reveal."""
