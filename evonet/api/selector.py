"""`evonet select` as a scikit-learn transformer."""

from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.feature_selection import SelectorMixin
from sklearn.utils.validation import check_is_fitted, column_or_1d

from evonet.api.base import Estimator, get_target_names, require_target
from evonet.api.parameters import add_parameters
from evonet.arrays import Bools
from evonet.config.select import SelectSettings


@add_parameters(SelectSettings, omit=("cost", "prior", "accept", "reject", "coverage"))
class EvoNetSelector(SelectorMixin, Estimator):  # type: ignore[misc]
    """Selects the columns that predict y. `fit` sets `support_`, `summary_` and `trials_`."""

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Run the selection. Unless `task` is set, it is inferred from `y` as in the command."""
        require_target(self, y)
        frame = self._validate_inputs(X, reset=True)
        targets = {get_target_names(y)[0]: column_or_1d(y, warn=True)}
        result = self._execute_run("select", frame, targets, sample_weight, groups)
        self.support_: Bools = np.isin(self._input_names, result.summary.best.inputs)
        return self

    def transform(self, X: Any) -> Any:
        """Return the selected columns. A DataFrame stays one, so that its columns keep their dtypes."""
        frame = self._validate_inputs(X)
        return X.loc[:, self.support_] if isinstance(X, pd.DataFrame) else frame.to_numpy()[:, self.support_]

    def _get_support_mask(self) -> Bools:
        check_is_fitted(self)
        return self.support_
