"""The sections for a run on a table with a target."""

from evonet.report.blocks import Section, Table, Text
from evonet.report.formatting import format_number
from evonet.report.model_description import is_refitted_with_test_rows
from evonet.report.sections.classification import build_classification_blocks
from evonet.report.sections.inputs import build_inputs_section, measure_sensitivity
from evonet.report.sections.network import build_network_section
from evonet.report.sections.overview import build_overview_section
from evonet.report.sections.regression import build_regression_blocks
from evonet.report.sections.search import build_search_section
from evonet.report.sections.segments import build_segment_section
from evonet.report.stored_run import StoredRun
from evonet.report.subsets import TEST, VALIDATION, Subsets, build_subsets
from evonet.storage.details import SelectDetails
from evonet.storage.file_names import HOLDOUT_MODEL_FILE


def build_supervised_sections(run: StoredRun) -> list[Section]:
    model = run.load_model(HOLDOUT_MODEL_FILE)
    subsets = build_subsets(run, model)
    sensitivity = measure_sensitivity(model, subsets)
    leading_names = [model.schema.input_names[index] for index in sensitivity.leading_inputs]
    has_user_costs = bool(run.options.get("cost"))  # some metrics give a model costs of their own
    if model.schema.classes:
        accuracy_blocks = build_classification_blocks(model, subsets, has_user_costs)
    else:
        accuracy_blocks = build_regression_blocks(model, subsets)
    return [
        build_overview_section(run, model, subsets, leading_names, has_user_costs),
        *([_build_selection_section(run)] if run.metadata.kind == "select" else []),
        Section("Accuracy", [Text(_describe_subsets(run, subsets)), *accuracy_blocks]),
        build_segment_section(run.summary, model, subsets, sensitivity.ranking),
        build_inputs_section(run, model, subsets, sensitivity),
        build_network_section(run, model, sensitivity.ranking),
        build_search_section(run),
    ]


def _build_selection_section(run: StoredRun) -> Section:
    details = run.summary.get_details(SelectDetails)
    rows = [
        [
            f"{column.name} (forced)" if column.is_forced else column.name,
            ", ".join(column.substitutes),
            format_number(column.cost),
        ]
        for column in details.columns
        if column.is_selected
    ]
    caption = (
        f"In the selection ({details.validation}), their loss together was {format_number(details.loss)}. "
        "A stand-in is a dropped column that could replace a kept one."
    )
    headings = ["Column", "Stand-ins", "Rise in the loss without it"]
    return Section("Selection", [Table("The kept columns", headings, rows, caption, text_column_count=2)])


def _describe_subsets(run: StoredRun, subsets: Subsets) -> str:
    """Describe which fit the figures of each subset come from."""
    summary = run.summary
    validation = subsets[VALIDATION]
    sentences = ["Training figures come from rows that the network was fitted on, so they are optimistic."]
    if summary.best.estimated:
        sentences.append("It was distilled from the ensemble, and the validation figures are the ensemble's.")
    else:
        sentences.append("Validation figures come from rows held out while searching, and guided the choice.")
    if validation.statistics.classification and len(validation.indices) > validation.statistics.row_count:
        sentences.append("The folds were drawn several times, so their counts are means.")
    if TEST in subsets:
        sentences.append(
            "Test figures and the plots of inputs come from the network as fitted without the test rows."
        )
        if is_refitted_with_test_rows(summary):
            sentences.append("The saved model was then fitted again with them.")
    if sampled_names := [name.lower() for name, subset in subsets.items() if subset.is_sampled]:
        sentences.append(f"The {' and '.join(sampled_names)} rows here are a random sample.")
    return " ".join(sentences)
