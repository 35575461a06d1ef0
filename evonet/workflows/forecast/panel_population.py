"""The initial designs for a panel. A minute allows few trials, so each is a strong forecaster in itself."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from evonet.fitness.series.evaluator import SeriesEvaluator
from evonet.nets.families.base import Genes

_STEPS_PER_MINUTE = 2200  # of the planned duration, growing with its square root
_MAX_EPOCHS = 12
_MIN_STEPS = 200
_BATCH_SIZE = 128
_MAX_DESIGN_SEASON = 200
_DIRECT_DESIGN_INTERVAL = 3  # with future covariates, only every third design stays direct


class _Design(NamedTuple):
    feature_groups: str
    strategy: str
    scaling: str  # "log", "window", "both" or "none"
    difference: str
    window_factor: float  # times the longer of the horizon and the season
    recency: float
    decay: float = 0.3
    has_skip: bool = False
    seasonal_span: int = 0  # 0 for no seasonal differencing


# Noisy panels need strong weight decay. Regular ones need little, and the precision of a skip connection.
_DESIGNS = {
    "mlp": (
        _Design("", "direct", "both", "mean", 3, 4.0, 0.5),
        _Design("", "direct", "both", "ewma", 3.5, 1.5, 0.1, has_skip=True, seasonal_span=2),
        _Design("calendar ewmas", "direct", "log", "mean", 3, 4.0),
        _Design("calendar seasons profile ewmas", "stepwise", "log", "ewma", 1, 1.5, 0.5),
        _Design("ewmas", "direct", "window", "mean", 7, 1.5, 0.1, has_skip=True),
        _Design("ewmas static", "direct", "both", "ewma", 2, 1.5, 0.5),
        _Design("", "direct", "both", "mean", 7, 10.0),
        _Design("", "direct", "both", "mean", 3.5, 1.5, 0.05, has_skip=True),
        _Design("calendar seasons profile ewmas", "stepwise", "window", "ewma", 1, 1.5),
        _Design("ewmas", "direct", "log", "ewma", 5, 4.0, 0.3, has_skip=True, seasonal_span=3),
    ),
    "linear": (
        _Design("ewmas", "direct", "log", "mean", 5, 4.0),
        _Design("ewmas", "direct", "both", "mean", 3, 4.0),
        _Design("seasons profile ewmas", "stepwise", "log", "ewma", 0.5, 1.5),
    ),
}
# Small counts are comparable without scaling, and a window of zeros does not mean that demand has ended.
_INTERMITTENT_DESIGNS = (
    _Design("ewmas", "stepwise", "none", "none", 0.5, 1.5, 0.1),
    _Design("calendar ewmas", "stepwise", "none", "ewma", 1, 4.0, 0.5),
)


def generate_panel_configs(evaluator: SeriesEvaluator, family: str) -> Iterator[tuple[str, Genes]]:
    """Yield the feature groups and the genes of each design for `family`."""
    profile = evaluator.profile
    seasons = [
        season
        for season in profile.seasons
        if season <= min(_MAX_DESIGN_SEASON, profile.min_train_length // 2)
    ]
    season = min(seasons, default=0)
    base_length = max(evaluator.spec.horizon, season, 4)
    has_future_covariates = any(evaluator.spec.is_future_covariate[2:])
    network_genes = _get_mlp_genes(evaluator) if family == "mlp" else {"ridge": 3.0}
    designs = _DESIGNS.get(family, _DESIGNS["linear"])
    for index, design in enumerate((*(_INTERMITTENT_DESIGNS if profile.is_intermittent else ()), *designs)):
        window = design.window_factor * base_length
        uses_log = design.scaling in ("log", "both")
        transform = "log" if uses_log and "log" in profile.transforms else "none"
        # Without the logarithm, only scaling makes series of different sizes comparable.
        is_normalized = design.scaling in ("window", "both") or (uses_log and transform == "none")
        # A direct network would have to learn each step's response to its covariates separately.
        strategy = (
            "stepwise"
            if has_future_covariates and index % _DIRECT_DESIGN_INTERVAL != _DIRECT_DESIGN_INTERVAL - 1
            else design.strategy
        )
        genes = {
            "strategy": strategy,
            "transform": transform,
            "window": window if strategy == design.strategy else min(window, base_length),
            "normalize": (base_length if design.seasonal_span else max(window, 2 * base_length))
            if is_normalized
            else 0,
            "difference": design.difference,
            "span": season or base_length,
            "seasonal": season if design.seasonal_span else 0,
            "seasonal_span": design.seasonal_span or 1,
            "recency": design.recency,
            "decay": design.decay,
            "skip": design.has_skip or strategy != design.strategy,
        }
        extra_groups = "" if strategy == design.strategy else " seasons profile ewmas"
        yield f"deviations {design.feature_groups}{extra_groups}", {**network_genes, **genes}


def _get_mlp_genes(evaluator: SeriesEvaluator) -> Genes:
    row_count = min(int(evaluator.get_train_lengths(evaluator.test_cutoff).sum()), evaluator.max_train_rows)
    steps = min(
        _STEPS_PER_MINUTE * np.sqrt(evaluator.planned_seconds / 60), _MAX_EPOCHS * row_count / _BATCH_SIZE
    )
    return {
        "depth": 2,
        "units1": 64,
        "units2": 64,
        "scaling": "standard",
        "batch": _BATCH_SIZE,
        "steps": max(_MIN_STEPS, float(steps)),
        "rate": 0.04,
    }
