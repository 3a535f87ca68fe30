"""Reads NumPy, MATLAB and HDF5 files without unpickling, and checks arrays from any format."""

import math
import zipfile
import zlib
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from bench import limits
from bench.data import matlab, memory, names
from bench.errors import InputError
from bench.files import require_file

_NUMPY, HDF5 = (".npy", ".npz"), (".h5", ".hdf5", ".hdf", ".he5")
ROW_IDS = ("image_files", "filenames", "files", "paths", "image_ids", "ids", "id")
_PICKLE = "a pickle, which can run code and is never loaded. If you trust it, load it and use numpy.save"
_UNREAD = {
    **dict.fromkeys((".pkl", ".pickle", ".p", ".joblib"), _PICKLE),
    **dict.fromkeys((".pt", ".pth"), f"a PyTorch file, and so {_PICKLE}"),
    **dict.fromkeys((".xlsx", ".xls", ".ods"), 'a spreadsheet, which is not read. Save it as "CSV UTF-8"'),
    **dict.fromkeys((".rds", ".rda", ".rdata"), "an R data file, which is not read. Save it with write.csv"),
    **dict.fromkeys(
        (".zip", ".tar", ".tgz", ".7z", ".bz2", ".xz"), "an archive, which is not read. Unpack it"
    ),
    **{
        f".{name.lower()}": f"in the {name} format, which is not read. Save it as CSV, or with numpy.save"
        for name in ("Parquet", "Feather", "Arrow", "JSON", "JSONL", "ARFF", "safetensors", "T7")
    },
}


def split(source: Path) -> tuple[Path, str]:
    """A file and, if it is given as FILE:NAME, the name of an array in it."""
    file, _, name = str(source).rpartition(":")
    return (Path(file), name) if file and not source.exists() and Path(file).is_file() else (source, "")


def holds_arrays(source: Path) -> bool:
    """Otherwise it is text. A format that is neither is refused."""
    path, _ = split(source)
    require_file(path)
    suffix = Path(path.name.lower().removesuffix(".gz")).suffix
    is_arrays = suffix in (*_NUMPY, *HDF5, ".mat")
    if cause := _UNREAD.get(".zip" if is_arrays and suffix != path.suffix.lower() else suffix):
        raise InputError(f"{path}: it is {cause}.")
    return is_arrays


def read(source: Path, usual: Sequence[str], dimensions: int) -> np.ndarray:
    """The array that `source` names; else one with a `usual` name; else the only matrix, or vector."""
    path, name = split(source)
    shapes = _shapes(path)
    if {"format", "shape", "data"} <= shapes.keys():
        raise InputError(
            f"{path}: it is a sparse matrix, which is not read. Save its toarray() with numpy.save."
        )
    fitting = [key for key, shape in shapes.items() if sum(size > 1 for size in shape) == dimensions]
    named = [key for wanted in ([name] if name else usual) for key in shapes if key.lower() == wanted.lower()]
    chosen = named[:1] or ([] if name else fitting if len(shapes) > 1 else list(shapes))
    if len(chosen) != 1:
        raise InputError(
            f"{path}: it has the arrays {names.some(list(shapes), 12) or '(none)'}. "
            f"Name the one that holds the {usual[0]}, as in {path}:{next(iter([*fitting, *shapes]), 'NAME')}."
        )
    return _load(path, chosen[0], shapes[chosen[0]])


def optional(source: Path, name: str) -> list[str]:
    """The vector of that name in the file, as text, if it has one."""
    path, _ = split(source)
    shapes = _shapes(path) if holds_arrays(path) else {}
    return strings(path, _load(path, name, shapes[name]), name) if name in shapes else []


def row_ids(source: Path, sizes: Collection[int]) -> dict[str, list[str]]:
    """The vectors beside a matrix that identify its rows."""
    found = {name: cells for name in ROW_IDS if (cells := optional(source, name))}
    for name in (name for name in found if len(found[name]) not in sizes):
        raise InputError(
            f"{source}: {name} has {len(found[name]):,} entries, and must have one for each row."
        )
    return found


def finite_rows(path: Path, name: str, values: np.ndarray, row: str = "row") -> np.ndarray:
    """As contiguous float32. `row` is what the file calls the first axis."""
    if values.dtype.names:
        raise InputError(
            f"{path}: {name} is a struct of {', '.join(values.dtype.names)}. Save its matrix alone."
        )
    if values.ndim != 2 or not values.size or values.dtype.kind not in "fiub":
        raise InputError(
            f"{path}: {name} must be a matrix of numbers, not {values.dtype} of shape {values.shape}."
            + " Flatten each row." * (values.ndim > 2)
        )
    with np.errstate(over="ignore"):
        values = np.ascontiguousarray(values, dtype=np.float32)
    if not (finite := np.isfinite(values).all(1)).all():
        raise InputError(f"{path}: {row} {finite.argmin() + 1} of {name} has NaN or infinite values.")
    return values


def strings(path: Path, values: np.ndarray, name: str = "labels") -> list[str]:
    """A vector of names or numbers, as text."""
    if values.size != max(values.shape, default=0):
        raise InputError(f"{path}: {name} must be one name or number a row, but has shape {values.shape}.")
    if values.dtype.kind == "S":
        values = np.strings.decode(values, "utf-8", "replace")
    texts = matlab.strings(values) if values.dtype == object else values.ravel().astype(str)
    return [names.tidy(text) for text in texts]


def _shapes(path: Path) -> dict[str, tuple[int, ...]]:
    """By each array's name, from the file's headers alone. A .npy file's one array has no name."""
    if path.suffix.lower() == ".mat":
        return matlab.shapes(path)
    if path.suffix.lower() in HDF5:
        with _hdf5(path) as file:
            file.visit((keys := list[str]()).append)
            return {key: file[key].shape or () for key in keys if hasattr(file[key], "shape")}
    with _numpy_damage(path):
        if not zipfile.is_zipfile(path):
            with path.open("rb") as file:
                return {"": _header_shape(file)}
        with zipfile.ZipFile(path) as archive:
            return {
                name.removesuffix(".npy"): _header_shape(archive.open(name)) for name in archive.namelist()
            }


def _header_shape(file: Any) -> tuple[int, ...]:
    major, _ = np.lib.format.read_magic(file)
    return (np.lib.format.read_array_header_1_0 if major == 1 else np.lib.format.read_array_header_2_0)(file)[
        0
    ]


def _load(path: Path, name: str, shape: tuple[int, ...]) -> np.ndarray:
    if path.suffix.lower() == ".mat":
        return matlab.read(path, [name])[name]
    limits.require_shape(path, shape)
    memory.require(path, name or "its array", 9 * math.prod(shape))
    if path.suffix.lower() in HDF5:
        with _hdf5(path) as file:
            values = np.asarray(file[name][()])
            return values.astype("S") if values.dtype == object else values
    with _numpy_damage(path), path.open("rb") as file:
        loaded = np.load(file, allow_pickle=False)
        return loaded[name] if name else loaded


@contextmanager
def _hdf5(path: Path) -> Iterator[Any]:
    try:
        import h5py

        with h5py.File(path) as file:
            yield file
    except ImportError as error:
        raise InputError(f"{path}: an HDF5 file needs h5py. Run `pip install 'zslbench[matlab]'`.") from error
    except (OSError, KeyError, RuntimeError, ValueError) as error:
        raise InputError(f"{path}: not a whole HDF5 file ({error}).") from error


@contextmanager
def _numpy_damage(path: Path) -> Iterator[None]:
    try:
        yield
    except (ValueError, EOFError, MemoryError, zipfile.BadZipFile, zlib.error) as error:
        if "Object arrays" in str(error):
            raise InputError(
                f"{path}: it holds Python objects, which are unsafe to load. Save with dtype=float or str."
            ) from error
        raise InputError(f"{path}: not a whole NumPy file. Save it again with numpy.save.") from error
