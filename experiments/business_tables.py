"""evonet against LightGBM and CatBoost on tables with identifiers, text and timestamps.

python experiments/business_tables.py DATA/large --limits 15 60 [--only TABLE ...] [--peers]
python experiments/business_tables.py --generated 100000 --limits 15

Losses are ratios to each table's best peer: those run here, and those in DATA/large_peers.csv if it exists.
--race also finds the shortest time limit at which the best network reaches CatBoost's loss.
"""

import argparse
import math
import pickle
import tempfile
import time
from pathlib import Path

import pandas as pd
from common import geometric_mean, load_cases
from generated_tables import write_generated_cases

import evonet
from evonet.cluster.factory import count_usable_cores
from evonet.config.options import build_options
from evonet.config.settings import SearchSettings
from evonet.engine.callbacks import RunCallback
from evonet.workflows.runner import start_run

RACE_FRACTIONS = (0.125, 0.25, 0.5, 1.0)  # of CatBoost's time
EARLY_STOPPING_ROUNDS = 100


def read_frames(case):
    dtype = {case.target: str if case.task == "classification" else float}
    return (pd.read_csv(path, dtype=dtype) for path in (case.train, case.test))


def time_call(function):
    """Return the result of `function` and the shortest duration of two calls."""
    durations = []
    for _ in range(2):
        start_time = time.perf_counter()
        result = function()
        durations.append(time.perf_counter() - start_time)
    return result, min(durations)


def build_prediction_frame(case, predictions, classes):
    if case.task == "regression":
        return pd.DataFrame({"prediction": predictions})
    return pd.DataFrame(predictions, columns=[f"probability_{label}" for label in classes])


def measure_evonet(case, label, **options):
    """Yield a row for the best network and for the ensemble. Prediction starts from a DataFrame."""
    _, test = read_frames(case)
    settings = build_options(SearchSettings, {"target": case.target, "task": case.task, **options})
    with tempfile.TemporaryDirectory() as directory:
        run_directory = Path(directory, "run")
        summary = start_run("search", str(case.train), settings, run_directory, RunCallback()).summary
        for kind in ("best", "ensemble"):
            path = run_directory / f"{kind}.evonet"
            model = evonet.load(path)
            predict = model.predict if case.task == "regression" else model.predict_proba
            predictions, seconds = time_call(lambda predict=predict: predict(test))
            classes = [] if case.task == "regression" else model.classes_
            yield {
                "name": case.name,
                "model": f"{kind} {label}",
                "loss": case.score(build_prediction_frame(case, predictions, classes))[0],
                "fit_s": summary.seconds,
                "trials": summary.trials,
                "kB": path.stat().st_size / 1000,
                "rows_per_s": len(test) / seconds,
            }


def prepare_peer_features(train, test):
    """Expand dates into a number, the hour, weekday and day of the year. Make other strings categories."""
    frame = pd.concat([train, test], ignore_index=True)
    for name in frame.select_dtypes(exclude="number"):
        dates = pd.to_datetime(frame[name], format="ISO8601", errors="coerce")
        if dates.notna().mean() > 0.99:
            frame[name] = (dates - pd.Timestamp(0)).dt.total_seconds()
            for part in ("hour", "day_of_week", "day_of_year"):
                frame[f"{name}_{part}"] = getattr(dates.dt, part)
        else:
            frame[name] = frame[name].fillna("").astype("category")
    return frame[: len(train)], frame[len(train) :]


def fit_lightgbm(x, y, validation, is_classification):
    import lightgbm

    model_type = lightgbm.LGBMClassifier if is_classification else lightgbm.LGBMRegressor
    model = model_type(n_estimators=10_000, learning_rate=0.05, verbose=-1, n_jobs=count_usable_cores())
    callbacks = [lightgbm.early_stopping(EARLY_STOPPING_ROUNDS, verbose=False)]
    return model.fit(x, y, eval_set=[validation], callbacks=callbacks)


def fit_catboost(x, y, validation, is_classification):
    import catboost

    model_type = catboost.CatBoostClassifier if is_classification else catboost.CatBoostRegressor
    model = model_type(1000, 0.1, verbose=False, allow_writing_files=False, thread_count=count_usable_cores())
    categories = list(x.select_dtypes("category"))
    return model.fit(
        x, y, cat_features=categories, eval_set=validation, early_stopping_rounds=EARLY_STOPPING_ROUNDS
    )


PEERS = {"lightgbm": fit_lightgbm, "catboost": fit_catboost}


def measure_peer(case, name):
    """The peer's time excludes reading the file, which evonet's includes."""
    train, test = read_frames(case)
    train = train.sample(frac=1, random_state=0)
    y = train.pop(case.target)
    x, x_test = prepare_peer_features(train, test.drop(columns=case.target))
    count = len(x) * 7 // 8
    is_classification = case.task == "classification"
    start_time = time.perf_counter()
    model = PEERS[name](x[:count], y.iloc[:count], (x[count:], y.iloc[count:]), is_classification)
    fit_seconds = time.perf_counter() - start_time
    predictions, seconds = time_call(
        lambda: (model.predict_proba if is_classification else model.predict)(x_test)
    )
    return {
        "name": case.name,
        "model": name,
        "loss": case.score(
            build_prediction_frame(case, predictions, model.classes_ if is_classification else [])
        )[0],
        "fit_s": fit_seconds,
        "kB": len(pickle.dumps(model)) / 1000,
        "rows_per_s": len(test) / seconds,
    }


def race_catboost(case, catboost_row):
    """Return the smallest fraction of CatBoost's time in which the best network has at most its loss."""
    for fraction in RACE_FRACTIONS:
        best, _ = measure_evonet(case, "", time_limit=fraction * catboost_row["fit_s"])
        if best["loss"] <= catboost_row["loss"]:
            return best["fit_s"] / catboost_row["fit_s"]
    return math.inf


def print_summary(table, recorded_losses):
    peer_losses = pd.concat([table[table.model.isin(PEERS)].set_index("name").loss, recorded_losses])
    # Without a peer, the reference is the best of these runs.
    references = peer_losses.groupby("name").min().combine_first(table.groupby("name").loss.min())
    table = table.assign(ratio=table.loss / table.name.map(references))
    ratios = table.pivot_table("ratio", "name", "model", geometric_mean)
    print(f"\nLoss over the best peer's\n{ratios.round(3).to_string()}\n")
    summary = pd.DataFrame(
        {
            "geometric mean": ratios.apply(lambda column: geometric_mean(column.dropna())),
            "median": ratios.median(),
            "worst": ratios.max(),
        }
    )
    medians = table.groupby("model")[["fit_s", "trials", "kB", "rows_per_s"]].median().add_prefix("median ")
    print(summary.join(medians).round(3).to_string())
    speeds = table.pivot_table("rows_per_s", "name", "model")
    if "catboost" in speeds:
        speedups = speeds.div(speeds.catboost, axis=0).agg(["median", "min"])
        print(f"\nRows predicted a second over CatBoost's\n{speedups.round(2).to_string()}")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("directory", type=Path, nargs="?")
    parser.add_argument(
        "--generated", type=int, metavar="ROWS", help="add generated tables of this many rows"
    )
    parser.add_argument("--only", nargs="+", metavar="TABLE")
    parser.add_argument("--limits", type=float, nargs="*", default=[15])
    parser.add_argument("--seeds", type=int, nargs="+", default=[0])
    parser.add_argument("--searcher", default="ga")
    parser.add_argument(
        "--peers", nargs="*", choices=PEERS, default=list(PEERS), help="no names: run no peer"
    )
    parser.add_argument("--race", action="store_true")
    arguments = parser.parse_args()
    rows = []
    time_fractions = {}
    with tempfile.TemporaryDirectory() as directory:
        cases = load_cases(arguments.directory) if arguments.directory else []
        if arguments.generated:
            cases += write_generated_cases(Path(directory), arguments.generated)
        for case in [case for case in cases if not arguments.only or case.name in arguments.only]:
            peer_rows = {name: measure_peer(case, name) for name in arguments.peers}
            case_rows = list(peer_rows.values())
            for limit in arguments.limits:
                for seed in arguments.seeds:
                    case_rows += measure_evonet(
                        case, f"{limit:g} s", time_limit=limit, seed=seed, searcher=arguments.searcher
                    )
            if arguments.race and "catboost" in peer_rows:
                time_fractions[case.name] = race_catboost(case, peer_rows["catboost"])
            print(pd.DataFrame(case_rows).round(4).to_string(header=not rows, index=False), flush=True)
            rows += case_rows
    recorded_losses = pd.Series(index=pd.Index([], name="name"), dtype=float)
    if arguments.directory and (path := Path(f"{arguments.directory}_peers.csv")).exists():
        recorded_losses = pd.read_csv(path, index_col="name").loss
    print_summary(
        pd.DataFrame(rows).reindex(columns=["name", "model", "loss", "fit_s", "trials", "kB", "rows_per_s"]),
        recorded_losses,
    )
    if time_fractions:
        fractions = pd.Series(time_fractions)
        print(f"\nFraction of CatBoost's time to reach its loss\n{fractions.round(2).to_string()}")
        print(f"median {fractions.median():.2f}, worst {fractions.max():.2f}")


if __name__ == "__main__":
    main()
