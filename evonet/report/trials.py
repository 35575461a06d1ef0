"""A run's trials as a table."""

import math
from collections.abc import Sequence

import msgspec
import pandas as pd

from evonet.fitness.trial import TrialResult
from evonet.genome.crosses import format_cross

_COLUMNS = (
    *("number", "status", "family", "network", "loss", "fitness", "n_inputs", "parameters"),
    *("seconds", "elapsed", "inputs", "error", "crosses"),
)


def build_trial_frame(results: Sequence[TrialResult], input_names: Sequence[str]) -> pd.DataFrame:
    """Return one row per trial, with a column `gene_NAME` for each gene. Genomes index `input_names`."""
    rows = [
        (
            result.number,
            result.status,
            result.genome.family,
            result.description,
            result.loss if result.losses else math.nan,
            math.nan if result.fitness is None else result.fitness,
            len(result.genome.inputs),
            result.parameters,
            result.seconds,
            result.elapsed,
            [input_names[index] for index in result.genome.inputs],
            result.error,
            [format_cross(cross, input_names) for cross in result.genome.crosses],
        )
        for result in results
    ]
    genes = pd.DataFrame([result.genome.values for result in results]).convert_dtypes()
    return pd.DataFrame(rows, columns=_COLUMNS).join(genes.sort_index(axis=1).add_prefix("gene_"))


def format_trial_csv(frame: pd.DataFrame) -> str:
    """Format `frame` as CSV. Lists become JSON, which a spreadsheet never reads as a formula."""
    json_columns = {
        column: [msgspec.json.encode(names).decode() for names in frame[column]]
        for column in ("inputs", "crosses")
    }
    return frame.assign(**json_columns).to_csv(index=False, lineterminator="\n")
