"""The base class of the estimators: input validation, and a run on X and y."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.base import BaseEstimator
from sklearn.utils.validation import (
    check_array,
    check_consistent_length,
    check_is_fitted,
    column_or_1d,
    validate_data,
)

from evonet.api.diagnostics import emit_warnings
from evonet.api.rows import get_positional_names
from evonet.config.options import build_options
from evonet.config.settings import Settings
from evonet.data.dataset import Dataset, Split
from evonet.data.limits import MIN_ROWS
from evonet.data.table import Table, normalize_column_names
from evonet.engine.callbacks import RunCallback
from evonet.errors import InputError
from evonet.report.trials import build_trial_frame
from evonet.storage.result import RunResult
from evonet.storage.run_directory import RunDirectory, claim_run_directory


class Estimator(BaseEstimator):  # type: ignore[misc]
    _settings_type: ClassVar[type[Settings]]
    _option_names: ClassVar[tuple[str, ...]]
    random_state: Any
    out: str | Path | None

    def __init__(self, **parameters: Any) -> None:
        """`add_parameters` replaces this constructor."""

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.input_tags.string = True
        tags.target_tags.required = True
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "summary_")

    def _validate_inputs(self, X: Any, reset: bool = False) -> pd.DataFrame:
        """Return `X` as a DataFrame with the model's column names. `fit` passes `reset=True`."""
        if reset:
            self.__dict__.pop("summary_", None)
        else:
            check_is_fitted(self)
        if not isinstance(X, pd.DataFrame) and hasattr(X, "to_pandas"):
            X = X.to_pandas()
        if isinstance(X, pd.DataFrame):
            validate_data(self, X, reset=reset, skip_check_array=True)
        else:
            if isinstance(X, list) and np.asarray(X).dtype.kind == "U":
                X = np.array(X, object)  # or NumPy would convert the numbers in a mixed list to strings
            min_row_count = MIN_ROWS if reset else 1
            X = pd.DataFrame(
                validate_data(
                    self,
                    X,
                    reset=reset,
                    dtype=None,
                    ensure_all_finite=False,
                    ensure_min_samples=min_row_count,
                )
            )
        if reset:
            names = getattr(self, "feature_names_in_", get_positional_names(X.shape[1]))
            self._input_names = normalize_column_names(names, "X")[0]
        frame: pd.DataFrame = X
        if frame.columns.tolist() == self._input_names:
            return frame
        return frame.set_axis(self._input_names, axis=1)

    def _execute_run(
        self,
        kind: str,
        frame: pd.DataFrame,
        targets: Mapping[str, Any],
        sample_weight: Any,
        groups: Any,
        **fixed_options: Any,
    ) -> RunResult:
        """Execute a run of `kind` on `frame` and the columns `targets`, and set `summary_` and `trials_`."""
        from evonet.workflows.runner import start_run  # imports Numba, which prediction does not need

        extra_columns: dict[str, Any] = {}

        def add_column(name: str, values: Any) -> str:
            check_consistent_length(frame, values)
            unique_name = normalize_column_names([*self._input_names, *extra_columns, name], "X")[0][-1]
            extra_columns[unique_name] = values
            return unique_name

        options = {name: getattr(self, name) for name in self._option_names} | fixed_options
        if options.get("positive_class") is not None:  # a label of y, which need not be a string
            options["positive_class"] = str(options["positive_class"])
        options["seed"] = _get_seed(self.random_state)
        options["target"] = [add_column(name, values) for name, values in targets.items()]
        if sample_weight is not None:
            options["weight_column"] = add_column(
                "sample_weight", validate_weights(sample_weight, len(frame))
            )
        if groups is not None:
            options["group_column"] = add_column("groups", column_or_1d(groups))
        settings = self._build_settings(options, frame)
        table = Table.from_frame(
            pd.concat([frame.reset_index(drop=True), pd.DataFrame(extra_columns)], axis=1)
        )
        table = replace(table, options=settings.read)
        recorder = _InputNameRecorder()
        run_directory = claim_run_directory(Path(self.out)) if self.out else None
        try:
            result = start_run(kind, table, settings, run_directory, recorder)
        finally:
            if run_directory:
                RunDirectory(run_directory).remove_if_empty()
        if run_directory:
            from evonet.report.page import write_report

            write_report(run_directory)
        if result.summary.status == "interrupted":  # or Ctrl-C would only skip to a grid search's next fit
            raise KeyboardInterrupt
        emit_warnings(result.summary.notes)
        self.run_directory_ = run_directory
        self.summary_ = result.summary
        self.trials_ = build_trial_frame(result.trial_results, recorder.input_names)
        return result

    def _build_settings(self, options: dict[str, Any], frame: pd.DataFrame) -> Settings:
        """Build the settings, with the numeric `category` columns of `frame` declared categorical."""
        table_options = build_options(self._settings_type, options).table
        declared_names = {
            *table_options.numeric,
            *table_options.date,
            *table_options.text,
            *table_options.ignore,
        }
        coded_names = [
            name
            for name, dtype in frame.dtypes.items()
            if _is_numeric_categorical(dtype) and name not in declared_names
        ]
        categorical_names = [*table_options.categorical, *coded_names]
        return build_options(self._settings_type, options | {"categorical": categorical_names})


class _InputNameRecorder(RunCallback):
    """Records the input names that the genomes' indices refer to."""

    def on_dataset_ready(self, dataset: Dataset, split: Split) -> None:
        self.input_names = dataset.schema.input_names


def get_target_names(y: Any, target_count: int = 1) -> list[str]:
    names = getattr(y, "columns", [getattr(y, "name", None)])
    if len(names) == target_count and all(isinstance(name, str) for name in names):
        return list(names)
    return ["target"] if target_count == 1 else [f"target{index}" for index in range(target_count)]


def require_target(estimator: Estimator, y: Any) -> None:
    if y is None:
        raise InputError(f"{type(estimator).__name__} requires y to be passed, but the target y is None.")


def validate_weights(sample_weight: Any, row_count: int) -> NDArray[Any] | None:
    if sample_weight is None:
        return None
    weights: NDArray[Any] = check_array(
        sample_weight, ensure_2d=False, ensure_non_negative=True, input_name="sample_weight"
    )
    if weights.shape != (row_count,) or not weights.any():
        raise InputError("sample_weight needs one weight for each row, and they cannot all be zero.")
    return weights


def _is_numeric_categorical(dtype: Any) -> bool:
    return isinstance(dtype, pd.CategoricalDtype) and pd.api.types.is_numeric_dtype(dtype.categories)


def _get_seed(random_state: Any) -> Any:
    """Draw a seed from a generator. None selects the default seed, leaving the global state untouched."""
    if isinstance(random_state, np.random.RandomState | np.random.Generator):
        return int.from_bytes(random_state.bytes(4))
    return random_state
