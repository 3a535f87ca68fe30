"""Turns studies and the command's options into cells."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from fnmatch import fnmatch
from typing import Any

from bench.data import glyphs
from bench.data.catalog import SPLITS, Catalog
from bench.data.dataset import Dataset
from bench.data.splits import few_shot
from bench.errors import InputError, choose
from bench.identity import digest
from bench.method import Method
from bench.results.store import Record
from bench.runner.plan import Cell
from bench.schema import DATASET
from bench.settings import spell
from bench.studies import Row, Study, Value


@dataclass
class Plan:
    cells: list[Cell] = field(default_factory=list)
    """Each once, however many studies name it."""
    probes: dict[Cell, list[dict[str, Any]]] = field(default_factory=dict)
    studies: list[Record] = field(default_factory=list)
    """Which cells stand for which rows of a study."""
    notes: list[str] = field(default_factory=list)
    """What cannot run, and why."""


@dataclass
class Planner:
    catalog: Catalog
    known: Mapping[str, type[Method]]
    precision: str
    methods: Sequence[str] = ()
    datasets: Sequence[str] = ()
    with_glyphs: bool = False
    """Whether `glyphs` counts as present beside other datasets."""
    budget: str | None = None
    changes: Mapping[str, str] = field(default_factory=dict)
    features: str | None = None
    embedding: str = "att"
    split: str = "proposed"

    def __post_init__(self) -> None:
        self.methods = list(dict.fromkeys(choose("method", name, self.known) for name in self.methods))
        self.datasets = list(dict.fromkeys(map(self.catalog.resolve, self.datasets)))
        self.split = choose("split", self.split, SPLITS)
        self._loaded: dict[tuple[object, ...], Dataset] = {}
        self._cells: dict[str, Cell] = {}

    def plan(self, studies: Sequence[Study]) -> Plan:
        plan, rows = Plan(), {study.name: self._rows(study) for study in studies}
        valid = {
            key for each in rows.values() for row in each for key in asdict(self.known[row.method].defaults)
        }
        if not valid:
            raise InputError(f"No row of {', '.join(rows)} uses {' or '.join(self.methods)}.")
        changes = {
            choose("setting", key.replace("-", "_"), valid): text for key, text in self.changes.items()
        }
        for study in (study for study in studies if rows[study.name]):
            for dataset in self._data(study, plan.notes):
                for row in rows[study.name]:
                    own = {k: v for k, v in changes.items() if k in asdict(self.known[row.method].defaults)}
                    self._add(plan, study, row, dataset, own)
        plan.cells = list(self._cells.values())
        if not plan.cells:
            raise InputError(" ".join(plan.notes))
        return plan

    def _rows(self, study: Study) -> list[Row]:
        rows = [
            Row(r.label, choose(f"method in {study.name}", r.method, self.known), r.set) for r in study.rows
        ]
        rows = rows or [Row(name, name) for name in self.known]
        for method in (self.known[row.method] for row in rows):
            if study.output in ("synthetic", "tsne") and not method.generates():
                raise InputError(f"{study.name} needs generated features, and {method.name} makes none.")
            if study.output == "diagnostics" and method.diagnose is Method.diagnose:
                raise InputError(f"{study.name} needs diagnostics, and {method.name} has none.")
        return [row for row in rows if row.method in self.methods or not self.methods]

    def _data(self, study: Study, notes: list[str]) -> Iterator[Dataset]:
        catalog, names, lacking = self.catalog, list(self.datasets), []
        if not names:
            names = catalog.names() if self.with_glyphs else list(catalog.folders) or [glyphs.NAME]
            if study.dataset:
                names = [name for name in names if name.casefold() == study.dataset.casefold()] or names[:1]
        for name in names:
            features, embedding, split = self.features, self.embedding, study.split or self.split
            if name not in catalog.folders and len(names) > 1:  # those options name the other datasets' files
                features, embedding, split = None, "att", "proposed"
            if study.features:
                matches = [
                    each for each in catalog.feature_files(name) if fnmatch(each.lower(), study.features)
                ]
                matches = [each for each in matches if ("_standard_" in each) == (split == "standard")]
                preferred = [each for each in matches if each.startswith(features or "res101")]
                features = next(iter(preferred + matches), None)
            has_split = not study.split or embedding in catalog.split_files(name, study.split)
            if has_split and (features or not study.features):
                yield self._load(name, features, embedding, split)
            else:
                lacking.append(name)
        if lacking:
            notes.append(
                f"{study.name} cannot run on {', '.join(lacking)}. It needs {study.needs or 'other data.'}"
            )

    def _load(self, name: str, features: str | None, embedding: str, split: str) -> Dataset:
        if (key := (name, features, embedding, split)) not in self._loaded:
            self._loaded[key] = self.catalog.load(*key)
        return self._loaded[key]

    def _add(self, plan: Plan, study: Study, row: Row, dataset: Dataset, changes: Mapping[str, str]) -> None:
        method, lines, probe = self.known[row.method], [], study.probe()
        points: list[tuple[str, Value]] = [(key, x) for key, values in study.sweep.items() for x in values]
        for setting, x in points or [("shots", count) for count in study.shots] or [("", "")]:
            settings = {**changes, **row.set, **({setting: x} if points else {})}
            cell = Cell.of(method, dataset, self.budget, settings, self.precision)
            line = {"setting": setting, "x": spell(x), "note": "", **cell.key}
            if study.shots:
                line["shots"] = shots = int(x)
                try:
                    cell = replace(cell, dataset=few_shot(dataset, shots))
                except InputError as error:
                    lines.append(line | {"note": str(error)})
                    plan.notes.append(f"{study.name} leaves out {shots} shots: {error}.")
                    continue
            lines.append(line)
            cell = self._cells.setdefault(digest(cell.key), cell)
            if probe and probe not in plan.probes.setdefault(cell, []):
                plan.probes[cell].append(probe)
        plan.studies.append(
            {
                "study": study.name,
                "row": row.label,
                "changes": ",".join(f"{key}={text.strip().lower()}" for key, text in sorted(changes.items())),
                "data": [cell.key[column] for column in (*DATASET, "budget")],
                "design": study.design(row.label),
                "probe": probe,
                "lines": lines,
            }
        )
