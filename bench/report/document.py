"""The pages of a report as plain text and structure. Each output format escapes and draws them."""

import hashlib
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, fields, is_dataclass, replace
from string import ascii_lowercase
from typing import Protocol

import numpy as np
from matplotlib.figure import Figure

from bench.identity import digest

MISSING = "–"
_LONGEST_NAME = 100


@dataclass(frozen=True)
class Text:
    text: str
    bold: bool = False
    notes: tuple[str, ...] = ()
    """The footnotes' own words. The table letters them."""

    def marks(self, letters: dict[str, str]) -> str:
        return ",".join(sorted(letters[note] for note in self.notes))


@dataclass(frozen=True)
class Column:
    label: str
    group: str = ""
    """A heading that neighbouring columns share, such as a dataset."""
    numeric: bool = True


Row = Sequence[Text | str]


@dataclass(frozen=True)
class Block:
    """Rows that belong together. A heading sets them apart from the others."""

    rows: Sequence[Row]
    heading: str = ""


@dataclass(frozen=True)
class Table:
    name: str
    """Its file is named after this."""
    caption: str
    columns: Sequence[Column]
    blocks: Sequence[Block]
    latex: Mapping[str, str] = field(default_factory=dict)
    """The user's own LaTeX for some of its texts."""
    width: str = ""
    """`column` or `page`, for a table that is to go in a paper as it stands."""

    @property
    def letters(self) -> dict[str, str]:
        """The mark of each footnote, in reading order."""
        texts = [
            text for block in self.blocks for row in block.rows for text in row if isinstance(text, Text)
        ]
        notes = dict.fromkeys(note for text in texts for note in text.notes)
        return {note: ascii_lowercase[index % 26] * (index // 26 + 1) for index, note in enumerate(notes)}


@dataclass(frozen=True)
class Heading:
    level: int
    text: str


@dataclass(frozen=True)
class Prose:
    """A paragraph. Backticks enclose code; everything else is text."""

    text: str


@dataclass(frozen=True)
class Item:
    """A line of a list, after a link if it has one."""

    text: str
    page: str = ""
    heading: str = ""


@dataclass(frozen=True)
class Items:
    items: Sequence[Item]


class Plot(Protocol):
    """A dataclass of what a figure shows."""

    def draw(self) -> Figure: ...


@dataclass(frozen=True)
class Chart:
    name: str
    """Its files are named after this."""
    title: str
    caption: str
    plot: Plot

    @property
    def digest(self) -> str:
        """Changes with what the figure shows, but not with the version of a library."""
        return hashlib.sha256(b"\0".join(_content(self.plot))).hexdigest()[:16]


def letters_of(item: object) -> set[str]:
    """Every character of its texts."""
    if is_dataclass(item):
        item = [getattr(item, each.name) for each in fields(item)]
    if isinstance(item, list | tuple):
        return {letter for each in item for letter in letters_of(each)}
    return set(item) if isinstance(item, str) else set()


def _content(item: object) -> Iterator[bytes]:
    if is_dataclass(item):
        item = [getattr(item, each.name) for each in fields(item)]
    if isinstance(item, np.ndarray | float):
        # Single precision hides the last digit, in which parsers of decimals may differ.
        yield np.asarray(item, dtype="<f4").tobytes()
    elif isinstance(item, list | tuple):
        yield f"{len(item)} items".encode()
        for each in item:
            yield from _content(each)
    else:
        yield str(item).encode()


Part = Heading | Prose | Items | Table | Chart
Pages = dict[str, list[Part]]
"""By file name."""


def titled(level: int, title: str, *parts: Part | None) -> list[Part]:
    """Nothing, not even the heading, if there are no parts."""
    present = [part for part in parts if part]
    return [Heading(level, title), *present] if present else []


def with_file_names(pages: Pages) -> Pages:
    """Makes the name of each table and chart safe on every file system, and never another subject's."""
    subjects = {(type(p), p.name) for parts in pages.values() for p in parts if isinstance(p, Table | Chart)}
    sharing = Counter((kind, _slug(name)) for kind, name in subjects)
    used: Counter[tuple[type, str]] = Counter()

    def named(part: Part) -> Part:
        if not isinstance(part, Table | Chart):
            return part
        kind, name = type(part), _slug(part.name)
        name += f"-{digest(part.name)[:6]}" * (sharing[kind, name] > 1)
        used[kind, name] += 1  # today's results come first, then those of earlier data or protocols
        return replace(part, name=name + "_earlier" * (used[kind, name] - 1))

    return {page: [named(part) for part in parts] for page, parts in pages.items()}


def _slug(name: str) -> str:
    words = re.findall(r"[a-z0-9]+", name.lower())
    if len(slug := "-".join(words)) <= _LONGEST_NAME and re.fullmatch(r"[\w\-(), =.]+", name, re.ASCII):
        return slug
    return f"{slug[:_LONGEST_NAME]}-{digest(name)[:6]}".lstrip("-")
