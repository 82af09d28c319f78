"""Counting a log and a table of scores together, where no ids say which of their rows are of the same attempt.

All that the two have in common is the person, so each person's numbers of rows are compared. `frames` describes the
columns. A log *of stages* says whether each attempt was acquired and live, and a log *of results* says how it ended.
The frame of a log is in order.
"""

import numpy as np
import polars as pl

from evenmatch._arrays import Ints
from evenmatch.analysis.attempts.frames import GAVE_UP, IS_DECIDED, IS_MATCH, REACHED_COMPARISON
from evenmatch.analysis.attempts.roll import AttemptPolicy, Rolled, rolled_up
from evenmatch.catalogue.outcomes import Outcome


def beside_log_of_results(log: pl.DataFrame, table: pl.DataFrame, policy: AttemptPolicy, people: int) -> Rolled:
    """Return the attempts of a log of results, and the table's for those people whom the log lacks.

    Where the log has more of a person's comparisons than the table, its failed ones are marked as `unlisted`.
    """
    logged = rolled_up(log, policy, in_order=True)
    others = rolled_up(table.join(log.select("subject").unique(), on="subject", how="anti"), policy)
    attempts = logged.attempts.sort(~REACHED_COMPARISON, ~IS_MATCH, maintain_order=True)
    attempts = attempts.with_columns(unlisted=REACHED_COMPARISON & _is_beyond(_per_person(table, people)))
    return _together(logged._replace(attempts=attempts), others)


def beside_log_of_stages(log: pl.DataFrame, table: pl.DataFrame, policy: AttemptPolicy, people: int) -> Rolled:
    """Return the table's attempts and transactions, and the log's failed ones.

    A failure may be in the table too, as a comparison without a score. So the log's are added only as far as they
    outnumber that person's comparisons without a score.
    """
    compared = rolled_up(table, policy)
    # Passing every stage is the success of such a log.
    logged = rolled_up(log.with_columns(pl.col("outcome").fill_null(Outcome.MATCH.value)), policy, in_order=True)
    unscored = _per_person(compared.attempts.filter(~IS_DECIDED & ~GAVE_UP), people)
    failed_transactions = logged.transactions.filter(~pl.col("matched"))
    added = Rolled(
        attempts=logged.attempts.filter(~IS_MATCH & ~GAVE_UP).filter(_is_beyond(unscored)),
        transactions=failed_transactions.filter(_is_beyond(unscored)),
    )
    passed = _per_person(logged.transactions.filter("matched"), people)
    lacking = (passed - _per_person(compared.transactions, people)).clip(min=0)
    return _together(compared, added)._replace(uncompared=int(lacking.sum()))


def _per_person(frame: pl.DataFrame, people: int) -> Ints:
    """Return how many rows each subject has."""
    return np.bincount(frame["subject"].to_numpy(), minlength=people)


def _is_beyond(counts: Ints) -> pl.Expr:
    """Return which rows come after their subject's first few. `counts` says how many those are for each subject."""
    return pl.int_range(pl.len()).over("subject") >= pl.lit(pl.Series(counts)).gather(pl.col("subject"))


def _together(first: Rolled, second: Rolled) -> Rolled:
    """Return the attempts and transactions of both."""
    return Rolled(
        attempts=pl.concat([first.attempts, second.attempts], how="diagonal"),
        transactions=pl.concat([first.transactions, second.transactions], how="diagonal"),
        unordered=first.unordered + second.unordered,
    )
