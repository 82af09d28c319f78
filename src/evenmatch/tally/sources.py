"""The ways in which one system's 1:1 trials can be read, so that each reading can take the cheapest that serves it.

A `Source` is an input that can be read again and again, in batches. A batch is either `Trials`, with a row for each
trial, or a `Block`, which is a matrix of non-mated scores. Where the input is embeddings and not a table of scores, the
scores are computed each time that the source is read.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

from evenmatch.read.embeddings.grid import MatrixTile
from evenmatch.read.formats.container import in_short_batches
from evenmatch.read.trials.model import Block, Reader, Source, Trials, without_facts
from evenmatch.tally.runner import Runner

_MOST_STARTS = 32


@dataclass(frozen=True)
class TrialSources:
    """All of a system's trials, and the shortcuts to them that exist."""

    trials: Source[Trials | Block]
    mated: Source[Trials] | None = None
    """For embeddings, the mated trials alone, which cost far less to score than all the pairs. None for a table."""
    unscored: Source[Trials | Block] | None = None
    """For embeddings, the trials without scores, which need no matrix product."""
    held: Source[Trials | Block] | None = None
    """For a small table, all the trials, already read into memory. None until `read_ahead` has read them."""
    starts: Source[Trials | Block] | None = None
    """For a large table, the first rows of some of its parts, which serve as a sample. `read_ahead` reads them too."""

    def read_ahead(self, runner: Runner, rows: int) -> "TrialSources":
        """Return these sources with about `rows` trials read into memory: all of a small table, or else its `starts`.

        Embeddings, whose scores are cheaper to compute again than to hold, and any input on a cluster, are not read.
        """
        is_embeddings = self.mated is not None
        if is_embeddings:
            return self
        if self.trials.rows is None or self.trials.rows > rows:
            starts = starts_of(without_facts(self.trials), rows)
            return replace(self, starts=runner.read_into_memory(starts, rows, label="Sampling"))
        source = runner.read_into_memory(self.trials, rows)
        return self if source is self.trials else replace(self, held=source)


def starts_of(source: Source[Trials | Block], rows: int) -> Source[Trials | Block]:
    """Return a source of about `rows` trials, from the starts of some evenly spaced parts of an input."""
    available = len(source.parts)
    # The input is cut into equal stretches, and each gives its middle part.
    count = min(available, _MOST_STARTS)
    parts = [source.parts[(2 * index + 1) * available // (2 * count)] for index in range(count)]
    return Source(_StartReader(source.reader, rows=max(1, rows // max(1, count))), parts, source.name, rows)


@dataclass(frozen=True)
class _StartReader:
    """A reader that gives only about the first `rows` trials of a part. A larger batch is thinned evenly."""

    reader: Reader[Trials | Block]
    rows: int

    def read(self, part: object) -> Iterator[Trials | Block]:
        """Yield the first batches of a part, until `rows` trials have been read."""
        wanted = self.rows
        for batch in self.reader.read(_start_of_part(part, self.rows)):
            if isinstance(batch, Trials) and len(batch) > wanted:
                yield batch.take(slice(None, None, math.ceil(len(batch) / wanted)))
            else:
                yield batch
            wanted -= len(batch)
            if wanted <= 0:
                break


def _start_of_part(part: object, rows: int) -> object:
    """Return a part whose first batches have about `rows` trials of this one, and cost little to read."""
    if isinstance(part, MatrixTile):
        return part.corner(rows)
    if type(part) is tuple and isinstance(part[-1], MatrixTile):  # A tile among the parts of several inputs.
        return *part[:-1], part[-1].corner(rows)
    return in_short_batches(part, rows)
