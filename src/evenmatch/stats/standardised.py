"""Error rates standardised over strata, such as sites or bands of age, with intervals that count people (6.10.2).

The rate is directly standardised: p = sum c_s p_s, with weights c_s that add up to 1 and serve every group. Its
interval is that of `stats.rates`, on each trial reweighted by a_s. This extension, and the overlap weights' use for
error rates, are our own and have not been published. With each stratum's N_s, X_s, R_is, h_s, P2_s and w_s::

    N = sum N_s;  a_s = c_s N / N_s;  X = sum a_s X_s
    M_i = sum_s a_s M_is;  R_i = sum_s a_s R_is / sqrt(1 - h_s);  S2, S4, M2 and M4 from these
    W = max(S2 - sum a_s^2 P2_s / (1 - h_s), sum a_s^2 max(P2_s, X_s (1 - p_s)))
    w = (sum c_s a_s + M2/N) / 2, or for pairs sum c_s a_s w_s;  for a target mix, at least max a_s w_s

A person may be in one stratum or in many. With one stratum this is the crude interval.

References:
    Korn, E. L. and Graubard, B. I. (1998). Confidence intervals for proportions with small expected number of positive
    counts estimated from survey data. Survey Methodology 24(2), 193-201.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, Protocol

import numpy as np
from numpy.typing import ArrayLike

from evenmatch._arrays import Floats, Ints
from evenmatch.stats.estimate import Interval
from evenmatch.stats.rates import Design, PairSums, Rate

LEAST_SUBJECTS = 5
"""A stratum needs this many people of every group. With fewer, a heavily weighted one loses coverage."""


class SubjectCounts(Protocol):
    """Trials and errors, for each subject who has trials. A pair's trial counts for both subjects."""

    @property
    def subjects(self) -> Ints: ...

    @property
    def trials(self) -> Ints: ...

    @property
    def errors(self) -> Ints: ...

    @property
    def pairs(self) -> PairSums | None: ...

    @property
    def independent(self) -> bool:
        """The trials name nobody, so each counts as a person."""


def totals(counts: SubjectCounts) -> tuple[int, int]:
    """The number of trials, and of errors."""
    ends = 2 if counts.pairs else 1
    return int(counts.trials.sum()) // ends, int(counts.errors.sum()) // ends


def supports(counts: SubjectCounts) -> bool:
    """Whether one group has enough people in a stratum, and no one of them in every trial."""
    if counts.independent:
        return totals(counts)[0] >= LEAST_SUBJECTS
    return len(counts.subjects) >= LEAST_SUBJECTS and not Design.of(counts.trials, counts.pairs).degenerate


def overlap_weights(trials: ArrayLike) -> Floats:
    """From trials by group and stratum, c_s in proportion to 1 / sum_g (1 / N_gs).

    A stratum fades out as any group grows scarce in it.

    >>> overlap_weights([[80, 20], [20, 80]]).tolist()
    [0.5, 0.5]
    """
    weights = 1 / (1 / np.asarray(trials, np.float64)).sum(axis=0)
    return np.asarray(weights / weights.sum())


@dataclass(frozen=True)
class _Stratum:
    trials: int
    errors: int
    subjects: Ints
    copies: Floats
    """How many people each of `subjects` stands for."""
    loads: Floats
    residuals: Floats
    """R_is / sqrt(1 - h_s)."""
    leverage: float
    shared: float
    """P2_s."""
    cluster: float

    @classmethod
    def of(cls, counts: SubjectCounts, position: int) -> "_Stratum":
        n, x = totals(counts)
        p = x / n
        if counts.independent:
            # Two made-up subjects stand for the trials with an error and those without.
            residuals = np.array([1 - p, -p]) / math.sqrt(1 - 1 / n)
            copies = np.array([x, n - x], np.float64)
            return cls(n, x, 2 * position + np.arange(2), copies, np.ones(2), residuals, 1 / n, 0.0, 1.0)
        design, pairs, loads = Design.of(counts.trials, counts.pairs), counts.pairs, counts.trials.astype(np.float64)
        shared = max(0.0, (pairs.errors_squared or 0.0) - p**2 * pairs.trials_squared) if pairs else 0.0
        residuals = (counts.errors - p * loads) / math.sqrt(1 - design.leverage)
        return cls(
            n, x, counts.subjects, np.ones(len(loads)), loads, residuals, design.leverage, shared, design.cluster
        )


def standardised_rate(
    strata: Sequence[SubjectCounts], weights: ArrayLike, *, target_mix: bool = False, published: bool = False
) -> Rate:
    """One group's rate at a given mix of strata.

    Args:
        strata: The group's counts in each stratum. Each must pass `supports`.
        weights: c_s, which add up to 1.
        target_mix: The weights were chosen without regard to the data, and so may rest heavily on a thin stratum.
        published: Leave out the allowance for an unseen cluster of errors.
    """
    parts = [_Stratum.of(counts, position) for position, counts in enumerate(strata)]
    n, x, leverage, shared, cluster = np.array([(s.trials, s.errors, s.leverage, s.shared, s.cluster) for s in parts]).T
    c, total = np.asarray(weights, np.float64), float(n.sum())
    a = c * total / n
    _, first, person = np.unique(np.concatenate([s.subjects for s in parts]), return_index=True, return_inverse=True)
    copies = np.concatenate([s.copies for s in parts])[first]
    scale = np.repeat(a, [len(s.subjects) for s in parts])
    loads = np.bincount(person, scale * np.concatenate([s.loads for s in parts])) ** 2
    residuals = np.bincount(person, scale * np.concatenate([s.residuals for s in parts])) ** 2
    m2, m4, s2, s4 = (float(copies @ values) for values in (loads, loads**2, residuals, residuals**2))

    errors = total if np.array_equal(x, n) else float(a @ x)
    p = errors / total
    variance = max(s2 - a**2 @ (shared / (1 - leverage)), a**2 @ np.maximum(shared, x * (1 - x / n)))
    paired = strata[0].pairs is not None and not strata[0].independent
    unseen = float((c * a) @ cluster if paired else (c @ a + m2 / total) / 2)
    freedom = max(1.0, m2**2 / m4 - 1)
    return Rate.from_design(
        errors, total, int(copies.sum()),
        effect=max(1.0, float(variance) / (total * p * (1 - p))) if 0 < p < 1 else 1.0,
        cluster=max(unseen, float((a * cluster).max())) if target_mix else unseen,
        freedom=freedom,
        error_freedom=freedom if s4 < 1e-12 else min(freedom, max(3.0, s2**2 / s4)),
        published=published,
    )  # fmt: skip


def remainder(
    crude: float, adjusted: Interval
) -> Literal["reversed", "still_there", "smaller", "mostly_accounted_for", "cannot_tell"]:
    """What is left of a gap, from its crude ratio and the adjusted ratio's limits. The rule is our own.

    With the crude ratio R turned to be over 1, and the limits L and U with it, the first that holds: reversed if
    U < 1; still there if L > 1, and smaller if also U < R; mostly accounted for if U < sqrt(R).

    >>> remainder(2.2, Interval(0.8, 1.2)), remainder(0.5, Interval(0.6, 0.9))
    ('mostly_accounted_for', 'smaller')
    """
    lower, upper = adjusted
    if crude < 1:
        crude, lower, upper = (1 / value if value else math.inf for value in (crude, upper, lower))
    if upper < 1:
        return "reversed"
    # A crude ratio over a rate of 0 says nothing of the gap's size, so nothing can be called smaller than it.
    size = crude if math.isfinite(crude) else 1.0
    if lower > 1:
        return "smaller" if upper < size else "still_there"
    return "mostly_accounted_for" if upper < math.sqrt(size) else "cannot_tell"
