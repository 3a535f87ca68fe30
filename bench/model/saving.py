"""A fitted model as `model.json` and `model.safetensors`."""

import json
import logging
from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
import torch

from bench.engine import Shape, Task
from bench.engine.classifiers import CLASSIFIERS
from bench.engine.device import Compute
from bench.engine.snapshots import State, read_tensors, write_tensors
from bench.errors import InputError
from bench.files import write_text
from bench.method import Method
from bench.model.fitted import Choices, Fitted
from bench.model.scaled import Model
from bench.registry import explain, origin
from bench.registry.code import harness_digest

MODEL_FORMAT = 2
_PLAIN = Compute("cpu", "fp32")

log = logging.getLogger(__name__)


def check_free(folder: Path) -> None:
    if folder.exists() and not (folder.is_dir() and not any(folder.iterdir())):
        raise InputError(f"{folder} exists already. Save the model in a new folder.")


def save(fitted: Fitted, folder: Path) -> None:
    check_free(folder)
    model, task, final = fitted.model, fitted.task, fitted.final
    method = type(model.method)
    facts = {
        "format": MODEL_FORMAT,
        "method": method.name,
        "settings": asdict(model.method.settings),
        "shape": model.shape._asdict(),
        "choices": asdict(fitted.choices),
        "classes": fitted.classes,
        "columns": {"features": fitted.feature_columns, "embedding": fitted.embedding_columns},
        "code": origin(method).digest,
        "loads": origin(method).loads,
        "harness": harness_digest(),
        "synthetic": task.synthetic,
        "classifier_sizes": final and final.sizes,
    }
    random = torch.Generator().manual_seed(0)
    low, span = model.scaler.minmax.low.cpu(), model.scaler.minmax.span.cpu()
    parts: dict[str, State] = {
        "scaler": model.scaler.state_dict(),
        "method": model.state(),
        "classifier": final.state_dict() if final else {},
        "task": {"embeddings": task.embeddings, "unseen": task.unseen},
        "questions": {
            "rows": low + span * torch.rand(8, len(low), generator=random),
            "embeddings": torch.rand(2, model.shape.embedding, generator=random),
        },
    }
    # The training rows stay out of the file unless the method's own classifier cannot do without them.
    if not _survives(fitted, facts, parts) and task.real:
        parts["task"] |= {"features": task.real[0], "labels": task.real[1]}
    if not _survives(fitted, facts, parts):
        raise InputError(
            f"{method.name} cannot be saved: a copy made from its tensors scores differently. "
            "Keep what it learns in parameters, buffers or tensor attributes, outside `training_only`."
        )
    parts["answers"] = _answers(_assemble(Fitted, method, facts, parts, _PLAIN), parts["questions"])
    tensors = {f"{part}.{name}": tensor for part, state in parts.items() for name, tensor in state.items()}
    write_tensors(folder / "model.safetensors", tensors)
    write_text(folder / "model.json", json.dumps(facts, indent=2, ensure_ascii=False) + "\n")


def load[F: Fitted](kind: type[F], folder: Path, known: Mapping[str, type[Method]], compute: Compute) -> F:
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
    parts: dict[str, State] = {"scaler": {}, "method": {}, "classifier": {}, "task": {}}
    for key, tensor in read_tensors(folder / "model.safetensors")[0].items():
        part, _, rest = key.partition(".")
        parts.setdefault(part, {})[rest] = tensor
    try:
        if version == 1:
            _from_format_1(known[name], facts, parts)
        changed = _answers_changed(folder, known[name], facts, parts)
        fitted = _assemble(kind, known[name], facts, parts, compute)
    except Exception as error:  # the method's code may raise anything
        cause = " ".join(explain(error).split())
        raise InputError(
            f"{folder}: the files do not fit each other or the code of {name} ({cause})."
        ) from error
    if changed:
        raise InputError(
            f"{folder}: the code behind {name} has changed since this model was saved, and now gives other "
            "scores. Go back to that code, or save the model again."
        )
    return fitted


def _from_format_1(method: type[Method], facts: Any, parts: dict[str, State]) -> None:
    """It had one kind of classifier, at its default level; unscaled features as they were; lone weight0s."""
    facts["choices"] |= {"conventional_kind": facts["choices"]["kind"], "conventional_level": None}
    facts |= {"loads": {}, "columns": {"features": [], "embedding": []}}
    for state in (parts["method"], parts["classifier"]):
        for name in [name for name in state if name.endswith("weight0") and f"{name[:-1]}1" not in state]:
            state[name[:-1]] = state.pop(name)
    if any(getattr(each, "name", "") == "blend" for each in method.__mro__):  # it had a fixed kernel
        facts["settings"] |= {"learned": False, "likeness_penalty": 0}
    width = facts["shape"]["features"]
    parts["scaler"] |= {"origin": torch.zeros(width), "unit": torch.ones(width)}


def _answers_changed(folder: Path, method: type[Method], facts: Any, parts: dict[str, State]) -> bool:
    source = origin(method)
    same = facts["code"] == source.digest and source.on_disk(facts["loads"]) == facts["loads"]
    if same and facts.get("harness", harness_digest()) == harness_digest():
        return False
    if "answers" in parts:
        now = _answers(_assemble(Fitted, method, facts, parts, _PLAIN), parts["questions"])
        # Another PyTorch may draw other noise, so generated rows count only against an edit to the method.
        return not _agree(*({"scores": each["scores"]} if same else each for each in (parts["answers"], now)))
    if not method.__module__.startswith("methods."):  # the tests hold those to models of format 1
        log.warning("%s may be from other code of %s, and is too old to be checked.", folder, method.name)
    return False


def _assemble[F: Fitted](
    kind: type[F], method: type[Method], facts: Any, parts: dict[str, State], compute: Compute
) -> F:
    choices, final = Choices(**facts["choices"]), None
    with origin(method).running(), compute.seeded(choices.seed):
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
        raise InputError(f"{len(facts['classes'])} class names for {len(task.embeddings)} classes")
    return kind(
        model,
        task,
        final,
        choices,
        facts["classes"],
        facts["columns"]["features"],
        facts["columns"]["embedding"],
    )


def _answers(fitted: Fitted, questions: State) -> State:
    """What the model makes of some random rows and embeddings."""
    answers = {"scores": fitted.scores(questions["rows"].numpy())}
    if fitted.model.generates:
        answers["generated"] = fitted.generate(questions["embeddings"].numpy())
    return {name: torch.as_tensor(np.ascontiguousarray(each, np.float32)) for name, each in answers.items()}


def _agree(first: State, second: State) -> bool:
    return first.keys() == second.keys() and all(
        own.shape == second[name].shape
        and torch.allclose(own, second[name], rtol=1e-5, atol=1e-3 * float(own.std(1, correction=0).max()))
        for name, own in first.items()
    )


def _survives(fitted: Fitted, facts: Any, parts: dict[str, State]) -> bool:
    """Whether a copy made from `parts` scores and generates as the predictor does."""
    try:
        copy = _assemble(Fitted, type(fitted.model.method), facts, parts, fitted.model.compute)
        copied = _answers(copy, parts["questions"])
    except Exception:  # whatever a method's code raises for the state that it misses
        return False
    return _agree(_answers(fitted, parts["questions"]), copied)
