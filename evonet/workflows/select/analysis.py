"""After a subset search: local refinement, each column's contribution, and its substitutes."""

import math
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np

from evonet.arrays import Floats
from evonet.engine.context import RunContext
from evonet.errors import InputError
from evonet.fitness.subsets import SubsetEvaluator
from evonet.fitness.trial import Trial
from evonet.search.study import Study
from evonet.storage.details import ColumnSelection

_MAX_ADDITIONS = 30  # dropped columns whose contribution is measured, the most relevant first
_MAX_SWAPS = 150  # trials that replace a selected column by a dropped one
_MIN_SUBSTITUTE_CORRELATION = 0.5
_MAX_SUBSTITUTE_LOSS = 0.25  # the fraction of a column's contribution that its substitute may lose
_SIGNIFICANT_CONTRIBUTION = 0.05  # a fraction of the loss that no unrelated column gains by chance

_Subset = frozenset[int]


class SelectionAnalysis:
    def __init__(self, context: RunContext[Any], evaluator: SubsetEvaluator, study: Study) -> None:
        self._context = context
        self._evaluator = evaluator
        self._space = study.space
        self._penalty = study.penalty
        self._results = {
            frozenset(result.genome.inputs): result for result in study.results if result.status == "complete"
        }
        max_inputs = study.space.max_input_count
        eligible = [result for subset, result in self._results.items() if len(subset) <= max_inputs]
        if not eligible:
            raise InputError("No subset within --max-inputs was scored. Allow more time or trials.")
        self.has_converged = False
        self.best = min(eligible, key=study.penalty.get_fitness)

    @property
    def _selected(self) -> _Subset:
        return frozenset(self.best.genome.inputs)

    def refine_selection(self, deadline: float) -> None:
        """Drop or add single columns while fitness improves, so that the selection agrees with the costs."""
        while self._context.clock.elapsed < deadline:
            removals = self._get_removals()
            additions = [self._selected | {column} for column in self._get_dropped()[:_MAX_ADDITIONS]]
            if not self._try_subsets(removals, deadline) and not self._try_subsets(additions, deadline):
                self.has_converged = deadline == math.inf or all(
                    subset in self._results for subset in removals
                )
                return

    def analyze_columns(self, deadline: float) -> tuple[ColumnSelection, ...]:
        """Return the selected columns by descending contribution, then the others by relevance."""
        selected = self._selected
        names = self._evaluator.schema.input_names
        self._score_subsets(self._get_removals(), deadline)
        costs = {column: self._get_removal_cost(column) for column in self._space.ranking}
        substitutes: dict[int, list[str]] = {column: [] for column in costs}
        swaps = self._get_candidate_swaps(costs)
        self._score_subsets([selected - {column} | {other} for column, other in swaps], deadline)
        for column, other in swaps:
            swapped = self._results.get(selected - {column} | {other})
            if swapped and swapped.loss - self.best.loss <= _MAX_SUBSTITUTE_LOSS * (costs[column] or 0):
                substitutes[column].append(names[other])
                substitutes[other].append(names[column])
        by_contribution = sorted(selected, key=lambda column: (-(costs[column] or 0), column))
        return tuple(
            ColumnSelection(
                name=names[column],
                is_selected=column in selected,
                is_forced=column in self._space.forced_inputs,
                cost=costs[column],
                substitutes=tuple(substitutes[column]),
            )
            for column in (*by_contribution, *self._get_dropped())
        )

    def _get_dropped(self) -> list[int]:
        selected = self._selected
        return [column for column in self._space.ranking if column not in selected]

    def _get_removals(self) -> list[_Subset]:
        selected = self._selected
        return [selected - {column} for column in sorted(selected)] if len(selected) > 1 else []

    def _try_subsets(self, subsets: list[_Subset], deadline: float) -> bool:
        """Score `subsets`, adopt the fittest if it is better, and return whether the selection changed."""
        previous = self._selected
        self._score_subsets(subsets, deadline)
        eligible = [
            self._results[subset]
            for subset in subsets
            if subset in self._results
            and subset.issuperset(self._space.forced_inputs)
            and len(subset) <= self._space.max_input_count
        ]
        self.best = min([self.best, *eligible], key=self._penalty.get_fitness)
        return self._selected != previous

    def _score_subsets(self, subsets: Iterable[_Subset], deadline: float) -> None:
        unscored = [subset for subset in subsets if subset not in self._results]
        if not unscored:
            return
        genomes = (replace(self.best.genome, inputs=tuple(sorted(subset))) for subset in unscored)
        results = self._context.run_tasks([Trial(self.best.number, genome) for genome in genomes], deadline)
        for subset, result in zip(unscored, results, strict=True):
            if result and result.status == "complete":
                self._results[subset] = result

    def _get_removal_cost(self, column: int) -> float | None:
        """Return the loss of the selection without `column` minus that with it, if both were scored."""
        selected = self._selected
        if selected == {column}:
            scorer = self._evaluator.scorer
            rows = scorer.validation_rows
            return scorer.compute_loss(scorer.predict_baseline(len(rows)), rows) - self.best.loss
        excluded = self._results.get(selected - {column})
        included = self._results.get(selected | {column})
        return excluded.loss - included.loss if excluded and included else None

    def _get_candidate_swaps(self, costs: dict[int, float | None]) -> list[tuple[int, int]]:
        """Return pairs of a selected and a dropped column, the most correlated first."""
        dropped = self._get_dropped()
        swaps = []
        for column in sorted(self._selected):
            cost = costs[column] or 0
            if cost <= 0:
                continue
            correlations = self._compute_correlations(column)
            # Correlation misses a nonlinear substitute such as a square, which relevance still finds.
            is_significant = cost > _SIGNIFICANT_CONTRIBUTION * self.best.loss
            relevant = set(dropped[:_MAX_ADDITIONS]) if is_significant else set()
            swaps += [
                (-correlations[other], column, other)
                for other in dropped
                if correlations[other] > _MIN_SUBSTITUTE_CORRELATION or other in relevant
            ]
        return [(column, other) for _, column, other in sorted(swaps)[:_MAX_SWAPS]]

    def _compute_correlations(self, column: int) -> Floats:
        """Return, for each input, the largest |correlation| of its features with those of `column`."""
        data, sources = self._evaluator.get_features(self.best.genome.values["ranks"])
        features = data.x[:, sources == column]
        features = (features - features.mean(axis=0)) / (features.std(axis=0) + 1e-6)
        products = np.abs(features.T @ data.x).max(axis=0, initial=0)
        correlations = np.zeros(len(self._evaluator.schema.inputs))
        np.maximum.at(correlations, sources, products / len(features) / (data.x.std(axis=0) + 1e-6))
        return correlations
