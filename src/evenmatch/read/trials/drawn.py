"""Drawing the rows of a trial table on which its reading is checked (see `read.checks`).

Each batch offers some of its mated rows and some of its non-mated ones, each with a random *lot*, and the rows with the
lowest lots are kept. So the sample is bounded, it has both kinds however the table is sorted, and it does not depend on
the order in which the batches come. A few further sorts of row are drawn in the same way, each as a kind of its own.
"""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl

from evenmatch._arrays import Floats, Ints
from evenmatch.errors import InputError
from evenmatch.read.checks.sample import SAMPLE_ROWS
from evenmatch.read.formats.batch import Batch
from evenmatch.read.formats.cells import as_text
from evenmatch.read.people.columns import SIDES, Side
from evenmatch.read.people.corrected_table import changed_rows
from evenmatch.read.trials.facts import copied_text, with_text_copied
from evenmatch.read.trials.instances import OTHER_INSTANCE
from evenmatch.read.trials.kinds import ClassifiedRows
from evenmatch.read.trials.model import ATTACK, MATED, NON_MATED
from evenmatch.read.trials.results import ResultReader

SAME_ID, OTHER_FINGER, HIGHEST = range(ATTACK + 1, ATTACK + 4)
"""The further kinds: rows that were set aside for having one sample id on both sides, or two different eyes or fingers,
and the non-mated rows with the highest scores."""
_KIND_OF_REASON = {"self_comparison": SAME_ID, OTHER_INSTANCE: OTHER_FINGER}

ROWS_WITH_UNUSED = 1_000_000
"""About how many rows of a table are read with its unused columns. No more are read of a part, or of a sample table."""
_LEAST_OFFERED = 300
"""However long the table is, a batch offers up to this many rows of each kind."""
_SEARCHED_PER_ROW, _ROWS_PER_HIGHEST = 20, 25
"""A batch that offers n rows of each kind offers the n / 25 highest of 20 n non-mated scores too."""


def classify_enough(batch: Batch, classify: Callable[[Batch], ClassifiedRows]) -> ClassifiedRows:
    """Classify some random rows of a batch, or all of them if those have too few of either kind for a sample."""
    if len(batch) > 8 * SAMPLE_ROWS:
        rows = classify(batch.take(_some(np.random.default_rng(0), np.arange(len(batch)), 4 * SAMPLE_ROWS)))
        if min(np.count_nonzero(rows.kind == kind) for kind in (MATED, NON_MATED)) >= SAMPLE_ROWS / 2:
            return rows
    return classify(batch)


@dataclass(frozen=True)
class RowDrawer:
    """Picks the rows that each batch of one table offers."""

    table_rows: int | None
    """If given, a batch offers rows in proportion to its share of the table. Otherwise it offers a whole sample."""
    results: ResultReader
    sample_columns: Mapping[Side, str]
    """The columns of sample ids that the batches have."""
    unused_columns: Sequence[str] = ()

    def offer(self, rows: ClassifiedRows, scores: Floats, part: int) -> pl.DataFrame:
        """Return some rows of a batch that comes from the table's part at this position.

        The columns are `lot`, `part`, `kind`, `score`, the subject numbers `probe_subject` and `reference_subject`, any
        sample ids `probe` and `reference`, and `unused 0` and so on. Their text is untidied.
        """
        # The seed tells apart batches of one length, so that they do not all offer the same positions.
        random = np.random.default_rng([part, len(scores), int(rows.probe[:100].sum())])
        most = SAMPLE_ROWS
        if self.table_rows is not None:
            most = min(max(2 * SAMPLE_ROWS * len(scores) // max(1, self.table_rows), _LEAST_OFFERED), SAMPLE_ROWS)
        mated = np.flatnonzero(rows.kind == MATED)
        if len(mated) < len(scores) / 2 and len(scores) > _SEARCHED_PER_ROW * most:
            # Listing all the non-mated rows of a long batch would take longer than the rest of this.
            tried = _one_in_each_stretch(random, len(scores), _SEARCHED_PER_ROW * most)
            non_mated = tried[rows.kind.take(tried) == NON_MATED]
        else:
            non_mated = np.flatnonzero(rows.kind == NON_MATED)
        ordinary = np.concatenate([_some(random, mated, most), _some(random, non_mated, most)])
        highest = _highest(scores, non_mated, most // _ROWS_PER_HIGHEST) if len(non_mated) > most else non_mated[:0]
        picked = np.concatenate([ordinary, highest])
        kinds = np.concatenate([rows.kind[ordinary], np.full(len(highest), HIGHEST)])
        # What a correction says of a person is not in doubt, though their sample ids may still say otherwise.
        is_offered = ~changed_rows(rows.batch)[picked] & ~np.isnan(scores[picked])
        picked = picked[is_offered]
        numbers = {"kind": kinds[is_offered], "score": scores[picked]}
        numbers |= {"probe_subject": rows.probe[picked], "reference_subject": rows.reference[picked]}
        frames = [self._frame(rows.batch, picked, numbers)]

        for reason, set_aside in rows.of_no_kind.items():
            batch = set_aside.take(_some(random, np.arange(len(set_aside)), most))
            with suppress(InputError):  # A row that is set aside needs no score.
                own_scores = self.results.read(batch, None, None, with_check=False).score
                scored = np.flatnonzero(~np.isnan(own_scores))
                nobody = np.zeros(len(scored), np.intp)
                numbers = {"kind": np.full(len(scored), _KIND_OF_REASON[reason]), "score": own_scores[scored]}
                numbers |= {"probe_subject": nobody, "reference_subject": nobody}
                frames.append(self._frame(batch, scored, numbers))
        offered = pl.concat(frames)
        return offered.hstack(pl.DataFrame({"lot": random.random(len(offered)), "part": np.full(len(offered), part)}))

    def _frame(self, batch: Batch, rows: Ints, numbers: Mapping[str, Ints | Floats]) -> pl.DataFrame:
        """Return a frame of the `numbers` of some rows of a batch, with their sample ids and unused columns."""
        names: dict[str, str] = dict(self.sample_columns.items())
        for position, column in enumerate(self.unused_columns):
            names[f"unused {position}"] = column
        texts = {name: _untidied_or_blank(batch, column, rows) for name, column in names.items() if batch.has(column)}
        frame = pl.DataFrame({**numbers, **texts})
        return with_text_copied(frame) if texts else frame


def _one_in_each_stretch(random: np.random.Generator, rows: int, count: int) -> Ints:
    """Cut so many rows into `count` even stretches, and return a random row of each."""
    edges = np.arange(count + 1) * rows // count
    positions: Ints = edges[:-1] + (random.random(count) * np.diff(edges)).astype(np.intp)
    return positions


def _some(random: np.random.Generator, positions: Ints, most: int) -> Ints:
    """Return up to `most` of some positions, drawn at random."""
    return positions if len(positions) <= most else random.choice(positions, most, replace=False)


def _highest(scores: Floats, positions: Ints, count: int) -> Ints:
    """Return those of some positions that have the `count` highest scores. There must be more than that."""
    return positions[np.argpartition(-scores[positions], count)[:count]]


def _untidied_or_blank(batch: Batch, column: str, rows: Ints) -> pl.Series:
    """Return a column's cells in some rows as untidied text. They are all blank if it holds lists."""
    try:
        return batch.untidied_text(column, rows)
    except InputError:
        return pl.repeat(None, len(rows), dtype=pl.String, eager=True)


def text_or_blank(batch: Batch, column: str) -> pl.Series:
    """Return a copy of a column as text. It is all blank if it holds lists."""
    return copied_text(as_text(_untidied_or_blank(batch, column, np.arange(len(batch)))))


class DrawnRows:
    """The rows with the lowest lots among all that the batches of one table have offered."""

    def __init__(self) -> None:
        self._frames: list[pl.DataFrame] = []
        self._waiting = 0

    def add(self, offered: pl.DataFrame) -> None:
        """Take in the rows that one batch offers."""
        self._frames.append(offered)
        self._waiting += len(offered)
        if self._waiting > 20 * SAMPLE_ROWS:
            self._frames = [self._with_lowest_lots()]
            self._waiting = 0

    def merge(self, other: Self) -> None:
        """Take in what another thread or worker has kept."""
        for frame in other._frames:
            self.add(frame)

    def rows(self) -> pl.DataFrame:
        """Return up to `SAMPLE_ROWS` rows of each kind, in the order of their lots. It has no columns if none came.

        Their text is tidied, and a side without sample ids has blank ones.
        """
        if not self._frames:
            return pl.DataFrame()
        rows = self._with_lowest_lots()
        tidied = [as_text(column) for column in rows if column.dtype == pl.String]
        blank = [pl.lit(None, pl.String).alias(side) for side in SIDES if side not in rows.columns]
        return rows.with_columns(*tidied, *blank)

    def _with_lowest_lots(self) -> pl.DataFrame:
        """Return the rows that `rows` does, with the columns that every batch has offered, as they came."""
        in_all = set.intersection(*(set(frame.columns) for frame in self._frames))
        offered = pl.concat(self._frames, how="diagonal", rechunk=True)
        lots, kinds = offered["lot"].to_numpy(), offered["kind"].to_numpy()
        # Sorting only the rows that are kept is several times quicker.
        highest_kept = np.ones(HIGHEST + 1)
        for kind in np.flatnonzero(np.bincount(kinds) > SAMPLE_ROWS):
            highest_kept[kind] = np.partition(lots[kinds == kind], SAMPLE_ROWS - 1)[SAMPLE_ROWS - 1]
        kept = offered[np.flatnonzero(lots <= highest_kept[kinds])]
        kept = kept.sort("lot", "part", "score").filter(pl.int_range(pl.len()).over("kind") < SAMPLE_ROWS)
        return kept[[name for name in kept.columns if name in in_all]]
