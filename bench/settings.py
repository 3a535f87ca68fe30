"""The settings that every method shares, and how a changed setting is checked."""

import math
import re
import types
import typing
from collections.abc import Collection, Mapping
from dataclasses import asdict, dataclass, fields, replace
from functools import cache
from typing import Annotated, Any, Literal, Self

from bench.errors import InputError, choose
from bench.limits import WHOLE_SETTING

Count = Annotated[int, "at least 1"]
Weight = Annotated[float, "at least 0"]
Positive = Annotated[float, "above 0"]
Presets = Mapping[str, Mapping[str, Mapping[str, Any]]]
"""Budget, then "default" or a dataset or feature file, then the settings that differ from the dataclass's."""

BUDGETS = ("paper", "quick")
AFTER_TRAINING = ("classifier", "synthetic", "softmax_epochs")
"""The settings that `fit` must not read: changing one trains nothing again."""

_BOUNDS: dict[str, typing.Callable[[float], bool]] = {
    "at least 1": lambda value: value >= 1,
    "at least 0": lambda value: value >= 0,
    "above 0": lambda value: value > 0,
}


@dataclass(frozen=True, kw_only=True)
class Settings:
    """What the harness does before and after any method."""

    scaling: Literal["minmax", "sqrt", "none"] = "minmax"
    """Features: each dimension to [0, 1] on the training rows; square root then unit length; or as given."""
    centre_embeddings: bool = False
    """Subtract the training classes' mean embedding."""
    embedding_length: Positive = 1.0
    """Every embedding is scaled to this Euclidean length."""
    classifier: Literal["own", "softmax", "nearest", "adjusted"] = "own"
    """The native classifier: the method's `classify`, linear softmax, 1-NN or logit adjustment."""
    synthetic: Count | None = None
    """Generated rows per unseen class. None chooses the count on validation."""
    softmax_epochs: Count | None = None
    """Epochs of the plain softmax. None chooses them on validation."""

    def changed(self, changes: Mapping[str, object]) -> Self:
        """A copy with `changes`, given as values or as command-line text."""
        own: type = type(self)
        kinds = _kinds(own)
        named = {choose("setting", key.replace("-", "_"), kinds): value for key, value in changes.items()}
        return replace(self, **{key: _convert(key, kinds[key], value) for key, value in named.items()})

    def spelt(self, without: Collection[str] = ()) -> dict[str, str]:
        """As text, in which 4 and 4.0 are one value. This is what identifies them."""
        return {key: spell(value) for key, value in asdict(self).items() if key not in without}

    def variant(self, preset: "Settings") -> str:
        """`default`, or the settings that differ from `preset`."""
        return spell_all(dict(sorted(self.spelt().items() - preset.spelt().items()))) or "default"


@dataclass(frozen=True, kw_only=True)
class TrainingSettings(Settings):
    """The settings of a method that trains by gradient steps."""

    epochs: Count = 100
    """Length of the main training stage."""
    epoch_steps: Count | None = None
    """Steps in an epoch. None is rows / batch; a number makes the time independent of the dataset's size."""
    batch: Count = 64
    """Rows in a step."""
    lr: Positive = 1e-4
    """Adam's learning rate."""
    average_weights: bool = False
    """Checkpoints hold a running average of the weights, in which the latest steps count most."""

    def steps(self, rows: int, epochs: int | None = None) -> int:
        """The number of steps in `epochs` epochs, by default in the main stage."""
        per_epoch = self.epoch_steps or math.ceil(rows / self.batch)
        return per_epoch * (self.epochs if epochs is None else epochs)


@dataclass(frozen=True, kw_only=True)
class PoolSettings(Settings):
    """A method with these settings is transductive: its `fit` gets `data.pool`."""

    pool: Literal["mixed", "unseen"] = "mixed"
    """Every test row; or, as in published code, the unseen classes' rows and each class's share of them."""


def pool_of(settings: Settings) -> str:
    """`none` for an inductive method."""
    return settings.pool if isinstance(settings, PoolSettings) else "none"


def spell(value: object) -> str:
    """A setting's value as `--set` takes it."""
    if isinstance(value, tuple | list):
        return "/".join(map(spell, value))
    if isinstance(value, float):
        return repr(float(value)).removesuffix(".0")
    return str(value).lower() if value is None or isinstance(value, bool) else str(value)


@cache
def _kinds(settings: type) -> dict[str, Any]:
    hints = typing.get_type_hints(settings, include_extras=True)
    return {field.name: hints[field.name] for field in fields(settings)}


def _convert(key: str, kind: Any, value: object) -> Any:
    text, origin, arguments = spell(value).strip(), typing.get_origin(kind), typing.get_args(kind)
    if origin in (typing.Union, types.UnionType):
        if text.lower() == "none" and type(None) in arguments:
            return None
        return _convert(key, arguments[0], value)
    if origin is Annotated:
        number = _convert(key, arguments[0], value)
        if arguments[1] in _BOUNDS and not _BOUNDS[arguments[1]](number):
            raise InputError(f"Setting {key} must be {arguments[1]}, not {text}.")
        return number
    if origin is Literal or kind is bool:
        choices = {spell(choice): choice for choice in arguments or (True, False)}
        return choices[choose(f"value of {key}", text, choices)]
    if origin is tuple:
        parts = re.findall(r"[^\s,/()\[\]]+", text)
        kinds = arguments[:1] * len(parts) if arguments[-1] is ... else arguments
        if len(kinds) != len(parts):
            raise InputError(f"Setting {key} must have {len(kinds)} values, as in 1/2, not {text!r}.")
        return tuple(_convert(key, each, part) for each, part in zip(kinds, parts, strict=True))
    if kind is str:
        return text
    if kind not in (int, float):
        raise InputError(
            f"Setting {key} must be declared as int, float, bool, str, Literal or tuple, not {kind}."
        )
    try:
        number = kind(text)
    except ValueError:
        number = math.nan
    if kind is int and abs(number) > WHOLE_SETTING:
        raise InputError(f"Setting {key} must be at most {WHOLE_SETTING:,}.")
    if not math.isfinite(number):
        raise InputError(f"Setting {key} must be a {'whole ' * (kind is int)}number, not {text!r}.")
    return number


def spell_all(changes: Mapping[str, object]) -> str:
    return ",".join(f"{key}={spell(value)}" for key, value in changes.items())
