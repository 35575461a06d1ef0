"""Evolves an MLP's weights with CMA-ES, which uses no gradient."""

import numpy as np
from cmaes import CMA, SepCMA

from evonet.nets.training.objective import Objective
from evonet.nets.training.optimizer import IterationCallback, OptimizerConfig
from evonet.nets.training.trainable_mlp import TrainableMlp

_POPULATION_SIZE = 32
_DEFAULT_SIGMA = 0.1
# Above this, only the covariance's diagonal is adapted: the full matrix costs cubic time a generation.
_MAX_FULL_COVARIANCE_WEIGHTS = 100
_DIVERGED_LOSS = 1e30


def evolve_weights(
    mlp: TrainableMlp, config: OptimizerConfig, rng: np.random.Generator, callback: IterationCallback | None
) -> None:
    """Run `config.iterations` generations. `config.learning_rate` is the initial standard deviation."""
    objective = Objective(mlp, config.weight_decay)
    mean = np.asarray(objective.initial_point, float)
    strategy_type = CMA if len(mean) <= _MAX_FULL_COVARIANCE_WEIGHTS else SepCMA
    sigma = config.learning_rate or _DEFAULT_SIGMA
    strategy = strategy_type(mean, sigma, seed=int(rng.integers(2**31)), population_size=_POPULATION_SIZE)
    for generation in range(1, config.iterations + 1):
        points = [strategy.ask() for _ in range(_POPULATION_SIZE)]
        losses = np.fmin([objective.compute_loss(point) for point in points], _DIVERGED_LOSS).tolist()
        strategy.tell(list(zip(points, losses, strict=True)))
        objective.set_parameters(strategy.mean)
        if (callback and callback(generation, min(losses))) or strategy.should_stop():
            return
