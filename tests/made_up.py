"""Made-up result CSVs for the tests of the report and of the checks."""

import csv
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from bench.report import markdown, pages
from bench.report.document import Chart
from bench.results.cells import Results, boards_of
from bench.results.folder import open_results
from bench.schema import CELL

DATA = {"dataset": "FLO", "features": "res50", "embedding": "att", "split": "proposed"}
OFFICIAL = {"dataset": "CUB", "features": "res101"}
METRICS = ["run_id", *CELL, "seed", "selection", "classifier", "metric", "value"]
AWKWARD = "_a|b*c* <i>$x^$ [d](e) `f` &amp; 5% #{~} \\"


def cell(method: str, **changes: Any) -> dict[str, Any]:
    named = {"method": method, "variant": "default", **DATA, "budget": "quick", "shots": 0}
    named |= {"protocol": 2, "search": 1, "pool": "none"}
    return named | {key: value for key, value in changes.items() if key in named}


class Folder:
    """A results folder, filled one cell at a time."""

    def __init__(self, root: Path, name: str = "results") -> None:
        self.results, self.out = root / name, root / "reports"
        self.results.mkdir(parents=True)
        self.rows: dict[str, list[dict[str, Any]]] = defaultdict(list, metrics=[])

    def run(self, method: str, seed: int, **changes: Any) -> dict[str, Any]:
        run = {"run_id": f"{len(self.rows['runs']):03}", **cell(method), "seed": seed, "stage": "final"}
        run |= {"status": "ok", "train_seconds": 10 + seed, "device": "cpu", "precision": "fp32", "error": ""}
        self.rows["runs"].append(run | changes)
        return self.rows["runs"][-1]

    def add(self, method: str, scores: Sequence[float], native_u: float = 30, **changes: Any) -> list[str]:
        """Native scores are 10 below the calibrated ones; the oracle adds 1 more with each seed."""
        runs = [self.run(method, seed, **changes) for seed in range(len(scores))]
        for seed, (run, h) in enumerate(zip(runs, scores, strict=True)):
            values = {
                "calibrated": {"T1": h + 5, "U": 40, "S": 70, "H": h, "AUSUC": 35},
                "native": {"T1": h - 5, "U": native_u, "S": 60, "H": h - 10},
            }
            self.rows["metrics"] += [
                {**run, "selection": rule, "classifier": name, "metric": metric, "value": x + gain}
                for rule, gain in (("val", 0), ("last", -7), ("oracle", seed + 1))
                for name in values
                for metric, x in values[name].items()
                if metric == "T1" or run["split"] == "proposed"
            ]
            self.curve(run["run_id"], "seen-unseen", [(0, 80), (40, 70), (h + 5, 0)])
        return [run["run_id"] for run in runs]

    def curve(self, run_id: str, name: str, points: Sequence[tuple[float, float]]) -> None:
        self.rows["curves"] += [{"run_id": run_id, "curve": name, "x": x, "y": y} for x, y in points]

    def plan(
        self, study: str, row: str, method: str, scores: Sequence[float] = (), **given: Any
    ) -> list[str]:
        """A line of studies.csv, and a run of its cell for each score."""
        line = {key: given.pop(key, "") for key in ("setting", "x", "changes", "note")}
        self.rows["studies"].append({"study": study, "row": row, **line, **cell(method, **given)})
        return self.add(method, scores, **given)

    def define(self, study: str, source: str) -> None:
        (self.results / "studies").mkdir(exist_ok=True)
        (self.results / "studies" / f"{study}.toml").write_text(source, encoding="utf-8")

    def probe(self, study: str, run_id: str, **given: Any) -> None:
        empty = dict.fromkeys(("synthetic", "metric", "value", "error"), "")
        self.rows["probes"].append({"study": study, "run_id": run_id, "status": "ok", **empty, **given})

    def points(self, study: str, run_id: str, names: Sequence[str], group: str, count: int = 5) -> None:
        random = np.random.default_rng(len(self.rows["points"]))
        for name in names:
            centre = random.uniform(-50, 50, 2)
            for source in ("real", "synthetic") if group == "unseen" else ("real",):
                tags = {"study": study, "run_id": run_id, "class": name, "group": group, "source": source}
                cloud = random.normal(centre + random.normal(0, 3, 2), 3, (count, 2)).round(2)
                self.rows["points"] += [{**tags, "x": x, "y": y} for x, y in cloud]

    def save(self) -> Path:
        for name, rows in self.rows.items():
            if rows or name == "metrics":
                with (self.results / f"{name}.csv").open("w", newline="", encoding="utf-8") as file:
                    writer = csv.DictWriter(file, list(rows[0]) if rows else METRICS, extrasaction="ignore")
                    writer.writeheader()
                    writer.writerows(rows)
        return self.results

    def read(self) -> Results:
        return open_results(self.save())

    def pages(self) -> dict[str, list[Any]]:
        results = self.read()
        return pages.pages(results, boards_of(results.cells_of("main")))

    def page(self, name: str = "README.md") -> str:
        return markdown.page(self.pages()[name])

    def charts(self, name: str) -> list[Chart]:
        return [part for part in self.pages()[name] if isinstance(part, Chart)]


def section(text: str, title: str) -> str:
    return text.split(f"\n## {title}")[1].split("\n## ")[0]


def rows(text: str) -> list[list[str]]:
    return [line[2:-2].split(" | ") for line in text.splitlines() if line.startswith("| ")]
