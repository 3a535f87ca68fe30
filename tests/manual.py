"""Runs the manual's examples as they are printed."""

import doctest
import re
import shlex
from pathlib import Path

from typer.testing import CliRunner

from bench import cli

DOCS = Path(__file__).parents[1] / "docs"


def invoke(command):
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
                output = invoke(command.removeprefix("bench "))
        else:
            assert doctest.OutputChecker().check_output(text.strip(), output.strip(), doctest.ELLIPSIS), (
                output
            )
    return output


def example(page, language):
    """A page's first code block in this language."""
    return (DOCS / page).read_text(encoding="utf-8").split(f"```{language}\n")[1].split("```")[0]
