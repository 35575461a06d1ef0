"""What each technique of the search is worth: a search without it, as a multiple of the full search.

python experiments/ablation.py DATA/tables DATA/wide --limit 10

A generated table of 300,000 rows joins those of the directories. Each technique is tested on the tables
where it applies. `penalized` is the best trial's penalized loss, comparable only where the folds are equal.
"""

import argparse
import math
import tempfile
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field
from pathlib import Path
from random import Random
from unittest.mock import patch

import pandas as pd
from common import Case, generate_friedman, geometric_mean, load_cases
from searchers import StopAtGoal

from evonet.config.data import ReadOptions
from evonet.config.options import build_options
from evonet.config.settings import SearchSettings
from evonet.data.io.sources import read_table
from evonet.data.row_encoder import encode_rows
from evonet.engine import study_setup
from evonet.fitness import row_budget
from evonet.genome import mutation
from evonet.model.predict import predict_columns
from evonet.postprocessing.table.distillation import DistillationSearch
from evonet.search.study import Study
from evonet.workflows.runner import start_run


@dataclass(frozen=True)
class Ablation:
    patcher: AbstractContextManager = field(default_factory=nullcontext)
    options: dict = field(default_factory=dict)
    applies_to: Callable[[int, int], bool] = lambda rows, columns: True


def sample_random_population(space, *_):
    rng = Random(0)
    return [space.sample_genome(rng) for _ in range(24)]


def pop_uniformly(ranked, rng):
    return ranked.pop(rng.randrange(len(ranked)))


ABLATIONS = {
    "initial population": Ablation(
        patch.object(study_setup, "build_table_population", sample_random_population)
    ),
    "relevance-guided mutation": Ablation(
        patch.object(mutation, "_pop_by_rank", pop_uniformly), applies_to=lambda rows, columns: columns > 30
    ),
    "pruning": Ablation(
        patch.object(Study, "_get_pruning_thresholds", lambda *_: ()),
        applies_to=lambda rows, columns: rows < 5000,
    ),
    "cost limits": Ablation(
        patch.object(study_setup, "_TABLE_TRIAL_COST_FRACTION", math.inf),
        applies_to=lambda rows, columns: rows > 3000,
    ),
    "fewer folds on large tables": Ablation(
        options={"folds": 5}, applies_to=lambda rows, columns: rows > 2000
    ),
    "row subsamples": Ablation(
        patch.object(row_budget, "_MIN_ROWS", 10**12), applies_to=lambda rows, columns: rows > 1e5
    ),
    "repeated folds on small tables": Ablation(
        options={"repeats": 1}, applies_to=lambda rows, columns: rows <= 700
    ),
    "distillation": Ablation(patch.object(DistillationSearch, "run_rounds", lambda *_: None)),
}


def measure_search(case, **options):
    settings = build_options(SearchSettings, {"target": case.target, **options})
    callback = StopAtGoal()
    result = start_run("search", str(case.train), settings, None, callback)
    test_table = read_table(str(case.test), ReadOptions())
    metrics = {
        "trials": result.summary.trials,
        "seconds": result.summary.seconds,
        "penalized": math.exp(callback.progress.best.fitness),
    }
    for kind in ("ensemble", "best"):
        model = result.models[f"{kind}.evonet"]
        x = encode_rows(test_table, model.schema.inputs)[0]
        metrics[kind] = case.score(pd.DataFrame(predict_columns(model, x)))[0]
    return pd.Series(metrics)


def write_tall_case(directory):
    case = Case("tall", "regression", "y", directory / "train.csv", directory / "test.csv")
    generate_friedman(300_000, 40).to_csv(case.train, index=False)
    generate_friedman(20_000, 40, seed=1).to_csv(case.test, index=False)
    return case


def run_ablations(cases, time_limit, seeds, names):
    shapes = {case: pd.read_csv(case.train).shape for case in cases}
    references = {}
    for name in names:
        ablation = ABLATIONS[name]
        ratios = {}
        for case in [case for case in cases if ablation.applies_to(*shapes[case])]:
            for seed in seeds:
                if (case, seed) not in references:
                    references[case, seed] = measure_search(case, time_limit=time_limit, seed=seed)
                with ablation.patcher:
                    metrics = measure_search(case, time_limit=time_limit, seed=seed, **ablation.options)
                ratios[case.name, seed] = metrics / references[case, seed]
        if ratios:
            table = pd.DataFrame(ratios).T
            table.loc[("all", ""), :] = table.apply(geometric_mean)
            print(f"Without {name}\n{table.round(3).to_string()}\n", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("directories", type=Path, nargs="+")
    parser.add_argument("--only", nargs="+", metavar="TABLE")
    parser.add_argument("--techniques", nargs="+", choices=ABLATIONS, default=ABLATIONS)
    parser.add_argument("--limit", type=float, default=10)
    parser.add_argument("--seeds", type=int, nargs="+", default=[0])
    arguments = parser.parse_args()
    cases = [case for directory in arguments.directories for case in load_cases(directory, arguments.only)]
    with tempfile.TemporaryDirectory() as directory:
        if not arguments.only or "tall" in arguments.only:
            cases.append(write_tall_case(Path(directory)))
        run_ablations(cases, arguments.limit, arguments.seeds, arguments.techniques)


if __name__ == "__main__":
    main()
