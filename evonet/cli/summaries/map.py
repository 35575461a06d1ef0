"""The terminal summary of `evonet map`."""

from pathlib import Path

from evonet.cli.summaries.model import print_name_list
from evonet.cli.terminal import create_table, print_line, stdout
from evonet.data.diagnostics import format_count
from evonet.fitness.metrics import METRICS
from evonet.report.formatting import format_number
from evonet.storage.details import MapDetails
from evonet.storage.summary import RunSummary


def print_map_result(summary: RunSummary, run_directory: Path) -> None:
    details = summary.get_details(MapDetails)
    best = summary.best
    if len(details.grid_scores) > 1:
        _print_grid_scores(details)
    print_line(f"{best.description}, {format_count(best.parameters, 'parameter')}", "bold")
    print_name_list("Inputs", best.inputs)
    print_line(
        f"On its training rows the quantisation error is {format_number(details.quantization_error)}, "
        f"and the topographic error {details.topographic_error:.1%}."
    )
    print_line(
        f"A row farther than {format_number(details.novelty_threshold)} from its unit is flagged as novel."
    )
    if details.label is not None and best.test_loss is not None:
        error_rate = "" if details.test_error_rate is None else f", {details.test_error_rate:.1%} wrong"
        print_line(
            f"Label {details.label}, on {format_count(summary.rows['test'], 'test row')}: "
            f"{METRICS[summary.metric].label} {format_number(best.test_loss)} "
            f"(baseline {format_number(summary.baseline.test_loss)}){error_rate}."
        )


def _print_grid_scores(details: MapDetails) -> None:
    table = create_table("", "Grid", "Held-out quantisation error", "Topographic error", text_column_count=2)
    for score in details.grid_scores:
        is_selected = (score.row_count, score.column_count) == (details.row_count, details.column_count)
        table.add_row(
            "*" if is_selected else "",
            f"{score.row_count}x{score.column_count}",
            format_number(score.quantization_error),
            f"{score.topographic_error:.1%}",
            style="bold" if is_selected else None,
        )
    stdout.print(table, "")
