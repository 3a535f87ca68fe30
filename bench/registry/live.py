"""The identity of a method that a notebook or a script defines, and so that no module's text holds."""

import sys
import types
from collections.abc import Iterator, Mapping
from pathlib import Path

import numpy as np
from torch import Tensor, nn

from bench.identity import digest
from bench.registry.code import CHOICES, is_users, texts_of

_PLAIN = (str, bytes, int, float, complex, type(None), Path)
_MACHINERY = {"__module__", "__doc__", "__dict__", "__weakref__", "__firstlineno__", "__dataclass_fields__"}


def is_live(module: str) -> bool:
    return module == "__main__" or not getattr(sys.modules.get(module), "__file__", None)


def live_digest(method: type) -> str:
    """Of its functions' bytecode, and of each variable, function and module that they name."""
    parts: list[str] = []
    queue: list[object] = [method]
    met: set[int] = set()
    modules: set[str] = set()
    for item in queue:
        if isinstance(item, _PLAIN):
            parts.append(repr(item))
        elif isinstance(item, np.ndarray | Tensor):
            parts.append(
                digest(item if isinstance(item, np.ndarray) else item.detach().cpu().double().numpy())
            )
        elif isinstance(item, types.ModuleType):
            modules.add(item.__name__)
        elif isinstance(item, type | types.FunctionType) and item.__module__ != method.__module__:
            modules.add(str(item.__module__))
            parts.append(item.__qualname__)
        elif id(item) not in met:
            met.add(id(item))
            queue += _parts(item)
    files = {name: getattr(sys.modules.get(name), "__file__", None) or "" for name in modules - {"__main__"}}
    own = [
        name
        for name, file in files.items()
        if file.endswith(".py") and (name.startswith("methods.") or is_users(Path(file)))
    ]
    return digest(parts, sorted(texts_of(own)))


def _parts(item: object) -> Iterator[object]:
    if isinstance(item, type):
        skipped = _MACHINERY | (CHOICES if "name" in vars(item) else set())
        yield from (*item.__bases__, {name: own for name, own in vars(item).items() if name not in skipped})
    elif isinstance(item, types.FunctionType):
        yield from (item.__code__, item.__defaults__, item.__kwdefaults__)
        yield [cell.cell_contents for cell in item.__closure__ or ()]
        yield {name: item.__globals__[name] for name in _names(item.__code__) if name in item.__globals__}
    elif isinstance(item, types.CodeType):
        yield from (item.co_code, item.co_names, item.co_consts)
    elif isinstance(item, Mapping):
        yield from (part for pair in item.items() for part in pair)
    elif isinstance(item, list | tuple | set | frozenset):
        yield from item if isinstance(item, list | tuple) else sorted(map(repr, item))
    elif isinstance(item, property | classmethod | staticmethod):
        yield item.fget if isinstance(item, property) else item.__func__
    else:
        yield from (
            type(item),
            item.state_dict() if isinstance(item, nn.Module) else getattr(item, "__dict__", None),
        )


def _names(code: types.CodeType) -> list[str]:
    inner = (each for each in code.co_consts if isinstance(each, types.CodeType))
    return [*code.co_names, *(name for each in inner for name in _names(each))]
