"""Reads one result CSV, and names the line of whatever is wrong in it."""

import csv
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from bench.errors import InputError

FIX = "Run `bench run` again to rebuild the file."


@dataclass(frozen=True)
class CsvFile:
    path: Path

    def read(
        self, texts: Sequence[str], numbers: Sequence[str] = (), optional: dict[str, object] | None = None
    ) -> pd.DataFrame:
        """No rows if the file is absent. `optional` gives the values of columns that it may lack."""
        columns, optional = [*texts, *numbers], optional or {}
        if not self.path.exists():
            return pd.DataFrame(columns=columns)
        header = self._header()
        if wrong := [name for name in columns if header.count(name) != 1 and name not in optional]:
            raise InputError(
                f"{self.path}: the header must name these columns once: {', '.join(wrong)}. {FIX}"
            )
        # No type is guessed for text, which would take a name such as NA or 007 for something else.
        frame = pd.read_csv(
            self.path,
            encoding="utf-8-sig",
            usecols=[name for name in columns if name in header],
            dtype=dict.fromkeys(texts, object),
            na_filter=False,
            low_memory=False,
        )
        frame = frame.assign(**{name: value for name, value in optional.items() if name not in header})
        return frame.assign(**{name: self.numbers(frame, name) for name in numbers})

    def numbers(self, frame: pd.DataFrame, column: str) -> pd.Series:
        values = frame[column]
        if values.dtype.kind not in "if":
            values = pd.to_numeric(values.astype(str), errors="coerce")
        self.refuse(frame, ~np.isfinite(values.astype(float)), column, "is not a finite number")
        return values.astype(float)

    def require(self, frame: pd.DataFrame, **words: Sequence[str]) -> None:
        for column, valid in words.items():
            self.refuse(frame, ~frame[column].isin(valid), column, f"is not one of {', '.join(valid)}")

    def refuse(self, frame: pd.DataFrame, bad: pd.Series, column: str, cause: str) -> None:
        if bad.any():
            row = bad.idxmax()
            line, _ = next(islice(self._lines(), row + 1, None))
            raise InputError(
                f"{self.path}, line {line}: {column} {str(frame.at[row, column])!r} {cause}. {FIX}"
            )

    def _header(self) -> list[str]:
        """Also checks that each line is whole, because pandas would pad a truncated one."""
        with self._reader() as reader:
            header: list[str] = next(reader, [])
            widths = set(map(len, reader))
        if widths - {0, len(header)}:
            line, width = next(each for each in self._lines() if each[1] != len(header))
            raise InputError(f"{self.path}, line {line}: {width} fields, but {len(header)} columns. {FIX}")
        return header

    def _lines(self) -> Iterator[tuple[int, int]]:
        with self._reader() as reader:
            yield from ((reader.line_num, len(fields)) for fields in reader if fields)

    @contextmanager
    def _reader(self) -> Iterator[Any]:
        try:
            with self.path.open(encoding="utf-8-sig", newline="") as file:
                yield csv.reader(file, strict=True)
        except (OSError, UnicodeDecodeError, csv.Error) as error:
            raise InputError(f"{self.path}: cannot be read as a CSV file ({error}). {FIX}") from error
