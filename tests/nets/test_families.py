"""The contract that every family meets, through the evaluator."""

from dataclasses import replace

import numpy as np
import pytest

from evonet.config.settings import SearchOptions
from evonet.fitness.trial import Trial
from evonet.genome.genome import Genome
from evonet.nets.cancellation import no_cancel
from evonet.nets.families.registry import FAMILIES
from evonet.search.table_space import build_table_space
from tests.tables import make_evaluator, make_mixed_frame

FAMILY_TASKS = [(name, task) for name, family in FAMILIES.items() for task in family.tasks]
VARIANTS = [
    ("rbf", {"centres": 32, "placement": "kmeans", "metric": "neighbours", "kernel": "gaussian"}),
    ("rbf", {"centres": 64, "placement": "sample", "metric": "full"}),
    ("rbf", {"metric": "evidence", "ranks": True}),
    ("grnn", {"stored": 32}),
    ("grnn", {"widths": "shared"}),
    ("pnn", {"widths": "own", "ranks": True}),
    ("mlp", {"optimiser": "lm", "depth": 1, "units1": 6}),
    ("mlp", {"optimiser": "lbfgs", "depth": 1, "units1": 6}),
]


def make_genome(evaluator, family, genes=None):
    if genes is None:
        genes = FAMILIES[family].get_initial_configs(evaluator.get_shape())[0]
    return build_table_space(evaluator, SearchOptions(), np.ones(5)).make_genome(family, range(3), genes)


def assert_meets_contract(evaluator, genome):
    result = evaluator.evaluate(Trial(0, genome), no_cancel)
    assert result.status == "complete", result.error
    scorer = evaluator.scorer
    baseline = scorer.predict_baseline(len(scorer.validation_rows))
    assert result.loss < 0.9 * scorer.compute_loss(baseline, scorer.validation_rows)
    network = evaluator.fit(genome, "final", no_cancel)
    assert network.input_indices == [0, 1, 2]
    float32_outputs = evaluator.predict(network, np.arange(len(evaluator.x)))
    np.testing.assert_allclose(float32_outputs, network.apply(evaluator.x), atol=0.02)
    assert np.isfinite(network.apply(np.array([[1e300, -1e300, np.nan, 0, 0], [np.nan] * 5]))).all()


@pytest.mark.parametrize(("family", "task"), FAMILY_TASKS)
def test_every_family_learns_numbers_categories_and_missing_values(family, task):
    evaluator = make_evaluator(make_mixed_frame(class_count=3 if task == "classification" else 0))
    assert_meets_contract(evaluator, make_genome(evaluator, family))


@pytest.mark.parametrize(("family", "genes"), VARIANTS)
def test_every_variant_learns(family, genes):
    evaluator = make_evaluator(make_mixed_frame(class_count=3 if family == "pnn" else 0))
    assert_meets_contract(evaluator, make_genome(evaluator, family, genes))


@pytest.mark.parametrize("family", [name for name, task in FAMILY_TASKS if task == "regression"])
def test_every_family_respects_sample_weights(family):
    frame = make_mixed_frame(400)
    is_heavy = np.random.default_rng(0).random(400) < 0.5
    frame = frame.assign(y=frame.y + np.where(is_heavy, 10, 0), weight=np.where(is_heavy, 1000.0, 1.0))
    evaluator = make_evaluator(frame, weight_column="weight")
    network = evaluator.fit(make_genome(evaluator, family), "final", no_cancel)
    new_x = make_evaluator(make_mixed_frame(seed=1)).x
    assert evaluator.scorer.targets.decode.apply(network.apply(new_x)).mean() > frame.y[is_heavy].mean() - 2.5


def test_diverging_trial_is_recorded_as_failed_with_its_error():
    evaluator = make_evaluator(make_mixed_frame())
    genome = make_genome(evaluator, "mlp")
    diverging = replace(genome, genes=tuple((genome.values | {"rate": 1e30}).items()))
    result = evaluator.evaluate(Trial(0, Genome.from_json(diverging.to_json())), no_cancel)
    assert (result.status, result.error) == ("failed", "FloatingPointError: training diverged")
