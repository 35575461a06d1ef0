"""The layer between the scheduler and a searcher: the initial population, cost limits and pruning."""

import math
from collections import deque
from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace

from evonet.fitness.penalty import Penalty
from evonet.fitness.trial import Trial, TrialResult
from evonet.genome.genome import Genome
from evonet.genome.space import SearchSpace
from evonet.search.searcher import Searcher

_MAX_ATTEMPTS = 40  # to find a new genome, before the space counts as exhausted
_MIN_IMPROVEMENT = 0.004  # in fitness, to count as progress
_FIRST_GROWTH_COST = 8  # times the cost limit: the total cost at which larger genomes are first proposed
_GROWTH_STEPS = ((0, 2), (1, 1), (2, 0))  # (size steps, training steps) of those genomes
_MAX_COST_OVERRUN = 2  # a genome that cannot shrink to this multiple of the cost limit is skipped


class Study:
    """Reads no clock, so replaying the same results gives the same trials."""

    def __init__(
        self,
        space: SearchSpace,
        penalty: Penalty,
        searcher: Searcher,
        initial_population: Iterable[Genome] = (),
        cost_limit: float = math.inf,
        cost_growth: float = 0.0,
        checkpoint_row_counts: Sequence[int] = (),
        incomparable_numbers: Collection[int] = (),
    ) -> None:
        """A trial may cost the larger of `cost_limit` and `cost_growth` times all previous trials.

        `checkpoint_row_counts` has the validation row count at each checkpoint where pruning can occur.
        `incomparable_numbers` are trials that another release scored on other rows. They are tried again.
        """
        self.space = space
        self.penalty = penalty
        self.results: list[TrialResult] = []
        self.best: TrialResult | None = None
        self.total_cost = 0.0
        self.trials_at_last_improvement = 0
        self._searcher = searcher
        self._initial_population = deque(initial_population)
        self._cost_limit = cost_limit
        self._cost_growth = cost_growth
        self._next_growth_cost = _FIRST_GROWTH_COST * cost_limit
        self._shrunken_genomes: list[Genome] = []  # initial genomes that exceeded the cost limit
        self._incomparable_numbers = incomparable_numbers
        self._pruning_margins = [1.005 + 0.5 / math.sqrt(count) for count in checkpoint_row_counts]
        self._seen: set[Genome] = set()
        self._proposed: set[Genome] = set()  # by this study, and so within its space
        self._next_number = 0
        self._is_exhausted = False
        self._best_by_family: dict[str, TrialResult] = {}
        self._pareto_front: list[TrialResult] = []
        self._records = (math.inf, math.inf)  # the log loss and the fitness at the last improvement

    def ask(self) -> Trial | None:
        """Return the next trial, or None if there is no new genome until more results are told."""
        # How often the scheduler asks in vain depends on timing, so it must not advance the searcher.
        if self._is_exhausted:
            return None
        for _ in range(_MAX_ATTEMPTS + len(self._initial_population)):
            is_initial = bool(self._initial_population)
            genome = self._initial_population.popleft() if is_initial else self._searcher.ask()
            if genome is None:
                break
            max_cost = self._max_cost
            # An initial genome above `max_parameters` is still useful as a teacher.
            max_parameters = None if is_initial else self.space.max_parameters
            if is_initial and self.space.estimate(genome).cost > max_cost:
                self._shrunken_genomes.append(genome)
            genome = self.space.shrink_to_limits(genome, max_cost, max_parameters)
            if genome in self._seen:
                continue
            self._proposed.add(genome)
            if is_initial:
                return self._create_trial(genome)
            if self.space.estimate(genome).cost <= _MAX_COST_OVERRUN * max_cost:
                return self._create_trial(genome, self._get_pruning_thresholds(genome))
        self._is_exhausted = True
        return None

    def withdraw(self, trial: Trial) -> None:
        """Undo the latest `ask`. The genome of `trial` is proposed again by the next one."""
        self._seen.discard(trial.genome)
        self._initial_population.appendleft(trial.genome)
        self._next_number = trial.number

    def adopt(self, genome: Genome) -> Trial:
        """Return the next trial, for a `genome` that this study did not propose."""
        return self._create_trial(genome)

    def tell(self, result: TrialResult) -> None:
        self._is_exhausted = False
        if result.number in self._incomparable_numbers:
            result = replace(result, status="stopped", losses=result.losses[-1:], predictions=None)
            self._seen.discard(result.genome)
            self._initial_population.append(self._map_into_space(result.genome))
        else:
            self._seen.add(result.genome)
        self.results.append(result)
        self.total_cost += result.cost
        self._searcher.tell(self._prepare_for_searcher(result))
        if result.status == "complete":
            self._update_records(result)
        if self.total_cost >= self._next_growth_cost and self._best_by_family:
            self._next_growth_cost = 2 * self.total_cost
            self._propose_larger_genomes()

    @property
    def _max_cost(self) -> float:
        return max(self._cost_limit, self._cost_growth * self.total_cost)

    def _propose_larger_genomes(self) -> None:
        """Queue larger versions of the most accurate genome, and the initial ones that are now affordable.

        Mutation changes one gene by one step, which is too slow to use a budget that has doubled.
        """
        most_accurate = min(self._best_by_family.values(), key=self.penalty.get_adjusted_log_loss)
        genome = self._map_into_space(most_accurate.genome)
        candidates = [
            *(self.space.grow_genome(genome, *steps) for steps in _GROWTH_STEPS),
            *self._shrunken_genomes,
        ]
        affordable = [genome for genome in candidates if self.space.estimate(genome).cost <= self._max_cost]
        self._initial_population.extend(affordable)
        self._shrunken_genomes = [genome for genome in self._shrunken_genomes if genome not in affordable]

    def _create_trial(self, genome: Genome, pruning_thresholds: tuple[float, ...] = ()) -> Trial:
        self._seen.add(genome)
        self._next_number += 1
        return Trial(self._next_number - 1, genome, pruning_thresholds)

    def _prepare_for_searcher(self, result: TrialResult) -> TrialResult:
        """Extrapolate a pruned trial's loss, and map a genome from another release into the space."""
        genome = result.genome if result.genome in self._proposed else self._map_into_space(result.genome)
        reference = self._get_reference_trial(genome) if result.status == "stopped" else None
        if reference and len(result.losses) < len(reference.losses):
            floor = self.penalty.loss_floor
            ratio = (reference.loss + floor) / (reference.losses[len(result.losses) - 1] + floor)
            result = replace(result, losses=(*result.losses, max(result.loss * ratio, reference.loss)))
        return result if genome is result.genome else replace(result, genome=genome)

    def _map_into_space(self, genome: Genome) -> Genome:
        if not self.space.genes.get(genome.family):  # a subset search has fixed genes outside its space
            return genome
        return self.space.make_genome(genome.family, genome.inputs, genome.values, genome.crosses)

    def _update_records(self, result: TrialResult) -> None:
        get_loss = self.penalty.get_adjusted_log_loss
        family = result.genome.family
        self._best_by_family[family] = min(self._best_by_family.get(family, result), result, key=get_loss)
        if self.penalty.is_eligible(result):
            self.best = min(self.best or result, result, key=self.penalty.get_fitness)
            self._pareto_front = self.penalty.get_pareto_front([*self._pareto_front, result])
        records = (
            min(map(get_loss, self._best_by_family.values())),
            self.penalty.get_fitness(self.best) if self.best else math.inf,
        )
        if any(new < old - _MIN_IMPROVEMENT for new, old in zip(records, self._records, strict=True)):
            self._records = records
            self.trials_at_last_improvement = len(self.results)

    def _get_reference_trial(self, genome: Genome) -> TrialResult | None:
        """Return the trial that `genome` must match: its family's best, or the best that is no larger."""
        family_best = self._best_by_family.get(genome.family)
        if family_best is None:
            return None
        parameter_count = self.space.estimate(genome).parameter_count
        no_larger = [result for result in self._pareto_front if result.parameters <= parameter_count]
        return max([family_best, *no_larger[-1:]], key=self.penalty.get_adjusted_log_loss)

    def _get_pruning_thresholds(self, genome: Genome) -> tuple[float, ...]:
        reference = self._get_reference_trial(genome)
        if reference is None:
            return ()
        return tuple(
            (loss + self.penalty.loss_floor) * margin
            for loss, margin in zip(reference.losses, self._pruning_margins, strict=False)
        )
