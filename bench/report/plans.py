"""Which cells each study planned, and how each study is defined."""

from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from bench import studies
from bench.errors import InputError
from bench.report.cells import Cell, Key, collect
from bench.report.csvfile import FIX
from bench.report.results import Results


class Planned(NamedTuple):
    row: str
    changes: str
    setting: str
    x: str
    cell: Cell


@dataclass(frozen=True)
class Plans:
    results: Results
    cells: dict[Key, Cell]
    """With the planned cells that have no run."""
    lines: dict[str, list[Planned]]
    """By study."""

    @classmethod
    def read(cls, folder: Path) -> "Plans":
        results = Results(folder)
        cells, lines = collect(results), defaultdict(list)
        for line in results.studies.itertuples():
            key = Key.of(line, line.shots)
            cell = cells.setdefault(key, Cell(key))
            if not cell.runs:
                cell.note = max(cell.note, line.note)
            lines[line.study].append(Planned(line.row, line.changes, line.setting, line.x, cell))
        return cls(results, {key: cells[key] for key in sorted(cells)}, dict(lines))

    def cells_of(self, study: str) -> list[Cell]:
        """The main study also has the cells that no study planned."""
        keys = {line.cell.key for line in self.lines.get(study, [])}
        if study == studies.MAIN:
            keys |= self.cells.keys() - {line.cell.key for lines in self.lines.values() for line in lines}
        return [self.cells[key] for key in sorted(keys)]

    def definitions(self) -> list[studies.Study]:
        """The built-in studies but the main one, run or not, then the user's."""
        built_in = studies.built_in()
        own = [self._own(name) for name in sorted(self.lines) if name not in built_in]
        return [study for study in built_in.values() if study.name != studies.MAIN] + own

    def _own(self, name: str) -> studies.Study:
        folder = self.results.folder
        path = folder / "studies" / f"{name}.toml"
        if path.stem != name:
            raise InputError(f"{folder / 'studies.csv'}: the study {name!r} is not a file's name. {FIX}")
        if not path.is_file():
            raise InputError(
                f"{path}: no such file, but studies.csv lists this study. "
                "Copy its definition there, or run it again with `bench run --study FILE`."
            )
        return studies.read(path)
