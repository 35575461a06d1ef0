"""The first screen of a supervised run's report: the result and its reliability, in plain sentences."""

from collections.abc import Sequence

import numpy as np

from evonet.data.diagnostics import format_count
from evonet.fitness.metrics import METRICS
from evonet.model.model import Model
from evonet.report.blocks import Card, Cards, Section, Table, Text
from evonet.report.formatting import format_cv_loss, format_margin, format_number, format_percent, quote_names
from evonet.report.model_description import describe_costs, describe_model_rules
from evonet.report.sections.caveats import find_caveats
from evonet.report.statistics import CostComparison
from evonet.report.statistics_tables import SCORE_LABELS
from evonet.report.stored_run import StoredRun
from evonet.report.subsets import TRAINING, Subsets, get_held_out_name
from evonet.storage.file_names import BEST_MODEL_FILE
from evonet.storage.summary import RunSummary

_MAX_NAMED_INPUTS = 3
_AMOUNT_METRICS = ("poisson", "tweedie", "gamma")  # their targets are too noisy for R² to mean much


def build_overview_section(
    run: StoredRun, model: Model, subsets: Subsets, leading_inputs: Sequence[str], has_user_costs: bool
) -> Section:
    """Build the summary. `leading_inputs` names the most important inputs, in order."""
    summary = run.summary
    describe_errors = _describe_accuracy if model.schema.classes else _describe_absolute_error
    classification = subsets[get_held_out_name(subsets)].statistics.classification
    costs = classification.cost_comparison if classification and has_user_costs else None
    paragraphs = [
        describe_costs(model, costs, get_held_out_name(subsets)) if costs else "",
        f"{_describe_search(summary)} {_describe_inputs(summary, leading_inputs)}",
        # With unequal costs the accuracy is not the aim, and would read as a weakness.
        _describe_loss(summary) if costs else f"{_describe_loss(summary)} {describe_errors(model, subsets)}",
        _describe_uncertainty(summary),
        " ".join(describe_model_rules(run.load_model(BEST_MODEL_FILE))),
    ]
    return Section(
        "Summary",
        [
            *(Text(text, is_warning=True) for text in find_caveats(summary, model, subsets)),
            *(Text(text) for text in paragraphs if text),
            _build_cards(summary, subsets, costs),
            _build_alternatives_table(summary),
        ],
    )


def _describe_search(summary: RunSummary) -> str:
    network = f"{summary.best.description}, with {format_count(summary.best.parameters, 'parameter')}"
    if summary.trials <= 1:
        return f"The network is {network}."
    candidates = "sets of inputs" if summary.kind == "select" else "networks"
    return f"evonet tried {summary.trials:,} {candidates} in {summary.seconds:.1f} s and chose {network}."


def _describe_inputs(summary: RunSummary, leading_inputs: Sequence[str]) -> str:
    inputs = summary.best.inputs
    if summary.dropped:
        text = f"It needs {len(inputs):,} of the {len(inputs) + len(summary.dropped):,} usable columns"
    else:
        text = f"It needs all {len(inputs):,} usable columns" if len(inputs) > 1 else "It needs one column"
    if len(inputs) <= _MAX_NAMED_INPUTS:
        return f"{text}: {quote_names(inputs)}."
    if leading_inputs:
        return f"{text}, and depends most on {quote_names(leading_inputs[:_MAX_NAMED_INPUTS])}."
    return f"{text}."


def _describe_loss(summary: RunSummary) -> str:
    has_test = summary.best.test_loss is not None
    best_loss, baseline_loss, linear_loss = (
        (model.test_loss if has_test else model.cv_loss) if model else None
        for model in (summary.best, summary.baseline, summary.linear)
    )
    rows = "In validation"
    if has_test:
        rows = f"On {format_count(summary.rows['test'], 'test row')} that no choice saw"
    label = METRICS[summary.metric].label
    if len(summary.targets) > 1:
        label += ", relative to each target's spread,"
    references = f"{format_number(baseline_loss)} for a baseline that ignores the inputs"
    if linear_loss is not None:
        references += f" and {format_number(linear_loss)} for a linear model"
    return f"{rows}, its {label} is {format_number(best_loss)}, against {references}. Lower is better."


def _describe_accuracy(model: Model, subsets: Subsets) -> str:
    subset = subsets[get_held_out_name(subsets)]
    training = subsets[TRAINING].rows
    decision = model.decision
    majority_class = int(np.bincount(training.y[:, 0].astype(int), training.weights).argmax())
    majority_fraction = float(np.average(subset.rows.y[:, 0] == majority_class, weights=subset.rows.weights))
    subject = "Made to answer, it" if decision.can_abstain else "It"
    text = (
        f"{subject} names the right class for {format_percent(1 - subset.statistics.losses['error'])} of "
        f"those rows; always answering {quote_names([model.schema.classes[majority_class]])} would be "
        f"right for {format_percent(majority_fraction)}."
    )
    if decision.costs:
        text += " Its answers weigh some mistakes more than others, which can lower that share."
    if decision.can_abstain and (classification := subset.statistics.classification):
        text += f" Its thresholds leave {format_percent(classification.unknown)} of the rows as unknown."
    return text


def _describe_absolute_error(model: Model, subsets: Subsets) -> str:
    target, statistics = next(iter(subsets[get_held_out_name(subsets)].statistics.regression.items()))
    text = f"A prediction of {quote_names([target])} is off by {format_number(statistics.mae)} on average"
    if not model.intervals:
        return f"{text}."
    return (
        f"{text}. Its {100 * model.intervals.coverage:g}% intervals hold "
        f"{format_percent(statistics.coverage)} of those rows, and are "
        f"{format_number(statistics.interval_width)} wide on average."
    )


def _describe_uncertainty(summary: RunSummary) -> str:
    loss = summary.best.test_loss
    margin = summary.best.test_margin
    if loss is None or margin is None:
        return ""
    if not margin:
        return "The test rows are too few or too alike to show how uncertain that figure is."
    text = (
        f"Another sample of rows would give another figure: the true {METRICS[summary.metric].label} "
        f"probably lies between {format_number(max(0.0, loss - margin))} and {format_number(loss + margin)} "
        "(95% confidence)."
    )
    linear_loss = summary.linear.test_loss if summary.linear else None
    if linear_loss is None or summary.best.family == "linear":
        return text
    if abs(linear_loss - loss) <= margin:
        return f"{text} The linear model is within that range, so it may be just as good."
    return (
        f"{text} The linear model is {'worse' if linear_loss > loss else 'better'} by more than that margin."
    )


def _build_cards(summary: RunSummary, subsets: Subsets, costs: CostComparison | None) -> Cards:
    best = summary.best
    subset_name = get_held_out_name(subsets)
    statistics = subsets[subset_name].statistics
    row_count = format_count(statistics.row_count, "row")
    loss = best.cv_loss if best.test_loss is None else best.test_loss
    label = METRICS[summary.metric].label
    if summary.metric in SCORE_LABELS and loss is not None:
        label = SCORE_LABELS[summary.metric]
        loss = 1 - loss
    caption = f"{format_margin(best.test_margin).strip()} (95% confidence)" if best.test_margin else row_count
    cards = [Card(f"{subset_name} {label}", format_number(loss), caption)]
    if costs:
        caption = (
            f"against {format_number(costs.constant_cost)} for always {quote_names([costs.constant_class])}"
        )
        cards.insert(0, Card(f"{subset_name} mean cost", format_number(costs.model_cost), caption))
    if statistics.classification:
        cards.append(
            Card(f"{subset_name} accuracy", format_percent(1 - statistics.losses["error"]), row_count)
        )
    else:
        target, regression = next(iter(statistics.regression.items()))
        if summary.metric in _AMOUNT_METRICS and regression.gini is not None:
            cards.append(
                Card(f"{subset_name} Gini", format_number(regression.gini), "1 is a perfect ranking")
            )
        else:
            cards.append(Card(f"{subset_name} R²", format_number(regression.r2), f"of {target}"))
    cards.append(Card("Inputs", f"{len(best.inputs):,}", f"of {len(best.inputs) + len(summary.dropped):,}"))
    cards.append(Card("Parameters", f"{best.parameters:,}", best.description))
    return Cards(cards)


def _build_alternatives_table(summary: RunSummary) -> Table:
    label = METRICS[summary.metric].label
    rows = [
        [
            model.description if model.description.startswith(name) else f"{name}: {model.description}",
            f"{model.parameters:,}",
            format_cv_loss(model),
            format_number(model.test_loss),
        ]
        for name, model in (("Best network", summary.best), ("Ensemble", summary.ensemble))
        if model
    ]
    rows += [
        [name, "", format_number(losses.cv_loss), format_number(losses.test_loss)]
        for name, losses in (("Linear model", summary.linear), ("Baseline, with no inputs", summary.baseline))
        if losses
    ]
    caption = ""
    if any(model and model.estimated for model in (summary.best, summary.ensemble)):
        caption = "~ marks an estimate, because a network was distilled from an ensemble."
    headings = ["Model", "Parameters", f"Validation {label}", f"Test {label}"]
    return Table("Against the alternatives", headings, rows, caption, highlighted_row=0)
