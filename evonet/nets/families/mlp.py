"""Multilayer perceptrons. The AdamW configuration follows RealMLP (Holzmüller et al. 2024)."""

from collections.abc import Mapping, Sequence
from itertools import pairwise

import numpy as np

from evonet.nets.families.base import CostEstimate, Family, FitResult, Gene, Genes, get_preprocessing_genes
from evonet.nets.families.mlp_configs import get_initial_configs
from evonet.nets.kernels.muon import NEWTON_SCHULZ_ITERATIONS
from evonet.nets.kernels.vector import round_up
from evonet.nets.training.architecture import Architecture
from evonet.nets.training.data import DataShape, TrainingData
from evonet.nets.training.driver import OPTIMIZERS, train_mlp
from evonet.nets.training.monotonic import MONOTONIC_SUBSTITUTES
from evonet.nets.training.optimizer import OptimizerConfig
from evonet.nets.training.trainable_mlp import FULL_BATCH_BLOCK_SIZE, TrainableMlp

HIDDEN_SIZES = (2, 3, 4, 6, 8, 12, 16, 24, 32, 48, 64, 96, 128, 192, 256)
STEP_COUNTS = tuple(round(50 * 2 ** (i / 2)) for i in range(25))
_MINIBATCH_OPTIMIZERS = ("adamw", "muon")
_LAYERS = (1, 2, 3)
_EMBEDDING_SIZES = (1, 2, 3, 4, 6)
_ENTITY_EMBEDDING_SIZES = (2, 4, 8, 16)
_ACTIVATIONS = ("silu", "relu", "tanh", "sine", "logistic", "exp", "identity")
_MONOTONIC_ACTIVATIONS = tuple(name for name in _ACTIVATIONS if name not in MONOTONIC_SUBSTITUTES)
_CHECKPOINT_COUNT = 16  # points on a learning curve


def get_genes(shape: DataShape) -> Sequence[Gene]:
    """Return the genes. `curves` is the numeric embedding size, and `pliancy` its learning rate scale."""
    with_minibatches = {"optimiser": _MINIBATCH_OPTIMIZERS}
    with_full_batch = {"optimiser": ("lbfgs", "lm")}
    with_embedding = {"curves": _EMBEDDING_SIZES}
    optimizers: tuple[str, ...] = (
        ("adamw", "lbfgs") if shape.is_classification or shape.is_monotonic else ("adamw", "lbfgs", "lm")
    )
    if not shape.is_monotonic:
        optimizers += ("muon",)
    default_rate = 0.04 if shape.is_classification else 0.1
    embedding_sizes = (0, *_EMBEDDING_SIZES) if shape.continuous_count else (0,)
    activations = _MONOTONIC_ACTIVATIONS if shape.is_monotonic else _ACTIVATIONS
    layer_genes = []
    for layer in _LAYERS:
        with_layer = {"depth": _LAYERS[layer - 1 :]}
        layer_genes += [
            Gene(f"units{layer}", HIDDEN_SIZES, 32, when=with_layer, cost_direction=-1, size_direction=-1),
            Gene(
                f"activation{layer}",
                activations,
                activations[0],
                ordered=False,
                when=with_layer,
                mutation_weight=0.5,
            ),
        ]
    return [
        *get_preprocessing_genes(shape),
        Gene("depth", _LAYERS, 2, size_direction=-1),
        *layer_genes,
        Gene("optimiser", optimizers, "adamw", ordered=False),
        Gene("steps", STEP_COUNTS, 800, when=with_minibatches, cost_direction=-1),
        Gene("batch", (16, 32, 64, 128, 256, 512), 64, when=with_minibatches),
        Gene(
            "rate",
            (0.005, 0.01, 0.02, 0.04, 0.07, 0.1, 0.15, 0.25, 0.35),
            default_rate,
            when=with_minibatches,
        ),
        Gene("decay", (0.0, 0.003, 0.01, 0.02, 0.05, 0.1, 0.2, 0.5), 0.02, when=with_minibatches),
        Gene("dropout", (0.0, 0.03, 0.1, 0.2, 0.3, 0.45), 0.0, when=with_minibatches),
        Gene("curves", embedding_sizes, 0, when=with_minibatches, size_direction=-1),
        Gene("knots", (4, 6, 8, 12, 16, 24, 32, 48, 64, 96, 128), 16, when=with_embedding, size_direction=-1),
        Gene("pliancy", (0.03, 0.1, 0.3, 1.0, 2.0), 1.0, when=with_embedding),
        *_get_entity_genes(shape, with_minibatches),
        Gene("iterations", (15, 30, 60, 120, 250, 500), 60, when=with_full_batch, cost_direction=-1),
        # The precision of a Gaussian prior on the weights, so that one value suits any row count.
        Gene("prior", (3e-4, 0.001, 0.003, 0.01, 0.03, 0.1, 0.3, 1.0, 3.0), 0.1, when=with_full_batch),
    ]


def _get_entity_genes(shape: DataShape, when: Mapping[str, tuple[str, ...]]) -> list[Gene]:
    """Return the genes of learned category embeddings: their size and the precision of their prior."""
    if not shape.entity_count:
        return []
    return [
        Gene(
            "embedding", (0, *_ENTITY_EMBEDDING_SIZES), 0, when=when, size_direction=-1, mutation_weight=0.5
        ),
        Gene(
            "embedding_prior",
            (3.0, 10.0, 30.0, 100.0, 200.0, 500.0),
            200.0,
            when={"embedding": _ENTITY_EMBEDDING_SIZES},
        ),
    ]


def build_architecture(genes: Genes) -> Architecture:
    layers = range(1, genes["depth"] + 1)
    return Architecture(
        hidden_sizes=tuple(genes[f"units{layer}"] for layer in layers),
        activations=tuple(genes[f"activation{layer}"] for layer in layers),
        embedding_size=genes.get("curves", 0),
        knot_count=genes.get("knots", 2),
        embedding_lr_scale=genes.get("pliancy", 1.0),
        entity_embedding_size=genes.get("embedding", 0),
    )


def _build_optimizer_config(genes: Genes, row_count: int) -> OptimizerConfig:
    iterations = genes.get("steps") or genes["iterations"]
    callback_interval = max(1, iterations // _CHECKPOINT_COUNT)
    if genes["optimiser"] not in _MINIBATCH_OPTIMIZERS:
        return OptimizerConfig(
            iterations, weight_decay=genes["prior"] / row_count, callback_interval=callback_interval
        )
    return OptimizerConfig(
        iterations,
        learning_rate=genes["rate"],
        weight_decay=genes["decay"],
        batch_size=genes["batch"],
        dropout=genes["dropout"],
        entity_decay=genes.get("embedding_prior", 0.0),
        counts_steps=True,
        callback_interval=callback_interval,
    )


def fit_mlp(data: TrainingData, genes: Genes, rng: np.random.Generator) -> FitResult:
    mlp = TrainableMlp(data, build_architecture(genes), rng, genes.get("batch", FULL_BATCH_BLOCK_SIZE))
    config = _build_optimizer_config(genes, len(data.x))
    report = data.report_checkpoint
    callback = (
        (lambda iteration, loss: report(iteration, mlp.build_layers(), mlp.build_lookups()))
        if report
        else None
    )
    optimizer = OPTIMIZERS[genes["optimiser"]]
    if mlp.bounds is not None and not optimizer.supports_bounds:
        optimizer = OPTIMIZERS["adamw" if config.counts_steps else "lbfgs"]
    train_mlp(mlp, optimizer, config, rng, callback)
    return FitResult(mlp.build_layers(), lookups=mlp.build_lookups())


def estimate_cost(shape: DataShape, genes: Genes) -> CostEstimate:
    architecture = build_architecture(genes)
    row_count = shape.row_count
    embedded_count = shape.continuous_count if architecture.embedding_size else 0
    embedding_width = embedded_count * architecture.embedding_size
    entity_size = architecture.entity_embedding_size
    entity_width = shape.entity_count * entity_size
    entity_parameter_count = shape.entity_entry_count * (entity_size + 1) if entity_size else 0
    sizes = [
        shape.feature_count + embedding_width + entity_width - embedded_count,
        *architecture.hidden_sizes,
        shape.output_count,
    ]
    weight_count = sum((inputs + 1) * outputs for inputs, outputs in pairwise(sizes))
    product_count = sum(round_up(inputs) * round_up(outputs) for inputs, outputs in pairwise(sizes))
    gradient_row_cost = (
        3e-11 * product_count
        + 4e-10 * sum(map(round_up, sizes))
        + 1.3e-9 * (embedding_width + 2 * entity_width)
        + 4e-9 * shape.output_count
    )
    if genes["optimiser"] in _MINIBATCH_OPTIMIZERS:
        update_cost = 8e-10 * (product_count + embedding_width * architecture.knot_count)
        if genes["optimiser"] == "muon":
            update_cost += sum(_estimate_muon_cost(*pair) for pair in pairwise(map(round_up, sizes[:-1])))
        cost = genes["steps"] * (min(genes["batch"], row_count) * gradient_row_cost + update_cost + 5e-7)
    elif genes["optimiser"] == "lm":
        gram_cost = row_count * shape.output_count * weight_count * (1.2e-11 * weight_count + 2e-9)
        cost = genes["iterations"] * (
            gram_cost + 1e-11 * weight_count**3 + 3 * row_count * gradient_row_cost + 3e-4
        )
    else:
        cost = genes["iterations"] * (1.2 * row_count * gradient_row_cost + 1.5e-7 * weight_count + 1e-4)
    return CostEstimate(
        cost=cost + 4e-4 + 1e-5 * embedding_width + 1e-9 * row_count * shape.feature_count,
        parameter_count=weight_count
        + (embedding_width + embedded_count) * architecture.knot_count
        + entity_parameter_count,
        row_cost=2e-11 * weight_count + 2e-9 * sum(sizes) + 2e-9 * embedding_width,
    )


def _estimate_muon_cost(input_count: int, output_count: int) -> float:
    short, long = sorted((input_count, output_count))
    return 1e-11 * NEWTON_SCHULZ_ITERATIONS * short**2 * (2 * long + short) + 1.5e-9 * short * long


MLP = Family(
    "mlp",
    ("classification", "regression"),
    get_genes,
    fit_mlp,
    estimate_cost,
    get_initial_configs,
    sampling_weight=3,
)
