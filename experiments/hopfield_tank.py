"""Tune a Hopfield-Tank network for the travelling salesman with evonet's searchers.

Neuron (city, position) of the network says that the tour visits that city at that position. Its energy
penalizes a city at two positions, two cities at one position, a total activity other than the city count, and
the tour's length. The gain rises during a run. A run is valid if the most active cities of the
positions are all different. Few settings of the weights give valid and short tours.

The searcher tunes on one set of random instances, and the result is measured on others against brute force.
The published result for 10 cities is 80% valid tours, with 50% of the runs finding one of the two best.
"""

import argparse
import itertools
import math

import numpy as np

from evonet.fitness.penalty import Penalty
from evonet.fitness.trial import TrialResult
from evonet.genome.space import SearchSpace
from evonet.nets.families.base import CostEstimate, Gene
from evonet.search.registry import create_searcher
from evonet.search.searcher import SearcherConfig
from evonet.search.study import Study

FAMILY = "hopfield_tank"
STEP_COUNT = 600
INITIAL_NOISE = 0.01


def make_gene(name, low, high):
    options = tuple(float(f"{value:.3g}") for value in np.geomspace(low, high, 25))
    return Gene(name, options, options[len(options) // 2])


# Relative to the weight of the row and column penalties, which is 1.
GENES = (
    make_gene("activity_weight", 0.003, 0.3),
    make_gene("self_weight", 0.05, 2.0),  # a neuron's excitation of itself; 2 cancels its self-inhibition
    make_gene("bias", 1.2, 4.0),
    make_gene("distance_weight", 0.15, 2.5),
    make_gene("first_temperature", 0.03, 0.6),  # the reciprocal of the neurons' gain
    make_gene("last_temperature", 0.005, 0.1),
    make_gene("time_step", 0.01, 0.15),
)


def generate_instances(instance_count, city_count, rng):
    """Return distances [instances, cities, cities] in the unit square, and the two best tour lengths."""
    cities = rng.random((instance_count, city_count, 2))
    distances = np.linalg.norm(cities[:, :, None] - cities[:, None], axis=3)
    tours = np.array(
        [(0, *tour) for tour in itertools.permutations(range(1, city_count)) if tour[0] < tour[-1]]
    )
    successors = np.roll(tours, -1, axis=1)
    best_lengths = [np.partition(matrix[tours, successors].sum(axis=1), 1)[:2] for matrix in distances]
    return distances, np.array(best_lengths)


def run_network(distances, genes, rng):
    """Integrate one network for each matrix of `distances`. Return the tour lengths, NaN where invalid."""
    run_count, city_count, _ = distances.shape
    identity = np.eye(city_count, dtype=np.float32)
    is_adjacent = np.roll(identity, 1, axis=0) + np.roll(identity, -1, axis=0)
    ones = np.ones_like(identity)
    weighted_distances = (genes["distance_weight"] * distances).astype(np.float32)
    temperatures = np.geomspace(genes["first_temperature"], genes["last_temperature"], STEP_COUNT).tolist()
    noise = INITIAL_NOISE * rng.standard_normal(distances.shape, np.float32)
    potentials = temperatures[0] * (noise - math.log(city_count - 1))
    for temperature in temperatures:
        outputs = 0.5 + 0.5 * np.tanh(potentials / (2 * temperature))  # [runs, cities, positions]
        excess_activity = outputs.sum(axis=(1, 2), keepdims=True) - city_count
        inhibition = outputs @ ones + ones @ outputs + weighted_distances @ outputs @ is_adjacent
        inputs = (
            genes["bias"]
            + genes["self_weight"] * outputs
            - inhibition
            - genes["activity_weight"] * excess_activity
        )
        potentials += genes["time_step"] * (inputs - potentials)
    is_active = potentials == potentials.max(axis=1, keepdims=True)  # the most active city at each position
    is_valid = (is_active.sum(axis=1) == 1).all(axis=1) & (is_active.sum(axis=2) == 1).all(axis=1)
    tours = is_active.argmax(axis=1)
    lengths = distances[np.arange(run_count)[:, None], tours, np.roll(tours, -1, axis=1)].sum(axis=1)
    return np.where(is_valid, lengths, np.nan)


def measure_tours(instances, genes, run_count, rng):
    """Return, each as [instances, runs], the length over the optimum and whether it is among the two best."""
    distances, best_lengths = instances
    lengths = run_network(distances.repeat(run_count, axis=0), genes, rng).reshape(-1, run_count)
    return lengths / best_lengths[:, :1], lengths <= best_lengths[:, 1:] + 1e-9


def tune_weights(instances, searcher_name, trial_count, seed):
    space = SearchSpace({FAMILY: GENES}, {FAMILY: 1}, np.ones(1), lambda genome: CostEstimate(0.0, 1, 0.0))
    penalty = Penalty(strength=0.0, loss_floor=0.01, row_count=1)
    searcher = create_searcher(searcher_name, SearcherConfig(space, penalty, seed))
    study = Study(space, penalty, searcher, [space.make_genome(FAMILY, [0], {})])
    while len(study.results) < trial_count and (trial := study.ask()):
        ratios, is_among_best = measure_tours(instances, trial.genome.values, 1, np.random.default_rng(seed))
        # The excess length guides the search where no tour is among the best. An invalid tour counts as 2.
        loss = np.mean(np.nan_to_num(ratios, nan=2.0) - 1) + np.mean(~is_among_best)
        study.tell(TrialResult(trial.number, trial.genome, "complete", (float(loss),)))
    return study.best.genome.values


def print_result(label, ratios, is_among_best):
    fractions = {"valid": np.isfinite(ratios).mean(axis=1), "among the two best": is_among_best.mean(axis=1)}
    descriptions = [
        f"{name} {values.mean():.0%} (median instance {np.median(values):.0%}, worst {values.min():.0%})"
        for name, values in fractions.items()
    ]
    print(f"{label}: {'; '.join(descriptions)}", flush=True)


def main(argv=None):
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--cities", type=int, default=10, choices=range(4, 11))
    parser.add_argument("--instances", type=int, default=40, help="for tuning, and as many for testing")
    parser.add_argument("--runs", type=int, default=20, help="on each test instance")
    parser.add_argument("--trials", type=int, default=300)
    parser.add_argument("--searchers", default="ga,tpe,random")
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args(argv)
    rng = np.random.default_rng(arguments.seed)
    tuning_instances = generate_instances(arguments.instances, arguments.cities, rng)
    test_instances = generate_instances(arguments.instances, arguments.cities, rng)
    default_genes = {gene.name: gene.default for gene in GENES}
    print_result("mid-range weights", *measure_tours(test_instances, default_genes, arguments.runs, rng))
    random_genes = [
        {gene.name: float(rng.choice(gene.options)) for gene in GENES} for _ in range(arguments.runs)
    ]
    random_runs = [measure_tours(test_instances, genes, 1, rng) for genes in random_genes]
    print_result("random weights", *(np.hstack(arrays) for arrays in zip(*random_runs, strict=True)))
    for searcher_name in arguments.searchers.split(","):
        genes = tune_weights(tuning_instances, searcher_name, arguments.trials, arguments.seed)
        print_result(searcher_name, *measure_tours(test_instances, genes, arguments.runs, rng))
        print(f"  {genes}")


if __name__ == "__main__":
    main()
