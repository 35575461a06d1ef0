"""The MLP configurations that a search starts from.

They complement each other in an ensemble: sharp and smooth, long-trained and regularized. Muon fits the
training rows in fewer steps than AdamW, which pays with many rows and little noise, and otherwise overfits.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

from evonet.nets.families.base import Genes
from evonet.nets.training.data import DataShape


class _Config(NamedTuple):
    """The fields after the first two are genes. `steps` grows with the square root of the row count."""

    hidden_sizes: tuple[int, ...]
    activation: str
    optimiser: str
    steps: int
    rate: float
    decay: float
    dropout: float
    curves: int = 0
    knots: int = 0
    pliancy: float = 0.0


_LARGE_TABLE_ROWS = 10_000
_MIN_MUON_ROWS = 1000
_SMALL_REFERENCE_ROWS = 2000
_SMALL_TABLE_CONFIGS = (
    _Config((64, 64, 64), "silu", "adamw", 300, 0.15, 0.01, 0.0, 2, 48, 1.0),
    _Config((32, 32), "silu", "adamw", 1200, 0.07, 0.05, 0.0),
    _Config((32, 32), "silu", "muon", 1000, 0.1, 0.01, 0.0, 4, 48, 1.0),
    _Config((48, 48), "silu", "adamw", 300, 0.15, 0.1, 0.2, 4, 6, 0.1),
    _Config((64, 64, 64), "silu", "adamw", 1200, 0.15, 0.01, 0.03),
    _Config((48, 48), "silu", "adamw", 1200, 0.15, 0.02, 0.0, 2, 48, 0.3),
    _Config((64, 64, 64), "sine", "adamw", 600, 0.02, 0.01, 0.2),
    _Config((32, 32, 32), "silu", "muon", 500, 0.07, 0.05, 0.2, 2, 6, 0.1),
    _Config((6,), "tanh", "adamw", 600, 0.07, 0.02, 0.0),
    _Config((64, 64, 64), "silu", "adamw", 4800, 0.1, 0.003, 0.1, 4, 48, 0.1),
)
_LARGE_REFERENCE_ROWS = 30_000
_MAX_LARGE_REGRESSION_DROPOUT = 0.03  # its noise would dominate the error of a precise target
_LARGE_TABLE_CONFIGS = (
    _Config((48, 48, 48), "silu", "muon", 600, 0.25, 0.02, 0.03, 3, 64, 1.0),
    _Config((32, 32), "silu", "adamw", 400, 0.1, 0.1, 0.1, 2, 12, 0.1),
    _Config((96, 32), "relu", "muon", 1100, 0.25, 0.02, 0.1, 2, 96, 1.0),
    _Config((48, 48, 48), "silu", "muon", 2200, 0.35, 0.01, 0.03, 4, 96, 0.3),
    _Config((6,), "tanh", "adamw", 800, 0.07, 0.02, 0.0),
    _Config((64, 64, 64), "silu", "muon", 1100, 0.25, 0.02, 0.1),
    _Config((16, 16), "silu", "muon", 2200, 0.15, 0.02, 0.0, 2, 24, 0.3),
    _Config((128, 64, 32), "relu", "muon", 3200, 0.35, 0.02, 0.1, 4, 96, 1.0),
)
# Interactions between identifiers emerge only after many epochs, and weight decay suppresses them.
_EMBEDDING_CONFIG = _Config((32,), "silu", "muon", 4500, 0.04, 0.003, 0.0)
_EMBEDDING_CONFIG_INDEX = 3
_EMBEDDING_SIZE = 8


def get_initial_configs(shape: DataShape) -> Sequence[Genes]:
    configs = _LARGE_TABLE_CONFIGS if shape.row_count >= _LARGE_TABLE_ROWS else _SMALL_TABLE_CONFIGS
    genomes = [_build_genes(config, shape) for config in configs]
    if shape.entity_count >= 2 and shape.row_count >= _LARGE_TABLE_ROWS:
        size = _EMBEDDING_SIZE if shape.entity_count <= 4 else _EMBEDDING_SIZE // 2
        genomes.insert(_EMBEDDING_CONFIG_INDEX, _build_genes(_EMBEDDING_CONFIG, shape) | {"embedding": size})
    return genomes


def _build_genes(config: _Config, shape: DataShape) -> dict[str, Any]:
    genes = config._asdict()
    row_count = shape.row_count
    if row_count >= _LARGE_TABLE_ROWS:
        genes["batch"] = 256
        if not shape.is_classification:
            genes["dropout"] = min(config.dropout, _MAX_LARGE_REGRESSION_DROPOUT)
        genes["steps"] *= (row_count / _LARGE_REFERENCE_ROWS) ** 0.5
    else:
        genes["batch"] = 32 if row_count < 1000 else 64 if row_count < 4000 else 128
        genes["steps"] *= (row_count / _SMALL_REFERENCE_ROWS) ** 0.5
        if config.optimiser == "muon" and row_count >= _MIN_MUON_ROWS:
            genes["batch"] *= 2
    if config.optimiser == "muon" and (shape.is_monotonic or row_count < _MIN_MUON_ROWS):
        genes |= {"optimiser": "adamw", "steps": 2 * genes["steps"], "rate": config.rate / 1.5}
    genes["depth"] = len(config.hidden_sizes)
    for layer, size in enumerate(config.hidden_sizes, 1):
        genes |= {f"units{layer}": size, f"activation{layer}": config.activation}
    return genes
