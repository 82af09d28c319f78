"""Noticing that transactions were run at another threshold than the plan's.

A transaction ends at its first match, so its attempts depend on the threshold that was in use. They cannot show what
another threshold would have given. `frames` describes the columns, among them the `margin` of a score over its
threshold.
"""

from collections.abc import Iterator

import polars as pl

from evenmatch.analysis.attempts.frames import IS_DECIDED, IS_MATCH
from evenmatch.result.study import NoteRow

_MOST_CHANCE = 0.001
"""Transactions that end early are put down to people giving up, unless chance would line them up this rarely."""
_REMEDY = "No limit on FRR, GFRR or FAR can pass. Give the threshold that was run as threshold.value."


def threshold_notes(system: str, attempts: pl.DataFrame, is_for_target: bool) -> Iterator[NoteRow]:
    """Yield a warning if the attempts do not fit the plan's threshold. That `is_for_target` if it is set for an FMR.

    The warning has the code `other_threshold`, unless only a few stray outcomes disagree with their scores.
    """
    is_first = pl.col("is_last").shift(fill_value=True)
    decided = attempts.select("outcome", "stated", "margin", "is_last", is_first=is_first).filter(IS_DECIDED)
    stated = decided.filter("stated").drop_nulls("margin")
    # A positive `excess` is how far a score lies on the wrong side of the threshold for its outcome.
    excess = pl.when(IS_MATCH).then(-pl.col("margin")).otherwise("margin")
    disagreeing = stated.filter(excess > 0)

    reason = None
    if _disagree_throughout(stated, disagreeing):
        reason = (
            f"{len(disagreeing):,} of {len(stated):,} recorded results disagree with their scores at the plan’s "
            "threshold. The rates of attempts and transactions are as recorded, and FNMR and FMR are at the plan’s "
            "threshold."
        )
    elif is_for_target and decided["stated"].any() and stated.is_empty():
        reason = "the plan’s was found for a target FMR, and the recorded results have no scores to judge at it."
    elif ended_early := _ended_below_threshold(decided):
        reason = (
            f"{ended_early:,} of them end after one attempt, on a score that the plan’s threshold rejects and that is "
            "higher than any after which a person tried again. The further attempts that they would have needed were "
            "never made, so FRR is too high and FAR too low."
        )
    if reason:
        text = f"The transactions were run at another threshold than the plan’s: {reason} {_REMEDY}"
        yield NoteRow(system=system, code="other_threshold", text=text)
    elif len(disagreeing):
        text = (
            f"Some recorded results disagree with their scores at the threshold: {len(disagreeing):,} of "
            f"{len(stated):,}. The rates of attempts and transactions follow the results, and FNMR and FMR the scores."
        )
        yield NoteRow(system=system, text=text)


def _disagree_throughout(stated: pl.DataFrame, disagreeing: pl.DataFrame) -> bool:
    """Return whether at least half of the results disagree with their scores, in some stretch next to the threshold.

    The stretch runs to the median of the disagreeing scores on that side. A stray result has many agreeing ones there.
    """
    for side in (pl.col("margin"), -pl.col("margin")):
        distances = disagreeing.select(side).to_series()
        distances = distances.filter(distances > 0).sort()
        if len(distances):
            reach = distances[len(distances) // 2]
            in_stretch = stated.select(((side > 0) & (side <= reach)).sum()).item()
            if 2 * (distances <= reach).sum() >= in_stretch:
                return True
    return False


def _ended_below_threshold(decided: pl.DataFrame) -> int:
    """Return how many transactions were evidently accepted at a score that the plan's threshold rejects.

    Such a transaction has one attempt, whose rejected score is higher than any that was followed by another attempt.
    People who merely give up would do so on scores like those that others retried.
    """
    retried = decided.filter(~pl.col("is_last"))["margin"].drop_nulls()
    ended = decided.filter("is_first", "is_last", pl.col("margin") < 0)["margin"]
    if retried.is_empty() or ended.is_empty():
        return 0
    above = int((ended > retried.max()).sum())
    chance = (len(ended) / (len(ended) + len(retried))) ** above
    return above if chance < _MOST_CHANCE else 0
