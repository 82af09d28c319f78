"""Rolling a log's attempts up into transactions of enrolment and of acquisition, by the plan's `roll_up` rule.

A transaction is one person's try at one stage, and may take several attempts. The `rule` says whether it succeeds if
"any" of its attempts does, if "all" do, or as its "first" or "last" did. Without a rule, each attempt is a transaction.

The frames have the columns that `order.with_order` gives. `spec` is the log's section of the user's plan.
"""

from typing import Literal

import numpy as np
import polars as pl

from evenmatch._arrays import Bools, Ints
from evenmatch.plan.files import Transactions
from evenmatch.read.transactions.order import GAVE_UP, counts_within_runs, starts_of_runs
from evenmatch.read.transactions.rows import TRANSACTION_KEY, RowTimes

RollUpRule = Literal["any", "all", "first", "last"]

_SECOND_DECIMALS = 6
"""Durations are kept to the microsecond, so that equal ones stay equal however they were added up."""


def rule_of(spec: Transactions, has_verify_rows: bool) -> RollUpRule | None:
    """Return the plan's rule. It is "any" by default if the log has `verify` rows or the plan speaks of attempts."""
    if spec.roll_up == "none":
        return None
    names_columns = any(getattr(spec, key) for key in spec.model_fields_set & {"transaction", "attempt"})
    if spec.roll_up is None and (has_verify_rows or names_columns or spec.max_attempts):
        return "any"
    return spec.roll_up


def in_order(attempts: pl.DataFrame, times: RowTimes, ranks: Ints) -> pl.DataFrame:
    """Return the attempts sorted by transaction and then in their order, whatever the order of the log's rows.

    `ranks` has a number for each row of the log, which orders the attempts that are otherwise tied.
    """
    if attempts.is_empty():
        return attempts
    keys = attempts.select(*TRANSACTION_KEY, "order", "repeat", gave_up=GAVE_UP)
    by = [*TRANSACTION_KEY, "gave_up", "order", "repeat"]
    if attempts.select((pl.col("order").is_null() & ~GAVE_UP).any()).item() or attempts["id"].has_nulls():
        rows = attempts["row"].to_numpy()
        keys = keys.with_columns(attempts["outcome"], seconds=times.seconds(rows), rank=ranks[rows])
        by += ["seconds", "rank", "outcome"]
    # Sorting is slow, so it leaves out the columns that cannot change the order.
    by = [name for name in by if name == "subject" or keys[name].ne_missing(keys[name][:1]).any()]
    if "reference" in by and keys["reference"].equals(keys["subject"]):
        by.remove("reference")
    return attempts[_sorting_order(keys.select(by))]


def _sorting_order(keys: pl.DataFrame) -> Ints:
    """Return the order that sorts some rows by all their columns, of which the first are of `TRANSACTION_KEY`.

    Sorting one integer is many times quicker than sorting by several columns. So the leading bits of the transaction's
    key are packed into one, and only the rows that tie in it, such as a transaction's retries, are compared in full.
    """
    packed = np.zeros(len(keys), np.uint64)
    free_bits = 64
    for name in TRANSACTION_KEY:
        if name in keys:
            values = keys[name].fill_null(0).to_numpy().astype(np.uint64)
            width = int(values.max()).bit_length()
            kept_bits = min(width, free_bits)
            values >>= np.uint64(width - kept_bits)
            packed <<= np.uint64(kept_bits)
            packed |= values
            free_bits -= kept_bits
    order = np.argsort(packed)
    packed.sort()
    is_tied = np.append(packed[1:] == packed[:-1], False)
    is_tied |= np.roll(is_tied, 1)
    tied_rows = order[is_tied]
    tied = keys[tied_rows].insert_column(0, pl.Series("packed", packed[is_tied]))
    order[is_tied] = tied_rows[tied.select(pl.arg_sort_by(tied.columns)).to_series().to_numpy()]
    return order


def is_past(attempts: pl.DataFrame, most: int) -> Bools:
    """Return which of some sorted attempts come after the first `most` of their transaction. Giving up never does."""
    gave_up = attempts.select(GAVE_UP).to_series().to_numpy()
    is_new_attempt = ~gave_up & ~attempts["repeat"].to_numpy()
    turns = counts_within_runs(starts_of_runs(attempts, TRANSACTION_KEY), is_new_attempt)
    return np.asarray((turns > most) & ~gave_up)


def roll_up(attempts: pl.DataFrame, rule: RollUpRule | None, times: RowTimes) -> pl.DataFrame:
    """Return the transactions that some sorted attempts make, as `subject`, `failed`, `seconds` and `row`.

    `attempts` has one more column, `failed`, which is null if there is no outcome. Under the rule "first" it holds only
    first attempts. The result's `row` is that of a transaction's first attempt.

    A transaction lasts from its earliest start to its latest end, if the log has those times, and otherwise for the sum
    of its attempts' durations. It has no duration if any of its attempts has none. Giving up need take no time.
    """
    rows = attempts["row"].to_numpy()
    starts = np.flatnonzero(starts_of_runs(attempts, TRANSACTION_KEY)) if rule else np.arange(len(attempts))
    has_outcome = attempts["failed"].is_not_null().to_numpy()
    failed = attempts["failed"].fill_null(False).to_numpy()
    if rule == "last":
        last_with_outcome = np.maximum.reduceat(np.where(has_outcome, np.arange(len(rows)), 0), starts)
        transaction_failed = failed[last_with_outcome]
    elif rule == "any":
        transaction_failed = ~np.logical_or.reduceat(has_outcome & ~failed, starts)
    else:
        transaction_failed = np.logical_or.reduceat(failed, starts)

    seconds = times.seconds(rows)
    takes_no_time = attempts.select(GAVE_UP).to_series().to_numpy() & np.isnan(seconds)
    takes_no_time[starts] = False
    seconds[takes_no_time] = 0
    seconds = np.add.reduceat(seconds, starts)
    if times.start is not None and times.end is not None:
        # The pauses between attempts count too.
        span = np.fmax.reduceat(times.end[rows], starts) - np.fmin.reduceat(times.start[rows], starts)
        seconds = np.where(np.isnan(seconds), np.nan, span)

    return pl.select(
        subject=attempts["subject"].gather(starts),
        failed=pl.when(pl.Series(np.logical_or.reduceat(has_outcome, starts))).then(pl.Series(transaction_failed)),
        seconds=pl.Series(seconds, nan_to_null=True).round(_SECOND_DECIMALS),
        row=pl.Series(rows[starts]),
    )
