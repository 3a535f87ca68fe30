"""Unpacks the datasets in a benchmark archive, trusting nothing in it."""

import re
import shutil
import stat
import zipfile
import zlib
from pathlib import Path, PurePosixPath, PureWindowsPath

from rich.filesize import decimal

from bench.data import layout, matlab
from bench.data.progress import bars
from bench.errors import InputError

# Destinations are built from these groups alone, so no member can name a place outside the data folder.
_MEMBER = re.compile(
    r"(?:.*/)?(?P<archive>xlsa17|cvpr18xian|standard_split)(?:/data)?"
    r"/(?P<dataset>\w[\w-]*)/(?P<file>\w[\w.-]*\.(?:mat|txt))"
)
_LARGEST = 32 * 10**9
_LARGEST_RATIO = 100  # features shrink to a third at best
_SMALL = 10**7

Contents = dict[PurePosixPath, dict[str, zipfile.ZipInfo]]
"""For each folder of a data folder, its files' members."""


def contents(archive: zipfile.ZipFile, source: str) -> Contents:
    found: Contents = {}
    for member in archive.infolist():
        path = PureWindowsPath(member.filename)  # takes either slash, and knows drives
        if path.anchor or ".." in path.parts or stat.S_ISLNK(member.external_attr >> 16):
            raise InputError(f"{source}: refused, since {member.filename!r} is a link or leaves the folder.")
        match = _MEMBER.fullmatch(path.as_posix())
        # The flowers' archive is no source for xlsa17's datasets, should it hold files for them.
        if match and (match["archive"] != "cvpr18xian" or match["dataset"] == "FLO"):
            shelf = layout.STANDARD if match["archive"] == layout.STANDARD else ""
            found.setdefault(PurePosixPath(shelf, match["dataset"]), {})[match["file"]] = member
    # ImageNet's folder has a split and no features.
    found = {folder: files for folder, files in found.items() if _is_whole(folder, list(files))}
    if not found:
        raise InputError(
            f"{source}: no dataset in it. Expected xlsa17/data/NAME/, cvpr18xian/data/FLO/ or "
            "standard_split/NAME/, with att_splits.mat and, in the first two, res101.mat."
        )
    return found


def unpack(archive: zipfile.ZipFile, source: str, chosen: Contents, scratch: Path) -> None:
    size = sum(member.file_size for files in chosen.values() for member in files.values())
    packed = Path(str(archive.filename)).stat().st_size
    # zipfile stops at a member's declared size, so these sizes bound what is written.
    if size > min(_LARGEST, max(_SMALL, _LARGEST_RATIO * packed)):
        raise InputError(f"{source}: refused, since its {decimal(packed)} would unpack to {decimal(size)}.")
    if size > (free := shutil.disk_usage(scratch).free):
        raise InputError(f"{scratch.parent}: unpacking needs {decimal(size)}, and {decimal(free)} is free.")
    with bars(in_bytes=True) as progress:
        task = progress.add_task("unpacking", total=size)
        for folder, files in chosen.items():
            (scratch / folder).mkdir(parents=True)
            for name, member in files.items():
                _extract(archive, source, member, scratch / folder / name)
                progress.advance(task, member.file_size)


def _is_whole(folder: PurePosixPath, files: list[str]) -> bool:
    has_features = any(name.endswith(".mat") and "_splits" not in name for name in files)
    return "att_splits.mat" in files and (has_features or folder.parent.name == layout.STANDARD)


def _extract(archive: zipfile.ZipFile, source: str, member: zipfile.ZipInfo, path: Path) -> None:
    try:
        with archive.open(member) as packed, path.open("wb") as file:
            shutil.copyfileobj(packed, file, 2**20)
        if path.suffix == ".mat":
            matlab.require_whole(path)
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, InputError) as error:
        cause = str(error).removeprefix(f"{path}: ").rstrip(".")
        raise InputError(f"{source}: cannot unpack {member.filename}: {cause}.") from error
