"""What counts as a method's code: its file, its author's modules, and the files that it opens."""

import ast
import hashlib
import os
import re
import sys
import sysconfig
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from importlib.util import find_spec, resolve_name
from pathlib import Path
from types import FrameType
from typing import Any

from bench.identity import digest

HARNESS = Path(__file__).parents[1]
_SYSTEM = [Path(each) for each in (sysconfig.get_path("stdlib"), "/proc", "/sys", "/dev")]
_COMPILED = re.compile(r"'([^'{}\n]+\.(?:safetensors|h5|hdf5|onnx|parquet|feather|gguf))'")
CHOICES = {"presets", "grid", "search"}
"""A run's identity holds its own settings, so another dataset's preset must not be part of it."""


@cache
def harness_digest() -> str:
    """Of the harness's own source, which a version number would not tell apart."""
    return digest([path.read_text(encoding="utf-8") for path in sorted(HARNESS.rglob("*.py"))])


def is_users(path: Path) -> bool:
    """Whether a file is neither the harness's, nor a library's, nor the system's."""
    installed = {"site-packages", "dist-packages"} & set(path.parts)
    return not installed and not any(map(path.is_relative_to, (HARNESS, *_SYSTEM)))


def texts_of(modules: Iterable[str]) -> set[str]:
    """The `essence` of these modules, and of their author's that they import, even inside a function.

    With it comes the `essence` of each file that they read as they were imported.
    """
    pending = list(modules)
    packages, visited, texts = {"methods", *(name.partition(".")[0] for name in pending)}, set(), set()
    while pending:
        if (name := pending.pop()) not in visited:
            visited.add(name)
            plugin, file = getattr(sys.modules.get(name), "__plugin__", None), Path(_file(name))
            text, imports = _parse(plugin.source if plugin else file.read_bytes())
            texts |= {text, *vars(sys.modules.get(name, object)).get("__loads__", ())}
            package = name if file.stem == "__init__" else name.rpartition(".")[0]
            imports = [resolve_name(each, package) for each in imports if package or each[0] != "."]
            pending += [each for each in imports if _is_authors(each, packages)]
    return texts


def named_files(module: str) -> list[str]:
    """The names in a module's text that compiled libraries would open, unseen by `watching`."""
    plugin, file = getattr(sys.modules.get(module), "__plugin__", None), _file(module)
    source = plugin.source if plugin else Path(file).read_bytes() if file.endswith(".py") else b""
    return _COMPILED.findall(_parse(source)[0])


def essence(path: Path) -> str:
    """Python less its comments, docstrings and presets; of any other file, a digest."""
    try:
        if path.suffix == ".py":
            return _parse(path.read_bytes())[0]
        facts = path.stat()
        return _file_digest(path.absolute(), facts.st_mtime_ns, facts.st_ctime_ns, facts.st_size)
    except (OSError, SyntaxError):
        return "unreadable"


@cache
def _file_digest(path: Path, *version: int) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


@cache
def _parse(source: bytes) -> tuple[str, list[str]]:
    tree, imports = ast.parse(source), []
    nodes = list(ast.walk(tree))
    read = {node.attr for node in nodes if isinstance(node, ast.Attribute)}
    read |= {node.id for node in nodes if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Load)}

    def matters(statement: ast.stmt, in_method: bool) -> bool:
        if in_method and isinstance(statement, ast.Assign):
            return ast.unparse(statement.targets[0]) not in CHOICES - read
        return not (isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Constant))

    for node in nodes:
        if isinstance(node, ast.Module | ast.ClassDef | ast.FunctionDef):
            assigned = {ast.unparse(each.targets[0]) for each in node.body if isinstance(each, ast.Assign)}
            in_method = isinstance(node, ast.ClassDef) and "name" in assigned
            node.body = [each for each in node.body if matters(each, in_method)]
        elif isinstance(node, ast.Import):
            imports += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            base = "." * node.level + (node.module or "")
            imports += [base, *(f"{base}{'.' * bool(node.module)}{alias.name}" for alias in node.names)]
    return ast.unparse(tree), imports


def _is_authors(name: str, packages: set[str]) -> bool:
    top = name.partition(".")[0]
    return (top in packages or is_users(Path(_file(top)))) and _file(name).endswith(".py")


def _file(name: str) -> str:
    """Also of a module that a function will import later. Empty if `name` is no module."""
    if name in sys.modules:
        return getattr(sys.modules[name], "__file__", None) or ""
    try:
        spec = find_spec(name)
    except ImportError:
        return ""
    return (spec and spec.origin) or ""


type OnRead = Callable[[Path, dict[str, Any]], object]
"""Gets the file, and the globals of the module that read it."""
_watcher: ContextVar[tuple[str, OnRead] | None] = ContextVar("watcher", default=None)
_written: set[Path] = set()


@contextmanager
def watching(module: str, on_read: OnRead) -> Iterator[None]:
    """Report each of the user's files that their own code reads, and that this process did not write.

    The files of `module`'s package count as the user's, even if it is installed.
    """
    _add_hook()
    token = _watcher.set((module.partition(".")[0], on_read))
    try:
        yield
    finally:
        _watcher.reset(token)


@cache
def _add_hook() -> None:
    sys.addaudithook(_audit)


def _audit(event: str, arguments: tuple) -> None:
    if event != "open" or not (watcher := _watcher.get()) or isinstance(arguments[0], int):
        return
    (package, on_read), path = watcher, Path(os.fsdecode(arguments[0]))
    if path.parent.name == "__pycache__" and path.suffix == ".pyc":
        path = path.parent.with_name(f"{path.name.partition('.')[0]}.py")
    homes = getattr(sys.modules.get(package), "__path__", [])

    def is_own(path: Path) -> bool:
        return is_users(path) or any(map(path.is_relative_to, homes))

    if not is_own(path.absolute()) or not (reader := _reader(sys._getframe(1), is_own)):
        return
    if arguments[2] & (os.O_WRONLY | os.O_RDWR):
        _written.add(path.absolute())
    elif path.is_file() and path.absolute() not in _written:
        on_read(path, reader.f_globals)


def _reader(frame: FrameType | None, is_own: Callable[[Path], bool]) -> FrameType | None:
    """The nearest caller outside the libraries, unless that is the harness."""
    while frame and not (file := Path(frame.f_code.co_filename)).is_relative_to(HARNESS):
        if file.suffix == ".py" and is_own(file):
            return frame
        frame = frame.f_back
    return None
