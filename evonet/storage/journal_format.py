"""The schema of a line of `journal.jsonl`. The field names here are the stored keys."""

import math
from typing import Literal

from msgspec import Struct

from evonet.arrays import Floats
from evonet.fitness.calibration import Calibration
from evonet.fitness.trial import TrialResult
from evonet.genome.crosses import parse_crosses
from evonet.genome.genome import Genome


class StoredGenome(Struct):
    family: str
    inputs: tuple[int, ...]
    genes: tuple[tuple[str, str | bool | int | float | None], ...]
    crosses: tuple[tuple[tuple[int, str], ...], ...] = ()  # of (input index, view)


class StoredCalibration(Struct):
    gain: float
    bias: tuple[float, ...]


class StoredTrial(Struct):
    number: int
    genome: StoredGenome
    status: Literal["complete", "stopped", "failed"]
    losses: tuple[float | None, ...] = ()  # JSON stores a non-finite loss as null
    description: str = ""
    parameters: int = 0
    hidden_units: int = 0
    stored_rows: int = 0
    optimism: float = 0.0
    calibration: StoredCalibration | None = None
    cost: float = 0.0
    seconds: float = 0.0
    elapsed: float = 0.0
    error: str = ""
    fitness: float | None = None
    distilled: bool = False


class JournalLine(Struct):
    result: StoredTrial
    offset: int = 0  # of the trial's predictions in `predictions.bin`, in float32 elements
    shape: tuple[int, ...] = ()  # of the predictions; empty if there are none
    crc: int = 0  # of the predictions: after a power failure a file can have its length without its data


def encode_trial(result: TrialResult) -> StoredTrial:
    """Return the stored form of `result`, which excludes its predictions."""
    genome = result.genome
    calibration = result.calibration
    return StoredTrial(
        number=result.number,
        genome=StoredGenome(genome.family, genome.inputs, genome.genes, genome.crosses),
        status=result.status,
        losses=result.losses,
        description=result.description,
        parameters=result.parameters,
        hidden_units=result.hidden_units,
        stored_rows=result.stored_rows,
        optimism=result.optimism,
        calibration=StoredCalibration(calibration.gain, calibration.bias) if calibration else None,
        cost=result.cost,
        seconds=result.seconds,
        elapsed=result.elapsed,
        error=result.error,
        fitness=result.fitness,
        distilled=result.distilled,
    )


def decode_trial(stored: StoredTrial, predictions: Floats | None) -> TrialResult:
    genome = stored.genome
    calibration = stored.calibration
    return TrialResult(
        number=stored.number,
        genome=Genome(genome.family, genome.inputs, genome.genes, parse_crosses(genome.crosses)),
        status=stored.status,
        losses=tuple(math.inf if loss is None else loss for loss in stored.losses),
        description=stored.description,
        parameters=stored.parameters,
        hidden_units=stored.hidden_units,
        stored_rows=stored.stored_rows,
        optimism=stored.optimism,
        calibration=Calibration(calibration.gain, calibration.bias) if calibration else None,
        cost=stored.cost,
        seconds=stored.seconds,
        elapsed=stored.elapsed,
        error=stored.error,
        fitness=stored.fitness,
        distilled=stored.distilled,
        predictions=predictions,
    )
