"""Read-only access to a run directory. Each file is loaded on first use."""

from functools import cached_property
from pathlib import Path
from typing import Any

from evonet.arrays import Floats
from evonet.data.dataset import Dataset
from evonet.fitness.trial import TrialResult
from evonet.model.file import load_model
from evonet.model.model import Model
from evonet.storage.journal import read_trial_results
from evonet.storage.run_directory import RunDirectory
from evonet.storage.summary import RunSummary


class StoredRun:
    def __init__(self, path: Path) -> None:
        self.directory = RunDirectory(path)
        self.metadata = self.directory.load_metadata()
        self.has_summary = self.directory.has_summary
        self.is_forecast = self.metadata.kind in ("forecast", "train-forecast")

    @cached_property
    def summary(self) -> RunSummary:
        return self.directory.load_summary()

    @cached_property
    def dataset(self) -> Dataset:
        return self.directory.load_dataset()

    @cached_property
    def report_arrays(self) -> dict[str, Floats]:
        return self.directory.load_report_arrays()

    @cached_property
    def trial_results(self) -> list[TrialResult]:
        return read_trial_results(self.directory.path)

    @cached_property
    def options(self) -> dict[str, Any]:
        return self.directory.load_options()

    @cached_property
    def genome_input_names(self) -> list[str]:
        """The names that the input indices of the run's genomes refer to."""
        if self.is_forecast:
            from evonet.fitness.series.setup import get_genome_input_names

            return get_genome_input_names(self.dataset, self.options, self.metadata.kind)
        return self.dataset.schema.input_names

    def load_model(self, file_name: str) -> Model:
        return load_model(self.directory.path / file_name)
