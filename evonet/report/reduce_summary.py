"""The description of a `reduce` run that the terminal and the report share."""

from evonet.data.diagnostics import format_count
from evonet.model.reduction import PCA_FAMILY
from evonet.report.blocks import Table
from evonet.report.formatting import format_number, format_percent
from evonet.storage.details import ReduceDetails
from evonet.storage.summary import RunSummary


def describe_reduction(summary: RunSummary) -> list[str]:
    """Return sentences on the reconstruction error, its baseline and the false alarms."""
    details = summary.get_details(ReduceDetails)
    best = summary.best
    components = format_count(details.component_count, "component")
    if best.test_loss is None:
        location = "In validation"
        loss = best.cv_loss
        pca_loss = summary.baseline.cv_loss
    else:
        location = f"On {format_count(summary.rows['test'], 'test row')}"
        loss = best.test_loss
        pca_loss = summary.baseline.test_loss
    sentences = [f"{location}, the reconstruction error from {components} is {format_number(loss)}."]
    if best.family == PCA_FAMILY:
        sentences.append("They are principal components: no nonlinear network did better.")
    elif pca_loss is not None:
        sentences.append(f"With as many principal components it is {format_number(pca_loss)}.")
    if details.test_novel_fraction is not None:
        sentences.append(
            f"{format_percent(details.test_novel_fraction)} of the test rows are flagged as novel."
        )
    return sentences


def build_component_table(details: ReduceDetails) -> Table:
    counts = [score.component_count for score in details.component_scores]
    rows = [
        [str(score.component_count), format_number(score.pca_loss), format_number(score.autoencoder_loss)]
        for score in details.component_scores
    ]
    return Table(
        "Validation error by component count",
        ["Components", "PCA", "Best autoencoder"],
        rows,
        "The mean squared error of the columns, with numbers in standard deviations.",
        width="half",
        highlighted_row=counts.index(details.component_count),
    )
