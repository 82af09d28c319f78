"""The row that reports a system's operating threshold (6.3), and the warnings about it, for 1:1 and 1:N alike.

Internally, higher scores are always more alike and higher thresholds stricter, so distances are negated. A system's
`sign` is -1 if it gives distances and 1 if it gives similarities. A *target* is an FMR or FPIR for which the plan asks
that the threshold be set.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal, NamedTuple

from evenmatch.plan.files import Direction
from evenmatch.result.base import Row
from evenmatch.result.rates import ThresholdRow
from evenmatch.result.study import NoteRow


class _RateWording(NamedTuple):
    """The words in which the notes on a threshold differ between 1:1 and 1:N systems."""

    rate: str
    trials: str
    why_no_trials: str


_WORDING = {
    "fmr": _RateWording("FMR", "trials", "There are no non-mated scores"),
    "fpir": _RateWording("FPIR", "searches", "Every search is mated"),
}


@dataclass(frozen=True)
class OperatingPoint:
    """A threshold that is the same for everyone, and the false positives that it gives."""

    metric: Literal["fmr", "fpir"]
    threshold: float
    """On the scale where higher is stricter."""
    target: float | None
    """The rate that the threshold was set for. None if the plan gives the threshold itself."""
    trials: int
    """The number of non-mated trials or searches from which the achieved rate is worked out."""
    errors: int
    """The false positives among them."""
    resolved: bool
    """False if even the highest observed score, taken as the threshold, gives more errors than the target allows."""
    below_half_target: bool
    """Whether the achieved rate is less than half of the target."""
    limited_by_lists: bool = False
    """For searches: whether FPIR is below the target although every non-mated search with any candidate is an error."""


def sign_of(direction: Direction) -> float:
    """Return the factor that turns a system's scores into ones where higher is more alike, and back."""
    return -1.0 if direction == "distance" else 1.0


def direction_of(sign: float) -> Direction:
    """Return the direction of the scores that have this sign."""
    return "distance" if sign < 0 else "similarity"


def on_own_scale(threshold: float, sign: float) -> float:
    """Return a threshold on the system's own scale."""
    # Adding 0 turns -0.0 into 0.0.
    return sign * threshold + 0.0


def threshold_rows(system: str, sign: float, point: OperatingPoint) -> Iterator[Row]:
    """Yield the row of the table `thresholds`, and a warning if the threshold does not give what was asked.

    With no non-mated trials at all, the row has a note and there is no warning.
    """
    note = _threshold_note(point)
    yield ThresholdRow(
        system=system,
        value=on_own_scale(point.threshold, sign),
        target=point.target,
        achieved=point.errors / point.trials if point.trials else None,
        metric=point.metric,
        direction=direction_of(sign),
        note=note,
    )
    if note and point.trials:
        yield NoteRow(system=system, text=note)


def _threshold_note(point: OperatingPoint) -> str | None:
    """Return a sentence on why the achieved rate is unknown or may be far from the target. None if neither is so."""
    words = _WORDING[point.metric]
    if not point.resolved:
        return (
            f"These {point.trials:,} non-mated {words.trials} cannot resolve an {words.rate} of {point.target:g}. The "
            f"threshold lies just past their strictest score, and the true {words.rate} there may be above the target."
        )
    if point.limited_by_lists:
        return (
            "Every non-mated search that has a candidate alerts at this threshold, so the lists' own "
            "cut-off keeps the FPIR below the target."
        )
    if point.below_half_target:
        return f"Tied scores are never split, which leaves the achieved {words.rate} below half of the target."
    if not point.trials:
        return f"{words.why_no_trials}, so the {words.rate} at this threshold is unknown."
    return None
