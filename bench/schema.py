"""The columns and words that name a cell and its scores, in result files, messages and reports."""

from typing import NamedTuple

DATASET = ["dataset", "features", "embedding", "split"]
NAMES = ["method", "variant", *DATASET, "budget"]
CELL = [*NAMES, "shots"]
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


def method_label(method: str, variant: str) -> str:
    return method if variant == "default" else f"{method} ({variant})"


def split_details(split: str, shots: int) -> list[str]:
    """Nothing for the proposed split without shots."""
    return [f"{split} split"] * (split != "proposed") + [f"{shots}-shot"] * (shots > 0)


def counted(count: int, noun: str) -> str:
    return f"{count} {noun}" if count == 1 else f"{count} {noun}s"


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
        details = [self.features]
        details += [self.embedding] if self.embedding != "att" else []
        details += split_details(self.split, self.shots)
        return f"{self.dataset} ({', '.join(details)})"

    def title(self, budget: str) -> str:
        return f"{self.label}, {budget} budget"

    @property
    def description(self) -> str:
        shots = f", {self.shots}-shot" if self.shots else ""
        return (
            f"{self.dataset}: {self.features} features, {self.embedding} embedding, {self.split} split{shots}"
        )
