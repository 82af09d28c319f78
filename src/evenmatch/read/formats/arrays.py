"""Files of named arrays, in which embeddings come: NumPy, safetensors, MATLAB and HDF5.

Each reader takes the file's `path` and the `name` that messages call the file, and returns all its arrays. No array is
ever unpickled, since that could run code from the file.
"""

import importlib
import json
import re
import zipfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np
from numpy.typing import NDArray

from evenmatch.errors import InputError
from evenmatch.read.formats.columnar import map_npy
from evenmatch.read.formats.container import reading_as
from evenmatch.read.formats.unpacking import ZIP_SIGNATURE
from evenmatch.read.limits import MAX_ARRAY_BYTES

NamedArrays = dict[str, NDArray[Any] | None]
"""A file's arrays by name. None stands for an array of Python objects, which is not read."""

_HDF5_SIGNATURE = b"\x89HDF\r\n\x1a\n"
_MATLAB_PREAMBLE_BYTES = 512
"""MATLAB 7.3 writes an HDF5 file, with so many bytes of its own in front."""
_SAFETENSORS_START = re.compile(rb'.{4}\0{4}\{\s*"', re.DOTALL)
"""The length of the header, in eight bytes, and the start of that header's JSON."""
_NPY_OF_OBJECTS = re.compile(rb"[^}]*'descr': '\|O")
"""The header of a .npy file whose array holds Python objects."""
_NPY_HEADER_BYTES = 256


def array_kind(path: Path) -> str | None:
    """Return the file's format, such as "npz" or "HDF5", from its content, or None if it is not a file of arrays."""
    with reading_as(str(path), "vectors", zipfile.BadZipFile), path.open("rb") as file:
        start = file.read(_MATLAB_PREAMBLE_BYTES + len(_HDF5_SIGNATURE))
        if start.startswith(ZIP_SIGNATURE):
            members = zipfile.ZipFile(file).namelist()
            return "npz" if all(member.endswith(".npy") for member in members) else None
    if start.startswith(b"\x93NUM"):
        return "npy"
    is_hdf5 = start.startswith(_HDF5_SIGNATURE) or start[_MATLAB_PREAMBLE_BYTES:] == _HDF5_SIGNATURE
    if start.startswith(b"MATLAB"):
        return "MATLAB 7.3" if is_hdf5 else "MATLAB"
    if is_hdf5:
        return "HDF5"
    return "safetensors" if _SAFETENSORS_START.match(start) else None


def read_arrays(path: Path, name: str, kind: str) -> NamedArrays:
    """Return the arrays of a file, given its kind from `array_kind`."""
    # Each of these libraries has many ways to fail on a damaged file.
    with reading_as(name, kind, Exception):
        return _READERS[kind](path, name)


def _import_optional(module: str, name: str) -> ModuleType:
    """Import a library of the `vectors` extra, or say that the file `name` needs it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise InputError(
            f"{name}: this kind of file needs the `vectors` extra.", "Install it with: pip install 'evenmatch[vectors]'"
        ) from error


def _check_size(size: int, name: str) -> None:
    """Refuse a file whose arrays, of `size` bytes in all, are too large to hold in memory."""
    if size > MAX_ARRAY_BYTES:
        raise InputError(
            f"{name}: its arrays are held in memory, and pass the limit of {MAX_ARRAY_BYTES:,} bytes.",
            "Save the vectors with `numpy.save`.",
        )


def _read_npy(path: Path, name: str) -> NamedArrays:
    """Return the one array of a .npy file, under an empty name. It is mapped into memory, so it may be of any size."""
    return {"": map_npy(path, name)}


def _read_npz(path: Path, name: str) -> NamedArrays:
    """Return the arrays of a .npz file, which is a zip archive of .npy files."""
    arrays: NamedArrays = {}
    with zipfile.ZipFile(path) as archive:
        _check_size(sum(member.file_size for member in archive.infolist()), name)
        for member in archive.namelist():
            with archive.open(member) as file:
                holds_objects = _NPY_OF_OBJECTS.match(file.read(_NPY_HEADER_BYTES))
                file.seek(0)
                arrays[member.removesuffix(".npy")] = None if holds_objects else np.lib.format.read_array(file)
    return arrays


def _read_safetensors(path: Path, name: str) -> NamedArrays:
    """Return the numeric tensors of a safetensors file, and any lists of text in its metadata."""
    safetensors = _import_optional("safetensors", name)
    _check_size(path.stat().st_size, name)
    arrays: NamedArrays = {}
    # The library's own NumPy reader has no bfloat16, so the tensors' bytes are converted here.
    for key, tensor in sorted(safetensors.deserialize(path.read_bytes())):
        values = _tensor_values(tensor["data"], tensor["dtype"])
        if values is not None:
            arrays[key] = values.reshape(tensor["shape"])
    # A tensor cannot hold text, so ids are kept in the metadata as JSON.
    with safetensors.safe_open(path, "numpy") as file:
        metadata = file.metadata() or {}
    for key, text in metadata.items():
        if text.startswith('["'):
            arrays[key] = np.array(json.loads(text), str)
    return arrays


def _tensor_values(data: bytes, tensor_type: str) -> NDArray[Any] | None:
    """Return a tensor's bytes as a flat array, given a type such as F32, or None for a type that is not read."""
    if tensor_type == "BF16":  # A bfloat16 is the upper half of a float32.
        bits: NDArray[Any] = np.frombuffer(data, "<u2").astype("<u4") << 16
        return bits.view("<f4")
    plain_type = re.fullmatch(r"(?P<kind>[FIU])(?P<bits>\d+)", tensor_type)
    if plain_type is None:
        return None
    return np.frombuffer(data, f"<{plain_type['kind'].lower()}{int(plain_type['bits']) // 8}")


def _read_matlab(path: Path, name: str) -> NamedArrays:
    """Return the arrays of a MATLAB file from before 7.3. A cell array of single values becomes a plain vector."""
    from scipy.io import loadmat  # Imported here, since it is slow to load and seldom needed.

    arrays: NamedArrays = {}
    for key, array in loadmat(path, appendmat=False).items():
        if not isinstance(array, np.ndarray):
            continue
        if array.dtype == object and all(np.size(cell) == 1 for cell in array.flat):
            arrays[key] = np.array([cell.item() for cell in array.flat])
        else:
            arrays[key] = array
    return arrays


def _read_hdf5(path: Path, name: str, from_matlab: bool = False) -> NamedArrays:
    """Return the datasets of an HDF5 file, by their paths within it. A dataset stored in other files is refused.

    `from_matlab` says that MATLAB 7.3 wrote the file, so that its arrays must be converted from MATLAB's conventions.
    """
    h5py = _import_optional("h5py", name)
    with h5py.File(path, "r") as file:
        keys: list[str] = []
        file.visit(keys.append)
        # MATLAB keeps the contents of its cell arrays under names that start with #.
        datasets = {key: file[key] for key in keys if isinstance(file[key], h5py.Dataset) and not key.startswith("#")}
        for key, dataset in datasets.items():
            if dataset.external or dataset.is_virtual:
                raise InputError(f"{name}: its array {key!r} is stored in other files.", "Save it in this one.")
        _check_size(sum(dataset.nbytes for dataset in datasets.values()), name)

        arrays: NamedArrays = {}
        for key, dataset in datasets.items():
            if from_matlab:
                arrays[key] = _matlab_dataset_as_array(dataset)
            elif h5py.check_string_dtype(dataset.dtype):
                arrays[key] = np.array(dataset.asstr("utf-8")[()], str)
            else:
                arrays[key] = np.asarray(dataset)
        return arrays


def _matlab_dataset_as_array(dataset: Any) -> NDArray[Any]:
    """Return a dataset of a MATLAB 7.3 file as the array that MATLAB shows.

    MATLAB stores an array by columns, text as 16-bit numbers, and each cell of a cell array as a reference.
    """
    array = np.asarray(dataset).T
    matlab_class = dataset.attrs.get("MATLAB_class")
    if matlab_class == b"char":
        return np.array([row.astype("<u2").tobytes().decode("utf-16-le") for row in array])
    if matlab_class == b"cell":
        return np.array([_matlab_dataset_as_array(dataset.file[reference]).flat[0] for reference in array.flat])
    return array


_READERS: dict[str, Callable[[Path, str], NamedArrays]] = {
    "npy": _read_npy,
    "npz": _read_npz,
    "safetensors": _read_safetensors,
    "MATLAB": _read_matlab,
    "MATLAB 7.3": partial(_read_hdf5, from_matlab=True),
    "HDF5": _read_hdf5,
}
