"""The Python interface: load a dataset, fit a method under the protocol, load a saved one."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from bench import registry
from bench.data.catalog import Catalog
from bench.data.dataset import Dataset
from bench.engine.device import Compute
from bench.errors import DivergedError, InputError
from bench.method import Method
from bench.model import saving
from bench.model.fitted import Fitted
from bench.protocol.choice import Score, leader
from bench.protocol.metrics import metrics
from bench.protocol.predictions import ZSL, Predictions, rows_of, tasks_of
from bench.protocol.scorer import Scorer
from bench.results.store import Store
from bench.runner.runs import Experiment, Run


class Predictor(Fitted):
    """Made by `bench.fit` or `bench.load`."""

    def score(self, dataset: Dataset) -> dict[str, float]:
        """T1 and, if the split has seen test rows, U, S, H and AUSUC, on the dataset's test rows."""
        if dataset.names_of(dataset.classes) != self.classes:
            raise InputError(f"The classes of {dataset.name} are not those that this predictor tells apart.")
        unseen = {str(label): dataset.embeddings[label] for label in dataset.unseen_classes}
        found: dict[str, float] = {}
        for task in tasks_of(dataset):
            predictor = self.among(unseen) if task == ZSL else self
            scores = predictor.scores(dataset.features[rows_of(dataset, task)])
            found |= metrics(Predictions.of(scores, dataset, task), with_area=True)
        return found

    def save(self, folder: str | Path) -> None:
        """Into a new folder, which `bench.load` and `bench predict` read."""
        saving.save(self, Path(folder))


def load_dataset(
    name: str = "glyphs",
    data: str | Path | None = None,
    *,
    features: str | None = None,
    embedding: str = "att",
    split: str = "proposed",
) -> Dataset:
    """A dataset of the `data` folder, or the built-in one. The arguments are those of `bench run`."""
    return Catalog(Path(data) if data else None).load(name, features, embedding, split)


def fit(
    method: str | type[Method],
    dataset: Dataset,
    *,
    budget: str | None = None,
    settings: Mapping[str, object] | None = None,
    seed: int = 0,
    search: int = 1,
    device: str = "auto",
    precision: str = "auto",
    results: str | Path | None = None,
) -> Predictor:
    """Tune on validation classes, then train on all training rows. No test label is read.

    With `results`, the folder of `bench run`, its tuning run and training are reused if they are there.
    """
    method = registry.choose_methods([method])[0] if isinstance(method, str) else registry.adopt(method)
    compute, store = Compute.resolve(device, precision), Store(Path(results)) if results else None
    experiment = Experiment(
        method, dataset, budget, settings or {}, compute.precision, store=store, search=search
    )
    tuned, errors = {}, []
    for run in experiment.tunings(seed):
        try:
            tuned[run.candidate] = _validation_scores(run, compute, store)
        except DivergedError as error:
            errors.append(error)
    if not tuned:
        raise errors[0]
    final = experiment.final(seed, tuned)
    # One model serves both tasks: the checkpoint with the best H, or T1 if the split has no seen test rows.
    checkpoint = leader(tuned[final.candidate], experiment.task)["checkpoint"]
    model = final.training(compute).run(store.models if store else None).at(checkpoint)
    choices = [score for score in tuned[final.candidate] if score["checkpoint"] == checkpoint]
    return Scorer(model, dataset, seed).fitted(Predictor, choices)


def _validation_scores(run: Run, compute: Compute, store: Store | None) -> list[Score]:
    stored = store.read(run.id) if store and store.has(run.id) else None
    return (stored or run.perform(compute, store.models if store else None))["scores"]


def load(
    folder: str | Path,
    *,
    device: str = "auto",
    precision: str = "auto",
    plugins: Sequence[str | Path | type[Method]] = (),
) -> Predictor:
    """A saved predictor, on any device. `plugins` are the files or classes of methods from outside."""
    return saving.load(
        Predictor, Path(folder), registry.with_plugins(plugins), Compute.resolve(device, precision)
    )
