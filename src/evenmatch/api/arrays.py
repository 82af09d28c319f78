"""A caller's arrays, lists and series, as a matrix of vectors or as the columns of a table.

Everything is taken by position, whatever its index, and nothing that the caller holds is changed. The argument `name`
is what a message calls a value: the caller's own argument, such as `groups['sex']`. Rows are counted from 0, as in
Python.
"""

import math
from collections.abc import Collection, Mapping, Set
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from evenmatch.errors import InputError
from evenmatch.read.embeddings.containers import as_column

_PANDAS_BLANKS = ("NAType", "NaTType")
"""The types of pandas' missing values. They go by name, so that pandas need not be installed."""


def is_array(value: object) -> bool:
    """Return whether a value is an array, a series or a tensor. A data frame is not."""
    return hasattr(type(value), "__array__") and not has_named_columns(value) and not isinstance(value, np.generic)


def has_named_columns(value: object) -> bool:
    """Return whether a value is a data frame, or a NumPy array of records."""
    # The attribute is looked up on the type, because asking a lazy frame for its `columns` would make it work them out.
    return hasattr(type(value), "columns") or (isinstance(value, np.ndarray) and value.dtype.names is not None)


def named_columns(table: Any) -> dict[str, Any]:
    """Return the columns of a mapping, a data frame or an array of records, by their names. An index is no column."""
    if isinstance(table, np.ndarray):
        return {name: table[name] for name in table.dtype.names or ()}
    if hasattr(type(table), "items"):  # A mapping, or a pandas frame.
        columns = {}
        for name, column in table.items():
            if str(name) in columns:
                raise InputError(f"Two columns of a frame are called {name!r}.", "Give each a name of its own.")
            columns[str(name)] = column
        return columns
    frame = table.collect() if isinstance(table, pl.LazyFrame) else pl.DataFrame(table)
    return frame.to_dict()


def _as_array(value: Any, name: str) -> NDArray[Any]:
    """Return a value as a NumPy array, which shares its memory where it can. A masked entry becomes None."""
    if np.ma.is_masked(value):
        return np.array(value.tolist(), object)
    try:
        return np.asarray(value)
    # PyTorch refuses a tensor that needs a gradient, is on a GPU, or is of a type that NumPy lacks.
    except (TypeError, RuntimeError, ValueError) as error:
        raise InputError(
            f"{name}: NumPy cannot read this {type(value).__name__} ({error}).",
            "If it is a tensor, call .detach().cpu() on it first, and .float() too if it is bfloat16.",
        ) from error


def _plain_cell(cell: Any, name: str) -> Any:
    """Return one entry of a list as a plain Python value, with None for any kind of missing value."""
    if hasattr(cell, "__array__"):
        cell = _as_array(cell, name).tolist()
    if isinstance(cell, bytes):
        return cell.decode(errors="backslashreplace")
    if (isinstance(cell, float) and math.isnan(cell)) or type(cell).__name__ in _PANDAS_BLANKS:
        return None
    return cell


# Columns


def to_frame(columns: Mapping[str, Any], name: str) -> pl.DataFrame:
    """Return a frame of some columns, which must be equally long."""
    series = [to_column(values, f"{name}[{column!r}]").alias(column) for column, values in columns.items()]
    for other in series[1:]:
        if len(other) != len(series[0]):
            raise InputError(
                f"{name}[{other.name!r}] has {len(other):,} values, and {name}[{series[0].name!r}] has "
                f"{len(series[0]):,}.",
                "Make the columns equally long, or give a path or a Polars, pandas or Arrow frame.",
            )
    return pl.DataFrame(series)


def to_column(values: Any, name: str) -> pl.Series:
    """Return an array, a list, a series or a frame of one column as a Polars series."""
    if has_named_columns(values):
        columns = list(named_columns(values).values())
        if len(columns) != 1:
            raise InputError(f"{name}: this table has {len(columns)} columns.", "Give one of them.")
        values = columns[0]
    if isinstance(values, pl.Series):
        is_plain = not (values.dtype.is_nested() or values.dtype in (pl.Object, pl.Binary, pl.Null))
        return values.alias("") if is_plain else _column_of_objects(values.to_list(), name)
    if hasattr(values, "isna") and not isinstance(values.dtype, np.dtype):
        # NumPy would make floats of pandas' whole numbers that have a gap, and long ids would lose digits.
        return _column_of_objects(values.tolist(), name)
    if is_array(values):
        return _column_of_array(_as_array(values, name), name)
    if isinstance(values, str | bytes | Mapping | Set) or not isinstance(values, Collection):
        raise InputError(
            f"{name}: give an array, a list or a series with a value for each row, not a {type(values).__name__}."
        )
    return _column_of_objects(list(values), name)


def _column_of_array(array: NDArray[Any], name: str) -> pl.Series:
    """Return a one-dimensional array, or a matrix of one column, as a series."""
    if array.ndim == 0 or array.size != len(array):
        raise InputError(f"{name}: this array has the shape {array.shape}.", "Give one value for each row.")
    if array.dtype.kind == "M":
        return pl.Series(array.ravel().astype("datetime64[us]"))
    if array.dtype.kind in "fiubUS":
        return as_column("", array)
    return _column_of_objects(array.ravel().tolist(), name)


def _column_of_objects(cells: list[Any], name: str) -> pl.Series:
    """Return Python objects as a series of booleans or of floats if that is what they are, and otherwise of text."""
    if set(map(type, cells)) == {str}:  # This is the usual case, and needs no look at each cell.
        return pl.Series(cells, dtype=pl.String)
    cells = [_plain_cell(cell, name) for cell in cells]
    types = set(map(type, cells)) - {type(None)}
    if types == {bool}:
        return pl.Series(cells, dtype=pl.Boolean)
    if types in ({float}, {float, int}):
        return pl.Series(cells, dtype=pl.Float64)
    texts = []
    for row, cell in enumerate(cells):
        if isinstance(cell, list | dict):
            raise InputError(f"{name}: row {row} holds a {type(cell).__name__}.", "Give one value for each row.")
        is_whole = isinstance(cell, float) and cell.is_integer()
        texts.append(None if cell is None else str(int(cell) if is_whole else cell))
    return pl.Series(texts, dtype=pl.String)


# Matrices


def to_matrix(vectors: Any, name: str) -> NDArray[Any]:
    """Return vectors as a matrix with a row for each. An array of numbers is not copied.

    They may be an array, a frame with a column for each dimension, or a list or a series of vectors.
    """
    if has_named_columns(vectors):
        vectors = _numbers_of_frame(vectors, name)
    matrix = _stack_rows(vectors, name) if isinstance(vectors, list | tuple) else _as_array(vectors, name)
    if matrix.ndim == 0:
        raise InputError(
            f"{name}: give an array with a row for each sample, not a {type(vectors).__name__}.",
            "If it is a sparse matrix, call .toarray() on it first.",
        )
    if matrix.dtype == object:
        matrix = _stack_rows(matrix.tolist(), name)
    if matrix.ndim == 3 and matrix.shape[1] == 1:
        matrix = matrix[:, 0]  # Models that are run on one sample at a time keep their batch axis.
    if matrix.ndim != 2 or not matrix.size:
        remedy = "Give a matrix with a row for each sample and a column for each dimension."
        if matrix.ndim == 1:
            remedy += " If these are the scores of comparisons, they go in scores=."
        if matrix.ndim > 2:
            remedy += " Join batches with numpy.concatenate, and give several models as {'old': X0, 'new': X1}."
        raise InputError(f"{name}: this array has the shape {matrix.shape}.", remedy)
    if matrix.dtype.kind not in "fiu" or matrix.dtype.itemsize > 8:
        raise InputError(f"{name}: this array holds {matrix.dtype}.", "Give real numbers, such as float32.")
    return matrix


def _numbers_of_frame(frame: Any, name: str) -> Any:
    """Return the vectors in a frame: its only column, or all of its columns if they hold one kind of number.

    A column of whole numbers among floats is probably an id, and would spoil every score.
    """
    if hasattr(type(frame), "isna") and set(map(str, frame.dtypes)) in ({"float32"}, {"float64"}):
        return frame  # NumPy can read such a pandas frame without a copy.
    columns = named_columns(frame)
    if len(columns) == 1:
        return next(iter(columns.values()))
    series = {column: to_column(values, f"{name}[{column!r}]") for column, values in columns.items()}
    has_floats = any(values.dtype.is_float() for values in series.values())
    for column, values in series.items():
        if not (values.dtype.is_float() if has_floats else values.dtype.is_integer()):
            raise InputError(
                f"{name}: the column {column!r} does not look like a part of the vectors.",
                "Give only the vectors' columns. If it is one of them, convert it to floats.",
            )
    return pl.DataFrame(series).to_numpy(order="c")


def _stack_rows(rows: Any, name: str) -> NDArray[Any]:
    """Return a list of vectors as one array. A missing or empty vector becomes zeros, and a missing number NaN."""
    vectors = {}
    for number, row in enumerate(rows):
        vector = _as_array(row, f"{name}[{number}]")
        if vector.ndim == 0 and _plain_cell(row, name) is None:
            continue
        if vector.dtype.kind not in "fiu":
            try:
                numbers = [_plain_cell(cell, name) for cell in vector.ravel()]
                vector = np.array(numbers, np.float64).reshape(vector.shape)
            except (TypeError, ValueError):
                raise InputError(f"{name}: row {number} is not a vector of numbers.", "Give only numbers.") from None
        if vector.size:
            vectors[number] = vector
    if not vectors:
        raise InputError(f"{name}: there is no vector in it.", "Give a matrix with a row for each sample.")

    first_number, first = next(iter(vectors.items()))
    matrix = np.zeros((len(rows), *first.shape), np.result_type(*{vector.dtype for vector in vectors.values()}))
    for number, vector in vectors.items():
        if vector.shape != first.shape:
            raise InputError(
                f"{name}: row {number} has the shape {vector.shape}, and row {first_number} has {first.shape}.",
                "Give every vector one length. Join batches with numpy.concatenate.",
            )
        matrix[number] = vector
    return matrix
