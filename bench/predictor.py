"""A trained method with its final classifier: what is saved, loaded and asked for labels."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from bench.data.dataset import Dataset
from bench.engine import Task
from bench.engine.classifiers import FinalClassifier
from bench.errors import InputError
from bench.model import Model
from bench.protocol.metrics import SeenUnseenCurve, accuracy


@dataclass(frozen=True)
class Choices:
    """What tuning chose, and the seed of the final classifiers."""

    kind: str
    checkpoint: str
    conventional_synthetic: int
    bias: float
    """Taken from the seen classes' scores."""
    seed: int


@dataclass(frozen=True)
class Predictor:
    """Made by `bench.fit` or `bench.load`. Features and embeddings go in unscaled, as in the dataset."""

    model: Model
    task: Task
    final: FinalClassifier | None
    choices: Choices
    classes: list[str]
    """The class that each column of `scores` stands for: the seen ones, then the unseen."""

    def scores(self, features: ArrayLike) -> np.ndarray:
        """A calibrated score for each row and class. Higher is likelier."""
        rows = _matrix("features", features, self.model.shape.features)
        with self.model.compute.seeded(self.choices.seed):
            scores = self.model.scores(self.final, self.task, rows)
        return scores - self.choices.bias * ~self.task.unseen.cpu().numpy()

    def classify(self, features: ArrayLike) -> list[str]:
        """Each row's class name."""
        return [self.classes[index] for index in self.scores(features).argmax(1)]

    def among(self, embeddings: Mapping[str, ArrayLike]) -> Self:
        """A predictor of these classes alone, which need only their embeddings, by name."""
        model, choices = self.model, self.choices
        vectors = _matrix("embeddings", list(embeddings.values()), model.shape.embedding)
        if blank := [name for name, vector in zip(embeddings, vectors, strict=True) if not vector.any()]:
            raise InputError(f"The embedding of {blank[0]!r} is all zeros, so it describes no class.")
        task = model.task(vectors, choices.conventional_synthetic, generalized=False)
        with model.compute.seeded(choices.seed):
            final = model.final(choices.kind, task)
        return replace(self, task=task, final=final, classes=list(embeddings))

    def generate(self, embeddings: ArrayLike, count: int = 1, seed: int = 0) -> np.ndarray:
        """`count` synthetic rows for each embedding in turn, in the space of `transform`."""
        if not self.model.method.generates():
            raise InputError(f"{self.model.method.name} generates no features.")
        with self.model.compute.seeded(seed):
            return self.model.generate(_matrix("embeddings", embeddings, self.model.shape.embedding), count)

    def transform(self, features: ArrayLike) -> np.ndarray:
        """Real rows in the method's own feature space."""
        return self.model.transform(_matrix("features", features, self.model.shape.features))

    def score(self, dataset: Dataset) -> dict[str, float]:
        """T1 and, if the split has seen test rows, U, S, H and AUSUC, on the dataset's test rows."""
        if dataset.names_of(dataset.classes) != self.classes:
            raise InputError(f"The classes of {dataset.name} are not those that this predictor tells apart.")
        unseen, rows = dataset.unseen_classes, dataset.test_unseen_rows
        conventional = self.among(dict(zip(map(str, unseen), dataset.embeddings[unseen], strict=True)))
        guesses = unseen[conventional.scores(dataset.features[rows]).argmax(1)]
        metrics = {"T1": accuracy(guesses, dataset.labels[rows])}
        if len(dataset.test_seen_rows):
            rows = np.concatenate([dataset.test_seen_rows, rows])
            scores, is_unseen = self.scores(dataset.features[rows]), self.task.unseen.cpu().numpy()
            curve = SeenUnseenCurve.trace(scores, dataset.positions(rows), is_unseen)
            metrics |= {**curve.at(0), "AUSUC": curve.area()}
        return metrics

    def save(self, folder: str | Path) -> None:
        """Write `model.json` and `model.safetensors` into a new or empty folder."""
        from bench.saving import save

        save(self, Path(folder))

    def describe(self) -> dict[str, object]:
        """The method, its settings, what tuning chose and the classes, as plain values."""
        return {
            "method": self.model.method.name,
            "settings": asdict(self.model.method.settings),
            "shape": self.model.shape._asdict(),
            "choices": asdict(self.choices),
            "classes": self.classes,
        }


def _matrix(what: str, values: ArrayLike | Sequence[ArrayLike], width: int) -> np.ndarray:
    try:
        matrix = np.array(values, dtype=np.float32, order="C", ndmin=2)
    except (TypeError, ValueError) as error:
        raise InputError(f"The {what} are not a table of numbers ({error}).") from error
    if matrix.ndim != 2 or matrix.shape[1] != width or not len(matrix):
        raise InputError(f"The {what} have shape {matrix.shape}, but the model takes rows of width {width}.")
    if not (finite := np.isfinite(matrix).all(1)).all():
        raise InputError(f"Row {finite.argmin() + 1} of the {what} has NaN or infinite values.")
    return matrix
