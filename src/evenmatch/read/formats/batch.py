"""Some rows of a table, which know where they came from."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace

import numpy as np
import polars as pl

from evenmatch._arrays import Bools, Floats, Ints
from evenmatch.errors import InputError
from evenmatch.plan.files import DateOrder
from evenmatch.read.formats import cells
from evenmatch.read.formats.container import Place
from evenmatch.read.formats.dates import as_dates

_YES = "1 1.0 true t yes y match matched accept accepted mated genuine target same wahr vrai"
_NO = "0 0.0 -1 -1.0 false f no n reject rejected impostor imposter different falsch faux"
_NEGATED = [f"{no}{gap}{word}" for no in ("non", "no", "not") for gap in ("", "-", "_", " ")
            for word in ("match", "matched", "mated", "target")]  # fmt: skip
FLAGS = dict.fromkeys(_YES.split(), 1) | dict.fromkeys([*_NO.split(), *_NEGATED], 0)


@dataclass(frozen=True)
class Batch:
    frame: pl.DataFrame
    """The columns that were asked for, in the types that the file gave."""
    place: Place
    """The file and line of a row, for a message."""
    key: str
    set_aside: Mapping[str, int] = field(default_factory=dict)
    """Rows that were read and are not in the frame, by ledger reason."""
    decimal: str | None = None
    """The decimal mark that the plan declares."""
    likely_decimal: str | None = None
    """The one that the start of the file shows."""

    def __len__(self) -> int:
        return self.frame.height

    def error(self, row: int, message: str) -> InputError:
        return InputError(f"{self.place(int(row))}: {message}")

    def take(self, rows: Ints) -> "Batch":
        place = self.place
        return replace(self, frame=self.frame[rows], place=lambda row: place(int(rows[row])))

    def where(self, keep: Bools, reason: str) -> "Batch":
        """The rows to keep. The others are counted under the reason."""
        if keep.all():
            return self
        rows = np.flatnonzero(keep)
        set_aside = {**self.set_aside, reason: self.set_aside.get(reason, 0) + len(self) - len(rows)}
        return replace(self.take(rows), set_aside=set_aside)

    def blanked(self, columns: Sequence[str], values: Sequence[str | float]) -> "Batch":
        """These columns as text, blank where they hold one of the values."""
        words = [str(value).strip().lower().removesuffix(".0") for value in values]
        texts = map(self.text, columns)
        blanked = [text.set(text.str.to_lowercase().is_in(words).fill_null(False), None) for text in texts]
        return replace(self, frame=self.frame.with_columns(blanked))

    @contextmanager
    def _naming(self, column: str, remedy: str = "") -> Iterator[None]:
        try:
            yield
        except cells.BadCellError as bad:
            problem = bad.problem.replace("Set {key}.", f"Set {self.key}.")
            ending = remedy if problem.endswith("not a number.") else ""
            raise self.error(bad.row, f"column {column!r} {problem}{ending}") from None

    def text(self, column: str) -> pl.Series:
        """Stripped text, null where blank."""
        with self._naming(column):
            return cells.as_text(self.frame[column])

    def required(self, column: str) -> pl.Series:
        """The text of a column of ids, none of which may be blank."""
        with self._naming(column):
            cells.check_exact(self.frame[column])
            text = self.text(column)
            cells.check_unrounded(text)
        if text.has_nulls():
            row = cells.first(text.is_null()) or 0
            raise self.error(row, f"column {column!r} is blank. Fill it in, or remove the row.")
        return text

    def numbers(
        self, column: str, missing: Sequence[float | str] = (), percent: bool = False, key: str | None = None
    ) -> Floats:
        """Float64, NaN where blank or listed in `missing`. `key` is where the plan lists such values."""
        words = [value for value in missing if isinstance(value, str)]
        remedy = f" Correct it, or list it in {key}." if key else " Correct it, or leave the cell blank."
        raw = self.frame[column]
        with self._naming(column, remedy):
            values = cells.as_numbers(raw, words, percent, self.decimal, self.likely_decimal).to_numpy()
        if not missing:
            return values
        listed = pl.Series([str(value) for value in missing]).cast(pl.Float64, strict=False).drop_nulls()
        if raw.dtype == pl.Float32:
            listed = listed.cast(pl.Float32)
        return np.where(np.isin(values, listed.to_numpy()), np.nan, values)

    def choice(self, column: str, meanings: Mapping[str, int], expected: str | None = None) -> Ints:
        """The meaning of each cell, regardless of case, or -1 where it is blank."""
        raw = self.frame[column]
        if raw.dtype.is_nested() or raw.dtype in (pl.Object, pl.Null) or raw.dtype.is_float():
            raw = self.text(column)
        distinct = raw.drop_nulls().unique()
        with self._naming(column):
            words = cells.as_text(distinct).str.to_lowercase()
        codes = words.replace_strict(dict(meanings), default=None, return_dtype=pl.Int64)
        codes = codes.set(words.is_null(), -1)
        if codes.has_nulls():
            row = cells.first(raw.is_in(distinct.filter(codes.is_null()).implode())) or 0
            expected = expected or f"one of {', '.join(list(meanings)[:12])}"
            raise self.error(row, f"column {column!r} holds {cells.shown(raw[row])}. It must be {expected}.")
        if len(distinct) > 4:
            return raw.replace_strict(distinct, codes, default=-1, return_dtype=pl.Int64).to_numpy()
        result = np.full(len(raw), -1)
        for position, code in enumerate(codes):
            result += (raw == distinct[position : position + 1]).fill_null(False).to_numpy() * (code + 1)
        return result

    def flags(self, column: str) -> Ints:
        """1 for yes, 0 for no and -1 for blank."""
        return self.choice(column, FLAGS, "1 or 0, true or false, match or non-match, or accept or reject")

    def dates(self, column: str, order: DateOrder | None = None) -> pl.Series:
        with self._naming(column):
            return as_dates(self.frame[column], order)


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
