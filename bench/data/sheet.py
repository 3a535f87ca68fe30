"""A text table: where its header and its numbers are. The parsing is left to `csv` and pandas."""

import csv
import re
from collections.abc import Iterator, Sequence
from itertools import islice, pairwise
from pathlib import Path
from statistics import median_high
from typing import NamedTuple

import numpy as np
import pandas as pd

from bench import limits
from bench.data import names
from bench.errors import InputError
from bench.files import lines, open_text

SAMPLE = 30
"""The first lines settle the separator, the header and which columns hold text."""
SEPARATORS = "\t;|,"  # a comma comes last because it may be a decimal mark
_NUMBER = re.compile(r"(?i)\s*([-+−]?((\d+[.,]?\d*|[.,]\d+)(e[-+]?\d+)?|inf|nan)|true|false)\s*", re.ASCII)
_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")
_TRUTHS = {r"(?i)^true$": "1", r"(?i)^false$": "0"}
_CHUNK_CELLS = 4_000_000


class Row(NamedTuple):
    line: int
    cells: list[str]


class Sheet:
    def __init__(self, path: Path, separator: str = "") -> None:
        self.path = path
        sample = list(islice((line for line in lines(path) if line.strip(SEPARATORS + ' "\n')), SAMPLE))
        if not sample:
            raise InputError(f"{path}: the file is empty.")
        # Titles come first, so the later lines decide.
        self.later = [re.sub(r'"[^"]*"', "x", line) for line in sample[len(sample) // 2 :][:3]]
        marks = (mark for mark in SEPARATORS if all(mark in line for line in self.later))
        self.separator = separator or next(marks, " ")

    def rows(self) -> Iterator[Row]:
        """Without blank rows, blank cells at the end of a row, or the mark before NumPy's header."""
        source = (line.removeprefix("# ") for line in lines(self.path))
        if self.separator == " ":
            source = (" ".join(line.split()) for line in source)
        reader, line = csv.reader(source, delimiter=self.separator, skipinitialspace=True), 1
        try:
            for cells in reader:
                while cells and not cells[-1].strip():
                    cells.pop()
                if cells:
                    yield Row(line, [cell.strip() for cell in cells])
                line = reader.line_num + 1
        except csv.Error as error:
            raise self.error(line, f"{error}. Look for a quote that is not closed.") from error

    def error(self, line: int, cause: str) -> InputError:
        return InputError(f"{self.path}, line {line}: {cause}")

    def top(self) -> tuple[list[str], list[Row]]:
        """The headings, if there are any, and the first rows of values. A title is narrower than those."""
        if self.separator == "\t" and all(
            re.search(r"\.\d+ +-?\d|\t[\d ]*\d +\d+ +\d", x) for x in self.later
        ):
            self.separator = " "  # names were pasted before a matrix
        comments = {
            at for at, line in enumerate(islice(lines(self.path), SAMPLE), 1) if line.startswith("# ")
        }
        if not (rows := list(islice(self.rows(), SAMPLE + len(comments)))):
            raise InputError(f"{self.path}: the file is empty.")
        if values := [row for row in rows if row.line not in comments]:
            # The last comment may be NumPy's header, and word2vec's first line gives the table's shape.
            above = [
                row for row in rows if row.line < values[0].line and len(row.cells) == len(values[0].cells)
            ]
            is_shape = values[0].cells[1:] == [str(len(values[-1].cells) - 1)] and len(values[-1].cells) > 2
            rows = [row for row in above[-1:] if _is_heading([row, *values])] + values[is_shape:]
        width = median_high(len(row.cells) for row in rows[len(rows) // 2 :])
        filled = [len(list(filter(None, row.cells))) for row in rows]
        start = next(at for at, row in enumerate(rows) if len(row.cells) >= width)
        if filled[start] > 1 and _is_heading(rows[start:]):
            header, body = rows[start].cells, rows[start + 1 :]
        else:
            start = next((at for at in range(len(rows)) if not _is_heading(rows[at:])), len(rows))
            header, body = rows[start - 1].cells if start else [], rows[start:]
            if body and len(header) == width - 1 and self._lacks_first_heading(rows[start - 1], body):
                header = ["", *header]
            elif not start or filled[start - 1] < min(3, width):
                header = []
        if not body:
            raise InputError(
                f"{self.path}: no row of numbers at the top. Separate values by commas, semicolons or tabs."
            )
        return header, body

    def _lacks_first_heading(self, header: Row, body: list[Row]) -> bool:
        """As R writes a table. Without its quotes, an extra cell between commas may be a decimal comma."""
        quoted = next(islice(lines(self.path), header.line - 1, None)).startswith('"')
        return (quoted or self.separator != ",") and not any(is_fraction(row.cells[0]) for row in body)

    def body(
        self, top: list[Row], width: int, numeric: Sequence[int], text: Sequence[int]
    ) -> tuple[np.ndarray, list[list[str]]]:
        """From the first of `top` on: the `numeric` columns as float32, and each of the `text` ones."""
        decimal, blocks, count = self._decimal_mark(top, numeric), [], 0
        texts: list[list[str]] = [[] for _ in text]
        for frame in self._frames(top[0].line, width, text, decimal):
            limits.require(self.path, "rows", count := count + len(frame), "Use fewer.")
            blocks.append(self._numbers(frame[numeric], decimal))
            for cells, column in zip(texts, text, strict=True):
                cells += map(names.tidy, frame[column].fillna(""))
        return np.concatenate(blocks), texts

    def _frames(self, first: int, width: int, text: Sequence[int], decimal: str) -> Iterator[pd.DataFrame]:
        """Indexed by line, without blank rows."""
        with open_text(self.path) as file:
            spare = max(line.count(self.separator) for line in self.later) + 1 if self.separator != " " else 0
            columns = range(max(width, spare) + 1)
            for _ in range(first - 1):
                file.readline()
            try:
                for frame in pd.read_csv(
                    file,
                    sep=r"\s+" if self.separator == " " else self.separator,
                    names=columns,
                    dtype=dict.fromkeys(text, object),
                    decimal=decimal,
                    skipinitialspace=True,
                    skip_blank_lines=False,
                    keep_default_na=False,
                    na_values=[""],
                    low_memory=False,
                    chunksize=max(1, _CHUNK_CELLS // len(columns)),
                ):
                    if not isinstance(frame.index, pd.RangeIndex):  # pandas made an index of the extra cells
                        raise self._ragged(first, width)
                    frame.index += first
                    if frame[0].dtype.kind not in "fiub":
                        frame = frame[
                            ~frame[0].astype(str).str.match("#$" if self.separator == " " else "# ")
                        ]
                    if (extra := frame[columns[width:]].notna().any(axis=1)).any():
                        raise self._ragged(extra.idxmax(), width)
                    yield frame.dropna(how="all")
            except pd.errors.ParserError as error:
                if place := re.search(r"fields in line (\d+)", str(error)):
                    raise self._ragged(first + int(place[1]) - 1, width) from error
                raise InputError(f"{self.path}: {error}. Look for a quote that is not closed.") from error

    def _ragged(self, line: int, width: int) -> InputError:
        return self.error(
            line,
            f"more than the {width} cells of the first row. Look for a note, or a decimal comma in a table "
            "that commas separate.",
        )

    def _decimal_mark(self, top: list[Row], numeric: Sequence[int]) -> str:
        cells = [(row.line, row.cells[at]) for row in top for at in numeric if at < len(row.cells)]
        marked = {mark: [(line, x) for line, x in cells if mark in x and is_number(x)] for mark in ".,"}
        examples = [f"{own[0][1]} on line {own[0][0]}" for own in marked.values() if own]
        unusual = marked["." if self.separator == ";" else ","]
        if len(examples) > 1:
            cause = f"it mixes points and commas, as in {' and '.join(examples)}"
        elif unusual and all(_THOUSANDS.fullmatch(cell) for _, cell in unusual):
            cause = f"{examples[0]} may be a decimal or a whole number with its thousands grouped"
        else:
            return "," if marked[","] or (self.separator == ";" and not examples) else "."
        raise InputError(f"{self.path}: {cause}. Save it with decimal points and no thousands separators.")

    def _numbers(self, frame: pd.DataFrame, decimal: str) -> np.ndarray:
        """pandas leaves a column as text if it has a typographic minus, or something that is no number."""
        plain = str.maketrans({"−": "-", ".": "?", decimal: "."})
        converted = {
            at: pd.to_numeric(
                cells.astype(str).str.translate(plain).replace(_TRUTHS, regex=True), errors="coerce"
            )
            for at, cells in frame.select_dtypes(exclude=["number", "bool"]).items()
        }
        with np.errstate(over="ignore"):
            values = pd.DataFrame({**frame, **converted} if converted else frame).to_numpy(np.float32)
        for row, column in np.argwhere(~np.isfinite(values))[:1]:
            cell = frame.iat[row, column]
            cause = (
                "a cell is empty" if pd.isna(cell) else f"{str(cell).strip()[:40]!r} is not a finite number"
            )
            raise self.error(
                frame.index[row], f"{cause}. Every value must be a number, such as 0{decimal}25."
            )
        return values


def is_number(cell: str) -> bool:
    return bool(_NUMBER.fullmatch(cell))


def is_fraction(cell: str) -> bool:
    return is_number(cell) and bool(re.search(r"[.,]\d*[1-9]", cell)) and not names.is_whole(cell)


def may_be_header(rows: list[Row]) -> bool:
    """Whether the first row's numbers could as well head the columns, as wavelengths or years do."""
    steps = _steps(rows[0].cells)
    if len(steps) < 2 or min(steps) <= 0:
        return rows[0].cells == ["0", "1"]
    rising_alone = len(steps) > 5 and not any(min(_steps(row.cells), default=0) > 0 for row in rows[1:])
    return rising_alone or bool(np.allclose(steps, steps[0]))


def _steps(cells: list[str]) -> list[float]:
    """From each number to the next."""
    plain = (cell.replace(",", ".").replace("−", "-") for cell in cells if is_number(cell))
    return [b - a for a, b in pairwise(float(cell) for cell in plain if cell[-1].isdigit())]


def _is_heading(rows: list[Row]) -> bool:
    """Whether the first of `rows` is a title or a header."""
    cells, below = rows[0].cells, rows[1].cells if len(rows) > 1 else []
    numbers = list(filter(is_number, cells))
    if not numbers:
        # A row of nothing but n/a is data, and must be refused as such.
        values = list(filter(None, cells[1:]))
        return len(values) < 2 or len(set(values)) > 1
    words = [own for own, under in zip(cells, below, strict=False) if not is_number(own) and is_number(under)]
    if len(set(words)) > max(1, len(numbers)):
        return True
    # pandas heads columns 0, 1, 2...
    counts = any(numbers == [str(start + at) for at in range(len(numbers))] for start in (0, 1))
    named = [own for own, under in zip(cells, below, strict=False) if under and not is_number(own)]
    if any(names.heads_ids(own) or names.heads_classes(own) or own.lower() == "attribute" for own in named):
        return counts or (
            all(named) and len(set(numbers)) == len(numbers) > 1 and not any(map(is_fraction, numbers))
        )
    if counts and len(numbers) > 2 and cells[0] == "0" and len(cells) == len(numbers) + 1:
        return all(row.cells[-1] != cells[-1] for row in rows[1:])  # a label column that pandas has added
    places = [at for at, cell in enumerate(cells) if cell.isdecimal()]
    fractional = [any(is_fraction("".join(row.cells[at : at + 1])) for row in rows[1:]) for at in places]
    if len(places) == len(set(numbers)) == len(cells) > 2 and len(rows) > 4 and all(fractional):
        return True  # the numbers of bands, of genes or of classes
    return counts and len(numbers) > 2 and any(fractional)
