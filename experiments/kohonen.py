"""How fast and how accurate Kohonen maps are.

Targets: ten times faster than MiniSom to the same quantisation error, and a labelled map's default
accuracy within eight points of five nearest neighbours.

    python experiments/kohonen.py speed DIRECTORY  # it holds manifest.csv and NAME/{train,test}.csv
    python experiments/kohonen.py accuracy DIRECTORY

For speed, both train the same grid on the same standardised rows, on one core, timed in CPU seconds. MiniSom
gets two tries, and the quicker counts: its defaults, and a wider neighbourhood from principal components.
Each is trained afresh for ever more steps, until it is as close to the rows as evonet's map. Only the last
training is timed. A ratio marked > means that MiniSom had not got there when it was stopped.
"""

import argparse
import time
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.neighbors import KNeighborsClassifier
from threadpoolctl import threadpool_limits

from evonet.config.map import MapSettings
from evonet.config.options import build_options
from evonet.data.io.sources import read_table
from evonet.data.row_encoder import encode_rows
from evonet.engine.callbacks import RunCallback
from evonet.nets.families import kohonen
from evonet.storage.file_names import BEST_MODEL_FILE
from evonet.workflows.runner import start_run

TIMEOUT_RATIO = 40  # MiniSom is stopped once a training takes this many times as long as ours


def standardize(train, test, target):
    """Scale numbers by the training rows, one-hot encode categories, and impute the mean."""
    x = pd.get_dummies(pd.concat([train, test]).drop(columns=target))
    numbers = x.select_dtypes(exclude=bool).columns
    x = x.astype(float)
    train_x = x[numbers][: len(train)]
    x[numbers] = (x[numbers] - train_x.mean()) / train_x.std().replace(0, 1)
    return np.split(np.ascontiguousarray(x.fillna(0)), [len(train)])


def measure_seconds(function):
    start_time = time.process_time()
    result = function()
    return time.process_time() - start_time, result


def train_minisom_to_error(error, x, side, timeout, wide):
    from minisom import MiniSom

    def fit_minisom(steps):
        som = MiniSom(side, side, x.shape[1], sigma=2 if wide else 1, random_seed=0)
        if wide:
            som.pca_weights_init(x)
        som.train(x, steps, random_order=True)
        return kohonen.KohonenMap((side, side), som.get_weights().reshape(side * side, -1).astype(np.float32))

    steps = len(x) // 2
    while True:
        seconds, som = measure_seconds(lambda steps=steps: fit_minisom(steps))
        errors = som.compute_errors(x.astype(np.float32), np.ones(len(x)))
        if errors[0] <= error or seconds > timeout:
            return errors[0] > error, seconds, errors
        steps = int(steps * 1.5)


def measure_speed(name, train, test, target):
    x = standardize(train, test, target)[0]
    side = round((5 * len(x) ** 0.5) ** 0.5)
    ones = np.ones(len(x), np.float32)

    def fit_evonet():
        return kohonen.fit_map(
            x.astype(np.float32), ones, (side, side), kohonen.Schedule(), np.random.default_rng(0)
        )

    seconds, som = min((measure_seconds(fit_evonet) for _ in range(3)), key=lambda pair: pair[0])
    errors = som.compute_errors(x.astype(np.float32), ones)
    timed_out, peer_result, peer_errors = min(
        train_minisom_to_error(errors[0], x, side, TIMEOUT_RATIO * seconds, wide) for wide in (False, True)
    )
    print(
        f"{name:20} {side:2}x{side:<2}  evonet {1000 * seconds:5.1f} ms, "
        f"errors {errors[0]:.3f} {errors[1]:4.0%}   "
        f"MiniSom {1000 * peer_result:6.0f} ms, errors {peer_errors[0]:.3f} {peer_errors[1]:4.0%}   "
        f"{'>' if timed_out else ' '}{peer_result / seconds:.0f}x"
    )
    return peer_result / seconds


def measure_accuracy(directory, train, test, target):
    settings = build_options(MapSettings, {"label": target})
    result = start_run("map", str(directory / "train.csv"), settings, None, RunCallback())
    model = result.models[BEST_MODEL_FILE]
    x = encode_rows(read_table(str(directory / "test.csv"), settings.read), model.schema.inputs)[0]
    accuracy = np.mean(np.array(model.schema.classes)[model.predict(x).argmax(axis=1)] == test[target])
    train_x, test_x = standardize(train, test, target)
    peer_result = KNeighborsClassifier(5).fit(train_x, train[target]).score(test_x, test[target])
    print(
        f"{directory.name:20} {result.summary.best.description:24} {accuracy:.1%}   "
        f"5 neighbours {peer_result:.1%}   {100 * (accuracy - peer_result):+.1f} points"
    )
    return 100 * (peer_result - accuracy)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("measure", choices=("speed", "accuracy"))
    parser.add_argument("directory", type=Path)
    parser.add_argument("--only", nargs="+", metavar="NAME")
    arguments = parser.parse_args()
    measurements = []
    for entry in pd.read_csv(arguments.directory / "manifest.csv").itertuples():
        if entry.task != "classification" or entry.name not in (arguments.only or [entry.name]):
            continue
        directory = arguments.directory / entry.name
        tables = [
            pd.read_csv(directory / name, dtype={entry.target: str}) for name in ("train.csv", "test.csv")
        ]
        with threadpool_limits(1):
            if arguments.measure == "speed":
                measurements.append(measure_speed(entry.name, *tables, entry.target))
            else:
                measurements.append(measure_accuracy(directory, *tables, entry.target))
    if arguments.measure == "speed":
        print(f"Geometric mean {np.exp(np.log(measurements).mean()):.0f}x, least {min(measurements):.0f}x.")
    else:
        print(f"The widest gap is {max(measurements):.1f} points.")


if __name__ == "__main__":
    main()
