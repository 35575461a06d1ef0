"""Searches on small generated tables with identifiers, crosses and text."""

import numpy as np
import pandas as pd
import pytest

from evonet.config.settings import SearchOptions
from evonet.fitness.cross_screen import screen_lookups
from evonet.fitness.features import SyntheticRows
from evonet.fitness.trial import Trial
from evonet.genome.crosses import Key
from evonet.genome.genome import Genome
from evonet.nets.cancellation import no_cancel
from evonet.search.table_space import build_table_space
from tests.tables import make_evaluator, run_search

ROW_COUNT = 5000
NOISE = 0.5
SHOP, DAY, NOISE_ID, PRICE, COLOR = range(5)
SHOP_BY_DAY = (Key(SHOP, "value"), Key(DAY, "day"))


@pytest.fixture(scope="module")
def frame():
    rng = np.random.default_rng(0)
    shops = rng.integers(50, size=ROW_COUNT)
    days = rng.integers(12, size=ROW_COUNT)
    prices = np.where(
        rng.random(ROW_COUNT) < 0.8, rng.integers(10, 200, ROW_COUNT), rng.uniform(10, 200, ROW_COUNT)
    )
    y = rng.normal(size=50)[shops] + rng.normal(size=(50, 12))[shops, days] + 2 * (prices % 17 == 0)
    return pd.DataFrame(
        {
            "shop": [f"s{shop}" for shop in shops],
            "day": pd.Timestamp("2024-03-01") + pd.to_timedelta(days, "D"),
            "basket": [f"b{basket}" for basket in rng.integers(900, size=ROW_COUNT)],
            "price": prices,
            "color": rng.choice(["red", "green", "blue"], ROW_COUNT),
            "y": y + NOISE * rng.normal(size=ROW_COUNT),
        }
    )


@pytest.fixture(scope="module")
def evaluator(frame):
    return make_evaluator(frame)


@pytest.fixture(scope="module")
def screening(evaluator):
    return screen_lookups(evaluator.partitions.get_lookup_fold(0), range(5), (), 10.0)


def test_the_screen_finds_the_true_cross_and_the_exact_values_and_rejects_the_noise_column(screening):
    assert screening.crosses[0] == SHOP_BY_DAY
    assert (Key(PRICE, "value"),) in screening.crosses
    assert screening.uninformative_inputs == {NOISE_ID}
    assert not any(key.column == COLOR for cross in screening.crosses for key in cross)


def test_no_cross_keys_on_a_constrained_input(evaluator):
    screening = screen_lookups(evaluator.partitions.get_lookup_fold(0), range(5), (PRICE,), 10.0)
    assert not any(key.column == PRICE for cross in screening.crosses for key in cross)


def test_a_genome_keeps_only_the_crosses_of_its_inputs(evaluator, screening):
    space = build_table_space(evaluator, SearchOptions(), np.ones(5), (), screening)
    genome = space.make_genome("linear", range(5), {}, [SHOP_BY_DAY])
    assert (genome.inputs, genome.crosses) == ((SHOP, DAY, PRICE, COLOR), (SHOP_BY_DAY,))
    assert Genome.from_json(genome.to_json()) == genome
    without_shop = space.make_genome("linear", (DAY, PRICE), genome.values, genome.crosses)
    assert (without_shop.crosses, list(without_shop.values)) == ((), ["ridge"])


def test_validation_targets_do_not_reach_the_lookups(frame, evaluator):
    genome = Genome("linear", (SHOP, DAY), (("ridge", 1.0),), (SHOP_BY_DAY,))
    changed = make_evaluator(frame)
    validation_rows = changed.folds[0][1]
    changed.scorer.observed[validation_rows] += 100
    changed.scorer.y[validation_rows] += 100
    expected, actual = (
        one.predict(one.fit(genome, 0, no_cancel), validation_rows) for one in (evaluator, changed)
    )
    assert np.array_equal(actual, expected)


def test_a_lookup_of_noise_does_not_look_predictive_in_training(evaluator):
    genome = Genome("linear", (NOISE_ID,), (("encoding", "marginal"),))
    features = evaluator.get_features(genome, 0)
    rows = features.fold.rows
    y = evaluator.scorer.y[rows, 0]
    cross_fitted = features.build_train_matrix()
    assert abs(np.corrcoef(cross_fitted[:, -1], y)[0, 1]) < 0.06
    assert np.corrcoef(features.lookups[0].apply(evaluator.x[rows])[:, 0], y)[0, 1] > 0.3
    synthetic_rows = SyntheticRows(evaluator.x[rows], np.arange(len(rows)))
    assert np.array_equal(features.build_synthetic_matrix(synthetic_rows), cross_fitted)


def test_time_ordered_folds_train_only_on_earlier_rows(frame):
    evaluator = make_evaluator(frame.assign(position=np.arange(ROW_COUNT)), order_column="position")
    assert len(evaluator.folds) > 1
    assert all(train_rows.max() < validation_rows.min() for train_rows, validation_rows in evaluator.folds)


def test_a_preview_above_its_threshold_skips_the_full_fit(frame):
    evaluator = make_evaluator(frame)
    evaluator.has_preview = True
    space = build_table_space(evaluator, SearchOptions(), np.ones(5))
    genome = space.make_genome("mlp", range(5), {"steps": 200})
    complete = evaluator.evaluate(Trial(0, genome), no_cancel)
    pruned = evaluator.evaluate(Trial(0, genome, (0.0,)), no_cancel)
    assert len(complete.losses) == len(evaluator.checkpoint_row_counts) + 1
    assert (pruned.status, pruned.losses) == ("stopped", complete.losses[:1])
    assert pruned.cost < complete.cost / 4


def test_a_search_approaches_the_noise_floor_without_the_noise_column(frame):
    summary = run_search(frame, trials=8, nets=("linear", "mlp")).summary
    assert summary.best.test_loss < 1.45 * NOISE
    assert "basket" not in summary.best.inputs


def test_the_parameter_limit_binds_on_lookups(frame):
    result = run_search(frame, trials=6, nets=("linear",), max_parameters=400)
    assert result.models["best.evonet"].parameter_count <= 400
    assert result.summary.best.test_loss < 0.85 * frame.y.std()


def test_a_parameter_limit_below_any_lookup_gives_a_network_without_them(frame):
    result = run_search(frame[:700].assign(price=frame.y[:700].round()), trials=3, max_parameters=12)
    assert result.models["best.evonet"].parameter_count <= 12
    assert "price" in result.summary.best.inputs


def test_a_search_learns_negation_from_word_pairs():
    rng = np.random.default_rng(0)
    filler = [f"word{letter}{other}" for letter in "abcdefgh" for other in "abcdefgh"]
    phrases = rng.choice(["not good", "very good", "not bad", "very bad"], 1200)
    texts = [
        f"{' '.join(rng.choice(filler, 4))} {phrase} {' '.join(rng.choice(filler, 4))}" for phrase in phrases
    ]
    frame = pd.DataFrame(
        {"review": texts, "y": np.where(np.isin(phrases, ["very good", "not bad"]), "up", "down")}
    )
    assert run_search(frame, trials=3, nets=("linear",)).summary.best.test_loss < 0.1
