"""Associative memories, which recall a stored binary pattern from a noisy or partial one."""

from abc import ABC, abstractmethod
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from evonet.arrays import Floats
from evonet.errors import InputError, format_suggestion
from evonet.nets.hopfield import LEARNING_RULES, relax_state

MAX_HOPFIELD_NEURONS = 16_384  # the weights then take 2 GiB


class _AssociativeMemory(ABC):
    """A pattern is an array of any shape, of booleans, of 0 and 1, or of -1 and 1."""

    patterns_: NDArray[Any]

    def fit(self, patterns: ArrayLike) -> Self:
        """Store `patterns`, one along the first axis for each memory, in place of any earlier ones."""
        values = _convert_to_floats(patterns, "patterns")
        if values.ndim < 2 or not values.size:
            raise InputError(f"patterns must be a nonempty list of arrays, but its shape is {values.shape}.")
        off_value = -1.0 if (values == -1).any() else 0.0
        if not np.isin(values, (off_value, 1)).all():
            raise InputError("patterns must hold only booleans, only 0 and 1, or only -1 and 1.")
        states = np.where(values == 1, 1.0, -1.0).reshape(len(values), -1)
        self._learn_patterns(states)
        self._states = states
        self._off_value = off_value
        self.patterns_ = np.array(patterns)
        return self

    def match(self, probe: ArrayLike) -> int | None:
        """Return the index of the pattern that `probe` recalls, or None. NaN marks an unknown element."""
        return self._find_pattern(self._convert_probe(probe))

    def recall(self, probe: ArrayLike) -> NDArray[Any] | None:
        """Return the stored pattern that `probe` recalls, or None if there is no match."""
        index = self.match(probe)
        return None if index is None else self.patterns_[index].copy()

    def _learn_patterns(self, states: Floats) -> None:  # noqa: B027
        """Compute any weights besides the ±1 `states` [patterns, elements] themselves."""

    @abstractmethod
    def _find_pattern(self, state: Floats) -> int | None: ...

    def _convert_probe(self, probe: ArrayLike) -> Floats:
        """Return `probe` as a vector of ±1, with 0 for an unknown element."""
        if not hasattr(self, "patterns_"):
            raise InputError(f"This {type(self).__name__} holds no patterns. Call fit first.")
        values = _convert_to_floats(probe, "probe")
        if values.shape != self.patterns_.shape[1:]:
            raise InputError(
                f"probe has the shape {values.shape}, and the patterns {self.patterns_.shape[1:]}."
            )
        is_unknown = np.isnan(values)
        if not np.isin(values[~is_unknown], (self._off_value, 1)).all():
            raise InputError(f"probe must hold only {self._off_value:g} and 1, like the patterns, or NaN.")
        return np.select([is_unknown, values == 1], [0.0, 1.0], -1.0).ravel()

    def _find_nearest(self, state: Floats, max_error_fraction: float) -> int | None:
        """Return the one pattern nearest to `state`, unless too many of its known elements differ."""
        known_count = np.count_nonzero(state)
        distances = (known_count - self._states @ state) / 2
        nearest = np.flatnonzero(distances == distances.min())
        is_ambiguous = (self._states[nearest] != self._states[nearest[0]]).any()
        if not known_count or is_ambiguous or distances.min() > max_error_fraction * known_count:
            return None
        return int(nearest[0])


class HopfieldMemory(_AssociativeMemory):
    """A fully connected recurrent network whose stable states are the patterns.

    Args:
        rule: "projection" stores patterns even if they are correlated. "hebb" is the classic rule,
            which holds about 0.14 random patterns for each neuron.
        tolerance: The fraction of neurons in which the final state may differ from the matched pattern.
    """

    def __init__(self, rule: Literal["projection", "hebb"] = "projection", tolerance: float = 0.05) -> None:
        if rule not in LEARNING_RULES:
            raise InputError(f"There is no rule {rule!r}. {format_suggestion(str(rule), LEARNING_RULES)}")
        self.rule = rule
        self.tolerance = _validate_tolerance(tolerance)

    def relax(self, probe: ArrayLike) -> Floats:
        """Return the stable state that `probe` leads to, even if it is no stored pattern."""
        initial_state = self._convert_probe(probe)
        state = relax_state(self.weights_, initial_state)
        values = np.select([state > 0, state < 0], [1.0, self._off_value], np.nan)
        return values.reshape(self.patterns_.shape[1:])

    def _learn_patterns(self, states: Floats) -> None:
        neuron_count = states.shape[1]
        if neuron_count > MAX_HOPFIELD_NEURONS:
            raise InputError(
                f"A pattern has {neuron_count:,} elements, and the limit is {MAX_HOPFIELD_NEURONS:,}. "
                "Use HammingMemory."
            )
        self.weights_ = LEARNING_RULES[self.rule](states)

    def _find_pattern(self, state: Floats) -> int | None:
        return self._find_nearest(relax_state(self.weights_, state), self.tolerance)


class HammingMemory(_AssociativeMemory):
    """One neuron for each pattern counts its agreements with the probe, and the highest count wins.

    Args:
        tolerance: The fraction of the probe's known elements that may differ from the matched pattern.
    """

    def __init__(self, tolerance: float = 0.25) -> None:
        self.tolerance = _validate_tolerance(tolerance)

    def _find_pattern(self, state: Floats) -> int | None:
        return self._find_nearest(state, self.tolerance)


def _convert_to_floats(values: ArrayLike, name: str) -> Floats:
    try:
        return np.asarray(values, float)
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} must be a rectangular array of numbers or booleans: {error}") from None


def _validate_tolerance(tolerance: float) -> float:
    if not 0 <= tolerance <= 1:
        raise InputError(f"tolerance must be from 0 to 1, not {tolerance}.")
    return tolerance
