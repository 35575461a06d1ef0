"""The terminal summary of `evonet reduce`."""

from pathlib import Path

from evonet.cli.summaries.model import print_name_list
from evonet.cli.terminal import create_table, print_line, stdout
from evonet.data.diagnostics import format_count
from evonet.report.reduce_summary import build_component_table, describe_reduction
from evonet.storage.details import ReduceDetails
from evonet.storage.summary import RunSummary


def print_reduce_result(summary: RunSummary, run_directory: Path) -> None:
    block = build_component_table(summary.get_details(ReduceDetails))
    if len(block.rows) > 1:
        print_line(f"{block.title}:")
        table = create_table("", *block.headings)
        for index, row in enumerate(block.rows):
            is_selected = index == block.highlighted_row
            table.add_row("*" if is_selected else "", *row, style="bold" if is_selected else None)
        stdout.print(table, "")
    print_line(f"{summary.best.description}, {format_count(summary.best.parameters, 'parameter')}", "bold")
    print_name_list("Inputs", summary.best.inputs)
    for sentence in describe_reduction(summary):
        print_line(sentence)
