"""Splits a text table into cells and reads its numbers, however a spreadsheet or a script saved it."""

import csv
import re
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import numpy as np

from bench.data.sources import lines
from bench.errors import InputError

SAMPLE = 30
"""The first lines settle the separator and the header."""
_SEPARATORS = "\t;,|"  # a comma comes late because it may be a decimal mark
_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")


class Row(NamedTuple):
    line: int
    cells: list[str]


class Sheet:
    """With `spaced`, spaces separate the cells if nothing else does."""

    def __init__(self, path: Path, spaced: bool = False) -> None:
        self.path = path
        sample = list(islice((line for line in lines(path) if line.strip(_SEPARATORS + ' "\n')), SAMPLE))
        if not sample:
            raise InputError(f"{path}: the file is empty.")
        fitting = (mark for mark in _SEPARATORS if _separates(mark, sample))
        self.separator = next(fitting, " " if spaced else "\t")
        self._marks: dict[str, Row] = {}
        self._is_settled = False

    def rows(self) -> Iterator[Row]:
        """Without blank rows, or blank cells at the end of a row."""
        reader = csv.reader(lines(self.path), delimiter=self.separator, skipinitialspace=True)
        try:
            for cells in reader:
                while cells and not cells[-1].strip():
                    cells.pop()
                if cells:
                    yield Row(reader.line_num, cells)
        except csv.Error as error:
            raise self.error(reader.line_num, f"{error}. Look for a quote that is not closed.") from error

    def error(self, line: int, cause: str) -> InputError:
        return InputError(f"{self.path}, line {line}: {cause}")

    def numbers(self, row: Row) -> np.ndarray:
        text = "\0".join(row.cells)
        try:
            with np.errstate(over="ignore"):
                values = np.array(_plain(text).split("\0"), dtype=np.float32)
        except ValueError:
            values = np.full(1, np.nan)
        if len(values) != len(row.cells) or not np.isfinite(values).all():
            wrong = next(cell.strip() for cell in row.cells if not _is_finite(cell))
            cause = f"{wrong[:40]!r} is not a finite number" if wrong else "a cell is empty"
            raise self.error(row.line, f"{cause}. Every value must be a plain number, such as 0.25.")
        for mark in ".,":
            if mark in text:
                self._marks.setdefault(mark, Row(row.line, [cell for cell in row.cells if mark in cell]))
                self._is_settled = self._is_settled or any(
                    mark in cell and not _THOUSANDS.fullmatch(cell.strip()) for cell in row.cells
                )
        return values

    def check_decimal_marks(self) -> None:
        """Once all numbers are read: refuse the table if a point or a comma in it may group thousands."""
        examples = [f"{row.cells[0].strip()} on line {row.line}" for row in self._marks.values()]
        unusual = "." if self.separator == ";" else ","
        if len(examples) > 1:
            cause = f"it mixes points and commas, as in {' and '.join(examples)}"
        elif unusual in self._marks and not self._is_settled:
            cause = f"{examples[0]} may be a decimal or a whole number with its thousands grouped"
        else:
            return
        raise InputError(f"{self.path}: {cause}. Save it with decimal points and no thousands separators.")


def is_number(cell: str) -> bool:
    try:
        float(_plain(cell))
    except ValueError:
        return False
    return True


def _is_finite(cell: str) -> bool:
    return is_number(cell) and abs(float(_plain(cell))) <= float(np.finfo(np.float32).max)


def _plain(text: str) -> str:
    # Python would read the name 1_2 as twelve.
    return text.replace(",", ".").replace("−", "-").replace("_", "?")


def _separates(mark: str, sample: list[str]) -> bool:
    """The later half decides, since titles come first."""
    return all(mark in re.sub(r'"[^"]*"', "", line) for line in sample[len(sample) // 2 :][:3])
