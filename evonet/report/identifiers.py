"""The test loss for known and for new identifiers, as the terminal and the page show it."""

from evonet.fitness.metrics import METRICS
from evonet.report.blocks import Table
from evonet.report.formatting import format_number
from evonet.storage.summary import RunSummary


def build_identifier_table(summary: RunSummary) -> Table:
    label = METRICS[summary.metric].label
    rows = [
        [
            identifier.column,
            f"{identifier.known_rows:,}",
            format_number(identifier.known_loss),
            f"{identifier.new_rows:,}",
            ("~" if identifier.simulated else "") + format_number(identifier.new_loss),
        ]
        for identifier in summary.identifiers
    ]
    caption = "The best network on test rows whose identifier it knows, and on those with a new or empty one."
    if any(identifier.simulated for identifier in summary.identifiers):
        caption += " ~ marks too few new ones: the loss is that of all test rows with the identifier hidden."
    headings = ["Identifier", "Known rows", f"Known {label}", "New or empty rows", f"New {label}"]
    return Table("Known and new identifiers", headings, rows, caption)
