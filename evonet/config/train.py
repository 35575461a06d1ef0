"""The options of `evonet train`."""

import math
from dataclasses import dataclass, field
from typing import Annotated, Literal

from msgspec import Meta

from evonet.config.options import NonNegativeFloat, PositiveInt, declare_option
from evonet.config.settings import SupervisedSettings
from evonet.errors import InputError


@dataclass(frozen=True)
class NetworkOptions:
    net: str | None = declare_option(
        None, "The family: mlp, rbf, pnn, grnn, linear or gmdh.", "Main", "FAMILY"
    )
    layers: tuple[int, ...] = declare_option(
        (), "Units in each hidden layer, such as 80 or 32,16.", "Main", "LIST", comma_separated=True
    )
    activation: tuple[str, ...] = declare_option(
        (),
        "silu (default), relu, tanh, logistic, sine, exp or identity: one, or one for each layer.",
        "Main",
        "LIST",
        comma_separated=True,
    )
    retrain: str | None = declare_option(
        None, "Train this network's architecture from scratch.", "Main", "RUN|MODEL"
    )
    continue_from: str | None = declare_option(None, "Continue from this MLP's weights.", "Main", "RUN|MODEL")
    scaling: Literal["standard", "minmax", "robust"] | None = declare_option(
        None, "standard (an MLP's default), minmax to [-1, 1], or robust.", "Network", "NAME"
    )
    components: PositiveInt | None = declare_option(
        None, "Read this many principal components of the inputs.", "Network"
    )
    smoothing: Annotated[float, Meta(ge=1e-3, le=1e3)] | None = declare_option(
        None, "A PNN's or GRNN's kernel width. Default: learned.", "Network"
    )
    gene: tuple[str, ...] = declare_option(
        (), "Set one of the family's genes, such as kernel=gaussian.", "Network", "NAME=VALUE"
    )

    def __post_init__(self) -> None:
        if self.retrain and self.continue_from:
            raise InputError("--retrain starts from scratch and --continue-from does not. Give one of them.")
        if not (self.net or self.source_path):
            raise InputError("Name a family with --net, or a network with --retrain or --continue-from.")
        if min(self.layers, default=1) < 1:
            raise InputError("Each of --layers needs at least 1 unit. For no hidden layer, use --net linear.")

    @property
    def source_path(self) -> str | None:
        """The run or model that `retrain` or `continue_from` names."""
        return self.retrain or self.continue_from


@dataclass(frozen=True)
class TrainingOptions:
    """The MLP training options. Each one that is set becomes the gene of the same name."""

    algorithm: (
        Literal[
            "adamw", "muon", "backprop", "cg", "bfgs", "lbfgs", "lm", "quickprop", "delta-bar-delta", "evolve"
        ]
        | None
    ) = declare_option(
        None,
        "adamw (default), muon, backprop, cg, bfgs, lbfgs, lm, quickprop, delta-bar-delta or evolve.",
        "MLP training",
        "NAME",
    )
    loss: Literal["squared", "cross-entropy", "absolute"] | None = declare_option(
        None, "squared, cross-entropy or absolute. Default: by the task.", "MLP training", "NAME"
    )
    output_activation: Literal["identity", "logistic", "tanh", "exp", "sine", "relu"] | None = declare_option(
        None, "Default: identity, or logistic for classes under squared error.", "MLP training", "NAME"
    )
    decay: NonNegativeFloat | None = declare_option(None, "Weight decay.", "MLP training")
    rate: Annotated[float, Meta(ge=1e-12)] | None = declare_option(
        None, "The learning rate at the start.", "MLP training"
    )
    final_rate: NonNegativeFloat | None = declare_option(
        None, "backprop's last rate. Default: a tenth.", "MLP training"
    )
    momentum: Annotated[float, Meta(ge=0, le=0.999)] | None = declare_option(
        None, "backprop's momentum. Default: 0.9.", "MLP training"
    )
    batch: Annotated[int, Meta(ge=1, le=4096)] | None = declare_option(
        None, "Rows in each step of adamw or backprop.", "MLP training"
    )
    presentation: Literal["shuffled", "fixed"] | None = declare_option(
        None, "Whether backprop shuffles the rows for each epoch (default).", "MLP training", "shuffled|fixed"
    )
    epochs: Annotated[int, Meta(ge=1, le=1_000_000)] | None = declare_option(
        None, "Stop after this many passes, iterations or generations.", "Stopping"
    )
    target_error: NonNegativeFloat | None = declare_option(
        None, "Stop when the training error is this low.", "Stopping"
    )
    patience: PositiveInt | None = declare_option(
        None, "Stop after this many epochs without a better validation error.", "Stopping"
    )
    restore: Literal["best", "last"] | None = declare_option(
        None, "The epoch whose weights are kept. Default: best.", "Stopping", "best|last"
    )
    refit: bool = declare_option(False, "Then train again on all the rows, up to the best epoch.", "Stopping")


@dataclass(frozen=True)
class TrainSettings(SupervisedSettings):
    network: NetworkOptions = field(default_factory=NetworkOptions)
    training: TrainingOptions = field(default_factory=TrainingOptions)

    @property
    def max_seconds(self) -> float:
        """Training has no default time limit."""
        return self.budget.time_limit or math.inf
