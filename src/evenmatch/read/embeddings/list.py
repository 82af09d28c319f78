"""1:1 trials of the pairs of vectors that a list names."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import polars as pl

from evenmatch._arrays import Floats, Ints
from evenmatch.errors import InputError
from evenmatch.plan.embeddings import PairList
from evenmatch.read.embeddings.pairs import listed_trials
from evenmatch.read.embeddings.samples import Samples, SampleTable
from evenmatch.read.formats.batch import Batch
from evenmatch.read.formats.table import Table
from evenmatch.read.inputs import Inputs
from evenmatch.read.people.ids import IdIndex
from evenmatch.read.searches.candidates import check_mated
from evenmatch.read.trials.model import Source, Trials

_VALUES_AT_ONCE = 1 << 18


def listed_pairs(spec: PairList, inputs: Inputs, known: SampleTable, by_reference: bool, key: str) -> Source[Trials]:
    ids = known.text["sample"]
    if len(repeated := ids.filter(ids.is_duplicated())):
        raise InputError(
            f"{key}.samples: the sample {repeated.min()!r} has several vectors, so the pair list is "
            f"ambiguous. Give each vector an id of its own in the column that {key}.sample names."
        )
    excluded = known.excluded.filter(~known.excluded.is_in(ids.implode())).unique()
    table = inputs.table(spec, f"{key}.pairs")
    sides = table.column(spec.probe, "probe"), table.column(spec.reference, "reference")
    reader = _PairReader(table, sides, IdIndex(pl.concat([ids, excluded])), known.samples, by_reference)
    return Source(reader, table.parts, table.name, table.rows)


@dataclass(frozen=True)
class _PairReader:
    table: Table
    sides: tuple[str, str]
    index: IdIndex
    """The samples, then those that were excluded."""
    samples: Samples
    by_reference: bool

    def read(self, part: object, /) -> Iterator[Trials]:
        mated, subjects = self.table.find("mated"), self.samples.subjects
        for batch in self.table.read(part, [*self.sides, *filter(None, [mated])]):
            probe, reference = (self._positions(batch, column) for column in self.sides)
            known = np.maximum(probe, reference) < len(self.samples)
            probe, reference = probe[known], reference[known]
            kept = batch.where(known, "unknown_subject")
            if mated is not None:
                check_mated(kept, mated, subjects[probe] == subjects[reference])
            score = self._scores(probe, reference)
            yield listed_trials(self.samples, probe, reference, score, self.by_reference, Counter(kept.set_aside))

    def _positions(self, batch: Batch, column: str) -> Ints:
        ids = batch.required(column)
        positions = self.index.positions(ids)
        if len(absent := np.flatnonzero(positions < 0)):
            row = int(absent[0])
            raise batch.error(
                row,
                f"the sample {ids[row]!r} has no vector. Spell it as the sample table does, or add it there "
                "with a vector of zeros if its template failed.",
            )
        return positions

    def _scores(self, probe: Ints, reference: Ints) -> Floats:
        scorer = self.samples.scorer
        scores = np.full(len(probe), np.nan)
        usable = np.flatnonzero(~np.isnan(scorer.lengths[probe] + scorer.lengths[reference]))
        step = max(1, _VALUES_AT_ONCE // scorer.file.matrix().shape[1])
        for start in range(0, len(usable), step):
            rows = usable[start : start + step]
            scores[rows] = scorer.paired(scorer.vectors(probe[rows]), scorer.vectors(reference[rows]))
        return scores
