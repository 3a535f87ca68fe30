"""The interface that a method implements."""

import sys
import tomllib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, ClassVar

from torch import Tensor, nn

from bench.engine import Shape, Task, Trainer, TrainingSet
from bench.engine.classifiers import Softmax
from bench.settings import BUDGETS, Presets, Settings


class Method[S: Settings](nn.Module):
    """A zero-shot method. Build its networks in `__init__`, then implement `fit` and `generate`.

    Features and embeddings arrive scaled as the settings say, as float32 on the method's device.
    Whatever a training step changes must live in parameters and buffers, or a CUDA graph cannot replay it.
    Whatever else `fit` learns must be a tensor attribute, or the method cannot be saved.
    """

    name: ClassVar[str]
    """What `--method` calls it. A subclass with a name of its own is registered."""
    defaults: ClassVar[Settings] = Settings()
    """The settings that presets start from."""
    presets: ClassVar[Presets] = {}
    """On a budget's "default" entry go that of the feature file, then that of the dataset."""
    grid: ClassVar[Mapping[str, Sequence[Any]]] = {}
    """For a closed-form method: the settings to choose among on validation."""
    search: ClassVar[Mapping[str, Any]] = {}
    """What `--search` draws besides `lr` and `epochs`: from a list, `between` a pair or `times` a pair."""
    training_only: ClassVar[Sequence[str]] = ()
    """Attributes that only `fit` needs, such as a critic. Checkpoints and saved models leave them out."""
    after_training: ClassVar[Sequence[str]] = ()
    """Settings that only generating or classifying reads. Changing one trains nothing again."""

    def __init_subclass__(cls) -> None:
        """The methods of `NAME.py` take their presets, grid and search from `NAME.toml`, if it has them."""
        super().__init_subclass__()
        source = getattr(sys.modules.get(cls.__module__), "__file__", None)
        if source and "name" in vars(cls) and (file := Path(source).with_suffix(".toml")).is_file():
            tables = tomllib.loads(file.read_text(encoding="utf-8-sig"))
            if tables.keys() & {*BUDGETS, "grid", "search"}:  # or it is something else, such as a study
                for name in ("grid", "search"):
                    if (table := tables.pop(name, None)) and name not in vars(cls):
                        setattr(cls, name, table)
                if tables and "presets" not in vars(cls):
                    cls.presets = tables

    def __init__(self, settings: S, shape: Shape) -> None:
        super().__init__()
        self.settings = settings

    def fit(self, data: TrainingSet, trainer: Trainer) -> None:
        """Learn from the training rows and their classes' embeddings."""
        raise NotImplementedError(f"{self.name} must implement fit")

    def generate(self, embeddings: Tensor) -> Tensor:
        """One synthetic row for each row of `embeddings`, in the method's own feature space."""
        raise NotImplementedError(f"{self.name} generates no features")

    def transform(self, features: Tensor) -> Tensor:
        """Real rows in the method's own feature space."""
        return features

    def real_rows(self, features: Tensor, labels: Tensor) -> tuple[Tensor, Tensor]:
        """The labelled real rows that a final classifier trains on, in the method's own feature space."""
        return self.transform(features), labels

    def classify(self, features: Tensor, task: Task) -> Tensor:
        """A score for each row and each of the task's classes. No row's scores may depend on another row.

        The default is a linear softmax trained on real seen and generated unseen rows.
        """
        return Softmax.trained(task, *task.rows(self))(self.transform(features))

    def diagnose(self, data: TrainingSet) -> Mapping[str, float]:
        """Measurements of the trained method, which a `diagnostics` study plots."""
        raise NotImplementedError(f"{self.name} has no diagnostics")

    @classmethod
    def generates(cls, settings: S) -> bool:
        return cls.generate is not Method.generate

    @classmethod
    def classifier_kind(cls, settings: Settings) -> str:
        """The native classifier under `settings`; `own` only if the method has one."""
        inherited = cls.classify is Method.classify
        return "softmax" if settings.classifier == "own" and inherited else settings.classifier
