"""Reading the paragraphs, lists and emphasis out of a statement that a tester wrote in the plan.

A blank line separates paragraphs. A line that starts with a dash, a star, a bullet or a number is an item of a list.
Stars or underscores around words make them italic (one), bold (two) or both (three stars).

This is not Markdown, which would set the `a` of L*a*b* in italics and drop the backslashes of a path.
"""

import re
from typing import Literal, NamedTuple, TypedDict

_LIST_MARKER = re.compile(r"(?:[-*•]|(?P<number>\d{1,2})[.)])\s+(?=\S)")
_EMPHASIS = re.compile(
    r"""
    (?<![\w*/\\])                   # Not within a word or a path,
    (?P<marks>\*{1,3}|_{1,2})       # the opening marks,
    (?![\s*_.])
    (?P<words>[^*]{1,1000}?)        # words that neither start nor end with a space,
    (?<![\s_])
    (?P=marks)(?![\w*])             # and the same marks again, at the end of a word.
    """,
    re.VERBOSE,
)


class TextRun(TypedDict):
    """A stretch of text that has the same emphasis throughout."""

    text: str
    bold: bool
    italic: bool


class Passage(TypedDict):
    """A paragraph or a list."""

    kind: Literal["paragraph", "bullets", "numbers"]
    nested: bool
    """Whether it is a list that is indented under another."""
    start: int
    """The number of the first item of a numbered list, and otherwise 0."""
    entries: list[list[TextRun]]
    """The text of each item of a list. A paragraph has one entry."""


class _ParagraphOrItem(NamedTuple):
    """The lines of one paragraph or one list item, and how far the first of them is indented."""

    indent: int
    lines: list[str]


def passages(text: str) -> list[Passage]:
    """Return the paragraphs and lists of a statement."""
    result: list[Passage] = []
    list_margin = None  # The least indent of the items since the last paragraph.
    for indent, lines in _paragraphs_and_items(text):
        words = " ".join(lines)
        marker = _LIST_MARKER.match(words)
        if marker is None:
            result.append(Passage(kind="paragraph", nested=False, start=0, entries=[_runs(words)]))
            list_margin = None
            continue
        list_margin = indent if list_margin is None else min(list_margin, indent)
        item = Passage(
            kind="numbers" if marker["number"] else "bullets",
            nested=indent > list_margin,
            start=int(marker["number"] or 0),
            entries=[_runs(words[marker.end() :])],
        )
        if result and _continues(item, result[-1]):
            result[-1]["entries"] += item["entries"]
        else:
            result.append(item)
    return result


def _continues(item: Passage, previous: Passage) -> bool:
    """Return whether a list item belongs to the list before it.

    A numbered item does so if it has the next number or the list's first number, since some writers number every item
    1.
    """
    if item["kind"] != previous["kind"] or item["nested"] != previous["nested"]:
        return False
    next_number = previous["start"] + len(previous["entries"])
    return item["start"] in (previous["start"], next_number)


def _paragraphs_and_items(text: str) -> list[_ParagraphOrItem]:
    """Gather the lines of a statement into paragraphs and list items."""
    entries: list[_ParagraphOrItem] = []
    after_blank_line = True
    for line in text.split("\n"):
        words = line.strip()
        if not words:
            after_blank_line = True
            continue
        if after_blank_line or _starts_an_item(words, previous=entries[-1]):
            indent = len(line) - len(line.lstrip())
            entries.append(_ParagraphOrItem(indent, [words]))
        else:
            entries[-1].lines.append(words)
        after_blank_line = False
    return entries


def _starts_an_item(line: str, previous: _ParagraphOrItem) -> bool:
    """Return whether a line directly under another starts a list item.

    A bullet or the number 1 always does. Another number, such as "12. ", does so only after a list item. After a
    paragraph it is taken as part of a sentence that was wrapped there.
    """
    marker = _LIST_MARKER.match(line)
    if marker is None:
        return False
    return marker["number"] in (None, "1") or _LIST_MARKER.match(previous.lines[0]) is not None


def _runs(text: str) -> list[TextRun]:
    """Split a text at its marks of emphasis."""
    runs = []
    position = 0
    for emphasis in _EMPHASIS.finditer(text):
        marks = len(emphasis["marks"])
        runs.append(TextRun(text=text[position : emphasis.start()], bold=False, italic=False))
        runs.append(TextRun(text=emphasis["words"], bold=marks in (2, 3), italic=marks in (1, 3)))
        position = emphasis.end()
    runs.append(TextRun(text=text[position:], bold=False, italic=False))
    return [run for run in runs if run["text"]]
