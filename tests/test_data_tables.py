import numpy as np
import pandas as pd
import pytest

from bench.data.tables import read_classes, read_embeddings, read_features
from bench.errors import InputError

TABLE = "class,stripes,size\nzebra,1,0.5\nblue whale,0,1234.5\ncafé cat,-0.25,2\n"
SEMICOLONS = TABLE.replace(",", ";").replace(".", ",")
NAMES, VALUES = ["zebra", "blue whale", "café cat"], [[1, 0.5], [0, 1234.5], [-0.25, 2]]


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
        (TABLE.replace(".", ","), "line 2: 4 cells, but line 1 has 3"),
        (TABLE.replace("1,0.5", "n/a,n/a"), "line 2: 'n/a' is not a finite number"),
        (TABLE.replace("1,0.5", "yes,no"), "line 2: 'yes'"),
        (TABLE.replace("1,0.5", ",0.5"), "line 2: a cell is empty"),
        (TABLE.replace("1,0.5", ","), "line 2: 1 cells"),
        (TABLE.replace("0.5", "nan"), "line 2: 'nan'"),
        (TABLE.replace("0.5", "1e99"), "line 2: '1e99'"),
        (TABLE.replace("1,0.5", "0,0"), "'zebra' has no embedding"),
        (TABLE + "Zebra ,1,1\n", "line 5: class 'Zebra' is on line 2 too"),
        (SEMICOLONS.replace("1234,5", "1.234"), "mixes points and commas"),
        ("a\t1,234\t5\nb\t2\t7\n", "1,234 on line 1 may be a decimal"),
        (TABLE + "Total,0.75,1237\n", "line 5: 'Total' sums the rows"),
        ("0.5,0.25\n0.1,0.75\n", "'0.5' is not a class name"),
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


def test_a_first_row_that_counts_is_data_among_whole_numbers(saved):
    assert read_features(saved("0,1,2\n3,4,5\n")).tolist() == [[0, 1, 2], [3, 4, 5]]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a,b,Label\n0.5,0.5,3\n", "'label' is not a feature"),
        (",b,c\n0.5,0.5,3\n", "headed as an index"),
        ("".join(f"{n},0.5\n" for n in range(9)), "counts the rows"),
    ],
)
def test_labels_and_row_numbers_never_pass_for_features(saved, text, message):
    with pytest.raises(InputError, match=message):
        read_features(saved(text))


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
    with pytest.raises(InputError, match=r"train, test\. Call one of them features"):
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
    assert read_classes(saved(text), {"name", "cat, wild"}) == ["name", "cat, wild"]
