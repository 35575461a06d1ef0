from dataclasses import replace

import numpy as np

from evonet.config.settings import SearchOptions
from evonet.fitness.penalty import Penalty
from evonet.fitness.trial import TrialResult
from evonet.search.study import Study
from evonet.search.table_space import build_table_space
from tests.tables import make_evaluator, make_mixed_frame


class EmptySearcher:
    def ask(self):
        return None

    def tell(self, result):
        pass


def create_study(**options):
    space = build_table_space(make_evaluator(make_mixed_frame()), SearchOptions(nets=("mlp",)), np.ones(5))
    genome = space.make_genome("mlp", range(5), {"units1": 128, "units2": 128, "steps": 6400})
    return genome, Study(space, Penalty(0.01, 1e-9, 100), EmptySearcher(), [genome], **options)


def test_an_extended_study_proposes_larger_genomes_and_those_that_it_had_to_shrink():
    genome, study = create_study(cost_limit=0.02, cost_growth=0.05)
    shrunken = study.ask().genome
    assert study.space.estimate(shrunken).cost <= 0.02
    study.tell(TrialResult(0, shrunken, "complete", (1.0,), cost=3600.0))
    *grown, last = (trial.genome for trial in iter(study.ask, None))
    assert last == genome
    assert max(one.values["steps"] for one in grown) >= 1.9 * shrunken.values["steps"]
    assert max(one.values["units1"] for one in grown) > shrunken.values["units1"]


def test_a_result_from_other_validation_rows_cannot_win_and_is_evaluated_again():
    genome, study = create_study(incomparable_numbers={0})
    result = TrialResult(0, study.ask().genome, "complete", (0.1,))
    study.tell(result)
    assert study.best is None
    assert study.ask().genome == genome
    study.tell(replace(result, number=1, losses=(0.5,)))
    assert study.best.number == 1
