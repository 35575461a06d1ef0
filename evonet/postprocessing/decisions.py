"""The costs, priors and thresholds that the user gave, as the last steps of a model."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from evonet.arrays import Floats
from evonet.config.settings import DecisionOptions
from evonet.data.parsing.labels import normalize_label
from evonet.data.schema import Schema
from evonet.errors import InputError, format_suggestion
from evonet.fitness.calibration import Calibration
from evonet.fitness.metrics import Costs
from evonet.fitness.scorer import Scorer
from evonet.model.decision import Decision

_PRIOR_SUM_TOLERANCE = 0.011  # admits three priors of 0.33


@dataclass(frozen=True)
class DecisionConfig:
    """The decision options, validated against the target's classes."""

    options: DecisionOptions
    costs: Costs = ()
    priors: tuple[float, ...] = ()  # NaN for a class that `--prior` does not name

    @classmethod
    def from_options(cls, options: DecisionOptions, schema: Schema) -> DecisionConfig:
        """Parse `options`. Raise InputError if they do not apply to the target of `schema`."""
        if schema.classes:
            costs = parse_costs(options.cost, schema.classes)
            return cls(options, costs, parse_priors(options.prior, schema.classes))
        class_options = {
            "--cost": options.cost,
            "--prior": options.prior,
            "--accept": options.accept,
            "--reject": options.reject,
        }
        for flag, value in class_options.items():
            if value not in (None, ()):
                raise InputError(f"{flag} is for classes, but the target is a number. See --task.")
        return cls(options)

    def get_prior_shift(self, scorer: Scorer) -> Calibration | None:
        """Return the map from probabilities under the training class frequencies to those under `priors`."""
        if not self.priors:
            return None
        return compute_prior_shift(scorer.predict_baseline(1)[0], self.priors)

    def fit_decision(self, scorer: Scorer, oof_predictions: Floats) -> Decision:
        """Fit the decision rule on `oof_predictions` [validation rows, classes]. A regression has none."""
        if not scorer.is_classification:
            return Decision()
        costs = self.costs
        # Under other priors the validation rows no longer determine the best threshold.
        if not costs and not self.priors:
            rows = scorer.validation_rows
            costs = scorer.metric.tune_costs(scorer.y[rows], oof_predictions, scorer.weights[rows])
        class_frequencies = scorer.predict_baseline(1).astype(float)
        if prior_shift := self.get_prior_shift(scorer):
            class_frequencies = prior_shift.apply(class_frequencies)
        return Decision(
            costs,
            accept=self.options.accept or 0.0,
            reject=1.0 if self.options.reject is None else self.options.reject,
            positive_class=scorer.positive_class,
            class_frequencies=tuple(class_frequencies[0].tolist()),
        )


def compute_prior_shift(class_frequencies: Floats, priors: Sequence[float]) -> Calibration:
    """Return the map from probabilities under `class_frequencies` to those under `priors`.

    Classes with a NaN prior divide the remaining probability in proportion to their frequencies.
    """
    frequencies = class_frequencies.astype(float) + 1e-12
    all_priors = np.array(priors)
    is_unnamed = np.isnan(all_priors)
    if is_unnamed.any():
        remainder = 1 - np.nansum(all_priors)
        all_priors[is_unnamed] = remainder * frequencies[is_unnamed] / frequencies[is_unnamed].sum()
    return Calibration(1.0, tuple(np.log(all_priors / frequencies).tolist()))


def parse_costs(arguments: Sequence[str], classes: Sequence[str]) -> Costs:
    """Parse `--cost` arguments into a matrix [true class, predicted class]. Other errors cost 1."""
    if not arguments:
        return ()
    matrix = 1 - np.eye(len(classes))
    syntax = f"TRUE:PREDICTED=COST, such as {classes[0]}:{classes[1]}=5"
    for argument in arguments:
        pair, cost = _parse_assignment("--cost", argument, syntax)
        indices = _find_class_pair(pair, classes)
        if indices is None:
            hint = format_suggestion("", classes)
            raise InputError(f"--cost {argument} must name two classes, as TRUE:PREDICTED=COST. {hint}")
        matrix[indices] = cost
    return tuple(map(tuple, matrix.tolist()))


def parse_priors(arguments: Sequence[str], classes: Sequence[str]) -> tuple[float, ...]:
    """Parse `--prior` arguments into one prior per class, NaN for the classes that they do not name."""
    if not arguments:
        return ()
    if [argument.lower() for argument in arguments] == ["equal"]:
        return (1 / len(classes),) * len(classes)
    priors = np.full(len(classes), np.nan)
    for argument in arguments:
        label, prior = _parse_assignment("--prior", argument, f"CLASS=SHARE, such as {classes[0]}=0.1")
        index = find_class_index(label, classes)
        if index is None:
            hint = format_suggestion(label, classes)
            raise InputError(f"--prior names {label!r}, which is not a class. {hint}")
        priors[index] = prior
    total = np.nansum(priors)
    has_valid_total = total < 1 if np.isnan(priors).any() else abs(total - 1) <= _PRIOR_SUM_TOLERANCE
    if (priors == 0).any() or not has_valid_total:
        raise InputError(
            f"The --prior values add up to {total:g}. Each class needs more than 0, and the sum must be 1."
        )
    return tuple(priors.tolist())


def find_class_index(label: str, classes: Sequence[str]) -> int | None:
    """Return the index of `label` in `classes`, matching exactly or else uniquely after normalization."""
    if label in classes:
        return classes.index(label)
    matches = [index for index, name in enumerate(classes) if normalize_label(name) == normalize_label(label)]
    return matches[0] if len(matches) == 1 else None


def _find_class_pair(pair: str, classes: Sequence[str]) -> tuple[int, int] | None:
    """Split `pair` at the first colon that separates two classes. A label may itself contain a colon."""
    for offset, character in enumerate(pair):
        if character != ":":
            continue
        true_index = find_class_index(pair[:offset], classes)
        predicted_index = find_class_index(pair[offset + 1 :], classes)
        if true_index is not None and predicted_index is not None:
            return true_index, predicted_index
    return None


def _parse_assignment(flag: str, argument: str, syntax: str) -> tuple[str, float]:
    name, _, number_text = argument.rpartition("=")
    try:
        value = float(number_text)
    except ValueError:
        value = math.nan
    if not name or not 0 <= value < math.inf:
        raise InputError(
            f"{flag} cannot be {argument!r}. Write it as {syntax}, with a number that is not negative."
        )
    return name, value
