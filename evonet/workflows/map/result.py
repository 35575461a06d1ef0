"""The final fits of a map, its losses, and the arrays that the report draws."""

import numpy as np
from scipy.sparse import csr_array

from evonet.arrays import Floats, Ints
from evonet.config.map import MapSettings
from evonet.data.diagnostics import Diagnostic
from evonet.engine.context import RunContext
from evonet.errors import EvonetError
from evonet.fitness.metrics import METRICS, get_metric
from evonet.fitness.som import (
    SOM_FAMILY,
    TOPOGRAPHIC_ERROR_WEIGHT,
    FitSomTask,
    FittedSom,
    SomEvaluator,
    get_grid_shape,
)
from evonet.fitness.trial import TrialResult
from evonet.genome.genome import Genome
from evonet.model.model import MapGrid, Model
from evonet.model.predict import predict_columns
from evonet.nets.families import kohonen
from evonet.postprocessing.artifacts import EvaluatedModel, RowCounts, build_run_result
from evonet.search.study import Study
from evonet.storage.details import GridScore, MapDetails
from evonet.storage.result import RunResult
from evonet.storage.summary import LossSummary, ModelSummary

_UNLABELED_METRIC = "quantisation_error"
_FIT_TIME_FRACTION = 0.1  # of the time limit, for each of the three final fits
_MIN_FIT_ROWS = 5000
_MAX_SCORED_ROWS = 20_000
# A row is novel beyond this quantile of the distances, times the margin.
_NOVELTY_QUANTILE = 0.995
_NOVELTY_MARGIN = 1.2
_MIN_NOVELTY_THRESHOLD = 1e-4


def build_map_result(run: RunContext[MapSettings], evaluator: SomEvaluator, study: Study) -> RunResult:
    """Fit the best grid of `study` on the training, the non-test and all rows, and summarize the run."""
    assert study.best
    genome = study.best.genome
    schema = run.dataset.schema
    split = run.split
    shape = get_grid_shape(genome)
    validation_rows = split.folds[-1][1]
    metric = get_metric(schema.task, None).name if schema.targets else _UNLABELED_METRIC
    validation_fit, holdout_fit, final_fit = _fit_maps(run, evaluator, genome)

    def build_model(fit: FittedSom, novelty_threshold: float = 0.0) -> Model:
        return Model(
            schema,
            (fit.network,),
            grid=MapGrid(*shape, novelty_threshold),
            genome=genome.to_json(),
            metric=metric if schema.targets else "",
        )

    validation_model = build_model(validation_fit)
    novelty_threshold = _compute_novelty_threshold(evaluator, validation_model, validation_rows, final_fit)
    best_model = build_model(final_fit, novelty_threshold)
    holdout_model = build_model(holdout_fit, novelty_threshold)
    cv_loss, cv_baseline = _compute_losses(
        evaluator, validation_model, validation_fit, validation_rows, metric
    )
    test_loss, test_baseline = _compute_losses(evaluator, holdout_model, holdout_fit, split.test, metric)
    test_error_rate = None
    if schema.classes:
        test_error_rate = _compute_losses(evaluator, holdout_model, holdout_fit, split.test, "error")[0]
    diagnostics = []
    if len(final_fit.rows) < len(split.final):
        counts = f"{len(final_fit.rows):,} of the {len(split.final):,} rows"
        diagnostics.append(Diagnostic(f"The map was fitted on {counts}, for time or memory."))
    best_summary = ModelSummary(
        family=SOM_FAMILY,
        description=study.best.description,
        inputs=tuple(schema.input_names),
        parameters=best_model.parameter_count,
        cv_loss=cv_loss,
        test_loss=test_loss,
        stored_rows=best_model.memorized_row_count,
    )
    details = MapDetails(
        row_count=shape[0],
        column_count=shape[1],
        quantization_error=final_fit.errors[0],
        topographic_error=final_fit.errors[1],
        novelty_threshold=novelty_threshold,
        label=schema.targets[0].name if schema.targets else None,
        test_error_rate=test_error_rate,
        grid_scores=tuple(_get_grid_score(result) for result in study.results if result.status == "complete"),
    )
    return build_run_result(
        task=schema.task if schema.targets else "map",
        metric=metric,
        targets=tuple(column.name for column in schema.targets),
        best=EvaluatedModel(best_model, best_summary),
        holdout_model=holdout_model,
        baseline=LossSummary(cv_baseline, test_baseline),
        row_counts=RowCounts(len(holdout_fit.rows), len(split.test), len(final_fit.rows)),
        details=details,
        diagnostics=tuple(diagnostics),
        report_arrays=_build_report_arrays(evaluator, final_fit),
    )


def _fit_maps(run: RunContext[MapSettings], evaluator: SomEvaluator, genome: Genome) -> list[FittedSom]:
    row_cost = evaluator.estimate(genome).row_cost * evaluator.pass_count
    affordable_rows = _FIT_TIME_FRACTION * run.settings.max_seconds / row_cost
    max_rows = int(np.clip(affordable_rows, _MIN_FIT_ROWS, len(run.dataset.x) + _MIN_FIT_ROWS))
    row_sets = (run.split.folds[-1][0], run.split.train_validation, run.split.final)
    tasks = [FitSomTask(genome, evaluator.subsample_rows(rows, max_rows)) for rows in row_sets]
    fits = [fit for fit in run.run_tasks(tasks, required_count=len(tasks)) if fit]
    if len(fits) < len(tasks):
        raise EvonetError("The map could not be fitted on the whole table. Try a smaller --grid.")
    return fits


def _compute_novelty_threshold(
    evaluator: SomEvaluator, validation_model: Model, validation_rows: Ints, final_fit: FittedSom
) -> float:
    """A map is closer to its training rows than to new ones, so held-out distances count too."""
    x = evaluator.dataset.x[evaluator.subsample_rows(validation_rows, _MAX_SCORED_ROWS)]
    distance_sets = (predict_columns(validation_model, x)["distance"], final_fit.distances)
    quantile = max(float(np.quantile(distances, _NOVELTY_QUANTILE)) for distances in distance_sets)
    return _NOVELTY_MARGIN * quantile + _MIN_NOVELTY_THRESHOLD


def _get_grid_score(result: TrialResult) -> GridScore:
    quantization_error, penalized_error = result.losses
    topographic_error = 0.0
    if quantization_error:
        topographic_error = (penalized_error / quantization_error - 1) / TOPOGRAPHIC_ERROR_WEIGHT
    return GridScore(*get_grid_shape(result.genome), quantization_error, topographic_error)


def _compute_losses(
    evaluator: SomEvaluator, model: Model, fit: FittedSom, rows: Ints, metric: str
) -> tuple[float | None, float | None]:
    """Return the loss of `model` on `rows`, and that of a single-node map fitted on the rows of `fit`."""
    if not len(rows):
        return None, None
    rows = evaluator.subsample_rows(rows, _MAX_SCORED_ROWS)
    train_rows = evaluator.subsample_rows(fit.rows, _MAX_SCORED_ROWS)
    x = evaluator.dataset.x[rows]
    weights = evaluator.get_weights(rows)
    train_weights = evaluator.get_weights(train_rows)
    if model.schema.targets:
        y = evaluator.get_labels(rows)
        mean = np.average(evaluator.get_labels(train_rows), 0, train_weights)
        compute_loss = METRICS[metric].compute_loss
        return compute_loss(y, model.predict(x), weights), compute_loss(
            y, np.tile(mean, (len(y), 1)), weights
        )
    encode = model.networks[0].encode
    centroid = np.average(evaluator.encode_features(train_rows, encode)[0], 0, train_weights)
    baseline_distances = np.linalg.norm(evaluator.encode_features(rows, encode)[0] - centroid, axis=1)
    distances = predict_columns(model, x)["distance"]
    return float(np.average(distances, weights=weights)), float(
        np.average(baseline_distances, weights=weights)
    )


def _build_report_arrays(evaluator: SomEvaluator, fit: FittedSom) -> dict[str, Floats]:
    """Return the hit counts, the U-matrix, the component planes and the labels, each in the grid's shape."""
    shape = fit.som.shape
    planes = [
        _compute_component_plane(evaluator, fit, index)
        for index in range(len(evaluator.dataset.schema.inputs))
    ]
    hits = np.bincount(fit.best_matching_units, minlength=len(fit.som.centers))
    arrays = {
        "hits": hits.reshape(shape).astype(float),
        "distances": fit.som.compute_u_matrix(),
        "planes": np.reshape(planes, (-1, *shape)),
    }
    if evaluator.dataset.schema.targets:
        arrays["labels"] = fit.outputs.reshape(*shape, -1)
    return arrays


def _compute_component_plane(evaluator: SomEvaluator, fit: FittedSom, input_index: int) -> Floats:
    """Return each node's mean of a numeric input, or its most frequent level of a category."""
    column = evaluator.dataset.schema.inputs[input_index]
    node_count = len(fit.som.centers)
    values = evaluator.dataset.x[fit.rows, input_index]
    is_observed = ~np.isnan(values)
    if not is_observed.any():
        return np.full(node_count, np.nan)
    nodes = fit.best_matching_units[is_observed]
    weights = evaluator.get_weights(fit.rows)[is_observed]
    if column.kind != "category":
        return kohonen.compute_node_means(fit.som.shape, nodes, values[is_observed, None], weights)[:, 0]
    counts = csr_array((weights, (nodes, values[is_observed].astype(int))), (node_count, len(column.levels)))
    return np.where(counts.sum(axis=1) > 0, counts.argmax(axis=1), np.nan)
