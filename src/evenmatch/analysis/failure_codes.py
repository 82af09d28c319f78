"""Telling a code for a failed comparison, such as -1, from a real score, by the scores alone.

A code shows in one of two ways. It *stands apart* from the range of all the other scores, as 999 does among distances
below 2. Or it lies within that range or at its edge, as 0 often does, and is a *spike*: far more trials have it than
the scores around it can account for.

A real score piles up too, where a matcher clips its scores or gives most impostors the same one. Such a *bound* is no
code. Scores here are on the system's own scale. The constants were set by simulating matchers of both kinds.
"""

import math
import re
from dataclasses import dataclass
from itertools import product

import numpy as np

from evenmatch._arrays import Floats

_MOST_CODES_AT_AN_END = 5
_FEWEST_VALUES = 8
"""Scores with fewer distinct values have no shape from which a value could depart."""
_RECURS = 3
"""A score recurs if this many trials have it."""
_SHARE_AT_BOUND = 0.3
"""An extreme score is a bound if it has this share of the trials that belong at that end, and far fewer of the rest."""
_INNER_CODES = (-1.0, 0.0)
"""The values that are looked at though they lie inside the range of the scores."""


@dataclass(frozen=True)
class SeenScores:
    """What is known of a system's scores."""

    extremes: Floats
    """The lowest few and the highest few distinct scores of all the trials, ascending."""
    mated: Floats
    non_mated: Floats
    """A sample of the scores of each kind, or all of them."""
    sign: float
    """-1 for distances, and 1 for similarities."""

    def count(self, value: float) -> int:
        """Return how many of the sampled trials have a score."""
        return int(np.count_nonzero(self.mated == value) + np.count_nonzero(self.non_mated == value))

    def without(self, values: list[float]) -> "SeenScores":
        """Return the scores other than these values."""
        kept = [scores[~np.isin(scores, values)] for scores in (self.extremes, self.mated, self.non_mated)]
        return SeenScores(kept[0], kept[1], kept[2], self.sign)


@np.errstate(over="ignore", invalid="ignore")
def likely_codes(scores: SeenScores) -> list[float]:
    """Return the scores that seem to be codes for a failed comparison, ascending."""
    apart = _values_apart(scores)
    rest = scores.without(apart)
    return sorted({*apart, *_spikes(rest), *_lone_recurring_values(rest)})


# Codes outside the range of the scores.


def _values_apart(scores: SeenScores) -> list[float]:
    """Return the most values, from either end, that each stand apart from all the scores that then remain."""
    values = scores.extremes
    counts = {float(value): scores.count(value) for value in values}
    found: list[float] = []
    for low, high in product(range(_MOST_CODES_AT_AN_END + 1), repeat=2):
        if low + high <= len(found) or len(values) - low - high < 2:
            continue
        rest = values[low : len(values) - high]
        outer = [float(value) for value in (*values[:low], *values[len(values) - high :])]
        if all(_stands_apart(value, rest, counts, scores) for value in outer):
            found = outer
    return found


def _stands_apart(value: float, rest: Floats, counts: dict[float, int], scores: SeenScores) -> bool:
    """Return whether a value is a code, given the other extreme scores, and how many trials have each."""
    lowest, highest = float(rest[0]), float(rest[-1])
    gap = max(lowest - value, value - highest)
    width = highest - lowest
    rest_are_whole = bool((rest == np.round(rest)).all())
    recurs = counts[value] >= _RECURS

    if value < 0 <= lowest and value.is_integer():
        may_be_tail = rest_are_whole and scores.sign > 0
        if not may_be_tail or _breaks_from_tail(value, rest, counts, scores):
            return True
    if value < 0 <= lowest and recurs and len(rest) >= _FEWEST_VALUES and gap > width / 4:
        return True
    if value == -1 and not rest_are_whole and gap > width / (4 if len(rest) >= _FEWEST_VALUES else 1):
        return True
    if value in (0, 1) or len(rest) < 3 or _is_bound(value, scores, is_lowest=value < lowest):
        return False

    is_odd_one_out = value.is_integer() and not rest_are_whole and abs(value) < 1e6
    looks_chosen = _is_usual_code(value) or is_odd_one_out
    is_at_matching_end = (value > highest) == (scores.sign > 0)
    if is_at_matching_end and value > 0 and len(scores.non_mated) and value not in scores.non_mated:
        needed_gap = 10 * width  # A matcher may give its highest score to samples that are all but the same.
    elif recurs and looks_chosen and len(rest) >= _FEWEST_VALUES:
        needed_gap = width / 4
    elif recurs or _is_usual_code(value) or value < 0:
        needed_gap = 2 * width
    else:
        needed_gap = 10 * width
    return (looks_chosen or (recurs and len(rest) >= _FEWEST_VALUES)) and gap > needed_gap


def _breaks_from_tail(value: float, rest: Floats, counts: dict[float, int], scores: SeenScores) -> bool:
    """Return whether a negative value is more than the tail of some whole scores, which may just reach below 0.

    Such a tail thins out, does not pile up at 0 first, and is of non-mated trials.
    """
    lowest, second_lowest, highest = map(float, rest[[0, 1, -1]])
    if value == -1 and lowest + 1 > max(1, (highest - lowest) / 4):
        return True
    if len(rest) < _FEWEST_VALUES:
        return False
    is_of_mated = len(scores.non_mated) > 0 and _share(scores.mated, value) > _share(scores.non_mated, value) / 2
    piles_up_at_zero = lowest == 0 and _far_exceeds(counts[lowest], counts[second_lowest])
    return is_of_mated or piles_up_at_zero or _far_exceeds(counts[value], counts[lowest])


def _is_usual_code(value: float) -> bool:
    """Return whether a number is one that programmers choose, such as 999, -1000, 1e10, 255 or 2147483647."""
    if not value.is_integer() or abs(value) < 99 or value == 100:
        return False
    size = int(abs(value))
    fills_its_bits = size >= 255 and (size.bit_count() == 1 or (size + 1).bit_count() == 1)
    return fills_its_bits or re.fullmatch(r"9+0*|10+", f"{abs(value):.14e}".split("e")[0].replace(".", "")) is not None


def _is_bound(value: float, scores: SeenScores, is_lowest: bool) -> bool:
    """Return whether an extreme score is the usual one of the trials that belong at that end, and not of the others."""
    mated_share, non_mated_share = _share(scores.mated, value), _share(scores.non_mated, value)
    if is_lowest == (scores.sign > 0):
        return non_mated_share >= max(_SHARE_AT_BOUND, 2 * mated_share)
    return mated_share >= max(_SHARE_AT_BOUND, 2 * non_mated_share)


# Codes within the range of the scores, or at its edge.


def _spikes(scores: SeenScores) -> list[float]:
    """Return the whole numbers, at either end of the scores or among `_INNER_CODES`, that too many trials have."""
    if len(scores.extremes) < _FEWEST_VALUES:
        return []
    lowest, highest = float(scores.extremes[0]), float(scores.extremes[-1])
    least_alike, most_alike = (lowest, highest) if scores.sign > 0 else (highest, lowest)
    spikes = []
    for edge in (least_alike, most_alike):
        if not edge.is_integer() or _is_bound(edge, scores, is_lowest=edge == lowest):
            continue
        if edge == least_alike:
            is_spike = _piles_up_at_edge(edge, scores.mated, scores.non_mated)
        else:
            is_spike = _matches_too_often(edge, scores)
        if is_spike:
            spikes.append(edge)
    for value in _INNER_CODES:
        is_inner = lowest < value < highest and not _is_bound(value, scores, is_lowest=scores.sign > 0)
        if is_inner and _towers_over_neighbours(value, scores.mated):
            spikes.append(value)
    return spikes


def _lone_recurring_values(scores: SeenScores) -> list[float]:
    """Return the one or two values, well inside the range, that recur far more often than any other score does.

    Mated trials must have their share of such a value, since a matcher may give many impostors one score, such as 0.5.
    The lead must be large, since a half is the commonest of scores that are ratios of counts.
    """
    if len(scores.extremes) < _FEWEST_VALUES:
        return []
    both = np.concatenate((scores.mated, scores.non_mated))
    values, counts = np.unique(both, return_counts=True)
    margin = (scores.extremes[-1] - scores.extremes[0]) / 100
    is_inner = (values > scores.extremes[0] + margin) & (values < scores.extremes[-1] - margin)
    values, counts = values[is_inner], counts[is_inner]
    if len(values) < _FEWEST_VALUES:
        return []
    frequent = np.flatnonzero(counts >= np.partition(counts, -3)[-3])
    *commonest, third = frequent[np.argsort(-counts[frequent], kind="stable")[:3]]
    found = []
    for position in commonest:
        value = float(values[position])
        is_of_mated = _share(scores.mated, value) >= _share(scores.non_mated, value) / 4
        is_perfect_match = value == (1 if scores.sign > 0 else 0) and value not in scores.non_mated
        stands_alone = _far_exceeds(counts[position], 4 * counts[third]) and _towers_over_neighbours(value, both)
        if stands_alone and is_of_mated and not is_perfect_match and not _is_bound(value, scores, scores.sign > 0):
            found.append(value)
    return found


def _matches_too_often(value: float, scores: SeenScores) -> bool:
    """Return whether the score of a perfect match goes to impostors about as readily as to mated trials.

    Without impostors only 0 is doubted, since that is what a program leaves where it has nothing to write.
    """
    if not len(scores.non_mated):
        return value == 0 and _piles_up_at_edge(value, scores.mated, scores.non_mated)
    non_mated_share = _share(scores.non_mated, value)
    # Where mated scores come right up to it, many of those that have it are real.
    is_as_common = non_mated_share >= _share(scores.mated, value) / 4 or value == 0
    return is_as_common and _piles_up_at_edge(value, scores.non_mated, scores.mated)


def _piles_up_at_edge(edge: float, own: Floats, other: Floats) -> bool:
    """Return whether more of one kind's scores, `own`, are at an extreme than clipping would put there.

    Clipping gathers the tail beyond the edge, whose size is judged by how the scores thin out towards it. Some trials
    also score like the `other` kind, as poor samples do, and are then at the edge as often as those are.
    """
    distances = np.abs(own[own != edge] - edge)
    at_edge = len(own) - len(distances)
    if at_edge < _RECURS or len(np.unique(distances)) < _FEWEST_VALUES:
        return False
    # The stretch next to the edge must hold the next possible score, however coarse the scores are.
    step = np.diff(np.unique(np.append(distances, 0))).min()
    stretch = max(float(np.median(distances)) / 4, step)
    near = np.count_nonzero(distances <= stretch)
    further = np.count_nonzero(distances <= 2 * stretch) - near
    thinning = min(0.8, (near + 0.5) / (further + 2))
    from_tail = (near + 0.5) * thinning / (1 - thinning)

    other_at_edge = np.count_nonzero(other == edge)
    other_near = np.count_nonzero(np.abs(other - edge) <= stretch) - other_at_edge
    like_other = float(near * other_at_edge / (other_near + 1))
    if not len(other) and near > 2 * further + 1:
        like_other = 10.0 * near  # Some trials gather next to the edge, so that is where the other kind would be.
    like_any_value = len(distances) / len(np.unique(distances)) if near else 0
    return _far_exceeds(at_edge, max(from_tail, like_other, like_any_value))


def _towers_over_neighbours(value: float, scores: Floats) -> bool:
    """Return whether far more scores have a value than have any of the nearest other values."""
    others, counts = np.unique(scores[scores != value], return_counts=True)
    if len(others) < _FEWEST_VALUES:
        return False
    count = len(scores) - int(counts.sum())
    place = int(np.searchsorted(others, value))
    most_nearby = int(counts[max(0, place - 3) : place + 3].max())
    scores_seldom_tie = len(others) > 0.95 * counts.sum() and (others != np.round(others)).any()
    if scores_seldom_tie and most_nearby == 1:
        return count >= _RECURS
    return _far_exceeds(count, most_nearby)


def _far_exceeds(count: int, expected: float) -> bool:
    """Return whether a count is over twice what was expected, by more than chance."""
    return count > 2 * expected + 3 * math.sqrt(expected + 1)


def _share(scores: Floats, value: float) -> float:
    """Return the share of some scores that have a value, or 0 if there are none."""
    return int(np.count_nonzero(scores == value)) / max(1, len(scores))
