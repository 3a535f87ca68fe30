"""Reads NumPy files without unpickling, and checks arrays from any format."""

import zipfile
import zlib
from pathlib import Path

import numpy as np

from bench.data import memory, names
from bench.errors import InputError
from bench.files import require_file


def is_numpy(path: Path) -> bool:
    return path.suffix.lower() in (".npy", ".npz")


def read(path: Path, name: str, dimensions: int) -> np.ndarray:
    """The array in a .npy file. In a .npz file, the one called `name` or the only one of its `dimensions`."""
    found = _load(path, name)
    fitting = [array for array in found.values() if array.ndim == dimensions or len(found) == 1]
    if len(fitting) != 1:
        raise InputError(
            f"{path}: it has the arrays {', '.join(found) or '(none)'}. Call one of them {name}."
        )
    return fitting[0]


def optional(path: Path, name: str) -> np.ndarray | None:
    """The array called `name`, if `path` is a .npz file that has one."""
    if not is_numpy(path) or not zipfile.is_zipfile(path):
        return None
    with zipfile.ZipFile(path) as archive:
        return _load(path, name)[name] if f"{name}.npy" in archive.namelist() else None


def finite_rows(path: Path, name: str, values: np.ndarray, row: str = "row") -> np.ndarray:
    """As contiguous float32. `row` is what the file calls the first axis."""
    if values.ndim != 2 or not values.size or values.dtype.kind not in "fiub":
        raise InputError(
            f"{path}: {name} must be a matrix of numbers, not {values.dtype} of shape {values.shape}."
        )
    with np.errstate(over="ignore"):
        values = np.ascontiguousarray(values, dtype=np.float32)
    if not (finite := np.isfinite(values).all(1)).all():
        raise InputError(f"{path}: {row} {finite.argmin() + 1} of {name} has NaN or infinite values.")
    return values


def strings(path: Path, values: np.ndarray) -> list[str]:
    """A vector of names or numbers, as text."""
    if values.size != max(values.shape, default=0):
        raise InputError(f"{path}: labels must be one name or number a row, but has shape {values.shape}.")
    try:
        return [names.tidy(value) for value in values.ravel().astype(str)]
    except UnicodeDecodeError as error:
        raise InputError(f"{path}: the labels are bytes. Save them as text, with dtype=str.") from error


def _load(path: Path, name: str) -> dict[str, np.ndarray]:
    require_file(path)
    try:
        with path.open("rb") as file:
            memory.require(path, "its arrays", 2 * _unpacked_size(path))
            loaded = np.load(file, allow_pickle=False)
            if isinstance(loaded, np.ndarray):
                return {name: loaded}
            return {key: np.asarray(loaded[key]) for key in ([name] if name in loaded else loaded)}
    except InputError:
        raise
    except (ValueError, EOFError, MemoryError, zipfile.BadZipFile, zlib.error) as error:
        if "Object arrays" in str(error):
            raise InputError(
                f"{path}: it holds Python objects, which are unsafe to load. Save with dtype=float or str."
            ) from error
        raise InputError(f"{path}: not a whole NumPy file. Save it again with numpy.save.") from error


def _unpacked_size(path: Path) -> int:
    if not zipfile.is_zipfile(path):
        return path.stat().st_size
    with zipfile.ZipFile(path) as archive:
        return sum(member.file_size for member in archive.infolist())
