"""Measurements on a final run's model, at the checkpoint chosen on validation. None trains it again."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import torch

from bench.data.dataset import Dataset
from bench.data.splits import SPLIT_SEED, fold
from bench.errors import DivergedError
from bench.model.scaled import Model
from bench.model.training import Training
from bench.protocol.choice import Score, best
from bench.protocol.metrics import influences, metrics
from bench.protocol.predictions import tasks_of
from bench.protocol.scorer import Scorer
from bench.protocol.tuning import options

type Line = dict[str, Any]
_PCA_WIDTH = 50


def measure(
    probe: Mapping[str, Any], training: Training, models: Path | None, tuned: list[Score]
) -> list[Line]:
    """Lines of probes.csv or, for t-SNE, of points.csv. `training` is the final run's."""
    dataset, seed = training.dataset, training.seed
    native = {score["task"]: score for score in best(tuned) if score["classifier"] == "native"}
    choices = [native[task] for task in tasks_of(dataset)]
    if probe["kind"] == "synthetic":
        return list(_by_count(training, models, choices, probe["counts"]))
    model = training.run(models).at(choices[-1]["checkpoint"])
    with model.running(seed):
        if probe["kind"] == "tsne":
            return _tsne(
                model, dataset, seed, probe["seen_classes"], probe["unseen_classes"], probe["points"]
            )
        found = {str(name): float(value) for name, value in model.method.diagnose(model.data).items()}
    if wrong := [name for name, value in found.items() if not math.isfinite(value)]:
        raise DivergedError(f"the diagnostic {wrong[0]} is not finite")
    return [{"metric": name, "value": value} for name, value in found.items()]


def _by_count(
    training: Training, models: Path | None, choices: list[Score], counts: Sequence[int]
) -> Iterator[Line]:
    """A softmax's best length depends on the count, so validation chooses it again for each."""
    dataset, seed = training.dataset, training.seed
    final, validation = training.run(models), fold(dataset, seed)
    tuning = replace(training, dataset=validation).run(models) if choices[0]["level"] else None
    for choice in choices:
        checkpoint = choice["checkpoint"]
        scorer = Scorer(final.at(checkpoint), dataset, seed)
        tuner = tuning and Scorer(tuning.at(checkpoint), validation, seed)
        for count in counts:
            own = choice | {"synthetic": count}
            if tuner:
                (own,) = best(options(tuner, "native", choice["task"], checkpoint, choice["kind"], count))
            errors = influences(predictions := scorer.at(own))
            for name, value in metrics(predictions).items():
                error = round(float(np.linalg.norm(errors[name])), 4)
                yield {"synthetic": count, "metric": name, "value": value, "row_error": error}


def _tsne(
    model: Model, split: Dataset, seed: int, seen_classes: int, unseen_classes: int, points: int
) -> list[Line]:
    from sklearn.decomposition import PCA
    from sklearn.manifold import TSNE
    from threadpoolctl import threadpool_limits

    random = np.random.default_rng(SPLIT_SEED)
    clouds, tags = [], []
    groups = (
        ("seen", split.seen_classes, seen_classes, split.train_rows),
        ("unseen", split.unseen_classes, unseen_classes, split.test_unseen_rows),
    )
    for group, classes, limit, rows in groups:
        shown: np.ndarray = np.sort(random.permutation(classes)[:limit])
        for label, name in zip(shown, split.names_of(shown), strict=True):
            members: np.ndarray = rows[split.labels[rows] == label]
            real: np.ndarray = random.permutation(members)[:points]
            sources = {"real": model.rows(split.features[real]).cpu().numpy()}
            if group == "unseen":
                sources["synthetic"] = model.generate(split.embeddings[[label]], points)
            for source, cloud in sources.items():
                clouds.append(cloud)
                tags += [{"class": name, "group": group, "source": source}] * len(cloud)
    features = np.concatenate(clouds)
    with threadpool_limits(torch.get_num_threads()):
        features = PCA(min(_PCA_WIDTH, *features.shape), random_state=seed).fit_transform(features)
        tsne = TSNE(perplexity=min(30, (len(features) - 1) / 3), max_iter=600, random_state=seed)
        plane = tsne.fit_transform(features).tolist()
    return [{**tag, "x": round(x, 2), "y": round(y, 2)} for tag, (x, y) in zip(tags, plane, strict=True)]
