"""Puts the benchmarks in a data folder, from their host, a mirror or a local zip. Trusts no archive."""

import re
import shutil
import stat
import zipfile
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path, PurePosixPath, PureWindowsPath
from urllib.parse import urlsplit

from rich.filesize import decimal
from rich.progress import Progress

from bench.data import matlab
from bench.data.catalog import (
    BENCHMARKS,
    STANDARD,
    dataset_folders,
    install,
    split_files,
    staging,
    standard_split_files,
)
from bench.data.progress import bars
from bench.data.xlsa17 import feature_files
from bench.errors import InputError, choose
from bench.files import require_file

LARGEST = 16 * 10**9


@dataclass
class _Bar:
    """A progress bar as Pooch wants one, which also stops a download that is too large."""

    progress: Progress
    total: int = 0
    done: int = 0

    def update(self, size: int) -> None:
        self.done += size
        self.progress.update(self.progress.task_ids[0], total=self.total or None, completed=self.done)
        if max(self.total, self.done) > LARGEST:
            raise ValueError(f"it is over {decimal(LARGEST)}, far more than any of the archives")

    def reset(self) -> None:
        self.done = 0

    close = reset


def download(address: str, path: Path) -> None:
    from pooch import HTTPDownloader

    with bars(in_bytes=True) as progress:
        progress.add_task(address.rpartition("/")[2])
        try:
            HTTPDownloader(_Bar(progress), chunk_size=2**16, timeout=60)(address, path, None)
        except (OSError, ValueError) as error:
            raise InputError(
                f"{address}: the download failed ({error}). Try again, "
                "or pass a mirror or a local zip as --from."
            ) from error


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
            shelf = STANDARD if match["archive"] == STANDARD else ""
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
    return "att_splits.mat" in files and (has_features or folder.parent.name == STANDARD)


def _extract(archive: zipfile.ZipFile, source: str, member: zipfile.ZipInfo, path: Path) -> None:
    try:
        with archive.open(member) as packed, path.open("wb") as file:
            shutil.copyfileobj(packed, file, 2**20)
        if path.suffix == ".mat":
            matlab.require_whole(path)
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, InputError) as error:
        cause = str(error).removeprefix(f"{path}: ").rstrip(".")
        raise InputError(f"{source}: cannot unpack {member.filename}: {cause}.") from error


HOST = "https://datasets.d2.mpi-inf.mpg.de/xian/"
_EXPECTED = {
    **{zipped: [name for name in BENCHMARKS if BENCHMARKS[name] == zipped] for zipped in BENCHMARKS.values()},
    STANDARD: [f"{STANDARD}/{name}" for name in ("CUB", "SUN", "AWA2")],
}
"""With these folders present, an archive is not needed."""


def fetch(root: Path, names: list[str], source: str | None = None, overwrite: bool = False) -> Iterator[str]:
    """Yields a line about each archive once it is done. `names` are of archives, or datasets in them."""
    if split_files(root):
        raise InputError(f"{root}: this is one dataset's folder. Pass the folder above it as --data.")
    holders = {**BENCHMARKS, "AWA1": "xlsa17", **{zipped: zipped for zipped in _EXPECTED}}
    asked = [choose("dataset or archive", name.removesuffix(".zip"), holders) for name in names]
    for zipped, location in _locations(source or HOST, [holders[name] for name in asked]).items():
        expected = [name for name in asked if holders[name] == zipped != name]
        if zipped in asked or not expected:
            expected += _EXPECTED.get(zipped, [])
        if expected and not overwrite and all(_is_present(root, PurePosixPath(name)) for name in expected):
            yield f"{zipped}.zip: already in {root}."
        else:
            yield f"{zipped}.zip: {_install(root, location, overwrite)}"


def _is_remote(location: str) -> bool:
    return location.lower().startswith(("http://", "https://"))


def _locations(source: str, wanted: list[str]) -> dict[str, str]:
    """The address or path of each archive to get."""
    if _is_remote(source):
        path = Path(urlsplit(source).path)
        is_one = path.suffix.lower() == ".zip"
    elif (path := Path(source)).exists():
        is_one = not path.is_dir()
    else:
        raise InputError(f"{source}: no such file or folder, and not an http or https address.")
    if is_one:
        return {path.stem: source}
    return {zipped: f"{source.rstrip('/')}/{zipped}.zip" for zipped in wanted or _EXPECTED}


def _target(root: Path, folder: PurePosixPath) -> Path:
    """Where `folder` already is, in any of the layouts that are read, or else where it goes."""
    existing = {name.casefold(): path for name, path in dataset_folders(root).items()}
    dataset = existing.get(folder.name.casefold(), root / folder.name)
    if folder.parent.name != STANDARD:
        return dataset
    splits = standard_split_files(root, dataset)
    return next((path.parent for path in splits.values()), root / STANDARD / dataset.name)


def _is_present(root: Path, folder: PurePosixPath) -> bool:
    target = _target(root, folder)
    return bool(split_files(target) and (folder.parent.name or feature_files(target)))


def _install(root: Path, location: str, overwrite: bool) -> str:
    with staging(root) as scratch:
        if _is_remote(location):
            download(location, path := scratch / "download.zip")
        else:
            require_file(path := Path(location))
        try:
            zipped = zipfile.ZipFile(path)
        except zipfile.BadZipFile as error:
            raise InputError(
                f"{location}: not a whole zip file. Check the address, and get it again."
            ) from error
        with zipped:
            found = contents(zipped, location)
            new = {folder: found[folder] for folder in found if overwrite or not _is_present(root, folder)}
            unpack(zipped, location, new, scratch)
        for folder in new:
            target = _target(root, folder)
            for file in list((scratch / folder).iterdir()):
                if not overwrite and (target / file.name).exists():
                    file.unlink()
            install(scratch / folder, target)
    kept = ", ".join(str(folder) for folder in found if folder not in new)
    return f"put {', '.join(map(str, new)) or 'nothing'} in {root}." + (
        f" Kept your {kept}; --overwrite replaces them." if kept else ""
    )
