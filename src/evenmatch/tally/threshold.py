"""The exact threshold for a target error rate (6.3): an observed score, never interpolated, never splitting ties."""

import math
from dataclasses import dataclass
from fractions import Fraction

import numpy as np

from evenmatch._arrays import Floats, Ints


@dataclass(frozen=True)
class Cut:
    value: float
    resolved: bool = True
    """False if even the strictest score is too loose, and `value` is the next float past it."""


def allowed_errors(target: float, trials: int) -> int:
    """The most errors within a target, taken as the decimal that was written: 0.29 of 100 is 29."""
    return math.floor(Fraction(repr(target)) * trials)


def cut(scores: Floats, allowed: int, counts: Ints | None = None, next_above: float = math.inf) -> Cut:
    """The loosest score that at most `allowed` of the scores reach. There must be more scores than that.

    With `counts`, the scores are distinct and ascending. `next_above` is the lowest score beyond those given.
    """
    if counts is None:
        too_loose = np.partition(scores, len(scores) - allowed - 1)[len(scores) - allowed - 1]
    else:
        too_loose = scores[::-1][np.searchsorted(np.cumsum(counts[::-1]), allowed, side="right")]
    value = float(scores[scores > too_loose].min(initial=next_above))
    return Cut(value + 0.0) if value < math.inf else Cut(math.nextafter(float(too_loose), math.inf), resolved=False)
