"""Files of methods. Each has its own helper modules, so two plugins may both have a `utils.py`."""

import importlib
import linecache
import sys
import uuid
from dataclasses import dataclass, field
from importlib.util import decode_source
from pathlib import Path
from types import ModuleType

from bench.registry.code import is_users


@dataclass(frozen=True)
class Plugin:
    """It travels to workers as text, so they run what the command read."""

    path: str
    source: bytes
    name: str = field(default_factory=lambda: f"zslbench_plugin_{uuid.uuid4().hex}")
    """Of its module. New for each command, so that a worker which outlives one loads the plugin afresh."""

    def load(self) -> ModuleType:
        self.activate()
        if self.name not in sys.modules:
            text, module = decode_source(self.source), ModuleType(self.name)
            sys.modules[self.name] = module
            vars(module).update(__file__=self.path, __plugin__=self)
            linecache.cache[self.path] = (len(text), None, text.splitlines(keepends=True), self.path)
            try:
                exec(compile(text, self.path, "exec"), vars(module))
            except BaseException:
                del sys.modules[self.name]
                raise
        return sys.modules[self.name]

    def activate(self) -> None:
        """Until another plugin is activated, an import finds this one's helpers."""
        global _active
        imports = _imports.setdefault(self.name, _Imports([str(Path(self.path).parent)]))
        if _active is not imports:
            deactivate()
            imports.enter()
            _active = imports


def deactivate() -> None:
    global _active
    if _active:
        _active.leave()
    _active = None


@dataclass
class _Imports:
    """What one plugin has added to `sys.path` and to `sys.modules`."""

    folders: list[str]
    helpers: dict[str, ModuleType] = field(default_factory=dict)

    def enter(self) -> None:
        beside = {path.stem: path for path in Path(self.folders[0]).glob("*.py")}
        self._path, self._bytecode = list(sys.path), sys.dont_write_bytecode
        self._hidden = {
            name: sys.modules.pop(name)
            for name in beside.keys() | self.helpers.keys()
            if (file := _file(name)) and file != beside.get(name) and is_users(file)
        }
        self._earlier = set(sys.modules)
        sys.modules.update(self.helpers)
        sys.path[:0] = self.folders
        # Python trusts bytecode for an edit of the same size in the same second.
        sys.dont_write_bytecode = True
        importlib.invalidate_caches()

    def leave(self) -> None:
        self.folders += [each for each in sys.path if each not in self._path + self.folders]
        folders = [Path(each).resolve() for each in self.folders]
        own = [
            name
            for name in sys.modules.keys() - self._earlier
            if (file := _file(name)) and is_users(file) and any(map(file.resolve().is_relative_to, folders))
        ]
        self.helpers = {name: sys.modules.pop(name) for name in own}
        sys.modules.update(self._hidden)
        sys.path[:], sys.dont_write_bytecode = self._path, self._bytecode


def _file(name: str) -> Path | None:
    """Of an imported module, or the folder of a package without a file. None for what is never a helper."""
    module = getattr(sys.modules.get(name), "__dict__", {})
    if name == "__main__" or name.partition(".")[0] == "methods" or "__plugin__" in module:
        return None
    if file := module.get("__file__"):
        return Path(file)
    folders = getattr(module.get("__spec__"), "submodule_search_locations", None)
    return next(map(Path, folders or []), None)


_imports: dict[str, _Imports] = {}
_active: _Imports | None = None
