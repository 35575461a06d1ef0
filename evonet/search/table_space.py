"""The search space of a table."""

from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache

from evonet.arrays import Floats
from evonet.config.settings import SearchOptions
from evonet.data.schema import Schema
from evonet.errors import InputError, format_suggestion
from evonet.fitness.cross_screen import Screening
from evonet.fitness.lookup_config import LOOKUP_GENES, has_own_lookup
from evonet.fitness.table import TableEvaluator
from evonet.genome.space import SearchSpace
from evonet.nets.families.base import Family, Gene
from evonet.nets.families.registry import FAMILIES
from evonet.nets.training.data import DataShape

_CACHED_ESTIMATES = 1024  # a proposal is estimated several times
_LARGE_TABLE_ROWS = 10_000  # in a fold
_LARGE_TABLE_EXCLUDED_OPTIONS = {"optimiser": ("lbfgs", "lm"), "batch": (16, 32)}
_LARGE_TABLE_WEIGHT = 0.25  # of the families other than the MLP, which scale worse
_FAMILY_FOR_OTHER_TASK = {"pnn": "grnn", "grnn": "pnn"}


def is_large_table(shape: DataShape) -> bool:
    return shape.row_count >= _LARGE_TABLE_ROWS


def _restrict_gene(gene: Gene) -> Gene:
    """Return `gene` without the options that waste trials on a large table."""
    excluded = _LARGE_TABLE_EXCLUDED_OPTIONS.get(gene.name, ())
    return replace(gene, options=tuple(option for option in gene.options if option not in excluded))


def select_families(schema: Schema, names: Sequence[str]) -> list[Family]:
    """Return the families in `names` that support the schema's task. Empty `names` means all."""
    for name in names:
        if name not in FAMILIES:
            raise InputError(f"There is no network family {name!r}. {format_suggestion(name, FAMILIES)}")
    families = [
        family
        for family in FAMILIES.values()
        if schema.task in family.tasks and (not names or family.name in names)
    ]
    if not families:
        alternative = _FAMILY_FOR_OTHER_TASK.get(names[0])
        hint = f"Use {alternative}" if alternative else "Choose another family"
        raise InputError(f"{', '.join(names)} cannot do {schema.task}. {hint}, or see --task.")
    return families


def build_table_space(
    evaluator: TableEvaluator,
    options: SearchOptions,
    relevance: Floats,
    forced_inputs: tuple[int, ...] = (),
    screening: Screening | None = None,
) -> SearchSpace:
    columns = evaluator.schema.inputs
    allowed_names = evaluator.scorer.family_names
    families = [
        family
        for family in select_families(evaluator.schema, options.nets)
        if family.name in (allowed_names or FAMILIES)
    ]
    crosses = (*screening.crosses, *screening.redundant_crosses) if screening else ()
    lookup_inputs = frozenset(index for index, column in enumerate(columns) if has_own_lookup(column))
    lookup_genes = LOOKUP_GENES if crosses or lookup_inputs else ()
    exposure_inputs = frozenset(index for index, column in enumerate(columns) if column.is_exposure)
    excluded_inputs = exposure_inputs | (screening.uninformative_inputs if screening else frozenset())
    shape = evaluator.get_shape()
    weights = {family.name: family.sampling_weight for family in families}
    genes = {family.name: [*family.get_genes(shape), *lookup_genes] for family in families}
    if is_large_table(shape):
        genes = {name: list(map(_restrict_gene, family_genes)) for name, family_genes in genes.items()}
        weights = {
            name: weight if name == "mlp" else _LARGE_TABLE_WEIGHT * weight
            for name, weight in weights.items()
        }
    return SearchSpace(
        genes=genes,
        family_weights=weights,
        relevance=relevance,
        estimate=lru_cache(_CACHED_ESTIMATES)(evaluator.estimate),
        forced_inputs=forced_inputs,
        max_inputs=options.max_inputs,
        max_parameters=options.max_parameters,
        excluded_inputs=excluded_inputs if len(excluded_inputs) < len(columns) else exposure_inputs,
        crosses=crosses,
        lookup_inputs=lookup_inputs,
        lookup_gene_names=frozenset(gene.name for gene in lookup_genes),
    )
