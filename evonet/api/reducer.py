"""`evonet reduce` as a scikit-learn transformer."""

from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.base import TransformerMixin
from sklearn.utils.validation import check_is_fitted

from evonet.api.base import Estimator
from evonet.api.parameters import add_parameters
from evonet.api.predictor import Predictor
from evonet.arrays import Floats
from evonet.config.reduce import ReduceSettings
from evonet.model.reduction import get_component_names
from evonet.storage.details import ReduceDetails
from evonet.storage.file_names import BEST_MODEL_FILE


@add_parameters(ReduceSettings, omit=("task", "text", "exposure_column"))
class EvoNetReducer(TransformerMixin, Estimator):  # type: ignore[misc]
    """Compresses columns to components. `fit` sets `model_`, `n_components_`, `summary_` and `trials_`."""

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = False
        return tags

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None, groups: Any = None) -> Self:
        """Search for an auto-associative network of `X`. `y` is ignored."""
        frame = self._validate_inputs(X, reset=True)
        result = self._execute_run("reduce", frame, {}, sample_weight, groups)
        self.model_ = Predictor(result.models[BEST_MODEL_FILE])
        self.n_components_: int = result.summary.get_details(ReduceDetails).component_count
        return self

    def transform(self, X: Any) -> Floats:
        """Return the components [rows, components]."""
        components: Floats = self.predict_frame(X)[self.get_feature_names_out()].to_numpy()
        return components

    def predict_frame(self, X: Any, explain: bool = False) -> pd.DataFrame:
        """Return the columns of `evonet predict`: the components, `reconstruction_error` and `novel`."""
        frame = self._validate_inputs(X)
        return self.model_.predict_frame(frame, explain=explain)

    def score(self, X: Any, y: Any = None) -> float:
        """Return the negated mean reconstruction error, so that higher is better."""
        return -float(self.predict_frame(X)["reconstruction_error"].mean())

    def get_feature_names_out(self, input_features: Any = None) -> NDArray[Any]:
        check_is_fitted(self)
        model = self.model_.model
        assert model.reduction
        return np.array(get_component_names(model.networks[0], model.reduction), object)
