"""The terminal output of `evonet evaluate`."""

from evonet.cli.terminal import convert_table, print_line, stdout
from evonet.data.diagnostics import format_count
from evonet.fitness.metrics import METRICS
from evonet.report.evaluation import Evaluation
from evonet.report.formatting import format_number
from evonet.report.statistics_tables import build_class_tables, build_statistics_tables

_MAX_MATRIX_CLASSES = 12


def print_evaluation(evaluation: Evaluation) -> None:
    statistics = evaluation.statistics
    loss = f"{METRICS[evaluation.metric].label} {format_number(statistics.losses.get(evaluation.metric))}"
    if len(statistics.regression) > 1:
        loss += ", relative to each target's spread"
    print_line(
        f"{evaluation.model.describe()} on {format_count(statistics.row_count, 'row')}: {loss}", "bold"
    )
    tables = build_statistics_tables(evaluation.model, {"Value": statistics})
    if statistics.classification:
        tables += build_class_tables(statistics.classification, max_matrix_classes=_MAX_MATRIX_CLASSES)
    for table in tables:
        stdout.print("", convert_table(table))
