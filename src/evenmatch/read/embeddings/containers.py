"""Which part of a file is the vectors, and what else the file says about them."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from evenmatch._arrays import Floats
from evenmatch.errors import InputError, suggestion
from evenmatch.read.formats import kaldi
from evenmatch.read.formats.arrays import read_arrays
from evenmatch.read.formats.batch import Batch
from evenmatch.read.formats.cells import first, shown
from evenmatch.read.formats.container import same_names
from evenmatch.read.formats.table import Table

_SUBJECTS = r"(?:subject|label|speaker|spk|person|class|identity|identitie|target)s?(?:_?ids?)?|y"
_SAMPLES = r"(?:sample|id|key|name|path|file|file_?name|image|img|utt|utterance)s?(?:_?(?:id|name|path)s?)?"
_FEW_NUMBERED = 3
"""So few numbered columns, such as reading1 and reading2, are no rival to a vector's."""


@dataclass(frozen=True)
class Stored:
    matrix: Floats
    described: pl.DataFrame = field(default_factory=pl.DataFrame)
    """What a file of arrays says of each vector."""
    keyed: bool = False
    """Whether each vector is stored under its sample id, so that their order means nothing."""
    pickled: Sequence[str] = ()
    """The arrays that were left unread."""


def from_arrays(path: Path, name: str, kind: str, wanted: str | None, key: str) -> Stored:
    """One matrix with lists that describe its rows, or else a vector under each sample's id."""
    everything = read_arrays(path, name, kind)
    arrays = {label: array for label, array in everything.items() if array is not None}
    pickled = [label for label in everything if label not in arrays]
    if kind == "npy":
        return Stored(arrays[""])
    numeric = {label: array for label, array in arrays.items() if array.dtype.kind in "fiu" and array.size > 1}
    matrices = [label for label, array in numeric.items() if array.size > max(array.shape)]
    if wanted is None and not matrices and len(numeric) > 1:
        return _from_pairs([(label, array.ravel()) for label, array in numeric.items()], name)
    found = same_names(wanted or "vector", list(numeric)) or ([] if wanted else matrices)
    if len(found) != 1:
        unread = f" {pickled[0]!r} holds Python objects, which are never unpickled." if pickled else ""
        raise InputError(
            f"{name}: name the array that has a row of numbers for each sample in {key}.vector. "
            f"{suggestion(wanted or '', matrices)}{unread}"
        )
    matrix = arrays[found[0]]
    lists = {label.rpartition("/")[2]: array for label, array in arrays.items() if label != found[0]}
    columns = [_column(label, array) for label, array in lists.items() if _describes(array, len(matrix))]
    return Stored(matrix, _with_usual_names(pl.DataFrame(columns)), pickled=pickled)


def _describes(array: NDArray[Any], rows: int) -> bool:
    return array.size == rows == max(array.shape, default=0) and array.dtype.kind in "fiubUS"


def _column(name: str, array: NDArray[Any]) -> pl.Series:
    if array.dtype.kind == "S":
        return pl.Series(name, np.char.decode(array.ravel(), errors="replace"))
    return pl.Series(name, array.ravel().astype(array.dtype.newbyteorder("=")))


def _with_usual_names(frame: pl.DataFrame) -> pl.DataFrame:
    """`labels` also serves as `subject`, and `paths` as `sample`, where no other list could."""
    for ours, pattern in ("subject", _SUBJECTS), ("sample", _SAMPLES):
        found = [column for column in frame if re.fullmatch(pattern, column.name, re.IGNORECASE)]
        if (
            len(found) == 1
            and not same_names(ours, frame.columns)
            and (ours == "subject" or found[0].is_unique().all())
        ):
            frame = frame.with_columns(found[0].alias(ours))
    return frame


def from_archive(path: Path, name: str) -> Stored:
    return _from_pairs(kaldi.read_archive(path, name), name)


def from_script(entries: Sequence[kaldi.Entry], name: str) -> Stored:
    return _from_pairs(kaldi.read_entries(entries), name)


def _from_pairs(vectors: Sequence[tuple[str, Floats]], name: str) -> Stored:
    """An empty vector is a failed template."""
    whole = [(label, vector) for label, vector in vectors if len(vector)]
    if not whole:
        raise InputError(f"{name}: there is no vector in it. Write it again.")
    model, width = whole[0][0], len(whole[0][1])
    if odd := [(label, len(vector)) for label, vector in whole if len(vector) != width]:
        raise InputError(
            f"{name}: {odd[0][0]!r} has {odd[0][1]} values, and {model!r} has {width}. Give them all one length."
        )
    matrix = np.stack([vector if len(vector) else np.zeros(width, np.float32) for _, vector in vectors])
    return Stored(matrix, pl.DataFrame({"sample": [label for label, _ in vectors]}), keyed=True)


def vector_columns(table: Table, wanted: str | None) -> list[list[str]]:
    """Each list column, and each run of numbered columns such as f0, f1, ..., that may be the vectors."""
    if found := table.find(wanted or "vector"):
        return [[found]]
    numbered: dict[str, dict[int, str]] = defaultdict(dict)
    for column in table.columns:
        if parts := re.fullmatch(r"(.*?)(\d{1,6})[\])]?", column):
            numbered[parts[1]][int(parts[2])] = column
    runs = {
        prefix: [columns[number] for number in sorted(columns)]
        for prefix, columns in numbered.items()
        if len(columns) > 1 and min(columns) <= 1 and max(columns) - min(columns) == len(columns) - 1
    }
    if wanted is not None:
        return [runs[prefix] for prefix in same_names(wanted, list(runs))]
    others = sorted(set(table.columns).difference(*runs.values()))
    lists = [[cells.name] for cells in table.head(others).frame if _holds_lists(cells)] if others else []
    return [*lists, *(run for run in runs.values() if len(run) > _FEW_NUMBERED)] or list(runs.values())


def _holds_lists(cells: pl.Series) -> bool:
    if isinstance(cells.dtype, pl.List | pl.Array):
        return cells.dtype.inner.is_numeric()
    return cells.dtype == pl.String and bool(cells.str.contains(r"^\s*\[+\s*[-+]?\.?\d\S*[\s,]").any())


def from_table(table: Table, columns: Sequence[str], key: str) -> Stored:
    wide = len(columns) > 1
    batches = table.batches(numbers=columns) if wide else table.batches(columns)
    blocks, width = [], 0
    for batch in batches:
        if wide:
            blocks.append(np.column_stack([_numbers(batch, column) for column in columns]))
        else:
            blocks.append(_stacked(batch, _lists(batch, columns[0], key), width))
        width = blocks[-1].shape[1]
    blocks = [block if block.shape[1] else np.zeros((len(block), width), np.float32) for block in blocks]
    return Stored(blocks[0] if len(blocks) == 1 else np.concatenate(blocks))


def _numbers(batch: Batch, column: str) -> Floats:
    words = ("NA",) if batch.raw(column).dtype == pl.String else ()
    return batch.numbers(column, words).astype(np.float32 if batch.is_float32(column) else np.float64, copy=False)


def _lists(batch: Batch, column: str, key: str) -> pl.Series:
    """A column of lists, which may be written out as JSON or as NumPy prints them."""
    cells = batch.raw(column)
    if isinstance(cells.dtype, pl.List | pl.Array) and cells.dtype.inner.is_numeric():
        return cells
    if cells.dtype != pl.String:
        raise batch.error(
            0, f"column {column!r} holds {cells.dtype}, not lists of numbers. Name those in {key}.vector."
        )
    words = cells.str.replace_all("null|None", "nan").str.extract_all(r"[^\s,\[\]]+")
    lists = words.cast(pl.List(pl.Float64), strict=False)
    unread = (lists.list.drop_nulls().list.len() < words.list.len()) | ~cells.str.contains(r"^\s*(?:\[|$)")
    if (row := first(unread)) is not None:
        raise batch.error(
            row,
            f"column {column!r} holds {shown(cells[row])}, which is not a whole list of numbers. Write every value, "
            f"as in [0.1, 0.2], or name another column in {key}.vector.",
        )
    return lists


def _stacked(batch: Batch, lists: pl.Series, width: int) -> Floats:
    """An empty list gives zeros. `width` is that of the vectors above, or 0."""
    kind: Any = lists.dtype
    sizes = (lists.list if isinstance(kind, pl.List) else lists.arr).len().fill_null(0).to_numpy()
    present = np.flatnonzero(sizes)
    width = width or (int(sizes[present[0]]) if len(present) else 0)
    if len(odd := present[sizes[present] != width]):
        raise InputError(
            f"{batch.place(int(odd[0]))} has a vector of {sizes[odd[0]]} values, and those above have {width}. Give "
            "them all one length; leave a failed template empty."
        )
    exact = pl.Float32 if kind.inner == pl.Float32 else pl.Float64
    filled = lists if len(present) == len(lists) else lists.gather(present)
    values = filled.explode().cast(exact).to_numpy()[: len(present) * width].reshape(len(present), width)
    if len(present) == len(lists):
        return values
    matrix = np.zeros((len(lists), width), values.dtype)
    matrix[present] = values
    return matrix
