"""Each person's errors at every threshold of a grid."""

from typing import Self

import numpy as np

from evenmatch._arrays import Floats, Ints
from evenmatch.read.trials.model import Trials
from evenmatch.tally import kernel
from evenmatch.tally.batches import Chunk
from evenmatch.tally.counters import Counter
from evenmatch.tally.profiles import pack_of
from evenmatch.tally.request import Layout, Part
from evenmatch.tally.scores import Bins


class GridErrors(Part):
    """A trial is counted once, at the last threshold where it is an error. Sums along the grid give the rest."""

    def __init__(self, layout: Layout, thresholds: Floats) -> None:
        self._packs, self._subjects, self.thresholds = layout.packs, layout.subjects, thresholds
        self._bins, self.floor = Bins(thresholds, thresholds), float(thresholds[0])
        cells, dense = layout.subjects * len(thresholds), layout.dense_cells()
        self._mated, self._attacks = Counter(cells, dense), Counter(cells, 0)
        self._non_mated = [Counter(cells * own.kinds.pattern_count, dense) for own in layout.packs]

    def add(self, chunk: Chunk) -> None:
        count = len(self.thresholds)
        if len(mated := chunk.mated.where(chunk.mated.score < self.thresholds[-1])):
            self._mated.add(mated.probe * count + self._bins.of(mated.score))
        if len(chunk.attacks):
            probe, _, steps = self._matching(chunk.attacks)
            self._attacks.add(probe * count + steps)
        probe, reference, steps = self._matching(chunk.non_mated)
        for own, counter in zip(self._packs, self._non_mated, strict=True):
            kinds = own.kinds_of(probe, reference)
            for people in (probe, reference):
                keys = np.empty_like(people)
                kernel.person_keys(people, kinds, own.kinds.patterns, own.kinds.pattern_count, 0, keys)
                keys *= count
                keys += steps
                counter.add(keys)

    def merge(self, other: Self) -> None:
        for own, theirs in zip(self._counters(), other._counters(), strict=True):
            own.merge(theirs)

    def false_non_matches(self) -> Ints:
        """A row for each subject, and a column for each threshold."""
        return self._table(*self._mated.items()).cumsum(axis=1)

    def attacks_matched(self) -> Ints:
        return self._table(*self._attacks.items())[:, ::-1].cumsum(axis=1)[:, ::-1]

    def false_matches(self, variable: str | None) -> Ints:
        """With partners of the same group."""
        index, count = pack_of(self._packs, variable), len(self.thresholds)
        kinds, counter = self._packs[index].kinds, self._non_mated[index]
        agreeing = kinds.agreeing(variable)
        if (dense := counter.array()) is not None:
            table = dense.reshape(self._subjects, -1, count)[:, agreeing].sum(axis=1, dtype=np.int64)[:, ::-1]
        else:
            keys, counts = counter.items()
            subjects, cells = np.divmod(keys, count * kinds.pattern_count)
            same = agreeing.repeat(count)[cells]
            table = self._table(subjects[same] * count + cells[same] % count, counts[same])[:, ::-1]
        return np.asarray(np.cumsum(table, axis=1, out=table)[:, ::-1])

    def _matching(self, trials: Trials) -> tuple[Ints, Ints, Ints]:
        rows = np.empty_like(trials.probe)
        rows = rows[: kernel.reaching_rows(trials.score, self.floor, rows)]
        probe, reference, score = np.empty_like(rows), np.empty_like(rows), np.empty(len(rows))
        kernel.gather(rows, trials.probe, trials.reference, trials.score, probe, reference, score)
        return probe, reference, self._bins.of(score) - 1

    def _table(self, keys: Ints, counts: Ints) -> Ints:
        table = np.zeros(self._subjects * len(self.thresholds), np.int64)
        np.add.at(table, keys, counts)
        return table.reshape(self._subjects, -1)

    def _counters(self) -> list[Counter]:
        return [self._mated, self._attacks, *self._non_mated]
