"""A user's matrix, from any format, with its columns of text set apart."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from bench import limits
from bench.data import arrays, memory, names
from bench.data.sheet import Sheet, is_fraction, is_number, may_be_header
from bench.errors import InputError, choose

INDEX = "Unnamed: 0"
"""What pandas calls a first column that has no heading."""
type Columns = dict[str, list[str]]
"""Cells as text, by the column's name."""


@dataclass
class Table:
    path: Path
    values: np.ndarray
    """Finite float32."""
    columns: list[str]
    """Each one's heading or, without one, "column N"."""
    texts: Columns = field(default_factory=dict)
    headed: bool = False
    doubtful: bool = False
    """Whether the first row of values may be a header."""
    exact: Columns = field(default_factory=dict)
    """Columns of values that may be ids, which float32 would round."""
    order: list[str] = field(default_factory=list)
    """Every column of the file."""
    ids: Columns = field(default_factory=dict)
    """Of the rows, from their labels' file."""

    @property
    def headings(self) -> list[str]:
        """Those of the values, if they say more than their order."""
        named = self.headed and not any(map(is_unnamed, self.columns)) and not counts_rows(self.columns)
        return self.columns if named else []

    def cells(self, place: int) -> list[str]:
        return self.exact.get(self.columns[place]) or list(map(names.key, self.values[:, place].astype(str)))

    def whole(self, place: int) -> np.ndarray:
        column = self.exact.get(self.columns[place], self.values[:, place])
        return np.array(column, dtype=float)

    def set_apart(self, places: Sequence[int]) -> None:
        """These columns hold no values after all."""
        if len(places):
            self.texts = self.texts | {self.columns[at]: self.cells(at) for at in places}
            self.columns = [name for at, name in enumerate(self.columns) if at not in places]
            self.values = np.delete(self.values, places, axis=1)

    def drop_header(self) -> None:
        self.values, self.doubtful = self.values[1:], False
        self.texts, self.exact = ({name: own[name][1:] for name in own} for own in (self.texts, self.exact))

    def doubt(self) -> InputError:
        start = ", ".join(f"{value:g}" for value in self.values[0, :4])
        return InputError(
            f"{self.path}: cannot tell whether its first line ({start}, ...) is a header or a row of values. "
            "Give it a header of words, in place of that line or above it."
        )

    def whole_columns(self) -> list[int]:
        first = np.flatnonzero((self.values[:64] % 1 == 0).all(0))
        return [int(at) for at in first if not (self.values[:, at] % 1).any()]


def read(source: Path, usual: Sequence[str], is_text: Callable[[str, int, list[str]], bool]) -> Table:
    """`usual` are the names that such an array goes by.

    `is_text` says which columns of numbers are not values, from their heading, place and first cells.
    """
    if arrays.holds_arrays(source):
        values = arrays.read(source, usual, dimensions=2)
        values = (
            values.reshape(values.shape[:2]) if set(values.shape[2:]) == {1} else values
        )  # as pooling leaves it
        columns = numbered((values := arrays.finite_rows(source, usual[0], values)).shape[1])
        return Table(source, values, columns, order=columns)
    memory.require(source, "the table", source.stat().st_size)
    header, top = (sheet := Sheet(source)).top()
    width = len(header) or max(len(row.cells) for row in top[: 1 + len(top) // 2])
    limits.require(source, "values in a row", width - 8)  # but for a few columns of ids
    if any(re.fullmatch(r"\d+:[-\d.]+", cell) for cell in top[-1].cells[1:3]) and not header:
        raise InputError(f"{source}: it is in the LIBSVM format, which is not read. Save it with numpy.save.")
    columns, numeric, text, wordy = column_names(header, width), [], [], []
    for at in range(width):
        cells, heading = ["".join(row.cells[at : at + 1]) for row in top], "".join(header[at : at + 1])
        if header and not heading and at == 0 and any(map(is_fraction, cells)):
            raise sheet.error(top[0].line, "the first column has values but no heading. Give it one.")
        if is_text(columns[at], at, cells):
            text.append(at)
        elif not any(map(is_number, cells)) or len({x for x in cells if not is_number(x)}) > max(
            2, len(cells) / 2
        ):
            text.append(at)
            wordy.append(columns[at])
        else:
            numeric.append(at)
            text += [at] * (
                all(cell.isdecimal() and len(cell) > 6 for cell in cells) and len(set(cells)) == len(cells)
            )
    values, cells_of = sheet.body(top, width, numeric, text)
    texts = {columns[at]: cells for at, cells in zip(text, cells_of, strict=True)}
    exact = {columns[at]: texts.pop(columns[at]) for at in set(text) & set(numeric)}
    for name in (name for name in wordy if sum(map(is_number, texts[name])) > len(values) / 2):
        raise InputError(
            f"{source}: {name} has numbers, but none in its first rows. Fill them in, or remove it."
        )
    texts = {name: cells for name, cells in texts.items() if any(cells) or not is_unnamed(name)}
    doubtful = not header and may_be_header(top)
    return Table(
        source, values, [columns[at] for at in numeric], texts, bool(header), doubtful, exact, columns
    )


def numbered(width: int) -> list[str]:
    return column_names([], width)


def column_names(header: list[str], width: int) -> list[str]:
    """All different."""
    found: dict[str, None] = {}
    for at in range(width):
        heading = names.tidy("".join(header[at : at + 1])) or INDEX * (bool(header) and not at)
        name = heading if heading and heading not in found else f"column {at + 1}"
        found[name + "'" * (name in found)] = None
    return list(found)


def is_unnamed(column: str) -> bool:
    return column.startswith(("column ", "Unnamed: ")) and column.split()[-1].isdigit()


def is_run(numbers: Sequence[float] | np.ndarray) -> bool:
    """Whether they count up, one by one."""
    return len(numbers) > 1 and bool((np.diff(np.asarray(numbers, dtype=float)) == 1).all())


def counts_rows(cells: list[str]) -> bool:
    """Such ids say no more than the order does."""
    return all(map(names.is_whole, cells)) and is_run([int(names.key(cell)) for cell in cells])


def column_named(name: str, columns: list[str]) -> str:
    """By its heading, or by its place from 1."""
    if name.isdecimal() and 0 < int(name) <= len(columns):
        return columns[int(name) - 1]
    return choose("column", name, columns)
