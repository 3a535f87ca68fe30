"""A pretrained image model that turns image files into features."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from torch import Tensor, nn

from bench.data.progress import bars
from bench.errors import InputError
from bench.extract import pretrained
from bench.extract.images import open_rgb


class Backbone(nn.Module):
    def __init__(self, name: str, side: int | None = None, device: str = "cpu") -> None:
        super().__init__()
        pretrained.require("transformers", "images")
        from transformers import AutoImageProcessor

        folder, self.name, self.device = pretrained.folder_of(name), name, device
        self.model, self.has_pooler = pretrained.model_in(folder, name)
        with pretrained.blaming(name, "not an image model"):
            self.processor = AutoImageProcessor.from_pretrained(folder, trust_remote_code=False)
            height, width = self.processor(
                Image.new("RGB", (64, 64)), return_tensors="pt"
            ).pixel_values.shape[-2:]
        self.is_clip = hasattr(self.model, "get_image_features")
        is_timm = hasattr(self.processor, "val_transforms")
        # The benchmarks' features are of whole images. timm and CLIP models keep their own crop.
        self.whole = (side, side) if side else None if is_timm or self.is_clip else (width, height)
        if is_timm and side:
            from timm.data import create_transform

            changes = {"input_size": (3, side, side), "crop_pct": 1.0}
            self.processor.val_transforms = create_transform(**self.processor.data_config | changes)
        self.to(device).eval()

    def pixels(self, paths: Sequence[Path]) -> Tensor:
        options = {"do_resize": False, "do_center_crop": False} if self.whole else {}
        resample = getattr(self.processor, "resample", Image.Resampling.BICUBIC)

        def prepared(path: Path) -> Tensor:
            image = open_rgb(path).resize(self.whole, resample) if self.whole else open_rgb(path)
            own = {} if hasattr(self.processor, "val_transforms") else options
            return self.processor(image, return_tensors="pt", **own).pixel_values

        with ThreadPoolExecutor() as pool:
            return torch.cat(list(pool.map(prepared, paths))).to(self.device)

    def forward(self, pixels: Tensor) -> Tensor:
        try:
            output = (self.model.get_image_features if self.is_clip else self.model)(pixel_values=pixels)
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
        batches, first = [], self.pixels(paths[:1])
        if (self(first) - self(first)).norm() > 1e-3 * self(first).norm():
            raise InputError(
                f"{self.name}: it gives one image other features each time. Choose another --backbone."
            )
        with bars() as progress, exact_convolutions():
            task = progress.add_task("extracting", total=len(paths))
            for start in range(0, len(paths), batch_size):
                # A class token is a view, which would keep every token of its batch in memory.
                batches.append(self(self.pixels(paths[start : start + batch_size])).clone())
                progress.advance(task, len(batches[-1]))
        features = torch.cat(batches).cpu().numpy()
        if not np.isfinite(features).all():
            raise InputError(f"{self.name}: its features are not finite. If fine-tuning, lower --lr.")
        return features


def exact_convolutions() -> AbstractContextManager[None]:
    """cuDNN would round to TF32, and may add in another order each time."""
    return torch.backends.cudnn.flags(enabled=True, deterministic=True, allow_tf32=False)
