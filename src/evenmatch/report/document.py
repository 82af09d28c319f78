"""The one document that every report is made of. All its text is plain: renderers escape it."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal, TypeAlias

if TYPE_CHECKING:
    from matplotlib.axes import Axes

Tone = Literal["good", "bad", "unsure", "quiet"]


@dataclass(frozen=True)
class Mark:
    """A verdict in a word or two. Its colour only repeats what the words say."""

    text: str
    tone: Tone


@dataclass(frozen=True)
class Stacked:
    """A table cell with a smaller second line, such as an estimate over its interval."""

    text: str
    below: str


@dataclass(frozen=True)
class Prose:
    """A tester's statement, as a block or a cell. Its paragraphs, lists and emphasis are kept, and no other markup."""

    text: str


Cell: TypeAlias = str | Mark | Stacked | Prose


@dataclass(frozen=True)
class Text:
    text: str
    style: Literal["plain", "lead", "aside", "heading", "code"] = "plain"
    """A `heading` is a run-in title that stays out of the contents."""


@dataclass(frozen=True)
class Bullets:
    items: Sequence[str]


@dataclass(frozen=True)
class Notice:
    text: str
    level: Literal["note", "warning", "notice"] = "warning"


@dataclass(frozen=True)
class Facts:
    """Labels, each with its value."""

    items: Sequence[tuple[str, Cell]]


@dataclass(frozen=True)
class Column:
    title: str
    kind: Literal["name", "number", "prose"] = "name"
    """Numbers align right and never wrap. Prose takes the width that is left."""


def numbers(*titles: str) -> list[Column]:
    return [Column(title, "number") for title in titles]


@dataclass(frozen=True)
class Band:
    """A row across a whole table that titles the rows under it."""

    text: str


@dataclass(frozen=True)
class Table:
    """Left out when it has no rows. So is any column whose cells are all empty strings."""

    caption: str
    columns: Sequence[Column | str]
    rows: Sequence[Sequence[Cell] | Band]
    notes: Sequence[str] = ()
    name: str = ""
    """What its own file is called, in any characters. Default: after the caption."""


@dataclass(frozen=True)
class Picture:
    """A chart: its data and the function that draws them. Nothing is drawn until a renderer asks."""

    name: str
    """What its own file is called, in any characters, such as its kind, system, metric and variable."""
    alt: str
    """What it shows, for a reader who cannot see it."""
    width: float
    """In inches."""
    plot: Callable[..., "Axes"]
    data: Mapping[str, Any]
    """The arguments of `plot`."""


@dataclass(frozen=True)
class Figure:
    """Half-width pictures stand in pairs, and stack on a phone."""

    caption: str
    pictures: Sequence[Picture]


@dataclass(frozen=True)
class Tile:
    label: str
    value: str
    detail: str
    tone: Tone = "quiet"


@dataclass(frozen=True)
class Tiles:
    """A row of headline figures."""

    items: Sequence[Tile]


@dataclass(frozen=True)
class Bar:
    label: str
    value: str
    length: float
    """From 0 to 1."""


@dataclass(frozen=True)
class Card:
    """One finding: a headline, its sentences and verdicts, and bars of the values compared."""

    title: str
    text: str
    marks: Sequence[Mark] = ()
    bars: Sequence[Bar] = ()
    unit: str = ""
    aside: str = ""


@dataclass(frozen=True)
class Signatures:
    """Lines to sign and date, each under a role and a name. An empty name is left to fill in."""

    items: Sequence[tuple[str, str]]


@dataclass(frozen=True)
class Fold:
    """Detail that is folded away on a screen, and goes to the annex on paper. It holds no section."""

    title: str
    blocks: Sequence["Block"]


@dataclass(frozen=True)
class Section:
    """Left out when it has nothing to show. Sections are numbered when the document is rendered."""

    title: str
    blocks: Sequence["Block"]
    clause: str = ""
    """The clause of the standard that it answers."""


Block: TypeAlias = Text | Prose | Bullets | Notice | Facts | Table | Figure | Tiles | Card | Signatures | Fold | Section


@dataclass(frozen=True)
class Document:
    kind: str
    title: str
    subtitle: str
    summary: Sequence[Block]
    """The first page."""
    sections: Sequence[Section]
    """The last one closes the document, after any annex."""
    contents: bool = True
    """False for a brief: it runs on with no cover page, contents list or annex, and leaves out what is folded."""


LONG_TABLE = 40


def folded_if_long(table: Table, longest: int = LONG_TABLE) -> Block:
    return Fold(table.caption, [table]) if len(table.rows) > longest else table


def banded(parts: Iterable[tuple[str, Iterable[Sequence[Cell]]]]) -> list[Sequence[Cell] | Band]:
    """Table rows under their titles, without the titles that are empty or have no rows."""
    rows: list[Sequence[Cell] | Band] = []
    for title, part in parts:
        if cells := list(part):
            rows += [Band(title), *cells] if title else cells
    return rows
