"""CSV, TSV and whitespace-separated text.

Polars parses each run of lines. Where it objects, or its answer does not account for every separator, the
csv module reads that run again and either copes or names the line.
"""

import codecs
import csv
import re
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import NoReturn

import numpy as np
import polars as pl

from evenmatch.errors import InputError, TableNote
from evenmatch.read.formats.cells import decimal_mark
from evenmatch.read.formats.container import START, Chunk, Options, Span, fold, same_names
from evenmatch.read.formats.dialect import WHITESPACE, find_dialect, prepared
from evenmatch.read.formats.header import UNNAMED, filled, is_comment
from evenmatch.read.formats.streams import count
from evenmatch.read.formats.text import Run, TextFile

_CAREFUL_ROWS = 50_000


class Delimited:
    def __init__(self, path: Path, options: Options) -> None:
        self._file = TextFile(path, options)
        self.name, self.notes, self._options = self._file.name, self._file.notes, options
        lines = self._file.head()
        dialect = find_dialect(lines, options, self.name)
        self._separator, self._header = dialect.separator, dialect.header
        self.columns = self._header.names
        self.rows: int | None = self._file.rows
        self.decimal = options.decimal or decimal_mark([cell for row in dialect.rows for cell in row], self._separator)
        breaks_in_cells = any(line.count('"') % 2 for line in lines[self._header.skip :])
        self.spans: Sequence[Span | None] = [None] if breaks_in_cells else self._file.spans(self._header.skip)

    def read(self, span: Span | None, columns: Sequence[str], numbers: Collection[str]) -> Iterator[Chunk]:
        for run in self._file.runs(span, self._header.skip):
            if (zero := run.data.find(b"\0")) >= 0:
                line = run.first_line() + run.data.count(b"\n", 0, zero)
                raise InputError(f"{self.name}, line {line}: zero bytes, so the file is damaged. Copy it again.")
            chunk = self._quickly(run, numbers) or self._quickly(self._tidied(run), ())
            chunk = chunk or self._carefully(run, () if span is START else columns, numbers)
            yield replace(chunk, frame=chunk.frame.select(chunk.frame[name] for name in columns))

    def _tidied(self, run: Run) -> Run:
        """The same lines in UTF-8, with single spaces where whitespace separates the cells."""
        data = run.data if run.data.isascii() else self._file.decode(run.data).encode()
        if self._separator == WHITESPACE and b'"' not in data:
            codes = np.frombuffer(b"\n" + data.replace(b"\t", b" ").replace(b"\r\n", b"\n") + b"\n", np.uint8)
            space, end = codes == ord(" "), codes == ord("\n")
            codes = codes[~(space & np.roll(space | end, -1))]
            data = codes[~((codes == ord(" ")) & np.roll(codes == ord("\n"), 1))][1:-1].tobytes()
        return replace(run, data=data)

    def _quickly(self, run: Run, numbers: Collection[str]) -> Chunk | None:
        data, separator = run.data, self._separator
        quoted = b'"' in data
        if self._is_irregular(data, quoted):
            return None
        comma = self.decimal == ","
        # Polars would take the point in 1.234 for a decimal mark, even where commas are.
        typed = () if comma and (separator == "," or b"." in data) else numbers
        schema = {name: pl.Float64 if name in typed else pl.String for name in self.columns}
        try:
            frame = pl.read_csv(
                data, has_header=False, separator=separator, schema=schema, decimal_comma=comma and bool(typed)
            )
        except (pl.exceptions.PolarsError, pl.exceptions.PanicException):
            return None
        if quoted and len(frame) != count(data, "\n") + (not data.endswith(b"\n")):
            return None
        if self._may_repeat_header(frame, typed):
            return None
        if self._may_have_odd_rows(frame, data, typed, quoted):
            return self._with_blanks(frame, run, quoted)
        return Chunk(frame, lambda row: f"{self.name}, line {run.first_line() + row}", len(data))

    def _is_irregular(self, data: bytes, quoted: bool) -> bool:
        """Whether there is something that Polars would read without complaint, and wrongly."""
        if b"#" in data and re.search(rb'\n[ \t"]*#(?!\d)', b"\n" + data):
            return True
        if data.endswith(b"\x1a") or (not data.isascii() and codecs.BOM_UTF8 in data):
            return True
        codes = np.frombuffer(data, np.uint8)
        if b"\r" in data and ((codes[:-1] == ord("\r")) & (codes[1:] != ord("\n"))).any():
            return True
        if self._separator == WHITESPACE:
            return b"\t" in data or (quoted and (count(data, '"') % 2 == 1 or b"  " in data))
        return quoted and (count(data, '"') % 2 == 1 or f'{self._separator} "'.encode() in data)

    def _may_have_odd_rows(self, frame: pl.DataFrame, data: bytes, typed: Collection[str], quoted: bool) -> bool:
        """A blank row has no value in any column, a short row none in the last, and a double space leaves a null."""
        if self._separator == WHITESPACE and any(column.has_nulls() for column in frame):
            return True
        witness = frame[min(typed)] if typed else frame[:, 0].str.strip_chars().replace("", None)
        if witness.has_nulls():
            return True
        # Polars refuses a long row, so none is short if the total is right.
        separators = len(frame) * (frame.width - 1)
        return frame[:, -1].has_nulls() and (quoted or count(data, self._separator) != separators)

    def _may_repeat_header(self, frame: pl.DataFrame, typed: Collection[str]) -> bool:
        """Where a column was read as numbers, its name would have stopped Polars."""
        if self._header.cells is None or typed:
            return False
        # A separator at the end of each line makes a last column without a name.
        names = [name for at, name in enumerate(self.columns, 1) if name != UNNAMED.format(at)] or self.columns
        return bool((frame[names[-1]].str.strip_chars().str.to_lowercase() == names[-1].strip().lower()).any())

    @staticmethod
    def _blank(frame: pl.DataFrame) -> pl.Series:
        empty = [
            column.str.strip_chars().eq("").fill_null(True) if column.dtype == pl.String else column.is_null()
            for column in frame
        ]
        return pl.select(pl.all_horizontal(empty)).to_series()

    def _with_blanks(self, frame: pl.DataFrame, run: Run, quoted: bool) -> Chunk | None:
        """Polars fills a short row with nulls, so count the separators of every line that has content."""
        codes = np.frombuffer(run.data, np.uint8)
        is_separator = codes == ord(self._separator)
        if quoted:
            is_separator &= ~np.logical_xor.accumulate(codes == ord('"'))
        ends = np.append(np.flatnonzero(codes == ord("\n")), len(codes))[: len(frame)]
        widths = np.diff(np.searchsorted(np.flatnonzero(is_separator), ends), prepend=0) + 1
        kept = np.flatnonzero(~self._blank(frame).to_numpy())
        if len(widths) != len(frame) or (widths[kept] != len(self.columns)).any():
            return None
        frame = frame[kept]
        if self._separator == WHITESPACE and not quoted and any(column.has_nulls() for column in frame):
            return None
        return Chunk(frame, lambda row: f"{self.name}, line {run.first_line() + kept[row]}", len(run.data))

    def _carefully(self, run: Run, columns: Sequence[str], numbers: Collection[str]) -> Chunk:
        schema = dict.fromkeys(self.columns, pl.String)
        frames, lines, set_aside = [pl.DataFrame(schema=schema)], list[int](), Counter[str]()
        records, odd = self._records(run, set_aside), list[tuple[int, int]]()
        while some := list(islice(records, _CAREFUL_ROWS)):
            lines += [line for line, _ in some]
            odd += [(line, len(cells)) for line, cells in some if len(cells) != len(schema)]
            frames.append(pl.DataFrame([self._padded(cells) for _, cells in some], schema=schema, orient="row"))
        self._check_widths(odd, run, columns, numbers)

        def place(row: int) -> str:
            return f"{self.name}, line {run.first_line() + lines[row]}"

        return Chunk(pl.concat(frames), place, len(run.data), set_aside)

    def _records(self, run: Run, set_aside: Counter[str]) -> Iterator[tuple[int, list[str]]]:
        """The line and cells of each row of data."""
        text = self._file.decode(run.data).rstrip("\x1a").replace("\ufeff", "")
        written = [prepared(line, self._separator) + "\n" for line in text.split("\n")]
        reader = csv.reader(written, delimiter=self._separator, skipinitialspace=True, strict=True)
        header = [fold(cell) for cell in self._header.cells or ()]
        width, line = len(self.columns), 0
        try:
            for cells in reader:
                if reader.line_num > line + 1:
                    self._check_quotes(written[line : reader.line_num], run, line)
                if len(cells) > width and not filled(cells[width:]):
                    del cells[width:]
                repeated = header and cells and fold(cells[0]) == header[0] and list(map(fold, cells)) == header
                if repeated or not "".join(cells).strip():
                    pass
                elif not is_comment(cells):
                    yield line, cells
                elif len(cells) == width and (
                    filled(cells) > 1 or (header and re.fullmatch(r"#\w\S*", cells[0].strip()))
                ):
                    # Under a header, #A1 is an id. Other tools' files have no header, and take it for a comment.
                    if header and not re.match(r"\s*#[#\s]", cells[0]):
                        yield line, cells
                    else:
                        set_aside["commented_out"] += 1
                line = reader.line_num
        except csv.Error as error:
            cause = str(error).partition(" - ")[0]
            raise InputError(
                f"{self.name}, line {run.first_line() + line}: this row cannot be split into cells ({cause}). "
                "Close its quotes, and keep line breaks out of the cells of a large file."
            ) from error

    def _check_quotes(self, lines: Sequence[str], run: Run, line: int) -> None:
        """Refuses a cell with line breaks whose first and last lines are rows in their own right."""
        if min(lines[0].count(self._separator), lines[-1].count(self._separator)) >= max(len(self.columns) - 1, 1):
            first = run.first_line() + line
            raise InputError(
                f"{self.name}, lines {first} to {first + len(lines) - 1}: a quote on the first makes one row of these "
                "lines, though they look like rows of their own. If it is a ditto or inch mark, remove it and the one "
                "on the last line. If they are one row, take the line breaks out of its cell."
            )

    def _padded(self, cells: list[str]) -> list[str]:
        if (absent := len(self.columns) - len(cells)) <= 0:
            return cells[: len(self.columns)]
        at = self._blank_at if absent == 1 and self._blank_at is not None else len(cells)
        return [*cells[:at], *[""] * absent, *cells[at:]]

    @cached_property
    def _blank_at(self) -> int | None:
        """The column that the layout says is left out of a row that is one cell short."""
        layout = self._options.layout
        found = same_names(layout.blank, self.columns) if layout and layout.blank else []
        return self.columns.index(found[0]) if found else None

    def _check_widths(
        self, odd: Sequence[tuple[int, int]], run: Run, columns: Sequence[str], numbers: Collection[str]
    ) -> None:
        """`odd` holds the line and width of each row that is not as wide as the header.

        Some writers leave out a row's last cells where they are blank. An id or a score is never taken as left out.
        Nor, where only one row is short, is any cell that is read and is not often blank, or the end of a file that
        stops in mid-line.
        """
        if not odd:
            return
        options, width = self._options, len(self.columns)
        needed = {*numbers, *(column for name in options.expect for column in same_names(name, self.columns))}
        needed |= set(columns if len(odd) == 1 else ())
        needed -= {column for name in options.optional for column in same_names(name, self.columns)}
        named = max((at for at, name in enumerate(self.columns, 1) if name != UNNAMED.format(at)), default=width)
        fewest = max([min(named, 2), *(at for at, name in enumerate(self.columns[:named], 1) if name in needed)])
        cut = len(odd) == 1 and odd[0][0] == run.data.count(b"\n")
        if cut or self._header.cells is None or not options.expect:
            fewest = named
        for line, cells in odd:
            ragged = cells < width and options.layout is not None and options.layout.ragged
            if ragged or (cells == width - 1 and self._blank_at is not None and not cut):
                continue
            if not fewest <= cells <= width:
                self._refuse_width(cells, run, line)
            if cells < named:
                finding = "are shorter than its header. Their last cells were taken as blank."
                self.notes.add(TableNote("Some rows", options.key, finding))

    def _refuse_width(self, cells: int, run: Run, line: int) -> NoReturn:
        layout, width = self._options.layout, len(self.columns)
        key = None
        if self._header.cells is not None:
            expected = f"the header has {width}"
            remedy = (
                "Put quotes around a cell that holds the separator."
                if cells > width
                else "Complete the row or remove it. If it is the last, the file may be cut short."
            )
        else:
            key = f"{self._options.key}.layout" if layout else f"{self._options.key}.columns"
            expected = f"{layout.name if layout else 'the plan'} has {width} ({', '.join(self.columns)})"
            remedy = f"Mend the row, or check {key}."
        raise InputError(
            f"{self.name}, line {run.first_line() + line}: {cells} cell{'s' * (cells != 1)}, where {expected}.",
            remedy,
            key=key,
        )
