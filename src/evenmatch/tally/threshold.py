"""The exact threshold for a target error rate (ISO/IEC 19795-10, 6.3).

A trial matches if its score reaches the threshold. The threshold is a score that was observed, unless even the highest
is too low. It is never interpolated, and trials with tied scores are never split.
"""

import math
from dataclasses import dataclass
from fractions import Fraction

import numpy as np

from evenmatch._arrays import Floats, Ints


@dataclass(frozen=True)
class TargetThreshold:
    """The threshold that was found for a target."""

    value: float
    resolved: bool = True
    """False if even the highest score lets in too many errors. The value is then the next float above that score."""
    admits_every_score: bool = False
    """True if the target is met even if every trial that has a score matches. Only those without one then do not."""


def allowed_errors(target: float, trials: int) -> int:
    """Return `floor(target * trials)`, the most errors that keep a rate within its target.

    The target is taken as the decimal that was written, so 0.29 of 100 is 29, where floats would give 28.
    """
    return math.floor(Fraction(repr(target)) * trials)


def loosest_threshold(
    scores: Floats, allowed: int, counts: Ints | None = None, next_above: float = math.inf
) -> TargetThreshold:
    """Return the lowest score that, as a threshold, lets at most `allowed` trials match.

    There must be more than `allowed` trials. If even the highest score lets too many match, the result is the next
    float above it, and is marked as not `resolved`.

    Args:
        scores: The score of each non-mated trial, in any order. With `counts`, the distinct scores, ascending.
        allowed: How many of these trials may match.
        counts: How many trials have each score.
        next_above: If the scores are only a window of all of them, the lowest score above that window. Infinity
            means that there is none.
    """
    # The highest score that must not match is the one just past the `allowed` highest.
    if counts is None:
        rank = len(scores) - allowed - 1
        highest_refused = np.partition(scores, rank)[rank]
    else:
        trials_from_top = np.cumsum(counts[::-1])
        highest_refused = scores[::-1][np.searchsorted(trials_from_top, allowed, side="right")]
    value = float(scores[scores > highest_refused].min(initial=next_above))
    if value < math.inf:
        # Adding 0 turns -0.0 into 0.0.
        return TargetThreshold(value + 0.0, admits_every_score=bool(highest_refused == -math.inf))
    return TargetThreshold(math.nextafter(float(highest_refused), math.inf), resolved=False)
