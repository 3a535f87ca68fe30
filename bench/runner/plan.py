"""Turns studies and the command's options into cells."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from fnmatch import fnmatch
from itertools import product
from typing import Any

from bench.data import glyphs
from bench.data.catalog import Catalog
from bench.data.dataset import Dataset
from bench.data.splits import fold, most_shots
from bench.errors import InputError, choose
from bench.method import Method
from bench.results.store import Record, Store
from bench.runner import outside
from bench.runner.runs import Experiment
from bench.schema import DATASET, Cell
from bench.settings import spell
from bench.studies import Row, Study, Value


@dataclass
class Plan:
    experiments: list[Experiment] = field(default_factory=list)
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
    store: Store | None = None
    methods: Sequence[str] = ()
    datasets: Sequence[str] = ()
    with_glyphs: bool = False
    """Whether `glyphs` counts as present beside other datasets."""
    budget: str | None = None
    changes: Mapping[str, str] = field(default_factory=dict)
    features: Sequence[str] = ()
    embeddings: Sequence[str] = ()
    split: str = "proposed"
    search: int = 1

    def __post_init__(self) -> None:
        self.methods = list(dict.fromkeys(choose("method", name, self.known) for name in self.methods))
        self.datasets = list(dict.fromkeys(map(self.catalog.resolve, self.datasets)))
        self._loaded: dict[tuple[object, ...], Dataset] = {}
        self._experiments: dict[Cell, Experiment] = {}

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
        refusals: dict[str, InputError] = {}
        for study in (study for study in studies if rows[study.name]):
            datasets = self._data(study, plan.notes)
            for dataset, row in product(datasets, (row for row in study.rows if row.outside)):
                cell = outside.cell_of(row.method, dataset)
                plan.studies.append(
                    _request(study, row, {}, [{"setting": "", "x": "", "note": "", **cell._asdict()}])
                )
            for dataset, row in product(datasets, rows[study.name]):
                own = {k: v for k, v in changes.items() if k in asdict(self.known[row.method].defaults)}
                if refusal := self._refusal(row, dataset, own):
                    refusals.setdefault(row.method, refusal)
                else:
                    self._add(plan, study, row, dataset, own)
        plan.experiments = list(self._experiments.values())
        taken = {key for each in plan.experiments for key in asdict(each.settings)}
        if refusals and (self.methods or changes.keys() - taken):
            raise next(iter(refusals.values()))
        plan.notes += [f"Leaving out {name}: {error}" for name, error in refusals.items()]
        if not plan.experiments:
            raise InputError(" ".join(plan.notes))
        return plan

    def _refusal(self, row: Row, dataset: Dataset, changes: Mapping[str, str]) -> InputError | None:
        """Why the row cannot take the command's changes. One name can mean other things to other methods."""
        try:
            if changes:
                Experiment(
                    self.known[row.method], dataset, self.budget, {**changes, **row.set}, self.precision
                )
        except InputError as error:
            return error
        return None

    def _rows(self, study: Study) -> list[Row]:
        rows = [
            Row(r.label, choose(f"method in {study.name}", r.method, self.known), r.set)
            for r in study.rows
            if not r.outside
        ]
        rows = rows if study.rows else [Row(name, name) for name in self.known]
        for method in (self.known[row.method] for row in rows):
            if study.output == "diagnostics" and method.diagnose is Method.diagnose:
                raise InputError(f"{study.name} needs diagnostics, and {method.name} has none.")
        return [row for row in rows if row.method in self.methods or not self.methods]

    def _data(self, study: Study, notes: list[str]) -> list[Dataset]:
        catalog, names, lacking = self.catalog, list(self.datasets), []
        if not (names := names or list(map(catalog.resolve, study.datasets))):
            names = catalog.names() if self.with_glyphs else list(catalog.folders) or [glyphs.NAME]
            if study.dataset:
                names = [name for name in names if name.casefold() == study.dataset.casefold()] or names[:1]
        found: dict[tuple[str, ...], Dataset] = {}
        for features, embedding in product(
            self.features or [""], self.embeddings or [study.embedding or "att"]
        ):
            having = [name for name in names if self._has(name, features, embedding)]
            # glyphs keeps its own files in a grid of others. If no dataset has these, loading says so.
            chosen = (
                [name for name in names if name in having or name not in catalog.folders] if having else names
            )
            if others := [name for name in names if name not in chosen]:
                notes.append(
                    f"Leaving out {', '.join(others)} for {features or embedding}: there is no such file."
                )
            for name in chosen:
                own = name not in catalog.folders and len(names) > 1
                inputs = (
                    (None, "att", "proposed") if own else (features, embedding, study.split or self.split)
                )
                if dataset := self._for_study(study, name, *inputs):
                    found[name, dataset.feature_name, dataset.embedding_name] = dataset
                else:
                    lacking.append(name)
        if lacking:
            needs = study.needs or "other data."
            notes.append(f"{study.name} cannot run on {', '.join(dict.fromkeys(lacking))}. It needs {needs}")
        return [found[key] for key in sorted(found, key=lambda key: names.index(key[0]))]

    def _has(self, name: str, features: str | None, embedding: str) -> bool:
        files = map(str.casefold, self.catalog.feature_files(name))
        if name not in self.catalog.folders or (features and features.casefold() not in files):
            return False
        return embedding == "att" or self.catalog.has_embedding(name, embedding)

    def _for_study(
        self, study: Study, name: str, features: str | None, embedding: str, split: str
    ) -> Dataset | None:
        """None if the dataset lacks the features or the split that the study needs."""
        if study.features:
            matches = [
                each for each in self.catalog.feature_files(name) if fnmatch(each.lower(), study.features)
            ]
            matches = [each for each in matches if ("_standard_" in each) == (split == "standard")]
            preferred = [each for each in matches if each.startswith(features or "res101")]
            if not (features := next(iter(preferred + matches), None)):
                return None
        if study.split and embedding not in self.catalog.embeddings(name, study.split):
            return None
        return self._load(name, features, embedding, split)

    def _load(self, name: str, features: str | None, embedding: str, split: str) -> Dataset:
        if (key := (name, features, embedding, split)) not in self._loaded:
            self._loaded[key] = self.catalog.load(*key)
            fold(self._loaded[key], 0)  # to refuse, before any run, what cannot be tuned
        return self._loaded[key]

    def _add(self, plan: Plan, study: Study, row: Row, dataset: Dataset, changes: Mapping[str, str]) -> None:
        method, lines, probe = self.known[row.method], [], study.probe()
        points: list[tuple[str, Value]] = [(key, x) for key, values in study.sweep.items() for x in values]
        for setting, x in points or [("shots", count) for count in study.shots] or [("", "")]:
            settings = {**changes, **row.set, **({setting: x} if points else {})}
            shots, most = int(x) if study.shots else 0, most_shots(dataset)
            experiment = Experiment(
                method,
                dataset,
                self.budget,
                settings,
                self.precision,
                shots * (shots <= most),
                self.store,
                self.search,
            )
            cell = experiment.cell._replace(shots=shots)
            lines.append({"setting": setting, "x": spell(x), "note": "", **cell._asdict()})
            if shots > most:
                lines[-1]["note"] = note = (
                    f"the classes of {dataset.name} are too small for more than {most} shots"
                )
                plan.notes.append(f"{study.name} leaves out {shots} shots: {note}.")
                continue
            if probe and probe["kind"] != "diagnostics" and not method.generates(experiment.settings):
                raise InputError(f"{study.name} needs generated features, and {cell.label} makes none.")
            self._experiments.setdefault(cell, experiment)
            if probe and probe not in plan.probes.setdefault(cell, []):
                plan.probes[cell].append(probe)
        plan.studies.append(_request(study, row, changes, lines))


def _request(study: Study, row: Row, changes: Mapping[str, str], lines: list[Record]) -> Record:
    cell = Cell.of(lines[0])
    return {
        "study": study.name,
        "row": row.label,
        "changes": ",".join(f"{key}={text.strip().lower()}" for key, text in sorted(changes.items())),
        "data": [getattr(cell, column) for column in (*DATASET, "budget")],
        "protocol": cell.protocol,
        **({"search": cell.search} if cell.search > 1 else {}),
        "design": study.design(row.label),
        "probe": study.probe(),
        "lines": lines,
    }
