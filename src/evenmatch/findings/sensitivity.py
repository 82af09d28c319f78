"""What a study could have missed: how large a gap must be for it to be found, and whether the study was too small.

Finding no gap does not show that there is none, so these stand beside every metric in which no gap was found.

A `Finding` is about one metric by one variable. Its `detectable` has a row for each compared pair of groups, with the
smallest gap that the pair would reveal, as a `difference` and as a `ratio` to a baseline rate. The difference is None
if the pair could miss a gap of any size.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from evenmatch.findings.gaps import Finding
from evenmatch.findings.metric_kinds import is_rate
from evenmatch.result.values import Value

_LARGEST_USEFUL_RATIO = 100
"""A study that could miss a larger ratio than this could miss anything."""
_POWER_TOLERANCE = 0.005
"""A power that is this close to the planned one rounds to the same percentage, and is no shortfall."""


@dataclass(frozen=True)
class DetectionLimit:
    """The smallest gap between two groups that the study would detect with the planned power."""

    measure: Literal["ratio", "difference"]
    best: float | None
    """For the best sampled pair of groups. None means that a gap of any size could be missed."""
    worst: float | None
    """For the worst sampled pair of groups. None means that a gap of any size could be missed."""


def detection_limit(findings: Sequence[Finding], overall: Value | None) -> DetectionLimit | None:
    """Return the detection limit over some variables of one metric, or None if none was worked out.

    `overall` is the metric's value for everyone. The limit is a ratio where that is meaningful, and otherwise a
    difference of rates.
    """
    rows = [row for finding in findings for row in finding.detectable]
    if not rows:
        return None
    ratios = [row.ratio for row in rows if row.ratio is not None]
    differences = [row.difference for row in rows if row.difference is not None and is_rate(row.metric)]
    some_pair_detects_nothing = any(row.difference is None for row in rows)

    # A ratio means nothing where nobody had an error. It also flatters the study where the baseline, the rate of all
    # groups together, is inflated by groups that were too small to be compared.
    no_errors = overall is not None and overall.errors == 0
    if ratios and not no_errors and not any(finding.pool_is_inflated for finding in findings):
        if min(ratios) > _LARGEST_USEFUL_RATIO:
            return DetectionLimit("ratio", None, None)
        if some_pair_detects_nothing or max(ratios) > _LARGEST_USEFUL_RATIO:
            return DetectionLimit("ratio", min(ratios), None)
        return DetectionLimit("ratio", min(ratios), max(ratios))

    if not differences:
        return DetectionLimit("difference", None, None)
    return DetectionLimit("difference", min(differences), None if some_pair_detects_nothing else max(differences))


@dataclass(frozen=True)
class LowPower:
    """A study's poor chance of finding the gap that its plan says matters."""

    best_power: float
    """The chance for the best sampled pair of groups."""
    contradicted: float | None
    """The value that the plan expected of the metric, if the data contradict it."""


def low_power(findings: Sequence[Finding], planned_power: float) -> LowPower | None:
    """Return the best pair's power if no pair of groups in these findings had the planned power, and otherwise None."""
    rows = [row for finding in findings for row in finding.detectable]
    powers = [row.power for row in rows if row.power is not None]
    if not powers or max(powers) >= planned_power - _POWER_TOLERANCE:
        return None
    contradicted = next((row.contradicted for row in rows if row.contradicted), None)
    return LowPower(max(powers), contradicted)
