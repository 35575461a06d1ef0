"""The terminal summary of a forecast run, and of a forecaster's evaluation."""

from dataclasses import replace
from pathlib import Path

from evonet.cli.summaries.model import print_memorized_row_count
from evonet.cli.terminal import convert_table, print_line, stdout
from evonet.data.diagnostics import format_count
from evonet.fitness.series.metrics import get_metric_label
from evonet.report.blocks import Table
from evonet.report.forecast_evaluation import ForecastEvaluation
from evonet.report.forecast_summary import build_loss_table, describe_window, format_lags
from evonet.report.formatting import format_number, format_percent
from evonet.storage.details import ForecastDetails
from evonet.storage.summary import RunSummary


def print_forecast_result(summary: RunSummary, run_directory: Path) -> None:
    best = summary.best
    details = summary.get_details(ForecastDetails)
    print_line(f"Best forecaster: {best.description}, {format_count(best.parameters, 'parameter')}", "bold")
    print_memorized_row_count(best.stored_rows)
    print_line(describe_window(details))
    for column_name, lags in details.lags.items():
        print_line(f"  {column_name}: {format_lags(lags)}")
    loss_table = build_loss_table(summary)
    stdout.print("", convert_table(replace(loss_table, title="")), "")
    if details.coverage and details.test_coverage is not None:
        test_coverage = format_percent(details.test_coverage)
        print_line(f"Its {100 * details.coverage:g}% intervals held {test_coverage} of the test values.")
    if loss_table.caption:
        print_line(loss_table.caption, "dim")
    future_option = " --future FILE" if details.future_covariates else ""
    print_line(f"Forecast with: evonet forecast {run_directory} [HISTORY]{future_option}", wrap=False)


def print_forecast_evaluation(evaluation: ForecastEvaluation) -> None:
    series = evaluation.model.get_series()
    label = get_metric_label(evaluation.metric)
    loss = format_number(evaluation.losses[evaluation.metric])
    scope = f"{format_count(evaluation.value_count, 'value')} of {evaluation.series_count:,} series"
    print_line(f"{evaluation.model.describe()} on {scope}: {label} {loss}", "bold")
    forecasts = format_count(evaluation.forecast_count, "forecast")
    print_line(f"{forecasts} of up to {format_count(series.horizon, 'step')}, each from the true history.")
    rows = [[get_metric_label(name), format_number(value)] for name, value in evaluation.losses.items()]
    rows += [
        [f"{label} of the {name.replace('_', ' ')} forecast", format_number(value)]
        for name, value in evaluation.baseline_losses.items()
    ]
    if evaluation.coverage is not None:
        rows.append(
            [
                f"Covered by {100 * series.intervals.coverage:g}% intervals",
                format_percent(evaluation.coverage),
            ]
        )
    stdout.print("", convert_table(Table("", ["", "Value"], rows)))
