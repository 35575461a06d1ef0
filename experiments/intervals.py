"""Prediction intervals against conformalized quantile regression with LightGBM, on regression tables.

Prints the coverage in each decile of the prediction and the mean interval score (lower is better).
"""

import argparse
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from common import Case, geometric_mean, load_cases, run_evonet

COVERAGE = 0.9
DECILE_RANGE = (0.85, 0.95)
CALIBRATION_FRACTION = 0.2
EARLY_STOPPING_FRACTION = 0.1
DATE_PATTERN = r"\d{4}-\d\d-\d\d"


def predict_with_evonet(case: Case, budget_arguments: list[str]) -> pd.DataFrame:
    with tempfile.TemporaryDirectory() as directory:
        run_path = Path(directory) / "run"
        output_path = Path(directory) / "predictions.csv"
        options = ["--target", case.target, "--task", "regression", *budget_arguments]
        run_evonet("search", case.train, *options, "--out", run_path)
        run_evonet("predict", run_path, case.test, "--intervals", "--out", output_path)
        return pd.read_csv(output_path)


def encode_for_lightgbm(frame: pd.DataFrame) -> pd.DataFrame:
    """Return `frame` with each date as a number and its cycles, and other text as categories."""
    encoded = {}
    for name, values in frame.items():
        if pd.api.types.is_numeric_dtype(values):
            encoded[name] = values
        elif values.dropna().str.match(DATE_PATTERN).all():
            times = pd.to_datetime(values, format="ISO8601").dt
            encoded[name] = times.as_unit("s").astype("int64")
            encoded |= {
                f"{name} {unit}": getattr(times, unit) for unit in ("hour", "day_of_week", "day_of_year")
            }
        else:
            encoded[name] = values.astype("category")
    return pd.DataFrame(dict(enumerate(encoded.values())))


def predict_with_lightgbm(case: Case) -> pd.DataFrame:
    """Return the intervals of Romano et al. (2019): two quantile models and one conformal margin."""
    import lightgbm

    train = pd.read_csv(case.train).sample(frac=1, random_state=0)
    frame = pd.concat([train, pd.read_csv(case.test)], ignore_index=True)
    y = frame.pop(case.target).to_numpy(float)
    x = encode_for_lightgbm(frame)
    boundaries = (len(train) * np.cumsum([CALIBRATION_FRACTION, EARLY_STOPPING_FRACTION])).astype(int)
    calibration, stopping, training, test = np.split(np.arange(len(frame)), [*boundaries, len(train)])
    boosters = [
        lightgbm.train(
            {"objective": "quantile", "alpha": level, "learning_rate": 0.05, "verbose": -1},
            lightgbm.Dataset(x.iloc[training], y[training]),
            num_boost_round=1000,
            valid_sets=[lightgbm.Dataset(x.iloc[stopping], y[stopping])],
            callbacks=[lightgbm.early_stopping(50, verbose=False)],
        )
        for level in ((1 - COVERAGE) / 2, (1 + COVERAGE) / 2)
    ]
    lower, upper = (booster.predict(x.iloc[calibration]) for booster in boosters)
    scores = np.maximum(lower - y[calibration], y[calibration] - upper)
    margin = np.quantile(scores, min(1, COVERAGE * (1 + 1 / len(scores))), method="higher")
    lower, upper = (booster.predict(x.iloc[test]) for booster in boosters)
    floor = 0 if y[: len(train)].min() >= 0 else -np.inf
    return pd.DataFrame({"lower": np.maximum(lower - margin, floor), "upper": upper + margin})


def compute_interval_score(y: pd.Series, intervals: pd.DataFrame) -> float:
    misses = np.maximum(intervals.lower - y, 0) + np.maximum(y - intervals.upper, 0)
    return float(np.mean(intervals.upper - intervals.lower + 2 / (1 - COVERAGE) * misses))


def measure_case(case: Case, y: pd.Series, budget_arguments: list[str], with_peer: bool) -> dict[str, object]:
    intervals = predict_with_evonet(case, budget_arguments)
    is_covered = y.between(intervals.lower, intervals.upper)
    by_decile = is_covered.groupby(
        pd.qcut(intervals.prediction.rank(method="first"), 10), observed=True
    ).mean()
    row = {
        "table": case.name,
        "coverage": is_covered.mean(),
        "lowest decile": by_decile.min(),
        "highest decile": by_decile.max(),
        "deciles in range": by_decile.between(*DECILE_RANGE).sum(),
        "score": compute_interval_score(y, intervals),
    }
    if with_peer:
        peer_score = compute_interval_score(y, predict_with_lightgbm(case))
        row |= {"LightGBM score": peer_score, "ratio": row["score"] / peer_score}
    return row


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("directories", type=Path, nargs="+", help="Each holds manifest.csv and its tables.")
    parser.add_argument("--tables", nargs="*", help="Default: all with enough test rows.")
    parser.add_argument("--time-limit", default="15")
    parser.add_argument("--trials", help="Replaces the time limit.")
    parser.add_argument("--min-test-rows", type=int, default=2000)
    parser.add_argument("--no-peers", action="store_true")
    arguments = parser.parse_args()
    budget_arguments = (
        ["--trials", arguments.trials] if arguments.trials else ["--time-limit", arguments.time_limit]
    )
    rows = []
    for directory in arguments.directories:
        for case in load_cases(directory, arguments.tables):
            y = pd.read_csv(case.test, usecols=[case.target])[case.target]
            if case.task == "regression" and len(y) >= arguments.min_test_rows:
                rows.append(measure_case(case, y, budget_arguments, not arguments.no_peers))
                print(rows[-1], file=sys.stderr, flush=True)
    results = pd.DataFrame(rows)
    print(results.to_string(index=False, float_format="{:.4g}".format))
    if not arguments.no_peers:
        ratios = results.ratio
        print(
            f"Interval score over LightGBM's: geometric mean {geometric_mean(ratios):.3f}, "
            f"median {ratios.median():.3f}, worst {ratios.max():.3f}"
        )


if __name__ == "__main__":
    main()
