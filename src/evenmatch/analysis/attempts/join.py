"""Joining a log's attempts with those of a table of scores, by subject, transaction and attempt.

`frames` describes the columns. The outcome that a log states is preferred to the table's, since the log records what
the system told the person.
"""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import polars as pl

from evenmatch.analysis.attempts.frames import (
    GAVE_UP,
    IS_DECIDED,
    REACHED_COMPARISON,
    TRANSACTION_KEY,
    condition_columns,
)
from evenmatch.analysis.attempts.roll import sorted_attempts
from evenmatch.catalogue.outcomes import Outcome
from evenmatch.errors import InputError

_ROWS_AT_ONCE = 1_000_000
_PASSED = pl.col("outcome").is_null()
"""Whether a log shows that the attempt passed the earlier stages, and does not say how it ended."""
_WITHOUT_SCORE = [Outcome.NOT_ACQUIRED.value, Outcome.NO_SCORE.value, Outcome.GAVE_UP.value]
"""The outcomes that leave nothing to compare. A sample that is refused as not live may well have been scored too."""


class LogOrder(NamedTuple):
    """What the join needs to know about the order of a log's attempts, and about its rows."""

    is_numbered: bool
    """Whether `attempt` holds the log's own numbers, which the table may share."""
    cut_at: int | None
    """The plan's `max_attempts`, if the log had later attempts, which are not in its frame."""
    place: Callable[[int], str]
    """Names a row of the log, for messages."""


def is_numbered(attempts: pl.DataFrame) -> bool:
    """Return whether every attempt has a number. Giving up needs none."""
    return bool(attempts.select((pl.col("attempt").is_not_null() | GAVE_UP).all()).item())


def share_transactions(log: pl.DataFrame, table: pl.DataFrame) -> bool:
    """Return whether both inputs give every attempt a transaction's id, and their ids are of the same transactions.

    A log that lists only failures need have no transaction in common with the table.
    """
    if log["transaction"].null_count() or table["transaction"].null_count():
        return False
    compared = log.select(pl.col(TRANSACTION_KEY).filter(_PASSED | REACHED_COMPARISON))
    for log_part, table_part in _some_people_at_a_time(compared, table.select(TRANSACTION_KEY)):
        if len(table_part.join(log_part, on=TRANSACTION_KEY, how="semi")):
            return True
    return compared.is_empty()


def _some_people_at_a_time(log: pl.DataFrame, table: pl.DataFrame) -> Iterator[tuple[pl.DataFrame, pl.DataFrame]]:
    """Yield the rows of both inputs for a share of the people in turn, since a join takes several times their size."""
    shares = 1 + (len(log) + len(table)) // _ROWS_AT_ONCE
    for share in range(shares):
        is_in_share = pl.col("subject") % shares == share
        yield log.filter(is_in_share), table.filter(is_in_share)


def without_impostors(log: pl.DataFrame, mated: pl.DataFrame, non_mated: pl.DataFrame) -> pl.DataFrame:
    """Return a log of stages without the transactions that the table shows to be impostors'.

    Such a log does not say whom a person claimed to be. If the table compares some genuine transactions with other
    people's references too, a transaction with only non-mated rows is a genuine one that has lost its mated row.
    """
    key = ["subject", "transaction"]
    against_others = non_mated.select(key).unique()
    if len(against_others) and mated.select(key).join(against_others, on=key, how="semi").is_empty():
        return log.join(against_others, on=key, how="anti")
    return log


def joined_attempts(log: pl.DataFrame, table: pl.DataFrame, order: LogOrder) -> pl.DataFrame:
    """Return the attempts of both inputs, each once, and those of a transaction together and in order.

    An attempt that reached the comparison by the log, and has no row in the table, is marked in the column `unlisted`.
    Unless the log says how it ended, it has no score.
    """
    by_number = order.is_numbered and is_numbered(table)
    parts, contradictions = [], []
    for log_part, table_part in _some_people_at_a_time(log, table):
        if by_number:
            both = _side_by_side(log_part.with_columns(slot="attempt"), table_part.with_columns(slot="attempt"))
            contradictions.append(_contradictions(both))
        else:
            # These pairings are a guess, and cannot show that the inputs contradict each other.
            both = _side_by_side(*_with_slots_by_order(log_part, table_part, order.cut_at))
        parts.append(sorted_attempts(_merged(both, condition_columns(log))))
    if any(len(rows) for rows in contradictions):
        raise _contradiction_error(pl.concat(contradictions), order.place)
    return pl.concat(parts)


def _side_by_side(log: pl.DataFrame, table: pl.DataFrame) -> pl.DataFrame:
    """Return every row of both inputs, joined by transaction and `slot`. The table's columns end in `_table`."""
    table = table.drop("row", "kind").with_columns(listed=True)
    return log.join(table, on=[*TRANSACTION_KEY, "slot"], how="full", coalesce=True, suffix="_table")


def _merged(both: pl.DataFrame, conditions: list[str]) -> pl.DataFrame:
    """Return the attempts that the rows of two inputs make, which lie side by side."""
    attempts = both.select(
        *TRANSACTION_KEY,
        "kind",
        "row",
        pl.coalesce("attempt", "attempt_table"),
        pl.coalesce("outcome", "outcome_table", pl.lit(Outcome.NO_SCORE.value, pl.UInt8)),
        pl.any_horizontal("stated", "stated_table").fill_null(False),
        pl.coalesce("margin", "margin_table"),
        *[_level_of_either(column) for column in conditions],
        unlisted=pl.col("listed").is_null() & (_PASSED | REACHED_COMPARISON),
    )
    # An attempt that is only in the input without some condition takes the level of the rest of its transaction.
    incomplete = [column for column in conditions if attempts[column].null_count()]
    return attempts.with_columns(
        pl.col(column).fill_null(pl.col(column).max().over(TRANSACTION_KEY)) for column in incomplete
    )


def _level_of_either(column: str) -> pl.Expr:
    """Return the log's level of a condition, or else the table's."""
    in_log = pl.col(column)
    return pl.coalesce(pl.when(in_log >= 0).then(in_log), f"{column}_table", in_log).alias(column)


def _with_slots_by_order(
    log: pl.DataFrame, table: pl.DataFrame, cut_at: int | None
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Return both inputs with a column `slot` to join on, where they do not both number their attempts.

    Within a transaction, the log's last attempt that reached the comparison gets the table's last score, and so on
    backwards. Scores without an order are taken to end with the best. The table adds nothing to a transaction whose
    results the log states, and its rows without a score add nothing to a transaction that the log has. Where the log
    was `cut_at` its limit, the scores that a full transaction has too many are those of the attempts that came late.
    """
    slot = pl.int_range(pl.len()).over(TRANSACTION_KEY)
    reached = _PASSED | REACHED_COMPARISON
    log = log.sort(reached, "attempt", "outcome", descending=True, nulls_last=True)
    log = log.with_columns(slot=pl.when(reached).then(slot))

    known = log.group_by(TRANSACTION_KEY).agg(
        slots=pl.col("slot").count().cast(pl.Int64), made=(~GAVE_UP).sum(), settled=IS_DECIDED.any()
    )
    is_table_numbered = is_numbered(table)
    table = table.join(known, on=TRANSACTION_KEY, how="left")
    table = table.sort(IS_DECIDED, "attempt", "outcome", "margin", descending=True, nulls_last=True)
    table = table.with_columns(slot=slot)
    if cut_at is not None:
        too_many = (IS_DECIDED.sum().over(TRANSACTION_KEY).cast(pl.Int64) - pl.col("slots")).clip(0)
        late = pl.when(pl.col("made") >= cut_at).then(too_many).otherwise(0)
        table = table.with_columns(pl.col("slot") - late).filter(pl.col("slot") >= 0)
    is_only_in_table = pl.col("slots").is_null()
    table = table.filter(is_only_in_table | (pl.col("slot") < pl.col("slots")) | (IS_DECIDED & ~pl.col("settled")))
    # One transaction must not mix two orders. Numbered scores that the log lacks came before the log's attempts.
    before_log = -pl.col("slot").cast(pl.Float64) if is_table_numbered else None
    table = table.with_columns(attempt=pl.when(is_only_in_table).then("attempt").otherwise(before_log))
    return log, table.drop("slots", "made", "settled")


def _contradictions(both: pl.DataFrame) -> pl.DataFrame:
    """Return the rows in which the table contradicts the log's outcome."""
    in_table = pl.col("outcome_table")
    # A blank that the plan counts as a non-match has neither a margin nor a stated outcome.
    was_compared = in_table.is_in([Outcome.NON_MATCH.value, Outcome.MATCH.value]) & (
        pl.col("stated_table") | pl.col("margin_table").is_not_null()
    )
    has_impossible_score = pl.col("outcome").is_in(_WITHOUT_SCORE) & was_compared
    suspects = both.filter(has_impossible_score | (IS_DECIDED & pl.col("stated") & pl.col("stated_table")))
    # An attempt that met several references has several outcomes in each input, of which the best counts.
    attempt_key = [*TRANSACTION_KEY, "slot"]
    suspects = suspects.filter(pl.col("outcome").max().over(attempt_key) != in_table.max().over(attempt_key))
    return suspects.filter(was_compared)


def _contradiction_error(rows: pl.DataFrame, place: Callable[[int], str]) -> InputError:
    """Return the error about the first of the log's rows that the table contradicts."""
    first = rows.sort("row").row(0, named=True)
    table_has = f"the decision {Outcome(first['outcome_table']).word}" if first["stated_table"] else "a score"
    return InputError(
        f"{place(first['row'])}: this attempt has two outcomes. The log says {Outcome(first['outcome']).word}, and the "
        f"table of comparisons has {table_has} for the same subject, transaction and attempt (attempts like this: "
        f"{rows['row'].n_unique():,}).",
        "Correct one of the two, or check that both number the transactions and attempts alike.",
    )
