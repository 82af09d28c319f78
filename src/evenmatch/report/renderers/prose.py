"""The paragraphs, lists and emphasis of a tester's statement.

This is not Markdown, which would set the `a` of L*a*b* in italics and drop the backslashes of a path.
"""

import re
from typing import Literal, TypedDict

_ITEM = re.compile(r"(?:[-*•]|(\d{1,2})[.)])\s+(?=\S)")
_EMPHASIS = re.compile(r"(?<![\w*/\\])(\*{1,3}|_{1,2})(?![\s*_.])([^*]{1,1000}?)(?<![\s_])\1(?![\w*])")


class Run(TypedDict):
    text: str
    bold: bool
    italic: bool


class Passage(TypedDict):
    """A paragraph, which has one entry, or a list."""

    kind: Literal["paragraph", "bullets", "numbers"]
    nested: bool
    start: int
    entries: list[list[Run]]


def _runs(text: str) -> list[Run]:
    plain, *rest = _EMPHASIS.split(text)
    runs = [Run(text=plain, bold=False, italic=False)]
    for marks, marked, after in zip(rest[::3], rest[1::3], rest[2::3], strict=True):
        runs += [
            Run(text=marked, bold=len(marks) > 1, italic=len(marks) != 2),
            Run(text=after, bold=False, italic=False),
        ]
    return [run for run in runs if run["text"]]


def _entries(text: str) -> list[tuple[int, list[str]]]:
    """Each paragraph or list item: how far it is indented, and its lines."""
    entries: list[tuple[int, list[str]]] = []
    after_blank = True
    for line in text.split("\n"):
        words = line.strip()
        item = _ITEM.match(words)
        # A line that happens to begin with "12. " goes on with its paragraph.
        opens = item and (item[1] in (None, "1") or after_blank or _ITEM.match(entries[-1][1][0]))
        if words and (after_blank or opens):
            entries.append((len(line) - len(line.lstrip()), [words]))
        elif words:
            entries[-1][1].append(words)
        after_blank = not words
    return entries


def passages(text: str) -> list[Passage]:
    found: list[Passage] = []
    margin = None
    for indent, lines in _entries(text):
        words = " ".join(lines)
        if not (item := _ITEM.match(words)):
            found.append(Passage(kind="paragraph", nested=False, start=0, entries=[_runs(words)]))
            margin = None
            continue
        margin = indent if margin is None else min(margin, indent)
        new = Passage(
            kind="numbers" if item[1] else "bullets", nested=indent > margin, start=int(item[1] or 0),
            entries=[_runs(words[item.end() :])],
        )  # fmt: skip
        last = found[-1] if found else None
        alike = last and (last["kind"], last["nested"]) == (new["kind"], new["nested"])
        if last and alike and new["start"] in (last["start"], last["start"] + len(last["entries"])):
            last["entries"] += new["entries"]
        else:
            found.append(new)
    return found
