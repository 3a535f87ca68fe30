"""Tunes a backbone to classify the training images of the seen classes."""

import math
from pathlib import Path

import numpy as np
import torch
from torch import nn
from torch.nn.functional import cross_entropy

from bench.data.progress import bars
from bench.errors import InputError
from bench.extract.backbone import Backbone, exact_convolutions

_HEAD_LR = 1e-3


def finetune(
    backbone: Backbone, paths: list[Path], labels: np.ndarray, epochs: int, lr: float, batch_size: int
) -> None:
    """AdamW with cosine decay, through a new linear softmax, on images mirrored at random."""
    classes, numbered = np.unique(labels, return_inverse=True)
    targets = torch.from_numpy(numbered).to(backbone.device)
    with torch.no_grad():
        width = backbone(backbone.pixels(paths[:1])).shape[1]
    head = nn.Linear(width, len(classes), device=backbone.device)
    # From zero, a head that has learnt nothing sends no noise into the pretrained weights.
    nn.init.zeros_(head.weight)
    optimiser = torch.optim.AdamW(backbone.parameters(), lr=lr)
    optimiser.add_param_group({"params": head.parameters(), "lr": _HEAD_LR})
    # Batches of near-equal size, since batch normalisation is unsound on a last batch of one.
    batches = math.ceil(len(paths) / batch_size)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, epochs * batches)
    backbone.train()
    with bars() as progress, exact_convolutions():
        task = progress.add_task("fine-tuning", total=epochs * batches)
        for _ in range(epochs):
            total = torch.zeros((), device=backbone.device)
            for rows in torch.randperm(len(paths)).tensor_split(batches):
                pixels = backbone.pixels([paths[row] for row in rows.tolist()])
                mirrored = torch.rand(len(rows), 1, 1, 1, device=backbone.device) < 0.5
                loss = cross_entropy(head(backbone(pixels.flip(3).where(mirrored, pixels))), targets[rows])
                optimiser.zero_grad()
                loss.backward()
                optimiser.step()
                schedule.step()
                total += loss.detach()
                progress.advance(task)
            if not total.isfinite():
                raise InputError(f"Fine-tuning {backbone.name} diverged. Lower --lr from {lr:g}.")
            progress.update(task, description=f"fine-tuning, loss {total.item() / batches:.3f}")
