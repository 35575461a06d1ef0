"""The scorer of forecasts, whose encoded outputs may have a different scale in each series."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from typing import override

import numpy as np

from evonet.arrays import Floats, Ints
from evonet.data.dataset import Dataset, Split
from evonet.fitness.scorer import Scorer
from evonet.fitness.series.metrics import SeriesMetric
from evonet.fitness.targets import TargetTransform
from evonet.model.decision import Decision
from evonet.nets.layers import Decode


@dataclass(frozen=True, eq=False, kw_only=True)
class SeriesScorer(Scorer):
    """Numbers are encoded as (value - shift) / scale, so that encoded errors weigh as in the metric."""

    series_metric: SeriesMetric
    series_indices: Ints  # [rows]
    actual: Floats  # [rows], in the target's units
    naive_errors: Floats  # [series]: the denominators of MASE and RMSSE, infinite where undefined
    shifts: Floats  # [series]
    scales: Floats  # [series]

    def encode_forecasts(self, forecasts: Floats, rows: Ints) -> Floats:
        """Convert `forecasts` [len(rows), outputs] in the target's units, or probabilities, to float32."""
        series = self.series_indices[rows, None]
        return np.asarray((forecasts - self.shifts[series]) / self.scales[series], np.float32)

    @override
    def decode(self, outputs: Floats, rows: Ints) -> Floats:
        series = self.series_indices[rows, None]
        return np.asarray(outputs * self.scales[series] + self.shifts[series])

    @override
    def compute_loss(self, outputs: Floats, rows: Ints, decision: Decision | None = None) -> float:
        if self.is_classification:
            return super().compute_loss(outputs, rows, decision)
        predicted = self.decode(outputs, rows)[:, 0]
        return self.series_metric.compute_loss(
            self.actual[rows], predicted, self.series_indices[rows], self.naive_errors
        )


def build_series_scorer(
    dataset: Dataset,
    split: Split,
    metric: SeriesMetric,
    validation_folds: Sequence[Ints],
    series_indices: Ints,
    naive_errors: Floats,
) -> SeriesScorer:
    y = dataset.y[:, 0]
    train_rows = split.train_validation
    shifts = np.zeros(len(naive_errors))
    scales = np.ones(len(naive_errors))
    targets = None
    if not dataset.schema.classes:
        targets = TargetTransform(0, Decode(np.ones(1), np.zeros(1), np.array([-np.inf]), np.array([np.inf])))
        if metric.is_scaled:
            counts = np.bincount(series_indices[train_rows], minlength=len(shifts))
            shifts = np.bincount(series_indices[train_rows], y[train_rows], len(shifts)) / np.maximum(
                counts, 1
            )
            scales = np.where(np.isfinite(naive_errors), naive_errors, 1.0)
        else:
            shifts += y[train_rows].mean()
            scales *= y[train_rows].std() or 1.0
    encoded = replace(dataset, y=((y - shifts[series_indices]) / scales[series_indices])[:, None])
    scorer = Scorer.from_dataset(encoded, split, metric.base, validation_folds, train_rows, targets)
    return SeriesScorer(
        **{field.name: getattr(scorer, field.name) for field in fields(scorer)},
        series_metric=metric,
        series_indices=series_indices,
        actual=y,
        naive_errors=naive_errors,
        shifts=shifts,
        scales=scales,
    )
