"""The model of a report: a document made of blocks such as text, tables and figures.

Sections build these blocks, and every renderer (HTML, PDF, Word, LaTeX) lays out the same ones. All text is plain, and
the renderers escape it. A block with nothing to show, such as a table without rows, is left out when the document is
rendered, so a section need not check for that.

A block's `topics` say what it is evidence of, and its `evidence` is the topic that it links to: see `topics.py`.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal, TypeAlias

from evenmatch.report.topics import Topic

if TYPE_CHECKING:
    from matplotlib.axes import Axes

Tone = Literal["good", "bad", "unsure", "quiet"]
"""What a verdict means to the reader. It sets the verdict's colour."""

LONG_TABLE = 40
"""A table with more rows than this is usually folded away."""


@dataclass(frozen=True)
class Mark:
    """A verdict in a word or two. Its colour only repeats what the words say."""

    text: str
    tone: Tone
    evidence: Topic | None = None
    """The topic that the mark itself links to."""
    below: str = ""
    """A line in smaller type under the mark in a table's cell, such as the figure that was judged."""


@dataclass(frozen=True)
class Stacked:
    """A table cell with a smaller second line, such as an estimate over its interval."""

    text: str
    below: str


@dataclass(frozen=True)
class Prose:
    """A statement that the tester wrote in the plan, as a block or a cell.

    Its paragraphs, lists and emphasis are kept when it is rendered, and no other markup.
    """

    text: str


@dataclass(frozen=True)
class Linked:
    """A table cell or an item of a list, with a link to its evidence after its text. The text may be empty."""

    text: str
    evidence: Topic
    otherwise: Sequence[Topic] = ()
    """The topics to try in turn if the document has no block for `evidence`."""


@dataclass(frozen=True)
class Ditto:
    """A table cell whose label is that of the row above. It is left blank, until a reader sorts the table."""

    text: str


Cell: TypeAlias = str | Mark | Stacked | Prose | Linked | Ditto


class SummaryRow(list[Cell]):
    """A table row that sums up others, such as the row for everyone. It stays in place when the table is sorted."""


@dataclass(frozen=True)
class Text:
    """A paragraph."""

    text: str
    style: Literal["plain", "lead", "aside", "heading", "code"] = "plain"
    """A `heading` is a small title that has no number and stays out of the contents."""
    evidence: Topic | None = None
    topics: Sequence[Topic] = ()


@dataclass(frozen=True)
class Bullets:
    """A bulleted list."""

    items: Sequence[str | Linked]
    topics: Sequence[Topic] = ()

    @property
    def texts(self) -> list[str]:
        """The items without their links."""
        return [item if isinstance(item, str) else item.text for item in self.items]


@dataclass(frozen=True)
class Notice:
    """A paragraph in a coloured box, which is labelled with its `level`: Note, Warning or Notice."""

    text: str
    level: Literal["note", "warning", "notice"] = "warning"
    evidence: Topic | None = None


@dataclass(frozen=True)
class Facts:
    """A list of labels, each with its value."""

    items: Sequence[tuple[str, Cell]]
    topics: Sequence[Topic] = ()
    topics_by_label: Mapping[str, Sequence[Topic]] = field(default_factory=dict)
    """The topics of single items. A link to one of them goes to that item, and not to the top of the list."""


@dataclass(frozen=True)
class Column:
    """The title of a table's column, and the kind of content under it."""

    title: str
    kind: Literal["name", "number", "prose"] = "name"
    """Numbers align right and never wrap. Prose takes the width that is left."""
    above: str = ""
    """A title over this column and its neighbours that have the same one. Only LaTeX shows it."""


@dataclass(frozen=True)
class Band:
    """A row across a whole table that titles the rows under it."""

    text: str


@dataclass(frozen=True)
class Table:
    """A table. It is left out when it has no rows, and so is any column whose cells are all empty strings."""

    caption: str
    columns: Sequence[Column | str]
    """A plain string is the title of a column of names."""
    rows: Sequence[Sequence[Cell] | Band]
    notes: Sequence[str] = ()
    """The remarks that are printed beneath the table."""
    name: str = ""
    """The words, in any characters, that name the table's file where it gets one. The default is the caption."""
    is_matrix: bool = False
    """Whether it sets vendors against criteria. On a phone such a table is laid out so that no verdict is cut off."""
    topics: Sequence[Topic] = ()


@dataclass(frozen=True)
class Picture:
    """A chart: its data and the function that draws them. Nothing is drawn until a renderer asks."""

    name: str
    """The words, in any characters, that name the picture's file: usually its kind, system, metric and variable."""
    alt: str
    """What the picture shows, for a reader who cannot see it."""
    width: float
    """The width in inches."""
    plot: Callable[..., "Axes"]
    data: Mapping[str, Any]
    """The keyword arguments of `plot`."""


@dataclass(frozen=True)
class Figure:
    """Pictures under one caption. Half-width pictures stand in pairs, and stack on a phone."""

    caption: str
    pictures: Sequence[Picture]
    topics: Sequence[Topic] = ()


@dataclass(frozen=True)
class Tile:
    """A headline number, with a label above it and a line of detail below."""

    label: str
    value: str
    detail: str
    tone: Tone = "quiet"
    evidence: Topic | None = None


@dataclass(frozen=True)
class Tiles:
    """A row of headline numbers."""

    items: Sequence[Tile]


@dataclass(frozen=True)
class Bar:
    """A horizontal bar on a card, which shows one group's value."""

    label: str
    value: str
    """The group's value as text."""
    length: float
    """The share of the full width that the bar fills, from 0 to 1."""


@dataclass(frozen=True)
class Card:
    """A box for one finding: a headline, its sentences and verdicts, and bars of the values compared."""

    title: str
    text: str
    marks: Sequence[Mark] = ()
    bars: Sequence[Bar] = ()
    unit: str = ""
    """The unit of the bars' values."""
    aside: str = ""
    """A remark in smaller type."""
    evidence: Topic | None = None


@dataclass(frozen=True)
class VendorBox:
    """One vendor's verdict, with the reasons for it."""

    name: str
    verdict: Mark
    detail: str = ""
    """A line in smaller type, such as the names of the vendor's systems."""
    reasons: Sequence[str | Linked] = ()
    flags: Sequence[str | Linked] = ()
    """What a reader must know before trusting the verdict, such as that a limit was changed. It is highlighted."""
    members: Sequence[str] = ()
    """The vendors' names, if several share the box. Its first reason then lists them."""


@dataclass(frozen=True)
class Verdicts:
    """The verdicts with which a report opens."""

    items: Sequence[VendorBox]


@dataclass(frozen=True)
class Signatures:
    """Lines to sign and date, each with a role and a name. An empty name is left for the signatory to fill in."""

    items: Sequence[tuple[str, str]]


@dataclass(frozen=True)
class Fold:
    """Detail that is folded away on a screen, and goes to the annex on paper. It may not hold a section."""

    title: str
    blocks: Sequence["Block"]


@dataclass(frozen=True)
class Section:
    """A titled part of the report. It is numbered when the document is rendered, or left out if it is empty."""

    title: str
    blocks: Sequence["Block"]
    clause: str = ""
    """The clause of the standard that the section answers. It is evidence of that clause's topic."""
    topics: Sequence[Topic] = ()
    in_annex: bool = False
    """Whether the whole section stands in the annex, on a screen as on paper."""
    is_closing: bool = False
    """Whether it ends the document. It then follows any annex, and has no number."""


Block: TypeAlias = (
    Text | Prose | Bullets | Notice | Facts | Table | Figure | Tiles | Card | Verdicts | Signatures | Fold | Section
)

EMPTY_SECTION = Section("", ())
"""What a function returns when its section has nothing to show. No renderer prints it."""


@dataclass(frozen=True)
class Document:
    """A whole report."""

    kind: str
    """The words above the title that say what kind of document this is."""
    title: str
    subtitle: str
    summary: Sequence[Block]
    """The blocks of the first page."""
    sections: Sequence[Section]
    """The last section closes the document, after any annex, unless it is in the annex itself."""
    contents: bool = True
    """False for a brief: the short form of a report, without a cover page, contents list, annex or folded blocks."""


def number_columns(*titles: str) -> list[Column]:
    """Return a column of numbers for each title."""
    return [Column(title, "number") for title in titles]


def prose_columns(*titles: str) -> list[Column]:
    """Return a column of running text for each title."""
    return [Column(title, "prose") for title in titles]


def banded(parts: Iterable[tuple[str, Iterable[Sequence[Cell]]]]) -> list[Sequence[Cell] | Band]:
    """Return the rows of a table in which each part, given as a title and its rows, starts with a band.

    A part without rows is left out, and a part with an empty title gets no band.
    """
    table_rows: list[Sequence[Cell] | Band] = []
    for title, part in parts:
        rows = list(part)
        if rows and title:
            table_rows.append(Band(title))
        table_rows.extend(rows)
    return table_rows


def folded(table: Table) -> Fold:
    """Return the table folded away under its caption."""
    return Fold(table.caption, [table])


def folded_if_long(table: Table, longest: int = LONG_TABLE) -> Block:
    """Return the table as it is, or folded away if it has more than `longest` rows."""
    if len(table.rows) > longest:
        return folded(table)
    return table
