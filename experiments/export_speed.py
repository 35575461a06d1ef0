"""How fast the C and ONNX exports of a typical best network run.

Targets: C scores a row in under 5 microseconds, and ONNX in float32 is no slower than a scikit-learn
pipeline of the same shape converted by skl2onnx.

    uv run --all-groups --with 'scikit-learn<1.10' experiments/export_speed.py [--inputs 20] [--rows 10000]

skl2onnx 1.20 imports a class that scikit-learn 1.10 removed, so this script alone needs the older one.

The network has three curves of 24 knots on each input, two layers of 32 silu units and three classes.
Its weights are random, since they do not change the work. It is also timed without the curves, and
without silu too, both of which scikit-learn lacks. The peer takes one float32 input a column, scales them,
and has the same layers with ReLU units. Unlike the export, it accepts no missing values.
"""

import argparse
import os
import subprocess
import tempfile
import time
import warnings
from pathlib import Path

os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import numpy as np
import onnxruntime

from evonet.data.schema import Column, Schema
from evonet.export.exporter import export_model
from evonet.export.options import PRECISIONS
from evonet.model.model import Model
from evonet.nets.layers import Activation, Dense, Encode, FeatureKind, PiecewiseLinearEmbedding, Softmax
from evonet.nets.network import Network

KNOTS = 24
CURVES = 3
HIDDEN = (32, 32)
CLASSES = ("a", "b", "c")
REPEAT_COUNT = 30
SHAPES = {"relu": (False, "relu"), "silu": (False, "silu"), "curves": (True, "silu")}
C_MAIN = r"""
#include <stdio.h>
#include <time.h>
const char *model_predict(const REAL *, const char *const *, REAL *);
static REAL x[ROWS][INPUTS];
int main(void) {
    REAL outputs[3];
    double best = 1e9;
    if (fread(x, sizeof x, 1, stdin) != 1) return 1;
    for (int repeat = 0; repeat < 20; repeat++) {
        clock_t start = clock();
        for (int row = 0; row < ROWS; row++) model_predict(x[row], NULL, outputs);
        double seconds = (double)(clock() - start) / CLOCKS_PER_SEC;
        if (seconds < best) best = seconds;
    }
    printf("%f\n", 1e6 * best / ROWS);
}
"""


def make_typical_model(input_count, has_embedding, activation, rng):
    layers = []
    width = input_count
    if has_embedding:
        knots = np.sort(rng.normal(size=(input_count, KNOTS))).ravel()
        values = rng.normal(size=(input_count * KNOTS, CURVES))
        sources = np.arange(input_count)
        layers.append(PiecewiseLinearEmbedding(sources, np.arange(input_count + 1) * KNOTS, knots, values))
        width = input_count * CURVES
    for units in (*HIDDEN, len(CLASSES)):
        layers += [
            Dense(rng.normal(size=(width, units)) / width**0.5, np.zeros(units)),
            Activation(activation),
        ]
        width = units
    encode = Encode(
        np.arange(input_count),
        np.full(input_count, FeatureKind.SOFT_CLIPPED),
        rng.normal(size=input_count) / 9,
        rng.uniform(0.9, 1, input_count),
    )
    schema = Schema(
        tuple(Column(f"x{i}", low=-3, high=3) for i in range(input_count)),
        (Column("y", "category", CLASSES),),
    )
    return Model(schema, (Network("mlp", encode, (*layers[:-1], Softmax())),))


def time_c(model, x, directory, precision):
    """Return the minimum CPU microseconds for a row."""
    export_model(model, "c", directory / "model.c", overwrite=True, precision=precision)
    (directory / "main.c").write_text(C_MAIN)
    real_type, dtype = ("double", np.float64) if precision == "float64" else ("float", np.float32)
    macros = [f"-DROWS={len(x)}", f"-DINPUTS={x.shape[1]}", f"-DREAL={real_type}"]
    subprocess.run(
        ["gcc", "-O2", *macros, "main.c", "model.c", "-lm", "-o", "main"], cwd=directory, check=True
    )
    return float(subprocess.check_output([directory / "main"], input=x.astype(dtype).tobytes()))


def open_session(content):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    return onnxruntime.InferenceSession(content, options)


def time_sessions(sessions, x):
    """Return each session's minimum CPU microseconds for a row of `x`. They take turns, on one thread."""
    call_count = max(1, 200 // len(x))
    times = dict.fromkeys(sessions, np.inf)
    for _ in range(REPEAT_COUNT):
        for name, session in sessions.items():
            dtype = np.float64 if name == "float64" else np.float32
            feed = {value.name: x[:, [i]].astype(dtype) for i, value in enumerate(session.get_inputs())}
            start = time.process_time()
            for _ in range(call_count):
                session.run(None, feed)
            times[name] = min(times[name], 1e6 * (time.process_time() - start) / call_count / len(x))
    return times


def convert_peer(x, input_names):
    from skl2onnx import to_onnx
    from skl2onnx.common.data_types import FloatTensorType
    from sklearn.compose import ColumnTransformer
    from sklearn.neural_network import MLPClassifier
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler

    mlp = MLPClassifier(HIDDEN, max_iter=5, random_state=0)
    pipeline = make_pipeline(ColumnTransformer([("all", StandardScaler(), list(range(x.shape[1])))]), mlp)
    with warnings.catch_warnings(action="ignore"):
        pipeline.fit(np.resize(x, (300, x.shape[1])), np.resize(CLASSES, 300))
    types = [(name, FloatTensorType([None, 1])) for name in input_names]
    converted = to_onnx(pipeline, initial_types=types, options={id(mlp): {"zipmap": False}}, target_opset=17)
    return converted.SerializeToString()


def measure_model(model, x, directory, has_peer):
    c_times = (f"{precision} {time_c(model, x, directory, precision):.2f}" for precision in PRECISIONS)
    print(f"  C, gcc -O2: {', '.join(c_times)}")
    sessions = {}
    for precision in "float64", "float32":
        export_model(model, "onnx", directory / "model.onnx", overwrite=True, precision=precision)
        sessions[precision] = open_session((directory / "model.onnx").read_bytes())
    if has_peer:
        sessions["skl2onnx"] = open_session(convert_peer(x, model.schema.input_names))
    for row_count in 1, 100, len(x):
        times = time_sessions(sessions, x[:row_count])
        reference = times.get("skl2onnx", times["float64"])
        results = ", ".join(f"{name} {value:.2f} ({value / reference:.2f}x)" for name, value in times.items())
        print(f"  ONNX, {row_count} rows a call: {results}")


def main(argv=None):
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--inputs", type=int, default=20)
    parser.add_argument("--rows", type=int, default=10_000)
    parser.add_argument("--shapes", nargs="+", choices=SHAPES, default=list(SHAPES))
    parser.add_argument("--no-peers", action="store_true")
    arguments = parser.parse_args(argv)
    rng = np.random.default_rng(0)
    x = rng.normal(size=(arguments.rows, arguments.inputs))
    print("Microseconds a row; in brackets, as a multiple of the peer's time, or else of float64's.")
    with tempfile.TemporaryDirectory() as directory:
        for shape in arguments.shapes:
            model = make_typical_model(arguments.inputs, *SHAPES[shape], rng)
            print(f"\n{shape}: {model.describe()}, {model.parameter_count} parameters")
            measure_model(model, x, Path(directory), not arguments.no_peers)


if __name__ == "__main__":
    main()
