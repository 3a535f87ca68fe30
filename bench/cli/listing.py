"""What `bench list` prints."""

from dataclasses import asdict
from pathlib import Path

from tabulate import tabulate

from bench.data import glyphs
from bench.data.catalog import Catalog
from bench.settings import spell


def show_methods() -> None:
    from bench import registry

    rows = [
        (name, (method.__doc__ or "").strip().split("\n")[0]) for name, method in registry.methods().items()
    ]
    print(tabulate(rows, ["method", "what it is"], disable_numparse=True), end="\n\n")


def show_settings(names: list[str]) -> None:
    from bench.runner.plan import BUDGETS, choose_methods

    for method in choose_methods(names):
        presets = [asdict(method.preset(budget, "default")) for budget in BUDGETS]
        rows = [(key, *(spell(preset[key]) for preset in presets)) for key in presets[0]]
        print(tabulate(rows, [method.name, *BUDGETS], disable_numparse=True), end="\n\n")


def show_datasets(data: Path | None) -> None:
    catalog = Catalog(data)
    rows = [
        (name, catalog.folders.get(name, f"built in: {len(glyphs.letters())} accented letters"))
        for name in catalog.names()
    ]
    print(tabulate(rows, ["dataset", "where"], disable_numparse=True), end="\n\n")
    if catalog.missing():
        print(catalog.how_to_get(catalog.missing()))
