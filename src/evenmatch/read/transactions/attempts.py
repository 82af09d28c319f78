"""Rolling a log's attempts up into transactions, by the plan's `roll_up` rule.

A transaction is one person's try at one stage, such as enrolment, and may take several attempts. The rule says whether
it succeeds if "any" of its attempts does, if "all" do, or as its "first" or "last" did. Without a rule, each attempt is
a transaction.

- A `stage` is a number: 0 for enrolment, 1 for acquisition and 2 for a liveness check.
- `spec` is the log's section of the user's plan, and `columns` maps a setting there, such as "attempt", to the log's
  column for it, if the log has one.
- A `Clock` reads the log's columns of times.
"""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import polars as pl

from evenmatch._arrays import Ints
from evenmatch.errors import InputError
from evenmatch.plan.files import Transactions
from evenmatch.read.formats.batch import Batch
from evenmatch.read.formats.cells import first_true
from evenmatch.read.transactions.times import Clock

_TRANSACTION_KEY = ("subject", "stage", "transaction")
"""The columns that the attempts of one transaction have in common."""
_OUTPUT_COLUMNS = ("subject", "stage", "failed", "seconds", "row")
_STAGE_NOUNS = ("enrolment", "acquisition", "liveness")
_SECOND_DECIMALS = 6
"""Durations are kept to the microsecond, so that equal ones stay equal however they were added up."""


class RolledUpLog(NamedTuple):
    """The transactions that a log's attempts make."""

    transactions: pl.DataFrame
    """Sorted rows of `subject`, `stage`, `failed`, `seconds`, and the log's `row` of the first attempt."""
    late_rows: Ints
    """The log's rows of the attempts that do not count: those past `max_attempts`, or past the first under "first"."""
    notes: list[str]


def roll_up(
    spec: Transactions, batch: Batch, columns: Mapping[str, str], attempts: pl.DataFrame, clock: Clock
) -> RolledUpLog:
    """Return the transactions that some attempts make.

    `batch` is the whole log. `attempts` has these columns:

    - `row`, the attempt's position in `batch`; `subject`, the person's number; and `stage`.
    - `failed`, which is null if there is no outcome.
    - `start`, `end` and their difference `seconds`, all in seconds.
    - `rank`, which orders the attempts that are otherwise tied.

    A transaction lasts from its earliest start to its latest end, if the log has those times, and otherwise for the sum
    of its attempts' durations. It has no duration if any of its attempts has none.
    """
    late_rows: Ints = np.array([], dtype=np.intp)
    if spec.roll_up is None:
        notes = []
        if "attempt" in columns and batch.text(columns["attempt"]).drop_nulls().n_unique() > 1:
            notes = ["The log numbers its attempts, but the plan has no `roll_up`, so each counts as a transaction."]
        return RolledUpLog(_rounded_and_sorted(attempts), late_rows, notes)

    # A row with neither an outcome nor a duration, such as one that only records an exception, is no attempt.
    attempts = attempts.filter(pl.col("failed").is_not_null() | pl.col("seconds").is_not_null())
    rows = attempts["row"].to_numpy()
    batch, clock = batch.take(rows), clock.take(rows)
    attempts = _with_transaction_ids(batch, columns.get("transaction"), attempts)
    notes = _merged_attempts_notes(attempts)
    attempts = attempts.with_columns(order=_attempt_order(spec, batch, columns, attempts, clock))
    attempts = attempts.sort(*_TRANSACTION_KEY, "order", "seconds", "rank")

    max_attempts = 1 if spec.roll_up == "first" else spec.max_attempts
    if max_attempts:
        allowed = attempts.select(pl.int_range(pl.len()).over(_TRANSACTION_KEY) < max_attempts).to_series()
        late_rows = attempts["row"].filter(~allowed).to_numpy()
        attempts = attempts.filter(allowed)

    failed = pl.col("failed").drop_nulls()
    # If any success is enough, the transaction fails only if all its attempts do, which is the minimum of `failed`.
    failed_by_rule = {"any": failed.min(), "all": failed.max(), "first": failed.first(), "last": failed.last()}
    # With times of start and end, the pauses between attempts count too.
    seconds = pl.max("end") - pl.min("start") if "end" in columns else pl.sum("seconds")
    all_timed = pl.col("seconds").null_count() == 0
    transactions = attempts.group_by(_TRANSACTION_KEY).agg(
        pl.first("row"), failed=failed_by_rule[spec.roll_up], seconds=pl.when(all_timed).then(seconds)
    )
    return RolledUpLog(_rounded_and_sorted(transactions), late_rows, notes)


def _rounded_and_sorted(transactions: pl.DataFrame) -> pl.DataFrame:
    """Return the transactions in a form that does not depend on the order of the log's rows."""
    rounded = transactions.select(_OUTPUT_COLUMNS).with_columns(pl.col("seconds").round(_SECOND_DECIMALS))
    return rounded.sort(_OUTPUT_COLUMNS)


def _with_transaction_ids(batch: Batch, column: str | None, attempts: pl.DataFrame) -> pl.DataFrame:
    """Return the attempts with the column `transaction`. Within a stage it must be filled in for all or for none."""
    attempts = attempts.with_columns(transaction=batch.text(column) if column else pl.lit(None, pl.String))
    blank = pl.col("transaction").is_null()
    row = first_true(attempts.select(blank & ~blank.all().over("stage")).to_series())
    if row is not None:
        raise batch.error(row, f"column {column!r} is blank, and other rows of this stage have a value. Fill it in.")
    return attempts


def _merged_attempts_notes(attempts: pl.DataFrame) -> list[str]:
    """Return a note for each stage at which someone has several attempts and no transaction ids."""
    counts = attempts.filter(pl.col("transaction").is_null()).group_by("subject", "stage").len()
    merged_stages = counts.filter(pl.col("len") > 1)["stage"]
    return [
        f"No column tells transactions apart, so all of a person's {noun} attempts count as one transaction."
        for stage, noun in enumerate(_STAGE_NOUNS)
        if stage in merged_stages
    ]


def _attempt_order(
    spec: Transactions, batch: Batch, columns: Mapping[str, str], attempts: pl.DataFrame, clock: Clock
) -> pl.Series:
    """Return numbers that put each transaction's attempts in order: their attempt numbers, or else their start times.

    The order of the log's rows is never used. The result is all zeros if the log does not number its attempts and the
    rule does not depend on their order. Two attempts of one transaction with the same number or time are an error, and
    so is a blank one where the order matters.
    """
    order_matters = spec.roll_up in ("first", "last") or spec.max_attempts is not None
    if "attempt" in columns:
        column = columns["attempt"]
        order = batch.numbers(column)
    elif not order_matters:
        return pl.zeros(len(batch), eager=True)
    elif "start" in columns:
        column = columns["start"]
        order = clock.sort_keys(column)
    else:
        raise InputError(
            f"{batch.key}: this rule needs the attempts in order, and the log has no column {spec.attempt!r} or "
            f"{spec.start!r}. Name one with `attempt` or `start`."
        )

    keyed = attempts.select(*_TRANSACTION_KEY, order=pl.Series(order, nan_to_null=True))
    blank = keyed["order"].is_null()
    if order_matters:
        row = first_true(blank & keyed.select(_TRANSACTION_KEY).is_duplicated())
        if row is not None:
            raise batch.error(
                row, f"column {column!r} is blank, so this attempt has no place in its transaction. Fill it in."
            )
    repeated = ~keyed.select(pl.struct(pl.all()).is_first_distinct()).to_series()
    row = first_true(~blank & repeated)
    if row is not None:
        raise batch.error(
            row,
            f"an earlier attempt of this transaction has the same {column!r}. Remove the repeated row, or name "
            f"the column that tells a person's transactions apart in {batch.key}.transaction.",
        )
    return keyed["order"]
