"""The options that several commands share."""

from pathlib import Path
from typing import Annotated

import typer

from bench import limits
from bench.errors import InputError

Methods = Annotated[
    list[str] | None, typer.Option("--method", metavar="NAME", help="Repeatable. Default: all.")
]
Data = Annotated[
    Path | None,
    typer.Option(
        metavar="DIR", help="Folder of datasets. Default: BENCH_DATA, else ~/.local/share/zslbench."
    ),
]
Results = Annotated[
    Path | None,
    typer.Option(
        metavar="DIR", help="Folder of records and CSVs. Default: results; results/local in a clone."
    ),
]
Budget = Annotated[
    str | None, typer.Option(metavar="paper|quick", help="Default: paper, and quick for glyphs.")
]
Changes = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="KEY=VALUE", help="Change a setting, in the methods that have it."),
]
Plugins = Annotated[
    list[Path] | None, typer.Option("--plugin", metavar="FILE", help="A Python file of methods. Repeatable.")
]
Features = Annotated[str | None, typer.Option(metavar="NAME", help="Default: res101, or the dataset's own.")]
Embedding = Annotated[
    str, typer.Option(metavar="NAME", help="NAME_splits.mat, or a variable in att_splits.mat.")
]
Split = Annotated[str, typer.Option(metavar="proposed|standard|NAME", help="The class split.")]
Search = Annotated[
    int, typer.Option(min=1, max=limits.SEARCH, help="Candidates a seed: the preset, then random draws.")
]
Device = Annotated[str, typer.Option(metavar="auto|cpu|cuda|cuda:N", help="cuda uses every visible card.")]
Precision = Annotated[
    str, typer.Option(metavar="auto|fp32|bf16", help="auto is bf16 where the hardware has it.")
]


def parse_changes(changes: list[str] | None) -> dict[str, str]:
    if malformed := [change for change in changes or [] if "=" not in change]:
        raise InputError(f"--set takes KEY=VALUE, not {malformed[0]!r}.")
    return {key.strip(): value for key, _, value in (change.partition("=") for change in changes or [])}
