"""Gets a pretrained model's files. No pickle, and no code of the model's own, is ever loaded."""

from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from bench.errors import InputError

_SAFE = ("*.json", "*.txt", "*.model", "model.safetensors", "model-*.safetensors", "*/model.safetensors")


def require(library: str, extra: str) -> None:
    if not find_spec(library):
        raise InputError(f"This needs {library}. Run `pip install 'zslbench[{extra}]'`.")


def folder_of(name: str) -> Path:
    """`name` is a model on the Hugging Face hub, or a folder."""
    from huggingface_hub import snapshot_download
    from transformers import logging

    # It would warn of every classifier head that goes unused.
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    folder = Path(name)
    if not folder.is_dir():
        with blaming(name, "not a folder, and the Hugging Face hub did not give it"):
            folder = Path(snapshot_download(name, allow_patterns=list(_SAFE)))
    places = {path.parent for path in folder.rglob("pytorch_model*.bin")}
    if not any(folder.rglob("*.safetensors")) or not all(any(each.glob("*.safetensors")) for each in places):
        raise InputError(f"{name}: no model.safetensors. Other formats can run code, and are not loaded.")
    return folder


def model_in(folder: Path, name: str) -> tuple[Any, bool]:
    """In float32, and whether its pooling layer, if it has one, is trained."""
    from transformers import AutoConfig, AutoModel

    with blaming(name, "cannot be loaded"):
        config = AutoConfig.from_pretrained(folder, trust_remote_code=False)
        if hasattr(config, "mask_ratio"):  # ViT-MAE hides most of an image, even in evaluation
            config.mask_ratio = 0.0
        model, report = AutoModel.from_pretrained(
            folder, config=config, use_safetensors=True, trust_remote_code=False, output_loading_info=True
        )
    untrained = [key for key in report["missing_keys"] if not key.endswith("num_batches_tracked")]
    if lost := sorted(key for key in untrained if not key.startswith("pooler.")):
        raise InputError(f"{name}: it has no weights for {lost[0]}, so its output would be random.")
    return model.float(), not untrained


@contextmanager
def blaming(name: str, what: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # the libraries, and those that a model needs, raise any type
        cause = str(error).strip().partition("\n")[0]
        raise InputError(f"{name}: {what} ({cause}).") from error
