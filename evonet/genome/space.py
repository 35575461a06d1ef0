"""The search space, which every searcher shares."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from random import Random
from typing import Any

import numpy as np

from evonet.arrays import Floats
from evonet.genome.crosses import Cross
from evonet.genome.genome import Genome
from evonet.nets.families.base import CostEstimate, Gene, Genes

MANY_INPUTS = 100  # above this count, most inputs are assumed to be noise
_ALL_INPUTS_PROBABILITY = 0.4  # that a sampled genome has as many inputs as are allowed
_RANK_NOISE = 0.5  # standard deviation of the log of an input's rank, when sampling
# When shrinking, the weight of dropping inputs relative to changing a gene.
_DROP_WEIGHT = 0.05
_CROSS_DROP_WEIGHT = 0.3
_DROP_WEIGHT_MANY_INPUTS = 0.8


@dataclass(frozen=True, eq=False)
class SearchSpace:
    genes: Mapping[str, Sequence[Gene]]  # by family
    family_weights: Mapping[str, float]  # relative sampling probabilities
    relevance: Floats  # [inputs], from 0 to 1
    estimate: Callable[[Genome], CostEstimate]  # with the cost of a whole trial
    forced_inputs: tuple[int, ...] = ()  # present in every genome
    max_inputs: int | None = None
    max_parameters: int | None = None
    excluded_inputs: frozenset[int] = frozenset()  # present in no genome
    crosses: tuple[Cross, ...] = ()  # the screened candidates, the most useful first
    lookup_inputs: frozenset[int] = frozenset()  # those that have a lookup even without crosses
    lookup_gene_names: frozenset[str] = frozenset()  # active only in a genome with lookups

    @cached_property
    def ranking(self) -> list[int]:
        """The input indices: the forced ones, then the others by descending relevance."""
        by_relevance = np.argsort(-self.relevance, kind="stable").tolist()
        skipped = self.excluded_inputs.union(self.forced_inputs)
        return [*self.forced_inputs, *(index for index in by_relevance if index not in skipped)]

    @cached_property
    def _cross_ranks(self) -> dict[Cross, int]:
        return {cross: rank for rank, cross in enumerate(self.crosses)}

    @property
    def max_input_count(self) -> int:
        return min(self.max_inputs or len(self.ranking), len(self.ranking))

    def make_genome(
        self, family: str, inputs: Iterable[int], values: Genes, crosses: Iterable[Cross] = ()
    ) -> Genome:
        """Return the nearest valid genome. Missing genes take their defaults; crosses need their inputs."""
        selected = (set(inputs) - self.excluded_inputs).union(self.forced_inputs) or {self.ranking[0]}
        if len(selected) > self.max_input_count:
            selected = set(self._rank_inputs(selected)[: self.max_input_count])
        valid_crosses = sorted(
            {cross for cross in crosses if all(key.column in selected for key in cross)},
            key=lambda cross: (self._cross_ranks.get(cross, math.inf), cross),
        )
        has_lookups = bool(valid_crosses or selected & self.lookup_inputs)
        genes: dict[str, Any] = {}
        for gene in self.genes[family]:
            if is_gene_active(gene, genes) and (has_lookups or gene.name not in self.lookup_gene_names):
                genes[gene.name] = _get_nearest_option(gene, values.get(gene.name, gene.default))
        return Genome(family, tuple(sorted(selected)), tuple(sorted(genes.items())), tuple(valid_crosses))

    def sample_genome(self, rng: Random) -> Genome:
        """Return a genome with uniformly random genes, and inputs biased towards the relevant ones."""
        family = rng.choices(list(self.family_weights), list(self.family_weights.values()))[0]
        values = {gene.name: rng.choice(gene.options) for gene in self.genes[family]}
        input_count = self.max_input_count
        if rng.random() >= _ALL_INPUTS_PROBABILITY:
            input_count = round(input_count ** math.sqrt(rng.random()))
        noisy_ranks = {
            index: (rank + 2) * rng.lognormvariate(0, _RANK_NOISE)
            for rank, index in enumerate(self.ranking[: 4 * input_count])
        }
        inputs = sorted(noisy_ranks, key=noisy_ranks.__getitem__)[:input_count]
        cross_count = rng.randint(0, len(self.crosses)) if self.crosses else 0
        return self.make_genome(family, inputs, values, self.crosses[:cross_count])

    def get_active_genes(self, genome: Genome) -> list[Gene]:
        values = genome.values
        return [gene for gene in self.genes[genome.family] if gene.name in values]

    def grow_genome(self, genome: Genome, size_steps: int, training_steps: int) -> Genome:
        """Move the genes that cost time to larger options: by `size_steps` if they also add parameters."""
        values = genome.values
        for gene in self.get_active_genes(genome):
            step_count = size_steps if gene.size_direction else training_steps
            index = gene.options.index(values[gene.name]) - gene.cost_direction * step_count
            values[gene.name] = gene.options[min(max(index, 0), len(gene.options) - 1)]
        return self.make_genome(genome.family, genome.inputs, values, genome.crosses)

    def shrink_to_limits(
        self, genome: Genome, max_cost: float = math.inf, max_parameters: int | None = None
    ) -> Genome:
        """Shrink `genome` greedily until its estimate meets both limits or no step reduces it."""
        genome = self._shrink(
            genome,
            lambda candidate: self.estimate(candidate).parameter_count,
            max_parameters or math.inf,
            lambda gene: gene.size_direction,
        )
        return self._shrink(
            genome,
            lambda candidate: self.estimate(candidate).cost,
            max_cost,
            lambda gene: gene.cost_direction,
        )

    def _shrink(
        self,
        genome: Genome,
        measure: Callable[[Genome], float],
        limit: float,
        get_direction: Callable[[Gene], int],
    ) -> Genome:
        size = measure(genome)
        while size > limit:
            steps = self._get_shrinking_steps(genome, get_direction)
            sizes = [measure(candidate) for candidate, _ in steps]
            gains = [(size - new_size) * weight for new_size, (_, weight) in zip(sizes, steps, strict=True)]
            best_index = gains.index(max(gains))
            if gains[best_index] <= 0:
                break
            genome = steps[best_index][0]
            size = sizes[best_index]
        return genome

    def _get_shrinking_steps(
        self, genome: Genome, get_direction: Callable[[Gene], int]
    ) -> list[tuple[Genome, float]]:
        """Return the neighbors of `genome` that may be smaller, each with a preference weight."""
        inputs = set(genome.inputs)
        fewer_inputs = self._rank_inputs(inputs)[: len(inputs) * 3 // 4]
        drop_weight = _DROP_WEIGHT_MANY_INPUTS if len(inputs) > MANY_INPUTS else _DROP_WEIGHT
        steps = [(self.make_genome(genome.family, fewer_inputs, genome.values, genome.crosses), drop_weight)]
        if genome.crosses:
            fewer_crosses = genome.crosses[: len(genome.crosses) * 2 // 3]
            steps.append(
                (self.make_genome(genome.family, inputs, genome.values, fewer_crosses), _CROSS_DROP_WEIGHT)
            )
        for gene in self.get_active_genes(genome):
            direction = get_direction(gene)
            index = gene.options.index(genome.values[gene.name]) + direction
            if not direction or not 0 <= index < len(gene.options):
                continue
            # One step of a lookup gene may prune nothing, so longer steps are tried at a lower weight.
            options = (
                gene.options[index::direction]
                if gene.name in self.lookup_gene_names
                else [gene.options[index]]
            )
            for distance, option in enumerate(options):
                values = genome.values | {gene.name: option}
                steps.append((self.make_genome(genome.family, inputs, values, genome.crosses), 0.3**distance))
        return steps

    def _rank_inputs(self, inputs: set[int]) -> list[int]:
        return [index for index in self.ranking if index in inputs]


def is_gene_active(gene: Gene, preceding_values: Genes) -> bool:
    """Return whether `preceding_values` meet the conditions in `gene.when`."""
    for name, allowed in gene.when.items():  # noqa: SIM110  (a generator doubles the time of `make_genome`)
        if preceding_values.get(name) not in allowed:
            return False
    return True


def _get_nearest_option(gene: Gene, value: Any) -> Any:
    if value in gene.options:
        return gene.options[gene.options.index(value)]  # the option's own type: 2.0 becomes 2
    if not gene.ordered:
        return gene.default
    return min(gene.options, key=lambda option: abs(math.log((option + 1e-9) / (value + 1e-9))))
