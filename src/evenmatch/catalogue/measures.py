"""Every measure of a gap between groups."""

import math
from dataclasses import dataclass
from typing import Final, Literal


@dataclass(frozen=True)
class MeasureEntry:
    key: str
    """Its name in plans and results."""
    name: str
    arity: Literal["value", "pair", "reference", "summary"]
    """Of one value, of two groups, of a group against the pool or a benchmark, or of all the groups."""
    parity: float | None
    """Its value where there is no gap."""
    least: float
    most: float
    effect: Literal["difference", "ratio"] | None = None
    """Which of a plan's two effect magnitudes it is held against."""
    signed: bool = False
    """Whether it falls on either side of parity, according to which group has the larger value."""
    in_metric_units: bool = False
    clause: str | None = None
    """Where the standard defines it. Without one, it is outside the standard."""
    limitable: bool = False
    """Whether a criterion may limit it."""
    function: str | None = None
    """For a summary, the `stats.summaries.Summary` that computes it, by name, so that plans load without SciPy."""
    on_request: bool = False
    """Computed only where a plan asks for it."""
    makes_findings: bool = True
    """Whether its rows can be `significant`. A measure that restates another is held against criteria only."""
    meaning: str = ""

    @property
    def in_standard(self) -> bool:
        return self.clause is not None

    def allowed_range(self, limit: float) -> tuple[float, float]:
        """Between two groups a limit holds in both directions. Elsewhere it means "at most"."""
        if self.arity == "pair" and self.signed:
            return (1 / limit if self.parity else -limit), limit
        return -math.inf, limit


_INF = math.inf
_ENTRIES = (
    MeasureEntry("rate", "rate", "value", None, 0, 1, in_metric_units=True, clause="6.3", limitable=True),
    MeasureEntry(
        "difference", "difference", "pair", 0, -_INF, _INF, "difference", signed=True, in_metric_units=True,
        clause="6.4.2", limitable=True,
    ),
    MeasureEntry("ratio", "ratio", "pair", 1, 0, _INF, "ratio", signed=True, clause="6.4.3", limitable=True),
    MeasureEntry(
        "ratio_to_overall", "ratio to overall", "reference", 1, 0, _INF, "ratio", signed=True, clause="7.4.3",
        limitable=True,
    ),
    MeasureEntry(
        "ratio_to_all_trials", "ratio to all trials", "reference", 1, 0, _INF, signed=True, limitable=True,
        makes_findings=False,
        meaning="A group’s rate over that of all trials, which for FMR include the pairs across groups.",
    ),
    MeasureEntry(
        "ratio_to_benchmark", "ratio to benchmark", "reference", 1, -_INF, _INF, "ratio", signed=True, clause="7.4.3"
    ),
    MeasureEntry(
        "max_over_geomean", "max over geomean", "summary", 1, 1, _INF, "ratio", clause="6.5.2", limitable=True,
        function="MAX_OVER_GEOMEAN", meaning="The worst group’s rate over the geometric mean of all. 1 is even.",
    ),
    MeasureEntry(
        "gini", "Gini", "summary", 0, 0, 1, clause="6.5.3", limitable=True, function="GINI",
        meaning="How far the groups’ rates spread, from 0 (even) to 1 (one group has every error).",
    ),
    MeasureEntry(
        "max_over_min", "max over min", "summary", 1, 1, _INF, "ratio", limitable=True, function="MAX_OVER_MIN",
        on_request=True, meaning="The worst group’s rate over the best group’s. 1 is even.",
    ),
    MeasureEntry(
        "mean_difference", "mean difference", "pair", 0, -_INF, _INF, "difference", signed=True, in_metric_units=True,
        clause="6.9",
    ),
    MeasureEntry("emd", "Earth Mover’s Distance", "pair", 0, 0, _INF, "difference", clause="6.9"),
    MeasureEntry("ks", "Kolmogorov-Smirnov distance", "pair", 0, 0, 1, clause="7.5"),
)  # fmt: skip
MEASURES = {entry.key: entry for entry in _ENTRIES}
SUMMARIES = tuple(entry.key for entry in _ENTRIES if entry.arity == "summary")
LIMITABLE = tuple(entry.key for entry in _ENTRIES if entry.limitable)
DIFFERENTIALS = tuple(entry.key for entry in _ENTRIES if entry.arity != "value")
EVENNESS: Final = "gini"
"""The summary by which systems are ranked."""
OUTSIDE_STANDARD = "This measure is outside ISO/IEC 19795-10."
