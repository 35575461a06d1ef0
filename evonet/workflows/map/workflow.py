"""The map workflow: select a grid size, then train a Kohonen map of that size."""

import math
from dataclasses import replace

import numpy as np

from evonet.config.map import MapSettings
from evonet.data.builder import build_dataset
from evonet.data.dataset import Dataset
from evonet.data.table import Table
from evonet.engine.context import RunContext
from evonet.errors import InputError
from evonet.fitness.penalty import Penalty
from evonet.fitness.som import SOM_FAMILY, SomEvaluator, make_som_genome
from evonet.fitness.trial import TrialResult
from evonet.genome.genome import Genome
from evonet.genome.space import SearchSpace
from evonet.nets.families import kohonen
from evonet.nets.families.kohonen_privacy import MIN_ROWS_PER_NODE
from evonet.random_streams import make_rng
from evonet.search.study import Study
from evonet.storage.result import RunResult
from evonet.workflows.map.result import build_map_result
from evonet.workflows.workflow import Workflow

_SIZE_FACTORS = (0.35, 0.6, 1.0, 1.7, 3.0)  # times the customary 5 √rows nodes
_LABELED_SIZE_FACTORS = (2.0, 3.0, 4.5)  # the nodes limit the resolution of a label
# With --include-rows.
_MAX_NODES_PER_ROW = 0.5
_MAX_LABELED_NODES_PER_ROW = 0.9
_MAX_NODES = 2500
_MAX_AXIS_RATIO = 4  # of the lengths of the principal axes; its root is the grid's aspect ratio
_AXES_SAMPLE_ROWS = 1000
_SIZE_PENALTY = 0.03  # the fraction of the loss that e times as many nodes must save
_LOSS_FLOOR = 1e-6
_SEARCH_FRACTION = 0.4  # of the time limit
_TRIAL_COST_FRACTION = 0.2


class _EmptySearcher:
    """Proposes nothing: the initial population holds every candidate size."""

    def ask(self) -> Genome | None:
        return None

    def tell(self, result: TrialResult) -> None:
        pass


def prepare_dataset(table: Table, settings: MapSettings) -> Dataset:
    if settings.table.target:
        raise InputError("A map has no target. To label its units by a column, use --label.")
    targets = (table.resolve_column(settings.map.label, "--label"),) if settings.map.label else ()
    dataset = build_dataset(table, replace(settings.table, target=targets), target_is_label=True)
    if settings.map.lvq and not dataset.schema.classes:
        raise InputError(f"--lvq is for classes, but {settings.map.label!r} is a number. See --task.")
    return dataset


def execute(run: RunContext[MapSettings]) -> RunResult:
    options = run.settings.map
    schedule = kohonen.Schedule(options.ordering_epochs, options.tuning_epochs, options.radius)
    evaluator = SomEvaluator(
        run.dataset,
        run.split,
        schedule,
        options.scaling,
        options.lvq,
        run.settings.budget.seed,
        run.settings.privacy.include_rows,
    )
    run.executor.broadcast(evaluator)
    study = _create_study(run, evaluator)

    def search_and_finalize() -> RunResult:
        start_time = run.clock.elapsed
        run.run_trials(study, start_time + _SEARCH_FRACTION * (run.clock.limit - start_time))
        return build_map_result(run, evaluator, study)

    return run.run_with_interrupt_fallback(
        search_and_finalize, lambda: build_map_result(run, evaluator, study) if study.best else None
    )


def _create_study(run: RunContext[MapSettings], evaluator: SomEvaluator) -> Study:
    input_count = len(run.dataset.schema.inputs)
    requested_shape = run.settings.map.grid_shape
    shapes = [requested_shape] if requested_shape else _get_candidate_shapes(evaluator)
    genomes = [make_som_genome(shape, input_count) for shape in shapes]
    max_cost = _TRIAL_COST_FRACTION * run.settings.max_seconds
    affordable = [genome for genome in genomes if evaluator.estimate(genome).cost < max_cost]
    space = SearchSpace({SOM_FAMILY: ()}, {SOM_FAMILY: 1}, np.ones(input_count), evaluator.estimate)
    penalty = Penalty(_SIZE_PENALTY, _LOSS_FLOOR, len(run.split.train_validation))
    return Study(space, penalty, _EmptySearcher(), affordable or genomes[:1])


def _get_candidate_shapes(evaluator: SomEvaluator) -> list[kohonen.GridShape]:
    """Return grid shapes in ascending size, with an aspect ratio that follows the data's principal axes."""
    rows = evaluator.split.train_validation
    x = evaluator.encode_features(evaluator.subsample_rows(rows, _AXES_SAMPLE_ROWS))[0]
    if not x.size:
        raise InputError("No column varies among the training rows. Add rows or columns.")
    major, minor = np.linalg.norm(kohonen.compute_principal_axes(x, make_rng(evaluator.seed)), axis=1)
    aspect_ratio = math.sqrt(np.clip(major / (minor + 1e-12), 1, _MAX_AXIS_RATIO))
    is_labeled = bool(evaluator.dataset.schema.targets)
    max_nodes_per_row = 1 / MIN_ROWS_PER_NODE
    if evaluator.include_rows:
        max_nodes_per_row = _MAX_LABELED_NODES_PER_ROW if is_labeled else _MAX_NODES_PER_ROW
    max_nodes = min(max_nodes_per_row * len(rows), _MAX_NODES)
    shapes = []
    for factor in _LABELED_SIZE_FACTORS if is_labeled else _SIZE_FACTORS:
        node_count = min(factor * 5 * math.sqrt(len(rows)), max_nodes)
        height = max(1, round(math.sqrt(node_count / aspect_ratio)))
        shapes.append((height, max(2, height, round(node_count / height))))
    return list(dict.fromkeys(shapes))


WORKFLOW = Workflow(MapSettings, prepare_dataset, execute)
