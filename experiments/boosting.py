"""LightGBM as the peer under a given objective or constraints."""

import numpy as np
import pandas as pd

VALIDATION_FRACTION = 0.2


def read_frames(case):
    """Return the training inputs and target, then the test ones, with strings as shared categories."""
    train = pd.read_csv(case.train)
    frame = pd.concat([train, pd.read_csv(case.test)], ignore_index=True)
    y = frame.pop(case.target)
    frame = frame.astype(dict.fromkeys(frame.select_dtypes(exclude="number"), "category"))
    return frame[: len(train)].copy(), y[: len(train)], frame[len(train) :].copy(), y[len(train) :]


def fit_lightgbm(x, y, parameters, weights=None):
    """Choose the tree count by early stopping on a fifth of the rows, and refit on all of them."""
    import lightgbm

    parameters = {"learning_rate": 0.05, "verbose": -1, "seed": 0} | parameters
    dataset = lightgbm.Dataset(x, y, weight=weights, params=parameters, free_raw_data=False)
    is_validation = np.random.default_rng(0).random(len(x)) < VALIDATION_FRACTION
    stopped = lightgbm.train(
        parameters,
        dataset.subset(np.flatnonzero(~is_validation)),
        num_boost_round=5000,
        valid_sets=[dataset.subset(np.flatnonzero(is_validation))],
        callbacks=[lightgbm.early_stopping(50, verbose=False)],
    )
    return lightgbm.train(parameters, dataset, num_boost_round=stopped.best_iteration)
