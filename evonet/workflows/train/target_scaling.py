"""The scaling of numeric targets in `evonet train`."""

from dataclasses import replace

import numpy as np

from evonet.data.dataset import Dataset, Split
from evonet.errors import InputError
from evonet.fitness.metrics import METRICS, Metric, get_metric
from evonet.fitness.scorer import Scorer
from evonet.fitness.targets import TargetTransform
from evonet.model.model import Model
from evonet.nets.families.base import Genes
from evonet.nets.layers import Decode

NO_ROW_LIMIT_SECONDS = 1e6  # as `planned_seconds`: no row is dropped to save time
# The interval that targets are scaled to, which lies well inside the output activation's range.
_TARGET_RANGES = {
    "logistic": (0.1, 0.9),
    "tanh": (-0.8, 0.8),
    "sine": (-0.8, 0.8),
    "exp": (0.1, 2.0),
    "relu": (0.1, 2.0),
}


def build_target_transform(
    dataset: Dataset, split: Split, genes: Genes, initial_model: Model | None, metric: Metric | None = None
) -> TargetTransform:
    """Scale targets as `initial_model` does, or else to suit the output activation and the scaling."""
    metric = metric or get_metric(dataset.schema.task, None)
    scorer = Scorer.from_dataset(dataset, split, metric, (), split.train_validation)
    targets = scorer.targets
    if targets.decode is None:
        return targets
    if initial_model and isinstance(initial := initial_model.head[0], Decode):
        _validate_same_scale(initial_model, metric, scorer.exposure is not None)
        return replace(targets, decode=replace(targets.decode, scale=initial.scale, shift=initial.shift))
    if not metric.is_shift_invariant:
        return targets
    default_range = (-1.0, 1.0) if genes.get("scaling") == "minmax" else None
    target_range = _TARGET_RANGES.get(genes.get("output_activation", ""), default_range)
    if target_range is None:
        return targets
    low, high = target_range
    y = (dataset.y if scorer.exposure is None else dataset.y / scorer.exposure)[split.train_validation]
    spread = np.ptp(y, axis=0)
    scale = np.where(spread > 0, spread, 1) / (high - low)
    return replace(targets, decode=replace(targets.decode, scale=scale, shift=y.min(axis=0) - low * scale))


def _validate_same_scale(model: Model, metric: Metric, has_exposure: bool) -> None:
    """Raise InputError unless the weights of `model` mean the same under `metric` and `has_exposure`."""
    previous = METRICS[model.metric]
    has_same_link = previous.training_loss.has_log_link == metric.training_loss.has_log_link
    if not has_same_link or previous.is_log_scaled != metric.is_log_scaled:
        raise InputError(
            f"This model was trained with --metric {previous.name}, whose output scale is not that of "
            f"{metric.name}. Use --metric {previous.name}, or --retrain."
        )
    if (model.exposure_input is not None) != has_exposure:
        raise InputError("--continue-from needs the --exposure-column that the model was trained with.")
