import io
import shutil
import stat
import threading
import zipfile
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import numpy as np
import pytest
from scipy.io import savemat

from bench.data import catalog, fetch
from bench.data.catalog import Catalog
from bench.errors import InputError
from tests.conftest import Toy
from tests.manual import follow, invoke

XLSA17 = ["APY", "AWA1", "AWA2", "CUB", "SUN"]


def mat(variables):
    savemat(file := io.BytesIO(), variables)
    return file.getvalue()


def zipped(members):
    with zipfile.ZipFile(file := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in members.items():
            archive.writestr(name, data)
    return file.getvalue()


@pytest.fixture
def members():
    toy = Toy(None)
    dataset = {
        "res101.mat": mat({"features": toy.features.T, "labels": toy.labels}),
        "att_splits.mat": mat(toy.split),
        "testclasses.txt": b"a\n",
    }
    standard = mat({key: value for key, value in toy.split.items() if key != "test_seen_loc"})
    return {
        "xlsa17": {f"xlsa17/data/{name}/{file}": data for name in XLSA17 for file, data in dataset.items()}
        | {"xlsa17/data/ImageNet/ImageNet_splits.mat": standard, "xlsa17/code/demo.m": b"%"},
        "cvpr18xian": {f"cvpr18xian/data/FLO/{file}": data for file, data in dataset.items()},
        "standard_split": {f"standard_split/{name}/att_splits.mat": standard for name in XLSA17},
    }


@pytest.fixture(autouse=True)
def server(members, tmp_path, monkeypatch):
    """Takes the official host's place in every test."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            server.asked.append(name := Path(self.path).stem)
            if name not in server.files:
                return self.send_error(404)
            self.send_response(200)
            self.send_header("Content-Length", str(server.claimed or len(server.files[name])))
            self.end_headers()
            return self.wfile.write(server.files[name])

        def log_message(self, *arguments):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.files = {name: zipped(files) for name, files in members.items()}
        server.asked, server.claimed, server.address = [], 0, f"http://127.0.0.1:{server.server_port}/xian/"
        monkeypatch.setattr(fetch, "HOST", server.address)
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path))
        monkeypatch.chdir(tmp_path)
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


def test_the_fetch_examples(server):
    Path("xlsa17.zip").write_bytes(server.files["xlsa17"])
    follow(
        "data.md",
        "Get the benchmarks",
        lambda text: text.replace("https://mirror.example/xian/", server.address),
    )
    assert list(Catalog().folders) == sorted([*XLSA17, "FLO"])
    assert len(Catalog().load("SUN", split="standard").test_seen_rows) == 0
    assert list(Catalog(Path("flowers")).folders) == ["FLO"]
    assert list(Catalog(Path("benchmarks")).folders) == XLSA17
    assert server.asked == ["xlsa17", "cvpr18xian", "standard_split", "cvpr18xian"]


def test_the_inspect_example(real_data):
    source, folder = real_data / "splits/CUB", Path("benchmarks/CUB")
    folder.mkdir(parents=True)
    shutil.copyfile(source / "att_splits.v1.mat", folder / "att_splits.mat")
    labels = np.loadtxt(source / "labels.txt")
    features = np.random.default_rng(0).integers(9, size=(2048, len(labels)), dtype=np.uint8)
    savemat(folder / "res101.mat", {"features": features, "labels": labels})
    follow("data.md", "Inspect a dataset")


def test_a_second_fetch_downloads_only_what_is_missing(server):
    invoke("data fetch --data here")
    server.asked.clear()
    assert invoke("data fetch --data here").count("already in") == 3
    shutil.rmtree("here/FLO")
    invoke("data fetch --data here")
    assert server.asked == ["cvpr18xian"]


def test_a_users_files_are_replaced_only_when_asked(members):
    invoke("data fetch xlsa17 --data here")
    Path("here/APY/res101.mat").unlink()
    mine = [
        Path("here", name) for name in ("CUB/res101.mat", "APY/att_splits.mat", "CUB/res101_finetuned.mat")
    ]
    for path in mine:
        path.write_text("mine")
    assert "put APY in here. Kept your AWA1" in invoke("data fetch xlsa17 --data here")
    assert [path.read_bytes() == b"mine" for path in mine] == [True, True, True]
    assert Path("here/APY/res101.mat").exists()
    invoke("data fetch xlsa17 --data here --overwrite")
    assert [path.read_bytes() == b"mine" for path in mine] == [False, False, True]


def test_a_folder_of_archives_is_a_source(server):
    Path("zips").mkdir()
    for name, data in server.files.items():
        Path("zips", f"{name}.zip").write_bytes(data)
    invoke("data fetch --from zips --data here")
    assert not Catalog(Path("here")).missing()
    assert not server.asked


def link(name):
    member = zipfile.ZipInfo(name)
    member.external_attr = (stat.S_IFLNK | 0o777) << 16
    return member


@pytest.mark.parametrize(
    ("name", "data", "message"),
    [
        ("xlsa17/data/CUB/../../../../escaped.txt", b"x", "leaves the folder"),
        ("..\\escaped.txt", b"x", "leaves the folder"),
        (link("xlsa17/data/CUB/link.txt"), b"../SUN", "is a link"),
        ("xlsa17/data/SUN/zeros.txt", bytes(2 * 10**7), "would unpack to 20"),
        (
            "xlsa17/data/SUN/res101.mat",
            mat({"features": np.eye(9)})[:-9],
            "SUN/res101.mat: not a whole MATLAB",
        ),
        ("xlsa17/data/SUN/res101.mat", b"version https://git-lfs.github.com/spec/v1", "Git LFS pointer"),
    ],
    ids=["parent", "backslash", "link", "bomb", "truncated", "pointer"],
)
def test_a_bad_member_leaves_nothing_behind(server, members, tmp_path, name, data, message):
    server.files["xlsa17"] = zipped(members["xlsa17"] | {name: data})
    with pytest.raises(InputError, match=message):
        invoke("data fetch --data here")
    assert list(tmp_path.rglob("*")) == [tmp_path / "here"]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda server: server.files.clear(), "404.*--from"),
        (lambda server: setattr(server, "claimed", 10**7), "download failed.*IncompleteRead"),
        (lambda server: setattr(server, "claimed", 10**12), "far more than"),
        (lambda server: server.files.update(xlsa17=b"<html>Log in</html>"), "not a whole zip"),
        (lambda server: server.files.update(xlsa17=zipped({"a.txt": b""})), "no dataset in it"),
        (
            lambda server: server.files.update(
                xlsa17=server.files["xlsa17"][:999] + bytes(99) + server.files["xlsa17"][1098:]
            ),
            "cannot unpack",
        ),
    ],
)
def test_a_bad_download_leaves_nothing_behind(server, change, message):
    change(server)
    with pytest.raises(InputError, match=message):
        invoke("data fetch --data here")
    assert not list(Path("here").iterdir())


def test_staged_files_are_never_a_dataset(toy):
    with catalog.staging(toy.root) as scratch:
        shutil.copytree(Toy(Path("elsewhere")).write(), scratch, dirs_exist_ok=True)
        assert not Catalog(toy.root).folders


@pytest.mark.parametrize("level", ["", "xlsa17", "xlsa17/data", "xlsa17/data/CUB"])
def test_unpacked_archives_are_found_from_any_level(server, monkeypatch, level):
    for data in server.files.values():
        zipfile.ZipFile(io.BytesIO(data)).extractall("unpacked")
    monkeypatch.chdir(Path("unpacked", level))
    catalog = Catalog(Path())
    is_one = level.endswith("CUB")
    assert sorted(catalog.folders) == (["CUB"] if is_one else sorted([*XLSA17, "FLO"]))
    assert len(catalog.load("cub").test_seen_rows) > 0
    assert len(catalog.load("cub", split="standard").test_seen_rows) == 0
    if not is_one:
        invoke("data fetch --data .")
        assert not server.asked


def test_missing_benchmarks_are_named_once_with_the_fix():
    output = invoke("data inspect")
    assert output.count("`bench data fetch`") == output.count("CUB") == 1
