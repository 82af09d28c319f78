"""Rates for another mix of people, and the false positives of a search in another gallery."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from evenmatch._arrays import Floats, Ints
from evenmatch.stats.rates import Rate


class GroupSums(NamedTuple):
    """One group's single-subject trials, in the notation of `stats.rates`."""

    subjects: float
    n: float
    x: float
    m2: float
    m4: float
    s2: float
    s4: float

    @classmethod
    def of(cls, trials: Ints, errors: Ints, people: Ints) -> "GroupSums":
        """`people` is how many have each count of trials and errors."""
        m, weights = trials.astype(np.float64), people.astype(np.float64)
        residuals = errors - m * (weights @ errors) / (weights @ m)
        terms = (np.ones_like(m), m, errors, m**2, m**4, residuals**2, residuals**4)
        return cls(*(float(weights @ term) for term in terms))


def mixed_rate(groups: Sequence[GroupSums], shares: Sequence[float], published: bool = False) -> Rate:
    """`sum c_g p_g` for groups that share nobody, where the shares c_g add up to 1.

    Each trial of group g gets the weight `a_g = c_g N / N_g`, and the interval is that of `stats.rates` on the
    weighted counts. The unseen cluster is at least the heaviest that any one group could hold.
    """
    subjects, n, x, m2, m4, s2, s4 = np.array(groups).T
    total = float(n.sum())
    a, kept = np.asarray(shares) * total / n, 1 - m2 / n**2
    errors = total if (x == n).all() else float(a @ x)
    second, fourth = float(a**2 @ (s2 / kept)), float(a**4 @ (s4 / kept**2))
    variance = max(second, float(a**2 @ (x * (1 - x / n))))
    freedom = max(1.0, float((a**2 @ m2) ** 2 / (a**4 @ m4)) - 1)
    return Rate.from_design(
        errors, total, int(subjects.sum()),
        effect=max(1.0, variance / (errors * (1 - errors / total))) if 0 < errors < total else 1.0,
        cluster=float(max((a @ shares + a**2 @ m2 / total) / 2, (a * (1 + m2 / n) / 2).max())),
        freedom=freedom,
        error_freedom=min(freedom, max(3.0, second**2 / fourth)) if fourth >= 1e-12 else freedom,
        published=published,
    )  # fmt: skip


@np.errstate(divide="ignore")
def gallery_fpir(fmrs: ArrayLike, people: ArrayLike) -> Floats:
    """`1 - prod (1 - FMR_h)^N_h` along the last axis, for a gallery with N_h > 0 people of each group h.

    It takes a probe's comparisons as independent, so it overstates where a few probes draw most false matches.

    >>> round(float(gallery_fpir([1e-4, 2e-5], [3000, 7000])), 6)
    0.355974
    """
    return np.asarray(0.0 - np.expm1(np.log1p(-np.asarray(fmrs, np.float64)) @ np.asarray(people, np.float64)))
