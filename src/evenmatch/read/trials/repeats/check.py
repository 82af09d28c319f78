"""The questions about a table whose rows seem to be listed again, or to be of several systems.

To compare every row with every other would take too much memory. The readers therefore draw a few of the people, and
keep the listings (see `listings.py`) of all the rows among them, so that a repeat of a kept row is kept too.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import polars as pl

from evenmatch.plan.files import Repeats
from evenmatch.questions import Answer, Question
from evenmatch.read.trials.model import ATTACK, MATED, NON_MATED
from evenmatch.read.trials.repeats.listings import EVENT, in_an_earlier_file
from evenmatch.read.trials.repeats.signs import (
    are_drawn_from_a_list,
    count_ties,
    has_copied_run,
    may_be_drawn,
    names_its_moment,
    ties_exceed_chance,
)
from evenmatch.read.trials.repeats.systems import evidence_of_systems

_KINDS = {MATED: "mated", NON_MATED: "non-mated", ATTACK: "attack"}
_ORDERED_EVENT = (*EVENT, "order")
_FEWEST_ROWS = 10
_NOTABLE_SHARE = 0.05
"""Up to this share of scattered repeats are what a protocol has that draws its pairs at random."""


@dataclass(frozen=True)
class CheckedTable:
    """A table whose rows are checked."""

    section: tuple[str, ...]
    """The section of the plan that takes the key `repeats`."""
    repeats: Repeats | None
    subject_ids: pl.Series
    """The id of each subject number."""
    sign: float = 1.0
    """-1 if the scores are distances, which the listings hold negated."""


def check_one_system(table: CheckedTable, listings: pl.DataFrame) -> None:
    """Raise a `Question` if the table seems to hold the results of several systems, unless each row is to count."""
    if table.repeats == "each":
        return
    scored = listings.filter(pl.col("score").is_finite(), pl.col("kind") != ATTACK)
    evidence = evidence_of_systems(scored.with_columns(pl.col("score") * table.sign))
    if evidence is None:
        return
    deed = "give each its own file, and its own section under [systems]"
    answers = [
        Answer("they are the results of different systems or versions", deed=deed),
        Answer("they are one system's scores, written in two ways", deed="convert them to one scale and direction"),
        Answer("every row is a trial of this one system", table.section, {"repeats": "each"}),
    ]
    raise Question(f"{evidence} They would be pooled as one system.", answers)


def check_repeats(table: CheckedTable, listings: pl.DataFrame) -> None:
    """Raise a `Question` if some rows seem to be listed again, and the plan does not say how to count them.

    The two orders of a pair are two trials here.
    """
    if table.repeats is not None or listings.is_empty():
        return
    if not count_ties(listings) and not listings["to_second"].any():
        return
    listings = _with_orders_of_mated(listings)
    is_timed = names_its_moment(listings)
    is_untimed = not listings.select(is_timed.any()).item()
    is_repeat = pl.lit(~listings[[*_ORDERED_EVENT, "result"]].hash_rows().is_first_distinct())
    is_timed_twice = pl.lit(False) if is_untimed else is_timed & in_an_earlier_file(_ORDERED_EVENT)
    if not listings.select((is_repeat | is_timed_twice).any()).item():
        return
    # Two cameras may see one person in the same second now and then, so a few events that differ prove nothing.
    timed_twice = listings.filter(is_timed_twice & (is_repeat | (is_timed_twice.sum() >= _FEWEST_ROWS)))
    doubtful = listings
    if is_untimed and are_drawn_from_a_list(listings, _ORDERED_EVENT):
        doubtful = listings.clear()
    elif is_untimed and may_be_drawn(listings, _ORDERED_EVENT):
        doubtful = listings.filter(pl.col("kind") != MATED)
    kinds = doubtful.partition_by("kind")
    if len(timed_twice) or any(map(_has_repeats, kinds)) or has_copied_run(listings, _ORDERED_EVENT):
        repeats = listings.with_columns(first_file=pl.first("file").over(EVENT)).filter(is_repeat | is_timed_twice)
        raise _question(table, repeats, len(listings))


def repeat_warnings(table: CheckedTable, listings: pl.DataFrame) -> Iterator[str]:
    """Yield a warning for each kind of trial of which many are listed in both orders with one result."""
    if table.repeats == "once":
        return
    for kind, share in mirrored_shares(listings).items():
        if share >= 2 * _NOTABLE_SHARE:
            how_many = "All" if share == 1 else f"About {share:.0%}"
            yield (
                f"{how_many} of the {_KINDS[kind]} trials that were checked are listed twice, in both orders, with the "
                "same people and the same score. Each row was counted, so the counts are larger than the number of "
                "distinct comparisons. The intervals allow for that. To count each comparison once, "
                f'set {".".join(table.section)}.repeats = "once".'
            )


def drawn_repeats_note(table: CheckedTable, listings: pl.DataFrame) -> str | None:
    """Return a note if some comparisons of two named samples are listed again, as a protocol may do, or None."""
    if table.repeats is not None or listings["probe_sample"].has_nulls() or listings["score"].n_unique() < _FEWEST_ROWS:
        return None
    share = count_ties(listings, _ORDERED_EVENT) / len(listings)
    if share < _NOTABLE_SHARE / 5:
        return None
    return (
        f"About {share:.0%} of the trials that were checked repeat the samples and the score of another, as where "
        f"pairs are drawn at random. Each row was counted. To count each once, set {'.'.join(table.section)}.repeats "
        '= "once".'
    )


def mirrored_shares(listings: pl.DataFrame) -> dict[int, float]:
    """Return the shares of the mated and of the non-mated rows that are listed in both orders with one result."""
    rows_of_kind = np.bincount(listings["kind"].to_numpy(), minlength=ATTACK)[:ATTACK]
    if count_ties(listings) < _NOTABLE_SHARE * rows_of_kind.min():  # Most tables have too few ties to look further.
        return {MATED: 0.0, NON_MATED: 0.0}
    listings = _with_orders_of_mated(listings)
    return {kind: _mirrored_share(listings.filter(kind=kind)) for kind in (MATED, NON_MATED)}


def _has_repeats(listings: pl.DataFrame) -> bool:
    """Return whether the ties among rows of one kind are too many to be chance, or a protocol's own."""
    is_timed = listings.select(names_its_moment(listings).all()).item()
    is_identified = is_timed or not listings["probe_sample"].has_nulls()
    if not is_timed and count_ties(listings, _ORDERED_EVENT) < _NOTABLE_SHARE * len(listings):
        return False
    counts = listings.group_by(*_ORDERED_EVENT, "result").len()["len"]
    all_are_repeated = len(counts) >= _FEWEST_ROWS and (counts > 1).all() and counts.n_unique() == 1
    return (is_identified and all_are_repeated) or ties_exceed_chance(listings, _ORDERED_EVENT)


def _mirrored_share(listings: pl.DataFrame) -> float:
    """Return the share of some rows that are listed in both orders with one result, or 0 if chance explains them."""
    if count_ties(listings) < _NOTABLE_SHARE * len(listings):
        return 0.0
    entries = listings.group_by(*EVENT, "result").agg(balance=pl.sum("order"))
    if len(entries) < _FEWEST_ROWS or (listings["order"] == 0).all():
        return 0.0
    if (entries["balance"] != 0).any() and not ties_exceed_chance(listings):
        return 0.0
    unmatched = entries.select(pl.col("balance").abs().sum()).item()
    return float(1 - unmatched / len(listings))


def _with_orders_of_mated(listings: pl.DataFrame) -> pl.DataFrame:
    """Return the listings, with alike mated rows given the two orders in turn if the non-mated ones come in both.

    Without sample ids, the two orders of a mated pair look the same.
    """
    if _mirrored_share(listings.filter(kind=NON_MATED)) < 0.5:
        return listings
    in_turn = 1 - 2 * (pl.int_range(pl.len()).over(*EVENT, "result") % 2)
    return listings.with_columns(order=pl.when(pl.col("order") == 0).then(in_turn).otherwise("order"))


def _question(table: CheckedTable, repeats: pl.DataFrame, checked: int) -> Question:
    """Return the question about these repeats, which were found among so many rows."""
    between_files = repeats.filter(pl.col("file") != pl.col("first_file"))
    example = (between_files if 4 * len(between_files) >= len(repeats) else repeats).row(0, named=True)
    alike = "people" if example["probe_sample"] is None else "samples"
    if example["time"]:
        alike += ", time" if example["to_second"] else ", date"
    where = "earlier in that file" if example["file"] == example["first_file"] else f"in {example['first_file']}"
    problem = (
        f"{example['file']}: {len(repeats):,} of the {checked:,} rows that were checked repeat an earlier row in its "
        f"{alike} and result, more than chance explains. For example, a row of subject "
        f"{table.subject_ids[example['probe']]!r} is also {where}."
    )
    answers = [
        Answer("such rows are one trial that was listed again", table.section, {"repeats": "once"}),
        Answer("each row is a trial of its own", table.section, {"repeats": "each"}),
    ]
    return Question(problem, answers)
