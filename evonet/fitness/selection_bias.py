"""The gain in loss that a subset of the inputs owes to having been chosen among many."""

import math

from evonet.arrays import Floats
from evonet.fitness.scorer import Scorer

# Among few inputs, subsets overlap too much for the selection bias to reach the extended BIC's bound.
_MIN_BIAS_FRACTION = 0.3
_FULL_BIAS_INPUTS = 200


def compute_selection_bias(
    scorer: Scorer, selected_count: int, input_count: int, predictions: Floats | None
) -> float:
    """Return the gain in log(loss) that the best subset of `selected_count` inputs has by chance.

    This is the subset term of the extended BIC. `predictions` cover a prefix of the validation rows.
    """
    log_subset_count = (
        math.lgamma(input_count + 1)
        - math.lgamma(selected_count + 1)
        - math.lgamma(input_count - selected_count + 1)
    )
    nats_per_row = log_subset_count / len(scorer.train_rows)
    fraction = min(1.0, _MIN_BIAS_FRACTION + input_count / _FULL_BIAS_INPUTS)
    if not scorer.is_classification:
        return fraction * nats_per_row
    log_loss = math.log(2)
    if predictions is not None:
        log_loss = float(
            scorer.compute_row_losses(predictions, scorer.validation_rows[: len(predictions)]).mean()
        )
    return math.log1p(nats_per_row * max(fraction / math.log(2), _MIN_BIAS_FRACTION / (log_loss + 0.05)))
