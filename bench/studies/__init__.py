"""Studies: one TOML file for each table or figure, naming its runs and how the report shows them."""

import json
import tomllib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, fields
from functools import cache
from importlib.resources import files
from pathlib import Path
from types import UnionType
from typing import Any, get_args, get_origin

from bench import limits
from bench.errors import InputError, choose
from bench.schema import ACCURACIES, METRICS, OUTSIDE
from bench.studies import published

MAIN = "main"
OUTPUTS = {
    "leaderboard": None,
    "table": "rows",
    "comparison": "rows",
    "ablation": "rows",
    "sweep": "sweep",
    "shots": "shots",
    "synthetic": "counts",
    "tsne": "rows",
    "diagnostics": "rows",
}
"""Each kind of output, and the key that it cannot do without."""

Value = bool | int | float | str


@dataclass(frozen=True)
class Row:
    label: str
    method: str
    set: dict[str, Value] = field(default_factory=dict)
    """Changes to the method's preset."""
    outside: bool = False
    """Whether `method` is the name of runs from `bench score`."""


@dataclass(frozen=True)
class Claim:
    """A paper's claim that one row beats each of some others."""

    text: str
    better: str
    worse: list[str]
    metric: str = "H"


@dataclass(frozen=True)
class Quote:
    """A number from the user's own file of published ones."""

    label: str
    dataset: str
    metric: str
    value: str


@dataclass(frozen=True)
class Study:
    name: str
    source: str
    """The file's text."""
    title: str
    output: str
    rows: list[Row] = field(default_factory=list)
    """A leaderboard with none has every method."""
    claims: list[Claim] = field(default_factory=list)
    about: str = ""
    metrics: list[str] = field(default_factory=lambda: list(ACCURACIES))
    classifier: str = "native"
    published: str = ""
    """One of our tables of published numbers or, for a table, the user's CSV."""
    published_rows: list[str] = field(default_factory=list)
    """Those to show in a table. By default, all."""
    quotes: list[Quote] = field(default_factory=list)
    """That CSV's numbers. Reading it adds them to `source`, so that the results need no second file."""
    datasets: list[str] = field(default_factory=list)
    """Those that it runs on, in the order of a table's columns."""
    embedding: str = ""
    intervals: bool = True
    caption: str = ""
    width: str = ""
    """`column` or `page`. By default, whichever its table or figure needs."""
    labels: dict[str, str] = field(default_factory=dict)
    """What to print for a dataset, a metric or a setting."""
    latex: dict[str, str] = field(default_factory=dict)
    """What to write in LaTeX for a label or the caption, as it stands."""
    dataset: str = ""
    """The one dataset that it runs on unless others are named."""
    features: str = ""
    """A pattern, such as `*finetune*`, that its feature file must match."""
    split: str = ""
    needs: str = ""
    """How to get the feature file or the split."""
    sweep: dict[str, list[Value]] = field(default_factory=dict)
    shots: list[int] = field(default_factory=list)
    counts: list[int] = field(default_factory=list)
    """Synthetic rows per unseen class."""
    seen_classes: int = 0
    unseen_classes: int = 1000
    points: int = 200
    """t-SNE: at most this many real and synthetic rows, of at most so many classes of each kind."""

    def design(self, label: str) -> str:
        """What decides a row's runs, so that those of an earlier version of the file can be told apart."""
        rows = [(row.method, row.set) for row in self.rows if row.label == label] if self.rows else None
        more = [self.embedding] * bool(self.embedding) + [
            OUTSIDE for row in self.rows if row.label == label and row.outside
        ]
        return json.dumps([rows, self.sweep, self.shots, self.features, self.split, self.probe(), *more])

    @property
    def subject(self) -> str:
        """The title, as a sentence that opens a caption."""
        title = self.title.strip()
        return title if title.endswith((".", "?", "!")) else f"{title}."

    def label(self, name: str) -> str:
        return next((text for key, text in self.labels.items() if key.casefold() == name.casefold()), name)

    def probe(self) -> dict[str, Any] | None:
        """What to measure on each trained model, beyond its scores."""
        keys = {
            "synthetic": ["counts"],
            "tsne": ["seen_classes", "unseen_classes", "points"],
            "diagnostics": [],
        }.get(self.output)
        return None if keys is None else {"kind": self.output, **{key: getattr(self, key) for key in keys}}


@cache
def built_in() -> dict[str, Study]:
    """By name, with the main study first."""
    texts = {
        file.name.removesuffix(".toml"): file.read_text(encoding="utf-8")
        for file in files(__name__).iterdir()
        if file.name.endswith(".toml")
    }
    order = sorted(texts, key=lambda name: (name != MAIN, name.replace("table", "0")))
    return {name: parse(name, texts[name]) for name in order}


def find_all(names: Iterable[str]) -> list[Study]:
    """Each once. Results know a study by its name, so two files cannot share one."""
    found: dict[str, tuple[str, Study]] = {}
    for name in names:
        study = find(name)
        first, known = found.setdefault(study.name.casefold(), (name, study))
        if known != study:
            raise InputError(f"{first} and {name} are two studies with one name. Rename one of the files.")
    return [study for _, study in found.values()]


def find(name: str) -> Study:
    """A built-in study by name, or a user's by the path of its file."""
    if not name.lower().endswith(".toml"):
        return built_in()[choose("study", name, built_in())]
    path = Path(name)
    if path.stem.casefold() in built_in():
        raise InputError(f"{path}: {path.stem} is the name of a built-in study. Rename the file.")
    return read(path)


def read(path: Path) -> Study:
    try:
        study = parse(path.stem, path.read_text(encoding="utf-8-sig"))
        if study.published.lower().endswith(".csv") and not study.quotes:
            from bench.studies.quotes import as_toml

            study = parse(path.stem, study.source + as_toml(path.parent / study.published))
        return study
    except (OSError, ValueError) as error:
        raise InputError(f"{path}: {getattr(error, 'strerror', error)}") from error


def parse(name: str, source: str) -> Study:
    keys = tomllib.loads(source)
    if isinstance(keys.get("dataset"), list):
        keys["datasets"] = keys.pop("dataset")
    study = _build(Study, keys, name=name, source=source)
    own_file = [study.published] * (study.output == "table" and study.published.lower().endswith(".csv"))
    words = {
        "output": list(OUTPUTS),
        "classifier": ["native"] if study.probe() else ["native", "calibrated"],
        "split": ["", "proposed", "standard"],
        "published": ["", *published.scores(), *own_file],
        "width": ["", "column", "page"],
    }
    for name, valid in words.items():
        if (word := getattr(study, name)) not in valid:
            raise InputError(f"{name} must be one of {', '.join(filter(None, valid))}, not {word!r}.")
    if key := OUTPUTS[study.output]:
        for required in ("rows", key):
            if not getattr(study, required):
                raise InputError(f"a study with output = {study.output!r} needs {required}.")
    for output, key in (("sweep", "sweep"), ("shots", "shots"), ("synthetic", "counts")):
        if getattr(study, key) and study.output != output:
            raise InputError(f"{key} needs output = {output!r}.")
    if min([*study.shots, *study.counts, study.points, study.unseen_classes, study.seen_classes + 1]) < 1:
        raise InputError("shots, counts, points and unseen_classes must be at least 1; seen_classes, 0.")
    limits.require("counts", "synthetic rows a class", max(study.counts, default=0))
    labels = [row.label for row in study.rows]
    if len(set(labels)) < len(labels):
        raise InputError("two rows have the same label.")
    for label in (label for claim in study.claims for label in (claim.better, *claim.worse)):
        if label not in labels:
            raise InputError(f"a claim names the row {label!r}. The rows are: {', '.join(labels)}.")
    for metric in (*study.metrics, *(claim.metric for claim in study.claims)):
        if metric not in METRICS:
            raise InputError(f"a metric must be one of {', '.join(METRICS)}, not {metric!r}.")
        if metric not in ACCURACIES and study.classifier != "calibrated":
            raise InputError(f"{metric} needs classifier = 'calibrated'.")
    if study.output != "table" and any(row.outside for row in study.rows):
        raise InputError("an outside row needs output = 'table'. A leaderboard shows outside runs unasked.")
    return study


def _build[T](record: type[T], table: Mapping[str, object], **given: object) -> T:
    kinds = {each.name: each.type for each in fields(record) if each.name not in given}  # type: ignore[arg-type]
    values = {(name := choose("key", key, kinds)): _check(name, kinds[name], table[key]) for key in table}
    try:
        return record(**values, **given)
    except TypeError as error:
        raise InputError(f"a {record.__name__.lower()} lacks {str(error).rpartition(': ')[2]}.") from error


def _check(key: str, kind: Any, value: Any) -> Any:
    origin = get_origin(kind)
    if origin is list and isinstance(value, list):
        if not value or any(
            item in value[:index] for index, item in enumerate(value) if key not in ("rows", "quotes")
        ):
            raise InputError(f"{key} must list something, and nothing twice.")
        return [_check(key, get_args(kind)[0], item) for item in value]
    if origin is dict and isinstance(value, dict):
        return {name: _check(name, get_args(kind)[1], item) for name, item in value.items()}
    if kind in (Row, Claim, Quote) and isinstance(value, dict):
        return _build(kind, value)
    if (
        origin in (None, UnionType)
        and isinstance(value, kind)
        and not (kind is int and isinstance(value, bool))
    ):
        return value
    wanted = {
        list: "a list",
        int: "a whole number",
        str: "text",
        bool: "true or false",
        UnionType: "one value",
    }
    raise InputError(f"{key} must be {wanted.get(origin or kind, 'a table')}, not {value!r}.")
