"""The full-batch objective of an MLP."""

import numpy as np

from evonet.arrays import Floats
from evonet.nets.training.trainable_mlp import TrainableMlp


class Objective:
    """The mean loss plus weight decay, as a function of the weights, biases and embeddings."""

    def __init__(self, mlp: TrainableMlp, weight_decay: float) -> None:
        self.mlp = mlp
        lr_scales = mlp.lr_scales.copy()
        mlp.get_input_scales(lr_scales)[:] = 0  # trainable scales would let the weights evade their decay
        self.trainable_indices = np.flatnonzero(lr_scales > 0)
        self.decays = weight_decay * mlp.decay_mask[self.trainable_indices].astype(float)
        self.initial_point = mlp.parameters[self.trainable_indices].astype(float)

    def set_parameters(self, point: Floats) -> None:
        self.mlp.parameters[self.trainable_indices] = point

    def compute_loss(self, point: Floats) -> float:
        """Return the objective at `point`, without its gradient."""
        self.set_parameters(point)
        return self.mlp.compute_loss() + 0.5 * float((self.decays * point) @ point)

    def __call__(self, point: Floats) -> tuple[float, Floats]:
        """Return the objective at `point` and its gradient."""
        self.set_parameters(point)
        loss, gradient = self.mlp.compute_gradient()
        decay_gradient = self.decays * point
        return loss + 0.5 * float(decay_gradient @ point), gradient[self.trainable_indices] + decay_gradient
