"""Building a genome from the options of `train` and the genes inherited from a base model."""

from collections.abc import Container
from itertools import pairwise
from typing import Any

import msgspec
import numpy as np

from evonet.config.options import flatten_options, format_flag
from evonet.config.train import TrainSettings
from evonet.data.schema import Schema
from evonet.errors import InputError, format_suggestion
from evonet.fitness.lookup_config import LOOKUP_GENES, has_own_lookup
from evonet.fitness.table import TableEvaluator
from evonet.genome.crosses import Cross
from evonet.genome.genome import Genome
from evonet.genome.space import SearchSpace
from evonet.nets.families.base import Gene, Genes
from evonet.nets.families.rbf import CENTER_COUNTS
from evonet.nets.families.registry import FAMILIES
from evonet.nets.training.architecture import HIDDEN_ACTIVATIONS
from evonet.workflows.train.optimizers import TRAIN_OPTIMIZERS

MAX_WEIGHTS = 10_000_000
MAX_LAYERS = 32
_DEFAULT_HIDDEN_SIZES = (32,)
_DEFAULT_ACTIVATIONS = ("silu",)
_ARCHITECTURE_OPTIONS = ("layers", "activation", "scaling", "components", "output_activation")
_OPTIMIZER_OPTIONS = {name for optimizer in TRAIN_OPTIMIZERS.values() for name in optimizer.default_genes}
_INHERITED_GENES = {"output_activation", "patience", "target_error", "restore", "scaling", "components"}
_EMBEDDING_GENES = {"curves", "knots", "pliancy"}
_ALWAYS_ACTIVE_GENES = {"scaling", "components", "smoothing"}
_CLASSIC_RBF_GENES = {"placement": "kmeans", "kernel": "gaussian", "metric": "neighbours"}


def get_trainable_inputs(schema: Schema) -> tuple[int, ...]:
    """Return the indices of all inputs but the exposure, which multiplies the outputs instead."""
    return tuple(index for index, column in enumerate(schema.inputs) if not column.is_exposure)


def is_trained_by_epochs(family: str, inherited_genes: Genes, settings: TrainSettings) -> bool:
    """Return whether the network is an MLP under the options of `train`, not under the search's trainer."""
    network = settings.network
    if family != "mlp" or network.gene:
        return False
    has_overrides = _get_overrides(settings.training) or network.layers or network.activation
    return bool(has_overrides or network.continue_from or "optimiser" not in inherited_genes)


def build_mlp_genes(
    inherited_genes: Genes, settings: TrainSettings, is_classification: bool
) -> dict[str, Any]:
    """Return the genes of an MLP that is trained by epochs."""
    network_overrides = _get_overrides(settings.network)
    training_overrides = _get_overrides(settings.training)
    is_continued = bool(settings.network.continue_from)
    _reject_options(network_overrides, ("smoothing",), "is for --net pnn or grnn.")
    if is_continued:
        reason = "cannot change in --continue-from. Use --retrain."
        _reject_options(network_overrides | training_overrides, _ARCHITECTURE_OPTIONS, reason)
    algorithm: str = training_overrides.get("algorithm") or inherited_genes.get("algorithm", "adamw")
    default_genes = TRAIN_OPTIMIZERS[algorithm].default_genes
    reason = f"means nothing to --algorithm {algorithm}. Leave it out."
    _reject_options(training_overrides, _OPTIMIZER_OPTIONS - set(default_genes), reason)

    inherited_names = _INHERITED_GENES | {gene.name for gene in LOOKUP_GENES}
    # Rates and decays do not carry over from another algorithm, nor from the search's trainer.
    if inherited_genes.get("algorithm") == algorithm:
        inherited_names |= {*default_genes, "loss"}
    if algorithm != "lm" and not is_continued:
        inherited_names |= _EMBEDDING_GENES
    genes = {"algorithm": algorithm, "scaling": "standard", **default_genes}
    genes |= {name: value for name, value in inherited_genes.items() if name in inherited_names}
    genes |= training_overrides
    genes |= {name: value for name, value in network_overrides.items() if name in ("scaling", "components")}
    genes.pop("refit", None)
    layer_genes = _build_layer_genes(inherited_genes, settings)
    return genes | layer_genes | _build_loss_genes(genes, is_classification, settings.decision.metric)


def validate_mlp_size(genes: Genes, feature_count: int, output_count: int) -> None:
    hidden_sizes = [genes[f"units{layer}"] for layer in range(1, genes["depth"] + 1)]
    sizes = [genes.get("components") or feature_count, *hidden_sizes, output_count]
    weight_count = sum((fan_in + 1) * fan_out for fan_in, fan_out in pairwise(sizes))
    if weight_count > MAX_WEIGHTS:
        raise InputError(f"--layers gives {weight_count:,} weights, and the limit is {MAX_WEIGHTS:,}.")
    max_weight_count = TRAIN_OPTIMIZERS[genes["algorithm"]].max_weight_count
    if weight_count > max_weight_count:
        raise InputError(
            f"--algorithm {genes['algorithm']} takes at most {max_weight_count:,} weights, "
            f"and this network has {weight_count:,}. Use lbfgs, or smaller --layers."
        )


def build_family_genome(
    family: str,
    inherited_genes: Genes,
    crosses: tuple[Cross, ...],
    settings: TrainSettings,
    evaluator: TableEvaluator,
) -> Genome:
    """Return a genome for the family's own trainer. A number need not be one of its gene's options."""
    genes = {gene.name: gene for gene in FAMILIES[family].get_genes(evaluator.get_shape())}
    if crosses or any(map(has_own_lookup, evaluator.schema.inputs)):
        genes |= {gene.name: gene for gene in LOOKUP_GENES}
    requested = _get_requested_genes(family, genes, settings)
    defaults = _CLASSIC_RBF_GENES if family == "rbf" and settings.network.layers else {}
    values = {**defaults, **inherited_genes, **requested}
    input_count = len(evaluator.schema.inputs)
    space = SearchSpace({family: list(genes.values())}, {}, np.ones(input_count), evaluator.estimate)
    nearest = space.make_genome(family, get_trainable_inputs(evaluator.schema), values)
    active_names = {*nearest.values, *_ALWAYS_ACTIVE_GENES}
    if inactive_names := sorted(set(requested) - active_names):
        name = inactive_names[0]
        raise InputError(
            f"The gene {name} has no effect beside the others: it needs {dict(genes[name].when)}."
        )
    exact_values = nearest.values | {name: value for name, value in values.items() if name in active_names}
    return Genome(family, nearest.inputs, tuple(sorted(exact_values.items())), crosses)


def _get_overrides(option_group: object) -> dict[str, Any]:
    """Return the options of `option_group` that the user has set."""
    options = flatten_options(option_group).items()
    return {name: value for name, value in options if value not in (None, ()) and value is not False}


def _reject_options(overrides: Genes, rejected_names: Container[str], reason: str) -> None:
    for name in overrides:
        if name in rejected_names:
            raise InputError(f"{format_flag(name)} {reason}")


def _build_layer_genes(inherited_genes: Genes, settings: TrainSettings) -> dict[str, Any]:
    inherited_layers = range(1, inherited_genes.get("depth", 0) + 1)
    inherited_sizes = tuple(inherited_genes[f"units{layer}"] for layer in inherited_layers)
    inherited_activations = tuple(inherited_genes[f"activation{layer}"] for layer in inherited_layers)
    sizes = settings.network.layers or inherited_sizes or _DEFAULT_HIDDEN_SIZES
    activations = settings.network.activation or inherited_activations or _DEFAULT_ACTIVATIONS
    if len(sizes) > MAX_LAYERS:
        raise InputError(f"--layers lists {len(sizes)} layers, and the limit is {MAX_LAYERS}.")
    if len(activations) != len(sizes):
        if len(settings.network.activation) > 1:
            raise InputError(f"--activation needs one name, or one for each of the {len(sizes)} --layers.")
        activations = activations[:1] * len(sizes)
    genes: dict[str, Any] = {"depth": len(sizes)}
    for layer, (size, activation) in enumerate(zip(sizes, activations, strict=True), 1):
        if activation not in HIDDEN_ACTIVATIONS:
            hint = format_suggestion(activation, HIDDEN_ACTIVATIONS)
            raise InputError(f"There is no activation {activation!r}. {hint}")
        genes[f"units{layer}"] = size
        genes[f"activation{layer}"] = activation
    return genes


def _build_loss_genes(genes: Genes, is_classification: bool, metric_name: str | None) -> dict[str, Any]:
    is_levenberg_marquardt = genes["algorithm"] == "lm"
    output_activation = genes.get("output_activation")
    if is_levenberg_marquardt:
        default_loss = "squared"
    elif is_classification:
        default_loss = "squared" if output_activation else "cross-entropy"
    else:
        default_loss = "absolute" if metric_name == "mae" else "squared"
    loss = genes.get("loss", default_loss)
    if is_levenberg_marquardt and loss != "squared":
        raise InputError("Levenberg-Marquardt minimises the squared error. Use --loss squared.")
    if loss == ("absolute" if is_classification else "cross-entropy"):
        target_kind = "numbers" if is_classification else "classes"
        raise InputError(f"--loss {loss} is for {target_kind}. Leave it out, or see --task.")
    if loss == "cross-entropy":
        if output_activation:
            raise InputError(
                "Cross-entropy has a softmax output. For --output-activation, use --loss squared."
            )
        return {"loss": loss}
    if is_classification and output_activation not in (None, "logistic", "tanh", "identity"):
        raise InputError(
            f"--output-activation {output_activation} cannot rank classes. Use logistic, tanh or identity."
        )
    default_activation = "logistic" if is_classification else "identity"
    return {"loss": loss, "output_activation": output_activation or default_activation}


def _get_requested_genes(family: str, genes: dict[str, Gene], settings: TrainSettings) -> dict[str, Any]:
    """Translate `--gene` and the options that stand for one of the family's `genes`."""
    gene_by_option = {"scaling": "scaling", "components": "components"}
    if "ridge" in genes:
        gene_by_option["decay"] = "ridge"
    if "centres" in genes:
        gene_by_option["layers"] = "centres"
    if "stored" in genes:
        gene_by_option |= {"layers": "stored", "smoothing": "smoothing"}
    overrides = _get_overrides(settings.network) | _get_overrides(settings.training)
    unsupported_names = set(overrides) - {"net", "retrain", "gene", *gene_by_option}
    reason = f"does not go with {'--gene' if family == 'mlp' else family}. Its genes: {', '.join(genes)}."
    _reject_options(overrides, unsupported_names, reason)
    requested = {gene: overrides[option] for option, gene in gene_by_option.items() if option in overrides}
    if sizes := settings.network.layers:
        if len(sizes) > 1 or (family == "rbf" and sizes[0] > CENTER_COUNTS[-1]):
            limit = f", of at most {CENTER_COUNTS[-1]:,} units" if family == "rbf" else ""
            raise InputError(f"{family} has one hidden layer{limit}. Change --layers.")
        requested[gene_by_option["layers"]] = sizes[0]
    return requested | dict(_parse_gene(argument, genes) for argument in settings.network.gene)


def _parse_gene(argument: str, genes: dict[str, Gene]) -> tuple[str, Any]:
    """Parse the NAME=VALUE of `--gene`."""
    name, _, text = (part.strip().lower() for part in argument.partition("="))
    if name not in genes:
        raise InputError(f"--gene {argument} names no gene of this family. {format_suggestion(name, genes)}")
    options = genes[name].options
    is_ordered = genes[name].ordered
    expected = f"from {min(options)} to {max(options)}" if is_ordered else " or ".join(map(str, options))
    error = InputError(f"--gene {name} cannot be {text!r}. It is {expected}.")
    try:
        value = msgspec.convert(text, type(options[0]), strict=False)
    except msgspec.ValidationError:
        raise error from None
    if value in options or (is_ordered and min(options) <= value <= max(options)):
        return name, value
    raise error
