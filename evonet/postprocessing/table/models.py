"""Building the models of a run on a table from their fitted networks, and summarizing them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from evonet.arrays import Floats, Ints
from evonet.fitness.table import TableEvaluator
from evonet.fitness.trial import TrialResult
from evonet.model.compaction import compact_model
from evonet.model.decision import Decision
from evonet.model.intervals import IntervalModel
from evonet.model.model import Model
from evonet.nets.layers import Encode, Layer
from evonet.nets.lookups import Lookup, TextLookup
from evonet.nets.network import Network
from evonet.postprocessing.artifacts import EvaluatedModel
from evonet.postprocessing.decisions import DecisionConfig
from evonet.postprocessing.table.ensemble import TableEnsemble
from evonet.postprocessing.table.holdout import compute_test_loss
from evonet.postprocessing.table.intervals import (
    IntervalFitter,
    ResidualSample,
    pool_residuals,
    scale_residuals,
)
from evonet.postprocessing.table.refit import RefitResult, TableCandidate
from evonet.storage.summary import ModelSummary

_SUMMARY_TERM_COUNT = 20
_MAX_FRONT_INTERVAL_POINTS = 5000


@dataclass(frozen=True, eq=False)
class ModelBuilder:
    evaluator: TableEvaluator
    decision_config: DecisionConfig
    holdout_row_count: int  # of the training rows of a holdout fit
    final_row_count: int
    forced_inputs: Sequence[int] = ()
    max_parameters: float = math.inf

    def build_best_models(self, best: TableCandidate) -> tuple[EvaluatedModel, Model]:
        """Return the model of the final fit of `best`, and that of its holdout fit."""
        assert best.holdout_fit and best.holdout_fit.test_predictions is not None
        result = best.result
        test_predictions = best.holdout_fit.test_predictions
        model = self._assemble_single_model(result, best.final_fit.network)
        holdout_model = self._assemble_single_model(result, best.holdout_fit.network)
        test_coverage = None
        if not self.evaluator.scorer.is_classification:
            validation = self._get_validation_residuals(result.predictions, result.loss)
            holdout_intervals = self._fit_intervals(holdout_model, validation)
            holdout_model = replace(holdout_model, intervals=holdout_intervals)
            model = replace(model, intervals=self._fit_intervals(model, validation, test_predictions))
            if len(test_predictions):
                test = self._get_residuals(test_predictions, self.evaluator.scorer.test_rows)
                test_coverage = self._interval_fitter.compute_coverage(holdout_intervals, test)
        evaluated = self._evaluate_model(
            model, result.loss, result.distilled, [best.final_fit], test_predictions
        )
        summary = replace(evaluated.summary, test_coverage=test_coverage)
        return replace(evaluated, summary=summary), compact_model(holdout_model)

    def build_front_model(self, candidate: TableCandidate) -> EvaluatedModel:
        """Return a model without a test loss, whose intervals have no spread network."""
        result = candidate.result
        model = self._assemble_single_model(result, candidate.final_fit.network)
        if not self.evaluator.scorer.is_classification:
            validation = self._get_validation_residuals(result.predictions, result.loss)
            stride = 1 + len(validation.rows) // _MAX_FRONT_INTERVAL_POINTS
            sample = validation.select_points(np.arange(0, len(validation.rows), stride))
            model = replace(model, intervals=self._interval_fitter.fit_intervals(sample))
        return self._evaluate_model(model, result.loss, result.distilled, [candidate.final_fit])

    def build_ensemble_model(self, ensemble: TableEnsemble) -> EvaluatedModel:
        scorer = self.evaluator.scorer
        fits, weights = zip(*ensemble.weighted_fits, strict=True)
        calibrations = (ensemble.calibration, self.decision_config.get_prior_shift(scorer))
        layers = [
            layer for calibration in calibrations if calibration for layer in calibration.build_layers()
        ]
        networks = [fit.network.drop_unused_features(self.forced_inputs) for fit in fits]
        model = self._assemble_model(networks, weights, layers, ensemble.oof_predictions)
        test_predictions = ensemble.predict_test_rows()
        if not scorer.is_classification:
            validation = self._get_validation_residuals(ensemble.oof_predictions, ensemble.cv_loss)
            model = replace(model, intervals=self._fit_intervals(model, validation, test_predictions))
        return self._evaluate_model(model, ensemble.cv_loss, ensemble.is_estimated, fits, test_predictions)

    def decode_outputs(self, predictions: Floats, rows: Ints) -> Floats:
        """Return `predictions` for `rows` as a saved model gives them: decoded, and under the priors."""
        outputs = self.evaluator.scorer.decode(predictions.astype(float), rows)
        prior_shift = self.decision_config.get_prior_shift(self.evaluator.scorer)
        return prior_shift.apply(outputs) if prior_shift else outputs

    def _assemble_single_model(self, result: TrialResult, network: Network) -> Model:
        network = network.drop_unused_features(self.forced_inputs)
        if prior_shift := self.decision_config.get_prior_shift(self.evaluator.scorer):
            network = prior_shift.merge_into(network)
        return replace(
            self._assemble_model([network], [1.0], (), result.predictions), genome=result.genome.to_json()
        )

    def _assemble_model(
        self,
        networks: Sequence[Network],
        weights: Sequence[float],
        calibration: Sequence[Layer],
        oof_predictions: Floats,
    ) -> Model:
        scorer = self.evaluator.scorer
        return Model(
            self.evaluator.schema,
            tuple(networks),
            tuple(weights),
            head=(*calibration, *scorer.targets.head),
            decision=self.decision_config.fit_decision(scorer, oof_predictions),
            metric=scorer.metric.name,
            quantile=scorer.metric.quantile,
            monotonic=scorer.monotonic,
        )

    @cached_property
    def _interval_fitter(self) -> IntervalFitter:
        scorer = self.evaluator.scorer
        low, high = scorer.targets.bounds
        if scorer.exposure is not None:  # those are the bounds of the rate
            low = np.where(low >= 0, 0.0, -np.inf)
            high = np.full(len(high), np.inf)
        return IntervalFitter(self.evaluator.x, self.decision_config.options.coverage, low, high)

    def _get_residuals(self, predictions: Floats, rows: Ints) -> ResidualSample:
        scorer = self.evaluator.scorer
        outputs = self.decode_outputs(predictions, rows)
        return ResidualSample(rows, outputs, scorer.observed[rows], scorer.metric_weights[rows].astype(float))

    def _get_validation_residuals(self, oof_predictions: Floats, cv_loss: float) -> ResidualSample:
        """A student's `oof_predictions` are its teacher's, so their residuals are scaled up to `cv_loss`."""
        scorer = self.evaluator.scorer
        sample = self._get_residuals(oof_predictions, scorer.validation_rows)
        oof_loss = scorer.compute_loss(oof_predictions, scorer.validation_rows)
        if not 0 < oof_loss < cv_loss:
            return sample
        return scale_residuals(
            sample, cv_loss / oof_loss, self._interval_fitter.low, self._interval_fitter.high
        )

    def _fit_intervals(
        self, model: Model, validation: ResidualSample, test_predictions: Floats | None = None
    ) -> IntervalModel:
        """Like the final fit, a saved model's intervals use the test rows unless the user reserved them."""
        fitter = self._interval_fitter
        sample = validation
        if test_predictions is not None and len(test_predictions) and self._may_use_test_rows:
            test = self._get_residuals(test_predictions, self.evaluator.scorer.test_rows)
            sample = pool_residuals(validation, test, fitter.low, fitter.high)
        encode: Encode = max(zip(model.networks, model.weights, strict=True), key=lambda pair: pair[1])[
            0
        ].encode
        max_spread_parameters = (
            self.max_parameters - model.parameter_count if len(model.networks) == 1 else math.inf
        )
        return fitter.fit_intervals(sample, encode, max_spread_parameters)

    @cached_property
    def _may_use_test_rows(self) -> bool:
        return bool(np.isin(self.evaluator.scorer.test_rows, self.evaluator.get_train_rows("final")).any())

    def get_unshifted_decision(self, decision: Decision) -> Decision:
        """Return the rule that gives the classes of `decision` from probabilities before the prior shift."""
        shift = self.decision_config.get_prior_shift(self.evaluator.scorer)
        if not shift:
            return decision
        costs = np.array(decision.costs or 1 - np.eye(len(shift.bias))) * np.exp(shift.bias)[:, None]
        return replace(decision, costs=tuple(map(tuple, costs.tolist())))

    def _evaluate_model(
        self,
        model: Model,
        cv_loss: float,
        is_estimate: bool,
        saved_fits: Sequence[RefitResult],
        test_predictions: Floats | None = None,
    ) -> EvaluatedModel:
        model = compact_model(model)
        test_loss = None
        test_margin = None
        if test_predictions is not None:
            test_loss, test_margin = compute_test_loss(
                self.evaluator.scorer,
                test_predictions,
                self.get_unshifted_decision(model.decision),
                self.evaluator.groups,
            )
        has_holdout_fit = any(fit.test_predictions is not None for fit in saved_fits)
        summary = ModelSummary(
            family=model.networks[0].family,
            description=model.describe(),
            inputs=tuple(model.schema.input_names),
            parameters=model.parameter_count,
            cv_loss=cv_loss,
            test_loss=test_loss,
            test_margin=test_margin,
            estimated=is_estimate,
            stored_rows=model.memorized_row_count,
            training_rows=self.holdout_row_count if has_holdout_fit else self.final_row_count,
            crosses=_get_cross_names(model),
            terms=_get_strongest_terms(model),
        )
        return EvaluatedModel(model, summary)


def _get_cross_names(model: Model) -> tuple[str, ...]:
    names = [
        lookup.describe(model.schema.input_names)
        for network in model.networks
        for lookup in network.lookups
        if isinstance(lookup, Lookup) and len(lookup.parts) > 1 and len(lookup.keys)
    ]
    return tuple(dict.fromkeys(names))


def _get_strongest_terms(model: Model) -> tuple[str, ...]:
    """Return the terms with the largest values, each weighted by the root of its row count."""
    strengths: dict[str, float] = {}
    for network, weight in zip(model.networks, model.weights, strict=True):
        for lookup in network.lookups:
            if not isinstance(lookup, TextLookup):
                continue
            column = model.schema.inputs[lookup.source]
            values = weight * np.linalg.norm(lookup.values, axis=1)
            if column.level_counts:
                values *= np.sqrt(np.array(column.level_counts)[lookup.terms])
            for index in np.argsort(-values)[: 2 * _SUMMARY_TERM_COUNT]:
                term = column.levels[lookup.terms[index]]
                strengths[term] = strengths.get(term, 0.0) + float(values[index])
    return tuple(sorted(strengths, key=lambda term: -strengths[term])[:_SUMMARY_TERM_COUNT])
