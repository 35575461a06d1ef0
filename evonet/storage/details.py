"""The schemas of `details` in `summary.json`, one for each kind of run."""

from typing import Any

import msgspec
from msgspec import Struct, field


class TrainDetails(Struct, frozen=True):
    """The course of training an MLP by epochs. Other `train` runs have no details."""

    algorithm: str
    curve_metric: str = field(name="curve_error")
    epoch_count: int = field(name="epochs")
    best_epoch: int
    stop_reason: str = field(name="stopped_by")


class ColumnSelection(Struct, frozen=True):
    name: str
    is_selected: bool = field(name="kept")
    is_forced: bool = field(name="forced")
    cost: float | None  # the loss without the column minus the loss with it, if both were measured
    substitutes: tuple[str, ...] = field(name="stand_ins")


class SelectDetails(Struct, frozen=True):
    method: str
    penalty: float
    loss: float
    validation: str
    columns: tuple[ColumnSelection, ...]


class GridScore(Struct, frozen=True):
    row_count: int = field(name="rows")
    column_count: int = field(name="columns")
    quantization_error: float = field(name="quantisation_error")
    topographic_error: float


class MapDetails(GridScore, frozen=True):
    novelty_threshold: float = field(name="novel_beyond")
    label: str | None
    test_error_rate: float | None
    grid_scores: tuple[GridScore, ...] = field(name="sizes")


class BaselineSummary(Struct, frozen=True):
    description: str
    cv_loss: float | None
    test_loss: float | None


class ForecastDetails(Struct, frozen=True):
    horizon: int
    time_column: str | None
    frequency: str
    seasons: tuple[int, ...]
    future_covariates: tuple[str, ...] = field(name="known")
    lookback: int = field(name="window")
    lags: dict[str, list[str]]  # the descriptions of each column's lags
    coverage: float | None
    test_coverage: float | None
    naive: BaselineSummary
    seasonal_naive: BaselineSummary
    ets: BaselineSummary | None = None
    theta: BaselineSummary | None = None
    series_columns: tuple[str, ...] = ()  # those that identify the series of a panel
    series_count: int = 1


class ComponentScore(Struct, frozen=True):
    """The lowest validation losses at one bottleneck size. None marks a family that was not evaluated."""

    component_count: int = field(name="components")
    pca_loss: float | None
    autoencoder_loss: float | None


class ReduceDetails(Struct, frozen=True):
    component_count: int = field(name="components")
    test_novel_fraction: float | None
    component_scores: tuple[ComponentScore, ...] = field(name="sizes")


def encode_details(details: Struct) -> dict[str, Any]:
    """Return `details` with the keys and JSON types that `summary.json` stores."""
    return msgspec.json.decode(msgspec.json.encode(details), type=dict[str, Any])
