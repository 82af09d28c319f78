"""Merging the rows that a log has for the steps of one attempt: acquisition, the liveness check and the comparison.

A `verify` row tells of all three steps, and a row of `acquire` or `liveness` of one. Rows of one transaction are merged
by their attempt numbers. Where there are none, or each stage counts its own, they are merged in order: the second
liveness check is that of the second sample that was acquired.

The frames have the columns that `order.with_order` gives. In a merged frame, `outcome` is an `Outcome`, or `BLANK` for
an attempt that passed every step which the log records. Three columns are added:

- `not_acquired` and `not_live` say whether that step failed, and are null if the log has no result of it.
- `live_row` is the log's row of the liveness check. `row` is that of the attempt's first step, and `last_row` that of
  its last.
"""

import numpy as np
import polars as pl

from evenmatch._arrays import Ints
from evenmatch.catalogue.outcomes import Outcome
from evenmatch.read.transactions.order import GAVE_UP, counts_within_runs, starts_of_runs
from evenmatch.read.transactions.roll_up import rule_of
from evenmatch.read.transactions.rows import TRANSACTION_KEY, LogCells
from evenmatch.read.transactions.words import ACQUIRE, BLANK, LIVENESS, VERIFY

_ROWS_MERGED_AT_ONCE = 1_000_000
"""Merging takes several times the memory of its rows, so a long log is merged for a share of its people at a time."""


def merge_steps(log: LogCells, rows: pl.DataFrame, ranks: Ints) -> pl.DataFrame:
    """Return a row for each attempt. `ranks` has a number for each row of the log, which breaks ties in the order."""
    stages = np.flatnonzero(np.bincount(rows["stage"].to_numpy()))
    if len(stages) <= 1:
        return _with_results_of_steps(rows)
    share_count = len(rows) // _ROWS_MERGED_AT_ONCE + 1
    shares = rows["subject"] % share_count
    return pl.concat(_merge_stages(log, rows.filter(shares == share), stages, ranks) for share in range(share_count))


def _merge_stages(log: LogCells, rows: pl.DataFrame, stages: Ints, ranks: Ints) -> pl.DataFrame:
    """Return a row for each attempt of some people. `stages` are those that the whole log has, in order."""
    rows = _with_results_of_steps(rows)
    # A later step without a result may never have been reached. Like a repeat, it is no further attempt.
    lacks_result = (pl.col("stage") != int(stages[0])) & (pl.col("outcome") == BLANK) & pl.col("not_live").is_null()
    rows = rows.with_columns(repeat=pl.col("repeat") | lacks_result)
    stands_alone = GAVE_UP | pl.col("repeat")
    attempts = rows.filter(~stands_alone, stage=int(stages[0]))
    for stage in stages[1:].tolist():
        attempts = _merged(log, attempts, rows.filter(~stands_alone, stage=stage), ranks, stages[stages < stage])
    return pl.concat([attempts, rows.filter(stands_alone)])


def _with_results_of_steps(rows: pl.DataFrame) -> pl.DataFrame:
    """Return the rows in the form of merged attempts, each with what it alone tells."""
    stage, outcome = pl.col("stage"), pl.col("outcome")
    has_result = (outcome != BLANK) & ~GAVE_UP & ~pl.col("repeat")
    failed = outcome != Outcome.MATCH
    was_checked = outcome.is_in([Outcome.NOT_LIVE, Outcome.NON_MATCH, Outcome.MATCH])
    not_acquired = pl.when(stage == ACQUIRE).then(failed).when(stage == VERIFY).then(outcome == Outcome.NOT_ACQUIRED)
    not_live = (
        pl.when(stage == LIVENESS).then(failed).when((stage == VERIFY) & was_checked).then(outcome == Outcome.NOT_LIVE)
    )
    failure_of_stage = pl.when(stage == ACQUIRE).then(int(Outcome.NOT_ACQUIRED)).otherwise(int(Outcome.NOT_LIVE))
    ending = pl.when((stage == VERIFY) | ~has_result).then(outcome).when(failed).then(failure_of_stage).otherwise(BLANK)
    return rows.with_columns(
        not_acquired=pl.when(has_result).then(not_acquired),
        not_live=pl.when(has_result).then(not_live),
        outcome=ending.cast(pl.Int8),
        live_row="row",
        last_row="row",
    )


def _merged(
    log: LogCells, earlier: pl.DataFrame, later: pl.DataFrame, ranks: Ints, earlier_stages: Ints
) -> pl.DataFrame:
    """Return the attempts that the rows of some earlier steps and those of one later stage make together."""
    # `lost_at` says where a row puts the end of its attempt, if within the earlier steps. Only rows that agree merge.
    earlier_failures = [Outcome.NOT_ACQUIRED]
    if LIVENESS in earlier_stages:
        earlier_failures.append(Outcome.NOT_LIVE)
    lost_at = pl.when(pl.col("outcome").is_in(earlier_failures)).then("outcome").otherwise(BLANK)
    rows = pl.concat([earlier.with_columns(is_later=False), later.with_columns(is_later=True)])
    keys = rows.select(*TRANSACTION_KEY, "attempt", "order", "is_later", "row", lost_at=lost_at)
    keys = keys.with_columns(rank=ranks[keys["row"].to_numpy()], outcome=rows["outcome"]).with_row_index("position")
    keys = keys.sort(*TRANSACTION_KEY, "order", "is_later", "rank", "outcome")
    first, second = _pairs(log, keys)

    unpaired = np.ones(len(rows), np.bool_)
    unpaired[first] = unpaired[second] = False
    pairs, second_steps = rows[first], rows[second]
    pairs = pairs.with_columns(
        outcome=pl.when(second_steps["outcome"] != BLANK).then(second_steps["outcome"]).otherwise("outcome"),
        not_acquired=pl.col("not_acquired").fill_null(second_steps["not_acquired"]),
        not_live=pl.col("not_live").fill_null(second_steps["not_live"]),
        live_row=pl.when(pl.col("not_live").is_null()).then(second_steps["live_row"]).otherwise("live_row"),
        last_row=second_steps["row"],
    )
    return pl.concat([pairs, rows.filter(unpaired)]).drop("is_later")


def _pairs(log: LogCells, keys: pl.DataFrame) -> tuple[Ints, Ints]:
    """Return the `position` of each earlier row that merges with a later one, and that of the later one.

    `keys` is sorted by transaction and by attempt, with an attempt's earlier row first.
    """
    starts = starts_of_runs(keys, TRANSACTION_KEY)
    transaction = np.cumsum(starts, dtype=np.int32) - 1
    is_later, lost_at = keys["is_later"].to_numpy(), keys["lost_at"].to_numpy()
    is_numbered = keys["attempt"].is_not_null().to_numpy()
    shares_number = is_numbered & ~starts_of_runs(keys, (*TRANSACTION_KEY, "attempt"))
    follows_own_step = shares_number & is_later & ~np.roll(is_later, 1)
    disagrees = follows_own_step & (lost_at != np.roll(lost_at, 1))

    is_in_order = np.zeros(len(keys), np.bool_)
    is_in_order[transaction[~is_numbered | disagrees | (shares_number & ~follows_own_step)]] = True
    is_in_order = is_in_order[transaction]
    second = np.flatnonzero(follows_own_step & ~is_in_order)
    firsts, seconds = [second - 1], [second]
    for ending in np.unique(lost_at[is_in_order]):
        turns = []
        for is_side in (~is_later, is_later):
            counted = is_in_order & is_side & (lost_at == ending)
            turn = counts_within_runs(starts, counted)[counted]
            turns.append((transaction[counted].astype(np.int64) * len(keys) + turn, np.flatnonzero(counted)))
        (earlier_turns, earlier_rows), (later_turns, later_rows) = turns
        _, of_earlier, of_later = np.intersect1d(earlier_turns, later_turns, assume_unique=True, return_indices=True)
        firsts.append(earlier_rows[of_earlier])
        seconds.append(later_rows[of_later])
    first, second = np.concatenate(firsts), np.concatenate(seconds)

    # Two rows with one number disagree for certain only if they are known to be of one transaction, in which the
    # numbers do not repeat and a later row is left over.
    is_left_over = is_later.copy()
    is_left_over[second] = False
    is_certain = ~np.isin(transaction, transaction[shares_number & ~follows_own_step])
    if rule_of(log.spec, has_verify_rows=False) is None:
        is_certain &= keys["id"].is_not_null().to_numpy()
    clashes = np.flatnonzero(disagrees & is_certain & np.isin(transaction, transaction[is_left_over]))
    if len(clashes):
        clash = int(clashes[keys["row"].to_numpy()[clashes].argmin()])
        ending = int(lost_at[clash - 1])
        verdict = "passed" if ending == BLANK else f"ended as {Outcome(ending).word}"
        raise log.error(
            keys["row"][clash],
            f"this attempt has two outcomes: this row disagrees with an earlier step, in which it {verdict} "
            f"({log.batch.place(keys['row'][clash - 1])}).",
            "Remove the row of a step that the attempt never reached, or correct its number.",
        )
    positions = keys["position"].to_numpy()
    return positions[first], positions[second]
