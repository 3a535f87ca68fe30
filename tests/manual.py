"""Runs the manual's examples as they are printed."""

import doctest
import re
import runpy
import shlex
from pathlib import Path

from typer.testing import CliRunner

from bench import cli

DOCS = Path(__file__).parents[1] / "docs"


def invoke(command):
    result = CliRunner().invoke(cli.app, shlex.split(command), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.stdout


def blocks(page, heading=None):
    text = (DOCS / page).read_text(encoding="utf-8")
    section = text.split(f"\n## {heading}\n")[1].split("\n## ")[0] if heading else text
    found = re.findall(r"```(\w+)\n(.*?)```", section, re.DOTALL)
    assert found
    return found


def follow(page, heading=None, edit=str):
    """Save the files of a section or page, and run its scripts and commands.

    A block of text is what the last command prints.
    """
    output = ""
    for language, text in blocks(page, heading):
        if named := re.match(r"[#%] (\w+\.\w+)\n", text):
            Path(named[1]).write_text(edit(text), encoding="utf-8")
        elif language == "python":
            exec(text, {})
        elif language == "sh":
            for command in edit(text).replace("\\\n", "").splitlines():
                if command.startswith("python "):
                    runpy.run_path(command.removeprefix("python "))
                else:
                    output = invoke(command.removeprefix("bench "))
        else:
            assert doctest.OutputChecker().check_output(text.strip(), output.strip(), doctest.ELLIPSIS), (
                output
            )
    return output


def example(page, language):
    """A page's first code block in this language."""
    return (DOCS / page).read_text(encoding="utf-8").split(f"```{language}\n")[1].split("```")[0]
