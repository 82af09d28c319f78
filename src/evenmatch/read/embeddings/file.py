"""Opening a system's file of vectors, and the table that says whose each vector is.

- `spec` is the embeddings' section of the user's plan, and `key` is the name of that section, for messages.
- The *inner table* is whatever the file itself holds beside the vectors, such as their ids.
- The *sample table*, in this module, is the table with a row for each vector: the one that `spec.samples` names or,
  without that, the inner table.
- A *failed template* is a sample for which the model gave no usable vector. It is all zeros, or has a value that is not
  finite.
"""

import os
import threading
import zipfile
from collections.abc import Callable
from functools import partial
from pathlib import Path, PureWindowsPath
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from evenmatch._arrays import Bools, Floats, Ints
from evenmatch.errors import InputError, suggestion
from evenmatch.plan.files import TableFile
from evenmatch.plan.systems import Embeddings
from evenmatch.read.embeddings import containers
from evenmatch.read.embeddings.containers import StoredVectors
from evenmatch.read.formats import kaldi
from evenmatch.read.formats.arrays import array_kind
from evenmatch.read.formats.batch import Batch
from evenmatch.read.formats.cells import first_true, quote_cell
from evenmatch.read.formats.columnar import InMemoryFrame
from evenmatch.read.formats.container import ReadOptions
from evenmatch.read.formats.header import is_number
from evenmatch.read.formats.table import FileStamp, InputTable, OpenedFile
from evenmatch.read.inputs import Inputs
from evenmatch.read.people.ids import IdIndex

MAX_DIMENSIONS = 65_536

_LONGEST_VECTOR = 1e18
"""Beyond this length, float32 overflows."""
_SHORTEST_VECTOR = 1e-30
"""Below this length, float32 cannot tell a vector from zero."""
_VALUES_SCANNED_AT_ONCE = 1 << 20
_PICKLE_STARTS = (b"\x80\x02", b"\x80\x03", b"\x80\x04", b"\x80\x05")
_MAX_COLUMNS_SUGGESTED = 500


class VectorFile:
    """A file of vectors. It is pickled without them, so that a worker is sent the path and loads them on first use.

    A caller's own array has no path to send, and travels with the function that loads it.
    """

    def __init__(self, path: Path, load: Callable[[], StoredVectors]) -> None:
        self.path = path
        self._load = load
        self._stamp = FileStamp.of(path)  # The file's size and time now, by which a later change is noticed.
        self._order: Ints | None = None
        self._matrix: Floats | None = None
        self._lock = threading.Lock()

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_matrix": None, "_lock": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _lock=threading.Lock())

    def keep(self, stored: StoredVectors, order: Ints | None) -> None:
        """Hold vectors that have just been loaded in memory, in the order of the sample table.

        `order` has the file's row for each row of the sample table, and is None if the two are in the same order.
        """
        matrix = self._as_matrix(stored.matrix)
        self._order = order
        self._matrix = matrix if order is None else matrix[order]

    def matrix(self) -> Floats:
        """Return the vectors in the file's own type of number, with a row for each row of the sample table."""
        if self._stamp.state is not None:  # A data frame has no file that could change.
            self._stamp.check()
        with self._lock:
            if self._matrix is None:
                self.keep(self._load(), self._order)
            assert self._matrix is not None
            return self._matrix

    def lengths_and_hashes(self) -> tuple[Floats, Ints]:
        """Return each vector's Euclidean length, which is NaN for a failed template, and a hash of its values."""
        lengths, hashes = _lengths_and_hashes(self.matrix())
        too_long = lengths > _LONGEST_VECTOR
        if too_long.any():
            raise InputError(
                f"{self.path}: vector {np.argmax(too_long) + 1} is longer than the limit of "
                f"{_LONGEST_VECTOR:g}. Scale the vectors down, or set this one to zero if it stands for a failure."
            )
        return lengths, hashes

    def _as_matrix(self, array: Floats) -> Floats:
        """Return a stored array as a matrix with a row for each sample, or refuse it."""
        if array.ndim == 3 and array.shape[1] == 1:
            # Models that are run on one sample at a time keep their batch axis.
            array = array[:, 0]
        if array.ndim != 2 or not array.size or array.dtype.kind not in "fiu" or array.dtype.itemsize > 8:
            raise InputError(
                f"{self.path}: holds an array of {array.dtype} with shape {array.shape}. "
                "Give a matrix of real numbers, with a row to each sample."
            )
        if array.shape[1] > MAX_DIMENSIONS:
            raise InputError(
                f"{self.path}: vectors of {array.shape[1]:,} values pass the limit of {MAX_DIMENSIONS:,}. "
                "If the samples are in the columns, transpose the matrix."
            )
        return array


def failed_templates(matrix: Floats) -> Bools:
    """Return which rows of a matrix are failed templates."""
    lengths, _ = _lengths_and_hashes(matrix)
    return np.isnan(lengths)


def _lengths_and_hashes(matrix: Floats) -> tuple[Floats, Ints]:
    """Return each row's length, or NaN for a failed template, and its hash. Only a few rows are copied at a time."""
    count, width = matrix.shape
    lengths = np.empty(count)
    hashes = np.empty(count, np.uint64)
    # The hash is a sum of the values' bits, each times a fixed odd number.
    weights = np.random.PCG64(0).random_raw(width) | np.uint64(1)
    step = max(1, _VALUES_SCANNED_AT_ONCE // width)
    for start in range(0, count, step):
        rows = slice(start, start + step)
        with np.errstate(over="ignore", invalid="ignore"):
            values = np.ascontiguousarray(matrix[rows], np.float64)
            length = np.sqrt(np.vecdot(values, values))
        failed = ~np.isfinite(values).all(axis=1) | (length < _SHORTEST_VECTOR)
        length[failed] = np.nan
        lengths[rows] = length
        bits = values.view(np.uint64)
        hashes[rows] = (bits ^ (bits >> np.uint64(32))) @ weights
    return lengths, hashes


class _VectorLoader(NamedTuple):
    """How to load a file of vectors."""

    load: Callable[[], StoredVectors]
    """Loads them, here or on a worker."""
    table: InputTable | None = None
    """The file itself, if it is a table with other columns beside the vectors."""


def open_vectors(spec: Embeddings, inputs: Inputs, key: str) -> tuple[VectorFile, InputTable]:
    """Return the vectors under the plan's `key`, and the table that has a row for each, in the same order."""
    return inputs.once(("vectors", key), lambda: _open_vectors(spec, inputs, key))


def _open_vectors(spec: Embeddings, inputs: Inputs, key: str) -> tuple[VectorFile, InputTable]:
    """Load the vectors, and put them in the order of the table that describes them."""
    if inputs.is_frame(spec.path):
        path = Path(spec.path)
        loader = _memory_loader(path, spec, inputs, key)
    else:
        path = inputs.path(spec.path, f"{key}.path")
        loader = _file_loader(path, spec, inputs, key)
    file = VectorFile(path, loader.load)
    stored = loader.load()
    inner_table = loader.table
    if stored.descriptions.width:  # The file has arrays that describe the vectors, such as their subjects.
        inner_table = InputTable(
            str(path), [OpenedFile(InMemoryFrame(str(path), stored.descriptions))], ReadOptions(key)
        )

    if spec.samples:
        table = inputs.table(spec.samples, f"{key}.samples", expect=_expected_columns(spec))
        order = _vector_order(inner_table, table, spec, stored.keyed_by_sample, key) if inner_table else None
        file.keep(stored, order)
        return file, table
    if inner_table is None:
        pickled = stored.pickled
        unread = f" Its {pickled[0]!r} holds Python objects, which are never unpickled." if pickled else ""
        raise InputError(
            f"{path}: this file does not say whose vectors it holds.{unread} Add {key}.samples, a table with a row "
            f"for each vector and a column {spec.subject!r}."
        )
    file.keep(stored, order=None)
    return file, inner_table


def _expected_columns(spec: Embeddings) -> tuple[str, ...]:
    """Return the names that help to find the header of a table of samples."""
    return spec.subject, spec.sample, spec.role


def _stated_vector(spec: Embeddings) -> str | None:
    """Return the name of the vectors' array or column if the user wrote one in the plan, or else None."""
    return spec.vector if "vector" in spec.model_fields_set else None


def _memory_loader(path: Path, spec: Embeddings, inputs: Inputs, key: str) -> _VectorLoader:
    """Return the loader of the matrix or the data frame that a caller gave in place of a file."""
    vectors = inputs.frame(spec.path)
    if isinstance(vectors, np.ndarray):
        return _VectorLoader(partial(StoredVectors, vectors))
    return _table_loader(path, spec, inputs, key)


def _file_loader(path: Path, spec: Embeddings, inputs: Inputs, key: str) -> _VectorLoader:
    """Return the loader of a file, going by what the file begins with."""
    array_format = array_kind(path)
    if array_format:
        wanted = _stated_vector(spec)
        return _VectorLoader(partial(containers.from_arrays, path.absolute(), str(path), array_format, wanted, key))
    if not path.stat().st_size or _is_pickle(path):
        raise InputError(
            f"{path}: is neither arrays nor a table. Pickles, such as `torch.save` writes, are never loaded, since "
            f"that can run code. Save the matrix with `numpy.save` or as safetensors, and name it in {key}.path."
        )
    kaldi_format = kaldi.kaldi_kind(path)
    if kaldi_format == "ark":
        return _VectorLoader(partial(containers.from_archive, path.absolute(), str(path)))
    if kaldi_format == "scp":
        entries = kaldi.read_script(path)
        written_paths = dict.fromkeys(entry.file for entry in entries)
        archives = {written: _find_archive(written, path, inputs, key) for written in written_paths}
        entries = [entry._replace(file=archives[entry.file]) for entry in entries]
        return _VectorLoader(partial(containers.from_script, entries, str(path)))
    return _table_loader(path, spec, inputs, key)


def _table_loader(path: Path, spec: Embeddings, inputs: Inputs, key: str) -> _VectorLoader:
    """Return the loader of a table or a data frame. It must be clear which of its columns are the vectors."""
    wanted = _stated_vector(spec)
    table = _open_as_table(spec, inputs, key)
    choices = containers.vector_columns(table, wanted)
    if len(choices) != 1:
        # A run of numbered columns goes by its prefix.
        names = [columns[0].rstrip("01])") if len(columns) > 1 else columns[0] for columns in choices]
        raise InputError(
            f"{path}: name its list column, or the prefix of its numbered columns (f for f0, f1, ...), in "
            f"{key}.vector. {suggestion(wanted or '', names or table.columns[:_MAX_COLUMNS_SUGGESTED])}"
        )
    has_other_columns = len(table.columns) > len(choices[0])
    return _VectorLoader(partial(containers.from_table, table, choices[0], key), table if has_other_columns else None)


def _is_pickle(path: Path) -> bool:
    """Return whether a file is a pickle, or a zip archive with one inside, as PyTorch writes."""
    with path.open("rb") as file:
        start = file.read(2)
    if start == b"PK" and zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            return any(name.endswith(".pkl") for name in archive.namelist())
    return start in _PICKLE_STARTS


def _find_archive(written: str, script: Path, inputs: Inputs, key: str) -> str:
    """Return the path of a Kaldi archive, given the path that is `written` for it in a script (.scp) file.

    That path starts from where Kaldi ran, which is often a folder above the script, or on another machine. So it is
    tried from the script's folder and from each folder above. Last, the bare file name is tried beside the script.
    """
    folder = script.absolute().parent
    places = [above / written for above in (folder, *folder.parents)]
    places.append(folder / PureWindowsPath(written).name)
    # Path.is_file would raise an error for a name that is too long.
    path = next((place for place in places if os.path.isfile(place)), places[0])  # noqa: PTH113
    return str(inputs.path(str(path), f"an archive that {key}.path names"))


def _open_as_table(spec: Embeddings, inputs: Inputs, key: str) -> InputTable:
    """Return the file as a table, with made-up column names if it has no header.

    It has no header if the cells of its first row, after the first cell, are all numbers and some have a decimal point.
    The columns are then named 0, 1, 2, ... The first column is taken for the sample ids instead, unless it too holds
    numbers with a decimal point.
    """
    table = inputs.table(spec.path, key, _expected_columns(spec))
    first_name, *other_names = table.columns
    is_headerless = all(map(is_number, other_names)) and any("." in name for name in other_names)
    if not is_headerless:
        return table
    first_cells = (first_name, *table.head([first_name]).text(first_name).drop_nulls())
    if any(is_number(cell) and "." in cell for cell in first_cells):
        names = [str(number) for number in range(len(table.columns))]
    else:
        names = [spec.sample, *(str(number) for number in range(len(other_names)))]
    return inputs.table(TableFile(path=spec.path, columns=tuple(names)), key)


def _vector_order(inner_table: InputTable, table: InputTable, spec: Embeddings, keyed: bool, key: str) -> Ints | None:
    """Return the file's row for each row of the sample table, or None if they are paired in their order.

    `table` is the sample table. `keyed` is true if the file stores each vector under its sample id, and `table` must
    then have sample ids too.

    - If both tables have sample ids, the rows are paired by those, and an id without a vector is an error.
    - Subject ids cannot pair rows. But it is an error if both tables have the same subject ids in different orders.
    - If the two tables have no id in common, and the file is not `keyed`, the ids are ignored.
    """
    if keyed:
        table.column(spec.sample, f"{key}.sample")  # This raises the error for an absent column.
    for name, usual_name in ((spec.sample, "sample"), (spec.subject, "subject")):
        inner_column = inner_table.find(name) or inner_table.find(usual_name)
        column = None if inner_column is None else table.find(name)
        if inner_column is None or column is None:
            continue
        rows = table.whole([column])
        stored_ids = inner_table.whole([inner_column]).text(inner_column)
        listed_ids = rows.text(column)
        positions = IdIndex(stored_ids).exact_positions(listed_ids)
        ids_are_unrelated = positions.max() < 0 and not keyed
        if stored_ids.equals(listed_ids) or ids_are_unrelated:
            return None

        same_length = len(stored_ids) == len(listed_ids)
        if usual_name == "sample":
            if same_length and len(np.unique(positions[positions >= 0])) == len(listed_ids):
                return positions
            row = first_true(pl.Series(positions < 0))
            if row is not None:
                raise rows.error(
                    row,
                    f"{inner_table.name} has no vector for {quote_cell(listed_ids[row])}. Correct the id, or remove "
                    "the row.",
                )
        if same_length and (usual_name == "sample" or stored_ids.sort().equals(listed_ids.sort())):
            raise _wrong_order_error(rows, listed_ids, stored_ids, inner_table.name, key)
    return None


def _wrong_order_error(rows: Batch, listed_ids: pl.Series, stored_ids: pl.Series, name: str, key: str) -> InputError:
    """Return the error for the first row of the sample table whose id is not that of its vector in the file."""
    row = first_true(stored_ids.ne_missing(listed_ids)) or 0
    return rows.error(
        row,
        f"this row has {quote_cell(listed_ids[row])}, and vector {row + 1} of {name} is of "
        f"{quote_cell(stored_ids[row])}. Put the rows in the vectors' order, or leave {key}.samples out.",
    )
