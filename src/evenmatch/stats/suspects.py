"""The rule that tells an error of ground truth from a false match: scores that are a mate's, and no impostor's.

Real false matches crowd just past the threshold, whereas a person with two ids scores like a mated pair. A score is
therefore suspect only if it passes two bounds. It must be *mate-like*, which is usual among the mated scores. It must
also lie beyond what the *innocent* non-mated scores can be expected to reach, given how many were looked at. The first
bound protects look-alikes under a strong matcher, and the second protects everyone under a weak one.

Only the highest non-mated scores are needed, with the number of all. Higher is more alike. A *unit* is whatever is
suspected as a whole, such as a pair of people, and is known by a number from 0. docs/methods.md gives the reasoning.
Scores are on the scale that `score_scale` chooses, which also says whether they are *censored* by a floor or a ceiling.
"""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from evenmatch._arrays import Bools, Floats, Ints
from evenmatch.stats.score_scale import ScoreScale, even_scale

FEWEST_MATED = 10
"""With fewer mated scores than this, it cannot be said what a mate scores."""
INNOCENTS = 0.6
"""How many innocent units are expected to pass the bound of `UpperTail`."""
_UPPER_RANK, _RANK_RATIO = 10, 15
"""A tail is extended as an exponential one, through the score of this rank from the top and the one whose rank is so
many times greater."""
_FEWEST_INNOCENT = 20
_SHARE_ABOVE_FLOOR = 0.2
"""The share of the scores that pairs' means need. With a higher floor, the means' tail would curve upwards."""
_QUANTILE_CAUTION = 2
"""Pairs that are judged by a quantile of their scores are allowed this many times fewer innocents than by the mean."""
_FEWEST_TRIALS_OF_CLASS = (1, 2, 3, 6, 16)
"""The mean of few trials varies more than that of many, so pairs are judged among those with about as many."""
CLASS_COUNT = len(_FEWEST_TRIALS_OF_CLASS)
_FEWEST_PAIRS_OF_CLASS = 200
"""With fewer pairs than this, a class is judged by the tail of single trials, and not by that of its own means."""
_MOST_FLUKES_OF_MAJORITY, _MOST_FLUKES_OF_ALL = 2, 15
"""How many flukes may reach the score that over half of a suspect pair's trials reach, or that all of them do."""


def good_mated_scores(mated: Floats, non_mated: Floats) -> Floats:
    """Return the mated scores above the 95th percentile of impostors, given an ascending sample of non-mated scores.

    The others may come from bad captures, of which there can be so many that any score would seem usual for a mate.
    People with two ids are no impostors, and in a small study they may hold the percentile. About half of their scores
    reach a typical mate's, so three times as many as do so are left out from the top, up to half of all.
    """
    if not len(non_mated):
        return mated
    likely_good = mated[mated > float(non_mated[int(0.75 * (len(non_mated) - 1))])]
    if not len(likely_good):
        return likely_good
    like_typical_mate = len(non_mated) - int(np.searchsorted(non_mated, np.median(likely_good)))
    impostors = max(len(non_mated) - 3 * like_typical_mate, (len(non_mated) + 1) // 2)
    return mated[mated > float(non_mated[int(0.95 * (impostors - 1))])]


def mate_like_score(mated: Floats) -> float:
    """Return the score from which a trial looks mated, given a sample of the mated scores.

    It is their 10th percentile, or two standard deviations below their median if that is lower. The deviation is
    judged from the lower quartile, so that a few very low scores do not widen it.

    >>> mate_like_score(np.arange(101.0))
    0.0
    """
    lowest, tenth, quartile, median = np.quantile(mated, [0, 0.1, 0.25, 0.5], method="lower").tolist()
    return float(max(lowest, min(tenth, median - 3 * (median - quartile))))


class MateScores(NamedTuple):
    """What a system's mates score, on the scale on which all its scores are judged."""

    scale: ScoreScale
    mate_like: float
    """The result of `mate_like_score`."""
    median: float
    ceiling: float
    """Infinite if the scores have none."""

    @classmethod
    def of(cls, mated: Floats, non_mated: Floats, all_good: bool = False) -> "MateScores | None":
        """Return it, given samples of the scores, or None if too few mated ones are good.

        `non_mated` must be ascending. With `all_good`, no mated score above a floor is taken for a bad capture's.
        """
        good = mated[mated > non_mated[:1].min(initial=math.inf)] if all_good else good_mated_scores(mated, non_mated)
        if len(good) < FEWEST_MATED:
            return None
        scale = even_scale(good, non_mated)
        good = scale.of(good)
        ceiling = math.inf if scale.ceiling is None else float(good.max())
        return cls(scale, mate_like_score(good), float(np.median(good)), ceiling)


@dataclass(frozen=True)
class UpperTail:
    """The highest of some innocent scores, from which it is judged how high such scores can reach."""

    ascending: Floats
    """Every score from the lowest of these upwards."""
    total: int
    """The number of all the scores."""

    @property
    def can_be_extended(self) -> bool:
        """Whether there are enough scores, and enough different ones, to show how the tail falls off."""
        return len(self.ascending) >= _FEWEST_INNOCENT and self._anchors[0] > self._anchors[1]

    @property
    def reaches_floor(self) -> bool:
        """Whether enough of the scores are known to give the means of pairs."""
        return len(self.ascending) >= _SHARE_ABOVE_FLOOR * self.total

    @property
    def holds_both_anchors(self) -> bool:
        """Whether knowing further, lower scores would leave `bound` as it is."""
        if len(self.ascending) < _UPPER_RANK * _RANK_RATIO:
            return False
        upper, _ = self._anchors
        return len(self.ascending) >= _RANK_RATIO * round(self._share_from(upper) * self.total)

    def exceeded_by(self, share: float) -> float:
        """Return the score that at most this share of all exceed, or the lowest known score if that is higher."""
        return float(self.ascending[max(0, len(self.ascending) - 1 - int(share * self.total))])

    def bound(self, tests: float) -> float:
        """Return the score that `INNOCENTS` of so many scores are expected to exceed."""
        # A tail of few scores is unsure, so fewer innocents are allowed for.
        share = INNOCENTS * min(1.0, len(self.ascending) / (_UPPER_RANK * _RANK_RATIO)) / max(1.0, tests)
        upper, lower = self._anchors
        upper_share, lower_share = self._share_from(upper), self._share_from(lower)
        if share >= upper_share:
            return self.exceeded_by(share)
        slope = (upper - lower) / math.log(lower_share / upper_share)
        return upper + slope * math.log(upper_share / share)

    @cached_property
    def _anchors(self) -> tuple[float, float]:
        """The higher and the lower of the two scores through which the tail is extended."""
        usable = min(len(self.ascending), self.total // 2 + 1)
        upper = float(self.ascending[-min(_UPPER_RANK, math.ceil(usable / 5))])
        # Coarse scores have ties, which make a score's true rank greater than the one that was asked for.
        upper_rank = round(self._share_from(upper) * self.total)
        return upper, float(self.ascending[-min(usable, _RANK_RATIO * upper_rank)])

    def _share_from(self, score: float) -> float:
        """Return the share of all the scores that reach this one."""
        return (len(self.ascending) - int(self.ascending.searchsorted(score))) / self.total


def innocent_tail(
    scores: Floats, units: Ints, total: int, mate_like: float, has_floor: bool = False
) -> UpperTail | None:
    """Return the tail of the non-mated scores without the units that stand out from it. None if too little is known.

    Errors of ground truth would stretch the tail, and so hide themselves. So every unit that has a mate-like score is
    first set aside, up to half of the units. Those that do not pass the bound of the remaining scores are put back,
    until no more are.

    Args:
        scores: Every finite non-mated score from some value upwards.
        units: The unit of each score.
        total: The number of all the non-mated scores.
        mate_like: The result of `mate_like_score`.
        has_floor: Whether the lower scores are hidden. The few above a floor may be mostly errors of ground truth, so
            they are not all put back for want of others.
    """
    if len(scores) < _FEWEST_INNOCENT:
        return None
    order = np.argsort(scores)
    scores, units = scores[order], units[order]
    highest = np.full(int(units.max()) + 1, -np.inf)
    np.maximum.at(highest, units, scores)
    # A score is set aside if the highest score of its unit is above the cut. The cut only rises.
    cut = max(math.nextafter(mate_like, -math.inf), float(np.median(highest[np.isfinite(highest)])))
    highest_of_unit = highest[units]
    ascending_highest = np.sort(highest_of_unit)
    unknown = max(0, total - len(scores))
    innocent = int(ascending_highest.searchsorted(cut, side="right"))
    while True:
        top = _top_of_innocent(scores, highest_of_unit, cut, total=innocent + unknown)
        if has_floor and not top.can_be_extended:
            return None
        cut = max(cut, top.bound(total)) if top.can_be_extended else math.inf
        more = int(ascending_highest.searchsorted(cut, side="right"))
        if more == innocent:
            return UpperTail(scores[highest_of_unit <= cut], top.total) if top.can_be_extended else None
        innocent = more


def _top_of_innocent(ascending: Floats, highest_of_unit: Floats, cut: float, total: int) -> UpperTail:
    """Return enough of the highest scores of the units that stay within the `cut` to give the bound of them all.

    The cut may rise in hundreds of small steps, and this spares each step a pass over all the scores.
    """
    end = int(ascending.searchsorted(cut, side="right"))
    depth = 2 * _UPPER_RANK * _RANK_RATIO
    while True:
        start = int(ascending.searchsorted(ascending[max(0, end - depth)]))  # Tied scores stay together.
        top = UpperTail(ascending[start:end][highest_of_unit[start:end] <= cut], total)
        if start == 0 or top.holds_both_anchors:
            return top
        depth *= 4


def majority_scores(scores: Floats, units: Ints, trials: Ints, parts: int = 2) -> Floats:
    """Return the score that over half of each unit's trials reach: its median, or the lower of the middle two.

    `scores` are the highest ones, and `trials` has each unit's number of all its trials. The result is minus infinity
    for a unit that has no more than half of them among the scores. With other `parts`, such as 4, a quarter of the
    trials takes the place of half.

    >>> majority_scores(np.array([9.0, 7.0, 8.0]), np.array([0, 0, 1]), trials=np.array([3, 2])).tolist()
    [7.0, -inf]
    """
    known = np.bincount(units, minlength=len(trials))
    has_majority = known > trials // parts
    of_those = has_majority[units]
    scores, units = scores[of_those], units[of_those]
    # One sort of integers, each of which is a unit and a rank among the scores, is far quicker than `np.lexsort`.
    by_score = np.argsort(scores)
    ranks_by_unit = np.sort(units[by_score].astype(np.int64) * len(scores) + np.arange(len(scores)))
    ends = np.cumsum(known[has_majority])
    majority = np.full(len(trials), -np.inf)
    majority[has_majority] = scores[
        by_score[ranks_by_unit[ends - 1 - trials[has_majority] // parts] % max(1, len(scores))]
    ]
    return majority


def size_classes(trials: Ints) -> Ints:
    """Return the class of each pair by its number of trials, which is at least 1. Classes are numbered from 0."""
    return np.searchsorted(_FEWEST_TRIALS_OF_CLASS, trials, side="right") - 1


def _typical_scores(scores: Floats, pairs: Ints, trials: Ints, in_class: Bools, tail: UpperTail) -> Floats:
    """Return one score for each pair, by which to compare those of a class. It is minus infinity where it is not known.

    If enough of the scores are known it is the mean, in which lower scores count as a floor. Otherwise it is the score
    that over half of the trials reach, or a smaller part if too few pairs have that many among the scores.
    """
    if tail.reaches_floor:
        floor = tail.exceeded_by(_SHARE_ABOVE_FLOOR)
        by_score = np.argsort(scores)  # Sums in this order do not depend on that of the trials.
        excess = np.bincount(pairs[by_score], (scores[by_score] - floor).clip(min=0), len(trials))
        return np.where(excess > 0, floor + excess / trials, -np.inf)
    known = np.bincount(pairs, minlength=len(trials))
    for parts in (2, 4, 8, 16):
        if np.count_nonzero(in_class & (known > trials // parts)) >= _UPPER_RANK * _RANK_RATIO:
            break
    return majority_scores(scores, pairs, trials, parts)


def _pairs_past_bound(
    scores: Floats, pairs: Ints, trials: Ints, class_sizes: Floats, tail: UpperTail, mate_like: float
) -> Bools:
    """Return which pairs of people score like one person, judging by the innocent tail.

    Over half of a pair's trials must be mate-like, and it must stand out from its class in one of two ways. Over half
    of its trials may pass the bound of single trials, which holds even if all the trials of a pair score alike. Or, in
    a large class, its typical score may pass the bound that those of the other pairs give, which allow for people who
    look alike.
    """
    majority, classes = majority_scores(scores, pairs, trials), size_classes(trials)
    # The classes share the allowance of innocents in proportion to the square roots of their sizes.
    sum_of_roots = float(np.sqrt(class_sizes).sum())

    is_suspect = majority >= mate_like
    for number in np.flatnonzero(np.bincount(classes[is_suspect])).tolist():
        in_class = classes == number
        pair_count = max(round(class_sizes[number]), int(np.count_nonzero(in_class)))
        tests = math.sqrt(pair_count) * sum_of_roots
        # The bound of single trials is cautious for a pair that has several, so there a class takes an equal share.
        equal_share = pair_count * int(np.count_nonzero(class_sizes))
        stands_out = majority > tail.bound(min(tests, equal_share) if number > 0 else tests)
        if number > 0 and pair_count >= _FEWEST_PAIRS_OF_CLASS:
            typical = _typical_scores(scores, pairs, trials, in_class, tail)
            known = typical[in_class & np.isfinite(typical)]
            of_pairs = innocent_tail(known, np.arange(len(known)), pair_count, mate_like)
            if of_pairs is not None:
                stands_out |= typical > of_pairs.bound(tests if tail.reaches_floor else _QUANTILE_CAUTION * tests)
        is_suspect[in_class] &= stands_out[in_class]
    return is_suspect


def are_past_flukes(matches: Ints) -> Bools:
    """Return which units have several mate-like trials where few have just one, given each unit's number of them.

    >>> are_past_flukes(np.array([1, 1, 1, 2, 3])).tolist()
    [False, False, False, False, True]
    """
    flukes = int(np.count_nonzero(matches == 1))
    if flukes <= _MOST_FLUKES_OF_MAJORITY:
        return matches >= 2
    return (matches >= 3) & (flukes <= _MOST_FLUKES_OF_ALL)


def _pairs_past_flukes(scores: Floats, pairs: Ints, trials: Ints, mates: MateScores) -> tuple[Bools, int | None]:
    """Return which pairs reach again and again a mate-like score that innocent pairs hardly ever reach once.

    This needs only the order of the scores. A *fluke* is the highest score of a pair that has no majority of several
    mate-like trials. Even among look-alikes, few pairs repeat a fluke. The second result is the fewest trials with
    which a pair that scores like a typical mate would be found, or None if it would not be with any.
    """
    majority = np.where(trials > 1, majority_scores(scores, pairs, trials), -np.inf)
    highest, lowest = np.full(len(trials), -np.inf), np.full(len(trials), np.inf)
    np.maximum.at(highest, pairs, scores)
    np.minimum.at(lowest, pairs, scores)
    lowest[(trials < 3) | (np.bincount(pairs, minlength=len(trials)) < trials)] = -np.inf
    is_mate_like = majority >= mates.mate_like
    flukes = np.sort(np.append(highest[~is_mate_like], np.full(_MOST_FLUKES_OF_ALL + 1, -np.inf)))[::-1]
    for_majority, for_all = flukes[_MOST_FLUKES_OF_MAJORITY], flukes[_MOST_FLUKES_OF_ALL]
    is_suspect = (is_mate_like & (majority > for_majority)) | ((lowest >= mates.mate_like) & (lowest > for_all))
    if mates.median > for_majority:
        return is_suspect, 2
    return is_suspect, 3 if mates.median > for_all else None


def suspect_pairs(
    scores: Floats, pairs: Ints, trials: Ints, class_sizes: Floats, tail: UpperTail | None, mates: MateScores
) -> Bools | None:
    """Return which pairs of people score like one person, or None if the scores could not show it of most pairs.

    A floor may leave no tail to extend, and a ceiling may lie below the bound. So censored scores are also judged by
    their order alone. So are those of a small study, whose tail is too unsure to give any but a cautious bound.

    Args:
        scores: Every finite non-mated score from some value upwards.
        pairs: The unit of each score, which is its pair.
        trials: Each of those pairs' number of all its trials.
        class_sizes: The number of pairs in the whole study, for each class of `size_classes`.
        tail: The innocent tail of single trials, if there is one.
        mates: What a mate scores.
    """
    is_suspect, can_tell = np.zeros(len(trials), bool), False
    if tail is not None:
        is_suspect = _pairs_past_bound(scores, pairs, trials, class_sizes, tail, mates.mate_like)
        can_tell = tail.bound(float(class_sizes.sum())) < mates.ceiling
    if mates.scale.is_censored or (can_tell and class_sizes.sum() < _FEWEST_PAIRS_OF_CLASS):
        is_past_flukes, fewest_trials = _pairs_past_flukes(scores, pairs, trials, mates)
        is_suspect |= is_past_flukes
        if fewest_trials is not None:
            with_enough_trials = class_sizes[_FEWEST_TRIALS_OF_CLASS.index(fewest_trials) :].sum()
            can_tell |= bool(2 * with_enough_trials >= class_sizes.sum())
    return is_suspect if can_tell or is_suspect.any() else None
