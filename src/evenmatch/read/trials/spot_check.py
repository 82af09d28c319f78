"""Looking for repeated rows in a table of 1:1 trials, and setting them aside.

A `TrialLister` turns the table's rows into *listings*, in which two rows of one trial are equal (see `repeats`).
During the first pass it lists the trials among a few people, which `SpotCheck` gathers for the questions. Where rows
are to be set aside, it lists them all beforehand.

A *part* is a piece of a table that one worker reads by itself. `ClassifiedRows` are a batch of its rows, with their
people and kinds. A row's position counts the classified rows of its part.
"""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import cached_property
from itertools import groupby
from typing import Self

import numpy as np
import polars as pl

from evenmatch._arrays import Floats, Ints
from evenmatch.plan.files import Repeats
from evenmatch.read.people.corrected_table import changed_rows
from evenmatch.read.trials.facts import with_text_copied
from evenmatch.read.trials.kinds import ClassifiedRows
from evenmatch.read.trials.repeats.listings import (
    ROWS_TO_CHECK,
    ListedColumns,
    comparable,
    drafts_of,
    draw_lots,
    files_of_parts,
    listed_cells,
    placed,
)
from evenmatch.read.trials.repeats.once import REPEATED, repeated_rows
from evenmatch.read.views import AnyTable

_MOST_ROWS_UNASKED = 1_000_000
"""A larger table is not searched for certain repeats, since that costs a pass. Its sample raises the question."""
_ROWS_AT_ONCE = 10_000_000
"""About how many listings are held in memory. A table with more rows is searched in several passes."""

ReadScoredRows = Callable[[object], Iterable[tuple[ClassifiedRows, Floats]]]
"""Reads the rows of one part, each batch with its scores."""


class TrialLister:
    """Makes the listings of one trial table."""

    def __init__(self, name: str, table: AnyTable, columns: ListedColumns, people: int) -> None:
        """`name` is the table's key in its system's section of the plan, and `people` is the size of the study."""
        self.columns = columns
        self._name = name
        self._rows = table.rows
        self._parts = table.parts
        self._number_of_part = {part: number for number, part in enumerate(table.parts)}
        self._files = files_of_parts(table)
        lots = draw_lots(people)
        share = ROWS_TO_CHECK / max(table.rows, 1)
        self._is_drawn_alone = lots < share
        # A non-mated trial needs both of its people to be drawn, so their chance is the root of the share.
        self._is_drawn_in_pairs = lots < math.sqrt(share)

    def sample(self, part: object, start: int, rows: ClassifiedRows, scores: Floats) -> pl.DataFrame:
        """Return the cells of the scored trials among the drawn people. `start` is the first row's position."""
        chosen = np.flatnonzero(self._is_drawn_in_pairs.take(rows.probe))
        references = rows.reference.take(chosen)
        is_alone = rows.probe.take(chosen) == references
        chosen = chosen[self._is_drawn_in_pairs.take(references) & (~is_alone | self._is_drawn_alone.take(references))]
        cells = self._cells(part, start, rows, scores, chosen[np.isfinite(scores[chosen])])
        return with_text_copied(cells) if self.columns.names else cells

    def find_repeats(self, repeats: Repeats | None, read: ReadScoredRows) -> dict[object, Ints]:
        """Return, for each part that has any, the positions of the rows to set aside under the plan's `repeats`."""
        may_overlap = len(set(self._files)) > 1 and bool(self.columns.times) and self._rows <= _MOST_ROWS_UNASKED
        if repeats == "each" or (repeats is None and not may_overlap):
            return {}
        passes = math.ceil(max(1, self._rows) / _ROWS_AT_ONCE)
        found = defaultdict(list)
        for remainder in range(passes):
            frames = [frame.filter(pl.col("trial") % passes == remainder) for frame in self._every_listing(read)]
            if frames:
                listings = comparable(pl.concat(frames))
                repeated = listings.filter(repeated_rows(listings, repeats))
                for (number,), of_part in repeated.group_by("part"):
                    found[self._parts[number]].append(of_part["row"].to_numpy())
        return {part: np.sort(np.concatenate(positions)) for part, positions in found.items()}

    def _every_listing(self, read: ReadScoredRows) -> Iterator[pl.DataFrame]:
        """Yield the listings of all the table's rows, batch by batch."""
        for part in self._parts:
            start = 0
            for rows, scores in read(part):
                yield drafts_of(self._cells(part, start, rows, scores, np.arange(len(scores))))
                start += len(scores)

    def _cells(self, part: object, start: int, rows: ClassifiedRows, scores: Floats, chosen: Ints) -> pl.DataFrame:
        """Return the `listed_cells` of the `chosen` rows of a batch, with their places."""
        chosen = chosen[~changed_rows(rows.batch)[chosen]]  # The trials of two ids that were merged are no repeats.
        cells = listed_cells(rows.batch, chosen, self.columns, rows.probe, rows.reference, rows.kind, scores)
        number = self._number_of_part[part]
        return placed(cells, self._name, self._files[number], number, start + chosen)


def without_repeats(batches: Iterable[ClassifiedRows], positions: Ints | None) -> Iterator[ClassifiedRows]:
    """Yield the batches of one part, with the rows at these ascending positions set aside."""
    start = 0
    for rows in batches:
        stop = start + len(rows.kind)
        if positions is None:
            yield rows
        else:
            first, last = np.searchsorted(positions, [start, stop])
            yield rows.without({REPEATED: positions[first:last] - start})
        start = stop


class SpotCheck:
    """Gathers the rows that were sampled from each batch, as listings or as the `listed_cells` for them."""

    def __init__(self) -> None:
        self._frames: list[pl.DataFrame] = []

    def add(self, listings: pl.DataFrame | None) -> None:
        """Take in the sampled rows of one batch, if it has any."""
        if listings is not None and len(listings):
            self._frames.append(listings)

    def merge(self, other: Self) -> None:
        """Take in what another thread or worker gathered."""
        self._frames += other._frames

    @cached_property
    def by_table(self) -> Mapping[str, pl.DataFrame]:
        """Each table's listings in the order of its rows, by the table's key. It is for use after the pass."""
        frames = defaultdict(list)
        for frame in sorted(self._frames, key=lambda frame: (frame["table"][0], frame["part"][0], frame["row"][0])):
            frames[frame["table"][0]].append(frame)
        return {table: _as_listings(of_table) for table, of_table in frames.items()}


def _as_listings(frames: list[pl.DataFrame]) -> pl.DataFrame:
    """Return the listings of all the rows that were sampled from one table."""
    drafts = []
    # A file of attacks may lack a column that the others have.
    for columns, alike in groupby(frames, key=lambda frame: frame.columns):
        joined = pl.concat(alike, rechunk=True)
        drafts.append(joined if "trial" in columns else drafts_of(joined))
    return comparable(pl.concat(drafts, how="diagonal", rechunk=True))
