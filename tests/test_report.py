import csv
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pytest
from markdown_it import MarkdownIt
from matplotlib.figure import Figure

from bench.errors import InputError
from bench.report import figures
from bench.report.build import write_report
from bench.report.cells import collect
from bench.report.markdown import escape
from bench.report.results import CELL, STATISTICS, read_results
from bench.studies import published

DATA = {"dataset": "FLO", "features": "res50", "embedding": "att", "split": "proposed"}
METRICS = ["run_id", *CELL, "seed", "shots", "selection", "classifier", "metric", "value"]
AWKWARD = "_a|b*c* <i>$x^$ [d](e) `f` &amp; \\"


class Folder:
    """A results folder, filled one cell at a time."""

    def __init__(self, root: Path) -> None:
        self.results, self.out = root / "results", root / "out"
        self.results.mkdir()
        self.rows: dict[str, list[dict[str, Any]]] = {"metrics": [], "runs": [], "curves": [], "datasets": []}

    def run(self, method: str, seed: int, **changes: Any) -> dict[str, Any]:
        run = {"run_id": f"{len(self.rows['runs']):03}", "method": method, "variant": "default", **DATA}
        run |= {"budget": "quick", "seed": seed, "stage": "final", "status": "ok", "train_seconds": 10 + seed}
        self.rows["runs"].append(run | {"device": "cpu", "precision": "fp32", "error": ""} | changes)
        return self.rows["runs"][-1]

    def add(self, method: str, scores: Sequence[float], native_u: float = 30, **changes: Any) -> None:
        """Native scores are 10 below the calibrated ones; the oracle adds 1 more with each seed."""
        for seed, h in enumerate(scores):
            run = self.run(method, seed, **changes)
            values = {
                "calibrated": {"T1": h + 5, "U": 40, "S": 70, "H": h, "AUSUC": 35},
                "native": {"T1": h - 5, "U": native_u, "S": 60, "H": h - 10},
            }
            self.rows["metrics"] += [
                {
                    "shots": 0,
                    **run,
                    "selection": rule,
                    "classifier": name,
                    "metric": metric,
                    "value": x + gain,
                }
                for rule, gain in (("val", 0), ("last", -7), ("oracle", seed + 1))
                for name in values
                for metric, x in values[name].items()
                if metric == "T1" or run["split"] == "proposed"
            ]
            self.rows["curves"] += [
                {"run_id": run["run_id"], "curve": "seen-unseen", "x": x, "y": y}
                for x, y in ((0, 80), (40, 70), (h + 5, 0))
            ]

    def save(self) -> None:
        for name, rows in self.rows.items():
            if rows or name == "metrics":
                with (self.results / f"{name}.csv").open("w", newline="", encoding="utf-8") as file:
                    writer = csv.DictWriter(file, list(rows[0]) if rows else METRICS, extrasaction="ignore")
                    writer.writeheader()
                    writer.writerows(rows)

    def report(self) -> str:
        self.save()
        return write_report(self.results, self.out).read_text(encoding="utf-8")


@pytest.fixture
def folder(tmp_path: Path) -> Folder:
    return Folder(tmp_path)


@pytest.fixture
def tables(folder: Folder, monkeypatch: pytest.MonkeyPatch) -> Folder:
    """The same, without the time that figures take."""
    monkeypatch.setattr(figures, "draw", lambda *_: [])
    return folder


def section(text: str, title: str) -> str:
    return text.split(f"\n## {title}")[1].split("\n## ")[0]


def rows(text: str) -> list[list[str]]:
    return [line[2:-2].split(" | ") for line in text.splitlines() if line.startswith("| ")]


def test_leaderboard_ranks_and_marks(tables: Folder) -> None:
    tables.add("far", [20, 21, 22])
    tables.add("best", [48, 50, 52])
    tables.add("close", [46, 49, 52])
    tables.add("lone", [30])
    text = tables.report()
    assert text.split("\n## ")[1].startswith("Leaderboard")
    board = rows(section(text, "Leaderboard"))[2:]
    assert [row[:2] for row in board] == [
        ["1 ★", "**best**"],
        ["2 ≈", "close"],
        ["3 ?", "lone"],
        ["4", "far"],
    ]
    assert "; ".join(board[0][2:]) == (
        "55.0 ± 5.0; 40.0 ± 0.0; 70.0 ± 0.0; **50.0 ± 5.0**; 35.0 ± 0.0; 11.0 ± 2.5; 3"
    )
    assert board[2][5:] == ["30.0", "35.0", "10.0", "1"]
    for words in ("res50", "proposed split", "quick budget", "val selection", "calibrated", "1 to 3 seeds"):
        assert words in section(text, "Leaderboard")
    assert "cover the seeds, not the tuning" in text


def test_equal_means_share_the_top(tables: Folder) -> None:
    tables.add("a", [50])
    tables.add("b", [50])
    board = section(tables.report(), "Leaderboard")
    assert [row[0] for row in rows(board)[2:]] == ["1 ★", "1 ★"]
    assert "1 seed, so no interval" in board
    assert "±" not in board


@pytest.mark.parametrize("key", ["dataset", "features", "embedding", "split", "budget", "variant", "shots"])
def test_unlike_runs_are_never_averaged(tables: Folder, key: str) -> None:
    tables.add("gdan", [40])
    tables.add("gdan", [60], **{key: 5 if key == "shots" else "standard"})
    board = section(tables.report(), "Leaderboard")
    assert [row[2].strip("*") for row in rows(board) if "gdan" in row[1]] in (
        ["45.0", "65.0"],
        ["65.0", "45.0"],
    )


def test_standard_split_is_ranked_by_t1(tables: Folder) -> None:
    tables.add("a", [40], split="standard")
    tables.add("b", [50], split="standard")
    board = rows(section(tables.report(), "Leaderboard"))
    assert board[0] == ["Rank", "Method", "T1", "Training (s)", "Seeds"]
    assert board[2][:3] == ["1 ★", "**b**", "**55.0**"]


def test_oracle_gain_is_paired_by_seed(tables: Folder) -> None:
    tables.add("gdan", [20, 50, 80])
    tables.rows["metrics"].reverse()
    assert rows(section(tables.report(), "What test-set"))[2] == ["gdan", *["+2.0 ± 2.5"] * 4, "3"]


def test_collapse_and_failures_are_flagged(tables: Folder) -> None:
    tables.add("biased", [50, 51], native_u=5.9)
    tables.add("fine", [40, 41], native_u=6.1)
    tables.add("shaky", [30])
    tables.run("shaky", 1, status="diverged", train_seconds="")
    tables.run("broken", 0, stage="tune", status="failed", error="no | memory\nleft")
    text = tables.report()
    flags = [row[-1] for row in rows(section(text, "Leaderboard"))[2:6]]
    assert flags == ["collapsed (native, 2 of 2)", "", "1 seed diverged", "tuning failed"]
    assert r"no \| memory left" in text
    assert "| broken | failed | failed | failed |" in section(text, "GDAN")


def test_a_report_of_failures_alone(folder: Folder) -> None:
    folder.run("gdan", 0, stage="tune", status="diverged")
    assert "tuning diverged" in folder.report()


def test_only_the_papers_data_stands_beside_published_numbers(tables: Folder) -> None:
    tables.add("on-res50", [48, 50, 52])
    tables.add("on-2010", [50], dataset="CUB2010", features="res101")
    tables.add("on-sentences", [50], dataset="CUB", features="res101", embedding="sent")
    tables.add("official", [48, 50, 52], dataset="APY", features="res101")
    text = tables.report()
    other, paper = section(text, "GDAN").split("### On the paper's data")
    assert all(name in other and name not in paper for name in ("on-res50", "on-2010", "on-sentences"))
    assert "FLO (res50)" in other
    assert ["official", *["–"] * 9, "30.0 ± 0.0", "60.0 ± 0.0", "40.0 ± 5.0", "3"] in rows(paper)
    assert paper.index("| official") < paper.index("Published") < paper.index("89.9<sup>")
    assert "580/645" in paper
    paper = section(text, "SA-GAN").split("### On the paper's data")[1]
    assert "Measured" not in paper
    assert "86.4<sup>" in paper


def test_measured_statistics_are_apart_from_published_ones(tables: Folder) -> None:
    tables.add("gdan", [50])
    tables.rows["datasets"].append(DATA | dict.fromkeys(STATISTICS, 5631))
    measured, printed = section(tables.report(), "Datasets").split("### Published")
    assert "| FLO | res50 | att | proposed | 5,631 |" in measured
    assert "7,075<sup>" in printed
    assert "7,057" in printed


@pytest.mark.parametrize("name", ["gdan_table_2", "sa_gan_table_1", "sa_gan_table_2"])
def test_every_published_number_has_a_source(name: str) -> None:
    for number in published.read(name):
        assert len(published.citations([number])) == len(number["sources"].split()) > 0
        assert all(published.notes(number))


def test_names_that_look_like_values_stay_names(folder: Folder) -> None:
    folder.add("NA", [50], dataset="007", features="null")
    folder.save()
    assert collect(read_results(folder.results))[0].title == "007 (null), quick budget"


def test_escaped_text_renders_as_itself() -> None:
    html = MarkdownIt().enable("table").render(f"| h |\n| - |\n| {escape(AWKWARD)} |")
    assert "<td>_a|b*c* &lt;i&gt;<span>$</span>x^<span>$</span> [d](e) `f` &amp;amp; \\</td>" in html


def test_awkward_names_reach_legends_but_not_paths(folder: Folder, monkeypatch: pytest.MonkeyPatch) -> None:
    labels: list[str] = []
    save = Figure.savefig

    def record(figure: Figure, *args: Any, **kwargs: Any) -> None:
        labels.extend(text.get_text() for text in figure.axes[0].get_legend().get_texts())
        save(figure, *args, **kwargs)

    monkeypatch.setattr(Figure, "savefig", record)
    for dataset in ("../$x^$", "./$x^$"):
        folder.add(AWKWARD, [50], dataset=dataset)
    folder.rows["curves"].clear()
    folder.report()
    assert set(labels) == {AWKWARD}
    assert len(list((folder.out / "figures").glob("time-x-res50-quick-*.png"))) == 2


def test_report_is_reproducible_and_drops_only_its_own_stale_figures(folder: Folder) -> None:
    folder.add("gdan", [48, 50, 52])
    folder.add("eszsl", [30], train_seconds=0)
    text = folder.report()
    first = {path: path.read_bytes() for path in folder.out.rglob("*.*")}
    assert len(first) == 5
    assert all(f"(figures/{path.name})" in text for path in (folder.out / "figures").iterdir())
    (folder.out / "figures/time-old-0123abcd.png").touch()
    (mine := folder.out / "figures/time-mine.png").touch()
    for lines in folder.rows.values():
        lines.reverse()
    folder.report()
    assert {path: path.read_bytes() for path in folder.out.rglob("*.*")} == first | {mine: b""}


def test_no_results(folder: Folder) -> None:
    with pytest.raises(InputError, match=r"metrics\.csv: no such file.*bench run"):
        write_report(folder.results, folder.out)
    folder.run("gdan", 0, stage="tune")
    with pytest.raises(InputError, match="without --stage tune"):
        folder.report()
    assert not folder.out.exists()


@pytest.mark.parametrize(
    ("name", "old", "new", "message"),
    [
        ("metrics", b"selection", b"rule", "header must name these columns once: selection"),
        ("metrics", b"T1,55", b"T1,high", "line 2: value 'high' is not a finite number"),
        ("metrics", b"T1,55", b"T1,nan", "line 2: value 'nan' is not a finite number"),
        ("metrics", b"T1,55", b"T1", "line 2: 19 fields, but 20 columns"),
        ("metrics", b"last", b"val", "repeats a score"),
        ("metrics", b"gdan", b"\xff", "cannot be read"),
        ("runs", b",ok,", b",done,", "status 'done' is not one of ok, failed, diverged"),
        ("runs", b"000,", b"001,", "is not a final run in runs.csv"),
        ("curves", b",80", b",", "line 2: y '' is not a finite number"),
    ],
)
def test_malformed_file(folder: Folder, name: str, old: bytes, new: bytes, message: str) -> None:
    folder.add("gdan", [50])
    folder.save()
    path = folder.results / f"{name}.csv"
    path.write_bytes(path.read_bytes().replace(old, new))
    with pytest.raises(InputError, match=f"{message}.*bench run") as raised:
        write_report(folder.results, folder.out)
    assert path.name in str(raised.value)


def test_out_is_a_file(tables: Folder) -> None:
    tables.add("gdan", [50])
    tables.out.touch()
    with pytest.raises(InputError, match="--out"):
        tables.report()


def test_report_needs_no_torch_and_no_method() -> None:
    code = "import sys, bench.report.build; sys.exit('torch' in sys.modules or 'methods' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)
