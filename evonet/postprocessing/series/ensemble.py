"""An ensemble of fitted forecasters. A single forecaster is an ensemble of one."""

from dataclasses import dataclass

from evonet.fitness.trial import TrialResult
from evonet.postprocessing.candidates import FittedCandidate
from evonet.timeseries.forecaster import FittedForecaster

type SeriesCandidate = FittedCandidate[FittedForecaster]


@dataclass(frozen=True, eq=False)
class ForecastEnsemble:
    results: tuple[TrialResult, ...]
    weights: tuple[float, ...]
    holdout_fits: tuple[FittedForecaster, ...]  # empty for a model that gets no test loss
    final_fits: tuple[FittedForecaster, ...]

    @classmethod
    def from_candidate(cls, candidate: SeriesCandidate) -> ForecastEnsemble:
        """Return the ensemble whose only member is `candidate`."""
        holdout_fits = (candidate.holdout_fit,) if candidate.holdout_fit else ()
        return cls((candidate.result,), (1.0,), holdout_fits, (candidate.final_fit,))
