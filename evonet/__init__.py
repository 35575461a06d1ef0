"""Evolve one small, accurate neural network from a table or a time series.

The public names are imported on first use, so that the command starts quickly.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from evonet.errors import EvonetError, InputError

if TYPE_CHECKING:
    from evonet.api.comparison import compare
    from evonet.api.diagnostics import EvonetWarning
    from evonet.api.estimators import EvoNetClassifier, EvoNetRegressor
    from evonet.api.memories import HammingMemory, HopfieldMemory
    from evonet.api.predictor import Predictor, load
    from evonet.api.reducer import EvoNetReducer
    from evonet.api.runs import trials
    from evonet.api.selector import EvoNetSelector

_LAZY_MODULES = {
    "EvoNetClassifier": "evonet.api.estimators",
    "EvoNetReducer": "evonet.api.reducer",
    "EvoNetRegressor": "evonet.api.estimators",
    "EvoNetSelector": "evonet.api.selector",
    "EvonetWarning": "evonet.api.diagnostics",
    "HammingMemory": "evonet.api.memories",
    "HopfieldMemory": "evonet.api.memories",
    "Predictor": "evonet.api.predictor",
    "compare": "evonet.api.comparison",
    "load": "evonet.api.predictor",
    "trials": "evonet.api.runs",
}
__all__ = [
    "EvoNetClassifier",
    "EvoNetReducer",
    "EvoNetRegressor",
    "EvoNetSelector",
    "EvonetError",
    "EvonetWarning",
    "HammingMemory",
    "HopfieldMemory",
    "InputError",
    "Predictor",
    "compare",
    "load",
    "trials",
]


def __getattr__(name: str) -> Any:
    if name in _LAZY_MODULES:
        return getattr(import_module(_LAZY_MODULES[name]), name)
    if name == "__version__":
        return import_module("importlib.metadata").version("evonet-search")
    raise AttributeError(f"module 'evonet' has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
