"""Adam in NumPy, for the few hyperparameters of kernel networks."""

import numpy as np

from evonet.arrays import Floats

_BETA1 = 0.7
_BETA2 = 0.9


class Adam:
    """The learning rate decays linearly to a fifth over `step_count` steps."""

    def __init__(self, learning_rate: float, step_count: int) -> None:
        self._rates = iter(np.linspace(learning_rate, learning_rate / 5, step_count))
        self._first_moment: Floats | float = 0.0
        self._second_moment: Floats | float = 0.0
        self._step = 0

    def compute_step(self, gradient: Floats) -> Floats:
        """Return the next step in the direction of `gradient`: subtract it to minimize."""
        self._step += 1
        self._first_moment = _BETA1 * self._first_moment + 0.3 * gradient
        self._second_moment = _BETA2 * self._second_moment + 0.1 * gradient**2
        magnitude = np.sqrt(self._second_moment / (1 - _BETA2**self._step)) + 1e-12
        step: Floats = next(self._rates) * self._first_moment / (1 - _BETA1**self._step) / magnitude
        return step
