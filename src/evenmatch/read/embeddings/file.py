"""A file of vectors, opened on first use so that it can be sent to a worker as a path."""

import os
import threading
import zipfile
from collections.abc import Callable
from functools import partial
from pathlib import Path, PureWindowsPath
from typing import Any

import numpy as np
import polars as pl

from evenmatch._arrays import Floats, Ints
from evenmatch.errors import InputError, suggestion
from evenmatch.plan.embeddings import Embeddings
from evenmatch.plan.files import TableFile
from evenmatch.read.embeddings import containers
from evenmatch.read.embeddings.containers import Stored
from evenmatch.read.formats import kaldi
from evenmatch.read.formats.arrays import array_kind
from evenmatch.read.formats.cells import first, shown
from evenmatch.read.formats.columnar import InMemory
from evenmatch.read.formats.container import Options
from evenmatch.read.formats.header import is_number
from evenmatch.read.formats.table import Opened, Stamp, Table
from evenmatch.read.inputs import Inputs
from evenmatch.read.people.ids import IdIndex

MAX_DIMENSIONS = 65_536
_LONGEST, _SHORTEST = 1e18, 1e-30
"""Beyond these lengths float32 overflows, or cannot tell a vector from zero."""
_SCAN_VALUES = 1 << 20


class VectorFile:
    def __init__(self, path: Path, load: Callable[[], Stored]) -> None:
        self.path, self._load = path, load
        self._stamp = Stamp.of(path)
        self._order: Ints | None = None
        self._matrix: Floats | None = None
        self._lock = threading.Lock()

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_matrix": None, "_lock": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _lock=threading.Lock())

    def hold(self, stored: Stored, order: Ints | None) -> None:
        """Keeps what has just been loaded. `order` holds the file's row for each row of the sample table."""
        self._order, matrix = order, self._checked(stored.matrix)
        self._matrix = matrix if order is None else matrix[order]

    def matrix(self) -> Floats:
        """A row to each row of the sample table, in the file's own type."""
        if self._stamp.state is not None:  # A frame has no file.
            self._stamp.check()
        with self._lock:
            if self._matrix is None:
                self.hold(self._load(), self._order)
            assert self._matrix is not None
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


def open_vectors(spec: Embeddings, inputs: Inputs, key: str) -> tuple[VectorFile, Table]:
    """The vectors, and the table that has a row for each, in the same order."""
    return inputs.once(("vectors", key), lambda: _open(spec, inputs, key))


def _open(spec: Embeddings, inputs: Inputs, key: str) -> tuple[VectorFile, Table]:
    is_frame = inputs.is_frame(spec.path)
    path = Path(spec.path) if is_frame else inputs.path(spec.path, f"{key}.path")
    expect = (spec.subject, spec.sample, spec.role)
    load, own = (_table_loader if is_frame else _loader)(path, spec, inputs, key)
    file, stored = VectorFile(path, load), load()
    if stored.described.width:
        own = Table(str(path), [Opened(InMemory(str(path), stored.described))], Options(key))
    table = inputs.table(spec.samples, f"{key}.samples", expect) if spec.samples else own
    if table is None:
        unread = "".join(
            f" Its {name!r} holds Python objects, which are never unpickled." for name in stored.pickled[:1]
        )
        raise InputError(
            f"{path}: this file does not say whose vectors it holds.{unread} Add {key}.samples, a table with a row "
            f"for each vector and a column {spec.subject!r}."
        )
    file.hold(stored, _order(own, table, spec, stored.keyed, key) if own and spec.samples else None)
    return file, table


def _loader(path: Path, spec: Embeddings, inputs: Inputs, key: str) -> tuple[Callable[[], Stored], Table | None]:
    """How to load the file here or on a worker, and the file as a table if it is one."""
    wanted = spec.vector if "vector" in spec.model_fields_set else None
    if kind := array_kind(path):
        return partial(containers.from_arrays, path.absolute(), str(path), kind, wanted, key), None
    if not path.stat().st_size or _is_pickle(path):
        raise InputError(
            f"{path}: is neither arrays nor a table. Pickles, such as `torch.save` writes, are never loaded, since "
            f"that can run code. Save the matrix with `numpy.save` or as safetensors, and name it in {key}.path."
        )
    if (kind := kaldi.kaldi_kind(path)) == "ark":
        return partial(containers.from_archive, path.absolute(), str(path)), None
    if kind == "scp":
        entries = kaldi.read_script(path)
        files = {file: _archive(file, path, inputs, key) for file in dict.fromkeys(entry.file for entry in entries)}
        entries = [entry._replace(file=files[entry.file]) for entry in entries]
        return partial(containers.from_script, entries, str(path)), None
    return _table_loader(path, spec, inputs, key)


def _table_loader(path: Path, spec: Embeddings, inputs: Inputs, key: str) -> tuple[Callable[[], Stored], Table | None]:
    wanted = spec.vector if "vector" in spec.model_fields_set else None
    table = _as_table(spec, inputs, key)
    found = containers.vector_columns(table, wanted)
    if len(found) != 1:
        choices = [columns[0].rstrip("01])") if len(columns) > 1 else columns[0] for columns in found]
        raise InputError(
            f"{path}: name its list column, or the prefix of its numbered columns (f for f0, f1, ...), in "
            f"{key}.vector. {suggestion(wanted or '', choices or table.columns[:500])}"
        )
    described = len(table.columns) > len(found[0])
    return partial(containers.from_table, table, found[0], key), table if described else None


def _is_pickle(path: Path) -> bool:
    with path.open("rb") as file:
        start = file.read(2)
    if start == b"PK" and zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            return any(name.endswith(".pkl") for name in archive.namelist())
    return start in (b"\x80\x02", b"\x80\x03", b"\x80\x04", b"\x80\x05")


def _archive(written: str, script: Path, inputs: Inputs, key: str) -> str:
    """A script holds paths from where Kaldi ran, which is often a folder above it or on another machine."""
    folder = script.absolute().parent
    places = [*(above / written for above in (folder, *folder.parents)), folder / PureWindowsPath(written).name]
    found = next((place for place in places if os.path.isfile(place)), places[0])  # noqa: PTH113
    return str(inputs.path(str(found), f"an archive that {key}.path names"))


def _as_table(spec: Embeddings, inputs: Inputs, key: str) -> Table:
    """A first row of fractions is no header. Whatever stands before them is the sample's id."""
    table = inputs.table(spec.path, key, (spec.subject, spec.sample, spec.role))
    leading, *rest = table.columns
    if not (rest and all(map(is_number, rest)) and any("." in cell for cell in rest)):
        return table
    has_id = not any(
        is_number(cell) and "." in cell for cell in (leading, *table.head([leading]).text(leading).drop_nulls())
    )
    names = (*[spec.sample] * has_id, *map(str, range(len(table.columns) - has_id)))
    return inputs.table(TableFile(path=spec.path, columns=names), key)


def _order(own: Table, table: Table, spec: Embeddings, keyed: bool, key: str) -> Ints | None:
    """Where both name the samples, they are paired by id. The same subjects in another order are an error."""
    if keyed:
        table.column(spec.sample, f"{key}.sample")
    for name, usual in (spec.sample, "sample"), (spec.subject, "subject"):
        if (inside := own.find(name) or own.find(usual)) is None or (outside := table.find(name)) is None:
            continue
        rows = table.whole([outside])
        stored, listed = own.whole([inside]).text(inside), rows.text(outside)
        found = IdIndex(stored).exact(listed)
        if stored.equals(listed) or (found.max() < 0 and not keyed):
            return None
        if usual == "sample" and len(stored) == len(listed) == len(np.unique(found[found >= 0])):
            return found
        if usual == "sample" and (row := first(pl.Series(found < 0))) is not None:
            raise rows.error(
                row, f"{own.name} has no vector for {shown(listed[row])}. Correct the id, or remove the row."
            )
        if len(stored) == len(listed) and (usual == "sample" or stored.sort().equals(listed.sort())):
            row = first(stored.ne_missing(listed)) or 0
            raise rows.error(
                row,
                f"this row has {shown(listed[row])}, and vector {row + 1} of {own.name} is of {shown(stored[row])}. "
                f"Put the rows in the vectors' order, or leave {key}.samples out.",
            )
    return None
