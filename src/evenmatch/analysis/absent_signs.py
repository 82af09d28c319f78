"""The signs that a list of 1:1 scores holds only its matches, as functions of the scores alone.

Fingerprint matchers and cloud services often write a score only if it reaches some *cut*, and leave the other pairs out
or blank. Counted as it stands, such a list has too low an FNMR and far too high an FMR.

Scores are on the scale where higher is more alike, and every array of them is ascending. Scores *start abruptly* if
they are as dense at their lowest as a little above it, where a whole distribution thins out into a tail. A *natural
bound* is a value such as 0 that no score can pass, and at which scores start abruptly without any cut.

The constants were set by simulating lists of both kinds. docs/decisions.md gives the rates of error.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import numpy as np

from evenmatch._arrays import Floats, Ints
from evenmatch.tally.sanity import ScoreCheck

Sign = Literal["blank_impostors", "all_match", "impostor_tail", "few_impostors", "mated_cut", "hard_impostors"]
"""With `hard_impostors` the non-mated scores are cut off too, but the list lacks no mated pair of its samples."""

_FEWEST_ROWS = 30
"""A list with fewer rows says too little of its own shape to be questioned."""
_FEWEST_VALUES = 5
"""Scores with fewer distinct values have no shape."""
_CLEARLY_ABRUPT = 3.0
"""The value of `abruptness` from which scores count as cut off without other evidence."""
_HIGH_FMR = 0.2
"""Nobody runs a system at which this share of impostors match."""
_LOW_FMR = 0.05
"""Up to this share of impostors who were chosen to be hard may well match."""
_UPPER_BOUNDS_OF_DISTANCES = (1.0, 2.0, 100.0)


@dataclass(frozen=True)
class ListSummary:
    """What one reading of a system's trials shows of them."""

    sums: ScoreCheck
    threshold: float | None
    """The plan's loosest threshold. None if it is to be found for a target."""
    self_comparisons: int
    """The rows that compare a sample with itself, which show that all samples were run against each other."""
    mated_are_apart: bool
    """Whether the mated trials come from another table than the impostors, and so need not share their cut."""


@dataclass(frozen=True)
class ListDetail:
    """What takes longer to learn of a list, and is asked for only if its summary leaves room for a cut."""

    mated: Floats
    non_mated: Floats
    """A fair sample of the scores of each class, or all of them."""
    share_of_pairs: float | None
    """The share of all pairs of the listed samples that have a score. None if the list names no samples."""
    share_of_mated_pairs: float | None
    """The same for mated pairs. None too unless samples are on both sides, so that all their pairs are possible, and
    a lost pair would show."""


def sign_of_cut(summary: ListSummary, read_detail: Callable[[], ListDetail]) -> Sign | None:
    """Return the sign that the scores are cut off, or None if there is none. Blanks are left to `has_blank_impostors`.

    An ordinary list is told from its summary alone, so that `read_detail` is not called for it.
    """
    if not _may_be_cut(summary):
        return None
    detail = read_detail()
    if (detail.share_of_pairs or 0) > 0.9:
        return None
    every_score = np.sort(np.concatenate((detail.mated, detail.non_mated)))
    if not len(every_score) or (_piles_up(every_score) and every_score[0] < every_score[-1]):
        return None
    if not len(detail.non_mated):
        return "mated_cut" if _mated_are_cut(summary, detail) else None
    if _all_match(summary, detail, every_score):
        return "all_match"
    has_few = _has_few_impostors(summary, detail, every_score)
    if not has_few and not (_is_upper_tail(summary, detail) and _is_cut_and_not_chosen(summary, detail)):
        return None
    lost_no_mated_pair = detail.share_of_mated_pairs == 1 and not summary.self_comparisons
    if lost_no_mated_pair and _listed_fmr(summary, detail.non_mated) < 0.5:
        return "hard_impostors"
    return "few_impostors" if has_few else "impostor_tail"


def has_blank_impostors(sums: ScoreCheck, threshold: float | None) -> bool:
    """Return whether a score is blank because the pair is unlike, and not because a comparison failed at random.

    Real failures strike mated and non-mated pairs about equally. If many more non-mated ones are blank, and the other
    non-mated scores lean towards their lowest as the upper part of a distribution does, the blanks are the low scores.
    """
    mated, non_mated = sums.mated, sums.non_mated
    mated_rows, non_mated_rows = mated.scored + mated.failed, non_mated.scored + non_mated.failed
    blanks = non_mated.failed - non_mated.explained
    if mated_rows + non_mated_rows < _FEWEST_ROWS or blanks < 10 or sums.lowest == math.inf:
        return False
    blank_share = blanks / non_mated_rows
    only_matches_are_scored = threshold is not None and non_mated.lowest >= threshold
    if only_matches_are_scored and blank_share > 0.5:
        return True
    if not mated_rows:
        return blank_share > 0.8
    excess = blank_share - mated.failed / mated_rows
    pooled = (mated.failed + non_mated.failed) / (mated_rows + non_mated_rows)
    standard_error = math.sqrt(pooled * (1 - pooled) * (1 / mated_rows + 1 / non_mated_rows))
    if excess < max(0.2, 4 * standard_error):
        return False
    if non_mated.scored < 20:
        return True
    # The mean of half a bell curve is 1.3 standard deviations above its edge, and that of evenly spread scores 1.7.
    leans = non_mated.mean - non_mated.lowest <= (1.4 + 2 / math.sqrt(non_mated.scored)) * non_mated.sd
    return leans and (blank_share > 0.5 or only_matches_are_scored)


def is_looser_than_cut(threshold: float, scores: Floats) -> bool:
    """Return whether the scores seem to end at a cut that is stricter than the threshold."""
    return not _starts_at(scores, threshold, gaps=5) and abruptness(scores) > -_CLEARLY_ABRUPT / 2


def abruptness(scores: Floats) -> float:
    """Return the log of how much likelier the lowest scores are if they were cut off than if they are a tail.

    Above a cut, the gaps between neighbouring scores all have one mean. In a tail, the gap above the i-th lowest score
    has a mean in proportion to 1 / i. Both kinds of gap are exponential. The result is 0 if nothing can be told.
    """
    count = min(40, len(scores) // 3)
    if count < 4 or _distinct_count(scores) < _FEWEST_VALUES:
        return 0.0
    gaps = np.diff(_untied(scores)[: count + 1])
    ranks = np.arange(1, count + 1)
    if not gaps.any():
        return 0.0
    return float(count * np.log((ranks * gaps).mean() / gaps.mean()) - np.log(ranks).sum())


def _may_be_cut(summary: ListSummary) -> bool:
    """Return whether the sums of the scores leave room for a cut."""
    sums, threshold = summary.sums, summary.threshold
    mated, non_mated = sums.mated, sums.non_mated
    if mated.scored + non_mated.scored < _FEWEST_ROWS:
        return False
    if non_mated.decided or (mated.decided and not summary.mated_are_apart):
        return False  # A list that has non-matches without scores is whole.
    if not non_mated.scored:
        if summary.mated_are_apart:
            return False
        every_trial_matches = threshold is not None and mated.lowest >= threshold
        return every_trial_matches or summary.self_comparisons > 0
    if threshold is not None and non_mated.lowest >= threshold:
        return True
    # The lowest score of a bell curve is further from the mean than this.
    return non_mated.mean - non_mated.lowest <= 2 * non_mated.sd


def _all_match(summary: ListSummary, detail: ListDetail, every_score: Floats) -> bool:
    """Return whether every listed pair matches, impostors too, for another reason than a threshold that is far off."""
    threshold = summary.threshold
    scores = detail.non_mated if summary.mated_are_apart else every_score
    if threshold is None or scores[0] < threshold:
        return False
    if scores[0] == scores[-1]:
        return bool(scores[0] in (threshold, 1))  # The score only marks a match.
    if _is_from_all_pairs(summary, detail):
        return True
    if _are_scarce(summary):
        return abruptness(detail.non_mated) > -_CLEARLY_ABRUPT
    return _starts_at(scores, threshold) and abruptness(scores) > -_CLEARLY_ABRUPT


def _are_scarce(summary: ListSummary) -> bool:
    """Return whether there are under half as many non-mated scores as mated ones, which few tests would choose."""
    return summary.sums.non_mated.scored < summary.sums.mated.scored / 2


def _listed_fmr(summary: ListSummary, non_mated: Floats) -> float:
    """Return the share of the non-mated scores that match, or 0 if the threshold is yet to be found."""
    return 0.0 if summary.threshold is None else float(np.mean(non_mated >= summary.threshold))


def _lacks_some_mated_pairs(detail: ListDetail) -> bool:
    """Return whether most pairs of each person's samples are listed, but not all, as no design would choose."""
    return detail.share_of_mated_pairs is not None and 0.5 < detail.share_of_mated_pairs < 1


def _is_from_all_pairs(summary: ListSummary, detail: ListDetail) -> bool:
    """Return whether the rows look like what is left of a run of all samples against each other."""
    return summary.self_comparisons > 0 or _lacks_some_mated_pairs(detail)


def _has_few_impostors(summary: ListSummary, detail: ListDetail, every_score: Floats) -> bool:
    """Return whether a few impostors, many of whom match, lie just above a cut at which the mated scores start too."""
    non_mated = detail.non_mated
    names_samples = detail.share_of_pairs is not None
    if not names_samples or not _are_scarce(summary) or len(non_mated) > 100:
        return False
    looks_unusable = _listed_fmr(summary, non_mated) >= 2 * _HIGH_FMR or _is_from_all_pairs(summary, detail)
    if not looks_unusable or _has_gap(every_score[: len(every_score) // 2]):
        return False
    mated_among_them = np.searchsorted(detail.mated, non_mated[-1])
    if mated_among_them < 2 or detail.mated[0] > np.median(non_mated):
        return False
    return abruptness(every_score) > _CLEARLY_ABRUPT


def _is_upper_tail(summary: ListSummary, detail: ListDetail) -> bool:
    """Return whether the non-mated scores are densest at their very lowest, and no mated score is well below them."""
    non_mated = detail.non_mated
    if len(non_mated) < 20 or _distinct_count(non_mated) < _FEWEST_VALUES or _piles_up(non_mated):
        return False
    bulk = _bulk(non_mated)
    lowest, width = bulk[0], bulk[-1] - bulk[0]
    if _has_gap(bulk):
        return False
    if len(detail.mated) and not _starts_at(non_mated, float(detail.mated[0])):
        return False

    places = (bulk - lowest) / width
    first, second = np.histogram(places, [0, 0.05, 0.1])[0]
    thins_out_downwards = second - first > 2.5 * math.sqrt(first + second)
    if thins_out_downwards or abruptness(non_mated) < -1.5:
        return False
    # This is how many standard errors the scores lie lower than evenly spread ones would.
    lean = (0.5 - places[1:-1].mean()) * math.sqrt(12 * (len(places) - 2))
    if places.mean() > 0.47:
        return False
    if _is_from_all_pairs(summary, detail):
        return bool(lean > 1.5)
    has_long_tail = non_mated[-1] - bulk[-1] > width
    fmr_is_high = _listed_fmr(summary, non_mated) >= _HIGH_FMR
    return bool(has_long_tail and lean > (2.5 if fmr_is_high else 3.5))


def _is_cut_and_not_chosen(summary: ListSummary, detail: ListDetail) -> bool:
    """Return whether anything but their own shape shows that the non-mated scores were cut off.

    Hard impostors that were chosen, and scores at a natural bound, have that shape too. An edge at a round number is
    likely to be such a bound, so it takes more to outweigh it.
    """
    fmr = _listed_fmr(summary, detail.non_mated)
    if summary.self_comparisons or fmr >= _HIGH_FMR:
        return True
    bulk = _bulk(detail.non_mated)
    edge, width = bulk[0], bulk[-1] - bulk[0]
    at_edge, further_up = np.diff(np.searchsorted(detail.mated, [-np.inf, edge + width, edge + 2 * width]))
    mated_reach_edge = bool(at_edge >= max(3, len(detail.mated) / 250))
    is_round = 0 <= edge < width / 4 or any(0 <= edge + bound < width / 20 for bound in _UPPER_BOUNDS_OF_DISTANCES)
    if not is_round:
        return mated_reach_edge or fmr > _LOW_FMR or _lacks_some_mated_pairs(detail)
    # Poor samples also bring mated scores down to a bound, but those do not grow denser above it.
    grow_denser = further_up - at_edge > 2 * math.sqrt(further_up + at_edge)
    cuts_through_mated = bool(grow_denser) and abruptness(detail.mated) > _CLEARLY_ABRUPT
    return mated_reach_edge and (cuts_through_mated or _lacks_some_mated_pairs(detail))


def _bulk(non_mated: Floats) -> Floats:
    """Return the scores without their highest fifth, where a few mislabelled pairs would make any look skewed."""
    return _untied(non_mated)[: len(non_mated) * 4 // 5]


def _mated_are_cut(summary: ListSummary, detail: ListDetail) -> bool:
    """Return whether a list without impostors has lost its low mated scores."""
    mated, threshold = detail.mated, summary.threshold
    if _distinct_count(mated) < _FEWEST_VALUES:
        return False
    share = detail.share_of_mated_pairs
    lacks_pairs = summary.sums.mated.failed > 0 or _lacks_some_mated_pairs(detail)
    if threshold is not None and mated[0] >= threshold and _starts_at(mated, threshold):
        # Of many scores that come right down to the threshold, some would cross it.
        needed = _CLEARLY_ABRUPT / 2 if len(mated) >= 100 else 2 * _CLEARLY_ABRUPT
        return abruptness(mated) > (0 if lacks_pairs else needed)
    return summary.self_comparisons > 0 and share is not None and share < 1 and abruptness(mated) > 0


def _starts_at(scores: Floats, value: float, gaps: int = 8) -> bool:
    """Return whether the lowest score is below the value, or within so many of the usual gaps between low scores."""
    lowest = _untied(scores)[:21]
    mean_gap = (lowest[-1] - lowest[0]) / max(1, len(lowest) - 1)
    step = _rounding_step(scores)
    return bool(scores[0] - value <= max(gaps * mean_gap, 0.99 * step))


def _piles_up(scores: Floats) -> bool:
    """Return whether the lowest score is far more common than the next, as where a matcher has a floor."""
    _, counts = _runs(scores)
    lowest, second, third = np.append(counts, [0, 0])[:3]
    # Coarsely rounded scores in a tail fall off by about the same factor from each value to the next.
    expected = second * min(4.0, max(1.0, second / max(1, third)))
    return bool(lowest > 1.25 * expected + 3 * math.sqrt(lowest + expected))


def _has_gap(scores: Floats) -> bool:
    """Return whether the scores fall into clumps, with a quarter of their range empty in one stretch."""
    return bool(np.diff(scores).max() > (scores[-1] - scores[0]) / 4)


def _runs(scores: Floats) -> tuple[Ints, Ints]:
    """Return where each run of equal scores starts, and its length. Unlike `np.unique`, this does not sort again."""
    is_first = np.ones(len(scores), np.bool_)
    is_first[1:] = scores[1:] != scores[:-1]
    starts = np.flatnonzero(is_first)
    return starts, np.diff(starts, append=len(scores))


def _distinct_count(scores: Floats) -> int:
    """Return how many different values some scores have."""
    starts, _ = _runs(scores)
    return len(starts)


def _rounding_step(scores: Floats) -> float:
    """Return the smallest difference between distinct scores, or 0 if all are equal."""
    starts, _ = _runs(scores)
    steps = np.diff(scores[starts])
    return float(steps.min()) if len(steps) else 0.0


def _untied(scores: Floats) -> Floats:
    """Return rounded scores with each run of equal ones spread evenly over the step to the next possible score."""
    starts, counts = _runs(scores)
    place_in_run = np.arange(len(scores)) - starts.repeat(counts)
    spread: Floats = scores + _rounding_step(scores) * place_in_run / counts.repeat(counts)
    return spread
