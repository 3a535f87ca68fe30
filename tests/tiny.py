"""Tiny data and networks, and ways to watch a method train on them."""

import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import Any, NamedTuple
from unittest import mock

import torch
from torch import Tensor, nn

from bench.data.dataset import Dataset
from bench.data.splits import fold
from bench.engine import Adam, Batch, Pool, Shape, Trainer, TrainingSet
from bench.engine.device import Compute
from bench.engine.trainer import History, Stage
from bench.method import Method
from bench.model.training import Training
from bench.protocol.choice import Score
from bench.protocol.tuning import tune
from bench.registry import methods
from bench.settings import Settings, TrainingSettings

SHAPE = Shape(features=12, embedding=5, classes=4)
BATCH, CODE = 8, 3
FAST, BF16, REFERENCE = Compute(), Compute(precision="bf16"), Compute(reference=True)
TRAINED = [name for name, method in methods().items() if isinstance(method.defaults, TrainingSettings)]
"""The methods that take gradient steps."""

_TINY = {
    "epochs": 2,
    "epoch_steps": 2,
    "batch": BATCH,
    "lr": 1e-3,
    "critic_steps": 2,
    "hidden": 16,
    "latent": CODE,
    "pretrain_epochs": 1,
    "encoder_hidden": 14,
    "regressor_hidden": 10,
    "feature_encoder": 9,
    "feature_decoder": 10,
    "embedding_encoder": 7,
    "embedding_decoder": 6,
    "mapping_batch": BATCH,
    "mapping_steps": 3,
    "projection": 4,
    "comparator_hidden": 6,
    "mean_rows": 2,
    "classifier_hidden": 6,
}


def training_set(device: str = "cpu") -> TrainingSet:
    """Four clusters of unequal size, inside the unit cube."""
    generator = torch.Generator().manual_seed(0)
    labels = torch.repeat_interleave(torch.tensor([6, 8, 11, 15]))
    centres = torch.empty(SHAPE.classes, SHAPE.features).uniform_(0, 0.8, generator=generator)
    jitter = torch.empty(len(labels), SHAPE.features).uniform_(0, 0.2, generator=generator)
    embeddings = torch.empty(SHAPE.classes, SHAPE.embedding).normal_(generator=generator)
    parts = centres[labels] + jitter, labels, nn.functional.normalize(embeddings)
    others = nn.functional.normalize(torch.empty(2, SHAPE.embedding).normal_(generator=generator))
    rows = torch.empty(20, SHAPE.features).uniform_(generator=generator)
    pool = rows, torch.cat([parts[2], others]), torch.arange(6) >= 4, torch.tensor([1, 1, 1, 1, 2, 2]) / 8
    return TrainingSet(*(part.to(device) for part in parts), Pool(*(part.to(device) for part in pool)))


def build(name: str, **changes: object) -> Any:
    """The method with tiny networks and a handful of steps."""
    method = methods()[name]
    sizes = {key: value for key, value in _TINY.items() if key in asdict(method.defaults)}
    if name != "gdan" and hasattr(method.defaults, "noise"):  # gdan's is a distribution, not a width
        sizes["noise"] = CODE
    if hasattr(method.defaults, "mapping"):  # the same shapes with and without the mapping
        sizes["latent"] = SHAPE.features
    return method(method.defaults.changed(sizes | changes), SHAPE)


def fitted(name: str, compute: Compute = FAST, seed: int = 0, **changes: object) -> tuple[Any, Trainer]:
    with compute.seeded(seed):
        method = build(name, **changes).to(compute.device)
        trainer = Trainer(method, compute)
        method.fit(training_set(compute.device), trainer)
    return method, trainer


class Validation(NamedTuple):
    scores: list[Score]
    history: History


def validated(
    method: type[Method], settings: Settings, dataset: Dataset, models: Path | None = None
) -> Validation:
    """What seed 0's tuning run does."""
    split = fold(dataset, 0)
    trained = Training(method, settings, split, 0, FAST).run(models)
    return Validation(tune(trained, split, 0), trained.history)


def flat(network: nn.Module) -> Tensor:
    """Every parameter and buffer, as one vector."""
    return torch.cat([tensor.flatten() for tensor in network.state_dict().values()])


@contextmanager
def float64() -> Iterator[None]:
    before = torch.get_default_dtype()
    torch.set_default_dtype(torch.float64)
    try:
        yield
    finally:
        torch.set_default_dtype(before)


@torch.no_grad()
def scramble(network: nn.Module) -> None:
    """Make every parameter large enough to matter, with values that depend on its name and shape alone."""
    for name, parameter in network.named_parameters():
        parameter.normal_(0, 0.3, generator=torch.Generator().manual_seed(zlib.crc32(name.encode())))


def normal(*shape: int) -> Tensor:
    return torch.empty(shape).normal_(generator=torch.Generator().manual_seed(1))


def uniform(*shape: int) -> Tensor:
    return torch.empty(shape).uniform_(generator=torch.Generator().manual_seed(2))


def integers(low: int, high: int, *shape: int) -> Tensor:
    return torch.empty(shape, dtype=torch.long).random_(low, high, generator=torch.Generator().manual_seed(3))


@contextmanager
def frozen_noise() -> Iterator[None]:
    """Make each random draw depend on its shape alone, so that drawing more or fewer changes no other."""
    with mock.patch.multiple(
        torch,
        randn=lambda *shape, device=None: normal(*shape),
        rand=lambda *shape, device=None: uniform(*shape),
        randint=lambda high, shape, device=None: integers(0, high, *shape),
        randn_like=lambda like: normal(*like.shape),
        rand_like=lambda like: uniform(*like.shape),
        randint_like=lambda like, low, high: integers(low, high, *like.shape),
    ):
        yield


def frozen_batch(size: int = BATCH) -> Batch:
    """The batch that every step of a probe draws."""
    with frozen_noise():
        return training_set().sample(size)


class Update(NamedTuple):
    """One call of `minimise`."""

    loss: float
    gradients: dict[str, Tensor]

    @property
    def networks(self) -> set[str]:
        return {name.split(".")[0] for name in self.gradients}


class _Recorder:
    """An optimiser that records its update instead of making it."""

    def __init__(self, method: Method, networks: Sequence[nn.Module], updates: list[Update]) -> None:
        own = set(Adam(networks, REFERENCE, 1, (0.0, 0.0)).weights)
        self.weights = {name: weight for name, weight in method.named_parameters() if weight in own}
        self.updates = updates

    def minimise(self, loss: Tensor, *others: "_Recorder") -> None:
        weights = {name: weight for each in (self, *others) for name, weight in each.weights.items()}
        gradients = torch.autograd.grad(loss, weights, allow_unused=True)
        reached = {name: gradient for name, gradient in gradients.items() if gradient is not None}
        self.updates.append(Update(loss.item(), reached))


class _Probe(Trainer):
    def __init__(self, method: Method) -> None:
        super().__init__(method, REFERENCE)
        self.method = method
        self.updates: list[Update] = []

    def adam(self, *networks: nn.Module, **_: object) -> Any:
        return _Recorder(self.method, networks, self.updates)

    def _run(self, stage: Stage) -> None:
        for step in stage.steps:
            step()


def probe(name: str, progress: float = 0.0, **changes: object) -> tuple[Any, list[Update]]:
    """Call each of `fit`'s steps once, on scrambled weights that never move and with frozen noise."""
    once = {"critic_steps": 1} if hasattr(methods()[name].defaults, "critic_steps") else {}
    method = build(name, **(once | changes))
    scramble(method)
    trainer = _Probe(method)
    trainer.progress.fill_(progress)
    with frozen_noise():
        method.fit(training_set(), trainer)
    return method, trainer.updates
