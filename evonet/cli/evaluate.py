"""`evonet evaluate`"""

from typing import Annotated, Any

import typer

from evonet.cli.parameters import DataArgument, JsonOption, ModelArgument, WeightColumnOption, add_options
from evonet.config.data import ReadOptions
from evonet.config.options import build_options


@add_options(ReadOptions)
def evaluate_model(
    model_path: ModelArgument,
    data: DataArgument,
    as_json: JsonOption = False,
    metric: Annotated[
        str | None, typer.Option(metavar="NAME", help="The metric of the loss. Default: the model's own.")
    ] = None,
    weight_column: WeightColumnOption = None,
    **overrides: Any,
) -> None:
    """Score a model on a table whose targets are known, or a forecaster on later data."""
    from evonet.cli.summaries.evaluation import print_evaluation
    from evonet.cli.summaries.forecast import print_forecast_evaluation
    from evonet.cli.terminal import print_diagnostics, print_json
    from evonet.data.io.sources import read_chunks, read_table
    from evonet.model.file import load_model
    from evonet.report.evaluation import Evaluation, evaluate_chunks
    from evonet.report.forecast_evaluation import ForecastEvaluation, evaluate_forecasts

    read_options = build_options(ReadOptions, overrides)
    model = load_model(model_path)
    evaluation: Evaluation | ForecastEvaluation
    if model.series:
        evaluation = evaluate_forecasts(model, read_table(data, read_options), metric, weight_column)
    else:
        chunks = read_chunks(data, read_options, (*model.schema.inputs, *model.schema.targets))
        evaluation = evaluate_chunks(model, chunks, metric, weight_column)
    print_diagnostics(evaluation.diagnostics)
    if as_json:
        print_json(evaluation.to_dict())
    elif isinstance(evaluation, Evaluation):
        print_evaluation(evaluation)
    else:
        print_forecast_evaluation(evaluation)
