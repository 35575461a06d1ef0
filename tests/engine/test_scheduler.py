import math
from contextlib import closing

import numpy as np
import pytest

from evonet.cluster.threads import ThreadExecutor
from evonet.config.settings import SearchOptions
from evonet.engine.clock import Clock
from evonet.engine.scheduler import TrialScheduler
from evonet.fitness.penalty import Penalty
from evonet.fitness.trial import TrialResult
from evonet.genome.genome import Genome
from evonet.search.registry import SEARCHERS, create_searcher
from evonet.search.searcher import SearcherConfig
from evonet.search.study import Study
from evonet.search.table_space import build_table_space
from evonet.storage.journal import Journal
from tests.tables import make_evaluator, make_mixed_frame


class RecordingEvaluator:
    def __init__(self):
        self.numbers = []

    def evaluate(self, trial, raise_if_cancelled):
        self.numbers.append(trial.number)
        return TrialResult(trial.number, trial.genome, "complete", (1 + trial.genome.make_rng(0).random(),))


def run_scheduler(journal, max_trials, searcher_name="ga"):
    space = build_table_space(make_evaluator(make_mixed_frame()), SearchOptions(nets=("mlp",)), np.ones(5))
    penalty = Penalty(0.01, 1e-9, 100)
    study = Study(space, penalty, create_searcher(searcher_name, SearcherConfig(space, penalty, 0)))
    evaluator = RecordingEvaluator()
    with closing(ThreadExecutor(2)) as executor:
        executor.broadcast(evaluator)
        TrialScheduler(study, executor, journal, Clock(math.inf), 3, max_trials).run(
            math.inf, True, lambda: None
        )
    return study, sorted(evaluator.numbers)


def test_a_resumed_study_evaluates_only_the_missing_trials_and_gives_the_same_results():
    journal = Journal(None)
    run_scheduler(journal, 10)
    del journal.results[7]
    study, evaluated = run_scheduler(journal, 14)
    assert evaluated == [7, 10, 11, 12, 13]
    assert study.results == run_scheduler(Journal(None), 14)[0].results


@pytest.mark.parametrize("searcher_name", SEARCHERS)
def test_journaled_genomes_that_were_not_asked_for_count_as_history(searcher_name):
    journal = Journal(None)
    for number in (0, 1, 3):
        genome = Genome("mlp", (number,), (("removed_gene", 1), ("steps", 123)))
        journal.append(TrialResult(number, genome, "complete", (0.5,)))
    study, evaluated = run_scheduler(journal, 20, searcher_name)
    assert evaluated == [2, *range(4, 20)]
    assert [result.number for result in study.results] == list(range(20))
    assert study.best.number == 0
