"""The document's tables of numbers as LaTeX, for a paper that loads booktabs."""

import textwrap
import unicodedata
from collections.abc import Iterator
from string import ascii_letters

from evenmatch.report.renderers.outline import Node, plain, walk

_ROWS_TO_A_PAGE = 40
_WRAPPED = 48
"""A column with longer text than this wraps."""
_TITLE_WIDTH = 16
_LONGEST = 600

# Each of these works in both of pdfLaTeX's usual font encodings, with no package.
_SYMBOLS = {
    **{character: f"\\{character}" for character in "#$%&_{}"},
    # After a line's end, a bracket or a star would be read as an argument. Some languages make others active.
    **{character: f"{{{character}}}" for character in "[]*-'`"},
    "\\": r"\textbackslash{}", "^": r"\textasciicircum{}", "~": r"\textasciitilde{}", "<": r"\textless{}",
    ">": r"\textgreater{}", "|": r"\textbar{}", '"': r"\texttt{\char34}", "\n": " ", "\u00a0": "~", "\u200e": "",
    "–": "{--}", "—": "{---}", "−": "$-$", "×": r"$\times$", "≤": r"$\le$", "≥": r"$\ge$", "±": r"$\pm$",
    "·": r"$\cdot$", "°": r"$^\circ$", "µ": r"$\mu$", "→": r"$\to$", "∞": r"$\infty$", "…": r"\dots{}",
    "•": r"$\bullet$", "“": "{``}", "”": "{''}", "\u2018": "{`}", "’": "{'}", "ß": r"\ss{}", "æ": r"\ae{}",
    "Æ": r"\AE{}", "œ": r"\oe{}", "Œ": r"\OE{}", "ø": r"\o{}", "Ø": r"\O{}", "ł": r"\l{}", "Ł": r"\L{}",
    "\u0131": r"\i{}", "£": r"\pounds{}",
}  # fmt: skip
_ACCENTS = dict(
    zip("\u0300\u0301\u0302\u0303\u0304\u0306\u0307\u0308\u030a\u030b\u030c\u0323\u0327", "`'^~=u.\"rHvdc", strict=True)
)
_NOTE = "% Made by evenmatch. Needs \\usepackage{booktabs}. With graphicx too, a wide table shrinks to fit."


def _character(character: str) -> str:
    if character in _SYMBOLS:
        return _SYMBOLS[character]
    if character.isascii():
        return character
    parts = unicodedata.normalize("NFD", character)
    if parts[0] in ascii_letters and parts[1:] in _ACCENTS:
        return f"\\{_ACCENTS[parts[1]]}{{{parts[0]}}}"
    # XeLaTeX and LuaLaTeX take any character. pdfLaTeX would stop, so it prints the code point.
    return f"{{\\ifdefined\\Umathchar {character}\\else[U+{ord(character):04X}]\\fi}}"


def escaped(text: str) -> str:
    shown = text if len(text) <= _LONGEST else text[:_LONGEST] + "…"
    return "".join(map(_character, unicodedata.normalize("NFC", shown)))


def _alignment(table: Node) -> str:
    by_column = zip(*(row["cells"] for row in table["rows"] if "cells" in row), strict=True)
    longest = [max(len(plain(cell)) for cell in cells) for cells in by_column]
    return "".join(
        "r" if column["kind"] == "number" else "l" if length <= _WRAPPED else r"p{0.3\linewidth}"
        for column, length in zip(table["columns"], longest, strict=True)
    )


def _title(column: Node) -> str:
    lines = [escaped(line) for line in textwrap.wrap(column["title"][:_LONGEST], _TITLE_WIDTH, break_long_words=False)]
    side, stacked = "r" if column["kind"] == "number" else "l", r"\\".join(lines)
    return f"\\begin{{tabular}}[b]{{@{{}}{side}@{{}}}}{stacked}\\end{{tabular}}" if len(lines) > 1 else stacked


def _row(row: Node, columns: int) -> str:
    if "band" in row:
        return f"\\addlinespace\n\\multicolumn{{{columns}}}{{l}}{{\\textit{{{escaped(row['band'])}}}}} \\\\"
    return " & ".join(escaped(plain(cell)) for cell in row["cells"]) + r" \\"


def _floats(table: Node) -> Iterator[str]:
    """A table that is longer than a page goes on in further floats."""
    yield _NOTE
    columns, rows = table["columns"], table["rows"]
    for start in range(0, len(rows), _ROWS_TO_A_PAGE):
        caption = escaped(table["caption"]) + " (continued)" * bool(start)
        label = "" if start else f"\\label{{tab:{table['name']}}}"
        yield f"\\begin{{table}}[htbp]\n\\centering\\footnotesize\n\\caption[]{{{caption}}}{label}"
        yield f"\\sbox0{{\\begin{{tabular}}{{{_alignment(table)}}}\n\\toprule"
        yield " & ".join(map(_title, columns)) + " \\\\\n\\midrule"
        yield from (_row(row, len(columns)) for row in rows[start : start + _ROWS_TO_A_PAGE])
        yield "\\bottomrule\n\\end{tabular}}"
        yield r"\ifdefined\resizebox\ifdim\wd0>\linewidth\sbox0{\resizebox{\linewidth}{!}{\usebox0}}\fi\fi\usebox0"
        if start + _ROWS_TO_A_PAGE >= len(rows):
            yield from (f"\\par\\smallskip\\raggedright {escaped(note)}" for note in table["notes"])
        yield "\\end{table}"


def latex_tables(data: Node) -> Iterator[tuple[str, bytes]]:
    """The name and content of a file for each table that has a column of numbers."""
    for node, _ in walk(data):
        if node["type"] == "table" and any(column["kind"] == "number" for column in node["columns"]):
            yield node["name"], ("\n".join(_floats(node)) + "\n").encode()
