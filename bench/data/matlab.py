"""Reads and writes MATLAB files. Version 7.3, which is HDF5, is read through pymatreader."""

import math
import struct
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from types import ModuleType

import numpy as np
import scipy.io
from scipy.io.matlab import matfile_version

from bench.data import memory
from bench.errors import InputError
from bench.files import atomic_file, require_file

Variables = dict[str, np.ndarray]
Contents = Mapping[str, np.ndarray | list[str]]
LARGEST_VARIABLE = 2**32 - 2**10
"""In bytes: the format that SciPy writes stores sizes in 32 bits."""
_HEADER = 128
_TAGGED, _HDF5 = 1, 2  # SciPy's numbers for versions 5 to 7, and 7.3


def read(path: Path, required: Sequence[str], optional: Sequence[str] = ()) -> Variables:
    present = _variables(path)
    wanted = [name for name in (*required, *optional) if name in present]
    for name in wanted:
        shape, kind = present[name]
        # The stored values, their float32 copy and the mask of the finite ones.
        needed = math.prod(shape) * ((8 if kind == "double" else 4) + 4 + 1)
        memory.require(path, f"{name} ({' × '.join(f'{size:,}' for size in shape)})", needed)
    require_whole(path)
    if missing := [name for name in required if name not in present]:
        raise InputError(f"{path}: no variable {missing[0]}. It has: {', '.join(present) or 'none'}.")
    if not wanted:
        return {}
    with _damage_named(path):
        if _version(path) != _HDF5:
            loaded = scipy.io.loadmat(str(path), variable_names=wanted)
            return {name: np.asarray(loaded[name]) for name in wanted}
        loaded = _pymatreader(path).read_mat(path, variable_names=wanted)
        return {name: _unsqueezed(np.asarray(loaded[name]), present[name][0]) for name in wanted}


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


def _variables(path: Path) -> dict[str, tuple[tuple[int, ...], str]]:
    """Each variable's shape and MATLAB class, without reading its values."""
    require_file(path)
    with _damage_named(path):
        reader = _pymatreader(path) if _version(path) == _HDF5 else scipy.io
        return {name: (shape, kind) for name, shape, kind in reader.whosmat(str(path))}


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
