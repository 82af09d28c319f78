"""Ways of laying things out that several sections use: footnotes, common cells, and rows by variable.

- A *block* is a piece of a document, such as a paragraph or a table. An empty block is not printed.
- A *folded* block is collapsed on a screen, and moved to the annex on paper.
- A *band* is a row across a table that titles the rows under it. `banded` makes the rows from (title, rows) pairs.
- A `Stacked` cell has a smaller second line. "An estimate over its interval" means such a cell.
- `view` is a result with look-ups into its tables, and `show` is a function that turns a number into text.
"""

from collections.abc import Callable, Iterable, Sequence
from typing import Protocol, TypeVar

from evenmatch.findings.index import HasInterval
from evenmatch.report.document import (
    Band,
    Block,
    Cell,
    Ditto,
    Fold,
    Section,
    Stacked,
    SummaryRow,
    banded,
)
from evenmatch.report.view import View
from evenmatch.report.wording import (
    EVERYONE,
    NO_VALUE,
    NumberFormat,
    bare_percent,
    capital,
    count,
    interval,
    number,
    per_10000,
    percent,
    system_name,
)
from evenmatch.result.base import grouped
from evenmatch.result.comparison import FrontStepRow
from evenmatch.result.rates import Counted, DifferentialRow, RateRow

NOT_MEASURED = "not measured"
"""The cell of a system whose inputs do not give a figure."""


class Footnotes:
    """The footnotes of one table. A cell cites a note by its number, and each note is spelled out once beneath."""

    def __init__(self) -> None:
        self._number_of: dict[str, int] = {}

    def cite(self, *notes: str | None) -> str:
        """Add these notes to the table's, and return their numbers for a cell, such as "[1] [3]".

        Empty notes are ignored, and so is a note whose whole text is part of another of these.
        """
        texts = [note for note in dict.fromkeys(notes) if note]
        numbers = []
        for text in texts:
            is_part_of_another = any(text != other and text in other for other in texts)
            if not is_part_of_another:
                numbers.append(self._number_of.setdefault(text, len(self._number_of) + 1))
        return " ".join(f"[{note_number}]" for note_number in sorted(numbers))

    @property
    def texts(self) -> list[str]:
        """The notes cited so far, each after its number, to print beneath the table."""
        return [f"[{note_number}] {note}" for note, note_number in self._number_of.items()]


# Cells and rows


def estimate_cell(row: HasInterval, show: NumberFormat = number) -> Cell:
    """Return a cell with an estimate over its interval, or with the estimate alone if it has no interval."""
    if row.lower is None and row.upper is None:
        return show(row.estimate)
    return Stacked(show(row.estimate), interval(row.lower, row.upper, show))


def two_line_cell(row: HasInterval | None, show: NumberFormat = number) -> Cell:
    """Return a cell with an estimate over its interval, with a dash in place of whichever is missing.

    Where there is no row, or it has neither, the cell is a single dash.
    """
    if row is None or (row.estimate is None and row.lower is None):
        return NO_VALUE
    return Stacked(show(row.estimate), interval(row.lower, row.upper, show))


def trial_level_cell(row: RateRow | DifferentialRow, show: NumberFormat = number) -> str:
    """Return the standard's interval, which takes trials as independent, or an empty cell if the row has none."""
    if row.trial_lower is None:
        return ""
    return interval(row.trial_lower, row.trial_upper, show)


def rate_with_interval(rate: HasInterval) -> str:
    """Show a rate with its interval, such as "1.20% (0.800 to 1.70)"."""
    if rate.lower is None and rate.upper is None:
        return percent(rate.estimate)
    return f"{percent(rate.estimate)} ({interval(rate.lower, rate.upper, bare_percent)})"


def counts_and_rate_cells(row: Counted) -> list[str]:
    """Return four cells: the trials, the errors, the rate, and its interval in per cent."""
    return [count(row.trials), count(row.errors), percent(row.estimate), interval(row.lower, row.upper, bare_percent)]


def fixed_decimals(value: float | None, places: int = 3) -> str:
    """Return a number with a fixed count of decimals, which suits a measure from 0 to 1 such as the Gini."""
    if value is None:
        return NO_VALUE
    rounded = round(value, places) + 0  # Adding zero turns a negative zero into a plain one.
    return f"{rounded:.{places}f}".replace("-", "−")


ABOUT_FRONT_STEPS = "The last two columns are the step from the row above."


def front_step_cells(step: FrontStepRow | None) -> list[Cell]:
    """Return two cells for the step to a system on a Pareto front from its more accurate, less even neighbour.

    They are the errors added per 10,000, and the change in the measure of unevenness, such as the Gini. No step leads
    to the first system on a front, so `step` is then None and the cells are empty.
    """
    if step is None:
        return ["", ""]
    return [per_10000(step.estimate_change), number(step.measure_change, digits=2)]


class _RowOfGroup(Protocol):
    """A row of a result that is about one group of one variable. None stands for everyone."""

    @property
    def variable(self) -> str | None: ...

    @property
    def group(self) -> str | None: ...


_RowT = TypeVar("_RowT", bound=_RowOfGroup)


def group_row(group: str | None, cells: Sequence[Cell], pool_label: str = EVERYONE) -> list[Cell]:
    """Return a group's row: its name, and then these cells. Without a group it is the summary row of a pool."""
    if group is None:
        return SummaryRow([pool_label, *cells])
    return [group, *cells]


def under_label(label: str, rows: Iterable[Sequence[Cell]]) -> list[list[Cell]]:
    """Return these rows with a label in a new first column. It shows in the first row only."""
    labelled: list[list[Cell]] = []
    for row in rows:
        cells = [Ditto(label) if labelled and label else label, *row]
        labelled.append(SummaryRow(cells) if isinstance(row, SummaryRow) else cells)
    return labelled


def rows_by_variable(
    rows: Iterable[_RowT], cells_of: Callable[[_RowT], Sequence[Cell]], everyone_label: str = EVERYONE
) -> list[Sequence[Cell] | Band]:
    """Return a table's rows under a band for each variable. Each has its group's name, and then `cells_of(row)`."""
    parts = []
    for variable, variable_rows in grouped(rows, lambda row: row.variable).items():
        table_rows = [group_row(row.group, cells_of(row), everyone_label) for row in variable_rows]
        parts.append((variable or "", table_rows))
    return banded(parts)


# Blocks


def first_then_folded(title: str, parts: Sequence[Sequence[Block]]) -> list[Block]:
    """Return the blocks of the first part, followed by those of all other parts in one fold with this title."""
    if not parts:
        return []
    others: list[Block] = []
    for part in parts[1:]:
        others.extend(part)
    return [*parts[0], Fold(title, others)]


def under_system_heading(view: View, system: str, blocks: Iterable[Block]) -> list[Block]:
    """Return one system's blocks in a subsection that names it, or as they are if it is the only system."""
    if len(view.systems) > 1:
        return [Section(capital(system_name(system)), list(blocks))]
    return list(blocks)
