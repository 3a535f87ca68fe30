"""`bench check`, against a baseline and against the papers."""

import numpy as np
import pytest
import typer
from typer.testing import CliRunner

from bench.cli import reporting
from bench.errors import InputError
from bench.results.cells import CellResults
from bench.results.check import FLOOR, Gap, Spreads, Verdict
from bench.schema import DATASET, STATISTICS, Cell
from tests.made_up import OFFICIAL, Folder, cell

SCORES = np.array([49, 49.5, 50, 50.5, 51])
METHODS = ("gdan", "cvae", "vaegan")


@pytest.fixture
def baseline(tmp_path):
    folder = Folder(tmp_path, "baseline")
    for method in METHODS:
        folder.plan("main", method, method, SCORES, checkpoint=1, synthetic=100)
    return folder


@pytest.fixture
def fresh(tmp_path):
    return Folder(tmp_path, "fresh")


def check(*arguments):
    app = typer.Typer()
    app.command()(reporting.check)
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)


def compare(baseline, fresh, *arguments):
    return check("--baseline", baseline.save(), "--results", fresh.save(), *arguments)


def rerun(fresh, scores=SCORES, methods=METHODS, **changes):
    for method in methods:
        fresh.add(method, scores, **{"checkpoint": 1, "synthetic": 100} | changes)


@pytest.mark.parametrize("scores", [SCORES, [51.5], [48.5, 49]])
def test_other_and_fewer_seeds_pass(baseline, fresh, scores):
    rerun(fresh, scores, precision="bf16")
    result = compare(baseline, fresh)
    assert result.exit_code == 0
    assert "Scores compared: 27" in result.output


@pytest.mark.parametrize("scores", [SCORES - 5, SCORES + 5, [44], [50, 50, 20]])
def test_a_shift_either_way_fails_and_is_named(baseline, fresh, scores):
    rerun(fresh, methods=METHODS[1:])
    rerun(fresh, scores, ["gdan"])
    result = compare(baseline, fresh)
    assert result.exit_code == 1
    assert "gdan on FLO (res50), quick budget" in result.output
    assert f"{np.mean(scores) - 50:+.1f}" in result.output
    assert "cvae" not in result.output


def test_another_tuning_choice_excuses_nothing(baseline, fresh):
    rerun(fresh, native_u=60, synthetic=400)
    assert compare(baseline, fresh).exit_code == 1


def test_only_cells_of_one_protocol_are_compared(baseline, fresh, tmp_path):
    baseline.plan("main", "gdan", "gdan", SCORES - 20, protocol=1)
    rerun(fresh)
    assert compare(baseline, fresh).exit_code == 0
    old = Folder(tmp_path, "old")
    old.add("gdan", SCORES, protocol=1)
    with pytest.raises(InputError, match=r"follows protocol 1 and .* protocol 2"):
        compare(old, fresh)


@pytest.mark.parametrize(
    "resave",
    [
        lambda text: text.replace(",", ";").replace(".", ","),
        lambda text: text.replace(",", "\t"),
        lambda text: text.replace(",", " , "),
        lambda text: "Results\n" + text.replace("run_id", "Run_ID") + "  \n,,,\n",
    ],
)
def test_a_csv_that_a_spreadsheet_has_saved_reads_the_same(baseline, fresh, resave):
    rerun(fresh, SCORES + 0.5)
    expected, path = compare(baseline, fresh).output, fresh.results / "metrics.csv"
    path.write_text(resave(path.read_text()))
    assert check("--baseline", baseline.results, "--results", fresh.results).output == expected


def test_only_val_selection_counts(baseline, fresh):
    rerun(fresh)
    for line in fresh.rows["metrics"]:
        line["value"] += 0 if line["selection"] == "val" else 20
    assert compare(baseline, fresh).exit_code == 0


def test_missing_cells_missing_scores_and_failed_runs_fail(baseline, fresh):
    rerun(fresh, methods=["gdan", "cvae"])
    fresh.run("gdan", 9, status="diverged")
    fresh.rows["metrics"] = [
        m for m in fresh.rows["metrics"] if (m["method"], m["metric"]) != ("cvae", "AUSUC")
    ]
    result = compare(baseline, fresh)
    assert result.exit_code == 1
    for words in ("budget: 1 seed diverged", "calibrated AUSUC is missing", "budget: missing"):
        assert words in result.output


def test_results_of_failures_alone_fail(baseline, fresh):
    fresh.run("gdan", 0, stage="tune", status="failed")
    assert compare(baseline, fresh).exit_code == 1


def test_options_narrow_what_is_required(baseline, fresh):
    baseline.plan("gdan-table-3", "CVAE alone", "gdan", SCORES, variant="ablated")
    baseline.plan("main", "gdan", "gdan", SCORES, dataset="glyphs")
    rerun(fresh, methods=["gdan"])
    options = ["--study", "main", "--dataset", "flo", "--method", "GDAN"]
    assert compare(baseline, fresh, *options).exit_code == 0
    for index in (0, 2, 4):
        assert compare(baseline, fresh, *options[:index], *options[index + 2 :]).exit_code == 1
    with pytest.raises(InputError, match="nothing to compare"):
        compare(baseline, fresh, "--dataset", "glyphs", "--method", "cvae")
    with pytest.raises(InputError, match="Did you mean gdan"):
        compare(baseline, fresh, "--method", "gdam")


def test_bad_input(tmp_path, baseline, fresh):
    (tmp_path / "link").symlink_to(baseline.save())
    for arguments, message in (
        (["--baseline", baseline.results, "--results", tmp_path / "link"], "nothing could differ"),
        (["--baseline", baseline.results, "--results", fresh.results], "no such file"),
        (["--baseline", fresh.results, "--results", baseline.results], "no such file"),
        (["--results", baseline.results], "either --baseline DIR or --published"),
        (["--baseline", baseline.results, "--published"], "either --baseline DIR or --published"),
        (["--published", "--results", baseline.results], "no run has a sound published number"),
    ):
        with pytest.raises(InputError, match=message):
            check(*arguments)


@pytest.mark.parametrize(("u", "status"), [(38, 0), (25, 1)])
def test_published_leaves_out_the_leak_variants_and_other_data(fresh, u, status):
    fresh.add("gdan", [20, 21], native_u=u, budget="paper", **OFFICIAL)
    fresh.add("gdan", [20, 21], native_u=5, **OFFICIAL)
    fresh.add("gdan", [20, 21], native_u=5, budget="paper", variant="lr=1", **OFFICIAL)
    fresh.add("gdan", [20, 21], native_u=5, dataset="CUB")
    result = check("--published", "--results", fresh.save())
    assert result.exit_code == status
    assert "unsound: 2" in result.output
    assert "Scores compared: 1." in result.output


def test_a_toy_that_borrows_a_benchmarks_name_has_no_published_numbers(fresh):
    fresh.add("gdan", [20, 21], **OFFICIAL)
    names = {name: cell("gdan", **OFFICIAL)[name] for name in DATASET}
    fresh.rows["datasets"].append(names | dict.fromkeys(STATISTICS, 80))
    with pytest.raises(InputError, match="no run has a sound published number"):
        check("--published", "--results", fresh.save())
    fresh.rows["datasets"][0] |= {
        "rows": 11788,
        "feature_width": 2048,
        "seen_classes": 150,
        "unseen_classes": 50,
    }
    assert "Scores compared: 1." in check("--published", "--results", fresh.save()).output


@pytest.mark.parametrize(("score", "status"), [(72, 0), (60, 1)])
def test_published_covers_the_studies(fresh, score, status):
    fresh.plan("sa-gan-table-3", "SA-VAEGAN", "sa-vaegan", [score], split="standard", **OFFICIAL)
    assert check("--published", "--results", fresh.save()).exit_code == status


def simulate(random, seeds, shift):
    """Whether a check of 99 scores passes. Deviations are 0.5 to 1.5; the shift hits a middling method."""
    cells, comparisons = [], []
    deviations, names = np.linspace(0.5, 1.5, 11), [f"score{index}" for index in range(9)]
    for index, deviation in enumerate(deviations):
        scores = {("val", "native", name): dict(enumerate(random.normal(50, deviation, 5))) for name in names}
        cells.append(CellResults(Cell(**cell(str(index))), scores=scores))
    spreads = Spreads(cells)
    for index, own in enumerate(cells):
        for name in names:
            # A fault moves T1 and H of both classifiers, and AUSUC.
            mean = 50 - (shift if index == 5 and name in names[:5] else 0)
            expected, found = (
                own.by_seed(name, "native").values(),
                random.normal(mean, deviations[index], seeds),
            )
            spread = spreads.of(own, "native", name)
            comparisons.append(Gap("", "native", name, list(expected), list(found), spread, FLOOR))
    return Verdict("baseline", comparisons, []).passed


@pytest.mark.parametrize(("seeds", "shift"), [(1, 7), (3, 5)])
def test_the_tolerance_is_not_flaky_and_has_teeth(seeds, shift):
    random = np.random.default_rng(0)
    assert sum(simulate(random, seeds, 0) for _ in range(100)) >= 97
    assert sum(simulate(random, seeds, shift) for _ in range(50)) <= 1
