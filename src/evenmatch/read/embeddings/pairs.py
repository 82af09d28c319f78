"""1:1 trials that are made from vectors: of every pair, of every probe against every reference, or of a list of pairs.

The first two are read tile by tile from the matrix of scores (see `grid.py`). A piece of a tile that has only
non-mated trials is handed on as a `Block`. All other pairs are listed one by one, as `Trials`.

- `VectorSamples` has aligned arrays with an entry for each sample, such as its person (`subjects`). A sample's
  *position* is its place in those arrays.
- A `MatrixTile` is a rectangle of the matrix: a range of sample positions as `rows`, against another as `columns`. If
  the two ranges are the same, it stands for each pair once.
- A `Source` is a reader with a list of *parts*, each of which one worker reads by itself. A *tiled* source has tiles as
  its parts. Its `name` is for messages.
- A *failed template* is a sample for which the model gave no usable vector. Its trials have the score NaN.
- A *threshold label* is the group that the system itself gives a person, where it has a threshold for each group.
  `samples.labels` holds those, and `by_reference` says that the reference's label counts and not the probe's.
  `KindLabels` are something else: a pair list's columns that say whether a pair is mated or an attack.
- A *condition* is a circumstance of capture, such as the device, and its *levels* are the values that it takes.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, TypeVar

import numpy as np
import polars as pl

from evenmatch._arrays import Bools, Floats, Ints
from evenmatch.catalogue.outcomes import SPECIES
from evenmatch.errors import InputError
from evenmatch.plan.model import Plan
from evenmatch.plan.systems import PairList
from evenmatch.read.embeddings.corrected import with_pairs_corrected
from evenmatch.read.embeddings.grid import MatrixTile, Tiling, as_slice, pieces, strips, tiles
from evenmatch.read.embeddings.listed_ids import with_sample_ids
from evenmatch.read.embeddings.samples import SystemVectors, VectorSamples
from evenmatch.read.formats.batch import Batch
from evenmatch.read.inputs import Inputs
from evenmatch.read.people.corrected_table import CorrectedTable
from evenmatch.read.people.ids import IdIndex
from evenmatch.read.trials.instances import OTHER_INSTANCE
from evenmatch.read.trials.labels import KindLabels, check_labels_against_ids
from evenmatch.read.trials.model import ATTACK, MATED, Block, Levels, Reader, Source, Trials, level_order
from evenmatch.read.trials.protocols import open_trials
from evenmatch.read.trials.samples import TrialSamples
from evenmatch.read.trials.species import SpeciesColumns
from evenmatch.read.views import AnyTable

_BatchType = TypeVar("_BatchType")

_VALUES_IN_BATCH = 1 << 26
"""A batch of listed pairs takes no more products than this, so that a pass can be stopped promptly between two."""
_LFW_IMAGE_PATH = r"^(?:.*[/\\])?([^/\\]*_\d{4})(?:\.\w+)?$"
"""Its group is the image's name, without the folder or the ending."""


class _ScoredPairs(NamedTuple):
    """Some pairs of samples, by their positions, with their scores."""

    probe: Ints
    reference: Ints
    score: Floats


def unordered_pairs(samples: VectorSamples, groups: Ints, name: str, tiling: Tiling) -> Source[Trials | Block]:
    """Return a trial for each unordered pair of samples that are in the same group. `groups` has each sample's."""
    samples, group_ranges = samples.sorted_by_group(groups)
    regions = []
    for usable, failed in group_ranges:
        regions += [MatrixTile(usable, usable), MatrixTile(usable, failed), MatrixTile(failed, failed)]
    return _tiled_source(_TileReader(samples, tiling, by_reference=False), regions, name)


def probes_against_references(
    samples: VectorSamples, by_reference: bool, name: str, tiling: Tiling
) -> Source[Trials | Block]:
    """Return the trials of every probe against every reference. `by_reference` says whose label picks a threshold."""
    samples, (probe_ranges, reference_ranges) = samples.sorted_by_group(samples.is_reference.astype(np.intp))
    regions = []
    for probes in (probe_ranges.usable, probe_ranges.failed):
        for references in (reference_ranges.usable, reference_ranges.failed):
            regions.append(MatrixTile(probes, references))
    return _tiled_source(_TileReader(samples, tiling, by_reference), regions, name)


def _tiled_source(reader: "_TileReader", regions: list[MatrixTile], name: str) -> Source[Trials | Block]:
    """Return a source whose parts are the tiles into which some rectangles of the matrix, `regions`, are cut."""
    parts = []
    for region in regions:
        parts += [tile for tile in tiles(region, reader.tiling.side) if tile.pairs]
    return _source(reader, reader.samples, parts, name, rows=sum(region.pairs for region in regions))


def _source(
    reader: Reader[_BatchType], samples: VectorSamples, parts: Sequence[object], name: str, rows: int | None
) -> Source[_BatchType]:
    """Return a `Source` that declares these samples' conditions. `rows` is the number of trials, or None if unknown."""
    conditions = samples.conditions
    return Source(
        reader=reader,
        parts=parts,
        name=name,
        rows=rows,
        baseline=conditions.baseline,
        conditions=level_order(conditions.levels),
        subject_conditions=conditions.subject_conditions,
    )


def mated_only(source: Source[Trials | Block]) -> Source[Trials] | None:
    """Return a source of only the mated trials of a tiled source, or None if the source is a pair list.

    Mated trials lie in few tiles, so reading only a sample of the tiles would miss them.
    """
    reader = source.reader
    if not isinstance(reader, _TileReader):
        return None
    subjects = reader.samples.subjects
    parts = [tile for tile in source.parts if isinstance(tile, MatrixTile) and _may_have_mates(tile, subjects)]
    mated_reader = _MatedReader(replace(reader, skip_non_mated_pieces=True))
    return _source(mated_reader, reader.samples, parts, source.name, rows=None)


def _may_have_mates(tile: MatrixTile, subjects: Ints) -> bool:
    """Return whether the ranges of subjects along a tile's two sides overlap."""
    rows, columns = tile
    return bool(subjects[rows[0]] <= subjects[columns[-1]] and subjects[columns[0]] <= subjects[rows[-1]])


def unscored(source: Source[Trials | Block]) -> Source[Trials | Block] | None:
    """Return a tiled source whose blocks have scores of 0, which need no matrix product. None for a pair list.

    It serves to count trials.
    """
    reader = source.reader
    if not isinstance(reader, _TileReader):
        return None
    return replace(source, reader=replace(reader, score_blocks=False))


def _trials_of_pairs(
    samples: VectorSamples,
    pairs: _ScoredPairs,
    by_reference: bool,
    set_aside: Counter[str],
    attacks: Bools | None = None,
    species: Levels | None = None,
) -> Trials:
    """Return the trials of some pairs of samples. `attacks` marks the presentation attacks, and `species` names each.

    A pair of one person's samples is left out if it is of different eyes or fingers, if it is one sample twice, or if
    both are from one session. `set_aside` counts the rows left out so far, by reason. It is updated in place with these
    pairs, and becomes the `set_aside` of the result.
    """
    probe, reference, score = pairs
    probe_subject, reference_subject = samples.subjects[probe], samples.subjects[reference]
    # NON_MATED is 0 and MATED is 1, so the bytes of the comparison serve as kinds without a copy.
    kind = (probe_subject == reference_subject).view(np.uint8)
    if attacks is not None:
        kind[attacks] = ATTACK
        probe_subject[attacks] = reference_subject[attacks]

    mated_rows = np.flatnonzero(kind == MATED)
    first, second = probe[mated_rows], reference[mated_rows]
    other_instance = samples.instances[first] != samples.instances[second]
    # Two entries have equal `identities` only if they are one sample, listed twice. An unknown session is -1.
    same_sample = ~other_instance & (samples.identities[first] == samples.identities[second])
    sessions = samples.sessions[first]
    same_session = ~other_instance & ~same_sample & (sessions >= 0) & (sessions == samples.sessions[second])
    reasons = {"self_comparison": same_sample, "same_session": same_session, OTHER_INSTANCE: other_instance}
    set_aside += Counter({reason: int(marked.sum()) for reason, marked in reasons.items()})
    dropped = mated_rows[same_sample | same_session | other_instance]
    keep = np.delete(np.arange(len(kind)), dropped) if len(dropped) else slice(None)

    probe, reference = probe[keep], reference[keep]
    label = None
    if samples.labels is not None:
        label = samples.labels[reference if by_reference else probe]
    conditions = dict(samples.conditions.of_trials(probe, reference))
    if species is not None:
        conditions[SPECIES] = species.take(keep)
    return Trials(
        probe=probe_subject[keep],
        reference=reference_subject[keep],
        score=score[keep],
        kind=kind[keep],
        label=label,
        set_aside=set_aside,
        conditions=conditions,
        samples=TrialSamples(samples.ids_at(probe), samples.ids_at(reference), len(probe)),
        quality=samples.conditions.quality_of_trials(probe, reference),
    )


@dataclass(frozen=True)
class _TileReader:
    """Reads the trials of any tile of the matrix."""

    samples: VectorSamples
    tiling: Tiling
    by_reference: bool
    """Whether the reference's label picks the threshold, if the samples have labels."""
    skip_non_mated_pieces: bool = False
    """If true, the pieces that hold only non-mated trials are neither scored nor yielded."""
    score_blocks: bool = True
    """If false, every score of a `Block` is 0."""

    def read(self, part: object, /) -> Iterator[Trials | Block]:
        """Yield a tile's blocks as they come, and its listed pairs whenever enough have gathered for a batch."""
        assert isinstance(part, MatrixTile)
        # Each side of a tile is either all failed templates or all usable vectors.
        failed = self.samples.has_failed(part.rows.start) or self.samples.has_failed(part.columns.start)
        pending: list[_ScoredPairs] = []
        for piece in self._failed_pairs(part) if failed else self._scored_pieces(part):
            if isinstance(piece, Block):
                yield piece
                continue
            pending.append(piece)
            if sum(len(pairs.score) for pairs in pending) >= self.tiling.batch:
                yield self._as_trials(pending)
                pending = []
        if pending:
            yield self._as_trials(pending)

    def _scored_pieces(self, tile: MatrixTile) -> Iterator[Block | _ScoredPairs]:
        """Yield the pieces of a tile of usable vectors, with their scores."""
        scorer = self.samples.scorer
        for piece, all_non_mated in pieces(tile, self.samples.subjects, self.tiling.leaf):
            if all_non_mated and self.skip_non_mated_pieces:
                continue
            # A block has no place for the labels that pick thresholds.
            if all_non_mated and self.samples.labels is None:
                yield self._block(piece)
                continue
            scores = scorer.matrix(scorer.vectors(as_slice(piece.rows)), scorer.vectors(as_slice(piece.columns)))
            for rows, columns in self._listed_positions(piece):
                yield _ScoredPairs(rows, columns, scores[rows - piece.rows.start, columns - piece.columns.start])

    def _block(self, piece: MatrixTile) -> Block:
        """Return a piece that has only non-mated trials.

        Its rows and its columns are put in order of their people's groups. The pairs of one kind, such as two women of
        different regions, then lie side by side, and are counted without a look at whose they are.
        """
        samples, scorer = self.samples, self.samples.scorer
        probes, references = (
            side.start + np.argsort(samples.profiles[as_slice(side)], kind="stable") for side in piece
        )
        if self.score_blocks:
            scores = scorer.matrix(scorer.vectors(probes), scorer.vectors(references))
        else:
            scores = np.broadcast_to(np.float32(0), (len(probes), len(references)))
        probe_examples, probe_settings = samples.conditions.settings_of(probes)
        reference_examples, reference_settings = samples.conditions.settings_of(references)
        compared = TrialSamples(samples.ids_at(probes), samples.ids_at(references), scores.size, width=len(references))
        return Block(
            samples.subjects[probes],
            samples.subjects[references],
            scores,
            conditions=samples.conditions.of_trials(probe_examples[:, None], reference_examples[None, :]),
            samples=compared,
            settings=(probe_settings, reference_settings),
        )

    def _failed_pairs(self, tile: MatrixTile) -> Iterator[_ScoredPairs]:
        """Yield the pairs of a tile that has failed templates on a side. All their scores are NaN."""
        for rows, columns in self._listed_positions(tile):
            yield _ScoredPairs(rows, columns, np.full(len(rows), np.nan))

    def _listed_positions(self, tile: MatrixTile) -> Iterator[tuple[Ints, Ints]]:
        """Yield the positions of the two samples of each of a tile's pairs, about a batch at a time."""
        for strip in strips(tile, self.tiling.batch):
            rows, columns = strip.positions()
            yield rows + strip.rows.start, columns + strip.columns.start

    def _as_trials(self, pending: list[_ScoredPairs]) -> Trials:
        """Return the pairs that have gathered as one batch of trials."""
        probe = np.concatenate([pairs.probe for pairs in pending])
        reference = np.concatenate([pairs.reference for pairs in pending])
        score = np.concatenate([pairs.score for pairs in pending]).astype(np.float64)
        return _trials_of_pairs(
            self.samples, _ScoredPairs(probe, reference, score), self.by_reference, set_aside=Counter()
        )


@dataclass(frozen=True)
class _MatedReader:
    """Reads only the mated trials of a tile."""

    tile_reader: _TileReader

    def read(self, part: object, /) -> Iterator[Trials]:
        """Yield the mated trials of one tile."""
        for batch in self.tile_reader.read(part):
            if isinstance(batch, Trials):
                yield batch.where(batch.mated)


def listed_pairs(
    plan: Plan, spec: PairList, inputs: Inputs, vectors: SystemVectors, by_reference: bool, key: str
) -> tuple[Source[Trials], VectorSamples]:
    """Return the trials of the pairs that a list names, and the samples with their conditions.

    `by_reference` says whose label picks a threshold, and `key` is the plan's key of the embeddings.
    """
    ids = vectors.sample_ids
    excluded_ids = vectors.excluded_ids  # The samples whose subject is not in the subject table.
    if spec.layout == "lfw":
        # The list has neither the folder nor the ending of an image's file.
        ids = ids.str.replace(_LFW_IMAGE_PATH, "$1")
        excluded_ids = excluded_ids.str.replace(_LFW_IMAGE_PATH, "$1")
    repeated = ids.filter(ids.is_duplicated())
    if len(repeated):
        raise InputError(
            f"{key}.samples: the sample {repeated.min()!r} has several vectors, so the pair list is "
            f"ambiguous. Give each vector an id of its own in the column that {key}.sample names."
        )
    only_excluded = excluded_ids.filter(~excluded_ids.is_in(ids.implode())).unique()
    index = IdIndex(pl.concat([ids, only_excluded]))

    table = open_trials(inputs, spec, f"{key}.pairs")
    probe_column = table.column(spec.probe, "probe")
    reference_column = table.column(spec.reference, "reference")
    labels = KindLabels.find(table, mated_column=table.find("mated"), used=[probe_column, reference_column])
    labels = replace(labels, mated_values=spec.mated_values)
    table = with_sample_ids(table, [probe_column, reference_column], spec, vectors, has_labels=bool(labels.columns))
    if isinstance(vectors.table, CorrectedTable):
        listed_part = _LFW_IMAGE_PATH if spec.layout == "lfw" else None
        table = with_pairs_corrected(
            inputs, table, [probe_column, reference_column], labels, vectors.table, listed_part
        )
    # The last entry takes the position -1, of an unknown id.
    is_probe = np.zeros(len(index) + 1, np.bool_)
    if vectors.condition_reader.monitor:
        # When rates are monitored over time, the probes alone set the periods and the quantile edges of conditions.
        # Otherwise it does not matter which samples are probes, and this pass over the list is skipped.
        for batch in table.batches([probe_column]):
            is_probe[index.positions(batch.text(probe_column))] = True
    samples = vectors.with_conditions(is_probe[: len(ids)])
    species = None
    if labels.columns and SPECIES not in samples.conditions.levels:
        species = SpeciesColumns.find(plan, table, None, labels.attack_type_columns, labels.attack_word_columns)
    reader = _PairListReader(table, probe_column, reference_column, labels, species, index, samples, by_reference)
    source = _source(reader, samples, table.parts, table.name, table.rows)
    if species is not None:
        source = replace(source, conditions={**source.conditions, SPECIES: None})
    return source, samples


@dataclass(frozen=True)
class _PairListReader:
    """Reads any part of a list of pairs, and scores them."""

    table: AnyTable
    probe_column: str
    reference_column: str
    labels: KindLabels
    species: SpeciesColumns | None
    """The columns that say which kind of attack a pair is, such as a print or a mask."""
    index: IdIndex
    """The ids of `samples`, followed by the ids of the vectors that were left out because their subject is unknown."""
    samples: VectorSamples
    by_reference: bool
    """Whether the reference's label picks the threshold, if the samples have labels."""

    def read(self, part: object, /) -> Iterator[Trials]:
        """Yield the trials of one part of the list."""
        samples = self.samples
        columns = [self.probe_column, self.reference_column, *self.labels.columns]
        if self.species is not None:
            columns += self.species.columns
        for batch in self._short_batches(part, list(dict.fromkeys(columns))):
            probe = self._sample_positions(batch, self.probe_column)
            reference = self._sample_positions(batch, self.reference_column)
            known = np.maximum(probe, reference) < len(samples)
            probe, reference = probe[known], reference[known]
            kept = batch.where(known, "unknown_subject")
            kinds = self.labels.kinds(kept)
            attacks = None
            if kinds is not None:
                same_person = samples.subjects[probe] == samples.subjects[reference]
                other_instance = samples.instances[probe] != samples.instances[reference]
                check_labels_against_ids(kept, kinds, same_person, other_instance)
                attacks = kinds == ATTACK
            pairs = _ScoredPairs(probe, reference, samples.scorer.of_pairs(probe, reference))
            species = None
            if self.species is not None:
                species = self.species.levels(kept, np.zeros(len(kept), bool) if attacks is None else attacks)
            yield _trials_of_pairs(samples, pairs, self.by_reference, Counter(kept.set_aside), attacks, species)

    def _short_batches(self, part: object, columns: Sequence[str]) -> Iterator[Batch]:
        """Yield the rows of one part in batches that are quick to score. They count each row set aside once."""
        step = max(1, _VALUES_IN_BATCH // self.samples.scorer.file.matrix().shape[1])
        for batch in self.table.read(part, columns):
            if len(batch) <= step:
                yield batch
                continue
            for start in range(0, len(batch), step):
                piece = batch.take(np.arange(start, min(start + step, len(batch))))
                yield replace(piece, set_aside={}) if start else piece

    def _sample_positions(self, batch: Batch, column: str) -> Ints:
        """Return the position in `index` of each id in a column. An id without a vector is an error."""
        positions = self.index.positions_in(batch, column)
        unknown = np.flatnonzero(positions < 0)
        if len(unknown):
            row = int(unknown[0])
            raise batch.error(
                row,
                f"the sample {batch.required_text(column)[row]!r} has no vector. Spell it as the sample table does, or "
                "add it there with a vector of zeros if its template failed.",
            )
        return positions
