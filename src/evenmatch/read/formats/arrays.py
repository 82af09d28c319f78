"""Files of named arrays. None is ever unpickled."""

import importlib
import json
import re
import zipfile
from collections.abc import Callable
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np
from numpy.typing import NDArray

from evenmatch.errors import InputError
from evenmatch.read.formats.columnar import map_npy
from evenmatch.read.formats.container import damaged
from evenmatch.read.limits import MAX_ARRAY_BYTES

Arrays = dict[str, NDArray[Any] | None]
"""None stands for an array of Python objects."""
_HDF5 = b"\x89HDF\r\n\x1a\n"
_SAFETENSORS_TYPES = {"F": "f", "I": "i", "U": "u"}


def array_kind(path: Path) -> str | None:
    """A key of `READERS`, by the file's content."""
    with damaged(str(path), "vectors", zipfile.BadZipFile), path.open("rb") as file:
        start = file.read(520)
        if start.startswith(b"PK\x03\x04"):
            return "npz" if all(name.endswith(".npy") for name in zipfile.ZipFile(file).namelist()) else None
    if start.startswith(b"\x93NUM"):
        return "npy"
    if _HDF5 in (start[:8], start[512:]):
        return "MATLAB 7.3" if start.startswith(b"MATLAB") else "HDF5"
    if start.startswith(b"MATLAB"):
        return "MATLAB"
    return "safetensors" if re.match(rb'.{4}\0{4}\{\s*"', start, re.DOTALL) else None


def read_arrays(path: Path, name: str, kind: str) -> Arrays:
    # Each of these libraries has many ways to fail on a damaged file.
    with damaged(name, kind, Exception):
        return READERS[kind](path, name)


def _extra(module: str, name: str) -> ModuleType:
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise InputError(
            f"{name}: this kind of file needs the `vectors` extra. Install it with: pip install 'evenmatch[vectors]'"
        ) from error


def _check_size(size: int, name: str) -> None:
    if size > MAX_ARRAY_BYTES:
        raise InputError(
            f"{name}: its arrays are held in memory, and pass the limit of {MAX_ARRAY_BYTES:,} bytes. Save the "
            "vectors with `numpy.save`."
        )


def _npz(path: Path, name: str) -> Arrays:
    arrays: Arrays = {}
    with zipfile.ZipFile(path) as archive:
        _check_size(sum(member.file_size for member in archive.infolist()), name)
        for member in archive.namelist():
            with archive.open(member) as file:
                objects = re.match(rb"[^}]*'descr': '\|O", file.read(256))
                file.seek(0)
                arrays[member.removesuffix(".npy")] = None if objects else np.lib.format.read_array(file)
    return arrays


def _safetensors(path: Path, name: str) -> Arrays:
    library = _extra("safetensors", name)
    _check_size(path.stat().st_size, name)
    arrays: Arrays = {}
    # Its NumPy reader has no bfloat16, which is the upper half of a float32.
    for key, tensor in sorted(library.deserialize(path.read_bytes())):
        if tensor["dtype"] == "BF16":
            arrays[key] = (
                (np.frombuffer(tensor["data"], "<u2").astype("<u4") << 16).view("<f4").reshape(tensor["shape"])
            )
        elif plain := re.fullmatch(r"([FIU])(\d+)", tensor["dtype"]):
            dtype = f"<{_SAFETENSORS_TYPES[plain[1]]}{int(plain[2]) // 8}"
            arrays[key] = np.frombuffer(tensor["data"], dtype).reshape(tensor["shape"])
    # A tensor cannot hold text, so ids are kept in the metadata as JSON.
    with library.safe_open(path, "numpy") as file:
        lists = {key: text for key, text in (file.metadata() or {}).items() if text.startswith('["')}
    return arrays | {key: np.array(json.loads(text), str) for key, text in lists.items()}


def _matlab(path: Path, name: str) -> Arrays:
    from scipy.io import loadmat

    arrays: Arrays = {}
    for key, array in loadmat(path, appendmat=False).items():
        if isinstance(array, np.ndarray):
            cells = array.dtype == object and all(np.size(cell) == 1 for cell in array.flat)
            arrays[key] = np.array([cell.item() for cell in array.flat]) if cells else array
    return arrays


def _hdf5(path: Path, name: str, matlab: bool = False) -> Arrays:
    h5py = _extra("h5py", name)
    with h5py.File(path, "r") as file:
        keys: list[str] = []
        file.visit(keys.append)
        found = {key: file[key] for key in keys if isinstance(file[key], h5py.Dataset) and not key.startswith("#")}
        if outside := [key for key, dataset in found.items() if dataset.external or dataset.is_virtual]:
            raise InputError(f"{name}: its array {outside[0]!r} is stored in other files. Save it in this one.")
        _check_size(sum(dataset.nbytes for dataset in found.values()), name)
        if matlab:
            return {key: _from_matlab(dataset) for key, dataset in found.items()}
        return {
            key: np.array(dataset.asstr("utf-8")[()], str)
            if h5py.check_string_dtype(dataset.dtype)
            else np.asarray(dataset)
            for key, dataset in found.items()
        }


def _from_matlab(dataset: Any) -> NDArray[Any]:
    """MATLAB stores an array by columns, text as 16-bit numbers, and each cell as a reference."""
    array = np.asarray(dataset).T
    kind = dataset.attrs.get("MATLAB_class")
    if kind == b"char":
        return np.array([row.astype("<u2").tobytes().decode("utf-16-le") for row in array])
    return np.array([_from_matlab(dataset.file[cell]).flat[0] for cell in array.flat]) if kind == b"cell" else array


READERS: dict[str, Callable[[Path, str], Arrays]] = {
    "npy": lambda path, name: {"": map_npy(path, name)},
    "npz": _npz,
    "safetensors": _safetensors,
    "MATLAB": _matlab,
    "MATLAB 7.3": lambda path, name: _hdf5(path, name, matlab=True),
    "HDF5": _hdf5,
}
