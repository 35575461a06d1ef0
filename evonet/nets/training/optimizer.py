"""The interface of an MLP optimizer."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from evonet.nets.training.trainable_mlp import TrainableMlp

# Receives the iteration (from 1) and the training loss. Returning True stops the training.
IterationCallback = Callable[[int, float], bool | None]


@dataclass(frozen=True)
class OptimizerConfig:
    """Hyperparameters. Each optimizer reads the fields that apply to it."""

    iterations: int  # epochs, or AdamW's minibatch steps if `counts_steps` is set
    learning_rate: float | None = None  # None selects a default that depends on the network
    weight_decay: float = 0.0
    batch_size: int = 64
    dropout: float = 0.0
    final_learning_rate: float | None = None
    momentum: float = 0.9
    shuffle: bool = True
    entity_lr_scale: float = 10.0  # the learning rate of category embeddings, relative to the weights'
    entity_decay: float = 200.0  # the precision of their Gaussian prior
    entity_dropout: float = 0.05
    counts_steps: bool = False
    callback_interval: int = 1  # iterations


@dataclass(frozen=True)
class Optimizer:
    run: Callable[[TrainableMlp, OptimizerConfig, np.random.Generator, IterationCallback | None], None]
    default_genes: Mapping[str, Any]  # the options of `evonet train` that it reads, with their defaults
    max_weight_count: float = math.inf  # finite for those that store a matrix of weights by weights
    supports_bounds: bool = False  # which monotonic constraints need
    compile_kernels: Callable[[], None] | None = None  # for kernels that a search does not use
