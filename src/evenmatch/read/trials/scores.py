"""A column of scores as floats where higher is more alike, and NaN is a failed comparison."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from evenmatch._arrays import Floats
from evenmatch.plan.model import Plan
from evenmatch.read.formats.batch import Batch

_FAILURE_MARK = 3.4e38
"""OpenBR and other tools mark a failure with the lowest float, or with the largest distance."""
_PAST_FLOAT32 = 3.41e38
_NEAR_LARGEST_FLOAT64 = (1 - 1e-5) * np.finfo(np.float64).max


@dataclass(frozen=True)
class Ties:
    """The float32 values that fall just short of a stated threshold, though in decimals they are that threshold.

    0.7 is 0.699999988 in float32, and must match at 0.7 as it does from a text file. A threshold that was found
    among float32 scores has more digits than their shortest form, so stating it again changes nothing.
    """

    thresholds: tuple[float, ...] = ()

    @classmethod
    def at(cls, thresholds: Iterable[float]) -> "Ties":
        stated = (value for value in thresholds if abs(value) < _FAILURE_MARK)
        return cls(
            tuple(value for value in stated if float(np.float32(value)) < value == float(str(np.float32(value))))
        )

    @classmethod
    def of(cls, plan: Plan, system: str, direction: str) -> "Ties":
        if (threshold := plan.threshold_of(system)) is None:
            return cls()
        values = threshold.by_group.values.values() if threshold.by_group else [threshold.value]
        return cls.at(-value if direction == "distance" else value for value in values if value is not None)

    def apply(self, scores: Floats) -> Floats:
        """Scores that were float32, with each tie raised to its threshold, or in float32 to the next value past it."""
        for threshold in self.thresholds:
            short = np.float32(threshold)
            if (tied := scores == short).any():
                raised = np.nextafter(short, np.float32(np.inf)) if scores.dtype == np.float32 else threshold
                scores = np.where(tied, raised, scores)
        return scores


@dataclass(frozen=True)
class ScoreColumn:
    name: str
    direction: str
    failure_values: Sequence[float | str]
    key: str
    """Where the plan lists those."""
    ties: Ties

    def of(self, batch: Batch) -> Floats:
        scores = batch.numbers(self.name, self.failure_values, key=f"{self.key}.failure_values")
        lowest, highest = np.fmin.reduce(scores, initial=0), np.fmax.reduce(scores, initial=0)
        if lowest < -_FAILURE_MARK or highest > _FAILURE_MARK:
            size = np.abs(scores)
            marked = ((size > _FAILURE_MARK) & (size < _PAST_FLOAT32)) | (size > _NEAR_LARGEST_FLOAT64)
            scores = np.where(
                marked & ((scores < 0) | (self.direction == "distance") | np.isinf(scores)), np.nan, scores
            )
        scores = -scores if self.direction == "distance" else scores
        return self.ties.apply(scores) if batch.is_float32(self.name) else scores
