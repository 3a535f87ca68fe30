"""The pages of a report as plain text and structure, with no markup."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

from bench.report.plots import Chart
from bench.report.table import Table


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


Part = Heading | Prose | Items | Table | Chart
Pages = dict[str, list[Part]]
"""By file name."""


def titled(level: int, title: str, *parts: Part | None) -> list[Part]:
    """Nothing, not even the heading, if there are no parts."""
    present = [part for part in parts if part]
    return [Heading(level, title), *present] if present else []


def with_file_names(pages: Pages) -> Pages:
    """Makes the name of each table and chart safe on every file system, and unique."""
    used: Counter[tuple[type, str]] = Counter()

    def named(part: Part) -> Part:
        if not isinstance(part, Table | Chart):
            return part
        name = "-".join(re.findall(r"[a-z0-9]+", part.name.lower()))[:100] or "untitled"
        used[type(part), name] += 1
        count = used[type(part), name]
        return replace(part, name=name if count == 1 else f"{name}_{count}")

    return {page: [named(part) for part in parts] for page, parts in pages.items()}
