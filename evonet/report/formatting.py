"""Numbers, names and values as text, for the page and the terminal."""

import math
from collections.abc import Sequence
from datetime import date, timedelta

from evonet.data.schema import Column
from evonet.storage.summary import ModelSummary

_EPOCH = date(1970, 1, 1)
# Days from `_EPOCH` that `datetime.date` can represent.
_MIN_EPOCH_DAYS = -719_000
_MAX_EPOCH_DAYS = 2_900_000
_MAX_QUOTED_LENGTH = 60
_TICK_UNITS = ((1e12, "T"), (1e9, "B"), (1e6, "M"))
_MIN_FIXED_TICK = 1e-5
_MAX_FIXED_TICK = 1e16
_MIN_SEPARATED_TICK = 10_000  # smaller numbers may be years
_MINUTES_PER_DAY = 1440


def format_number(value: float | None) -> str:
    if value is None:
        return "-"
    return f"{value:,.0f}" if 1000 <= abs(value) < 1e15 else f"{value:#.4g}"


def format_tick_labels(ticks: Sequence[float]) -> list[str]:
    """Format evenly spaced `ticks` with just enough digits to tell them apart, such as 0.25 or 1.5M."""
    largest = max(map(abs, ticks), default=0.0)
    step = abs(ticks[1] - ticks[0]) if len(ticks) > 1 else largest
    if not step or not _MIN_FIXED_TICK <= largest < _MAX_FIXED_TICK:
        return [f"{tick:.6g}" for tick in ticks]
    unit, suffix = next(
        ((unit, suffix) for unit, suffix in _TICK_UNITS if largest >= unit and step >= unit / 100), (1, "")
    )
    decimals = max(0, -math.floor(math.log10(step / unit) + 1e-9))
    separator = "," if largest / unit >= _MIN_SEPARATED_TICK else ""
    return [
        f"{tick / unit:{separator}.{decimals}f}{suffix}" if abs(tick) > step / 100 else "0" for tick in ticks
    ]


def format_margin(margin: float | None) -> str:
    """Format the half width of a confidence interval, to follow its value."""
    if not margin:
        return ""
    return f" ± {margin:,.0f}" if 10 <= margin < 1e15 else f" ± {margin:.2g}"


def format_percent(fraction: float | None) -> str:
    return "-" if fraction is None else f"{fraction:.1%}"


def format_cv_loss(model: ModelSummary) -> str:
    """Format the validation loss of `model`, with a leading ~ if it is an estimate."""
    text = format_number(model.cv_loss)
    return f"~{text}" if model.estimated else text


def format_value(column: Column, value: float) -> str:
    """Format an encoded `value` of `column` as its date, time, level or number."""
    if column.kind == "date":
        return str(_EPOCH + timedelta(float(min(max(value, _MIN_EPOCH_DAYS), _MAX_EPOCH_DAYS))))
    if column.kind == "time":
        hours, minutes = divmod(round(value * _MINUTES_PER_DAY), 60)
        return f"{hours:02}:{minutes:02}"
    if column.kind == "category":
        return column.levels[int(value)]
    return f"{value:.0f}" if value % 1 == 0 and abs(value) < _MIN_SEPARATED_TICK else format_number(value)


def capitalize_first(text: str) -> str:
    return text[:1].upper() + text[1:]


def truncate_text(text: str, max_length: int = 24) -> str:
    """Elide the middle of `text`, because long names tend to differ at their ends."""
    if len(text) <= max_length:
        return text
    return f"{text[: max_length // 2]}…{text[-((max_length - 1) // 2) :]}"


def quote_names(names: Sequence[str], max_count: int = 8) -> str:
    """Format `names` for use in a sentence: “a”, “b” and “c”."""
    items = [f"“{truncate_text(name, _MAX_QUOTED_LENGTH)}”" for name in names[:max_count]]
    if len(names) > max_count:
        items.append(f"{len(names) - max_count:,} more")
    return " and ".join(filter(None, [", ".join(items[:-1]), *items[-1:]]))
