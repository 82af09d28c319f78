"""The brief: a short report of the first page and the figures that support it, in at most four pages.

The renderers cannot say how long a document will be, so the height of each block is estimated here, in lines of text
on paper. `room` is always a number of such lines. The first page is cut ever harder until it fits, and then further
tables and figures (the *details*) are added while there is room. Every vendor's name, verdict and flags are always
kept.

- `view` holds the result's tables (`view.results`), look-ups into them, and what was concluded from them
  (`view.findings`). `view.confidence_label` is the confidence level as text, such as "95%".
- A *block* is a piece of a document, such as a paragraph or a table. An empty block is not printed.
- An *alarm* is raised in a period in which a rate, or the ratio of two groups' rates, is worse than in the earlier
  periods by more than chance explains.
"""

import math
import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import fields, is_dataclass, replace
from typing import Any, NamedTuple

from evenmatch.findings.conditions import Alarm
from evenmatch.findings.metrics import MetricFindings
from evenmatch.report.document import (
    Band,
    Block,
    Bullets,
    Card,
    Cell,
    Column,
    Document,
    Figure,
    Linked,
    Mark,
    Notice,
    Prose,
    Section,
    Signatures,
    Stacked,
    Table,
    Text,
    VendorBox,
    Verdicts,
)
from evenmatch.report.sections.advice import advice_section
from evenmatch.report.sections.audit_trail import signature_section
from evenmatch.report.sections.comparison import leading_front
from evenmatch.report.sections.forests import forest_figure, systems_figure
from evenmatch.report.sections.monitoring import trend_pictures
from evenmatch.report.summary import first_page
from evenmatch.report.topics import topic
from evenmatch.report.view import View
from evenmatch.report.wording import counted
from evenmatch.result.base import grouped

NOT_THE_REPORT = "This is a brief, not the full report, which has the other results and how they were made."
_NOT_CONFORMING = "On its own it does not meet clause 7 of ISO/IEC 19795-10."

_LINES_IN_BRIEF = 225
"""Four pages hold about 250 lines, and heights are estimated on the high side. The rest is for the title, and for
blocks that cannot be split between pages."""
_CHARACTERS_IN_LINE = 105
_VERDICT_COLUMN_WIDTH = 18
# Heights, in lines of text.
_FIGURE_HEIGHT = 23
_OTHER_BLOCK_HEIGHT = 7

_LINES_IN_FOREST = 16
"""The most lines that one forest plot may have."""
_MOST_FORESTS_WITH_GAP = 3
_MOST_FORESTS_WITHOUT_GAP = 2
_MOST_SIGNATORIES = 6

# The longest texts, in characters.
_LONGEST_SIGNATORY = 80
_LONGEST_TITLE = 150
_LONGEST_SUBTITLE = 200


class _Allowance(NamedTuple):
    """How much of a block is kept."""

    items: int
    """The items of a list. A table keeps about twice as many rows, and a tester's statement three more lines."""
    characters: int
    """The length of any one text."""
    verdicts: int
    """The rows of the matrix, and the vendors that may have a box each."""
    name: int
    """The length of the name of a vendor, a system, a variable or a group."""


_ALLOWANCES = (
    _Allowance(14, 1500, 60, 200),
    _Allowance(6, 900, 60, 140),
    _Allowance(3, 700, 40, 100),
    _Allowance(2, 450, 30, 60),
    _Allowance(1, 250, 30, 40),
    _Allowance(1, 250, 12, 40),
    _Allowance(1, 250, 6, 40),
    _Allowance(1, 250, 0, 40),
)
"""The allowances that are tried in turn, from the most generous down. The verdicts are the last to be cut."""
_ADDRESSES = ("evidence", "otherwise", "topics", "topics_by_label")
"""The fields of blocks that hold topics, and no text for a reader."""


def brief_of(view: View) -> Document:
    """Return the brief of a result."""
    page = first_page(view)
    signatures = _signature_sections(view)
    room = _LINES_IN_BRIEF - _total_height(signatures)
    summary, allowance = _fitted_summary(view, page.summary, room)
    details = _details_that_fit(view, room - _total_height(summary), allowance.name)
    return Document(
        kind=f"Brief, not the full report · {page.kind}",
        title=_clipped(page.title, _LONGEST_TITLE),
        subtitle=_clipped(page.subtitle, _LONGEST_SUBTITLE),
        summary=summary,
        sections=[*details, *signatures],
        contents=False,
    )


def _fitted_summary(view: View, page: Sequence[Block], room: float) -> tuple[list[Block], _Allowance]:
    """Return the first page, cut as little as will make it fit, and the allowance that cut it.

    If even the smallest allowance does not fit, the page is returned as that allowance cuts it. It ends with a warning
    that it is not the report, to which an evaluation adds that a brief does not meet the standard's requirements.
    """
    disclaimer = NOT_THE_REPORT
    if view.results.provenance.kind == "evaluation":
        disclaimer += f" {_NOT_CONFORMING}"
    for allowance in _ALLOWANCES:
        kept = _with_matrix_cut(_with_short_names(view, page, allowance.name), allowance.verdicts)
        summary = [*(_cut(block, allowance) for block in kept), Text(disclaimer)]
        if _total_height(summary) <= room:
            break
    return summary, allowance


def _signature_sections(view: View) -> list[Section]:
    """Return the section for the first few signatures, or no section if the plan names no signatory."""
    if not (view.plan and view.plan.report.signatories):
        return []
    section = signature_section(view)
    (signatures,) = section.blocks
    assert isinstance(signatures, Signatures)
    kept = [
        (_clipped(role, _LONGEST_SIGNATORY), _clipped(name, _LONGEST_SIGNATORY))
        for role, name in signatures.items[:_MOST_SIGNATORIES]
    ]
    blocks: list[Block] = [Signatures(kept)]
    if len(signatures.items) > _MOST_SIGNATORIES:
        blocks.append(Text("The other signatories sign the full report.", "aside"))
    return [replace(section, blocks=blocks)]


def _details_that_fit(view: View, room: float, longest_name: int) -> list[Section]:
    """Return the details that there is room for. Those with the same title share a section."""
    blocks_by_title: dict[str, list[Block]] = {}
    for detail in _details(view):
        blocks = _with_short_names(view, detail.blocks, longest_name)
        height = _height(replace(detail, blocks=blocks))
        if blocks and height <= room:
            blocks_by_title.setdefault(detail.title, []).extend(blocks)
            room -= height
    return [Section(title, blocks) for title, blocks in blocks_by_title.items()]


def _details(view: View) -> Iterator[Section]:
    """Yield the tables and figures that could follow the first page, the most needed first."""
    advice = advice_section(view, brief=True)
    yield replace(advice, blocks=list(_tables_in(advice.blocks)))  # The first page has its sentences.

    forests = _forest_sections(view)
    yield from forests[:1]
    if view.findings.alarms:
        yield _trend_section(view, view.findings.alarms[0])
    yield from forests[1:]

    if view.results.provenance.kind == "comparison" and view.results.systems:
        # The first plot and table of the Pareto front of the systems' accuracy against their evenness.
        front = leading_front(view)
        for block in front.blocks:
            yield replace(front, blocks=[_cut(block, _ALLOWANCES[0])])


def _tables_in(blocks: Sequence[Block]) -> Iterator[Table]:
    """Yield the tables among some blocks and within their sections, but not those that are folded away."""
    for block in blocks:
        if isinstance(block, Section):
            yield from _tables_in(block.blocks)
        elif isinstance(block, Table):
            yield block


def _forest_sections(view: View) -> list[Section]:
    """Return a section with a forest plot for each of the most pressing metrics that show a significant gap.

    If no metric shows one, the plots are of the first metrics in which groups were compared.
    """
    findings = view.findings
    pressing = findings.metrics_with_gap or [metric for metric in findings.metrics if metric.compared]
    most = _MOST_FORESTS_WITH_GAP if findings.metrics_with_gap else _MOST_FORESTS_WITHOUT_GAP
    by_metric = grouped(pressing, lambda metric: metric.system_metric.metric)
    return [Section("Each group’s figures", [_forest(view, alike[0])]) for alike in list(by_metric.values())[:most]]


def _forest(view: View, leading: MetricFindings) -> Figure:
    """Return the plot of a metric, in which its other systems stand beside the one whose gap is the most pressing."""
    system, metric = leading.system_metric
    rivals = [name for name, theirs in view.system_metrics if theirs == metric and name != system]
    if not rivals:
        return forest_figure(view, leading.system_metric, _LINES_IN_FOREST)
    variables = view.variables(leading.system_metric)
    return systems_figure(view, metric, [system, *rivals], variables, _LINES_IN_FOREST)


def _trend_section(view: View, alarm: Alarm) -> Section:
    """Return the figure of the rates by period behind an alarm."""
    caption = (
        f"Rates by period, with {view.confidence_label} intervals{view.caption_suffix(alarm.system_metric.system)}."
    )
    if alarm.places:
        # The rate rose most at one place, such as a lane, so each lane gets a line. Alarms are raised only for
        # groups of people, so these lines have no rings.
        variable = alarm.places[0].variable
    else:
        variable = alarm.leading.variable  # That of the foremost alarm, or None if it is on everyone's rate.
        caption += " A ring marks an alarm."
    return Section("Since when", [Figure(caption, trend_pictures(view, alarm.system_metric, variable))])


# Cutting


def _cut(block: Block, allowance: _Allowance) -> Block:
    """Return a block with no more items, rows or text than is allowed, and with a remark on what is missing.

    The opening answer is kept whole, and so is a notice that the plan changed after it was registered.
    """
    match block:
        case Text(style="lead"):
            return block
        case Notice() if block.evidence == topic("departures"):
            return block
        case Verdicts():
            return _cut_verdicts(block, allowance)
        case Prose():
            return _cut_statement(block, allowance)
        case Bullets():
            block = Bullets(_first_items(block.items, allowance.items))
        case Table(is_matrix=False):
            block = _cut_table(block, allowance)
    clipped: Block = _map_texts(block, lambda text: _clipped(text, allowance.characters))
    return clipped


def _first_items(items: Sequence[str | Linked], most: int) -> list[str | Linked]:
    """Return the first `most` items and, if there are more, a sentence that says so.

    It gives no number, since one of the other items may itself stand for several.
    """
    if len(items) <= most:
        return list(items)
    return [*items[:most], "The full report has more."]


def _cut_verdicts(verdicts: Verdicts, allowance: _Allowance) -> Verdicts:
    """Return the verdicts with fewer reasons if need be. Many vendors share a box for each verdict and its flags."""
    if len(verdicts.items) <= allowance.verdicts:
        most = max(2, allowance.verdicts // 5)
        return Verdicts([replace(box, reasons=_first_items(box.reasons, most)) for box in verdicts.items])
    boxes = []
    for alike in grouped(verdicts.items, lambda box: (box.verdict.text, *map(_text_of, box.flags))).values():
        first = alike[0]
        if len(alike) == 1:
            boxes.append(replace(first, reasons=_first_items(first.reasons, 2)))
        else:
            names = [name for box in alike for name in box.members or [box.name]]
            reasons = [" · ".join(names), "The full report has the reasons."]
            boxes.append(VendorBox(f"Each of these {len(names):,}", first.verdict, reasons=reasons, flags=first.flags))
    return Verdicts(boxes)


def _with_matrix_cut(blocks: Sequence[Block], most_rows: int) -> list[Block]:
    """Return the first page with at most so many rows in all the tables of its matrix, and a remark if any are cut."""
    tables = [block for block in blocks if isinstance(block, Table) and block.is_matrix]
    cut_rows = sum(len(table.rows) for table in tables) - most_rows
    if cut_rows <= 0:
        return list(blocks)
    kept: list[Block] = []
    rows_left = most_rows
    for block in blocks:
        if not (isinstance(block, Table) and block.is_matrix):
            kept.append(block)
            continue
        kept.append(replace(block, rows=block.rows[:rows_left], notes=[]))
        rows_left = max(0, rows_left - len(block.rows))
        if block is tables[-1]:
            remark = f"The full report has {counted(cut_rows, 'more row')} of verdicts on the acceptance criteria."
            kept.append(Text(remark, "aside"))
    return kept


def _cut_statement(statement: Prose, allowance: _Allowance) -> Prose:
    """Return the first lines of a tester's statement."""
    lines = statement.text[: allowance.characters].split("\n")
    start = "\n".join(lines[: allowance.items + 3])
    if start == statement.text:
        return statement
    return Prose(f"{start}…\n\n(The full report has the rest.)")


def _cut_table(table: Table, allowance: _Allowance) -> Table:
    """Return the first rows of a long table, with its first notes. A short table is returned whole."""
    most_rows = 2 * allowance.items + 1
    if len(table.rows) <= most_rows:
        return table
    remark = f"The table stops here. The full report has its other {len(table.rows) - most_rows:,} rows."
    return replace(table, rows=table.rows[:most_rows], notes=[remark, *table.notes[: allowance.items]])


def _with_short_names(view: View, blocks: Sequence[Block], longest: int) -> list[Block]:
    """Cut the middle out of every long name in some blocks, so that the ends of their sentences need not be cut."""
    names: set[str | None] = set()
    for rate in view.results.rates:
        names.update((rate.system, rate.variable, rate.group))
    names.update(vendor.vendor for vendor in view.findings.vendors)
    for stratum in view.results.strata:
        # A condition and one of its values, such as "site" and "north".
        names.update((stratum.by, stratum.level))
    long_names = [name for name in names if name and len(name) > longest]
    if not long_names:
        return list(blocks)
    # The longest come first, so that a name is not mistaken for another that it begins with.
    pattern = re.compile("|".join(re.escape(name) for name in sorted(long_names, key=len, reverse=True)))
    short_names = _short_names(long_names, longest)

    def shortened(text: str) -> str:
        return pattern.sub(lambda match: short_names[match.group()], text)

    return [_map_texts(block, shortened) for block in blocks]


def _short_names(names: Sequence[str], longest: int) -> dict[str, str]:
    """Return about `longest` characters of each name, chosen so that no two names read the same.

    A name loses its middle. Names that would then be alike keep the word at which they part, or else stay whole.
    """
    half, third = longest // 2, longest // 3
    short_names = {}
    for ends, alike in grouped(names, lambda name: f"{name[:half]}…{name[-half:]}").items():
        if len(alike) == 1:
            short_names[alike[0]] = ends
            continue
        common = alike[0]
        while not all(name.startswith(common) for name in alike):
            common = common[:-1]
        start = max(common.rfind(" ") + 1, len(common) - third // 2, third)
        for name in alike:
            short_names[name] = f"{name[:third]}…{name[start : start + third]}…{name[-third:]}"
    uses = Counter(short_names.values())
    return {name: short if uses[short] == 1 else name for name, short in short_names.items()}


def _clipped(text: str, most: int) -> str:
    """Return a text in at most `most` characters, ending in an ellipsis if it was cut."""
    return text if len(text) <= most else f"{text[: most - 1]}…"


def _map_texts(part: Any, change: Callable[[str], str]) -> Any:
    """Return a copy of a block, or of any part of one, with `change` applied to every text in it.

    A `Figure` is returned as it is, since its charts shorten their own labels.
    """
    if isinstance(part, str):
        return change(part)
    if isinstance(part, list | tuple):
        return [_map_texts(item, change) for item in part]
    if is_dataclass(part) and not isinstance(part, type | Figure):
        names = [field.name for field in fields(part) if field.name not in _ADDRESSES]
        changed = {name: _map_texts(getattr(part, name), change) for name in names}
        return replace(part, **changed)
    return part


# Measuring


def _total_height(blocks: Sequence[Block]) -> float:
    return sum(_height(block) for block in blocks)


def _height(block: Block) -> float:
    """Estimate a block's height in lines of text on paper, on the high side.

    The numbers that are added stand for the block's margins and headings, in lines.
    """
    match block:
        case Text(style="lead"):
            return 1.2 * _wrapped_lines(block.text, width=85) + 1.5
        case Text() | Prose() | Notice():
            return _wrapped_lines(block.text) + 1.5
        case Bullets():
            return sum(_wrapped_lines(item) + 0.3 for item in block.texts)
        case Card():
            # Its text is narrower than the page, and it is at least as tall as the bars beside it.
            return 3 + max(4, _wrapped_lines(block.title, width=70) + _wrapped_lines(block.text, width=80))
        case Verdicts():
            return sum(_box_height(box) for box in block.items)
        case Table():
            return _table_height(block)
        case Figure():
            # Pictures of half the page's width stand in pairs.
            return _FIGURE_HEIGHT * math.ceil(sum(0.5 if picture.width < 4 else 1 for picture in block.pictures))
        case Signatures():
            return 5 * len(block.items)
        case Section():
            return 4 + _total_height(block.blocks)
    return _OTHER_BLOCK_HEIGHT


def _box_height(box: VendorBox) -> float:
    """Estimate the height of a vendor's verdict in lines of text. Its name stands beside its sentences."""
    sentences = [_text_of(item) for item in (*box.flags, *box.reasons)]
    name_lines = _wrapped_lines(f"{box.name}\n{box.verdict.text}\n{box.detail}", width=22)
    return 1.5 + max(name_lines, sum(_wrapped_lines(text, width=80) for text in sentences))


def _text_of(cell: Cell) -> str:
    """Return the words of a cell or an item, with any smaller line under them."""
    if isinstance(cell, str):
        return cell
    if isinstance(cell, Mark | Stacked) and cell.below:
        return f"{cell.text}\n{cell.below}"
    return cell.text


def _table_height(table: Table) -> float:
    """Estimate a table's height in lines of text, with its caption and notes.

    A table has smaller type, so a line holds 1.3 times the characters and is 0.8 as high. Padding adds 0.4 lines to a
    row, and the caption takes 4 lines. The columns are taken to be equally wide, but a matrix's column of
    criteria takes the room that its verdicts leave.
    """
    if not table.rows:
        return 0
    table_width = _CHARACTERS_IN_LINE * 1.3
    widths = [table_width / len(table.columns)] * len(table.columns)
    if table.is_matrix and isinstance(table.columns[0], Column):
        of_verdicts = [min(width, _VERDICT_COLUMN_WIDTH) for width in widths[1:]]
        widths = [table_width - sum(of_verdicts), *of_verdicts]
    titles = [column if isinstance(column, str) else column.title for column in table.columns]
    row_heights = []
    for row in (titles, *table.rows):
        cells = [row.text] if isinstance(row, Band) else row
        lines = max(_wrapped_lines(_text_of(cell), width) for cell, width in zip(cells, widths, strict=False))
        row_heights.append(lines * 0.8 + 0.4)
    return 4 + sum(row_heights) + sum(_wrapped_lines(note) for note in table.notes)


def _wrapped_lines(text: str, width: float = _CHARACTERS_IN_LINE) -> int:
    """Estimate how many lines a text takes when it is wrapped to `width` characters."""
    return sum(max(1, math.ceil(_text_width(line) / width)) for line in text.split("\n"))


def _text_width(line: str) -> float:
    """Estimate a line's width in ordinary characters. A wide character counts twice, and a capital a third more."""
    wide = sum(1 for character in line if unicodedata.east_asian_width(character) in "WF" or character in "MWmw@")
    capitals = sum(1 for character in line if character.isupper())
    return len(line) + wide + capitals / 3
