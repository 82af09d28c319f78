"""Reading a column of scores as floats, in which higher is more alike and NaN is a failed comparison."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from evenmatch._arrays import Floats
from evenmatch.plan.model import Plan
from evenmatch.read.formats.batch import Batch

# OpenBR and other tools mark a failure with the lowest float, or with the largest distance. Written as text, the
# largest float32 lies between the first two of these numbers, and the largest float64 lies above the third.
_BELOW_LARGEST_FLOAT32 = 3.4e38
_ABOVE_LARGEST_FLOAT32 = 3.41e38
_BELOW_LARGEST_FLOAT64 = (1 - 1e-5) * np.finfo(np.float64).max


@dataclass(frozen=True)
class Float32Ties:
    """Raises the float32 values that fall just short of a stated threshold, though in decimals they equal it.

    Such a value is called a *tie*. For example, 0.7 is 0.699999988 in float32, and must match at the threshold 0.7, as
    it does when read from a text file.

    A threshold that was itself found among float32 scores, and is then stated in full, is exactly a float32. It has no
    ties, so stating it changes no result.
    """

    thresholds: tuple[float, ...] = ()
    """The thresholds that have ties: float32 rounds them down, to a value that still prints as the threshold."""

    @classmethod
    def at(cls, thresholds: Iterable[float]) -> "Float32Ties":
        """Return the correction for some thresholds or bin edges, of which it keeps those that have ties."""
        rounded_down = []
        for threshold in thresholds:
            if abs(threshold) < _BELOW_LARGEST_FLOAT32:
                single = np.float32(threshold)
                if float(single) < threshold and float(str(single)) == threshold:
                    rounded_down.append(threshold)
        return cls(tuple(rounded_down))

    @classmethod
    def of_system(cls, plan: Plan, system: str, direction: str) -> "Float32Ties":
        """Return the correction for a system's thresholds in the user's plan, negated if they are distances."""
        threshold = plan.threshold_of(system)
        if threshold is None:
            return cls()
        # `by_group.values` maps each group to its own threshold. `value` is None if the plan states no number.
        values = threshold.by_group.values.values() if threshold.by_group else [threshold.value]
        return cls.at(-value if direction == "distance" else value for value in values if value is not None)

    def apply(self, scores: Floats) -> Floats:
        """Return scores that were float32 with each tie raised to its threshold.

        An array that is still float32 cannot hold the threshold, so there a tie becomes the next value above it.
        """
        for threshold in self.thresholds:
            just_short = np.float32(threshold)
            tied = scores == just_short
            if tied.any():
                raised = np.nextafter(just_short, np.float32(np.inf)) if scores.dtype == np.float32 else threshold
                scores = np.where(tied, raised, scores)
        return scores


@dataclass(frozen=True)
class ScoreColumn:
    """A table's column of scores, and how the plan says to read it."""

    name: str
    direction: str
    """Either "similarity" or "distance"."""
    failure_values: Sequence[float | str]
    """The numbers and words that stand for a failed comparison."""
    key: str
    """The name of the plan's section that lists `failure_values`, for messages."""
    ties: Float32Ties

    def read(self, batch: Batch) -> Floats:
        """Return a batch's scores as float64, with distances negated and failures as NaN."""
        scores = batch.numbers(self.name, self.failure_values, key=f"{self.key}.failure_values")
        lowest, highest = np.fmin.reduce(scores, initial=0), np.fmax.reduce(scores, initial=0)
        if lowest < -_BELOW_LARGEST_FLOAT32 or highest > _BELOW_LARGEST_FLOAT32:
            scores = self._without_failure_marks(scores)
        if self.direction == "distance":
            scores = -scores
        return self.ties.apply(scores) if batch.is_float32(self.name) else scores

    def _without_failure_marks(self, scores: Floats) -> Floats:
        """Return the scores with NaN for the values by which tools mark a failure.

        Those are the infinities, and plus or minus the largest float32 or float64. Among similarities, plus the largest
        float is kept as a score.
        """
        size = np.abs(scores)
        is_largest_float32 = (size > _BELOW_LARGEST_FLOAT32) & (size < _ABOVE_LARGEST_FLOAT32)
        extreme = is_largest_float32 | (size > _BELOW_LARGEST_FLOAT64)
        if self.direction != "distance":
            extreme &= (scores < 0) | np.isinf(scores)
        return np.where(extreme, np.nan, scores)
