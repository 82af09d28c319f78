"""Attempts to be verified and how they ended, in the one form that a log and a table of scores are both read into.

`catalogue/outcomes.py` says what an attempt and a transaction are. A *subject number* is a person's position among the
sorted ids of everyone in the study. A *condition* is a circumstance such as the phone, and its values are its *levels*.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

import polars as pl

from evenmatch._arrays import Floats, Ints
from evenmatch.read.trials.model import Levels

ATTEMPT_SCHEMA = pl.Schema(
    {
        "subject": pl.Int32,
        "reference": pl.Int32,
        "kind": pl.UInt8,
        "transaction": pl.String,
        "attempt": pl.Float64,
        "outcome": pl.UInt8,
        "row": pl.UInt32,
    }
)


@dataclass(frozen=True)
class Attempts:
    """Some attempts of one system, held in memory."""

    frame: pl.DataFrame
    """A row to an attempt, with the columns of `ATTEMPT_SCHEMA`.

    - `subject` and `reference` are the subject numbers of who presented and of whom they claimed to be. In an attack,
      both are the person attacked.
    - `kind` is `MATED` for a genuine attempt, `NON_MATED` for an impostor's, or `ATTACK`.
    - `transaction` is the input's own id, which tells one person's transactions apart. It is null if there is none.
      The plan's `roll_up` then says whether each attempt is a transaction.
    - `attempt` orders a transaction's attempts. It is null if the input gives no order.
    - `outcome` is an `Outcome`. It is null for an attempt that passed every stage that its input records, where that
      input does not record the comparison, or leaves its result to the score.
    - `row` is the attempt's position among the rows of its input, for messages.
    """
    conditions: Mapping[str, Levels]
    """The levels of each row of `frame`."""
    scores: Floats | None = None
    """Each row's score, where higher is more alike, or NaN if it has none. None if the input has no scores."""
    labels: Ints | None = None
    """If the system has a threshold for each group, which one applies to each row, as in `Trials.label`."""
    place: Callable[[int], str] | None = None
    """Given a value of `row`, returns the file and line that a message should name."""

    def __len__(self) -> int:
        return len(self.frame)
