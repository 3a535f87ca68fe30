"""Reads users' features, class embeddings and lists of classes, from NumPy files and text tables."""

import csv
import re
from collections.abc import Container, Iterator
from itertools import chain, islice
from pathlib import Path
from statistics import median_high
from typing import NamedTuple

import numpy as np

from bench.data import arrays, memory, names
from bench.errors import InputError
from bench.files import lines, listed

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


_CLASS_HEADING = re.compile(r"(unseen|(unseen[ _]?)?(label|class|category|name)(e?s)?([ _]?(name|id)s?)?)")
_INDEX_HEADINGS = ("", "#", "id", "idx", "index", "row", "unnamed: 0")


def read_features(path: Path) -> np.ndarray:
    """Finite float32, rows × width, from .npy, .npz or a text table."""
    if arrays.is_numpy(path):
        return arrays.finite_rows(path, "features", arrays.read(path, "features", dimensions=2))
    sheet = Sheet(path, spaced=True)
    memory.require(path, "the table", path.stat().st_size)
    header, rows = _table(sheet)
    if labelled := [heading for heading in header if _CLASS_HEADING.fullmatch(heading)]:
        raise InputError(f"{path}: the column {labelled[0]!r} is not a feature. Move it to a file of labels.")
    if header and header[0] in _INDEX_HEADINGS:
        rows = (_without_index(sheet, row) for row in rows)
    features = np.stack([sheet.numbers(row) for row in rows])
    sheet.check_decimal_marks()
    _refuse_row_numbers(path, features)
    return features


def read_embeddings(path: Path) -> tuple[list[str], np.ndarray]:
    """Class names, and float32 classes × width, from a text table with a row for each class."""
    if arrays.is_numpy(path):
        raise InputError(f"{path}: embeddings must be a CSV table, with each class's name before its values.")
    sheet = Sheet(path, spaced=True)
    header, body = _table(sheet)
    rows = list(body)
    named, numeric = _embedding_columns(path, header, rows)
    found: dict[str, Row] = {}
    embeddings = []
    for row in rows:
        name = names.tidy(row.cells[named])
        if not name or _is_fraction(name):
            raise sheet.error(row.line, f"{name!r} is not a class name. Start each row with its class.")
        if (first := found.setdefault(names.key(name), row)) is not row:
            raise sheet.error(
                row.line, f"class {name!r} is on line {first.line} too. Give each class one row."
            )
        embeddings.append(sheet.numbers(Row(row.line, [row.cells[column] for column in numeric])))
        if not embeddings[-1].any():
            raise sheet.error(row.line, f"class {name!r} has no embedding: all its values are 0.")
    sheet.check_decimal_marks()
    _refuse_row_numbers(path, matrix := np.stack(embeddings))
    if "total" in names.key(name) and np.allclose(matrix[-1], matrix[:-1].sum(0), rtol=0.01):
        raise sheet.error(rows[-1].line, f"{name!r} sums the rows above it, and is no class. Delete it.")
    return [names.tidy(row.cells[named]) for row in rows], matrix


def read_classes(path: Path, known: Container[str]) -> list[str]:
    """A class for each line or entry. `known` has the keys of the classes, which are never headings."""
    if arrays.is_numpy(path):
        return arrays.strings(path, arrays.read(path, "labels", dimensions=1))
    sheet = Sheet(path)
    if any(sheet.separator in line and names.key(line) in known for line in listed(path)):
        sheet.separator = "\t"  # the commas are inside names
    rows = list(sheet.rows())
    for start, (_, cells) in enumerate(rows[:SAMPLE], 1):
        headings = [names.key(cell) for cell in cells]
        if any(heading in known for heading in headings):
            break
        if columns := [at for at, heading in enumerate(headings) if _CLASS_HEADING.fullmatch(heading)]:
            return _class_column(sheet, rows[start:], columns, known)
    for line, cells in rows:
        if len(list(filter(str.strip, cells))) > 1:
            raise sheet.error(line, "several columns. Keep one class a line, or head their column `label`.")
    return [names.tidy(cells[-1]) for _, cells in rows]


def _class_column(sheet: Sheet, rows: list[Row], columns: list[int], known: Container[str]) -> list[str]:
    cells = [[names.tidy("".join(row.cells[column : column + 1])) for row in rows] for column in columns]
    chosen = max(cells, key=lambda column: sum(names.key(cell) in known for cell in column))
    if "" in chosen:
        raise sheet.error(rows[chosen.index("")].line, "the class is missing.")
    return chosen


def _table(sheet: Sheet) -> tuple[list[str], Iterator[Row]]:
    """The header's keys, if there is one, and the rows below it, all of one width."""
    rows = sheet.rows()
    sample = list(islice(rows, SAMPLE))
    header, start = _header(sample)
    if not (body := sample[start:]):
        raise InputError(
            f"{sheet.path}: no row of numbers at the top. Separate values by commas, semicolons or tabs."
        )
    first = header or body[0]
    width = len(first.cells)
    margin = min(next(at for at, cell in enumerate(row.cells) if cell.strip()) for row in [first, *body])

    def even_rows() -> Iterator[Row]:
        for line, cells in chain(body, rows):
            if len(cells) != width or "".join(cells[:margin]).strip():
                raise sheet.error(
                    line,
                    f"{len(cells)} cells, but line {first.line} has {width}. Look for a missing value, "
                    "a note, or a decimal comma in a table that commas separate.",
                )
            yield Row(line, cells[margin:])

    return [names.key(cell) for cell in header.cells[margin:]] if header else [], even_rows()


def _header(sample: list[Row]) -> tuple[Row | None, int]:
    """The header, and the place of the first row of values. Titles are narrower than the table."""
    filled = [len(list(filter(str.strip, row.cells))) for row in sample]
    width = median_high(len(row.cells) for row in sample[len(sample) // 2 :])
    start = next(at for at, row in enumerate(sample) if len(row.cells) >= width)
    if filled[start] > 1 and _is_heading(sample[start:]):
        return sample[start], start + 1
    start = next((at for at in range(len(sample)) if not _is_heading(sample[at:])), len(sample))
    return (sample[start - 1] if start and filled[start - 1] > 2 else None), start


def _is_heading(rows: list[Row]) -> bool:
    """Whether the first of `rows` is a title or a header."""
    cells = [cell.strip() for cell in rows[0].cells]
    if not any(map(is_number, cells)):
        # A row of nothing but n/a is data, and must be refused as such.
        values = list(filter(None, cells[1:]))
        return len(values) < 2 or len(set(values)) > 1
    # pandas heads columns 0, 1, 2...
    numbers = cells if is_number(cells[0]) else cells[1:]
    counts = [[str(at + start) for at in range(len(numbers))] for start in (0, 1)]
    if numbers is not cells and (
        cells[0].casefold() in _INDEX_HEADINGS or _CLASS_HEADING.fullmatch(cells[0].casefold())
    ):
        return numbers in counts
    has_fractions = any(re.search(r"\d[.,]\d", cell) for row in rows[1:] for cell in row.cells)
    return len(numbers) > 2 and numbers == counts[0] and has_fractions


def _embedding_columns(path: Path, header: list[str], rows: list[Row]) -> tuple[int, list[int]]:
    """The column of class names, and those of the values."""
    columns = range(len(rows[0].cells))
    text = [
        at for at in columns if all(row.cells[at].strip() and not is_number(row.cells[at]) for row in rows)
    ]
    headed = [at for at, heading in enumerate(header) if _CLASS_HEADING.fullmatch(heading)]
    named = next(iter([at for at in headed if at in text] or headed or text), 0)
    ids = {*headed, *(at for at, heading in enumerate(header[:named]) if heading in _INDEX_HEADINGS)}
    if not (numeric := [at for at in columns if at != named and at not in ids]):
        raise InputError(f"{path}: no values follow the class names.")
    return named, numeric


def _is_fraction(cell: str) -> bool:
    return is_number(cell) and bool(re.search(r"[.,]\d*[1-9]", cell))


def _without_index(sheet: Sheet, row: Row) -> Row:
    if len(row.cells) == 1 or _is_fraction(row.cells[0]):
        raise sheet.error(row.line, "the first column has values but is headed as an index. Rename it.")
    return Row(row.line, row.cells[1:])


def _refuse_row_numbers(path: Path, values: np.ndarray) -> None:
    if len(values) > 4 and values[0, 0] in (0, 1) and (np.diff(values[:, 0]) == 1).all():
        raise InputError(f"{path}: the first column of values counts the rows. Delete it, or head it `id`.")
