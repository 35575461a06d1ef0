"""Losses of predictions, for tables and series alike."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from evonet.arrays import Bools, Floats, Ints
from evonet.config.settings import SupervisedSettings
from evonet.data.dataset import Dataset, Split
from evonet.fitness.calibration import Calibration, fit_calibration
from evonet.fitness.constraints import (
    build_input_directions,
    get_allowed_families,
    select_positive_class,
    validate_target_range,
)
from evonet.fitness.metrics import Metric
from evonet.fitness.targets import TargetTransform
from evonet.model.decision import Decision
from evonet.nets.cancellation import CancelCallback, no_cancel
from evonet.nets.preprocessing.knots import Knots
from evonet.nets.training.data import TrainingData

_PRUNING_FOLD_COUNTS = (1, 2, 5)


@dataclass(frozen=True, eq=False)
class Scorer:
    """The targets, the metric, the constraints and the validation rows. Outputs are encoded as by `targets`.

    With an exposure, networks learn the rate target / exposure, under weights that make their training loss
    equal to the loss of the amounts.
    """

    metric: Metric
    targets: TargetTransform
    y: Floats  # [rows, outputs]: what networks learn, encoded
    weights: Floats  # [rows]: the weights that they learn it with, with mean 1 outside the test rows
    train_rows: Ints  # the rows that the baseline is fitted on
    test_rows: Ints
    validation_folds: tuple[Ints, ...]  # the held-out rows of each fold
    observed: Floats  # [rows, targets], as in the dataset
    metric_weights: Floats  # [rows]: the user's weights, which differ from `weights` only with an exposure
    exposure_input: int | None = None
    exposure: Floats | None = None  # [rows, 1]
    positive_class: int | None = None
    monotonic: tuple[tuple[str, int], ...] = ()  # column names with 1 or -1, for the target or positive class
    input_directions: Ints | None = None  # [inputs]: the same as `TrainingData` takes them

    @classmethod
    def from_dataset(
        cls,
        dataset: Dataset,
        split: Split,
        metric: Metric,
        validation_folds: Sequence[Ints],
        train_rows: Ints,
        targets: TargetTransform | None = None,
        settings: SupervisedSettings | None = None,
    ) -> Scorer:
        """Return a scorer. By default `targets` is fitted on `split.train_validation`."""
        schema = dataset.schema
        settings = settings or SupervisedSettings()
        validate_target_range(schema, dataset.y, metric)
        fit_rows = split.train_validation
        user_weights = np.ones(len(dataset.y)) if dataset.weights is None else dataset.weights
        metric_weights = _normalize_weights(user_weights, fit_rows)
        exposure = get_exposure(dataset)
        if exposure is None:
            rates = dataset.y
            weights = metric_weights
        else:
            rates = dataset.y / exposure
            weights = _normalize_weights(user_weights * exposure[:, 0] ** metric.exposure_power, fit_rows)
        targets = targets or TargetTransform.fit(
            schema, rates[fit_rows], metric, None if exposure is None else weights[fit_rows]
        )
        positive_class = select_positive_class(schema, dataset.y[fit_rows], settings.decision.positive_class)
        directions = build_input_directions(schema, settings.inputs)
        monotonic: tuple[tuple[str, int], ...] = ()
        if directions is not None:
            monotonic = tuple(
                (schema.inputs[index].name, int(directions[index])) for index in np.flatnonzero(directions)
            )
            directions = -directions if positive_class == 0 else directions
        return cls(
            metric.with_positive_class(positive_class),
            targets,
            targets.encode(rates),
            weights,
            train_rows,
            split.test,
            tuple(validation_folds),
            observed=dataset.y,
            metric_weights=metric_weights,
            exposure_input=schema.exposure_index,
            exposure=exposure,
            positive_class=positive_class,
            monotonic=monotonic,
            input_directions=directions,
        )

    @property
    def family_names(self) -> tuple[str, ...] | None:
        """The only families that can be trained, or None if all can."""
        return get_allowed_families(self.metric, self.input_directions)

    @property
    def is_classification(self) -> bool:
        return self.targets.class_count > 0

    @cached_property
    def validation_rows(self) -> Ints:
        """The row of each out-of-fold prediction. Rows recur with repeated folds."""
        return np.concatenate(self.validation_folds)

    @cached_property
    def validation_row_count(self) -> int:
        """The number of distinct validation rows."""
        return len(np.unique(self.validation_rows))

    @property
    def checkpoints(self) -> list[int]:
        """The fold counts after which a trial may be pruned, and then the total fold count."""
        fold_count = len(self.validation_folds)
        return [*(count for count in _PRUNING_FOLD_COUNTS if count < fold_count), fold_count]

    def build_training_data(
        self,
        x: Floats,
        rows: Ints,
        is_continuous: Bools,
        raise_if_cancelled: CancelCallback = no_cancel,
        knot_cache: Callable[[int], Knots] | None = None,
        soft_targets: Floats | None = None,
    ) -> TrainingData:
        """Return the features `x` of `rows` with their targets, training loss and constraints.

        `soft_targets` [len(x), outputs] replace the targets. `rows` then are the rows that `x` derives from.
        """
        weights = self.weights[rows]
        loss = self.metric.training_loss
        return TrainingData(
            x,
            self.y[rows] if soft_targets is None else soft_targets,
            weights / weights.mean(),
            is_continuous,
            self.is_classification,
            raise_if_cancelled=raise_if_cancelled,
            knot_cache=knot_cache,
            regression_loss=loss if soft_targets is None else loss.for_soft_targets(),
            input_directions=self.input_directions,
        )

    def decode(self, outputs: Floats, rows: Ints) -> Floats:
        """Convert `outputs` [len(rows), outputs] to probabilities, or to amounts in the targets' units."""
        decoded = self.targets.apply_head(outputs)
        return decoded if self.exposure is None else decoded * self.exposure[rows]

    def compute_loss(self, outputs: Floats, rows: Ints, decision: Decision | None = None) -> float:
        """Return the loss of `outputs` [len(rows), outputs], in the metric's units."""
        y, predictions, scale = self._prepare_comparison(outputs, rows)
        return scale * self.metric.compute_loss(y, predictions, self.metric_weights[rows], decision)

    def compute_row_losses(self, outputs: Floats, rows: Ints) -> Floats:
        """Return the terms of `Metric.compute_row_losses`, to be averaged with `metric_weights[rows]`."""
        y, predictions, scale = self._prepare_comparison(outputs, rows)
        return self.metric.compute_row_losses(y, predictions) * (scale**2 if self.metric.is_root else scale)

    def _prepare_comparison(self, outputs: Floats, rows: Ints) -> tuple[Floats, Floats, float]:
        """Return the targets and predictions to compute the metric on, and the factor for its result."""
        if not self.metric.is_shift_invariant:
            return self.observed[rows], self.decode(outputs, rows), 1.0
        y = self.y[rows]
        predictions = self.targets.clip(outputs)
        if self.exposure is None:
            return y, predictions, self.targets.loss_scale
        return y * self.exposure[rows], predictions * self.exposure[rows], self.targets.loss_scale

    def predict_baseline(self, row_count: int) -> Floats:
        """Return [row_count, outputs]: the class frequencies, or the best constant for the metric."""
        return np.tile(self._baseline, (row_count, 1))

    @cached_property
    def _baseline(self) -> Floats:
        return self.metric.training_loss.fit_constant(self.y[self.train_rows], self.weights[self.train_rows])

    def calibrate(self, outputs: Floats, prior_strength: float = 1.0) -> tuple[Floats, Calibration | None]:
        """Calibrate `outputs` for a prefix of `validation_rows`. Regression outputs are unchanged."""
        if not self.is_classification:
            return outputs, None
        rows = self.validation_rows[: len(outputs)]
        repeat_count = max(1.0, len(rows) / self.validation_row_count)
        calibration = fit_calibration(
            outputs, self.y[rows], self.weights[rows] / repeat_count, prior_strength
        )
        return calibration.apply(outputs.astype(float)), calibration


def get_exposure(dataset: Dataset) -> Floats | None:
    """Return the exposure column as [rows, 1], if there is one."""
    index = dataset.schema.exposure_index
    return None if index is None else np.asarray(dataset.x[:, [index]], float)


def _normalize_weights(weights: Floats, rows: Ints) -> Floats:
    return np.asarray(weights / weights[rows].mean(), np.float32)
