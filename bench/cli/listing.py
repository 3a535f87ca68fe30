"""`bench list`."""

import ast
import inspect
import textwrap
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict
from itertools import pairwise
from pathlib import Path
from typing import Annotated

import typer

from bench.cli import options
from bench.errors import choose

_KINDS = ["methods", "datasets", "studies"]


def list_names(
    kind: Annotated[str | None, typer.Argument(metavar="[methods|datasets|studies]")] = None,
    methods: Annotated[
        list[str] | None, typer.Option("--method", metavar="NAME", help="Show this method's settings.")
    ] = None,
    dataset: Annotated[
        str, typer.Option(metavar="NAME", help="With --method: its presets for this dataset.")
    ] = "default",
    features: Annotated[str, typer.Option(metavar="NAME", help="And for this feature file.")] = "",
    data: options.Data = None,
    plugins: options.Plugins = None,
) -> None:
    """List the methods, datasets and studies, or a method's settings."""
    kinds = [choose("list", kind, _KINDS)] if kind else _KINDS
    if methods:
        _show_settings(methods, plugins or [], dataset, features)
        return
    if "methods" in kinds:
        from bench import registry

        found = registry.methods(*plugins or []).items()
        _show(
            [(name, (m.__doc__ or "").strip().split("\n")[0]) for name, m in found], ["method", "what it is"]
        )
    if "studies" in kinds:
        from bench.studies import built_in

        _show([(name, study.title) for name, study in built_in().items()], ["study", "what it makes"])
    if "datasets" in kinds:
        from bench.data.catalog import Catalog

        catalog = Catalog(data)
        _show(
            [(name, catalog.folders.get(name, "built in")) for name in catalog.names()], ["dataset", "where"]
        )
        if catalog.missing():
            print(catalog.how_to_get(catalog.missing()))


def _show_settings(names: list[str], plugins: list[Path], dataset: str, features: str) -> None:
    from bench.registry import choose_methods, preset
    from bench.settings import BUDGETS, spell

    for method in choose_methods(names, plugins):
        presets = [asdict(preset(method, budget, dataset, features)) for budget in BUDGETS]
        meanings = _meanings(type(method.defaults))
        _show(
            [(key, *(spell(each[key]) for each in presets), meanings.get(key, "")) for key in presets[0]],
            [method.name, *BUDGETS, "meaning"],
        )


def _meanings(settings: type) -> dict[str, str]:
    """The docstring under each field, which Python keeps only in the source."""
    found = {}
    for kind in reversed(settings.__mro__):
        with suppress(OSError, TypeError):
            (definition,) = ast.parse(textwrap.dedent(inspect.getsource(kind))).body
            for pair in pairwise(ast.iter_child_nodes(definition)):
                match pair:
                    case ast.AnnAssign(target=ast.Name(name)), ast.Expr(ast.Constant(str(text))):
                        found[name] = " ".join(text.split())
    return found


def _show(rows: Sequence[Sequence[object]], header: list[str]) -> None:
    from tabulate import tabulate

    print(tabulate(rows, header, disable_numparse=True), end="\n\n")
