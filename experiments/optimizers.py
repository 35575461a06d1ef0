"""Compares Muon with AdamW on one MLP, by validation loss and CPU time.

It reads only the training file of each table. AdamW also runs with twice the steps.
"""

import argparse
import time
from pathlib import Path

import numpy as np
import pandas as pd
from common import geometric_mean, load_cases

from evonet.config.data import ReadOptions, SplitOptions, TableOptions
from evonet.data.builder import build_dataset
from evonet.data.io.sources import read_table
from evonet.data.splitting import split_dataset
from evonet.fitness.metrics import get_metric
from evonet.fitness.table import TableEvaluator
from evonet.genome.genome import Genome
from evonet.nets.cancellation import no_cancel
from evonet.nets.warm_up import compile_kernels

PLANNED_SECONDS = 60
GENES = {
    "scaling": "robust",
    "depth": 3,
    "batch": 256,
    "rate": 0.25,
    "decay": 0.02,
    "dropout": 0.03,
    "curves": 3,
    "knots": 64,
} | {
    f"{name}{layer}": value for name, value in (("units", 48), ("activation", "silu")) for layer in (1, 2, 3)
}
VARIANTS = {"adamw": ("adamw", 1), "adamw, twice the steps": ("adamw", 2), "muon": ("muon", 1)}


def measure_variants(case, step_count, seed_count):
    """Yield each variant's name, mean validation loss and mean seconds on the first fold."""
    dataset = build_dataset(
        read_table(str(case.train), ReadOptions()), TableOptions((case.target,), task=case.task)
    )
    split = split_dataset(dataset, SplitOptions(), 0)
    evaluator = TableEvaluator(dataset, split, get_metric(case.task, None), 0, PLANNED_SECONDS)
    rows = evaluator.folds[0][1]
    for name, (optimizer, step_factor) in VARIANTS.items():
        genes = GENES | {"optimiser": optimizer, "steps": step_factor * step_count}
        genome = Genome("mlp", tuple(range(len(dataset.schema.inputs))), tuple(sorted(genes.items())))
        evaluator.get_features(genome, 0)  # the lookups are cached, and are not part of the timing
        start_time = time.process_time()
        networks = [evaluator.fit(genome, 0, no_cancel, replica) for replica in range(seed_count)]
        seconds = (time.process_time() - start_time) / seed_count
        outputs = [evaluator.scorer.calibrate(evaluator.predict(network, rows))[0] for network in networks]
        yield name, np.mean([evaluator.scorer.compute_loss(values, rows) for values in outputs]), seconds


def main(argv=None):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("directory", type=Path)
    parser.add_argument("tables", nargs="*", metavar="TABLE")
    parser.add_argument("--steps", type=int, default=800)
    parser.add_argument("--seeds", type=int, default=3)
    arguments = parser.parse_args(argv)
    compile_kernels()
    records = [
        (case.name, *measurement)
        for case in load_cases(arguments.directory, arguments.tables)
        for measurement in measure_variants(case, arguments.steps, arguments.seeds)
    ]
    results = pd.DataFrame(records, columns=["table", "variant", "loss", "seconds"]).pivot(
        index="table", columns="variant"
    )
    print(results.to_string(float_format="{:.4g}".format))
    for name in list(VARIANTS)[1:]:
        ratios = results.loss[name] / results.loss.adamw
        print(
            f"{name} over adamw: geometric mean {geometric_mean(ratios):.3f}, median {ratios.median():.3f}, "
            f"worst {ratios.max():.3f}; "
            f"median time ratio {(results.seconds[name] / results.seconds.adamw).median():.2f}"
        )


if __name__ == "__main__":
    main()
