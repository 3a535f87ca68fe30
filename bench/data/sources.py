"""Opens the files that users name, and says why one cannot be read."""

from collections.abc import Iterator
from pathlib import Path

from bench.errors import InputError

_LFS_POINTER = b"version https://git-lfs"


def require_file(path: Path) -> None:
    if not path.is_file():
        raise InputError(
            f"{path}: {'a folder, where a file is needed' if path.is_dir() else 'no such file'}."
        )
    with path.open("rb") as file:
        if file.read(len(_LFS_POINTER)) == _LFS_POINTER:
            raise InputError(
                f"{path}: a Git LFS pointer, not the data. Run `git lfs pull` in its repository."
            )


def lines(path: Path) -> Iterator[str]:
    require_file(path)
    try:
        with path.open(encoding="utf-8-sig") as file:
            yield from file
    except UnicodeDecodeError as error:
        raise InputError(f'{path}: not UTF-8 text. In a spreadsheet, save it as "CSV UTF-8".') from error


def listed(path: Path) -> list[str]:
    """The lines that are not blank."""
    return [line.strip() for line in lines(path) if line.strip()]
