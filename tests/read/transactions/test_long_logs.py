"""The steps that are shaped for long logs. The expected values come from Python's `sorted` and `datetime`."""

from datetime import datetime

import numpy as np
import polars as pl
import pytest

from evenmatch.read.transactions.roll_up import in_order
from evenmatch.read.transactions.rows import RowTimes
from evenmatch.read.transactions.times import iso_times


@pytest.mark.parametrize("zone", ["", "Z"])
@pytest.mark.parametrize("first", range(5))
def test_iso_times_need_not_be_written_like_the_first(first, zone):
    clocks = ["T09:05:10", " 09:05:10.250", "T09:05:10.5", " 23:59:59.123456", "T00:00:00.1234"]
    cells = [f"2024-03-14{clock}{zone}" for clock in clocks[first:] + clocks[:first]]
    assert iso_times(pl.Series([None, *cells])).to_list() == [None, *map(datetime.fromisoformat, cells)]


@pytest.mark.parametrize(
    "other", ["2024-03-14", "2024-02-30T09:05:10", "2024-03-14T09:05:10Z", "1899-12-30T09:05:10", "14/03/2024 09:05:10"]
)
def test_one_cell_of_another_form_leaves_a_column_unparsed(other):
    assert iso_times(pl.Series(["2024-03-14T09:05:10", other])) is None
    assert iso_times(pl.Series([other, "2024-03-14T09:05:10"])) is None


@pytest.mark.parametrize("people", [1, 7, 2**31 - 1])
def test_attempts_are_sorted_by_the_whole_key(people):
    """Some ids differ only in their last bits, and with very many people no bit of an id fits beside them."""
    random = np.random.default_rng(0)
    count = 600
    attempts = pl.DataFrame(
        {
            "subject": random.choice(random.integers(people, size=4), count).astype(np.int32),
            "reference": random.choice(random.integers(people, size=3), count).astype(np.int32),
            "kind": random.integers(3, size=count, dtype=np.uint8),
            "id": random.choice(np.array([0, 1, 2**40, 2**63, 2**63 + 1, 2**64 - 1], np.uint64), count),
            "order": random.permutation(count).astype(float),
        }
    ).with_columns(repeat=False, outcome=pl.lit(0, pl.Int8))
    assert in_order(attempts, RowTimes(None, None), np.zeros(count, int)).rows() == sorted(attempts.rows())
