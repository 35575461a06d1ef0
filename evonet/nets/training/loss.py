"""The losses that an MLP can be trained on."""

from dataclasses import dataclass
from enum import IntEnum

import numpy as np

from evonet.arrays import Floats


class LossKind(IntEnum):
    SQUARED = 0
    PINBALL = 1  # twice the usual pinball loss, so that the median's is the absolute error
    CROSS_ENTROPY = 2
    TWEEDIE = 3  # half the deviance, without its constant term
    RELATIVE = 4  # |output / y - 1|


@dataclass(frozen=True)
class Loss:
    """With a log link, a network ends in an `exp` activation, and its targets are scaled but not centered."""

    kind: LossKind
    quantiles: tuple[float, ...] = (0.5,)  # of PINBALL: one for all outputs, or one for each
    power: float = 1.0  # of TWEEDIE: 1 is Poisson, and 2 is gamma

    @classmethod
    def pinball(cls, *quantiles: float) -> Loss:
        return cls(LossKind.PINBALL, quantiles)

    @classmethod
    def tweedie(cls, power: float) -> Loss:
        return cls(LossKind.TWEEDIE, power=power)

    @property
    def has_log_link(self) -> bool:
        return self.kind in (LossKind.TWEEDIE, LossKind.RELATIVE)

    @property
    def allows_least_squares(self) -> bool:
        """Whether a family that only minimizes the squared error gives usable predictions."""
        return self in (SQUARED_ERROR, ABSOLUTE_ERROR, CROSS_ENTROPY)

    def for_soft_targets(self) -> Loss:
        """Return the loss for imitating a teacher, whose outputs already are the quantiles."""
        return ABSOLUTE_ERROR if self.kind == LossKind.PINBALL else self

    def fit_constant(self, y: Floats, sample_weights: Floats) -> Floats:
        """Return [outputs]: the constant prediction that minimizes this loss on `y` [rows, outputs]."""
        if self.kind not in (LossKind.PINBALL, LossKind.RELATIVE):
            return np.asarray(np.average(y, axis=0, weights=sample_weights))
        constants = []
        for column, quantile in zip(y.T, np.broadcast_to(self.quantiles, y.shape[1]), strict=True):
            weights = sample_weights / column if self.kind == LossKind.RELATIVE else sample_weights
            constants.append(np.quantile(column, quantile, weights=weights, method="inverted_cdf"))
        return np.array(constants)


SQUARED_ERROR = Loss(LossKind.SQUARED)
ABSOLUTE_ERROR = Loss.pinball(0.5)
RELATIVE_ERROR = Loss(LossKind.RELATIVE)
CROSS_ENTROPY = Loss(LossKind.CROSS_ENTROPY)
