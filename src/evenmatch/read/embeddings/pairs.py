"""1:1 trials of every vector on one side against every vector on the other."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import TypeVar

import numpy as np

from evenmatch._arrays import Bools, Floats, Ints
from evenmatch.read.embeddings.grid import Grid, Tile, cut, pieces, span, tiles
from evenmatch.read.embeddings.samples import Samples
from evenmatch.read.embeddings.scores import Scorer
from evenmatch.read.trials.instances import OTHER_INSTANCE
from evenmatch.read.trials.model import ATTACK, MATED, Block, Reader, Source, Trials, level_order

B = TypeVar("B")
_Listed = tuple[Ints, Ints, Floats]
"""The samples on each side of some trials, and their scores."""


def unordered_pairs(samples: Samples, groups: Ints, name: str, grid: Grid) -> Source[Trials | Block]:
    """Each pair of samples from one group, once."""
    samples, runs = samples.in_runs(groups)
    wholes = [
        Tile(*sides)
        for usable, failed in runs.values()
        for sides in ((usable, usable), (usable, failed), (failed, failed))
    ]
    return _source(_TileReader(samples, grid, by_reference=False), wholes, name)


def probes_against_references(samples: Samples, by_reference: bool, name: str, grid: Grid) -> Source[Trials | Block]:
    samples, runs = samples.in_runs(samples.is_reference.astype(np.intp))
    wholes = [Tile(probes, references) for probes in runs[0] for references in runs[1]]
    return _source(_TileReader(samples, grid, by_reference), wholes, name)


def _source(reader: "_TileReader", wholes: list[Tile], name: str) -> Source[Trials | Block]:
    parts = [tile for whole in wholes for tile in tiles(whole, reader.grid.side) if tile.pairs]
    return source_of(reader, reader.samples, parts, name, sum(whole.pairs for whole in wholes))


def source_of(reader: Reader[B], samples: Samples, parts: Sequence[object], name: str, rows: int | None) -> Source[B]:
    conditions = samples.conditions
    return Source(reader, parts, name, rows, conditions.baseline, level_order(conditions.levels), conditions.of_people)


def mated_only(source: Source[Trials | Block]) -> Source[Trials] | None:
    """The mated trials of a grid, which are too few to be met by sampling its tiles."""
    reader = source.reader
    if not isinstance(reader, _TileReader):
        return None
    subjects = reader.samples.subjects
    parts = [
        tile
        for tile in source.parts
        if isinstance(tile, Tile)
        and subjects[tile.rows[0]] <= subjects[tile.columns[-1]]
        and subjects[tile.columns[0]] <= subjects[tile.rows[-1]]
    ]
    return source_of(_MatedReader(replace(reader, skip_apart=True)), reader.samples, parts, source.name, None)


def unscored(source: Source[Trials | Block]) -> Source[Trials | Block] | None:
    """The trials of a grid for counting them, with no matrix product for its blocks, whose scores are all 0."""
    reader = source.reader
    return replace(source, reader=replace(reader, score_blocks=False)) if isinstance(reader, _TileReader) else None


def listed_trials(
    samples: Samples, probe: Ints, reference: Ints, score: Floats, by_reference: bool, set_aside: Counter[str],
    attacks: Bools | None = None,
) -> Trials:  # fmt: skip
    """Trials of the given samples, less those of one person that are not two visits with one eye or finger."""
    probe_subject, reference_subject = samples.subjects[probe], samples.subjects[reference]
    kind = (probe_subject == reference_subject).view(np.uint8)
    if attacks is not None:
        kind[attacks], probe_subject[attacks] = ATTACK, reference_subject[attacks]
    rows = np.flatnonzero(kind == MATED)
    first, second = probe[rows], reference[rows]
    other = samples.instances[first] != samples.instances[second]
    itself = ~other & (samples.identities[first] == samples.identities[second])
    sessions = samples.sessions[first]
    same_session = ~other & ~itself & (sessions >= 0) & (sessions == samples.sessions[second])
    reasons = {"self_comparison": itself, "same_session": same_session, OTHER_INSTANCE: other}
    set_aside += Counter({reason: int(marked.sum()) for reason, marked in reasons.items()})
    dropped = rows[itself | same_session | other]
    keep = np.delete(np.arange(len(kind)), dropped) if len(dropped) else slice(None)
    label = None if samples.labels is None else samples.labels[(reference if by_reference else probe)[keep]]
    conditions = samples.conditions.between(probe[keep], reference[keep])
    return Trials(
        probe_subject[keep], reference_subject[keep], score[keep], kind[keep], label, set_aside, None, conditions
    )


@dataclass(frozen=True)
class _TileReader:
    samples: Samples
    grid: Grid
    by_reference: bool
    """Whose label picks the threshold, if the samples have labels."""
    skip_apart: bool = False
    score_blocks: bool = True

    def read(self, part: object, /) -> Iterator[Trials | Block]:
        assert isinstance(part, Tile)
        failed = self.samples.failed_at(part.rows.start) or self.samples.failed_at(part.columns.start)
        waiting: list[_Listed] = []
        for batch in self._failures(part) if failed else self._scores(part, self.samples.scorer):
            if isinstance(batch, Block):
                yield batch
                continue
            waiting.append(batch)
            if sum(len(score) for *_, score in waiting) >= self.grid.batch:
                yield self._joined(waiting)
                waiting = []
        if waiting:
            yield self._joined(waiting)

    def _scores(self, tile: Tile, scorer: Scorer) -> Iterator[Block | _Listed]:
        subjects = self.samples.subjects
        down = scorer.vectors(span(tile.rows))
        across = down if tile.diagonal else scorer.vectors(span(tile.columns))
        for piece, apart in pieces(tile, subjects, self.grid.leaf):
            if apart and self.skip_apart:
                continue
            as_block = apart and self.samples.labels is None
            scores: Floats = np.broadcast_to(np.float32(0), (len(piece.rows), len(piece.columns)))
            if self.score_blocks or not as_block:
                scores = scorer.matrix(
                    down[piece.rows.start - tile.rows.start :][: len(piece.rows)],
                    across[piece.columns.start - tile.columns.start :][: len(piece.columns)],
                )
            if as_block:
                probes, references = (np.arange(side.start, side.stop) for side in piece)
                conditions = self.samples.conditions.between(probes[:, None], references[None, :])
                yield Block(subjects[probes], subjects[references], scores, conditions)
                continue
            for strip in _strips(piece, self.grid.batch):
                rows, columns = strip.positions()
                rows, columns = rows + strip.rows.start, columns + strip.columns.start
                yield rows, columns, scores[rows - piece.rows.start, columns - piece.columns.start]

    def _failures(self, tile: Tile) -> Iterator[_Listed]:
        for strip in _strips(tile, self.grid.batch):
            rows, columns = strip.positions()
            yield rows + strip.rows.start, columns + strip.columns.start, np.full(len(rows), np.nan)

    def _joined(self, waiting: list[_Listed]) -> Trials:
        probe, reference, score = (np.concatenate(column) for column in zip(*waiting, strict=True))
        score = score.astype(np.float64)
        return listed_trials(self.samples, probe, reference, score, self.by_reference, Counter())


@dataclass(frozen=True)
class _MatedReader:
    tiles: _TileReader

    def read(self, part: object, /) -> Iterator[Trials]:
        return (batch.where(batch.mated) for batch in self.tiles.read(part) if isinstance(batch, Trials))


def _strips(tile: Tile, batch: int) -> Iterator[Tile]:
    """A tile's pairs, a batch at a time."""
    for rows in cut(tile.rows, max(1, batch // len(tile.columns))):
        if tile.diagonal:
            strips = [Tile(rows, rows), Tile(rows, range(rows.stop, tile.rows.stop))]
        else:
            strips = [Tile(rows, tile.columns)]
        yield from (strip for strip in strips if strip.pairs)
