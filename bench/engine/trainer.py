"""The one training loop: checkpoints, loss curves, divergence, resuming and CUDA graphs."""

import logging
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from numbers import Real
from typing import Any

import torch
from torch import Tensor, nn

from bench.engine import graphs
from bench.engine.adam import Adam, Trainable
from bench.engine.averaging import Average
from bench.engine.device import Compute, keep_freed_memory
from bench.engine.holdings import Holdings
from bench.engine.products import FastWeight, refresh
from bench.engine.snapshots import Shelf, Snapshots, is_whole, read_tensors, try_writing
from bench.errors import DivergedError

Losses = Mapping[str, Tensor]
Step = Callable[[], Losses]

CHECKPOINTS = (1 / 16, 1 / 8, 1 / 4, 1 / 2, 1)
"""Fractions of the main stage, so that a checkpoint means the same in the tuning and the final run."""
_CURVE_POINTS = 32
_SHARED_STREAM = 1 << 30
_CHECK_EVERY = 25  # steps between looks at the losses, each of which waits for the device

log = logging.getLogger(__name__)


@dataclass
class History:
    """What training did, apart from changing the weights."""

    steps: int = 0
    """The length of the main stage."""
    seconds: float = 0.0
    curves: dict[str, list[tuple[int, float]]] = field(default_factory=dict)
    """The main stage's losses, as (step, mean since the previous point)."""


@dataclass
class Stage:
    """A stretch of training, and how far it has come."""

    steps: Sequence[Step]
    length: int
    turn: int
    main: bool
    done: int = 0
    names: list[str] = field(default_factory=list)
    sums: Tensor | None = None

    def point(self, step: int) -> int:
        return step * min(_CURVE_POINTS, self.length) // self.length


class Trainer:
    """Handed to `Method.fit`, to make optimisers and run training stages."""

    def __init__(
        self,
        method: nn.Module,
        compute: Compute,
        on_checkpoint: Callable[[float], None] = lambda fraction: None,
        snapshots: Snapshots | None = None,
        shelf: Shelf | None = None,
    ) -> None:
        self._method, self._compute, self._on_checkpoint = method, compute, on_checkpoint
        self._shelf = shelf
        self._optimisers: list[Adam] = []
        self._warned, self._stages, self.snapshots = False, 0, snapshots
        self._holdings, self._average = Holdings([], []), Average([], 0)
        self.history = History()
        self.progress = torch.zeros((), device=compute.device)
        """The finished fraction of the current stage. Build schedules from it: it lives on the device."""
        if not compute.reference:
            keep_freed_memory()

    def adam(
        self, *trained: Trainable, lr: float, betas: tuple[float, float] = (0.5, 0.999), **options: Any
    ) -> Adam:
        """For networks or parameters of the method. `options` are those of `torch.optim.Adam`."""
        self._optimisers.append(Adam(trained, self._compute, lr, betas, **options))
        return self._optimisers[-1]

    def pretrain(self, step: Step, *, length: int) -> None:
        """Call `step` `length` times, in a stage that precedes the main one."""
        if length:
            self._run(Stage([step], length, length, main=False))

    def pretrain_shared(self, step: Step, network: nn.Module, *, length: int, settings: object) -> None:
        """As `pretrain`, once for all of a method's variants that have these `settings`.

        The stage must change nothing but `network`, and depend on no other setting.
        """
        shelf = self._shelf and self._shelf.file(network.state_dict(), repr(settings), length)
        if shelf and is_whole(shelf):
            state, seconds = read_tensors(shelf)
            network.load_state_dict(state)
            self.history.seconds += seconds  # or a method's time would depend on the order of the runs
            self._stages += bool(length)
            return
        start = time.perf_counter() + self.history.seconds
        # With random numbers of its own, so that skipping it changes no other stage's.
        with self._compute.seeded(torch.initial_seed() ^ _SHARED_STREAM):
            self.pretrain(step, length=length)
        if shelf:
            try_writing(shelf, network.state_dict(), time.perf_counter() - start + self.history.seconds)

    def train(self, *steps: Step, length: int, turn: int = 1) -> None:
        """The main stage, with checkpoints. Several steps alternate, each for `turn` calls at a time."""
        if self.history.steps:
            raise RuntimeError("fit may call trainer.train once; use trainer.pretrain for earlier stages")
        self.history.steps = length
        if getattr(getattr(self._method, "settings", None), "average_weights", False):
            kept = self._method.named_parameters()
            spared = getattr(self._method, "training_only", ())
            self._average = Average((own for name, own in kept if name.split(".")[0] not in spared), length)
        self._run(Stage(steps, length, turn, main=True))

    def _run(self, stage: Stage) -> None:
        due = [max(1, round(fraction * stage.length)) for fraction in CHECKPOINTS] if stage.main else []
        self._stages += 1
        self._hold(stage)
        start = time.perf_counter() - self._resume(stage)
        for done in self._advance(stage):
            if done % _CHECK_EVERY and done != stage.length and done not in due:
                continue
            self._check_finite(stage)
            paused = time.perf_counter()
            if done in due:
                with self._average.in_place(for_good=done == stage.length):
                    for fraction in (CHECKPOINTS[index] for index, step in enumerate(due) if step == done):
                        self._on_checkpoint(fraction)
            # What fit derives from a pretraining stage must come from the very weights that it ended with.
            if self.snapshots and (self.snapshots.due() if done < stage.length else not stage.main):
                self._save(stage, seconds=paused - start)
            # Writing files is not training time.
            self.history.seconds -= (pause := time.perf_counter() - paused)
            start += pause
        if stage.main:
            self.history.curves = _curves(stage)

    def _hold(self, stage: Stage) -> None:
        own = [*self._method.state_dict(keep_vars=True).values(), self]
        self._holdings = Holdings([*stage.steps, self._method, self._optimisers], own)

    def _save(self, stage: Stage, seconds: float) -> None:
        assert self.snapshots
        assert stage.sums is not None
        if (packed := self._holdings.packed()) is None:
            self.snapshots = None  # an interrupted run starts the stage again, to the same numbers
        else:
            facts = {"done": stage.done, "names": stage.names, "seconds": seconds}
            self.snapshots.save(self._stages, self._state() | {"sums": stage.sums, "packed": packed}, facts)

    def _resume(self, stage: Stage) -> float:
        """Pick the stage up from its snapshot, if it has one. Returns the seconds that it had trained for."""
        if not (saved := self.snapshots and self.snapshots.load(self._stages)):
            return 0
        state, facts = saved
        self._restore(state)
        self._holdings.restore(state["packed"])
        stage.done, stage.names, stage.sums = (
            facts["done"],
            facts["names"],
            state["sums"].to(self.progress.device),
        )
        self.history.seconds += facts["seconds"]
        log.warning("%s resumes at step %d of %d", self._method.name, stage.done, stage.length)
        return facts["seconds"]

    def _advance(self, stage: Stage) -> Iterator[int]:
        """Take the stage's remaining steps, yielding the count after each."""
        refresh(self._fast_weights())
        calls = [self._prepare(step, stage) for step in stage.steps]
        while stage.done < stage.length:
            self.progress.fill_(stage.done / stage.length)
            losses = calls[stage.done // stage.turn % len(calls)]()
            if stage.sums is None:
                stage.sums = losses.new_zeros(_CURVE_POINTS, len(losses))
            stage.sums[stage.point(stage.done)].add_(losses)
            stage.done += 1
            self._average.update(stage.done)
            yield stage.done

    def _prepare(self, step: Step, stage: Stage) -> Callable[[], Tensor]:
        def eager() -> Tensor:
            losses = _named_losses(step(), self.progress.device)
            if stage.names not in ([], list(losses)):
                raise ValueError(f"a stage's steps must name the same losses: {stage.names}, {list(losses)}")
            stage.names = list(losses)
            # Now, because a replay of another step would not notice that this one has clipped a weight.
            refresh([weight for weight in self._fast_weights() if weight.is_stale])
            return torch.stack(list(losses.values()))

        return partial(next, self._replayed(eager)) if self._captures() else eager

    def _captures(self) -> bool:
        return self._compute.cuda and not self._compute.reference and not self._holdings.runs_in_python

    def _replayed(self, eager: Callable[[], Tensor]) -> Iterator[Tensor]:
        """The first step is eager. It shows whether a step changes what no warm-up could give back."""
        held, losses = self._tensors(), eager()
        name = self._holdings.changed() or self._rebound(held)
        yield losses
        try:
            if name:
                raise graphs.UnreplayableError(f"a step changes {name} in Python, and not a tensor in place")
            call = self._captured(eager)
        except RuntimeError as error:
            if not self._warned:
                cause = str(error).split("\n")[0]
                log.warning("%s trains without a CUDA graph: %s", self._method.name, cause)
            self._warned, call = True, eager
        while True:
            yield call()

    def _captured(self, eager: Callable[[], Tensor]) -> Callable[[], Tensor]:
        moments = [tensor for optimiser in self._optimisers for tensor in optimiser.tensors()]
        before = {name: tensor.clone() for name, tensor in self._state().items()}
        kept = [tensor.clone() for tensor in moments]
        try:
            return graphs.capture(eager, self.progress.device)
        finally:
            self._restore(before)
            for tensor, values in zip(moments, kept, strict=True):
                tensor.copy_(values)

    def _check_finite(self, stage: Stage) -> None:
        assert stage.sums is not None
        finite = stage.sums.isfinite().all(0).tolist()
        if not all(finite):
            name = stage.names[finite.index(False)]
            raise DivergedError(f"the {name} loss is not finite by step {stage.done} of {stage.length}")

    def _tensors(self) -> dict[str, Tensor]:
        own = {f"method.{name}": tensor for name, tensor in self._method.state_dict().items()}
        return own | {f"held.{path}": tensor for path, tensor in self._holdings.tensors().items()}

    def _rebound(self, held: Mapping[str, Tensor]) -> str | None:
        """The name of one of the `held` tensors that now has other memory, if there is any."""
        now = self._tensors()
        moved = (name for name in held if name not in now or not held[name].is_set_to(now[name]))
        return next((name.rpartition(".")[2] for name in moved), None)

    def _state(self) -> dict[str, Tensor]:
        state = self._tensors()
        state |= {f"average.{index}": mean for index, mean in enumerate(self._average.means)}
        state["random.cpu"] = torch.get_rng_state()
        if self._compute.cuda:
            state["random.cuda"] = torch.cuda.get_rng_state(self._compute.device)
        return state

    def _restore(self, saved: Mapping[str, Tensor]) -> None:
        # In place, because a captured graph holds these tensors' addresses.
        for name, tensor in self._state().items():
            if not name.startswith("random.") and not tensor.equal(saved[name].to(tensor.device)):
                tensor.copy_(saved[name])
        refresh(self._fast_weights())
        torch.set_rng_state(saved["random.cpu"])
        if self._compute.cuda:
            torch.cuda.set_rng_state(saved["random.cuda"], self._compute.device)

    def _fast_weights(self) -> list[FastWeight]:
        return [weight for optimiser in self._optimisers for weight in optimiser.fast.values()]


def _named_losses(losses: Any, device: torch.device) -> dict[str, Tensor]:
    """What a step returns: its losses by name, or one loss. Each is a number or a tensor of one value."""
    found = {}
    for name, loss in losses.items() if isinstance(losses, Mapping) else [("loss", losses)]:
        if not isinstance(loss, Tensor | Real) or (isinstance(loss, Tensor) and loss.numel() != 1):
            what = f"has shape {tuple(loss.shape)}" if isinstance(loss, Tensor) else f"is {loss!r}"
            raise TypeError(
                f"a step must return a number for each loss, as in {{'error': loss}}, but {name} {what}"
            )
        if isinstance(loss, Tensor) and not loss.dim() and loss.is_floating_point():
            found[name] = loss.detach()
        else:
            found[name] = torch.as_tensor(loss, device=device).detach().float().reshape(())
    return found


def _curves(stage: Stage) -> dict[str, list[tuple[int, float]]]:
    assert stage.sums is not None
    counts = torch.bincount(torch.arange(stage.length) * min(_CURVE_POINTS, stage.length) // stage.length)
    means = stage.sums[: len(counts)].cpu() / counts[:, None]
    ends = counts.cumsum(0).tolist()
    return {
        name: [(end, float(f"{mean:.4g}")) for end, mean in zip(ends, column, strict=True)]
        for name, column in zip(stage.names, means.T.tolist(), strict=True)
    }
