"""Reading the table of a system's vectors, and a list of their pairs, with the tester's corrections made.

`people/corrected_table.py` makes the corrections. It leaves rows out, so each row must say which vector it describes.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import polars as pl

from evenmatch.plan.model import Plan
from evenmatch.read.formats.batch import Batch
from evenmatch.read.inputs import Inputs
from evenmatch.read.people.corrected_table import CorrectedTable, corrected_table
from evenmatch.read.people.corrections import Corrections, read_corrections
from evenmatch.read.people.naming import Naming, columns_of_listed_samples, with_people_corrected
from evenmatch.read.trials.corrected import trial_labels
from evenmatch.read.trials.labels import KindLabels
from evenmatch.read.views import AnyTable, TableView

VECTOR = "(vector)"
"""The column that a corrected table's batches have for the position of each row's vector."""
_SAMPLE = "(sample)"


class _NumberedVectors(TableView):
    """A table of vectors, in one part, with each vector's position and its id, which is "#12" if it has no other."""

    def __init__(self, table: AnyTable, sample_column: str | None) -> None:
        super().__init__(table, [VECTOR, _SAMPLE])
        self.columns = table.columns
        self.parts = [None]
        self._sample_column = sample_column

    def read(self, part: object, text: Sequence[str] = (), numbers: Sequence[str] = ()) -> Iterator[Batch]:
        """Yield all the rows as one batch."""
        columns = self._not_added([*text, *numbers, *filter(None, [self._sample_column])])
        batch = self.table.whole(list(dict.fromkeys(columns)))
        positions = pl.int_range(len(batch), eager=True).alias(VECTOR)
        ids = "#" + positions.cast(pl.String)
        if self._sample_column is not None:
            ids = batch.text(self._sample_column).fill_null(ids)
        yield batch.with_columns(positions, ids.alias(_SAMPLE))


def with_vectors_corrected(
    plan: Plan, inputs: Inputs, table: AnyTable, naming: Naming, sample_column: str | None
) -> AnyTable:
    """Return the table that describes a system's vectors with the plan's corrections made, if it has any."""
    if read_corrections(plan, inputs) is None:
        return table
    return with_people_corrected(plan, inputs, _NumberedVectors(table, sample_column), naming, _SAMPLE)


def with_pairs_corrected(
    inputs: Inputs,
    pairs: AnyTable,
    columns: Sequence[str],
    labels: KindLabels,
    vectors: CorrectedTable,
    listed_part: str | None,
) -> AnyTable:
    """Return a list of pairs with the corrections made. `columns` hold the sample ids of its probes and references.

    If the list has only a part of each sample's id, `listed_part` is a regular expression whose group is that part.
    """
    corrections = vectors.corrections
    samples, subjects = vectors.recorded_samples()
    if listed_part is not None:
        samples = samples.str.replace(listed_part, "$1")
        shortened = pl.Series([row.sample for row in corrections.rows], dtype=pl.String).str.replace(listed_part, "$1")
        rows = zip(corrections.rows, shortened, strict=True)
        corrections = Corrections([replace(row, sample=sample) for row, sample in rows])
    sides = [columns_of_listed_samples(column, samples, subjects) for column in columns]
    return corrected_table(inputs, pairs, corrections, sides, trial_labels(labels))
