"""Trains a model once, and keeps its checkpoints for whatever follows training."""

import json
import time
from contextlib import nullcontext, suppress
from dataclasses import asdict, dataclass
from pathlib import Path

from filelock import FileLock
from torch import Tensor

from bench import registry
from bench.data.dataset import Dataset
from bench.engine import NUMERICS_VERSION, Trainer
from bench.engine.device import Compute
from bench.engine.snapshots import Snapshots, State, read_tensors, try_writing
from bench.engine.trainer import CHECKPOINTS, History
from bench.files import write_text
from bench.identity import digest
from bench.method import Method
from bench.model import Model
from bench.settings import AFTER_TRAINING, Settings, spell


@dataclass(frozen=True)
class Trained:
    model: Model
    history: History
    checkpoints: dict[str, State | Path]
    """By fraction of training. A closed-form method has one, with no name."""

    def at(self, checkpoint: str) -> Model:
        state = self.checkpoints[checkpoint]
        self.model.restore(read_tensors(state)[0] if isinstance(state, Path) else state)
        return self.model


def train(
    method: type[Method],
    settings: Settings,
    dataset: Dataset,
    seed: int,
    compute: Compute,
    models: Path | None = None,
) -> Trained:
    """With a `models` folder, reuse or resume the same training if it is there, and leave it there."""
    folder = None
    if models and not method.grid:  # a closed-form fit is quicker to repeat than to store
        own = {key: value for key, value in asdict(settings).items() if key not in AFTER_TRAINING}
        code = method.name, registry.code_digest(method.__module__), NUMERICS_VERSION
        folder = models / digest(code, own, dataset.training_digest, seed, compute.precision)
        folder.mkdir(parents=True, exist_ok=True)
    with FileLock(folder / "lock") if folder else nullcontext(), compute.seeded(seed):
        model = Model.of(method, settings, dataset, compute)
        if folder:
            files: dict[str, State | Path] = {spell(part): _file(folder, spell(part)) for part in CHECKPOINTS}
            if {folder / "history.json", *files.values()} <= set(folder.iterdir()):
                return Trained(model, History(**json.loads((folder / "history.json").read_bytes())), files)
        return _fit(model, folder)


def _fit(model: Model, folder: Path | None) -> Trained:
    kept: dict[str, State] = {}
    snapshots = Snapshots(folder, model.compute.device) if folder else None

    def keep(fraction: float) -> None:
        name, state = spell(fraction), model.state()
        if not (folder and try_writing(_file(folder, name), state)):
            kept[name] = {key: tensor.detach().to("cpu", copy=True) for key, tensor in state.items()}
            trainer.snapshots = None  # to resume past this checkpoint would lose it

    trainer = Trainer(model.method, model.compute, keep, snapshots)
    before, start = _python_state(model.method), time.perf_counter()
    model.method.fit(model.data, trainer)
    model.compute.synchronise()
    history = trainer.history
    history.seconds += time.perf_counter() - start
    if not history.steps:
        return Trained(model, history, {"": model.state()})
    if folder and snapshots and not kept and _python_state(model.method) == before:
        with suppress(OSError):
            write_text(folder / "history.json", json.dumps(asdict(history)))
            snapshots.discard()
    names = map(spell, CHECKPOINTS)
    return Trained(
        model, history, {n: _file(folder, n) if folder and n not in kept else kept[n] for n in names}
    )


def _file(folder: Path, checkpoint: str) -> Path:
    return folder / f"{checkpoint}.safetensors"


def _python_state(method: Method) -> object:
    """What no checkpoint holds. If `fit` changes it, a stored model would not be the trained one."""
    plain = {name: value for name, value in vars(method).items() if not isinstance(value, Tensor)}
    return {name: (id(value), repr(value)) for name, value in plain.items() if name[0] != "_"}, repr(method)
