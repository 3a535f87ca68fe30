"""A trained method with its final classifier."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from bench.data.names import places
from bench.engine import Task
from bench.engine.classifiers import CLASSIFIERS, FinalClassifier, Level
from bench.errors import InputError
from bench.model.scaled import Model


@dataclass(frozen=True)
class Choices:
    """What tuning chose, and the seed of the final classifiers."""

    kind: str
    checkpoint: str
    bias: float
    """Taken from the seen classes' scores."""
    seed: int
    conventional_kind: str
    """With the next two, the classifier that `among` trains."""
    conventional_synthetic: int
    conventional_level: Level


@dataclass(frozen=True)
class Fitted:
    """Features and embeddings go in unscaled, as in the dataset."""

    model: Model
    task: Task
    final: FinalClassifier | None
    """None stands for the method's own `classify`."""
    choices: Choices
    classes: list[str]
    """The class that each column of `scores` stands for: the seen ones, then the unseen."""
    feature_columns: Sequence[str] = ()
    """The names of the training rows' values, if they had any."""
    embedding_columns: Sequence[str] = ()

    def scores(self, features: ArrayLike) -> np.ndarray:
        """A calibrated score for each row and class. Higher is likelier."""
        model, rows = self.model, self._rows(features)
        with model.running(self.choices.seed):
            scores = model.scores(self.final, self.task, model.rows(rows, transformed=bool(self.final)))
        return scores - self.choices.bias * ~self.task.unseen.cpu().numpy()

    def classify(self, features: ArrayLike) -> list[str]:
        """Each row's class name."""
        return [self.classes[index] for index in self.scores(features).argmax(1)]

    def among(self, embeddings: Mapping[str, ArrayLike]) -> Self:
        """A predictor of these classes alone, which need only their embeddings, by name."""
        model, choices, final = self.model, self.choices, None
        vectors = _matrix("embeddings", list(embeddings.values()), model.shape.embedding)
        if blank := [name for name, vector in zip(embeddings, vectors, strict=True) if not vector.any()]:
            raise InputError(f"The embedding of {blank[0]!r} is all zeros, so it describes no class.")
        task = model.task(vectors, choices.conventional_synthetic, generalized=False)
        if kind := CLASSIFIERS.get(choices.conventional_kind):
            with model.running(choices.seed):
                final = kind.trained(task, *task.rows(model.method), choices.conventional_level)
        choices = replace(choices, kind=choices.conventional_kind)
        return replace(self, task=task, final=final, choices=choices, classes=list(embeddings))

    def generate(self, embeddings: ArrayLike, count: int = 1, seed: int = 0) -> np.ndarray:
        """`count` synthetic rows for each embedding in turn, in the space of `transform`."""
        if not self.model.generates:
            raise InputError(f"{self.model.method.name} generates no features.")
        with self.model.running(seed):
            return self.model.generate(_matrix("embeddings", embeddings, self.model.shape.embedding), count)

    def transform(self, features: ArrayLike) -> np.ndarray:
        """Real rows in the method's own feature space."""
        with self.model.running(self.choices.seed):
            return self.model.rows(self._rows(features)).cpu().numpy()

    def _rows(self, features: Any) -> np.ndarray:
        """A DataFrame's columns are matched by name."""
        given = [name for name in getattr(features, "columns", ()) if isinstance(name, str)]
        if self.feature_columns and given:
            features = features[[given[at] for at in places(given, self.feature_columns, "The DataFrame")]]
        return _matrix("features", features, self.model.shape.features)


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
