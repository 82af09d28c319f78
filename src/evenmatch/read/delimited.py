"""CSV, TSV and whitespace-separated text.

Polars parses each run of lines. Where it objects, or its answer does not account for every separator, the
csv module reads that run again and either copes or names the line.
"""

import csv
import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from itertools import islice
from pathlib import Path

import numpy as np
import polars as pl

from evenmatch.errors import InputError
from evenmatch.read.cells import decimal_mark
from evenmatch.read.container import Chunk, Options, Span, fold
from evenmatch.read.header import Header, check_header, filled, find_header, is_comment
from evenmatch.read.limits import MAX_PREAMBLE_LINES
from evenmatch.read.streams import count
from evenmatch.read.text import Run, TextFile

WHITESPACE = " "
_SEPARATORS = ("\t", ";", ",", "|", WHITESPACE)
_SAMPLE_LINES = 100
_CAREFUL_ROWS = 50_000


class Delimited:
    def __init__(self, path: Path, options: Options) -> None:
        self._file = TextFile(path, options)
        self.name, self._options = self._file.name, options
        lines = self._file.head()
        self._separator, self._header, rows = self._dialect(lines)
        self.columns = self._header.names
        self.rows: int | None = self._file.rows
        body = rows[self._header.skip :]
        self.decimal = options.decimal or decimal_mark([cell for row in body for cell in row], self._separator)
        breaks_in_cells = any(line.count('"') % 2 for line in lines[self._header.skip :])
        self.spans: Sequence[Span | None] = [None] if breaks_in_cells else self._file.spans(self._header.skip)

    def _dialect(self, lines: list[str]) -> tuple[str, Header, list[list[str]]]:
        """The separator under which the header has most expected names and the rows are most regular."""
        separators: Sequence[str] = _SEPARATORS
        if declared := re.fullmatch(r'"?sep=([\t -/:-@|~])"?[,;\t]*', lines[0], re.IGNORECASE):
            separators, lines = [declared[1]], ["", *lines[1:]]
        preamble = next((at for at, line in enumerate(lines) if line.strip()[:1] not in ("", "#")), 0)
        lines = lines[: min(preamble, MAX_PREAMBLE_LINES) + _SAMPLE_LINES]
        found = []
        for separator in separators:
            rows = [_cells_of(line, separator) for line in lines]
            header = find_header(rows, self._options)
            if header is None:
                rank: tuple[float, ...] = ()
            elif header.cells is None:
                rank = (header.agreement, separator == ",")
            else:
                several = len(header.names) > 1
                rank = (header.matches, several or separator == ",", round(header.agreement, 1))
            found.append((rank, separator, header, rows))
        _, separator, header, rows = max(found, key=lambda option: option[0])
        if header is not None and header.cells is None and header.agreement == 0:
            separator, rows = max(((option[1], option[3]) for option in found), key=lambda it: len(it[1][preamble]))
        return separator, check_header(header, rows, self.name, self._options.key), rows

    def read(self, span: Span | None, columns: Sequence[str], numbers: Collection[str]) -> Iterator[Chunk]:
        for run in self._file.runs(span, self._header.skip):
            if (zero := run.data.find(b"\0")) >= 0:
                line = run.first_line() + run.data.count(b"\n", 0, zero)
                raise InputError(f"{self.name}, line {line}: zero bytes, so the file is damaged. Copy it again.")
            chunk = self._quickly(run, numbers) or self._quickly(self._tidied(run), ()) or self._carefully(run)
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
        first = frame[:, 0]
        if self._header.cells and first.dtype == pl.String and self._may_repeat_header(first):
            return None
        if not frame[:, -1].has_nulls() and not (first.has_nulls() and separator == WHITESPACE):
            if first.dtype == pl.String and (first.str.starts_with(" ")).any() and self._blank(frame).any():
                return None
            return Chunk(frame, lambda row: f"{self.name}, line {run.first_line() + row}", len(data))
        return self._with_blanks(frame, run, quoted)

    def _is_irregular(self, data: bytes, quoted: bool) -> bool:
        """Whether there is something that Polars would read without complaint, and wrongly."""
        if b"#" in data and self._header.cells is None and re.search(rb"(?m)^[ \t]*#", data):
            return True
        if self._separator == WHITESPACE:
            return (b"\t" in data) or (quoted and count(data, '"') % 2 == 1)
        return quoted and (count(data, '"') % 2 == 1 or f'{self._separator} "'.encode() in data)

    def _may_repeat_header(self, first: pl.Series) -> bool:
        name = (self._header.cells or [""])[0]
        return (
            bool(name)
            and bool(first.str.ends_with(name).any())
            and bool(first.str.strip_chars("\ufeff# ").eq(name.strip("\ufeff# ")).any())
        )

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

    def _carefully(self, run: Run) -> Chunk:
        schema = dict.fromkeys(self.columns, pl.String)
        frames, lines = [pl.DataFrame(schema=schema)], list[int]()
        records = self._records(run)
        while some := list(islice(records, _CAREFUL_ROWS)):
            lines += [line for line, _ in some]
            frames.append(pl.DataFrame([cells for _, cells in some], schema=schema, orient="row"))
        return Chunk(pl.concat(frames), lambda row: f"{self.name}, line {run.first_line() + lines[row]}", len(run.data))

    def _records(self, run: Run) -> Iterator[tuple[int, list[str]]]:
        text = self._file.decode(run.data).rstrip("\x1a").replace("\ufeff", "")
        lines = (_prepared(line, self._separator) + "\n" for line in text.split("\n"))
        reader = csv.reader(lines, delimiter=self._separator, skipinitialspace=True, strict=True)
        header = [fold(cell) for cell in self._header.cells or ()]
        width, line = len(self.columns), 0
        try:
            for cells in reader:
                if len(cells) > width and not filled(cells[width:]):
                    del cells[width:]
                skipped = not "".join(cells).strip() or (
                    is_comment(cells) and (not header or filled(cells) < width or len(cells) != width)
                )
                if not skipped and not (header and fold(cells[0]) == header[0] and list(map(fold, cells)) == header):
                    yield line, cells if len(cells) == width else self._refuse_width(cells, run, line)
                line = reader.line_num
        except csv.Error as error:
            raise InputError(
                f"{self.name}, line {run.first_line() + line}: this row cannot be split into cells ({error}). "
                "Close its quotes, and keep line breaks out of the cells of a large file."
            ) from error

    def _refuse_width(self, cells: list[str], run: Run, line: int) -> list[str]:
        layout, width = self._options.layout, len(self.columns)
        if self._header.cells is not None:
            expected = f"the header has {width}"
            remedy = (
                "Put quotes around a cell that holds the separator."
                if len(cells) > width
                else "Complete the row or remove it. If it is the last, the file may be cut short."
            )
        else:
            key = "layout" if layout else "columns"
            expected = f"{layout.name if layout else 'the plan'} has {width} ({', '.join(self.columns)})"
            remedy = f"Mend the row, or check {self._options.key}.{key}."
        raise InputError(
            f"{self.name}, line {run.first_line() + line}: {len(cells)} cell{'s' * (len(cells) != 1)}, "
            f"where {expected}. {remedy}"
        )


def _prepared(line: str, separator: str) -> str:
    line = line.rstrip("\r")
    if separator == WHITESPACE:
        return line.replace("\t", " ").strip(" ")
    return re.sub(rf'" +(?={re.escape(separator)}|$)', '"', line) if '" ' in line else line


def _cells_of(line: str, separator: str) -> list[str]:
    line = _prepared(line, separator)
    try:
        return next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
    except csv.Error:
        return [line]
