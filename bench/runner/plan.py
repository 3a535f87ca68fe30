"""The grid: cells of a method on a dataset, and their runs."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from functools import cached_property

from bench import registry
from bench.data import glyphs
from bench.data.dataset import Dataset
from bench.engine import NUMERICS_VERSION
from bench.errors import InputError, choose
from bench.identity import digest
from bench.method import Method
from bench.protocol.scoring import Score
from bench.protocol.selection import PROTOCOL_VERSION
from bench.settings import Settings

BUDGETS = ("paper", "quick")
TUNING_SEED = 0


@dataclass(frozen=True, eq=False)
class Cell:
    """One method setting on one dataset: a tuning run, and the seeds that share it."""

    method: type[Method]
    settings: Settings
    dataset: Dataset
    budget: str
    precision: str

    @cached_property
    def key(self) -> dict[str, str]:
        """The columns that name the cell in the result files."""
        return {
            "method": self.method.name,
            "variant": self.settings.variant(self.method.preset(self.budget, self.dataset.name)),
            "dataset": self.dataset.name,
            "features": self.dataset.feature_name,
            "embedding": self.dataset.embedding_name,
            "split": self.dataset.split_name,
            "budget": self.budget,
        }

    @cached_property
    def tuning_id(self) -> str:
        """Covers all that can move a validation score. No test row is part of it."""
        code = registry.code_digest(self.method.__module__), NUMERICS_VERSION, PROTOCOL_VERSION
        return digest(self.key, code, asdict(self.settings), self.precision, self.dataset.tuning.digest)

    @cached_property
    def recipe(self) -> str:
        """Shared by exactly the final runs that may be averaged, given the same tuning result."""
        return digest(self.tuning_id, self.dataset.digest)


@dataclass(frozen=True, eq=False)
class Run:
    """A cell's tuning run or, given that run's scores, one of its final runs."""

    cell: Cell
    seed: int = TUNING_SEED
    tuned: list[Score] | None = None

    @property
    def stage(self) -> str:
        return "tune" if self.tuned is None else "final"

    @cached_property
    def id(self) -> str:
        return self.cell.tuning_id if self.tuned is None else digest(self.cell.recipe, self.tuned, self.seed)

    def __str__(self) -> str:
        key = self.cell.key
        return (
            f"{key['method']} on {key['dataset']}, {'tuning' if self.tuned is None else f'seed {self.seed}'}"
        )


def choose_methods(names: Sequence[str]) -> list[type[Method]]:
    known = registry.methods()
    return [known[name] for name in dict.fromkeys(choose("method", name, known) for name in names or known)]


def plan_cells(
    methods: Sequence[type[Method]],
    datasets: Sequence[Dataset],
    budget: str | None,
    changes: Mapping[str, str],
    precision: str,
) -> list[Cell]:
    """Every method on every dataset. A change applies to the methods that have that setting."""
    valid = {name for method in methods for name in asdict(method.defaults)}
    changes = {choose("setting", key.replace("-", "_"), valid): value for key, value in changes.items()}
    cells = []
    for dataset in datasets:
        chosen = choose("budget", budget or ("quick" if dataset.name == glyphs.NAME else "paper"), BUDGETS)
        for method in methods:
            own = {key: value for key, value in changes.items() if key in asdict(method.defaults)}
            settings = method.preset(chosen, dataset.name).changed(own)
            if not method.generates() and settings.classifier != "own":
                raise InputError(f"{method.name} generates no features, so it takes no other classifier.")
            cells.append(Cell(method, settings, dataset, chosen, precision))
    return cells
