import shutil

import numpy as np
import pytest
from scipy.io import loadmat, savemat

from bench.data import glyphs, xlsa17
from bench.data.catalog import Catalog
from bench.data.splits import few_shot, fold, hold_out
from bench.errors import InputError

# Seen, unseen and validation classes; training, test-seen and test-unseen rows (Xian et al. 2018).
SIZES = {
    "CUB": (150, 50, 50, 7057, 1764, 2967),
    "AWA2": (40, 10, 13, 23527, 5882, 7913),
    "SUN": (645, 72, 65, 10320, 2580, 1440),
    "APY": (20, 12, 5, 5932, 1483, 7924),
}


def stand_in(real_data, tmp_path, name):
    source, folder = real_data / "splits" / name, tmp_path / name
    (folder / "standard_split").mkdir(parents=True)
    for path in source.glob("*.txt"):
        shutil.copyfile(path, folder / path.name)
    labels = np.loadtxt(source / "labels.txt", dtype=np.uint16)
    labels = labels.astype(np.uint8) if labels.max() < 256 else labels
    savemat(
        folder / "res101.mat",
        {"features": np.arange(2.0 * len(labels)).reshape(2, -1), "labels": labels[:, None]},
    )
    return source, folder


def assert_tuning_stays_inside_training(dataset):
    tuning = fold(dataset, 0)
    parts = np.concatenate([tuning.train_rows, tuning.test_seen_rows, tuning.test_unseen_rows])
    assert sorted(parts) == sorted(dataset.train_rows)
    assert list(tuning.unseen_classes) == list(dataset.validation_classes)
    assert not set(tuning.seen_classes) & set(tuning.unseen_classes)


@pytest.mark.parametrize("name", SIZES)
def test_every_version_of_the_proposed_split_gives_the_same_rows(real_data, tmp_path, name):
    source, folder = stand_in(real_data, tmp_path, name)
    versions = [path for path in source.glob("*_splits*.mat") if "standard" not in path.name]
    rows = set()
    for path in versions:
        shutil.copyfile(path, folder / "att_splits.mat")
        dataset = Catalog(tmp_path).load(name.lower())
        assert tuple(dataset.statistics().values())[3:] == SIZES[name]
        assert_tuning_stays_inside_training(dataset)
        rows.add((frozenset(dataset.train_rows), frozenset(dataset.validation_classes)))
    assert len(rows) == 1


@pytest.mark.parametrize("name", ["CUB", "AWA2", "SUN"])
def test_the_standard_split_has_no_seen_test_rows(real_data, tmp_path, name):
    source, folder = stand_in(real_data, tmp_path, name)
    shutil.copyfile(source / "att_splits.v1.mat", folder / "att_splits.mat")
    shutil.copyfile(source / "att_splits.standard.mat", folder / "standard_split" / "att_splits.mat")
    dataset = Catalog(tmp_path).load(name, split="standard")
    assert len(dataset.test_seen_rows) == 0
    assert len(dataset.train_rows) + len(dataset.test_unseen_rows) == len(dataset.labels)
    assert_tuning_stays_inside_training(dataset)


def test_the_version_1_leak_in_flo_is_kept_out(real_data):
    dataset = Catalog(real_data / "features").load("FLO")
    split = loadmat(real_data / "features" / "FLO" / "att_splits.mat")
    assert set(dataset.test_seen_rows + 1) <= set(split["train_loc"].ravel()) | set(split["val_loc"].ravel())
    assert not set(dataset.test_seen_rows) & set(dataset.train_rows)
    assert_tuning_stays_inside_training(dataset)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (
            lambda toy: toy.split.update(trainval_loc=toy.split["train_loc"]),
            "test rows are also in trainval_loc",
        ),
        (lambda toy: toy.labels.__setitem__(-1, 1), "class 1 is in both"),
        (lambda toy: toy.labels.__setitem__(0, 12), "in test_seen_loc but not"),
        (lambda toy: toy.labels.__setitem__(0, 0), "labels holds 0"),
        (lambda toy: toy.features.__setitem__((6, 2), np.nan), "res101.mat: column 7 of features has NaN"),
        (
            lambda toy: toy.split.update(att=toy.split["att"][:, :11]),
            "att has 11 classes but labels go up to 12",
        ),
        (lambda toy: toy.split.update(test_unseen_loc=np.array([999])), "test_unseen_loc holds 999"),
        (lambda toy: toy.split.update(test_unseen_loc=np.array([])), "test_unseen_loc is empty"),
        (lambda toy: toy.split.pop("trainval_loc"), "no variable trainval_loc"),
        (lambda toy: toy.split.update(val_loc=toy.split["trainval_loc"]), "tuning needs two others"),
        (lambda toy: toy.split.update(val_loc=toy.split["trainval_loc"][:5]), "1 of the 9 training classes"),
        (lambda toy: toy.split.update(test_seen_loc=np.array([1, 6, 1])), "test_seen_loc lists 1 rows twice"),
        (lambda toy: toy.split.update(allclasses_names=list("abcdefghijkA")), "two classes are named 'A'"),
        (lambda toy: toy.split.update(att=1e20 * toy.split["att"]), "largest value of att is 1e"),
        (lambda toy: setattr(toy, "features", 1e-25 * toy.features), "largest value of features"),
    ],
)
def test_bad_data_is_refused_with_its_cause(toy, change, message):
    change(toy)
    with pytest.raises(InputError, match=message):
        toy.load()


@pytest.mark.parametrize("keep", [0, 60, 2000])
def test_a_truncated_file_is_named(toy, keep):
    path = toy.write() / "res101.mat"
    path.write_bytes(path.read_bytes()[:keep])
    with pytest.raises(InputError, match=r"res101\.mat: not a whole MATLAB file"):
        Catalog(toy.root).load("Toy")


def test_a_class_list_as_windows_saves_it_names_the_validation_classes(toy):
    del toy.split["val_loc"]
    folder = toy.write()
    (folder / "allclasses.txt").write_text("\n".join(f"class {index}" for index in range(12)))
    (folder / "valclasses1.txt").write_bytes(b"\xef\xbb\xbfClass 4 \r\n\r\nclass 1\r\n")
    assert list(toy.load().validation_classes) == [1, 4]
    (folder / "valclasses1.txt").write_text("class 1\nclass 11")
    with pytest.raises(InputError, match="'class 11' is not a seen class"):
        toy.load()


def test_without_any_list_the_validation_classes_are_a_fixed_draw(toy):
    del toy.split["val_loc"]
    assert list(toy.load().validation_classes) == list(toy.load().validation_classes)
    assert_tuning_stays_inside_training(toy.load())


def test_a_feature_file_is_parsed_once(toy, monkeypatch):
    first = toy.load()
    monkeypatch.setattr(xlsa17, "_features", None)
    assert Catalog(toy.root).load("Toy").digest == first.digest


@pytest.mark.parametrize("seed", range(10))
def test_holding_out_takes_a_fifth_and_empties_no_class(seed):
    random = np.random.default_rng(seed)
    sizes = random.integers(1, 40, size=8)
    labels = random.permutation(np.repeat(np.arange(8), sizes))
    kept, held = hold_out(np.arange(len(labels)), labels, np.arange(len(labels)))
    assert sorted([*kept, *held]) == list(range(len(labels)))
    assert set(labels[kept]) == set(range(8))
    assert (abs(np.bincount(labels[held], minlength=8) - sizes / 5) < 1).all()


@pytest.mark.parametrize("seed", range(5))
def test_copies_of_a_row_never_fall_on_both_sides(toy, seed):
    random = np.random.default_rng(seed)
    toy.features[1::2] = toy.features[::2]
    toy.features[random.permutation(240)[:30]] = toy.features[random.permutation(240)[:30]]
    whole = toy.load()
    for split in (fold(whole, seed), fold(few_shot(whole, 2), seed)):
        held = np.append(split.test_seen_rows, split.test_unseen_rows)
        assert not set(whole.row_digests[split.train_rows]) & set(whole.row_digests[held])
    shots = few_shot(whole, 2)
    assert not set(whole.row_digests[shots.train_rows[-6:]]) & set(whole.row_digests[shots.test_unseen_rows])


def test_degenerate_data_gets_a_warning(toy, caplog):
    toy.split["att"][:, 3] = toy.split["att"][:, 10]
    toy.split["test_unseen_loc"], toy.features = np.arange(201, 221), np.zeros_like(toy.features)
    toy.load()
    for words in (
        "the same features",
        "4, 11 have the same embedding",
        "T1 is always 100",
        "copies of training",
    ):
        assert words in caplog.text


def test_unseen_glyphs_are_new_pairs_of_seen_parts():
    dataset = glyphs.load()
    assert len(np.unique(dataset.embeddings, axis=0)) == len(dataset.embeddings) == 69
    assert (dataset.embeddings.sum(1) == 2).all()
    for split in (dataset, fold(dataset, 0)):
        parts = split.embeddings[split.seen_classes].any(0)
        assert parts[split.embeddings[split.unseen_classes].any(0)].all()
    sizes = np.bincount(dataset.labels)
    assert sizes.max() > 3 * sizes.min()
    assert (dataset.features.sum(1) > 5).all()
    assert np.array_equal(glyphs._draw()[0], dataset.features)
