"""Finds the methods, and identifies their code."""

import ast
import importlib
import inspect
import linecache
import logging
import pkgutil
import sys
import sysconfig
import traceback
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, partial
from importlib.metadata import entry_points
from importlib.util import decode_source, resolve_name
from pathlib import Path
from types import ModuleType
from typing import Any

from bench.errors import InputError, choose
from bench.identity import digest
from bench.method import Method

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
            loaded = load()
        except (Exception, SystemExit) as error:
            log.warning("Skipping the plugin %s: %s", origin, explain(error))
            continue
        members = vars(loaded).values() if isinstance(loaded, ModuleType) else [loaded]
        named = [m for m in members if inspect.isclass(m) and issubclass(m, Method) and "name" in vars(m)]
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


def _sources(plugins: Sequence[Path]) -> Iterator[tuple[str, Callable[[], Any]]]:
    for entry in pkgutil.iter_modules(importlib.import_module("methods").__path__):
        yield f"methods.{entry.name}", partial(importlib.import_module, f"methods.{entry.name}")
    for point in entry_points(group=ENTRY_POINTS):
        yield point.value, point.load
    for path in dict.fromkeys(plugins):
        if not path.is_file():
            raise InputError(f"{path}: there is no such plugin file.")
        yield str(path), Plugin(str(path.absolute()), path.read_bytes()).load


def explain(error: BaseException) -> str:
    last = traceback.extract_tb(error.__traceback__)[-1]
    where = "" if isinstance(error, SyntaxError) else f" ({Path(last.filename).name}, line {last.lineno})"
    return f"{type(error).__name__}: {error}{where}"


@cache
def code_digest(module_name: str) -> str:
    """Identifies a method's file and its author's imported files, less comments, docstrings and presets."""
    package, sources, pending = module_name.partition(".")[0], {}, [module_name]
    while pending:
        if (name := pending.pop()) not in sources:
            tree = _essentials(sys.modules[name])
            sources[name] = ast.unparse(tree)
            pending += [each for each in _imports(tree, sys.modules[name]) if _is_authors(each, package)]
    return digest(sorted(sources.values()))


def _imports(tree: ast.Module, module: ModuleType) -> Iterator[str]:
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            base = resolve_name("." * node.level + (node.module or ""), module.__package__)
            yield from (base, *(f"{base}.{alias.name}" for alias in node.names))


def _is_authors(name: str, package: str) -> bool:
    """Whether a module is of the method's own package or a loose file, not of a library or the harness."""
    file, top = getattr(sys.modules.get(name), "__file__", None) or "", name.partition(".")[0]
    if not file.endswith(".py") or top == "bench":
        return False
    installed = {"site-packages", "dist-packages"} & set(Path(file).parts)
    return top in (package, "methods") or not (installed or file.startswith(sysconfig.get_path("stdlib")))


def _essentials(module: ModuleType) -> ast.Module:
    # A run's identity holds its own settings, so another dataset's preset must not be part of it.
    def matters(statement: ast.stmt) -> bool:
        if isinstance(statement, ast.Assign):
            return ast.unparse(statement.targets[0]) != "presets"
        return not (isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Constant))

    plugin = getattr(module, "__plugin__", None)
    tree = ast.parse(plugin.source if plugin else Path(inspect.getfile(module)).read_bytes())
    for node in ast.walk(tree):
        if isinstance(node, ast.Module | ast.ClassDef | ast.FunctionDef):
            node.body = list(filter(matters, node.body))
    return tree
