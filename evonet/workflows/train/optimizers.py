"""The optimizers of `evonet train`, and their configuration from its genes."""

from evonet.nets.families.base import Genes
from evonet.nets.training.driver import FULL_BATCH_GENES, OPTIMIZERS
from evonet.nets.training.optimizer import Optimizer, OptimizerConfig
from evonet.search.weight_evolution import evolve_weights

TRAIN_OPTIMIZERS = OPTIMIZERS | {"evolve": Optimizer(evolve_weights, FULL_BATCH_GENES | {"rate": 0.1})}

_CONFIG_FIELDS_BY_GENE = {
    "epochs": "iterations",
    "rate": "learning_rate",
    "final_rate": "final_learning_rate",
    "decay": "weight_decay",
    "batch": "batch_size",
    "momentum": "momentum",
}


def build_optimizer_config(genes: Genes) -> OptimizerConfig:
    values = {field: genes[gene] for gene, field in _CONFIG_FIELDS_BY_GENE.items() if gene in genes}
    return OptimizerConfig(**values, shuffle=genes.get("presentation") != "fixed")
