"""A file of vectors, opened on first use so that it can be sent to a worker as a path."""

import threading
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from evenmatch._arrays import Floats, Ints
from evenmatch.errors import InputError, suggestion
from evenmatch.read.formats.container import damaged, same_names
from evenmatch.read.formats.table import Stamp

MAX_DIMENSIONS = 65_536
_LONGEST, _SHORTEST = 1e18, 1e-30
"""Beyond these lengths float32 overflows, or cannot tell a vector from zero."""
_SCAN_VALUES = 1 << 20
_PARQUET, _NPY = b"PAR1", b"\x93NUM"


class VectorFile:
    def __init__(self, path: Path, column: str, key: str) -> None:
        self.path, self._column, self._key = path, column, key
        self._stamp = Stamp.of(path)
        self._matrix: Floats | None = None
        self._lock = threading.Lock()

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_matrix": None, "_lock": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _lock=threading.Lock())

    @property
    def is_parquet(self) -> bool:
        with damaged(str(self.path), "vectors"), self._stamp.absolute.open("rb") as file:
            magic = file.read(4)
        if magic not in (_PARQUET, _NPY):
            raise InputError(
                f"{self.path}: is neither a .npy nor a Parquet file. Save one matrix with `numpy.save` (not "
                f"`savez`, `torch.save` or pickle), and name it in {self._key}.path."
            )
        return magic == _PARQUET

    def matrix(self) -> Floats:
        """A row to a vector, in the file's own type."""
        self._stamp.check()
        with self._lock:
            if self._matrix is None:
                self._matrix = self._checked(self._read_parquet() if self.is_parquet else self._map_npy())
            return self._matrix

    def scan(self) -> tuple[Floats, Ints]:
        """Each vector's length, which is NaN for a failed template, and a hash of its values."""
        matrix = self.matrix()
        count, width = matrix.shape
        lengths, hashes = np.empty(count), np.empty(count, np.uint64)
        weights = np.random.PCG64(0).random_raw(width) | np.uint64(1)
        step = max(1, _SCAN_VALUES // width)
        for start in range(0, count, step):
            rows = slice(start, start + step)
            with np.errstate(over="ignore", invalid="ignore"):
                values = np.ascontiguousarray(matrix[rows], np.float64)
                length = np.sqrt(np.vecdot(values, values))
            length[~np.isfinite(values).all(axis=1) | (length < _SHORTEST)] = np.nan
            bits = values.view(np.uint64)
            lengths[rows], hashes[rows] = length, (bits ^ (bits >> np.uint64(32))) @ weights
        if (lengths > _LONGEST).any():
            raise InputError(
                f"{self.path}: vector {np.argmax(lengths > _LONGEST) + 1} is longer than the limit of "
                f"{_LONGEST:g}. Scale the vectors down, or set this one to zero if it stands for a failure."
            )
        return lengths, hashes

    def _map_npy(self) -> Floats:
        try:
            with np.errstate(over="ignore"):
                return np.asarray(np.lib.format.open_memmap(self._stamp.absolute, mode="r"))
        # A damaged header is parsed as a Python literal, which can fail in many ways.
        except Exception as error:
            raise InputError(
                f"{self.path}: is cut short, damaged, or holds Python objects, which are never unpickled "
                f"({error}). Save a matrix of numbers again with `numpy.save`."
            ) from error

    def _read_parquet(self) -> Floats:
        try:
            scan = pl.scan_parquet(self._stamp.absolute, glob=False, hive_partitioning=False)
            names = scan.collect_schema().names()
            found = same_names(self._column, names)
            if len(found) != 1:
                raise InputError(
                    f"{self.path}: needs one column {self._column!r}, and has {len(found)}. "
                    f"{suggestion(self._column, names)} Name the list column in {self._key}.vector."
                )
            return self._stacked(scan.select(pl.nth(names.index(found[0]))).collect().to_series())
        except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
            raise InputError(f"{self.path}: is cut short or damaged ({error}). Write it again.") from error

    def _stacked(self, lists: pl.Series) -> Floats:
        kind = lists.dtype
        if not isinstance(kind, pl.List | pl.Array) or not kind.inner.is_numeric():
            raise InputError(
                f"{self.path}: column {lists.name!r} holds {kind}, not lists of numbers. "
                f"Name the list column in {self._key}.vector."
            )
        sizes = (lists.list if isinstance(kind, pl.List) else lists.arr).len().fill_null(0).to_numpy()
        present = np.flatnonzero(sizes)
        width = int(sizes[present[0]]) if len(present) else 0
        if len(odd := present[sizes[present] != width]):
            raise InputError(
                f"{self.path}: row {odd[0] + 1} has a vector of {sizes[odd[0]]} values, and row "
                f"{present[0] + 1} one of {width}. Give them all one length; leave a failed template empty."
            )
        exact = pl.Float32 if kind.inner == pl.Float32 else pl.Float64
        filled = lists if len(present) == len(lists) else lists.gather(present)
        values = filled.explode().cast(exact).to_numpy()[: len(present) * width].reshape(len(present), width)
        if len(present) == len(lists):
            return values
        matrix = np.zeros((len(lists), width), values.dtype)
        matrix[present] = values
        return matrix

    def _checked(self, matrix: Floats) -> Floats:
        if matrix.ndim == 3 and matrix.shape[1] == 1:
            # Models that are run on one sample at a time keep their batch axis.
            matrix = matrix[:, 0]
        if matrix.ndim != 2 or not matrix.size or matrix.dtype.kind not in "fiu" or matrix.dtype.itemsize > 8:
            raise InputError(
                f"{self.path}: holds an array of {matrix.dtype} with shape {matrix.shape}. "
                "Give a matrix of real numbers, with a row to each sample."
            )
        if matrix.shape[1] > MAX_DIMENSIONS:
            raise InputError(
                f"{self.path}: vectors of {matrix.shape[1]:,} values pass the limit of {MAX_DIMENSIONS:,}. "
                "If the samples are in the columns, transpose the matrix."
            )
        return matrix
