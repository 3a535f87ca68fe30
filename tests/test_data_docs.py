"""Runs the manual's examples as they are printed."""

import re
import shlex
from pathlib import Path

import pandas as pd
from typer.testing import CliRunner

from bench import cli

DOCS = Path(__file__).parents[1] / "docs"


def bench(command):
    result = CliRunner().invoke(cli.app, shlex.split(command), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.stdout


def blocks(page, heading):
    section = (DOCS / page).read_text(encoding="utf-8").split(f"\n## {heading}\n")[1].split("\n## ")[0]
    found = re.findall(r"```(\w+)\n(.*?)```", section, re.DOTALL)
    assert found
    return found


def follow(page, heading, edit=str):
    """Run a section's scripts and commands. A block of text is what the last command prints."""
    output = ""
    for language, text in blocks(page, heading):
        if language == "python":
            exec(text, {})
        elif language == "sh":
            for command in edit(text).replace("\\\n", "").splitlines():
                output = bench(command.removeprefix("bench "))
        else:
            assert output.strip() == text.strip()
    return output


def test_the_import_example_makes_a_dataset_that_a_method_learns(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    follow("own-data.md", "Import features")
    metrics = pd.read_csv("results/metrics.csv")
    assert metrics.query("metric == 'T1' and selection == 'val'").value.min() > 75
