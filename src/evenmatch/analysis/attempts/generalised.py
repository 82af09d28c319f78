"""The transactions behind the generalised false reject rate (GFRR), in which a failure to enrol counts too.

A person who tried to enrol and never succeeded could make no transaction. They are given m failed ones, where m is the
median number of the other people's transactions, rounded up. `frames` describes the columns.

Under [monitor], no later period may change an earlier one's rate. So by period, a person counts as never enrolled if
they did not succeed in the period in which they first tried, and m is the median of one period of the baseline.
"""

import math

import numpy as np
import polars as pl

from evenmatch.analysis.attempts.frames import condition_column, condition_columns
from evenmatch.read.trials.condition_locations import DATE
from evenmatch.read.trials.model import PERIOD

_PERIOD = condition_column(PERIOD)
_TIME_COLUMNS = (_PERIOD, condition_column(DATE))
_LEAST_SHARE_UNCHANGED = 0.9
"""A condition stays with a person if this share of the transactions have the level at which their person enrolled."""


def never_enrolled(enrolments: pl.DataFrame) -> pl.DataFrame:
    """Return the first enrolment of each person whose every enrolment has `failed`."""
    return _first_of_each_person(enrolments.filter(pl.col("failed").all().over("subject")))


def usual_transactions(transactions: pl.DataFrame, enrolments: pl.DataFrame) -> int:
    """Return m, the number of failed transactions that a person who never enrolled is given."""
    others = transactions.join(never_enrolled(enrolments).select("subject"), on="subject", how="anti")
    return _median_size(others, by=["subject"])


def usual_transactions_in_a_period(transactions: pl.DataFrame, baseline_length: int) -> int:
    """Return m for rates by period: the median of a person's transactions in one period of the baseline."""
    # The periods are numbered from 0 in the order of time.
    in_baseline = transactions.filter(pl.col(_PERIOD).is_between(0, baseline_length - 1))
    return _median_size(in_baseline, by=["subject", _PERIOD])


def in_first_period(enrolments: pl.DataFrame) -> pl.DataFrame:
    """Return each person's enrolments in the period in which they first tried, and any that have no date."""
    first_period = pl.col(_PERIOD).filter(pl.col(_PERIOD) >= 0).min().over("subject")
    return enrolments.filter((pl.col(_PERIOD) == first_period) | (pl.col(_PERIOD) < 0))


def _median_size(rows: pl.DataFrame, by: list[str]) -> int:
    """Return the median number of rows that share their values of some columns, rounded up. It is 1 without rows."""
    sizes = rows.group_by(by).len()["len"].to_numpy()
    return math.ceil(np.median(sizes)) if len(sizes) else 1


def with_never_enrolled(transactions: pl.DataFrame, enrolments: pl.DataFrame, each: int) -> pl.DataFrame:
    """Return the genuine transactions, with `each` failed ones for every person who never enrolled.

    The added transactions never took place, and yet need a level of each condition. They have the level of the failed
    enrolment if the condition is a time, or stays with a person as a site does. Any other condition, such as the phone
    where everyone enrols on one and is verified on three, is shared out as among the other people's transactions.
    """
    failed = never_enrolled(enrolments)
    if failed.is_empty():
        return transactions
    others = transactions.join(failed.select("subject"), on="subject", how="anti")
    added = pl.concat([failed] * each).drop("failed").with_columns(reference="subject", matched=False)

    enrolled = _first_of_each_person(enrolments.filter(~pl.col("failed")))
    shared_out = []
    for column in condition_columns(transactions):
        if column not in _TIME_COLUMNS and not _stays_with_person(column, others, enrolled):
            shared_out.append(column)
    if shared_out and len(others):
        # Evenly spaced rows of the sorted levels have the same shares as all of them. Each person gets every m-th.
        picks = ((np.arange(len(added)) + 0.5) * len(others) / len(added)).astype(np.int64)
        added = added.with_columns(others.select(shared_out).sort(shared_out)[picks])
    return pl.concat([transactions, added], how="diagonal")


def _first_of_each_person(enrolments: pl.DataFrame) -> pl.DataFrame:
    """Return each person's earliest enrolment. Without dates, the other conditions settle which that is."""
    times = [column for column in _TIME_COLUMNS if column in enrolments.columns]
    others = [column for column in condition_columns(enrolments) if column not in times]
    return enrolments.sort("subject", *times, *others).unique("subject", keep="first", maintain_order=True)


def _stays_with_person(column: str, transactions: pl.DataFrame, enrolled: pl.DataFrame) -> bool:
    """Return whether people are verified at the level of a condition at which they enrolled."""
    at_enrolment = enrolled.select("subject", at_enrolment=column)
    by_level = transactions.group_by("subject", column).len().join(at_enrolment, on="subject")
    unchanged = by_level.filter(pl.col(column) == pl.col("at_enrolment"))
    total = int(by_level["len"].sum())
    return total > 0 and int(unchanged["len"].sum()) >= _LEAST_SHARE_UNCHANGED * total
