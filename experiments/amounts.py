"""Compares evonet with scikit-learn's GLM and LightGBM on amounts and counts, by test deviance.

All three get the same objective and the same exposure. Each TABLE is NAME, or NAME:EXPOSURE_COLUMN.
"""

import argparse
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from boosting import fit_lightgbm, read_frames
from common import load_cases, run_evonet
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import TweedieRegressor
from sklearn.metrics import mean_tweedie_deviance
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, SplineTransformer, StandardScaler

POWERS = {"poisson": 1.0, "tweedie": 1.5, "gamma": 2.0}
# LightGBM's defaults overfit rare, heavy-tailed claims.
REGULARIZED = {"num_leaves": 6, "min_data_in_leaf": 500, "cat_smooth": 200, "min_data_per_group": 1000}


def predict_with_glm(train_x, rates, weights, test_x, power, uses_splines):
    numeric = SplineTransformer(n_knots=5) if uses_splines else StandardScaler()
    preprocessor = make_column_transformer(
        (
            OneHotEncoder(handle_unknown="infrequent_if_exist", max_categories=30),
            make_column_selector(dtype_include="category"),
        ),
        remainder=make_pipeline(SimpleImputer(), numeric),
        sparse_threshold=0,
    )
    scale = np.average(rates, weights=weights)
    model = TweedieRegressor(power=power, link="log", alpha=1e-3, solver="newton-cholesky")
    model.fit(preprocessor.fit_transform(train_x), rates / scale, sample_weight=weights)
    return scale * model.predict(preprocessor.transform(test_x))


def compare_on_table(case, exposure_column, arguments):
    """Return the test deviance of each method."""
    power = POWERS[arguments.metric]
    train_x, train_y, test_x, test_y = read_frames(case)
    train_exposure = train_x.pop(exposure_column) if exposure_column else np.ones(len(train_x))
    test_exposure = test_x.pop(exposure_column) if exposure_column else 1.0
    rates = train_y / train_exposure
    weights = train_exposure ** (2 - power)  # with these, the deviance of the rates is that of the amounts
    peers = {
        "constant": lambda: np.full(len(test_x), np.average(rates, weights=weights)),
        "glm": lambda: predict_with_glm(train_x, rates, weights, test_x, power, uses_splines=False),
        "glm with splines": lambda: predict_with_glm(
            train_x, rates, weights, test_x, power, uses_splines=True
        ),
    }
    if not arguments.no_lightgbm:
        parameters = {"objective": arguments.metric, "tweedie_variance_power": POWERS["tweedie"]}
        peers["lightgbm"] = lambda: fit_lightgbm(train_x, rates, parameters, weights).predict(test_x)
        peers["regularized lightgbm"] = lambda: fit_lightgbm(
            train_x, rates, parameters | REGULARIZED, weights
        ).predict(test_x)
    deviances = {}

    def record(name, predictions, seconds):
        deviances[name] = mean_tweedie_deviance(test_y, predictions, power=power)
        print(f"{case.name}, {name}: deviance {deviances[name]:.5g} in {seconds:.1f} s", flush=True)

    for name, predict_rates in peers.items():
        start_time = time.perf_counter()
        record(name, predict_rates() * test_exposure, time.perf_counter() - start_time)
    with tempfile.TemporaryDirectory() as temporary:
        run_directory = Path(temporary) / "run"
        output_path = Path(temporary) / "predictions.csv"
        budget = (
            ("--trials", arguments.trials) if arguments.trials else ("--time-limit", arguments.time_limit)
        )
        options = [
            "--metric",
            arguments.metric,
            *budget,
            "--seed",
            arguments.seed,
            "--workers",
            arguments.workers,
        ]
        if exposure_column:
            options += ["--exposure-column", exposure_column]
        seconds, _ = run_evonet(
            "search", case.train, "--target", case.target, "--out", run_directory, *options
        )
        run_evonet("predict", run_directory, case.test, "--out", output_path)
        record("evonet", pd.read_csv(output_path).prediction, seconds)
    return deviances


def main(argv=None):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("directory", type=Path)
    parser.add_argument("tables", nargs="+", metavar="TABLE")
    parser.add_argument("--metric", choices=POWERS, default="tweedie")
    parser.add_argument("--time-limit", type=float, default=60)
    parser.add_argument("--trials", type=int, help="a trial count to use in place of the time limit")
    parser.add_argument("--workers", type=int, default=2)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--no-lightgbm", action="store_true")
    arguments = parser.parse_args(argv)
    results = []
    for table in arguments.tables:
        name, _, exposure_column = table.partition(":")
        (case,) = load_cases(arguments.directory, [name])
        results.append(compare_on_table(case, exposure_column, arguments))
    deviances = pd.DataFrame(results)
    for peer in deviances.columns.drop("evonet"):
        ratios = deviances.evonet / deviances[peer]
        print(f"evonet over {peer}: median {ratios.median():.4f}, worst {ratios.max():.4f}")


if __name__ == "__main__":
    main()
