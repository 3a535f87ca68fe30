"""Reads and writes MATLAB files. Version 7.3, which is HDF5, is read through pymatreader."""

import math
import struct
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from types import ModuleType

import numpy as np
import scipy.io
import scipy.sparse
from scipy.io.matlab import MatlabOpaque, matfile_version

from bench import limits
from bench.data import memory
from bench.errors import InputError
from bench.files import atomic_file, require_file

Variables = dict[str, np.ndarray]
Contents = Mapping[str, np.ndarray | list[str]]
Listing = dict[str, tuple[tuple[int, ...], str]]
"""Each variable's shape and MATLAB class."""
LARGEST_VARIABLE = 2**32 - 2**10
"""In bytes: the format that SciPy writes stores sizes in 32 bits."""
_HEADER = 128
_TAGGED, _HDF5 = 1, 2  # SciPy's numbers for versions 5 to 7, and 7.3


def read(path: Path, required: Sequence[str], optional: Sequence[str] = ()) -> Variables:
    listed, wanted = _listing(path), [*required, *optional]
    for name in (name for name in wanted if name in listed):
        shape, kind = listed[name]
        limits.require_shape(path, shape)
        # The stored values, their float32 copy and the mask of the finite ones.
        needed = math.prod(shape) * ((8 if kind in ("double", "sparse") else 4) + 4 + 1)
        memory.require(path, f"{name} ({' × '.join(f'{size:,}' for size in shape)})", needed)
    require_whole(path)
    found = _load(path, [name for name in wanted if name in listed or not listed], listed)
    if missing := [name for name in required if name not in found]:
        hint = (
            ""
            if listed
            else " MATLAB's strings and tables cannot be read: save them with cellstr or table2array."
        )
        raise InputError(
            f"{path}: no variable {missing[0]}. It has: {', '.join(shapes(path)) or 'none'}.{hint}"
        )
    return found


def shapes(path: Path) -> dict[str, tuple[int, ...]]:
    """Of each variable that can be read."""
    listed = {name: shape for name, (shape, _) in _listing(path).items()}
    return listed or {name: values.shape for name, values in _load(path, None, {}).items()}


def _load(path: Path, wanted: list[str] | None, listed: Listing) -> Variables:
    if wanted == []:
        return {}
    with _damage_named(path):
        if _version(path) == _HDF5:
            loaded = _pymatreader(path).read_mat(path, variable_names=wanted)
        else:
            loaded = scipy.io.loadmat(str(path), variable_names=wanted, spmatrix=False)
    found = {
        name: np.asarray(values.toarray() if scipy.sparse.issparse(values) else values)
        for name, values in loaded.items()
        if not name.startswith("__") and not isinstance(values, MatlabOpaque)
    }
    return {
        name: _unsqueezed(each, listed[name][0]) if name in listed else each for name, each in found.items()
    }


def require_whole(path: Path) -> None:
    """SciPy does not notice that a variable which it skips is cut short. HDF5 checks its own length."""
    require_file(path)
    size, end = path.stat().st_size, _HEADER
    with _damage_named(path), path.open("rb") as file:
        if _version(path) != _TAGGED:
            return
        order = "<" if file.read(_HEADER).endswith(b"IM") else ">"
        while end < size:
            file.seek(end)
            end += 8 + struct.unpack(f"{order}II", file.read(8))[1]
        if end > size:
            raise EOFError(f"it ends after {size:,} of at least {end:,} bytes")


def strings(values: np.ndarray) -> list[str]:
    """A cell array of names, or a matrix of characters."""
    return ["".join(map(str, np.ravel(value))).strip() for value in values.ravel()]


def write(path: Path, contents: Contents) -> None:
    """Vectors become columns and lists become cell arrays, as in the benchmark's own files."""
    values = {
        name: np.array(value, dtype=object) if isinstance(value, list) else value
        for name, value in contents.items()
    }
    with atomic_file(path) as scratch, scratch.open("wb") as file:
        scipy.io.savemat(file, values, oned_as="column")


def _listing(path: Path) -> Listing:
    """Without reading any values. Empty if the file has a MATLAB string or table, which SciPy cannot list."""
    require_file(path)
    with _damage_named(path), suppress(TypeError):
        reader = _pymatreader(path) if _version(path) == _HDF5 else scipy.io
        return {name: (shape, kind) for name, shape, kind in reader.whosmat(str(path))}
    return {}


def _version(path: Path) -> int:
    with path.open("rb") as file:
        return matfile_version(file)[0]


def _pymatreader(path: Path) -> ModuleType:
    try:
        import pymatreader
    except ImportError as error:
        raise InputError(
            f"{path}: a MATLAB v7.3 file needs pymatreader. Run `pip install 'zslbench[matlab]'`, "
            "or save the file with -v7."
        ) from error
    return pymatreader


def _unsqueezed(values: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    return values.reshape(shape) if values.size == math.prod(shape) else values


@contextmanager
def _damage_named(path: Path) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except MemoryError as error:
        raise InputError(f"{path}: too large for the free memory. Use a larger machine.") from error
    except Exception as error:  # SciPy and h5py raise half a dozen types for damaged files
        raise InputError(
            f"{path}: not a whole MATLAB file: truncated or damaged ({error}). Download or save it again."
        ) from error
