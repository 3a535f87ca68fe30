"""The columns and words that name a cell and its scores, in result files, messages and reports."""

from collections.abc import Mapping
from typing import Any, NamedTuple, get_type_hints

PROTOCOL = 2
"""The rules of docs/protocol.md. Results of two protocols never share a table."""
OUTSIDE = "outside"
"""The budget of a run that other code made, and that `bench score` stored."""
DATASET = ["dataset", "features", "embedding", "split"]
ACCURACIES = ("T1", "U", "S", "H")
METRICS = (*ACCURACIES, "AUSUC")
STATISTICS = {
    "rows": "Rows",
    "feature_width": "Feature width",
    "embedding_width": "Embedding width",
    "seen_classes": "Seen classes",
    "unseen_classes": "Unseen classes",
    "validation_classes": "Validation classes",
    "train_rows": "Training rows",
    "test_seen_rows": "Seen test rows",
    "test_unseen_rows": "Unseen test rows",
}
"""A dataset's sizes, and their headings."""
FINE_TUNED = (
    "Fine-tuning saw the validation classes, so validation scores on such features are too high, "
    "and the choices made on them may be poor."
)


def counted(count: int, noun: str) -> str:
    return f"{count} {noun}" if count == 1 else f"{count} {noun}s"


def pool_mark(pool: str) -> str:
    """Empty for an inductive method."""
    return f"transductive, {pool} pool" * (pool != "none")


class Data(NamedTuple):
    """The data that a run trains and is scored on."""

    dataset: str
    features: str
    embedding: str
    split: str
    shots: int

    @property
    def label(self) -> str:
        """The dataset with its features, and whatever else is not the default."""
        details = [self.features] + [self.embedding] * (self.embedding != "att")
        details += [f"{self.split} split"] * (self.split != "proposed")
        details += [f"{self.shots}-shot"] * (self.shots > 0)
        return f"{self.dataset} ({', '.join(details)})"

    @property
    def is_fine_tuned(self) -> bool:
        return "finetune" in self.features.casefold()

    @property
    def description(self) -> str:
        shots = f", {self.shots}-shot" if self.shots else ""
        is_sentences = self.embedding == "sent" or (self.dataset.upper(), self.embedding) == ("FLO", "att")
        embedding = (
            f"sentence embedding ({self.embedding})" if is_sentences else f"{self.embedding} embedding"
        )
        return f"{self.dataset}: {self.features} features, {embedding}, {self.split} split{shots}"


class Cell(NamedTuple):
    """One method setting on some data. Only the runs of one cell are ever averaged."""

    method: str
    variant: str
    dataset: str
    features: str
    embedding: str
    split: str
    budget: str
    shots: int = 0
    protocol: int = PROTOCOL
    search: int = 1
    """The number of candidates. A closed-form method's own grid counts as one."""
    pool: str = "none"
    """The unlabelled rows that the method is given."""

    @classmethod
    def of(cls, line: Mapping[str, Any], suffix: str = "") -> "Cell":
        """From a line of a CSV, or anything else that has these columns."""
        return cls(*(kind(line[name + suffix]) for name, kind in _KINDS.items()))

    @property
    def data(self) -> Data:
        return Data(self.dataset, self.features, self.embedding, self.split, self.shots)

    @property
    def label(self) -> str:
        """The method, and whatever sets it apart from its preset."""
        details = [self.variant] * (self.variant != "default") + [f"search {self.search}"] * (self.search > 1)
        details += [OUTSIDE] * (self.budget == OUTSIDE)
        return f"{self.method} ({', '.join(details)})" if details else self.method

    def __str__(self) -> str:
        return f"{self.label} on {self.data.label}"


_KINDS = get_type_hints(Cell)
CELL = list(Cell._fields)
