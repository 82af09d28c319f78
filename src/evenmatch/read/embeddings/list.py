"""1:1 trials of the pairs of vectors that a list names."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import polars as pl

from evenmatch._arrays import Floats, Ints
from evenmatch.errors import InputError
from evenmatch.plan.embeddings import PairList
from evenmatch.read.embeddings.pairs import listed_trials, source_of
from evenmatch.read.embeddings.samples import Samples, SampleTable
from evenmatch.read.formats.batch import Batch
from evenmatch.read.inputs import Inputs
from evenmatch.read.people.finder import positions_in
from evenmatch.read.people.ids import IdIndex
from evenmatch.read.searches.candidates import check_mated
from evenmatch.read.trials.labels import Labels
from evenmatch.read.trials.model import ATTACK, Source, Trials
from evenmatch.read.trials.protocols import open_trials
from evenmatch.read.trials.views import AnyTable

_VALUES_AT_ONCE = 1 << 18


def listed_pairs(
    spec: PairList, inputs: Inputs, known: SampleTable, by_reference: bool, key: str
) -> tuple[Source[Trials], Samples]:
    """The trials, and the samples with their conditions."""
    ids, excluded = known.ids, known.excluded
    if spec.layout == "lfw":
        # The list has neither the folder nor the ending of an image's file.
        ids, excluded = (own.str.replace(r"^(?:.*[/\\])?([^/\\]*_\d{4})(?:\.\w+)?$", "$1") for own in (ids, excluded))
    if len(repeated := ids.filter(ids.is_duplicated())):
        raise InputError(
            f"{key}.samples: the sample {repeated.min()!r} has several vectors, so the pair list is "
            f"ambiguous. Give each vector an id of its own in the column that {key}.sample names."
        )
    index = IdIndex(pl.concat([ids, excluded.filter(~excluded.is_in(ids.implode())).unique()]))
    table = open_trials(inputs, spec, f"{key}.pairs")
    sides = table.column(spec.probe, "probe"), table.column(spec.reference, "reference")
    labels = Labels.find(table, table.find("mated"), sides)
    probes = np.zeros(len(index) + 1, np.bool_)
    for batch in table.batches(sides[:1]) if known.conditions.monitor else ():
        probes[index.positions(batch.text(sides[0]))] = True
    samples = known.with_conditions(probes[: len(ids)])
    reader = _PairReader(table, sides, labels, index, samples, by_reference)
    return source_of(reader, samples, table.parts, table.name, table.rows), samples


@dataclass(frozen=True)
class _PairReader:
    table: AnyTable
    sides: tuple[str, str]
    labels: Labels
    index: IdIndex
    """The samples, then those that were excluded."""
    samples: Samples
    by_reference: bool

    def read(self, part: object, /) -> Iterator[Trials]:
        samples = self.samples
        for batch in self.table.read(part, [*self.sides, *self.labels.columns]):
            probe, reference = (self._positions(batch, column) for column in self.sides)
            known = np.maximum(probe, reference) < len(samples)
            probe, reference = probe[known], reference[known]
            kept = batch.where(known, "unknown_subject")
            if (kinds := self.labels.of(kept)) is not None:
                same = samples.subjects[probe] == samples.subjects[reference]
                check_mated(kept, kinds, same, samples.instances[probe] != samples.instances[reference])
            attacks = None if kinds is None else kinds == ATTACK
            score = self._scores(probe, reference)
            yield listed_trials(samples, probe, reference, score, self.by_reference, Counter(kept.set_aside), attacks)

    def _positions(self, batch: Batch, column: str) -> Ints:
        positions = positions_in(self.index, batch, column)
        if len(absent := np.flatnonzero(positions < 0)):
            row = int(absent[0])
            raise batch.error(
                row,
                f"the sample {batch.required(column)[row]!r} has no vector. Spell it as the sample table does, or "
                "add it there with a vector of zeros if its template failed.",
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
