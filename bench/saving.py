"""A predictor on disk: `model.json` and `model.safetensors`. Neither can hold code."""

import json
import logging
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from bench.engine import Shape, Task
from bench.engine.classifiers import CLASSIFIERS
from bench.engine.device import Compute
from bench.engine.snapshots import State, read_tensors, write_tensors
from bench.errors import InputError
from bench.files import write_text
from bench.method import Method
from bench.model import Model
from bench.predictor import Choices, Predictor
from bench.sources import code_digest

MODEL_FORMAT = 1

log = logging.getLogger(__name__)


def check_free(folder: Path) -> None:
    if folder.exists() and not (folder.is_dir() and not any(folder.iterdir())):
        raise InputError(f"{folder} exists already. Save the model in a new folder.")


def save(predictor: Predictor, folder: Path) -> None:
    check_free(folder)
    model, task, final = predictor.model, predictor.task, predictor.final
    facts = {
        "format": MODEL_FORMAT,
        **predictor.describe(),
        "code": _code(type(model.method)),
        "synthetic": task.synthetic,
        "classifier_sizes": final and final.sizes,
    }
    parts: dict[str, State] = {
        "scaler": model.scaler.state_dict(),
        "method": model.state(),
        "classifier": final.state_dict() if final else {},
        "task": {"embeddings": task.embeddings, "unseen": task.unseen},
    }
    # The training rows stay out of the file unless the method's own classifier cannot do without them.
    if not _survives(predictor, facts, parts) and task.real:
        parts["task"] |= {"features": task.real[0], "labels": task.real[1]}
    if not _survives(predictor, facts, parts):
        raise InputError(
            f"{model.method.name} cannot be saved: a copy made from its tensors scores differently. "
            "Keep what it learns in parameters, buffers or tensor attributes, outside `training_only`."
        )
    tensors = {f"{part}.{name}": tensor for part, state in parts.items() for name, tensor in state.items()}
    write_tensors(folder / "model.safetensors", tensors)
    write_text(folder / "model.json", json.dumps(facts, indent=2, ensure_ascii=False) + "\n")


def load(folder: Path, known: Mapping[str, type[Method]], compute: Compute) -> Predictor:
    try:
        facts = json.loads((folder / "model.json").read_bytes())
        version, name = int(facts["format"]), str(facts["method"])
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise InputError(
            f"{folder}: no readable model.json ({error}). `bench save` makes a model."
        ) from error
    if version > MODEL_FORMAT:
        raise InputError(f"{folder}: format {version} is from a later zslbench. Upgrade to read it.")
    if name not in known:
        raise InputError(f"{folder} needs the method {name}. Pass its file as a plugin.")
    if facts.get("code") != _code(known[name]):
        log.warning(
            "%s was saved with other code for %s. If that changed its mathematics, save it again.",
            folder,
            name,
        )
    parts: dict[str, State] = {"scaler": {}, "method": {}, "classifier": {}, "task": {}}
    for key, tensor in read_tensors(folder / "model.safetensors")[0].items():
        part, _, rest = key.partition(".")
        parts.setdefault(part, {})[rest] = tensor
    try:
        return _assemble(known[name], facts, parts, compute)
    except (KeyError, TypeError, ValueError, RuntimeError) as error:
        cause = " ".join(str(error).split())
        raise InputError(
            f"{folder}: the files do not fit each other or the code of {name} ({cause})."
        ) from error


def _code(method: type[Method]) -> str | None:
    """None for a class that is in no file, as in a notebook."""
    return code_digest(method.__module__) if hasattr(sys.modules[method.__module__], "__file__") else None


def _assemble(method: type[Method], facts: Any, parts: dict[str, State], compute: Compute) -> Predictor:
    choices, final = Choices(**facts["choices"]), None
    with compute.seeded(choices.seed):
        model = Model(method, method.defaults.changed(facts["settings"]), Shape(**facts["shape"]), compute)
        if facts["classifier_sizes"]:
            final = CLASSIFIERS[choices.kind](*facts["classifier_sizes"]).to(compute.device)
            final.load_state_dict(parts["classifier"])
    model.scaler.load_state_dict(parts["scaler"])
    model.restore(parts["method"])
    stored = {name: tensor.to(compute.device) for name, tensor in parts["task"].items()}
    real = (stored["features"], stored["labels"]) if "features" in stored else None
    task = Task(stored["embeddings"], stored["unseen"], real, facts["synthetic"], compute)
    if len(facts["classes"]) != len(task.embeddings):
        raise ValueError(f"{len(facts['classes'])} class names for {len(task.embeddings)} classes")
    return Predictor(model, task, final, choices, facts["classes"])


def _survives(predictor: Predictor, facts: Any, parts: dict[str, State]) -> bool:
    """Whether a copy made from `parts` scores and generates as the predictor does."""
    model, random = predictor.model, np.random.default_rng(0)
    low, span = (tensor.cpu().numpy() for tensor in (model.scaler.minmax.low, model.scaler.minmax.span))
    rows, embeddings = low + span * random.random((8, len(low))), random.random((2, model.shape.embedding))

    def answers(each: Predictor) -> list[np.ndarray]:
        return [each.scores(rows), *([each.generate(embeddings)] if model.method.generates() else [])]

    try:
        copied = answers(_assemble(type(model.method), facts, parts, model.compute))
    except Exception:  # whatever a method's code raises for the state that it misses
        return False
    pairs = zip(answers(predictor), copied, strict=True)
    return all(np.allclose(own, copy, atol=1e-3 * np.abs(own).max()) for own, copy in pairs)
