"""The seasons of a series: from `--season`, or from the calendar and the autocorrelation."""

from collections import Counter
from collections.abc import Sequence

from evonet.arrays import Floats
from evonet.data.series.frequency import DAYS_PER_YEAR, SECONDS_PER_DAY, Frequency
from evonet.data.series.seasonality import find_strongest_season, is_phase_stable

_MIN_CYCLE_FRACTION = 0.7  # of a calendar cycle that the shortest training window must contain
_MULTIPLE_TOLERANCE = 0.1  # a detected season this close to a multiple of another is the same season
_TIME_PER_STEP_UNIT = {"number": 1.0, "second": 1 / SECONDS_PER_DAY, "month": DAYS_PER_YEAR / 12}


def detect_seasons(
    frequency: Frequency, requested: Sequence[int], histories: Sequence[Floats], min_train_length: int
) -> dict[int, float]:
    """Return each season's length in steps, mapped to its duration, or to 0 if it has no fixed phase.

    A season outside the calendar must be the strongest in most of `histories`, which have no NaN.
    """
    calendar = frequency.calendar_cycles
    step = 0.0 if frequency.open_periods else frequency.step * _TIME_PER_STEP_UNIT.get(frequency.unit, 0.0)
    if requested:
        return {season: calendar.get(season, season * step) for season in sorted(requested) if season > 1}
    seasons = {
        season: duration
        for season, duration in calendar.items()
        if _MIN_CYCLE_FRACTION * season <= min_train_length
    }
    strongest = [find_strongest_season(values) for values in histories]
    detected, vote_count = Counter(strongest).most_common(1)[0]
    if 2 * vote_count <= len(histories):
        return dict(sorted(seasons.items()))
    if detected and detected + 2 <= min_train_length and not _is_multiple(detected, list(seasons)):
        has_fixed_phase = len(histories) == 1 and is_phase_stable(histories[0], detected)
        seasons[detected] = detected * step if has_fixed_phase else 0.0
    return dict(sorted(seasons.items()))


def _is_multiple(length: int, seasons: Sequence[int]) -> bool:
    ratios = (length / season for season in seasons)
    return any(abs(ratio - max(1, round(ratio))) <= _MULTIPLE_TOLERANCE for ratio in ratios)
