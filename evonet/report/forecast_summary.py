"""The parts of a forecast run's summary that the terminal and the page share."""

from collections.abc import Sequence
from itertools import takewhile

from evonet.data.diagnostics import format_count
from evonet.fitness.series.metrics import get_metric_label
from evonet.report.blocks import Table
from evonet.report.formatting import format_number
from evonet.storage.details import ForecastDetails
from evonet.storage.summary import RunSummary


def describe_window(details: ForecastDetails) -> str:
    scope = f" for each of {details.series_count:,} series" if details.series_count > 1 else ""
    return (
        f"It reads the last {format_count(details.lookback, 'period')} and forecasts "
        f"{format_count(details.horizon, 'step')}{scope}, {details.frequency}."
    )


def format_lags(lags: Sequence[str]) -> str:
    """Join `lags`, with a leading lag 1, lag 2, lag 3, ... as one range."""
    range_length = len(list(takewhile(lambda pair: pair[1] == f"lag {pair[0]}", enumerate(lags, 1))))
    return ", ".join([f"lags 1 to {range_length}", *lags[range_length:]] if range_length > 2 else lags)


def build_loss_table(summary: RunSummary) -> Table:
    details = summary.get_details(ForecastDetails)
    label = get_metric_label(summary.metric)
    seasonal = details.seasonal_naive
    seasonal_name = "Seasonal naive (no season)" if seasonal == details.naive else seasonal.description
    constant_name = "Class frequencies" if summary.task == "classification" else "Mean"
    models = [
        ("Best forecaster", summary.best),
        ("Ensemble", summary.ensemble),
        ("Naive", details.naive),
        (seasonal_name, seasonal),
        ("Exponential smoothing", details.ets),
        ("Theta", details.theta),
        (constant_name, summary.baseline),
    ]
    caption = (
        f"No choice saw the test: the latest {format_count(summary.rows['test'], 'value')}. "
        "The saved models were then fitted with them."
    )
    captions = [caption] if summary.rows["test"] else []
    if summary.best.estimated:
        captions.append("~ is an estimate: the best forecaster learned from the ensemble.")
    return Table(
        "Losses over all steps ahead",
        ["", f"Back-test {label}", f"Test {label}"],
        [
            [
                name,
                ("~" if m is summary.best and summary.best.estimated else "") + format_number(m.cv_loss),
                format_number(m.test_loss),
            ]
            for name, m in models
            if m
        ],
        " ".join(captions),
        width="half",
        highlighted_row=0,
    )
