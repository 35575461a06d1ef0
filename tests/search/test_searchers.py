"""The contract of every searcher, on a synthetic loss that needs no training."""

import random
from functools import cache

import numpy as np
import pytest

from evonet.config.settings import SearchOptions
from evonet.fitness.penalty import Penalty
from evonet.fitness.trial import TrialResult
from evonet.search.initial_population import build_table_population
from evonet.search.registry import SEARCHERS, create_searcher
from evonet.search.searcher import SearcherConfig
from evonet.search.study import Study
from evonet.search.table_space import build_table_space
from tests.tables import make_evaluator, make_mixed_frame

OPTIMAL_GENES = {"units1": 12, "steps": 3200, "rate": 0.02, "batch": 128}


@cache
def make_wide_evaluator():
    return make_evaluator(make_mixed_frame(60, noise_column_count=497))


def run_study(searcher_name, trial_count, seed=0, **options):
    evaluator = make_wide_evaluator()
    space = build_table_space(evaluator, SearchOptions(**options), np.linspace(1, 0, 500))
    penalty = Penalty(0.001, 1e-9, 60)
    searcher = create_searcher(searcher_name, SearcherConfig(space, penalty, seed))
    study = Study(space, penalty, searcher, build_table_population(space, evaluator.get_shape)[:6])
    while len(study.results) < trial_count and (trial := study.ask()):
        values = trial.genome.values
        loss = 1 + sum(
            abs(np.log(values.get(name, 1e4) / optimum)) for name, optimum in OPTIMAL_GENES.items()
        )
        loss += len({0, 1, 2} - set(trial.genome.inputs))
        study.tell(TrialResult(trial.number, trial.genome, "complete", (loss,), parameters=100))
    return study


@pytest.mark.parametrize("name", SEARCHERS)
def test_a_searcher_is_deterministic_and_repeats_no_genome(name):
    def get_genomes(seed):
        return [result.genome for result in run_study(name, 40, seed, max_inputs=30).results]

    random.seed(1)
    global_state = random.getstate()
    genomes = get_genomes(0)
    assert random.getstate() == global_state
    random.seed(2)
    assert get_genomes(0) == genomes
    assert get_genomes(1) != genomes
    assert len(set(genomes)) == 40
    assert max(len(genome.inputs) for genome in genomes) <= 30


@pytest.mark.parametrize("name", ["ga", "tpe"])
def test_a_searcher_outperforms_random_search(name):
    def get_late_median_loss(searcher_name):
        return np.median(
            [result.loss for result in run_study(searcher_name, 120, nets=("mlp",)).results[60:]]
        )

    assert get_late_median_loss(name) < 0.5 * get_late_median_loss("random")


def test_a_small_space_is_exhausted_without_repeats():
    evaluator = make_evaluator(make_mixed_frame()[["a", "y"]])
    space = build_table_space(evaluator, SearchOptions(nets=("linear",)), np.ones(1))
    penalty = Penalty(0.01, 1e-9, 60)
    study = Study(space, penalty, create_searcher("random", SearcherConfig(space, penalty, 0)))
    genomes = [trial.genome for trial in iter(study.ask, None)]
    assert len(set(genomes)) == len(genomes) <= len(space.genes["linear"][0].options)
