"""Ids of subjects and samples, and their positions in a list of known ids.

Looking ids up takes much of the time of reading a large table, so `IdIndex` builds its lookup once for all batches.

To *tidy* an id (`as_text`) is to turn it into text without surrounding spaces, so that " a" becomes "a" and the float
7.0 becomes "7". A *dictionary-encoded* column, as Parquet has, stores a list of distinct values and each row's position
in that list.
"""

import re
import threading
from typing import Any

import numpy as np
import polars as pl

from evenmatch._arrays import Ints
from evenmatch.plan.model import Plan
from evenmatch.read.formats.batch import Batch
from evenmatch.read.formats.cells import as_text
from evenmatch.read.formats.lookup import ValueLookup
from evenmatch.vocabulary import LEFT_OR_RIGHT

PRECEDENCE = {"probe": "(probe precedence)", "reference": "(reference precedence)"}
"""The columns that a table with corrections adds to its batches, for each side. They hold 0 where the person is the
recorded one, a positive number for each id that was merged, and a negative one for each sample that was reassigned."""

_MOST_REMEMBERED = 1_000_000
_SUMMARY_WORD = r"(grand |sub)?(totals?|totale|sum|summe|gesamt|mean|average|count)\s*(\(.*\))?:?"


def normalise_numbers(ids: pl.Series) -> pl.Series:
    """Return the ids with whole numbers written plainly, so that 00123 and 123.0 both become 123."""
    return ids.str.replace(r"^0*([0-9]+?)(?:[.,]0+)?$", "$1")


def normalise_instances(names: pl.Series) -> pl.Series:
    """Return names of eyes or fingers in one spelling, so that "Left" and "L" are alike, and so are "02" and "2"."""
    return normalise_numbers(names.str.to_lowercase()).replace(LEFT_OR_RIGHT)


def transaction_ids(batch: Batch, column: str) -> pl.Series:
    """Return a column of transaction ids as text, with null for a blank. The ids 1.0 and 001 are the id 1.

    Case is ignored, since two programs often write one UUID differently, and an id need only tell one person's
    visits apart.
    The transactions of an id that a correction merged stay apart from the other id's, which may have the same numbers.
    """
    ids = batch.text(column).str.to_lowercase()
    # The check is far quicker than the regular expression.
    may_change = ids.str.starts_with("0") | ids.str.contains_any([".0", ",0"])
    if may_change.any():
        ids = normalise_numbers(ids)
    if batch.has(PRECEDENCE["probe"]):
        merged_id = batch.raw(PRECEDENCE["probe"])
        ids = ids.zip_with(merged_id <= 0, ids + " of merged id " + merged_id.cast(pl.String))
    return ids


def normalise_subject_ids(plan: Plan, ids: pl.Series) -> pl.Series:
    """Return subject ids as the plan's `subjects.ignore_case` and `subjects.numeric_ids` have them written."""
    if plan.subjects and plan.subjects.ignore_case:
        ids = ids.str.to_lowercase()
    if plan.subjects and plan.subjects.numeric_ids:
        return normalise_numbers(ids)
    return ids


def looks_like_summary(cell: str) -> bool:
    """Return whether a cell of a column of ids is a word such as "Total", as in the last row of a spreadsheet."""
    return re.fullmatch(_SUMMARY_WORD, cell, re.IGNORECASE) is not None


class IdIndex:
    """A list of known ids, in which other ids can be looked up.

    An unknown id has the position -1. The number 7 finds the id "7", but not "007".
    """

    def __init__(self, ids: pl.Series) -> None:
        self.ids = ids
        self._lookups: dict[bool, ValueLookup | None] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickle the ids without the lookups, since another machine may hash differently."""
        return IdIndex, (self.ids,)

    def __len__(self) -> int:
        return len(self.ids)

    def positions(self, ids: pl.Series) -> Ints:
        """Return the position of each id, or -1. An id that is not found as written is tidied and looked up again."""
        positions = self.exact_positions(ids)
        if len(positions) and positions.min() < 0:
            unknown = np.flatnonzero(positions < 0)
            positions[unknown] = self.exact_positions(as_text(ids.gather(unknown)))
        return positions

    def exact_positions(self, ids: pl.Series) -> Ints:
        """Return the position of each id exactly as written, or -1. An id that needs tidying is not found."""
        if isinstance(ids.dtype, pl.Categorical | pl.Enum | pl.UInt64 | pl.Int128 | pl.UInt128):
            ids = ids.cast(pl.String)
        integers = ids.dtype.is_integer()
        lookup = self._lookup(integers)
        if lookup is None or not (integers or ids.dtype == pl.String):
            return np.full(len(ids), -1, np.intp)
        return lookup.find(ids.cast(pl.Int64) if integers else ids)

    def positions_in(self, batch: Batch, column: str) -> Ints:
        """Return `positions` for a column of a batch. A dictionary-encoded column is looked up once for each entry."""
        codes, values = batch.encoded(column)
        positions = self.positions(values)
        return positions if codes is None else positions.take(codes)

    def _lookup(self, integers: bool) -> ValueLookup | None:
        """Return the lookup table for ids that come as integers, or for ids that come as text. It is built once.

        The table for integers holds only the known ids that are plainly written integers: "7", but not "007". An id
        that is listed twice has its first position. The result is None if the table would be empty.
        """
        if integers not in self._lookups:
            keys = self.ids.cast(pl.String).rechunk()
            if integers:
                numbers = keys.cast(pl.Int64, strict=False)
                written_otherwise = (numbers.cast(pl.String) != keys).fill_null(False)
                keys = numbers.set(written_otherwise, None)
            self._lookups[integers] = ValueLookup(keys) if keys.count() else None
        return self._lookups[integers]


class RememberedIds:
    """Ids whose numbers took time to work out, so that later batches can simply look them up. Threads may share it."""

    def __init__(self) -> None:
        self._known = IdIndex(pl.Series(dtype=pl.String)), np.array([-1])
        """The ids, and their numbers. The last number serves the position -1, of any other id."""
        self._waiting: list[tuple[pl.Series, Ints]] = []
        self._lock = threading.Lock()

    def __reduce__(self) -> tuple[Any, ...]:
        """Send a cluster's worker none of the ids, which may be many."""
        return RememberedIds, ()

    def add(self, ids: pl.Series, numbers: Ints) -> None:
        """Remember the number of each id, if the ids are text and there is room. -1 stands for none."""
        if ids.dtype == pl.String and len(self._known[0]) < _MOST_REMEMBERED:
            has_number = numbers >= 0
            copied = ids.filter(has_number) + ""  # The copy does not keep the ids' whole batch alive.
            with self._lock:
                self._waiting.append((copied, numbers[has_number]))

    def numbers(self, ids: pl.Series) -> Ints:
        """Return the number of each id, or -1. One that was added lately may still give -1."""
        with self._lock:
            index, numbers = self._known
            # Building the index again takes about as long as working out half as many numbers.
            if sum(len(added) for added, _ in self._waiting) > len(index) / 2:
                new_ids, new_numbers = zip(*self._waiting, strict=True)
                index = IdIndex(pl.concat([index.ids, *new_ids]))
                numbers = np.concatenate([numbers[:-1], *new_numbers, [-1]])
                self._known, self._waiting = (index, numbers), []
        return numbers.take(index.exact_positions(ids))


def gather_or_null(values: pl.Series, positions: Ints) -> pl.Series:
    """Return the value at each position, and null for the position -1."""
    indices = pl.Series(positions)
    return values.gather(indices.set(indices < 0, None))
