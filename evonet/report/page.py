"""A run's `report.html`."""

from collections.abc import Callable
from pathlib import Path, PurePath
from typing import NamedTuple

from threadpoolctl import threadpool_limits

from evonet.config.options import format_flag, iter_option_fields
from evonet.config.settings import SearchSettings
from evonet.data.diagnostics import format_count
from evonet.files import write_atomically
from evonet.report.blocks import Section, Table, Text
from evonet.report.charts import use_chart_style
from evonet.report.formatting import quote_names
from evonet.report.sections.forecast import build_forecast_sections
from evonet.report.sections.map import build_map_sections
from evonet.report.sections.reduce import build_reduce_sections
from evonet.report.sections.search import build_search_section
from evonet.report.sections.supervised import build_supervised_sections
from evonet.report.stored_run import StoredRun
from evonet.report.template import render_page
from evonet.storage.file_names import REPORT_FILE

_MAX_TITLE_TARGETS = 4
_FINGERPRINT_LENGTH = 16


class _PageLayout(NamedTuple):
    build_sections: Callable[[StoredRun], list[Section]]  # the first section is the summary
    title_prefix: str  # precedes the target names
    title_without_targets: str = ""


_LAYOUTS = {
    "search": _PageLayout(build_supervised_sections, "Predicting"),
    "select": _PageLayout(build_supervised_sections, "Predicting"),
    "train": _PageLayout(build_supervised_sections, "Predicting"),
    "map": _PageLayout(build_map_sections, "A map labelled by", "A map of the table"),
    "reduce": _PageLayout(build_reduce_sections, "", "The components of the table"),
    "forecast": _PageLayout(build_forecast_sections, "Forecasting"),
    "train-forecast": _PageLayout(build_forecast_sections, "Forecasting"),
}


def write_report(run_directory: Path) -> None:
    """Write the report of `run_directory`. For a run in progress it shows the search so far."""
    run = StoredRun(run_directory)
    layout = _LAYOUTS[run.metadata.kind]
    build_sections = layout.build_sections if run.has_summary else _build_progress_sections
    with use_chart_style(), threadpool_limits(1):  # the matrices are too small for BLAS threads
        summary_section, *other_sections = build_sections(run)
    diagnostics = run.summary.notes if run.has_summary else run.dataset.diagnostics
    warnings = [diagnostic.text for diagnostic in diagnostics if diagnostic.warning] + _get_status_warnings(
        run
    )
    warning_blocks = [Text(text, is_warning=True) for text in warnings]
    notes = [[diagnostic.text] for diagnostic in diagnostics if not diagnostic.warning]
    note_table = Table("Notes on the table and the run", [], notes, width="half")
    sections = [
        Section(summary_section.title, [*warning_blocks, *summary_section.blocks]),
        *other_sections,
        Section("The run", [note_table, _build_settings_table(run)]),
    ]
    targets = run.summary.targets if run.has_summary else [c.name for c in run.dataset.schema.targets]
    title = layout.title_without_targets
    if targets:
        title = f"{layout.title_prefix} {quote_names(targets, _MAX_TITLE_TARGETS)}"
    source_name = "" if run.metadata.source == "-" else PurePath(run.metadata.source).name
    subtitles = [f"evonet {run.metadata.kind}", source_name, format_count(len(run.dataset.x), "row")]
    write_atomically(run_directory / REPORT_FILE, render_page(title, subtitles, sections))


def _build_progress_sections(run: StoredRun) -> list[Section]:
    elapsed = max((result.elapsed for result in run.trial_results), default=0.0)
    text = (
        f"This run has no result yet: it is in progress, or was stopped. It has scored "
        f"{format_count(len(run.trial_results), 'trial')} in {elapsed:.0f} s. Test figures come when it ends."
    )
    return [Section("Summary", [Text(text)]), build_search_section(run)]


def _get_status_warnings(run: StoredRun) -> list[str]:
    if not run.has_summary:
        return []
    if len(run.trial_results) > run.summary.trials:
        return [
            f"The run has been resumed. The models here are those of its first {run.summary.trials:,} trials."
        ]
    if run.summary.status == "interrupted":
        return ["The run was interrupted, so this is the best so far. `evonet resume` continues it."]
    return []


def _build_settings_table(run: StoredRun) -> Table:
    defaults = {field.name: field.default for field in iter_option_fields(SearchSettings)}
    rows = [
        [format_flag(name), ", ".join(map(str, value)) if isinstance(value, list) else str(value)]
        for name, value in run.options.items()
        if value != defaults.get(name) or name == "seed"
    ]
    rows.append(["Fingerprint of the rows", run.metadata.fingerprint[:_FINGERPRINT_LENGTH]])
    return Table("Settings", [], rows, "All of them are in settings.toml.", text_column_count=2, width="half")
