"""The sections for a forecaster: history, back-test and forecast, the error by step, and the lags."""

from evonet.data.diagnostics import format_count
from evonet.data.series.frequency import format_times
from evonet.data.series.layout import TARGET_INDEX
from evonet.data.series.missing import get_observed_length
from evonet.errors import InputError
from evonet.fitness.series.metrics import get_metric_label
from evonet.model.forecast import forecast_columns
from evonet.model.model import Model
from evonet.model.predict import PredictionColumns
from evonet.report.blocks import Block, Card, Cards, Section, Table, Text
from evonet.report.forecast_summary import build_loss_table, describe_window, format_lags
from evonet.report.formatting import capitalize_first, format_number, format_percent
from evonet.report.sections.forecast_charts import (
    build_backtest_chart,
    build_forecast_chart,
    build_history_chart,
    build_step_error_chart,
)
from evonet.report.sections.forecast_panel import build_distribution_chart, build_panel_blocks
from evonet.report.sections.search import build_search_section
from evonet.report.stored_run import StoredRun
from evonet.storage.details import ForecastDetails
from evonet.storage.file_names import BEST_MODEL_FILE
from evonet.storage.summary import RunSummary

_MAX_TABLE_STEPS = 24
_MAX_TABLE_COLUMNS = 8


def build_forecast_sections(run: StoredRun) -> list[Section]:
    model = run.load_model(BEST_MODEL_FILE)
    details = run.summary.get_details(ForecastDetails)
    error_blocks: list[Block] = [build_loss_table(run.summary)]
    if "best_by_step" in run.report_arrays:
        error_blocks.append(build_step_error_chart(run))
    if "series_losses" in run.report_arrays:
        error_blocks.append(build_distribution_chart(run))
    if details.series_columns:
        forecast_section = Section("Totals and examples", build_panel_blocks(run, model, details))
    else:
        forecast_section = Section("History, back-test and forecast", _build_series_blocks(run, model))
    return [
        _build_overview_section(run.summary, details),
        forecast_section,
        Section("Errors", error_blocks),
        Section("The lags chosen", _build_lag_blocks(details, model)),
        build_search_section(run),
    ]


def _build_overview_section(summary: RunSummary, details: ForecastDetails) -> Section:
    best = summary.best
    has_test = best.test_loss is not None
    best_loss, naive_loss, seasonal_loss = (
        format_number(model.test_loss if has_test else model.cv_loss)
        for model in (best, details.naive, details.seasonal_naive)
    )
    label = capitalize_first(get_metric_label(summary.metric))
    cards = [
        Card(label, best_loss, "in the test period" if has_test else "in the back-tests"),
        Card("Naive", naive_loss, "repeats the last value"),
        Card("Seasonal naive", seasonal_loss, "repeats the last season"),
        Card("Parameters", f"{best.parameters:,}", f"from {format_count(summary.trials, 'trial')}"),
    ]
    if details.coverage and details.test_coverage is not None:
        caption = f"of test values, by its {100 * details.coverage:g}% intervals"
        cards.append(Card("Covered", format_percent(details.test_coverage), caption))
    text = f"The best forecaster is {best.description}. {describe_window(details)}"
    return Section("Summary", [Text(text), Cards(cards)])


def _build_series_blocks(run: StoredRun, model: Model) -> list[Block]:
    history = run.dataset.x[: get_observed_length(run.dataset.x[:, TARGET_INDEX])]
    blocks: list[Block] = [build_history_chart(run, history)]
    if "back_test_origins" in run.report_arrays:
        blocks.append(build_backtest_chart(run, history))
    try:
        columns, _ = forecast_columns(model)
    except InputError as error:
        return [*blocks, Text(f"There is no forecast from the end of the table. {error}")]
    return [*blocks, build_forecast_chart(run, model, history, columns), _build_forecast_table(columns)]


def _build_forecast_table(columns: PredictionColumns) -> Table:
    time_name, *names = columns
    names = names[:_MAX_TABLE_COLUMNS]
    formatted_columns = [
        [format_number(v) if isinstance(v, float) else v for v in columns[name][:_MAX_TABLE_STEPS].tolist()]
        for name in names
    ]
    rows = list(zip(format_times(columns[time_name])[:_MAX_TABLE_STEPS], *formatted_columns, strict=True))
    caption = "`evonet forecast` writes every step." if len(columns[time_name]) > _MAX_TABLE_STEPS else ""
    return Table("The next steps", [time_name, *names], rows, caption)


def _build_lag_blocks(details: ForecastDetails, model: Model) -> list[Block]:
    strategy = model.get_series().lag_transforms[0].description
    if not details.lags:
        return [Text(f"None: the saved model is the {strategy.lower()} forecast.")]
    future_names = (*details.future_covariates, details.time_column)
    rows = [
        [name, "known in advance" if name in future_names else "past", format_lags(lags)]
        for name, lags in details.lags.items()
    ]
    caption = (
        "Lag 0 is the period being forecast, and lag 1 the one before. In a direct or stepwise forecast, "
        "the target's short lags count back from its last known value."
    )
    seasons = ", ".join(map(str, details.seasons)) or "none"
    return [
        Text(f"Strategy and transform of the target: {strategy}. Candidate seasons, in steps: {seasons}."),
        Table("Inputs of the best forecaster", ["Column", "Use", "Lags"], rows, caption, text_column_count=3),
    ]
