import gzip
import random
from contextlib import suppress

import numpy as np
import pandas as pd
import pytest

from bench.data import classes, features, labels, predicting
from bench.errors import InputError

TABLE = "class,stripes,size\nzebra,1,0.5\nblue whale,0,1234.5\ncafé cat,-0.25,2\n"
SEMICOLONS = TABLE.replace(",", ";").replace(".", ",")
NAMES, VALUES = ["zebra", "blue whale", "café cat"], [[1, 0.5], [0, 1234.5], [-0.25, 2]]


def read_embeddings(path):
    table = classes.checked(classes.readings(path)[0], path)
    return table.names, table.embeddings


def read_features(path):
    features.remove_ids(found := features.read_features(path))
    return found.values


@pytest.fixture
def saved(tmp_path):
    def save(text):
        (path := tmp_path / "table.csv").write_bytes(text if isinstance(text, bytes) else text.encode())
        return path

    return save


@pytest.mark.parametrize(
    "text",
    [
        TABLE,
        SEMICOLONS,
        "sep=;\n" + SEMICOLONS,
        SEMICOLONS.replace(";", "\t"),
        "\ufeff" + TABLE.replace("\n", "\r\n"),
        TABLE.replace("\n", "\r"),
        TABLE.replace(",", " , ").replace("blue ", " blue\u00a0 "),
        TABLE.replace("\n", ",,\n\n,,,\n"),
        "".join(f",{line}\n" for line in TABLE.splitlines()),
        "Animals,,\nSaved in May, by Ada\n\n" + TABLE,
        "Animals\nExported,2024\n\n" + TABLE,
        "Animals, 2024;;\n" + SEMICOLONS,
        TABLE.partition("\n")[2],
        TABLE.replace("size\n", "size,notes\n").replace("0.5\n", '0.5,"seen in May, twice"\n'),
        TABLE.replace("0.5", '"0,5"').replace("1234.5", '"1234,5"').replace("-0.25", '"−0,25"'),
        TABLE.replace("é", "e\u0301"),
        pd.DataFrame(VALUES, NAMES).to_csv(),
        pd.DataFrame(VALUES, columns=["a", "b"]).assign(name=NAMES).to_csv(),
        pd.DataFrame(
            VALUES, pd.MultiIndex.from_arrays([[7, 3, 5], NAMES], names=["id", "class"]), ["a", "b"]
        ).to_csv(),
    ],
)
def test_a_table_reads_the_same_however_it_is_saved(saved, text):
    names, values = read_embeddings(saved(text))
    assert (names, values.tolist(), values.dtype) == (NAMES, VALUES, np.float32)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (TABLE.encode("utf-16"), "not UTF-8"),
        (TABLE.encode("cp1252"), "not UTF-8"),
        ("\n", "empty"),
        ("class,a,b\n", "no row of numbers"),
        (TABLE.replace(".", ","), "line 2: more than the 3 cells"),
        (TABLE.replace("1,0.5", "n/a,n/a"), "line 2: 'n/a' is not a finite number"),
        (TABLE.replace("1,0.5", "yes,no"), "line 2: 'yes'"),
        (TABLE.replace("1,0.5", ",0.5"), "line 2: a cell is empty"),
        (TABLE.replace("1,0.5", ","), "line 2: a cell is empty"),
        (TABLE.replace("0.5", "nan"), "line 2: 'nan'"),
        (TABLE.replace("0.5", "1e99"), r"line 2: '1e\+99'"),
        (TABLE.replace("1,0.5", "0,0"), "'zebra' has no embedding"),
        (TABLE + "Zebra ,1,1\n", "class 'Zebra' is there twice"),
        (SEMICOLONS.replace("1234,5", "1.234"), "mixes points and commas"),
        ("a\t1,234\t5\nb\t2\t7\n", "1,234 on line 1 may be a decimal"),
        (TABLE + "Total,0.75,1237\n", "'Total' sums the rows"),
        ("version https://git-lfs.github.com/spec/v1\n", "Git LFS"),
    ],
)
def test_a_doubtful_table_is_refused_with_its_cause(saved, text, message):
    with pytest.raises(InputError, match=rf"table\.csv.*{message}"):
        read_embeddings(saved(text))


def test_names_stay_text(saved):
    assert read_embeddings(saved("007,1,2\nNA,3,4\nnan,5,6\n1_2,7,8\n"))[0] == ["007", "NA", "nan", "1_2"]


@pytest.mark.parametrize(
    "save",
    [
        lambda path, values: np.savetxt(path, values),
        lambda path, values: np.savetxt(path, values, delimiter=",", header="features"),
        lambda path, values: pd.DataFrame(values).to_csv(path),
        lambda path, values: pd.DataFrame(values).to_csv(path, index=False),
        lambda path, values: pd.DataFrame(values).add_prefix("f").to_csv(path, sep=";", decimal=","),
    ],
)
@pytest.mark.parametrize("shape", [(1, 4), (40, 3), (40, 4)])
def test_features_read_as_numpy_and_pandas_write_them(tmp_path, save, shape):
    values = np.random.default_rng(0).normal(size=shape).astype(np.float32)
    save(path := tmp_path / "features.csv", values)
    assert np.array_equal(read_features(path), values)


@pytest.mark.parametrize("first", ["0,1,2", "400,410,420", "2021.5,2022,2022.5"])
def test_a_first_row_that_may_be_a_header_is_settled_by_the_labels_or_refused(saved, first):
    path = saved(f"{first}\n3,9,5\n7,1,8\n")
    for count in (2, 3):
        features.fit_rows(found := features.read_features(path), count)
        assert found.values[-2:].tolist() == [[3, 9, 5], [7, 1, 8]]
        assert len(found.values) == count
    with pytest.raises(InputError, match="cannot tell whether its first line"):
        predicting.rows(path, [], 3)


VALUES_12 = np.random.default_rng(0).normal(size=(12, 3)).astype(np.float32)


@pytest.mark.parametrize("place", [0, 1, 3])
@pytest.mark.parametrize(
    ("heading", "cells"),
    [
        ("subject_id", [7, 7, 3] * 4),
        ("imageId", [2**60 + 5 * (row % 7) + row for row in range(12)]),
        ("photo", [100 + row**2 for row in range(12)]),
        ("n", [5, 11, 3, 8, 0, 1, 10, 2, 9, 4, 7, 6]),
        ("path", [f"a/{row}.jpg" for row in range(12)]),
        ("Label", [1, 2] * 6),
    ],
)
def test_an_id_or_a_label_is_never_a_feature(tmp_path, heading, cells, place):
    (table := pd.DataFrame(VALUES_12, columns=["a", "uv_index", "grid"])).insert(place, heading, cells)
    table.to_csv(path := tmp_path / "x.csv", index=False)
    features.remove_ids(found := features.read_features(path))
    assert np.array_equal(found.values, VALUES_12)
    assert features.left_out(found) == [f"Left out of {path}, as not features: {heading}."]


def test_counts_and_truth_values_stay_features(saved):
    assert read_features(saved("uv_index,wet,valid\n3,TRUE,1\n3,FALSE,0\n")).tolist() == [
        [3, 1, 1],
        [3, 0, 0],
    ]


def test_values_without_a_heading_are_not_dropped_as_an_index(saved):
    with pytest.raises(InputError, match="first column has values but no heading"):
        read_features(saved(",b,c\n0.5,0.5,3\n"))


def test_a_fault_far_down_is_named_by_its_line(saved):
    rows = ["Title", "", "a,b", *["0.5,0.25"] * 100]
    for fault, cause in (
        ("0.5,?", "'\\?' is not a finite"),
        ("0,5,0,25", "more than the 2"),
        ("1", "is empty"),
    ):
        with pytest.raises(InputError, match=f"line 105: .*{cause}"):
            read_features(saved("\n".join([*rows, "", fault, "1,2"])))


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("x.pkl", "a pickle"),
        ("x.pt", "PyTorch"),
        ("x.xlsx", "spreadsheet"),
        ("x.parquet", "Parquet"),
        ("x.npy.gz", "Unpack"),
        ("x.h5", "HDF5"),
        ("x.csv.gz", "gzip"),
    ],
)
def test_what_is_not_read_is_named(tmp_path, name, cause):
    (tmp_path / name).write_bytes(gzip.compress(b"1,2")[:-6])
    with pytest.raises(InputError, match=cause):
        read_features(tmp_path / name)


@pytest.mark.parametrize("seed", range(8))
def test_a_mangled_table_is_read_or_refused_but_never_crashes(saved, seed):
    draw = random.Random(seed)
    pieces = [*',;\t|" \n#.-_e\0', "", "1", "0.5", "nan", "id", "label", "é", "²", "1e400", "TRUE"]
    readers = [read_features, classes.readings, classes.read_list, lambda x: labels.read_labels(x, {"zebra"})]
    for _ in range(40):
        text = list(draw.choice([TABLE, SEMICOLONS, "1 2\n2 5\n3 2\n", "id,label\n1,zebra\n2,ox\n", "0.5\n"]))
        for _ in range(draw.randint(1, 6)):
            start = draw.randrange(len(text) + 1)
            text[start : start + draw.randint(0, 3)] = draw.choice(pieces)
        for reader in readers:
            with suppress(InputError):
                assert reader(saved("".join(text))) is not None


@pytest.mark.parametrize(
    ("values", "message"),
    [
        (np.array([[1, None]]), "Python objects"),
        (np.array([[1, 2], [3, np.inf]]), "row 2 of features has NaN"),
        (np.ones((2, 2, 2)), r"shape \(2, 2, 2\)"),
        (np.ones((0, 2)), "must be a matrix"),
        (np.array([["a"]]), "must be a matrix"),
    ],
)
def test_a_bad_array_is_refused(tmp_path, values, message):
    np.save(tmp_path / "x.npy", values)
    np.savez(tmp_path / "x.npz", values)
    for name in ("x.npy", "x.npz"):
        with pytest.raises(InputError, match=message):
            read_features(tmp_path / name)


def test_a_numpy_file_must_be_whole_and_say_which_array_is_meant(tmp_path):
    np.savez(path := tmp_path / "x.npz", train=np.eye(2), test=np.eye(2))
    with pytest.raises(InputError, match=r"train, test\. Name the one .*x\.npz:train"):
        read_features(path)
    path.write_bytes(path.read_bytes()[:-99])
    with pytest.raises(InputError, match="not a whole NumPy file"):
        read_features(path)


@pytest.mark.parametrize(
    "text",
    [
        "name\ncat, wild\n",
        '"name"\n"cat, wild"\n',
        "Labels\nname\ncat, wild",
        "Survey;\nfile;Class\n1.jpg;name\n2.jpg;cat, wild",
    ],
)
def test_a_class_is_never_taken_for_a_heading(saved, text):
    assert labels.read_labels(saved(text), {"name", "cat, wild"}).classes == ["name", "cat, wild"]
