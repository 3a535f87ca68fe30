"""Copies seed 0's published tuning runs into a results folder, so that a grid there needs half the time.

python benchmarks/copy_tuning.py FOLDER

cvae and every variant are left to tune again, so that a fault in tuning still shows.
"""

import json
import shutil
import sys
from pathlib import Path

PUBLISHED = Path(__file__).parents[1] / "results" / "records"


def copy_tuning(results: Path) -> None:
    (results / "records").mkdir(parents=True, exist_ok=True)
    for path in PUBLISHED.iterdir():
        record = json.loads(path.read_bytes())
        if record["stage"] == "tune" and record["seed"] == 0:
            cell = record["cell"]
            if cell["variant"] == "default" and cell["method"] != "cvae":
                shutil.copy(path, results / "records")


if __name__ == "__main__":
    copy_tuning(Path(sys.argv[1]))
