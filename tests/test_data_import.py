from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from bench.data import matlab
from bench.data.catalog import Catalog
from bench.errors import InputError
from tests.manual import follow, invoke

CLASSES = ["zebra", "Blue whale", "../tiger", "NA", "猫", "seal 🦭", "ox"]
LABELS = np.tile(CLASSES, 5)
FEATURES = np.random.default_rng(0).random((len(LABELS), 4), dtype=np.float32)
TABLE = pd.DataFrame(np.arange(1, 15).reshape(7, 2) / 4, pd.Index(CLASSES, name="class"), ["a", "b"])
FILES = "--features x.npy --labels y.txt --embeddings a.csv"


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    np.save("x.npy", FEATURES)
    write_labels(LABELS)
    TABLE.to_csv("a.csv")


def write_labels(labels):
    Path("y.txt").write_text("\n".join(map(str, labels)), encoding="utf-8")


def imported(options=f"{FILES} --unseen zebra,ox", name="Mine"):
    invoke(f"data import '{name}' {options} --data data")
    return Catalog(Path("data")).load(name)


def test_the_import_example_makes_a_dataset_that_a_method_learns():
    follow("own-data.md", "Import features")
    metrics = pd.read_csv("results/metrics.csv")
    assert metrics.query("metric == 'T1' and selection == 'val'").value.min() > 75


def test_each_row_meets_its_own_classs_embedding():
    dataset = imported()
    assert np.array_equal(dataset.features, FEATURES)
    assert dataset.names_of(dataset.labels) == list(LABELS)
    assert np.array_equal(dataset.embeddings[dataset.labels], TABLE.loc[LABELS])
    assert dataset.names_of(dataset.unseen_classes) == ["ox", "zebra"]
    assert sorted([*dataset.train_rows, *dataset.test_seen_rows, *dataset.test_unseen_rows]) == [*range(35)]
    assert sorted(path.name for path in Path("data").rglob("*")) == ["Mine", "att_splits.mat", "features.mat"]


def test_row_order_letter_case_and_format_do_not_change_the_dataset():
    digest = imported().digest
    TABLE[::-1].rename(index=str.upper).to_csv("a.csv", sep=";", decimal=",", encoding="utf-8-sig")
    pd.DataFrame(FEATURES).to_csv("x.csv")
    write_labels(["species", *LABELS])
    Path("unseen.txt").write_text("Unseen classes\n OX \n\nZebra\n")
    np.savez("both.npz", features=FEATURES, labels=LABELS)
    assert imported(f"{FILES.replace('.npy', '.csv')} --unseen unseen.txt", "Sheets").digest == digest
    assert (
        imported("--features both.npz --embeddings a.csv --unseen ox --unseen zebra", "Npz").digest == digest
    )


def test_numbers_are_names_too():
    numbers = [30, 0, 2, 10, 7, 5, 1]
    np.save("y.npy", np.tile(numbers, 5).astype(float)[:, None])
    TABLE.set_axis(numbers).to_csv("a.csv")
    dataset = imported(f"{FILES.replace('y.txt', 'y.npy')} --unseen 30,0")
    assert np.array_equal(dataset.embeddings[dataset.labels], TABLE.loc[LABELS])
    assert dataset.class_names == tuple(map(str, sorted(numbers)))


def test_a_fraction_is_a_seeded_draw():
    draws = [
        list(imported(f"{FILES} --unseen-fraction 0.3 --seed {seed} --overwrite").unseen_classes)
        for seed in (0, 0, 1)
    ]
    assert draws[0] == draws[1] != draws[2]
    assert len(draws[0]) == 2


def test_a_class_without_rows_is_left_out_and_named():
    pd.concat([TABLE, TABLE[:1].set_axis(["dodo"])]).to_csv("a.csv")
    assert "no row has them: dodo" in invoke(f"data import Mine {FILES} --unseen ox --data data")


@pytest.mark.parametrize(
    ("labels", "options", "message"),
    [
        (["zebar", *LABELS[1:]], "--unseen ox", "no embedding in a.csv for 'zebar'. Did you mean 'zebra'"),
        (np.arange(35) % 7, "--unseen ox", "Pass --classes"),
        (LABELS[1:], "--unseen ox", "34 labels, but x.npy has 35 rows"),
        (["ox", *LABELS], "--unseen ox", "36 labels"),
        (LABELS, "--unseen ox,zebar", "'zebar' is not a class"),
        (LABELS, "--unseen absent.txt", "neither a file nor a class"),
        (LABELS, "--unseen-fraction 0.6", "3 seen and 4 unseen"),
        (LABELS, "--unseen-fraction 0.01", "0 unseen"),
        (LABELS, "--unseen-fraction 25", "between 0 and 1"),
        (LABELS, "--unseen ox --unseen-fraction 0.3", "either"),
        (LABELS, "", "either"),
        (LABELS, "--unseen ox --feature-name ../x", "cannot name a file"),
        (LABELS, "--unseen ox --feature-name att_splits", "reserved"),
    ],
)
def test_bad_input_writes_nothing(labels, options, message):
    write_labels(labels)
    with pytest.raises(InputError, match=message):
        imported(f"{FILES} {options}")
    assert not Path("data").exists()


@pytest.mark.parametrize("name", ["../out", "a/b", "..", ".hidden", "", "Glyphs", "standard_split"])
def test_a_name_stays_inside_the_data_folder(name):
    with pytest.raises(InputError, match=r"cannot name a file|reserved"):
        imported(name=name)


def test_a_dataset_is_replaced_only_when_asked():
    first = imported().digest
    with pytest.raises(InputError, match="--overwrite"):
        imported(f"{FILES} --unseen NA", "MINE")
    assert Catalog(Path("data")).load("Mine").digest == first
    Path("data/Mine/notes.txt").touch()
    assert imported(f"{FILES} --unseen NA --overwrite", "MINE").digest != first
    assert Path("data/Mine/notes.txt").exists()
    Path("data/Mine/features_finetuned.mat").touch()
    with pytest.raises(InputError, match=r"features_finetuned\.mat: made for the old rows"):
        imported(f"{FILES} --unseen ox --overwrite")


def test_an_interrupted_import_keeps_the_old_dataset(monkeypatch):
    first, write = imported().digest, matlab.write

    def fill_disk(path, contents):
        if "att" in contents:
            raise OSError("No space left on device")
        write(path, contents)

    monkeypatch.setattr(matlab, "write", fill_disk)
    np.save("x.npy", FEATURES + 1)
    for name in ("Mine", "New"):
        with pytest.raises(OSError, match="No space"):
            imported(f"{FILES} --unseen NA --overwrite", name)
    assert [path.name for path in Path("data").iterdir()] == ["Mine"]
    assert Catalog(Path("data")).load("Mine").digest == first
