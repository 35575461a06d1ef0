"""The course of the search: fitness, the Pareto front, the kept networks and the inputs' survival."""

import numpy as np
from matplotlib.axes import Axes

from evonet.config.settings import EvolutionOptions
from evonet.fitness.metrics import get_metric
from evonet.fitness.series.metrics import get_metric_label
from evonet.fitness.trial import TrialResult
from evonet.report.blocks import Block, Chart, Section, Table
from evonet.report.charts import COUNT_COLORMAP, create_axes, render_chart, set_log_scale
from evonet.report.colors import COLORS, GRAY, TEXT_COLOR
from evonet.report.formatting import format_cv_loss, truncate_text
from evonet.report.sampling import subsample_indices
from evonet.report.stored_run import StoredRun
from evonet.storage.details import SelectDetails
from evonet.storage.summary import RunSummary

_MAX_POINTS = 600
_MAX_INPUTS = 20
_MAX_GENERATIONS = 60
_VISIBLE_QUANTILE = 0.9  # worse trials fall outside the y axis
_MIN_LOG_SCALE_RATIO = 10

_RankedTrial = tuple[float, TrialResult]  # fitness, result


def build_search_section(run: StoredRun) -> Section:
    complete = [result for result in run.trial_results if result.status == "complete"]
    ranked = [(result.fitness, result) for result in complete if result.fitness is not None]
    blocks: list[Block] = []
    if len(ranked) > 1:
        blocks += [_build_fitness_chart(ranked), _build_pareto_chart(run, complete)]
    if run.has_summary and len(run.summary.front) > 1:
        blocks.append(_build_pareto_table(run))
    if len(ranked) > 1 and len(run.genome_input_names) > 1 and _count_generations(run) > 1:
        blocks.append(_build_survival_chart(run, ranked))
    return Section("The search", blocks)


def _get_metric_label(run: StoredRun) -> str:
    if run.has_summary:
        return get_metric_label(run.summary.metric)
    if run.is_forecast:  # its metric depends on the series, and may be none of a table's
        return "loss"
    return get_metric(run.dataset.schema.task, run.options.get("metric"), run.options.get("quantile")).label


def _build_fitness_chart(ranked: list[_RankedTrial]) -> Chart:
    elapsed, fitness = np.array(sorted((result.elapsed, value) for value, result in ranked)).T
    best_fitness = np.minimum.accumulate(fitness)
    indices = subsample_indices(len(ranked), _MAX_POINTS)
    axes = create_axes("Seconds", "Fitness")
    axes.plot(elapsed[indices], fitness[indices], "o", color=GRAY, markersize=4, alpha=0.6, label="A trial")
    axes.plot(elapsed, best_fitness, drawstyle="steps-post", color=COLORS[0], label="The best so far")
    _set_y_limits(
        axes, best_fitness[-1], max(float(np.quantile(fitness, _VISIBLE_QUANTILE)), best_fitness[0])
    )
    caption = "Fitness is the log of the validation loss plus a penalty for complexity. Lower is better."
    return render_chart(axes, "Best fitness over time", caption)


def _set_y_limits(axes: Axes, low: float, high: float) -> None:
    if high > low:
        padding = 0.08 * (high - low)
        axes.set_ylim(low - padding, high + padding)


def _build_pareto_chart(run: StoredRun, complete: list[TrialResult]) -> Chart:
    counts_inputs = run.metadata.kind == "select"
    axes = create_axes("Inputs" if counts_inputs else "Parameters", f"Validation {_get_metric_label(run)}")
    points = np.array([(len(r.genome.inputs) if counts_inputs else r.parameters, r.loss) for r in complete])
    families = np.array([result.genome.family for result in complete])
    for color, family in zip(COLORS, np.unique(families), strict=False):
        family_points = points[families == family]
        family_points = family_points[subsample_indices(len(family_points), _MAX_POINTS // 2)]
        axes.plot(*family_points.T, "o", color=color, markersize=4.5, alpha=0.55, label=family)
    sizes, losses = points[np.lexsort(points.T[::-1])].T
    axes.plot(sizes, np.minimum.accumulate(losses), drawstyle="steps-post", color=GRAY, linewidth=1.2)
    caption = "A dot is a trial, and the line the least loss at each size."
    visible_losses = [losses.min()]
    if run.has_summary:
        summary = run.summary
        visible_losses += _plot_saved_models(axes, summary)
        caption += " The star is the choice."
        if summary.front:
            caption += " Rings are the kept networks."
        if any(model.estimated for model in (summary.best, *summary.front)):
            caption += " Some were distilled from the ensemble after the search, and can lie below the line."
    if sizes[-1] > _MIN_LOG_SCALE_RATIO * sizes[0] > 0:
        set_log_scale(axes, axes.xaxis)
    _set_y_limits(
        axes, min(visible_losses), max(*visible_losses, float(np.quantile(losses, _VISIBLE_QUANTILE)))
    )
    return render_chart(axes, "Loss against complexity", caption)


def _plot_saved_models(axes: Axes, summary: RunSummary) -> list[float]:
    """Mark the Pareto front and the best model, and return their losses."""
    best = summary.best
    front_points = [(model.parameters, model.cv_loss) for model in summary.front if model.cv_loss]
    best_points = [(best.parameters, best.cv_loss)] if best.cv_loss else []
    if summary.kind == "select":
        best_points = [(len(best.inputs), summary.get_details(SelectDetails).loss)]
    for points, marker, size, fill in ((front_points, "o", 9, "none"), (best_points, "*", 15, TEXT_COLOR)):
        axes.plot(*np.reshape(points, (-1, 2)).T, marker, mfc=fill, mec=TEXT_COLOR, mew=1, markersize=size)
    return [loss for _, loss in front_points + best_points]


def _build_pareto_table(run: StoredRun) -> Table:
    front = run.summary.front
    best = run.summary.best
    rows = [
        [m.description, m.file or "", f"{len(m.inputs):,}", f"{m.parameters:,}", format_cv_loss(m)]
        for m in front
    ]
    caption = "Each file is a whole model, so a smaller one can be used without searching again."
    if any(model.estimated for model in front):
        caption += " ~ marks an estimate."
    headings = ["Network", "File", "Inputs", "Parameters", f"Validation {_get_metric_label(run)}"]
    best_index = front.index(best) if best in front else None
    return Table(
        "The kept networks", headings, rows, caption, text_column_count=2, highlighted_row=best_index
    )


def _get_population_size(run: StoredRun) -> int:
    return int(run.options.get("population", EvolutionOptions().population))


def _count_generations(run: StoredRun) -> int:
    return run.trial_results[-1].number // _get_population_size(run) + 1


def _build_survival_chart(run: StoredRun, ranked: list[_RankedTrial]) -> Chart:
    names = run.genome_input_names
    population_size = _get_population_size(run)
    generation_count = _count_generations(run)
    by_fitness = [result for _, result in sorted(ranked, key=lambda pair: pair[0])]
    generations = np.linspace(1, generation_count, min(generation_count, _MAX_GENERATIONS)).round()
    fractions = np.zeros((len(names), len(generations)))
    for column, generation in enumerate(generations):
        survivors = [r for r in by_fitness if r.number < generation * population_size][:population_size]
        for result in survivors:
            fractions[list(result.genome.inputs), column] += 1 / len(survivors)
    # Ties in the last generation are broken by the mean over all.
    order = np.argsort(-fractions[:, -1] - 0.01 * fractions.mean(axis=1), kind="stable")[:_MAX_INPUTS]
    axes = create_axes("Generation", "", "full", 60 + 18 * len(order))
    extent = (0.5, generation_count + 0.5, len(order) - 0.5, -0.5)
    axes.imshow(
        fractions[order], COUNT_COLORMAP, vmin=0, vmax=1, aspect="auto", interpolation="none", extent=extent
    )
    axes.set_yticks(range(len(order)), [truncate_text(names[index], 30) for index in order])
    axes.locator_params("x", integer=True, min_n_ticks=1)
    axes.grid(False)
    axes.hlines(np.arange(len(order) - 1) + 0.5, 0.5, generation_count + 0.5, "white", linewidth=3)
    caption = (
        f"The share of the {population_size} fittest trials so far that use each input. "
        f"A generation is {population_size} trials."
    )
    if len(order) < len(names):
        caption += f" These {len(order)} of the {len(names):,} inputs survived best."
    return render_chart(axes, "Survival of the inputs", caption, "{:.0%}".format)
