"""Fit one peer on one table, in the peers' own environment. `accuracy.py` calls this.

peers.py PEER TRAIN TEST TARGET TASK OUT writes predictions to OUT, and times and size beside it as JSON.
"""

import json
import pickle
import sys
import tempfile
import time
import warnings
from pathlib import Path

import pandas as pd

TIME_LIMIT = 60


def fit_autogluon(x, y, is_classification, model_directory, **preset):
    from autogluon.tabular import TabularPredictor

    problem_type = ("binary" if y.nunique() == 2 else "multiclass") if is_classification else "regression"
    metric = "log_loss" if is_classification else "root_mean_squared_error"
    model = TabularPredictor(y.name, problem_type, metric, path=model_directory, verbosity=0)
    model.fit(x.join(y), time_limit=TIME_LIMIT, **preset)
    model.delete_models(models_to_keep="best", dry_run=False)
    model.save_space()
    return model, model.disk_usage()


def fit_autogluon_best(*arguments):
    sequential = {"fold_fitting_strategy": "sequential_local"}
    return fit_autogluon(
        *arguments, presets="best_quality", dynamic_stacking=False, ag_args_ensemble=sequential
    )


def fit_lightgbm(x, y, is_classification, _):
    import lightgbm
    from sklearn.model_selection import train_test_split

    x, x_validation, y, y_validation = train_test_split(
        x, y, test_size=0.2, random_state=0, stratify=y if is_classification else None
    )
    model_type = lightgbm.LGBMClassifier if is_classification else lightgbm.LGBMRegressor
    model = model_type(n_estimators=10_000, learning_rate=0.05, verbose=-1)
    model.fit(
        x, y, eval_set=[(x_validation, y_validation)], callbacks=[lightgbm.early_stopping(100, verbose=False)]
    )
    return model, len(pickle.dumps(model))


def fit_optuna_sklearn_mlp(x, y, is_classification, _):
    import optuna
    from sklearn import compose, impute, model_selection, neural_network, pipeline, preprocessing

    def build_pipeline(trial):
        shape = (trial.suggest_int("units", 8, 128, log=True),) * trial.suggest_int("depth", 1, 3)
        network = (neural_network.MLPClassifier if is_classification else neural_network.MLPRegressor)(
            hidden_layer_sizes=shape,
            activation=trial.suggest_categorical("activation", ["relu", "tanh", "logistic"]),
            alpha=trial.suggest_float("alpha", 1e-6, 10, log=True),
            learning_rate_init=trial.suggest_float("rate", 3e-4, 3e-2, log=True),
            random_state=0,
        )
        numbers = pipeline.make_pipeline(impute.SimpleImputer(), preprocessing.StandardScaler())
        categories = preprocessing.OneHotEncoder(handle_unknown="ignore", sparse_output=False)
        encoder = compose.make_column_transformer(
            (categories, list(x.select_dtypes("category"))), remainder=numbers
        )
        model = pipeline.make_pipeline(encoder, network)
        return (
            model
            if is_classification
            else compose.TransformedTargetRegressor(model, transformer=preprocessing.StandardScaler())
        )

    scoring = "neg_log_loss" if is_classification else "neg_root_mean_squared_error"
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    study = optuna.create_study(direction="maximize", sampler=optuna.samplers.TPESampler(seed=0))
    study.optimize(
        lambda t: model_selection.cross_val_score(build_pipeline(t), x, y, cv=3, scoring=scoring).mean(),
        timeout=TIME_LIMIT,
    )
    model = build_pipeline(study.best_trial).fit(x, y)
    return model, len(pickle.dumps(model))


PEERS = {
    "autogluon_medium": fit_autogluon,
    "autogluon_best": fit_autogluon_best,
    "lightgbm": fit_lightgbm,
    "optuna_sklearn_mlp": fit_optuna_sklearn_mlp,
}


def main(name, train, test, target, task, output_path):
    warnings.simplefilter("ignore")
    is_classification = task == "classification"
    x, x_test = (
        pd.read_csv(path, dtype={target: str if is_classification else float}) for path in (train, test)
    )
    y = x.pop(target)
    del x_test[target]
    dtypes = {
        column: pd.CategoricalDtype(x[column].dropna().unique())
        for column in x.select_dtypes(exclude="number")
    }
    x = x.astype(dtypes)
    x_test = x_test.astype(dtypes)
    with tempfile.TemporaryDirectory() as model_directory:
        start_time = time.perf_counter()
        model, size = PEERS[name](x, y, is_classification, model_directory)
        fit_end_time = time.perf_counter()
        if is_classification:
            predictions = pd.DataFrame(model.predict_proba(x_test), columns=model.classes_).add_prefix(
                "probability_"
            )
        else:
            predictions = pd.DataFrame({"prediction": model.predict(x_test)})
        metrics = {
            "fit_s": fit_end_time - start_time,
            "predict_s": time.perf_counter() - fit_end_time,
            "bytes": size,
        }
    predictions.to_csv(output_path, index=False)
    Path(output_path).with_suffix(".json").write_text(json.dumps(metrics))


if __name__ == "__main__":
    main(*sys.argv[1:])
