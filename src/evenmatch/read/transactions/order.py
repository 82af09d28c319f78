"""Which of a log's rows make one transaction, and in what order its attempts came.

A *transaction* is one visit of a person, who may make several attempts. The frames here have the columns that
`rows.read_rows` gives, and `with_order` adds two: `attempt`, the log's own number, and `order`. Someone who *gives up*
has a row that is no attempt: it needs no number, and comes last.

`rule` is how the plan rolls attempts up into transactions, or None if each row counts on its own.
"""

from contextlib import suppress

import numpy as np
import polars as pl

from evenmatch._arrays import Bools, Ints
from evenmatch.catalogue.outcomes import Outcome
from evenmatch.errors import InputError
from evenmatch.read.formats.cells import first_true
from evenmatch.read.transactions.rows import TRANSACTION_KEY, LogCells
from evenmatch.read.transactions.words import VERIFY
from evenmatch.read.trials.model import ATTACK

GAVE_UP = pl.col("outcome") == Outcome.GAVE_UP
_STAGE_KEY = (*TRANSACTION_KEY, "stage")
_CLAIM_KEY = ("subject", "reference", "kind")
_IS_UNGROUPED = (pl.col("kind") == ATTACK) | ((pl.col("stage") == VERIFY) & pl.col("id").is_null())
"""Marks the rows whose key does not tell their transaction: attacks, and `verify` rows without a transaction id."""


def with_order(log: LogCells, rows: pl.DataFrame, rule: str | None) -> pl.DataFrame:
    """Return the rows with `attempt`, `order` and `repeat`, or raise an error if they are not one to an attempt.

    `order` is the attempt's number, or else its start time if the order matters, or else null. The order of the log's
    rows is never used. `repeat` marks an attempt's second and later comparisons, with other references of one person.
    """
    rows = rows.with_columns(attempt=_attempt_numbers(log, rows, rule), repeat=False)
    rows = rows.with_columns(attempt=pl.when(~GAVE_UP).then("attempt")).with_columns(order="attempt")
    if rule is None:
        return rows
    _check_ids_filled(log, rows)

    is_attempt = ~GAVE_UP & ~_IS_UNGROUPED
    column = log.columns.get("attempt")
    lacks_order = rows.select((is_attempt & pl.col("order").is_null()).any()).item()
    if lacks_order and _order_matters(log, rows.filter(is_attempt), rule):
        if column is None:
            column = _column_of_start_times(log)
            times = log.clock.take(rows["row"].to_numpy(), [column]).sort_keys(column)
            rows = rows.with_columns(order=pl.when(~GAVE_UP).then(pl.Series(times, nan_to_null=True)))
        _check_order_filled(log, rows.filter(is_attempt), column, rule)
    if column is None:
        return rows
    repeats = _repeated_rows(log, rows.filter(is_attempt & pl.col("order").is_not_null()), column)
    return rows.with_columns(repeat=pl.col("row").is_in(repeats.implode())) if len(repeats) else rows


def _attempt_numbers(log: LogCells, rows: pl.DataFrame, rule: str | None) -> pl.Series | pl.Expr:
    """Return the log's own number for each row's attempt, or nulls."""
    if "attempt" not in log.columns:
        return pl.lit(None, pl.Float64)
    column = log.columns["attempt"]
    is_attempt = rows.select(~GAVE_UP).to_series().to_numpy()
    numbers = np.full(len(rows), np.nan)
    try:
        batch = log.clock.take(rows["row"].to_numpy()[is_attempt], [column]).batch
        numbers[is_attempt] = batch.numbers(column)
    except InputError:
        if rule is not None:  # Otherwise the plan did not ask for the column, which may hold anything.
            raise
    return pl.Series(numbers, nan_to_null=True)


def _check_ids_filled(log: LogCells, rows: pl.DataFrame) -> None:
    """Refuse a blank transaction id, unless all are blank in the rows of that stage and kind. Attacks need none."""
    if rows["id"].null_count() in (0, len(rows)):
        return
    blank = pl.col("id").is_null()
    position = first_true(rows.select(blank & ~blank.all().over("stage", "kind") & (pl.col("kind") != ATTACK))[:, 0])
    if position is not None:
        problem = f"column {log.columns['transaction']!r} is blank, and other rows of this stage have a value."
        raise log.error(rows["row"][position], problem, "Fill it in.")


def _order_matters(log: LogCells, attempts: pl.DataFrame, rule: str) -> bool:
    """Return whether the rule looks at the first or last attempt, or some transaction passes `max_attempts`."""
    if rule in ("first", "last"):
        return True
    most = log.spec.max_attempts
    if most is None:
        return False
    hashes = np.sort(attempts.select(_STAGE_KEY).hash_rows().to_numpy())
    return bool((hashes[most:] == hashes[:-most]).any())


def _column_of_start_times(log: LogCells) -> str:
    """Return the column of start times, in a log that does not number its attempts and needs them in order."""
    if "start" not in log.columns:
        raise InputError(
            f"{log.batch.key}: this rule needs the attempts in order, and the log has no column {log.spec.attempt!r} "
            f"or {log.spec.start!r}. Name one with `attempt` or `start`."
        )
    return log.columns["start"]


def _check_order_filled(log: LogCells, attempts: pl.DataFrame, column: str, rule: str) -> None:
    """Refuse an attempt without a place in the order, in a transaction in which the order matters."""
    if not attempts["order"].has_nulls():
        return
    most = 1 if rule in ("first", "last") else log.spec.max_attempts
    unplaced = attempts.filter(pl.col("order").is_null() & (pl.len().over(_STAGE_KEY) > most))
    if len(unplaced):
        problem = f"column {column!r} is blank, so this attempt has no place in its transaction."
        raise log.error(unplaced["row"][0], problem, "Fill it in.")


def _repeated_rows(log: LogCells, attempts: pl.DataFrame, column: str) -> pl.Series:
    """Return the rows that compare an attempt with one more reference of the same person.

    Of an attempt's rows, the one with the best outcome is left out. Any other second row for an attempt is an error.
    """
    key = [*_STAGE_KEY, "order"]
    # Sorting hashes finds the few rows that may repeat, in far less memory than grouping all the rows takes.
    hashes = attempts.select(key).hash_rows()
    ascending = np.sort(hashes.to_numpy())
    repeated_hashes = pl.Series(ascending[1:][ascending[1:] == ascending[:-1]])
    suspects = attempts.filter(hashes.is_in(repeated_hashes.implode()))

    sample: pl.Series | pl.Expr = pl.lit(None, pl.String)
    if "reference" in log.columns:
        sample = log.batch.take(suspects["row"].to_numpy()).text(log.columns["reference"])
    suspects = suspects.with_columns(sample=sample)
    was_compared = pl.col("outcome").is_in([Outcome.MATCH, Outcome.NON_MATCH, Outcome.NO_SCORE])
    ended_alike = was_compared.all().over(key) | (pl.col("outcome").n_unique().over(key) == 1)
    is_other_reference = (pl.col("stage") == VERIFY) & ended_alike & pl.struct(*key, "sample").is_first_distinct()
    is_later = ~pl.struct(key).is_first_distinct()
    clashing = suspects.with_columns(earlier=pl.first("row").over(key)).filter(is_later & ~is_other_reference)
    if len(clashing):
        section = log.batch.key
        remedy = f"Remove the repeated row, or name the column that tells a person's transactions apart in {section}"
        remedy += ".transaction."
        if clashing["stage"][0] == VERIFY:
            remedy += f" If each row is a comparison with another reference, name their column in {section}.reference."
        problem = (
            f"an earlier row of this transaction has the same {column!r} ({log.batch.place(clashing['earlier'][0])}), "
            "so one attempt has two outcomes."
        )
        raise log.error(clashing["row"][0], problem, remedy)
    return suspects.sort("outcome", "sample", descending=True).filter(is_later)["row"]


def starts_of_runs(rows: pl.DataFrame, key: tuple[str, ...]) -> Bools:
    """Return which rows differ from the row above in one of these columns. The first row does."""
    starts = np.zeros(len(rows), np.bool_)
    starts[:1] = True
    for name in key:
        starts[1:] |= rows[name][1:].ne_missing(rows[name][:-1]).to_numpy()
    return starts


def counts_within_runs(starts: Bools, counted: Bools) -> Ints:
    """Return, for each row, how many rows of its run are `counted`, up to and including it. `starts` marks the runs."""
    total = np.cumsum(counted, dtype=np.int32)
    before_run = np.maximum.accumulate(np.where(starts, total - counted, np.int32(0)))
    return np.asarray(total - before_run)


def with_inferred_ids(log: LogCells, rows: pl.DataFrame) -> pl.DataFrame:
    """Return attempts to be verified that have no transaction ids, with ids that their attempt numbers give.

    A transaction begins wherever the numbers start again. Without numbers, each row is a transaction. A person's
    visits are never merged on a guess, since one match would then hide the failures of them all.
    """
    if not rows["attempt"].count():
        _check_each_row_may_stand_alone(log, rows)
        return rows.with_columns(id=pl.col("row").cast(pl.UInt64))

    number = pl.col("attempt")
    # Where a person's numbers never repeat, they give the order themselves. Otherwise the times do, or else the rows.
    never_repeat = (number.drop_nulls().n_unique() == number.count()).over(_CLAIM_KEY)
    by_number = pl.when(never_repeat).then(number)
    rows = rows.with_columns(by_number=by_number, time=_start_times(log, rows))
    ties = pl.when(pl.col("time").is_duplicated().over(_CLAIM_KEY)).then("row")
    rows = rows.sort(*_CLAIM_KEY, "by_number", "time", ties, "row", nulls_last=True)

    is_first_of_person = pl.Series(starts_of_runs(rows, _CLAIM_KEY))
    previous_number = pl.when(~is_first_of_person).then(number.shift())
    follows_match = ~is_first_of_person & (pl.col("outcome").shift() == Outcome.MATCH)
    is_first_number = (number == number.min()).fill_null(False)
    begins = is_first_number | is_first_of_person | (GAVE_UP & (follows_match | GAVE_UP.shift()))
    is_unclear = ~GAVE_UP & ~is_first_number & ~(number > previous_number).fill_null(False)

    # Numbers that go on after a match may count a person's visits. They do not if they are seen to start again.
    starts_again = rows.select((number < previous_number).any()).item()
    most = log.spec.max_attempts
    fit_one_transaction = most is not None and rows.select((by_number <= most).sum() == number.count()).item()
    if not starts_again and not fit_one_transaction:
        is_unclear |= ~begins & follows_match
    unclear = rows.filter(is_unclear)["row"]
    if len(unclear):
        problem = f"the numbers in {log.columns['attempt']!r} do not show which transaction this attempt belongs to."
        raise _no_transactions_error(log, unclear.sort()[0], problem)
    return rows.with_columns(id=begins.cum_sum().cast(pl.UInt64)).drop("by_number", "time")


def _start_times(log: LogCells, rows: pl.DataFrame) -> pl.Series | pl.Expr:
    """Return numbers that put the rows in order of time, or nulls if the log has no readable start times."""
    if "start" in log.columns:
        column = log.columns["start"]
        with suppress(InputError):
            return pl.Series(log.clock.take(rows["row"].to_numpy(), [column]).sort_keys(column), nan_to_null=True)
    return pl.lit(None, pl.Float64)


def _check_each_row_may_stand_alone(log: LogCells, rows: pl.DataFrame) -> None:
    """Refuse a person's second row if the plan allows several attempts, and nothing tells which go together."""
    most = log.spec.max_attempts
    allows_retries = log.spec.roll_up is not None if most is None else most > 1
    if allows_retries:
        later = rows.sort("row").filter(~pl.struct(_CLAIM_KEY).is_first_distinct())["row"]
        if len(later):
            problem = "this person has an earlier attempt, and nothing shows whether both are of one transaction."
            raise _no_transactions_error(log, later[0], problem)


def _no_transactions_error(log: LogCells, row: int, problem: str) -> InputError:
    """Return the error that asks how to tell a person's transactions apart."""
    remedy = (
        f"Name the column that tells a person's transactions apart in {log.batch.key}.transaction. If each person made "
        f'just one, give transaction = "{log.columns["subject"]}". If each row is a transaction, '
    )
    if "attempt" in log.columns:
        remedy += 'give attempt = "" and no `max_attempts` or `roll_up`.'
    else:
        remedy += "give max_attempts = 1."
    return log.error(row, problem, remedy, "transaction")
