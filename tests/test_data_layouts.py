"""One dataset, laid out as people and their tools lay out such data. Each layout must import as the same."""

import io
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.io import savemat

from bench import limits
from bench.data.catalog import Catalog
from bench.errors import InputError
from tests.manual import invoke

NAMES = np.array(["otter", "blue+jay", "newt", "grey seal", "vole", "hare", "moth", "toad"])
RANDOM = np.random.default_rng(0)
CLASSES = np.repeat(np.arange(8), 6)
VECTORS = RANDOM.random((8, 5)).round(2).astype(np.float32)
ROWS = ((VECTORS @ RANDOM.random((5, 4)))[CLASSES] + 0.1 * RANDOM.random((48, 4))).round(3).astype(np.float32)
SHUFFLE = RANDOM.permutation(48)
FRAME = pd.DataFrame(ROWS, columns=list("wxyz"))
TABLE = pd.DataFrame(VECTORS, pd.Index(NAMES, name="class"), list("abcde"))
FILES = [f"{NAMES[label]}/{row}.jpg" for row, label in enumerate(CLASSES)]


def lines(items):
    return "".join(f"{item}\n" for item in items)


def savetxt(values, **options):
    np.savetxt(text := io.StringIO(), values, **options)
    return text.getvalue()


def hdf5(**arrays):
    with pytest.importorskip("h5py").File("x.h5", "w") as file:
        file.update(arrays)


NUMBERED = lines(f"{number:6}\t{name}" for number, name in enumerate(NAMES, 1))
USUAL = {"features": FRAME.to_csv(index=False), "labels": lines(NAMES[CLASSES]), "embeddings": TABLE.to_csv()}
BY_NUMBER = {"labels": lines(CLASSES + 1), "classes": NUMBERED}
LAYOUTS = {
    "bare matrix": BY_NUMBER | {"embeddings": savetxt(VECTORS, fmt="%7.2f")},
    "bare matrix, a class in each column": BY_NUMBER | {"embeddings": savetxt(VECTORS.T)},
    "bare matrix, named labels": {"embeddings": pd.DataFrame(VECTORS).to_csv(), "classes": lines(NAMES)},
    "labels from 0": {"labels": savetxt(CLASSES), "classes": lines(NAMES)},
    "numbers in the table": BY_NUMBER
    | {"embeddings": TABLE.set_axis(range(1, 9))[::-1].to_csv(header=False)},
    "names in the table": BY_NUMBER | {"embeddings": TABLE[::-1].to_csv()},
    "number and name": {
        "labels": lines(CLASSES + 1),
        "embeddings": TABLE.reset_index().set_axis(range(1, 9))[::-1].to_csv(index_label="id"),
    },
    "number and name, no header": {
        "embeddings": TABLE.reset_index().set_axis(range(1, 9)).to_csv(header=False)
    },
    "classes as columns": {"embeddings": TABLE.T.to_csv(index_label="attribute")},
    "row id and label": BY_NUMBER | {"labels": lines(f"{row} {x + 1}" for row, x in enumerate(CLASSES, 1))},
    "file and name": {"labels": lines(f"{row}.jpg {name}" for row, name in enumerate(NAMES[CLASSES]))},
    "a series": {"labels": pd.Series(CLASSES).to_csv(), "classes": lines(NAMES)},
    "a series with no index": {"labels": pd.Series(CLASSES).to_csv(index=False), "classes": lines(NAMES)},
    "from R": {
        "features": FRAME.set_axis(map(str, range(1, 49))).to_csv(sep=" ", index_label=False, quoting=2),
        "labels": '"x"\n' + lines(f'"{row}" "{name}"' for row, name in enumerate(NAMES[CLASSES], 1)),
    },
    "numpy's comments": {"features": savetxt(ROWS, header="layer 4, pooled", footer="the end")},
    "numbered bands": {"features": FRAME.set_axis([443, 490, 17, 665], axis=1).to_csv(index=False)},
    "any heading for the numbers": BY_NUMBER
    | {"embeddings": TABLE.set_axis(range(1, 9)).iloc[[2, 0, 1, 7, 6, 3, 5, 4]].to_csv(index_label="digit")},
    "a code beside the name": {"embeddings": TABLE.assign(code=[40, 3, 9, 14, 77, 5, 21, 60]).to_csv()},
    "unsorted ids and one-hot labels": {
        "features": FRAME.assign(sample=7 * SHUFFLE)
        .join(pd.get_dummies(CLASSES, "is", dtype=int))
        .to_csv(index=False)
    },
    "an index and ids": {
        "features": FRAME.assign(id=SHUFFLE).to_csv(),
        "labels": pd.DataFrame({"id": SHUFFLE, "label": NAMES[CLASSES]}).sort_values("id").to_csv(),
    },
    "numpy's header": {"features": savetxt(ROWS, header="w x y z")},
    "ids in another order": {
        "features": FRAME.assign(id=range(1, 49)).to_csv(index=False),
        "labels": pd.DataFrame({"id": SHUFFLE + 1, "label": CLASSES[SHUFFLE]}).to_csv(index=False),
        "classes": lines(NAMES),
    },
    "file names in another order": {
        "features": FRAME.assign(path=[f"/mnt/{name}" for name in FILES]).to_csv(),
        "labels": pd.DataFrame({"file": FILES, "species": NAMES[CLASSES]}).iloc[SHUFFLE].to_csv(index=False),
    },
    "one table": {
        "features": FRAME.assign(kind=NAMES[CLASSES], code=CLASSES).to_csv(),
        "label-column": "Kind",
    },
    "one table, no header": BY_NUMBER
    | {"features": FRAME.assign(kind=CLASSES + 1).to_csv(header=False, index=False), "label-column": "5"},
}


@pytest.fixture(autouse=True)
def inside(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def imported(layout, unseen="toad,moth"):
    """Text of several lines is put in a file."""
    options = USUAL | layout | {"unseen": unseen}
    if "label-column" in options:
        del options["labels"]
    for name, text in options.items():
        if "\n" in text:
            Path(name).write_text(text)
    arguments = " ".join(f"--{name} '{name if chr(10) in text else text}'" for name, text in options.items())
    return invoke(f"data import D {arguments} --data data --overwrite"), Catalog(Path("data")).load("D")


def assert_right(dataset):
    assert np.array_equal(dataset.features, ROWS)
    assert np.array_equal(dataset.embeddings[dataset.labels], VECTORS[CLASSES])
    assert sorted(dataset.test_unseen_rows) == list(range(36, 48))


@pytest.mark.parametrize("layout", LAYOUTS)
def test_each_layout_gives_the_same_dataset(layout):
    output, dataset = imported(LAYOUTS[layout])
    assert_right(dataset)
    assert dataset.names_of(dataset.labels) == list(NAMES[CLASSES])
    first = list(NAMES).index(dataset.class_names[0])
    assert f"first class {NAMES[first]}, with [{VECTORS[first, 0]:.4g}, " in output


def test_binary_and_packed_files():
    savemat("all.mat", {"features": ROWS.T, "labels": CLASSES + 1, "vec": VECTORS, "other": np.eye(3)})
    assert_right(
        imported({"features": "all.mat", "labels": "all.mat", "embeddings": "all.mat:vec"}, "7,8")[1]
    )
    hdf5(**{"train/x": ROWS, "labels": NAMES[CLASSES].astype("S")})
    assert_right(imported({"features": "x.h5", "labels": "x.h5"})[1])
    FRAME.to_csv("x.csv.gz")
    assert_right(imported({"features": "x.csv.gz"})[1])


@pytest.mark.parametrize("unseen", ["6,7", "7,6\n", "6 7\n", "class\n6\n7\n", "1 moth\n2 toad\n", "moth,7"])
def test_unseen_classes_by_number_or_name(unseen):
    assert_right(imported(LAYOUTS["labels from 0"], unseen)[1])


def test_5_comma_0_is_two_classes():
    dataset = imported(LAYOUTS["labels from 0"], "5,0")[1]
    assert dataset.names_of(dataset.unseen_classes) == ["otter", "hare"]


@pytest.mark.parametrize(
    ("layout", "message"),
    [
        (
            BY_NUMBER | {"features": FRAME.assign(defect=CLASSES + 1).to_csv()},
            "column defect equals the labels",
        ),
        (
            {"features": FRAME.to_csv(), "labels": pd.Series(NAMES[CLASSES], SHUFFLE, name="label").to_csv()},
            "shuffled in one",
        ),
        ({"features": FRAME.assign(kind=NAMES[CLASSES][::-1]).to_csv()}, "row 1 has toad in kind"),
        ({"embeddings": savetxt(VECTORS)}, "Pass --classes"),
        ({"embeddings": savetxt(VECTORS[1:]), "classes": NUMBERED}, "7 × 5, but there are 8 classes"),
        ({"embeddings": savetxt(np.tril(np.ones((8, 8)))), "classes": NUMBERED}, "square"),
        ({"labels": lines(CLASSES.clip(1)), "classes": lines(NAMES)}, "from 0 or from 1"),
        (BY_NUMBER | {"labels": lines(f"{row} {CLASSES[row] + 1}" for row in SHUFFLE)}, "not in the order"),
        (
            LAYOUTS["ids in another order"] | {"features": FRAME.assign(id=range(2, 50)).to_csv(index=False)},
            "not the same ids: labels has no '49'",
        ),
        (
            {"features": FRAME.assign(file=FILES[::-1]).to_csv()},
            "in toad/ have label .*, which is the class otter",
        ),
        (
            BY_NUMBER | {"labels": lines(f"{x + 1},{1 + row % 3}" for row, x in enumerate(CLASSES))},
            "may be in",
        ),
    ],
)
def test_what_could_be_misread_is_refused(layout, message):
    with pytest.raises(InputError, match=message):
        imported(layout)
    assert not Path("data/D").exists()


def test_a_pickle_is_never_loaded():
    class Trap:
        def __reduce__(self):
            return Path.touch, (Path("ran"),)

    for name in ("vectors.pkl", "vectors.npy", "vectors.bin"):
        Path(name).write_bytes(pickle.dumps(Trap()))
        with pytest.raises(InputError, match=name):
            imported({"embeddings": name})
    assert not Path("ran").exists()


def test_copies_of_a_row_stay_together_and_are_counted():
    rows, classes = np.tile(ROWS, (3, 1)), np.tile(NAMES[CLASSES], 3)
    rows[0] = rows[47]
    output, dataset = imported({"features": savetxt(rows), "labels": lines(classes)})
    test = np.append(dataset.test_seen_rows, dataset.test_unseen_rows)
    assert not set(dataset.row_digests[dataset.train_rows]) & set(dataset.row_digests[test])
    assert "96 rows are copies" in output


def test_labels_in_another_order_than_the_rows_get_a_warning():
    assert "do not differ between the classes" in imported({"labels": lines(NAMES[CLASSES[SHUFFLE]])})[0]
    assert "do not differ" not in imported({})[0]


@pytest.mark.parametrize(("what", "limit"), [("rows", 47), ("values in a row", 3), ("classes", 7)])
@pytest.mark.parametrize("features", [USUAL["features"], "x.npy"], ids=["text", "array"])
def test_input_past_a_limit_is_refused(what, limit, features, monkeypatch):
    np.save("x.npy", ROWS)
    monkeypatch.setitem(limits.LIMITS, what, limit)
    with pytest.raises(InputError, match=f"{what}, and the limit is {limit}"):
        imported({"features": features})


def test_predict_matches_columns_by_name():
    imported({})
    invoke("save model --method gaussian --dataset D --data data")

    def predicted(frame, table=TABLE, **options):
        frame.to_csv("rows.csv", **{"index": False} | options)
        table.to_csv("new.csv")
        return invoke("predict model rows.csv --classes new.csv")

    expected = predicted(FRAME)
    assert pd.read_csv(io.StringIO(expected))["class"].eq(NAMES[CLASSES]).mean() > 0.7
    assert predicted(FRAME[list("zyxw")].assign(id=range(48), extra=0.5), TABLE[list("edcba")]) == expected
    assert predicted(FRAME.set_axis([1, 2, 3, 4], axis=1), TABLE.T) == expected
    assert predicted(FRAME, header=False) == expected
    with pytest.raises(InputError, match="no column w"):
        predicted(FRAME.rename(columns={"w": "v"}))


def added(arguments, **chosen):
    invoke(f"data add D {arguments} --name more --data data --overwrite")
    return Catalog(Path("data")).load("D", **chosen)


def test_added_features_meet_their_rows_and_leave_the_default_alone():
    first = imported({"features": FRAME.assign(file=FILES).to_csv()})[1]
    np.save("plain.npy", 2 * ROWS)
    assert np.array_equal(added("--features plain.npy", features="more").features, 2 * ROWS)
    image_files, labels = np.array(FILES)[SHUFFLE], NAMES[CLASSES][SHUFFLE]
    np.savez("extracted.npz", features=3 * ROWS[SHUFFLE], labels=labels, image_files=image_files)
    assert np.array_equal(added("--features extracted.npz", features="more").features, 3 * ROWS)
    assert Catalog(Path("data")).load("D").digest == first.digest


@pytest.mark.parametrize(
    ("table", "more"),
    [(TABLE[::-1].to_csv(), ""), (TABLE.T.to_csv(), ""), (savetxt(VECTORS), "--classes list")],
)
def test_an_added_embedding_meets_its_classes(table, more):
    first = imported({})[1]
    Path("table").write_text(table)
    Path("list").write_text(NUMBERED)
    dataset = added(f"--embeddings table {more}", embedding="more")
    assert (dataset.embedding_name, dataset.digest) == ("more", first.digest)


@pytest.mark.parametrize(
    "table", [savetxt(VECTORS), TABLE.set_axis(range(1, 9))[::-1].to_csv(index_label="id")]
)
def test_an_added_embedding_follows_the_numbers_that_the_import_was_given(table):
    first = imported({"classes": NUMBERED})[1]
    Path("table").write_text(table)
    assert added("--embeddings table", embedding="more").digest == first.digest
    imported_by_name = invoke(
        "data import N --features features --labels labels --embeddings embeddings --unseen toad --data data"
    )
    assert "Unseen: toad" in imported_by_name
    with pytest.raises(InputError, match="Pass --classes"):
        invoke("data add N --embeddings table --name more --data data")


def test_an_array_file_names_its_own_classes_and_rows():
    savemat("att.mat", {"att": VECTORS[::-1].T, "allclasses_names": NAMES[::-1].astype(object)})
    np.savez("x.npz", features=ROWS, filenames=FILES)
    np.savez("y.npz", y=NAMES[CLASSES][SHUFFLE], filenames=np.array(FILES)[SHUFFLE])
    assert_right(imported({"features": "x.npz", "labels": "y.npz", "embeddings": "att.mat"})[1])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--features short.npy --name more", "47 rows of 4 values, but D has 48"),
        ("--features mixed.npz --name more", "disagrees with D"),
        ("--embeddings short.csv --name more", "no embedding in short.csv for 'otter'"),
        ("--embeddings embeddings --name ATT --overwrite", "the dataset's own"),
        ("--features features --name features --overwrite", "the dataset's own"),
        ("--name more", "either"),
    ],
)
def test_an_addition_that_does_not_fit_writes_nothing(arguments, message):
    imported({})
    np.save("short.npy", ROWS[1:])
    np.savez("mixed.npz", features=ROWS[SHUFFLE], labels=CLASSES[SHUFFLE])
    TABLE[1:].to_csv("short.csv")
    with pytest.raises(InputError, match=message):
        invoke(f"data add D {arguments} --data data")
    assert len(list(Path("data/D").iterdir())) == 2


def test_several_inputs_end_in_one_table(bench):
    imported({})
    np.save("wide.npy", np.hstack([ROWS, ROWS**2]))
    added("--features wide.npy")
    invoke("data add D --embeddings embeddings --name sent --data data")
    inputs = ["--features=features", "--features=more", "--embedding=att", "--embedding=sent"]
    bench(
        "run",
        "--data=data",
        "--method=gaussian",
        "--set=ridge=0.1",
        "--set=shrinkage=1",
        "--seeds=1",
        *inputs,
    )
    bench("report")
    text = (
        Path("reports/README.md")
        .read_text(encoding="utf-8")
        .split("## Methods by input")[1]
        .split("\n## ")[0]
    )
    assert text.count("<br>H") == 4
    assert "more, sent<br>T1" in text
    assert "more features, sentence embedding (sent)" in text
