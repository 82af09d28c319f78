"""Scores between vectors. Higher is more alike, so a distance is negated."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from evenmatch._arrays import Floats, Ints
from evenmatch.read.embeddings.file import VectorFile
from evenmatch.read.trials.scores import Ties

_CANCELLATION = 16
"""A squared distance this many times smaller than the squared lengths has lost too many digits."""


@dataclass(frozen=True)
class Scorer:
    """Scores samples, named by their position in `rows`."""

    file: VectorFile
    metric: Literal["cosine", "dot", "euclidean"]
    rows: Ints
    """Each sample's row of the file."""
    lengths: Floats
    """NaN for a failed template."""
    ties: Ties

    def vectors(self, samples: slice | Ints) -> Floats:
        """A copy, ready for `matrix` or `paired`. None may have failed."""
        vectors = self.file.matrix()[self.rows[samples]]
        if self.metric == "euclidean":
            return vectors.astype(np.result_type(vectors.dtype.newbyteorder("="), np.float32), copy=False)
        vectors = vectors.astype(np.float32, copy=False)
        if self.metric == "cosine":
            vectors /= self.lengths[samples, None].astype(np.float32)
        return vectors

    def matrix(self, rows: Floats, columns: Floats) -> Floats:
        """Every row against every column, as float32."""
        out = np.empty((len(rows), len(columns)), np.float32)
        if self.metric != "euclidean":
            return self.ties.apply(np.matmul(rows, columns.T, out=out))
        narrow = rows.astype(np.float32, copy=False), columns.astype(np.float32, copy=False)
        squares, scale = _squared_distances(*narrow, out)
        if squares.min() * _CANCELLATION < scale:
            origin = rows[0].astype(np.float64)
            squares, _ = _squared_distances(rows - origin, columns - origin, None)
            np.maximum(squares, 0, out=squares)
        return self.ties.apply(np.negative(np.sqrt(squares, out=squares), out=out))

    def paired(self, first: Floats, second: Floats) -> Floats:
        """Each vector against its counterpart, as float64."""
        if self.metric == "euclidean":
            gaps = np.subtract(first, second, dtype=np.float64)
            return -np.sqrt(_dots(gaps, gaps))
        return self.ties.apply(_dots(first, second).astype(np.float64))


def _dots(first: Floats, second: Floats) -> Floats:
    dots: Floats = np.vecdot(first, second)
    return dots


def _squared_distances(rows: Floats, columns: Floats, out: Floats | None) -> tuple[Floats, float]:
    """The squared distances, and the size of the terms that they are the difference of."""
    down, across = _dots(rows, rows), _dots(columns, columns)
    squares: Floats = np.matmul(-2 * rows, columns.T, out=out)
    squares += down[:, None]
    squares += across
    return squares, float(down.max() + across.max())
