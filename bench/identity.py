"""Content digests of data and of code: what decides whether stored work is still valid."""

import ast
import hashlib
import json
import sys
import sysconfig
from collections.abc import Iterator
from functools import cache
from importlib.util import find_spec, resolve_name
from pathlib import Path

import numpy as np


def digest(*parts: object) -> str:
    """Sixteen hex digits that identify arrays and JSON-like values by content."""
    hasher = hashlib.sha256()
    for part in parts:
        if isinstance(part, np.ndarray):
            hasher.update(f"{part.dtype}{part.shape}".encode())
            hasher.update(part.tobytes())
        else:
            hasher.update(json.dumps(part, sort_keys=True).encode() + b"\0")
    return hasher.hexdigest()[:16]


def row_digests(rows: np.ndarray) -> np.ndarray:
    """One uint64 a row, so that any subset of a large matrix is identified without reading it."""
    hashes = b"".join(hashlib.sha256(row.tobytes()).digest()[:8] for row in rows)
    return np.frombuffer(hashes, dtype="<u8")


def code_digest(module_name: str) -> str:
    """Of a method's file and its author's imported files, less comments, docstrings and presets."""
    package, sources, pending = module_name.partition(".")[0], {}, [module_name]
    while pending:
        if (name := pending.pop()) not in sources:
            sources[name], imports = _read(name, id(getattr(sys.modules.get(name), "__spec__", None)))
            pending += [each for each in imports if _is_authors(each, package)]
    return digest(sorted(sources.values()))


@cache
def _read(name: str, load: int) -> tuple[str, list[str]]:
    """Once for each `load` of a module, because a process goes on running the text that it imported."""

    # A run's identity holds its own settings, so another dataset's preset must not be part of it.
    def matters(statement: ast.stmt) -> bool:
        if isinstance(statement, ast.Assign):
            return ast.unparse(statement.targets[0]) != "presets"
        return not (isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Constant))

    plugin, file = getattr(sys.modules.get(name), "__plugin__", None), _file(name)
    tree = ast.parse(plugin.source if plugin else Path(file).read_bytes())
    for node in ast.walk(tree):
        if isinstance(node, ast.Module | ast.ClassDef | ast.FunctionDef):
            node.body = list(filter(matters, node.body))
    package = name if Path(file).stem == "__init__" else name.rpartition(".")[0]
    return ast.unparse(tree), list(_imports(tree, package))


def _imports(tree: ast.Module, package: str) -> Iterator[str]:
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            base = resolve_name("." * node.level + (node.module or ""), package)
            yield from (base, *(f"{base}.{alias.name}" for alias in node.names))


@cache
def _is_authors(name: str, package: str) -> bool:
    """Whether a module is of the method's own package or a loose file, not of a library or the harness."""
    top = name.partition(".")[0]
    if top not in (package, "methods"):
        home = _file(top)
        installed = {"site-packages", "dist-packages"} & set(Path(home).parts)
        if top == "bench" or installed or home.startswith(sysconfig.get_path("stdlib")):
            return False
    return _file(name).endswith(".py")


def _file(name: str) -> str:
    """Also of a module that a function will import later. Empty if `name` is no module."""
    if name in sys.modules:
        return getattr(sys.modules[name], "__file__", None) or ""
    try:
        spec = find_spec(name)
    except ImportError:
        return ""
    return (spec and spec.origin) or ""
