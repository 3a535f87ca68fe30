"""Describes a dataset for `bench data inspect`."""

from collections.abc import Iterable

import numpy as np

from bench.data import soundness, xlsa17
from bench.data.catalog import Catalog

_VERSIONS = {
    "v1": "train_loc and val_loc include test rows",
    "no-val": "there is no val_loc",
    "v2": "train_loc and val_loc hold no test row",
    "standard": "no seen class is tested, so only T1 is scored",
}
_SHOWN = 6


def describe(catalog: Catalog, reading: xlsa17.Reading) -> list[tuple[str, str]]:
    dataset = reading.dataset
    name, sizes = dataset.name, dataset.statistics()
    per_class = np.unique(dataset.labels, return_counts=True)[1]
    span = " to ".join(f"{size:,}" for size in sorted({per_class.min(), per_class.max()}))
    meaning = f": {_VERSIONS[reading.version]}" if reading.version in _VERSIONS else ""
    repair = f"{reading.leaked_rows:,} test rows in train_loc or val_loc are kept out of training and tuning"
    features = "{rows:,} rows × {feature_width:,}".format(**sizes)
    embedding = f"{len(dataset.embeddings):,} classes × {sizes['embedding_width']:,}"
    classes = "{seen_classes:,} seen, {unseen_classes:,} unseen".format(**sizes)
    rows = "{train_rows:,} training, {test_seen_rows:,} test seen, {test_unseen_rows:,} test unseen"
    embeddings = catalog.embeddings(name, dataset.split_name)
    facts = {
        "folder": str(catalog.folders.get(name, "built in")),
        "features": f"{features}, from {_among(dataset.feature_name, catalog.feature_files(name))}",
        "embedding": f"{embedding}, from {_among(dataset.embedding_name, embeddings)}",
        "first class": f"{dataset.names_of(np.arange(1))[0]}, with {_start(dataset.embeddings[0])}",
        "first row": f"of {dataset.names_of(dataset.labels[:1])[0]}, with {_start(dataset.features[0])}",
        "split": _among(dataset.split_name, catalog.splits(name)),
        "version": reading.version + meaning,
        "classes": f"{classes}, each of {span} rows",
        "rows": rows.format(**sizes),
        "validation": f"{sizes['validation_classes']} seen classes, from {reading.validation_source}",
        "repaired": repair if reading.leaked_rows else "nothing",
    }
    if reading.tuned_rows:
        facts["fine-tuned"] = f"on {reading.tuned_rows:,} rows, none of them tested"
    elif xlsa17.FINETUNED in dataset.feature_name:
        facts["fine-tuned"] = "on rows that the file does not record, so test rows cannot be ruled out"
    return [*facts.items(), *(("warning", doubt) for doubt in soundness.doubts(dataset))]


def _among(chosen: str, present: Iterable[str]) -> str:
    others = [name for name in present if name != chosen]
    return f"{chosen} (also {', '.join(others)})" if others else chosen


def _start(values: np.ndarray) -> str:
    return (
        f"[{', '.join([*(f'{value:.4g}' for value in values[:_SHOWN]), *['...'] * (len(values) > _SHOWN)])}]"
    )
