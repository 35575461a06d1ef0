"""Exports trials as an Optuna journal file, which optuna-dashboard opens."""

from collections.abc import Sequence
from datetime import datetime, timedelta
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import optuna
from optuna.distributions import BaseDistribution, CategoricalDistribution, FloatDistribution, IntDistribution
from optuna.storages.journal import JournalFileBackend, JournalStorage
from optuna.trial import TrialState

from evonet.fitness.trial import TrialResult
from evonet.search.tpe import silence_optuna

STUDY_NAME = "evonet"
_STATES = {"complete": TrialState.COMPLETE, "stopped": TrialState.PRUNED, "failed": TrialState.FAIL}


def export_optuna_journal(
    results: Sequence[TrialResult], input_names: Sequence[str], start_time: datetime
) -> bytes:
    """Return a study whose objective is the validation loss. Genomes' inputs index `input_names`."""
    all_params = [
        {"family": result.genome.family, "n_inputs": len(result.genome.inputs), **result.genome.values}
        for result in results
    ]
    distributions = {
        name: _infer_distribution([params[name] for params in all_params if name in params])
        for name in set().union(*all_params)
    }
    with TemporaryDirectory() as directory, silence_optuna():
        path = Path(directory, "journal.log")
        study = optuna.create_study(
            storage=JournalStorage(JournalFileBackend(str(path))), study_name=STUDY_NAME
        )
        for result, params in zip(results, all_params, strict=True):
            trial = optuna.trial.create_trial(
                state=_STATES[result.status],
                value=result.loss if result.status == "complete" else None,
                params=params,
                distributions={name: distributions[name] for name in params},
                intermediate_values=dict(enumerate(result.losses)),
                user_attrs={
                    "trial": result.number,
                    "network": result.description,
                    "parameters": result.parameters,
                    "fitness": result.fitness,
                    "inputs": [input_names[index] for index in result.genome.inputs],
                    "error": result.error,
                },
            )
            trial.datetime_complete = start_time + timedelta(seconds=result.elapsed)
            trial.datetime_start = trial.datetime_complete - timedelta(seconds=result.seconds)
            study.add_trial(trial)
        return path.read_bytes()


def _infer_distribution(values: list[Any]) -> BaseDistribution:
    """Return the narrowest distribution that contains `values`."""
    types = set(map(type, values))
    if not types <= {int, float}:
        return CategoricalDistribution(sorted(set(values), key=str))
    low = min(values)
    high = max(values)
    return (IntDistribution if types == {int} else FloatDistribution)(low, high, log=high > 10 * low > 0)
