"""A cell's runs: what identifies each, and what it does."""

import copy
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import torch

from bench import limits
from bench.data import glyphs
from bench.data.dataset import Dataset
from bench.data.splits import few_shot, fold, fold_sizes
from bench.engine import NUMERICS_VERSION, Shape
from bench.engine.device import Compute
from bench.errors import DivergedError, InputError, choose
from bench.identity import digest
from bench.method import Method
from bench.model.training import Training
from bench.protocol import final, probes
from bench.protocol.choice import SCORING_VERSION, Score
from bench.protocol.metrics import SeenUnseenCurve
from bench.protocol.predictions import GZSL, packed, tasks_of
from bench.protocol.search import Search, changes_of
from bench.protocol.tuning import candidates, counts, space, tune
from bench.registry import origin, preset
from bench.results.store import FORMAT_VERSION, Record, Store, probe_id
from bench.schema import Cell
from bench.settings import BUDGETS, Settings, pool_of

_WIDE = 10_000
"""No smaller setting takes a built-in method past the limit of weights."""


class Experiment:
    """A cell with all that its runs need. It travels to workers, so they run what the command worked out."""

    def __init__(
        self,
        method: type[Method],
        dataset: Dataset,
        budget: str | None,
        changes: Mapping[str, object],
        precision: str,
        shots: int = 0,
        store: Store | None = None,
        search: int = 1,
    ) -> None:
        budget = choose("budget", budget or ("quick" if dataset.name == glyphs.NAME else "paper"), BUDGETS)
        usual = preset(method, budget, dataset.name, dataset.feature_name)
        self.method, self.settings, self.precision = method, usual.changed(changes), precision
        if not method.generates(self.settings) and self.settings.classifier != "own":
            raise InputError(f"{method.name} generates no features, so it takes no other classifier.")
        self.candidates = candidates(method, self.settings)
        self.dataset = few_shot(dataset, shots) if shots else dataset
        self.task = tasks_of(dataset)[-1]
        """The one that chooses among candidates."""
        variant, pool = self.settings.variant(usual), pool_of(self.settings)
        self.cell = Cell(method.name, variant, *dataset.identity, budget, shots, search=search, pool=pool)
        fixed = [key.replace("-", "_").lower() for key in changes]
        self.search = (
            Search(search, space(method, self.settings, fixed), _fold_rows(dataset, self.task))
            if search > 1
            else Search()
        )
        self._drawn: dict[str, Settings] = {}

        self._require_limits(usual)

        # Only a run shows which files a method reads, so a file enters the identity once it is edited.
        self.code = origin(method).digest
        first = store.first_loads(self.code) if store else {}
        self.loads = origin(method).on_disk(first)
        self.edited = sorted(self.loads.items() - first.items())
        code = self.code, self.edited, NUMERICS_VERSION, SCORING_VERSION
        training = self.dataset.training_digest, dataset.validation_classes
        self.setup = digest(self.cell._replace(search=1), code, self.settings.spelt(), precision, *training)
        """Covers all that can move a validation score. No test row is part of it."""
        searched = {"search": asdict(self.search)} if search > 1 else {}
        self.version = digest(self.setup, list(self.candidates), self.dataset.digest, *searched.values())
        """Shared by exactly the final runs that may be averaged."""
        self.request: Record = {
            "cell": self.cell._asdict(),
            "setup": self.setup,
            "version": self.version,
            "candidates": list(self.candidates),
            "task": self.task,
            "precision": precision,
            "method": digest(code, usual.spelt(), list(candidates(method, usual))),
            "data": digest(dataset.digest, dataset.validation_classes),
            "statistics": dataset.statistics(),
            **searched,
        }

    def _require_limits(self, usual: Settings) -> None:
        settings, dataset, cell = self.settings, self.dataset, self.cell
        shape = Shape(dataset.features.shape[1], dataset.embeddings.shape[1], len(dataset.seen_classes))
        if self.method.generates(settings):
            kind = self.method.classifier_kind(settings)
            count = max(each or 0 for each in counts(kind, GZSL, settings, dataset))
            classes = max(len(dataset.unseen_classes), len(dataset.validation_classes))
            limits.require(cell, "synthetic rows a class", count)
            limits.require(
                cell, "synthetic values", count * classes * shape.features, "Lower --set synthetic."
            )
        changed = [value for key, value in asdict(settings).items() if value != getattr(usual, key)]
        if any(isinstance(value, int) and value > _WIDE for value in changed):
            weights = 0
            # On this device a tensor has a shape and no memory. Not every method can be built there.
            with (
                suppress(NotImplementedError, RuntimeError),
                origin(self.method).running(),
                torch.device("meta"),
            ):
                weights = sum(each.numel() for each in self.method(settings, shape).parameters())
            limits.require(cell, "weights", weights)

    def relocated(self, feature_file: Path) -> Self:
        """The same, with its features at another machine's path."""
        moved = copy.copy(self)
        moved.dataset = replace(self.dataset, feature_file=feature_file)
        return moved

    def tunings(self, seed: int) -> list["Run"]:
        draws = self.search.draws(seed)
        self._drawn |= {
            name: self.settings.changed(changes_of(name)) for name in draws if name not in self._drawn
        }
        return [Run(self, seed, candidate) for candidate in dict.fromkeys([*self.candidates, *draws])]

    def settings_of(self, candidate: str) -> Settings:
        return self.candidates.get(candidate) or self._drawn[candidate]

    def final(self, seed: int, tuned: Mapping[str, list[Score]]) -> "Run":
        """From the validation scores of each candidate that did not diverge."""
        return Run(self, seed, chosen := self.search.winner(tuned, self.task, seed), tuned[chosen])


def _fold_rows(dataset: Dataset, task: str) -> float:
    """T1 is as noisy as an accuracy on the fold's unseen rows; H, as its mean with one on the seen rows."""
    _, seen, unseen = fold_sizes(dataset)
    return round(4 / (1 / unseen + 1 / seen) if task == GZSL else unseen, 1)


@dataclass(frozen=True, eq=False)
class Run:
    """A tuning run; given that run's scores, a final run; given a probe too, a measurement of that."""

    experiment: Experiment
    seed: int
    candidate: str
    tuned: list[Score] | None = None
    probe: dict[str, Any] | None = None

    @property
    def stage(self) -> str:
        return "probe" if self.probe else "final" if self.tuned else "tune"

    @cached_property
    def id(self) -> str:
        if not self.tuned:
            return digest(self.experiment.setup, self.seed, self.candidate)
        own = digest(self.experiment.version, self.seed, self.candidate, self.tuned)
        return probe_id(own, self.probe) if self.probe else own

    @cached_property
    def split(self) -> Dataset:
        return self.experiment.dataset if self.tuned else fold(self.experiment.dataset, self.seed)

    def training(self, compute: Compute) -> Training:
        settings = self.experiment.settings_of(self.candidate)
        return Training(self.experiment.method, settings, self.split, self.seed, compute)

    def perform(self, compute: Compute, models: Path | None) -> Record:
        """What the run measures, as part of its record."""
        try:
            return self._measure(self.training(compute), models)
        except torch.linalg.LinAlgError as error:
            raise DivergedError(str(error)) from error

    def _measure(self, training: Training, models: Path | None) -> Record:
        if self.probe and self.tuned:
            lines = probes.measure(self.probe, training, models, self.tuned)
            return {"probe": self.probe, "rows": lines}
        trained = training.run(models)
        history = trained.history
        result = {
            "training_id": training.id,
            "steps": history.steps,
            "train_seconds": round(history.seconds, 2),
        }
        curves: Record = {f"loss:{name}": points for name, points in history.curves.items()}
        if not self.tuned:
            return result | {"scores": tune(trained, self.split, self.seed), "curves": curves}
        selected, predictions = final.evaluate(trained, self.split, self.seed, self.tuned)
        if calibrated := predictions.get(("calibrated", GZSL)):
            curves["seen-unseen"] = SeenUnseenCurve.of(calibrated).points()
        return result | {
            "selected": selected,
            "curves": curves,
            "predictions": packed(predictions, self.split),
        }

    def record(self, result: Record) -> Record:
        experiment = self.experiment
        return {
            "format": FORMAT_VERSION,
            "run_id": self.id,
            "cell": experiment.cell._asdict(),
            "seed": self.seed,
            "stage": self.stage,
            "candidate": self.candidate,
            "precision": experiment.precision,
            "code": experiment.code,
            "edited": [name for name, _ in experiment.edited],
            "setup": experiment.setup,
            "version": experiment.version if self.tuned else None,
            "settings": asdict(experiment.settings_of(self.candidate)),
            **result,
        }

    def __str__(self) -> str:
        stage = self.probe["kind"] if self.probe else "final" if self.tuned else "tuning"
        drawn = f" of {self.candidate}" * (self.candidate not in self.experiment.candidates)
        return f"{self.experiment.cell}, seed {self.seed}, {stage}{drawn}"
