"""A batch: some rows of a table, which know where they came from.

Every reader of trials, people or logs takes its cells from a `Batch`, as text, numbers, choices or dates. A cell that
cannot be read in the way that is asked for gives an error that names its file, line and column.

A cell is *untidied* while it is as the file gave it, before spaces are stripped and blanks are made null. A
*dictionary-encoded* column is stored as a list of values, its *dictionary*, and each row's position in that list. An
`EncodedFrame` is a data frame that may have such columns.

The *ledger* is the table of the results that accounts for every row of the input. A row that is read but not used is
*set aside*, and counted in the ledger under a reason.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from itertools import product
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from evenmatch._arrays import Bools, Floats, Ints
from evenmatch.errors import InputError
from evenmatch.plan.files import DateOrder
from evenmatch.questions import Answer, Question
from evenmatch.read.formats.cells import (
    MIXED_MARKS,
    BadCellError,
    DoubtfulDecimalError,
    NotANumberError,
    as_numbers,
    as_text,
    check_float_ids,
    check_text_ids,
    first_true,
    quote_cell,
)
from evenmatch.read.formats.container import EncodedFrame, Place
from evenmatch.read.formats.dates import UnknownOrderError, as_dates
from evenmatch.read.formats.file_dates import DateSource
from evenmatch.read.formats.lookup import distinct_rows

_YES_WORDS = (
    "1 1.0 true t yes y match matched accept accepted mated genuine target tgt same wahr vrai "
    "gen pos positive authentic client"
)
_NO_WORDS = (
    "0 0.0 -1 -1.0 false f no n reject rejected impostor imposter different falsch faux imp neg negative diff mismatch"
)
_NEGATED_WORDS = [
    "".join(parts)
    for parts in product(("non", "no", "not"), ("", "-", "_", " "), ("match", "matched", "mated", "target"))
]
YES_NO_WORDS = dict.fromkeys(_YES_WORDS.split(), 1) | dict.fromkeys([*_NO_WORDS.split(), *_NEGATED_WORDS], 0)
"""The words, in lower case, that a column of labels or decisions may hold: 1 for yes and 0 for no."""

_DITTO_MARKS = ['"', "''", "\u3003", "\u201d"]
_MOST_CHOICES_LISTED = 12


class _DecodedOnUse:
    """The descriptor behind `Batch.frame`, which stores an `EncodedFrame` and gives a plain data frame.

    Parquet gives text as positions in a dictionary, which is far cheaper to look up than a string on every row. So
    the columns are kept as they came, and are decoded only if someone asks for the whole frame.
    """

    def __get__(self, batch: "Batch | None", owner: type) -> pl.DataFrame:
        if batch is None:
            raise AttributeError  # This tells the dataclass that the field has no default.
        return batch._encoded_frame.decoded

    def __set__(self, batch: "Batch", frame: pl.DataFrame | EncodedFrame) -> None:
        vars(batch)["frame"] = frame if isinstance(frame, EncodedFrame) else EncodedFrame(frame)


@dataclass(frozen=True)
class Batch:
    """Some rows of a table, with the means to read their cells and to say where a bad one stands."""

    frame: _DecodedOnUse = _DecodedOnUse()
    """The columns that were asked for, in the types that the file gave. `raw` is the cheaper way to one of them."""
    place: Place  # type: ignore[misc]  # mypy takes the descriptor above for a default.
    """A function that names the file and line of a row, given its position in the batch, for a message."""
    key: str  # type: ignore[misc]
    """Where the plan names the table, such as `systems.a.comparisons`. Messages quote it."""
    set_aside: Mapping[str, int] = field(default_factory=dict)
    """How many rows were read and are not in the frame, by the reason that the ledger will give."""
    decimal: str | None = None
    """The decimal mark that the plan declares."""
    likely_decimal: str | None = None
    """The decimal mark that the start of the file shows."""
    date_sources: tuple[DateSource, ...] = ()
    """The tables that the columns come from, whose other rows may show the order of day and month."""

    @property
    def _encoded_frame(self) -> EncodedFrame:
        """The columns as they are stored, some perhaps dictionary-encoded."""
        encoded: EncodedFrame = vars(self)["frame"]
        return encoded

    def __len__(self) -> int:
        return self._encoded_frame.stored.height

    def error(self, row: int, problem: str, remedy: str = "", *, key: str | None = None) -> InputError:
        """Return an error about a row, which starts with its file and line. The other arguments are `InputError`'s."""
        return InputError(f"{self.place(int(row))}: {problem}", remedy, key=key)

    # Columns as the file holds them.

    def has(self, column: str) -> bool:
        """Return whether the batch has a column."""
        return column in self._encoded_frame.stored.columns

    def raw(self, column: str) -> pl.Series:
        """Return a column in the type that the file gave, untidied."""
        return self._encoded_frame.column(column)

    def is_float32(self, column: str) -> bool:
        """Return whether the file held a column's numbers in single precision, or less."""
        return self._encoded_frame.stored.schema[column] in (pl.Float32, pl.Float16)

    def encoded(self, column: str) -> tuple[Ints | None, pl.Series]:
        """Return each row's position in the column's dictionary, and that dictionary, if the file gave one.

        The dictionary may repeat a value, and may have entries that no row uses. If the column has no dictionary, or
        one with more entries than the batch has rows, the result is `(None, cells)`, with one cell for each row.
        """
        stored = self._encoded_frame.stored[column]
        dictionary = self._encoded_frame.dictionaries.get(column)
        if isinstance(stored.dtype, pl.Categorical | pl.Enum) and len(stored) and not stored.has_nulls():
            return _codes_of_categories(stored)
        if dictionary is None or len(dictionary) > len(stored):
            return None, self.raw(column)
        return stored.to_numpy(), dictionary

    def distinct(self, column: str) -> tuple[Ints, pl.Series]:
        """Return `(codes, cells)`: the column's distinct cells, untidied, and each row's position among them.

        So `cells[codes]` is the column. Null counts as one of the distinct cells.
        """
        codes, values = self.encoded(column)
        if codes is None:
            if values.dtype.is_nested() or values.dtype in (pl.Object, pl.Null):
                values = self.text(column)
            first_rows, codes = distinct_rows(values)
            return codes, values.gather(first_rows)
        is_used = np.zeros(len(values), np.bool_)
        is_used[codes] = True
        used = values.filter(is_used)
        first_entries, code_of_used = distinct_rows(used)
        if len(first_entries) == len(values):
            return codes, values
        code_of_entry = np.zeros(len(values), np.intp)
        code_of_entry[is_used] = code_of_used
        return code_of_entry.take(codes), used.gather(first_entries)

    def per_value(self, column: str, function: Callable[["Batch"], NDArray[Any]]) -> NDArray[Any]:
        """Return a function's value for every row, having worked it out only once for each distinct cell of a column.

        The function is given a batch with just that column, and a row for each distinct cell. An error about such a
        row names the first place where the cell stands.
        """
        codes, values = self.distinct(column)

        def first_place(code: int) -> str:
            return self.place(int(np.argmax(codes == code)))

        distinct_cells = replace(self, frame=values.to_frame(column), place=first_place)
        return function(distinct_cells).take(codes)

    # Other batches that are made from this one.

    def take(self, rows: Ints) -> "Batch":
        """Return a batch of the rows at these positions."""
        place = self.place  # The new batch keeps only this function alive, and not all the rows.
        taken = replace(self._encoded_frame, stored=self._encoded_frame.stored[rows])
        return replace(self, frame=taken, place=lambda row: place(int(rows[row])))

    def only(self, column: str) -> "Batch":
        """Return the batch with just one of its columns."""
        encoded = self._encoded_frame
        dictionaries = {name: values for name, values in encoded.dictionaries.items() if name == column}
        return replace(self, frame=EncodedFrame(encoded.stored[column].to_frame(), dictionaries))

    def where(self, keep: Bools, reason: str) -> "Batch":
        """Return a batch of the rows where `keep` is true. The others are counted in its `set_aside` under `reason`."""
        if keep.all():
            return self
        rows = np.flatnonzero(keep)
        set_aside = dict(self.set_aside)
        set_aside[reason] = set_aside.get(reason, 0) + len(self) - len(rows)
        kept = self.take(rows)
        # Without `frame`, `replace` would read that field, and so decode it.
        return replace(kept, frame=kept._encoded_frame, set_aside=set_aside)

    def with_columns(self, *added: pl.Series) -> "Batch":
        """Return the batch with these columns as well, or in place of those of the same name."""
        added_names = {column.name for column in added}
        encoded = self._encoded_frame
        dictionaries = {name: values for name, values in encoded.dictionaries.items() if name not in added_names}
        return replace(self, frame=EncodedFrame(encoded.stored.with_columns(added), dictionaries))

    def with_codes(self, columns: Sequence[str]) -> "Batch":
        """Return the batch with those of some columns that hold plain text dictionary-encoded, with one dictionary.

        Whatever is then worked out from their cells is worked out once for each distinct one.
        """
        encoded = self._encoded_frame
        plain = [encoded.stored[name] for name in columns if encoded.stored.schema[name] == pl.String]
        if not plain:
            return self
        cells = pl.concat(plain, rechunk=True)
        first_rows, codes = distinct_rows(cells)
        if len(first_rows) > len(self):  # `encoded` would not give so long a dictionary.
            return self
        dictionary = cells[first_rows] + ""  # The copy does not keep all the cells alive.
        stored, dictionaries = [], dict(encoded.dictionaries)
        for column, own_codes in zip(plain, np.split(codes.astype(np.uint32), len(plain)), strict=True):
            stored.append(pl.Series(column.name, own_codes))
            dictionaries[column.name] = dictionary.alias(column.name)
        return replace(self, frame=EncodedFrame(encoded.stored.with_columns(stored), dictionaries))

    def blanked(self, columns: Sequence[str], values: Sequence[str | float]) -> "Batch":
        """Return the batch with these columns as text, and blank where they hold one of `values`, ignoring case."""
        words = [str(value).strip().lower().removesuffix(".0") for value in values]
        blanked = []
        for column in columns:
            text = self.text(column)
            is_listed = text.str.to_lowercase().is_in(words).fill_null(False)
            blanked.append(text.set(is_listed, None))
        return self.with_columns(*blanked)

    # Cells as text, numbers, choices and dates.

    @contextmanager
    def _locating_bad_cells(self, column: str, remedy_for_non_number: str = "") -> Iterator[None]:
        """Turn a `BadCellError` into an `InputError` that names the cell's file, line and column."""
        try:
            yield
        except BadCellError as bad_cell:
            problem = f"column {column!r} {bad_cell.problem}"
            if isinstance(bad_cell, DoubtfulDecimalError):
                key = f"{self.key}.decimal"
                raise self.error(bad_cell.row, problem, f'Set {key} to "," or ".".', key=key) from None
            if isinstance(bad_cell, NotANumberError):
                raise self.error(bad_cell.row, problem, remedy_for_non_number) from None
            raise self.error(bad_cell.row, problem) from None

    def text(self, column: str) -> pl.Series:
        """Return a column as stripped text, with null for a blank."""
        with self._locating_bad_cells(column):
            return as_text(self.raw(column))

    def untidied_text(self, column: str, rows: Ints) -> pl.Series:
        """Return a column's cells in some rows as text that `as_text` may have yet to tidy.

        Tidying a few cells takes nearly as long as tidying many, so it is best left until many are gathered.
        """
        cells = self._encoded_frame.column(column, rows)
        return cells if cells.dtype == pl.String else self.take(rows).text(column)

    def required_text(self, column: str) -> pl.Series:
        """Return a column of ids as text. An id that is blank, is a ditto mark or has lost digits is an error."""
        with self._locating_bad_cells(column):
            check_float_ids(self.raw(column))
            text = self.text(column)
            check_text_ids(text)
        ditto_row = first_true(text.is_in(_DITTO_MARKS))
        if ditto_row is not None:
            raise self.error(ditto_row, f"column {column!r} holds a ditto mark.", "Write the id out.")
        if text.has_nulls():
            blank_row = first_true(text.is_null()) or 0
            remedy = "Fill it in, or remove the row."
            if blank_row == 0:
                remedy += " If the header takes two rows, make them one, with a name for each column."
            raise self.error(blank_row, f"column {column!r} is blank.", remedy)
        return text

    def numbers(
        self, column: str, missing: Sequence[float | str] = (), percent: bool = False, key: str | None = None
    ) -> Floats:
        """Return a column as float64, with NaN where a cell is blank or is listed in `missing`.

        With `percent`, 5% is read as 0.05. Any other cell that is no number is an error. If `key` is given, that error
        advises listing the cell under this setting of the plan.
        """
        raw = self.raw(column)
        if raw.dtype == pl.Float32:
            parsed = raw  # NumPy widens it below, in half the time that Polars takes.
        else:
            missing_words = [value for value in missing if isinstance(value, str)]
            remedy = f"Correct it, or list it in {key}." if key else "Correct it, or leave the cell blank."
            with self._locating_bad_cells(column, remedy):
                parsed = as_numbers(raw, missing_words, percent, self.decimal, self.likely_decimal)
        values: Floats = parsed.to_numpy().astype(np.float64, copy=False)
        if not missing:
            return values
        missing_numbers = pl.Series([str(value) for value in missing]).cast(pl.Float64, strict=False).drop_nulls()
        if raw.dtype == pl.Float32:
            missing_numbers = missing_numbers.cast(pl.Float32)  # They must be rounded as the cells were.
        return np.where(np.isin(values, missing_numbers.to_numpy()), np.nan, values)

    def choice(self, column: str, meanings: Mapping[str, int], expected: str | None = None) -> Ints:
        """Return the number that `meanings` gives to each cell's word, or -1 where the cell is blank.

        The words of `meanings` are in lower case, and a cell's case does not matter. Any other word is an error, which
        ends "It must be <expected>." Without `expected`, the error lists the words of `meanings`.
        """

        def look_up(distinct_cells: Batch) -> Ints:
            """Return the number of each of the column's distinct cells."""
            text = distinct_cells.text(column)
            words = text.str.to_lowercase()
            codes = words.replace_strict(dict(meanings), default=None, return_dtype=pl.Int64).set(words.is_null(), -1)
            unknown = first_true(codes.is_null())
            if unknown is not None:
                wanted = expected or f"one of {', '.join(list(meanings)[:_MOST_CHOICES_LISTED])}"
                problem = f"column {column!r} holds {quote_cell(text[unknown])}."
                raise distinct_cells.error(unknown, problem, f"It must be {wanted}.")
            return codes.to_numpy()

        return self.per_value(column, look_up)

    def flags(self, column: str) -> Ints:
        """Return a column of yes-or-no words as 1 for yes, 0 for no and -1 for a blank."""
        return self.choice(column, YES_NO_WORDS, "1 or 0, true or false, match or non-match, or accept or reject")

    def dates(self, column: str, order: DateOrder | None = None) -> pl.Series:
        """Return a column as dates and times. `order` is the plan's order of day and month, if it gives one.

        Without it, the order is the one that these rows prove, or else the one that the rest of their table proves.
        """
        with self._locating_bad_cells(column):
            try:
                return as_dates(self.raw(column), order)
            except UnknownOrderError as doubt:
                order = self.date_order_of_table(column)
                if order is not None:
                    return as_dates(self.raw(column), order)
                answers = [
                    Answer("the day is first", ("subjects",), {"date_order": "day_first"}),
                    Answer("the month is first", ("subjects",), {"date_order": "month_first"}),
                    Answer("the year is first, or the order varies", deed="write the dates as 2024-01-31"),
                ]
                raise Question(f"{self.place(doubt.row)}: column {column!r} {doubt.problem}", answers) from None

    def date_order_of_table(self, column: str) -> DateOrder | None:
        """Return the order of day and month that the rows' file or table proves in a column, reading it if need be."""
        return next(filter(None, (source.order(column) for source in self.date_sources)), None)


def _codes_of_categories(column: pl.Series) -> tuple[Ints | None, pl.Series]:
    """Return what `Batch.encoded` does for a categorical column without blanks, which has codes of its own."""
    codes = column.to_physical().to_numpy()
    entries = int(codes.max()) + 1
    if entries > len(column):
        return None, column
    row_of_code = np.zeros(entries, np.intp)
    row_of_code[codes] = np.arange(len(codes))
    return codes.astype(np.uint32, copy=False), column[row_of_code].cast(pl.String)


def join_batches(batches: Sequence[Batch]) -> Batch:
    """Return one batch with the rows of them all, in order. A column whose type differs between them becomes text.

    If only some of the batches seem to have decimal commas, the result's `likely_decimal` is `MIXED_MARKS`, and a cell
    such as 1,234 is then refused when it is read as a number, unless the plan declares the decimal mark.
    """
    if len(batches) == 1:
        return batches[0]
    first_batch = batches[0]
    starts = np.cumsum([0, *map(len, batches)])
    places = [batch.place for batch in batches]

    def place(row: int) -> str:
        """Name the file and line of a row of the joined batch, by asking the batch that the row came from."""
        index = int(np.searchsorted(starts, row, side="right")) - 1
        return places[index](row - int(starts[index]))

    types = {name: _common_type([batch.frame[name] for batch in batches]) for name in first_batch.frame.columns}
    frames = []
    set_aside: dict[str, int] = {}
    for batch in batches:
        converted = []
        for name, dtype in types.items():
            cells = batch.frame[name]
            if dtype is None:
                converted.append(batch.text(name))
            elif cells.dtype != dtype:  # It is blank throughout.
                converted.append(pl.Series(name, dtype=dtype).extend_constant(None, len(cells)))
        frames.append(batch.frame.with_columns(converted))
        for reason, rows in batch.set_aside.items():
            set_aside[reason] = set_aside.get(reason, 0) + rows

    has_comma = [batch.likely_decimal == "," for batch in batches]
    likely_decimal = MIXED_MARKS if any(has_comma) and not all(has_comma) else first_batch.likely_decimal
    frame = pl.concat(frames, rechunk=True)
    date_sources = first_batch.date_sources
    if any(batch.date_sources != date_sources for batch in batches):
        date_sources = tuple(replace(source, position=None) for source in date_sources)
    return replace(
        first_batch,
        frame=frame,
        place=place,
        set_aside=set_aside,
        likely_decimal=likely_decimal,
        date_sources=date_sources,
    )


def _common_type(pieces: Sequence[pl.Series]) -> pl.DataType | None:
    """Return the type of the pieces of a column that are not blank throughout, or None if they have several types."""
    types = [piece.dtype for piece in pieces if piece.count()] or [pieces[0].dtype]
    return types[0] if all(dtype == types[0] for dtype in types) else None
