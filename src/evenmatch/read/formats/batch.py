"""Some rows of a table, which know where they came from."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from evenmatch._arrays import Bools, Floats, Ints
from evenmatch.errors import InputError
from evenmatch.plan.files import DateOrder
from evenmatch.read.formats import cells
from evenmatch.read.formats.container import Columns, Place
from evenmatch.read.formats.dates import as_dates
from evenmatch.read.formats.lookup import distinct_rows

_YES = "1 1.0 true t yes y match matched accept accepted mated genuine target same wahr vrai"
_YES += " gen pos positive authentic client"
_NO = (
    "0 0.0 -1 -1.0 false f no n reject rejected impostor imposter different falsch faux imp neg negative diff mismatch"
)
_DITTO_MARKS = ['"', "''", "\u3003", "\u201d"]
_NEGATED = [f"{no}{gap}{word}" for no in ("non", "no", "not") for gap in ("", "-", "_", " ")
            for word in ("match", "matched", "mated", "target")]  # fmt: skip
FLAGS = dict.fromkeys(_YES.split(), 1) | dict.fromkeys([*_NO.split(), *_NEGATED], 0)


class _DecodedOnUse:
    """Keeps a batch's columns as they came, and spells out the encoded ones only if the whole frame is asked for."""

    def __get__(self, batch: "Batch | None", owner: type) -> pl.DataFrame:
        if batch is None:
            raise AttributeError  # This tells the dataclass that the field has no default.
        return batch._columns.decoded

    def __set__(self, batch: "Batch", frame: pl.DataFrame | Columns) -> None:
        vars(batch)["frame"] = frame if isinstance(frame, Columns) else Columns(frame)


@dataclass(frozen=True)
class Batch:
    frame: _DecodedOnUse = _DecodedOnUse()
    """The columns that were asked for, in the types that the file gave. `raw` is the cheaper way to one of them."""
    place: Place  # type: ignore[misc]  # mypy takes the descriptor above for a default.
    """The file and line of a row, for a message."""
    key: str  # type: ignore[misc]
    set_aside: Mapping[str, int] = field(default_factory=dict)
    """Rows that were read and are not in the frame, by ledger reason."""
    decimal: str | None = None
    """The decimal mark that the plan declares."""
    likely_decimal: str | None = None
    """The one that the start of the file shows."""

    @property
    def _columns(self) -> Columns:
        columns: Columns = vars(self)["frame"]
        return columns

    def __len__(self) -> int:
        return self._columns.stored.height

    def error(self, row: int, problem: str, remedy: str = "", *, key: str | None = None) -> InputError:
        return InputError(f"{self.place(int(row))}: {problem}", remedy, key=key)

    def raw(self, column: str) -> pl.Series:
        return self._columns.column(column)

    def is_float32(self, column: str) -> bool:
        """Whether the file held these numbers in single precision, or less."""
        return self._columns.stored.schema[column] in (pl.Float32, pl.Float16)

    def encoded(self, column: str) -> tuple[Ints | None, pl.Series]:
        """Each row's code and the dictionary, which may have entries that no row uses; or else None and the cells."""
        stored, values = self._columns.stored[column], self._columns.dictionaries.get(column)
        if values is None or len(values) > len(stored):
            return None, self.raw(column)
        return stored.to_numpy(), values

    def distinct(self, column: str) -> tuple[Ints, pl.Series]:
        """Each row's position among the column's distinct cells, and those cells, untidied. Null may be one."""
        codes, values = self.encoded(column)
        if codes is None:
            if values.dtype.is_nested() or values.dtype in (pl.Object, pl.Null):
                values = self.text(column)
            rows, codes = distinct_rows(values)
            return codes, values.gather(rows)
        used = np.zeros(len(values), np.bool_)
        used[codes] = True
        return (codes, values) if used.all() else ((np.cumsum(used) - 1).take(codes), values.filter(used))

    def per_value(self, column: str, function: Callable[["Batch"], NDArray[Any]]) -> NDArray[Any]:
        """A function of one column, worked out on a batch with a row to each distinct cell.

        An error about such a row names the first place where the cell stands.
        """
        codes, values = self.distinct(column)
        cells = replace(self, frame=values.to_frame(column), place=lambda at: self.place(int(np.argmax(codes == at))))
        return function(cells).take(codes)

    def take(self, rows: Ints) -> "Batch":
        place, columns = self.place, replace(self._columns, stored=self._columns.stored[rows])
        return replace(self, frame=columns, place=lambda row: place(int(rows[row])))

    def with_columns(self, *added: pl.Series) -> "Batch":
        """With these columns as well, or in place of those of the same name."""
        names = {column.name for column in added}
        coded = {name: values for name, values in self._columns.dictionaries.items() if name not in names}
        return replace(self, frame=Columns(self._columns.stored.with_columns(added), coded))

    def where(self, keep: Bools, reason: str) -> "Batch":
        """The rows to keep. The others are counted under the reason."""
        if keep.all():
            return self
        rows = np.flatnonzero(keep)
        set_aside = {**self.set_aside, reason: self.set_aside.get(reason, 0) + len(self) - len(rows)}
        kept = self.take(rows)
        return replace(kept, frame=kept._columns, set_aside=set_aside)

    def blanked(self, columns: Sequence[str], values: Sequence[str | float]) -> "Batch":
        """These columns as text, blank where they hold one of the values."""
        words = [str(value).strip().lower().removesuffix(".0") for value in values]
        texts = map(self.text, columns)
        blanked = [text.set(text.str.to_lowercase().is_in(words).fill_null(False), None) for text in texts]
        return self.with_columns(*blanked)

    @contextmanager
    def _naming(self, column: str, remedy: str = "") -> Iterator[None]:
        try:
            yield
        except cells.DoubtfulDecimalError as bad:
            key = f"{self.key}.decimal"
            raise self.error(
                bad.row, f"column {column!r} {bad.problem}", f'Set {key} to "," or ".".', key=key
            ) from None
        except cells.NotANumberError as bad:
            raise self.error(bad.row, f"column {column!r} {bad.problem}", remedy) from None
        except cells.BadCellError as bad:
            raise self.error(bad.row, f"column {column!r} {bad.problem}") from None

    def text(self, column: str) -> pl.Series:
        """Stripped text, null where blank."""
        with self._naming(column):
            return cells.as_text(self.raw(column))

    def required(self, column: str) -> pl.Series:
        """The text of a column of ids, none of which may be blank."""
        with self._naming(column):
            cells.check_exact(self.raw(column))
            text = self.text(column)
            cells.check_unrounded(text)
        if (ditto := cells.first(text.is_in(_DITTO_MARKS))) is not None:
            raise self.error(ditto, f"column {column!r} holds a ditto mark. Write the id out.")
        if text.has_nulls():
            row = cells.first(text.is_null()) or 0
            hint = "" if row else " If the header takes two rows, make them one, with a name for each column."
            raise self.error(row, f"column {column!r} is blank. Fill it in, or remove the row.{hint}")
        return text

    def numbers(
        self, column: str, missing: Sequence[float | str] = (), percent: bool = False, key: str | None = None
    ) -> Floats:
        """Float64, NaN where blank or listed in `missing`. `key` is where the plan lists such values."""
        words = [value for value in missing if isinstance(value, str)]
        remedy = f"Correct it, or list it in {key}." if key else "Correct it, or leave the cell blank."
        raw = self.raw(column)
        with self._naming(column, remedy):
            found = (
                raw
                if raw.dtype == pl.Float32
                else cells.as_numbers(raw, words, percent, self.decimal, self.likely_decimal)
            )
        values: Floats = found.to_numpy().astype(np.float64, copy=False)  # NumPy widens in half the time.
        if not missing:
            return values
        listed = pl.Series([str(value) for value in missing]).cast(pl.Float64, strict=False).drop_nulls()
        if raw.dtype == pl.Float32:
            listed = listed.cast(pl.Float32)
        return np.where(np.isin(values, listed.to_numpy()), np.nan, values)

    def choice(self, column: str, meanings: Mapping[str, int], expected: str | None = None) -> Ints:
        """The meaning of each cell, regardless of case, or -1 where it is blank."""

        def meaning(distinct: Batch) -> Ints:
            words = distinct.text(column).str.to_lowercase()
            codes = words.replace_strict(dict(meanings), default=None, return_dtype=pl.Int64).set(words.is_null(), -1)
            if (at := cells.first(codes.is_null())) is not None:
                wanted = expected or f"one of {', '.join(list(meanings)[:12])}"
                cell = cells.shown(distinct.text(column)[at])
                raise distinct.error(at, f"column {column!r} holds {cell}. It must be {wanted}.")
            return codes.to_numpy()

        return self.per_value(column, meaning)

    def flags(self, column: str) -> Ints:
        """1 for yes, 0 for no and -1 for blank."""
        return self.choice(column, FLAGS, "1 or 0, true or false, match or non-match, or accept or reject")

    def dates(self, column: str, order: DateOrder | None = None) -> pl.Series:
        with self._naming(column):
            return as_dates(self.raw(column), order)


def joined(batches: Sequence[Batch]) -> Batch:
    """One batch of them all. A column whose type differs between them becomes text."""
    if len(batches) == 1:
        return batches[0]
    starts = np.cumsum([0, *map(len, batches)])
    places = [batch.place for batch in batches]

    def place(row: int) -> str:
        at = int(np.searchsorted(starts, row, side="right")) - 1
        return places[at](row - int(starts[at]))

    model = batches[0]
    mixed = [name for name, dtype in model.frame.schema.items() if any(b.frame[name].dtype != dtype for b in batches)]
    frames = [batch.frame.with_columns(batch.text(name) for name in mixed) for batch in batches]
    set_aside: dict[str, int] = {}
    for batch in batches:
        for reason, rows in batch.set_aside.items():
            set_aside[reason] = set_aside.get(reason, 0) + rows
    commas = {batch.likely_decimal == "," for batch in batches}
    likely = cells.MIXED if len(commas) > 1 else model.likely_decimal
    return replace(
        model, frame=pl.concat(frames, rechunk=True), place=place, set_aside=set_aside, likely_decimal=likely
    )
