"""Reading a column's cells as text or as numbers, however a person or a spreadsheet wrote them.

A number may have a decimal point or a decimal comma, and the other of the two may group its thousands. A cell such as
1,234 is *ambiguous*: by itself it does not show which is meant.

These functions know a cell only by its row in the column. `Batch` adds the file and the line to their errors.
"""

import re
from collections.abc import Sequence
from itertools import chain

import polars as pl

MIXED_MARKS = "mixed"
"""Stands in place of a decimal mark, for rows from several files of which only some have decimal commas."""

_INVISIBLE = " \t\r\n\v\f\u00a0\u2007\u2009\u200b\u200e\u200f\u202f\u3000\ufeff"
"""The spaces and invisible characters that are stripped from both ends of a cell."""
_SPECIAL_SPACES = "[\u00a0\u2007\u2009\u202f]"
_SIGNS_OF_QUIRKS = " \t\r\n\v\f=+"
"""Tidying changes a cell only if it is empty, or has one of these characters or one outside ASCII."""
_CELLS_JOINED_AT_ONCE = 50_000
_FLOAT64_EXACT_INTEGERS = 2**53
"""From this size on, a float64 cannot tell every whole number from the next."""
_FLOAT32_EXACT_INTEGERS = 2**24
_LONGEST_QUOTE = 60
_LONGEST_SAMPLED_NUMBER = 39
"""A cell with more characters than this is not taken as evidence of a file's decimal mark."""
_AMBIGUOUS = r"^[-+]?[1-9]\d{0,2}[.,]\d{3}$"
_OTHER_MARK = {".": ",", ",": "."}


class BadCellError(Exception):
    """A cell that cannot be read. The problem is worded to follow the column's name, as in "holds 'x', which ..."."""

    def __init__(self, row: int, problem: str) -> None:
        super().__init__(problem)
        self.row = row
        self.problem = problem


class NotANumberError(BadCellError):
    """A cell that should be a number and is not."""


class DoubtfulDecimalError(BadCellError):
    """A cell such as 1,234, which only the plan's `decimal` can settle."""


def quote_cell(value: object) -> str:
    """Return a cell in quotes for a message, cut short if it is long."""
    text = str(value)
    if len(text) > _LONGEST_QUOTE:
        text = f"{text[:_LONGEST_QUOTE]}..."
    return repr(text)


def first_true(mask: pl.Series) -> int | None:
    """Return the position of the first true value of a Boolean column, or None if it has none."""
    rows = mask.fill_null(False).arg_true()
    return int(rows[0]) if len(rows) else None


def as_text(column: pl.Series) -> pl.Series:
    """Return a column of any type as stripped text, with null for a blank.

    A whole number gives the same text whether it is stored as an integer or a float: 7 and 7.0 both give "7", so ids
    agree between files. A duration is given in seconds. A column of lists or objects raises `BadCellError`.
    """
    if column.dtype.is_integer():
        return column.cast(pl.String)
    if column.dtype.is_float():
        column = column.fill_nan(None)
    if column.dtype.is_float() or column.dtype.is_decimal():
        return column.cast(pl.String).str.replace(r"^(-?\d+)\.0+$", "$1")
    if isinstance(column.dtype, pl.Duration):
        return as_text(column.dt.total_microseconds() / 1e6)
    if column.dtype.is_nested() or column.dtype == pl.Object:
        raise BadCellError(0, f"holds {column.dtype}, not text or numbers. Give one plain value to a cell.")
    try:
        text = column.cast(pl.String)
    except pl.exceptions.PolarsError:
        raise BadCellError(0, f"holds {column.dtype} that is not text. Store it as text.") from None
    return _tidied(text.str.strip_chars(_INVISIBLE)) if _may_be_untidy(text) else text


def _may_be_untidy(text: pl.Series) -> bool:
    """Return whether tidying may change a cell. One long string is far quicker to search than many short ones."""
    for start in range(0, len(text), _CELLS_JOINED_AT_ONCE):
        joined = text.slice(start, _CELLS_JOINED_AT_ONCE).str.join("").item()
        if not joined.isascii() or any(sign in joined for sign in _SIGNS_OF_QUIRKS):
            return True
    return (text == "").any()


def _tidied(text: pl.Series) -> pl.Series:
    """Return text without the quirks of the program that wrote it.

    `="007"` becomes 007, 1e+05 becomes 100000, accents and spaces take their standard Unicode form, and an empty cell
    becomes null. Each step is costly, so a cheap test first checks whether any cell needs it.
    """
    if text.str.starts_with('="').any():  # Exports write ="007" to keep a spreadsheet from dropping the zeros.
        text = text.str.replace(r'^="([^"]*)"$', "$1")
    if text.str.contains("e+", literal=True).any():
        text = _in_plain_digits(text)
    is_ascii = text.str.len_bytes().sum() == text.str.len_chars().sum()
    if not is_ascii:
        text = text.str.normalize("NFC").str.replace_all(_SPECIAL_SPACES, " ")
    if (text == "").any():
        text = text.replace("", None)
    return text


def _in_plain_digits(text: pl.Series) -> pl.Series:
    """Return the text with whole numbers that R wrote as 1e+05 written as 100000.

    R uses the exponent form only where it is exact and shorter than the plain digits. So a cell is left as it is if its
    plain digits would be no longer, or if it has more than four significant digits: another program may have rounded
    such a number.
    """
    is_exponent_form = text.str.contains(r"^[1-9](?:[.,]\d{1,3})?e\+(?:0[5-9]|1[0-4])$").fill_null(False)
    exponent_forms = text.set(~is_exponent_form, None)
    plain = exponent_forms.str.replace(",", ".").cast(pl.Float64).cast(pl.Int64).cast(pl.String)
    plain_is_longer = (plain.str.len_bytes() > text.str.len_bytes()).fill_null(False)
    return plain.zip_with(plain_is_longer, text)


def check_float_ids(column: pl.Series) -> None:
    """Refuse ids that lost digits when they were stored as floats."""
    if not column.dtype.is_float():
        return
    limit = _FLOAT64_EXACT_INTEGERS if column.dtype == pl.Float64 else _FLOAT32_EXACT_INTEGERS
    row = first_true(column.fill_nan(None).abs() >= limit)
    if row is not None:
        raise BadCellError(row, "holds ids too long for its floats, so digits are lost. Store them as text.")


def check_text_ids(text: pl.Series) -> None:
    """Refuse ids that a spreadsheet took for numbers and rounded, such as 1.23E+17."""
    if not text.str.contains("+", literal=True).any():
        return
    row = first_true(text.str.contains(r"^\d(?:[.,]\d+)?[eE]\+\d\d$"))
    if row is not None:
        raise BadCellError(
            row, f"holds {quote_cell(text[row])}, an id that has lost digits. Export it again, with ids stored as text."
        )


def _fraction_pattern(mark: str) -> str:
    """Return a regular expression for a number that has this decimal mark and no grouping, such as -0.5e3."""
    return rf"^[-+]?\d*[{mark}]\d+(?:[eE][-+]?\d+)?%?$"


def _group_separators(mark: str) -> str:
    """Return a regular expression for a character that may group thousands, where this is the decimal mark."""
    return f"[{_OTHER_MARK[mark]} '’]"


def _grouped_pattern(mark: str) -> str:
    """Return a regular expression for a number with grouped thousands and perhaps this decimal mark, as 1,234.5."""
    return rf"^[-+]?[1-9]\d{{0,2}}(?:{_group_separators(mark)}\d{{3}})+(?:[{mark}]\d*)?$"


def evident_decimal_mark(rows: Sequence[Sequence[str]], separator: str) -> str | None:
    """Return the decimal mark, "." or ",", that a file's first rows show beyond doubt, or None.

    A mark is shown by a cell such as 0.5 or 12,75, but not by an ambiguous one. If both marks are shown, the result is
    None. If neither is, the result is "," where the `separator` between cells is a semicolon, and otherwise None.
    """
    cells = (cell.strip() for cell in chain.from_iterable(rows))
    unambiguous = [cell for cell in cells if len(cell) <= _LONGEST_SAMPLED_NUMBER and not re.match(_AMBIGUOUS, cell)]
    marks = []
    for mark in (".", ","):
        fraction = re.compile(_fraction_pattern(mark))
        if any(fraction.match(cell) for cell in unambiguous):
            marks.append(mark)
    if len(marks) == 1:
        return marks[0]
    if not marks and separator == ";":
        return ","
    return None


def _decimal_mark_of_column(text: pl.Series, likely_mark: str | None) -> str:
    """Return the decimal mark of one column, or refuse a column that leaves it in doubt.

    The column's own unambiguous cells decide, if any has a mark. Otherwise `likely_mark` does, which is the mark that
    the start of the file shows in any column, and failing that the mark is the point. If `likely_mark` is
    `MIXED_MARKS`, any cell that is ambiguous or has a comma is refused.
    """
    is_ambiguous = text.str.contains(_AMBIGUOUS)
    if likely_mark == MIXED_MARKS:
        row = first_true(is_ambiguous | text.str.contains(",", literal=True))
        if row is not None:
            raise BadCellError(
                row,
                f"holds {quote_cell(text[row])}, and the table's files differ in their decimal mark. "
                "Save them all alike.",
            )
    unambiguous = text.filter(~is_ambiguous)
    for mark, other_mark in _OTHER_MARK.items():
        is_fraction = unambiguous.str.contains(_fraction_pattern(mark))
        is_grouped = unambiguous.str.contains(_grouped_pattern(mark))
        # A grouped number shows the mark if it has it (1,234.5), or has the other one twice (1,234,567).
        shows_mark = unambiguous.str.contains(f"[{mark}]|[{other_mark}].*[{other_mark}]")
        if (is_fraction | (is_grouped & shows_mark)).any():
            return mark
    # An ambiguous cell is read as a fraction if it has the file's likely decimal mark. It is never guessed to be in
    # thousands: for that, the plan must declare `decimal`.
    row = first_true(is_ambiguous & ~text.str.contains(likely_mark or ".", literal=True))
    if row is not None:
        raise DoubtfulDecimalError(row, f"holds {quote_cell(text[row])}, which may be a fraction or thousands.")
    return "," if likely_mark == "," else "."


def as_numbers(
    column: pl.Series,
    missing_words: Sequence[str],
    allow_percent: bool,
    declared_mark: str | None,
    likely_mark: str | None,
) -> pl.Series:
    """Return a column as Float64, with null where a cell is blank or is one of `missing_words`.

    Any other cell that is no number raises `NotANumberError`. With `allow_percent`, 5% is read as 0.05. `declared_mark`
    is the decimal mark that the plan declares, and is used if it is given. Otherwise the mark is worked out from the
    column and from `likely_mark`, the mark that the start of the file shows.
    """
    if column.dtype.is_numeric() or column.dtype in (pl.Boolean, pl.Null):
        return column.cast(pl.Float64)
    if column.dtype == pl.String and (declared_mark or likely_mark) in (None, ".") and not missing_words:
        # Most columns hold plain numbers, for which a cast is enough.
        numbers = column.cast(pl.Float64, strict=False)
        if numbers.null_count() == column.null_count():
            return numbers

    written = as_text(column)
    if missing_words:
        is_missing = written.str.to_lowercase().is_in([word.strip().lower() for word in missing_words])
        written = written.set(is_missing.fill_null(False), None)
    text = written.str.replace("−", "-", literal=True)
    is_percentage = None
    if allow_percent:
        is_percentage = text.str.ends_with("%").fill_null(False)
        text = text.str.strip_suffix("%").str.strip_chars_end(_INVISIBLE)

    numbers = _parse_numbers(text, declared_mark or _decimal_mark_of_column(text, likely_mark))
    row = first_true(numbers.is_null() & text.is_not_null())
    if row is not None:
        raise NotANumberError(row, f"holds {quote_cell(written[row])}, which is not a number.")
    if is_percentage is None:
        return numbers
    return (numbers / 100).zip_with(is_percentage, numbers)


def _parse_numbers(text: pl.Series, mark: str) -> pl.Series:
    """Return text as Float64, given its decimal mark. A cell that is no number with that mark becomes null."""
    cell = pl.first()
    ungrouped = (
        pl.when(cell.str.contains(_grouped_pattern(mark)))
        .then(cell.str.replace_all(_group_separators(mark), ""))
        .when(~cell.str.contains(_OTHER_MARK[mark], literal=True))
        .then(cell)
    )
    return text.to_frame().select(ungrouped.str.replace(",", ".").cast(pl.Float64, strict=False)).to_series()
