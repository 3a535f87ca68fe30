"""Puts the benchmarks in a data folder, from their host, a mirror or a local zip."""

import zipfile
from collections.abc import Iterator
from pathlib import Path, PurePosixPath
from urllib.parse import urlsplit

from bench.data import archive, layout
from bench.data.catalog import BENCHMARKS
from bench.data.download import download
from bench.data.sources import require_file
from bench.errors import InputError, choose

HOST = "https://datasets.d2.mpi-inf.mpg.de/xian/"
_EXPECTED = {
    **{zipped: [name for name in BENCHMARKS if BENCHMARKS[name] == zipped] for zipped in BENCHMARKS.values()},
    layout.STANDARD: [f"{layout.STANDARD}/{name}" for name in ("CUB", "SUN", "AWA2")],
}
"""With these folders present, an archive is not needed."""


def fetch(root: Path, names: list[str], source: str | None = None, overwrite: bool = False) -> Iterator[str]:
    """Yields a line about each archive once it is done. `names` are of archives, or datasets in them."""
    if layout.split_files(root):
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
    existing = {name.casefold(): path for name, path in layout.dataset_folders(root).items()}
    dataset = existing.get(folder.name.casefold(), root / folder.name)
    if folder.parent.name != layout.STANDARD:
        return dataset
    splits = layout.standard_split_files(root, dataset)
    return next((path.parent for path in splits.values()), root / layout.STANDARD / dataset.name)


def _is_present(root: Path, folder: PurePosixPath) -> bool:
    target = _target(root, folder)
    return bool(layout.split_files(target) and (folder.parent.name or layout.feature_files(target)))


def _install(root: Path, location: str, overwrite: bool) -> str:
    with layout.staging(root) as scratch:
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
            found = archive.contents(zipped, location)
            new = {folder: found[folder] for folder in found if overwrite or not _is_present(root, folder)}
            archive.unpack(zipped, location, new, scratch)
        for folder in new:
            target = _target(root, folder)
            for file in list((scratch / folder).iterdir()):
                if not overwrite and (target / file.name).exists():
                    file.unlink()
            layout.install(scratch / folder, target)
    kept = ", ".join(str(folder) for folder in found if folder not in new)
    return f"put {', '.join(map(str, new)) or 'nothing'} in {root}." + (
        f" Kept your {kept}; --overwrite replaces them." if kept else ""
    )
