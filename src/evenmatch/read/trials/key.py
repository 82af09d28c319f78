"""A table joined to its key or pair list.

One pass counts the rows of both and sees whether they are in the same order. If so, any range of rows is then read
from the two side by side. If not, the key is held in memory, in the order of the other table.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise

import numpy as np
import polars as pl

from evenmatch.errors import InputError
from evenmatch.read.formats.batch import Batch, joined
from evenmatch.read.formats.cells import first, shown
from evenmatch.read.formats.container import Place
from evenmatch.read.limits import MAX_WHOLE_ROWS
from evenmatch.read.trials.views import AnyTable, View

_RESULTS = ("score", "decision", "mated")
"""Columns that two tables may share without their cells being written alike."""


@dataclass(frozen=True)
class _Counted:
    """A table whose rows can be asked for by number."""

    table: AnyTable
    ids: Sequence[str]
    """The columns that the other table has too."""
    starts: Sequence[int]
    """The first row of each part, and then the number of rows."""
    checksum: int
    """Of the ids, in their order."""
    set_aside: Counter[str]

    @classmethod
    def of(cls, table: AnyTable, ids: Sequence[str]) -> "_Counted":
        starts, rows, checksum, set_aside = [0], 0, 0, Counter[str]()
        for part in table.parts:
            for batch in table.read(part, ids or table.columns[:1]):
                if ids:
                    hashes = _ids(batch, ids).with_columns(row=np.arange(rows, rows + len(batch))).hash_rows()
                    checksum += int(hashes.to_numpy().sum())
                rows += len(batch)
                set_aside.update(batch.set_aside)
            starts.append(rows)
        return cls(table, ids, starts, checksum % 2**64, set_aside)

    def __len__(self) -> int:
        return self.starts[-1]

    def read(self, begin: int, end: int, text: Sequence[str], numbers: Sequence[str] = ()) -> Iterator[Batch]:
        for part, (row, stop) in zip(self.table.parts, pairwise(self.starts), strict=True):
            for batch in self.table.read(part, text, numbers) if row < end and stop > begin else ():
                if len(some := _sliced(batch, max(begin - row, 0), max(end - row, 0))):
                    yield some
                if (row := row + len(batch)) > end:
                    return

    def row(self, row: int) -> Batch:
        return next(self.read(row, row + 1, self.ids or self.table.columns[:1]))

    def all_ids(self) -> pl.DataFrame:
        """With each row's number, and how many rows above it have the same ids."""
        ids = pl.concat(_ids(batch, self.ids) for batch in self.read(0, len(self), self.ids))
        return ids.with_columns(repeat=pl.int_range(pl.len()).over(ids.columns)).with_row_index("row")


def _ids(batch: Batch, columns: Sequence[str]) -> pl.DataFrame:
    return pl.DataFrame({f"id {at}": batch.text(column).fill_null("") for at, column in enumerate(columns)})


def _sliced(batch: Batch, start: int, stop: int) -> Batch:
    return replace(batch, frame=batch.frame[start:stop], place=lambda row: batch.place(start + row), set_aside={})


def _side_by_side(ours: Iterator[Batch], theirs: Iterator[Batch]) -> Iterator[tuple[Batch, Batch]]:
    other = None
    for batch in ours:
        while len(batch):
            other = other or next(theirs)
            rows = min(len(batch), len(other))
            yield _sliced(batch, 0, rows), _sliced(other, 0, rows)
            batch, other = _sliced(batch, rows, len(batch)), _sliced(other, rows, len(other))


def _both_places(ours: Place, theirs: Place, row: int) -> str:
    return f"{ours(row)} (with {theirs(row)})"


class Keyed(View):
    def __init__(self, table: AnyTable, key: AnyTable, on: Sequence[str] | None) -> None:
        super().__init__(table, [name for name in key.columns if key.find_in_all(name)])
        self.layout = table.layout or key.layout
        shared = [name for name in key.columns if name not in (*self.added, *_RESULTS) and table.find(name)]
        self._ours, self._theirs = ours, theirs = [
            _Counted.of(own, [own.column(name, f"{key.key}.on") for name in on or shared]) for own in (table, key)
        ]
        self._held: Batch | None = None
        if (len(ours), ours.checksum) != (len(theirs), theirs.checksum):
            if not on:
                raise self._out_of_step()
            self._held = self._in_our_order()
        # A packed file can only be read from its start, so the table with fewer parts sets the ranges.
        starts = ours.starts if self._held or len(ours.starts) <= len(theirs.starts) else theirs.starts
        self.parts = [(begin, end) for begin, end in pairwise(starts) if end > begin]
        self.rows = len(ours)

    def _find_added(self, name: str) -> str | None:
        found = self._theirs.table.find_in_all(name)
        return found if found in self.added else None

    def read(self, part: object, text: Sequence[str] = (), numbers: Sequence[str] = ()) -> Iterator[Batch]:
        assert isinstance(part, tuple)
        begin, end = part
        set_aside = self._ours.set_aside if begin == 0 else {}
        for batch in self._joined(begin, end, text, numbers):
            yield replace(batch, key=self.key, set_aside=set_aside)
            set_aside = {}

    def _joined(self, begin: int, end: int, text: Sequence[str], numbers: Sequence[str]) -> Iterator[Batch]:
        our_text, our_numbers = self._own(text), self._own(numbers)
        their_text, their_numbers = ([name for name in names if name in self.added] for names in (text, numbers))
        if not their_text and not their_numbers:
            yield from self._ours.read(begin, end, text, numbers)
            return
        ours = self._ours.read(begin, end, our_text or ([] if our_numbers else self.columns[:1]), our_numbers)
        if self._held is None:
            theirs = self._theirs.read(begin, end, their_text, their_numbers)
        else:
            held = _sliced(self._held, begin, end)
            theirs = iter([replace(held, frame=held.frame[list(dict.fromkeys([*their_text, *their_numbers]))])])
        for our, their in _side_by_side(ours, theirs):
            # The decimal mark that matters is that of the file with the scores.
            yield replace(
                our if self.table.find("score") or our_numbers else their,
                frame=our.frame.hstack(their.frame),
                place=partial(_both_places, our.place, their.place),
            )

    def _out_of_step(self) -> InputError:
        ours, theirs = self._ours, self._theirs
        key = theirs.table.key
        if len(ours) != len(theirs):
            return InputError(
                f"{self.name} has {len(ours):,} rows, and {theirs.table.name} has {len(theirs):,}. They are paired "
                "in order, so each row needs its partner. Check that the files belong together, and that one "
                f"without a header has its `columns` or `layout`. To pair rows by their ids, list those in {key}.on."
            )
        for our, their in _side_by_side(*(own.read(0, len(own), own.ids) for own in (ours, theirs))):
            for column, other in zip(ours.ids, theirs.ids, strict=True):
                here, there = our.text(column), their.text(other)
                if (row := first(here.ne_missing(there))) is not None:
                    return our.error(
                        row,
                        f"column {column!r} holds {shown(here[row])}, and {their.place(row)} has {shown(there[row])}. "
                        f"List the columns that pair the rows of the two tables in {key}.on.",
                    )
        return InputError(f"{self.name}: this file or its key changed while it was being read. Run again.")

    def _in_our_order(self) -> Batch:
        ours, theirs = self._ours, self._theirs
        if max(len(ours), len(theirs)) > MAX_WHOLE_ROWS:
            raise InputError(
                f"{self.name} ({len(ours):,} rows) and {theirs.table.name} ({len(theirs):,}) do not list the same "
                f"trials in the same order, and pass the limit of {MAX_WHOLE_ROWS:,} rows for that. Sort them alike."
            )
        our_ids, their_ids = ours.all_ids(), theirs.all_ids()
        on = our_ids.columns[1:]
        for own, ids, other, others in (ours, our_ids, theirs, their_ids), (theirs, their_ids, ours, our_ids):
            if len(alone := ids.join(others, on=on, how="anti").sort("row")):
                row, *cells, repeat = alone.row(0)
                raise own.row(row).error(
                    0,
                    f"{', '.join(map(shown, cells))} has no {'further ' * (repeat > 0)}row in {other.table.name}. "
                    f"Each row needs its partner, and {len(alone):,} of {len(ids):,} have none. Add what is missing "
                    f"(a failed comparison has a blank score), or check {theirs.table.key}.on.",
                )
        key = joined(list(theirs.read(0, len(theirs), self.added or theirs.ids)))
        differing = their_ids.with_columns(cells=key.frame.hash_rows()).select(
            pl.col("cells") != pl.col("cells").first().over(on[:-1])
        )
        if (row := first(differing.to_series())) is not None:
            raise key.error(
                row,
                f"an earlier row has the same {' and '.join(map(repr, theirs.ids))} and other values, so its partner "
                f"is not certain. Add a column that tells them apart to {theirs.table.key}.on.",
            )
        order = our_ids.join(their_ids, on=on, maintain_order="left")["row_right"]
        return replace(key, frame=key.frame[order], place=partial(_row_of, theirs.table.name))


def _row_of(name: str, row: int) -> str:
    return f"its row of {name}"
