"""The rules for resuming a run: which options may change, what must not, and which result is retained."""

import hashlib
import logging
import math
from collections.abc import Mapping
from pathlib import Path
from statistics import fmean
from typing import Any

import msgspec
import numpy as np

from evonet.cluster.factory import count_usable_cores
from evonet.config.machine import MachineOptions
from evonet.config.options import build_options, format_flag, iter_option_fields
from evonet.config.settings import Settings
from evonet.data.dataset import Dataset
from evonet.data.io.sources import read_table
from evonet.data.serialization import compute_fingerprint
from evonet.errors import InputError
from evonet.storage.file_names import DATASET_FILE, SETTINGS_FILE
from evonet.storage.metadata import RunMetadata
from evonet.storage.run_directory import RunDirectory
from evonet.storage.summary import RunSummary
from evonet.workflows.registry import get_workflow

logger = logging.getLogger(__name__)

BUDGET_OPTIONS = ("time_limit", "trials", "generations")
_MACHINE_OPTIONS = tuple(field.name for field in iter_option_fields(MachineOptions))
_UNHASHED_OPTIONS = BUDGET_OPTIONS + _MACHINE_OPTIONS


def compute_settings_digest(stored_options: Mapping[str, Any]) -> str:
    """Return the SHA-256 digest of the `stored_options` that the trials depend on."""
    hashed_options = {name: value for name, value in stored_options.items() if name not in _UNHASHED_OPTIONS}
    return hashlib.sha256(msgspec.json.encode(hashed_options, order="sorted")).hexdigest()


def compute_source_digest(source_path: str) -> str:
    """Return the SHA-256 digest of the file at `source_path`."""
    with Path(source_path).open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def has_budget_override(overrides: Mapping[str, Any]) -> bool:
    return any(overrides.get(name) is not None for name in BUDGET_OPTIONS)


def build_resume_settings(
    run_directory: RunDirectory, metadata: RunMetadata, overrides: Mapping[str, Any]
) -> Settings:
    """Merge `overrides` into the stored options.

    A new budget replaces every option of the stored one. The cluster is only the one that `overrides` names.
    """
    overrides = {name: value for name, value in overrides.items() if value is not None}
    for name in overrides:
        if name not in _UNHASHED_OPTIONS or name == "window":
            raise InputError(f"{format_flag(name)} is fixed when a run starts. Start a new run to change it.")
    options = run_directory.load_options()
    if compute_settings_digest(options) != metadata.settings_digest:
        raise InputError(
            f"{run_directory.path / SETTINGS_FILE} has changed since the run began, so its trials no longer "
            "apply. Restore it, or start a new run with it as --config."
        )
    if options.pop("cluster", None) != overrides.get("cluster"):
        options.pop("workers", None)
    elif "workers" in options and overrides.get("cluster") in (None, "local"):
        options["workers"] = min(options["workers"], count_usable_cores())
    if has_budget_override(overrides):
        options = {name: value for name, value in options.items() if name not in BUDGET_OPTIONS}
    settings: Settings = build_options(get_workflow(metadata.kind).settings_type, options | overrides)
    summary = load_finished_summary(run_directory)
    if summary and (settings.max_trials or math.inf) < summary.trials:
        raise InputError(
            f"{run_directory.path} already has {summary.trials} trials, and --trials counts those too. "
            "Give a larger number."
        )
    return settings


def load_verified_dataset(run_directory: RunDirectory, metadata: RunMetadata, settings: Settings) -> Dataset:
    """Load the run's copy of the dataset. If the source file still exists, it must give the same dataset."""
    dataset = run_directory.load_dataset()
    if compute_fingerprint(dataset) != metadata.fingerprint:
        raise InputError(
            f"{run_directory.path / DATASET_FILE} has changed since the run began. "
            "Restore it, or start a new run."
        )
    source_path = metadata.source_path
    if (
        source_path
        and Path(source_path).is_file()
        and _is_source_modified(source_path, metadata, run_directory)
        and _has_dataset_changed(source_path, metadata, settings, dataset)
    ):
        raise InputError(
            f"{source_path} has changed since the run began. Start a new run for the new data. "
            "To go on with the old data, restore that file or move it away: the run has its own copy."
        )
    return dataset


def _is_source_modified(source_path: str, metadata: RunMetadata, run_directory: RunDirectory) -> bool:
    """Compare the file without parsing it, which needs the parent run and may differ between releases."""
    if metadata.source_digest:
        return compute_source_digest(source_path) != metadata.source_digest
    # Run format 1 has no digest.
    return Path(source_path).stat().st_mtime > (run_directory.path / DATASET_FILE).stat().st_mtime


def _has_dataset_changed(
    source_path: str, metadata: RunMetadata, settings: Settings, stored_dataset: Dataset
) -> bool:
    try:
        dataset = get_workflow(metadata.kind).prepare_dataset(
            read_table(source_path, settings.read), settings
        )
    except InputError as error:
        logger.info("%s no longer gives a dataset: %s", source_path, error)
        return True
    if metadata.initial_version == 1:  # that release typed some inputs differently
        return not np.array_equal(dataset.y, stored_dataset.y, equal_nan=True)
    return compute_fingerprint(dataset) != metadata.fingerprint


def load_finished_summary(run_directory: RunDirectory) -> RunSummary | None:
    """Return the stored summary, or None if there is none or its run was interrupted."""
    summary = run_directory.load_summary() if run_directory.has_summary else None
    return summary if summary and summary.status == "finished" else None


def is_improvement(summary: RunSummary, previous_summary: RunSummary) -> bool:
    """Compare the cross-validated losses of the saved models. Test losses must not influence the choice."""
    losses = _get_cv_losses(summary)
    previous_losses = _get_cv_losses(previous_summary)
    if summary.status == "interrupted":  # its ensemble is its one network, which must beat both models
        return min(losses) < min(previous_losses)
    return fmean(losses) <= fmean(previous_losses)


def _get_cv_losses(summary: RunSummary) -> list[float]:
    models = (summary.best, summary.ensemble)
    return [model.cv_loss for model in models if model and model.cv_loss is not None] or [math.inf]
