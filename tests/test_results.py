"""The results folder: nothing in it is overwritten, hidden or stale."""

import shutil

import pandas as pd
import pytest

from bench.commands.summary import changes
from bench.errors import InputError
from bench.files import as_typed, inert
from bench.results.folder import open_results, refresh, require_ours
from bench.results.listing import listed
from bench.results.store import Store
from tests.conftest import ROOT, Bench, Toy

FIXED = ["--method=eszsl", "--set=feature_ridge=1", "--set=embedding_ridge=1", "--precision=fp32"]


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    folder = tmp_path_factory.mktemp("finished")
    Toy(folder / "data").write()
    Bench(folder)("run", "--data=data", "--seeds=2", "--method=gaussian", *FIXED)
    return folder


@pytest.fixture
def results(finished, tmp_path):
    shutil.copytree(finished, tmp_path, dirs_exist_ok=True)
    return tmp_path / "results"


def seeds(results):
    return pd.read_csv(results / "metrics.csv").groupby("method").seed.nunique().to_dict()


def test_an_edit_reruns_what_it_affects_and_never_mixes(bench, results, tmp_path):
    shutil.copytree(ROOT / "methods", tmp_path / "methods", ignore=shutil.ignore_patterns("__pycache__"))
    job, source = ("run", "--data=data", "--method=gaussian", *FIXED), tmp_path / "methods" / "eszsl.py"
    first, original = (results / "runs.csv").read_text(), source.read_text()
    source.write_text(original.replace("return features @", "return 2 * features @"))
    output = bench(*job, "--seeds=1")
    assert " 2 to do" in output
    assert "Replaced" in output
    assert "on Toy (res101): 2 seeds, by 1" in output
    assert seeds(results) == {"eszsl": 1, "gaussian": 2}

    source.write_text(original + "# a comment\n")
    (tmp_path / "data").rename(tmp_path / "moved")
    assert " 0 to do" in bench(
        *job, "--seeds=1", "--data=moved", "--results", results.rename(tmp_path / "other")
    )
    assert (tmp_path / "other" / "runs.csv").read_text() == first


def test_tuning_in_another_precision_leaves_finished_runs_listed(bench, results):
    before = {name: (results / f"{name}.csv").read_text() for name in ("metrics", "summary")}
    output = bench("run", "--data=data", *FIXED, "--stage=tune", "--precision=bf16", "--seeds=1")
    assert "Mean validation scores" in output
    assert "Still listed" in output
    assert before == {name: (results / f"{name}.csv").read_text() for name in before}


def test_new_test_rows_repeat_no_tuning_and_hide_no_other_method(bench, results, toy):
    toy.features[toy.test_unseen[0]] += 1
    toy.write()
    assert "2 finished, 2 to do" in bench("run", "--data=data", *FIXED, "--seeds=2")
    assert seeds(results) == {"eszsl": 2, "gaussian": 2}
    terms = {cell.method: own.terms.title for cell, own in open_results(results).cells.items()}
    assert "earlier data" in terms["gaussian"]
    assert "earlier data" not in terms["eszsl"]


@pytest.mark.parametrize("name", ["runs.csv", "curves.csv", "summary.csv", "fingerprint.txt"])
@pytest.mark.parametrize("with_records", [False, True])
def test_a_users_own_file_is_refused_by_name(name, with_records, results):
    if not with_records:
        shutil.rmtree(results)
        results.mkdir()
    (results / name).write_text("epoch,loss\n1,0.5\n")
    with pytest.raises(InputError, match=f"{name} is not from the records"):
        require_ours(results)


def test_a_run_refuses_such_a_folder_before_it_stores_anything(bench, tmp_path):
    (tmp_path / "results").mkdir()
    (tmp_path / "results" / "runs.csv").write_text("mine")
    assert "runs.csv" in bench("run", *FIXED, status=2)
    assert [(path.name, path.read_text()) for path in (tmp_path / "results").iterdir()] == [
        ("runs.csv", "mine")
    ]


@pytest.mark.parametrize(
    "edit", [lambda text: text.replace(",", ";"), lambda text: text[: text.index("\n") + 1]]
)
def test_an_edited_csv_is_kept_and_rebuilt(edit, results):
    original = (results / "metrics.csv").read_text()
    (results / "metrics.csv").write_text(edit(original))
    refresh(results)
    assert (results / "metrics.csv").read_text() == original
    assert [path.read_text() for path in results.glob("metrics-edited-*.csv")] == [edit(original)]


def test_a_report_is_out_of_date_once_records_are_copied_in(bench, results):
    final = pd.read_csv(results / "runs.csv").query("stage == 'final'").run_id.iloc[-1]
    away = (results / "records" / f"{final}.json").rename(results.parent / "away")
    bench("report")
    away.rename(results / "records" / f"{final}.json")
    assert "older than its records" in bench("report", "--check", status=1)
    assert sorted(seeds(results).values()) == [1, 2]


@pytest.mark.parametrize("text", ["=1+1", "@SUM(1)", "+ SP-Map", "-x", "'=quoted", "'plain", "-1.5", "a=b"])
def test_no_name_is_a_formula_and_each_reads_back(text):
    assert as_typed(inert(text)) == text
    assert inert(text)[0] not in "=+-@" or text == "-1.5"


def test_a_cell_deleted_during_a_grid_is_passed_over(results):
    before = listed(Store(results))
    assert len(before) == 2
    assert list(changes(before, {})) == []
