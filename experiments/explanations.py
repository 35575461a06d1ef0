"""The accuracy and speed of Shapley reasons against `shap`, and of importance against scikit-learn.

    python experiments/explanations.py DATA_DIRECTORY [--tables NAME ...] [--time-limit 10] [--rows 20]

DATA_DIRECTORY holds manifest.csv, with the columns name and target, and NAME/train.csv and
NAME/test.csv, which may be compressed.
For each table the best network of one search is explained on the first test rows. The peer
is shap's model-agnostic PermutationExplainer at its default 500 evaluations, on 100 training rows. Both run
on one thread, on encoded rows, after a warm-up call. The reference for the error is the same explainer on
other training rows, with four times the evaluations. The error is the root mean square difference from the
reference, over the reference's root mean square.
"""

import argparse
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.stats import spearmanr
from sklearn.inspection import permutation_importance
from sklearn.metrics import log_loss, root_mean_squared_error
from threadpoolctl import threadpool_limits

import evonet
from evonet.config.options import build_options
from evonet.config.settings import SearchSettings
from evonet.data.row_encoder import RowEncoder
from evonet.data.table import Table
from evonet.engine.callbacks import RunCallback
from evonet.model.shapley import ShapleyExplainer
from evonet.workflows.runner import start_run

BACKGROUND_ROWS = 100
PEER_EVALUATIONS = 500
IMPORTANCE_REPEATS = 10


def measure_attributions(predictor, train: pd.DataFrame, test: pd.DataFrame, row_count: int) -> dict:
    import shap

    model = predictor.model
    frames = [train.sample(2 * BACKGROUND_ROWS, replace=True, random_state=0), test.head(row_count)]
    x, documents = RowEncoder(model.schema.inputs).encode_with_documents(Table.from_frame(pd.concat(frames)))
    peer_background, reference_background, rows = np.split(x, [BACKGROUND_ROWS, 2 * BACKGROUND_ROWS])
    output = model.decision.positive_class or 0
    explainer = ShapleyExplainer(model)

    def explain_with_shap(background, explained_rows, evaluation_count):
        peer = shap.PermutationExplainer(
            lambda batch: explainer.compute_scores(batch, documents)[:, output], background, seed=0
        )
        return peer(explained_rows, max_evals=max(evaluation_count, 2 * x.shape[1] + 1), silent=True).values

    explain_with_shap(peer_background, rows[:1], 1)  # compiles its kernels
    start_time = time.perf_counter()
    peer_values = explain_with_shap(peer_background, rows, PEER_EVALUATIONS)
    peer_seconds = time.perf_counter() - start_time
    start_time = time.perf_counter()
    values = ShapleyExplainer(model).compute_attributions(rows, documents)[:, :, output]
    seconds = time.perf_counter() - start_time
    reference = explain_with_shap(reference_background, rows, 4 * PEER_EVALUATIONS)
    return {
        "ms_per_row": 1000 * seconds / len(rows),
        "speedup": peer_seconds / seconds,
        "error": np.linalg.norm(values - reference) / np.linalg.norm(reference),
        "shap_error": np.linalg.norm(peer_values - reference) / np.linalg.norm(reference),
    }


def measure_importance(predictor, test: pd.DataFrame, target: str) -> float:
    """Return the rank correlation with scikit-learn's permutation importance."""
    classes = predictor.model.schema.classes

    def score(_, inputs, y):
        if classes:
            return -log_loss(
                [classes.index(str(label)) for label in y],
                predictor.predict_proba(inputs),
                labels=range(len(classes)),
            )
        return -root_mean_squared_error(y, predictor.predict(inputs))

    expected = permutation_importance(
        evonet.EvoNetRegressor(),  # only `score` predicts
        test[predictor.inputs],
        test[target],
        scoring=score,
        n_repeats=IMPORTANCE_REPEATS,
        random_state=0,
    )
    importance = predictor.compute_importance(test, repeats=IMPORTANCE_REPEATS)
    return spearmanr(importance[predictor.inputs], expected.importances_mean).statistic


def main(argv: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data_directory", type=Path)
    parser.add_argument("--tables", nargs="+")
    parser.add_argument("--time-limit", type=float, default=10)
    parser.add_argument("--rows", type=int, default=20)
    arguments = parser.parse_args(argv)
    targets = pd.read_csv(arguments.data_directory / "manifest.csv", index_col="name").target
    results = {}
    for name in arguments.tables or targets.index:
        train_path, test_path = (
            next((arguments.data_directory / name).glob(f"{s}.csv*")) for s in ("train", "test")
        )
        settings = build_options(
            SearchSettings, {"target": targets[name], "time_limit": arguments.time_limit}
        )
        with tempfile.TemporaryDirectory() as directory:
            start_run("search", str(train_path), settings, Path(directory), RunCallback())
            predictor = evonet.load(directory)
        test = pd.read_csv(test_path)
        with threadpool_limits(1):
            result = measure_attributions(predictor, pd.read_csv(train_path), test, arguments.rows)
            result["importance_correlation"] = measure_importance(predictor, test.head(2000), targets[name])
        results[f"{name} ({predictor.model.describe()})"] = result
    table = pd.DataFrame(results).T
    higher_is_better = ("speedup", "importance_correlation")
    summary = {
        "median": table.median(),
        "worst": pd.Series({c: table[c].min() if c in higher_is_better else table[c].max() for c in table}),
    }
    print(pd.concat([table, pd.DataFrame(summary).T]).round(3).to_string())


if __name__ == "__main__":
    main()
