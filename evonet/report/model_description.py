"""What the terminal and the page say about a model itself: its rules, coefficients and lookups."""

import numpy as np

from evonet.data.diagnostics import format_count
from evonet.model.formula import Formula, build_formula
from evonet.model.model import Model
from evonet.nets.lookups import TextLookup
from evonet.report.blocks import Table
from evonet.report.formatting import format_number, format_percent, quote_names
from evonet.report.statistics import CostComparison
from evonet.storage.summary import RunSummary

_MAX_COEFFICIENT_COLUMNS = 8
_MAX_PRECISE_COLUMNS = 3  # more columns get fewer digits, so that they fit a terminal


def get_positive_label(model: Model) -> str | None:
    index = model.decision.positive_class
    return None if index is None else model.schema.classes[index]


def get_threshold(model: Model, positive_class: int) -> float | None:
    """Return the probability of `positive_class` above which a model of two classes predicts it.

    It is None if the costs make one answer the cheaper at every probability, or reverse the rule.
    """
    if not model.decision.costs:
        return 0.5
    costs = np.array(model.decision.costs)
    negative_class = 1 - positive_class
    false_positive_cost = costs[negative_class, positive_class] - costs[negative_class, negative_class]
    false_negative_cost = costs[positive_class, negative_class] - costs[positive_class, positive_class]
    if min(false_positive_cost, false_negative_cost) <= 0:
        return None
    return float(false_positive_cost / (false_positive_cost + false_negative_cost))


def describe_model_rules(model: Model) -> list[str]:
    """Describe the model's threshold, exposure, quantile, constraints and identifiers."""
    schema = model.schema
    sentences = []
    subject = "The prediction"
    if (positive_class := model.decision.positive_class) is not None:
        label = quote_names([schema.classes[positive_class]])
        subject = f"The probability of {label}"
        threshold = get_threshold(model, positive_class)
        rule = "" if threshold is None else f", predicted above a probability of {threshold:.4g}"
        sentences.append(f"The positive class is {label}{rule}.")
    if model.quantile is not None:
        sentences.append(f"It predicts the {model.quantile:g} quantile.")
    if model.exposure_input is not None:
        sentences.append(f"It is proportional to {quote_names([schema.inputs[model.exposure_input].name])}.")
    for direction, verb in ((1, "falls"), (-1, "rises")):
        if names := [name for name, sign in model.monotonic if sign == direction]:
            sentences.append(f"{subject} never {verb} with an increase in {quote_names(names, len(names))}.")
    sentences += [
        f"It lists {format_count(len(column.levels), 'identifier')} of {quote_names([column.name])}."
        for column in schema.inputs
        if column.is_identifier and column.levels
    ]
    return sentences


def is_refitted_with_test_rows(summary: RunSummary) -> bool:
    """A final fit can fail or run out of time. Run format 1 does not record that."""
    final_row_count = summary.rows["final"]
    return summary.rows["development"] < final_row_count == (summary.best.training_rows or final_row_count)


def describe_costs(model: Model, costs: CostComparison, subset_name: str) -> str:
    condition = ", when it must answer them all," if model.decision.can_abstain else ""
    text = (
        f"On the {subset_name.lower()} rows the model's mean cost{condition} is "
        f"{format_number(costs.model_cost)}, against {format_number(costs.constant_cost)} for the best "
        f"constant answer, {quote_names([costs.constant_class])}"
    )
    if costs.model_cost >= costs.constant_cost:
        return f"{text}: it saves nothing."
    return f"{text}: a saving of {format_percent(1 - costs.model_cost / costs.constant_cost)}."


def get_constant_half_widths(model: Model) -> list[float]:
    """Return each target's half width if the intervals are symmetric and constant, or else []."""
    intervals = model.intervals
    if intervals is None or intervals.spread:
        return []
    offsets = np.split(intervals.offsets.values, intervals.offsets.starts[1:-1])
    return [] if any(map(np.ptp, offsets)) else [float(values[0, 0]) for values in offsets]


def describe_intervals(model: Model) -> str:
    half_widths = get_constant_half_widths(model)
    return (
        f"± {', '.join(map(format_number, half_widths))}" if half_widths else "its width depends on the row"
    )


def count_lookup_entries(model: Model) -> dict[str, int]:
    """Return the entry count by key. Of lookups with the same key, as in an ensemble, the largest counts."""
    entry_counts: dict[str, int] = {}
    for lookup in (lookup for network in model.networks for lookup in network.lookups):
        key = lookup.describe(model.schema.input_names)
        entry_count = len(lookup.terms if isinstance(lookup, TextLookup) else lookup.keys)
        entry_counts[key] = max(entry_count, entry_counts.get(key, 0))
    return entry_counts


def build_lookup_table(model: Model) -> Table:
    caption = "Each gives the network learned numbers for a category, a cross of columns (a x b) or a text."
    rows = [[key, f"{count:,}"] for key, count in count_lookup_entries(model).items()]
    return Table("Lookup tables", ["Lookup", "Entries"], rows, caption)


def build_coefficient_table(model: Model, max_row_count: int | None = None) -> Table | None:
    """Tabulate a linear model. Return None for any other, or for one of more than `max_row_count` terms."""
    formula = build_formula(model) if model.networks[0].family == "linear" else None
    if formula is None or len(formula.terms) > (max_row_count or len(formula.terms)):
        return None
    coefficients = np.vstack([formula.intercepts, formula.coefficients])
    headings, rule = _describe_scores(model, formula)
    if len(model.schema.classes) == 2:
        positive_class = get_positive_class(model)
        coefficients = coefficients[:, [positive_class]] - coefficients[:, [1 - positive_class]]
    if len(headings) > _MAX_COEFFICIENT_COLUMNS:
        return None
    terms = ["(intercept)", *(formula.definitions.get(term, term) for term in formula.terms)]
    digit_count = 6 if len(headings) <= _MAX_PRECISE_COLUMNS else 3
    rows = [
        [term, *(_format_coefficient(value, digit_count, is_intercept=index == 0) for value in values)]
        for index, (term, values) in enumerate(zip(terms, coefficients, strict=True))
        if index == 0 or values.any()
    ]
    return Table("Coefficients", ["Term", *headings], rows, " ".join([rule, *formula.legend]))


def get_positive_class(model: Model) -> int:
    """Return the positive of two classes. Model format 1 stores none, and gets the second."""
    return 1 if model.decision.positive_class is None else model.decision.positive_class


def _describe_scores(model: Model, formula: Formula) -> tuple[list[str], str]:
    """Return the heading of each column of coefficients, and what their sums mean."""
    schema = model.schema
    total = "the sum of coefficient × term"
    if len(schema.classes) == 2:
        return [
            "Coefficient"
        ], f"The log odds of {quote_names([schema.classes[get_positive_class(model)]])} = {total}."
    if schema.classes:
        return list(schema.classes), f"Each class's probability is proportional to exp({total})."
    rules = [
        f"{name} = {prefix}{total}{suffix}."
        for name, (prefix, suffix) in zip(formula.output_names, formula.output_templates, strict=True)
    ]
    return formula.output_names if len(rules) > 1 else ["Coefficient"], " ".join(rules)


def _format_coefficient(value: float, digit_count: int, is_intercept: bool) -> str:
    """A large intercept keeps its digits, because the terms may cancel most of it."""
    return f"{value:.12g}" if is_intercept and abs(value) >= 1e4 else f"{value:.{digit_count}g}"
