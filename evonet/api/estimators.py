"""`evonet search` as scikit-learn estimators."""

from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.metrics import accuracy_score
from sklearn.utils import assert_all_finite
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_array, check_is_fitted, column_or_1d

from evonet.api.base import Estimator, get_target_names, require_target, validate_weights
from evonet.api.parameters import add_parameters
from evonet.api.predictor import Predictor, select_labels
from evonet.arrays import Floats, Ints
from evonet.config.settings import SearchSettings
from evonet.data.diagnostics import format_name_list
from evonet.data.parsing.categories import parse_categories
from evonet.data.parsing.labels import normalize_label
from evonet.errors import InputError
from evonet.storage.file_names import BEST_MODEL_FILE, ENSEMBLE_MODEL_FILE


class _SearchEstimator(Estimator):
    ensemble: bool

    def _run_search(
        self, frame: pd.DataFrame, targets: dict[str, Any], sample_weight: Any, groups: Any, task: str
    ) -> None:
        result = self._execute_run("search", frame, targets, sample_weight, groups, task=task)
        self.best_ = Predictor(result.models[BEST_MODEL_FILE])
        self.ensemble_ = Predictor(result.models[ENSEMBLE_MODEL_FILE])

    @property
    def model_(self) -> Predictor:
        """The model that predicts: `best_`, or `ensemble_` if the parameter `ensemble` is set."""
        check_is_fitted(self)
        return self.ensemble_ if self.ensemble else self.best_

    def save(self, path: str | Path, overwrite: bool = False) -> None:
        """Write `model_` as a `.evonet` file, which `evonet.load` and the commands open."""
        self.model_.save(path, overwrite)


@add_parameters(SearchSettings, omit=("task", "coverage", "quantile", "exposure_column"), ensemble=False)
class EvoNetClassifier(ClassifierMixin, _SearchEstimator):  # type: ignore[misc]
    """Searches for one small network that predicts classes. With `ensemble=True` the ensemble predicts.

    X may hold numbers, categories, dates and missing values. `fit` sets `model_`, `best_`,
    `ensemble_`, `summary_`, `trials_` and `classes_`.
    """

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Run the search. Rows that share a value of `groups` stay on one side of every split."""
        require_target(self, y)
        frame = self._validate_inputs(X, reset=True)
        self.classes_, class_indices = np.unique(_validate_labels(y), return_inverse=True)
        weights = validate_weights(sample_weight, len(class_indices))
        label_strings = _format_labels(self.classes_, class_indices)
        if np.count_nonzero(np.bincount(class_indices, weights)) < 2:
            raise InputError("The rows with a positive weight have only one class. Give at least two.")
        targets = {get_target_names(y)[0]: np.array(label_strings, object)[class_indices]}
        self._run_search(frame, targets, weights, groups, "classification")
        # The model has its own class order, and lacks a class whose rows all had weight 0.
        self._class_indices = [label_strings.index(label) for label in self.best_.model.schema.classes]
        return self

    def predict_proba(self, X: Any) -> Floats:
        """Return probabilities [rows, classes], in the order of `classes_`."""
        frame = self._validate_inputs(X)
        probabilities = np.zeros((len(frame), len(self.classes_)))
        probabilities[:, self._class_indices] = self.model_.predict_proba(frame)
        return probabilities

    def predict(self, X: Any) -> NDArray[Any]:
        """Return labels [rows] that minimize `cost`, with None where `accept` or `reject` abstain."""
        frame = self._validate_inputs(X)
        probabilities = self.model_.predict_proba(frame)
        return select_labels(probabilities, self.model_.model.decision, self.classes_[self._class_indices])

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return the accuracy. As in `evonet evaluate`, `accept` and `reject` do not apply."""
        frame = self._validate_inputs(X)
        indices = self.model_.model.decision.select_best_class(self.model_.predict_proba(frame))
        return float(
            accuracy_score(y, self.classes_[self._class_indices][indices], sample_weight=sample_weight)
        )


@add_parameters(
    SearchSettings, omit=("task", "cost", "prior", "accept", "reject", "positive_class"), ensemble=False
)
class EvoNetRegressor(RegressorMixin, _SearchEstimator):  # type: ignore[misc]
    """Searches for one small network that predicts numbers. With `ensemble=True` the ensemble predicts.

    X may hold numbers, categories, dates and missing values, and y several columns. `fit` sets
    `model_`, `best_`, `ensemble_`, `summary_` and `trials_`.
    """

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Run the search. Rows that share a value of `groups` stay on one side of every split."""
        require_target(self, y)
        frame = self._validate_inputs(X, reset=True)
        values = check_array(y, dtype=np.float64, ensure_2d=False, input_name="y")
        self._target_shape = values.shape[1:]
        columns = values.reshape(len(values), -1).T
        targets = dict(zip(get_target_names(y, len(columns)), columns, strict=True))
        self._run_search(frame, targets, sample_weight, groups, "regression")
        return self

    def predict(self, X: Any) -> Floats:
        """Return predictions [rows] or [rows, targets], like the `y` given to `fit`."""
        frame = self._validate_inputs(X)
        return self.model_.predict(frame).reshape(len(frame), *self._target_shape)

    def predict_interval(self, X: Any) -> tuple[Floats, Floats]:
        """Return the lower and upper bounds of intervals that hold the fraction `coverage` of unseen rows."""
        frame = self._validate_inputs(X)
        lower, upper = self.model_.predict_interval(frame)
        return lower.reshape(len(frame), *self._target_shape), upper.reshape(len(frame), *self._target_shape)


def _validate_labels(y: Any) -> NDArray[Any]:
    labels: NDArray[Any] = column_or_1d(y, warn=True)
    if pd.isna(labels).any():
        raise InputError("Input y contains NaN. Drop the rows that have no class.")
    assert_all_finite(labels, input_name="y")
    if labels.dtype == object:  # it may hold numbers or booleans
        labels = pd.Series(labels).infer_objects().to_numpy()
    check_classification_targets(labels)
    return labels


def _format_labels(classes: NDArray[Any], class_indices: Ints) -> list[str]:
    """Return `classes` as strings, and reject those that the table reader would drop or merge."""
    strings = [str(label).strip() for label in classes]
    levels = parse_categories("y", pa.array(strings, pa.string()).take(class_indices)).column.levels
    keys = [normalize_label(string) for string in strings]
    merged_keys = {
        key
        for key, string in zip(keys, strings, strict=True)
        if string not in levels or strings.count(string) > 1
    }
    ambiguous = [
        str(label)
        for label, key in zip(classes, keys, strict=True)
        if not key or (key in merged_keys and keys.count(key) > 1)
    ]
    if ambiguous:
        raise InputError(
            f"The classes {format_name_list(ambiguous)} are empty or differ only in case or spacing. "
            "Rename or merge them."
        )
    return strings
