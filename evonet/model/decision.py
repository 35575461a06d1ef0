"""The decision rule that maps a model's outputs to a class."""

from dataclasses import dataclass

import numpy as np

from evonet.arrays import Floats, Ints

UNKNOWN_CLASS = -1  # the class index of a row on which the thresholds abstain


@dataclass(frozen=True)
class Decision:
    # costs[true][predicted]. The class with the lowest expected cost wins; without costs, the most probable.
    costs: tuple[tuple[float, ...], ...] = ()
    # A class is predicted only if its probability reaches `accept` and no other class's exceeds `reject`.
    accept: float = 0.0
    reject: float = 1.0
    positive_class: int | None = None  # of two classes: the one that F1, thresholds and constraints refer to
    # The class frequencies that the probabilities assume: those of the training rows, or the priors.
    class_frequencies: tuple[float, ...] = ()

    @property
    def can_abstain(self) -> bool:
        return self.accept > 0 or self.reject < 1

    def select_best_class(self, probabilities: Floats) -> Ints:
        """Return each row's class index, ignoring the thresholds. A tie selects the lowest index."""
        scores = -probabilities @ np.array(self.costs) if self.costs else probabilities
        class_indices: Ints = scores.argmax(axis=1)
        return class_indices

    def select_class(self, probabilities: Floats) -> Ints:
        """Return each row's class index, or UNKNOWN_CLASS where `probabilities` fail a threshold."""
        class_indices = self.select_best_class(probabilities)
        if not self.can_abstain:
            return class_indices
        is_selected = class_indices[:, None] == np.arange(probabilities.shape[1])
        runner_up = np.where(is_selected, 0, probabilities).max(axis=1)
        is_accepted = (probabilities[is_selected] >= self.accept) & (runner_up <= self.reject)
        return np.where(is_accepted, class_indices, UNKNOWN_CLASS)
