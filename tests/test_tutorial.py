"""docs/tutorial.md, from its first line to its last, with less training."""

from pathlib import Path

import pytest

import bench
from tests.conftest import SHORT_BALANCED
from tests.manual import follow

SHORTER = {
    "import torch\n": f"import torch{SHORT_BALANCED}",
    "epochs=16": "epochs=1, softmax_epochs=1, synthetic=10",
    "cvae": "eszsl",
    "--seeds 3": "--seeds 2 --jobs 1",
    "--search 4": "--search 2",
    "[0.03, 0.1, 0.3, 1]": "[0.1, 1]",
}


def shorter(text):
    for long, short in SHORTER.items():
        text = text.replace(long, short)
    return text


@pytest.mark.usefixtures("short_balanced")  # which also undoes what the plugin does to this process
def test_the_tutorial(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    follow("tutorial.md", edit=shorter)
    sweep = Path("reports/validation/studies.md").read_text(encoding="utf-8")
    assert "How much jitter?" in sweep
    assert "validation" in sweep
    assert "figures/training-jitter" in Path("reports/validation/training.md").read_text(encoding="utf-8")
    assert not bench.results().metrics.variant.str.contains("jitter=1").any()  # no test row was scored
    assert "The jitter helps: " in Path("reports/studies.md").read_text(encoding="utf-8")
    table = Path("reports/tables/paper.tex").read_text(encoding="utf-8")
    assert all(label in table for label in ("Ridge", "Gaussian", r"Jitter$_\sigma$ (ours)"))
    assert "missing" not in table
