"""A method with its scalers: the only route from a dataset into `fit`."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Self

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from bench.data.dataset import Dataset
from bench.data.pool import unlabelled
from bench.engine import Pool, Shape, Task, TrainingSet
from bench.engine.classifiers import CLASSIFIERS, FinalClassifier, Level
from bench.engine.device import Compute
from bench.engine.inputs import CHUNK_ROWS
from bench.engine.layers import Generator, accelerate
from bench.engine.scaling import Scaler
from bench.engine.snapshots import State
from bench.errors import DivergedError
from bench.method import Method
from bench.registry import origin
from bench.settings import Settings, pool_of


class Model:
    data: TrainingSet
    """Scaled. The seen classes come first, then any that have a few shots."""
    seen: int

    def __init__(self, method: type[Method], settings: Settings, shape: Shape, compute: Compute) -> None:
        self.shape, self.compute = shape, compute
        self.method = method(settings, shape).to(compute.device)
        endings = {each.ending for each in self.method.modules() if isinstance(each, Generator)}
        self.scaler = Scaler(settings, shape, endings).to(compute.device)

    @classmethod
    def of(cls, method: type[Method], settings: Settings, dataset: Dataset, compute: Compute) -> Self:
        """Reads the training rows and their classes' embeddings. For a transductive method, the pool too."""
        classes = dataset.classes if dataset.shots else dataset.seen_classes
        features, embeddings = dataset.features[dataset.train_rows], dataset.embeddings[classes]
        self = cls(method, settings, Shape(features.shape[1], embeddings.shape[1], len(classes)), compute)
        rows, vectors = self.tensor(features), self.tensor(embeddings)
        self.scaler.fit(rows, vectors)
        labels = self.tensor(dataset.positions(dataset.train_rows))
        self.seen = len(dataset.seen_classes)
        self.data = TrainingSet(
            self.scaler.features(rows), labels, self.scaler.embeddings(vectors), self._pool(dataset)
        )
        return self

    def _pool(self, dataset: Dataset) -> Pool | None:
        if (name := pool_of(self.method.settings)) == "none":
            return None
        given = unlabelled(dataset, name)
        return Pool(
            self.rows(dataset.features[given.rows], transformed=False),
            self.scaler.embeddings(self.tensor(dataset.embeddings[dataset.classes])),
            self.tensor(np.arange(len(dataset.classes)) >= self.seen),
            self.tensor(given.shares),
        )

    @property
    def generates(self) -> bool:
        return self.method.generates(self.method.settings)

    @contextmanager
    def running(self, seed: int) -> Iterator[None]:
        """Around every use of the trained method."""
        with origin(type(self.method)).running(), self.compute.seeded(seed), torch.no_grad():
            yield

    def state(self) -> State:
        """What the method has learned and still needs after training."""
        attributes = {name: value for name, value in vars(self.method).items() if isinstance(value, Tensor)}
        state = self.method.state_dict() | attributes
        return {name: state[name] for name in state if name.split(".")[0] not in self.method.training_only}

    def restore(self, state: State) -> None:
        """Load a `state`, and get ready to generate and classify."""
        missing, attributes = self.method.load_state_dict(state, strict=False)
        if lost := [name for name in missing if name.split(".")[0] not in self.method.training_only]:
            raise KeyError(lost[0])
        if strays := [name for name in attributes if "." in name]:
            raise KeyError(strays[0])
        for name in attributes:
            setattr(self.method, name, state[name].to(self.compute.device))
        self.method.eval()
        if not self.compute.reference:
            accelerate(self.method, self.compute.dtype)

    def task(
        self, unseen_embeddings: np.ndarray, synthetic: int, generalized: bool, shots: bool = False
    ) -> Task:
        """Telling apart the unseen classes alone or, if `generalized`, the seen classes followed by them.

        With `shots`, the unseen classes are those that the training set holds a few rows of.
        """
        embeddings, real = self.scaler.embeddings(self.tensor(unseen_embeddings)), None
        unseen = torch.ones(len(embeddings), dtype=torch.bool, device=self.compute.device)
        if generalized:
            embeddings = torch.cat([self.data.embeddings[: self.seen], embeddings])
            unseen, real = F.pad(unseen, (self.seen, 0)), (self.data.features, self.data.labels)
        elif shots:
            novel = self.data.labels >= self.seen
            real = self.data.features[novel], self.data.labels[novel] - self.seen
        return Task(embeddings, unseen, real, synthetic, self.compute)

    def training_rows(self, task: Task, seed: int) -> tuple[Tensor, Tensor]:
        """A final classifier's rows and labels."""
        with self.running(seed):
            return task.rows(self.method)

    def classifiers(
        self, kind: str, task: Task, rows: tuple[Tensor, Tensor], levels: Sequence[Level], seed: int
    ) -> list[FinalClassifier]:
        with self.running(seed):
            return CLASSIFIERS[kind].at_levels(task, *rows, levels)

    def scores(self, final: FinalClassifier | None, task: Task, rows: Tensor) -> np.ndarray:
        """A score for each row and class. `rows` are transformed or, with no `final`, only scaled."""
        scores = _in_chunks(final, rows) if final else self.method.classify(rows, task)
        if not scores.isfinite().all():
            raise DivergedError("a class score is not finite")
        return scores.float().cpu().numpy()

    def generate(self, embeddings: np.ndarray, count: int) -> np.ndarray:
        """`count` rows for each unscaled embedding in turn, in the method's own feature space."""
        wanted = self.scaler.embeddings(self.tensor(embeddings)).repeat_interleave(count, dim=0)
        return _in_chunks(self.method.generate, wanted).cpu().numpy()

    def rows(self, features: np.ndarray, transformed: bool = True) -> Tensor:
        """Unscaled rows, scaled and then, if `transformed`, in the method's own feature space."""
        rows = self.scaler.features(self.tensor(features))
        return _in_chunks(self.method.transform, rows) if transformed else rows

    def tensor(self, array: np.ndarray) -> Tensor:
        return torch.as_tensor(array, device=self.compute.device)


def _in_chunks(function: Callable[[Tensor], Tensor], rows: Tensor) -> Tensor:
    return torch.cat([function(part) for part in rows.split(CHUNK_ROWS)])
