"""Finds the methods."""

import importlib
import inspect
import linecache
import logging
import pkgutil
import sys
import traceback
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, partial
from importlib.metadata import entry_points
from importlib.util import decode_source
from pathlib import Path
from types import ModuleType
from typing import Any

from bench.errors import InputError, choose
from bench.identity import code_digest, digest
from bench.method import Method
from bench.settings import BUDGETS, Settings

ENTRY_POINTS = "zslbench.methods"
_PLUGIN_PREFIX = "zslbench_plugin_"

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Plugin:
    """A file of methods. It travels to workers as text, so they run what the command read."""

    path: str
    source: bytes

    def load(self) -> ModuleType:
        text = decode_source(self.source)
        name = _PLUGIN_PREFIX + digest(text)
        if name not in sys.modules:
            module = sys.modules[name] = ModuleType(name)
            vars(module).update(__file__=self.path, __plugin__=self)
            linecache.cache[self.path] = (len(text), None, text.splitlines(keepends=True), self.path)
            if (folder := str(Path(self.path).parent)) not in sys.path:
                sys.path.append(folder)  # for the files beside it
            try:
                exec(compile(text, self.path, "exec"), vars(module))
            except BaseException:
                del sys.modules[name]
                raise
        return sys.modules[name]


def plugin_of(method: type[Method]) -> Plugin | None:
    return getattr(sys.modules[method.__module__], "__plugin__", None)


@cache
def methods(*plugins: Path) -> dict[str, type[Method]]:
    """Every named `Method` subclass in the `methods` package, the entry points and the `plugins` files."""
    found: dict[str, tuple[type[Method], str]] = {}
    for origin, load in _sources(plugins):
        try:
            named = _named(load())
        except (Exception, SystemExit) as error:
            log.warning("Skipping the plugin %s: %s", origin, explain(error))
            continue
        if not origin.startswith("methods.") and all(
            found.get(m.name.casefold(), [None])[0] is m for m in named
        ):
            log.warning("The plugin %s adds no method: it needs a Method subclass with a `name`.", origin)
        for method in named:
            other, first = found.setdefault(method.name.casefold(), (method, origin))
            if other is not method:
                raise InputError(
                    f"{first} and {origin} both define a method named {method.name}. Rename one."
                )
    return {method.name: method for _, (method, _) in sorted(found.items())}


def choose_methods(names: Sequence[str], plugins: Sequence[Path] = ()) -> list[type[Method]]:
    """The named methods; with no names, all."""
    known = methods(*plugins)
    return [known[name] for name in dict.fromkeys(choose("method", name, known) for name in names or known)]


def preset(method: type[Method], budget: str, dataset: str) -> Settings:
    """The method's defaults, with the budget's changes for all datasets and then for this one."""
    entries = {name.casefold(): entry for name, entry in method.presets.get(budget, {}).items()}
    return method.defaults.changed({**entries.get("default", {}), **entries.get(dataset.casefold(), {})})


def _named(loaded: object) -> list[type[Method]]:
    members = vars(loaded).values() if isinstance(loaded, ModuleType) else [loaded]
    named = [m for m in members if inspect.isclass(m) and issubclass(m, Method) and "name" in vars(m)]
    for method in named:
        code_digest(method.__module__)  # now, while the files still hold what was imported
        for budget, entries in method.presets.items():
            for dataset in entries:
                try:
                    preset(method, choose("budget", budget, BUDGETS), dataset)
                except InputError as error:
                    raise InputError(f"in the presets of {method.name}: {error}") from error
    return named


def _sources(plugins: Sequence[Path]) -> Iterator[tuple[str, Callable[[], Any]]]:
    package = importlib.import_module("methods")
    if not hasattr(package, "OF_ZSLBENCH"):
        raise InputError(f"{package.__file__} hides zslbench's own `methods` package. Rename it.")
    for entry in pkgutil.iter_modules(package.__path__):
        yield f"methods.{entry.name}", partial(importlib.import_module, f"methods.{entry.name}")
    for point in entry_points(group=ENTRY_POINTS):
        yield point.value, point.load
    for path in dict.fromkeys(plugins):
        if not path.is_file():
            raise InputError(f"{path}: there is no such plugin file.")
        yield str(path), Plugin(str(path.absolute()), path.read_bytes()).load


def explain(error: BaseException) -> str:
    if isinstance(error, InputError):
        return str(error)
    last = traceback.extract_tb(error.__traceback__)[-1]
    where = "" if isinstance(error, SyntaxError) else f" ({Path(last.filename).name}, line {last.lineno})"
    return f"{type(error).__name__}: {error}{where}"
