"""A trained method with its final classifier, in memory and as `model.json` and `model.safetensors`."""

import json
import logging
import sys
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from bench.engine import Shape, Task
from bench.engine.classifiers import CLASSIFIERS, FinalClassifier
from bench.engine.device import Compute
from bench.engine.snapshots import State, read_tensors, write_tensors
from bench.errors import InputError
from bench.files import write_text
from bench.identity import code_digest
from bench.method import Method
from bench.model.scaled import Model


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
class Fitted:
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

    def save(self, folder: str | Path) -> None:
        """Write `model.json` and `model.safetensors` into a new or empty folder."""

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


MODEL_FORMAT = 1

log = logging.getLogger(__name__)


def check_free(folder: Path) -> None:
    if folder.exists() and not (folder.is_dir() and not any(folder.iterdir())):
        raise InputError(f"{folder} exists already. Save the model in a new folder.")


def save(fitted: Fitted, folder: Path) -> None:
    check_free(folder)
    model, task, final = fitted.model, fitted.task, fitted.final
    facts = {
        "format": MODEL_FORMAT,
        **fitted.describe(),
        "code": _code(type(model.method)),
        "synthetic": task.synthetic,
        "classifier_sizes": final and final.sizes,
    }
    parts: dict[str, State] = {
        "scaler": model.scaler.state_dict(),
        "method": model.state(),
        "classifier": final.state_dict() if final else {},
        "task": {"embeddings": task.embeddings, "unseen": task.unseen},
    }
    # The training rows stay out of the file unless the method's own classifier cannot do without them.
    if not _survives(fitted, facts, parts) and task.real:
        parts["task"] |= {"features": task.real[0], "labels": task.real[1]}
    if not _survives(fitted, facts, parts):
        raise InputError(
            f"{model.method.name} cannot be saved: a copy made from its tensors scores differently. "
            "Keep what it learns in parameters, buffers or tensor attributes, outside `training_only`."
        )
    tensors = {f"{part}.{name}": tensor for part, state in parts.items() for name, tensor in state.items()}
    write_tensors(folder / "model.safetensors", tensors)
    write_text(folder / "model.json", json.dumps(facts, indent=2, ensure_ascii=False) + "\n")


def load[F: Fitted](kind: type[F], folder: Path, known: Mapping[str, type[Method]], compute: Compute) -> F:
    try:
        facts = json.loads((folder / "model.json").read_bytes())
        version, name = int(facts["format"]), str(facts["method"])
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise InputError(
            f"{folder}: no readable model.json ({error}). `bench save` makes a model."
        ) from error
    if version > MODEL_FORMAT:
        raise InputError(f"{folder}: format {version} is from a later zslbench. Upgrade to read it.")
    if name not in known:
        raise InputError(f"{folder} needs the method {name}. Pass its file as a plugin.")
    if facts.get("code") != _code(known[name]):
        log.warning(
            "%s was saved with other code for %s. If that changed its mathematics, save it again.",
            folder,
            name,
        )
    parts: dict[str, State] = {"scaler": {}, "method": {}, "classifier": {}, "task": {}}
    for key, tensor in read_tensors(folder / "model.safetensors")[0].items():
        part, _, rest = key.partition(".")
        parts.setdefault(part, {})[rest] = tensor
    try:
        return _assemble(kind, known[name], facts, parts, compute)
    except (KeyError, TypeError, ValueError, RuntimeError) as error:
        cause = " ".join(str(error).split())
        raise InputError(
            f"{folder}: the files do not fit each other or the code of {name} ({cause})."
        ) from error


def _code(method: type[Method]) -> str | None:
    """None for a class that is in no file, as in a notebook."""
    return code_digest(method.__module__) if hasattr(sys.modules[method.__module__], "__file__") else None


def _assemble[F: Fitted](
    kind: type[F], method: type[Method], facts: Any, parts: dict[str, State], compute: Compute
) -> F:
    choices, final = Choices(**facts["choices"]), None
    with compute.seeded(choices.seed):
        model = Model(method, method.defaults.changed(facts["settings"]), Shape(**facts["shape"]), compute)
        if facts["classifier_sizes"]:
            final = CLASSIFIERS[choices.kind](*facts["classifier_sizes"]).to(compute.device)
            final.load_state_dict(parts["classifier"])
    model.scaler.load_state_dict(parts["scaler"])
    model.restore(parts["method"])
    stored = {name: tensor.to(compute.device) for name, tensor in parts["task"].items()}
    real = (stored["features"], stored["labels"]) if "features" in stored else None
    task = Task(stored["embeddings"], stored["unseen"], real, facts["synthetic"], compute)
    if len(facts["classes"]) != len(task.embeddings):
        raise ValueError(f"{len(facts['classes'])} class names for {len(task.embeddings)} classes")
    return kind(model, task, final, choices, facts["classes"])


def _survives(fitted: Fitted, facts: Any, parts: dict[str, State]) -> bool:
    """Whether a copy made from `parts` scores and generates as the predictor does."""
    model, random = fitted.model, np.random.default_rng(0)
    low, span = (tensor.cpu().numpy() for tensor in (model.scaler.minmax.low, model.scaler.minmax.span))
    rows, embeddings = low + span * random.random((8, len(low))), random.random((2, model.shape.embedding))

    def answers(each: Fitted) -> list[np.ndarray]:
        return [each.scores(rows), *([each.generate(embeddings)] if model.method.generates() else [])]

    try:
        copied = answers(_assemble(Fitted, type(model.method), facts, parts, model.compute))
    except Exception:  # whatever a method's code raises for the state that it misses
        return False
    pairs = zip(answers(fitted), copied, strict=True)
    return all(np.allclose(own, copy, atol=1e-3 * np.abs(own).max()) for own, copy in pairs)
