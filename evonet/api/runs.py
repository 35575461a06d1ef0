"""Reading a run directory."""

from pathlib import Path

import pandas as pd

from evonet.report.stored_run import StoredRun
from evonet.report.trials import build_trial_frame


def trials(run: str | Path) -> pd.DataFrame:
    """Return the trials of the run directory `run`, one per row. The run may be in progress."""
    stored_run = StoredRun(Path(run))
    return build_trial_frame(stored_run.trial_results, stored_run.genome_input_names)
