"""What the readers of all file formats have in common.

A *container* is one file or data frame that holds a table. It divides itself into *spans*, which can be read
independently, so that threads or cluster workers can share them out. Reading a span yields *chunks*, each of which is
one *batch* of about `BATCH_ROWS` consecutive rows.

The *plan* is the user's file of settings. The *ledger* is the table of the results that accounts for every row of the
input. A row that is read but not used is *set aside*, and counted in the ledger under a reason.
"""

import re
import unicodedata
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property, lru_cache

import polars as pl

from evenmatch._arrays import Ints
from evenmatch.errors import InputError, TableNote
from evenmatch.read.formats.layouts import Layout

_REMEMBERED_NAMES = 1024
"""A table is asked for hundreds of columns that it may have, so folded names are remembered."""

FileSpan = tuple[int, int]
"""The start and stop of a part of a container, in rows, bytes or whatever unit suits its format."""
Place = Callable[[int], str]
"""A function that names the file and line of a row, given its position. Only messages call it, so it may be slow."""

BATCH_ROWS = 500_000
"""About how many rows are read at a time."""
PREVIEW_ROWS = 1000
PREVIEW: FileSpan = (0, PREVIEW_ROWS)
"""A special span, recognised by identity: the first rows of any container, for a look at what its columns hold."""
POLARS_ERRORS = (pl.exceptions.PolarsError, pl.exceptions.PanicException)

_KEY_OF_SYSTEM = re.compile(
    r"systems\.(?P<system>.+)\.(?P<table>(comparisons|impostors|attacks|transactions|identification|embeddings)(\.\w+)*)"
)
_WANTED_SPANS = 16
"""About how many spans a large container is divided into."""
_LONGEST_CAUSE = 200
"""The most characters of a library's error message that are quoted."""


class _GlancedSpan(tuple[int, int]):
    """A span of which only the first rows are likely to be wanted. It equals the plain span, and has the same rows."""

    batch_rows: int


def in_short_batches(part: object, rows: int) -> object:
    """Return a part of an input that equals this one, but whose span of a file is read in batches of about `rows`.

    This is for a caller that stops after the first batch. The part of a table ends with its span, as in
    `(file, (start, stop))`. Any other part is read as usual.
    """
    if type(part) is not tuple or len(part) != 2:
        return part
    first, last = part
    if not isinstance(last, int):
        return first, in_short_batches(last, rows)
    span = _GlancedSpan(part)
    span.batch_rows = min(max(rows, 1), BATCH_ROWS)
    return span


def batch_rows_of(span: FileSpan | None) -> int:
    """Return about how many rows each batch of a span should have."""
    return span.batch_rows if isinstance(span, _GlancedSpan) else BATCH_ROWS


@dataclass(frozen=True)
class ReadOptions:
    """What the plan says about how to read a file."""

    key: str
    """The table's key in the plan, such as `subjects`, for messages."""
    expected_names: frozenset[str] = frozenset()
    """Column names, folded by `fold_name`, that help to recognise the header."""
    declared_names: tuple[str, ...] | None = None
    """The names of the columns of a file that has no header."""
    layout: Layout | None = None
    """The description of another tool's file format, if the plan names one such as "kaldi"."""
    sheet: str | None = None
    """The name of the sheet to read, if the file is a workbook."""
    decimal: str | None = None
    """The decimal mark, "." or ",", if the plan declares it."""
    encoding: str | None = None
    quote: str | None = None
    """The mark that quotes the cells of a text file, or "" for none, if the plan states it."""
    rest_of_line: str | None = None
    """The column of a text file that takes the rest of each line, if the plan names one."""
    often_blank: frozenset[str] = frozenset()
    """The names, folded by `fold_name`, of columns that are blank on most rows, so that a short row may lack them."""
    score: str | None = None
    """The column of scores of a table of 1:1 trials, unless the plan takes every failure for a non-match anyway."""
    absent: str | None = None
    """What the plan says that a blank in that column means, if it says so."""
    of_attempt: tuple[str, ...] = ()
    """The columns of a log that describe one attempt, and so must not be one of several entries of a list."""

    @property
    def section(self) -> tuple[str, ...]:
        """The steps of `key`, for an `Answer`. A system's name is one step, even if it has dots."""
        of_system = _KEY_OF_SYSTEM.fullmatch(self.key)
        if of_system is None:
            return tuple(self.key.split("."))
        return ("systems", of_system["system"], *of_system["table"].split("."))


@dataclass(frozen=True)
class EncodedFrame:
    """A data frame in which some columns are dictionary-encoded: each row holds a position in a list of values."""

    stored: pl.DataFrame
    """The plain columns, and the positions of the encoded ones."""
    dictionaries: Mapping[str, pl.Series] = field(default_factory=dict)
    """The list of values of each encoded column."""

    def column(self, name: str, rows: Ints | None = None) -> pl.Series:
        """Return one column, or its cells in some rows, with a value on each row even if it is stored encoded."""
        stored = self.stored[name] if rows is None else self.stored[name][rows]
        if name not in self.dictionaries:
            return stored
        return self.dictionaries[name].gather(stored).alias(name)

    @cached_property
    def decoded(self) -> pl.DataFrame:
        """The whole frame, with values in place of positions."""
        if not self.dictionaries:
            return self.stored
        return self.stored.with_columns(self.column(name) for name in self.dictionaries)


@dataclass(frozen=True)
class RawChunk:
    """Some consecutive rows of one container, under the container's own column names."""

    frame: pl.DataFrame
    place: Place
    """A function that names the file and line of a row of `frame`."""
    text_bytes: int = 0
    """The size of the text that the rows came from, or 0 if the format is not text."""
    set_aside: Mapping[str, int] = field(default_factory=dict)
    """How many rows were read and are not in the frame, by ledger reason."""
    dictionaries: Mapping[str, pl.Series] = field(default_factory=dict)
    """The list of values of each column that is dictionary-encoded. For those, `frame` holds positions in the list.
    A value may be listed more than once."""

    @property
    def rows_read(self) -> int:
        """The rows of the frame, plus those that were set aside."""
        return len(self.frame) + sum(self.set_aside.values())


class Container(ABC):
    """One file or data frame that holds a table. There is a subclass for each format."""

    name: str
    """What messages call it."""
    columns: tuple[str, ...]
    rows: int
    """The number of rows. For a text file it is an estimate."""
    spans: Sequence[FileSpan | None]
    """Parts that together hold every row once. A container that cannot be divided has the single span None."""
    decimal: str | None = None
    """The decimal mark, where the start of the file shows it."""
    ids_are_positions: bool = False
    """Whether it is a score matrix without ids, so that `probe` and `reference` hold row and column numbers."""
    nested: Mapping[str, bool] = {}
    """In a format with types: each column of lists or objects, and whether it holds objects."""
    descriptions: Mapping[str, str] = {}
    """What the file says of its columns, besides their names."""
    notes: Collection[TableNote] = ()
    """What the user should know about how it was read. The collection may grow during reading."""

    @abstractmethod
    def read(self, span: FileSpan | None, columns: Sequence[str], numbers: Collection[str]) -> Iterator[RawChunk]:
        """Yield the named `columns` of the rows in a span, or of all rows if the span is None.

        `numbers` names those of the columns that the caller will use as numbers. A container may parse them as floats
        at once, where that is faster, or may leave them as text.
        """


@lru_cache(_REMEMBERED_NAMES)
def fold_name(name: str) -> str:
    """Return a name or label in a form that is the same whatever its case, spacing and invisible characters."""
    visible = name.replace("\ufeff", "").replace("\u200b", "")
    return " ".join(unicodedata.normalize("NFC", visible).split()).casefold()


@lru_cache(_REMEMBERED_NAMES)
def _fold_without_separators(name: str) -> str:
    return re.sub(r"[-_ ]", "", fold_name(name))


def matching_columns(name: str, columns: Sequence[str]) -> list[str]:
    """Return the columns whose name matches `name`, by the strictest of three comparisons that finds any.

    The first asks for the same spelling. The second ignores case. The third also ignores hyphens, underscores and
    spaces, so that `probe_id` matches "Probe ID". The list is empty if none of the three finds a column.
    """
    for normalise in (str.strip, fold_name, _fold_without_separators):
        wanted = normalise(name)
        matches = [column for column in columns if normalise(column) == wanted]
        if matches:
            return matches
    return []


def split_into_spans(start: int, stop: int, batch_size: int, most_batches: int = 8) -> list[FileSpan | None]:
    """Divide the range from `start` to `stop` into consecutive spans, each a whole number of batches long.

    `batch_size` is in the unit of the range, such as rows or bytes. The length of a span is chosen to give about
    `_WANTED_SPANS` spans, but is at least one batch and at most `most_batches`. The last span may be shorter.
    """
    batches_per_span = (stop - start) // (_WANTED_SPANS * batch_size)
    step = batch_size * min(max(batches_per_span, 1), most_batches)
    return [(offset, min(offset + step, stop)) for offset in range(start, stop, step)]


def batch_ranges(span: FileSpan | None, rows: int) -> Iterator[tuple[int, int]]:
    """Yield the start and stop of each batch in a span of rows, or in all `rows` rows if the span is None."""
    begin, end = span or (0, rows)
    end = min(end, rows)
    batch_rows = batch_rows_of(span)
    for start in range(begin, end, batch_rows):
        yield start, min(start + batch_rows, end)


def rows_numbered_from(name: str, first_number: int) -> Place:
    """Return a `Place` for consecutive rows of a file, of which the first has the given number."""
    return lambda row: f"{name}, row {first_number + row}"


@contextmanager
def reading_as(name: str, kind: str, *errors: type[BaseException]) -> Iterator[None]:
    """Within this context, turn a library's error into the `InputError` "<name>: cannot be read as <kind>".

    `name` is the file's name, and `kind` a format such as "Parquet". The errors of Polars and of the operating system
    are always caught. `errors` are further classes to catch.
    """
    caught: tuple[type[BaseException], ...] = (*POLARS_ERRORS, OSError, *errors)
    try:
        yield
    except InputError:
        raise
    except caught as error:
        raise InputError(
            f"{name}: cannot be read as {kind} ({_short_cause(error)}).",
            "If it is cut short or damaged, copy or export it again.",
        ) from error


def _short_cause(error: BaseException) -> str:
    """Return the first line of a library's message, or the name of its error if it has no message."""
    if isinstance(error, pl.exceptions.PanicException):
        return "its contents make no sense to Polars"
    lines = str(error).strip().splitlines()
    return lines[0][:_LONGEST_CAUSE] if lines else type(error).__name__
