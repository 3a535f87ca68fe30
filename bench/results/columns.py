"""The CSVs of a results folder, and their columns."""

from bench.results.store import DRAFTS, STUDIES
from bench.schema import CELL, DATASET, STATISTICS

# Later columns follow the first format's, so that those keep their places.
_NAMES, _ADDED = CELL[: CELL.index("shots")], CELL[CELL.index("shots") + 1 :]
_RUN = ["run_id", *_NAMES, "seed", "shots"]
_NUMBER = ["checkpoint", "classifier", "synthetic", "metric", "value", *_ADDED, "candidate", "kind", "level"]
_COSTS = ["steps", "train_seconds", "total_seconds", "peak_memory_mb"]
_CARD = "peak_card_memory_mb"
_MAKER = ["device", "precision", "torch_version", "hardware", "threads"]
_INTERVAL = ["classifier", "metric", "mean", "low", "high", "seeds", "covers"]
_STUDY = ["study", "row", "setting", "x", "changes", *_NAMES, "shots", "note", *_ADDED]
COLUMNS = {
    "metrics": [*_RUN, "selection", *_NUMBER],
    "validation": [*_RUN, "chosen", "bias", *_NUMBER, "draw"],
    "runs": [*_RUN, "stage", "status", *_COSTS, *_MAKER, "error", *_ADDED, "candidate", "outdated", _CARD],
    "datasets": [*DATASET, *STATISTICS],
    "curves": ["run_id", "curve", "x", "y"],
    STUDIES: _STUDY,
    DRAFTS: _STUDY,
    "probes": ["study", "run_id", "status", "synthetic", "metric", "value", "error", "row_error"],
    "points": ["study", "run_id", "class", "group", "source", "x", "y"],
    "classes": [*CELL, "class", "group", "rows", "accuracy"],
    "confusions": [*CELL, "class", "taken_for", "share"],
    "summary": [*CELL, *_INTERVAL],
    "differences": [
        "study",
        *(f"{name}_{side}" for side in "ab" for name in CELL),
        *_INTERVAL,
        "p",
        "comparisons",
    ],
}
