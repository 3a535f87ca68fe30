"""The report's index: leaderboards, the papers' main tables, and the input that it refuses."""

import subprocess
import sys

import pytest

from bench.errors import InputError
from bench.report.folder import write_report
from bench.results.folder import open_results
from bench.schema import STATISTICS
from tests.made_up import DATA, OFFICIAL, Folder, rows, section


@pytest.fixture
def folder(tmp_path):
    return Folder(tmp_path)


def test_leaderboard_ranks_and_marks(folder):
    folder.add("far", [20, 21, 22])
    folder.add("best", [48, 50, 52])
    folder.add("close", [46, 49, 52])
    folder.add("lone", [30])
    text = folder.page()
    assert text.split("\n## ")[1].startswith("Leaderboard")
    board = rows(section(text, "Leaderboard"))[2:]
    assert [row[:2] for row in board] == [
        ["1 ★", "**best**"],
        ["2 ≈", "close"],
        ["3 ?", "lone"],
        ["4", "far"],
    ]
    assert "; ".join(board[0][2:]) == ("55.0 ± 5.0; 40.0; 70.0; **50.0 ± 5.0**; 35.0; 11.0; 3")
    assert board[2][5:] == ["30.0", "35.0", "10.0", "1"]
    for words in ("res50", "proposed split", "quick budget", "val selection", "calibrated", "1 to 3 seeds"):
        assert words in section(text, "Leaderboard")
    assert "do not cover the choice of unseen classes" in text


def test_equal_means_share_the_top(folder):
    folder.add("a", [50])
    folder.add("b", [50])
    board = section(folder.page(), "Leaderboard")
    assert [row[0] for row in rows(board)[2:]] == ["1 ★", "1 ★"]
    assert "1 seed, so no interval" in board
    assert "±" not in board


@pytest.mark.parametrize("key", ["dataset", "features", "embedding", "split", "budget", "variant", "shots"])
def test_unlike_runs_are_never_averaged(folder, key):
    folder.add("gdan", [40])
    folder.add("gdan", [60], **{key: 5 if key == "shots" else "standard"})
    board = section(folder.page(), "Leaderboard")
    assert [row[2].strip("*") for row in rows(board) if "gdan" in row[1]] in (
        ["45.0", "65.0"],
        ["65.0", "45.0"],
    )


def test_standard_split_is_ranked_by_t1(folder):
    folder.add("a", [40], split="standard")
    folder.add("b", [50], split="standard")
    board = rows(section(folder.page(), "Leaderboard"))
    assert board[0] == ["Rank", "Method", "T1", "Training (s)", "Seeds"]
    assert board[2][:3] == ["1 ★", "**b**", "**55.0**"]


def test_oracle_gain_is_paired_by_seed(folder):
    folder.add("gdan", [20, 50, 80])
    folder.rows["metrics"].reverse()
    assert rows(section(folder.page(), "What test-set"))[2] == ["gdan", *["+2.0 ± 2.5"] * 4, "3"]


def test_collapse_and_failures_are_flagged(folder):
    folder.add("biased", [50, 51], native_u=5.9)
    folder.add("fine", [40, 41], native_u=6.1)
    folder.add("shaky", [30])
    folder.run("shaky", 1, status="diverged", train_seconds="")
    folder.run("broken", 0, stage="tune", status="failed", error="no | memory\nleft")
    text = folder.page()
    flags = [row[-1] for row in rows(section(text, "Leaderboard"))[2:6]]
    assert flags == ["collapsed (native, 2 of 2)", "", "1 seed diverged", "1 seed failed"]
    assert r"no \| memory left" in text
    assert "| broken | failed | failed | failed |" in section(text, "GDAN")


def test_a_report_of_failures_alone(folder):
    folder.run("gdan", 0, stage="tune", status="diverged")
    assert "1 seed diverged" in folder.page()


def test_only_the_papers_data_stands_beside_published_numbers(folder):
    folder.add("on-res50", [48, 50, 52])
    folder.add("on-2010", [50], dataset="CUB2010", features="res101")
    folder.add("on-sentences", [50], dataset="CUB", features="res101", embedding="sent")
    folder.add("official", [48, 50, 52], dataset="APY", features="res101")
    text = folder.page()
    other, paper = section(text, "GDAN").split("### On the paper's data")
    assert all(name in other and name not in paper for name in ("on-res50", "on-2010", "on-sentences"))
    assert "FLO (res50)" in other
    assert ["official", *["–"] * 9, "30.0", "60.0", "40.0 ± 5.0", "3"] in rows(paper)
    assert paper.index("| official") < paper.index("Published") < paper.index("89.9<sup>")
    assert "580/645" in paper
    paper = section(text, "SA-GAN").split("### On the paper's data")[1]
    assert "Measured" not in paper
    assert "86.4<sup>" in paper


def test_measured_statistics_are_apart_from_published_ones(folder):
    folder.add("gdan", [50])
    folder.rows["datasets"].append(DATA | dict.fromkeys(STATISTICS, 5631))
    measured, printed = section(folder.page(), "Datasets").split("### Published", 1)
    assert "| FLO | res50 | att | proposed | 5,631 |" in measured
    assert "7,075<sup>" in printed
    assert "7,057" in printed
    assert "2,679<sup>" in printed


def test_names_that_look_like_values_stay_names(folder):
    folder.add("NA", [50], dataset="007", features="null")
    assert "### 007 (null), quick budget" in folder.page()
    assert "| **NA** |" in folder.page()


def test_no_results(folder):
    with pytest.raises(InputError, match=r"metrics\.csv: no such file.*bench run"):
        open_results(folder.results)
    folder.run("gdan", 0, stage="tune")
    with pytest.raises(InputError, match="without --stage tune"):
        folder.page()
    assert not folder.out.exists()


@pytest.mark.parametrize(
    ("name", "old", "new", "message"),
    [
        ("metrics", b"selection", b"rule", "header must name these columns once: selection"),
        ("metrics", b"T1,55", b"T1,high", "line 2: value 'high' is not a finite number"),
        ("metrics", b"T1,55", b"T1,nan", "line 2: value 'nan' is not a finite number"),
        ("metrics", b"T1,55", b"T1", "line 2: 22 fields, but 23 columns"),
        ("metrics", b"last", b"val", "repeats a score"),
        ("metrics", b"gdan", b"\xff", "cannot be read"),
        ("runs", b",ok,", b",done,", "status 'done' is not one of ok, failed, diverged"),
        ("runs", b"000,", b"001,", "is not a final run in runs.csv"),
        ("curves", b",80", b",", "line 2: y '' is not a finite number"),
    ],
)
def test_malformed_file(folder, name, old, new, message):
    folder.add("gdan", [50])
    folder.save()
    path = folder.results / f"{name}.csv"
    path.write_bytes(path.read_bytes().replace(old, new))
    with pytest.raises(InputError, match=f"{message}.*bench run") as raised:
        write_report(open_results(folder.results), folder.out)
    assert path.name in str(raised.value)


def test_checks_need_no_torch_no_method_and_no_matplotlib():
    code = "import sys, bench.results.check; "
    code += "sys.exit(bool({'torch', 'methods', 'matplotlib'} & set(sys.modules)))"
    subprocess.run([sys.executable, "-c", code], check=True)


def test_the_index_shows_only_main_and_unplanned_cells(folder):
    folder.plan("main", "gdan", "gdan", [50, 51])
    folder.plan("gdan-table-3", "GDAN", "gdan")
    folder.plan("gdan-table-3", "CVAE alone", "gdan", [90, 91], variant="ablated")
    folder.plan("main", "cvae", "cvae")
    folder.add("unplanned", [20])
    text = folder.page()
    board = rows(section(text, "Leaderboard"))[2:]
    assert [row[1] for row in board] == ["**gdan**", "unplanned", "cvae"]
    assert board[2][2] == "missing"
    assert "ablated" not in text
    curves, times = (chart.plot for chart in folder.charts("README.md"))
    assert [each.chosen.label for each in curves.methods] == ["gdan", "unplanned"]
    assert [each.label for each in times.series] == ["gdan", "unplanned"]


def test_without_the_main_study_the_index_says_how_to_run_it(folder):
    folder.plan("gdan-table-3", "GDAN", "gdan", [50])
    assert "`bench run --study main`" in section(folder.page(), "Leaderboard")


def test_runs_need_no_shots_column(folder):
    folder.add("gdan", [50])
    folder.run("gdan", 1, status="failed")
    for run in folder.rows["runs"]:
        del run["shots"]
    assert rows(section(folder.page(), "Leaderboard"))[2][-1] == "1 seed failed"


def test_main_tables_take_differences_from_sound_numbers_of_unchanged_methods(folder):
    folder.add("gdan", [50], **OFFICIAL)
    folder.add("gdan", [50], variant="lr=1", **OFFICIAL)
    folder.add("eszsl", [50])
    gaps = rows(section(folder.page(), "GDAN's Table 2").split("Measured − published")[1])
    assert gaps == [["gdan", *["–"] * 3, "−9.3", *["–"] * 9]]


def test_the_index_says_how_the_data_differs(folder):
    folder.add("gdan", [50], budget="paper", **OFFICIAL)
    assert len(section(folder.page(), "How these runs").strip().split("\n- ")) == 3
    assert "test rows of FLO, CUB2010 and CUB" in folder.page()
    for dataset, features in (
        ("glyphs", "pixels"),
        ("CUB2010", "res50"),
        ("Mine", "clip"),
        ("A", "x_finetuned"),
    ):
        folder.add("gdan", [50], dataset=dataset, features=features)
    text = section(folder.page(), "How these runs")
    for words in (
        "synthetic",
        "2010 release",
        "ResNet-50",
        "`quick` budget",
        "numbers for Mine (clip)",
        "too high",
    ):
        assert words in text


def test_training_curves_have_a_band_over_the_seeds(folder):
    for seed, run in enumerate(folder.add("gdan", [50, 51])):
        folder.curve(run, "loss:cycle", [(20, 1 + seed), (10, 5 + seed)])
    folder.add("eszsl", [50, 51])
    (chart,) = folder.charts("training.md")
    (panel,) = chart.plot.panels
    assert (panel.y_label, panel.x) == ("cycle", [10, 20])
    assert [each.format() for each in panel.series[0].estimates] == ["5.5 ± 6.4", "1.5 ± 6.4"]


def test_an_error_names_the_line_after_a_message_of_several_lines(folder):
    folder.run("gdan", 0, status="failed", error="two\nlines")
    folder.run("gdan", 1, status="lost")
    with pytest.raises(InputError, match=r"runs\.csv, line 4: status 'lost'"):
        folder.page()


def test_the_first_protocol_is_marked_kept_apart_and_decides_nothing(folder):
    folder.add("gdan", [60, 61, 62])
    folder.add("gdan", [40, 41, 43], protocol=1)
    folder.add("cvae", [10, 11, 12], protocol=1)
    text = folder.page()
    _, second, first = section(text, "Leaderboard").split("### ")
    assert [row[:2] for row in rows(second)[2:]] == [["1 ★", "**gdan**"]]
    assert first.startswith("FLO (res50), quick budget, first protocol")
    assert [row[:2] for row in rows(first)[2:]] == [["1 ★", "**gdan**"], ["2 ?", "cvae"]]
    tables = [
        part for part in folder.pages()["README.md"] if "gdan-table-2-measured" in getattr(part, "name", "")
    ]
    assert [("first protocol" in table.caption, len(table.blocks[0].rows)) for table in tables] == [
        (False, 1),
        (True, 2),
    ]


def test_the_report_shows_what_each_seed_chose(folder):
    folder.add("gdan", [50, 51, 52], checkpoint="0.5", kind="softmax", level=4, synthetic=100)
    for line in folder.rows["metrics"]:
        if (line["seed"], line["classifier"]) == (1, "calibrated"):
            line |= {"checkpoint": "1", "kind": "discriminant", "level": 0.3}
    chosen = ["gdan", "–", "1/2 ×2; 1", "softmax (epochs 4) ×2; discriminant (shrinkage 0.3)", "100 ×3"]
    assert rows(folder.page("choices.md"))[3] == chosen


def test_an_input_with_few_methods_does_not_lift_them(folder):
    for method, score in zip("abcde", [60, 55, 50, 45, 40], strict=True):
        folder.add(method, [score])
    folder.add("e", [70], embedding="sent")
    folder.add("only-here", [60], embedding="sent")
    table = rows(section(folder.page(), "Methods by input"))
    assert [row[0] for row in table[2:]] == [*"abcde", "only-here"]


def test_each_pool_names_its_own_table_of_inputs(folder):
    for embedding in ("att", "sent"):
        folder.add("inductive", [50], embedding=embedding)
        folder.add("transductive", [60], embedding=embedding, pool="mixed")
    text = section(folder.page(), "Methods by input")
    assert "tables/inputs-flo-proposed-quick.tex" in text
    assert "tables/inputs-flo-proposed-quick-mixed-pool.tex" in text
