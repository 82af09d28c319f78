"""Reading CSV, TSV and whitespace-separated text.

The file is read in *runs* of consecutive whole lines (`LineRun`), and each run becomes a `RawChunk`: a data frame, with
a function that names the line of each row. A *short* row has fewer cells than the header.

There are two parsers. Polars is fast, but it reads some faults without complaint and cannot name a line. So where
Polars objects, or its answer does not account for every separator, Python's csv module reads that run again, and either
copes or names the line. Where both can read a run, they give the same rows.
"""

import codecs
import copy
import csv
import re
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from itertools import islice
from pathlib import Path

import numpy as np
import polars as pl

from evenmatch.errors import InputError, TableNote
from evenmatch.read.formats.cells import evident_decimal_mark
from evenmatch.read.formats.container import (
    POLARS_ERRORS,
    PREVIEW,
    Container,
    FileSpan,
    RawChunk,
    ReadOptions,
    fold_name,
)
from evenmatch.read.formats.dialect import WHITESPACE, csv_reader, find_dialect, tidy_line
from evenmatch.read.formats.header import count_filled, is_comment
from evenmatch.read.formats.quoting import JoinedRowsError, columns_with_stray_marks, marks_matter, quoting_question
from evenmatch.read.formats.second_header import second_header_notes
from evenmatch.read.formats.text import DOS_END_MARK, LineRun, TextFile, count_character, has_lone_carriage_return
from evenmatch.read.formats.widths import RowWidths, WrongWidthRow

_CSV_MODULE_ROWS = 50_000
"""How many rows of the csv module are held as Python lists at a time."""
_COMMENT_LINE = re.compile(rb'\n[ \t"]*#(?!\d)')
"""The start of a line that begins with #, unless a digit follows, as in the id #12."""


class DelimitedFile(Container):
    """A text file with a row to a line, and a separator between the cells."""

    def __init__(self, path: Path, options: ReadOptions) -> None:
        self._file = TextFile(path, options)
        self._options = options
        self.name = self._file.name
        self.notes = self._file.notes

        lines = self._file.read_head()
        dialect = find_dialect(lines, options, self.name)
        self._separator = dialect.separator
        self._header = dialect.header
        """Its `cells` are None if the file has no header row. Its `data_start` counts the lines above the data."""
        self._file.notes.update(second_header_notes(self._header, options.key))
        self._widths = RowWidths(self._header, options, self._separator, self.name)
        self._quoting = options.quote != ""
        has_quoted_header = self._header.cells is not None and '"' in lines[self._header.data_start - 1]
        self._quoting_is_in_doubt = options.quote is None and not has_quoted_header
        self.columns = self._header.names
        self.descriptions = self._header.descriptions
        self.rows = self._file.estimated_rows
        self.decimal = options.decimal or evident_decimal_mark(dialect.sample_rows, self._separator)
        # A file with line breaks inside its cells cannot be entered at an arbitrary line.
        has_breaks_in_cells = self._quoting and any(
            line.count('"') % 2 == 1 for line in lines[self._header.data_start :]
        )
        whole_file = None
        self.spans = [whole_file] if has_breaks_in_cells else self._file.spans(skip_lines=self._header.data_start)

    def read(self, span: FileSpan | None, columns: Sequence[str], numbers: Collection[str]) -> Iterator[RawChunk]:
        """Yield the named `columns` for each run of lines in a span, which is a range of bytes or None for all.

        The columns that are also in `numbers` come as floats where Polars can parse them so, and otherwise as text.
        """
        for run in self._file.runs(span, self._header.data_start, respect_quotes=self._quoting):
            zero_offset = run.data.find(b"\0")
            if zero_offset >= 0:
                line = run.data.count(b"\n", 0, zero_offset)
                raise InputError(f"{self._place(run, line)}: zero bytes, so the file is damaged.", "Copy it again.")
            # The span `PREVIEW` is a look at what the file's first rows hold, so a short row may lack the columns.
            needed_columns = () if span is PREVIEW else columns
            try:
                chunk = self._parse(run, needed_columns, numbers)
            except InputError as error:
                chunk = self._parse_without_quoting(run, needed_columns, numbers, error)
            yield replace(chunk, frame=chunk.frame.select(chunk.frame[name] for name in columns))

    def _parse(self, run: LineRun, columns: Sequence[str], numbers: Collection[str]) -> RawChunk:
        """Return all columns of a run. Polars is tried first, then Polars on tidied lines, and last the csv module."""
        if self._options.rest_of_line is not None:
            return self._parse_with_csv_module(run, columns, numbers)
        return (
            self._parse_with_polars(run, numbers)
            or self._parse_with_polars(self._tidied(run), numbers=())
            or self._parse_with_csv_module(run, columns, numbers)
        )

    def _parse_without_quoting(
        self, run: LineRun, columns: Sequence[str], numbers: Collection[str], error: InputError
    ) -> RawChunk:
        """Return a run that gave this `error`, if stray quotation marks caused it. Otherwise raise the error.

        A question is raised instead if both readings give whole rows, or if the marks matter in one of `columns`.
        """
        if not self._quoting_is_in_doubt:
            raise error
        marked = columns_with_stray_marks(self._file.decode(run.data), self._separator, self.columns)
        if marked is None:
            raise error
        unquoted = copy.copy(self)
        unquoted._quoting = False
        chunk = unquoted._parse(run, columns, numbers)
        if isinstance(error, JoinedRowsError) or marks_matter(chunk.frame, marked.intersection(columns), self._options):
            raise quoting_question(error, self._options) from error
        finding = "have quotation marks that quote nothing. They were read as part of their cells."
        self._file.notes.add(TableNote("Some rows", self._options.key, finding))
        return chunk

    def _place(self, run: LineRun, line: int) -> str:
        """Name the file and the number of a line, given its position in a run."""
        return f"{self.name}, line {run.first_line() + line}"

    # The fast parser.

    def _has_quotes(self, data: bytes) -> bool:
        return self._quoting and b'"' in data

    def _tidied(self, run: LineRun) -> LineRun:
        """Return the same lines in UTF-8, and with single spaces where whitespace separates the cells."""
        data = run.data if run.data.isascii() else self._file.decode(run.data).encode()
        if self._separator == WHITESPACE and not self._has_quotes(data):
            data = _with_single_spaces(data)
        return replace(run, data=data)

    def _parse_with_polars(self, run: LineRun, numbers: Collection[str]) -> RawChunk | None:
        """Return all columns of a run, with those in `numbers` as floats, or None if Polars cannot be trusted."""
        data = run.data
        has_quotes = self._has_quotes(data)
        if self._would_mislead_polars(data, has_quotes):
            return None
        decimal_comma = self.decimal == ","
        if decimal_comma and (self._separator == "," or b"." in data):
            numbers = ()  # Polars would take the point in 1.234 for a decimal mark, even where commas are.
        try:
            frame = pl.read_csv(
                data,
                has_header=False,
                separator=self._separator,
                quote_char='"' if self._quoting else None,
                schema={name: pl.Float64 if name in numbers else pl.String for name in self.columns},
                decimal_comma=decimal_comma and bool(numbers),
            )
        except POLARS_ERRORS:
            return None
        if has_quotes and len(frame) != run.line_count():
            return None
        # Where a column was parsed as numbers, a repeated header would have stopped Polars.
        if not numbers and self._may_repeat_header(frame):
            return None
        if self._may_have_blank_or_short_rows(frame, data, numbers, has_quotes):
            return self._without_blank_rows(frame, run, has_quotes)
        return RawChunk(frame, place=lambda row: self._place(run, row), text_bytes=len(data))

    def _would_mislead_polars(self, data: bytes, has_quotes: bool) -> bool:
        """Return whether the lines hold something that Polars would read without complaint, and wrongly.

        These are a comment, a DOS end mark, a byte-order mark, a lone carriage return, a tab where whitespace separates
        the cells, an unclosed quote, and a space before an opening quote.
        """
        if b"#" in data and _COMMENT_LINE.search(b"\n" + data):
            return True
        if data.endswith(DOS_END_MARK.encode()):
            return True
        if not data.isascii() and codecs.BOM_UTF8 in data:
            return True
        if b"\r" in data and has_lone_carriage_return(data):
            return True
        if self._separator == WHITESPACE and b"\t" in data:
            return True
        if not has_quotes:
            return False
        stray_space = b"  " if self._separator == WHITESPACE else f'{self._separator} "'.encode()
        return count_character(data, '"') % 2 == 1 or stray_space in data

    def _may_repeat_header(self, frame: pl.DataFrame) -> bool:
        """Return whether the last named column holds its own name, as it does where files were joined end to end."""
        if self._header.cells is None:
            return False
        name = self.columns[self._widths.named_width - 1]
        return bool((frame[name].str.strip_chars().str.to_lowercase() == name.strip().lower()).any())

    def _may_have_blank_or_short_rows(
        self, frame: pl.DataFrame, data: bytes, numbers: Collection[str], has_quotes: bool
    ) -> bool:
        """Return whether Polars' frame may have a blank or a short row. False is certain; True calls for a full check.

        `data` is the text that the frame was parsed from, and `numbers` names the columns that were parsed as floats.
        """
        # Where whitespace separates the cells, none can be blank, so a null means that Polars met a double space.
        if self._separator == WHITESPACE and _has_nulls(frame):
            return True
        # A blank row has no value in any column, so it is enough to look at one. Numbers are the cheapest.
        any_column = frame[min(numbers)] if numbers else frame[:, 0].str.strip_chars().replace("", None)
        if any_column.has_nulls():
            return True
        # A short row has no value in the last column.
        if not frame[:, -1].has_nulls():
            return False
        # Polars refuses a long row, so none is short if the total of separators is right.
        return has_quotes or count_character(data, self._separator) != len(frame) * (frame.width - 1)

    def _without_blank_rows(self, frame: pl.DataFrame, run: LineRun, has_quotes: bool) -> RawChunk | None:
        """Return Polars' frame as a chunk without its blank rows, or None if the run needs another parser.

        It needs one if a row that is not blank is short, or if Polars took a double space for a blank cell. Polars
        fills a short row with nulls, so short rows are found by counting the separators on every line.
        """
        characters = np.frombuffer(run.data, np.uint8)
        is_separator = characters == ord(self._separator)
        if has_quotes:
            is_inside_quotes = np.logical_xor.accumulate(characters == ord('"'))
            is_separator &= ~is_inside_quotes
        line_ends = np.append(np.flatnonzero(characters == ord("\n")), len(characters))[: len(frame)]
        separators_so_far = np.searchsorted(np.flatnonzero(is_separator), line_ends)
        widths = np.diff(separators_so_far, prepend=0) + 1

        kept = np.flatnonzero(~_is_blank_row(frame).to_numpy())
        if len(widths) != len(frame) or (widths[kept] != len(self.columns)).any():
            return None
        frame = frame[kept]
        if self._separator == WHITESPACE and not has_quotes and _has_nulls(frame):
            return None
        return RawChunk(frame, place=lambda row: self._place(run, kept[row]), text_bytes=len(run.data))

    # The careful parser.

    def _parse_with_csv_module(self, run: LineRun, columns: Sequence[str], numbers: Collection[str]) -> RawChunk:
        """Return all columns of a run as text, or raise an error that names the line at fault.

        `columns` and `numbers` are the columns that are being read, which decide whether a row may be short.
        """
        schema = dict.fromkeys(self.columns, pl.String)
        frames = [pl.DataFrame(schema=schema)]
        lines: list[int] = []
        wrong_rows: list[WrongWidthRow] = []
        set_aside: Counter[str] = Counter()
        data_rows = self._data_rows(run, set_aside)
        while rows := list(islice(data_rows, _CSV_MODULE_ROWS)):
            for line, cells in rows:
                if len(cells) != len(schema):
                    wrong_rows.append(WrongWidthRow(len(lines), len(cells)))
                lines.append(line)
            fitted = [self._widths.fit_to_header(cells) for _, cells in rows]
            frames.append(pl.DataFrame(fitted, schema=schema, orient="row"))
        chunk = RawChunk(pl.concat(frames), lambda row: self._place(run, lines[row]), len(run.data), set_aside)
        if not wrong_rows:
            return chunk

        stops_in_mid_line = len(wrong_rows) == 1 and lines[wrong_rows[0].position] == run.data.count(b"\n")
        if not stops_in_mid_line:
            self._widths.check_cells_are_whole(wrong_rows, chunk.frame, chunk.place, columns, numbers)
        short_rows = self._widths.check(wrong_rows, chunk.place, columns, numbers, stops_in_mid_line)
        if short_rows:
            if columns:
                self._widths.check_not_shifted(short_rows, chunk.frame, chunk.place)
            finding = "are shorter than its header. Their last cells were taken as blank."
            self._file.notes.add(TableNote("Some rows", self._options.key, finding))
        return chunk

    def _data_rows(self, run: LineRun, set_aside: Counter[str]) -> Iterator[tuple[int, list[str]]]:
        """Yield the line within the run, from 0, and the cells of each row of data.

        Blank rows, comments and repeats of the header are skipped. A comment that is a whole row of data with a # in
        front is also counted, by adding 1 to `set_aside["commented_out"]`.
        """
        text = self._file.decode(run.data).rstrip(DOS_END_MARK).replace("\ufeff", "")
        lines = [tidy_line(line, self._separator, self._quoting) for line in text.split("\n")]
        reader = csv_reader(lines, self._separator, self._quoting)
        header_rows = [[fold_name(cell) for cell in cells] for cells in self._header.rows]
        width = len(self.columns)
        line = 0
        try:
            for cells in reader:
                if reader.line_num > line + 1 and self._options.quote is None:
                    self._check_multiline_row(lines[line : reader.line_num], run, line)
                if len(cells) > width and not count_filled(cells[width:]):
                    del cells[width:]
                if "".join(cells).strip() and not _repeats_header(cells, header_rows):
                    if not is_comment(cells) or self._starts_with_hash_id(cells):
                        yield line, self._widths.with_rest_joined(cells)
                    elif self._has_shape_of_data(cells):
                        set_aside["commented_out"] += 1
                line = reader.line_num
        except csv.Error as error:
            # The csv module has one class of error. What follows the dash in its message is advice for programmers.
            cause = str(error).partition(" - ")[0]
            raise InputError(
                f"{self._place(run, line)}: this row cannot be split into cells ({cause}).",
                "Close its quotes, and keep line breaks out of the cells of a large file. If the file quotes nothing, "
                f'set {self._options.key}.quote = "".',
            ) from error

    def _has_shape_of_data(self, cells: Sequence[str]) -> bool:
        """Return whether a row that starts with # is a whole row of the table, and not a remark.

        It must be as wide as the header. It must also fill several cells or, in a file with a header, be one word such
        as #A1.
        """
        if len(cells) != len(self.columns):
            return False
        if count_filled(cells) > 1:
            return True
        return bool(self._header.cells and re.fullmatch(r"#\w\S*", cells[0].strip()))

    def _starts_with_hash_id(self, cells: Sequence[str]) -> bool:
        """Return whether a row that starts with # is data whose first cell is an id such as #A1.

        A # that is followed by a space or another # always starts a comment. So does any # in a file without a header,
        since such files come from other tools, which take it for a comment. A cell of nothing but several # is none:
        a spreadsheet writes that for a value which is too wide for its column.
        """
        if re.fullmatch(r"\s*#{4,}\s*", cells[0]) and any(re.search(r"\d", cell) for cell in cells):
            return bool(self._header.cells) and self._has_shape_of_data(cells)
        if not self._header.cells or re.match(r"\s*#[#\s]", cells[0]):
            return False
        return self._has_shape_of_data(cells)

    def _check_multiline_row(self, lines: Sequence[str], run: LineRun, line: int) -> None:
        """Refuse a row with line breaks in a quoted cell, if its first and last lines are whole rows by themselves.

        That is the sign of two stray quotes, which would swallow the rows between them. `lines` holds the row's lines,
        and `line` is the position of the first of them in the run.
        """
        separators_in_a_row = max(len(self.columns) - 1, 1)
        if min(lines[0].count(self._separator), lines[-1].count(self._separator)) >= separators_in_a_row:
            first_line = run.first_line() + line
            raise JoinedRowsError(
                f"{self.name}, lines {first_line} to {first_line + len(lines) - 1}: a quote on the first makes one "
                "row of these lines, though they look like rows of their own.",
                "If it is a ditto or inch mark, remove it and the one on the last line. If they are one row, set "
                f"{self._options.key}.quote = '\"'.",
            )


def _with_single_spaces(data: bytes) -> bytes:
    """Return lines with one space for each run of spaces and tabs, and none at either end of a line."""
    # The line breaks added at both ends let the first and last lines be treated like the others.
    characters = np.frombuffer(b"\n" + data.replace(b"\t", b" ").replace(b"\r\n", b"\n") + b"\n", np.uint8)
    is_space = characters == ord(" ")
    precedes_space_or_break = np.roll(is_space | (characters == ord("\n")), -1)
    characters = characters[~(is_space & precedes_space_or_break)]
    is_leading_space = (characters == ord(" ")) & np.roll(characters == ord("\n"), 1)
    tidied: bytes = characters[~is_leading_space][1:-1].tobytes()
    return tidied


def _has_nulls(frame: pl.DataFrame) -> bool:
    return any(column.has_nulls() for column in frame)


def _is_blank_row(frame: pl.DataFrame) -> pl.Series:
    """Return, for each row, whether all its cells are null or hold only spaces."""
    is_blank = []
    for column in frame:
        if column.dtype == pl.String:
            is_blank.append(column.str.strip_chars().eq("").fill_null(True))
        else:
            is_blank.append(column.is_null())
    return pl.select(pl.all_horizontal(is_blank)).to_series()


def _repeats_header(cells: Sequence[str], folded_rows: Sequence[list[str]]) -> bool:
    """Return whether a row that is not empty is one of the header's rows again."""
    for folded_row in folded_rows:
        # The first cell settles it for nearly every row, and cheaply.
        if [fold_name(cells[0])] == folded_row[:1] and [fold_name(cell) for cell in cells] == folded_row:
            return True
    return False
