"""A table in Markdown, as a model's page or a README has it."""

import re
from itertools import takewhile
from pathlib import Path

import polars as pl

from evenmatch.errors import InputError
from evenmatch.read.formats.columnar import InMemory
from evenmatch.read.formats.container import Options
from evenmatch.read.formats.header import named
from evenmatch.read.formats.text import TextFile
from evenmatch.read.limits import MAX_MARKDOWN_BYTES

RULE = re.compile(r"^(?=.*\|)[ \t|]*+:?-++:?(?:[ \t]*+\|[ \t]*+:?-++:?)*+[ \t|\r]*+$", re.MULTILINE)
"""The line under the header."""
_MARKUP = re.compile(r"(\*{1,3}|_{1,2}|`)(?P<marked>.+?)\1|\[(?P<linked>[^\]]*)\]\(.*\)")


def from_markdown(path: Path, options: Options) -> InMemory:
    file, data = TextFile(path, options), b""
    for run in file.runs(None, 0, quoted=False):
        if len(data := data + run.data) > MAX_MARKDOWN_BYTES:
            raise InputError(f"{path}: Markdown passes the limit of {MAX_MARKDOWN_BYTES:,} bytes. Save it as CSV.")
    lines = file.decode(data).split("\n")
    rules = [at for at, line in enumerate(lines) if at and RULE.match(line)]
    if len(rules) != 1:
        raise InputError(f"{path}: it holds {len(rules)} Markdown tables. Copy the one to read into a file of its own.")
    names, start = named(_cells(lines[rules[0] - 1])), rules[0] + 1
    rows = [_cells(line) for line in takewhile(lambda line: "|" in line, lines[start:])]
    for line, cells in enumerate(rows, start + 1):
        if len(cells) != len(names):
            raise InputError(
                f"{path}, line {line}: {len(cells)} cells, where the header has {len(names)}. Mend the row."
            )
    if stray := [line for line, text in enumerate(lines, 1) if line > start + len(rows) and text.startswith("|")]:
        raise InputError(f"{path}, line {stray[0]}: this row is cut off from its table. Remove the lines between them.")
    frame = pl.DataFrame(rows, schema=dict.fromkeys(names, pl.String), orient="row")
    table = InMemory(str(path), frame, pl.int_range(start + 1, start + 1 + len(rows), eager=True))
    table.notes |= file.notes
    return table


def _cells(line: str) -> list[str]:
    cells = re.split(r"(?<!\\)\|", line.strip().removeprefix("|").removesuffix("|"))
    return [_plain(cell.strip()) for cell in cells]


def _plain(cell: str) -> str:
    if found := _MARKUP.fullmatch(cell):
        cell = found["marked"] or found["linked"]
    return re.sub(r"\\([|_*])", r"\1", cell)
