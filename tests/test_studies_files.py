"""The study files, their loader, and the published numbers that they name."""

import pytest

from bench import studies
from bench.errors import InputError
from bench.studies import published

HEAD = 'title = "Mine"\nrows = [{ label = "A", method = "gdan" }, { label = "B", method = "cvae" }]\n'
ABLATION = f'{HEAD}output = "ablation"\n'


def test_a_users_file_is_read(tmp_path):
    path = tmp_path / "mine.toml"
    path.write_text(f'\ufeff{HEAD}output = "sweep"\n[sweep]\nlr = [1e-3, 1]', encoding="utf-8")
    study = studies.find(str(path))
    assert (study.name, study.sweep, study.rows[1].method) == ("mine", {"lr": [1e-3, 1]}, "cvae")


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("title = ", "Invalid value"),
        (HEAD, "lacks 'output'"),
        (f'{HEAD}output = "pie"', "output must be one of"),
        (f'{HEAD}output = "sweep"', "needs sweep"),
        ('title = "Mine"\noutput = "ablation"', "needs rows"),
        (f"{ABLATION}shots = [1]", "shots needs output = 'shots'"),
        (f'{HEAD}output = "shots"\nshots = [0]', "at least 1"),
        (f'{HEAD}output = "shots"\nshots = 5', "shots must be a list"),
        (f'{HEAD}output = "shots"\nshots = [1.5]', "shots must be a whole number"),
        (f'{ABLATION}metric = ["H"]', "Did you mean metrics"),
        (f'{ABLATION}metrics = ["F1"]', "a metric must be one of"),
        (ABLATION.replace('"B"', '"A"'), "same label"),
        (ABLATION.replace(', method = "cvae"', ""), "a row lacks 'method'"),
        (ABLATION.replace('"cvae"', '"cvae", set = { lr = [1] }'), "lr must be one value"),
        (f'{ABLATION}claims = [{{ text = "x", better = "A", worse = ["C"] }}]', "names the row 'C'"),
    ],
)
def test_a_bad_file_is_named_with_its_cause(tmp_path, source, message):
    (path := tmp_path / "mine.toml").write_text(source)
    with pytest.raises(InputError, match=rf"mine\.toml: .*{message}"):
        studies.read(path)


def test_absent_files_and_unknown_or_taken_names(tmp_path):
    for name, message in (
        (str(tmp_path / "mine.toml"), "No such file"),
        (str(tmp_path / "Main.toml"), "name of a built-in study"),
        ("sa-gan-table5", "Did you mean sa-gan-table-5"),
    ):
        with pytest.raises(InputError, match=message):
            studies.find(name)


def test_two_files_cannot_share_a_name(tmp_path):
    (tmp_path / "x").mkdir()
    (first := tmp_path / "mine.toml").write_text(ABLATION)
    (second := tmp_path / "x" / "mine.toml").write_text(ABLATION.replace("cvae", "vaegan"))
    assert len(studies.find_all([str(first), str(first)])) == 1
    with pytest.raises(InputError, match="two studies with one name"):
        studies.find_all([str(first), str(second)])


def test_every_row_of_a_built_in_study_has_its_published_numbers():
    for study in (study for study in studies.built_in().values() if study.published):
        scores = published.scores()[study.published]
        assert scores.split == (study.split or "proposed")
        for row in study.rows:
            found = [
                (row.label, name, m) in scores.numbers for name in scores.datasets for m in study.metrics
            ]
            assert any(found) if study.name == "more-papers" else all(found)


@pytest.mark.parametrize("name", [*published.scores(), "gdan_table_1", "sa_gan_table_1"])
def test_every_published_number_has_a_source(name):
    for number in published.read(name):
        assert len(published.citations([number])) == len(number["sources"].split()) > 0
        assert all(published.notes(number))


@pytest.mark.parametrize("name", [f"sa_gan_table_{number}" for number in (4, 5, 6, 7)])
def test_published_h_is_the_harmonic_mean_of_u_and_s(name):
    values = {key: float(number["value"]) for key, number in published.scores()[name].numbers.items()}
    for (label, dataset, metric), h in values.items():
        # The paper's H for SBAR-I on AWA2 is a point above what its U and S give.
        if metric == "H" and (label, dataset) != ("SBAR-I", "AWA2"):
            u, s = values[label, dataset, "U"], values[label, dataset, "S"]
            assert 2 * u * s / (u + s) == pytest.approx(h, abs=0.35)


def test_each_method_label_has_a_published_h_on_cub():
    assert [
        line for line in published.read("methods") if not published.harmonic_mean(line["label"], "cub")
    ] == []
