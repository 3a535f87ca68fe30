"""A method with its scalers: the only route from a dataset into `fit`."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor

from bench.data.dataset import Dataset
from bench.engine import Shape, Task, TrainingSet
from bench.engine.classifiers import CLASSIFIERS
from bench.engine.device import Compute
from bench.engine.inputs import CHUNK_ROWS
from bench.engine.scaling import Scaler
from bench.errors import DivergedError
from bench.method import Method
from bench.settings import Settings


class Model:
    """Reads the training rows and the seen classes' embeddings of `dataset`, and nothing else of it."""

    def __init__(self, method: type[Method], settings: Settings, dataset: Dataset, compute: Compute) -> None:
        self.compute = compute
        features = self._tensor(dataset.features[dataset.train_rows])
        labels = self._tensor(np.searchsorted(dataset.seen_classes, dataset.labels[dataset.train_rows]))
        embeddings = self._tensor(dataset.embeddings[dataset.seen_classes])
        shape = Shape(features.shape[1], embeddings.shape[1], len(embeddings))
        self.scaler = Scaler(settings, shape).to(compute.device)
        self.scaler.fit(features, embeddings)
        self.data = TrainingSet(self.scaler.features(features), labels, self.scaler.embeddings(embeddings))
        self.method = method(settings, shape).to(compute.device)

    def task(self, unseen_embeddings: np.ndarray, synthetic: int, generalized: bool) -> Task:
        """Telling apart new classes alone or, if `generalized`, the training classes followed by them."""
        seen = self.data.embeddings if generalized else self.data.embeddings[:0]
        embeddings = torch.cat([seen, self.scaler.embeddings(self._tensor(unseen_embeddings))])
        unseen = torch.arange(len(embeddings), device=self.compute.device) >= len(seen)
        real = (self.data.features, self.data.labels) if generalized else None
        return Task(embeddings, unseen, real, synthetic, self.compute)

    @torch.no_grad()
    def classifier(self, kind: str, task: Task) -> Callable[[np.ndarray], np.ndarray]:
        """A function from unscaled rows to a score for each of the task's classes."""
        final = None if kind == "own" else CLASSIFIERS[kind].trained(task, *task.rows(self.method))

        @torch.no_grad()
        def classify(features: np.ndarray) -> np.ndarray:
            rows = self.scaler.features(self._tensor(features))
            if final is None:
                scores = self.method.classify(rows, task)
            else:
                scores = torch.cat([final(self.method.transform(part)) for part in rows.split(CHUNK_ROWS)])
            if not scores.isfinite().all():
                raise DivergedError("a class score is not finite")
            return scores.cpu().numpy()

        return classify

    def _tensor(self, array: np.ndarray) -> Tensor:
        return torch.as_tensor(array, device=self.compute.device)
