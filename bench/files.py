"""Opens the files that users name, and writes ours whole or not at all."""

import gzip
import os
import re
import uuid
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO

from bench.errors import InputError


def _scratch(path: Path) -> Path:
    # Hidden, so that no reader lists it, and unique, so that concurrent writers never share it.
    path.parent.mkdir(parents=True, exist_ok=True)
    return path.with_name(f".{uuid.uuid4().hex}.partial")


@contextmanager
def atomic_file(path: Path) -> Iterator[Path]:
    """Yield a path to write, which replaces `path` once it is whole and on disk."""
    scratch = _scratch(path)
    try:
        yield scratch
        with scratch.open("rb+") as file:
            os.fsync(file.fileno())
        scratch.replace(path)
    finally:
        scratch.unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    with atomic_file(path) as scratch:
        scratch.write_text(text, encoding="utf-8", newline="\n")


_FORMULA = re.compile(r"'*(?![-+][\d.]+(e[-+]?\d+)?$)[-+=@\t\r]")


def inert(value: object) -> object:
    """For a CSV: a quote before text that a spreadsheet would run as a formula."""
    return f"'{value}" if isinstance(value, str) and _FORMULA.match(value) else value


def as_typed(text: str) -> str:
    """Undoes `inert`."""
    return text[1:] if text.startswith("'") and _FORMULA.match(text) else text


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


@contextmanager
def open_text(path: Path) -> Iterator[TextIO]:
    require_file(path)
    try:
        with (gzip.open if path.suffix.lower() == ".gz" else open)(path, "rt", encoding="utf-8-sig") as file:
            yield file
    except UnicodeDecodeError as error:
        raise InputError(f'{path}: not UTF-8 text. If it is a table, save it as "CSV UTF-8".') from error
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise InputError(f"{path}: not a whole gzip file ({error}).") from error


def lines(path: Path) -> Iterator[str]:
    with open_text(path) as file:
        yield from file


def listed(path: Path) -> list[str]:
    """The lines that are not blank."""
    return [line.strip() for line in lines(path) if line.strip()]
