"""A pretrained image model that turns image files into features."""

import json
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
import torch
from PIL import Image
from torch import Tensor, nn

from bench.data.progress import bars
from bench.errors import InputError
from bench.extract.images import open_rgb

_CONFIGS = ("config.json", "preprocessor_config.json")
_WEIGHTS = ("model.safetensors", "model.safetensors.index.json", "model-*.safetensors")
_SIDE = 224


class Backbone(nn.Module):
    """`name` is a model on the Hugging Face hub, or a folder. No pickle and no code is loaded from it."""

    def __init__(self, name: str, side: int | None = None, device: str = "cpu") -> None:
        super().__init__()
        if not find_spec("transformers"):
            raise InputError("Extraction needs transformers. Run `pip install 'zslbench[images]'`.")
        folder = _folder(name)
        self.name, self.device = name, device
        self.model, self.has_pooler = _model(name, folder)
        try:
            config = json.loads((folder / _CONFIGS[1]).read_bytes())
        except ValueError as error:
            raise InputError(f"{folder / _CONFIGS[1]}: not JSON ({error}).") from error
        self.size = (side, side) if side else _size(config)
        self.resample = Image.Resampling(config.get("resample", Image.Resampling.BILINEAR))
        self.scale = config.get("rescale_factor", 1 / 255) if config.get("do_rescale", True) else 1
        statistics = config if config.get("do_normalize", True) else {"image_mean": 0, "image_std": 1}
        if not {"image_mean", "image_std"} <= statistics.keys():
            raise InputError(f"{folder / _CONFIGS[1]}: it must give image_mean and image_std.")
        self.mean, self.std = (
            torch.tensor(statistics[key], device=device).reshape(-1, 1, 1)
            for key in ("image_mean", "image_std")
        )
        self.to(device).eval()

    def pixels(self, paths: Sequence[Path]) -> Tensor:
        """Whole images, resized without cropping, and normalised as the model was trained."""
        with ThreadPoolExecutor() as pool:
            images = list(pool.map(lambda path: open_rgb(path).resize(self.size, self.resample), paths))
        batch = (
            torch.from_numpy(np.stack([np.asarray(image) for image in images]))
            .to(self.device)
            .permute(0, 3, 1, 2)
        )
        return (batch.float() * self.scale - self.mean) / self.std

    def forward(self, pixels: Tensor) -> Tensor:
        try:
            output = self.model(pixel_values=pixels)
        except torch.OutOfMemoryError as error:
            raise InputError(f"{self.device} is out of memory. Lower --batch-size.") from error
        except (ValueError, RuntimeError) as error:
            raise InputError(
                f"{self.name}: cannot take these images ({error}). Try without --size."
            ) from error
        if not self.has_pooler:
            return output.last_hidden_state[:, 0]
        if (pooled := output.get("pooler_output")) is not None:
            return pooled.flatten(1)
        hidden = output.last_hidden_state
        return hidden.mean((2, 3) if hidden.ndim == 4 else 1)

    @torch.no_grad()
    def features(self, paths: Sequence[Path], batch_size: int) -> np.ndarray:
        self.eval()
        batches = []
        with bars() as progress:
            task = progress.add_task("extracting", total=len(paths))
            for start in range(0, len(paths), batch_size):
                # A class token is a view, which would keep every token of its batch in memory.
                batches.append(self(self.pixels(paths[start : start + batch_size])).clone())
                progress.advance(task, len(batches[-1]))
        features = torch.cat(batches).cpu().numpy()
        if not np.isfinite(features).all():
            raise InputError(f"{self.name}: its features are not finite. If fine-tuning, lower --lr.")
        return features


def _folder(name: str) -> Path:
    from huggingface_hub import snapshot_download

    folder = Path(name)
    if not folder.is_dir():
        try:
            folder = Path(snapshot_download(name, allow_patterns=[*_CONFIGS, *_WEIGHTS]))
        except Exception as error:  # the client's types differ between its versions
            cause = str(error).strip().partition("\n")[0]
            raise InputError(
                f"{name}: not a folder, and the Hugging Face hub did not give it ({cause}). Check --backbone."
            ) from error
    if absent := [config for config in _CONFIGS if not (folder / config).exists()]:
        raise InputError(f"{name}: no {absent[0]}. Choose an image model in the transformers format.")
    if not any(path for pattern in _WEIGHTS for path in folder.glob(pattern)):
        raise InputError(f"{name}: no model.safetensors. Other formats can run code, and are not loaded.")
    return folder


def _model(name: str, folder: Path) -> tuple[nn.Module, bool]:
    """The image model, and whether its pooling layer, if it has one, is trained."""
    from transformers import AutoModel, logging

    # It would warn of every classifier head that goes unused.
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        model, report = AutoModel.from_pretrained(
            folder, use_safetensors=True, trust_remote_code=False, output_loading_info=True
        )
    except Exception as error:  # from transformers, safetensors or a library that the model needs
        cause = str(error).strip().partition("\n")[0]
        raise InputError(f"{name}: cannot be loaded ({cause}). Choose another --backbone.") from error
    untrained = [key for key in report["missing_keys"] if not key.endswith("num_batches_tracked")]
    if lost := sorted(key for key in untrained if not key.startswith("pooler.")):
        raise InputError(f"{name}: it has no weights for {lost[0]}, so its features would be random.")
    # A classifier's checkpoint of ViT has no pooler, and CLIP has a text model too.
    return getattr(model, "vision_model", model).float(), not untrained


def _size(config: dict[str, Any]) -> tuple[int, int]:
    """Width and height."""
    size = (config.get("do_center_crop") and config.get("crop_size")) or config.get("size") or _SIDE
    if isinstance(size, int):
        return size, size
    side = size.get("shortest_edge", _SIDE)
    return size.get("width", side), size.get("height", side)
