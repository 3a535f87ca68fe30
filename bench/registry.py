"""Finds the methods, and identifies their code."""

import ast
import importlib
import inspect
import pkgutil
import sys
from functools import cache
from types import ModuleType

from bench.errors import InputError
from bench.identity import digest
from bench.method import Method


@cache
def methods() -> dict[str, type[Method]]:
    """Every named `Method` subclass in the `methods` package."""
    found: dict[str, type[Method]] = {}
    for entry in pkgutil.iter_modules(importlib.import_module("methods").__path__):
        module = importlib.import_module(f"methods.{entry.name}")
        for _, method in inspect.getmembers(module, inspect.isclass):
            if not issubclass(method, Method) or "name" not in vars(method):
                continue
            if (other := found.setdefault(method.name, method)) is not method:
                raise InputError(f"{module.__name__} and {other.__module__} both define {method.name}.")
    return dict(sorted(found.items()))


@cache
def code_digest(module_name: str) -> str:
    """Identifies a method's file and the method files it imports, less comments, docstrings and presets."""
    sources: dict[str, str] = {}
    pending = [module_name]
    while pending:
        name = pending.pop()
        if name not in sources:
            tree = _essentials(sys.modules[name])
            sources[name] = ast.unparse(tree)
            imported = (node.module or "" for node in ast.walk(tree) if isinstance(node, ast.ImportFrom))
            pending += [module for module in imported if module.startswith("methods.")]
    return digest(sources)


def _essentials(module: ModuleType) -> ast.Module:
    # A run's identity holds its own settings, so another dataset's preset must not be part of it.
    def matters(statement: ast.stmt) -> bool:
        if isinstance(statement, ast.Assign):
            return ast.unparse(statement.targets[0]) != "presets"
        return not (isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Constant))

    tree = ast.parse(inspect.getsource(module))
    for node in ast.walk(tree):
        if isinstance(node, ast.Module | ast.ClassDef | ast.FunctionDef):
            node.body = list(filter(matters, node.body))
    return tree
