"""The options of `evonet edit`."""

from dataclasses import dataclass
from typing import Annotated

from msgspec import Meta

from evonet.config.options import PositiveInt, Probability, declare_option


@dataclass(frozen=True)
class EditOptions:
    threshold: Annotated[float, Meta(gt=0, lt=1)] | None = declare_option(
        None,
        "Predict the positive of two classes above this probability. It replaces any costs.",
        "Decision",
        "P",
    )
    positive_class: str | None = declare_option(
        None, "The class that --threshold refers to. Default: the model's.", "Decision", "LABEL"
    )
    cost: tuple[str, ...] = declare_option(
        (),
        "The cost of one kind of misclassification, such as bad:good=5. Others cost 1.",
        "Decision",
        "TRUE:PREDICTED=X",
    )
    prior: tuple[str, ...] = declare_option(
        (),
        "A class's frequency where the model will be used, such as bad=0.05; or equal.",
        "Decision",
        "CLASS=X",
    )
    accept: Probability | None = declare_option(
        None, "Predict a class only if it has at least this probability. 0 turns it off.", "Decision", "P"
    )
    reject: Probability | None = declare_option(
        None, "Predict a class only if no other exceeds this probability. 1 turns it off.", "Decision", "P"
    )
    weights: str | None = declare_option(
        None, "An edited table from `evonet export --format weights`, or some of its rows.", "Network", "FILE"
    )
    remove_unit: tuple[str, ...] = declare_option(
        (),
        "Remove this hidden unit, numbered as in the weights table. Default layer: the first hidden one.",
        "Network",
        "[LAYER:]UNIT",
        True,
    )
    prune_units: PositiveInt | None = declare_option(
        None, "Remove this many hidden units, those that contribute least.", "Network"
    )
