"""What methods are built from. Layers and optimisers from here run on the fast path."""

from bench.engine.adam import Adam
from bench.engine.critic import Critic, WganSettings, adapt_penalty, critic_rounds, critic_step, critic_terms
from bench.engine.inputs import Batch, Pool, Shape, Task, TrainingSet
from bench.engine.layers import (
    Encoder,
    Generator,
    Linear,
    Mlp,
    cross_entropy_error,
    squared_error,
    weighted_error,
)
from bench.engine.scaling import MinMax
from bench.engine.trainer import Losses, Trainer

NUMERICS_VERSION = 3
"""Part of every training identity. Raise it when a change here moves trained numbers."""

__all__ = [
    "Adam",
    "Batch",
    "Critic",
    "Encoder",
    "Generator",
    "Linear",
    "Losses",
    "MinMax",
    "Mlp",
    "Pool",
    "Shape",
    "Task",
    "Trainer",
    "TrainingSet",
    "WganSettings",
    "adapt_penalty",
    "critic_rounds",
    "critic_step",
    "critic_terms",
    "cross_entropy_error",
    "squared_error",
    "weighted_error",
]
