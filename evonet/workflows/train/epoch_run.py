"""Running an MLP's training by epochs on the executor, with progress and a result after an interrupt."""

import math
import time
from collections.abc import Sequence
from concurrent.futures import wait
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from evonet.cluster.executor import ProgressCallback
from evonet.config.train import TrainSettings
from evonet.data.diagnostics import Diagnostic
from evonet.engine.callbacks import Progress
from evonet.engine.context import RunContext
from evonet.errors import EvonetError, InputError
from evonet.fitness.table import Partition, TableEvaluator
from evonet.fitness.trial import TrialResult
from evonet.genome.genome import Genome
from evonet.nets.cancellation import CancelCallback
from evonet.nets.network import Network
from evonet.nets.warm_up import COMPILING_MESSAGE, notify_on_compile
from evonet.postprocessing.candidates import FittedCandidate
from evonet.postprocessing.decisions import DecisionConfig
from evonet.postprocessing.table.learning_curve import CurvePoint
from evonet.postprocessing.table.refit import STAGES, RefitResult
from evonet.postprocessing.table.result import build_table_result
from evonet.storage.details import TrainDetails
from evonet.storage.result import RunResult
from evonet.workflows.train.epochs import EpochPlan, EpochResult, get_error_name, train_by_epochs
from evonet.workflows.train.optimizers import TRAIN_OPTIMIZERS

_MAX_SUMMARY_CURVE_POINTS = 1000  # the report arrays have every epoch
_PROGRESS_INTERVAL_SECONDS = 0.25
_TRAINING_TIME_FRACTION = 0.9  # of the remaining time; the rest is for building the result


@dataclass(frozen=True)
class EpochTask:
    """Trains by `plan`, and sends the best epoch so far as its progress."""

    plan: EpochPlan

    def __call__(
        self, evaluator: TableEvaluator, raise_if_cancelled: CancelCallback, send_progress: ProgressCallback
    ) -> EpochResult:
        next_send_time = 0.0

        def on_epoch(best: EpochResult) -> None:
            nonlocal next_send_time
            if time.monotonic() >= next_send_time:
                send_progress(replace(best, curve=list(best.curve)))
                if best.epoch:  # the first trained epoch must replace the initial weights at once
                    next_send_time = time.monotonic() + _PROGRESS_INTERVAL_SECONDS

        return train_by_epochs(evaluator, self.plan, raise_if_cancelled, on_epoch)


class EpochRun:
    """Trains `genome` on each fold and then, if there are several or with `--refit`, on all rows."""

    def __init__(
        self,
        context: RunContext[TrainSettings],
        evaluator: TableEvaluator,
        genome: Genome,
        initial_network: Network | None,
        diagnostics: Sequence[Diagnostic],
    ) -> None:
        self._context = context
        self._evaluator = evaluator
        self._genome = genome
        self._initial_network = initial_network
        self._diagnostics = diagnostics
        self._latest: dict[Partition, EpochResult] = {}  # the latest message or result of each task

    def execute(self) -> RunResult:
        context = self._context
        if compile_kernels := TRAIN_OPTIMIZERS[self._genome.values["algorithm"]].compile_kernels:
            with (
                context.clock.paused(),
                notify_on_compile(lambda: context.callback.log_message(COMPILING_MESSAGE)),
            ):
                compile_kernels()
        return context.run_with_interrupt_fallback(self._train, self._build_interrupted_result)

    def _train(self) -> RunResult:
        fold_count = len(self._evaluator.folds)
        needs_refit = self._context.settings.training.refit or fold_count > 1
        time_fraction = _TRAINING_TIME_FRACTION / 2 if needs_refit else _TRAINING_TIME_FRACTION
        fold_fits = self._run_tasks(range(fold_count), time_fraction)
        for fit in fold_fits:
            validation_errors = [validation_error or 0 for _, _, validation_error in fit.curve]
            if fit.stopped_by == "divergence" and not min(validation_errors) < validation_errors[0]:
                raise InputError("Training diverged before it learned anything. Lower --rate.")
        if not needs_refit:
            return self._build_result(fold_fits, fold_fits[0], fold_fits[0])
        last_epoch = int(np.median([fit.epoch for fit in fold_fits]))
        holdout_fit, final_fit = self._run_tasks(STAGES, _TRAINING_TIME_FRACTION, last_epoch)
        return self._build_result(fold_fits, holdout_fit, final_fit)

    def _build_interrupted_result(self) -> RunResult | None:
        fit = self._latest.get(0)
        if fit is None or len(self._evaluator.folds) > 1:
            return None
        return self._build_result([fit], fit, fit, is_interrupted=True)

    def _run_tasks(
        self, partitions: Sequence[Partition], time_fraction: float, last_epoch: int | None = None
    ) -> list[EpochResult]:
        """Train on each of `partitions`, within `time_fraction` of the remaining time in total."""
        context = self._context
        round_count = math.ceil(len(partitions) / context.executor.worker_count)
        time_limit = time_fraction * context.clock.remaining / round_count
        futures = [
            context.executor.submit_with_progress(
                EpochTask(EpochPlan(self._genome, partition, time_limit, last_epoch, self._initial_network)),
                partial(self._latest.__setitem__, partition),
            )
            for partition in partitions
        ]
        while wait(futures, _PROGRESS_INTERVAL_SECONDS).not_done:
            if started := [partition for partition in partitions if partition in self._latest]:
                self._report_progress(self._latest[started[-1]])
        for partition, future in zip(partitions, futures, strict=True):
            error = future.exception()
            if isinstance(error, Exception) and not isinstance(error, EvonetError):
                context.journal.record_failure("Training", error)
                raise EvonetError(f"The network could not be trained. {type(error).__name__}: {error}")
            self._latest[partition] = future.result()
        return [self._latest[partition] for partition in partitions]

    def _report_progress(self, fit: EpochResult) -> None:
        epoch = fit.curve[-1][0]
        min_error = min(
            training if validation is None else validation for _, training, validation in fit.curve
        )
        best = TrialResult(
            0,
            self._genome,
            "complete",
            (min_error,),
            description=f"{fit.network.describe()} after {epoch:,} epochs",
            parameters=fit.network.parameter_count + self._evaluator.head_parameter_count,
        )
        fraction_done = epoch / self._genome.values["epochs"]
        self._context.callback.on_progress(Progress(1, self._context.clock.elapsed, fraction_done, best))

    def _build_result(
        self,
        fold_fits: Sequence[EpochResult],
        holdout_fit: EpochResult,
        final_fit: EpochResult,
        is_interrupted: bool = False,
    ) -> RunResult:
        evaluator = self._evaluator
        scorer = evaluator.scorer
        outputs = [
            evaluator.predict(fit.network, rows)
            for fit, rows in zip(fold_fits, scorer.validation_folds, strict=True)
        ]
        predictions, calibration = scorer.calibrate(np.concatenate(outputs))
        result = TrialResult(
            0,
            self._genome,
            "complete",
            (scorer.compute_loss(predictions, scorer.validation_rows),),
            description=final_fit.network.describe(),
            parameters=final_fit.network.parameter_count + evaluator.head_parameter_count,
            hidden_units=final_fit.network.hidden_unit_count,
            predictions=predictions.astype(np.float32),
        )
        if not is_interrupted:
            record_only_trial(self._context, result)
        holdout_network, final_network = (
            calibration.merge_into(fit.network) if calibration else fit.network
            for fit in (holdout_fit, final_fit)
        )
        first_fit = fold_fits[0]
        holdout = RefitResult(
            holdout_network,
            test_predictions=evaluator.predict(holdout_network, scorer.test_rows),
            curve=_subsample_curve(first_fit),
        )
        genes = self._genome.values
        return build_table_result(
            evaluator,
            DecisionConfig.from_options(self._context.settings.decision, evaluator.schema),
            FittedCandidate(result, RefitResult(final_network), holdout),
            details=TrainDetails(
                algorithm=genes["algorithm"],
                curve_metric=get_error_name(genes, scorer.metric),
                epoch_count=first_fit.curve[-1][0],
                best_epoch=first_fit.epoch,
                stop_reason=first_fit.stopped_by,
            ),
            diagnostics=[*self._diagnose_fit(first_fit), *self._diagnostics],
            report_arrays={"curve": np.array(first_fit.curve, float)},
            training_rows=evaluator.get_train_rows(0) if final_fit is first_fit else None,
        )

    def _diagnose_fit(self, fit: EpochResult) -> list[Diagnostic]:
        if fit.stopped_by == "divergence":
            text = f"Training diverged after epoch {fit.curve[-1][0]:,}. Lower --rate."
        elif fit.epoch == 0 and self._initial_network:
            text = (
                "No epoch did better on the validation rows, so the weights are unchanged. "
                "See --restore last."
            )
        else:
            return []
        return [Diagnostic(text, warning=True)]


def record_only_trial(context: RunContext[TrainSettings], result: TrialResult) -> None:
    """Journal `result`, unless the run is resumed and already has it."""
    if result.number not in context.journal.results:
        context.journal.append(replace(result, elapsed=context.clock.elapsed))


def _subsample_curve(fit: EpochResult) -> tuple[CurvePoint, ...]:
    """Return evenly spaced points of the curve, and always those of the best and the last epoch."""
    stride = 1 + len(fit.curve) // _MAX_SUMMARY_CURVE_POINTS
    required_epochs = (fit.epoch, fit.curve[-1][0])
    return tuple(
        CurvePoint(*point)
        for index, point in enumerate(fit.curve)
        if index % stride == 0 or point[0] in required_epochs
    )
