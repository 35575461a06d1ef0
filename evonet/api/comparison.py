"""`evonet compare` in Python."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from evonet.api.diagnostics import emit_warnings
from evonet.api.predictor import Predictor, load
from evonet.api.rows import Rows
from evonet.data.table import Table
from evonet.report.comparison import compare_models

type ModelSource = Predictor | str | Path


def compare(
    models: Sequence[ModelSource] | Mapping[str, ModelSource],
    rows: Rows,
    metric: str | None = None,
    weight_column: str | None = None,
) -> dict[str, Any]:
    """Return what `evonet compare --json` prints. `models` are models or paths, the reference first."""
    if not isinstance(models, Mapping):
        models = {
            f"model {number}" if isinstance(model, Predictor) else str(model): model
            for number, model in enumerate(models, 1)
        }
    loaded = {name: (m if isinstance(m, Predictor) else load(m)).model for name, m in models.items()}
    comparison = compare_models(loaded, [Table.from_frame(rows)], metric, weight_column)
    emit_warnings(comparison.diagnostics)
    return comparison.to_dict()
