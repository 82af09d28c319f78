"""A column's cells as text or numbers."""

import re
from collections.abc import Sequence

import polars as pl

_INVISIBLE = " \t\r\n\v\f\u00a0\u2007\u2009\u200b\u200e\u200f\u202f\u3000\ufeff"
_EXACT_INTEGERS = 2**53
_GROUPED = r"^[-+]?[1-9]\d{{0,2}}(?:[{0}]\d{{3}})+(?:[{1}]\d*)?$"
_AMBIGUOUS = r"^[-+]?[1-9]\d{0,2}[.,]\d{3}$"
_PLAIN = r"^[-+]?\d*[{0}]\d+(?:[eE][-+]?\d+)?%?$"
_SPACERS = " '’"
MIXED = "mixed"
"""In place of a decimal mark, for rows from files of which only some have decimal commas."""


class BadCellError(Exception):
    """A cell that cannot be read. `Batch` adds its place."""

    def __init__(self, row: int, problem: str) -> None:
        super().__init__(problem)
        self.row, self.problem = row, problem


class NotANumberError(BadCellError):
    """A cell that should be a number and is not."""


class DoubtfulDecimalError(BadCellError):
    """A cell such as 1,234, which only the plan's `decimal` can settle."""


def shown(value: object) -> str:
    """A cell as a message quotes it."""
    text = str(value)
    return repr(text if len(text) <= 60 else f"{text[:60]}...")


def first(mask: pl.Series) -> int | None:
    rows = mask.fill_null(False).arg_true()
    return int(rows[0]) if len(rows) else None


def as_text(column: pl.Series) -> pl.Series:
    """Stripped text, null where blank. A whole number reads the same whatever its type."""
    if column.dtype.is_integer():
        return column.cast(pl.String)
    if column.dtype.is_float() or column.dtype.is_decimal():
        column = column.fill_nan(None) if column.dtype.is_float() else column
        return column.cast(pl.String).str.replace(r"^(-?\d+)\.0+$", "$1")
    if isinstance(column.dtype, pl.Duration):
        return as_text(column.dt.total_microseconds() / 1e6)
    if column.dtype.is_nested() or column.dtype == pl.Object:
        raise BadCellError(0, f"holds {column.dtype}, not text or numbers. Give one plain value to a cell.")
    try:
        text = column.cast(pl.String).str.strip_chars(_INVISIBLE)
    except pl.exceptions.PolarsError:
        raise BadCellError(0, f"holds {column.dtype} that is not text. Store it as text.") from None
    if text.str.starts_with('="').any():  # How exports keep a spreadsheet from dropping leading zeros.
        text = text.str.replace(r'^="([^"]*)"$', "$1")
    if text.str.contains("e+", literal=True).any():
        text = _in_plain_digits(text)
    if text.str.len_bytes().sum() != text.str.len_chars().sum():
        text = text.str.normalize("NFC").str.replace_all("[\u00a0\u2007\u2009\u202f]", " ")
    return text.replace("", None) if (text == "").any() else text


def _in_plain_digits(text: pl.Series) -> pl.Series:
    """R writes 100000 as 1e+05, but only where that is shorter and exact. A number rounded by %g has more digits."""
    short = text.set(~text.str.contains(r"^[1-9](?:[.,]\d{1,3})?e\+(?:0[5-9]|1[0-4])$").fill_null(False), None)
    plain = short.str.replace(",", ".").cast(pl.Float64).cast(pl.Int64).cast(pl.String)
    return plain.zip_with((plain.str.len_bytes() > text.str.len_bytes()).fill_null(False), text)


def check_exact(column: pl.Series) -> None:
    """Refuses ids that lost digits when they were stored as floats."""
    if column.dtype.is_float():
        limit = _EXACT_INTEGERS if column.dtype == pl.Float64 else 2**24
        if (row := first(column.fill_nan(None).abs() >= limit)) is not None:
            raise BadCellError(row, "holds ids too long for its floats, so digits are lost. Store them as text.")


def check_unrounded(text: pl.Series) -> None:
    """Refuses ids that a spreadsheet took for numbers."""
    suspect = text.str.contains("+", literal=True).any()
    if suspect and (row := first(text.str.contains(r"^\d(?:[.,]\d+)?[eE]\+\d\d$"))) is not None:
        raise BadCellError(
            row, f"holds {shown(text[row])}, an id that has lost digits. Export it again, with ids stored as text."
        )


def decimal_mark(cells: Sequence[str], separator: str) -> str | None:
    """The mark that some cells show beyond doubt, or the one that goes with the separator."""
    telling = [cell for cell in map(str.strip, cells) if len(cell) < 40 and not re.match(_AMBIGUOUS, cell)]
    marks = [mark for mark in ".," if any(re.match(_PLAIN.format(mark), cell) for cell in telling)]
    if len(marks) == 1:
        return marks[0]
    return "," if separator == ";" and not marks else None


def _mark_of(text: pl.Series, hint: str | None) -> str:
    """The decimal mark of one column. 1,234 alone does not show it."""
    ambiguous = text.str.contains(_AMBIGUOUS)
    if hint == MIXED and (row := first(ambiguous | text.str.contains(",", literal=True))) is not None:
        raise BadCellError(
            row, f"holds {shown(text[row])}, and the table's files differ in their decimal mark. Save them all alike."
        )
    telling = text.filter(~ambiguous)
    for mark, other in (".", ","), (",", "."):
        grouped = telling.str.contains(_GROUPED.format(other + _SPACERS, mark))
        marked = telling.str.contains(f"[{mark}]|[{other}].*[{other}]")
        if (telling.str.contains(_PLAIN.format(mark)) | (grouped & marked)).any():
            return mark
    # The rest of the file can show that 1,234 is a fraction. That it is in thousands, the plan must say.
    doubtful = ambiguous & ~text.str.contains(hint or ".", literal=True)
    if (row := first(doubtful)) is not None:
        raise DoubtfulDecimalError(row, f"holds {shown(text[row])}, which may be a fraction or thousands.")
    return "," if hint == "," else "."


def as_numbers(
    column: pl.Series, words: Sequence[str], percent: bool, declared: str | None, hint: str | None
) -> pl.Series:
    """Float64, null where a cell is blank or one of `words`."""
    if column.dtype.is_numeric() or column.dtype in (pl.Boolean, pl.Null):
        return column.cast(pl.Float64)
    if column.dtype == pl.String and (declared or hint) in (None, ".") and not words:
        numbers = column.cast(pl.Float64, strict=False)
        if numbers.null_count() == column.null_count():
            return numbers
    original = text = as_text(column)
    if words:
        listed = text.str.to_lowercase().is_in([word.strip().lower() for word in words])
        original = text = text.set(listed.fill_null(False), None)
    text = text.str.replace("−", "-", literal=True)
    hundredths = text.str.ends_with("%") if percent else None
    if percent:
        text = text.str.strip_suffix("%").str.strip_chars_end(_INVISIBLE)
    numbers = _parse(text, declared or _mark_of(text, hint))
    if (row := first(numbers.is_null() & text.is_not_null())) is not None:
        raise NotANumberError(row, f"holds {shown(original[row])}, which is not a number.")
    return numbers if hundredths is None else (numbers / 100).zip_with(hundredths.fill_null(False), numbers)


def _parse(text: pl.Series, mark: str) -> pl.Series:
    other = "," if mark == "." else "."
    cell = pl.first()
    spacers = f"[{other}{_SPACERS}]"
    plain = (
        pl.when(cell.str.contains(_GROUPED.format(other + _SPACERS, mark)))
        .then(cell.str.replace_all(spacers, ""))
        .when(~cell.str.contains(other, literal=True))
        .then(cell)
    )
    return text.to_frame().select(plain.str.replace(",", ".").cast(pl.Float64, strict=False)).to_series()
