"""Every measure of a gap between groups.

A metric, such as FNMR, is what is measured for each group. A measure, such as the ratio, is a way to compare the
groups' values of a metric. The list also has `rate`, the value itself, because a criterion can limit that too.

A *criterion* is an acceptance limit in the test plan. An *effect magnitude* is the smallest gap that the plan says
would matter, as a difference or as a ratio. A *benchmark* is a fixed value that the plan gives for a metric. A
variable's *pool* is the trials of all its groups together. "The standard" is ISO/IEC 19795-10.
"""

import math
from dataclasses import dataclass
from typing import Final, Literal


@dataclass(frozen=True)
class MeasureEntry:
    """What the rest of evenmatch needs to know about one measure."""

    key: str
    """Its name in plans and results."""
    name: str
    """Its name in a sentence."""
    computed_from: Literal["value", "pair", "reference", "summary", "system"]
    """What it is worked out from.

    "value" is one group's value or everyone's, "pair" is two groups, "reference" is one group against the pool, all
    trials or a benchmark, and "summary" is all the groups of a variable. "system" is one group's value or everyone's
    against the same value of another system.
    """
    parity: float | None
    """Its value where there is no gap. None for `rate`, which compares no groups."""
    least: float
    """The smallest value that it can take."""
    most: float
    """The largest value that it can take."""
    effect: Literal["difference", "ratio"] | None = None
    """Which form of the plan's effect magnitude its interval is compared with. None if it is compared with neither."""
    signed: bool = False
    """Whether it falls on either side of parity, according to which group has the larger value."""
    in_metric_units: bool = False
    """Whether it has the units of the metric, as a difference does and a ratio does not."""
    clause: str | None = None
    """The clause of the standard that defines it. A measure without one is outside the standard."""
    limitable: bool = False
    """Whether a criterion may limit it."""
    function: str | None = None
    """For a summary, the name of the object in `stats.summaries` that computes it.

    It is a name and not the object, so that loading a plan does not import SciPy.
    """
    on_request: bool = False
    """Whether it is computed only where a plan asks for it."""
    makes_findings: bool = True
    """Whether its rows can be marked `significant`.

    It is false for a measure that only restates another, and that exists so that a criterion can limit it.
    """
    meaning: str = ""
    """A sentence that explains it to the reader of a report."""

    @property
    def in_standard(self) -> bool:
        """Whether the standard defines it."""
        return self.clause is not None

    @property
    def is_ratio(self) -> bool:
        """Whether it is one value over another, and so is undefined where the second is 0."""
        return self.parity == 1

    @property
    def compares_groups(self) -> bool:
        """Whether it is a differential. Any other measure has a figure for everyone, and one for each group."""
        return self.computed_from not in ("value", "system")

    def allowed_range(self, limit: float) -> tuple[float, float]:
        """Return the smallest and the largest value that a criterion's limit allows.

        Between two groups a limit holds in both directions: a limit of 2 allows a ratio from 1/2 to 2. For any other
        measure it means "at most", and the smallest value is minus infinity.
        """
        if self.computed_from != "pair" or not self.signed:
            return -math.inf, limit
        if self.is_ratio:
            return 1 / limit, limit
        return -limit, limit


_ENTRIES = (
    MeasureEntry(
        key="rate",
        name="rate",
        computed_from="value",
        parity=None,
        least=0,
        most=1,
        in_metric_units=True,
        clause="6.3",
        limitable=True,
    ),
    MeasureEntry(
        key="difference",
        name="difference",
        computed_from="pair",
        parity=0,
        least=-math.inf,
        most=math.inf,
        effect="difference",
        signed=True,
        in_metric_units=True,
        clause="6.4.2",
        limitable=True,
    ),
    MeasureEntry(
        key="ratio",
        name="ratio",
        computed_from="pair",
        parity=1,
        least=0,
        most=math.inf,
        effect="ratio",
        signed=True,
        clause="6.4.3",
        limitable=True,
    ),
    MeasureEntry(
        key="ratio_to_overall",
        name="ratio to overall",
        computed_from="reference",
        parity=1,
        least=0,
        most=math.inf,
        effect="ratio",
        signed=True,
        clause="7.4.3",
        limitable=True,
    ),
    MeasureEntry(
        key="ratio_to_all_trials",
        name="ratio to all trials",
        computed_from="reference",
        parity=1,
        least=0,
        most=math.inf,
        signed=True,
        limitable=True,
        makes_findings=False,
        meaning="A group’s rate over that of all trials, which for FMR include the pairs across groups.",
    ),
    MeasureEntry(
        key="ratio_to_benchmark",
        name="ratio to benchmark",
        computed_from="reference",
        parity=1,
        least=-math.inf,
        most=math.inf,
        effect="ratio",
        signed=True,
        clause="7.4.3",
    ),
    MeasureEntry(
        key="ratio_to_system",
        name="ratio to another system",
        computed_from="system",
        parity=1,
        least=0,
        most=math.inf,
        signed=True,
        limitable=True,
        makes_findings=False,
        meaning="A system’s rate over that of another system, for everyone or in one group.",
    ),
    MeasureEntry(
        key="max_over_geomean",
        name="max over geomean",
        computed_from="summary",
        parity=1,
        least=1,
        most=math.inf,
        effect="ratio",
        clause="6.5.2",
        limitable=True,
        function="MAX_OVER_GEOMEAN",
        meaning="The worst group’s rate over the geometric mean of all. 1 is even.",
    ),
    MeasureEntry(
        key="gini",
        name="Gini",
        computed_from="summary",
        parity=0,
        least=0,
        most=1,
        clause="6.5.3",
        limitable=True,
        function="GINI",
        meaning="How far the groups’ rates spread, from 0 (even) to 1 (one group has every error).",
    ),
    MeasureEntry(
        key="max_over_min",
        name="max over min",
        computed_from="summary",
        parity=1,
        least=1,
        most=math.inf,
        effect="ratio",
        limitable=True,
        function="MAX_OVER_MIN",
        on_request=True,
        meaning="The worst group’s rate over the best group’s. 1 is even.",
    ),
    MeasureEntry(
        key="mean_difference",
        name="mean difference",
        computed_from="pair",
        parity=0,
        least=-math.inf,
        most=math.inf,
        effect="difference",
        signed=True,
        in_metric_units=True,
        clause="6.9",
    ),
    MeasureEntry(
        key="emd",
        name="Earth Mover’s Distance",
        computed_from="pair",
        parity=0,
        least=0,
        most=math.inf,
        effect="difference",
        clause="6.9",
    ),
    MeasureEntry(
        key="ks",
        name="Kolmogorov-Smirnov distance",
        computed_from="pair",
        parity=0,
        least=0,
        most=1,
        clause="7.5",
    ),
)
MEASURES = {entry.key: entry for entry in _ENTRIES}
"""Every measure, by its key."""
SUMMARIES = tuple(entry.key for entry in _ENTRIES if entry.computed_from == "summary")
"""The keys of the measures that sum up all the groups of a variable."""
CRITERION_MEASURES = tuple(entry.key for entry in _ENTRIES if entry.limitable)
"""The keys of the measures that a criterion may limit."""
LIMITABLE = tuple(key for key in CRITERION_MEASURES if MEASURES[key].computed_from != "system")
"""Those of them that need only one system, and for which a study can be sized."""
DIFFERENTIALS = tuple(entry.key for entry in _ENTRIES if entry.compares_groups)
"""The keys of the measures that compare groups."""
EVENNESS: Final = "gini"
"""The key of the measure of how evenly a system serves the groups, by which systems are ranked."""
SAME_OPERATING_POINT = 1.25
"""Systems whose overall false positive rates are within this factor of each other count as equally strict."""
OUTSIDE_STANDARD = "This measure is outside ISO/IEC 19795-10."
