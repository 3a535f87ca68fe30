"""Trains a model once, and keeps its checkpoints for whatever follows training."""

import json
import logging
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, replace
from functools import partial
from pathlib import Path

from filelock import FileLock, Timeout
from torch import Tensor, nn

from bench.data.dataset import Dataset
from bench.data.pool import unlabelled
from bench.engine import NUMERICS_VERSION, Trainer
from bench.engine.device import Compute
from bench.engine.internals import edits, unsaved_buffers
from bench.engine.snapshots import Shelf, Snapshots, State, is_whole, read_tensors, try_writing
from bench.engine.trainer import CHECKPOINTS, History
from bench.files import write_text
from bench.identity import digest
from bench.method import Method
from bench.model.scaled import Model
from bench.registry import Origin, origin
from bench.registry.code import named_files
from bench.settings import AFTER_TRAINING, Settings, pool_of, spell

WHOLE = "1"
"""The last checkpoint, and a closed-form method's only one."""
_LOCK_SECONDS = 60

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Trained:
    model: Model
    history: History
    checkpoints: dict[str, State | Path]
    """By fraction of training."""

    def at(self, checkpoint: str) -> Model:
        """There is one model, so what was computed at another checkpoint no longer holds for it."""
        state = self.checkpoints[checkpoint]
        self.model.restore(read_tensors(state)[0] if isinstance(state, Path) else state)
        return self.model


@dataclass(frozen=True)
class Training:
    """All that decides a trained model."""

    method: type[Method]
    settings: Settings
    dataset: Dataset
    seed: int
    compute: Compute

    @property
    def id(self) -> str:
        return digest(
            *self._basis, self.settings.spelt(without=(*AFTER_TRAINING, *self.method.after_training))
        )

    @property
    def _basis(self) -> list[object]:
        """All but the settings."""
        code = self.method.name, origin(self.method).digest, NUMERICS_VERSION
        data = [self.dataset.training_digest]
        if (pool := pool_of(self.settings)) != "none":
            data.append(unlabelled(self.dataset, pool).digest)
        return [code, *data, self.seed, self.compute.precision]

    def run(self, models: Path | None = None) -> Trained:
        """With a `models` folder, reuse or resume this training if it is there, and leave it there."""
        if not models or self.method.grid:  # a closed form is quicker to repeat
            return self._run(None)
        (folder := models / self.id).mkdir(parents=True, exist_ok=True)
        try:
            lock = FileLock(folder / "lock").acquire(timeout=_LOCK_SECONDS)
        except Timeout as error:
            log.warning(
                "%s is held by another run, or was left by a killed one and can be deleted. "
                "This run trains without storing its model.",
                error.lock_file,
            )
            return self._run(None)
        with lock:
            return self._run(folder)

    def _run(self, folder: Path | None) -> Trained:
        source = origin(self.method)

        def note_loads() -> None:
            if folder and source.loads:
                write_text(folder / "loads.json", json.dumps(source.loads))

        if folder:
            _discard_if_edited(folder, source)
            note_loads()
        settings = replace(self.settings)
        unread = _unreadable(settings, self.method.after_training)
        paths = [text for text in self.settings.spelt().values() if Path(text).suffix[1:2].isalpha()]
        with (
            source.running(note_loads, paths + named_files(source.module)),
            self.compute.seeded(self.seed),
            unread,
        ):
            model = Model.of(self.method, settings, self.dataset, self.compute)
            if not folder:
                return _fit(model, None, None)
            inputs = [own.cpu().numpy() for own in model.scaler.state_dict().values()]
            scaling = digest(settings.scaling, settings.embedding_length, *inputs)
            shelf = Shelf(folder.with_name("shared"), lambda: [self._basis, scaling, source.loads])
            return _stored(model, folder) or _fit(model, folder, shelf)


def _discard_if_edited(folder: Path, source: Origin) -> None:
    """A stored training holds only while the files that the method read in it are as they were."""
    with suppress(FileNotFoundError):
        loads = json.loads((folder / "loads.json").read_bytes())
        if source.on_disk(loads) == loads:
            source.loads.update(loads)
        else:
            for path in (*folder.glob("*.safetensors"), *folder.glob("*.json")):
                path.unlink()


@contextmanager
def _unreadable(settings: Settings, names: Sequence[str]) -> Iterator[None]:
    """If training read one of these, its other values would wrongly share the stored model."""

    def refuse(name: str, _: object) -> None:
        raise RuntimeError(f"training read the setting {name}, so take it out of `after_training`")

    kind = type(settings)
    guards = {name: property(partial(refuse, name)) for name in names}
    object.__setattr__(settings, "__class__", type(kind.__name__, (kind,), guards) if names else kind)
    try:
        yield
    finally:
        object.__setattr__(settings, "__class__", kind)


def _stored(model: Model, folder: Path) -> Trained | None:
    files = {name: _file(folder, name) for name in map(spell, CHECKPOINTS)}
    if not all(map(is_whole, files.values())):
        if (folder / "history.json").exists():  # finished once and damaged since, so start afresh
            Snapshots(folder, model.compute.device).discard()
        return None
    with suppress(OSError, ValueError):
        return Trained(model, History(**json.loads((folder / "history.json").read_bytes())), dict(files))
    return None


def _fit(model: Model, folder: Path | None, shelf: Shelf | None) -> Trained:
    kept: dict[str, State] = {}
    snapshots = Snapshots(folder, model.compute.device) if folder else None

    last: dict[str, object] = {}

    def keep(fraction: float) -> None:
        name, state = spell(fraction), model.state()
        last.update(_versions(state))
        if not (folder and try_writing(_file(folder, name), state)):
            kept[name] = {key: tensor.detach().to("cpu", copy=True) for key, tensor in state.items()}
            trainer.snapshots = None  # to resume past this checkpoint would lose it

    trainer = Trainer(model.method, model.compute, keep, snapshots, shelf)
    before, start = _python_state(model.method), time.perf_counter()
    model.method.fit(model.data, trainer)
    model.compute.synchronise()
    history = trainer.history
    history.seconds += time.perf_counter() - start
    if not history.steps:
        return Trained(model, history, {WHOLE: model.state()})
    if late := [name for name, version in _versions(model.state()).items() if last.get(name) != version]:
        raise RuntimeError(f"fit changed {late[0]} after trainer.train, so no checkpoint has it")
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


def _versions(state: State) -> dict[str, object]:
    return {name: (tensor.data_ptr(), edits(tensor)) for name, tensor in state.items()}


def _python_state(method: Method) -> dict[object, object]:
    """What no checkpoint holds. If `fit` changes it, a stored model would not be the trained one."""
    machinery = {*vars(nn.Module()), "fast"}
    state: dict[object, object] = {"layers": repr(method)}
    for path, module in method.named_modules():
        loose = {name: value for name, value in vars(module).items() if name not in machinery}
        loose = {name: value for name, value in loose.items() if value is not method.settings}
        if module is method:
            loose = {name: value for name, value in loose.items() if not isinstance(value, Tensor)}
        loose |= unsaved_buffers(module)
        for name, value in loose.items():
            state[path, name] = id(value), edits(value) if isinstance(value, Tensor) else repr(value)
    return state
