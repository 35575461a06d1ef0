"""Changing a classifier's threshold, costs, priors and abstention."""

from dataclasses import replace

import numpy as np

from evonet.config.edit import EditOptions
from evonet.config.options import format_flag
from evonet.errors import InputError, format_suggestion
from evonet.model.model import Model
from evonet.nets.layers import Dense, Softmax
from evonet.postprocessing.decisions import compute_prior_shift, find_class_index, parse_costs, parse_priors


def edit_decision(model: Model, options: EditOptions) -> Model:
    """Apply the decision options that are set, and keep the rest of the model's decision."""
    requested = {
        "threshold": options.threshold,
        "positive_class": options.positive_class,
        "cost": options.cost or None,
        "prior": options.prior or None,
        "accept": options.accept,
        "reject": options.reject,
    }
    flags = [format_flag(name) for name, value in requested.items() if value is not None]
    classes = model.schema.classes
    if flags and not classes:
        raise InputError(f"{flags[0]} is for classes, but this model predicts a number.")
    if options.threshold is not None and options.cost:
        raise InputError("--threshold and --cost both set the decision. Give one of them.")
    if options.positive_class is not None:
        model = _set_positive_class(model, options.positive_class)
    if options.prior:
        model = _set_priors(model, parse_priors(options.prior, classes))
    decision = model.decision
    if options.cost:
        decision = replace(decision, costs=parse_costs(options.cost, classes))
    if options.threshold is not None:
        decision = replace(decision, costs=_build_threshold_costs(model, options.threshold))
    if options.accept is not None:
        decision = replace(decision, accept=options.accept)
    if options.reject is not None:
        decision = replace(decision, reject=options.reject)
    return replace(model, decision=decision)


def _require_two_classes(model: Model, flag: str) -> None:
    if (class_count := len(model.schema.classes)) != 2:
        raise InputError(
            f"{flag} is for two classes, but this model has {class_count}. Use --cost or --accept."
        )


def _set_positive_class(model: Model, label: str) -> Model:
    _require_two_classes(model, "--positive-class")
    classes = model.schema.classes
    index = find_class_index(label, classes)
    if index is None:
        raise InputError(f"--positive-class {label} is not a class. {format_suggestion(label, classes)}")
    monotonic = model.monotonic
    if index != model.decision.positive_class:  # the directions refer to the positive class
        monotonic = tuple((name, -direction) for name, direction in monotonic)
    return replace(model, decision=replace(model.decision, positive_class=index), monotonic=monotonic)


def _build_threshold_costs(model: Model, threshold: float) -> tuple[tuple[float, ...], ...]:
    """Return the costs under which the positive class is the cheaper answer above `threshold`."""
    _require_two_classes(model, "--threshold")
    positive_class = model.decision.positive_class
    if positive_class is None:
        raise InputError(
            "This model is from a release that stored no positive class. Add --positive-class, with the "
            "class that --threshold is the probability of."
        )
    costs = np.zeros((2, 2))
    costs[1 - positive_class, positive_class] = threshold
    costs[positive_class, 1 - positive_class] = 1 - threshold
    return tuple(map(tuple, costs.tolist()))


def _set_priors(model: Model, priors: tuple[float, ...]) -> Model:
    frequencies = np.array(model.decision.class_frequencies)
    if not len(frequencies):
        raise InputError(
            "--prior needs the class frequencies of training, which this model does not store. Use --cost, "
            "or fit it again with `evonet train --retrain` and --prior."
        )
    shift = compute_prior_shift(frequencies, priors)
    new_frequencies = frequencies * np.exp(shift.bias)
    decision = replace(
        model.decision, class_frequencies=tuple((new_frequencies / new_frequencies.sum()).tolist())
    )
    match model.networks, model.networks[0].layers, model.head:
        case [network], [*_, Dense(), Softmax()], []:
            return replace(model, networks=(shift.merge_into(network),), decision=decision)
        case _:
            return replace(model, head=(*model.head, *shift.build_layers()), decision=decision)
