"""Times the compiled trainers against scikit-learn's MLP and pyGRNN, on the same work and one core."""

import argparse
import time
import warnings

import numpy as np
from common import generate_friedman
from sklearn.model_selection import cross_val_predict
from sklearn.neural_network import MLPRegressor
from threadpoolctl import threadpool_limits

from evonet.nets.families.parzen import predict_leave_one_out
from evonet.nets.network import apply_layers
from evonet.nets.training.architecture import Architecture
from evonet.nets.training.data import TrainingData
from evonet.nets.training.driver import OPTIMIZERS, train_mlp
from evonet.nets.training.optimizer import OptimizerConfig
from evonet.nets.training.trainable_mlp import TrainableMlp
from evonet.nets.warm_up import compile_kernels

BATCH_SIZE = 64
EPOCHS = 30
GRNN_SIGMA = 0.7


def generate_standardized(row_count, column_count):
    table = generate_friedman(row_count, column_count).to_numpy()
    table = ((table - table.mean(axis=0)) / table.std(axis=0)).astype(np.float32)
    return np.ascontiguousarray(table[:, :-1]), table[:, -1]


def make_training_data(x, y):
    weights = np.ones(len(x), np.float32)
    return TrainingData(x, y[:, None].copy(), weights, np.ones(x.shape[1], bool), is_classification=False)


def compare_timings(title, fit_evonet, fit_peer, y_true, repeat_count):
    """Print the best time and the RMSE of both functions, each of which returns a function that predicts."""
    seconds = {fit_evonet: np.inf, fit_peer: np.inf}
    errors = {}
    for fit in [fit_evonet, fit_peer] * repeat_count:
        start_time = time.perf_counter()
        predict = fit()
        seconds[fit] = min(seconds[fit], time.perf_counter() - start_time)
        errors[fit] = np.sqrt(np.mean((predict().ravel() - y_true) ** 2))
    print(
        f"{title}: {1e3 * seconds[fit_evonet]:.1f} ms against {1e3 * seconds[fit_peer]:.1f} ms, "
        f"{seconds[fit_peer] / seconds[fit_evonet]:.1f} times faster; "
        f"RMSE {errors[fit_evonet]:.3f} against {errors[fit_peer]:.3f}"
    )


def benchmark_mlp(hidden_sizes, row_count, repeat_count):
    x, y = generate_standardized(2 * row_count, 20)

    def fit_evonet():
        rng = np.random.default_rng(0)
        data = make_training_data(x[:row_count], y[:row_count])
        mlp = TrainableMlp(data, Architecture(hidden_sizes, ("relu", "relu")), rng, BATCH_SIZE)
        config = OptimizerConfig(EPOCHS, learning_rate=0.1, weight_decay=0.02, batch_size=BATCH_SIZE)
        train_mlp(mlp, OPTIMIZERS["adamw"], config, rng)
        layers = mlp.build_layers()
        return lambda: apply_layers(layers, x[row_count:])

    def fit_peer():
        model = MLPRegressor(
            hidden_layer_sizes=hidden_sizes,
            batch_size=BATCH_SIZE,
            max_iter=EPOCHS,
            n_iter_no_change=EPOCHS,
            random_state=0,
        )
        model.fit(x[:row_count], y[:row_count])
        return lambda: model.predict(x[row_count:])

    compare_timings(
        f"MLP {hidden_sizes[0]}-{hidden_sizes[1]}", fit_evonet, fit_peer, y[row_count:], repeat_count
    )


def benchmark_grnn(row_count, repeat_count):
    from pyGRNN import GRNN

    x, y = generate_standardized(row_count, 10)

    def fit_evonet():
        return predict_leave_one_out(
            make_training_data(x, y), np.full(10, 1 / (GRNN_SIGMA * np.sqrt(2)))
        ).copy

    def fit_peer():
        return cross_val_predict(GRNN(sigma=GRNN_SIGMA, calibration="None"), x, y, cv=5).copy

    compare_timings("GRNN, leave-one-out against five folds", fit_evonet, fit_peer, y, repeat_count)


def main(argv=None):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--mlp-rows", type=int, default=4096)
    parser.add_argument("--grnn-rows", type=int, default=2000, help="0 skips the comparison with pyGRNN")
    parser.add_argument("--repeats", type=int, default=5)
    arguments = parser.parse_args(argv)
    compile_kernels()
    with threadpool_limits(1), warnings.catch_warnings(action="ignore"):
        benchmark_mlp((32, 32), arguments.mlp_rows, arguments.repeats)
        benchmark_mlp((64, 64), arguments.mlp_rows, arguments.repeats)
        if arguments.grnn_rows:
            benchmark_grnn(arguments.grnn_rows, arguments.repeats)


if __name__ == "__main__":
    main()
