"""The Python interface: load a dataset, fit a method under the protocol, load a saved one."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from bench import registry
from bench.data.catalog import Catalog
from bench.data.dataset import Dataset
from bench.engine.device import Compute
from bench.errors import InputError
from bench.method import Method
from bench.model import fitted
from bench.model.fitted import Choices, Fitted
from bench.protocol.judge import DEFAULT_SYNTHETIC, Judge
from bench.protocol.metrics import SeenUnseenCurve, accuracy
from bench.protocol.selection import best, choice
from bench.results.store import Store
from bench.runner.plan import TUNING_SEED, Cell


class Predictor(Fitted):
    """Made by `bench.fit` or `bench.load`."""

    def score(self, dataset: Dataset) -> dict[str, float]:
        """T1 and, if the split has seen test rows, U, S, H and AUSUC, on the dataset's test rows."""
        if dataset.names_of(dataset.classes) != self.classes:
            raise InputError(f"The classes of {dataset.name} are not those that this predictor tells apart.")
        unseen, rows = dataset.unseen_classes, dataset.test_unseen_rows
        conventional = self.among(dict(zip(map(str, unseen), dataset.embeddings[unseen], strict=True)))
        guesses = unseen[conventional.scores(dataset.features[rows]).argmax(1)]
        metrics = {"T1": accuracy(guesses, dataset.labels[rows])}
        if len(dataset.test_seen_rows):
            rows = np.concatenate([dataset.test_seen_rows, rows])
            scores, is_unseen = self.scores(dataset.features[rows]), self.task.unseen.cpu().numpy()
            curve = SeenUnseenCurve.trace(scores, dataset.positions(rows), is_unseen)
            metrics |= {**curve.at(0), "AUSUC": curve.area()}
        return metrics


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
    device: str = "auto",
    precision: str = "auto",
    results: str | Path | None = None,
) -> Predictor:
    """Tune on validation classes, then train on all training rows. No test row is read.

    With `results`, the folder of `bench run`, its tuning run and training are reused if they are there.
    """
    method = registry.choose_methods([method])[0] if isinstance(method, str) else method
    compute, store = Compute.resolve(device, precision), Store(Path(results)) if results else None
    cell = Cell.of(method, dataset, budget, settings or {}, compute.precision)
    experiment = cell.experiment(compute, store.models if store else None)
    stored = store.read(cell.tuning_id) if store and store.has(cell.tuning_id) else None
    tuned = stored["scores"] if stored else experiment.evaluate(TUNING_SEED).scores

    # One model serves both tasks: the checkpoint with the best H, or T1 if the split has no seen test rows.
    calibrated = {score["task"]: score for score in best(tuned) if score["classifier"] == "calibrated"}
    chosen, kind = calibrated.get("gzsl", calibrated["zsl"]), experiment.kinds["calibrated"]
    checkpoint = chosen["checkpoint"]
    conventional = next(score for score in tuned if choice(score) == (checkpoint, "calibrated", "zsl"))
    judge = Judge(experiment.model_at(checkpoint, seed), dataset, seed)
    final, task = judge.classifier(kind, chosen["synthetic"], generalized=True)
    bias = chosen["bias"] * judge.spread(judge.scores(final, task, judge.ruler()))
    choices = Choices(kind, checkpoint, conventional["synthetic"] or DEFAULT_SYNTHETIC, bias, seed)
    return Predictor(judge.model, task, final, choices, dataset.names_of(dataset.classes))


def load(
    folder: str | Path,
    *,
    device: str = "auto",
    precision: str = "auto",
    plugins: Sequence[str | Path | type[Method]] = (),
) -> Predictor:
    """A saved predictor, on any device. `plugins` are the files or classes of methods from outside."""
    known = registry.methods(*(Path(each) for each in plugins if isinstance(each, str | Path)))
    known = known | {each.name: each for each in plugins if isinstance(each, type)}
    return fitted.load(Predictor, Path(folder), known, Compute.resolve(device, precision))
