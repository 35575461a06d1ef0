"""The regular periods of a series. Times are ascending floats: numbers, or days since 1970-01-01."""

from typing import Any, Literal

import numpy as np
from msgspec import Struct, field
from numpy.typing import NDArray

from evonet.arrays import Floats, Ints

SECONDS_PER_HOUR = 3600
SECONDS_PER_DAY = 86_400.0
SECONDS_PER_WEEK = 604_800.0
DAYS_PER_YEAR = 365.2425
# Values of `Frequency.day_rule` other than a fixed day of the month.
FIRST_WEEKDAY = 0
LAST_WEEKDAY = -1
MONTH_END = 31
WEEKDAYS = tuple(range(5))

_EPOCH_MONDAY = -3  # the day from which weeks are counted
_PHASE_ROWS = 15  # recent rows that determine the offset of a timestamp within its period
_MAX_JITTER_FRACTION = 0.01  # of a step
_NAMES = {
    ("second", SECONDS_PER_HOUR): "hourly",
    ("second", SECONDS_PER_DAY): "daily",
    ("second", SECONDS_PER_WEEK): "weekly",
    ("month", 1): "monthly",
    ("month", 3): "quarterly",
    ("month", 12): "yearly",
}
_DURATIONS = (
    (SECONDS_PER_WEEK, "week"),
    (SECONDS_PER_DAY, "day"),
    (SECONDS_PER_HOUR, "hour"),
    (60, "minute"),
    (1, "second"),
)


class Frequency(Struct, frozen=True):
    """The spacing of a series' periods. `field(name=...)` gives each field's stored name."""

    # With "row" each row is one period, and `step`, in the times' own unit, only extrapolates the times.
    unit: Literal["row", "number", "second", "month"] = field(default="row", name="unit")
    step: float = field(default=1.0, name="step")
    # The only periods of a week that occur, such as trading days, counted from Monday. Empty means all.
    open_periods: tuple[int, ...] = field(default=(), name="open")
    day_rule: int = field(default=1, name="day")  # the day of the month, or one of the rules above

    def get_period_indices(self, times: Floats) -> Ints:
        """Return each time's number of steps from the first. A closed period has the previous one's index."""
        ticks = self._get_ticks(times)
        if self.open_periods:
            weeks, periods = np.divmod(ticks, self._periods_per_week)
            ticks = weeks * len(self.open_periods) + np.searchsorted(self.open_periods, periods, "right") - 1
        indices: Ints = ticks - ticks[0]
        return indices

    def extrapolate(self, times: Floats, steps: Ints) -> Floats:
        """Return the times that lie `steps` periods after the last of `times`. Steps may be negative."""
        if self.unit == "month":
            months = _to_months(times[-1:])[0] + steps * int(self.step)
            dates = _apply_day_rule(months, infer_day_rule(times[-12 * _PHASE_ROWS :], self.day_rule))
            return np.asarray(dates.astype(float) + times[-1] % 1)
        if self.unit != "second":
            return np.round(float(times[-1]) + steps * self.step, 9 - int(np.log10(self.step)))
        last_tick = int(self._get_ticks(times[-_PHASE_ROWS:])[-1])
        ticks = last_tick + steps
        if self.open_periods:
            week, period = divmod(last_tick, self._periods_per_week)
            last_rank = np.searchsorted(self.open_periods, period, "right") - 1
            weeks, ranks = np.divmod(last_rank + steps, len(self.open_periods))
            ticks = (week + weeks) * self._periods_per_week + np.array(self.open_periods)[ranks]
        seconds = ticks * self.step + self._get_phase(times) + _EPOCH_MONDAY * SECONDS_PER_DAY
        return np.asarray(seconds / SECONDS_PER_DAY)

    @property
    def calendar_cycles(self) -> dict[int, float]:
        """The calendar's seasons, as a mapping from their length in periods to their length in days."""
        if self.unit == "month":
            return {12 // int(self.step): DAYS_PER_YEAR} if self.step < 12 and 12 % self.step == 0 else {}
        if self.unit != "second":
            return {}
        per_week = len(self.open_periods) or SECONDS_PER_WEEK / self.step
        open_day_count = len({period * self.step // SECONDS_PER_DAY for period in self.open_periods}) or 7
        counts = {1 / 24: SECONDS_PER_HOUR / self.step, 1.0: per_week / open_day_count, 7.0: per_week}
        cycles = {int(count): days for days, count in counts.items() if count >= 2 and count % 1 == 0}
        per_year = per_week * DAYS_PER_YEAR / 7
        if per_year >= 3:
            cycles[round(per_year)] = DAYS_PER_YEAR
        return cycles

    def describe(self) -> str:
        """Return a phrase that completes "The series runs"."""
        if self.unit == "row":
            return "row by row"
        if self.step == SECONDS_PER_DAY and self.open_periods == WEEKDAYS:
            return "on weekdays"
        name = _NAMES.get((self.unit, self.step)) or self._describe_step()
        return f"{name}, {len(self.open_periods)} times a week" if self.open_periods else name

    def _describe_step(self) -> str:
        if self.unit == "month":
            return f"every {self.step:g} months"
        if self.unit == "number":
            return f"in steps of {self.step:g}"
        seconds, noun = next((item for item in _DURATIONS if self.step % item[0] == 0), _DURATIONS[-1])
        return f"every {noun}" if self.step == seconds else f"every {self.step / seconds:g} {noun}s"

    @property
    def _periods_per_week(self) -> int:
        return round(SECONDS_PER_WEEK / self.step)

    def _get_ticks(self, times: Floats) -> Ints:
        """Return each time's number of steps from an arbitrary origin, closed periods included."""
        if self.unit == "row":
            return np.arange(len(times))
        if self.unit == "month":
            return np.round((_to_months(times) - _to_months(times[-1:])) / self.step).astype(np.int64)
        if self.unit == "number":
            return np.round((times - float(times[-1])) / self.step).astype(np.int64)
        return np.round((to_seconds(times) - self._get_phase(times)) / self.step).astype(np.int64)

    def _get_phase(self, times: Floats) -> float:
        """Return the median seconds from the start of a period to its timestamp."""
        recent = to_seconds(times[-_PHASE_ROWS:])
        half_step = self.step / 2
        jitter = np.sort((recent - recent[-1] + half_step) % self.step - half_step)
        phase = float(recent[-1] + jitter[len(jitter) // 2]) % self.step
        # Timestamps that jitter around the start of a period belong to it.
        is_aligned = min(phase, self.step - phase) <= min(np.ptp(jitter), _MAX_JITTER_FRACTION * self.step)
        return 0.0 if is_aligned else phase


def to_seconds(times: Floats) -> Floats:
    """Convert epoch days to seconds since a Monday, rounded to milliseconds."""
    return np.round((times - _EPOCH_MONDAY) * SECONDS_PER_DAY, 3)


def to_datetimes(times: Floats) -> NDArray[np.datetime64]:
    """Convert epoch days to datetime64 in milliseconds."""
    return np.round(times * SECONDS_PER_DAY * 1000).astype(np.int64).astype("M8[ms]")


def format_times(times: NDArray[Any]) -> list[str]:
    """Format datetimes or numbers. All datetimes get the precision that the finest one needs."""
    if times.dtype.kind == "O":  # timestamps with a UTC offset
        return [time.isoformat(sep=" ") for time in times]
    if times.dtype.kind != "M":
        return [f"{time:.15g}" for time in times]
    unit = next(unit for unit in ("D", "s", "ms") if (times.astype(f"M8[{unit}]") == times).all())
    return [str(time).replace("T", " ") for time in times.astype(f"M8[{unit}]")]


def infer_day_rule(times: Floats, preferred_rule: int = MONTH_END) -> int:
    """Return the day of the month, or the rule, that reproduces most of `times`."""
    months = _to_months(times)
    dates = to_datetimes(times).astype("M8[D]")
    modal_day = int(np.bincount((dates - _apply_day_rule(months, 1)).astype(int)).argmax()) + 1
    rules = (preferred_rule, modal_day, MONTH_END, LAST_WEEKDAY, FIRST_WEEKDAY)
    return max(rules, key=lambda rule: int((_apply_day_rule(months, rule) == dates).sum()))


def _to_months(times: Floats) -> Ints:
    return to_datetimes(times).astype("M8[M]").astype(np.int64)


def _apply_day_rule(months: Ints, rule: int) -> NDArray[np.datetime64]:
    one_day = np.timedelta64(1, "D")
    first_days = months.astype("M8[M]").astype("M8[D]")
    last_days = (months + 1).astype("M8[M]").astype("M8[D]") - one_day
    if rule == FIRST_WEEKDAY:
        return np.asarray(np.busday_offset(first_days, 0, "forward"))
    if rule == LAST_WEEKDAY:
        return np.asarray(np.busday_offset(last_days, 0, "backward"))
    dates: NDArray[np.datetime64] = np.minimum(first_days + (rule - 1) * one_day, last_days)
    return dates
