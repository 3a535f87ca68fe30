"""`bench list`."""

from collections.abc import Sequence
from dataclasses import asdict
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
    data: options.Data = None,
    plugins: options.Plugins = None,
) -> None:
    """List the methods, datasets and studies, or a method's settings."""
    kinds = [choose("list", kind, _KINDS)] if kind else _KINDS
    if methods:
        _show_settings(methods, plugins or [])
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


def _show_settings(names: list[str], plugins: list[Path]) -> None:
    from bench.registry import choose_methods, preset
    from bench.settings import BUDGETS, spell

    for method in choose_methods(names, plugins):
        presets = [asdict(preset(method, budget, "default")) for budget in BUDGETS]
        _show(
            [(key, *(spell(each[key]) for each in presets)) for key in presets[0]],
            [method.name, *BUDGETS],
        )


def _show(rows: Sequence[Sequence[object]], header: list[str]) -> None:
    from tabulate import tabulate

    print(tabulate(rows, header, disable_numparse=True), end="\n\n")
