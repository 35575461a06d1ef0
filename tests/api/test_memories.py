import numpy as np
import pytest
from scipy.spatial.distance import cdist

from evonet import HammingMemory, HopfieldMemory, InputError


def make_patterns(pattern_count, neuron_count, on_probability=0.5):
    return np.where(np.random.default_rng(0).random((pattern_count, neuron_count)) < on_probability, 1, -1)


def flip_elements(patterns, probability):
    return np.where(np.random.default_rng(1).random(patterns.shape) < probability, -patterns, patterns)


def measure_recall(memory, patterns, flip_probability=0.0):
    memory.fit(patterns)
    probes = flip_elements(patterns[:40], flip_probability)
    return np.mean([memory.match(probe) == index for index, probe in enumerate(probes)])


def test_hebbs_rule_holds_about_0_14_patterns_for_each_neuron():
    recall = {
        load: measure_recall(HopfieldMemory("hebb"), make_patterns(round(load * 1500), 1500))
        for load in (0.12, 0.14, 0.2)
    }
    assert recall[0.12] > 0.95 and recall[0.14] > 0.6 and recall[0.2] < 0.2


@pytest.mark.parametrize("patterns", [make_patterns(80, 200), make_patterns(15, 200, on_probability=0.8)])
def test_the_projection_rule_recalls_many_or_correlated_patterns_that_hebbs_rule_loses(patterns):
    assert measure_recall(HopfieldMemory(), patterns, 0.05) > 0.95
    assert measure_recall(HopfieldMemory("hebb"), patterns, 0.05) < 0.1


def test_relaxation_ends_in_a_fixed_point_of_lower_energy():
    patterns = make_patterns(30, 100)
    memory = HopfieldMemory("hebb").fit(patterns)
    weights = patterns.T @ patterns - 30 * np.eye(100)
    for probe in flip_elements(patterns, 0.3):
        state = memory.relax(probe)
        assert (state * (weights @ state) >= 0).all()
        assert state @ weights @ state >= probe @ weights @ probe


def test_a_spurious_mixture_is_stable_but_no_match():
    patterns = make_patterns(3, 400)
    memory = HopfieldMemory("hebb").fit(patterns)
    mixture = np.sign(patterns.sum(axis=0))
    assert (memory.relax(mixture) == mixture).all()
    assert memory.recall(mixture) is None


def test_a_hamming_memory_matches_the_nearest_pattern_within_its_tolerance():
    patterns = make_patterns(200, 64)
    probes = flip_elements(patterns, 0.22)
    memory = HammingMemory(tolerance=0.2).fit(patterns)
    expected = [row.argmin() if row.min() <= 0.2 else None for row in cdist(probes, patterns, "hamming")]
    assert [memory.match(probe) for probe in probes] == expected
    assert 20 < expected.count(None) < 180
    assert HammingMemory(tolerance=1).fit([[0, 0], [1, 1]]).match([0, 1]) is None


@pytest.mark.parametrize("memory_type", [HopfieldMemory, HammingMemory])
def test_a_partial_image_recalls_the_whole_in_its_own_shape_and_type(memory_type):
    images = make_patterns(4, 100).reshape(4, 10, 10) > 0
    memory = memory_type().fit(images)
    probe = images[2].astype(float)
    probe[5:] = np.nan
    recalled = memory.recall(probe)
    assert recalled.dtype == bool and (recalled == images[2]).all()
    assert memory.recall(np.full((10, 10), np.nan)) is None


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: HopfieldMemory("heb"), "Did you mean 'hebb'"),
        (lambda: HammingMemory(25), "from 0 to 1"),
        (lambda: HopfieldMemory().fit([1, 0, 1]), "list of arrays"),
        (lambda: HopfieldMemory().fit([[1, 0], [1]]), "rectangular"),
        (lambda: HopfieldMemory().fit([[1, 0, -1]]), "only -1 and 1"),
        (lambda: HopfieldMemory().fit(np.ones((1, 20_000))), "Use HammingMemory"),
        (lambda: HopfieldMemory().relax([1, 0]), "Call fit"),
        (lambda: HammingMemory().fit([[1, 0]]).match([1, 0, 1]), "shape"),
        (lambda: HammingMemory().fit([[1, -1]]).match([1, 0]), "like the patterns"),
    ],
)
def test_invalid_input_is_rejected(call, message):
    with pytest.raises(InputError, match=message):
        call()
