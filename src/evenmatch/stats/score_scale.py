"""The scale on which the search for suspects judges scores, so that it matters little how a matcher reports them.

A likelihood ratio stretches the high scores, and a probability squeezes both ends. Neither has a tail that can be
extended as it stands. A scale is *even* if the non-mated scores, the lower mated ones and the higher mated ones are
about equally spread on it. Scores stay as they are unless a logarithm makes them much more even.

A *floor* is one value that a matcher gives in place of all its low scores, and a *ceiling* is the like for high ones.
Scores that have either are *censored*. Higher is more alike.
"""

import math
from dataclasses import dataclass, replace
from statistics import NormalDist

import numpy as np

from evenmatch._arrays import Floats

_SHARE_AT_FLOOR, _SHARE_AT_CEILING = 0.5, 0.1
"""The lowest score is a floor if this share of the non-mated ones have it. A ceiling goes by the mated ones."""
_FEWEST_FOR_SPREAD = 30
_LEAST_GAIN = 2.5
"""Another scale is taken only if it makes the ratio of the widest spread to the narrowest this many times smaller."""


@dataclass(frozen=True)
class ScoreScale:
    """The scale log(score - bottom) - log(top - score), less any term whose end is None. With neither, it is plain."""

    bottom: float | None = None
    top: float | None = None
    within: tuple[float, float] = (-math.inf, math.inf)
    """Scores are brought within these before a logarithm is taken, which keeps it finite."""
    floor: float | None = None
    ceiling: float | None = None

    @property
    def is_censored(self) -> bool:
        """Whether the scores have a floor or a ceiling."""
        return self.floor is not None or self.ceiling is not None

    def of(self, scores: Floats) -> Floats:
        """Return scores on this scale. One at the floor says only that it is low, and becomes minus infinity."""
        scaled = scores
        if self.bottom is not None or self.top is not None:
            inside = scores.astype(np.float64).clip(*self.within)
            from_bottom = 0.0 if self.bottom is None else np.log(inside - self.bottom)
            from_top = 0.0 if self.top is None else np.log(self.top - inside)
            scaled = np.where(np.isfinite(scores), from_bottom - from_top, scores)
        return scaled if self.floor is None else np.where(scores <= self.floor, -np.inf, scaled)


def even_scale(mated: Floats, non_mated: Floats) -> ScoreScale:
    """Return the scale for a system, given its good mated scores and an ascending sample of its non-mated ones."""
    if not len(non_mated):
        return ScoreScale()
    mated = np.sort(mated)
    has_floor = non_mated[int(_SHARE_AT_FLOOR * len(non_mated))] == non_mated[0]
    has_ceiling = mated[-2 - int(_SHARE_AT_CEILING * len(mated))] == mated[-1]
    plain = ScoreScale(
        floor=float(non_mated[0]) if has_floor else None, ceiling=float(mated[-1]) if has_ceiling else None
    )
    finite = _between(non_mated, -math.inf, math.inf)
    bottom, top = float(finite[:1].min(initial=mated[0])), float(finite[-1:].max(initial=mated[-1]))
    # Most scores of people with two ids are left out here, since they would widen the impostors' spread.
    impostors = non_mated[: np.searchsorted(non_mated, mated[len(mated) // 4])]
    stretches = _stretches(impostors, bottom, top, [0.5, 0.9]) + _stretches(mated, bottom, top, [0.1, 0.5, 0.9])
    if len(stretches) < 2:
        return plain

    inner = [part for part in (_between(finite, bottom, top), _between(mated, bottom, top)) if len(part)]
    lowest, highest = min(float(part[0]) for part in inner), max(float(part[-1]) for part in inner)
    # The ends go halfway to their nearest neighbours, unless that is too near for a float to tell.
    within = (
        max((bottom + lowest) / 2, math.nextafter(bottom, top)),
        min((top + highest) / 2, math.nextafter(top, bottom)),
    )
    ends = [(bottom, None), (None, top), (bottom, top)]
    others = [replace(plain, bottom=lower, top=upper, within=within) for lower, upper in ends]
    best = min(others, key=lambda scale: _unevenness(scale, stretches))
    return best if _LEAST_GAIN * _unevenness(best, stretches) < _unevenness(plain, stretches) else plain


def _between(ascending: Floats, bottom: float, top: float) -> Floats:
    """Return the scores that lie strictly between two values."""
    return ascending[np.searchsorted(ascending, bottom, side="right") : np.searchsorted(ascending, top)]


def _stretches(ascending: Floats, bottom: float, top: float, shares: list[float]) -> list[tuple[float, float, float]]:
    """Return the stretches from one quantile to the next of the scores between two ends, if those are enough.

    A stretch is its lower score, its higher score, and how many standard deviations apart their ranks among all the
    scores would be in a normal distribution.
    """
    inner = _between(ascending, bottom, top)
    if len(inner) < _FEWEST_FOR_SPREAD:
        return []
    points = np.unique([inner[int(share * len(inner))] for share in shares])
    ranks = (np.searchsorted(ascending, points) + np.searchsorted(ascending, points, side="right")) / 2
    deviates = [NormalDist().inv_cdf(rank / len(ascending)) for rank in ranks.tolist()]
    return list(zip(points[:-1].tolist(), points[1:].tolist(), np.diff(deviates).tolist(), strict=True))


def _unevenness(scale: ScoreScale, stretches: list[tuple[float, float, float]]) -> float:
    """Return the ratio of the widest spread to the narrowest, among some stretches of scores on a scale."""
    lower, higher, deviations = np.array(stretches).T
    spreads = (scale.of(higher) - scale.of(lower)) / deviations
    return float(spreads.max() / spreads.min()) if spreads.min() > 0 else math.inf
