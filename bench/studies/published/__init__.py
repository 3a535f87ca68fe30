"""Numbers as the papers print them. Each names its keys in sources.csv and, if it needs one, in notes.csv."""

import csv
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cache
from importlib.resources import files

from bench.schema import OUTSIDE, Cell, Data

MAIN_TABLES = ("gdan_table_2", "sa_gan_table_2")
Number = dict[str, str]
_SIZES = {
    "apy": (15_339, 20, 12),
    "awa2": (37_322, 40, 10),
    "cub": (11_788, 150, 50),
    "flo": (8_189, 82, 20),
    "sun": (14_340, 645, 72),
}
"""Rows, seen classes and unseen classes of the official files. Their features are 2048 wide."""


@dataclass(frozen=True)
class Scores:
    """A paper's table of scores, and the data that it was measured on."""

    name: str
    title: str
    features: list[str]
    """The names that its feature file goes by."""
    split: str
    datasets: list[str]
    numbers: dict[tuple[str, str, str], Number]
    """By row label, dataset and metric."""

    @property
    def labels(self) -> list[str]:
        return list(dict.fromkeys(label for label, _, _ in self.numbers))

    @property
    def columns(self) -> list[tuple[str, str]]:
        """Datasets and metrics, in the paper's order."""
        used = {(dataset, metric) for _, dataset, metric in self.numbers}
        conventional = [(dataset, "T1") for dataset in self.datasets]
        generalized = [(dataset, metric) for dataset in self.datasets for metric in "USH"]
        return [column for column in conventional + generalized if column in used]


@cache
def read(name: str) -> list[Number]:
    text = files(__name__).joinpath(f"{name}.csv").read_text(encoding="utf-8")
    return list(csv.DictReader(text.splitlines()))


@cache
def scores() -> dict[str, Scores]:
    """Every table of scores, by the name that a study's `published` takes."""
    return {
        line["table"]: Scores(
            line["table"],
            line["title"],
            line["features"].split(),
            line["split"],
            line["datasets"].split(),
            {(row["method"], row["dataset"], row["metric"]): row for row in read(line["table"])},
        )
        for line in read("tables")
    }


def label(cell: Cell) -> str:
    """What the papers' tables call one of our methods. Empty for a variant, or if they do not have it."""
    method = cell.method if cell.variant == "default" and cell.budget != OUTSIDE else ""
    return next((line["label"] for line in read("methods") if line["method"] == method), "")


def harmonic_mean(method: str, dataset: str) -> Number | None:
    """A method's published H, by its label. SA-GAN's table is the fullest, so it comes first."""
    numbers = (number for name in (*MAIN_TABLES[::-1], "later_papers") for number in read(name))
    wanted = method, dataset.casefold(), "H"
    return next((n for n in numbers if (n["method"], n["dataset"].casefold(), n["metric"]) == wanted), None)


def notes(number: Number) -> tuple[str, ...]:
    """The footnotes of one number: its grade, unless it is quoted, and what is wrong with it."""
    return tuple(note["text"] for note in _notes(number))


def sound(number: Number) -> bool:
    """False if no correct run can be expected to give this number."""
    return all(note["sound"] == "yes" for note in _notes(number))


def citations(numbers: Iterable[Number]) -> list[str]:
    used = {key for number in numbers for key in number["sources"].split()}
    return [source["citation"] for source in read("sources") if source["source"] in used]


def _notes(number: Number) -> list[dict[str, str]]:
    known = {note["note"]: note for note in read("notes")}
    return [known[key] for key in (number.get("grade"), number["note"]) if key and key != "quoted"]


def dataset_of(scores: Scores, data: Data, sizes: Mapping[str, float] | None) -> str | None:
    """The paper's name for this data, if its names and, where known, its sizes are those of the paper's."""
    if data.features not in scores.features or data[2:] != ("att", scores.split, 0):
        return None
    names = ("feature_width", "rows", "seen_classes", "unseen_classes")
    if sizes and [sizes[name] for name in names] != [2048, *_SIZES.get(data.dataset.casefold(), ())]:
        return None
    return next((name for name in scores.datasets if name.casefold() == data.dataset.casefold()), None)
