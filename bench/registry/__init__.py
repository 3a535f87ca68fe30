"""Finds the methods, and knows where each came from."""

import difflib
import importlib
import inspect
import logging
import os
import pkgutil
import sys
import traceback
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cache, partial
from importlib.metadata import entry_points
from pathlib import Path
from types import ModuleType
from typing import Any

from bench.errors import InputError, choose
from bench.identity import digest
from bench.method import Method
from bench.registry.code import essence, texts_of, watching
from bench.registry.live import is_live, live_digest
from bench.registry.plugins import Plugin, deactivate
from bench.settings import BUDGETS, Settings

ENTRY_POINTS = "zslbench.methods"
_HERE = "{here}"
_warn = cache(logging.getLogger(__name__).warning)


@dataclass(frozen=True)
class Origin:
    """A method's code, as this process loaded it."""

    module: str
    digest: str
    plugin: Plugin | None = None
    loads: dict[str, str] = field(default_factory=dict)
    """The digest of each file that the method has read since. Only running it shows which they are."""

    def activate(self) -> None:
        self.plugin.activate() if self.plugin else deactivate()

    @contextmanager
    def running(
        self, on_load: Callable[[], object] = lambda: None, names: Iterable[str] = ()
    ) -> Iterator[None]:
        """Around every call of the method's code. Any of `names` that is a file counts as read."""

        def note(path: Path, reader: object) -> None:
            # The name must not change when the method's folder moves.
            name = Path(_HERE, path.relative_to(self._home)) if path.is_relative_to(self._home) else path
            if not (now := self.on_disk([str(name)])).items() <= self.loads.items():
                self.loads.update(now)
                on_load()

        self.activate()
        for path in (place / name for name in names for place in (Path(), self._home)):
            if os.path.isfile(path):  # noqa: PTH113 Path raises on text that is too long for a name
                note(path, None)
        with watching(self.module, note):
            yield

    def on_disk(self, names: Iterable[str]) -> dict[str, str]:
        """What `loads` would hold for these files if they were read now."""
        return {name: digest(essence(Path(name.replace(_HERE, str(self._home))))) for name in names}

    @property
    def _home(self) -> Path:
        """A notebook has none, so its files go by their whole paths."""
        return (
            Path("?/?" if is_live(self.module) else str(sys.modules[self.module].__file__)).absolute().parent
        )


_origins: dict[type[Method], Origin] = {}


def origin(method: type[Method]) -> Origin:
    if method not in _origins:
        module = method.__module__
        _origins[method] = Origin(
            module, live_digest(method) if is_live(module) else digest(sorted(texts_of([module])))
        )
    return _origins[method]


def adopt(method: type[Method], code: str | None = None) -> type[Method]:
    """Take a class as it stands now. A worker is told the `code` of one that has no file."""
    if not (inspect.isclass(method) and issubclass(method, Method) and hasattr(method, "name")):
        raise InputError(f"{method!r} is not a method: it must be a subclass of bench.Method with a `name`.")
    if code or is_live(method.__module__):
        _origins[method] = Origin(method.__module__, code or live_digest(method))
    return method


@cache
def methods(*plugins: Path) -> dict[str, type[Method]]:
    """Every named `Method` subclass in the `methods` package, the entry points and the `plugins` files."""
    found: dict[str, tuple[type[Method], str, object]] = {}
    for source, load_source in _sources(plugins):
        try:
            named = load_source()
        except (Exception, SystemExit) as error:
            raise InputError(f"{source} failed to load: {explain(error)}") from error
        if not source.startswith("methods.") and all(m.__module__.startswith("methods.") for m in named):
            raise InputError(f"{source} adds no method: it needs a Method subclass with a `name`.")
        for method in named:
            place = Path(inspect.getfile(method)).resolve(), method.__qualname__
            _, first, other = found.setdefault(method.name.casefold(), (method, source, place))
            if other != place:  # else two plugins import one class
                raise InputError(
                    f"{first} and {source} both define a method named {method.name}. Rename one."
                )
    deactivate()
    return {method.name: method for _, (method, *_) in sorted(found.items())}


def with_plugins(plugins: Iterable[str | Path | type[Method]]) -> dict[str, type[Method]]:
    """`methods`, where a plugin may also be a class."""
    plugins = list(plugins)
    known = methods(*(Path(each) for each in plugins if isinstance(each, str | Path)))
    classes = {
        each.name: each for each in (adopt(each) for each in plugins if not isinstance(each, str | Path))
    }
    return known | classes


def choose_methods(names: Sequence[str], plugins: Sequence[Path] = ()) -> list[type[Method]]:
    """The named methods; with no names, all."""
    known = methods(*plugins)
    return [known[name] for name in dict.fromkeys(choose("method", name, known) for name in names or known)]


def preset(method: type[Method], budget: str, dataset: str, features: str = "") -> Settings:
    """The method's defaults, with the budget's changes for all data, these features and this dataset."""
    entries = {name.casefold(): entry for name, entry in method.presets.get(budget, {}).items()}
    if dataset.casefold() not in entries:
        for name in difflib.get_close_matches(dataset.casefold(), entries, n=1, cutoff=0.85):
            _warn(
                f"{method.name} has a preset for {name}, but none for {dataset}, which takes the default one."
            )
    own = (entries.get(name.casefold(), {}) for name in ("default", features, dataset))
    return method.defaults.changed({key: value for entry in own for key, value in entry.items()})


def load(source: Plugin | str, attribute: str | None = None) -> list[type[Method]]:
    """The methods of a plugin or of a module, or one of them. Each gets its `origin`."""
    plugin, name = (source, source.name) if isinstance(source, Plugin) else (None, source)
    read: set[str] = set()

    def note(path: Path, reader: dict[str, Any]) -> None:
        # The reader keeps it too, for the methods that import it later and so see no file opened.
        for texts in (read, reader.setdefault("__loads__", set())):
            texts.add(essence(path))

    deactivate()
    with watching(name, note):
        loaded: Any = plugin.load() if plugin else importlib.import_module(name)
    loaded = pkgutil.resolve_name(f"{name}:{attribute}") if attribute else loaded
    members = vars(loaded).values() if isinstance(loaded, ModuleType) else [loaded]
    named = [m for m in members if inspect.isclass(m) and issubclass(m, Method) and "name" in vars(m)]
    for method in named:
        borrowed = method.__module__ != name and method.__module__.startswith("methods.")
        if method not in _origins and not borrowed:
            # Now, while the files still hold what was imported.
            code = digest(sorted(texts_of([name, method.__module__]) | read))
            _origins[method] = Origin(name, code, plugin)
        method.defaults.changed({})
        for budget, entries in method.presets.items():
            for dataset in entries:
                try:
                    preset(method, choose("budget", budget, BUDGETS), dataset)
                except InputError as error:
                    raise InputError(f"in the presets of {method.name}: {error}") from error
    return named


def _sources(plugins: Sequence[Path]) -> Iterator[tuple[str, Callable[[], list[type[Method]]]]]:
    package = importlib.import_module("methods")
    if not hasattr(package, "OF_ZSLBENCH"):
        raise InputError(f"{package.__file__} hides zslbench's own `methods` package. Rename it.")
    for entry in pkgutil.iter_modules(package.__path__):
        yield f"methods.{entry.name}", partial(load, f"methods.{entry.name}")
    for point in entry_points(group=ENTRY_POINTS):
        yield f"The entry point {point.value}", partial(load, point.module, point.attr)
    for path in {path.resolve(): path for path in plugins}.values():
        if not path.is_file():
            raise InputError(f"{path}: there is no such plugin file.")
        yield str(path), partial(load, Plugin(str(path.resolve()), path.read_bytes()))


def explain(error: BaseException) -> str:
    if isinstance(error, InputError):
        return str(error)
    last = traceback.extract_tb(error.__traceback__)[-1]
    hidden = isinstance(error, SyntaxError) or last.filename.startswith("<")
    return f"{type(error).__name__}: {error}" + f" ({Path(last.filename).name}, line {last.lineno})" * (
        not hidden
    )
