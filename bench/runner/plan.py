"""Cells of a method on a dataset, their runs, and what identifies them."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Self

from bench.data import glyphs
from bench.data.dataset import Dataset
from bench.data.splits import fold
from bench.engine import NUMERICS_VERSION
from bench.engine.device import Compute
from bench.errors import InputError, choose
from bench.identity import code_digest, digest
from bench.method import Method
from bench.protocol.scoring import Experiment
from bench.protocol.selection import PROTOCOL_VERSION, Score
from bench.registry import preset
from bench.results.store import FORMAT_VERSION, Record, probe_id
from bench.schema import method_label, split_details
from bench.settings import BUDGETS, Settings

TUNING_SEED = 0


def code_of(method: type[Method]) -> str:
    return digest(code_digest(method.__module__), NUMERICS_VERSION, PROTOCOL_VERSION)


@dataclass(frozen=True, eq=False)
class Cell:
    """One method setting on one dataset: a tuning run, and the seeds that share it."""

    method: type[Method]
    settings: Settings
    dataset: Dataset
    budget: str
    precision: str

    @classmethod
    def of(
        cls,
        method: type[Method],
        dataset: Dataset,
        budget: str | None,
        changes: Mapping[str, object],
        precision: str,
    ) -> Self:
        budget = choose("budget", budget or ("quick" if dataset.name == glyphs.NAME else "paper"), BUDGETS)
        settings = preset(method, budget, dataset.name).changed(changes)
        if not method.generates() and settings.classifier != "own":
            raise InputError(f"{method.name} generates no features, so it takes no other classifier.")
        return cls(method, settings, dataset, budget, precision)

    @cached_property
    def code(self) -> str:
        """As the command first read it. It travels with the cell, so a worker can tell if its own differs."""
        return code_of(self.method)

    def relocated(self, feature_file: Path) -> Self:
        """The same cell and `code`, with its features at another machine's path."""
        cell = replace(self, dataset=replace(self.dataset, feature_file=feature_file))
        vars(cell).update(code=self.code)
        return cell

    @cached_property
    def key(self) -> dict[str, Any]:
        """The columns that name the cell in the result files."""
        return {
            "method": self.method.name,
            "variant": self.settings.variant(preset(self.method, self.budget, self.dataset.name)),
            "dataset": self.dataset.name,
            "features": self.dataset.feature_name,
            "embedding": self.dataset.embedding_name,
            "split": self.dataset.split_name,
            "budget": self.budget,
            "shots": self.dataset.shots,
        }

    @cached_property
    def tuning_id(self) -> str:
        """Covers all that can move a validation score. No test row is part of it."""
        data = fold(self.dataset).digest, len(self.dataset.test_seen_rows) > 0
        return digest(self.key, self.code, asdict(self.settings), self.precision, data)

    @cached_property
    def recipe(self) -> str:
        """Shared by exactly the final runs that may be averaged, given the same tuning result."""
        return digest(self.tuning_id, self.dataset.digest)

    def experiment(self, compute: Compute, models: Path | None = None) -> Experiment:
        return Experiment(self.method, self.settings, self.dataset, compute, models)

    def claim(self) -> Record:
        return {
            "cell": self.key,
            "recipe": self.recipe,
            "tuning_id": self.tuning_id,
            "method": digest(self.code, asdict(preset(self.method, self.budget, self.dataset.name))),
            "data": self.dataset.digest,
            "statistics": self.dataset.statistics(),
        }


@dataclass(frozen=True, eq=False)
class Run:
    """A cell's tuning run; given that run's scores, a final run; given a probe too, a measurement of that."""

    cell: Cell
    seed: int = TUNING_SEED
    tuned: list[Score] | None = None
    probe: dict[str, Any] | None = None

    @property
    def stage(self) -> str:
        return "probe" if self.probe else "final" if self.tuned else "tune"

    @cached_property
    def id(self) -> str:
        if not self.tuned:
            return self.cell.tuning_id
        final = digest(self.cell.recipe, self.tuned, self.seed)
        return probe_id(final, self.probe) if self.probe else final

    def record(self, result: Record) -> Record:
        return {
            "format": FORMAT_VERSION,
            "run_id": self.id,
            "cell": self.cell.key,
            "seed": self.seed,
            "stage": self.stage,
            "precision": self.cell.precision,
            "recipe": self.tuned and self.cell.recipe,
            "tuning": self.tuned and digest(self.tuned),
            "closed_form": bool(self.cell.method.grid),
            "settings": asdict(self.cell.settings),
            **result,
        }

    def __str__(self) -> str:
        key = self.cell.key
        parts = [f"{method_label(key['method'], key['variant'])} on {key['dataset']}"]
        parts += split_details(key["split"], key["shots"])
        parts += [f"seed {self.seed}" if self.tuned else "tuning"]
        return ", ".join(parts + ([self.probe["kind"]] if self.probe else []))
