"""The workflow of each kind of run."""

from typing import Any

from evonet.errors import InputError
from evonet.workflows.workflow import Workflow


def get_workflow(kind: str) -> Workflow[Any]:
    """Return the workflow for the `kind` that `run.json` stores. Only that workflow is imported."""
    match kind:
        case "search":
            from evonet.workflows.search import WORKFLOW as SEARCH_WORKFLOW

            return SEARCH_WORKFLOW
        case "forecast":
            from evonet.workflows.forecast.workflow import WORKFLOW as FORECAST_WORKFLOW

            return FORECAST_WORKFLOW
        case "select":
            from evonet.workflows.select.workflow import WORKFLOW as SELECT_WORKFLOW

            return SELECT_WORKFLOW
        case "train":
            from evonet.workflows.train.workflow import WORKFLOW as TRAIN_WORKFLOW

            return TRAIN_WORKFLOW
        case "train-forecast":
            from evonet.workflows.forecast.train import WORKFLOW as TRAIN_FORECAST_WORKFLOW

            return TRAIN_FORECAST_WORKFLOW
        case "map":
            from evonet.workflows.map.workflow import WORKFLOW as MAP_WORKFLOW

            return MAP_WORKFLOW
        case "reduce":
            from evonet.workflows.reduce.workflow import WORKFLOW as REDUCE_WORKFLOW

            return REDUCE_WORKFLOW
    raise InputError(f"Unknown kind of run {kind!r}. It may come from a newer evonet: upgrade evonet.")
