import shutil
import struct
import sys

import numpy as np
import pytest
import scipy.io
import scipy.sparse

from bench.data import matlab, memory
from bench.data.catalog import Catalog
from bench.errors import InputError
from tests.manual import invoke

NAMES = [f"class {number}" for number in range(12)]


def add_features(toy, name, **extras):
    matlab.write(toy.root / "Toy" / name, {"features": toy.features.T, "labels": toy.labels, **extras})


@pytest.fixture
def hdf5(toy):
    """Saves the toy as MATLAB v7.3, and gives its digest in the older format."""
    hdf5storage = pytest.importorskip("hdf5storage")
    digest, folder = toy.load().digest, toy.write()
    toy.split["allclasses_names"] = np.array(NAMES, dtype=object)[:, None]
    files = {"res101": {"features": toy.features.T, "labels": toy.labels[:, None]}, "att_splits": toy.split}
    for name, variables in files.items():
        (folder / f"{name}.mat").unlink()
        hdf5storage.savemat(str(folder / f"{name}.mat"), variables, store_python_metadata=False)
    return digest


def test_matlab_7_3_gives_the_same_dataset(toy, hdf5):
    pytest.importorskip("pymatreader")
    dataset = Catalog(toy.root).load("Toy")
    assert (dataset.digest, list(dataset.class_names)) == (hdf5, NAMES)
    path = toy.root / "Toy/res101.mat"
    path.write_bytes(path.read_bytes()[:-999])
    with pytest.raises(InputError, match=r"res101\.mat: not a whole MATLAB file"):
        Catalog(toy.root).load("Toy")


def test_matlab_7_3_names_its_extra(toy, hdf5, monkeypatch):
    monkeypatch.setitem(sys.modules, "pymatreader", None)
    with pytest.raises(InputError, match=r"v7\.3 .*zslbench\[matlab\]"):
        Catalog(toy.root).load("Toy")


def test_transposed_matrices_give_the_same_dataset(toy):
    digest = toy.load().digest
    toy.features, toy.split["att"] = toy.features.T, toy.split["att"].T
    assert toy.load().digest == digest


def test_a_square_matrix_has_a_class_in_each_column(toy):
    toy.split["att"] = np.arange(144).reshape(12, 12)
    assert np.array_equal(toy.load().embeddings, toy.split["att"].T)


def test_a_shape_that_settles_nothing_is_refused_until_the_classes_are_named(toy):
    toy.split["att"] = np.ones((11, 13))
    with pytest.raises(InputError, match="13 classes but labels go up to 12"):
        toy.load()
    (toy.root / "Toy/allclasses.txt").write_text("\n".join([*NAMES, "spare"]))
    assert toy.load().class_names == (*NAMES, "spare")


def test_more_classes_than_a_byte_holds(toy):
    toy.labels = np.repeat(np.arange(1, 718, dtype=np.uint16), 2)
    toy.features, rows = np.ones((1434, 3)), np.arange(1, 1435, dtype=np.uint16)
    toy.split = {"att": np.ones((4, 717)), "trainval_loc": rows[:1290], "test_unseen_loc": rows[1290:]}
    assert len(toy.load().seen_classes) == 645


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda split: split["att"].__setitem__((slice(None), 10), 0), "class 11 has no embedding"),
        (lambda split: split["att"].__setitem__((0, 2), np.inf), "column 3 of att has NaN or infinite"),
        (lambda split: split.update(test_seen_loc=np.array([])), "test_seen_loc is empty"),
        (lambda split: split.update(allclasses_names=NAMES[:7]), "it names 7 classes, but att has 12"),
        (lambda split: split.update(att="text"), "att must be a matrix"),
    ],
)
def test_a_bad_split_file_is_named_with_its_cause(toy, change, message):
    change(toy.split)
    with pytest.raises(InputError, match=rf"att_splits\.mat: {message}"):
        toy.load()


@pytest.mark.parametrize("name", ["res101.mat", "att_splits.mat"])
def test_a_git_lfs_pointer_is_named(toy, name):
    (toy.write() / name).write_text("version https://git-lfs.github.com/spec/v1\noid sha256:0\nsize 1\n")
    with pytest.raises(InputError, match=f"{name}: a Git LFS pointer"):
        Catalog(toy.root).load("Toy")


def test_a_file_cut_after_the_variables_that_are_read_is_refused(toy):
    path = toy.write() / "res101.mat"
    add_features(toy, path.name, image_files=["a.jpg"] * 240)
    path.write_bytes(path.read_bytes()[:-999])
    with pytest.raises(InputError, match="truncated"):
        Catalog(toy.root).load("Toy")


def test_too_large_a_file_is_refused_unparsed(toy, monkeypatch):
    path = toy.write() / "res101.mat"
    monkeypatch.setattr(memory, "available", lambda: 20_000)
    monkeypatch.setattr(scipy.io, "loadmat", None)
    with pytest.raises(InputError, match=r"features \(16 × 240\) needs 49\.9 kB of memory, and 20\.0 kB"):
        matlab.read(path, ["labels", "features"])


@pytest.mark.parametrize(
    ("membership", "limit"),
    [("0::/job/step", "job/memory.max"), ("4:memory:/job", "memory/memory.limit_in_bytes")],
)
def test_a_cgroups_limit_counts(tmp_path, monkeypatch, membership, limit):
    for name, text in {"meminfo": "MemAvailable: 8 kB", "self/cgroup": membership, limit: "5000\n"}.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)
    monkeypatch.setattr(memory, "_PROC", tmp_path)
    monkeypatch.setattr(memory, "_CGROUPS", tmp_path)
    assert memory.available() == 5000
    (tmp_path / limit).write_text("max\n")
    assert memory.available() == 8192


def test_a_sparse_matrix_is_read(toy):
    digest = toy.load().digest
    add_features(toy, "res101.mat", features=scipy.sparse.csc_array(toy.features.T))
    assert Catalog(toy.root).load("Toy").digest == digest


def test_a_matlab_string_beside_the_variables_does_no_harm(toy):
    def element(kind, content):
        return struct.pack("<II", kind, len(content)) + content + bytes(-len(content) % 8)

    digest, opaque = toy.load().digest, element(6, struct.pack("<II", 17, 0))
    inner = element(6, struct.pack("<II", 13, 0)) + element(5, struct.pack("<ii", 1, 1)) + element(1, b"")
    opaque += b"".join(element(1, text) for text in (b"note", b"MCOS", b"string"))
    with (toy.root / "Toy/res101.mat").open("ab") as file:
        file.write(element(14, opaque + element(14, inner + element(6, bytes(4)))))
    assert Catalog(toy.root).load("Toy").digest == digest


def test_labels_must_agree_with_the_images_folders(toy):
    toy.split["allclasses_names"] = names = ["kitchen", "bakery_kitchen", *NAMES[2:]]
    toy.write()
    folders = ["k/kitchen", "b/bakery/kitchen", *NAMES[2:]]
    add_features(toy, "res101.mat", image_files=[f"{folders[label - 1]}/1.jpg" for label in toy.labels])
    assert list(Catalog(toy.root).load("Toy").class_names) == names
    add_features(toy, "res101.mat", image_files=[f"{names[-label]}/1.jpg" for label in toy.labels])
    with pytest.raises(InputError, match="in class 11/ have label 1, which is the class kitchen"):
        Catalog(toy.root).load("Toy")


def test_a_second_feature_file_borrows_the_labels_or_must_agree_with_them(toy):
    digest = toy.load().digest
    matlab.write(toy.root / "Toy/tuned.mat", {"features": toy.features})
    assert Catalog(toy.root).load("Toy", "tuned").digest == digest
    add_features(toy, "mine.mat", labels=np.where(toy.labels < 3, 3 - toy.labels, toy.labels))
    with pytest.raises(InputError, match=r"mine\.mat: row 1 has label 2, but 1 in res101\.mat"):
        Catalog(toy.root).load("Toy", "mine")


def test_a_split_file_may_hold_further_embeddings(toy):
    toy.split["att_words"] = np.arange(1, 37).reshape(3, 12)
    toy.write()
    assert np.array_equal(
        Catalog(toy.root).load("Toy", embedding="att_words").embeddings.T, toy.split["att_words"]
    )
    assert "from att (also att_words)" in invoke(f"data inspect toy --data {toy.root}")


def test_numbered_splits_share_one_feature_file(toy):
    digest, folder = toy.load().digest, toy.root / "Toy"
    matlab.write(folder / "split_10/att_splits.mat", toy.split | {"test_seen_loc": toy.test_seen[::2] + 1})
    (folder / "split_2").mkdir()
    (folder / "att_splits.mat").rename(folder / "split_2/att_splits.mat")
    for root in (toy.root, folder):
        assert list(Catalog(root).folders) == ["Toy"]
        first = Catalog(root).load("Toy")
        assert (first.split_name, first.digest) == ("split_2", digest)
    assert len(Catalog(toy.root).load("Toy", split="split_10").test_seen_rows) == 18


def test_rows_that_come_already_split(toy, tmp_path):
    whole = toy.load()
    parts = {
        "train": whole.train_rows,
        "test_seen": whole.test_seen_rows,
        "test_unseen": whole.test_unseen_rows,
    }
    rows = {f"{name}_fea": toy.features[own] for name, own in parts.items()}
    matlab.write(tmp_path / "FLO/data.mat", rows | {"attribute": whole.embeddings})
    labels = {
        f"{name}_{'idx' if name == 'train' else 'idex'}": toy.labels[own] for name, own in parts.items()
    }
    matlab.write(tmp_path / "FLO/label.mat", labels)
    assert Catalog(tmp_path).load("FLO", embedding="sent").digest == whole.digest


def test_a_benchmark_without_its_features_says_where_they_come_from(toy):
    (toy.write().rename(toy.root / "AWA2") / "res101.mat").unlink()
    with pytest.raises(InputError, match=r"`bench data fetch AWA2 --data .*` gets it from xlsa17\.zip"):
        Catalog(toy.root).load("AWA2")


def test_fine_tuned_features_are_not_the_default(toy):
    (toy.write() / "res101.mat").rename(toy.root / "Toy/vit.mat")
    add_features(toy, "vit_finetuned.mat")
    assert Catalog(toy.root).load("Toy").feature_name == "vit"
    assert "does not record" in invoke(f"data inspect toy --features vit_finetuned --data {toy.root}")
    add_features(toy, "clip.mat")
    with pytest.raises(InputError, match="choose a feature file"):
        Catalog(toy.root).load("Toy")


@pytest.mark.parametrize("row", [1, 239, 240], ids=["test seen", "test unseen", "unused, of an unseen class"])
def test_a_split_that_tests_what_the_backbone_was_tuned_on_is_refused(toy, row):
    toy.split["test_unseen_loc"] = toy.split["test_unseen_loc"][:-1]
    toy.write()
    add_features(toy, "res101_finetuned.mat", finetuned_loc=np.append(toy.split["trainval_loc"], row))
    with pytest.raises(InputError, match="fine-tuned on 1 rows that are test rows"):
        Catalog(toy.root).load("Toy", "res101_finetuned")


def test_inspect_tells_the_split_versions_apart(toy):
    def facts():
        toy.write()
        lines = invoke(f"data inspect toy --data {toy.root}").strip().splitlines()[1:]
        return dict(line.split(maxsplit=1) for line in lines)

    assert facts()["version"].startswith("v1")
    assert facts()["repaired"].startswith("36 test rows")
    for key in ("train_loc", "val_loc"):
        toy.split[key] = np.intersect1d(toy.split[key], toy.split["trainval_loc"])
    assert facts()["version"].startswith("v2")
    assert (facts()["repaired"], facts()["validation"]) == ("nothing", "3 seen classes, from val_loc")
    del toy.split["train_loc"], toy.split["val_loc"]
    assert facts()["version"].startswith("no-val")
    del toy.split["test_seen_loc"]
    assert facts()["version"].startswith("standard")


def test_inspect_shows_the_good_datasets_and_names_the_bad(toy, capsys):
    from bench.cli.datasets import inspect

    (shutil.copytree(toy.write(), toy.root / "Broken") / "res101.mat").write_text("")
    with pytest.raises(InputError, match=r"Broken/res101\.mat"):
        inspect(data=toy.root)
    assert "240 rows × 16" in capsys.readouterr().out
