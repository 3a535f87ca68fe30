"""Measurements on a final run's model, at the checkpoint chosen on validation. None trains it again."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import torch

from bench.data.splits import SPLIT_SEED
from bench.protocol.judge import Judge
from bench.protocol.scoring import Experiment
from bench.protocol.selection import Score, best

Rows = list[dict[str, Any]]
_PCA_WIDTH = 50


def measure(experiment: Experiment, seed: int, tuned: list[Score], probe: Mapping[str, Any]) -> Rows:
    """Rows of probes.csv or, for t-SNE, of points.csv."""
    chosen = {score["task"]: score["checkpoint"] for score in best(tuned) if score["classifier"] == "native"}

    def judge(task: str) -> Judge:
        return Judge(experiment.model_at(chosen.get(task, chosen["zsl"]), seed), experiment.dataset, seed)

    if probe["kind"] == "synthetic":
        kind = experiment.kinds["native"]
        return [row for task in chosen for row in _sweep(judge(task), task, kind, probe["counts"])]
    if probe["kind"] == "tsne":
        return _tsne(judge("gzsl"), probe["seen_classes"], probe["unseen_classes"], probe["points"])
    model = judge("gzsl").model
    with torch.no_grad():
        return [{"metric": name, "value": value} for name, value in model.method.diagnose(model.data).items()]


def _sweep(judge: Judge, task: str, kind: str, counts: Sequence[int]) -> Rows:
    rows = []
    for count in counts:
        metrics = {"T1": judge.top1(kind, count)} if task == "zsl" else judge.curve(kind, count)[0].at(0)
        rows += [{"synthetic": count, "metric": name, "value": value} for name, value in metrics.items()]
    return rows


def _tsne(judge: Judge, seen_classes: int, unseen_classes: int, points: int) -> Rows:
    from sklearn.decomposition import PCA
    from sklearn.manifold import TSNE
    from threadpoolctl import threadpool_limits

    model, split, random = judge.model, judge.split, np.random.default_rng(SPLIT_SEED)
    clouds, tags = [], []
    groups = (
        ("seen", split.seen_classes, seen_classes, split.train_rows),
        ("unseen", split.unseen_classes, unseen_classes, split.test_unseen_rows),
    )
    with model.compute.seeded(judge.seed):
        for group, classes, limit, rows in groups:
            shown = np.sort(random.permutation(classes)[:limit])
            for label, name in zip(shown, split.names_of(shown), strict=True):
                real = random.permutation(rows[split.labels[rows] == label])[:points]
                sources = {"real": model.transform(split.features[real])}
                if group == "unseen":
                    sources["synthetic"] = model.generate(split.embeddings[[label]], points)
                for source, cloud in sources.items():
                    clouds.append(cloud)
                    tags += [{"class": name, "group": group, "source": source}] * len(cloud)
    features = np.concatenate(clouds)
    with threadpool_limits(torch.get_num_threads()):
        features = PCA(min(_PCA_WIDTH, *features.shape), random_state=judge.seed).fit_transform(features)
        tsne = TSNE(perplexity=min(30, (len(features) - 1) / 3), max_iter=600, random_state=judge.seed)
        plane = tsne.fit_transform(features).tolist()
    return [{**tag, "x": round(x, 2), "y": round(y, 2)} for tag, (x, y) in zip(tags, plane, strict=True)]
