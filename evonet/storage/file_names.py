"""The names of the files in a run directory, relative to it. They are part of the run format."""

METADATA_FILE = "run.json"
SETTINGS_FILE = "settings.toml"
DATASET_FILE = "data.npz"
JOURNAL_FILE = "journal.jsonl"
PREDICTIONS_FILE = "predictions.bin"
FAILURE_LOG_FILE = "failures.log"
SUMMARY_FILE = "summary.json"
REPORT_ARRAYS_FILE = "evidence.npz"
REPORT_FILE = "report.html"
BEST_MODEL_FILE = "best.evonet"
ENSEMBLE_MODEL_FILE = "ensemble.evonet"
HOLDOUT_MODEL_FILE = "tested.evonet"  # the best network, fitted without the test rows
PARETO_MODEL_PATTERN = "networks/front-*.evonet"

# Any other model file in the directory belongs to the user, and is never replaced or deleted.
MODEL_FILE_PATTERNS = (BEST_MODEL_FILE, ENSEMBLE_MODEL_FILE, HOLDOUT_MODEL_FILE, PARETO_MODEL_PATTERN)


def get_pareto_model_file(rank: int) -> str:
    """Return the file name of the Pareto front's network number `rank`, counted from 1."""
    return PARETO_MODEL_PATTERN.replace("*", f"{rank:02}")
