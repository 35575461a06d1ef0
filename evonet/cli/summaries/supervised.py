"""The terminal summaries of `search`, `select` and `train` on a table."""

import shlex
from pathlib import Path

from evonet.cli.summaries.model import print_decision, print_memorized_row_count, print_name_list
from evonet.cli.terminal import create_table, escape_control_characters, print_line, print_table, stdout
from evonet.data.diagnostics import format_count
from evonet.fitness.metrics import METRICS
from evonet.model.file import load_model
from evonet.report.formatting import format_cv_loss, format_margin, format_number, format_percent
from evonet.report.identifiers import build_identifier_table
from evonet.report.model_description import describe_costs, is_refitted_with_test_rows
from evonet.report.stored_run import StoredRun
from evonet.report.subsets import TEST, VALIDATION, build_subsets
from evonet.storage.details import SelectDetails, TrainDetails
from evonet.storage.file_names import BEST_MODEL_FILE, DATASET_FILE, HOLDOUT_MODEL_FILE
from evonet.storage.summary import RunSummary

_MAX_COLUMN_NAME_WIDTH = 40


def print_search_result(summary: RunSummary, run_directory: Path) -> None:
    best = summary.best
    if len(summary.front) > 1:
        _print_pareto_front(summary)
    print_line(f"Best network: {best.description}, {format_count(best.parameters, 'parameter')}", "bold")
    print_memorized_row_count(best.stored_rows)
    print_name_list("Inputs kept", best.inputs)
    print_name_list("Inputs dropped", summary.dropped)
    if best.crosses:
        print_name_list("Crosses", best.crosses)
    if best.terms:
        print_name_list("Strongest terms", best.terms)
    if (run_directory / BEST_MODEL_FILE).exists():
        print_decision(load_model(run_directory))
    if summary.identifiers:
        print_table(build_identifier_table(summary))
    _print_losses(summary)
    if all((run_directory / name).exists() for name in (HOLDOUT_MODEL_FILE, DATASET_FILE)):
        _print_costs(run_directory)
    if best.test_coverage is not None:
        print_line(f"Its intervals held {format_percent(best.test_coverage)} of the test rows.")
    if any(model.estimated for model in (best, summary.ensemble or best, *summary.front)):
        print_line("~ is an estimate, because a network was distilled from an ensemble.", "dim")
    if test_row_count := summary.rows.get("test"):
        text = f"No choice saw the {format_count(test_row_count, 'test row')}."
        if is_refitted_with_test_rows(summary):
            text += " The best network was then fitted with them."
        print_line(text, "dim")


def print_select_result(summary: RunSummary, run_directory: Path) -> None:
    details = summary.get_details(SelectDetails)
    table = create_table("Column", "Verdict", "Cost of dropping", "Stand-ins", text_column_count=2)
    table.columns[0].no_wrap = True
    table.columns[0].max_width = _MAX_COLUMN_NAME_WIDTH
    table.columns[-1].justify = "left"
    unmeasured_names = []
    for column in details.columns:
        if column.cost is None and not column.is_selected and not column.substitutes:
            unmeasured_names.append(column.name)
            continue
        table.add_row(
            escape_control_characters(column.name),
            "forced" if column.is_forced else "kept" if column.is_selected else "dropped",
            "-" if column.cost is None else f"{column.cost:+.3g}",
            escape_control_characters(", ".join(column.substitutes)),
            style="bold" if column.is_selected else None,
        )
    stdout.print(table)
    if unmeasured_names:
        print_line(f"Also dropped, the least relevant last: {', '.join(unmeasured_names)}")
    print_line(
        f"The cost is the increase in {METRICS[summary.metric].label}, from {format_number(details.loss)} "
        f"({details.validation}), given the other kept columns. A stand-in can replace a column at "
        "little cost.",
        "dim",
    )
    stdout.print()
    print_search_result(summary, run_directory)
    print_line(f"Next, give search or train --inputs-from {shlex.quote(str(run_directory))}", wrap=False)


def print_train_result(summary: RunSummary, run_directory: Path) -> None:
    if summary.details:
        details = summary.get_details(TrainDetails)
        epoch, training_loss, validation_loss = next(
            point for point in summary.curve if point[0] == details.best_epoch
        )
        print_line(
            f"{details.algorithm} ran for {format_count(details.epoch_count, 'epoch')}, "
            f"until {details.stop_reason}. Epoch {epoch:,} is kept, with {details.curve_metric} "
            f"{format_number(training_loss)} in training and {format_number(validation_loss)} in validation."
        )
    print_search_result(summary, run_directory)


def _print_pareto_front(summary: RunSummary) -> None:
    loss_heading = f"CV {METRICS[summary.metric].label}"
    table = create_table("", "Network", "File", "Parameters", loss_heading, text_column_count=3)
    for model in summary.front:
        is_best = model == summary.best
        table.add_row(
            "*" if is_best else "",
            model.description,
            (model.file or "").removesuffix(".evonet"),
            f"{model.parameters:,}",
            format_cv_loss(model),
            style="bold" if is_best else None,
        )
    stdout.print(table, "")


def _print_losses(summary: RunSummary) -> None:
    label = METRICS[summary.metric].label
    table = create_table("", f"CV {label}", f"Test {label}")
    for name, model in (("Best network", summary.best), ("Ensemble", summary.ensemble)):
        if model:
            test_loss = format_number(model.test_loss) + format_margin(model.test_margin)
            table.add_row(name, format_cv_loss(model), test_loss)
    for name, losses in (("Linear model", summary.linear), ("Baseline (no inputs)", summary.baseline)):
        if losses:
            table.add_row(name, format_number(losses.cv_loss), format_number(losses.test_loss))
    stdout.print("", table, "")


def _print_costs(run_directory: Path) -> None:
    """Print the mean cost on the held-out rows, if the user gave costs."""
    run = StoredRun(run_directory)
    if not run.options.get("cost"):
        return
    model = run.load_model(HOLDOUT_MODEL_FILE)
    subset_name = TEST if run.summary.rows["test"] else VALIDATION
    statistics = build_subsets(run, model, [subset_name])[subset_name].statistics.classification
    if statistics and statistics.cost_comparison:
        print_line(describe_costs(model, statistics.cost_comparison, subset_name), "bold")
