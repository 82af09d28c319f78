"""Which samples, such as images or recordings, some trials compare.

A sample is known by its person and its id together, since two people may both have a sample "1". Its *key* is a 64-bit
hash of the two. The key is the same on either side of a trial, in every table of a system and on every worker, so the
workers need not agree on a numbering.

Few of a billion trials are ever asked for their samples. A batch therefore carries the ids as the input gave them,
with a note of which rows have been selected since, and nothing is looked up until keys or ids are asked for.
"""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from evenmatch._arrays import Bools, Ints
from evenmatch.read.formats.cells import as_text

NO_SAMPLE = 0
"""The key on a side of a trial that names no sample."""

_SPREAD = 0x1E3779B97F4A7C15
"""An odd number. Multiplying by it spreads consecutive subject numbers over all 64 bits."""


def hashes_of_ids(ids: pl.Series) -> Ints:
    """Return a hash of each sample id, which may be of any type and have spaces around it. A blank has `NO_SAMPLE`."""
    text = as_text(ids)
    hashes = text.hash().to_numpy().view(np.int64)
    if text.has_nulls():
        return np.where(text.is_null().to_numpy(), NO_SAMPLE, hashes)
    return hashes


def sample_keys(subjects: Ints, id_hashes: Ints) -> Ints:
    """Return the key of each sample, given its person's number and what `hashes_of_ids` gives for its id."""
    keys = id_hashes + subjects.astype(np.int64, copy=False) * _SPREAD
    keys[id_hashes == NO_SAMPLE] = NO_SAMPLE
    return keys


@dataclass(frozen=True)
class SampleColumn:
    """The sample ids on one side of a batch of trials, as the input gave them."""

    codes: Ints | None
    """Each row's position in `values`. None if `values` has an item for each row."""
    values: pl.Series
    value_hashes: Ints | None = None
    """What `hashes_of_ids` gives for `values`, if that is known already."""

    def ids(self, rows: Ints) -> pl.Series:
        """Return the ids in some rows as text, with null for a blank."""
        return as_text(self.values.gather(self._positions(rows)))

    def hashes(self, rows: Ints) -> Ints:
        """Return the hashes of the ids in some rows."""
        positions = self._positions(rows)
        if self.value_hashes is not None:
            return self.value_hashes[positions]
        if len(self.values) <= len(positions):
            return hashes_of_ids(self.values)[positions]
        return hashes_of_ids(self.values.gather(positions))

    def _positions(self, rows: Ints) -> Ints:
        return rows if self.codes is None else self.codes[rows]


@dataclass(frozen=True)
class TrialSamples:
    """The samples of a batch of trials, or of some trials that were selected from it."""

    probe: SampleColumn | None
    """None if this side names no samples."""
    reference: SampleColumn | None
    size: int
    """How many trials the batch had as it was read."""
    width: int | None = None
    """If the batch is a matrix, its number of columns. `probe` then describes its rows and `reference` its columns,
    and its trials are counted row by row."""
    selections: tuple[Ints | Bools | slice, ...] = ()
    """The selections of trials that were made since the batch was read, each from the one before."""

    def take(self, rows: Ints | Bools | slice) -> "TrialSamples":
        """Return the samples of some of the trials. This takes no time."""
        return replace(self, selections=(*self.selections, rows))

    def keys(self, probe_subjects: Ints, reference_subjects: Ints) -> tuple[Ints, Ints]:
        """Return the keys of the probes and of the references, given whose they are."""
        keys: list[Ints] = []
        for (column, rows), subjects in zip(self._sides(), (probe_subjects, reference_subjects), strict=True):
            if column is None:
                keys.append(np.full(len(rows), NO_SAMPLE, np.int64))
            else:
                keys.append(sample_keys(subjects, column.hashes(rows)))
        return keys[0], keys[1]

    def ids(self) -> tuple[pl.Series, pl.Series]:
        """Return the ids of the probes and of the references as text, with null where there is none."""
        ids = []
        for column, rows in self._sides():
            ids.append(pl.repeat(None, len(rows), dtype=pl.String, eager=True) if column is None else column.ids(rows))
        return ids[0], ids[1]

    def _sides(self) -> list[tuple[SampleColumn | None, Ints]]:
        """Return the probes' column with the rows of it that are selected, and then the references' likewise."""
        rows = self._selected_rows()
        probe_rows, reference_rows = (rows, rows) if self.width is None else np.divmod(rows, self.width)
        return [(self.probe, probe_rows), (self.reference, reference_rows)]

    def _selected_rows(self) -> Ints:
        """Return the position that each selected trial had in the batch as it was read."""
        # A range stands for the positions for as long as it can, since listing them all would take time.
        rows: range | Ints = range(self.size)
        for selection in self.selections:
            if isinstance(selection, slice):
                rows = rows[selection]
                continue
            positions: Ints = (
                np.flatnonzero(selection) if selection.dtype == np.bool_ else np.asarray(selection, np.intp)
            )
            if isinstance(rows, range):
                rows = positions if rows == range(len(rows)) else rows.start + rows.step * positions
            else:
                rows = rows[positions]
        return np.arange(rows.start, rows.stop, rows.step) if isinstance(rows, range) else rows
